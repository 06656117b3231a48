"""The steps that judge an archive, whether `pack` has just made it or anyone else did."""

from __future__ import annotations

import functools
from pathlib import Path

from packager.archives.reading import Listing, list_archive
from packager.results.errors import UsageError
from packager.results.figures import ArchiveFigures
from packager.results.outcome import Outcome
from packager.rules.opening import settings_in
from packager.settings import Flags, Settings, load_settings
from packager.targets.archive.rules import judge_listing
from packager.text.phrases import count
from packager.text.sizes import format_size


def settings_for_file(path: Path, settings_file: Path | None, flags: Flags) -> Settings:
    """Without a profile, a zip is taken for Codabench's, and anything else for Kaggle's."""
    if not path.is_file():
        raise UsageError(f"{path} is not a file.", "Check the path.")
    load = functools.partial(settings_in, settings_file) if settings_file else functools.partial(load_settings, None)
    settings = load(flags)
    if not settings.is_archive and not flags.get("profile"):
        settings = load({**flags, "profile": "codabench" if path.suffix == ".zip" else "kaggle"})
    if not settings.is_archive:
        raise UsageError(f"The profile {settings.profile} takes no archive.", "Give --profile kaggle or codabench.")
    return settings


def check_archive(outcome: Outcome, path: Path, settings: Settings) -> Listing:
    outcome.grades = settings.rules
    with outcome.step("archive") as step:
        listing, size = list_archive(path), path.stat().st_size
        outcome.figures.archive = ArchiveFigures(str(path), size, None)
        outcome.add(*judge_listing(listing, settings))
        step.figure = f"{count(len(listing.sizes), 'file')}, {format_size(size)}"
        if settings.max_archive:
            step.figure += f" of {format_size(settings.max_archive)}"
    return listing
