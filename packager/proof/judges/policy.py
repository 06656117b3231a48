"""Were the actions that the environment received the policy's?"""

from __future__ import annotations

from packager.proof.judges.behaviour import is_confirmed
from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding, NotChecked, Severity

_SEVERAL = 3
_LEAST_SHARE = 0.75
_USUAL_SHARE = 0.9
"""Exploring on one step in twenty, or starting an episode with a few no-ops, stays above this."""


def judge_policy(trial: Trial) -> Verdicts:
    ledger = trial.recording.ledger
    side = trial.recording.episodes[0].side
    episodes = [*ledger.finished, *(one for one in ledger.abandoned if one.side == side)]
    observed, followed = sum(one.observed for one in episodes), sum(one.followed for one in episodes)
    from_policy = [text for text, source in ledger.swallowed.items() if source == "policy"]

    if not observed and ledger.evaluations == 0:
        message = "The weights were restored, but the policy was never evaluated during the episodes."
        yield Finding("policy-not-used", None, message + _hidden(trial), "Take each action from the agent.")
    elif followed < _USUAL_SHARE * observed:
        message = f"The weights were restored, but only {followed} of {observed} actions were the policy's choice."
        fix = "Hand the environment each action that the policy returns, and check epsilon_eval."
        if ledger.swallowed:
            fix = "Mend that exception, and remove the fallback that hides it."
        severity: Severity = "error" if followed < _LEAST_SHARE * observed else "warning"
        yield Finding("policy-not-used", None, message + _hidden(trial), fix, severity)
    elif from_policy:
        message = f"The policy raised an exception, and the entry played on without it:\n{from_policy[0]}"
        yield Finding("exception-swallowed", None, message, "Mend the exception's cause.", "warning")

    if not ledger.is_in_environments:
        why = "no environment was seen; if yours has reset and step, pass it to rlsubmit_eval.watch()"
        yield NotChecked("the actions that the environment received", why)


def _hidden(trial: Trial) -> str:
    swallowed = trial.recording.ledger.swallowed
    likeliest = sorted(swallowed, key=lambda text: swallowed[text] != "policy")
    return f" The entry hid this exception:\n{likeliest[0]}" if likeliest else ""


def judge_action_space(trial: Trial) -> Verdicts:
    outside = trial.recording.outside_space
    illegal = [one for one in outside if one["is_illegal"]]
    if trial.has_failed or not (illegal or len(outside) >= _SEVERAL) or is_confirmed(trial):
        return
    example = (illegal or outside)[0]
    message = f"The environment got actions outside its space, such as {example['action']} for {example['space']}."
    fix = "Squash, clip or translate each action as training did."
    # Many games clip a continuous action themselves.
    yield Finding("action-outside-space", None, message, fix, "error" if illegal else "warning")
