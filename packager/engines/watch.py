"""Starts the entry point, and reports its memory and the probe's evidence as JSON lines on standard output.

This file is copied into the container, so it needs only Python 3.6 and its standard library. The agent's own output
all goes to standard error.
"""

import contextlib
import glob
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from typing import Any, Callable, Dict, Optional

# Docker's own statistics come once a second, and miss any shorter peak.
INTERVAL = 0.005
REPORT_INTERVAL = 0.25
START_PROBE = (
    'import os, sys; "RLSUBMIT_PROBE" in os.environ and sys.version_info >= (3, 6) and '
    '(sys.path.append(os.environ["RLSUBMIT_PROBE"]), __import__("_rlsubmit.probe.start"))\n'
)


def parse_counters(text: str) -> Dict[str, int]:
    rows = (line.split() for line in text.splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) == 2 and row[1].isdigit()}


def needed(stat: Dict[str, int]) -> int:
    """The bytes in a cgroup's `memory.stat` that the kernel cannot reclaim without swap."""
    if "anon" in stat:
        return stat["anon"] + stat.get("shmem", 0)
    return stat["total_rss"] + stat.get("total_shmem", 0)


class CgroupMeter:
    """Reads the container's own memory cgroup, version 1 or 2."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.version2 = "anon" in parse_counters(self.read("memory.stat"))
        self.own = needed(parse_counters(self.read("memory.stat")))
        self.mark: Optional[int] = None
        self.reclaimable = 0

    def read(self, name: str) -> str:
        try:
            with open(os.path.join(self.folder, name)) as file:
                return file.read()
        except OSError:
            return ""

    def __call__(self) -> int:
        mark = int(self.read("memory.peak" if self.version2 else "memory.max_usage_in_bytes") or 0)
        stat = parse_counters(self.read("memory.stat"))
        if self.version2:
            reclaimable = stat["file"] - stat.get("shmem", 0) + stat.get("kernel", stat.get("slab", 0))
        else:
            kernel = int(self.read("memory.kmem.usage_in_bytes") or 0)
            reclaimable = stat["total_cache"] - stat.get("total_shmem", 0) + kernel
        peak = needed(stat)
        if self.mark is not None and mark > self.mark:
            # The kernel saw a new high since the last sample. What cache cannot account for was a spike.
            peak = max(peak, mark - max(reclaimable, self.reclaimable))
        self.mark, self.reclaimable = mark, reclaimable
        return max(0, peak - self.own)

    def kills(self) -> int:
        return parse_counters(self.read("memory.events" if self.version2 else "memory.oom_control")).get("oom_kill", 0)


def find_cgroup() -> Optional[CgroupMeter]:
    folders = ["/sys/fs/cgroup/memory", "/sys/fs/cgroup"]
    with contextlib.suppress(OSError), open("/proc/self/cgroup") as file:
        folders[1:1] = ["/sys/fs/cgroup" + line[3:].strip() for line in file if line.startswith("0::")]
    for folder in folders:
        with contextlib.suppress(KeyError):
            return CgroupMeter(folder)
    return None


def is_listening(port: int) -> bool:
    for name in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(OSError), open(name) as table:
            if any(row[1].endswith(":{:04X}".format(port)) and row[3] == "0A" for row in map(str.split, table)):
                return True
    return not os.path.exists("/proc/net/tcp")


def emit(event: str, **fields: Any) -> None:
    sys.stdout.buffer.write(json.dumps(dict(fields, event=event)).encode() + b"\n")
    sys.stdout.buffer.flush()


def exit_code_of(child: int) -> Optional[int]:
    """Also reaps orphans, as the first process of a container must."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == child:
            return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        if not pid:
            return None


def mount_probe() -> None:
    """Has the entry's Python start the probe, also in a program that never imports the loader.

    PYTHONPATH could do that too, but a script that needs it to be set would then pass here and fail in the evaluator.
    """
    python = shutil.which("python") or shutil.which("python3") or sys.executable
    prefix = glob.escape(os.path.dirname(os.path.dirname(python)))
    folders = glob.glob(prefix + "/lib/python3*/*-packages") + glob.glob(prefix + "/envs/*/lib/python3*/site-packages")
    if not any(os.access(folder, os.W_OK) for folder in folders):
        folders = [os.path.expanduser("~/.local/lib/python{}.{}/site-packages".format(*sys.version_info))]
    for folder in folders:
        with contextlib.suppress(OSError):  # It is there already. Or it cannot be, and the loader starts the probe.
            os.makedirs(folder, exist_ok=True)
            with open(os.path.join(folder, "rlsubmit-probe.pth"), "x") as file:
                file.write(START_PROBE)


def supervise(job: Dict[str, Any], measure: Optional[Callable[[], int]], kills: Callable[[], int]) -> int:
    command, port = job["command"], job["port"]
    if "RLSUBMIT_PROBE" in os.environ:
        mount_probe()
    if job["stand_ins"]:
        paths = [*map(os.path.abspath, job["stand_ins"]), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    with open(job["evidence"], "w+b", buffering=0) as evidence:
        try:
            child = subprocess.Popen(
                command, cwd=job["folder"], stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True
            )
        except OSError as error:
            emit("not-started", errno=error.errno, exists=os.path.exists(command[0]), command=command[0])
            return 127
        started, reported, high, pending, code = time.monotonic(), 0.0, 0, b"", None
        try:
            # The deadline matters only if rlsubmit was killed, and nobody is left to stop the agent.
            while code is None and time.monotonic() < started + job["deadline"]:
                time.sleep(INTERVAL)
                code = exit_code_of(child.pid)
                size = measure() if measure else 0
                high = max(high, size)
                lines, newline, pending = (pending + evidence.read()).rpartition(b"\n")
                now = time.monotonic() - started
                if newline or code is not None or now > reported + REPORT_INTERVAL or kills():
                    emit("memory", seconds=round(now, 2), bytes=high if measure else None, now=size, kills=kills())
                    reported, high = now, 0
                    if port and is_listening(port):
                        port = None
                        emit("listening")
                    sys.stdout.buffer.write(lines + newline)
                    sys.stdout.buffer.flush()
        finally:
            with contextlib.suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
    emit("exit", code=code)
    return 124 if code is None else code


if __name__ == "__main__":
    meter = find_cgroup()
    sys.exit(supervise(json.loads(sys.argv[1]), meter, meter.kills if meter else int))
