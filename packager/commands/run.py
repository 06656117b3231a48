"""`run`: plays a commit with live figures, or opens a shell in its container."""

from __future__ import annotations

import shlex
from pathlib import Path

from packager.engines import choose_engine
from packager.proof.trying import TrialOptions, built
from packager.results.figures import Shell
from packager.results.outcome import Outcome
from packager.rules.opening import open_ref
from packager.settings import Flags
from packager.targets.playing import play_commit


def run(outcome: Outcome, path: Path, ref: str, flags: Flags, *, clip: bool) -> None:
    play_commit(outcome, open_ref(outcome, path, ref, flags), TrialOptions("watch", clip=clip))


def shell(outcome: Outcome, path: Path, ref: str, flags: Flags) -> None:
    submission = open_ref(outcome, path, ref, flags)
    engine = choose_engine(submission.settings, outcome.notes.append)
    with built(outcome, submission, engine) as build:
        settings = submission.settings
        start = shlex.join(settings.evaluation.command or [f"./{settings.submission.entrypoint}"])
        if settings.evaluation.stand_ins:
            start = f"PYTHONPATH={shlex.quote(':'.join(settings.evaluation.stand_ins))} {start}"
        outcome.say(f"This is the entry as the evaluator sees it. Start it with {start}")
        outcome.figures.shell = Shell(engine.shell(build))
