"""Notes the exceptions that pass through an archive's own code, and the files that it looks for in vain."""

import contextlib
import os
import sys
import traceback
from typing import Any, Dict, Iterator, List

from ...loader.hooks import _wrap
from ..exceptions import CONTROL_FLOW, described, frames_to, is_entrants, own_places

_MOST = 200
_PATH_TESTS = ("exists", "isfile", "is_file")


class Swallowed:
    def __init__(self) -> None:
        self.found: Dict[Any, Dict[str, Any]] = {}
        self.fresh: Dict[Any, Dict[str, Any]] = {}  # Those that came up since `news` was last called.
        _wrap(os, "stat", self.stat)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        sys.settrace(self.trace)
        try:
            yield
        finally:
            sys.settrace(None)

    def news(self) -> List[Dict[str, Any]]:
        fresh, self.fresh = self.fresh, {}
        return list(fresh.values())

    def trace(self, frame: Any, event: str, argument: Any) -> Any:
        if event == "call":
            frame.f_trace_lines = False
            return self.trace if is_entrants(frame.f_code.co_filename) else None
        if event == "exception" and not isinstance(argument[1], CONTROL_FLOW):
            error = argument[1].with_traceback(argument[2])
            *_, (raiser, line) = traceback.walk_tb(argument[2])
            key = (type(error), raiser.f_code, line, str(getattr(error, "filename", "")))
            self.note(key, frame, lambda: {"text": described(error)})
        return self.trace

    def stat(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(path, *args, **kwargs)
        except OSError:
            frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
            tests = [frame for frame in frames[:5] if frame.f_code.co_name in _PATH_TESTS]
            if tests and is_entrants(tests[-1].f_back.f_code.co_filename):  # type: ignore[union-attr]
                text = f"{path} does not exist"
                self.note(text, tests[-1].f_back, lambda: {"text": text, "is_raised": False})
            raise

    def note(self, key: Any, frame: Any, describe: Any) -> None:
        """`frame` is the innermost of the archive's own, since an exception comes to that first."""
        if key not in self.found and len(self.found) < _MOST:
            self.found[key] = dict(describe(), places=own_places(frames_to(frame)))
        if key in self.found:
            self.fresh[key] = self.found[key]
