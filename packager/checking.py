"""`check`: one commit, or many repositories at once."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from packager.checkpoint.folder import Unavailable
from packager.errors import UsageError
from packager.findings import NotChecked
from packager.outcome import Outcome
from packager.repo.git import OFFLINE, Repository, find_repository, resolve_commit
from packager.repo.snapshot import take_snapshot
from packager.rules import judge
from packager.rules.submission import Submission
from packager.settings import SETTINGS_FILE, Flags, load_settings
from packager.sizes import format_size
from packager.text import MAX_TEXT_BYTES, count


@dataclass(frozen=True)
class CheckOptions:
    ref: str = "HEAD"
    staged: bool = False
    remote: str | None = None
    settings: Path | None = None
    """A settings file to use in place of the commit's own."""
    flags: Flags = field(default_factory=dict)


def open_submission(outcome: Outcome, repository: Repository, options: CheckOptions) -> Submission:
    """The ref's snapshot, with the settings that are committed in it."""
    commit = None if options.staged else resolve_commit(repository, options.ref)
    if options.staged and (index := os.environ.get("GIT_INDEX_FILE")):
        repository = repository.using(GIT_INDEX_FILE=os.path.abspath(index))  # `git commit -a` uses one of its own.
    snapshot = take_snapshot(repository, commit)
    data = None
    if options.settings:
        if not options.settings.is_file():
            raise UsageError(f"{options.settings} does not exist.", "Give a settings file.")
        with options.settings.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    else:
        try:
            data = snapshot.read(SETTINGS_FILE)
        except Unavailable:
            outcome.add(NotChecked(SETTINGS_FILE, "its content is not here, so the defaults were used"))
    name = (
        repository.using(**OFFLINE).maybe("rev-parse", "--symbolic-full-name", options.ref)
        if options.ref != "HEAD"
        else ""
    )
    tag = name.removeprefix("refs/tags/") if name and name.startswith("refs/tags/") else None
    return Submission(snapshot, load_settings(data, options.flags), tag, options.remote)


def apply_rules(outcome: Outcome, submission: Submission) -> None:
    outcome.add(*judge(submission))
    for checkpoint in submission.needed[:1]:
        outcome.data.setdefault("checkpoint", {"format": checkpoint.format.name, "iteration": checkpoint.chosen.number})


def figure(submission: Submission) -> str:
    snapshot = submission.snapshot
    size = sum(e.size for e in snapshot.entries.values() if e.size > 0)
    size += sum(pointer.size - snapshot.entries[path].size for path, pointer in snapshot.pointers.items())
    return f"{count(len(snapshot.entries), 'file')}, {len(snapshot.pointers):,} in LFS, {format_size(size)}"


def check(outcome: Outcome, path: Path, options: CheckOptions) -> None:
    with outcome.step("check") as step:
        submission = open_submission(outcome, find_repository(path), options)
        apply_rules(outcome, submission)
        commit = submission.snapshot.commit
        step.figure = f"{commit[:12] if commit else 'the index'}: {figure(submission)}"
    outcome.data["commit"] = commit
    outcome.headline = "Passed. Only `rlsubmit smoke` shows that the agent plays."
    if any(finding.mendable for finding in outcome.findings) and not submission.snapshot.repository.bare:
        outcome.next_command = submission.snapshot.repository.printed_rlsubmit("fix")


def check_each(template: Outcome, paths: Sequence[Path], options: CheckOptions) -> list[Outcome]:
    def check_one(path: Path) -> Outcome:
        outcome = Outcome(template.command, str(path), template.strict, one_of_many=True)
        try:
            # A folder that is no repository must not be judged by the repository around it.
            repository = find_repository(path)
            if path.resolve() not in (repository.root.resolve(), repository.git_dir.resolve()):
                raise UsageError(f"{path} is not the top of a git repository.", "Give the repository's own folder.")
            check(outcome, path, replace(options, staged=False))
        except Exception as error:
            outcome.fail(error)
        template.progress(f"check: {path}")
        return outcome

    with ThreadPoolExecutor(min(16, 2 * (os.cpu_count() or 1))) as pool:
        return list(pool.map(check_one, paths))
