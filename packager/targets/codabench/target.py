"""A submission as a zip, from which the organiser's program imports."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packager.archives.reading import Listing, unpack
from packager.archives.writing import write_zip
from packager.engines.model import Engine
from packager.entry.project.scripts import OTHER_NAMES, SCRIPT
from packager.entry.scaffold.image import IMAGE_FILES
from packager.entry.scaffold.target_needs import Draft
from packager.proof.trying import TrialOptions, try_out
from packager.repo.export import exported
from packager.repo.snapshot import FILE, Snapshot
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Outcome
from packager.rules.submission import Submission
from packager.settings import Settings
from packager.system.paths import is_below
from packager.targets.archive.target import ArchiveTarget
from packager.targets.codabench.rules import judge_layout, judge_metadata, judge_syntax, own_command, remedy_for
from packager.targets.codabench.trial import NO_INGESTION, try_on_codabench
from packager.targets.codabench.worker import Program, importing, ingestion_program


class Codabench(ArchiveTarget):
    name = "submission.zip"

    @staticmethod
    def add_to_entry(draft: Draft) -> None:
        ArchiveTarget.add_to_entry(draft)
        if not draft.settings.archive.function:
            to_do = "Name what the organiser's program imports from the zip: --function MODULE:FUNCTION"
            draft.scaffold.to_do.append(to_do)

    @staticmethod
    def judge_listing(listing: Listing, settings: Settings) -> Iterator[Finding | NotChecked]:
        yield from judge_layout(listing, settings)
        yield from judge_metadata(listing, settings)

    @staticmethod
    def foresee(listing: Listing, settings: Settings) -> Iterator[Finding | NotChecked]:
        return judge_syntax(listing, settings)

    @staticmethod
    def smoke_flags(listing: Listing, settings: Settings) -> tuple[str, ...]:
        function = settings.archive.function
        return () if own_command(listing) and not function else ("--function", function or "MODULE:FUNCTION")

    @staticmethod
    def try_file(outcome: Outcome, listing: Listing, settings: Settings, options: TrialOptions) -> None:
        assert options.scratch
        try_on_codabench(outcome, listing, settings, options.scratch)
        outcome.headline = "Passed, as far as it was tried."

    def write(self, tree: Path, files: dict[str, Path], settings: Settings, out: Path) -> None:
        write_zip(files, out)

    def play(
        self, outcome: Outcome, listing: Listing, submission: Submission, engine: Engine, options: TrialOptions
    ) -> None:
        """In the entry's image, where the unpacked zip takes the place of the commit's files."""
        assert options.scratch
        settings, folder = submission.settings, options.scratch / "unpacked"
        unpack(listing, folder)
        outcome.add(*judge_syntax(listing, settings))
        outcome.add(NotChecked("the organiser's image", "the entry's own stood in for it; give it the same packages"))
        script = OTHER_NAMES[SCRIPT] if OTHER_NAMES[SCRIPT] in submission.snapshot.entries else SCRIPT
        with exported(submission.snapshot, options.scratch) as tree:
            program = _program(outcome, listing, settings, tree, script)
        needed = (*IMAGE_FILES, ".dockerignore", script, *settings.evaluation.stand_ins, *program.files.values())
        settings = settings.having({"evaluation.command": program.started(".", ".", engine.name)})
        options = replace(options, alter=functools.partial(_as_unpacked, folder, needed, program.files.values()))
        try_out(outcome, replace(submission, settings=settings), engine, options)
        outcome.findings = [replace(one, fix=remedy_for(one.message, listing) or one.fix) for one in outcome.findings]

    def deliver(self, outcome: Outcome) -> None:
        outcome.notes.append(f"Upload {self.out} on the competition's page, under My Submissions.")


def _program(outcome: Outcome, listing: Listing, settings: Settings, tree: Path, script: str) -> Program:
    if settings.evaluation.command:
        return ingestion_program(settings.evaluation.command, tree, listing.sizes)
    outcome.add(NO_INGESTION)
    if own_command(listing) and not settings.archive.function:
        return Program(own_command(listing), {}, is_the_zip=True)
    if own_command(listing):
        outcome.add(NotChecked("the command in the zip's metadata", "`rlsubmit smoke` runs it, given the zip"))
    return importing(settings.archive.function or settings.submission.policy or "rlsubmit_eval:load_policy", script)


def _as_unpacked(
    unpacked: Path, needed: Sequence[str], of_the_program: Collection[str], snapshot: Snapshot, tree: Path
) -> Snapshot:
    """Leaves the exported tree with the archive's files, and those that are `needed` to test it."""
    entries = dict(snapshot.entries)
    for name, entry in snapshot.entries.items():
        if (unpacked / name).is_file() and name not in of_the_program:
            (unpacked / name).replace(tree / name)
            entries[name] = entry._replace(mode=FILE)
        elif (tree / name).is_file() and not any(name == one or is_below(name, one) for one in needed):
            (tree / name).unlink()
            del entries[name]
    if (tree / "Dockerfile").is_file():
        _make_room_for_the_worker(tree / "Dockerfile")
    return replace(snapshot, entries=entries)


def _make_room_for_the_worker(dockerfile: Path) -> None:
    text = dockerfile.read_bytes()
    last_stage = re.split(rb"(?im)^\s*FROM\s", text)[-1]
    users = re.findall(rb"(?im)^\s*USER\s.*$", last_stage)
    dockerfile.write_bytes(b"\n".join([text, b"USER root", b"RUN mkdir -p /app && chmod 1777 /app", *users[-1:], b""]))
