"""How long `pack` takes, in bare runs of the agent in its image."""

import contextlib
import json
import os
import sys
import time
import uuid

import numpy as np

from benchmarks.process import RLSUBMIT, ratio
from packager.images.connection import connect
from tests.support.commands import run, write
from tests.support.project import KERNEL, make_numpy_project
from tests.support.training import learned_cartpole

NETWORK = os.environ.get("RLSUBMIT_BUILD_NETWORK") or "default"
RECIPE = """FROM {base}
RUN pip install --no-cache-dir dopamine-rl==4.1.2
COPY . /entry
WORKDIR /entry
"""


def timed(*command, **options):
    started = time.perf_counter()
    return run(*command, **options), time.perf_counter() - started


def pack(source, entry, *flags, **options):
    """Returns the report, with the seconds of the whole command added."""
    out, seconds = timed(
        RLSUBMIT, "pack", source, "-C", entry, "--engine", "docker", "--format", "json", *flags, **options
    )
    return json.loads(out) | {"seconds": seconds}


def bare_run(image):
    return min(timed("docker", "run", "--rm", "--network=none", image, "sh", "./run.sh")[1] for _ in range(3))


def row(name, report, baseline, what, target, initialising=0):
    seconds = initialising + report["seconds"]
    steps = {"init": initialising} | {step["name"]: step.get("seconds") or 0 for step in report["steps"]}
    profile = ", ".join(f"{step} {own:.1f}" for step, own in steps.items() if own >= 0.1)
    measured = f"{seconds:.1f} s ({ratio(seconds, baseline)}): {profile}"
    return name, measured, f"{what}: {baseline:.1f} s", f"{target}x", seconds <= target * baseline


@contextlib.contextmanager
def new_base():
    """An image on which no layer is cached."""
    name = f"rlsubmit-tests/base:{uuid.uuid4().hex}"
    run("docker", "build", "--tag", name, "-", input=f"FROM python:3.11-slim-bookworm\nENV NEW={name}\n")
    try:
        yield name
    finally:
        for image in sorted(connect().images.list(), key=lambda image: image.attrs["Created"], reverse=True):
            if f"NEW={name}" in (image.attrs["Config"].get("Env") or ()):
                connect().images.remove(image.id, force=True)


def dopamine(scratch):
    trained, entry = learned_cartpole("jax"), scratch / "entry"
    own = {"env": os.environ | {"RLSUBMIT_CACHE": str(scratch / "cache")}}
    with new_base() as base:
        flags = ["--gin", trained.gin, "--python", sys.executable, "--challenge", "x", "-C", entry]
        initialising = timed(RLSUBMIT, "init", trained.run, *flags, **own)[1]
        write(entry, {"Dockerfile": f"FROM {base}\n" + (entry / "Dockerfile").read_text().partition("\n")[2]})
        first = pack(trained.run, entry, **own)
        plain = ["docker", "build", "--quiet", f"--network={NETWORK}", "--tag", f"{base}-plain", "--file", "-", entry]
        # That image lacks libraries that Dopamine needs, so its one run is taken from ours.
        bare = bare_run(first["image"]["name"])
        recipe = timed(*plain, input=RECIPE.format(base=base))[1] + bare
        yield row("First `init` and `pack`, nothing cached", first, recipe, "the forum's recipe", 0.8, initialising)

        earlier = ["--iteration", first["checkpoint"]["iteration"] - 1, "--min-return", 0]
        yield row("`pack` with new weights", pack(trained.run, entry, *earlier, **own), bare, "a bare run", 2.5)
        yield row("`pack` with nothing changed", pack(trained.run, entry, *earlier, **own), bare, "a bare run", 0.2)
        pack(trained.run, entry, "--lean", **own)
        yield row("The same with `--lean`", pack(trained.run, entry, **own), bare, "that bare run", 0.2)


def numpy_entry(scratch):
    entry = make_numpy_project(scratch)
    bare = bare_run(pack(scratch / "run", entry, "--all")["image"]["name"])
    np.savez(scratch / "run" / "model.npz", kernel=KERNEL + 0.01)
    return row("`pack` of a NumPy entry with new weights", pack(scratch / "run", entry), bare, "its bare run", 4)


def measure(scratch):
    yield numpy_entry(scratch / "numpy")
    yield from dopamine(scratch)
