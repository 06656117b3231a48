"""What every other part uses."""

import os
from typing import Any, Callable, List

_ROOT = os.path.dirname(os.path.abspath(__file__))
_installers: List[Callable[[], None]] = []  # Each puts one trainer's guards in place.


class RestoreError(RuntimeError):
    """The trained agent is not the one that would play."""


def install() -> None:
    """Call this before the agent, the policy or the graph is built."""
    _tell("install")
    for installer in _installers:
        installer()


def episodes(default: int = 3) -> int:
    """How many episodes to play: rlsubmit's --episodes, or else `default`."""
    return int(os.environ.get("RLSUBMIT_EPISODES") or default)


def _tell(event: str, **details: Any) -> None:
    """Does nothing in the evaluator. While rlsubmit tests the entry, its probe listens here."""


def _failure(rule: str, message: str, **details: Any) -> RestoreError:
    _tell("failure", rule=rule, message=message, **details)
    return RestoreError(message)


class _Restores:
    any = False  # Whether some weights were restored and verified.
    are_seen = True  # False for a trainer whose loading happens out of this file's sight.
