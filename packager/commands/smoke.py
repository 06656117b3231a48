"""`smoke`: proves that a commit's trained agent plays."""

from __future__ import annotations

from pathlib import Path

from packager.proof.trying import TrialOptions
from packager.results.outcome import Outcome
from packager.rules.opening import open_ref
from packager.settings import Flags
from packager.targets.playing import play_commit


def smoke(outcome: Outcome, path: Path, ref: str, flags: Flags, *, clip: bool, episode: Path | None) -> None:
    play_commit(outcome, open_ref(outcome, path, ref, flags), TrialOptions(clip=clip, episode=episode))
