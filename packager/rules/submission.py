"""What the rules look at: a snapshot, its settings, and the checkpoints in it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packager.checkpoint.folder import DEEPEST, Damaged
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest, read_manifest
from packager.checkpoint.model import Format, Iteration
from packager.repo.snapshot import CommitFolder, Snapshot
from packager.results.errors import Unavailable
from packager.results.findings import Finding, NotChecked
from packager.settings import DEFAULT_CHECKPOINT, Settings
from packager.trainers import CONFIGURATION, formats, is_replay, marks, recognise, shrunk, trainer_of
from packager.trainers.model import Trainer

Results = Iterator[Finding | NotChecked]
_MAX_SEARCHES = 50
"""Searching all paths for each of more folders than this costs more than one walk through them."""


@dataclass(frozen=True)
class Committed:
    """A folder of checkpoints in a commit."""

    folder: CommitFolder
    format: Format
    iterations: list[Iteration]
    manifest: Manifest | None
    manifest_error: Damaged | None

    @property
    def trainer(self) -> Trainer:
        """Of a shrunk checkpoint, the one whose weights they are."""
        origin = self.manifest.exported_from.get("format") if self.manifest and self.format is shrunk.FORMAT else None
        return trainer_of(origin if isinstance(origin, str) and origin in formats() else self.format.name)

    @property
    def loader_parts(self) -> set[Path]:
        return {self.trainer.loader, trainer_of(self.format.name).loader}

    @property
    def is_sure(self) -> bool:
        """False for loose files that rlsubmit did not pack, which may as well be data or an opponent's model."""
        return not self.format.is_loose or bool(self.manifest or self.manifest_error)

    @property
    def has_weights(self) -> bool:
        return any(iteration.weights for iteration in self.iterations)

    def paths_of(self, iteration: Iteration) -> list[str]:
        """An iteration's files, with the manifest if that describes it."""
        names = list(iteration.files)
        if self.manifest and self.manifest.prefix == iteration.prefix:
            names.append(MANIFEST_FILE)
        return [self.folder.where(name) for name in names]

    @property
    def chosen(self) -> Iteration:
        """The iteration that the trainer would load, or else the newest."""
        complete = [iteration for iteration in self.iterations if not iteration.missing]
        packed = [i for i in self.iterations if self.manifest and i.prefix == self.manifest.prefix]
        if packed and self.manifest:
            return replace(packed[0], number=self.manifest.iteration)  # A SavedModel's files do not show it.
        if not complete:
            return self.iterations[-1]
        return (
            self.format.evaluated(self.folder, complete) or self.format.current(self.folder, complete) or complete[-1]
        )


@dataclass(frozen=True)
class Push:
    remote: str | None
    refs: tuple[str, ...] = ()
    """What it sends beside the commit, such as a branch that has moved on."""


@dataclass
class Submission:
    snapshot: Snapshot
    settings: Settings
    tag: str | None = None
    remote: str | None = None
    """Ask this remote for the LFS objects."""
    offline: bool = False
    """Do not ask any remote, because nothing has been pushed yet."""
    is_fetched: bool = False
    """Whether the snapshot has every LFS object that its remote has."""
    pushing: Push | None = None
    """The push that follows a pass, where it is known."""

    @cached_property
    def checkpoints(self) -> list[Committed]:
        """Every folder of the commit that holds checkpoints, whether the entry needs them or not."""
        files = _files_by_folder(self.snapshot, _marked_folders(self.snapshot))
        found = (_committed(CommitFolder(self.snapshot, folder, sizes)) for folder, sizes in sorted(files.items()))
        checkpoints = [checkpoint for checkpoint in found if checkpoint]
        sure = [one for one in checkpoints if one.is_sure or one.folder.path in self.settings.checkpoint.paths]
        # Configuration files show an entry of a trainer that we know, whose weights these are not.
        ending = CONFIGURATION.ending
        is_configured = any(path.endswith(ending) for path in self.snapshot.containing(ending))
        is_known = sure or self.settings.checkpoint.paths or is_configured
        return sure if is_known else checkpoints

    @cached_property
    def needed(self) -> list[Committed]:
        """Those that the settings name. Without settings, every folder of the likeliest trainer that could be it."""
        if self.settings.checkpoint.paths:
            return [found for found in self.checkpoints if found.folder.path in self.settings.checkpoint.paths]

        def likelihood(found: Committed) -> tuple[object, ...]:
            usual = found.folder.path == DEFAULT_CHECKPOINT
            return (
                bool(found.manifest),
                not found.format.is_general,
                not found.chosen.missing,
                usual,
                found.chosen.number,
            )

        ranked = sorted(self.checkpoints, key=likelihood, reverse=True)
        return ranked[:1] + [other for other in ranked[1:] if other.trainer is ranked[0].trainer and other.has_weights]

    @property
    def is_ambiguous(self) -> bool:
        """Whether only the entry's code knows which of several folders it loads."""
        return not self.settings.checkpoint.paths and len(self.needed) > 1 and self.needed[0].is_sure

    @cached_property
    def stale_files(self) -> dict[str, int]:
        """The same trainer's other iterations, by path. Another kind of model may be one that the entry needs."""
        if self.is_ambiguous:
            return {}
        trainers = {found.trainer.name for found in self.needed}
        kept = {path for found in self.needed for path in found.paths_of(found.chosen)}
        stale: dict[str, int] = {}
        for found in self.checkpoints:
            for iteration in found.iterations:
                if found.trainer.name in trainers and found.is_sure:
                    stale.update((path, iteration.number) for path in found.paths_of(iteration) if path not in kept)
        return stale


def _marked_folders(snapshot: Snapshot) -> set[str]:
    """The folders with a file whose name suggests a checkpoint."""
    folders = set()
    for path in snapshot.containing(*marks(), MANIFEST_FILE):
        if is_replay(path):
            continue
        folder, name = posixpath.split(path)
        if name.startswith("variables.") and posixpath.basename(folder) == "variables":
            folder = posixpath.dirname(folder)  # A SavedModel keeps its weights one folder down.
        elif name.endswith("_METADATA"):  # Orbax keeps a step in a folder, and each of its items in another.
            folder = re.sub(r"(?:^|/)\d+(?:/[^/]+)?$", "", folder)
        folders.add(folder)
    return folders


def _files_by_folder(snapshot: Snapshot, folders: set[str]) -> dict[str, dict[str, int]]:
    """For each folder, the sizes of the files that are in it, or as far below it as a checkpoint's may be."""
    files: dict[str, dict[str, int]] = {folder: {} for folder in folders}
    search_pays = "" not in folders and len(folders) <= _MAX_SEARCHES
    candidates = snapshot.containing(*folders) if search_pays else snapshot.entries
    for path in candidates:
        folder = path
        for _ in range(DEEPEST + 1):
            folder = folder.rpartition("/")[0]
            if folder in folders and snapshot.is_file(path):
                files[folder][path[len(folder) :].lstrip("/")] = snapshot.size(path)
            if not folder:
                break
    return files


def _committed(folder: CommitFolder) -> Committed | None:
    manifest: Manifest | None = None
    error = None
    try:
        manifest = read_manifest(folder)
    except Damaged as damaged:
        error = damaged
    except Unavailable:
        pass  # The LFS rules report why.
    if manifest and manifest.format not in formats():
        error = Damaged(MANIFEST_FILE, f"names the format {manifest.format!r}, which is not known")
        manifest = None
    if manifest and formats()[manifest.format].is_loose:
        return _packed_loose(folder, manifest)
    found = recognise(folder)
    if manifest:
        # Without LFS content the files alone may not tell the format, or may be absent altogether.
        lacking = tuple(name for name in manifest.files if name not in folder.sizes)
        iterations = found[1] if found else [Iteration(manifest.iteration, manifest.prefix, (), (), lacking)]
        found = formats()[manifest.format], iterations
    return Committed(folder, *found, manifest, error) if found else None


def _packed_loose(folder: CommitFolder, manifest: Manifest) -> Committed:
    kind = formats()[manifest.format]
    others = [one for one in kind.find(folder) if one.prefix != manifest.prefix and one.prefix not in manifest.files]
    return Committed(folder, kind, [*others, manifest.as_iteration(folder)], manifest, None)
