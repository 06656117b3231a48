"""`smoke`: proves that a commit's trained agent plays."""

from __future__ import annotations

import tempfile
from pathlib import Path

from packager.engines import choose_engine
from packager.proof.trying import TrialOptions, try_unchecked
from packager.results.outcome import Outcome
from packager.rules.opening import open_ref
from packager.settings import Flags
from packager.targets import target_of
from packager.targets.model import Destination


def smoke(outcome: Outcome, path: Path, ref: str, flags: Flags, *, clip: bool) -> None:
    submission = open_ref(outcome, path, ref, flags)
    settings = submission.settings
    if not settings.is_archive:
        try_unchecked(outcome, submission, TrialOptions(clip=clip))
        return
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name:
        scratch = Path(name)
        target = target_of(settings)(submission.snapshot.repository, settings, Destination(is_trial=True))
        engine = choose_engine(settings, outcome.notes.append)
        target.try_out(outcome, submission, engine, TrialOptions(clip=clip, scratch=scratch))
    outcome.headline = "Passed: this commit's archive plays."
