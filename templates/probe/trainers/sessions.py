"""Seeing which variables a TensorFlow 1 session uses."""

from typing import Any, Callable, Dict, FrozenSet, Set

from ...loader.hooks import _wrap
from ..entry import listens_to
from ..restores import restores


def after_each_run(session: Any, seen: Callable[[Any, FrozenSet[str], Any], None]) -> None:
    """After each `session.run`, call `seen(fetches, names of the variables that they depend on, result)`."""
    cache: Dict[Any, FrozenSet[str]] = {}

    def behind(fetches: Any) -> FrozenSet[str]:
        if isinstance(fetches, (list, tuple, dict)):
            return frozenset().union(*map(behind, fetches.values() if isinstance(fetches, dict) else fetches))
        start = session.graph.as_graph_element(fetches) if isinstance(fetches, str) else fetches
        start = getattr(start, "op", start)
        if start not in cache:
            pending = [start]
            visited: Set[Any] = set()
            while pending:
                op = pending.pop()
                if op not in visited and hasattr(op, "inputs"):
                    visited.add(op)
                    pending += [tensor.op for tensor in op.inputs]
            cache[start] = frozenset(op.name for op in visited if op.type in ("Variable", "VariableV2", "VarHandleOp"))
        return cache[start]

    def run(original: Any, fetches: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(fetches, *args, **kwargs)
        seen(fetches, behind(fetches), result)
        return result

    _wrap(session, "run", run)


@listens_to("session-restored")
def _count_evaluations(session: Any, names: Set[str]) -> None:
    def on_run(fetches: Any, variables_used: FrozenSet[str], result: Any) -> None:
        if variables_used & names:
            restores.evaluated()

    restores.evaluations = 0
    after_each_run(session, on_run)
