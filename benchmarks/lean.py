"""A lean Atari DQN, beside the same entry with its framework."""

import json
import shutil
import statistics

from benchmarks.process import RLSUBMIT, ratio
from packager.images.connection import connect
from packager.text.sizes import format_size
from tests.support.commands import passing, run
from tests.support.training import Interpreter, briefly_trained

PLAY = """
import json, statistics, time, rlsubmit_eval
environment = rlsubmit_eval.make_environment()
act, observation, seconds = rlsubmit_eval.load_policy(environment=environment), environment.reset(), []
for step in range(300):
    started = time.perf_counter()
    action = act(observation)
    seconds.append(time.perf_counter() - started)
    if not step:
        first = time.time()
    observation = environment.step(action)[0]
print(json.dumps([first, time.time(), statistics.median(seconds)]))
"""
TIMED = f"""
import json, subprocess, sys, time
started = time.time()
first, last, action = json.loads(subprocess.check_output([sys.executable, "-c", {PLAY!r}]).splitlines()[-1])
print(json.dumps([first - started, last - started, action]))
"""
ROUNDS = 3


def pack(trained, entry):
    return json.loads(run(RLSUBMIT, "pack", trained.run, "-C", entry, "--format", "json"))


def measure(scratch):
    base = connect().images.get("python:3.11-slim-bookworm").attrs["Size"]
    for agent, title in (("dqn", "TensorFlow"), ("jax_dqn", "JAX")):
        trained = briefly_trained("4.1.2", agent, "pong", Interpreter())
        entries = [scratch / f"{agent}-lean", scratch / agent]
        passing("init", trained.run, "--gin", trained.gin, "-C", entries[1], "--challenge", "x")
        shutil.copytree(entries[1], entries[0])
        passing("init", trained.run, "-C", entries[0], "--lean")
        packed = [pack(trained, entry) for entry in entries]
        commands = [
            ["docker", "run", "--rm", "--network=none", one["image"]["name"], "python", "-c", TIMED] for one in packed
        ]
        rounds = [[json.loads(run(*command)) for command in commands] for _ in range(ROUNDS)]
        first, whole, action = (
            [statistics.median(one[side][n] for one in rounds) for side in (0, 1)] for n in range(3)
        )
        rows = [
            ("The image above its base", [one["image"]["bytes"] - base for one in packed], format_size, 0.2),
            ("Peak memory", [one["smoke"]["peak_memory_bytes"] for one in packed], format_size, 0.2),
            ("Start to first action", first, "{:.2f} s".format, 0.1),
            ("Start and 300 steps", whole, "{:.2f} s".format, 0.2),
            ("One action, median", action, lambda seconds: f"{seconds * 1000:.2f} ms", 1.0),
        ]
        for name, (lean, full), shown, target in rows:
            yield (
                f"{name}, {title}",
                f"{shown(lean)} ({ratio(lean, full)})",
                shown(full),
                f"{target}x",
                lean <= target * full,
            )
