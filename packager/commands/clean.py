"""`clean`: lists and removes what rlsubmit keeps between runs, and nothing else."""

from __future__ import annotations

import contextlib
import functools
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packager.engines import containers
from packager.images.build import IMAGE_LABEL, IMAGE_PREFIX, unpacked_size
from packager.images.connection import connect, engine_errors
from packager.results.errors import MachineError
from packager.results.figures import KeptItem
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome
from packager.system.cache import CACHES, ENVIRONMENTS
from packager.system.log import logs_folder
from packager.text.phrases import count
from packager.text.sizes import format_size


@dataclass(frozen=True)
class Kept:
    kind: str
    name: str
    size: int
    old: bool
    """False for the newest of its kind, which makes the next `pack` fast."""
    remove: Callable[[], object]


def clean(outcome: Outcome, *, everything: bool, confirm: Callable[[str], bool]) -> None:
    items = list(_on_disk())
    try:
        with engine_errors():
            items += kept_in_engine()
    except MachineError as error:
        outcome.add(NotChecked("images", error.message))
    doomed = [item for item in items if item.old or everything]
    rows = [(item.kind, item.name, format_size(item.size), "old" if item.old else "newest") for item in items]
    listed = "\n".join("  ".join(row[:3]) for row, item in zip(rows, items, strict=True) if item in doomed)
    removed = []
    if doomed and confirm(f"{listed}\nRemove these?"):
        removed = [item for item in doomed if _remove(outcome, item)]
    rows = [(*row[:3], "removed" if item in removed else row[3]) for row, item in zip(rows, items, strict=True)]
    outcome.table = [("kind", "name", "size", "state"), *rows] if rows else []
    outcome.figures.items = [KeptItem(item.kind, item.name, item.size, item in removed) for item in items]
    outcome.headline = f"Removed {count(len(removed), 'item')}."
    if doomed and not removed:
        outcome.next_command = "rlsubmit clean --yes --all" if everything else "rlsubmit clean --yes"


def _remove(outcome: Outcome, item: Kept) -> bool:
    try:
        with engine_errors():
            item.remove()
    except MachineError as error:
        outcome.notes.append(f"{item.name} stays. {error.message}")
        return False
    return True


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):
            total += path.lstat().st_size
    return total


def _on_disk() -> Iterator[Kept]:
    for index, folder in enumerate(ENVIRONMENTS.items()):
        yield Kept("environment", str(folder), _size(folder), index > 0, functools.partial(shutil.rmtree, folder))
    for folder in filter(Path.is_dir, (cache.folder for cache in CACHES if cache is not ENVIRONMENTS)):
        yield Kept(folder.name, str(folder), _size(folder), False, functools.partial(shutil.rmtree, folder))
    if logs := list(logs_folder().glob("[0-9]*-*-*.log")):
        size = sum(log.stat().st_size for log in logs)
        yield Kept("logs", str(logs_folder()), size, False, lambda: list(map(Path.unlink, logs)))


def kept_in_engine() -> Iterator[Kept]:
    client = connect()
    for container in containers.abandoned(client):
        yield Kept("container", str(container.name), 0, True, functools.partial(containers.remove, container))
    seen = set()
    # An image built FROM one of ours inherits the label, so the name must be ours too.
    images = client.images.list(filters={"label": IMAGE_LABEL})
    for image in sorted(images, key=lambda image: image.attrs["Created"], reverse=True):
        for tag in (tag for tag in image.tags if tag.startswith(IMAGE_PREFIX)):
            entry = tag.rpartition(":")[0]
            yield Kept(
                "image", tag, unpacked_size(client, tag), entry in seen, functools.partial(client.images.remove, tag)
            )
            seen.add(entry)
