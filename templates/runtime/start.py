"""`install()`, which starts the part of each trainer in the entry."""

from typing import Callable, List

from .evidence import _announce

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
