"""How sure a mean return is, and whether two differ, by Student's t."""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from packager.stats import RISK

_MATERIAL = 0.1
"""A few episodes may agree by chance, so a loss is remarked on only from this share of the earlier mean."""


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float


def _share_within(angle: float, freedom: int) -> float:
    """Of Student's distribution, within tan(angle) * sqrt(freedom) of zero. Abramowitz and Stegun, 26.7.3 and 4."""
    is_odd = freedom % 2
    total, term = 0.0, math.cos(angle) ** is_odd
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if is_odd else math.sin(angle) * total


@functools.cache
def _standard_errors(freedom: int, claims: int = 1) -> float:
    """How far an interval must reach, so that so many of them all hold."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if _share_within(middle, freedom) < 1 - RISK / claims else (low, middle)
    return math.tan(high) * math.sqrt(freedom)


def pairs_among(entries: int) -> int:
    return max(1, math.comb(entries, 2))


def interval(sample: Sequence[float], claims: int = 1) -> Interval:
    """`claims` is the number of intervals that must hold together. A single number is its own interval."""
    mean = statistics.fmean(sample)
    if len(sample) == 1:
        return Interval(mean, mean, mean)
    half = _standard_errors(len(sample) - 1, claims) * statistics.stdev(sample) / math.sqrt(len(sample))
    return Interval(mean, mean - half, mean + half)


def paired_difference(one: Sequence[float], other: Sequence[float], entries: int) -> Interval:
    """For episodes on the same seeds, whose luck then cancels. It allows for every pair among so many `entries`."""
    return interval([a - b for a, b in zip(one, other, strict=False)], pairs_among(entries))


def ranks_by_returns(returns: Sequence[Sequence[float]]) -> list[int]:
    """For entries from the best mean down. Each shares the rank above, unless it is clearly below one that has it."""
    import numpy as np

    table, ranks = np.array(returns, float), list[int]()
    for place, own in enumerate(table):
        first = ranks[-1] - 1 if ranks else 0
        leads = table[first:place] - own
        doubt = 0
        if len(own) > 1:
            errors = leads.std(axis=1, ddof=1) / math.sqrt(len(own))
            doubt = _standard_errors(len(own) - 1, pairs_among(len(table))) * errors
        ranks.append(place + 1 if (leads.mean(axis=1) > doubt).any() else first + 1)
    return ranks


def is_clearly_below(new: Sequence[float], old: Sequence[float]) -> bool:
    """For episodes on any seeds."""
    if min(len(new), len(old)) < 2:
        return False
    loss = statistics.fmean(old) - statistics.fmean(new)
    error = math.sqrt(statistics.variance(new) / len(new) + statistics.variance(old) / len(old))
    return loss > max(_standard_errors(min(len(new), len(old)) - 1) * error, _MATERIAL * abs(statistics.fmean(old)))
