"""What `pack --shrink` commits. Once restored, it is a checkpoint of the format that it was made from."""

from __future__ import annotations

import functools
from dataclasses import replace

import packager.trainers
from packager.checkpoint import shrunk
from packager.checkpoint.folder import Damaged, Folder
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest, find_packed, read_manifest
from packager.checkpoint.model import Contents, Format, Iteration
from packager.text.templating import LOADER_PARTS
from packager.trainers import lean


def packed_iteration(folder: Folder, kind: Format, manifest: Manifest) -> Iteration:
    if kind.is_loose:
        return manifest.as_iteration(folder)
    found = next((one for one in kind.find(folder) if one.prefix == manifest.prefix), None)
    return replace(found, number=manifest.iteration) if found else manifest.as_iteration(folder)


def restored(folder: Folder, manifest: Manifest) -> tuple[shrunk.Restored, Format, Iteration, Manifest]:
    files = shrunk.Restored(folder, manifest)
    inner = read_manifest(files)
    kind = inner and inner.format != shrunk.NAME and packager.trainers.formats().get(inner.format)
    if not (inner and kind) or not inner.files.keys() <= files.sizes.keys():
        raise Damaged(manifest.prefix, "holds no whole checkpoint of a known format")
    return files, kind, packed_iteration(files, kind, inner), inner


def _read(folder: Folder, iteration: Iteration) -> Contents:
    manifest = read_manifest(folder)
    if manifest is None:
        raise Damaged(MANIFEST_FILE, "is absent")
    if absent := manifest.files.keys() - folder.sizes.keys():
        raise Damaged(min(absent), "is absent")
    files, kind, inner, _ = restored(folder, manifest)
    return kind.read(files, inner)


FORMAT = replace(
    lean.FORMAT,
    name=shrunk.NAME,
    title="weights that rlsubmit has shrunk",
    find=functools.partial(find_packed, shrunk.NAME),
    read=_read,
    write_altered=None,
)

TRAINER = replace(
    lean.TRAINER,
    name=shrunk.NAME,
    title="A shrunk entry",
    formats=(FORMAT,),
    loader=LOADER_PARTS / "shrunk.py",
    formats_with_policy=(FORMAT.name,),
)
