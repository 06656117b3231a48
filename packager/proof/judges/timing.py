"""Does each action come in time?"""

from __future__ import annotations

from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding, NotChecked
from packager.text.phrases import duration


def judge_timing(trial: Trial) -> Verdicts:
    limit, first = trial.settings.evaluation.action_timeout, trial.recording.first_choice_seconds
    if limit is None:
        return
    timed = [episode.slowest_action for episode in trial.episodes if episode.timed_actions]
    allowed = f"evaluation.action_timeout allows {duration(limit)}"
    if not timed:
        yield NotChecked("slow-action", "no action was timed; play with rlsubmit_eval.play(act, environment)")
    elif max(timed) > limit:
        message = f"The slowest action took {duration(max(timed))}, and {allowed}."
        yield Finding("slow-action", None, message, "Make each action cheaper, or give the entry more CPUs.")
    elif first is not None and first > limit:
        message = f"The policy's first action took {duration(first)}, and {allowed}. The later ones were in time."
        fix = "Call the policy once before the first episode, so that it is compiled by then."
        yield Finding("slow-action", None, message, fix, "warning")
