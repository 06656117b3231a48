"""Asks an entrant's own policy with some of its arrays altered. One run gives nearly all that the judges want."""

from __future__ import annotations

from collections.abc import Sequence

from packager.checkpoint.normalisers import Array, Statistics, statistics_among
from packager.play.player import Answers
from packager.play.readings import ArrayAlteration, Variant, VariantAnswers
from packager.proof.control import Control, changed, variation
from packager.proof.entry_player import in_order
from packager.proof.parts import parts_of
from packager.proof.trial import Trial
from packager.proof.weights import Weights

# A policy that takes one action everywhere may do so under a shuffle too, so several are tried before it fails.
_SHUFFLES = [("shuffle",), ("negate",), ("shuffle",), ("shuffle", "negate"), ("shuffle",), ("shuffle", "negate")]
_LIKELIEST = 2
_OWN, _OTHER_SEEDS = Variant(), Variant(offset=1)


def poisoned(arrays: Sequence[Array]) -> ArrayAlteration:
    return ArrayAlteration(tuple(arrays), ("poison",))


class Examination:
    """Get a trial's with `trial.once(Examination)`."""

    def __init__(self, trial: Trial) -> None:
        self.player, self.readings = trial.player, trial.player.readings
        own_files = [name for one in trial.weights for name in one.statistics]
        self.statistics: list[Statistics] = statistics_among(
            self.readings.arrays, own_files, self.player.observation_size
        )
        of_normalisers = {array for one in self.statistics for array in one.arrays}
        self.weights = [one for one in self.readings.arrays if one.file not in own_files and one not in of_normalisers]
        self.parts = parts_of([one for one in self.weights if one.shape])
        self.mending = ArrayAlteration(tuple(one for one in self.readings.arrays if not one.is_finite), ("mend",))

        wanted = [self.mending, *(one for group in trial.hidden_weights for one in self.shuffles(group)[:_LIKELIEST])]
        wanted += [poisoned(arrays) for one in self.statistics for arrays in (one.centres, one.spreads)]
        wanted += [poisoned(part.arrays) for part in self.parts]
        self._answers: dict[Variant, VariantAnswers] = {}
        self._again: VariantAnswers | None = None
        variants = [_OWN, _OWN, _OTHER_SEEDS, *(Variant(one) for one in wanted if one.arrays)]
        answers = self.player.in_variants(variants) if self.readings.arrays else []
        if len(answers) > 1 and 0 < len(answers[0].numbers) == len(answers[1].numbers):
            self._answers, self._again = dict(zip(variants[1:], answers[1:], strict=False)), answers[0]

    def is_wholly_seen(self, group: Sequence[Weights]) -> bool:
        """Whether the entry's readers showed all that these checkpoints hold."""
        read, files = {one.file for one in self.weights}, [name for one in group for name in one.files]
        return self.readings.partly_seen.isdisjoint(files) and all(read.intersection(one.files) for one in group)

    def shuffles(self, group: Sequence[Weights]) -> list[ArrayAlteration]:
        files = {name for one in group for name in one.files}
        arrays = tuple(one for one in self.weights if one.file in files)
        return [ArrayAlteration(arrays, steps, seed) for seed, steps in enumerate(_SHUFFLES)] if arrays else []

    @property
    def variation(self) -> float | None:
        """The share of its choices that other seeds change. It takes a run, unless the policy was loaded anew."""
        if _OTHER_SEEDS not in self._answers:
            return variation(self.player, 1)
        return changed(in_order(self._answers[_OWN].numbers), in_order(self._answers[_OTHER_SEEDS].numbers))

    def ask(self, alterations: Sequence[ArrayAlteration]) -> None:
        """Has one more run try those that were not tried yet."""
        variants = [Variant(one) for one in alterations if Variant(one) not in self._answers]
        if variants and self._again:
            self._answers |= zip(variants, self.player.in_variants(variants), strict=False)

    def known(self, alteration: ArrayAlteration) -> tuple[Control, Answers] | None:
        """None unless the policy was loaded anew with it. One that keeps its weights from load to load is not."""
        answers = self._answers.get(Variant(alteration))
        if not (answers and answers.arrays_altered and self._again):
            return None
        control = Control(self.player, in_order(self._answers[_OWN].numbers), in_order(self._again.numbers))
        return control, in_order(answers.numbers)

    def tried(self, alteration: ArrayAlteration) -> tuple[Control, Answers]:
        """As `known`, or else from a run of the whole entry."""
        return self.known(alteration) or (Control.of(self.player), self.player.with_arrays(alteration))
