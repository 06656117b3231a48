"""How sure a mean return is, and whether two differ. Intervals are of 95%, and Student's unless they say."""

from __future__ import annotations

import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

_T = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23)
"""For 1 to 10 degrees of freedom."""
_NORMAL = 1.96
_RESAMPLES = 2000
_MATERIAL = 0.1
"""A few episodes may agree by chance, so a loss is remarked on only from this share of the earlier mean."""


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float


def _t(freedom: int) -> float:
    # Beyond the table, this is within 0.01.
    return _T[freedom - 1] if freedom <= len(_T) else _NORMAL + 2.4 / freedom + 3 / freedom**2


def interval(sample: Sequence[float]) -> Interval:
    """Of at least two numbers."""
    mean = statistics.fmean(sample)
    half = _t(len(sample) - 1) * statistics.stdev(sample) / math.sqrt(len(sample))
    return Interval(mean, mean - half, mean + half)


def bootstrap(sample: Sequence[float]) -> Interval:
    """By the percentiles of resampled means. The same sample always gives the same."""
    chance = random.Random(0)
    means = sorted(statistics.fmean(chance.choices(sample, k=len(sample))) for _ in range(_RESAMPLES))
    return Interval(statistics.fmean(sample), means[_RESAMPLES // 40], means[-1 - _RESAMPLES // 40])


def paired_difference(one: Sequence[float], other: Sequence[float]) -> Interval:
    """For episodes on the same seeds, whose luck then cancels."""
    return interval([a - b for a, b in zip(one, other, strict=False)])


def is_clearly_below(new: Sequence[float], old: Sequence[float]) -> bool:
    """For episodes on any seeds."""
    if min(len(new), len(old)) < 2:
        return False
    loss = statistics.fmean(old) - statistics.fmean(new)
    error = math.sqrt(statistics.variance(new) / len(new) + statistics.variance(old) / len(old))
    return loss > max(_t(min(len(new), len(old)) - 1) * error, _MATERIAL * abs(statistics.fmean(old)))
