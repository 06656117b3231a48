"""`fix`: mends in the index and the work tree what can be mended without loss. History is never rewritten."""

from __future__ import annotations

import functools
import json
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packager.repo.candidate import Edit, require_settled
from packager.repo.clean_room import checkout_eol
from packager.repo.git import Repository, find_work_tree, resolve_commit
from packager.repo.index import index_entries, set_entries, store_blob
from packager.repo.lfs_setup import enable_lfs, require_lfs
from packager.repo.lock import exclusive
from packager.repo.patterns import LFS, attribute_line, ignore_pattern, with_lines
from packager.repo.snapshot import EXECUTABLE, FILE, Snapshot, take_snapshot
from packager.results.figures import (
    PlannedAction,
)
from packager.results.findings import Finding
from packager.results.outcome import Outcome, Step
from packager.rules import judge, size
from packager.rules.lfs import attributes_file
from packager.rules.opening import CheckOptions, open_submission
from packager.rules.submission import Submission
from packager.system.guard import Claim
from packager.system.interrupts import uninterrupted
from packager.system.paths import read_if_present
from packager.text.decoding import decode
from packager.text.phrases import count, listing

_UNTRACK = ("replay-committed", "stale-checkpoint", "training-leftovers")
_TO_LFS = ("not-in-lfs", "pointer-without-rule", "file-too-large")
_RESAVE = ("entrypoint-crlf", "manifest-invalid")


@dataclass(frozen=True)
class Action:
    description: str
    paths: list[str]
    apply: Callable[[Snapshot, list[str]], None]


def fix(outcome: Outcome, path: Path, confirm: Callable[[str], bool]) -> None:
    repository = find_work_tree(path)
    require_settled(repository)
    commit = resolve_commit(repository, "HEAD")
    with exclusive(repository):
        # The index, not HEAD, so that what an earlier `fix` staged is not planned again.
        submission = open_submission(outcome, repository, CheckOptions(staged=True))
        submission.offline = True
        mendable = [found for found in judge(submission) if isinstance(found, Finding) and found.mendable]
        actions = _plan(outcome.graded(mendable))
        if any(action.apply is _to_lfs for action in actions):
            require_lfs(repository)
        lines = [
            f"{action.description}: {count(len(action.paths), 'file')}: {listing(action.paths, 4)}"
            for action in actions
        ]
        applied = bool(actions) and confirm("\n".join([*lines, "Do this?"]))
        if applied:
            with uninterrupted():
                for action in actions:
                    action.apply(submission.snapshot, action.paths)
            submission = open_submission(outcome, repository, CheckOptions(staged=True))
            submission.offline = True
    outcome.figures.plan = [PlannedAction(action.description, action.paths) for action in actions]
    outcome.figures.applied = applied
    outcome.steps += [Step("done" if applied else "plan", line) for line in lines]
    outcome.add(*judge(submission))
    # Once the mended index is committed, what HEAD holds raw will be history too.
    head = Submission(take_snapshot(repository, commit), submission.settings)
    history = [found for found in size.history_after(head, submission.snapshot) if isinstance(found, Finding)]
    staged = repository.maybe("diff-index", "--cached", "--quiet", "HEAD") is None
    if staged:  # git-lfs rewrites history only from a clean index.
        first = repository.printed("commit", "-m", "Mend the submission")
        history = [replace(finding, fix=f"{first} && {finding.fix}") for finding in history[:1]] + history[1:]
    outcome.add(*history)
    outcome.headline = "Mended and staged." if applied else "Nothing was changed." if actions else "Nothing to mend."
    if actions and not applied:
        outcome.next_command = repository.printed_rlsubmit("fix", "--yes")
    elif staged:
        outcome.next_command = repository.printed("commit", "-m", "Mend the submission")


def _plan(findings: list[Finding]) -> list[Action]:
    def paths(*rules: str, without: frozenset[str] = frozenset()) -> list[str]:
        return sorted({finding.path for finding in findings if finding.rule in rules and finding.path} - without)

    gone = paths(*_UNTRACK)
    actions = [
        Action("untrack and ignore, leaving on disk", gone, _untrack),
        Action("move to Git LFS", paths(*_TO_LFS, without=frozenset(gone)), _to_lfs),
        Action("save as UTF-8 with LF line ends", paths(*_RESAVE), _resave),
        Action("make executable", paths("entrypoint-not-executable"), _make_executable),
    ]
    return [action for action in actions if action.paths]


def _edit(repository: Repository, path: str, edit: Edit) -> None:
    """Apply an edit to the staged file and to the one on disk, each by itself, so that unstaged work stays unstaged."""
    entry = index_entries(repository).get(path)
    mode, blob = entry.split() if entry else (FILE, None)
    staged = repository.run("cat-file", "blob", blob) if blob else None
    file = repository.root / path
    if not file.is_symlink():
        present = read_if_present(file)
        Claim.holding(file, present).write(edit(present if file.exists() else staged))
    set_entries(repository, {path: f"{mode} {store_blob(repository, edit(staged))}"}, shielded=True)


def _append(repository: Repository, path: str, lines: list[str]) -> None:
    _edit(repository, path, functools.partial(with_lines, lines=lines, last=True))


def _untrack(snapshot: Snapshot, paths: list[str]) -> None:
    _append(snapshot.repository, ".gitignore", [ignore_pattern(path) for path in paths])
    set_entries(snapshot.repository, dict.fromkeys(paths), shielded=True)


def _to_lfs(snapshot: Snapshot, paths: list[str]) -> None:
    """From the staged content, not from the file on disk, which may hold later work or be absent."""
    repository = snapshot.repository
    enable_lfs(repository)
    rules: dict[str, list[str]] = {}
    entries: dict[str, str | None] = {}
    for path in paths:
        if path not in snapshot.lfs_ruled:
            file, relative = attributes_file(snapshot, path)
            rules.setdefault(file, []).append(attribute_line(relative, LFS))
        if path not in snapshot.pointers:
            with snapshot.open(path) as source, tempfile.TemporaryDirectory(prefix="rlsubmit-") as scratch:
                copy = Path(scratch) / "object"
                with copy.open("wb") as target:
                    shutil.copyfileobj(source, target)
                pointer = snapshot.store.add(copy)
            entries[path] = f"{snapshot.entries[path].mode} {store_blob(repository, pointer.serialize())}"
    for file, lines in rules.items():
        _append(repository, file, lines)
    set_entries(repository, entries, shielded=True)


def _as_unix_text(content: bytes | None) -> bytes:
    content = content or b""
    return re.sub(rb"\r+\n", b"\n", content) if json.detect_encoding(content) == "utf-8" else decode(content).encode()


def _resave(snapshot: Snapshot, paths: list[str]) -> None:
    for path in paths:
        if checkout_eol(snapshot.attributes, path) != "lf":
            file, relative = attributes_file(snapshot, path)
            _append(snapshot.repository, file, [attribute_line(relative, "text eol=lf")])
        _edit(snapshot.repository, path, _as_unix_text)


def _make_executable(snapshot: Snapshot, paths: list[str]) -> None:
    repository = snapshot.repository
    entries = index_entries(repository)
    for path in paths:
        if (file := repository.root / path).is_file():
            file.chmod(file.stat().st_mode | 0o111)
        set_entries(repository, {path: f"{EXECUTABLE} {entries[path].split()[1]}"}, shielded=True)
