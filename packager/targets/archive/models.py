"""Finds the weights in an unpacked archive by their format, whoever made it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from packager.archives.reading import Listing
from packager.checkpoint.folder import Damaged, DiskFolder
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest, read_manifest
from packager.checkpoint.model import Format, Iteration
from packager.checkpoint.verify import against_manifest, damage, verify
from packager.proof.weights import Weights
from packager.repo.pointer import looks_like_pointer
from packager.results.errors import Unavailable
from packager.results.findings import Finding
from packager.system.paths import VENDOR
from packager.text.portable import encode_name
from packager.trainers import formats, recognise

_LEAST_BYTES = 1000
_NO_DATA = (".py", ".md", ".log", ".toml")
_OF_LIBRARIES = (".dist-info", ".egg-info")


def models_in(root: Path) -> Iterator[Weights]:
    taken: set[Path] = set()
    for path in _folders(root):
        place, folder = path.relative_to(root).as_posix().removeprefix("."), DiskFolder(path, 2)
        with contextlib.suppress(Damaged, Unavailable):
            for kind, iteration, manifest in _saves(folder):
                files = {path / name for name in iteration.weights}
                if files - taken and not iteration.missing and not any(map(_lists_paths, files)):
                    taken |= {path / name for name in iteration.files}
                    yield Weights(place, folder, kind, iteration, manifest, verify(folder, kind, iteration)).as_played()


def findings_of(models: Iterable[Weights], *, will_play: bool = False) -> Iterator[Finding]:
    """In an archive that the entrant made, a pickled class is her own affair, and only playing shows what is used."""
    for model in models:
        for finding in model.contents.findings:
            if model.manifest:
                yield replace(finding, path=model.name)
            elif finding.rule not in ("unsafe-pickle", "normaliser-missing"):
                yield replace(finding, path=model.name, severity="warning" if will_play else finding.severity)


def against_manifests(root: Path) -> Iterator[Finding]:
    """What would make the loader refuse a packed checkpoint."""
    for manifest_file in filter(Path.is_file, (path / MANIFEST_FILE for path in _folders(root))):
        folder = DiskFolder(manifest_file.parent)
        try:
            manifest = read_manifest(folder)
            found = list(against_manifest(folder, manifest, {})) if manifest else []
        except Damaged as error:
            found = [damage(folder, error)]
        except Unavailable as error:
            fix = "Run git lfs pull in the repository that it came from, and hand it in again."
            found = [Finding("lfs-object-missing", folder.where(error.name), "The file is only an LFS pointer.", fix)]
        yield from (replace(one, path=Path(str(one.path)).relative_to(root).as_posix()) for one in found)


def _lists_paths(path: Path) -> bool:
    """Python's own .pth files are short texts. So is an LFS pointer, which is a model that is missing."""
    is_short = path.suffix == ".pth" and 0 < path.stat().st_size < _LEAST_BYTES
    return is_short and path.read_bytes().isascii() and not looks_like_pointer(path.read_bytes())


def named_data(listing: Listing) -> list[str]:
    """Files that main.py or a neighbour names, and that may be weights of no known format."""
    code = b"\n".join(source for name, source in listing.sources.items() if "/" not in name)
    return [
        name
        for name, size in listing.sizes.items()
        if size >= _LEAST_BYTES
        and not name.endswith(_NO_DATA)
        and not name.startswith(f"{VENDOR}/")
        and re.search(rb"""["'/]%s["']""" % re.escape(encode_name(name.rpartition("/")[2])), code)
    ]


def _folders(path: Path) -> Iterator[Path]:
    """Without those of libraries, which have sample models of their own."""
    children = sorted(child for child in path.iterdir() if child.is_dir())
    libraries = {child.name.partition("-")[0] for child in children if child.name.endswith(_OF_LIBRARIES)}
    yield path
    for child in children:
        if child.name not in (VENDOR, "__MACOSX", *libraries):
            yield from _folders(child)


def _saves(folder: DiskFolder) -> Iterator[tuple[Format, Iteration, Manifest | None]]:
    manifest, found = read_manifest(folder) if MANIFEST_FILE in folder.sizes else None, recognise(folder)
    if manifest and manifest.format in formats() and formats()[manifest.format].is_loose:
        yield formats()[manifest.format], manifest.as_iteration(folder), manifest
        return
    if found and not found[0].is_loose:
        yield found[0], found[1][-1], manifest
    for kind in (kind for kind in formats().values() if kind.is_loose):
        names = {name for name in folder.sizes if "/" not in name}
        for iteration in kind.singly(folder, names) if kind.singly else kind.find(folder):
            yield from [(kind, iteration, None)] if iteration.files[0] in names else []
