"""A Dask cluster on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import time


def wait_for(condition, what):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.1)


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def cluster(folder, *workers):
    """Each worker is its flags and its variables. None of them can see the entries by their relative paths."""
    dask, local = [sys.executable, "-m", "dask"], ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", folder / "scheduler.json"]
    folder.mkdir()
    with contextlib.ExitStack() as stack:
        stack.enter_context(running(*dask, "scheduler", "--port", 0, *local, cwd=folder))
        wait_for(
            lambda: (folder / "scheduler.json").exists() and (folder / "scheduler.json").read_text(), "no scheduler"
        )
        command = [*dask, "worker", *local, "--no-nanny", "--nthreads", 1]
        processes = [
            stack.enter_context(running(*command, *flags, cwd=folder, env={**os.environ, **variables}))
            for flags, variables in workers
        ]
        address = json.loads((folder / "scheduler.json").read_text())["address"]
        import distributed

        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
        yield address, processes
