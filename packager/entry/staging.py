"""Decides what goes into `pack`'s candidate commit."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path

from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest
from packager.checkpoint.names import is_desktop_litter
from packager.entry.carrying import Carried
from packager.entry.placement import Placement
from packager.entry.project.model import MAX_FILE_BYTES, Original
from packager.play.loader import is_untouched_loader, loader_source
from packager.repo.candidate import Candidate, followed
from packager.repo.index import index_entries
from packager.repo.lfs_store import store_of
from packager.repo.patterns import (
    LFS,
    attribute_line,
    checkpoint_attributes,
    ignore_pattern,
    is_plain_checkpoint_file,
    with_lines,
)
from packager.repo.snapshot import take_snapshot
from packager.repo.written import written_files
from packager.results.outcome import Outcome
from packager.rules.submission import Submission
from packager.settings import SETTINGS_FILE, Settings, with_checkpoints, with_values
from packager.system.paths import LOADER_FILE, is_below, join, read_if_present
from packager.text.phrases import count, listing
from packager.text.secrets import is_named_like_a_secret, why_secret

_ONLY_INCLUDED = "Only `rlsubmit init --include FILE` hands such a file in."


@dataclass(frozen=True)
class Stripped:
    """A checkpoint that waits in a scratch folder, and where it will go."""

    folder: Path
    manifest: Manifest
    placement: Placement
    paths: tuple[str, ...]
    """Every checkpoint folder that the entry will have."""

    @property
    def size(self) -> int:
        return sum(file.size for file in self.manifest.files.values())


def stage(
    outcome: Outcome,
    candidate: Candidate,
    stripped: Stripped,
    carried: Carried,
    settings: Settings,
    *,
    everything: bool,
) -> None:
    """Fills the candidate with the entrant's changes, the new checkpoint and the generated files."""
    placement = stripped.placement
    # These go first, or `take_changes` would hash gigabytes of replay.
    old_checkpoint = [path for path in candidate.tracked if is_below(path, placement.folder)]
    training_files = [p for p in candidate.tracked if placement.is_training(p) and not is_below(p, placement.folder)]
    candidate.remove([*training_files, *old_checkpoint])
    candidate.take_changes()
    if candidate.only_staged:
        files = listing(sorted(candidate.only_staged))
        outcome.notes.append(f"Took {files} as on disk. The other version that you had staged stays staged.")
    untracked = _add_new_files(candidate, placement, settings, everything=everything)
    _take_out_secrets(outcome, candidate, settings)

    _put_project(candidate, carried, placement)
    _put_checkpoints(candidate, stripped)
    _record_checkpoint_paths(candidate, stripped, settings)
    index = Submission(take_snapshot(candidate.side, None), settings.having({"checkpoint.paths": stripped.paths}))
    parts = sorted(part for found in index.needed for part in found.loader_parts)
    _renew_loader(outcome, candidate, loader_source(parts, settings.archive.game))

    # An entrant who has lowered the rule keeps another model on purpose.
    stale_files = index.stale_files if settings.rules.get("stale-checkpoint", "error") == "error" else {}
    candidate.remove(stale_files)
    _ignore_from_now_on(outcome, candidate, placement, [*training_files, *stale_files])

    left_out = [path for path in untracked if path not in candidate.edits and path not in index.snapshot.entries]
    outcome.figures.left_out = left_out
    if left_out and everything:
        outcome.notes.append(f"Left out, as they look like secrets: {listing(left_out, 10)}. {_ONLY_INCLUDED}")
    elif left_out:
        outcome.notes.append(
            f"Untracked, and left out: {listing(left_out, 10)}. Use `git add` or --all to include them."
        )


def _add_new_files(candidate: Candidate, placement: Placement, settings: Settings, *, everything: bool) -> list[str]:
    """Adds what `init` wrote, and with `everything` the entrant's untracked files. Returns those that stay out."""
    written = written_files(candidate.repository)
    untracked = [
        path
        for path in candidate.untracked()
        if not (placement.is_training(path) or is_below(path, placement.folder) or path in written)
        and not (settings.is_archive and path.endswith(("submission.tar.gz", "submission.zip")))
    ]
    secret = [path for path in untracked if everything and why_secret(candidate.repository.root / path)]
    candidate.add([*written, *sorted({*untracked} - {*secret})] if everything else written)
    entrypoint = followed(candidate.repository, settings.submission.entrypoint)
    if settings.submission.entrypoint in written and entrypoint in index_entries(candidate.side):
        candidate.side.run("update-index", "--chmod=+x", "--", entrypoint)  # Whatever core.fileMode says.
    return secret if everything else untracked


def _take_out_secrets(outcome: Outcome, candidate: Candidate, settings: Settings) -> None:
    """A `git add .` stages them too. They stay staged, and `secret-committed` judges what other files hold."""
    staged = [path for path in candidate.newly_staged() if is_named_like_a_secret(path)]
    if staged := [path for path in staged if path not in settings.submission.allowed_secrets]:
        candidate.leave_staged(staged)
        outcome.notes.append(f"Staged, but named like a secret, and left out: {listing(staged, 10)}. {_ONLY_INCLUDED}")


def _put_project(candidate: Candidate, carried: Carried, placement: Placement) -> None:
    root, renewal = candidate.repository.root, carried.renewal
    taken = {name: one for name, one in (renewal.new | renewal.renewed).items() if not is_below(name, placement.folder)}
    untracked = [name for name in (*carried.in_place, *renewal.origins.files) if name not in candidate.tracked]
    untracked = [name for name in untracked if (root / name).is_file() and not placement.is_training(name)]
    candidate.add([name for name in untracked if name not in taken and not is_below(name, placement.folder)])
    for name, original in taken.items():
        candidate.replace(name, original.read(), executable=original.is_executable, claim=renewal.claims[name])

    sources = {name: root / name for name in untracked} | {name: one.path for name, one in taken.items() if one.path}
    store = store_of(candidate.repository, candidate.repository.config())
    for name, source in sources.items():
        if source.stat().st_size > MAX_FILE_BYTES and not is_below(name, placement.folder):
            candidate.put(name, store.add(source).serialize(), executable=Original(source).is_executable)
            candidate.edit(".gitattributes", functools.partial(with_lines, lines=[attribute_line(name, LFS)]))
    for name, lines in carried.pins.items():
        candidate.edit(name, functools.partial(with_lines, lines=lines))
    if carried.paths:
        candidate.edit(SETTINGS_FILE, functools.partial(with_values, values={"policy.paths": carried.paths}))


def _put_checkpoints(candidate: Candidate, stripped: Stripped) -> None:
    root = candidate.repository.root
    _put_checkpoint(candidate, stripped.folder, stripped.placement.folder)
    for member in stripped.paths:
        # An ensemble's other members come from `strip`, and join the first commit.
        is_new = member != stripped.placement.folder and join(member, MANIFEST_FILE) not in candidate.tracked
        if is_new and (root / member / MANIFEST_FILE).is_file():
            _put_checkpoint(candidate, root / member, member)


def _record_checkpoint_paths(candidate: Candidate, stripped: Stripped, settings: Settings) -> None:
    attributes = [line for member in stripped.paths for line in checkpoint_attributes(member)]
    candidate.edit(".gitattributes", lambda content: with_lines(content, attributes))
    if stripped.paths != settings.checkpoint.paths:
        candidate.edit(SETTINGS_FILE, lambda content: with_checkpoints(content, stripped.paths))
    elif SETTINGS_FILE not in candidate.tracked:
        candidate.add(
            [SETTINGS_FILE, followed(candidate.repository, SETTINGS_FILE)]
        )  # The commit is judged by its own settings.


def _ignore_from_now_on(outcome: Outcome, candidate: Candidate, placement: Placement, removed: list[str]) -> None:
    """Keeps the training run, and the files that were taken out of the commit, from being added again."""
    outside_the_run = [path for path in removed if not any(is_below(path, folder) for folder in placement.training)]
    if lines := [*placement.ignore_lines(), *map(ignore_pattern, outside_the_run)]:
        candidate.edit(".gitignore", lambda content: with_lines(content, lines))
    if removed:
        files = count(len(removed), "training file")
        outcome.notes.append(f"Left {files} out of the commit and on disk: {listing(removed, 3)}.")


def _put_checkpoint(candidate: Candidate, source: Path, folder: str) -> None:
    store = store_of(candidate.repository, candidate.repository.config())
    for name, size in DiskFolder(source).sizes.items():
        if is_desktop_litter(name):
            continue
        plain = not size or is_plain_checkpoint_file(name)
        candidate.put(
            join(folder, name), (source / name).read_bytes() if plain else store.add(source / name).serialize()
        )


def _renew_loader(outcome: Outcome, candidate: Candidate, source: str) -> None:
    def renewed(content: bytes | None) -> bytes:
        return content if content and not is_untouched_loader(content) else source.encode()

    present = read_if_present(candidate.repository.root / LOADER_FILE)
    if present and not is_untouched_loader(present):
        outcome.notes.append(f"{LOADER_FILE} was edited, so it is not renewed. Delete it to get the current one.")
    candidate.edit(LOADER_FILE, renewed)
