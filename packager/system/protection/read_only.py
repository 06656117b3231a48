"""Starts a command whose writes are refused by Landlock, for systems that forbid user namespaces."""

from __future__ import annotations

import json
import sys

from landlock import FSAccess, Ruleset, landlock_abi_version

from packager.system.protection.launch import become

_FIRST_THAT_STOPS_TRUNCATING = 3
"""Landlock's version in Linux 6.2."""


def main() -> int:
    access, command = json.loads(sys.argv[1]), sys.argv[2:]
    if landlock_abi_version() < _FIRST_THAT_STOPS_TRUNCATING:
        return 1
    if any(folder.startswith("/dev/") for folder in access["working"]):
        print("Landlock cannot protect a folder under /dev. Move the project and the run elsewhere.", file=sys.stderr)
        return 1
    reading = FSAccess.EXECUTE | FSAccess.READ_FILE | FSAccess.READ_DIR | FSAccess.IOCTL_DEV
    rules = Ruleset(FSAccess.all() & ~reading)
    rules.allow(*access["writable"], "/proc", "/dev")  # Python's multiprocessing keeps its locks in /dev/shm.
    rules.apply()
    return become(command)
