"""What rlsubmit asks of this run, and the report to it, which is written only when rlsubmit asks for one."""

import json
import os
import sys
import threading
from typing import Any, Dict, Optional, Set

_ROOT = os.path.dirname(os.path.abspath(__file__))
_EVIDENCE = os.environ.get("RLSUBMIT_EVIDENCE")


class RestoreError(RuntimeError):
    """The trained agent is not the one that would play."""


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.in_policy = False
        self.watch: Any = None  # Of the outermost environment, while a call of it is under way.
        self.unwatched = False  # Set while the runtime itself plays, or in a vector environment's worker.
        self.episode: Any = None  # The one that this thread touched last.
        self.policy_seed: Optional[int] = None  # For the next choice of a policy that has a generator of its own.


def _read_job() -> Dict[str, Any]:
    if not (_EVIDENCE and os.environ.get("RLSUBMIT_JOB")):
        return {}
    with open(os.environ["RLSUBMIT_JOB"], encoding="utf-8") as file:
        return dict(json.load(file))


_here = _ThisThread()
_JOB = _read_job()
_slips: Set[str] = set()


def episodes(default: int = 3) -> int:
    """How many episodes to play: rlsubmit's --episodes, or else `default`."""
    return int(os.environ.get("RLSUBMIT_EPISODES") or default)


def _emit(event: str, **fields: Any) -> None:
    if _EVIDENCE:
        with open(_EVIDENCE, "ab", buffering=0) as file:
            file.write(json.dumps(dict(fields, event=event, pid=os.getpid())).encode() + b"\n")


def _failure(rule: str, message: str, **details: Any) -> RestoreError:
    """Reported before it is raised, so that catching it hides nothing."""
    _emit("failure", rule=rule, message=message, **details)
    return RestoreError(message)


def _slip(rule: str, message: str, fix: str) -> None:
    """A mistake that the entry can play on with. It is left to, and rlsubmit reports it."""
    if rule not in _slips:
        _slips.add(rule)
        _emit("slip", rule=rule, message=message, fix=fix)


def _announce() -> None:
    if not _EVIDENCE:
        return
    versions: Dict[str, str] = {}
    for folder in filter(os.path.isdir, reversed(sys.path)):
        for name in os.listdir(folder):
            stem, ending = os.path.splitext(name)
            if ending in (".dist-info", ".egg-info") and "-" in stem:  # One built in place has no version in its name.
                package, version = stem.split("-")[:2]
                versions[package] = version
    versions["python"] = ".".join(map(str, sys.version_info[:3]))
    _emit("installed", versions=versions, root=_ROOT)
