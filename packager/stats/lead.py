"""An agent's lead over a random policy, which is looked at after each of a few stages."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass

LEAST_EPISODES = 10
_ERRORS_TO_PASS, _ERRORS_TO_FAIL = 3, 2.5
_SLIGHT = 0.3
"""A lead of less than this share of the returns' deviation is no evidence of training."""


@dataclass(frozen=True)
class Lead:
    """The agent's mean return less a random policy's."""

    returns: list[float]
    random: list[float]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.returns) - statistics.fmean(self.random)

    @property
    def deviation(self) -> float:
        return max(statistics.pstdev(self.returns), statistics.pstdev(self.random))

    @property
    def error(self) -> float:
        # A few episodes may agree by chance, so the random policy's spread is the least that is assumed.
        return math.sqrt(self.deviation**2 / len(self.returns) + statistics.pvariance(self.random) / len(self.random))

    @property
    def has_enough(self) -> bool:
        return min(len(self.returns), len(self.random)) >= LEAST_EPISODES

    @property
    def is_clear(self) -> bool:
        never_scores = len(self.random) >= LEAST_EPISODES and not statistics.pstdev(self.random)
        return self.mean > (0 if never_scores else _ERRORS_TO_PASS * self.error)

    @property
    def is_clearly_absent(self) -> bool:
        at_most = self.mean + _ERRORS_TO_FAIL * self.error
        return self.has_enough and at_most < _SLIGHT * self.deviation

    @property
    def is_blind(self) -> bool:
        """Whether both always score the same."""
        return len({*self.returns, *self.random}) == 1

    @property
    def is_settled(self) -> bool:
        return self.is_clear or self.is_clearly_absent or (self.is_blind and self.has_enough)
