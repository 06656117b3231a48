"""Whether one policy loses more than a margin against another, from episodes on the same seeds."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from packager.stats.means import Interval, interval

TOLERATED = 0.05
"""Of what was learned."""
STAGES = (60, 120, 240, 480, 960, 1920)
"""Episodes in all. Sixty that agree rule out that one in twenty is lost outright."""


@dataclass(frozen=True)
class Loss:
    before: Sequence[float]
    after: Sequence[float]
    floor: float
    """What it would score without having learned."""

    @property
    def margin(self) -> float:
        return TOLERATED * max(statistics.fmean(self.before) - self.floor, 0)

    @property
    def size(self) -> Interval:
        """Its upper end holds at all stages together."""
        return interval([one - other for one, other in zip(self.before, self.after, strict=True)], len(STAGES) // 2)

    @property
    def is_ruled_out(self) -> bool:
        return self.size.high <= self.margin

    @property
    def is_clear(self) -> bool:
        return self.size.low > self.margin
