"""`compare` and `score` in PettingZoo's games."""

import csv
import json
import uuid

import numpy as np
import pytest

from tests.support import TRAINERS
from tests.support.commands import passing, rows, state, text, write
from tests.support.field import enter, make_base
from tests.support.project import GREEDY, make_numpy_project, pack

pytestmark = [pytest.mark.slow, pytest.mark.container]
DUEL = (TRAINERS / "duel.py").read_text()
CENTRE_FIRST = """
def agent(observation, action_masks):
    return next(cell for cell in (4, 0, 8, 2, 6, 1, 3, 5, 7) if action_masks[cell])
"""


@pytest.mark.matrix
@pytest.mark.parametrize("game", ["classic/tictactoe-v3", "pettingzoo.classic.tictactoe_v3:env"])
def test_tic_tac_toe(game, tmp_path):
    write(
        tmp_path,
        {
            "centre.py": f"{CENTRE_FIRST}# {uuid.uuid4()}",
            "corner.py": "def agent(observation, configuration):\n    return 0\n",
        },
    )
    result = passing("compare", "centre.py", "corner.py", "random", "--environment", game, "--report", "page.html")
    centre, corner, random = result.json["comparison"]
    assert result.json["best"] == "centre.py" and random["is_worse"] and not (centre["failures"] or random["failures"])
    assert corner["failures"] == corner["games"] and "mask" in result.finding("invalid-action")["message"]
    replay = json.loads((tmp_path / result.json["replays"][0]["files"][0]).read_text())
    assert replay["returns"][replay["players"].index("centre.py")] == -1 and len(replay["steps"]) >= 5


@pytest.mark.parametrize("game", rows({name: f"duel:{name}" for name in ("Duel", "in_turns", "of_three")}, "Duel"))
def test_a_tag_against_a_run_in_the_entrys_own_game(game, tmp_path):
    entry = make_numpy_project(tmp_path, files={"duel.py": DUEL}, environment=game)
    assert pack(tmp_path, "--min-return", -1).code == 0
    (tmp_path / "worse").mkdir()
    np.savez(tmp_path / "worse" / "model.npz", kernel=np.eye(4, 2)[::-1], name=np.array(uuid.uuid4().int % 2**60))
    before, named = state(entry), ("--environment", game) if game == "duel:Duel" else ("--episodes", 60)
    result = passing("compare", "worse", "submission-v1", "-C", entry, *named)
    assert result.json["best"] == "submission-v1" and result.json["comparison"][0]["mean"] < -1 and not result.rules
    assert state(entry) == before


OF_A_FILES_LENGTH = """
def of_a_files_length():
    import pathlib
    return Duel(rounds=int(pathlib.Path(__file__).with_name("rounds.txt").read_text()))
"""


@pytest.mark.parametrize("is_in_an_entry", rows({"files": False, "an entry": True}, "files"))
def test_a_game_whose_data_has_changed_is_played_anew(is_in_an_entry, tmp_path):
    game, files = "duel:of_a_files_length", {"duel.py": DUEL + OF_A_FILES_LENGTH, "rounds.txt": "9"}
    bot = f"def agent(seen):\n    return int(seen[1] > seen[0])\n# {uuid.uuid4()}"
    write(tmp_path, {**files, "right.py": bot, "wrong.py": bot.replace(">", "<")})
    players = ["right.py", "wrong.py"]
    if is_in_an_entry:
        entry = make_numpy_project(tmp_path, GREEDY, "--include", "rounds.txt", files=files, environment=game)
        players += ["submission-v1", "-C", entry]
        assert pack(tmp_path, "--min-return", -1).code == 0

    def lead():
        right, wrong, *_ = passing("compare", *players, "--environment", game, "--games", 6).json["comparison"]
        return max(right["returns"]) - min(wrong["returns"])

    before = lead()
    write(tmp_path, {"rounds.txt": "27"})
    assert lead() == 3 * before > 0


@pytest.mark.matrix
def test_the_games_options_and_a_game_of_one_seat(tmp_path):
    write(tmp_path, {"duel.py": DUEL, "zero.py": "def agent(observation):\n    return 0\n"})
    flags = ["--environment", "duel:Duel", "--configuration", "seats=4", "--games", 4, "--replays", "kept"]
    assert [one["seats"] for one in passing("compare", "zero.py", "random", *flags).json["replays"]] == [4] * 4
    result = text("compare", "zero.py", "random", "--environment", "CartPole-v1")
    assert result.code == 2 and "one seat" in result.err


CONTEST = """
[contest]
environment = "duel:in_turns"
requirements = ["pettingzoo==1.28.0"]
seeds = [71001, 71002, 71003, 71004, 71005, 71006, 71007, 71008]
memory = "300MB"

[evaluation]
memory = "300MB"
"""
LOOKING = """import glob; \
assert not glob.glob(os.environ['RLSUBMIT_SEAT'] + '/doors/*') and not glob.glob('/.rlsubmit/order*')"""


@pytest.mark.parametrize("engine", rows(["docker", "local"], "docker"))
def test_a_tournament(engine, tmp_path):
    write(tmp_path, {"contest/contest.toml": CONTEST, "contest/duel.py": DUEL})
    base = make_base(tmp_path / "base", np.eye(4, 2))
    enter(base, tmp_path / "good", LOOKING if engine == "docker" else "pass")
    enter(base, tmp_path / "cheat", "return 2")
    command = ["score", "--settings", "contest/contest.toml", "--out", "out", "--engine", engine, "good", "cheat"]
    good, cheat = passing(*command).json["leaderboard"]
    assert (good["entry"], good["rank"], good["wins"], good["failures"]) == ("good", 1, 16, 0)
    assert cheat["failures"] == 16 and cheat["low"] < cheat["rating"] < cheat["high"] and "mask" in cheat["message"]
    with (tmp_path / "out" / "leaderboard.csv").open() as file:
        assert [row["wins"] for row in csv.DictReader(file)] == ["16", "0"]
    assert "Rating" in (tmp_path / "out" / "leaderboard.html").read_text()
    assert "7100" not in "".join(path.read_text() for path in tmp_path.glob("out/logs/*"))
    assert passing(*command).json["played"] == 0
