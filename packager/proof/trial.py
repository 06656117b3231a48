"""What the judges look at: a run's recording, the weights that it should have used, and ways to play it again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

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

Verdicts = Iterator[Finding | NotChecked | Step]
"""A step is a line for the report about something that was shown."""

_TIME_TO_SPARE = 1.5
"""More episodes are asked for only if they fit in the time limit at this much of their pace so far."""


@dataclass
class Trial:
    recording: Recording
    weights: list[Weights]
    snapshot: Snapshot
    tree: Path
    player: Player
    run_again: Callable[[str, Job], Recording] | None = None
    """Takes a few words for the progress line, and a job. None where the platform's own loop plays the entry."""
    reference: Reference | NotChecked | None = None
    """None for an archive that has no training side."""
    data_files: Sequence[str] = ()
    """Files that the code names, and that may be weights of no known format."""
    out_of_sight: Mapping[str, str] = field(default_factory=dict)
    """The rules that cannot be checked on this target, each with the reason."""
    version_remedy: str = "Pin the training versions in requirements.txt, and the Python version in the Dockerfile."
    more: list[Recording] = field(default_factory=list)
    """Runs for more episodes, whose returns count too."""
    has_failed: bool = False
    """Once a judge has found an error, the others run nothing again."""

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
        return self.weights[0].trained if self.weights else None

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
        first = self.recording
        start_up = first.first_action_at or 0
        pace = max(first.duration - start_up, 0.01) / max(len(first.ledger.finished), 1)
        left = self.settings.evaluation.timeout - sum(recording.duration for recording in (first, *self.more))
        episodes = min(wanted, int((left / _TIME_TO_SPARE - start_up) / pace))
        if episodes < 1 or not self.run_again:
            return None
        seed = (self.settings.evaluation.seed or 0) + sum(len(recording.episodes) for recording in (first, *self.more))
        job = first.next_job(episodes, seed=seed, load_seed=seed, survey=not self.random_returns)
        self.more.append(self.run_again("more episodes", replace(job, timeout=left)))
        return self.more[-1]

    def explained(self, finding: Finding, text: str, *, silent: bool = False) -> Finding:
        where = (self.snapshot, self.tree, self.settings.submission.home)
        cause: Cause | None = diagnose(text, *where) or (uncommitted_in_code(*where) if silent else None)
        if cause is None:
            return finding
        return replace(
            finding, message=f"{finding.message}\n{cause.message}", fix=cause.fix, path=cause.path or finding.path
        )
