"""`pack`: strip, commit on the side, check, build, smoke test, and only then move the branch and tag."""

from __future__ import annotations

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from packager.checkpoint.choose import Choice
from packager.checkpoint.locate import Run, locate
from packager.checkpoint.output import replacing
from packager.evaluation.engines import choose_engine
from packager.repo.candidate import Candidate, require_committable
from packager.repo.git import Repository, find_work_tree
from packager.repo.lfs_setup import require_lfs
from packager.repo.lock import exclusive
from packager.repo.written import forget_written
from packager.results.errors import UsageError
from packager.results.outcome import Outcome
from packager.settings import DEFAULT_CHECKPOINT, SETTINGS_FILE, Flags, Settings, load_settings
from packager.settings.values import path as repository_path
from packager.submission.opening import CheckOptions, apply_rules, figure, open_submission
from packager.submission.placement import place
from packager.submission.reference import ReferenceOptions, reference_for_pack
from packager.submission.staging import Stripped, stage
from packager.submission.stripping import StripOptions, verified_choice, write_into
from packager.submission.trial import TrialOptions, try_out
from packager.system.interrupts import uninterrupted
from packager.system.paths import read_if_present
from packager.targets import TARGETS
from packager.targets.model import Destination
from packager.text.phrases import listing
from packager.text.quoting import command


@dataclass(frozen=True)
class PackOptions:
    strip: StripOptions = field(default_factory=StripOptions)
    flags: Flags = field(default_factory=Flags)
    destination: Destination = field(default_factory=Destination)
    reference: ReferenceOptions = field(default_factory=ReferenceOptions)
    into: str | None = None
    """Which of an ensemble's checkpoint folders to fill."""
    everything: bool = False
    dry_run: bool = False
    clip: bool = False


def pack(outcome: Outcome, run_path: Path, path: Path, options: PackOptions) -> None:
    outcome.figures.tag = None
    options.reference.require_one()
    repository = find_work_tree(path)
    settings = load_settings(read_if_present(repository.root / SETTINGS_FILE), options.flags)
    if not any((repository.root / name).exists() for name in (SETTINGS_FILE, settings.entrypoint)):
        fix = command("rlsubmit", "init", run_path, "--gin", "FILE", "-C", path)
        raise UsageError(f"{repository.root} is not a submission repository yet.", fix)
    run = locate(run_path)
    require_lfs(repository)
    require_committable(repository)
    target = TARGETS[settings.target](repository, settings, options.destination)
    engine = choose_engine(settings, outcome.notes.append)
    with exclusive(repository) as scratch:
        choice, stripped = _strip(outcome, run, repository, settings, options, scratch / "checkpoint")
        subject = f"{stripped.manifest.format} iteration {stripped.manifest.iteration}"
        with outcome.step("check") as step:
            candidate = Candidate(repository, scratch)
            stage(outcome, candidate, stripped, settings, everything=options.everything)
            commit = candidate.commit(f"Pack {subject}\n")
            submission = open_submission(outcome, repository, CheckOptions(commit, flags=options.flags))
            submission.tag, submission.offline = target.name_for(commit), True
            apply_rules(outcome, submission)
            step.figure = figure(submission)
        if outcome.ok:  # A build takes minutes, and could not change a verdict that is settled.
            reference = reference_for_pack(outcome, repository, choice, submission.settings, options.reference)
            try_out(outcome, submission, engine, TrialOptions(clip=options.clip, scratch=scratch, reference=reference))
        if not outcome.ok:
            return
        outcome.figures.commit, outcome.figures.changed = commit, commit != candidate.parent
        if options.dry_run:
            outcome.headline = "Passed. This was a dry run, so nothing was committed or tagged."
            return

        candidate.require_unmoved()
        with replacing(repository.root / stripped.placement.folder) as folder:
            shutil.copytree(stripped.folder, folder, dirs_exist_ok=True)
        with uninterrupted():
            target.publish(outcome, candidate, commit, subject)
            forget_written(repository)
    target.deliver(outcome)


def _strip(
    outcome: Outcome, run: Run, repository: Repository, settings: Settings, options: PackOptions, folder: Path
) -> tuple[Choice, Stripped]:
    paths = settings.checkpoints or (DEFAULT_CHECKPOINT,)
    try:
        preferred = repository_path(options.into) if options.into else paths[0]
    except ValueError:
        preferred = ""
    if preferred not in paths or (len(paths) > 1 and not options.into):
        message = f"The settings list these checkpoint folders: {listing(paths)}."
        raise UsageError(message, "Say which of them this run goes to, with --into.")
    placement = place(repository.root, run, preferred)
    if placement.folder != preferred:
        outcome.notes.append(f"{preferred} holds files that rlsubmit did not write, so {placement.folder} is used.")
    with outcome.step("strip") as step:
        folder.mkdir()
        choice = verified_choice(outcome, run, options.strip, settings.rules)
        manifest = write_into(outcome, step, choice, options.strip, folder)
    return choice, Stripped(
        folder, manifest, placement, tuple(placement.folder if p == preferred else p for p in paths)
    )
