"""How alike actions are, and whether one policy's could be samples of another's."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Iterable, Sequence

from packager.play.trace import Numbers

BEYOND_CHANCE = 4.5
"""In standard errors. Chance gives more about once in 150,000 tries."""
_ROUNDING = 1e-4
_FEW = 0.01
Samples = list[tuple[Numbers, list[Numbers]]]
"""For each step, an action and some samples of a policy's."""


def distance(one: Numbers, other: Numbers) -> float:
    """The mean over an action's numbers: their difference if continuous, and else 1 where they differ."""
    if len(one) != len(other):
        return 1.0
    return statistics.fmean(map(_gap, one, other)) if one else 0.0


def _gap(one: float | str, other: float | str) -> float:
    if isinstance(one, str) or isinstance(other, str) or not (isinstance(one, float) or isinstance(other, float)):
        return float(one != other)
    gap = abs(one - other)
    if not math.isfinite(gap):
        return 1.0
    return gap if gap > _ROUNDING * max(1, abs(one)) else 0.0


def share_changed(pairs: Iterable[tuple[Numbers, Numbers]]) -> float:
    changed = [distance(one, other) > 0 for one, other in pairs]
    return statistics.fmean(changed) if changed else 0.0


def oddness(steps: Iterable[tuple[Numbers, Sequence[Numbers]]]) -> float:
    """How far an action lies from some samples, summed over steps, in standard errors.

    If it comes from the policy that gave the samples, any of them is as likely to be the odd one out, which gives the
    mean and the variance of its distance at each step. Far below zero, it is more regular than they are, as a greedy
    policy is beside a sampling one.
    """
    excess = variance = 0.0
    for action, samples in steps:
        everyone = [action, *samples]
        totals = [0.0] * len(everyone)
        for (i, one), (j, other) in itertools.combinations(enumerate(everyone), 2):
            gap = distance(one, other)
            totals[i] += gap
            totals[j] += gap
        excess += totals[0] - statistics.fmean(totals)
        variance += statistics.pvariance(totals)
    return excess / math.sqrt(variance) if variance else 0.0


def is_off_centre(steps: Samples) -> bool:
    """Whether the actions are clearly not the likeliest of the policy that gave the samples."""
    if any(isinstance(number, float) for action, _ in steps for number in action):
        return _is_off_the_median(steps)
    # Where the action is the likeliest, n samples all take one other at most 1/n as often as all but one of them do.
    alone = sum(others.count(others[0]) == len(others) and action != others[0] for action, others in steps)
    outvoted = [others for action, others in steps if others.count(action) == 1 and len(set(map(repr, others))) == 2]
    expected = sum(1 / len(others) for others in outvoted)
    return alone > max(_FEW * len(steps), expected + BEYOND_CHANCE * math.sqrt(expected + 1))


def _is_off_the_median(steps: Samples) -> bool:
    """Each sample is as likely to lie below the median as above it, however actions are squashed or clipped."""
    excess = variance = 0.0
    rows = [row for row in steps if all(len(one) == len(steps[0][0]) for one in (row[0], *row[1]))]
    for place in range(len(steps[0][0])):
        columns = [(float(action[place]), [float(one[place]) for one in others]) for action, others in rows]
        numbers = [number for _, others in columns for number in others]
        bounds = (min(numbers, default=0), max(numbers, default=0))
        for own, others in columns:
            if own not in others and own not in bounds:
                size, below = len(others), sum(number < own for number in others)
                excess += (below - size / 2) ** 2 - size / 4
                variance += size * (size - 1) / 8
    return excess > BEYOND_CHANCE * math.sqrt(variance)
