"""TensorFlow 1 graphs and sessions."""

import os
from typing import Any, Callable, Dict, FrozenSet, Set

from .evidence import _failure
from .hooks import _wrap
from .proof import _weigh, _Weights
from .savers import _install_savers
from .start import _installer

_installer(_install_savers)


def _tf1() -> Any:
    import tensorflow as tf

    return getattr(getattr(tf, "compat", None), "v1", tf)


def _bundle_weights(prefix: str) -> _Weights:
    """For a checkpoint that rlsubmit did not pack, and that has no manifest."""
    if not os.path.exists(prefix + ".index"):
        raise _failure("agent-not-restored", "There is no {}.index.".format(prefix), path=prefix + ".index")
    reader, weights = _tf1().train.NewCheckpointReader(prefix), {}
    for name in reader.get_variable_to_shape_map():
        weights.update(_weigh({name: reader.get_tensor(name)}))
    return weights


def _declared(variables: Dict[str, Any]) -> _Weights:
    """The variables' shapes alone."""
    return {name: (tuple(variable.shape.as_list()), "") for name, variable in variables.items()}


def _reader(session: Any, variables: Dict[str, Any]) -> Callable[[], _Weights]:
    """The last episode may be reported at exit, when the session is closed and its weights can no longer change."""
    last: _Weights = {}

    def read() -> _Weights:
        if not getattr(session, "_closed", False):
            last.update(_weigh(session.run(variables)))
        return dict(last)

    return read


def _on_run(session: Any, seen: Callable[[Any, FrozenSet[str], Any], None]) -> None:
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
