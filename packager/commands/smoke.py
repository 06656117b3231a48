"""`smoke`: proves that a commit's trained agent plays."""

from __future__ import annotations

from pathlib import Path

from packager.evaluation.engines import choose_engine
from packager.results.outcome import Outcome
from packager.rules.checkpoint import presence
from packager.settings import Flags
from packager.submission.trial import _open, try_out


def smoke(outcome: Outcome, path: Path, ref: str, flags: Flags, *, live: bool = False, clip: bool = False) -> None:
    submission = _open(outcome, path, ref, flags)
    engine = choose_engine(outcome, submission.settings)
    outcome.add(*presence(submission))
    try_out(outcome, submission, engine, live=live, clip=clip)
    outcome.headline = "Passed: the trained agent plays."
