"""A submission as a .tar.gz with a main.py at its root."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from packager.archives.reading import Listing
from packager.archives.writing import write_tar
from packager.engines.model import Engine
from packager.entry.project.scripts import MAIN, OTHER_NAMES, SCRIPT, name_in, plays_the_entry
from packager.entry.scaffold.request import EntryOptions
from packager.entry.scaffold.target_needs import Draft
from packager.images.packages import FRAMEWORKS, LEAN_FILE, is_lean, lines_of
from packager.images.recipe import recipe_for
from packager.proof.trying import TrialOptions
from packager.results.errors import UsageError
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Outcome
from packager.rules.submission import Submission
from packager.settings import Settings
from packager.targets.archive.checking import not_at_the_root
from packager.targets.archive.target import ArchiveTarget
from packager.targets.kaggle import matches
from packager.targets.kaggle.loader_rules import foresee, judge_syntax
from packager.targets.kaggle.packages import on_kaggle
from packager.targets.kaggle.scaffold import HER_MAIN_IN_AN_ARCHIVE, add_kaggle
from packager.targets.kaggle.trial import recorded_game, try_on_kaggle
from packager.targets.kaggle.vendoring import vendored_files
from packager.targets.model import Games
from packager.text.package_names import library_name
from packager.text.quoting import command

_ONLY_FOR_THE_IMAGE = re.compile(r"run\.sh|requirements[\w-]*\.txt|apt\.txt|\.dockerignore|Dockerfile(?:\.full)?")
_OLD_PYTHONS = ("3.6", "3.7", "3.8")
_RUNTIME_FOR_NUMPY_2 = "onnxruntime==1.23.2"
"""Those that an entry on an old Python has do not work with Kaggle's NumPy."""


class Kaggle(ArchiveTarget):
    name = "submission.tar.gz"
    games = Games(MAIN, matches.referee, matches.player)
    own_libraries = ("kaggle-environments",)  # It requires 1.7 GB that its games do without.

    @staticmethod
    def settings_for_init(settings: Settings, options: EntryOptions) -> Settings:
        return settings.having({"archive.game": settings.archive.game or options.environment})

    @staticmethod
    def add_to_entry(draft: Draft) -> None:
        ArchiveTarget.add_to_entry(draft)
        add_kaggle(draft)

    @staticmethod
    def judge_listing(listing: Listing, settings: Settings) -> Iterator[Finding | NotChecked]:
        path = str(listing.path)
        if listing.packing == "tar":
            yield Finding(
                "archive-invalid",
                path,
                "The file is a tar without gzip, which Kaggle cannot unpack.",
                "Make it with tar -czf.",
            )
        elif listing.packing == "zip" and path.endswith("gz"):
            yield Finding(
                "archive-invalid", path, "The file is a zip under the name of a tar.", "Make it with tar -czf."
            )
        elif listing.packing == "zip":
            yield NotChecked("that Kaggle takes a zip", "its simulation competitions ask for a .tar.gz or a main.py")
        if MAIN not in listing.sizes:
            yield not_at_the_root(listing, [MAIN])
        elif MAIN in listing.sources:
            yield from judge_syntax(listing.sources[MAIN])

    @staticmethod
    def foresee(listing: Listing, settings: Settings) -> Iterator[Finding | NotChecked]:
        if MAIN in listing.sources:
            yield from foresee(listing.sources)
        elif MAIN in listing.sizes:
            yield NotChecked(MAIN, "it is too large to be read")

    @staticmethod
    def stand_in_game(outcome: Outcome, settings: Settings, scratch: Path, observations: int) -> dict[str, object]:
        return recorded_game(outcome, settings, scratch, observations)

    @staticmethod
    def smoke_flags(listing: Listing, settings: Settings) -> tuple[str, ...]:
        return ("--environment", settings.archive.game or "GAME")

    @staticmethod
    def try_file(outcome: Outcome, listing: Listing, settings: Settings, options: TrialOptions) -> None:
        try_on_kaggle(outcome, listing, settings, options)
        outcome.headline = "Passed: the archive " + ("answers the episode." if options.episode else "plays.")

    def write(self, tree: Path, files: dict[str, Path], settings: Settings, out: Path) -> None:
        there, lean = on_kaggle(settings), lines_of(tree, LEAN_FILE) if is_lean(tree) else ()
        pins = {line.library: line.text for line in lean if line.library not in there}
        if "onnxruntime" in pins and recipe_for(tree, settings).python in _OLD_PYTHONS:
            pins["onnxruntime"] = _RUNTIME_FOR_NUMPY_2
        pins |= {library_name(text.partition("==")[0]): text for text in settings.archive.vendor}
        if is_lean(tree):
            pins = {name: text for name, text in pins.items() if name not in FRAMEWORKS.values()}
        files = {name: path for name, path in files.items() if not _ONLY_FOR_THE_IMAGE.fullmatch(name)}
        if plays_the_entry(tree / name_in(tree, SCRIPT)):
            files.pop(name_in(tree, SCRIPT), None)
        write_tar(vendored_files(list(pins.values()), settings) | _with_our_main(files), out)

    def play(
        self, outcome: Outcome, listing: Listing, submission: Submission, engine: Engine, options: TrialOptions
    ) -> None:
        try_on_kaggle(outcome, listing, submission.settings.having({"evaluation.engine": engine.name}), options)

    def deliver(self, outcome: Outcome) -> None:
        competition = self.settings.archive.competition or str(self.settings.archive.game).replace("_", "-")
        outcome.next_command = command(
            "kaggle", "competitions", "submit", competition, "-f", self.out, "-m", str(outcome.figures.tag)
        )


def _with_our_main(files: dict[str, Path]) -> dict[str, Path]:
    if OTHER_NAMES[MAIN] not in files:
        return files
    if MAIN in files and HER_MAIN_IN_AN_ARCHIVE in files:
        raise UsageError(f"The archive needs the name {HER_MAIN_IN_AN_ARCHIVE} for your {MAIN}.", "Rename that file.")
    renamed = {OTHER_NAMES[MAIN]: MAIN, MAIN: HER_MAIN_IN_AN_ARCHIVE}
    return {renamed.get(name, name): path for name, path in files.items()}
