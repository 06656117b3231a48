"""From what the user typed as RUN to one folder of checkpoints."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from packager.checkpoint.folder import DiskFolder, is_searchable
from packager.checkpoint.manifest import MANIFEST_FILE
from packager.checkpoint.model import Format, Iteration
from packager.checkpoint.renamed import NamedBack, renamed_files
from packager.results.errors import SubmissionError, UsageError
from packager.results.findings import Finding
from packager.text.phrases import listing
from packager.text.quoting import quote
from packager.trainers import formats, marks, recognise, trainer_of
from packager.trainers.model import Trainer

_SEARCH_DEPTH = 5


@dataclass(frozen=True)
class Run:
    folder: DiskFolder
    format: Format
    iterations: list[Iteration]
    named: Iteration | None = None
    """The iteration to which RUN pointed, when it was a file or a prefix."""

    @property
    def trainer(self) -> Trainer:
        return trainer_of(self.format.name)

    @property
    def base(self) -> Path:
        """Dopamine's `base_dir`, or the folder itself for other trainers."""
        path = self.folder.path
        return Path(os.path.normpath(path / "..")) if path.absolute().name == "checkpoints" else path


def locate(path: Path) -> Run:
    runs = locate_all(path)
    if len(runs) > 1:
        lines = "".join(f"\n  {quote(run.base)}  ({run.format.name})" for run in runs)
        raise UsageError(f"{path} holds {len(runs)} runs:{lines}", "Give one of them as RUN.")
    return runs[0]


def locate_all(path: Path) -> list[Run]:
    """At least one run, and more for a sweep."""
    if not path.is_dir():
        return [_from_file(path)]
    for folder in (path, path / "checkpoints"):
        if run := _run_in(folder):
            return [_as_part_of_a_run(run) or run]
    runs = _runs_below(path, _SEARCH_DEPTH)
    # An entry that sits beside its training run is not a second run.
    runs = [run for run in runs if MANIFEST_FILE not in run.folder.sizes] or runs
    if not runs:
        _refuse_renamed(path)
        found = listing(sorted(os.listdir(path)), 8) or "nothing"
        supported = "; ".join(f"{entry.name} ({entry.title})" for entry in formats().values())
        message = f"No checkpoint of a known format is here. Found: {found}. Supported: {supported}."
        fix = "Give the folder that training wrote to: Dopamine's base_dir, or its checkpoints folder."
        raise SubmissionError(Finding("checkpoint-missing", str(path), message, fix))
    return runs


def _run_in(path: Path) -> Run | None:
    if not path.is_dir() or not any(mark in name for name in os.listdir(path) for mark in (*marks(), "variables")):
        return None
    folder = DiskFolder(path)
    found = recognise(folder)
    return Run(folder, *found) if found else None


def _refuse_renamed(path: Path) -> None:
    for folder in (DiskFolder(one) for one in (path, path / "checkpoints") if one.is_dir()):
        found = recognise(NamedBack(folder))
        if found and (finding := renamed_files(folder, found[1][-1].files)):
            raise SubmissionError(finding)


def _as_part_of_a_run(part: Run) -> Run | None:
    """For a folder that is incomplete by itself, because it is one iteration of a run two folders up."""
    path = part.folder.path.absolute()
    if all(iteration.missing for iteration in part.iterations) and (run := _run_in(path.parent.parent)):
        for iteration in run.iterations:
            if iteration.prefix.startswith(f"{path.parent.name}/{path.name}/"):
                return Run(run.folder, run.format, run.iterations, iteration)
    return None


def _runs_below(path: Path, depth: int) -> list[Run]:
    if not depth:
        return []
    runs = []
    for child in sorted(path.iterdir()):
        try:
            if child.is_dir() and not child.name.startswith(".") and is_searchable(child):
                run = _run_in(child)
                runs += [run] if run else _runs_below(child, depth - 1)
        except PermissionError:
            continue
    return runs


def _from_file(path: Path) -> Run:
    if run := _run_in(path.parent):
        for iteration in run.iterations:
            if path.name in (iteration.prefix, f"{iteration.prefix}.meta", *iteration.files):
                return Run(run.folder, run.format, run.iterations, iteration)
    problem = "is not a file of a checkpoint" if path.exists() else "does not exist"
    raise UsageError(f"{path} {problem}.", "Give the folder that training wrote to, or one of its checkpoint files.")
