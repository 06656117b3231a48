"""`build`: builds a commit's evaluation image."""

from __future__ import annotations

from pathlib import Path

from packager.engines import open_engine
from packager.proof.trying import built
from packager.results.outcome import Outcome
from packager.rules.opening import open_ref
from packager.settings import Flags


def build(outcome: Outcome, path: Path, ref: str, flags: Flags) -> None:
    submission = open_ref(outcome, path, ref, flags)
    with built(outcome, submission, open_engine(submission.settings, "docker")) as result:
        outcome.headline = f"Built {result.location}."
    outcome.next_command = submission.snapshot.repository.printed_rlsubmit("smoke", ref)
