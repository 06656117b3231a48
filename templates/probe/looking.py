"""What a program looks at: the files that it opens, and the paths, modules and variables that it asks about."""

import builtins
import io
import json
import os
import sys
import urllib.parse
from typing import Any, Callable, Iterator, Set, Tuple

from ..loader.hooks import _wrap
from .entry import is_ours
from .evidence import JOB, emit

_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/lib", "/run/", "/System/", "/Library/", sys.prefix)
_OF_THE_SHELL = ("_", "OLDPWD", "PWD", "SHLVL", "TMPDIR", "PYTHONPATH", "COLUMNS", "LINES")
_noted: Set[Tuple[str, str]] = set()


def is_installed_file(path: str) -> bool:
    return _is_a_librarys(path) or path.startswith(os.path.dirname(os.__file__))


def _is_a_librarys(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))


def on_opening(listener: Callable[[str, bool, bool], None]) -> None:
    """Calls `listener(absolute path, whether it was given as a relative one, whether it is being made)`."""

    def tell(file: Any, is_made: bool) -> None:
        if isinstance(file, (str, bytes, os.PathLike)):
            listener(os.path.abspath(os.fsdecode(file)), not os.path.isabs(file), is_made)

    def on_audit_event(event: str, arguments: Tuple[Any, ...]) -> None:
        if event == "open":
            tell(arguments[0], bool(arguments[2] & (os.O_WRONLY | os.O_TRUNC)))

    def open_and_tell(original: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        tell(file, "r" not in mode)
        return original(file, mode, *args, **kwargs)

    if hasattr(sys, "addaudithook"):
        sys.addaudithook(on_audit_event)
    else:  # Before Python 3.8.
        _wrap(builtins, "open", open_and_tell)
        _wrap(io, "open", open_and_tell)


def _is_hers(path: str) -> bool:
    """Not so for the settings and caches that libraries keep in hidden folders."""
    is_in_project = any((path + os.sep).startswith(os.path.join(folder, "")) for folder in JOB["project_folders"])
    is_the_systems = not is_in_project and (path.startswith(_SYSTEM_FOLDERS) or os.sep + "." in path)
    is_scratch = path.startswith(os.path.dirname(os.environ["RLSUBMIT_EVIDENCE"]))
    return not (is_scratch or is_the_systems or is_installed_file(path) or ".egg-info" in path or ".pyc" in path)


def note(kind: str, name: str, is_relative: bool = False) -> None:
    """`kind` is "read", "made", "path", "folder" or "variable"."""
    if (kind, name) not in _noted and ("made", name) not in _noted:  # What the code wrote itself, no entry needs.
        _noted.add((kind, name))
        if kind != "made" and (kind == "variable" or _is_hers(name)):
            emit("looked", kind=kind, name=name, is_relative=is_relative)


def _is_asked_by_her_code() -> bool:
    frame: Any = sys._getframe(1)
    while frame and _is_plumbing(frame.f_code.co_filename):
        if frame.f_code.co_name in ("__iter__", "copy") or "importlib" in frame.f_code.co_filename:
            return False
        frame = frame.f_back
    return bool(frame) and not (is_installed_file(frame.f_code.co_filename) or is_ours(frame.f_code.co_filename))


def _is_plumbing(path: str) -> bool:
    is_pythons = path.startswith("<frozen") or (is_installed_file(path) and not _is_a_librarys(path))
    return is_pythons or (is_ours(path) and path.endswith(("looking.py", "hooks.py")))


def _noting(kind: str) -> Callable[..., Any]:
    def around(original: Any, path: Any = ".", *args: Any, **kwargs: Any) -> Any:
        if isinstance(path, (str, os.PathLike)):
            name = os.path.abspath(path)
            # Libraries list the folders on Python's path to find packages.
            if kind != "folder" or not (path == "." or name in sys.path) or _is_asked_by_her_code():
                note(kind, name)
        return original(path, *args, **kwargs)

    return around


def _note_variable(original: Any, variables: Any, name: Any) -> Any:
    is_set_by_us = not isinstance(name, str) or name.startswith("RLSUBMIT_") or name in _OF_THE_SHELL
    if not is_set_by_us and ("variable", name) not in _noted and _is_asked_by_her_code():
        note("variable", name)
    return original(variables, name)


class _NotFound:
    """Python asks this finder last, so it hears of the modules that are absent."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        for folder in path or sys.path:
            for ending in ("", ".py"):
                note("path", os.path.abspath(os.path.join(folder, name.rpartition(".")[2] + ending)))


def watch_looking() -> None:
    on_opening(lambda path, is_relative, is_made: note("made" if is_made else "read", path, is_relative))
    for name, kind in (("stat", "path"), ("lstat", "path"), ("listdir", "folder"), ("scandir", "folder")):
        original = getattr(os, name)
        _wrap(os, name, _noting(kind))
        for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            able.update([getattr(os, name)] if original in able else [])
    _wrap(type(os.environ), "__getitem__", _note_variable)
    sys.meta_path.append(_NotFound())


def report_modules(loaded_at_the_start: Set[str]) -> None:
    modules, libraries = {}, set()
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(path, str) or not os.path.isfile(path):
            continue
        if not is_installed_file(path):
            modules[name] = os.path.abspath(path)
        elif _is_a_librarys(path) and name not in loaded_at_the_start:
            libraries.add(name.partition(".")[0])
    folders = [os.path.abspath(folder) for folder in sys.path if _is_a_librarys(os.path.basename(folder))]
    own = dict(_own_packages())
    emit("modules", modules=modules, libraries=sorted(libraries), package_folders=folders, own_packages=own)


def _own_packages() -> Iterator[Tuple[str, str]]:
    """Those that `pip install -e` has installed from the project."""
    for folder in filter(os.path.isdir, sys.path):
        for name, ending in map(os.path.splitext, os.listdir(folder)):
            origin = os.path.join(folder, name + ending, "direct_url.json")
            if ending == ".dist-info" and os.path.isfile(origin):
                with open(origin, encoding="utf-8") as file:
                    found = json.load(file)
                path = os.path.realpath(urllib.parse.unquote(urllib.parse.urlparse(found["url"]).path))
                is_the_projects = any((one + os.sep).startswith(path + os.sep) for one in JOB["project_folders"])
                if found.get("dir_info", {}).get("editable") and is_the_projects:
                    package, _, version = name.partition("-")
                    yield package, version
