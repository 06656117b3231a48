"""Judges an archive's listing."""

from __future__ import annotations

import heapq
from collections.abc import Iterator

from packager.archives.reading import Listing
from packager.checkpoint.names import is_desktop_litter
from packager.results.findings import Finding, NotChecked
from packager.settings import SETTINGS_FILE, Settings
from packager.targets.kaggle.loader_rules import MAIN, judge_main
from packager.text.phrases import listing as listed
from packager.text.quoting import command
from packager.text.sizes import format_size

_LARGEST_SHOWN = 5


def judge_size(listing: Listing, settings: Settings) -> Iterator[Finding]:
    path, size = str(listing.path), listing.path.stat().st_size
    if settings.max_archive is not None and size > settings.max_archive:
        largest = heapq.nlargest(_LARGEST_SHOWN, listing.sizes, key=listing.sizes.__getitem__)
        message = (
            f"It has {format_size(size)}, and the limit is {format_size(settings.max_archive)}. The largest files:"
        )
        message += "".join(f"\n{format_size(listing.sizes[name]):>8}  {name}" for name in largest)
        fix = f"Leave some out. If the competition allows more, set limits.archive in {SETTINGS_FILE}."
        yield Finding("submission-too-large", path, message, fix)


def judge_listing(listing: Listing, settings: Settings) -> Iterator[Finding | NotChecked]:
    yield from judge_size(listing, settings)
    if settings.target == "kaggle":
        yield from _for_kaggle(listing)
    else:
        yield from _for_codabench(listing, settings)


def _for_kaggle(listing: Listing) -> Iterator[Finding | NotChecked]:
    path = str(listing.path)
    if listing.packing == "tar":
        yield Finding(
            "archive-invalid", path, "It is a tar without gzip, which Kaggle cannot unpack.", "Make it with tar -czf."
        )
    elif listing.packing == "zip" and path.endswith("gz"):
        yield Finding("archive-invalid", path, "It is a zip under the name of a tar.", "Make it with tar -czf.")
    elif listing.packing == "zip":
        yield NotChecked("that Kaggle takes a zip", "its simulation competitions ask for a .tar.gz or a main.py")
    if MAIN not in listing.sizes:
        yield _not_at_the_root(listing, [MAIN])
    elif MAIN in listing.sources:
        yield from judge_main(listing.sources)
    else:
        yield NotChecked(MAIN, "it is too large to be read")


def _for_codabench(listing: Listing, settings: Settings) -> Iterator[Finding | NotChecked]:
    if listing.packing != "zip":
        yield Finding("archive-invalid", str(listing.path), "Codabench takes a zip.", "Zip the contents of the folder.")
    names = [name for name in listing.sizes if not is_desktop_litter(name)]
    tops = {name.partition("/")[0] for name in names}
    if settings.imported_function:
        module = settings.imported_function.partition(":")[0].replace(".", "/")
        wanted = [f"{module}.py", f"{module}/__init__.py"]
        if listing.sizes.keys().isdisjoint(wanted):
            yield _not_at_the_root(listing, wanted)
    elif len(tops) == 1 and tops.isdisjoint(names) and f"{min(tops)}/__init__.py" not in names:
        yield _not_at_the_root(listing, [names[0].partition("/")[2]])
    else:
        yield NotChecked("the module that the organiser imports", "name it with --function MODULE:FUNCTION")


def _not_at_the_root(listing: Listing, wanted: list[str]) -> Finding:
    inside = [(name[: -len(end) - 1], end) for name in listing.sizes for end in wanted if name.endswith(f"/{end}")]
    if not inside:
        message = f"It has no {wanted[0]}. It holds: {listed(listing.sizes) or 'nothing'}."
        return Finding("archive-invalid", str(listing.path), message, f"Put {wanted[0]} at its root.")
    folder, name = min(inside, key=lambda pair: len(pair[0]))
    fix = command("tar", "-czf", listing.path, "-C", folder, ".")
    if listing.packing == "zip":
        fix = f"Zip the contents of {folder}, and not the folder."
    message = f"{name} must be at its root, and is inside the wrapping folder {folder}."
    return Finding("archive-invalid", str(listing.path), message, fix)
