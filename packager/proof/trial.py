"""What the judges look at: a run's recording, the weights that it should have used, and ways to play it again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from packager.checkpoint.model import Score
from packager.engines.job import Job
from packager.play.ledger import Episode
from packager.play.player import Player
from packager.play.recording import Recording
from packager.play.reference import Reference
from packager.proof.diagnosis import diagnose, uncommitted_in_code
from packager.proof.failed_paths import Cause
from packager.proof.weights import Weights
from packager.repo.snapshot import Snapshot
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Step
from packager.settings import Settings

Verdicts = Iterator[Finding | NotChecked | Step | str]
"""A step is a line for the report about something that was shown, and a text is a note."""

_Found = TypeVar("_Found")
_TIME_TO_SPARE = 1.5
"""More episodes are asked for only if they fit in the time limit at this much of their pace so far."""


@dataclass(frozen=True)
class Training:
    """What is known of training, beyond what the entry holds."""

    reference: Reference | NotChecked | None = None
    """None for an archive that has no training side."""
    saved_configuration: Mapping[str, str] = field(default_factory=dict)
    """The text of each configuration file that the run has, by its name."""
    unshrunk: Mapping[str, Path] = field(default_factory=dict)
    """If `pack` has just shrunk the checkpoint: its files as they were, by their paths in the entry."""


@dataclass
class Trial:
    recording: Recording
    weights: list[Weights]
    snapshot: Snapshot
    tree: Path
    player: Player
    run_again: Callable[[str, Job], Recording]
    """Takes a few words for the progress line, and a job."""
    training: Training = field(default_factory=Training)
    has_own_loop: bool = True
    """If not, the platform's loop plays it, and `run_again` only plays more episodes and judges how they end."""
    data_files: Sequence[str] = ()
    """Files that the code names, and that may be weights of no known format."""
    out_of_sight: Mapping[str, str] = field(default_factory=dict)
    """The rules that cannot be checked on this target, each with the reason."""
    version_remedy: str = "Pin the training versions in requirements.txt, and the Python version in the Dockerfile."
    more: list[Recording] = field(default_factory=list)
    """Runs for more episodes, whose returns count too."""
    against_chance: list[Recording] = field(default_factory=list)
    """Runs that only settle whether the agent beats a random policy."""
    agreement: float | None = None
    """The share of choices that shrinking left the same."""
    has_failed: bool = False
    """Once a judge has found an error, the others run nothing again."""

    _found: dict[object, Any] = field(default_factory=dict)

    def once(self, find: Callable[[Trial], _Found]) -> _Found:
        """For what takes a run of the entry, and what several judges need."""
        if find not in self._found:
            self._found[find] = find(self)
        return cast(_Found, self._found[find])

    def ask_at_length(self) -> bool:
        """Weights may act only late in a game. Returns whether the player is now asked about more of one."""
        longer = None if self.player.baseline.hidden else self.player.at_length()
        if longer:
            self.player, self._found = longer, {}
        return longer is not None

    @property
    def settings(self) -> Settings:
        return self.recording.settings

    @property
    def not_live(self) -> list[Weights]:
        """The checkpoints whose weights were not seen in a live agent."""
        return [one for one in self.weights if not any(map(one.is_met_by, self.recording.restored))]

    @property
    def unproven(self) -> list[Weights]:
        """Those of them that were not handed to the entrant's own `load` either."""
        return [one for one in self.not_live if not one.is_among(self.recording.loaded)]

    @property
    def restored(self) -> bool:
        return bool(self.weights) and not self.unproven and not self.recording.failures

    @property
    def trained(self) -> Score | None:
        """The run's own record, or else the returns of the entrant's evaluation."""
        reference = self.training.reference
        evaluated = reference.returns if isinstance(reference, Reference) else []
        return self.recorded_return or (Score.of(evaluated, "your evaluation") if evaluated else None)

    @property
    def recorded_return(self) -> Score | None:
        """In a game of several agents, training's returns were beside other players."""
        return self.weights[0].trained if self.weights and not self.recording.game_of_agents else None

    @property
    def hidden_weights(self) -> list[list[Weights]]:
        """The checkpoints whose use is out of sight, in the groups in which they are altered.

        An entrant's own `load` must use each member of an ensemble. Weights that were seen live are altered together.
        """
        episodes = self.recording.episodes
        is_seen = 2 * sum(one.unproved for one in episodes) < sum(one.observed for one in episodes)
        return [[one] for one in self.not_live] or ([] if is_seen or not self.weights else [self.weights])

    @property
    def episodes(self) -> list[Episode]:
        return [episode for recording in (self.recording, *self.more) for episode in recording.episodes]

    @property
    def returns(self) -> list[float]:
        return [episode.total for episode in self.episodes if episode.total is not None]

    @property
    def random_returns(self) -> list[float]:
        return [total for recording in (self.recording, *self.more) for total in recording.random_returns]

    @property
    def shell(self) -> str:
        """By the commit's id, since no branch has a candidate that failed."""
        return self.snapshot.repository.printed_rlsubmit("run", "--shell", str(self.snapshot.commit)[:12])

    def play_more(self, wanted: int) -> Recording | None:
        """Plays up to `wanted` more episodes on new seeds. None once the time limit leaves room for none."""
        left = self.settings.evaluation.timeout - sum(one.duration for one in (self.recording, *self.more))
        return self._play_into(self.more, wanted, left, survey=not self.random_returns)

    def play_against_chance(self, wanted: int, seconds: float) -> Recording | None:
        """Plays up to as many episodes at random too. All such runs together get about this many seconds."""
        seconds += (self.recording.first_action_at or 0) * (len(self.against_chance) + 1) * _TIME_TO_SPARE
        left = min(seconds, self.settings.evaluation.timeout) - sum(one.duration for one in self.against_chance)
        orders = {"survey": True, "random_episodes": wanted, "survey_seconds": left / 4}
        return self._play_into(self.against_chance, wanted, left, **orders)

    def _play_into(self, runs: list[Recording], wanted: int, seconds: float, **orders: object) -> Recording | None:
        first = self.recording
        start_up = first.first_action_at or 0
        pace = max(first.duration - start_up, 0.01) / max(len(first.ledger.finished), 1)
        if runs and runs[-1].episodes:  # A few episodes take less time than starting and ending do.
            pace = max(runs[-1].duration - start_up, 0.01) / len(runs[-1].episodes)
        episodes = min(wanted, int((seconds / _TIME_TO_SPARE - start_up) / pace))
        if episodes < 1:
            return None
        played = sum(len(one.episodes) for one in (first, *self.more, *self.against_chance))
        seed = (self.settings.evaluation.seed or 0) + played
        job = first.next_job(episodes, seed=seed, load_seed=seed, **orders)
        runs.append(self.run_again("more episodes", replace(job, timeout=seconds)))
        return runs[-1]

    def explained(self, finding: Finding, text: str, *, silent: bool = False) -> Finding:
        where = (self.snapshot, self.tree, self.settings.submission.home)
        cause: Cause | None = diagnose(text, *where) or (uncommitted_in_code(*where) if silent else None)
        if cause is None:
            return finding
        return replace(
            finding, message=f"{finding.message}\n{cause.message}", fix=cause.fix, path=cause.path or finding.path
        )
