"""Opens one entry of the field: a repository, a URL, an archive or a plain folder."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packager.archives.reading import list_archive, unpack
from packager.contest.entry_tar import write_tar
from packager.entry.project.scripts import MAIN
from packager.repo.export import exported
from packager.repo.fetching import Submitted, fetch_lfs_content, find_submitted, is_url
from packager.repo.folder import files_below
from packager.repo.snapshot import take_snapshot
from packager.results.errors import SubmissionError
from packager.results.findings import Finding
from packager.rules.documents import AICROWD_JSON, judge_challenge
from packager.settings import Settings
from packager.system.digests import digest_of
from packager.system.paths import LOADER_FILE
from packager.targets import is_a_platforms_game
from packager.text.decoding import MAX_TEXT_BYTES
from packager.text.sizes import format_size


@dataclass(frozen=True)
class Entry:
    identity: str
    """Its commit, or the digest of its files."""
    ref: str | None
    """None for what is no repository."""
    fetch_tar: Callable[[], Path]
    """Fetches the rest of it, which a stored result makes needless."""


def open_entry(name: str, ref: str | None, settings: Settings, scratch: Path) -> Entry:
    path = Path(name)
    if is_plain_folder(path):
        entry_tar = _of_folder(path, settings, scratch)
        return Entry(str(digest_of(entry_tar)), None, lambda: entry_tar)
    if is_url(name) or path.is_dir():
        found = find_submitted(name, ref, settings.submission.tag_prefix, scratch, with_history=False)
        return Entry(found.commit, found.ref, functools.partial(_of_commit, found, settings, scratch))
    return Entry(str(digest_of(path)), None, functools.partial(_of_archive, path, settings, scratch))


def is_plain_folder(path: Path) -> bool:
    is_bare = (path / "HEAD").is_file() and (path / "objects").is_dir()
    return path.is_dir() and not is_bare and not (path / ".git").exists()


def _of_commit(found: Submitted, settings: Settings, scratch: Path) -> Path:
    snapshot = take_snapshot(found.repository, found.commit)
    _require_within(sum(map(snapshot.size, snapshot.entries)), settings.limits.submission)
    fetch_lfs_content(snapshot, scratch)
    with exported(snapshot, scratch) as tree:
        return _of_folder(tree, settings, scratch)


def _of_archive(path: Path, settings: Settings, scratch: Path) -> Path:
    _require_within(path.stat().st_size, settings.limits.archive)
    (scratch / "unpacked").mkdir()
    unpack(list_archive(path), scratch / "unpacked")
    return _of_folder(scratch / "unpacked", settings, scratch)


def _of_folder(tree: Path, settings: Settings, scratch: Path) -> Path:
    _require_within(sum(path.lstat().st_size for path in files_below(tree)), settings.limits.submission)
    write_tar(tree, scratch / "entry.tar")  # First, as it refuses links that lead outside.
    if findings := list(judge_folder(tree, settings)):
        raise SubmissionError(*findings)
    return scratch / "entry.tar"


def judge_folder(tree: Path, settings: Settings) -> Iterator[Finding]:
    if settings.contest.challenge_id:
        data = None
        if (tree / AICROWD_JSON).is_file():
            with (tree / AICROWD_JSON).open("rb") as file:
                data = file.read(MAX_TEXT_BYTES + 1)
        yield from judge_challenge(data, settings.contest.challenge_id)
    needed = MAIN if is_a_platforms_game(settings.contest.environment or "") else LOADER_FILE
    if not (tree / needed).is_file():
        yield Finding("no-policy", None, f"The entry has no {needed} at its root.", "Make it with rlsubmit pack.")


def _require_within(size: int, limit: int | None) -> None:
    if limit is not None and size > limit:
        message = f"The entry has {format_size(size)}, and the limit is {format_size(limit)}."
        raise SubmissionError(Finding("submission-too-large", None, message, "Leave some files out."))
