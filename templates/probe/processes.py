"""A process's memory and its descendants, as Linux tells them. Elsewhere there are none."""

import contextlib
import glob
import os
import signal
from typing import List


def _descendants(pid: int) -> List[int]:
    children: List[int] = []
    for path in glob.glob(f"/proc/{pid}/task/*/children"):
        with contextlib.suppress(OSError), open(path) as file:
            children += map(int, file.read().split())
    return children + [below for child in children for below in _descendants(child)]


def _bytes_in(path: str, *names: str) -> int:
    """Nothing for a process that has ended."""
    with contextlib.suppress(OSError), open(path) as file:
        return sum(int(line.split()[1]) * 1024 for line in file if line.startswith(names))
    return 0


def own_memory() -> int:
    return _bytes_in("/proc/self/status", "RssAnon", "RssShmem")


def memory_of_descendants() -> int:
    """Without what a fork still shares with this process."""
    return sum(_bytes_in(f"/proc/{pid}/smaps_rollup", "Private_Dirty") for pid in _descendants(os.getpid()))


def kill_with_descendants(pid: int) -> None:
    """A search engine that an agent has started must not weigh on the next game."""
    for one in [*_descendants(pid), pid]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(one, signal.SIGKILL)
