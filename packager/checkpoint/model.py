"""What every checkpoint format provides."""

from __future__ import annotations

import math
import re
import statistics
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from packager.checkpoint.folder import Folder
from packager.checkpoint.names import Mark
from packager.results.findings import Finding

Role = Literal["policy", "training", "replay", "unknown"]
OPAQUE = "bytes"
"""The dtype of a `Tensor` that stands for a whole file."""
Alteration = Callable[[str, str, bytes], bytes]
"""From a tensor's name, its dtype and a chunk of its numbers to as many other numbers."""


@dataclass(frozen=True)
class Iteration:
    """One saved step, as far as file names tell."""

    number: int
    prefix: str
    """What the trainer calls it: `ckpt.7`, `ckpt-20`, `1_Step-200.ckpt`."""
    files: tuple[str, ...]
    """The files that evaluation needs and that are there."""
    weights: tuple[str, ...]
    """Those of `files` that belong in LFS."""
    missing: tuple[str, ...] = ()
    rescuable: bool = False
    """The weights have checksums, and `strip` can write what is missing."""
    series: str = ""
    """For files of any name. It is the same for the saves of one model whose order is known."""
    named_step: int | None = None
    """The step in its name, which may count other things than the step in its contents does."""
    mark: Mark = ""
    is_best: bool = False
    """Whether its name marks it as its model's best, or has that model's highest score."""


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: str
    shape: tuple[int, ...]
    size: int
    role: Role
    sha256: str = ""
    finite: bool = True


@dataclass(frozen=True)
class Contents:
    """What reading and verifying an iteration's files gave."""

    tensors: tuple[Tensor, ...]
    findings: tuple[Finding, ...] = ()
    observation_shape: tuple[int, ...] | None = None
    numpy_major: int | None = None
    pickle_protocol: int | None = None
    training_steps: int | None = None
    """As the checkpoint records them, if it does."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Of the libraries that wrote it, where it records them."""
    modules: tuple[str, ...] = ()
    """Those that playing it imports by name."""
    has_pickled_code: bool = False
    """Whether playing it loads code that only the Python which wrote it can run."""
    playing: Mapping[str, Any] = field(default_factory=dict)
    """What the run records of its environment and of how it is played, as plain data for the loader."""
    recent_returns: tuple[float, ...] = ()
    """Of training's last episodes, if the checkpoint holds them."""
    doubts: tuple[str, ...] = ()
    """What only the entrant can know of how it was trained."""

    @property
    def is_opaque(self) -> bool:
        """Whether some weights are in a file whose numbers cannot be found."""
        return any(tensor.dtype == OPAQUE for tensor in self.tensors)

    @property
    def policy(self) -> tuple[Tensor, ...]:
        """The tensors that may take part in acting."""
        known = tuple(tensor for tensor in self.tensors if tensor.role == "policy")
        return known or tuple(t for t in self.tensors if t.role == "unknown" and "float" in t.dtype)


@dataclass(frozen=True)
class Score:
    """The returns that a run records for an iteration."""

    mean: float
    deviation: float = 0.0
    episodes: int = 0
    source: str = ""
    """Empty for the iteration's own evaluation. Otherwise it names the record that comes nearest to one."""

    @staticmethod
    def of(returns: Sequence[float], source: str = "") -> Score:
        return Score(statistics.fmean(returns), statistics.pstdev(returns), len(returns), source)

    @property
    def standard_error(self) -> float:
        return self.deviation / math.sqrt(max(self.episodes, 1))


def _no_scores(folder: Folder, iterations: list[Iteration]) -> Mapping[int, Score]:
    return {}


def _no_preference(folder: Folder, iterations: list[Iteration]) -> Iteration | None:
    return None


def _is_one_series(iterations: list[Iteration]) -> bool:
    names = {re.sub(r"\d+", "", iteration.prefix) for iteration in iterations}
    return len(names) == 1 and len({iteration.number for iteration in iterations}) == len(iterations)


def _no_obstacles(folder: Folder, iteration: Iteration) -> Iterable[Finding]:
    return ()


@dataclass(frozen=True)
class Format:
    name: str
    title: str
    find: Callable[[Folder], list[Iteration]]
    """The iterations in a folder, oldest first; none if the folder is not of this format."""
    read: Callable[[Folder, Iteration], Contents]
    write: Callable[[Folder, Iteration, frozenset[str], Path], None]
    """Write the iteration into an empty folder, without the named tensors."""
    slim: frozenset[Role] = field(default_factory=frozenset)
    """The roles that the trainer's restore can do without."""
    write_altered: Callable[[Folder, Iteration, Alteration, Path], None] | None = None
    """Replace the weights files in a copy of the iteration."""
    can_drop: bool = False
    """Whether `--drop` applies."""
    is_general: bool = False
    """Whether models other than policies are saved this way too, such as a pretrained encoder."""
    is_loose: bool = False
    """Whether its files have any name and lie anywhere, so that the folder around them is not the run's own."""
    is_series: Callable[[list[Iteration]], bool] = _is_one_series
    """Whether these are saves of one model, so that the newest is the one to take."""
    singly: Callable[[Folder, Collection[str]], list[Iteration]] | None = None
    """Each file by itself, with those that it lists. The given names are considered whatever they are called."""
    run_files: tuple[str, ...] = ()
    """For a loose format, the endings of the other files that it reads."""
    finds_statistics: bool = False
    """Whether `find` puts a normaliser's statistics among an iteration's files."""
    has_counters: bool = True
    """Whether its tensors include single numbers, such as a step count, that are not worth a note."""
    consequence: str = "the restore would fail"
    """What the stock trainer does with an incomplete iteration."""
    scores: Callable[[Folder, list[Iteration]], Mapping[int, Score]] = _no_scores
    current: Callable[[Folder, list[Iteration]], Iteration | None] = _no_preference
    """The iteration that the trainer's own state file names, where that is not simply the newest."""
    best: Callable[[Folder, list[Iteration]], Iteration | None] = _no_preference
    """The iteration that the trainer itself saved as its best."""
    evaluated: Callable[[Folder, list[Iteration]], Iteration | None] = _no_preference
    """The iteration that an evaluator loads from a committed folder, where that is not the current one."""
    scores_are_returns: bool = True
    """If not, they choose the best iteration, and no return is compared with them."""
    state_files: tuple[str, ...] = ()
    """Files of the trainer's own that `write` leaves out or writes anew."""
    obstacles: Callable[[Folder, Iteration], Iterable[Finding]] = _no_obstacles
    """What would lead the trainer astray in the folder as it is. `write` leaves none."""
