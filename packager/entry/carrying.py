"""The step in which `init` and `pack` bring the entry's copies of the project up to date."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packager.entry.project.beside_weights import add_to_copies, read_in_the_run, take_from_copies
from packager.entry.project.copies import Origins, Renewal, plan_renewal, remembered_origins
from packager.entry.project.gathering import gather, own_lists
from packager.entry.project.model import Project
from packager.entry.project.private import private_files
from packager.entry.project.scripts import MAIN, OTHER_NAMES, plays_the_entry
from packager.entry.project.training_side import Observed, TrainingSide, remembered
from packager.entry.scaffold.image import TORCH_BUILDS, requirement_lines
from packager.entry.scaffold.training_python import Wanted, stack_of
from packager.entry.withheld import keep_private_files_out, private_copies
from packager.images.packages import NO_DEPS_FILE, packages_of, pins_file
from packager.repo.git import Repository
from packager.results.errors import UsageError
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Outcome, Step
from packager.settings import Settings
from packager.system.paths import join
from packager.text.package_names import library_name
from packager.text.phrases import listing
from packager.text.quoting import command, move_command, quote
from packager.trainers import CONFIGURATION
from packager.trainers.runs.choose import Choice


@dataclass(frozen=True)
class Carried:
    """What a candidate takes from the project."""

    renewal: Renewal
    in_place: Collection[str] = ()
    pins: dict[str, list[str]] = field(default_factory=dict)
    """Lines to add, by the list that they go to."""
    paths: list[str] = field(default_factory=list)
    """`policy.paths`, if that must grow."""
    companions: dict[str, Path] = field(default_factory=dict)
    """By their names in the checkpoint folder."""


def carry_for_pack(
    outcome: Outcome,
    repository: Repository,
    choice: Choice,
    settings: Settings,
    observed: Observed | None,
    folder: str,
    keep: Collection[str],
) -> Carried:
    """`folder` is the entry's for the checkpoint."""
    root, side, known = repository.root, remembered(repository), remembered_origins(repository)
    in_the_run = read_in_the_run(choice, observed, root / folder)
    if not side.folder or not Path(side.folder).is_dir():
        _say_origins_are_unknown(outcome, repository, choice, side)
        private = private_files(in_the_run, TrainingSide())
        known.withheld |= {join(folder, name): one for name, one in private.items()}
        return Carried(Renewal(known), companions={n: path for n, path in in_the_run.items() if n not in private})
    tracked = set(repository.fields("ls-files", "-z"))
    try:
        project = gather(side, root, choice, settings, observed, tracked)
    except UsageError as error:
        again = repository.printed_rlsubmit("init", str(choice.run.base))
        message = f"The entry's copies cannot be compared with their origins. {error.message}"
        fix = f"If files have moved, run {again} with their new paths, from where training was started."
        outcome.require(Finding("stale-copy", None, message, fix))
        return Carried(Renewal(known))
    if pins_file(root):
        # The Dockerfile installs only the lists that `init` knew of.
        project.copies |= {
            name: one for name, one in own_lists(project, root, known.files).items() if name in known.files
        }
    add_to_copies(project, in_the_run, folder)
    keep_private_files_out(project, side, root, repository, choice, known)
    companions = take_from_copies(project, folder)
    outcome.require(*private_copies(repository, choice.run, project, known))
    if unknown := [name for name in keep if name not in {*project.copies, *known.files}]:
        raise UsageError(f"--keep-copy {unknown[0]} is not a copy.", f"Give one of: {listing(project.copies, 20)}.")
    renewal = plan_renewal(root, project, known, keep=keep, restore=False)
    outcome.require(*stale_copies(repository, renewal, known))
    show_renewal(outcome, renewal)
    if new := [*renewal.new, *(join(folder, name) for name in companions)]:
        outcome.steps.append(Step("carried", listing(new, 8)))
    outcome.notes += project.problems
    outcome.notes += [f"Left out {one.path}, because {one.why}." for one in project.withheld.values()]
    pins = _new_pins(outcome, root, side, choice, project, renewal.origins)
    is_covered = set(project.paths) <= set(settings.policy.paths)
    paths = [] if is_covered else list(dict.fromkeys([*settings.policy.paths, *project.paths]))
    return Carried(renewal, project.in_place, pins, paths, companions)


def _say_origins_are_unknown(outcome: Outcome, repository: Repository, choice: Choice, side: TrainingSide) -> None:
    """As in another clone."""
    copies = sorted(f"config/{path.name}" for path in repository.root.glob(f"config/*{CONFIGURATION.ending}"))
    again = repository.printed_rlsubmit("init", str(choice.run.base), *choice.run.trainer.init_flags)
    if side.folder:
        outcome.add(NotChecked("stale-copy", f"{side.folder} is gone; run {again} from where the project is now"))
    elif copies:
        outcome.notes.append(
            f"This clone does not know where {listing(copies, 3)} came from, so a change there would not be shipped. "
            f"To have pack renew the copies, run this once from where training was started: {again}"
        )


def stale_copies(repository: Repository, renewal: Renewal, known: Origins) -> Iterator[Finding]:
    for name, original in renewal.stale.items():
        if name in OTHER_NAMES and name not in known.files and plays_the_entry(repository.root / name):
            message = f"Your code now imports {original}, and the entry's script has the same name."
            yield Finding("stale-copy", name, message, _making_room(repository, name))
            continue
        message = f"This copy differs from {original}, and either of them may have changed."
        if name in known.files:
            message = f"This file was copied from {original}, and both have changed since."
        fix = f"To ship the original: {command('rm', repository.printed_path(name))}, and pack. "
        fix += f"To ship this one, once it has what it needs of the other: pack with --keep-copy {quote(name)}"
        yield Finding("stale-copy", name, message, fix)


def _making_room(repository: Repository, name: str) -> str:
    if name == MAIN:
        return f"Move the entry's {MAIN} away, and run rlsubmit init again. It then writes {OTHER_NAMES[MAIN]}."
    move = move_command(repository.printed_path(name), repository.printed_path(OTHER_NAMES[name]))
    return f"Have run.sh start {OTHER_NAMES[name]}, and rename the script: {move}"


def show_renewal(outcome: Outcome, renewal: Renewal) -> None:
    if renewal.renewed:
        outcome.figures.renewed = list(renewal.renewed)
        outcome.steps.append(Step("renewed", f"{listing(renewal.renewed, 8)}, from the project"))
    if renewal.edited:
        outcome.notes.append(f"Changed in the entry alone, and left as they are there: {listing(renewal.edited, 8)}.")


def _new_pins(
    outcome: Outcome, root: Path, side: TrainingSide, choice: Choice, project: Project, origins: Origins
) -> dict[str, list[str]]:
    """For the libraries that the project has begun to use."""
    pins, new = pins_file(root), (project.used or set()) - set(origins.libraries)
    if not (pins and new and side.python):
        return {}
    origins.libraries = sorted({*origins.libraries, *new})
    stack, _ = stack_of(side.python, choice.run.trainer, Wanted(project.imported, new), (), needs_library=False)
    packages = packages_of(root)
    listed = {line.library for line in (*packages.pinned, *packages.own)} | TORCH_BUILDS
    added = {
        file: requirement_lines(
            {name: v for name, v in versions.items() if library_name(name) not in listed}, gpu=False
        )
        for file, versions in ((pins, stack.resolved), (NO_DEPS_FILE, stack.no_deps))
    }
    if lines := [line for some in added.values() for line in some]:
        outcome.steps.append(Step("pinned", f"{listing(lines, 8)}, which the project now uses"))
    return {file: lines for file, lines in added.items() if lines}
