"""The step in which `pack` and `record` get a run's reference."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path

from packager.entry.project.training_side import Observed, TrainingSide, interpreter_path, remembered
from packager.entry.reference.recorder import Recorded, can_record, record
from packager.play.reference import NO_REFERENCE, Reference, read_reference
from packager.repo.git import Repository
from packager.results.errors import UsageError
from packager.results.figures import ReferenceFigures
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome, Step
from packager.settings import Settings
from packager.text.phrases import count
from packager.trainers.runs.choose import Choice

_RULE = "behaviour-differs"
_ORIGINS = {
    "trainer": "played by the trainer",
    "evaluation": "played by your evaluation",
    "policy": "played on the training side",
}
ORIGINALS = "--gin FILE, or --policy MODULE:FUNCTION and --environment NAME"


@dataclass(frozen=True)
class ReferenceOptions:
    python: str | None = None
    file: Path | None = None
    go_without: bool = False

    def require_one(self) -> None:
        if sum(map(bool, (self.python, self.file, self.go_without))) > 1:
            raise UsageError("--python, --reference and --no-reference exclude one another.", "Give one of them.")


def reference_for_pack(
    outcome: Outcome, repository: Repository, choice: Choice, settings: Settings, options: ReferenceOptions
) -> tuple[Reference | NotChecked, Observed | None]:
    """A reference that was asked for, now or by `init`, must work.

    Also returns what the training side read, if it was played here.
    """
    if options.go_without:
        return NotChecked(_RULE, "--no-reference was given"), None
    if len(settings.checkpoint.paths) > 1:
        return NotChecked(_RULE, "an ensemble plays otherwise than any one of its runs did"), None
    if options.file:
        reference = read_reference(options.file)
        if not reference.is_of(choice.contents):
            message = f"{options.file} was recorded from iteration {reference.iteration} of other weights than these."
            raise UsageError(message, "Record it again from this run, with the same --iteration.")
        _show(outcome, reference, f"from {options.file}", was_cached=False)
        return reference, None

    side = TrainingSide(python=interpreter_path(options.python)).over(remembered(repository))
    if not side.python:
        return NO_REFERENCE, None
    if can_record(side, choice):
        recorded = record_step(outcome, side, choice, settings)
        return recorded.reference, recorded.observed
    message = "rlsubmit was not told how training played the agent."
    again = repository.printed_rlsubmit("init", str(choice.run.base))
    fix = f"In the folder that training was started in, run {again} with {ORIGINALS}."
    if options.python:
        raise UsageError(message, fix)
    return NotChecked(_RULE, f"{message} {fix}"), None  # `init --python` also serves only to pin the packages.


def record_step(outcome: Outcome, side: TrainingSide, choice: Choice, settings: Settings) -> Recorded:
    started = time.monotonic()
    recorded = record(side, choice, settings, outcome.progress)
    origin = "recorded before" if recorded.was_cached else _ORIGINS[recorded.reference.source]
    _show(outcome, recorded.reference, origin, was_cached=recorded.was_cached)
    outcome.steps[-1].seconds = time.monotonic() - started
    return recorded


def _show(outcome: Outcome, reference: Reference, origin: str, *, was_cached: bool) -> None:
    steps = sum(step.role == "choice" for step in reference.trace.steps)
    episodes = len({index for index, _ in reference.trace.positions})
    outcome.figures.reference = ReferenceFigures(steps, episodes, was_cached, reference.source)
    outcome.steps.append(Step("reference", f"{count(steps, 'step')}, {origin}"))
