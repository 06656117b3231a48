"""From a run to a candidate commit, which `pack` and `compare` then try."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packager.checkpoint.choose import Choice
from packager.checkpoint.locate import Run
from packager.evaluation.reference.model import Reference
from packager.repo.candidate import Candidate
from packager.repo.git import Repository
from packager.results.errors import UsageError
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome
from packager.settings import DEFAULT_CHECKPOINT, SETTINGS_FILE, Flags, Settings, load_settings
from packager.settings.values import path as repository_path
from packager.submission.carrying import Carried, carry_for_pack
from packager.submission.placement import place
from packager.submission.reference import ReferenceOptions, reference_for_pack
from packager.submission.staging import Stripped, stage
from packager.submission.stripping import StripOptions, verified_choice, write_into
from packager.system.paths import read_if_present
from packager.text.phrases import listing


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
    stripped: Stripped
    carried: Carried
    reference: Reference | NotChecked

    @property
    def subject(self) -> str:
        return _subject(self.stripped)


def _subject(stripped: Stripped) -> str:
    return f"{stripped.manifest.format} iteration {stripped.manifest.iteration}"


def settings_on_disk(repository: Repository, flags: Flags, run_path: Path) -> Settings:
    settings = load_settings(read_if_present(repository.root / SETTINGS_FILE), flags)
    if not any((repository.root / name).exists() for name in (SETTINGS_FILE, settings.entrypoint)):
        fix = repository.printed_rlsubmit("init", str(run_path))
        raise UsageError(f"{repository.root} is not a submission repository yet.", fix)
    return settings


def prepare(
    outcome: Outcome, run: Run, repository: Repository, settings: Settings, options: CandidateOptions, scratch: Path
) -> Prepared:
    """Changes nothing outside of `scratch` but git's objects."""
    choice, stripped = _strip(outcome, run, repository, settings, options, scratch / "checkpoint")
    # The reference comes first, since playing it shows which of the project's files are needed.
    reference, observed = reference_for_pack(outcome, repository, choice, settings, options.reference)
    carried = carry_for_pack(outcome, repository, choice, settings, observed, options.keep_copies)
    outcome.progress("check")
    candidate = Candidate(repository, scratch)
    stage(outcome, candidate, stripped, carried, settings, everything=options.everything)
    return Prepared(candidate, candidate.commit(f"Pack {_subject(stripped)}\n"), stripped, carried, reference)


def _strip(
    outcome: Outcome, run: Run, repository: Repository, settings: Settings, options: CandidateOptions, folder: Path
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
