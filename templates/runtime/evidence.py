"""The report to rlsubmit, which is written only when rlsubmit asks for one."""

import json
import os
import sys
from typing import Any, Dict

_EVIDENCE = os.environ.get("RLSUBMIT_EVIDENCE")


class RestoreError(RuntimeError):
    """The trained agent is not the one that would play."""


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


def _announce() -> None:
    if not _EVIDENCE:
        return
    versions: Dict[str, str] = {}
    for folder in filter(os.path.isdir, reversed(sys.path)):
        for name in os.listdir(folder):
            if name.endswith((".dist-info", ".egg-info")) and "-" in name:
                package, version = os.path.splitext(name)[0].split("-")[:2]
                versions[package] = version
    _emit("installed", versions=dict(versions, python=".".join(map(str, sys.version_info[:3]))))
