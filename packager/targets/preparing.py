"""From a run to a candidate commit, which `pack` and `compare` then try."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packager.checkpoint.folder import DiskFolder
from packager.engines.model import Engine
from packager.entry.carrying import Carried, carry_for_pack
from packager.entry.placement import place
from packager.entry.project.model import Withheld
from packager.entry.reference.step import ReferenceOptions, reference_for_pack
from packager.entry.staging import Stripped, stage
from packager.entry.stripping import StripOptions, note_what_is_left, verified_choice, write_into
from packager.lean.export import Export
from packager.lean.exporting import export_step, exporter_for, lean_checkpoint
from packager.lean.shrinking import record_shrink, require_shrinkable, shrunk_forms
from packager.lean.switching import make_full, make_lean
from packager.play.reference import Reference
from packager.repo.candidate import Candidate
from packager.repo.git import Repository
from packager.repo.journal import require_finished_init
from packager.repo.snapshot import take_snapshot
from packager.results.errors import UsageError
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome
from packager.rules.submission import Submission
from packager.settings import DEFAULT_CHECKPOINT, SETTINGS_FILE, Flags, Settings, load_settings
from packager.settings.values import path as repository_path
from packager.system.paths import join, read_if_present
from packager.targets import target_of
from packager.targets.model import Destination
from packager.text.phrases import listing
from packager.text.sizes import format_size
from packager.trainers.runs.choose import Choice
from packager.trainers.runs.companions import with_companions
from packager.trainers.runs.locate import Run

_LEAST_COMPRESSED = 0.8
"""An archive makes weights no smaller than this share, unless most are zero."""


@dataclass(frozen=True)
class CandidateOptions:
    strip: StripOptions = field(default_factory=StripOptions)
    reference: ReferenceOptions = field(default_factory=ReferenceOptions)
    into: str | None = None
    """Which of an ensemble's checkpoint folders to fill."""
    everything: bool = False
    keep_copies: Sequence[str] = ()


@dataclass(frozen=True)
class Prepared:
    candidate: Candidate
    commit: str
    subject: str
    stripped: Stripped
    carried: Carried
    reference: Reference | NotChecked
    unshrunk: Mapping[str, Path] = field(default_factory=dict)
    """If the checkpoint was shrunk: its files as they were, by their paths in the entry."""


def settings_on_disk(repository: Repository, flags: Flags, run_path: Path) -> Settings:
    require_finished_init(repository)
    settings = load_settings(read_if_present(repository.root / SETTINGS_FILE), flags)
    if not any((repository.root / name).exists() for name in (SETTINGS_FILE, settings.submission.entrypoint)):
        fix = repository.printed_rlsubmit("init", str(run_path))
        raise UsageError(f"{repository.root} is not a submission repository yet.", fix)
    return settings


@dataclass(frozen=True)
class Parts:
    """What a candidate is made of."""

    repository: Repository
    settings: Settings
    stripped: Stripped
    carried: Carried
    reference: Reference | NotChecked
    everything: bool

    @property
    def withheld(self) -> Mapping[str, Withheld]:
        return self.carried.renewal.origins.withheld

    def staged(self, outcome: Outcome) -> Candidate:
        candidate = Candidate(self.repository, Path(tempfile.mkdtemp(dir=self.stripped.folder.parent)))
        stage(outcome, candidate, self.stripped, self.carried, self.settings, everything=self.everything)
        return candidate

    def export(self, outcome: Outcome, engine: Engine, *, for_entry: bool) -> Export:
        full = self.staged(Outcome(outcome.command))
        make_full(full)
        traced = for_entry and isinstance(self.reference, NotChecked)
        settings = self.settings.having(
            {"evaluation.engine": engine.name, "archive.opponent": None, "archive.max_steps": None}
        )
        game = functools.partial(target_of(settings).stand_in_game, outcome, settings)
        return export_step(
            outcome, full, self.stripped, self.settings, engine, game, for_entry=for_entry, traced=traced
        )


def gather_parts(
    outcome: Outcome, run: Run, repository: Repository, settings: Settings, options: CandidateOptions, scratch: Path
) -> Parts:
    """Changes nothing outside of `scratch`."""
    outcome.grades = settings.rules
    choice, stripped = _strip(outcome, run, repository, settings, options, scratch / "checkpoint")
    if settings.submission.lean:
        exporter_for(stripped, repository.root)  # What cannot be exported is refused before anything is played.
    if settings.submission.shrink != "none":
        require_shrinkable(stripped, repository.root)
    # The reference comes first, since playing it shows which of the project's files are needed.
    reference, observed = reference_for_pack(outcome, repository, choice, settings, options.reference)
    folder = stripped.placement.folder
    carried = carry_for_pack(outcome, repository, choice, settings, observed, folder, options.keep_copies)
    stripped = replace(stripped, manifest=with_companions(stripped.folder, stripped.manifest, carried.companions))
    if observed is None and settings.submission.policy:
        note_what_is_left(outcome, choice, stripped.manifest)
    return Parts(repository, settings, stripped, carried, reference, options.everything)


def prepare(outcome: Outcome, parts: Parts, engine: Engine) -> Prepared:
    """Changes nothing in the repository but git's objects."""
    settings, whole, export = parts.settings, parts.stripped, None
    if settings.submission.lean:
        export = parts.export(outcome, engine, for_entry=True)
        whole = lean_checkpoint(parts.stripped, export, parts.stripped.folder.with_name("lean"))
        if export.reference and isinstance(parts.reference, NotChecked):
            parts = replace(parts, reference=export.reference)
    committed, fits = functools.partial(_committed, parts, export), functools.partial(_fits, parts, export)

    asked = settings.submission.shrink
    if asked == "none" or (asked == "fit" and fits(whole)):
        outcome.notes += ["The weights meet the limits as they are, so they were not shrunk."] if asked == "fit" else []
        return committed(whole, outcome)
    with outcome.step("shrink") as step:
        for precision, shrunk in shrunk_forms(parts.stripped, export, asked):
            step.figure = f"{format_size(whole.size)} -> {format_size(shrunk.size)}, as {precision}"
            if asked != "fit" or fits(shrunk):
                break
    outcome.figures.note_shrinking(precision=precision)
    files = {join(whole.placement.folder, name): whole.folder / name for name in DiskFolder(whole.folder).sizes}
    return replace(committed(shrunk, outcome), unshrunk=files)


def _committed(parts: Parts, export: Export | None, stripped: Stripped, outcome: Outcome) -> Prepared:
    """`stripped` takes the place of the checkpoint that the parts have."""
    subject = f"{parts.stripped.manifest.format} iteration {parts.stripped.manifest.iteration}"
    candidate = replace(parts, stripped=stripped).staged(outcome)
    if export:
        assert export.needs
        make_lean(candidate, export.needs, parts.settings)
    else:
        make_full(candidate)
    record_shrink(candidate, parts.settings)
    return Prepared(candidate, candidate.commit(f"Pack {subject}\n"), subject, stripped, parts.carried, parts.reference)


def _fits(parts: Parts, export: Export | None, stripped: Stripped) -> bool:
    repository, settings = parts.repository, parts.settings
    limits = [one for one in (settings.limits.archive, settings.limits.submission) if one is not None]
    if any(stripped.size * _LEAST_COMPRESSED > limit for limit in limits):
        return False
    submission = Submission(
        take_snapshot(repository, _committed(parts, export, stripped, Outcome("pack")).commit), settings
    )
    target = target_of(settings)(repository, settings, Destination(is_trial=True))
    return target.is_within_limits(submission, stripped.folder.parent)


def _strip(
    outcome: Outcome, run: Run, repository: Repository, settings: Settings, options: CandidateOptions, folder: Path
) -> tuple[Choice, Stripped]:
    paths = settings.checkpoint.paths or (DEFAULT_CHECKPOINT,)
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
        choice = verified_choice(outcome, run, options.strip)
        manifest = write_into(outcome, step, choice, options.strip, folder)
    return choice, Stripped(
        folder, manifest, placement, tuple(placement.folder if p == preferred else p for p in paths)
    )
