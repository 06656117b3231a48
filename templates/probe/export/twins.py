"""Exports the policy while the entry plays, and holds the export to it on every observation.

Each call of the policy also goes to a twin that runs the export. Both get the same random numbers, and neither
explores, so the network's outputs must agree within the tolerance, and the choices except at a near tie.
"""

import contextlib
import functools
import inspect
import json
import os
import threading
import traceback
from typing import Any, Callable, Dict, Iterator

from ...loader.hooks import _wrap
from ...loader.onnx_model import _DESCRIPTION, _DESCRIPTION_VERSION
from ..entry import loader
from ..evidence import JOB, emit, emit_file, report_slip, this_thread
from ..exceptions import at_last, is_entrants, own_places
from ..policies import state_of
from ..tracing import tracing
from ..values import numbers_of

_EXPORT_TOLERANCE = 1e-4  # Of the largest output, or of 1.
_ACTION_TOLERANCE = 1e-3
_PATIENCE = 200  # Actions of the entrant's own function before it must have called an agent.


class Unsupported(Exception):
    """Its arguments are what cannot be exported, and perhaps a remedy."""


class Source:
    """One live policy, as a trainer's part sees it."""

    def __init__(self, act: Any) -> None:
        self.act = act

    def convert(self, observation: Any) -> Any:
        """Returns the ONNX model, and the description of what lies around it."""
        raise NotImplementedError

    def outputs(self, inputs: Dict[str, Any]) -> Dict[str, Any]:
        """What the framework's own network makes of the export's inputs."""
        raise NotImplementedError

    @contextlib.contextmanager
    def drawing(self, inputs: Dict[str, Any]) -> Iterator[None]:
        """Meanwhile the policy does not explore, and its network gets the random numbers that are among these."""
        yield


class Twin:
    def __init__(self, source: Source, observation: Any) -> None:
        self.source = source
        self.lean = loader._LeanPolicy(exporting.model_from(lambda: source.convert(observation)))
        self.lean.is_greedy, self.lean.exploration = True, 0

    def shadow(self, original: Callable[[], Any], is_first: bool, *args: Any, **kwargs: Any) -> Any:
        if is_first:
            self.lean.reset()
        exported = self.lean(*args, **kwargs)
        with self.source.drawing(self.lean.inputs):
            action = original()
        exporting.compare_outputs(self.source.outputs(self.lean.inputs), self.lean.outputs)
        scores = self.lean.outputs.get("scores", ())
        if isinstance(exported, int) and len(scores):
            scores = scores.ravel()[[exported, int(action)]]
        exporting.compare_choices(action, exported, [scores])
        return action


twin_makers: Dict[
    str, Callable[[Any, Any], Any]
] = {}  # By the name of the policy's class, or "network". From trainers' parts.


class _Export:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.model: Any = None
        self.additions: Dict[str, Any] = {}  # To the description.
        self.observations = self.near_ties = self.untraced = 0
        self.largest_error = 0.0

    def model_from(self, convert: Callable[[], Any]) -> Any:
        import onnx

        if self.model is None:
            was_unwatched, this_thread.unwatched = this_thread.unwatched, True
            try:
                model, description = convert()
                description.update(self.additions, version=_DESCRIPTION_VERSION)
                onnx.helper.set_model_props(model, {_DESCRIPTION: json.dumps(description, sort_keys=True)})
                content = model.SerializeToString()
                self.model = loader._OnnxModel(content)
            except Unsupported:
                raise
            except Exception as error:
                raise Unsupported(f"The network could not be converted: {_root_cause(error)}") from error
            finally:
                this_thread.unwatched = was_unwatched
            emit_file("export", content)
        return self.model

    def count_untraced(self) -> None:
        self.untraced += 1
        if self.model is None and self.untraced > _PATIENCE:
            fix = (
                "In your `load`, call rlsubmit_eval.load_agent(folder), or load_network(folder) with init's --network."
            )
            raise Unsupported("The entry plays by a function of its own, which cannot be traced.", fix)

    def compare_outputs(self, original: Dict[str, Any], exported: Dict[str, Any]) -> None:
        import numpy

        for name, values in exported.items():
            expected, found = (numpy.nan_to_num(numpy.ravel(one).astype("f8")) for one in (original[name], values))
            scale = max(1, numpy.abs(expected[numpy.abs(expected) < 1e7]).max(initial=0))  # Masks use huge numbers.
            error = float((numpy.abs(expected - found) / numpy.maximum(scale, numpy.abs(expected))).max(initial=0))
            self.largest_error = max(self.largest_error, error)
            if error > _EXPORT_TOLERANCE:
                self.differs(f"its output {name!r} is off by {error:.2g}, and {_EXPORT_TOLERANCE:g} is allowed")

    def compare_choices(self, original: Any, exported: Any, scores: Any) -> None:
        ours, theirs = numbers_of(original), numbers_of(exported)
        if len(ours) != len(theirs) or not all(map(_is_same_number, ours, theirs)):
            if not any(map(_has_near_tie, scores)):
                self.differs(f"it chooses {list(theirs)[:8]}, and the original {list(ours)[:8]}")
            self.near_ties += 1
        self.observations += 1
        emit("compared", observations=self.observations, near_ties=self.near_ties, largest_error=self.largest_error)
        if self.observations == JOB["export"]["observations"]:
            tracing.end()

    def differs(self, how: str) -> None:
        message = f"The export is not the same policy: at observation {self.observations + 1}, {how}."
        fix = "Look for what it does besides computing, such as counting or drawing numbers. Or pack without --lean."
        report_slip("export-differs", message, fix)
        tracing.end()


exporting = _Export()


def _is_same_number(one: Any, other: Any) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return abs(one - other) <= _ACTION_TOLERANCE * max(1, abs(one))
    return bool(one == other)


def _has_near_tie(scores: Any) -> bool:
    import numpy

    ordered = numpy.sort(numpy.ravel(scores).astype("f8"))
    if ordered.size < 2:
        return False
    return bool(numpy.diff(ordered).min() <= 2 * exporting.largest_error * max(1, abs(ordered).max()))


def _root_cause(error: BaseException) -> str:
    """Converters wrap the error that names the operation in pages of advice."""
    while error.__cause__ is not None:
        error = error.__cause__
    place = at_last(own_places(traceback.walk_tb(error.__traceback__)))
    return f"{type(error).__name__}: {str(error).strip()[:700]}{place}"


def require_stock(kind: Any, methods: Any, is_stock: Callable[[str], bool]) -> None:
    """Only the network is traced, so the code around it must be the library's, which the description stands for."""
    for name in methods:
        code = getattr(inspect.unwrap(getattr(kind, name, print)), "__code__", None)
        if code is not None and not is_stock(code.co_filename.replace(os.sep, "/")):
            where = (
                os.path.relpath(code.co_filename, loader._ROOT) if is_entrants(code.co_filename) else code.co_filename
            )
            raise Unsupported(f"The agent overrides how it acts: `{name}`, at {where}, line {code.co_firstlineno}.")


def refuse(error: Unsupported) -> None:
    report_slip("export-unsupported", error.args[0], error.args[1] if error.args[1:] else "Pack it without --lean.")
    tracing.end()
    raise SystemExit(1)


def _shadowed(original: Any, policy: Any, observation: Any, *args: Any, **kwargs: Any) -> Any:
    with exporting.lock:
        if tracing.is_over:
            return original(policy, observation, *args, **kwargs)
        call = functools.partial(original, policy, observation, *args, **kwargs)
        kind = "network" if loader._setting("policy.network") else type(policy.act).__name__
        try:
            if kind not in twin_makers:  # A function of the entrant's, which may call an agent that is.
                exporting.count_untraced()
                return call()
            seat, twins = kwargs.pop("_seat", 0), vars(policy).setdefault("twins", {})
            if seat not in twins:
                twins[seat] = twin_makers[kind](policy._act_in(seat), observation)
            if state_of(policy).is_reset:
                policy.seats_that_acted = set()
            is_first = seat not in vars(policy).setdefault("seats_that_acted", set())
            policy.seats_that_acted.add(seat)
            return twins[seat].shadow(call, is_first, observation, *args, **kwargs)
        except Unsupported as error:
            refuse(error)


_wrap(loader._Policy, "_choose", _shadowed)
