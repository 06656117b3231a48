"""`run`: plays a commit with live figures, or opens a shell in its container."""

from __future__ import annotations

from pathlib import Path

from packager.evaluation.engines import choose_engine
from packager.repo.export import exported
from packager.results.outcome import Outcome
from packager.settings import Flags
from packager.submission.trial import _open


def shell(outcome: Outcome, path: Path, ref: str, flags: Flags) -> None:
    submission = _open(outcome, path, ref, flags)
    engine = choose_engine(outcome, submission.settings)
    with exported(submission.snapshot) as tree:
        engine.prepare(outcome, submission.snapshot, tree)
        outcome.say(f"This is the entry as the evaluator sees it. Start it with ./{submission.settings.entrypoint}")
        outcome.data["shell"] = {"exit_code": engine.shell()}
