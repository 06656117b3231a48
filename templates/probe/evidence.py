"""What rlsubmit asks of this run, and the report to it."""

import base64
import contextlib
import json
import os
import sys
import threading
import time
import zlib
from typing import Any, Dict, List, Optional, Set

from .entry import loader

EVIDENCE = os.environ.get("RLSUBMIT_EVIDENCE")
_PARENT = os.getppid()
_PART_BYTES = 2**20


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.in_policy = False
        self.watch: Any = None  # Of the outermost environment, while a call of it is under way.
        self.unwatched = False  # Set while the probe itself plays, or in a vector environment's worker.
        self.outer_calls: List[str] = []  # The wrappers' calls that are under way, if the innermost is watched.
        self.stepped: List[Any] = []  # The watches whose environment has taken a step in the outermost of those.
        self.episode: Any = None  # The one that this thread touched last.
        self.policy_seed: Optional[int] = None  # For the next choice of a policy that has a generator of its own.


def _read_job() -> Dict[str, Any]:
    if not (EVIDENCE and os.environ.get("RLSUBMIT_JOB")):
        return {}
    with open(os.environ["RLSUBMIT_JOB"], encoding="utf-8") as file:
        return dict(json.load(file))


this_thread = _ThisThread()
JOB = _read_job()
AT_THE_INNERMOST = bool(JOB.get("innermost"))  # Whether the watch is inside the wrappers, and not around them.
_slips: Set[str] = set()


class _Output:
    mark: Optional[str] = None


def report_on_output(mark: str = "") -> None:
    """For a program of the probe's that no supervisor starts. The mark tells its events from what else is printed."""
    os.dup2(1, 2)  # On one stream, nothing lands in the middle of an event.
    _Output.mark = mark


def emit(event: str, **fields: Any) -> None:
    if _Output.mark is None and not EVIDENCE:
        return
    line = json.dumps(dict(fields, event=event, pid=os.getpid())) + "\n"
    if _Output.mark is not None:
        print("\n" + _Output.mark + line, end="", file=sys.__stdout__, flush=True)
    elif EVIDENCE:
        with open(EVIDENCE, "ab", buffering=0) as file:
            file.write(line.encode())


def emit_file(name: str, content: bytes) -> None:
    for start in range(0, len(content), _PART_BYTES):
        data = base64.b64encode(zlib.compress(content[start : start + _PART_BYTES], 1)).decode()
        emit("file-part", name=name, start=start, data=data, size=len(content))


def wait_for_orders(path: str, seconds: float) -> Dict[str, Any]:
    """Ends the program if none come, since rlsubmit must then have been killed."""
    started = time.monotonic()
    while time.monotonic() < started + seconds and os.getppid() == _PARENT:
        with contextlib.suppress(OSError, ValueError), open(path, encoding="utf-8") as file:  # It may be half written.
            return dict(json.load(file))
        time.sleep(0.002 if time.monotonic() < started + 1 else 0.02)
    sys.exit("No orders came.")


def report_slip(rule: str, message: str, fix: str) -> None:
    """A mistake that the entry can play on with. It is left to, and rlsubmit reports it."""
    if rule not in _slips:
        _slips.add(rule)
        emit("slip", rule=rule, message=message, fix=fix)


def announce() -> None:
    versions: Dict[str, str] = {}
    for folder in filter(os.path.isdir, reversed(sys.path)):
        for name in os.listdir(folder):
            stem, ending = os.path.splitext(name)
            if ending in (".dist-info", ".egg-info") and "-" in stem:  # One built in place has no version in its name.
                package, version = stem.split("-")[:2]
                versions[package] = version
    versions["python"] = ".".join(map(str, sys.version_info[:3]))
    emit("installed", versions=versions, root=os.path.realpath(loader._ROOT), is_probe=True)
