"""Whether an entry's choices are those of the policy that played a reference."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from packager.play.reference import Reference
from packager.play.trace import Numbers
from packager.proof.action_statistics import BEYOND_CHANCE, Samples, distance, is_off_centre, oddness, share_changed

_ALLOWED_SHARE = 0.01
"""Of the choices, for near ties that nudging the weights did not bring out."""
_ALLOWED_BESIDE_A_SCRIPT = 0.003
"""Her script gives more choices, and a slip in `load` may change few of them."""
_NUDGE_MARGIN = 3
"""A continuous action may be off by this many times what nudging the weights moved it."""
_USUAL_NUDGE = 3e-4
"""For an entrant's own script, whose weights are not nudged."""
_NEARLY_GREEDY = 0.075
"""An evaluation that explores on one step in twenty stays below this share of other choices."""


@dataclass(frozen=True)
class Choices:
    """An entry's, by the index of the reference's."""

    reference: Reference
    made: Mapping[int, Numbers]

    @property
    def _is_continuous(self) -> bool:
        return any(isinstance(number, float) for number in self.reference.choices[0])

    def _nudges(self) -> list[float]:
        """How far nudging the weights moved each of the reference's choices."""
        expected, nudged = self.reference.choices, self.reference.nudged
        if share_changed(zip(expected, self.reference.repeated, strict=True)) > _ALLOWED_SHARE:
            nudged = []  # The policy samples from a generator that cannot be seeded, which drowns what a nudge does.
        otherwise = _USUAL_NUDGE if self._is_continuous and self.reference.source == "evaluation" else 0
        return [max((distance(one, run[i]) for run in nudged), default=otherwise) for i, one in enumerate(expected)]

    def differing(self) -> list[int]:
        """Empty if no more differ than near ties explain."""
        expected, moved = self.reference.choices, self._nudges()
        usual = statistics.fmean(moved) if self._is_continuous else 0
        gaps = {index: distance(choice, expected[index]) for index, choice in sorted(self.made.items())}
        differing = [index for index, gap in gaps.items() if gap > _NUDGE_MARGIN * max(moved[index], usual)]
        share = _ALLOWED_BESIDE_A_SCRIPT if self.reference.source == "evaluation" else _ALLOWED_SHARE
        return differing if len(differing) > max(share * len(self.made), 1) else []

    def _samples(self) -> Samples:
        """Each choice, with the reference's under other seeds. The last is the one that was recorded."""
        reference, moved, steps = self.reference, self._nudges(), self.reference.trace.steps
        expected = reference.choices
        rows = [
            (choice, [*(run[index] for run in reference.resampled), expected[index]])
            for index, choice in sorted(self.made.items())
            if (self._is_continuous or not moved[index]) and steps[index].role == "choice"
        ]
        rows = [row for row in rows if all(row[1])]
        # A script's own loop may repeat each choice, which is no new evidence.
        return [row for row, _ in itertools.groupby(rows)] if reference.trace.is_innermost else rows

    def is_greedy_reference(self) -> bool:
        pairs = (pair for run in self.reference.resampled for pair in zip(self.reference.choices, run, strict=True))
        return share_changed(pair for pair in pairs if pair[1]) <= _ALLOWED_SHARE / 10

    def oddness(self) -> float:
        """Under other seeds, or other versions of a generator, the same policy draws from the same distribution."""
        return oddness((choice, others[:-1]) for choice, others in self._samples())

    def is_off_centre(self) -> bool:
        return is_off_centre(self._samples())

    def is_nearly_greedy_reference(self) -> bool:
        expected = self.reference.choices
        return share_changed((choice, expected[index]) for index, choice in self.made.items()) <= _NEARLY_GREEDY


@dataclass(frozen=True)
class Likeness:
    differing: list[int]
    """Empty if the choices are the same policy's."""
    takes_the_likeliest: bool = False
    """Whether the entry is greedy, and the reference samples freely from that same policy."""


def likeness(choices: Choices, entry_samples: Callable[[], bool]) -> Likeness:
    """`entry_samples` takes another run of the entry, so it is called only where it matters."""
    differing = choices.differing()
    if not differing or choices.is_greedy_reference():
        return Likeness(differing)
    odd = choices.oddness()
    if choices.reference.source != "evaluation" or odd > BEYOND_CHANCE:
        return Likeness(differing if abs(odd) > BEYOND_CHANCE else [])
    # Her script may sample or explore, and the entry take the likeliest action. It must then be the likeliest.
    is_more_regular = odd < -BEYOND_CHANCE and not choices.is_nearly_greedy_reference()
    if choices.is_off_centre() and (is_more_regular or not entry_samples()):
        return Likeness(differing)
    return Likeness([], takes_the_likeliest=is_more_regular)
