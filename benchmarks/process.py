"""Times whole processes."""

import json
import os
import statistics
import sys
from dataclasses import dataclass

from packager.text.sizes import format_size
from tests.support.commands import run
from tests.support.training import VARIABLES

RLSUBMIT = os.path.join(os.path.dirname(sys.executable), "rlsubmit")
# A child starts with its parent's high-water mark, so the parent must be small.
_LAUNCHER = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(json.dumps([time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024]))
"""


@dataclass
class Cost:
    seconds: float
    peak: int
    """The largest resident set of the process or any of its children."""

    def __str__(self):
        return f"{self.seconds:.2f} s, {format_size(self.peak)}"


def compare(*commands, runs=7, cwd=None, before=lambda: None):
    """The median time and highest peak of each command. They take turns, after one round that warms the caches."""
    variables = {**os.environ, **VARIABLES, "TF_USE_LEGACY_KERAS": "1", "PYTHONDONTWRITEBYTECODE": ""}

    def cost(command):
        before()
        return json.loads(run(sys.executable, "-S", "-c", _LAUNCHER, *command, cwd=cwd, env=variables))

    rounds = [[cost(command) for command in commands] for _ in range(runs + (runs > 1))][-runs:]
    return [Cost(statistics.median(s for s, _ in own), max(p for _, p in own)) for own in zip(*rounds, strict=True)]


def ratio(measured, baseline):
    return f"{measured / baseline:.3f}x" if measured < 0.3 * baseline else f"{measured / baseline:.2f}x"
