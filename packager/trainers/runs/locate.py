"""From what the user typed as RUN to one folder of checkpoints."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from packager.checkpoint.folder import DEEPEST, DiskFolder, is_searchable
from packager.checkpoint.manifest import MANIFEST_FILE, sound_manifest
from packager.checkpoint.model import Format, Iteration
from packager.checkpoint.renamed import NamedBack, renamed_files
from packager.checkpoint.series import Save
from packager.results.errors import SubmissionError, UsageError
from packager.results.findings import Finding
from packager.system.guard import Guard
from packager.text.phrases import listing
from packager.text.quoting import quote
from packager.trainers import formats, is_replay, marks, recognise, trainer_of, weights
from packager.trainers.foreign import refuse_foreign
from packager.trainers.model import Trainer
from packager.trainers.runs.statistics import statistics_of

_SEARCH_DEPTH = 5
_RUN_DEPTH = 3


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
        """The folder that training was given, or the one file that was named."""
        path = self.folder.path
        if self.format.is_loose:
            return path / self.named.prefix if self.named else path
        return Path(os.path.normpath(path / "..")) if path.absolute().name == "checkpoints" else path

    def protect(self, guard: Guard) -> None:
        """A loose format's folder may be the whole project, so there only the run's own files are out of bounds."""
        own = [self.folder.path / name for name in self.folder.sizes] if self.format.is_loose else [self.folder.path]
        guard.protect(self.base, *([] if MANIFEST_FILE in self.folder.sizes else own))


def locate(path: Path, *, any_file: bool = False) -> Run:
    """With `any_file`, as for an entrant who has her own `load`, a file of no known kind is taken for weights."""
    runs = locate_all(path, any_file=any_file)
    if len(runs) > 1:
        lines = "".join(f"\n  {quote(run.base)}  ({run.format.name})" for run in runs)
        raise UsageError(f"{path} holds {len(runs)} runs:{lines}", "Give one of them as RUN.")
    return runs[0]


def locate_all(path: Path, *, any_file: bool = False) -> list[Run]:
    """At least one run, and more for a sweep."""
    if not path.is_dir():
        return [_from_file(path, any_file)]
    nearest = [run for folder in (path, path / "checkpoints") if (run := _run_in(folder))]
    if sure := [run for run in nearest if _is_sure(run)]:
        return [_as_part_of_a_run(sure[0]) or sure[0]]
    below = _runs_below(path, _SEARCH_DEPTH)
    # An entry that sits beside its training run is not a second run.
    unpacked = [run for run in below if MANIFEST_FILE not in run.folder.sizes]
    runs = [run for run in unpacked if _is_sure(run)] or nearest[:1] or unpacked or _other_weights(path) or below
    if not runs:
        _refuse_renamed(path)
        refuse_foreign(DiskFolder(path, 1))
        found = listing(sorted(os.listdir(path)), 8) or "nothing"
        supported = "; ".join(f"{entry.name} ({entry.title})" for entry in formats().values())
        message = f"No checkpoint of a known format is here. Found: {found}. Supported: {supported}."
        fix = "Give the folder that training wrote to, or the file with the weights."
        raise SubmissionError(Finding("checkpoint-missing", str(path), message, fix))
    return runs


def _is_sure(run: Run) -> bool:
    """A stray `encoder.pt` is not the run, if there is another."""
    return not (run.format.is_loose and run.format.is_general) or MANIFEST_FILE in run.folder.sizes


def _run_in(path: Path) -> Run | None:
    names = os.listdir(path) if path.is_dir() else []
    if not any(mark in name for name in names for mark in (*marks(), "variables", MANIFEST_FILE)):
        return None
    folder = DiskFolder(path, DEEPEST if MANIFEST_FILE in names else _RUN_DEPTH)
    found = recognise(folder)
    # Other weights are a run only where the entrant points at them, since data has the same kinds of file.
    if not found or (found[0] is weights.FORMAT and MANIFEST_FILE not in names):
        return None
    return _narrowed(Run(folder, *found))


def _other_weights(path: Path) -> list[Run]:
    """Those whose names do not give them away."""
    for folder in (DiskFolder(one) for one in (path, path / "checkpoints") if one.is_dir()):
        for kind in (kind for kind in formats().values() if kind.is_loose):
            if iterations := kind.find(folder):
                return [_narrowed(Run(folder, kind, iterations))]
    return []


def _narrowed(run: Run) -> Run:
    """Leaves a loose format's folder with the run's own files, as it may well be the entrant's whole project."""
    if run.format.is_loose:
        if run.named and not run.format.is_series(run.iterations):
            run = replace(run, iterations=[run.named])
        own = {name for one in run.iterations for name in (*one.files, *statistics_of(run.folder, run.iterations, one))}
        own |= {name for name in run.folder.sizes if name.endswith((MANIFEST_FILE, *run.format.run_files))}
        own |= {name for name in run.folder.sizes if "/" not in name and is_replay(name)}
        own |= set(manifest.companions if (manifest := sound_manifest(run.folder)) else ())
        run.folder.keep_only(own)
    return run


def _refuse_renamed(path: Path) -> None:
    for folder in (DiskFolder(one, _RUN_DEPTH) for one in (path, path / "checkpoints") if one.is_dir()):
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
                runs += [run] if run else []
                runs += [] if run and _is_sure(run) else _runs_below(child, depth - 1)
        except PermissionError:
            continue
    return runs


def _apart_from_its_iteration(
    kind: Format, folder: DiskFolder, iterations: list[Iteration], name: str
) -> Iteration | None:
    """A file that is named is taken without the other parts of its model. None if it is a whole iteration."""
    single = next((one for one in kind.singly(folder, [name]) if name in one.files), None) if kind.singly else None
    whole = next((one for one in iterations if name in one.files), None)
    if single and whole:
        return None if single.files == whole.files else replace(single, number=whole.number)
    return single


def _from_file(path: Path, any_file: bool) -> Run:
    where = "Give the folder that training wrote to, or one of its checkpoint files."
    if not path.parent.is_dir():
        raise UsageError(f"{path} does not exist.", where)
    folder = DiskFolder(path.parent, 1)
    for kind in formats().values():
        iterations = kind.find(folder)
        if MANIFEST_FILE not in folder.sizes and (
            named := _apart_from_its_iteration(kind, folder, iterations, path.name)
        ):
            return _narrowed(Run(folder, kind, [named], named))
        for iteration in iterations:
            names = (iteration.prefix, f"{iteration.prefix}.meta", *iteration.files)
            if path.name in names or f"{path.name}.zip" == iteration.prefix:
                return _narrowed(Run(folder, kind, iterations, iteration))
    if any_file and path.is_file():
        named = Save((path.name,)).as_iteration()
        return _narrowed(Run(folder, weights.FORMAT, [named], named))
    refuse_foreign(folder, path.name)
    if path.exists():
        fix = f"{where} If this does hold the weights: rlsubmit init {quote(path)} --policy MODULE:FUNCTION"
        raise UsageError(f"{path} is of no known kind, and is not a file of a checkpoint.", fix)
    raise UsageError(f"{path} does not exist.", where)
