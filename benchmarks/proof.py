"""False alarms: sound entries are packed under many seeds, each held to its training side."""

import contextlib
import sys

from tests.support.commands import cli, passing
from tests.support.project import make_project
from tests.support.training import learned_cartpole

OWN_POLICIES = [
    # The policy, its environment, and how many seeds.
    ("load", "game:make", 4),
    ("load_sampling", "game:make", 12),
    ("load_unseedable", "game:make", 12),
    ("load_sampling", "game:make_unseedable", 6),
    ("load_tied", "game:make", 4),
    ("load_steering", "game:Steering", 6),
]
DOPAMINE_SEEDS = 3


def pack(run, entry, seed):
    return cli("pack", run, "-C", entry, "--all", "--engine", "docker", "--seed", 1000 * seed)


def measure(scratch):
    results = []
    for number, (policy, environment, seeds) in enumerate(OWN_POLICIES):
        folder = scratch / str(number)
        entry = make_project(folder, policy, environment, reference=True)
        results += [pack(folder / "run", entry, len(results) + seed) for seed in range(seeds)]
    for framework in ("tf", "jax"):
        trained, entry = learned_cartpole(framework), scratch / framework
        with contextlib.chdir(trained.folder):
            flags = ("--gin", trained.gin.name, "--python", sys.executable, "--challenge", "cartpole")
            passing("init", "run", *flags, "-C", entry)
        results += [pack(trained.run, entry, len(results) + seed) for seed in range(DOPAMINE_SEEDS)]

    failed = [result for result in results if result.code]
    print(*failed, *(result for result in results if result.rules and not result.code), sep="\n", file=sys.stderr)
    compared = sum("reference" in result.json and "behaviour-differs" not in result.unchecked for result in results)
    measured = f"{len(failed)} errors, {sum(bool(result.rules) for result in results) - len(failed)} warnings"
    baseline = f"{compared} compared with a reference"
    yield f"{len(results)} packs of sound entries", measured, baseline, "no error", not failed

    again = pack(trained.run, entry, len(results) - 1)
    first, second = (
        next(step["seconds"] for step in result.json["steps"] if step["name"] == "reference")
        for result in (results[-1], again)
    )
    is_cached = again.json["reference"]["cached"]
    yield "The reference of a second `pack`", f"{second:.1f} s", f"the first: {first:.1f} s", "not recorded", is_cached
