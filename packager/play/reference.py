"""A reference, and its file: JSON, compressed with gzip."""

from __future__ import annotations

import gzip
import json
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from packager.checkpoint.model import Contents
from packager.play.trace import Numbers, Trace, TraceEvents
from packager.results.errors import UsageError
from packager.results.figures import Source
from packager.results.findings import NotChecked
from packager.system.paths import write_atomically
from packager.text.sizes import MIB

REFERENCE_VERSION = 2
STEPS = 600
_SECONDS = 120
OTHER_SEEDS = [1, 2, 3, 4]
_MAX_BYTES = 256 * MIB


class Reference(msgspec.Struct):
    version: int
    iteration: int
    weights: list[str]
    """The digests of the policy's tensors."""
    by_trainer: bool
    """Whether the trainer's own loop played it, and not an `act` function."""
    trace: Trace
    is_repeatable: bool
    """Whether a second process found that the environment answers alike."""
    repeated: list[Numbers]
    """That process's choices on the same observations and seeds."""
    resampled: list[list[Numbers]]
    """Its choices under several other seeds. A choice that was not seen is empty."""
    nudged: list[list[Numbers]]
    """Its choices with the weights nudged either way."""
    configuration: dict[str, str] = msgspec.field(name="gin")
    """The text of each configuration file, by its path in an entry."""
    files: dict[str, str]
    """The digests of the entrant's modules and data that it read, by their path in an entry."""
    versions: dict[str, str]
    is_of_full_entry: bool = False
    """Whether the full image played it, for a lean entry that has no training side."""
    only_read_there: list[str] = []
    """The files that it read and that an entry is not given."""
    returns: list[float] = []
    """Of the entrant's own evaluation."""

    def __post_init__(self) -> None:
        lengths = {len(self.trace.positions), *map(len, (self.repeated, *self.resampled, *self.nudged))}
        if lengths != {len(self.choices)} or not self.choices or not self.resampled:
            raise ValueError("its parts are of different lengths")

    @property
    def source(self) -> Source:
        return "evaluation" if self.trace.is_innermost else "trainer" if self.by_trainer else "policy"

    @property
    def is_independent(self) -> bool:
        """Whether other code than the entry's `load` played it."""
        return self.source != "policy"

    @property
    def choices(self) -> list[Numbers]:
        """One for each position of the trace."""
        return [one.numbers for one in self.trace.calls] or [one.numbers for one in self.trace.steps]

    def is_of(self, contents: Contents) -> bool:
        return set(self.weights) >= {tensor.sha256 for tensor in contents.policy}


class Untraceable(Exception):
    """Its text says why a side gave no trace."""


def record_reference(
    play: Callable[[dict[str, object]], TraceEvents], seed: int, *, by_trainer: bool, nudged: Sequence[str] = ()
) -> Reference:
    """Has a side play twice, by calling `play` with the probe's orders. The caller adds what that side was made of.

    The first run records a trace. The second follows it, as the entry will, which shows what differs by chance alone:
    whether the environment repeats itself, which choices are sampled, and which are near ties. `nudged` names folders
    with slightly changed weights, with which the second run answers too.
    """
    levels = ["agent" if by_trainer else "act"]
    first = play({"seed": seed, "record": {"steps": STEPS, "seconds": _SECONDS, "levels": levels}, "nudged": []})
    trace = msgspec.structs.replace(first.recorded, seed=seed)
    if first.obstacle or not trace.calls or len(trace.calls) != len(trace.positions):
        raise Untraceable(first.obstacle or "its policy was not asked once for each step")
    second = play(trace.to_answer(levels, [0, *OTHER_SEEDS]) | trace.to_follow(substitute=False) | {"nudged": nudged})
    if len(second.answers) != len(nudged) + 1 + len(OTHER_SEEDS):
        raise Untraceable(second.obstacle)
    return Reference(
        version=REFERENCE_VERSION,
        iteration=0,
        weights=[],
        by_trainer=by_trainer,
        trace=trace,
        is_repeatable=not second.partings,
        nudged=second.answers[: len(nudged)],
        repeated=second.answers[len(nudged)],
        resampled=second.answers[len(nudged) + 1 :],
        configuration={},
        files={},
        versions={},
    )


def serialized(reference: Reference) -> bytes:
    # The standard library's JSON keeps a NaN, which msgspec's turns into null.
    return gzip.compress(json.dumps(msgspec.to_builtins(reference)).encode(), 6, mtime=0)


def write_reference(reference: Reference, path: Path) -> None:
    write_atomically(path, serialized(reference))


def read_reference(path: Path) -> Reference:
    fix = "Write one with: rlsubmit record RUN FILE --python PATH"
    if not path.is_file():
        raise UsageError(f"The reference {path} does not exist.", fix)
    try:
        with gzip.open(path) as file:
            values = json.loads(file.read(_MAX_BYTES))
        if (
            isinstance(values, dict)
            and isinstance(values.get("version"), int)
            and values["version"] > REFERENCE_VERSION
        ):
            raise UsageError(f"{path} was written by a later rlsubmit.", "Upgrade rlsubmit.")
        return msgspec.convert(values, Reference, str_keys=True)
    except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{path} is not a whole reference: {error}", fix) from None


NO_REFERENCE = NotChecked(
    "behaviour-differs", "there is no reference; give `rlsubmit pack` the training interpreter with --python"
)
