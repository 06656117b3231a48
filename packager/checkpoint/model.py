"""What every checkpoint format provides."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from packager.checkpoint.folder import Folder
from packager.results.findings import Finding

Role = Literal["policy", "training", "replay", "unknown"]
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

    @property
    def policy(self) -> tuple[Tensor, ...]:
        """The tensors that may take part in acting."""
        known = tuple(tensor for tensor in self.tensors if tensor.role == "policy")
        return known or tuple(t for t in self.tensors if t.role == "unknown" and "float" in t.dtype)


@dataclass(frozen=True)
class Score:
    """An iteration's evaluation episodes, from the training log."""

    mean: float
    deviation: float = 0.0
    episodes: int = 0

    @property
    def standard_error(self) -> float:
        return self.deviation / math.sqrt(max(self.episodes, 1))


def _no_scores(folder: Folder, iterations: list[Iteration]) -> Mapping[int, Score]:
    return {}


def _no_preference(folder: Folder, iterations: list[Iteration]) -> Iteration | None:
    return None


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
    has_counters: bool = True
    """Whether its tensors include single numbers, such as a step count, that are not worth a note."""
    consequence: str = "the restore would fail"
    """What the stock trainer does with an incomplete iteration."""
    scores: Callable[[Folder, list[Iteration]], Mapping[int, Score]] = _no_scores
    current: Callable[[Folder, list[Iteration]], Iteration | None] = _no_preference
    """The iteration that the trainer's own state file names, where that is not simply the newest."""
    evaluated: Callable[[Folder, list[Iteration]], Iteration | None] = _no_preference
    """The iteration that an evaluator loads from a committed folder, where that is not the current one."""
    scores_are_returns: bool = True
    """If not, they choose the best iteration, and no return is compared with them."""
    state_files: tuple[str, ...] = ()
    """Files of the trainer's own that `write` leaves out or writes anew."""
    obstacles: Callable[[Folder, Iteration], Iterable[Finding]] = _no_obstacles
    """What would lead the trainer astray in the folder as it is. `write` leaves none."""
