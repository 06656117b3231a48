"""Were the actions the policy's?"""

from __future__ import annotations

from collections.abc import Iterator

from packager.evaluation.judges.trial import Trial
from packager.results.findings import Finding, NotChecked


def judge_policy(trial: Trial) -> Iterator[Finding | NotChecked]:
    recording = trial.recording
    episodes = recording.episodes.values()
    observed, consulted = sum(e.observed for e in episodes), sum(e.consulted for e in episodes)
    followed = sum(episode.followed for episode in episodes)
    if not observed and recording.evaluations == 0:
        message = "The weights were restored, but the policy was never evaluated during the episodes."
        yield Finding("policy-not-used", None, message, "Take each action from the agent.")
    elif not observed:
        yield NotChecked("policy-not-used", "the runtime cannot see this entry's actions")
    elif consulted < 0.5 * observed or followed < 0.75 * consulted:
        message = f"The weights were restored, but only {followed} of {observed} actions were the policy's choice."
        fix = "Check epsilon_eval, and that the action which the agent chose is the one returned."
        yield Finding("policy-not-used", None, message, fix)
