"""False alarms: sound entries are packed under many seeds, each held to its training side."""

import contextlib
import sys

import numpy as np

from tests.support.commands import cli, passing
from tests.support.project import GREEDY, KERNEL, SOURCES, make_numpy_project, make_project, policy_with
from tests.support.training import learned_cartpole

OWN_POLICIES = [
    # The policy, its environment, and how many seeds.
    ("load", "game:make", 2),
    ("load_sampling", "game:make", 8),
    ("load_unseedable", "game:make", 8),
    ("load_sampling", "game:make_unseedable", 4),
    ("load_tied", "game:make", 4),
    ("load_steering", "game:Steering", 4),
]
DOPAMINE_SEEDS = 2

GAMES = (
    SOURCES["game.py"]
    + '''
class Sparse(Game):
    """Pays 1 at the end, for at least 27 right choices of 30."""

    def reward(self, action):
        self.right = super().reward(action) + (self.right if self.steps else 0)
        return float(self.steps == 29 and self.right >= 27)

def pole():
    return gymnasium.make("CartPole-v1")
'''
)
SAMPLING = "return lambda observation: int(np.argmax({} * observation @ kernel + np.random.gumbel(size=2)))"
RECURRENT = """
class Policy:
    memory = 0
    def reset(self):
        self.memory = 0
    def __call__(self, observation):
        self.memory = np.tanh(observation + 0.5 * self.memory)
        return int(np.argmax(self.memory @ kernel + NOISE))
return Policy()
"""
WEAK = KERNEL + 5 * KERNEL[::-1]
WOBBLY = np.outer([0, 0, 1, 0], [-1, 1])
WITHOUT_RETURNS = [
    # The body of `load`, its weights, its environment, and how many seeds. These runs record no return.
    (GREEDY, WEAK, "make", 8),
    (GREEDY, WOBBLY, "pole", 8),
    (SAMPLING.format(1), KERNEL, "make", 8),
    (SAMPLING.format(40), WOBBLY, "pole", 8),
    (RECURRENT.replace("NOISE", "0"), KERNEL, "make", 8),
    (RECURRENT.replace("NOISE", "0.2 * np.random.gumbel(size=2)"), KERNEL, "make", 8),
    (GREEDY, KERNEL, "Sparse", 6),
    (SAMPLING.format(3), KERNEL, "Sparse", 6),
    (GREEDY, WEAK, "Sparse", 6),
]
EVALUATION = """
import game
act, env = load("run"), game.ENVIRONMENT()
while True:
    getattr(act, "reset", int)()
    observation, done = env.reset()[0], False
    while not done:
        observation, _, terminated, truncated, _ = env.step(act(observation))
        done = terminated or truncated
"""


def pack(run, entry, seed):
    return cli("pack", run, "-C", entry, "--all", "--engine", "docker", "--seed", 1000 * seed)


def measure(scratch):
    results = []
    for number, (policy, environment, seeds) in enumerate(OWN_POLICIES):
        folder = scratch / str(number)
        entry = make_project(folder, policy, environment, reference=True)
        results += [pack(folder / "run", entry, len(results) + seed) for seed in range(seeds)]
    for number, (body, kernel, environment, seeds) in enumerate(WITHOUT_RETURNS):
        folder = scratch / f"numpy-{number}"
        files = {"game.py": GAMES, "eval.py": policy_with(body) + EVALUATION.replace("ENVIRONMENT", environment)}
        options = {"files": files, "arrays": {"kernel": kernel}, "environment": f"game:{environment}"}
        for flags in ([], ["--evaluate", "python eval.py"]):
            entry = make_numpy_project(folder / str(len(flags)), body, "--python", sys.executable, *flags, **options)
            results += [pack(entry.parent / "run", entry, len(results) + seed) for seed in range(seeds // 2)]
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
