"""The steps that judge an archive, whether `pack` has just made it or anyone else did."""

from __future__ import annotations

import functools
import heapq
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

from packager.archives.reading import Listing, list_archive
from packager.results.errors import UsageError
from packager.results.figures import ArchiveFigures
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Outcome
from packager.rules.opening import settings_in
from packager.settings import SETTINGS_FILE, Flags, Settings, load_settings
from packager.targets import PROFILES_OF_FILES, target_of
from packager.text.phrases import count
from packager.text.phrases import listing as listed
from packager.text.quoting import command
from packager.text.sizes import format_size

if TYPE_CHECKING:
    from packager.targets.archive.target import ArchiveTarget

_LARGEST_SHOWN = 5


def settings_for_file(path: Path, settings_file: Path | None, flags: Flags) -> Settings:
    if not path.is_file():
        raise UsageError(f"{path} is not a file.", "Check the path.")
    load = functools.partial(settings_in, settings_file) if settings_file else functools.partial(load_settings, None)
    settings = load(flags)
    if not settings.is_archive and not flags.get("profile"):
        settings = load({**flags, "profile": PROFILES_OF_FILES.get(path.suffix, PROFILES_OF_FILES[""])})
    if not settings.is_archive:
        raise UsageError(
            f"The profile {settings.profile} takes no archive.",
            f"Give --profile {' or '.join(sorted(PROFILES_OF_FILES.values()))}.",
        )
    return settings


def check_archive(outcome: Outcome, path: Path, settings: Settings, *, will_play: bool) -> Listing:
    outcome.grades = settings.rules
    with outcome.step("archive") as step:
        listing, size = list_archive(path), path.stat().st_size
        outcome.figures.archive = ArchiveFigures(str(path), size, None)
        outcome.add(*judge_listing(listing, settings, will_play=will_play))
        step.figure = f"{count(len(listing.sizes), 'file')}, {format_size(size)}"
        if settings.limits.archive:
            step.figure += f" of {format_size(settings.limits.archive)}"
    return listing


def judge_size(listing: Listing, settings: Settings) -> Iterator[Finding]:
    path, size = str(listing.path), listing.path.stat().st_size
    if settings.limits.archive is not None and size > settings.limits.archive:
        largest = heapq.nlargest(_LARGEST_SHOWN, listing.sizes, key=listing.sizes.__getitem__)
        limit = format_size(settings.limits.archive)
        message = f"The archive has {format_size(size)}, and the limit is {limit}. The largest files:"
        message += "".join(f"\n{format_size(listing.sizes[name]):>8}  {name}" for name in largest)
        fix = f"Leave some out. If the competition allows more, set limits.archive in {SETTINGS_FILE}."
        yield Finding("submission-too-large", path, message, fix)


def archive_target(settings: Settings) -> type[ArchiveTarget]:
    return cast("type[ArchiveTarget]", target_of(settings))


def judge_listing(listing: Listing, settings: Settings, *, will_play: bool = False) -> list[Finding | NotChecked]:
    target = archive_target(settings)
    foreseen = () if will_play else target.foresee(listing, settings)
    return [*judge_size(listing, settings), *target.judge_listing(listing, settings), *foreseen]


def not_at_the_root(listing: Listing, wanted: list[str]) -> Finding:
    inside = [(name[: -len(end) - 1], end) for name in listing.sizes for end in wanted if name.endswith(f"/{end}")]
    if not inside:
        message = f"The archive has no {wanted[0]}. It holds: {listed(listing.sizes) or 'nothing'}."
        return Finding("archive-invalid", str(listing.path), message, f"Put {wanted[0]} at its root.")
    folder, name = min(inside, key=lambda pair: len(pair[0]))
    fix = command("tar", "-czf", listing.path, "-C", folder, ".")
    if listing.packing == "zip":
        fix = f"Zip the contents of {folder}, and not the folder."
    message = f"{name} must be at its root, and is inside the wrapping folder {folder}."
    return Finding("archive-invalid", str(listing.path), message, fix)
