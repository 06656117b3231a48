"""The entrant's own modules and data, found as they were in training."""

import contextlib
import importlib
import os
import sys
import threading
from typing import Any, Iterator, List

from .base import _ROOT, install
from .settings import _listed, _setting

_loading = threading.RLock()


def _project_folders() -> List[str]:
    """Where a relative path of training's may lead, the likelier first."""
    return [*(os.path.join(_ROOT, folder) for folder in _listed("policy.folder")), _ROOT]


@contextlib.contextmanager
def _as_in_training() -> Iterator[None]:
    """Held while a policy or an environment is built, which one thread does at a time."""
    with _loading, contextlib.ExitStack() as stack:
        install()
        sys.path[:0] = [
            path for path in (os.path.join(_ROOT, one) for one in _listed("policy.paths")) if path not in sys.path
        ]
        if _ROOT not in sys.path:
            sys.path.append(_ROOT)
        if _setting("policy.folder"):
            stack.callback(os.chdir, os.getcwd())
            os.chdir(_project_folders()[0])
        yield


def _import_project() -> None:
    for name in _listed("policy.imports"):
        importlib.import_module(name)


def _imported(name: str) -> Any:
    module, _, function = name.strip().partition(":")
    return getattr(importlib.import_module(module), function)
