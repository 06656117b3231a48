"""`build`: builds a commit's evaluation image."""

from __future__ import annotations

from pathlib import Path

from packager.evaluation.engines.docker_engine import DockerEngine
from packager.repo.export import exported
from packager.results.outcome import Outcome
from packager.settings import Flags
from packager.submission.trial import _open


def build(outcome: Outcome, path: Path, ref: str, flags: Flags) -> None:
    submission = _open(outcome, path, ref, flags)
    engine = DockerEngine(submission.settings)
    with exported(submission.snapshot) as tree:
        engine.prepare(outcome, submission.snapshot, tree)
    outcome.headline = f"Built {engine.image}."
    outcome.next_command = submission.snapshot.repository.printed_rlsubmit("smoke", ref)
