"""The JSON keys that commands add to their report. A field's name is its key, and is public."""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from enum import Enum
from typing import Any, Literal

Source = Literal["trainer", "evaluation", "policy"]
"""Who played a reference."""


class Absent(Enum):
    """For a key that is left out, where null has a meaning of its own."""

    KEY = "absent"


@dataclass(frozen=True)
class CheckpointName:
    format: str
    iteration: int | None


@dataclass(frozen=True)
class RunBytes:
    kept: int
    replay: int
    optimizer_and_target: int
    other_iterations: int
    other: int

    def by_label(self) -> dict[str, int]:
        return {name.replace("_", " "): size for name, size in asdict(self).items()}


@dataclass(frozen=True)
class StrippedCheckpoint(CheckpointName):
    training_return: float | None
    source_bytes: int
    kept_bytes: int
    dropped_bytes: int
    bytes: RunBytes
    precision: str | None = None
    """What `--shrink` chose."""
    agreement: float | None = None
    """The share of choices that then stayed the same."""


@dataclass(frozen=True)
class IterationRow:
    iteration: int
    complete: bool
    missing: list[str]
    bytes: int
    return_: float | None


@dataclass(frozen=True)
class Image:
    name: str
    bytes: int
    source: str | None


@dataclass(frozen=True)
class Smoke:
    engine: str
    restored: bool
    peak_memory_bytes: int | None
    memory_cap_bytes: int
    returns: list[float]
    episodes: int
    training_return: float | None
    random_return: float | None
    seconds: float | None
    exit_code: int | None
    stopped: bool
    log: str
    seed: int | None
    first_action_seconds: float | None
    """From the start of the entry point."""
    mean_action_seconds: float | None
    slowest_action_seconds: float | None


@dataclass(frozen=True)
class ReferenceFigures:
    steps: int
    episodes: int
    cached: bool
    source: Source


@dataclass(frozen=True)
class ExportFigures:
    bytes: int
    sha256: str
    observations: int
    near_ties: int
    largest_error: float
    cached: bool


@dataclass(frozen=True)
class ArchiveFigures:
    path: str
    bytes: int
    sha256: str | None
    """None where only its listing was read."""


@dataclass(frozen=True)
class Games:
    opponent: str
    wins: int
    draws: int
    losses: int
    load_seconds: float
    slowest_action_seconds: float
    overage_seconds: float
    """The most that a seat took from its bank in one game."""
    peak_memory_bytes: int
    seats: list[int]
    """Each number of seats that was played."""
    slowdown: float | None
    """How many times slower a processor the agent would survive. None if it failed."""


@dataclass(frozen=True)
class Replay:
    seed: int
    seats: int
    seat: int | None
    """The entry's, counted from 1. None where it had them all."""
    status: str
    result: str | None
    files: list[str]
    players: list[str] | None = None
    """In a match, who had each seat."""


@dataclass(frozen=True)
class Record:
    """What a row also has in a game of several seats. Its `low` and `high` are then the rating's."""

    rating: float | None
    games: int
    wins: int
    draws: int
    losses: int
    failures: int
    """Those of the losses that were a crash, a time-out or an illegal move."""


@dataclass(frozen=True)
class LeaderboardRow:
    entry: str
    status: str
    """`scored`, or a rule's name."""
    rank: int | None
    mean: float | None
    low: float | None
    high: float | None
    returns: list[float]
    ref: str | None
    commit: str | None
    """For what is no repository, the digest of its files."""
    message: str
    log: str


@dataclass(frozen=True)
class RatedEntry(Record, LeaderboardRow):
    pass


@dataclass(frozen=True)
class Shell:
    exit_code: int


@dataclass(frozen=True)
class PlannedAction:
    action: str
    paths: list[str]


@dataclass(frozen=True)
class MachineCheck:
    name: str
    state: Literal["ok", "warning", "missing"]
    detail: str
    fix: str = ""


@dataclass(frozen=True)
class KeptItem:
    kind: str
    name: str
    bytes: int
    removed: bool


@dataclass(frozen=True)
class SubmissionRow:
    tag: str
    commit: str
    date: str
    run: str | None
    iteration: int | None
    mean: float | None
    returns: list[float]
    pushed: bool


@dataclass(frozen=True)
class ComparisonRow:
    name: str
    mean: float | None
    low: float
    high: float
    returns: list[float]
    is_worse: bool
    """Than the best, beyond what chance explains."""


@dataclass(frozen=True)
class RatedPlayer(Record, ComparisonRow):
    pass


@dataclass(frozen=True)
class Pair:
    players: list[str]
    games: int
    wins: int
    """The first player's, as are the draws and losses."""
    draws: int
    losses: int
    repeats: int


@dataclass(frozen=True)
class RunRow:
    run: str
    format: str
    iterations: int
    latest: int | None
    return_: float | None
    best: int | None
    best_return: float | None
    bytes: int


@dataclass
class Figures:
    """Each command sets those that it has. The others stay out of its JSON."""

    tag: str | Absent | None = Absent.KEY
    """None when `pack` made no tag."""
    commit: str | Absent | None = Absent.KEY
    """None when the index was judged."""
    run: str | None = None
    checkpoint: CheckpointName | None = None
    runs: list[RunRow] | None = None
    iterations: list[IterationRow] | None = None
    image: Image | None = None
    smoke: Smoke | None = None
    reference: ReferenceFigures | None = None
    export: ExportFigures | None = None
    archive: ArchiveFigures | None = None
    games: Games | None = None
    replays: list[Replay] | None = None
    shell: Shell | None = None
    changed: bool | None = None
    remembered: bool | None = None
    left_out: list[str] | None = None
    written: list[str] | None = None
    kept: list[str] | None = None
    renewed: list[str] | None = None
    ready: bool | None = None
    submissions: list[SubmissionRow] | None = None
    comparison: list[ComparisonRow] | None = None
    pairs: list[Pair] | None = None
    best: str | Absent | None = Absent.KEY
    """None when the players cannot be told apart."""
    leaderboard: list[LeaderboardRow] | None = None
    played: int | None = None
    ref: str | None = None
    weights_read: bool | None = None
    plan: list[PlannedAction] | None = None
    applied: bool | None = None
    remote: str | None = None
    pushed: bool | None = None
    checks: list[MachineCheck] | None = None
    items: list[KeptItem] | None = None

    def note_shrinking(self, **values: Any) -> None:
        if isinstance(self.checkpoint, StrippedCheckpoint):
            self.checkpoint = replace(self.checkpoint, **values)

    def as_json(self) -> dict[str, Any]:
        were_set = [one.name for one in fields(self) if getattr(self, one.name) is not one.default]
        return {name: _plain(getattr(self, name)) for name in were_set}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if is_dataclass(value):
        # A trailing underscore lets a field be named like a keyword.
        return {one.name.rstrip("_"): _plain(getattr(value, one.name)) for one in fields(value)}
    return value
