"""`check`: one commit."""

from __future__ import annotations

from pathlib import Path

from packager.repo.git import find_repository
from packager.results.outcome import Outcome
from packager.rules.opening import CheckOptions, apply_rules, figure, open_submission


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
