"""Decides what goes into `pack`'s candidate commit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest
from packager.checkpoint.names import is_desktop_litter
from packager.repo.candidate import Candidate
from packager.repo.lfs_store import store_of
from packager.repo.patterns import checkpoint_attributes, ignore_pattern, is_plain_checkpoint_file, with_lines
from packager.repo.snapshot import take_snapshot
from packager.repo.written import written_files
from packager.results.outcome import Outcome
from packager.rules.submission import Submission
from packager.scaffold.runtime import is_untouched_runtime, runtime_source
from packager.settings import SETTINGS_FILE, Settings, with_checkpoints
from packager.submission.placement import Placement
from packager.system.paths import RUNTIME_FILE, is_below, join, read_if_present
from packager.text.phrases import count, listing
from packager.trainers import FORMATS


@dataclass(frozen=True)
class Stripped:
    """A checkpoint that waits in a scratch folder, and where it will go."""

    folder: Path
    manifest: Manifest
    placement: Placement
    paths: tuple[str, ...]
    """Every checkpoint folder that the entry will have."""


def stage(outcome: Outcome, candidate: Candidate, stripped: Stripped, settings: Settings, *, everything: bool) -> None:
    repository, placement = candidate.repository, stripped.placement

    def is_ours(path: str) -> bool:
        return is_below(path, placement.folder)

    # Out first, or `take_changes` would hash gigabytes of replay.
    untracked = [path for path in candidate.tracked if placement.is_training(path) and not is_ours(path)]
    candidate.remove([*untracked, *filter(is_ours, candidate.tracked)])
    candidate.take_changes()
    written = written_files(repository)
    others = [p for p in candidate.untracked() if not (placement.is_training(p) or is_ours(p) or p in written)]
    candidate.add(written + (others if everything else []))
    if settings.entrypoint in written:
        candidate.side.run("update-index", "--chmod=+x", "--", settings.entrypoint)  # Whatever core.fileMode says.

    _put_checkpoint(candidate, stripped.folder, placement.folder)
    for member in stripped.paths:
        # An ensemble's other members come from `strip`, and join the first commit.
        is_new = member != placement.folder and join(member, MANIFEST_FILE) not in candidate.tracked
        if is_new and (repository.root / member / MANIFEST_FILE).is_file():
            _put_checkpoint(candidate, repository.root / member, member)
    attributes = [line for member in stripped.paths for line in checkpoint_attributes(member)]
    candidate.edit(".gitattributes", lambda content: with_lines(content, attributes))
    if stripped.paths != settings.checkpoints:
        candidate.edit(SETTINGS_FILE, lambda content: with_checkpoints(content, stripped.paths))
    elif SETTINGS_FILE not in candidate.tracked:
        candidate.add([SETTINGS_FILE])  # The commit is judged by its own settings.
    _renew_runtime(outcome, candidate, FORMATS[stripped.manifest.format].runtime)

    index = Submission(take_snapshot(candidate.side, None), replace(settings, checkpoints=stripped.paths))
    # An entrant who has lowered the rule keeps another model on purpose.
    stale = index.stale_files if settings.rules.get("stale-checkpoint", "error") == "error" else {}
    candidate.remove(stale)
    loose = [path for path in (*untracked, *stale) if not any(is_below(path, own) for own in placement.training)]
    if ignored := [*placement.ignore_lines(), *map(ignore_pattern, loose)]:
        candidate.edit(".gitignore", lambda content: with_lines(content, ignored))

    if gone := [*untracked, *stale]:
        outcome.notes.append(
            f"Left {count(len(gone), 'training file')} out of the commit and on disk: {listing(gone, 3)}."
        )
    left_out = [] if everything else [p for p in others if p not in candidate.edits and p not in index.snapshot.entries]
    outcome.data["left_out"] = left_out
    if left_out:
        outcome.notes.append(
            f"Untracked, and left out: {listing(left_out, 10)}. Use `git add` or --all to include them."
        )


def _put_checkpoint(candidate: Candidate, source: Path, folder: str) -> None:
    store = store_of(candidate.repository, candidate.repository.config())
    for name, size in DiskFolder(source).sizes.items():
        if is_desktop_litter(name):
            continue
        plain = not size or is_plain_checkpoint_file(name)
        candidate.put(
            join(folder, name), (source / name).read_bytes() if plain else store.add(source / name).serialize()
        )


def _renew_runtime(outcome: Outcome, candidate: Candidate, part: str) -> None:
    def renewed(content: bytes | None) -> bytes:
        return content if content and not is_untouched_runtime(content) else runtime_source(part).encode()

    present = read_if_present(candidate.repository.root / RUNTIME_FILE)
    if present and not is_untouched_runtime(present):
        outcome.notes.append(f"{RUNTIME_FILE} was edited, so it is not renewed. Delete it to get the current one.")
    candidate.edit(RUNTIME_FILE, renewed)
