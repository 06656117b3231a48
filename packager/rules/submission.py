"""What the rules look at: a snapshot, its settings, and the checkpoints in it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from packager.checkpoint.folder import Damaged, Unavailable
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest, read_manifest
from packager.checkpoint.model import Format, Iteration
from packager.checkpoint.names import is_replay
from packager.repo.snapshot import CommitFolder, Snapshot
from packager.results.findings import Finding, NotChecked
from packager.settings import DEFAULT_CHECKPOINT, Settings
from packager.trainers import FORMATS, MARKS, recognise

Results = Iterator[Finding | NotChecked]


@dataclass(frozen=True)
class Committed:
    """A folder of checkpoints in a commit."""

    folder: CommitFolder
    format: Format
    iterations: list[Iteration]
    manifest: Manifest | None
    manifest_error: Damaged | None

    @property
    def chosen(self) -> Iteration:
        """The iteration that the trainer would load, or else the newest."""
        complete = [iteration for iteration in self.iterations if not iteration.missing]
        packed = [i for i in self.iterations if self.manifest and i.prefix == self.manifest.prefix]
        if packed or not complete:
            return (packed or self.iterations)[-1]
        return self.format.current(self.folder, complete) or complete[-1]


@dataclass
class Submission:
    snapshot: Snapshot
    settings: Settings
    tag: str | None = None
    remote: str | None = None
    """Ask this remote for the LFS objects."""
    offline: bool = False
    """Do not ask any remote, because nothing has been pushed yet."""

    @cached_property
    def checkpoints(self) -> list[Committed]:
        snapshot = self.snapshot
        marks = (path for path in snapshot.containing(*MARKS, MANIFEST_FILE) if not is_replay(path))
        folders: dict[str, dict[str, int]] = {}
        for path in marks:
            folder, _, name = path.rpartition("/")
            inside_model = name.startswith("variables.") and folder.rpartition("/")[2] == "variables"
            folders[folder.rpartition("/")[0] if inside_model else folder] = {}
        for path in snapshot.entries if "" in folders or len(folders) > 50 else snapshot.containing(*folders):
            folder = path
            for _ in range(2):  # A checkpoint's files are at most one folder down.
                folder = folder.rpartition("/")[0]
                if folder in folders and snapshot.is_file(path):
                    folders[folder][path[len(folder) :].lstrip("/")] = snapshot.size(path)
        found = (_committed(CommitFolder(snapshot, path, sizes)) for path, sizes in sorted(folders.items()))
        return [checkpoint for checkpoint in found if checkpoint]

    @cached_property
    def needed(self) -> list[Committed]:
        """Those that the settings name. Without settings, the likeliest one."""
        if self.settings.checkpoints:
            return [found for found in self.checkpoints if found.folder.path in self.settings.checkpoints]

        def likelihood(found: Committed) -> tuple[object, ...]:
            general = found.format.name in ("tensorflow", "saved-model")
            usual = found.folder.path == DEFAULT_CHECKPOINT
            return bool(found.manifest), not general, not found.chosen.missing, usual, found.chosen.number

        return [max(self.checkpoints, key=likelihood)] if self.checkpoints else []

    @cached_property
    def stale_files(self) -> dict[str, int]:
        """The same trainer's other iterations, by path. Another kind of model may be one that the entry needs."""
        kinds = {found.format.runtime for found in self.needed}
        kept = {(found.folder.path, found.chosen.prefix) for found in self.needed}
        stale = {}
        for found in self.checkpoints:
            for iteration in found.iterations if found.format.runtime in kinds else ():
                if (found.folder.path, iteration.prefix) not in kept:
                    packed = found.manifest and found.manifest.prefix == iteration.prefix
                    names = (*iteration.files, *([MANIFEST_FILE] if packed else []))
                    stale.update(dict.fromkeys(map(found.folder.where, names), iteration.number))
        return stale


def _committed(folder: CommitFolder) -> Committed | None:
    manifest: Manifest | None = None
    error = None
    try:
        manifest = read_manifest(folder)
    except Damaged as damaged:
        error = damaged
    except Unavailable:
        pass  # The LFS rules report why.
    if manifest and manifest.format not in FORMATS:
        error = Damaged(MANIFEST_FILE, f"names the format {manifest.format!r}, which is not known")
        manifest = None
    found = recognise(folder)
    if manifest:
        # Without LFS content the files alone may not tell the format, or may be absent altogether.
        lacking = tuple(name for name in manifest.files if name not in folder.sizes)
        iterations = found[1] if found else [Iteration(manifest.iteration, manifest.prefix, (), (), lacking)]
        found = FORMATS[manifest.format], iterations
    return Committed(folder, *found, manifest, error) if found else None
