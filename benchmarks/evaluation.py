import json
import time

from benchmarks.process import RLSUBMIT, ratio
from packager.images.connection import connect
from packager.text.sizes import format_size
from tests.support import tiny
from tests.support.commands import cli, commit, passing, run
from tests.support.training import build, learned_cartpole

HOLD = "held = b'x' * {0}\ntime.sleep(1)\n"
SPIKE = "b'x' * int({0})\n"
CHILDREN = """
script = 'import time; held = b"x" * ({0} // 2); time.sleep(1)'
for child in [subprocess.Popen([sys.executable, '-S', '-c', script]) for _ in range(2)]:
    child.wait()
"""
CACHED = "with open('/tmp/large', 'wb') as file:\n    file.writelines([bytes(10**6)] * 1000)\n" + HOLD


def tiny_entry(scratch):
    entry = tiny.make_entry(scratch / "tiny", tiny.make_run(scratch / "run"))
    passing("strip", scratch / "run", entry / "checkpoints")
    return entry


def smoke(entry, script, engine="docker"):
    commit(entry, {"run.py": tiny.PRELUDE + tiny.RESTORE + script + tiny.PLAY})
    return cli("smoke", "-C", entry, "--engine", engine)


def measure(scratch):
    entry = tiny_entry(scratch)
    for engine in ("docker", "local"):
        idle = smoke(entry, "", engine).json["smoke"]["peak_memory_bytes"]
        cases = {"held": (HOLD, 500), "freed at once": (SPIKE, 200), "in two children": (CHILDREN, 500)}
        cases |= {"beside 1 GB of page cache": (CACHED, 500)} if engine == "docker" else {}
        for name, (script, megabytes) in cases.items():
            size = megabytes * 10**6
            peaks = [smoke(entry, script.format(size), engine).json["smoke"]["peak_memory_bytes"] for _ in range(3)]
            worst = max(peaks, key=lambda peak: abs(peak - idle - size)) - idle
            measured = f"{format_size(worst)} ({worst / size - 1:+.1%})"
            yield (
                f"Reported peak, {engine}: {name}",
                measured,
                f"{megabytes} MB",
                "within 10%",
                abs(worst / size - 1) <= 0.1,
            )
    yield from _image(scratch)


def _image(scratch):
    trained, entry = learned_cartpole("jax"), scratch / "entry"
    passing("init", trained.run, "--gin", trained.gin, "-C", entry)
    first = passing("pack", trained.run, "-C", entry, "--engine", "docker").json
    name = build(
        "rlsubmit-tests/plain",
        {"Dockerfile": "FROM python:3.11-slim\nRUN pip install --no-cache-dir dopamine-rl==4.1.2\n"},
    )
    ours, plain = first["image"]["bytes"], connect().images.get(name).attrs["Size"]
    measured = f"{format_size(ours)} ({ratio(ours, plain)})"
    yield (
        "Image for a 4.1.2 agent",
        measured,
        f"`pip install dopamine-rl`: {format_size(plain)}",
        "0.6x",
        ours <= 0.6 * plain,
    )

    started = time.perf_counter()
    earlier = first["checkpoint"]["iteration"] - 1
    second = json.loads(run(RLSUBMIT, "pack", trained.run, "-C", entry, "--iteration", earlier, "--format", "json"))
    seconds = time.perf_counter() - started
    agent = second["smoke"]["seconds"]
    layers = [connect().images.get(result["image"]["name"]).attrs["RootFS"]["Layers"] for result in (first, second)]
    new = len(set(layers[1]) - set(layers[0]))
    measured = f"{seconds - agent:.1f} s, {new} new layer"
    yield (
        "Second `pack`, outside the agent's run",
        measured,
        f"the agent's run: {agent:.1f} s",
        "10 s",
        seconds - agent <= 10 and new == 1,
    )
