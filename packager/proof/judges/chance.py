"""Where the run records no return: does the agent beat a random policy?"""

from __future__ import annotations

import statistics

from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding, NotChecked, Severity
from packager.results.outcome import Step
from packager.stats.lead import LEAST_EPISODES, Lead
from packager.text.phrases import count

_RULE = "no-better-than-random"
_STAGES = (20, 100, 400)
"""Episodes in all. A weak agent takes many to tell from a random one."""
_SECONDS = 60


def judge_against_chance(trial: Trial) -> Verdicts:
    settings = trial.settings
    is_known = trial.recorded_return is not None or settings.evaluation.min_return is not None
    if is_known or trial.has_failed or _RULE in trial.out_of_sight or settings.rules.get(_RULE) == "off":
        return
    if settings.plays_elsewhere or not trial.returns:
        yield NotChecked(_RULE, "no random policy can be played beside this entry")
        return
    lead = _play_until_settled(trial)
    if lead is None:
        yield NotChecked(_RULE, "no random policy could be played in its environment")
    elif lead.is_blind:
        yield NotChecked(_RULE, f"the agent and a random policy both score {lead.returns[0]:g} in every episode")
    else:
        yield from _verdicts(trial, lead)


def _lead(trial: Trial) -> Lead | None:
    returns = [*trial.returns, *(total for one in trial.against_chance for total in one.returns)]
    random = [*trial.random_returns, *(total for one in trial.against_chance for total in one.random_returns)]
    return Lead(returns, random) if random else None


def _play_until_settled(trial: Trial) -> Lead | None:
    lead = _lead(trial)
    for stage in _STAGES:
        if lead and lead.is_settled:
            break
        more = trial.play_against_chance(max(stage - len(lead.returns if lead else ()), LEAST_EPISODES), _SECONDS)
        lead = _lead(trial)
        if more is None or more.exit_code or not more.returns or not more.random_returns:
            break
    return lead


def _verdicts(trial: Trial, lead: Lead) -> Verdicts:
    figures = f"{statistics.fmean(lead.returns):.3g} over {count(len(lead.returns), 'episode')}, "
    figures += f"and a random policy {statistics.fmean(lead.random):.3g} over {len(lead.random)}"
    if lead.is_clear:
        yield from [Step("chance", f"the agent gets {figures}")] if trial.against_chance else []
    elif lead.is_clearly_absent or (lead.has_enough and lead.mean <= 0):
        severity: Severity = "error" if lead.is_clearly_absent and trial.weights else "warning"
        message = f"Nothing shows that the agent is better than chance. It gets {figures}."
        fix = "Check that these are the trained weights, and that observations are prepared as training's were. "
        fix += "To submit it anyway, give --min-return with the least that you accept."
        yield Finding(_RULE, None, message, fix, severity)
    else:
        yield NotChecked(_RULE, f"the two cannot be told apart yet: the agent gets {figures}")
