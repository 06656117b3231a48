"""Which of two players is better, by a test that may be looked at after every seed.

It is Wald's sequential test, mixed over several sizes of the lead. Think of a gambler who stakes a share of her money
on one player before each seed. If the players are equal, the chance that she ever multiplies her money by N is at most
1/N, however the scores are distributed and whenever she stops (Ville's inequality). So that much money is proof.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from packager.stats import RISK
from packager.stats.means import pairs_among

CLEAR_SCORE = 0.6
"""Two players are close once it is ruled out that either scores this much against the other."""
_STAKES = np.array([0.05, 0.25, 0.45, 0.6, 0.9])
_LEAST_LEAD = 0.025
"""For an estimate of the seeds that are needed. A smaller lead is mostly noise."""
_USUAL_VARIANCE = 0.125
"""Of the mean of two fair tosses."""


def _log_money(scores: np.ndarray, even: float) -> np.ndarray:
    """After each seed, from betting that the mean score is above `even`."""
    by_stake = np.log1p(np.outer(scores / even - 1, _STAKES)).cumsum(axis=0)
    return np.asarray(np.logaddexp.reduce(by_stake, axis=1) - math.log(len(_STAKES)))


def _shows(scores: np.ndarray, even: float, risk: float) -> bool:
    return bool((_log_money(scores, even) >= -math.log(risk)).any())


@dataclass(frozen=True)
class Duel:
    scores: Sequence[float]
    """One player's against the other, from 0 to 1. Each is the mean of one seed's games."""
    players: int = 2
    """The risk is shared among the pairs of so many."""

    @cached_property
    def _ours(self) -> np.ndarray:
        return np.array(self.scores, float)

    @property
    def _risk(self) -> float:
        """Of each of the two wrong verdicts."""
        return RISK / 2 / pairs_among(self.players)

    @cached_property
    def is_won(self) -> bool:
        return self._ours.sum() * 2 > len(self._ours) and _shows(self._ours, 0.5, self._risk)

    @cached_property
    def is_lost(self) -> bool:
        return self._ours.sum() * 2 < len(self._ours) and _shows(1 - self._ours, 0.5, self._risk)

    @cached_property
    def is_close(self) -> bool:
        return all(_shows(side, 1 - CLEAR_SCORE, RISK) for side in (self._ours, 1 - self._ours))

    def seeds_without_a_verdict(self, most: int) -> int:
        """How many more can be played, up to `most`, before even the clearest results could decide it."""
        enough = -math.log(self._risk)
        sweeps = (np.append(side, np.ones(most)) for side in (self._ours, 1 - self._ours))
        best = np.maximum(*(_log_money(sweep, 0.5)[-most:] for sweep in sweeps))
        return min(most, 1 + int((best < enough).sum()))

    @property
    def seeds_needed(self) -> int:
        """About how many more would decide it, if the lead so far is real."""
        count = len(self._ours)
        mean = self._ours.mean() if count else 0.5
        lead = max(abs(mean - 0.5) * count / (count + 2), _LEAST_LEAD)
        variance = (((self._ours - mean) ** 2).sum() + _USUAL_VARIANCE) / (count + 1)
        rate = lead**2 / (2 * (variance + lead**2))  # Of the gambler's log money, at her best stake.
        return max(math.ceil((1 - math.log(self._risk)) / rate) - count, 1, count // 4)
