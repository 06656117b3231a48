"""`smoke`: proves that a commit's trained agent plays."""

from __future__ import annotations

from pathlib import Path

from packager.results.outcome import Outcome
from packager.settings import Flags
from packager.submission.opening import open_ref
from packager.submission.trial import TrialOptions, try_unchecked


def smoke(outcome: Outcome, path: Path, ref: str, flags: Flags, *, clip: bool) -> None:
    try_unchecked(outcome, open_ref(outcome, path, ref, flags), TrialOptions(clip=clip))
