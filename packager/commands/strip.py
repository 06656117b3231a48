"""`strip`: writes a run's evaluation checkpoint into a folder."""

from __future__ import annotations

from pathlib import Path

from packager.checkpoint.output import claim_folder, replacing
from packager.entry.stripping import StripOptions, note_what_is_left, verified_choice, write_into
from packager.results.errors import UsageError
from packager.results.outcome import Outcome
from packager.system.guard import Guard
from packager.trainers.runs.companions import formats_own, with_companions
from packager.trainers.runs.locate import locate


def strip(outcome: Outcome, path: Path, out: Path, options: StripOptions, guard: Guard) -> None:
    run = locate(path)
    run.protect(guard)
    target, source = out.resolve(), run.folder.path.resolve()
    given = path.resolve() if path.resolve() == source.parent else source
    is_inside = target.is_relative_to(given) and not (run.format.is_loose and run.named)
    if is_inside or source.is_relative_to(target):
        message = f"{out} overlaps the training run, which rlsubmit never writes to."
        raise UsageError(message, "Give an OUT outside the run.")
    claim_folder(guard, target)
    with outcome.step("strip") as step:
        choice = verified_choice(outcome, run, options)
        with replacing(guard, target) as scratch:
            manifest = with_companions(
                scratch, write_into(outcome, step, choice, options, scratch), formats_own(choice)
            )
            note_what_is_left(outcome, choice, manifest)
    outcome.headline = f"Wrote {out}."
