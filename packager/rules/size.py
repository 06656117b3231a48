"""Will the host accept the push?"""

from __future__ import annotations

import re

from packager.checkpoint.shrunk import shrinking_advice
from packager.repo.git import Repository
from packager.repo.history import is_binary, large_blobs, stored_size
from packager.repo.snapshot import Snapshot
from packager.results.findings import Finding, NotChecked
from packager.rules.submission import Results, Submission
from packager.text.sizes import GIB, format_size


def advice_to_shrink(submission: Submission, excess: int) -> str:
    advice = (shrinking_advice(found.manifest, excess) for found in submission.needed if found.manifest)
    return next(filter(None, advice), "")


def files(submission: Submission) -> Results:
    snapshot, settings = submission.snapshot, submission.settings
    raw_limit, lfs_limit = settings.limits.raw_file, settings.limits.lfs_file
    smallest = min(limit for limit in (raw_limit, lfs_limit, 4 * GIB - 1) if limit is not None)
    sizes = {path: entry.size for path, entry in snapshot.entries.items() if entry.size > 0}
    sizes.update((path, pointer.size) for path, pointer in snapshot.pointers.items())
    for path, size in sizes.items():
        if size <= smallest:
            continue
        in_lfs = path in snapshot.pointers
        limit = lfs_limit if in_lfs else raw_limit
        if limit is not None and size > limit:
            message = (
                f"The file has {format_size(size)}, and the limit {'in' if in_lfs else 'outside'} LFS is "
                f"{format_size(limit)} ({settings.profile}): the push would be rejected."
            )
            move = snapshot.repository.printed_rlsubmit("fix")
            fix = "Make it smaller or split it. If your plan allows more, set limits.lfs_file." if in_lfs else move
            if in_lfs and any(path in found.paths_of(found.chosen) for found in submission.needed):
                fix = advice_to_shrink(submission, size - limit) + fix
            yield Finding("file-too-large", path, message, fix, mendable=not in_lfs)
        if size >= 4 * GIB:
            message = (
                f"The file has {format_size(size)}. Git for Windows before 2.34 checks such a file out cut to its size "
                f"modulo 4 GiB ({format_size(size % 2**32)}), and a commit of that is a valid but broken file."
            )
            yield Finding("over-4gib", path, message, "Split it, or use it only with a newer git.", "warning")
    total = sum(sizes.values())
    if settings.limits.submission is not None and total > settings.limits.submission:
        largest = max(sizes, key=sizes.__getitem__)
        message = (
            f"The files have {format_size(total)}, and the limit is {format_size(settings.limits.submission)}. "
            f"This is the largest, with {format_size(sizes[largest])}."
        )
        fix = advice_to_shrink(submission, total - settings.limits.submission) + "Remove what evaluation does not need."
        yield Finding("submission-too-large", largest, message, fix)


def history(submission: Submission) -> Results:
    snapshot, limit = submission.snapshot, submission.settings.limits.raw_file
    if limit is None or snapshot.commit is None:
        return
    repository = snapshot.repository
    if repository.shallow:
        yield NotChecked(
            "large-blob-in-history", f"this clone is shallow; run {repository.printed('fetch', '--unshallow')}"
        )
    elif any(key.endswith(".promisor") for key in snapshot.config):
        yield NotChecked("large-blob-in-history", "this is a partial clone")
        return
    for path, size in sorted(large_blobs(snapshot, limit).values()):
        yield _in_history(repository, path, size, limit)


def history_after(head: Submission, index: Snapshot) -> Results:
    """What `history` will find once the index is committed on top of HEAD."""
    limit, kept = head.settings.limits.raw_file, {entry.blob for entry in index.entries.values()}
    yield from history(head)
    for path, entry in head.snapshot.entries.items():
        if limit is not None and entry.size > limit and entry.blob not in kept:
            yield _in_history(head.snapshot.repository, path, entry.size, limit)


def _in_history(repository: Repository, path: str, size: int, limit: int) -> Finding:
    # `migrate` splits its patterns at commas and reads them as globs.
    pattern = re.sub(r"[,*?\[\]\\\s]", "?", path)
    message = (
        f"An earlier commit holds it raw with {format_size(size)}, over the limit of {format_size(limit)}, and a "
        "push sends history too. The command below moves it to LFS in every commit. That rewrites all local "
        "branches and tags, so make a copy of the repository first; what is already pushed will need a forced push."
    )
    fix = repository.printed("lfs", "migrate", "import", "--everything", f"--include=/{pattern}")
    return Finding("large-blob-in-history", path, message, f"{fix} && {repository.printed('lfs', 'checkout')}")


def binaries(submission: Submission) -> Results:
    """Some hosts take far less of a binary file outside LFS than of text."""
    snapshot, limit = submission.snapshot, submission.settings.limits.raw_binary
    if limit is None:
        return
    most = submission.settings.limits.raw_file or 2**63  # Above that, `files` and `history` report it.
    for path, entry in snapshot.entries.items():
        if limit <= entry.size <= most and is_binary(snapshot, entry.blob):
            message = f"This binary file has {format_size(entry.size)}, and {submission.settings.profile} takes "
            message += f"those from {format_size(limit)} only in LFS: the push would be rejected."
            yield Finding("file-too-large", path, message, snapshot.repository.printed_rlsubmit("fix"), mendable=True)
    if snapshot.commit and not snapshot.unknown:
        for blob, (path, size) in large_blobs(snapshot, limit - 1).items():
            if size <= most and is_binary(snapshot, blob):
                yield _in_history(snapshot.repository, path, size, limit)


def repository_size(submission: Submission) -> Results:
    snapshot, limit = submission.snapshot, submission.settings.limits.repository
    if limit is None or snapshot.commit is None:
        return
    if snapshot.repository.shallow or snapshot.unknown:
        yield NotChecked("the size of the whole repository", "this clone lacks part of its history")
    elif (total := stored_size(snapshot)) > limit:
        message = f"With its history and every LFS object in it, the repository has {format_size(total)}, "
        message += f"and the limit is {format_size(limit)}."
        fix = "Hand in from a new repository without the old checkpoints, or set limits.repository to your plan's."
        yield Finding("submission-too-large", None, message, fix)
