"""PettingZoo's games in `init`, `pack` and `run`. The game is zero-sum, so an entry gets 0 against itself."""

import sys

import numpy as np
import pytest

from tests.support import TRAINERS
from tests.support.commands import passing, rows
from tests.support.project import make_numpy_project, pack

pytestmark = pytest.mark.container
FILES = {"duel.py": (TRAINERS / "duel.py").read_text()}
OF_ONE_SEAT = """
seats = set()
def act(observation, action_masks):
    seats.add(observation[3])
    assert len(seats) == 1 and list(action_masks) == [1, 1, 0]
    return np.argmax(observation @ kernel)
return act
"""


@pytest.mark.parametrize("game", rows({name: f"duel:{name}" for name in ("Duel", "in_turns", "of_three")}, "in_turns"))
def test_the_policy_is_loaded_once_for_each_agent(game, tmp_path):
    entry = make_numpy_project(tmp_path, OF_ONE_SEAT, "--python", sys.executable, files=FILES, environment=game)
    result = pack(tmp_path)
    assert result.code == 0 and not result.rules and result.json["reference"]["steps"], result
    assert result.json["smoke"]["random_return"] < -1 and "no-better-than-random" not in result.unchecked
    assert passing("run", "-C", entry, "--episodes", 2).json["smoke"]["returns"] == pytest.approx([0, 0])


WRONG = {
    "a move that the mask forbids": ("return lambda seen: 2", "invalid-action", "action_mask forbids"),
    "a policy for all agents at once": ("return lambda seen: dict(seen.items())", "agent-crashed", "several agents"),
    "weights that were not trained": (
        "return lambda seen: np.argmax(seen @ stored['other'])",
        "no-better-than-random",
        "chance",
    ),
}


@pytest.mark.parametrize("case", rows(WRONG, "a move that the mask forbids"))
def test_a_policy_that_does_not_play_it(case, tmp_path):
    body, rule, words = case
    make_numpy_project(tmp_path, body, files=FILES, arrays={"other": 0.5 - np.eye(4, 2)}, environment="duel:Duel")
    result = pack(tmp_path)
    assert rule in result.errors and words in result.finding(rule)["message"], result


@pytest.mark.matrix
def test_her_evaluation_cannot_be_followed_and_the_advice_works(tmp_path):
    files = FILES | {"evaluate.py": "import duel\ngame = duel.in_turns()\ngame.reset()\ngame.step(0)\n"}
    flags = ["--python", sys.executable, "--evaluate", "python evaluate.py"]
    make_numpy_project(tmp_path, OF_ONE_SEAT, *flags, files=files, environment="duel:in_turns")
    assert "PettingZoo" in pack(tmp_path).json["error"]["fix"]
    passing("init", "run", "-C", "entry", "--evaluate", "")
    assert pack(tmp_path).code == 0
