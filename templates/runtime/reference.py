"""The training side, which plays the reference. No entry carries this part.

It runs the entrant's own modules in the folder that training was started in. An environment may keep logs or videos
there, so Python's functions that change files are replaced by ones that leave the protected folders as they are.
"""

import atexit
import builtins
import io
import os
import pathlib
import shutil
import sys
from typing import Any, Callable, Dict

from .evidence import _JOB, _emit, episodes
from .hooks import _wrap
from .packed import _required_manifest, checkpoint_dir
from .playing import play_episode
from .policy import load_policy, make_environment
from .start import install
from .tracing import _answer

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_files_read: Dict[str, bool] = {}  # With whether the path was a relative one.
_loaded_at_the_start = set(sys.modules)


class _TrainingSide:
    """Plays by `load_policy`. A trainer's part may have one that plays by the trainer's own loop."""

    def __init__(self) -> None:
        self.environment = make_environment(_JOB["environment"])
        self.load(checkpoint_dir())

    def load(self, folder: str) -> None:
        self.policy = load_policy(folder, self.environment)

    def respond(self, first: bool, reward: float, observation: Any, *args: Any, **kwargs: Any) -> Any:
        return self.policy.respond(first, reward, observation, *args, **kwargs)

    def play_episode(self) -> None:
        play_episode(self.policy, self.environment)


_training_sides: Dict[str, Callable[[], Any]] = {}  # By checkpoint format.


def _is_protected(path: Any) -> bool:
    if isinstance(path, int):
        return False
    real = os.path.join(os.path.realpath(os.fsdecode(path)), "")
    around = [folder for folder in _JOB["protected"] + _JOB["writable"] if real.startswith(os.path.join(folder, ""))]
    return bool(around) and max(around, key=len) in _JOB["protected"]


def _note_reading(file: Any) -> None:
    if not isinstance(file, int):
        path = os.path.abspath(os.fsdecode(file))
        _files_read[path] = _files_read.get(path) or not os.path.isabs(file)


def _open_file(original: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if _is_protected(file) and set(mode) & set("wax+"):
        return original(os.devnull, mode.replace("x", "w"), *args, **kwargs)
    if not set(mode) & set("wax"):
        _note_reading(file)
    return original(file, mode, *args, **kwargs)


def _open_descriptor(original: Any, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
    if flags & _WRITING and _is_protected(path):
        return original(os.devnull, os.O_RDWR)
    if not flags & _WRITING:
        _note_reading(path)
    return original(path, flags, *args, **kwargs)


def _change_file(original: Any, *args: Any, **kwargs: Any) -> Any:
    paths = [item for item in (*args, *kwargs.values()) if isinstance(item, (str, bytes, os.PathLike))]
    # `rmtree` names files relative to a descriptor, in a folder that it was allowed to remove.
    if any(map(_is_protected, paths)) and kwargs.get("dir_fd") is None:
        return None
    return original(*args, **kwargs)


def _protect_folders() -> None:
    _wrap(builtins, "open", _open_file)
    _wrap(io, "open", _open_file)
    _wrap(os, "open", _open_descriptor)
    # Before Python 3.11, pathlib keeps the functions that it found when it was imported.
    accessor = getattr(pathlib, "_normal_accessor", None)
    for name in ("mkdir", "remove", "unlink", "rmdir", "rename", "replace", "truncate", "chmod", "utime", "symlink"):
        _wrap(os, name, _change_file)
        _wrap(accessor, name, _change_file)
    _wrap(accessor, "open", _open_file if sys.version_info >= (3, 10) else _open_descriptor)
    _wrap(shutil, "rmtree", _change_file)


def _is_installed(path: str) -> bool:
    return "-packages" in path or path.startswith(os.path.dirname(os.__file__))


def _is_the_systems(path: str) -> bool:
    """Also for the settings and caches that libraries keep in hidden folders."""
    starts = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/lib", "/run/", "/System/", "/Library/", sys.prefix)
    return not _is_protected(path) and (path.startswith(starts) or os.sep + "." in path)


def _report_sources() -> None:
    """What this side's behaviour may depend on: rlsubmit carries it, and can tell by it when the trace is stale."""
    modules, libraries = {}, set()
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(path, str) or not os.path.isfile(path):
            continue
        if not _is_installed(path):
            modules[name] = os.path.abspath(path)
        elif "-packages" in path and name not in _loaded_at_the_start:
            libraries.add(name.partition(".")[0])
    folders = [os.path.abspath(folder) for folder in sys.path if folder.endswith("-packages")]
    files = {
        path: is_relative
        for path, is_relative in sorted(_files_read.items())
        if os.path.isfile(path) and not (_is_installed(path) or _is_the_systems(path) or ".egg-info" in path)
    }
    _emit("sources", modules=modules, files=files, libraries=sorted(libraries), package_folders=folders)


def _play_reference() -> None:
    sys.path[:0] = _JOB["places"]
    _protect_folders()
    atexit.register(_report_sources)
    install()
    kind = _required_manifest(checkpoint_dir())["format"]
    side = _training_sides[kind]() if _JOB["by_trainer"] else _TrainingSide()
    for folder in _JOB["nudged"]:
        side.load(folder)
        _answer(side.respond, 0)
    if _JOB["nudged"]:
        side.load(checkpoint_dir())
    for _ in range(episodes()):
        side.play_episode()
