"""What the referee adds to a step, and how `score` grows with the field and shrinks with the jobs."""

import json
import os
import shutil
import statistics

import numpy as np

from benchmarks.process import RLSUBMIT, compare, ratio
from tests.support import field
from tests.support.commands import passing, run, write

GAMES = {"CartPole-v1": (["gymnasium==1.4.0"], 300, 0.5), "ALE/Pong-v5": (["gymnasium==1.4.0", "ale-py"], 3, 1.0)}
ALONE = """
import sys, time, gymnasium
if "ALE" in sys.argv[1]:
    import ale_py
game, steps = gymnasium.make(sys.argv[1]), 0
game.reset(seed=0)
started = time.perf_counter()
for seed in range(int(sys.argv[2])):
    done = False
    seed and game.reset(seed=seed)
    while not done:
        done, steps = any(game.step(0)[2:4]), steps + 1
print((time.perf_counter() - started) / steps)
"""
ROUNDS = 3
NETWORK = os.environ.get("RLSUBMIT_BUILD_NETWORK") or "default"


def refereed(scratch, settings):
    shutil.rmtree(scratch / "out", ignore_errors=True)
    passing("score", scratch / "idle", "--settings", settings, "--out", scratch / "out")
    (result,) = (json.loads(path.read_text()) for path in scratch.glob("out/results/*/*.json"))
    return result["seconds"] / result["steps"]


def steps(scratch, base):
    field.enter(base, scratch / "idle", "calls.clear(); return 0")
    for game, (requirements, episodes, target) in GAMES.items():
        text = f"[contest]\nenvironment = {game!r}\nrequirements = {requirements}\nseeds = {[*range(episodes)]}\n"
        write(scratch, {"steps.toml": text + '[evaluation]\nmemory = "1GB"\n'})
        dockerfile = f"FROM python:3.11-slim-bookworm\nRUN pip install --no-cache-dir {' '.join(requirements)}\n"
        image = run("docker", "build", "--quiet", f"--network={NETWORK}", "-", input=dockerfile)
        alone = ["docker", "run", "--rm", "--network=none", image, "python", "-c", ALONE, game, episodes]
        rounds = [(refereed(scratch, scratch / "steps.toml"), float(run(*alone))) for _ in range(ROUNDS)]
        ours, baseline = (1000 * statistics.median(own) for own in zip(*rounds, strict=True))
        measured = f"{ours:.2f} ms ({ours - baseline:+.2f} ms)"
        yield (
            f"A step of {game}",
            measured,
            f"in one process: {baseline:.2f} ms",
            f"+{target} ms",
            ours - baseline <= target,
        )


def measure(scratch):
    base = field.make_base(scratch, np.eye(4, 2))
    yield from steps(scratch, base)
    entries = [field.enter(base, scratch / f"entry-{number}") for number in range(100)]
    score = [RLSUBMIT, "score", "--settings", field.write_contest(scratch), "--out", scratch / "out", "--jobs"]

    def forget():
        shutil.rmtree(scratch / "out", ignore_errors=True)

    one, two = compare([*score, 1, *entries[:10]], [*score, 2, *entries[:10]], runs=2, before=forget)
    (many,) = compare([*score, 2, *entries], runs=1, before=forget)
    board = json.loads((scratch / "out" / "leaderboard.json").read_text())["leaderboard"]
    assert [row["status"] for row in board] == ["scored"] * 100
    yield (
        "100 tiny entries, two at once",
        f"{many} ({many.seconds / two.seconds:.1f}x, {ratio(many.peak, two.peak)} the memory)",
        f"10: {two}",
        "11x, flat memory",
        many.seconds <= 11 * two.seconds and many.peak <= 1.25 * two.peak,
    )
    measured = f"{two.seconds:.1f} s ({ratio(two.seconds, one.seconds)})"
    yield (
        "10 tiny entries, two at once",
        measured,
        f"one: {one.seconds:.1f} s",
        "0.65x",
        two.seconds <= 0.65 * one.seconds,
    )
