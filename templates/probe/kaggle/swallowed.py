"""Notes the exceptions that pass through an archive's own code, and the files that it looks for in vain."""

import contextlib
import os
import sys
import traceback
from typing import Any, Dict, Iterator, List, Tuple

from ...loader.hooks import _wrap
from ..entry import is_ours

_CONTROL_FLOW = (StopIteration, StopAsyncIteration, GeneratorExit)
_MOST = 200
_PATH_TESTS = ("exists", "isfile", "is_file")


def is_own(path: str, folder: str) -> bool:
    return path.startswith(folder + os.sep) and not is_ours(path) and "/vendor/" not in path[len(folder) :]


def _places(frames: Any, folder: str) -> List[Tuple[str, int]]:
    """Those in the archive's own code, the innermost last."""
    return [
        (os.path.relpath(frame.f_code.co_filename, folder), line)
        for frame, line in frames
        if is_own(frame.f_code.co_filename, folder)
    ]


def described(error: BaseException, folder: str) -> str:
    text = "".join(traceback.format_exception_only(type(error), error)).strip()[:1500]
    places = _places(traceback.walk_tb(error.__traceback__), folder)
    return "{}\nat {}, line {}".format(text, *places[-1]) if places else text


class Swallowed:
    def __init__(self, folder: str) -> None:
        self.folder, self.call = folder, 0
        self.found: Dict[Any, Dict[str, Any]] = {}
        self.fresh: Dict[Any, Dict[str, Any]] = {}  # Those that came up since `news` was last called.
        _wrap(os, "stat", self.stat)

    @contextlib.contextmanager
    def watching(self, call: int) -> Iterator[None]:
        self.call = call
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
            return self.trace if is_own(frame.f_code.co_filename, self.folder) else None
        if event == "exception" and not isinstance(argument[1], _CONTROL_FLOW):
            error = argument[1].with_traceback(argument[2])
            *_, (raiser, line) = traceback.walk_tb(argument[2])
            key = (type(error), raiser.f_code, line, str(getattr(error, "filename", "")))
            self.note(key, frame, lambda: {"text": described(error, self.folder)})
        return self.trace

    def stat(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return original(path, *args, **kwargs)
        except OSError:
            frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
            tests = [frame for frame in frames[:5] if frame.f_code.co_name in _PATH_TESTS]
            if tests and is_own(tests[-1].f_back.f_code.co_filename, self.folder):  # type: ignore[union-attr]
                text = f"{path} does not exist"
                self.note(text, tests[-1].f_back, lambda: {"text": text, "is_raised": False})
            raise

    def note(self, key: Any, frame: Any, describe: Any) -> None:
        """`frame` is the innermost of the archive's own, since an exception comes to that first."""
        if key not in self.found and len(self.found) < _MOST:
            places = _places(traceback.walk_stack(frame), self.folder)[::-1]
            self.found[key] = dict(describe(), places=places, call=self.call)
        if key in self.found:
            self.fresh[key] = self.found[key]
