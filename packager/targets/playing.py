"""Plays a commit that the rules have not judged, for `smoke`, `run` and `compare`."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

from packager.engines import choose_engine
from packager.proof.trying import TrialOptions, try_out
from packager.results.findings import Finding
from packager.results.outcome import Outcome
from packager.rules.checkpoint import presence
from packager.rules.submission import Submission
from packager.targets import target_of
from packager.targets.model import Destination, require_game


def play_commit(outcome: Outcome, submission: Submission, options: TrialOptions) -> None:
    """A test is of what would be handed in. So is any play of a game that only the platform has."""
    settings = submission.settings
    require_game(settings, outcome, options)
    engine = choose_engine(settings, outcome.notes.append)
    outcome.add(*presence(submission))
    if not (settings.is_archive and (options.purpose == "test" or settings.archive.game)):
        try_out(outcome, submission, engine, options)
        outcome.headline = "Passed: the trained agent plays."
        return
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as scratch:
        target = target_of(settings)(submission.snapshot.repository, settings, Destination(is_trial=True))
        target.try_out(outcome, submission, engine, replace(options, scratch=Path(scratch)))
    outcome.headline = "Passed: this commit's archive plays."


def measure(outcome: Outcome, submission: Submission) -> list[float]:
    """Returns the returns of an entry whose trained agent was seen to play, however low they are."""
    play_commit(outcome, submission, TrialOptions("measure"))
    returns = outcome.figures.smoke.returns if outcome.figures.smoke else []
    if outcome.ok and len(returns) < 2:
        fix = "Call rlsubmit_eval.record_episode(total_return) after each episode."
        outcome.add(
            Finding("no-episodes", None, "The entry gave fewer than two returns, so there is no interval.", fix)
        )
    return returns[: submission.settings.evaluation.episodes]
