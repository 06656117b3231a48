"""`history`: the submissions so far."""

from __future__ import annotations

from pathlib import Path

from packager.repo.git import find_repository
from packager.repo.remote import default_remote
from packager.repo.remote_tags import known_tags
from packager.results.figures import SubmissionRow
from packager.results.outcome import Outcome
from packager.settings import SETTINGS_FILE, load_settings
from packager.system.paths import read_if_present
from packager.targets.git.tag_message import read_submissions


def history(outcome: Outcome, path: Path, remote: str | None) -> None:
    repository = find_repository(path)
    settings = load_settings(read_if_present(repository.root / SETTINGS_FILE))
    submissions = read_submissions(repository, settings.submission.tag_prefix)
    remote = remote or settings.submission.remote or default_remote(repository.config())
    pushed = known_tags(repository, remote, outcome.notes.append) if submissions else {}
    rows = [
        SubmissionRow(
            one.tag,
            one.commit,
            one.date,
            one.run,
            one.iteration,
            one.mean,
            one.returns,
            pushed.get(one.tag) == one.commit,
        )
        for one in submissions
    ]
    outcome.figures.submissions = rows
    if not rows:
        outcome.headline, outcome.next_command = (
            "There is no submission yet.",
            repository.printed_rlsubmit("pack", "RUN"),
        )
        return
    outcome.table.append(("tag", "date", "run", "iteration", "return", "pushed"))
    for row in rows:
        iteration, mean = (
            "" if row.iteration is None else str(row.iteration),
            "" if row.mean is None else f"{row.mean:.1f}",
        )
        outcome.table.append((row.tag, row.date[:16], row.run or "", iteration, mean, "yes" if row.pushed else "no"))
    if not rows[-1].pushed and not settings.is_archive:
        outcome.next_command = repository.printed_rlsubmit("push", rows[-1].tag)
