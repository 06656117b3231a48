"""Functions from a trial to findings. A new judge is a module in this folder and a line in the table."""

from __future__ import annotations

from packager.evaluation.judges import drift, ending, memory, policy, returns
from packager.evaluation.judges.trial import Trial
from packager.results.findings import Finding, NotChecked

JUDGES = (policy.judge_policy, memory.judge_headroom, returns.judge_score)
"""These judge how the agent played, and so only once it has."""


def judge(trial: Trial) -> list[Finding | NotChecked]:
    failures = list(ending.judge_ending(trial))
    results: list[Finding | NotChecked] = [*failures, *drift.judge_versions(trial)]
    if not failures:
        results += [result for one in JUDGES for result in one(trial)]
    return results
