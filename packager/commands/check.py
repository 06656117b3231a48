"""`check`: one commit, or many repositories at once."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from packager.repo.git import find_repository
from packager.results.errors import UsageError
from packager.results.outcome import Outcome
from packager.submission.opening import CheckOptions, apply_rules, figure, open_submission


def check(outcome: Outcome, path: Path, options: CheckOptions) -> None:
    with outcome.step("check") as step:
        submission = open_submission(outcome, find_repository(path), options)
        apply_rules(outcome, submission)
        commit = submission.snapshot.commit
        step.figure = f"{commit[:12] if commit else 'the index'}: {figure(submission)}"
    outcome.figures.commit = commit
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
