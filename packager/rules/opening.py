"""Opens a commit as a submission, and applies the rules to it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from packager.repo.git import OFFLINE, Repository, find_repository, resolve_commit
from packager.repo.snapshot import Snapshot, take_snapshot
from packager.results.errors import Unavailable, UsageError
from packager.results.figures import (
    CheckpointName,
)
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome
from packager.rules import judge
from packager.rules.kits import local_evaluation
from packager.rules.submission import Submission
from packager.settings import SETTINGS_FILE, Flags, Settings, load_settings
from packager.text.decoding import MAX_TEXT_BYTES
from packager.text.phrases import count
from packager.text.sizes import format_size


@dataclass(frozen=True)
class CheckOptions:
    ref: str = "HEAD"
    staged: bool = False
    remote: str | None = None
    settings: Path | None = None
    """A settings file to use in place of the commit's own."""
    flags: Flags = field(default_factory=Flags)


def settings_in(path: Path, flags: Flags) -> Settings:
    if not path.is_file():
        raise UsageError(f"{path} does not exist.", "Give a settings file.")
    with path.open("rb") as file:
        return load_settings(file.read(MAX_TEXT_BYTES + 1), flags, str(path))


def _committed_settings(outcome: Outcome, snapshot: Snapshot) -> bytes | None:
    if SETTINGS_FILE in snapshot.entries and not snapshot.is_file(snapshot.resolve(SETTINGS_FILE) or ""):
        message = f"{SETTINGS_FILE} is a link to something that is not committed."
        raise UsageError(message, "Commit the file that it points to, or put the settings themselves in its place.")
    try:
        return snapshot.read(SETTINGS_FILE)
    except Unavailable:
        outcome.add(NotChecked(SETTINGS_FILE, "its content is not here, so the defaults were used"))
        return None


def open_submission(outcome: Outcome, repository: Repository, options: CheckOptions) -> Submission:
    """The ref's snapshot, with the settings that are committed in it."""
    commit = None if options.staged else resolve_commit(repository, options.ref)
    if options.staged and (index := os.environ.get("GIT_INDEX_FILE")):
        repository = repository.using(GIT_INDEX_FILE=os.path.abspath(index))  # `git commit -a` uses one of its own.
    snapshot = take_snapshot(repository, commit)
    if options.settings:
        settings = settings_in(options.settings, options.flags)
    else:
        settings = load_settings(_committed_settings(outcome, snapshot), options.flags)
    outcome.grades = settings.rules
    name = (
        repository.using(**OFFLINE).maybe("rev-parse", "--symbolic-full-name", options.ref)
        if options.ref != "HEAD"
        else ""
    )
    tag = name.removeprefix("refs/tags/") if name and name.startswith("refs/tags/") else None
    if (
        not settings.evaluation.command
        and settings.submission.entrypoint == Settings().submission.entrypoint
        and settings.submission.entrypoint not in snapshot.entries
    ):
        settings = settings.having(
            {"evaluation.command": local_evaluation(snapshot.containing("local", "test_submission"))}
        )
    return Submission(snapshot, settings, tag, options.remote)


def open_ref(outcome: Outcome, path: Path, ref: str, flags: Flags) -> Submission:
    """For the commands that build and run a commit."""
    submission = open_submission(outcome, find_repository(path), CheckOptions(ref, flags=flags))
    outcome.figures.commit = submission.snapshot.commit
    return submission


def check_step(outcome: Outcome, submission: Submission, label: str) -> None:
    with outcome.step("check") as step:
        apply_rules(outcome, submission)
        step.figure = f"{label}: {figure(submission)}"


def apply_rules(outcome: Outcome, submission: Submission) -> None:
    outcome.add(*judge(submission))
    name_checkpoint(outcome, submission)


def name_checkpoint(outcome: Outcome, submission: Submission) -> None:
    if submission.needed and outcome.figures.checkpoint is None:
        first = submission.needed[0]
        outcome.figures.checkpoint = CheckpointName(first.format.name, first.chosen.number)


def figure(submission: Submission) -> str:
    snapshot = submission.snapshot
    size = sum(e.size for e in snapshot.entries.values() if e.size > 0)
    size += sum(pointer.size - snapshot.entries[path].size for path, pointer in snapshot.pointers.items())
    return f"{count(len(snapshot.entries), 'file')}, {len(snapshot.pointers):,} in LFS, {format_size(size)}"
