"""Where in a repository the evaluation checkpoint goes, and which of its files are the training run's."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from pathlib import Path

from packager.checkpoint.manifest import MANIFEST_FILE
from packager.checkpoint.output import foreign_files
from packager.repo.patterns import ignore_pattern
from packager.results.errors import UsageError
from packager.settings import DEFAULT_CHECKPOINT
from packager.system.paths import is_below
from packager.trainers import is_leftover, is_replay
from packager.trainers.runs.locate import Run


@dataclass(frozen=True)
class Placement:
    folder: str
    training: tuple[str, ...]
    """Folders and files of the training run that lie inside the repository."""

    def is_training(self, path: str) -> bool:
        return (
            is_replay(path)
            or any(is_below(path, own) for own in self.training)
            or (bool(self.training) and is_leftover(path))
        )

    def ignore_lines(self) -> list[str]:
        if not self.training:
            return []
        return [*map(ignore_pattern, self.training), "events.out.tfevents.*"]


def place(root: Path, run: Run, preferred: str = DEFAULT_CHECKPOINT) -> Placement:
    """Take the preferred folder unless it is somebody else's."""
    root, source = root.resolve(), run.folder.path.resolve()
    packed = MANIFEST_FILE in run.folder.sizes and not foreign_files(source)
    if root.is_relative_to(source) and not run.format.is_loose:
        message = f"{root} is inside the checkpoint folder, which rlsubmit never writes to."
        raise UsageError(message, "Give another repository with -C.")

    def is_free(folder: str) -> bool:
        target = root / folder
        if target.resolve() != target or any(parent.is_file() for parent in target.parents):
            return False
        overlaps = (target.is_relative_to(source) and not run.format.is_loose) or source.is_relative_to(target)
        return (packed and target == source) or not (overlaps or foreign_files(target))

    # Each ends in `checkpoints`, so that its parent can serve as a stock Runner's base_dir.
    others = (f"evaluation{number if number > 1 else ''}/checkpoints" for number in itertools.count(1))
    folder = next(filter(is_free, itertools.chain([preferred], others)))
    inside = []
    if not packed and run.format.is_loose:
        # A normaliser's statistics may be read where they lie.
        names = [*(name for one in run.iterations for name in one.weights), *filter(is_replay, run.folder.sizes)]
        inside = list(dict.fromkeys(source / name.partition("/")[0] for name in names))
    elif not packed:
        base = run.base.resolve()
        beside = [base / name for name in run.trainer.log_folders]
        inside = [source, *(path for path in beside if _only_leftovers(path))]
    return Placement(folder, tuple(path.relative_to(root).as_posix() for path in inside if path.is_relative_to(root)))


def _only_leftovers(folder: Path) -> bool:
    """An entrant may well have a `metrics` package of their own."""
    files = [path.as_posix() for path in folder.rglob("*") if path.is_file()]
    return bool(files) and all(map(is_leftover, files))
