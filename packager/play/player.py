"""A player is an entry as the judges see it: something that answers observations, again and again.

Each target supplies one, since each platform starts an entry in its own way. A player knows nothing of verdicts.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from packager.play.reference import Reference
from packager.play.trace import Numbers, TraceEvents


@dataclass(frozen=True)
class Answers:
    actions: Mapping[tuple[int, int], Numbers]
    """By episode and step."""
    hidden: Sequence[str] = ()
    """The exceptions that the entry caught meanwhile, the likeliest cause first."""


class Player(Protocol):
    @property
    def baseline(self) -> Answers:
        """Its answers to some observations of its own game. The other methods put the same ones to it."""

    @property
    def sees_actions(self) -> bool:
        """If not, its answers are only each episode's return and length."""

    def reloaded(self) -> Answers:
        """Its answers after loading under another seed, which shows weights that the checkpoint did not fill."""

    def with_files(self, purpose: str, files: Mapping[str, Path]) -> Answers:
        """Its answers with these files in place of its own. `purpose` is a few words for the progress line."""

    def asked_twice(self, seed_offset: int) -> tuple[Answers, Answers] | None:
        """Two sets of answers from the same loaded weights, the second with its seeds moved. None if it gives none."""

    def beside(self, reference: Reference, *, in_environment: bool) -> TraceEvents:
        """Puts the reference's observations to it. With `in_environment`, its environment also follows the trace."""

    def remedy(self, hidden: Sequence[str], otherwise: str) -> str:
        """What to do about these exceptions on this platform."""
