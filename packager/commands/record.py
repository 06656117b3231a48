"""`record`: writes a run's reference, for a run that is packed on another machine."""

from __future__ import annotations

from pathlib import Path

from packager.entry.project.training_side import remembered
from packager.entry.reference.recorder import can_record
from packager.entry.reference.step import ORIGINALS, record_step
from packager.entry.scaffold.request import EntryOptions
from packager.entry.stripping import StripOptions, verified_choice
from packager.play.reference import read_reference, serialized
from packager.repo.git import find_work_tree
from packager.results.errors import UsageError
from packager.results.figures import CheckpointName
from packager.results.outcome import Outcome
from packager.settings import SETTINGS_FILE, Flags, load_settings
from packager.system.guard import Guard
from packager.system.paths import read_if_present
from packager.text.quoting import command
from packager.trainers.runs.locate import locate


def record(
    outcome: Outcome,
    run_path: Path,
    out: Path,
    entry: Path | None,
    options: EntryOptions,
    iteration: str | None,
    flags: Flags,
    guard: Guard,
) -> None:
    run = locate(run_path, any_file=bool(options.policy or options.evaluate or entry))
    run.protect(guard)
    guard.claim(out, _is_a_reference)
    side = options.training_side()
    stored = None
    if entry or (Path.cwd() / ".git").exists():
        repository = find_work_tree(entry or Path.cwd())
        side, stored = side.over(remembered(repository)), read_if_present(repository.root / SETTINGS_FILE)
    choice = verified_choice(outcome, run, StripOptions(iteration))
    if not side.python:
        raise UsageError("record needs the interpreter that you trained with.", "Add --python PATH.")
    if not can_record(side, choice):
        raise UsageError("The run does not say how its agent was played.", f"Add {ORIGINALS}.")
    recorded = record_step(outcome, side, choice, load_settings(stored, flags))
    guard.write(out, serialized(recorded.reference))
    outcome.figures.checkpoint = CheckpointName(run.format.name, choice.iteration.number)
    outcome.headline = f"Wrote {out}."
    outcome.next_command = command(
        "rlsubmit",
        "pack",
        run_path,
        "--iteration",
        str(choice.iteration.number),
        "--reference",
        out,
        "-C",
        entry or "entry",
    )


def _is_a_reference(path: Path) -> bool:
    """It may have been recorded on another machine. Its checksum shows that it is whole."""
    try:
        read_reference(path)
    except UsageError:
        return False
    return True
