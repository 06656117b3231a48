"""`install()`, which starts the part of each trainer in the entry."""

from typing import Callable, List

from .crashes import _watch_threads_and_children
from .environments import _watch_environments
from .evidence import _EVIDENCE, _announce
from .seeds import _seed_loading

_installers: List[Callable[[], None]] = []


def install() -> None:
    """Call this before the agent, the policy or the graph is built."""
    _announce()
    for installer in _installers:
        installer()


def _installer(function: Callable[[], None]) -> Callable[[], None]:
    """A decorator for the function that puts one trainer's hooks in place."""
    _installers.append(function)
    return function


if _EVIDENCE:
    # On import, because a child process that only steps an environment may never call `install()`.
    _watch_environments()
    _watch_threads_and_children()
    _seed_loading()
