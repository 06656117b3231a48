"""The step of `pack --shrink`: from a checkpoint to the same in fewer bits."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.rounding import BITS
from packager.checkpoint.shrunk import write_shrunk
from packager.entry.staging import Stripped
from packager.lean.export import Export
from packager.lean.exporting import lean_checkpoint
from packager.play.loader import is_untouched_loader
from packager.repo.candidate import Candidate
from packager.results.errors import UsageError
from packager.settings import SETTINGS_FILE, Settings, stored_values, with_values
from packager.system.paths import LOADER_FILE, read_if_present
from packager.trainers import formats
from packager.trainers.shrunk import packed_iteration


def require_shrinkable(stripped: Stripped, root: Path) -> None:
    loader = read_if_present(root / LOADER_FILE)
    if not formats()[stripped.manifest.format].write_altered:
        raise UsageError(f"A {stripped.manifest.format} checkpoint cannot be shrunk.", "Give --shrink none.")
    if loader and not is_untouched_loader(loader):
        message = f"{LOADER_FILE} was edited, so it cannot be given the code that restores shrunk weights."
        raise UsageError(message, "Delete it, or give --shrink none.")


def shrunk_forms(stripped: Stripped, export: Export | None, asked: str) -> Iterator[tuple[str, Stripped]]:
    """Each with its precision, the most precise first. For a lean entry they are made from its `export`."""
    precisions = [one for one in BITS if asked in (one, "fit") and (not export or one in export.quantised)]
    if not precisions:
        message = f"This entry's ONNX Runtime cannot store the export as {asked}."
        raise UsageError(message, f"Give --shrink {' or '.join(export.quantised if export else BITS)}.")
    for precision in precisions:
        folder, kind = stripped.folder.with_name(precision), formats()[stripped.manifest.format]
        if export:
            yield precision, lean_checkpoint(stripped, export, folder, precision)
        else:
            iteration = packed_iteration(DiskFolder(stripped.folder), kind, stripped.manifest)
            manifest = write_shrunk(stripped.folder, kind, iteration, stripped.manifest, precision, folder)
            yield precision, replace(stripped, folder=folder, manifest=manifest)


def record_shrink(candidate: Candidate, settings: Settings) -> None:
    """A flag decides for later packs too."""
    stored = stored_values(read_if_present(candidate.repository.root / SETTINGS_FILE))
    if stored.get("submission.shrink", "none") != settings.submission.shrink:
        values = {"submission.shrink": settings.submission.shrink}
        candidate.edit(SETTINGS_FILE, functools.partial(with_values, values=values))
