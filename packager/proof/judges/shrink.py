"""Does the shrunk policy play as well as the one that it was made from?"""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from packager.play.recording import Recording
from packager.play.trace import Numbers
from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Step
from packager.stats.lead import Lead
from packager.stats.loss import STAGES, TOLERATED, Loss
from packager.text.phrases import count

_RULE = "shrink-differs"
_FEWEST_EPISODES = 10
_SECONDS_FOR_THE_FIRST_STAGE = 60
_MOST_SECONDS = 1800
"""For each side, unless the time limit is lower."""
_TIME_TO_SPARE = 1.5
_FIRST_SEED = 100_000
"""Above those of the other judges' episodes."""
_SAME_NUMBER = 0.02
"""Of a continuous action's number, or of 1."""


def judge_shrink(trial: Trial) -> Verdicts:
    original = trial.training.unshrunk
    if not original and any(one.is_shrunk for one in trial.weights):
        yield NotChecked(_RULE, "only `pack` has the weights as they were before shrinking")
    if not original or trial.has_failed or trial.settings.rules.get(_RULE) == "off":
        return
    choices = _compare_choices(trial, original)
    loss, has_learned = _play_until_settled(trial, original)
    if loss is None:
        message = f"The shrunk and the original policy gave too few returns to compare; {choices}."
        yield Finding(_RULE, None, message, "Raise --timeout, or give --shrink none.")
        return
    figures = f"{choices}; it scores {statistics.fmean(loss.after):.4g} and the original "
    figures += f"{statistics.fmean(loss.before):.4g}, on the same {count(len(loss.after), 'seed')}"
    if loss.is_ruled_out:
        yield Step("shrunk", figures)
    elif loss.is_clear:
        message = f"Shrinking costs more than {TOLERATED:.0%} of what was learned: {figures}."
        yield Finding(_RULE, None, message, "Give --shrink more bits, or make the network smaller.")
    elif not has_learned:
        yield NotChecked(_RULE, f"the original is no better than random, so there is nothing to lose; {figures}")
    else:
        message = f"A loss of over {TOLERATED:.0%} of what was learned could not be ruled out: {figures}."
        yield Finding(_RULE, None, message, "Give --shrink more bits, or raise --timeout so that more is played.")


def _compare_choices(trial: Trial, original: Mapping[str, Path]) -> str:
    if not trial.player.sees_actions:
        return "its choices are out of sight"
    ours, theirs = trial.player.baseline.actions, trial.player.with_files("with the original weights", original).actions
    same = [at in theirs and _is_same(ours[at], theirs[at]) for at in ours]
    trial.agreement = statistics.fmean(same or [0])
    return f"{trial.agreement:.1%} of {count(len(same), 'choice')} stay the same"


def _is_same(one: Numbers, other: Numbers) -> bool:
    def is_near(a: float | str, b: float | str) -> bool:
        are_continuous = isinstance(a, float) and isinstance(b, float)
        return a == b or (are_continuous and abs(float(a) - float(b)) <= _SAME_NUMBER * max(1, abs(float(b))))

    return len(one) == len(other) and all(map(is_near, one, other))


def _play_until_settled(trial: Trial, original: Mapping[str, Path]) -> tuple[Loss | None, bool]:
    """Also returns whether the original may be better than a random policy."""
    before: list[float] = []
    after: list[float] = []
    random, loss, has_learned = trial.random_returns, None, True
    for old, new in _stages(trial, original):
        played = min(len(old.returns), len(new.returns))
        before, after, random = before + old.returns[:played], after + new.returns[:played], random + old.random_returns
        if len(before) >= _FEWEST_EPISODES:
            loss = Loss(before, after, _floor(trial, before, random))
            has_learned = not (random and Lead(before, random).is_clearly_absent)
            if loss.is_ruled_out or loss.is_clear or not has_learned:
                break
    return loss, has_learned


def _stages(trial: Trial, original: Mapping[str, Path]) -> Iterator[tuple[Recording, Recording]]:
    """Runs of the original and of the shrunk policy on the same new seeds, for as long as there is time."""
    first, limit = trial.recording, min(trial.settings.evaluation.timeout, _MOST_SECONDS)
    start_up, started, played = first.first_action_at or 0, time.monotonic(), 0
    pace = max(first.duration - start_up, 0.001) / max(len(first.ledger.finished), 1)
    at_first = max(_FEWEST_EPISODES, min(STAGES[0], int(_SECONDS_FOR_THE_FIRST_STAGE / pace)))
    for stage in (at_first, *STAGES[1:]):
        left = limit - (time.monotonic() - started) / 2
        episodes = min(stage - played, max(played, at_first), int((left / _TIME_TO_SPARE - start_up) / pace))
        if episodes < 1:
            return
        seed = (trial.settings.evaluation.seed or 0) + _FIRST_SEED + played
        job = replace(first.next_job(episodes, seed=seed, load_seed=seed, paired_seed=seed), timeout=left)
        old = trial.run_again("playing the original", replace(job, files=original))
        new = trial.run_again("playing the shrunk policy", job)
        if new.exit_code:
            trial.against_chance.append(new)  # A later judge reports how those ended.
        if new.exit_code or not (old.returns and new.returns):
            return
        yield old, new
        played, pace = played + len(new.returns), max(new.duration - start_up, 0.001) / len(new.returns)


def _floor(trial: Trial, returns: list[float], random: list[float]) -> float:
    mean = statistics.fmean(returns)
    if not random:
        return mean - abs(mean)
    # In a platform's game the random policy was the opponent, which loses what the agent wins.
    return statistics.fmean(random) if trial.has_own_loop else (mean + statistics.fmean(random)) / 2
