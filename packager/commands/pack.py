"""`pack`: strip, commit on the side, check, build, smoke test, and only then move the branch and tag."""

from __future__ import annotations

import shutil
import statistics
from dataclasses import dataclass, field, replace
from pathlib import Path

from packager.checkpoint.output import claim_folder, replacing
from packager.engines import choose_engine
from packager.entry.project.copies import remember_origins
from packager.entry.withheld import proving_private_files_unneeded
from packager.lean.switching import claim_image_files
from packager.proof.trial import Training
from packager.proof.trying import TrialOptions
from packager.repo.candidate import require_committable
from packager.repo.git import Repository, find_work_tree
from packager.repo.lfs_setup import require_lfs
from packager.repo.lock import exclusive
from packager.repo.written import forget_written
from packager.results.outcome import Outcome, Step
from packager.rules.opening import CheckOptions, apply_rules, figure, open_submission
from packager.rules.submission import Push, Submission
from packager.settings import Flags, Settings
from packager.stats.means import is_clearly_below
from packager.system.interrupts import uninterrupted
from packager.system.paths import without_home
from packager.targets import target_of
from packager.targets.git.tag_message import read_submissions
from packager.targets.model import Destination, Target, require_game
from packager.targets.preparing import CandidateOptions, Prepared, gather_parts, prepare, settings_on_disk
from packager.trainers.runs.locate import locate
from packager.trainers.runs.saved_configuration import saved_configuration

_DEFAULT_SEED = 0


@dataclass(frozen=True)
class PackOptions:
    candidate: CandidateOptions = field(default_factory=CandidateOptions)
    flags: Flags = field(default_factory=Flags)
    destination: Destination = field(default_factory=Destination)
    dry_run: bool = False
    clip: bool = False


def pack(outcome: Outcome, run_path: Path, path: Path, options: PackOptions) -> None:
    guard = options.destination.guard
    outcome.figures.tag = None
    options.candidate.reference.require_one()
    repository = find_work_tree(path)
    settings = settings_on_disk(repository, options.flags, run_path)
    if settings.evaluation.seed is None:
        options = replace(options, flags={**options.flags, "seed": str(_DEFAULT_SEED)})
        settings = settings.having({"evaluation.seed": _DEFAULT_SEED})
    outcome.steps.append(Step("seed", str(settings.evaluation.seed)))
    run = locate(run_path, any_file=bool(settings.submission.policy))
    run.protect(guard)
    outcome.figures.run = without_home(run.base.resolve())
    require_lfs(repository)
    require_committable(repository)
    require_game(settings, outcome, TrialOptions())
    target = target_of(settings)(repository, settings, options.destination)
    engine = choose_engine(settings, outcome.notes.append)

    with exclusive(repository) as scratch:
        claim_image_files(guard, repository, lean=settings.submission.lean)
        parts = gather_parts(outcome, run, repository, settings, options.candidate, scratch)
        checkpoint_folder = repository.root / parts.stripped.placement.folder
        claim_folder(guard, checkpoint_folder)
        with proving_private_files_unneeded(outcome, repository, run, parts.withheld, parts.reference):
            prepared = prepare(outcome, parts, engine)
            submission = _check(outcome, prepared, target, options)
            if outcome.ok:  # A build takes minutes, and could not change a verdict that is settled.
                training = Training(prepared.reference, saved_configuration(run, repository.root), prepared.unshrunk)
                trial = TrialOptions(clip=options.clip, scratch=scratch, training=training, may_recall=True)
                target.try_out(outcome, submission, engine, trial)
        candidate, commit = prepared.candidate, prepared.commit
        if not outcome.ok:
            return
        outcome.figures.commit, outcome.figures.changed = commit, commit != candidate.parent
        _remark_on_a_loss(outcome, repository, settings, commit)
        if not settings.submission.lean and _could_be_lean(submission):
            outcome.notes.append("With --lean, this policy ships without its framework, in a far smaller image.")
        if options.dry_run:
            outcome.headline = "Passed. This was a dry run, so nothing was committed or tagged."
            return

        candidate.require_unmoved()
        with replacing(guard, checkpoint_folder) as folder:
            shutil.copytree(prepared.stripped.folder, folder, dirs_exist_ok=True)
        with uninterrupted():
            target.publish(outcome, candidate, commit, prepared.subject)
            remember_origins(repository, prepared.carried.renewal.origins)
            forget_written(repository)
    target.deliver(outcome)


def _check(outcome: Outcome, prepared: Prepared, target: Target, options: PackOptions) -> Submission:
    with outcome.step("check") as step:
        repository = prepared.candidate.repository
        submission = open_submission(outcome, repository, CheckOptions(prepared.commit, flags=options.flags))
        submission.tag, submission.offline = target.name_for(prepared.commit), True
        submission.pushing = Push(options.destination.remote) if options.destination.remote else None
        apply_rules(outcome, submission)
        step.figure = figure(submission)
    return submission


def _could_be_lean(submission: Submission) -> bool:
    """As far as the settings and the entry's scripts tell."""
    settings, snapshot = submission.settings, submission.snapshot
    if (
        len(submission.needed) != 1
        or not submission.needed[0].trainer.exporter
        or (settings.submission.policy and not settings.policy.network)
    ):
        return False
    scripts = (path for path in snapshot.entries if path.count("/") < 2)
    return any(b"load_policy(" in source for _, source in snapshot.code(scripts))


def _remark_on_a_loss(outcome: Outcome, repository: Repository, settings: Settings, commit: str) -> None:
    last = next(reversed(read_submissions(repository, settings.submission.tag_prefix)), None)
    returns = outcome.figures.smoke.returns if outcome.figures.smoke else []
    if last and last.commit != commit and is_clearly_below(returns, last.returns):
        outcome.notes.append(
            f"This agent scores {statistics.fmean(returns):.1f}, clearly below the "
            f"{statistics.fmean(last.returns):.1f} of {last.tag}. "
            f"To make sure: {repository.printed_rlsubmit('compare', last.tag, commit[:12])}"
        )
