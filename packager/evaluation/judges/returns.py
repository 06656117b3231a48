"""Is the agent's return too low to be noise?"""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator

from packager.checkpoint.model import Score
from packager.evaluation.judges.trial import Trial
from packager.results.findings import Finding, NotChecked
from packager.text.phrases import count


def judge_score(trial: Trial) -> Iterator[Finding | NotChecked]:
    recording = trial.recording
    return judge_returns(recording.returns, trial.trained, recording.random_returns, recording.settings.min_return)


def judge_returns(
    returns: list[float], trained: Score | None, random: list[float], minimum: float | None
) -> Iterator[Finding | NotChecked]:
    if not returns:
        message = "The entry reported no rewards, so its return is unknown."
        fix = "Call rlsubmit_eval.record_episode(total_return) after each episode."
        yield NotChecked("low-return", message) if minimum is None else Finding("low-return", None, message, fix)
        return
    mean = statistics.fmean(returns)
    chance = statistics.fmean(random) if random else None
    figures = f"The mean return over {count(len(returns), 'episode')} is {mean:.1f}"
    figures += f", against {trained.mean:.1f} in training" if trained else ""
    figures += f"; a random policy gets {chance:.1f}." if chance is not None else "."
    fix = "Check that the environment and its preprocessing are those of training, or try --iteration best."
    if minimum is not None and mean < minimum:
        yield Finding("low-return", None, f"{figures} At least {minimum:g} is required.", fix)
    elif trained is None:
        if minimum is None:
            yield NotChecked("low-return", "the run has no evaluation returns to compare with; give --min-return")
    elif _is_low(returns, trained, chance):
        yield Finding("low-return", None, figures, fix, "warning")


def _is_low(returns: list[float], trained: Score, chance: float | None) -> bool:
    """Low means that the agent has lost half of what it learned, by more than three standard errors."""
    floor = chance if chance is not None else trained.mean - abs(trained.mean)
    if trained.mean <= floor:
        return False
    spread = max(trained.deviation, statistics.stdev(returns) if len(returns) > 1 else 0)
    error = spread * math.sqrt(1 / len(returns) + 1 / max(trained.episodes, 1))
    # One episode has no spread of its own to go by, so it must look like a random policy's.
    lost = 0.5 if len(returns) > 1 else 0.9
    return trained.mean - statistics.fmean(returns) > max(lost * (trained.mean - floor), 3 * error)
