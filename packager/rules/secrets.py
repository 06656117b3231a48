"""Would the push publish a key, a token or a password? It sends earlier commits too."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

from packager.repo.remote import default_remote
from packager.repo.snapshot import Snapshot
from packager.repo.unpushed import base_for_rebase, origin_of, unpushed_objects
from packager.results.findings import Finding, NotChecked
from packager.rules.submission import Push, Results, Submission
from packager.text.phrases import count
from packager.text.secrets import Secret, find_secrets
from packager.text.sizes import KIB, MIB

_RULE = "secret-committed"
_QUICK_FILES, _QUICK_BYTES = 2000, 64 * MIB
"""As much as is searched of a commit that is not being handed in, so that `check` stays quick."""
_ALL_ARE_SEARCHED = "pack, push and the check of a tag search all of them"
_READ_WHOLE_BYTES = 2 * MIB
_PIECE_BYTES, _OVERLAP_BYTES = 256 * KIB, 4 * KIB
_LIKELY = (".env", ".pem", ".key", ".ipynb", "id_", "secret", "credential", "token", "kaggle", "wandb", "rc\0")


def secrets(submission: Submission) -> Results:
    snapshot = submission.snapshot
    paths = [path for path, entry in snapshot.entries.items() if entry.size > 0]
    is_quick = submission.tag is None
    chosen = _likeliest(snapshot, paths) if is_quick else paths
    if len(chosen) < len(paths):
        why = f"only the likeliest {count(len(chosen), 'file')} were searched; {_ALL_ARE_SEARCHED}"
        yield NotChecked(f"{_RULE} in {count(len(paths) - len(chosen), 'file')}", why)
    for path, secret in _search(snapshot, chosen):
        fix = "Take it out of the file, and read it from an environment variable. If it was ever pushed, revoke it."
        finding = Finding(_RULE, path, f"This file holds {secret.kind}.", fix, line=secret.line)
        if path in submission.settings.submission.allowed_secrets:
            message = f"{finding.message} You included it, so whoever gets the entry can read it."
            finding = replace(finding, message=message, severity="warning")
        yield finding
    yield from _in_history(submission, is_quick=is_quick)


def _in_history(submission: Submission, *, is_quick: bool) -> Results:
    snapshot, settings = submission.snapshot, submission.settings
    if snapshot.commit is None or (settings.is_archive and not submission.pushing):
        return
    pushing = submission.pushing or Push(
        submission.remote or settings.submission.remote or default_remote(snapshot.config)
    )
    tips = [snapshot.commit, *pushing.refs]
    history = unpushed_objects(snapshot, tips, pushing.remote)
    chosen = _likeliest(history, list(history.entries)) if is_quick else list(history.entries)
    if skipped := len(history.entries) - len(chosen):
        yield NotChecked(f"{_RULE} in {count(skipped, 'earlier file')}", _ALL_ARE_SEARCHED)
    for name, secret in _search(history, chosen):
        path, commit = origin_of(snapshot.repository, name, tips)
        if path in settings.submission.allowed_secrets:
            continue
        holder = "Another version of this file holds" if path else "A commit's message holds"
        message = f"{holder} {secret.kind}, and a push would send that commit: {commit[:12]}"
        fix = "Take it out of that commit, delete any tag that has it, and pack again: "
        fix += snapshot.repository.printed("rebase", "--interactive", base_for_rebase(snapshot.repository, commit))
        yield Finding(_RULE, path, message, fix)


def _likeliest(snapshot: Snapshot, paths: list[str]) -> list[str]:
    """By their names, and then the nearest to the root."""
    likely = set(snapshot.containing(*_LIKELY, any_case=True))
    chosen, total = [], 0
    for path in sorted(paths, key=lambda path: -1 if path in likely else path.count("/"))[:_QUICK_FILES]:
        size = min(snapshot.size(path), _PIECE_BYTES) if path in snapshot.pointers else snapshot.size(path)
        if total + size <= _QUICK_BYTES:
            total += size
            chosen.append(path)
    return chosen


def _search(snapshot: Snapshot, paths: list[str]) -> Iterator[tuple[str, Secret]]:
    large = {path for path in paths if path in snapshot.pointers or snapshot.entries[path].size > _READ_WHOLE_BYTES}
    for path, data in snapshot.contents(path for path in paths if path not in large):
        yield from ((path, secret) for secret in find_secrets(data, path))
    for path in sorted(large):
        pointer = snapshot.pointers.get(path)
        # An object is read unverified, since hashing each earlier checkpoint would take long.
        with (
            suppress(FileNotFoundError),
            open(snapshot.store.path(pointer), "rb") if pointer else snapshot.open(path) as file,
        ):
            yield from ((path, secret) for secret in _search_in_pieces(file, path))


def _search_in_pieces(file: BinaryIO, path: str) -> list[Secret]:
    """Of a binary file, such as a model, only the start is searched. That is where its settings are."""
    lines_before, overlap = 0, b""
    while piece := file.read(_PIECE_BYTES):
        data = overlap + piece
        if (found := find_secrets(data, path)) or b"\0\0\0" in piece:
            return [Secret(secret.kind, lines_before + secret.line) for secret in found]
        overlap = data[-_OVERLAP_BYTES:]
        lines_before += data.count(b"\n") - overlap.count(b"\n")
    return []
