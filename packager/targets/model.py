"""What `pack` needs from the place that a submission goes to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from packager.engines.model import Engine
from packager.entry.scaffold.target_needs import EntryNeeds
from packager.play.participant import Participant
from packager.proof.trying import TrialOptions, try_out
from packager.repo.candidate import Candidate
from packager.repo.git import Repository
from packager.results.errors import UsageError
from packager.results.findings import Finding
from packager.results.outcome import Outcome
from packager.rules import size
from packager.rules.submission import Submission
from packager.settings import Settings
from packager.system.guard import Guard
from packager.targets import target_of
from packager.text.phrases import listing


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


@dataclass(frozen=True)
class Games:
    """How matches are played in a platform's own games. Both functions build, with a scratch folder as their last."""

    main: str
    """The file that every player has at its root."""
    referee: Callable[[Outcome, Settings, Path], Participant]
    player: Callable[[Outcome, Settings, Path, Path], Participant]
    """From a folder of its own, which it may change."""


class Target(EntryNeeds, ABC):
    """Made before any work is done, so that a destination that cannot be used is refused at once."""

    games: Games | None = None

    @abstractmethod
    def __init__(self, repository: Repository, settings: Settings, destination: Destination) -> None: ...

    @abstractmethod
    def name_for(self, commit: str) -> str:
        """Returns the name that the candidate commit will be submitted under, or raises if it cannot have one."""

    @staticmethod
    def stand_in_game(outcome: Outcome, settings: Settings, scratch: Path, observations: int) -> dict[str, object]:
        """For a game that only the platform has: the probe's orders to stand in for it in the entry's own image."""
        return {}

    def is_within_limits(self, submission: Submission, scratch: Path) -> bool:
        """As far as smaller weights could help."""
        found = (one for one in size.files(submission) if isinstance(one, Finding))
        return not any(one.severity == "error" and not one.mendable for one in found)

    def try_out(self, outcome: Outcome, submission: Submission, engine: Engine, options: TrialOptions) -> None:
        """Tests what would be handed in."""
        try_out(outcome, submission, engine, options)

    @abstractmethod
    def publish(self, outcome: Outcome, candidate: Candidate, commit: str, subject: str) -> None:
        """Makes the submission from a candidate that passed. The repository is locked meanwhile."""

    @abstractmethod
    def deliver(self, outcome: Outcome) -> None:
        """Sends the submission on if that was asked for, and otherwise says how to."""


def require_game(settings: Settings, outcome: Outcome, options: TrialOptions) -> None:
    """Refuses the flags that mean something only in a platform's own game."""
    archive = settings.archive
    given = {
        "--seats": archive.seats,
        "--max-steps": archive.max_steps,
        "--configuration": archive.configuration,
        "--replays": outcome.save_replay,
        "--episode": options.episode,
    }
    if (flags := [flag for flag, value in given.items() if value]) and not target_of(settings).games:
        raise UsageError(f"The profile {settings.profile} has no games of its own.", f"Leave out {listing(flags)}.")
