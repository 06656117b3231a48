"""A process's memory and its descendants, as Linux tells them. Elsewhere there are none."""

import contextlib
import glob
import itertools
import os
import signal
import threading
import time
from typing import Callable, List

OUT_OF_MEMORY = 117  # An exit code.
_MEMORY_INTERVAL = 0.01
_CHILDREN_EVERY = 20  # Of those intervals, since a child's own pages take long to count.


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
    _kill([*_descendants(pid), pid, -pid])  # Its group has those whose parent has ended.


def _kill(pids: List[int]) -> None:
    for one in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(one, signal.SIGKILL)


class MemoryWatch:
    """Holds one of several processes in a container to a cap of its own, and ends it at that."""

    def __init__(self, cap: int, on_excess: Callable[[], None] = lambda: None) -> None:
        self.cap, self.on_excess, self.peak = cap, on_excess, 0
        if os.path.exists("/proc/self/status"):
            threading.Thread(target=self.watch, daemon=True).start()

    def watch(self) -> None:
        below = 0
        for turn in itertools.count(1):
            if turn % _CHILDREN_EVERY == 0:
                below = memory_of_descendants()
            self.peak = max(self.peak, below + own_memory())
            if self.peak > self.cap:
                self.on_excess()
                _kill(_descendants(os.getpid()))
                os._exit(OUT_OF_MEMORY)
            time.sleep(_MEMORY_INTERVAL)
