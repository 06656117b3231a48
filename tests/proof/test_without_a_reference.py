"""What the entry alone shows: parts that change nothing, state that lasts, noise, and no lead over chance."""

import json
import pickle
from dataclasses import dataclass, field

import numpy as np
import pytest

from tests.support.commands import rows, write
from tests.support.project import GREEDY, KERNEL, SOURCES, make_numpy_project, pack

pytestmark = pytest.mark.container

STATISTICS = {"obs_mean": np.array([0.1, -0.1, 0, 0]), "obs_std": np.array([1.1, 0.9, 1, 1])}
NORMALISED = GREEDY.replace("observation @", '(observation - stored["obs_mean"]) / stored["obs_std"] @')
MEMORY = """
class Policy:
    last = np.zeros(4)
    def __call__(self, observation):
        self.last = observation + 0.2 * self.last
        self.steps = getattr(self, "steps", 0) + 1
        return int(np.argmax((self.last + [0.002 * self.steps, 0, 0, 0]) @ kernel))
    def FORGET(self):
        self.last, self.steps = np.zeros(4), 0
return Policy()
"""
EXPLORING = "return lambda o: random.randrange(2) if random.random() < {} else int(np.argmax(o @ kernel))"
CONFIGURED = """
with open(os.path.join(os.path.dirname(__file__), "config.json")) as file:
    limit = json.load(file)["clip"]
return lambda observation: int(np.argmax(observation.clip(-limit, limit) @ kernel))
"""
GAMES = (
    SOURCES["game.py"]
    + """
def learning():
    return gymnasium.wrappers.NormalizeObservation(Game())

class Hollow:
    def __setstate__(self, state):
        vars(self).update(state)

    def __getattr__(self, name):
        return getattr(self.environment, name)

class Barren(Game):
    def reward(self, action):
        return 0.0
"""
)


@dataclass
class Case:
    body: str = GREEDY
    error: str | None = None
    warning: str | None = None
    words: str = ""
    """Anywhere in the report."""
    arrays: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    environment: str = "game:make"
    flags: tuple = ()


def configurations(own, saved):
    return {"config.json": json.dumps(own), "run/config.json": json.dumps(saved)}


CASES = {
    "statistics in the checkpoint are applied": Case(NORMALISED, arrays=STATISTICS),
    "statistics in the checkpoint are not applied": Case(error="file-unused", words="obs_mean", arrays=STATISTICS),
    "statistics in a file are not read": Case(error="file-unused", files={"run/obs_rms.pkl": pickle.dumps(STATISTICS)}),
    "statistics are in a wrapper without its environment": Case(
        'wrapper = pickle.load(open(folder + "/normalizer.pkl", "rb"))\n'
        "return lambda o: int(np.argmax((o - wrapper.obs_mean) / wrapper.obs_std @ kernel))",
        words="of 300 actions",
        files={"run/normalizer.pkl": b"cgame\nHollow\n)\x81" + pickle.dumps(STATISTICS, 2)[2:-1] + b"b."},
    ),
    "statistics of rewards are not needed": Case(arrays={"return_mean": np.ones(1), "return_var": np.ones(1) * 2}),
    "statistics are empty": Case(
        NORMALISED.replace('stored["obs_std"]', '(stored["obs_std"] + 1)'),
        "normaliser-missing",
        arrays={"obs_mean": np.zeros(4), "obs_std": np.zeros(4)},
    ),
    "a critic is not used": Case(arrays={"critic": np.arange(2500.0)}, words="Dropping it would save 20 kB"),
    "minus infinity is a mask": Case(
        'return lambda o: int(np.argmax(np.append(o @ kernel, 9) + stored["mask"]))',
        arrays={"mask": np.array([0, 0, -np.inf])},
    ),
    "memory is reset": Case(MEMORY.replace("FORGET", "reset")),
    "memory is never reset": Case(MEMORY, "state-not-reset"),
    "a wrapper goes on learning": Case(error="training-mode", environment="game:learning"),
    "it explores a little": Case(EXPLORING.format(0.02)),
    "it explores a lot": Case(EXPLORING.format(0.5), warning="mostly-noise"),
    "it samples": Case("return lambda o: int(np.argmax(3 * o @ kernel + np.random.gumbel(size=2)))"),
    "an action that the game lacks": Case(
        "return lambda o: 2 if o[2] > 1.5 else int(np.argmax(o @ kernel))", "action-outside-space"
    ),
    "continuous actions beyond the bounds": Case(
        "return lambda o: 9 * np.array([o @ (kernel[:, 0] - kernel[:, 1])])",
        warning="action-outside-space",
        environment="game:Steering",
    ),
    "the configuration differs": Case(
        CONFIGURED,
        "configuration-differs",
        words="clip is 0.7 here and 5 in the run",
        files=configurations({"clip": 0.7}, {"clip": 5}),
        flags=("--include", "config.json"),
    ),
    "it differs where that changes nothing": Case(
        CONFIGURED,
        files=configurations({"clip": 5, "rate": 1}, {"clip": 5, "rate": 2}),
        flags=("--include", "config.json"),
    ),
    "it is worse than random": Case(error="no-better-than-random", arrays={"kernel": -KERNEL}),
    "it is as good as random": Case(error="no-better-than-random", arrays={"kernel": KERNEL[::-1]}),
    "it is weak": Case(arrays={"kernel": KERNEL + 3 * KERNEL[::-1]}),
    "nobody scores": Case(words="both score 0 in every episode", environment="game:Barren"),
}


IN_CI = ("statistics in a file are not read", "memory is never reset", "it samples", "it is worse than random")


@pytest.mark.parametrize("case", rows(CASES, *IN_CI))
def test_the_verdict(case, tmp_path):
    files = {"game.py": GAMES, **case.files}
    make_numpy_project(tmp_path, case.body, *case.flags, files=files, arrays=case.arrays, environment=case.environment)
    result = pack(tmp_path)
    assert result.errors == {case.error} - {None} and result.rules == {case.error, case.warning} - {None}, result
    assert case.words in result.out and result.json["smoke"]["seed"] == 0, result


def test_min_return_accepts_an_agent_that_chance_beats(tmp_path):
    make_numpy_project(tmp_path, arrays={"kernel": -KERNEL})
    assert pack(tmp_path, "--min-return", 0, "--strict").code == 0


@pytest.mark.matrix
def test_a_monitor_file_holds_the_entry_to_its_returns(tmp_path):
    rows = "".join(f"{29 + row % 2},30,{row}\n" for row in range(200))
    make_numpy_project(tmp_path, arrays={"kernel": KERNEL[::-1]})
    write(tmp_path, {"run/0.monitor.csv": '#{"t_start": 0}\nr,l,t\n' + rows})
    result = pack(tmp_path)
    assert result.errors == {"low-return"} and result.json["smoke"]["training_return"] == 29.5, result
