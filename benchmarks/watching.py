"""What the probe costs an Atari agent."""

import os
import statistics
import sys

from benchmarks.process import ratio
from benchmarks.strip import pong
from packager.engines.probe import write_probe
from tests.support.commands import passing, run
from tests.support.training import VARIABLES

PLAY = """
import time, rlsubmit_eval
environment = rlsubmit_eval.make_environment()
act = rlsubmit_eval.load_policy(environment=environment)
seconds = []
for _ in range(6):
    started = time.perf_counter()
    assert rlsubmit_eval.play_episode(act, environment, 300)[1] == 300
    seconds.append(time.perf_counter() - started)
print(min(seconds[1:]))
"""
ROUNDS = 3


def measure(scratch):
    for name, agent in (("TensorFlow", "dqn"), ("JAX", "jax_dqn")):
        trained, entry, evidence = pong(agent), scratch / agent, scratch / f"{agent}.evidence"
        passing("init", trained.run, "--gin", trained.gin, "-C", entry)
        passing("strip", trained.run, entry / "checkpoints")
        plain = {**os.environ, **VARIABLES, "TF_USE_LEGACY_KERAS": "1"}
        sides = plain, {**plain, "RLSUBMIT_EVIDENCE": str(evidence), "RLSUBMIT_PROBE": str(write_probe(scratch))}
        rounds = [
            [float(run(sys.executable, "-c", PLAY, cwd=entry, env=side).split()[-1]) for side in sides]
            for _ in range(ROUNDS)
        ]
        assert '"side": "environment"' in evidence.read_text()
        unwatched, watched = map(statistics.median, zip(*rounds, strict=True))
        measured, baseline = f"{watched:.2f} s ({ratio(watched, unwatched)})", f"unwatched: {unwatched:.2f} s"
        yield f"300 watched steps of Pong, {name}", measured, baseline, "1.1x", watched <= 1.1 * unwatched
