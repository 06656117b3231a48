"""Seats, seeds, options, clocks and replays."""

import json
import re
from pathlib import Path

import pytest

from tests.support.archives import BOT, tar_of
from tests.support.commands import cli, passing, write

pytestmark = [pytest.mark.slow, pytest.mark.container]


def smoke(body, game, *flags, head=""):
    write(Path(), {"main.py": f"{head}def agent(observation, configuration):\n    {body}\n"})
    return cli("smoke", "main.py", "--environment", game, "--episodes", 1, *flags)


def replays_of(result):
    return [json.loads(Path(one["files"][-1]).read_text()) for one in result.json["replays"]]


def test_every_number_of_seats_is_played_unless_one_is_named():
    only_for_two = "return {0: [], 1: []}[observation.player]"
    assert "in 4 seats" in smoke(only_for_two, "orbit_wars", "--max-steps", 5).finding("agent-crashed")["message"]
    result = smoke(only_for_two, "orbit_wars", "--max-steps", 5, "--seats", 2)
    assert result.code == 0 and result.json["games"]["seats"] == [2] and "the rest of each game" in result.unchecked


@pytest.mark.matrix
def test_a_seed_gives_one_game_and_each_seed_its_own_map():
    def played(folder):
        result = smoke("return {}", "crawl", "--max-steps", 8, "--seed", 5, "--replays", folder)
        return [json.dumps(replay["steps"]) for replay in replays_of(result)]

    first = played("first")
    assert first == played("second") and len(set(first)) == len(first) == 3


def test_returns_are_the_games_own_rewards():
    result = smoke("return {}", "halite", "--max-steps", 5, "--seats", 2)
    assert result.json["smoke"]["returns"] == [5000, 5000]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--configuration", "colums=5"], "columns"),
        (["--configuration", "columns=wide"], "columns=wide"),
        (["--configuration", "columns"], "KEY=VALUE"),
        (["--seats", 3], "not played with 3 seats"),
    ],
)
def test_what_the_game_does_not_take(flags, words):
    result = smoke("return 0", "connectx", *flags)
    assert result.code == 2 and words in result.out


def test_an_option_reaches_the_game_and_the_agent():
    body = "assert len(observation.board) == 30 and configuration.columns == 5; return observation.board.index(0)"
    assert smoke(body, "connectx", "--configuration", "columns=5", "--min-return", -1).code == 0


@pytest.mark.matrix
def test_seats_that_act_at_once_share_the_games_time():
    flags = ["--max-steps", 6, "--configuration"]
    assert smoke("time.sleep(0.2); return 0", "rps", *flags, "runTimeout=1.6", head="import time\n").code == 0
    result = smoke("time.sleep(0.2); return 0", "rps", *flags, "runTimeout=0.5", head="import time\n")
    assert "all of the game's 0.5 s" in result.finding("timed-out")["message"]


SEARCHING = "end = time.time() + 0.4\n    while time.time() < end: pass\n    return 0"


@pytest.mark.matrix
@pytest.mark.parametrize(("body", "is_safe"), [("time.sleep(0.4); return 0", False), (SEARCHING, True)])
def test_a_bot_that_goes_by_its_clock_survives_a_slower_machine(body, is_safe):
    result = smoke(body, "rps", "--max-steps", 10, "--configuration", "runTimeout=8", head="import time\n")
    assert result.code == 0 and (result.json["games"]["slowdown"] > 3) == is_safe == ("slow-action" not in result.rules)


@pytest.mark.matrix
def test_a_package_that_only_a_pickle_names_is_installed():
    head = "import pickle\nbar = pickle.loads(b'ctoolz\\nidentity\\n.')\n"
    assert smoke("return bar(0)", "rps", "--max-steps", 3, head=head).code == 0


def test_replays_are_kept_and_linked_and_a_failure_names_its_own(tmp_path):
    action = "</script><script>alert(1)"
    result = smoke(
        f"return 0 if observation.step < 3 else {action!r}", "connectx", "--replays", "my games", "--report", "r.html"
    )
    (page, record) = result.json["replays"][0]["files"]
    assert "at step 3" in result.out and page in result.finding("invalid-action")["message"]
    assert action not in Path(page).read_text() and json.loads(Path(record).read_text())["name"] == "connectx"
    assert re.findall(r'href="./my%20games/(.*?)"', Path("r.html").read_text()) == [Path(page).name, Path(record).name]

    Path(record).write_text("mine")
    assert smoke("return 9", "connectx", "--replays", "my games").code == 2 and Path(record).read_text() == "mine"


def test_an_episode_is_put_to_each_seat():
    recorded = passing("smoke", tar_of({"main.py": BOT}), "--environment", "connectx", "--replays", "kept")
    episode = next(one["files"][-1] for one in recorded.json["replays"] if one["seat"] == 2)
    # As Kaggle's interface wraps it, and as PowerShell saves it.
    Path("episode.json").write_text(json.dumps({"replay": Path(episode).read_text()}), "utf-16")

    def answered(source):
        return cli("smoke", tar_of({"main.py": source}), "--episode", "episode.json")

    same = answered(BOT)
    lines = {step["name"]: step["figure"] for step in same.json["steps"]}
    assert (
        same.code == 0 and not same.rules and "acts as recorded" in lines["seat 2"] and "otherwise" in lines["seat 1"]
    )
    other = answered(BOT.replace("range(7)", "range(6, -1, -1)"))
    assert other.rules == {"behaviour-differs"} and "first acts otherwise at step 1: 6, and the record has" in other.out
    crashing = answered(BOT.replace("    return", "    assert observation.step != 3, 'third'\n    return"))
    message = crashing.finding("agent-crashed")["message"]
    assert "At step 3 of seat 2" in message and "AssertionError: third" in message


@pytest.mark.parametrize("content", ["<html></html>", "[]", '{"steps": []}', "3"])
def test_what_is_no_episode(tmp_path, content):
    write(tmp_path, {"episode.json": content})
    result = smoke("return 0", "connectx", "--episode", "episode.json")
    assert result.code == 2 and "not the replay" in result.out


def test_a_tag_has_no_seats(entry):
    result = cli("run", "-C", entry, "--seats", 2)
    assert result.code == 2 and "Leave out --seats" in result.out
