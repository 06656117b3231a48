"""The step in which `init` works out an entry, before it writes anything."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from packager.entry.placement import Placement, place
from packager.entry.project.beside_weights import add_to_copies, read_in_the_run, take_from_copies
from packager.entry.project.copies import Origins, Renewal, plan_renewal, remembered_origins
from packager.entry.project.gathering import gather, own_lists
from packager.entry.project.model import Project
from packager.entry.project.private import not_carried
from packager.entry.project.training_side import Observed, TrainingSide, remembered
from packager.entry.reference.evaluation_command import suggested_command
from packager.entry.reference.recorder import can_record
from packager.entry.reference.step import record_step
from packager.entry.scaffold.entry import plan_entry
from packager.entry.scaffold.model import Scaffold
from packager.entry.scaffold.request import EntryOptions, EntryRequest
from packager.entry.scaffold.target_needs import EntryNeeds
from packager.entry.withheld import keep_private_files_out
from packager.repo.git import Repository
from packager.results.errors import SubmissionError, UsageError
from packager.results.figures import CheckpointName
from packager.results.outcome import Outcome, Step
from packager.settings import DEFAULT_CHECKPOINT, Settings
from packager.text.quoting import command
from packager.trainers.runs.choose import Choice, choose
from packager.trainers.runs.locate import Run


@dataclass(frozen=True)
class Plan:
    scaffold: Scaffold
    placement: Placement
    side: TrainingSide
    project: Project
    renewal: Renewal


def plan_init(
    outcome: Outcome,
    run: Run,
    root: Path,
    repository: Repository | None,
    settings: Settings,
    options: EntryOptions,
    needs: type[EntryNeeds],
) -> Plan:
    """`repository` is None for an entry that does not exist yet."""
    choice, earlier = _choose(run), remembered(repository) if repository else TrainingSide()
    if not (options.environment or earlier.environment):
        options = replace(options, environment=choice.playing.get("environment"))
    settings = settings.having(
        {
            "policy.frame_stack": settings.policy.frame_stack or options.frame_stack,
            "policy.network": settings.policy.network or options.network,
        }
    )
    settings = settings.having({"archive.function": settings.archive.function or options.function})
    settings = needs.settings_for_init(settings, options)
    side = options.training_side().over(earlier)
    if not side.folder and (side.imports or side.includes or side.stand_ins):
        side = msgspec.structs.replace(side, folder=str(Path.cwd()))
    if side.evaluate and not side.python:
        raise UsageError("--evaluate needs the interpreter that you trained with.", "Add --python PATH.")
    placement = place(root, run, next(iter(settings.checkpoint.paths), DEFAULT_CHECKPOINT))
    outcome.figures.checkpoint = CheckpointName(run.format.name, choice.iteration.number)
    outcome.steps.append(Step("run", f"{run.format.name}; its checkpoint will go to {placement.folder}/"))

    known = remembered_origins(repository) if repository else Origins()
    tracked = set(repository.fields("ls-files", "-z")) if repository else set()
    project = gather(side, root, choice, settings, None, tracked)  # What is wrong with the flags shows here at once.
    if observed := _watch(outcome, side, choice, settings):
        project = gather(side, root, choice, settings, observed, tracked)
    add_to_copies(project, read_in_the_run(choice, observed, root / placement.folder), placement.folder)
    lists = own_lists(project, root, known.files)
    project.copies |= lists
    keep_private_files_out(project, side, root, repository, choice, known)
    take_from_copies(project, placement.folder)  # `pack` writes those, with the weights.
    project.problems += [not_carried(one) for one in project.withheld.values()]
    request = EntryRequest(choice, project.configuration, options.completed_by(side))
    scaffold = plan_entry(root, request, project, placement, settings, needs)
    _suggest_evaluation(outcome, side, settings)
    if "Dockerfile" not in scaffold.files:  # Nothing would install them.
        project.copies = {name: one for name, one in project.copies.items() if name not in lists}
    scaffold.to_do += [f"{one.message} {one.fix}" for one in outcome.graded(choice.findings) if one.severity == "error"]
    renewal = plan_renewal(root, project, known, keep=(), restore=True)
    if shared := [name for name in scaffold.files if name in renewal.new]:
        message = f"Your code reads {renewal.new[shared[0]]}, and the entry needs that name for a file of its own."
        raise UsageError(message, f"Rename yours. Or copy it into {root} first, and it takes the place of ours.")
    if options.python:
        renewal.origins.libraries = sorted(project.used or ())
    return Plan(scaffold, placement, side, project, renewal)


def _choose(run: Run) -> Choice:
    try:
        choice = choose(run)
    except SubmissionError:
        if any(not iteration.missing for iteration in run.iterations):
            raise
        return choose(run, str(run.iterations[-1].number))  # `pack --iteration` may still rescue it.
    if not choice.contents.policy and run.format.is_loose:  # It has no other iteration to offer.
        raise SubmissionError(*choice.findings)
    return choice


def _watch(outcome: Outcome, side: TrainingSide, choice: Choice, settings: Settings) -> Observed | None:
    if not (side.python and can_record(side, choice) and choice.contents.policy):
        return None
    try:
        return record_step(outcome, side, choice, settings).observed
    except UsageError as error:
        cause = " ".join(error.message.split())
        outcome.to_do.append(f"There is no reference yet, and only imports were followed. {cause} {error.fix}")
        return None


def _suggest_evaluation(outcome: Outcome, side: TrainingSide, settings: Settings) -> None:
    is_independent = side.evaluate or side.configuration_files
    if (
        side.folder
        and not (is_independent or settings.archive.game)
        and (found := suggested_command(Path(side.folder)))
    ):
        flags = command("--evaluate", found, *([] if side.python else ["--python", "PATH"]))
        outcome.notes.append(
            f"Your project has an evaluation script. To prove that the entry plays as that does, run init with {flags}"
        )
