"""Ratings on Elo's scale, by a Bradley-Terry fit. Their mean is 0."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np

from packager.stats import RISK
from packager.stats.means import Interval, pairs_among

_ELO = 400 / math.log(10)
_SPREAD = 800 / _ELO
"""Of the prior, which keeps the rating of one who never loses finite."""
_GAMES_IN_A_SEED = 2
"""What a seed's games count for. With more seats they are more, and far from independent."""
_LONGEST_STEP = 2
_PRECISION = 1e-3


class Ratings:
    def __init__(self, players: int, scores: Mapping[tuple[int, int], Sequence[float]]) -> None:
        """`scores` are the first player's against the second, from 0 to 1, one for each seed."""
        self.players = players
        rows = [(one, other, score) for (one, other), own in scores.items() for score in own]
        table = np.array(rows, float).reshape(-1, 3)
        self._one, self._other, self._scores = table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2]
        self._strengths = np.zeros(players)
        while True:  # Newton's method.
            surprise = _GAMES_IN_A_SEED * (self._scores - self._expected())
            slope = np.bincount(self._one, surprise, players) - np.bincount(self._other, surprise, players)
            step = np.linalg.solve(self._information(), slope - self._strengths / _SPREAD**2)
            longest = np.abs(step).max(initial=0)
            self._strengths += step / (1 + longest / _LONGEST_STEP)
            if longest < _PRECISION:
                break
        self.values: list[float] = (self._strengths * _ELO).tolist()

    def _expected(self) -> np.ndarray:
        return np.asarray(1 / (1 + np.exp(self._strengths[self._other] - self._strengths[self._one])))

    def _information(self) -> np.ndarray:
        expected = self._expected()
        matrix = np.zeros((self.players, self.players))
        for pair in ((self._one, self._other), (self._other, self._one)):
            np.subtract.at(matrix, pair, _GAMES_IN_A_SEED * expected * (1 - expected))
        np.fill_diagonal(matrix, 1 / _SPREAD**2 - matrix.sum(axis=1))
        return matrix

    def covariance(self) -> np.ndarray:
        """It is widened where a seed's games agree more than chance, as when a map suits one of the players."""
        expected = self._expected()
        spread = ((self._scores - expected) ** 2).sum() * _GAMES_IN_A_SEED / ((expected * (1 - expected)).sum() or 1)
        matrix = np.linalg.inv(self._information())
        matrix -= _SPREAD**2 / self.players  # The part that moves all ratings alike.
        matrix *= max(1, spread) * _ELO**2
        return matrix

    def intervals(self) -> list[Interval]:
        """They hold all together."""
        halves = _standard_errors(self.players) * np.sqrt(self.covariance().diagonal().clip(0))
        return [Interval(one, one - half, one + half) for one, half in zip(self.values, halves.tolist(), strict=True)]

    def ranks(self) -> list[int]:
        """From the top, a player shares the rank above, unless it is clearly below one that has it."""
        covariance, values = self.covariance(), np.array(self.values)
        order, ranks, first = np.argsort(-values, kind="stable"), [0] * self.players, 0
        for place, own in enumerate(order):
            above = order[first:place]
            variances = covariance[above, above] + covariance[own, own] - 2 * covariance[above, own]
            if (values[above] - values[own] > _standard_errors(pairs_among(self.players)) * np.sqrt(variances)).any():
                first = place
            ranks[own] = first + 1
        return ranks


def _standard_errors(claims: int) -> float:
    return NormalDist().inv_cdf(1 - RISK / 2 / claims)
