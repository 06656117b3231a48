"""The `torch` format. Each file is an iteration, and keeps its name and its keys."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packager.checkpoint.codecs.bundle import copy_files
from packager.checkpoint.codecs.pickle_reader import Call
from packager.checkpoint.codecs.pickle_safety import judge_globals
from packager.checkpoint.codecs.safetensors import read_safetensors, rewrite_safetensors
from packager.checkpoint.codecs.torch_file import TorchFile, is_torch_save, read_torch, write_torch
from packager.checkpoint.codecs.torch_tensors import mapping_of, walk
from packager.checkpoint.codecs.zip_archive import ZIP_MAGIC
from packager.checkpoint.digest import digest
from packager.checkpoint.folder import Folder
from packager.checkpoint.model import Alteration, Contents, Format, Iteration, Role, Tensor
from packager.checkpoint.names import is_desktop_litter, numbered
from packager.results.errors import Unavailable
from packager.results.findings import Finding
from packager.system.paths import is_below
from packager.trainers.pytorch.tensors import describe_tensors, may_be_infinite

_SAFETENSORS = ".safetensors"
ENDINGS = (".pt", ".pth", ".pth.tar", ".cleanrl_model", _SAFETENSORS)
_STATISTICS = re.compile(r"normali[sz]er|scaler|(?<![a-z])(?:rms|stats|norm)(?![a-z])", re.IGNORECASE)
_OPTIMIZER_KEYS = frozenset({"state", "param_groups"})
_SCHEDULER_KEYS = (
    frozenset({"last_epoch", "_last_lr"}),
    frozenset({"last_epoch", "base_lrs"}),
    frozenset({"_growth_tracker"}),
)


def _iterations(names: list[str]) -> list[Iteration]:
    return [Iteration(number, name, (name,), (name,)) for number, name in numbered(names)]


def _find(folder: Folder) -> list[Iteration]:
    names = [
        name for name in folder.sizes if name.endswith(ENDINGS) and "/" not in name and not is_desktop_litter(name)
    ]
    names = [name for name in names if not _STATISTICS.search(name)] or names
    return _iterations([name for name in names if not _is_other_weights(folder, name)])


def _is_other_weights(folder: Folder, name: str) -> bool:
    """TorchScript has the same endings, and CleanRL's JAX scripts write msgpack under its own."""
    with contextlib.suppress(Unavailable, FileNotFoundError), folder.open(name) as file:
        may_be = file.read(len(ZIP_MAGIC)) == ZIP_MAGIC or name.endswith(".cleanrl_model")
        file.seek(0)
        return may_be and is_torch_save(file) is False
    return False


def _alone(folder: Folder, name: str) -> Iteration | None:
    """For a file of `torch.save`'s under any other name, such as Lightning's `.ckpt`."""
    if name not in folder.sizes or any(one.prefix == name for one in _find(folder)):
        return None
    with contextlib.suppress(Unavailable), folder.open(name) as file:
        return _iterations([name])[0] if is_torch_save(file) else None
    return None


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
    name = iteration.prefix
    if name.endswith(_SAFETENSORS):
        return Contents(tuple(_safetensors(folder, name)))
    with _opened(folder, name) as read:
        if any("_parameters" in (mapping_of(value) or ()) for _, value in walk(read.pickle.value, name)):
            message = "The file holds a whole pickled module. That runs code as it loads, and torch.load refuses it."
            fix = "Load it where it was trained, and save its weights alone: torch.save(model.state_dict(), FILE)"
            return Contents((), (Finding("unsafe-pickle", folder.where(name), message, fix),))
        parts = _training_parts(read)

        def role_of(path: str) -> Role:
            return "training" if any(is_below(path, part) for part in parts) else "unknown"

        tensors = describe_tensors(read, role_of)
    tensors += [Tensor(path, "state", (), 0, "training") for path in parts]
    own = {one.module for one in read.pickle.globals} - {"__main__"}
    return Contents(
        tuple(tensors), tuple(judge_globals(read.pickle.globals, folder.where(name))), modules=tuple(sorted(own))
    )


def _safetensors(folder: Folder, name: str) -> Iterator[Tensor]:
    with folder.open(name) as file:
        for one in read_safetensors(file, name):
            sha256, finite = digest(one.data.chunks(), one.dtype)
            yield Tensor(
                one.name, one.dtype, one.shape, one.data.size, "unknown", sha256, finite or may_be_infinite(one.name)
            )


def _write(folder: Folder, iteration: Iteration, dropped: frozenset[str], out: Path) -> None:
    name = iteration.prefix
    if name.endswith(_SAFETENSORS):
        copy_files(folder, [name], out)
        return
    with _opened(folder, name) as read, (out / name).open("wb") as target:
        _remove(read, [items for path, items in _training_parts(read).items() if path in dropped])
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
    name = iteration.prefix
    with (out / name).open("wb") as target:
        if name.endswith(_SAFETENSORS):
            with folder.open(name) as file:
                rewrite_safetensors(file, name, target, alter)
        else:
            with _opened(folder, name) as read:
                write_torch(read, target, alter)


FORMAT = Format(
    "torch",
    "PyTorch: .pt, .pth, CleanRL's files, safetensors",
    _find,
    _read,
    _write,
    slim=frozenset({"training"}),
    write_altered=_write_altered,
    is_general=True,
    is_loose=True,
    alone=_alone,
)
