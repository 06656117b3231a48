"""A submission as an archive, for Kaggle or Codabench. A commit and a tag remain the record of what was sent."""

from __future__ import annotations

import fnmatch
import functools
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packager.archives.reading import Listing, unpack
from packager.archives.writing import write_tar, write_zip
from packager.engines.model import Engine
from packager.entry.project.scripts import HER_MAIN_IN_AN_ARCHIVE, MAIN, OTHER_NAMES, SCRIPT, name_in, plays_the_entry
from packager.entry.scaffold.image import IMAGE_FILES
from packager.images.packages import FRAMEWORKS, LEAN_FILE, is_lean, lines_of
from packager.proof.trying import TrialOptions, try_out
from packager.repo.candidate import Candidate
from packager.repo.export import exported
from packager.repo.git import Repository
from packager.repo.snapshot import Snapshot
from packager.results.errors import UsageError
from packager.results.figures import ArchiveFigures
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome, Step
from packager.rules.submission import Submission
from packager.settings import Settings
from packager.system.digests import digest_of, file_sha256
from packager.system.paths import is_below
from packager.targets.archive.checking import check_archive
from packager.targets.codabench.trial import NO_INGESTION, importing_command, named_by
from packager.targets.git.tag import GitTag
from packager.targets.kaggle.trial import try_on_kaggle
from packager.targets.kaggle.vendoring import on_kaggle, vendored_files
from packager.targets.model import Destination
from packager.text.package_names import library_name
from packager.text.quoting import command

_NEVER_SENT = re.compile(r"(?:.*/)?\.git\w*(?:/.*|-ci\.yml)?|submission\.(?:zip|tar\.gz)")
_ONLY_FOR_THE_IMAGE = re.compile(r"run\.sh|requirements[\w-]*\.txt|apt\.txt|\.dockerignore|Dockerfile(?:\.full)?")


class _Archive:
    name: str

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

    def name_for(self, commit: str) -> str:
        return self.record.name_for(commit)

    def try_out(self, outcome: Outcome, submission: Submission, engine: Engine, options: TrialOptions) -> None:
        """The archive waits in `options.scratch`."""
        assert options.scratch
        self.made, settings = options.scratch / self.name, submission.settings
        with exported(submission.snapshot, options.scratch) as tree:
            names = [
                name for name in submission.snapshot.entries if _is_sent(name, settings) and (tree / name).is_file()
            ]
            self.write(tree, {name: tree / name for name in names}, settings, self.made)
        listing = check_archive(outcome, self.made, settings)
        outcome.figures.archive = None
        outcome.findings = [
            replace(one, path=self.name) if one.path == str(self.made) else one for one in outcome.findings
        ]
        if outcome.ok:
            with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
                self.play(outcome, listing, submission, engine, replace(options, scratch=Path(scratch)))
        if not (outcome.ok or self.is_trial) and self.out.exists():
            outcome.notes.append(f"{self.out} is still that of an earlier pack.")

    def write(self, tree: Path, files: dict[str, Path], settings: Settings, out: Path) -> None:
        raise NotImplementedError

    def play(
        self, outcome: Outcome, listing: Listing, submission: Submission, engine: Engine, options: TrialOptions
    ) -> None:
        raise NotImplementedError

    def publish(self, outcome: Outcome, candidate: Candidate, commit: str, subject: str) -> None:
        assert self.made
        with self.made.open("rb") as file:
            figures = ArchiveFigures(str(self.out), self.made.stat().st_size, file_sha256(file))
        outcome.steps.append(Step("sha256", str(figures.sha256)))
        with self.guard.writing(self.out) as waiting:
            shutil.copyfile(self.made, waiting)
            self.record.publish(outcome, candidate, commit, subject)
        outcome.figures.archive = figures
        outcome.headline = f"Passed. Wrote {self.out}, which {outcome.figures.tag} records."


def _is_recorded_by_a_tag(repository: Repository, path: Path) -> bool:
    return f"sha256: {digest_of(path)}" in repository.text("for-each-ref", "--format=%(contents)", "refs/tags")


def _is_sent(name: str, settings: Settings) -> bool:
    patterns = (*settings.excluded, *settings.stand_ins)
    is_excluded = any(fnmatch.fnmatchcase(name, one) or is_below(name, one.rstrip("/")) for one in patterns)
    return not (is_excluded or _NEVER_SENT.fullmatch(name))


def _with_our_main(files: dict[str, Path]) -> dict[str, Path]:
    if OTHER_NAMES[MAIN] not in files:
        return files
    if MAIN in files and HER_MAIN_IN_AN_ARCHIVE in files:
        raise UsageError(f"The archive needs the name {HER_MAIN_IN_AN_ARCHIVE} for your {MAIN}.", "Rename that file.")
    renamed = {OTHER_NAMES[MAIN]: MAIN, MAIN: HER_MAIN_IN_AN_ARCHIVE}
    return {renamed.get(name, name): path for name, path in files.items()}


class Kaggle(_Archive):
    name = "submission.tar.gz"

    def write(self, tree: Path, files: dict[str, Path], settings: Settings, out: Path) -> None:
        there, lean = on_kaggle(settings), lines_of(tree, LEAN_FILE) if is_lean(tree) else ()
        pins = {line.library: line.text for line in lean if line.library not in there}
        pins |= {library_name(text.partition("==")[0]): text for text in settings.vendored}
        if is_lean(tree):
            pins = {name: text for name, text in pins.items() if name not in FRAMEWORKS.values()}
        files = {name: path for name, path in files.items() if not _ONLY_FOR_THE_IMAGE.fullmatch(name)}
        if plays_the_entry(tree / name_in(tree, SCRIPT)):
            files.pop(name_in(tree, SCRIPT), None)
        write_tar(vendored_files(list(pins.values()), settings) | _with_our_main(files), out)

    def play(
        self, outcome: Outcome, listing: Listing, submission: Submission, engine: Engine, options: TrialOptions
    ) -> None:
        assert options.scratch
        try_on_kaggle(outcome, listing, submission.settings, engine.name, options.scratch, options.reference)

    def deliver(self, outcome: Outcome) -> None:
        competition = self.settings.competition or str(self.settings.game).replace("_", "-")
        outcome.next_command = command(
            "kaggle", "competitions", "submit", competition, "-f", self.out, "-m", str(outcome.figures.tag)
        )


def _as_unpacked(unpacked: Path, needed: Sequence[str], snapshot: Snapshot, tree: Path) -> Snapshot:
    """Leaves the exported tree with the archive's files, and those that are `needed` to test it."""
    for name in snapshot.entries:
        if (unpacked / name).is_file():
            (unpacked / name).replace(tree / name)
        elif (tree / name).is_file() and not any(name == one or is_below(name, one) for one in needed):
            (tree / name).unlink()
    return replace(snapshot, entries={name: one for name, one in snapshot.entries.items() if (tree / name).exists()})


class Codabench(_Archive):
    name = "submission.zip"

    def write(self, tree: Path, files: dict[str, Path], settings: Settings, out: Path) -> None:
        write_zip(files, out)

    def play(
        self, outcome: Outcome, listing: Listing, submission: Submission, engine: Engine, options: TrialOptions
    ) -> None:
        """In the entry's image, where the unpacked zip takes the place of the commit's files."""
        assert options.scratch
        settings, folder = submission.settings, options.scratch / "unpacked"
        unpack(listing, folder)
        script = OTHER_NAMES[SCRIPT] if OTHER_NAMES[SCRIPT] in submission.snapshot.entries else SCRIPT
        if not settings.command:
            function = settings.imported_function or settings.policy or "rlsubmit_eval:load_policy"
            settings = replace(settings, command=importing_command(".", function, script))
            outcome.add(NO_INGESTION)
        outcome.add(NotChecked("the organiser's image", "the entry's own stood in for it; give it the same packages"))
        needed = (
            *IMAGE_FILES,
            ".dockerignore",
            *settings.stand_ins,
            *named_by(submission.settings.command or [script]),
        )
        options = replace(options, alter=functools.partial(_as_unpacked, folder, needed))
        try_out(outcome, replace(submission, settings=settings), engine, options)

    def deliver(self, outcome: Outcome) -> None:
        outcome.notes.append(f"Upload {self.out} on the competition's page, under My Submissions.")
