"""An exception as text, and the places in the entrant's own code that led to it."""

import functools
import os
import traceback
from typing import Any, Iterable, List, Tuple

from .entry import is_ours, loader

CONTROL_FLOW = (StopIteration, StopAsyncIteration, GeneratorExit)
Frames = Iterable[Tuple[Any, int]]  # Each with its line.


def is_entrants(filename: str) -> bool:
    return _is_own_file(filename, loader.root)


@functools.lru_cache(10000)
def _is_own_file(filename: str, root: str) -> bool:
    path = os.path.abspath(filename)
    is_library = "site-packages" in path or "/vendor/" in path[len(root) :] or filename.startswith("<")
    return path.startswith(root + os.sep) and not is_library and not is_ours(path)


def place_of(frame: Any, line: int) -> Tuple[str, int]:
    return os.path.relpath(frame.f_code.co_filename, loader.root), line


def own_places(frames: Frames) -> List[Tuple[str, int]]:
    return [place_of(frame, line) for frame, line in frames if is_entrants(frame.f_code.co_filename)]


def frames_to(frame: Any) -> List[Tuple[Any, int]]:
    """The outermost first, as in a traceback."""
    return list(traceback.walk_stack(frame))[::-1] if frame else []


def at_last(places: List[Tuple[str, int]]) -> str:
    """A line to add to a message, such as "at policy.py, line 3"."""
    return "\nat {}, line {}".format(*places[-1]) if places else ""


def text_of(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error)).strip()[:1500]


def described(error: BaseException) -> str:
    return text_of(error) + at_last(own_places(traceback.walk_tb(error.__traceback__)))
