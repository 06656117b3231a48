"""Sees the packed files as their readers return them, whatever their format, and alters them there.

rlsubmit cannot parse every format, but the entry's own libraries can. So the usual functions that read weights are
wrapped. A result belongs to the file that the function was given, or whose bytes it was given.
"""

import contextlib
import functools
import os
import sys
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple

from ..loader.hooks import _when_imported, _wrap
from .arrays import Walk, altered, description
from .entry import is_ours, listens_to, loader
from .evidence import JOB, emit
from .looking import on_opening

_FUNCTIONS = {
    "numpy": ("load", "loadtxt", "genfromtxt", "fromfile", "frombuffer"),
    "pickle": ("load", "loads"),
    "json": ("load", "loads"),
    "dill": ("load", "loads"),
    "joblib": ("load",),
    "torch": ("load",),
    "torch.jit": ("load",),
    "safetensors.torch": ("load_file", "load"),
    "safetensors.numpy": ("load_file", "load"),
    "safetensors.flax": ("load_file", "load"),
    "flax.serialization": ("msgpack_restore",),
    "orbax.checkpoint": ("Checkpointer.restore",),
    "h5py": ("File.__init__",),
}
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip", ".keras")
_MOST_ARRAYS = 3000


class _Reading:
    def __init__(self) -> None:
        self.is_watched = False
        self.restored: Dict[str, str] = {}  # For each shrunk checkpoint's folder, the one that it is read from.
        self.alteration: Optional[Dict[str, Any]] = JOB.get("alteration")
        self.arrays_altered = self.arrays_described = self.depth = 0
        self.opened: List[str] = []  # Of the packed files. The latest comes last.
        self.on_path: Callable[[str], None] = self.note_opening
        # For what is read from no packed file: the source file that holds it, and a name for it.
        self.embedded_source: Callable[[Any], Optional[Sequence[str]]] = lambda given: None

    def path_of(self, name: str) -> str:
        path = os.path.join(loader.root, name)
        for folder, restored in self.restored.items():
            if os.path.realpath(path).startswith(folder + os.sep):
                return os.path.join(restored, os.path.relpath(os.path.realpath(path), folder))
        return path

    def name_of(self, path: str) -> Optional[str]:
        """Of the packed file at this path, or of the first in this folder."""
        path = os.path.realpath(path)
        for folder, restored in self.restored.items():
            if (path + os.sep).startswith(restored + os.sep):
                path = folder + path[len(restored) :]
        relative = os.path.relpath(path, os.path.realpath(self.path_of(""))).replace(os.sep, "/")
        return next((name for name in JOB.get("packed", ()) if (name + "/").startswith(relative + "/")), None)

    def note_opening(self, path: str) -> None:
        """An environment may read a copy of a packed file that lies elsewhere."""
        for name in JOB.get("packed", ()):
            if os.path.basename(path) == name.rpartition("/")[2] and os.path.exists(path):
                if name not in self.opened:
                    emit("opened", file=name)
                self.opened = [*(one for one in self.opened if one != name), name]

    def source_of(self, given: Any) -> Optional[str]:
        path = given if isinstance(given, (str, os.PathLike)) else getattr(given, "name", None)
        if isinstance(path, (str, os.PathLike)) and len(str(path)) < 4096 and os.path.exists(path):
            self.on_path(os.path.abspath(path))
            return self.name_of(str(path))
        data = given.getbuffer() if hasattr(given, "getbuffer") else given
        if isinstance(data, (bytes, str, memoryview)):
            whole = (name for name in reversed(self.opened) if os.path.getsize(self.path_of(name)) == len(data))
            return next(whole, None)
        is_unpacking = hasattr(given, "read") and self.opened and self.opened[-1].endswith(_COMPRESSED)
        return self.opened[-1] if is_unpacking else None

    def seen(self, file: str, value: Any, prefix: str = "") -> Any:
        """Returns the value that the entry gets."""
        described: List[Dict[str, Any]] = []

        def visit(name: str, array: Any) -> Any:
            if JOB.get("describe") and self.arrays_described < _MOST_ARRAYS:
                self.arrays_described += 1
                described.append(dict(description(array), file=file, name=name))
            if not self.alteration or name not in self.alteration["arrays"].get(file, ()):
                return None
            self.arrays_altered += 1
            return altered(name, array, self.alteration["steps"], self.alteration["seed"])

        if not (JOB.get("describe") or self.alteration):
            return value
        walk = Walk(visit)
        value = walk.through(value, prefix)
        if JOB.get("describe"):
            is_partial = walk.is_partial or self.arrays_described == _MOST_ARRAYS
            emit("read", file=file, arrays=described, is_partial=is_partial)
        return value


reading = _Reading()


@listens_to("restored-to")
def _note_restored(folder: str, restored: str) -> None:
    reading.restored[os.path.realpath(folder)] = os.path.realpath(restored)


def _read(position: int, original: Any, *args: Any, **kwargs: Any) -> Any:
    """`position` is that of the argument that says what to read."""
    given = (*args, *kwargs.values())[position : position + 1]
    if reading.depth or not given:
        return original(*args, **kwargs)
    file = reading.source_of(given[0])
    source = (file, _offset_in(given[0])) if file else reading.embedded_source(given[0])
    if source is None:
        return original(*args, **kwargs)
    file, prefix = source
    reading.depth += 1
    try:
        result = original(*args, **kwargs)
        lazy = args[0] if result is None and position else result
        if type(lazy).__name__ in ("NpzFile", "File"):
            _watch_members(file, lazy)
            return result
        return reading.seen(file, result, prefix)
    finally:
        reading.depth -= 1


def _offset_in(file: Any) -> str:
    """One file may hold several arrays or pickles, which are read in turn."""
    return str(file.tell() or "") if hasattr(file, "tell") else ""


_lazy_files: Dict[Any, Tuple[str, Any]] = {}  # NumPy's archives by their id, and HDF5's files by their number.


def _watch_members(file: str, opened: Any) -> None:
    """These read each array only when it is asked for."""
    if hasattr(opened, "visititems"):
        _lazy_files["h5", opened.id.fileno] = file, None
        names: List[str] = []
        opened.visititems(lambda name, item: names.append(name) if hasattr(item, "shape") else None)
    else:
        _lazy_files[id(opened)], names = (file, opened), opened.files
    for name in names if JOB.get("describe") else ():
        with contextlib.suppress(ValueError):  # It is pickled, and the entry did not allow that.
            sys.modules["numpy"].asarray(opened[name])


def _read_member(original: Any, archive: Any, name: str) -> Any:
    if id(archive) not in _lazy_files:
        return original(archive, name)
    reading.depth += 1
    try:
        return reading.seen(_lazy_files[id(archive)][0], original(archive, name), name)
    finally:
        reading.depth -= 1


def _read_dataset(original: Any, dataset: Any, *args: Any, **kwargs: Any) -> Any:
    value, known = original(dataset, *args, **kwargs), _lazy_files.get(("h5", dataset.id.fileno))
    return reading.seen(known[0], value, dataset.name.lstrip("/")) if known else value


def _patch_readers(module: Any) -> None:
    for path in _FUNCTIONS[module.__name__]:
        owner, _, name = path.rpartition(".")
        _wrap(getattr(module, owner, None) if owner else module, name, functools.partial(_read, int(bool(owner))))
    if module.__name__ == "numpy":
        _wrap(module.lib.npyio.NpzFile, "__getitem__", _read_member)
    elif module.__name__ == "h5py":
        _wrap(module.Dataset, "__getitem__", _read_dataset)
        _wrap(module.Dataset, "__array__", _read_dataset)


def _on_opening(path: str, is_relative: bool, is_made: bool) -> None:
    """The loader opens every file to verify it, which is no use of it."""
    frame: Any = sys._getframe(1)
    while frame and os.sep + "_rlsubmit" + os.sep in frame.f_code.co_filename:
        frame = frame.f_back
    if frame and not (is_ours(frame.f_code.co_filename) and frame.f_code.co_name in ("_verify_files", "_manifest")):
        reading.note_opening(path)


def watch_readers(on_path: Optional[Callable[[str], None]] = None) -> None:
    """`on_path` hears of each file that a reader is given. Some open theirs in C, where nothing else sees it."""
    if reading.is_watched or not (on_path or "packed" in JOB):
        return
    reading.is_watched = True
    if on_path:
        reading.on_path = on_path
    else:
        on_opening(_on_opening)
    _when_imported(_FUNCTIONS.__contains__, _patch_readers)
