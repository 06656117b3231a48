"""The steps that leave private files out of an entry, and that stop `pack` if the entry needs one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from packager.entry.project.copies import Origins
from packager.entry.project.model import Project, Withheld
from packager.entry.project.private import private_files, withhold_private_files
from packager.entry.project.training_side import TrainingSide
from packager.entry.scaffold.image import image_sources
from packager.play.reference import Reference
from packager.repo.git import Repository
from packager.repo.written import written_files
from packager.results.errors import SubmissionError
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Outcome
from packager.text.quoting import command
from packager.trainers.runs.choose import Choice
from packager.trainers.runs.locate import Run

_RULE = "private-file-needed"
_MAY_BE_FOR_LACK_OF_A_FILE = {
    "agent-crashed",
    "agent-not-restored",
    "behaviour-differs",
    "build-failed",
    "entrypoint-missing",
    "environment-differs",
    "export-differs",
    "policy-not-used",
    "spec-mismatch",
    "weights-mismatch",
}
_UNPROVED = "Nothing shows that the entry plays the same without it. With --python, pack would find that out."


def keep_private_files_out(
    project: Project, side: TrainingSide, root: Path, repository: Repository | None, choice: Choice, known: Origins
) -> None:
    """Of the project's files, and of the image's that she has not committed. A new entry has no repository yet."""
    tracked = set(repository.fields("ls-files", "-z")) if repository else set()
    withhold_private_files(project, side, root, choice, known, tracked)
    ours = {*(written_files(repository) if repository else ()), *known.files}
    project.withheld |= private_files({name: root / name for name in image_sources(root) - tracked - ours}, side)


def private_copies(repository: Repository, run: Run, project: Project, known: Origins) -> Iterator[Finding]:
    """The entry's copies of files that have become private since they were copied."""
    for name, one in project.withheld.items():
        if name in known.files:
            message = f"This is a copy of {one.path}, which is private: {one.why}."
            fix = f"Delete the copy with `{command('rm', repository.printed_path(name))}`. "
            yield Finding(_RULE, name, message, f"{fix}Or go on handing it in: {_including(repository, run, one)}")


@contextmanager
def proving_private_files_unneeded(
    outcome: Outcome,
    repository: Repository,
    run: Run,
    withheld: Mapping[str, Withheld],
    reference: Reference | NotChecked,
) -> Iterator[None]:
    """Around the test of an entry. Only playing as the reference does shows that it needs none of these files."""

    def needed(evidence: str) -> list[Finding]:
        findings = []
        for name, one in withheld.items():
            message = f"The entry may need this file, which was left out because {one.why}. {evidence}"
            fix = f"If everyone who gets the entry may read it: {_including(repository, run, one)}"
            findings.append(Finding(_RULE, name, message, fix))
        return findings

    if isinstance(reference, NotChecked):
        outcome.require(*needed(_UNPROVED))
    try:
        yield
    except SubmissionError as error:
        outcome.fail(error)
        raise
    finally:
        if any(one.severity == "error" and one.rule in _MAY_BE_FOR_LACK_OF_A_FILE for one in outcome.findings):
            outcome.add(*needed("The entry failed without it."))
    if outcome.ok and any(gap.what == "behaviour-differs" for gap in outcome.not_checked):
        outcome.add(*needed(_UNPROVED))


def _including(repository: Repository, run: Run, withheld: Withheld) -> str:
    return repository.printed_rlsubmit("init", str(run.base), "--include", withheld.path)
