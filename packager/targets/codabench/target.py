"""A submission as a zip, from which the organiser's program imports."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packager.archives.reading import Listing, unpack
from packager.archives.writing import write_zip
from packager.checkpoint.names import is_desktop_litter
from packager.engines.model import Engine
from packager.entry.project.scripts import OTHER_NAMES, SCRIPT
from packager.entry.scaffold.image import IMAGE_FILES
from packager.entry.scaffold.target_needs import Draft
from packager.proof.trying import TrialOptions, try_out
from packager.repo.snapshot import Snapshot
from packager.results.errors import UsageError
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Outcome
from packager.rules.submission import Submission
from packager.settings import Settings
from packager.system.paths import is_below
from packager.targets.archive.checking import not_at_the_root
from packager.targets.archive.target import ArchiveTarget
from packager.targets.codabench.trial import NO_INGESTION, importing_command, named_by, try_on_codabench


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
        if listing.packing != "zip":
            yield Finding(
                "archive-invalid", str(listing.path), "Codabench takes a zip.", "Zip the contents of the folder."
            )
        names = [name for name in listing.sizes if not is_desktop_litter(name)]
        tops = {name.partition("/")[0] for name in names}
        if settings.archive.function:
            module = settings.archive.function.partition(":")[0].replace(".", "/")
            wanted = [f"{module}.py", f"{module}/__init__.py"]
            if listing.sizes.keys().isdisjoint(wanted):
                yield not_at_the_root(listing, wanted)
        elif len(tops) == 1 and tops.isdisjoint(names) and f"{min(tops)}/__init__.py" not in names:
            yield not_at_the_root(listing, [names[0].partition("/")[2]])
        else:
            yield NotChecked("the module that the organiser imports", "name it with --function MODULE:FUNCTION")

    @staticmethod
    def smoke_flags(settings: Settings) -> tuple[str, ...]:
        return ("--function", settings.archive.function or "MODULE:FUNCTION")

    @staticmethod
    def try_file(outcome: Outcome, listing: Listing, settings: Settings, scratch: Path) -> None:
        if not (settings.archive.function or settings.evaluation.command):
            message = "rlsubmit does not know what the organiser imports."
            raise UsageError(message, "Give --function MODULE:FUNCTION, or --command.")
        try_on_codabench(outcome, listing, settings, scratch)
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
        script = OTHER_NAMES[SCRIPT] if OTHER_NAMES[SCRIPT] in submission.snapshot.entries else SCRIPT
        if not settings.evaluation.command:
            function = settings.archive.function or settings.submission.policy or "rlsubmit_eval:load_policy"
            settings = settings.having({"evaluation.command": importing_command(".", function, script)})
            outcome.add(NO_INGESTION)
        outcome.add(NotChecked("the organiser's image", "the entry's own stood in for it; give it the same packages"))
        needed = (
            *IMAGE_FILES,
            ".dockerignore",
            *settings.evaluation.stand_ins,
            *named_by(submission.settings.evaluation.command or [script]),
        )
        options = replace(options, alter=functools.partial(_as_unpacked, folder, needed))
        try_out(outcome, replace(submission, settings=settings), engine, options)

    def deliver(self, outcome: Outcome) -> None:
        outcome.notes.append(f"Upload {self.out} on the competition's page, under My Submissions.")


def _as_unpacked(unpacked: Path, needed: Sequence[str], snapshot: Snapshot, tree: Path) -> Snapshot:
    """Leaves the exported tree with the archive's files, and those that are `needed` to test it."""
    for name in snapshot.entries:
        if (unpacked / name).is_file():
            (unpacked / name).replace(tree / name)
        elif (tree / name).is_file() and not any(name == one or is_below(name, one) for one in needed):
            (tree / name).unlink()
    return replace(snapshot, entries={name: one for name, one in snapshot.entries.items() if (tree / name).exists()})
