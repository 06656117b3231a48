"""The entry's loader, as the probe sees it."""

import os
from typing import Any, Callable, Dict, Optional, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., None])

listeners: Dict[str, Callable[..., None]] = {}  # By the event that the loader tells of.


class _Loader:
    """Stands for `rlsubmit_eval`. A program that never imports it has only a root, which is its working folder."""

    def __init__(self) -> None:
        self.names: Dict[str, Any] = {"_ROOT": os.getcwd()}
        self.is_imported = False
        self.archive: Optional[str] = None  # The folder of one that a platform's runner starts.

    @property
    def root(self) -> str:
        return self.archive or str(self._ROOT)

    def __getattr__(self, name: str) -> Any:
        if name not in self.names:
            raise AttributeError(name)
        return self.names[name]


loader = _Loader()


def listens_to(event: str) -> Callable[[_Function], _Function]:
    """A decorator for the function that gets the details of the loader's `_tell(event, **details)`."""

    def register(function: _Function) -> _Function:
        listeners[event] = function
        return function

    return register


def is_ours(path: str) -> bool:
    """Whether a file is the loader or a part of the probe."""
    return os.path.basename(path) == "rlsubmit_eval.py" or os.sep + "_rlsubmit" + os.sep in path
