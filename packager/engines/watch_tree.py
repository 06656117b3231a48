"""The local engine's supervisor: `watch`, measuring and capping a process tree in place of a cgroup."""

from __future__ import annotations

import contextlib
import ctypes
import json
import signal
import sys
import time

import psutil

from packager.engines.watch import supervise

_PR_SET_CHILD_SUBREAPER = 36
_RESCAN_SECONDS = 0.03
_SMALL = 16 * 2**20


class TreeMeter:
    def __init__(self, cap: int) -> None:
        self.cap = cap
        self.killed = 0
        self.members: set[psutil.Process] = set()
        self.scanned, self.newest = 0.0, ""

    def __call__(self) -> int:
        if time.monotonic() > self.scanned + _RESCAN_SECONDS:
            self._scan()
        sizes = {}
        for process in self.members:
            with contextlib.suppress(psutil.Error):
                memory = process.memory_info()
                sizes[process] = memory.rss - getattr(memory, "shared", 0)
        large = [process for process, size in sizes.items() if size > _SMALL]
        if len(large) > 1:
            # Forked processes share pages, which the cheap figure counts once for each.
            sizes.update((process, _proportional(process, sizes[process])) for process in large)
        if sum(sizes.values()) > self.cap:
            self.killed += 1
            self.kill()
        return int(sum(sizes.values()))

    def _scan(self) -> None:
        # Finding our children means reading about every process of the machine. Linux tells if there is any new one.
        with contextlib.suppress(OSError), open("/proc/loadavg") as file:
            newest, self.newest = self.newest, file.read().split()[-1]
            if newest == self.newest:
                self.scanned = time.monotonic()
                return
        self.members = {p for p in self.members if p.is_running()} | set(psutil.Process().children(recursive=True))
        self.scanned = time.monotonic()

    def kill(self) -> None:
        self.newest = ""
        self._scan()
        for process in self.members:
            with contextlib.suppress(psutil.Error):
                process.kill()


def _proportional(process: psutil.Process, otherwise: int) -> int:
    with contextlib.suppress(OSError), open(f"/proc/{process.pid}/smaps_rollup") as file:
        return sum(int(line.split()[1]) * 1024 for line in file if line.startswith(("Pss_Anon", "Pss_Shmem")))
    return otherwise


def main() -> int:
    job = json.loads(sys.argv[1])
    if sys.platform == "linux":
        # A process that detaches itself then stays our descendant, and under the cap.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    meter = TreeMeter(job["cap"])
    try:
        return supervise(job, meter, lambda: meter.killed)
    except BrokenPipeError:
        return 1  # rlsubmit is gone.
    finally:
        meter.kill()


if __name__ == "__main__":
    sys.exit(main())
