"""Weights of any other kind, which only the entrant's own `load` can read. They are kept whole."""

from __future__ import annotations

import contextlib
import functools
import io
import posixpath
import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

from packager.checkpoint.codecs import array_files
from packager.checkpoint.codecs.array_files import Numbers
from packager.checkpoint.codecs.pickle_reader import read_pickle
from packager.checkpoint.codecs.pickle_safety import judge_globals
from packager.checkpoint.codecs.zip_archive import Archive, add_member
from packager.checkpoint.digest import digest
from packager.checkpoint.folder import Damaged, Folder, copy_files, read_range
from packager.checkpoint.manifest import find_packed
from packager.checkpoint.model import OPAQUE, Alteration, Contents, Format, Iteration, Tensor
from packager.checkpoint.names import is_desktop_litter
from packager.checkpoint.series import (
    STEP_KEYS,
    Glance,
    Save,
    is_one_series,
    iterations_of,
    matrices,
    together,
)
from packager.checkpoint.shards import save_of, saves_among
from packager.results.errors import Unavailable
from packager.results.findings import Finding
from packager.system.digests import file_sha256
from packager.system.paths import is_inside
from packager.text.sizes import MIB
from packager.text.templating import LOADER_PARTS, PINS
from packager.trainers.foreign import rllib_policies
from packager.trainers.model import Pins, Trainer, policy_needed
from packager.trainers.pytorch.tensors import may_be_infinite

MAX_PARSED_BYTES = 512 * MIB
"""A larger file is hashed, and its arrays are not looked for."""
_MAX_GLANCED_BYTES = 16 * MIB
_READERS: dict[str, Callable[[bytes], Iterator[Numbers]]] = {
    ".npy": array_files.in_npy,
    ".npz": array_files.in_npy,
    ".msgpack": array_files.in_msgpack,
    ".flax": array_files.in_msgpack,
    ".cleanrl_model": array_files.in_msgpack,
    ".onnx": array_files.in_onnx,
}
_MAGIC = {".h5": b"\x89HDF", ".hdf5": b"\x89HDF", ".keras": b"PK"}
_ENDINGS = (*_READERS, *_MAGIC, ".tflite", ".eqx", ".pt", ".pth", ".pt2")
_PICKLES = (".pkl", ".pickle")
_BIAS = re.compile(r"bias\w*$")
_FLAX_STEP = re.compile(r"checkpoint_\d+")
_ORBAX = re.compile(r"(?:([^/]+)/)?(?:[^/]+/)?(?:_METADATA|manifest\.ocdbt)")
_STATISTICS = re.compile(
    r"normali[sz]er|scaler|evaluations|replay|(?<![a-z])(?:rms|stats|norm)(?![a-z])", re.IGNORECASE
)
_EXAMPLE = """weights = numpy.load(rlsubmit_eval.checkpoint_prefix(folder))  # Or however yours are read.
return lambda observation: int((observation @ weights["kernel"]).argmax())"""


def _is_weights(name: str) -> bool:
    return (
        "/" not in name and not is_desktop_litter(name) and bool(name.endswith(_ENDINGS) or _FLAX_STEP.fullmatch(name))
    )


def _saves(folder: Folder, also: Collection[str] = ()) -> list[Save]:
    """Those in `also` are taken though they are pickles, or named like statistics."""
    names = [name for name in folder.sizes if not is_desktop_litter(name)]
    files = [name for name in names if _is_weights(name) and (name in also or not _STATISTICS.search(name))]
    files += [name for name in names if name in also and name.endswith(_PICKLES)]
    look = functools.partial(_glance, folder)
    saves = saves_among(folder, [name for name in files if not name.endswith(".onnx")], look)
    saves += [save_of(folder, [name, *_external_data(folder, name)]) for name in files if name.endswith(".onnx")]
    for top in sorted({match[1] for name in names if (match := _ORBAX.fullmatch(name)) and "-tmp" not in match[1]}):
        saves.append(Save(tuple(name for name in names if name.startswith(f"{top}/"))))
    return saves + [Save(files) for files in rllib_policies(names)]


def _external_data(folder: Folder, name: str) -> list[str]:
    """The files that an ONNX graph names for its weights."""
    if folder.sizes[name] <= MAX_PARSED_BYTES:
        with contextlib.suppress(ValueError, Unavailable), folder.open(name) as file:
            locations = sorted(map(posixpath.normpath, array_files.onnx_locations(file.read())))
            return [one for one in dict.fromkeys(locations) if is_inside(one)]
    return [one for one in (f"{name}.data", f"{name}_data") if one in folder.sizes]


def _glance(folder: Folder, name: str) -> Glance:
    if folder.sizes[name] > _MAX_GLANCED_BYTES or not _is_parsed(folder, name):
        return Glance()
    members = _members(folder, name)
    shapes = [(member + one.name, one.shape) for member, data in members.items() for one in _arrays(name, data)]
    numbers = array_files.whole_numbers(members) if name.endswith(".npz") else array_files.counters(members[""])
    return Glance(matrices(shapes), next((numbers[key] for key in STEP_KEYS if key in numbers), None))


def _find(folder: Folder) -> list[Iteration]:
    if packed := find_packed(FORMAT.name, folder):
        return packed
    names = [name for name in folder.sizes if not is_desktop_litter(name)]
    if "_CHECKPOINT_METADATA" in names or "_METADATA" in names:
        return [Save(tuple(sorted(names, key=lambda name: "/" in name))).as_iteration(0)]
    saves = _saves(folder)
    iterations = iterations_of(saves)
    if iterations and not is_one_series(iterations) and _are_parts(folder, saves):
        return [replace(together(iterations), number=0)]
    return iterations


def _are_parts(folder: Folder, saves: list[Save]) -> bool:
    """Whether files that are no series make up one model. None of them may then be another's rival."""
    if any(one.name.mark or max(one.name.steps, default=0) > len(saves) for one in saves):
        return False
    if all(one.prefix.endswith(".npy") for one in saves):
        return True
    kinds = [one.glance.shapes or folder.sizes[one.files[0]] for one in saves]
    return len(set(kinds)) == len(kinds)


def _singly(folder: Folder, also: Collection[str]) -> list[Iteration]:
    return [one.as_iteration() for one in _saves(folder, also)]


def _members(folder: Folder, name: str) -> dict[str, bytes]:
    """The bytes that a reader takes: of each member for a `.npz`, and otherwise of the file."""
    with folder.open(name) as file, contextlib.ExitStack() as cleanup:
        if not name.endswith(".npz"):
            return {"": file.read()}
        archive = Archive(file, name, cleanup)
        if sum(info.file_size for info in archive.members.values()) > 4 * MAX_PARSED_BYTES:
            raise Damaged(name, f"expands to over {4 * MAX_PARSED_BYTES // MIB} MiB")
        return {member: archive.member(member).read(4 * MAX_PARSED_BYTES) for member in archive.members}


def _arrays(name: str, data: bytes) -> list[Numbers]:
    try:
        return list(_READERS.get(Path(name).suffix, array_files.in_msgpack)(data))
    except ValueError as error:
        raise Damaged(name, f"is truncated, damaged, or not what its name says: {error}") from None


def _is_parsed(folder: Folder, name: str) -> bool:
    is_known = Path(name).suffix in _READERS or _FLAX_STEP.fullmatch(name)
    if not is_known or "/" in name or folder.sizes[name] > MAX_PARSED_BYTES:
        return False
    with folder.open(name) as file:
        return any(file.read(64))  # The proof blanks a file that has no arrays to shuffle.


def tensors_in(folder: Folder, name: str) -> list[Tensor]:
    tensors = []
    for member, data in (_members(folder, name) if _is_parsed(folder, name) else {}).items():
        for one in _arrays(name, data):
            path = "/".join(filter(None, (name, member.removesuffix(".npy"), one.name)))
            sha256, finite = digest([one.data], one.dtype, may_be_a_mask=True)
            tensors.append(Tensor(path, one.dtype, one.shape, len(one.data), "policy", sha256, finite))
    if tensors:
        return tensors
    with folder.open(name) as file:
        head = file.read(4)
        if any(head) and not head.startswith(_MAGIC.get(Path(name).suffix, b"")):
            raise Damaged(name, "is not what its name says")
        file.seek(0)
        return [Tensor(name, OPAQUE, (), folder.sizes[name], "policy", file_sha256(file))]


def _excused(file: str, tensor: Tensor) -> Tensor:
    """A vector may be a bound or a history. If the policy does use it, the smoke test finds that out."""
    is_weight = len(tensor.shape) > 1 or _BIAS.search(tensor.name)
    return tensor if is_weight and not may_be_infinite(tensor.name.removeprefix(file)) else replace(tensor, finite=True)


def _read(folder: Folder, iteration: Iteration) -> Contents:
    tensors = [_excused(name, tensor) for name in iteration.files for tensor in tensors_in(folder, name)]
    if not any(tensor.size for tensor in tensors):
        raise Damaged(iteration.prefix, "is empty")
    findings: list[Finding] = []
    for name in (name for name in iteration.files if name.endswith((*_PICKLES, ".pt", ".pth"))):
        # Joblib and others put raw arrays into their pickles, which this reader cannot follow.
        with contextlib.suppress(Damaged), folder.open(name) as file:
            findings += judge_globals(read_pickle(file, name).globals, folder.where(name))
    return Contents(tuple(tensors), tuple(findings))


def _write(folder: Folder, iteration: Iteration, dropped: frozenset[str], out: Path) -> None:
    copy_files(folder, iteration.files, out)


def _altered(name: str, data: bytes, alter: Alteration) -> bytes:
    """Each of these formats stores an array's bytes as they are, and in the order in which they are read."""
    out, at = io.BytesIO(), 0
    for one in _arrays(name, data):
        start = data.index(one.data, at)
        out.write(data[at:start] + alter(one.name, one.dtype, one.data))
        at = start + len(one.data)
    return out.getvalue() + data[at:]


def _write_altered(folder: Folder, iteration: Iteration, alter: Alteration, out: Path) -> None:
    for name in iteration.files:
        with (out / name).open("wb") as target:
            if tensors_in(folder, name)[0].dtype == OPAQUE:
                with folder.open(name) as file:
                    target.writelines(
                        alter(name, OPAQUE, chunk) for chunk in read_range(file, name, 0, folder.sizes[name])
                    )
            elif name.endswith(".npz"):
                with zipfile.ZipFile(target, "w") as archive:
                    for member, data in _members(folder, name).items():
                        add_member(archive, member, [_altered(name, data, alter)], len(data))
            else:
                target.write(_altered(name, _members(folder, name)[""], alter))


FORMAT = Format(
    "weights",
    "other weights: .npz, Flax msgpack, orbax, .h5, ONNX",
    _find,
    _read,
    _write,
    write_altered=_write_altered,
    is_general=True,
    is_loose=True,
    is_series=is_one_series,
    singly=_singly,
)

TRAINER = Trainer(
    name="weights",
    title="Other weights",
    formats=(FORMAT,),
    marks=(".npz", ".msgpack", ".h5", ".keras", ".onnx", "_METADATA"),
    loader=LOADER_PARTS / "playing.py",
    library="numpy",
    pins=(Pins("3.11", PINS / "numpy.txt"),),
    needs_policy=True,
    always_pinned=True,
    script_needs=policy_needed(_EXAMPLE),
    init_flags=("--policy", "MODULE:FUNCTION", "--environment", "ID"),
)
