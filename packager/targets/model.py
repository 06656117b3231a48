"""What `pack` needs from the place that a submission goes to."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from packager.engines.model import Engine
from packager.proof.trying import TrialOptions
from packager.repo.candidate import Candidate
from packager.results.outcome import Outcome
from packager.rules.submission import Submission
from packager.system.guard import Guard


@dataclass(frozen=True)
class Destination:
    """The flags of `pack` that say where the submission goes."""

    tag: str | None = None
    push: bool = False
    remote: str | None = None
    archive: Path | None = None
    guard: Guard = field(default_factory=Guard)
    is_trial: bool = False
    """Whether it is only tried, and goes nowhere."""


class Target(Protocol):
    """Made before any work is done, so that a destination that cannot be used is refused at once."""

    def name_for(self, commit: str) -> str:
        """Returns the name that the candidate commit will be submitted under, or raises if it cannot have one."""

    def try_out(self, outcome: Outcome, submission: Submission, engine: Engine, options: TrialOptions) -> None:
        """Tests what would be handed in."""

    def publish(self, outcome: Outcome, candidate: Candidate, commit: str, subject: str) -> None:
        """Makes the submission from a candidate that passed. The repository is locked meanwhile."""

    def deliver(self, outcome: Outcome) -> None:
        """Sends the submission on if that was asked for, and otherwise says how to."""
