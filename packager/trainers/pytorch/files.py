"""The `torch` format. Each file keeps its name and its keys."""

from __future__ import annotations

import contextlib
import functools
import pickle
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from packager.checkpoint.codecs.pickle_arrays import as_number
from packager.checkpoint.codecs.pickle_reader import Call
from packager.checkpoint.codecs.pickle_safety import judge_globals, modules_of
from packager.checkpoint.codecs.safetensors import read_safetensors, rewrite_safetensors
from packager.checkpoint.codecs.torch_file import TorchFile, is_torch_save, read_torch, write_torch
from packager.checkpoint.codecs.torch_tensors import mapping_of, walk
from packager.checkpoint.codecs.zip_archive import ZIP_MAGIC
from packager.checkpoint.digest import digest
from packager.checkpoint.folder import Folder, copy_files
from packager.checkpoint.manifest import sound_manifest
from packager.checkpoint.model import Alteration, Contents, Format, Iteration, Role, Tensor
from packager.checkpoint.names import is_desktop_litter
from packager.checkpoint.series import STEP_KEYS, Glance, Save, is_one_series, iterations_of, matrices
from packager.checkpoint.shards import INDEX_ENDINGS, saves_among
from packager.results.errors import Unavailable
from packager.results.findings import Finding
from packager.system.paths import is_below
from packager.trainers.pytorch.tensors import describe_tensors, may_be_infinite, views_in

_SAFETENSORS = ".safetensors"
ENDINGS = (".pt", ".pth", ".pth.tar", ".cleanrl_model", _SAFETENSORS)
_SHARED_ENDINGS = (".ckpt", ".chkpt", ".bin", ".tar", ".pkl", ".model", ".torch", ".th", ".dat", ".zip", "")
"""Other kinds of file have these too."""
_MOST_SNIFFED = 2000
_STATISTICS = re.compile(r"normali[sz]er|scaler|(?<![a-z])(?:rms|stats|norm)(?![a-z])", re.IGNORECASE)
_OPTIMIZER_KEYS = frozenset({"state", "param_groups"})
_SCHEDULER_KEYS = (
    frozenset({"last_epoch", "_last_lr"}),
    frozenset({"last_epoch", "base_lrs"}),
    frozenset({"_growth_tracker"}),
)


def _saves(folder: Folder, also: Collection[str] = ()) -> list[Save]:
    """Those in `also` are taken whatever their ending."""
    names = [name for name in folder.sizes if "/" not in name and not is_desktop_litter(name)]
    unsure = [name for name in names if Path(name).suffix in _SHARED_ENDINGS and not name.endswith(ENDINGS)]
    sniffed = {name for name in (*unsure[-_MOST_SNIFFED:], *also) if name in names and _is_torch_save(folder, name)}
    names = [name for name in names if name in sniffed or (name.endswith(ENDINGS) and not _is_other(folder, name))]
    names = [name for name in names if name in also or not _STATISTICS.search(name)] or names
    return saves_among(folder, names, functools.partial(_glance, folder))


def _find(folder: Folder) -> list[Iteration]:
    """Files that have joined a packed checkpoint are iterations of their own."""
    manifest, saves = sound_manifest(folder), _saves(folder)
    if manifest is None or manifest.format != FORMAT.name:
        return iterations_of([one for one in saves if not (manifest and one.files[0] in manifest.companions)])
    others = iterations_of([one for one in saves if one.files[0] not in manifest.files])
    packed = replace(manifest.as_iteration(folder), series=others[0].series if others else "")
    return sorted([*others, packed], key=lambda one: one.number)


def _is_torch_save(folder: Folder, name: str) -> bool:
    with contextlib.suppress(Unavailable, OSError), folder.open(name) as file:
        return bool(is_torch_save(file))
    return False


def _is_other(folder: Folder, name: str) -> bool:
    """TorchScript and plain pickles have the same endings, and CleanRL's JAX scripts write msgpack under its own."""
    with contextlib.suppress(Unavailable, FileNotFoundError), folder.open(name) as file:
        may_be = file.read(len(ZIP_MAGIC)).startswith((ZIP_MAGIC, pickle.PROTO)) or name.endswith(".cleanrl_model")
        file.seek(0)
        return may_be and not name.endswith(_SAFETENSORS) and is_torch_save(file) is False
    return False


def _singly(folder: Folder, also: Collection[str]) -> list[Iteration]:
    return [one.as_iteration() for one in _saves(folder, also)]


def _glance(folder: Folder, name: str) -> Glance:
    if name.endswith(_SAFETENSORS):
        with folder.open(name) as file:
            return Glance(matrices((one.name, one.shape) for one in read_safetensors(file, name)))
    with _opened(folder, name) as read:
        parts, items = _training_parts(read), mapping_of(read.pickle.value) or {}
        shapes = [(path, one.shape) for path, one in views_in(read) if not any(is_below(path, p) for p in parts)]
    steps = (as_number(items.get(key)) for key in STEP_KEYS)
    step = next((int(one) for one in steps if one is not None and 0 <= one < 2**63), None)
    # One save may hold the network alone, and another hold it under a key.
    return Glance(matrices((path.rpartition("/")[2], shape) for path, shape in shapes), step)


def _weights_of(iteration: Iteration) -> Iterator[tuple[str, str]]:
    """Each file of tensors, with what stands before their names."""
    for name in iteration.files:
        if not name.endswith(INDEX_ENDINGS):
            yield name, f"{name}/" if len(iteration.files) > 1 else ""


@contextlib.contextmanager
def _opened(folder: Folder, name: str) -> Iterator[TorchFile]:
    with folder.open(name) as file, contextlib.ExitStack() as cleanup:
        yield read_torch(file, name, cleanup)


def _training_parts(read: TorchFile) -> dict[str, dict[Any, Any]]:
    """The state of each optimizer, scheduler and gradient scaler, by its path. They are known by their keys."""
    parts: dict[str, dict[Any, Any]] = {}
    for path, value in walk(read.pickle.value, read.name):
        items = mapping_of(value) or {}
        is_training = any(keys <= items.keys() for keys in (_OPTIMIZER_KEYS, *_SCHEDULER_KEYS))
        if is_training and path and not any(is_below(path, earlier) for earlier in parts):
            parts[path] = items
    return parts


def _read(folder: Folder, iteration: Iteration) -> Contents:
    tensors: list[Tensor] = []
    findings: list[Finding] = []
    modules: set[str] = set()
    for name, before in _weights_of(iteration):
        one = Contents(tuple(_safetensors(folder, name))) if name.endswith(_SAFETENSORS) else _read_saved(folder, name)
        tensors += [replace(tensor, name=before + tensor.name) for tensor in one.tensors]
        findings += one.findings
        modules.update(one.modules)
    return Contents(tuple(tensors), tuple(findings), modules=tuple(sorted(modules)))


def _read_saved(folder: Folder, name: str) -> Contents:
    with _opened(folder, name) as read:
        parts = _training_parts(read)

        def role_of(path: str) -> Role:
            return "training" if any(is_below(path, part) for part in parts) else "unknown"

        tensors = describe_tensors(read, role_of)
    tensors += [Tensor(path, "state", (), 0, "training") for path in parts]
    findings = judge_globals(read.pickle.globals, folder.where(name))
    return Contents(tuple(tensors), tuple(findings), modules=modules_of(read.pickle.globals))


def _safetensors(folder: Folder, name: str) -> Iterator[Tensor]:
    with folder.open(name) as file:
        for one in read_safetensors(file, name):
            sha256, finite = digest(one.data.chunks(), one.dtype, may_be_a_mask=True)
            yield Tensor(
                one.name, one.dtype, one.shape, one.data.size, "unknown", sha256, finite or may_be_infinite(one.name)
            )


def _write(folder: Folder, iteration: Iteration, dropped: frozenset[str], out: Path) -> None:
    saved = {name: before for name, before in _weights_of(iteration) if not name.endswith(_SAFETENSORS)}
    copy_files(folder, [name for name in iteration.files if name not in saved], out)
    for name, before in saved.items():
        with _opened(folder, name) as read, (out / name).open("wb") as target:
            _remove(read, [items for path, items in _training_parts(read).items() if before + path in dropped])
            write_torch(read, target)


def _remove(read: TorchFile, parts: list[dict[Any, Any]]) -> None:
    """A part leaves its dictionary. In a tuple or a list it stays, empty, so that the others keep their places."""
    doomed = {id(items) for items in parts}
    for items in [mapping_of(value) or {} for _, value in walk(read.pickle.value, read.name)]:
        for key in [
            key for key, item in items.items() if isinstance(item, (dict, Call)) and id(mapping_of(item)) in doomed
        ]:
            del items[key]
    for items in parts:
        items.clear()


def _write_altered(folder: Folder, iteration: Iteration, alter: Alteration, out: Path) -> None:
    for name, _ in _weights_of(iteration):
        with (out / name).open("wb") as target:
            if name.endswith(_SAFETENSORS):
                with folder.open(name) as file:
                    rewrite_safetensors(file, name, target, alter)
            else:
                with _opened(folder, name) as read:
                    write_torch(read, target, alter)


FORMAT = Format(
    "torch",
    "PyTorch: .pt, .pth, .ckpt, .bin, CleanRL's files, safetensors",
    _find,
    _read,
    _write,
    slim=frozenset({"training"}),
    write_altered=_write_altered,
    is_general=True,
    is_loose=True,
    is_series=is_one_series,
    singly=_singly,
)
