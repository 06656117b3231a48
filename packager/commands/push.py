"""`push`: checks a submission tag, and pushes it."""

from __future__ import annotations

from pathlib import Path

from packager.repo.git import find_repository
from packager.repo.lfs_setup import require_lfs
from packager.repo.tags import submission_tags, tagged_commit
from packager.results.errors import UsageError
from packager.results.outcome import Outcome
from packager.rules.opening import CheckOptions, check_step, open_submission
from packager.rules.submission import Push
from packager.settings import SETTINGS_FILE, Flags, load_settings
from packager.system.paths import read_if_present
from packager.targets.git.push import choose_remote, push_tag, refs_to_push
from packager.text.phrases import listing


def push(outcome: Outcome, path: Path, tag: str | None, remote: str | None, flags: Flags, *, tag_only: bool) -> None:
    repository = find_repository(path)
    settings = load_settings(read_if_present(repository.root / SETTINGS_FILE), flags)
    tags = submission_tags(repository, settings.submission.tag_prefix)
    tag = tag or next(reversed(tags), None)
    if tag is None or tagged_commit(repository, tag) is None:
        fix = f"Give one of {listing(reversed(tags))}." if tags else repository.printed_rlsubmit("pack", "RUN")
        raise UsageError(f"There is no tag {tag}." if tag else "There is no submission tag.", fix)
    outcome.figures.tag = tag
    remote = choose_remote(repository, settings, remote)
    require_lfs(repository)
    outcome.figures.remote, outcome.figures.pushed = remote, False
    submission = open_submission(outcome, repository, CheckOptions(f"refs/tags/{tag}", flags=flags))
    submission.offline = True
    submission.pushing = Push(remote, tuple(refs_to_push(repository, tag, tag_only=tag_only)))
    check_step(outcome, submission, tag)
    if outcome.ok:
        push_tag(
            outcome,
            repository,
            submission.snapshot,
            tag,
            remote,
            submission.settings.submission.tag_prefix,
            tag_only=tag_only,
        )
