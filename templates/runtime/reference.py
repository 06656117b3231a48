"""The training side, which plays the reference. No entry carries this part.

It runs the entrant's own modules in the folder that training was started in, and notes which files they read.
"""

import atexit
import builtins
import io
import os
import sys
from typing import Any, Callable, Dict, Set, Tuple

from .evidence import _JOB, _emit, episodes
from .hooks import _wrap
from .importing import _is_installed, _watch_imports
from .packed import _required_manifest, checkpoint_dir
from .playing import play_episode
from .policy import load_policy, make_environment
from .start import install
from .tracing import _answer

_files_read: Dict[str, bool] = {}  # With whether the path was a relative one.
_files_made: Set[str] = set()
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


def _note_opening(file: Any, is_made: bool) -> None:
    """A file that the code wrote itself is nothing that an entry needs, even if the code reads it back."""
    if not isinstance(file, (str, bytes, os.PathLike)):
        return
    path = os.path.abspath(os.fsdecode(file))
    if is_made:
        _files_made.add(path)
    elif path not in _files_made:
        _files_read[path] = _files_read.get(path) or not os.path.isabs(file)


def _on_audit_event(event: str, arguments: Tuple[Any, ...]) -> None:
    if event == "open":
        _note_opening(arguments[0], bool(arguments[2] & (os.O_WRONLY | os.O_TRUNC)))


def _open_and_note(original: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    _note_opening(file, "r" not in mode)
    return original(file, mode, *args, **kwargs)


def _watch_reading() -> None:
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_on_audit_event)
    else:  # Before Python 3.8.
        _wrap(builtins, "open", _open_and_note)
        _wrap(io, "open", _open_and_note)


def _is_the_systems(path: str) -> bool:
    """Also for the settings and caches that libraries keep in hidden folders."""
    starts = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/lib", "/run/", "/System/", "/Library/", sys.prefix)
    is_in_project = any(path.startswith(os.path.join(folder, "")) for folder in _JOB["project_folders"])
    return not is_in_project and (path.startswith(starts) or os.sep + "." in path)


def _is_data(path: str) -> bool:
    return not (_is_installed(path) or _is_the_systems(path) or ".egg-info" in path or path.endswith(".pyc"))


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
        if os.path.isfile(path) and _is_data(path) and path not in modules.values()
    }
    _emit("sources", modules=modules, files=files, libraries=sorted(libraries), package_folders=folders)


def _play_reference() -> None:
    sys.path[:0] = _JOB["places"]
    _watch_reading()
    if _JOB["import_seconds"]:
        _watch_imports()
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
