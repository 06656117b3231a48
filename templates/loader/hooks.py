"""Reaching into a library's classes, whether they were imported already or will be later.

Importing a framework takes seconds, and an entry may vendor its own copy. So nothing is imported here: a finder at the
front of `sys.meta_path` lets Python load a module as usual, and then hands it to the patches that asked for its name.
"""

import functools
import sys
from typing import Any, Callable, Dict, Set

_patches: Dict[Callable[[Any], None], Callable[[str], bool]] = {}


class _Finder:
    def __init__(self) -> None:
        self.sought: Set[str] = set()  # Another finder of this kind would ask us again, without end.

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        patches = [patch for patch, wanted in _patches.items() if wanted(name)]
        if not patches or name in self.sought:
            return None
        self.sought.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self.sought.discard(name)
        loader: Any = spec and spec.loader
        if not hasattr(loader, "exec_module") or isinstance(loader, type):
            return None
        execute = loader.exec_module

        def execute_and_patch(module: Any) -> None:
            execute(module)
            if module.__name__ == name:  # One loader may serve many modules.
                for patch in patches:
                    patch(module)

        loader.exec_module = execute_and_patch
        return spec


def _when_imported(wanted: Callable[[str], bool], patch: Callable[[Any], None]) -> None:
    if not _patches:
        sys.meta_path.insert(0, _Finder())
    if patch not in _patches:
        _patches[patch] = wanted
        for name, module in list(sys.modules.items()):
            if module is not None and wanted(name):
                patch(module)


def _wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Send calls of `owner.name(...)` through `around(original, ...)`."""
    original = getattr(owner, name, None)
    if callable(original):

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return around(original, *args, **kwargs)

        setattr(owner, name, wrapper)


def _skip(*args: Any, **kwargs: Any) -> None:
    pass
