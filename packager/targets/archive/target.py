"""A submission as an archive. A commit and a tag remain the record of what was sent."""

from __future__ import annotations

import fnmatch
import functools
import re
import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packager.archives.reading import Listing
from packager.engines.model import Engine
from packager.entry.scaffold.target_needs import Draft
from packager.proof.trying import TrialOptions
from packager.repo.candidate import Candidate
from packager.repo.export import exported
from packager.repo.git import Repository
from packager.results.errors import UsageError
from packager.results.figures import ArchiveFigures
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Outcome, Step
from packager.rules.size import advice_to_shrink
from packager.rules.submission import Submission
from packager.settings import Settings
from packager.system.digests import digest_of
from packager.system.paths import is_below
from packager.targets.archive.checking import check_archive
from packager.targets.git.tag import GitTag
from packager.targets.model import Destination, Target

_NEVER_SENT = re.compile(r"(?:.*/)?\.git\w*(?:/.*|-ci\.yml)?|submission\.(?:zip|tar\.gz)")


class ArchiveTarget(Target):
    name: str
    """Of the archive, unless --archive gives another."""

    def __init__(self, repository: Repository, settings: Settings, destination: Destination) -> None:
        if destination.push:
            raise UsageError("rlsubmit never uploads an archive.", "Leave --push out. pack says how to upload it.")
        self.settings, self.is_trial = settings, destination.is_trial
        self.record = GitTag(repository, settings, destination)
        self.out = destination.archive or Path(repository.printed_path(self.name))
        self.made: Path | None = None
        ending = self.name.removeprefix("submission")
        if not self.out.name.endswith(ending) or not self.out.parent.is_dir():
            raise UsageError(f"The archive cannot go to {self.out}.", f"Give a {ending} file in a folder that exists.")
        self.guard = destination.guard
        if not self.is_trial:
            recorded = functools.partial(_is_recorded_by_a_tag, repository)
            self.guard.claim(self.out, recorded, "Move it away, give another --archive")

    @staticmethod
    def add_to_entry(draft: Draft) -> None:
        draft.scaffold.ignored += ["/submission.tar.gz", "/submission.zip"]

    @staticmethod
    @abstractmethod
    def judge_listing(listing: Listing, settings: Settings) -> Iterator[Finding | NotChecked]:
        """What the platform would refuse without playing."""

    @staticmethod
    @abstractmethod
    def foresee(listing: Listing, settings: Settings) -> Iterator[Finding | NotChecked]:
        """What playing would probably show, for a command that only reads."""

    @staticmethod
    @abstractmethod
    def smoke_flags(listing: Listing, settings: Settings) -> tuple[str, ...]:
        """What `smoke FILE` must be told."""

    @staticmethod
    @abstractmethod
    def try_file(outcome: Outcome, listing: Listing, settings: Settings, options: TrialOptions) -> None:
        """Plays an archive that came without an entry."""

    def name_for(self, commit: str) -> str:
        return self.record.name_for(commit)

    def make(self, submission: Submission, scratch: Path) -> Path:
        settings = submission.settings
        with exported(submission.snapshot, scratch) as tree:
            names = [
                name for name in submission.snapshot.entries if _is_sent(name, settings) and (tree / name).is_file()
            ]
            self.write(tree, {name: tree / name for name in names}, settings, scratch / self.name)
        return scratch / self.name

    def is_within_limits(self, submission: Submission, scratch: Path) -> bool:
        return super().is_within_limits(submission, scratch) and self._excess(self.make(submission, scratch)) <= 0

    def _excess(self, archive: Path) -> int:
        limit = self.settings.limits.archive
        return 0 if limit is None else archive.stat().st_size - limit

    def try_out(self, outcome: Outcome, submission: Submission, engine: Engine, options: TrialOptions) -> None:
        """The archive waits in `options.scratch`."""
        assert options.scratch
        self.made, settings = self.make(submission, options.scratch), submission.settings
        listing = check_archive(outcome, self.made, settings, will_play=True)
        outcome.figures.archive = None
        outcome.findings = [
            replace(one, path=self.name) if one.path == str(self.made) else one for one in outcome.findings
        ]
        advice = advice_to_shrink(submission, self._excess(self.made))
        outcome.findings = [
            replace(one, fix=advice + one.fix) if one.rule == "submission-too-large" and one.path == self.name else one
            for one in outcome.findings
        ]
        if outcome.ok:
            with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
                self.play(outcome, listing, submission, engine, replace(options, scratch=Path(scratch)))
        if not (outcome.ok or self.is_trial) and self.out.exists():
            outcome.notes.append(f"{self.out} is still that of an earlier pack.")

    @abstractmethod
    def write(self, tree: Path, files: dict[str, Path], settings: Settings, out: Path) -> None: ...

    @abstractmethod
    def play(
        self, outcome: Outcome, listing: Listing, submission: Submission, engine: Engine, options: TrialOptions
    ) -> None: ...

    def publish(self, outcome: Outcome, candidate: Candidate, commit: str, subject: str) -> None:
        assert self.made
        figures = ArchiveFigures(str(self.out), self.made.stat().st_size, digest_of(self.made))
        outcome.steps.append(Step("sha256", str(figures.sha256)))
        with self.guard.writing(self.out) as waiting:
            shutil.copyfile(self.made, waiting)
            self.record.publish(outcome, candidate, commit, subject)
        outcome.figures.archive = figures
        outcome.headline = f"Passed. Wrote {self.out}, which {outcome.figures.tag} records."


def _is_recorded_by_a_tag(repository: Repository, path: Path) -> bool:
    return f"sha256: {digest_of(path)}" in repository.text("for-each-ref", "--format=%(contents)", "refs/tags")


def _is_sent(name: str, settings: Settings) -> bool:
    patterns = (*settings.archive.exclude, *settings.evaluation.stand_ins)
    is_excluded = any(fnmatch.fnmatchcase(name, one) or is_below(name, one.rstrip("/")) for one in patterns)
    return not (is_excluded or _NEVER_SENT.fullmatch(name))
