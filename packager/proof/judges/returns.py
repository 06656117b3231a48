"""Is the agent's return too low to be noise?"""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from packager.checkpoint.model import Score
from packager.proof.judges.behaviour import is_confirmed
from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding, NotChecked
from packager.text.phrases import count

_MATERIAL_LOSS = 0.25
"""The share of what was learned that must be lost before it matters."""
_STANDARD_ERRORS = 3
_LEAST_EPISODES = 10
"""Fewer say too little of a policy that sometimes fails outright."""
_MOST_EPISODES = 48
_MOST_RUNS = 6


@dataclass(frozen=True)
class _Comparison:
    returns: list[float]
    trained: Score
    random: list[float]

    @property
    def floor(self) -> float:
        """What an agent that has learned nothing gets."""
        return statistics.fmean(self.random) if self.random else self.trained.mean - abs(self.trained.mean)

    @property
    def learned(self) -> float:
        return self.trained.mean - self.floor

    @property
    def loss(self) -> float:
        return self.trained.mean - statistics.fmean(self.returns)

    def error_against(self, sample: list[float]) -> float:
        """The standard error of training's mean less a sample's, with the larger spread standing for both."""
        spread = max(self.trained.deviation, _deviation(sample))
        return spread * math.sqrt(1 / len(sample) + 1 / max(self.trained.episodes, 1))

    @property
    def has_learned(self) -> bool:
        return self.learned > (_STANDARD_ERRORS * self.error_against(self.random) if self.random else 0)

    @property
    def looks_low(self) -> bool:
        return self.learned > 0 and self.loss > _MATERIAL_LOSS * self.learned

    @property
    def is_likely_low(self) -> bool:
        # One episode has no spread of its own to go by, so it must look like a random policy's.
        lost = 0.5 if len(self.returns) > 1 else 0.9
        least = max(lost * self.learned, _STANDARD_ERRORS * self.error_against(self.returns))
        return self.learned > 0 and self.loss > least

    @property
    def is_surely_low(self) -> bool:
        if len(self.returns) < _LEAST_EPISODES or not self.has_learned:
            return False
        least_loss = self.loss - _STANDARD_ERRORS * self.error_against(self.returns)
        # An agent may have got worse since a record that is not of this very iteration.
        material = 1 - _MATERIAL_LOSS if self.trained.source else _MATERIAL_LOSS
        return least_loss > material * self.learned or self.is_no_better_than_random

    @property
    def is_no_better_than_random(self) -> bool:
        at_most = statistics.fmean(self.returns) + _STANDARD_ERRORS * _deviation(self.returns) / math.sqrt(
            len(self.returns)
        )
        return bool(self.random) and at_most < self.floor + _MATERIAL_LOSS * self.learned


def _deviation(sample: list[float]) -> float:
    return statistics.stdev(sample) if len(sample) > 1 else 0.0


def is_unsettled(returns: list[float], trained: Score | None, random: list[float]) -> bool:
    """Whether the return looks low, and more episodes may still change the verdict."""
    if not returns or trained is None or len(returns) >= _MOST_EPISODES:
        return False
    comparison = _Comparison(returns, trained, random)
    if len(returns) >= _LEAST_EPISODES and (trained.source or not comparison.has_learned):
        return False
    return comparison.looks_low and not comparison.is_surely_low


def judge_score(trial: Trial) -> Verdicts:
    settings = trial.settings
    if settings.evaluation.stand_ins and settings.evaluation.min_return is None:
        yield NotChecked("low-return", "a stand-in's returns say nothing of the real environment's")
        return
    # A competition's own environment may be harder than training's, so there a loss settles nothing.
    is_comparable = not settings.plays_elsewhere
    if is_comparable and not trial.has_failed and settings.rules.get("low-return") != "off":
        _play_until_settled(trial)
    if trial.trained and trial.trained.source and not trial.has_failed and is_confirmed(trial):
        is_comparable = False  # The entry is known to be the trained agent, and the record is only a rough one.
    yield from judge_returns(
        trial.returns, trial.trained, trial.random_returns, settings.evaluation.min_return, is_comparable=is_comparable
    )


def play_the_rest(trial: Trial) -> Verdicts:
    """For an entry that plays a number of episodes of its own, as a kit's script does."""
    while not trial.has_failed and (missing := trial.settings.evaluation.episodes - len(trial.returns)) > 0:
        more = trial.play_more(missing)
        if more is None or more.exit_code or not more.returns:
            yield NotChecked(f"the last {count(missing, 'episode')}", "they were not played within the time limit")
            return


def _play_until_settled(trial: Trial) -> None:
    for _ in range(_MOST_RUNS):
        played = len(trial.returns)
        if not is_unsettled(trial.returns, trial.trained, trial.random_returns):
            return
        more = trial.play_more(_LEAST_EPISODES if played < _LEAST_EPISODES else _MOST_EPISODES - played)
        if more is None or more.exit_code or not more.returns:  # No time is left, or the entry crashed.
            return


def judge_returns(
    returns: list[float],
    trained: Score | None,
    random: list[float],
    minimum: float | None,
    *,
    is_comparable: bool = True,
) -> Iterator[Finding | NotChecked]:
    if not returns:
        message = "The entry reported no rewards, so its return is unknown."
        fix = "Call rlsubmit_eval.record_episode(total_return) after each episode."
        yield NotChecked("low-return", message) if minimum is None else Finding("low-return", None, message, fix)
        return
    mean = statistics.fmean(returns)
    figures = f"The mean return over {count(len(returns), 'episode')} is {mean:.1f}"
    figures += f", against {trained.mean:.1f} in {trained.source or 'training'}" if trained else ""
    figures += f"; a random policy gets {statistics.fmean(random):.1f}." if random else "."
    fix = "Check that the environment and its preprocessing are those of training, or try --iteration best."
    if minimum is not None and mean < minimum:
        yield Finding("low-return", None, f"{figures} At least {minimum:g} is required.", fix)
    elif trained is None:
        if minimum is None:
            yield NotChecked("low-return", "the run records no returns to compare with; give --min-return")
    elif is_comparable and _Comparison(returns, trained, random).is_surely_low:
        fix += ' If this environment is harder than training\'s, put low-return = "warning" under [rules].'
        yield Finding("low-return", None, f"{figures} That loss is beyond doubt.", fix)
    elif _Comparison(returns, trained, random).is_likely_low:
        yield Finding("low-return", None, figures, fix, "warning")
