"""A player is an entry as the judges see it: something that answers observations, again and again.

Each target supplies one, since each platform starts an entry in its own way. A player knows nothing of verdicts.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from packager.play.readings import ArrayAlteration, Readings, Variant, VariantAnswers
from packager.play.reference import Reference
from packager.play.trace import Numbers, TraceEvents


@dataclass(frozen=True)
class Answers:
    actions: Mapping[tuple[int, int], Numbers]
    """By episode and step."""
    hidden: Sequence[str] = ()
    """The exceptions that the entry caught meanwhile, the likeliest cause first."""
    has_parted: bool = False
    """Whether its environment gave other observations than those that it was asked about."""


class Player(Protocol):
    @property
    def baseline(self) -> Answers:
        """Its answers to some observations of its own game. The other methods put the same ones to it."""

    @property
    def sees_actions(self) -> bool:
        """If not, its answers are only each episode's return and length."""

    @property
    def readings(self) -> Readings:
        """What it read of the packed files meanwhile."""

    @property
    def observation_size(self) -> int:
        """How many numbers an observation has, if it is one array. Otherwise 0."""

    @property
    def reloaded(self) -> Answers:
        """Its answers after loading under another seed, which shows weights that the checkpoint did not fill."""

    @property
    def after_playing(self) -> Answers | None:
        """Its answers once it has played those episodes already. None if it cannot be asked so."""

    @property
    def is_cut_short(self) -> bool:
        """Whether it is known not to be asked about the end of any game."""

    def at_length(self) -> Player | None:
        """The same entry, asked about more of a game, which takes longer. None if there is no more."""

    def having(self, files: Mapping[str, Path]) -> Player:
        """The same entry with these files in place of its own, whatever it is asked."""

    def with_other_generators(self) -> Answers:
        """Its answers when the random generators that it keeps for itself have other seeds."""

    def with_files(self, purpose: str, files: Mapping[str, Path]) -> Answers:
        """Its answers with these files in place of its own. `purpose` is a few words for the progress line."""

    def with_arrays(self, alteration: ArrayAlteration) -> Answers:
        """Its answers with these arrays altered, wherever it reads them."""

    def in_variants(self, variants: Sequence[Variant]) -> list[VariantAnswers]:
        """Its policy's answers for each variant, from one run. It gives fewer, or none, if that takes too long."""

    def asked(self, seed_offsets: Sequence[int]) -> list[Answers]:
        """A set of answers for each offset of the seeds, from the same weights. Empty if it cannot be asked so."""

    def beside(self, reference: Reference, *, in_environment: bool, seed_offset: int = 0) -> TraceEvents:
        """Puts the reference's observations to it. With `in_environment`, its environment also follows the trace."""

    def remedy(self, hidden: Sequence[str], otherwise: str) -> str:
        """What to do about these exceptions on this platform."""
