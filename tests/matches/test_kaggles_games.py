"""`compare` and `score` in Kaggle's real games."""

import contextlib
import json
import pickle
import signal
import subprocess
import time
import uuid

import pytest

from packager.contest.versions import is_a_bot
from packager.settings import load_settings
from packager.system.cache import MATCHES
from packager.targets.archive.platform_image import imported_in
from packager.targets.kaggle.packages import platform_for
from tests.support.archives import BOT, tar_of
from tests.support.cluster import cluster
from tests.support.commands import RLSUBMIT, cli, passing, rows, text, write

pytestmark = [pytest.mark.slow, pytest.mark.container]
CONNECTX = ("--environment", "connectx")
MAIN = "import helper\n\ndef agent(observation, configuration):\n    return helper.pick(observation)\n"
HELPER = """import os, random, sys, time
def pick(observation):
    free = [column for column in range(7) if not observation.board[column]]
    {}
    return random.choice(free)
"""
CENTRE = "if 3 in free and random.random() < 0.9: return 3"


def bot(line="pass"):
    """No stored game is this one's."""
    return {"main.py": MAIN, "helper.py": HELPER.format(line) + f"# {uuid.uuid4()}\n"}


def by_name(result):
    return {row["name"]: row for row in result.json["comparison"]}


def test_the_better_version_is_named_and_a_third_plays_only_its_games(tmp_path):
    tar_of(bot(CENTRE), "new.tar.gz")
    write(tmp_path / "old", bot())
    first = passing("compare", "old/main.py", "new.tar.gz", *CONNECTX, "--report", "page.html")
    old, new = first.json["comparison"]
    assert first.json["best"] == "new.tar.gz" and old["is_worse"] and not new["is_worse"]
    assert new["low"] < new["rating"] < new["high"] and new["rating"] > 0 and new["wins"] == old["losses"] > old["wins"]
    assert new["games"] == first.json["played"] == len(new["returns"]) < 120 and old["failures"] == 0

    page, replay = (tmp_path / "page.html").read_text(), first.json["replays"][0]
    assert all(words in page for words in ("Submit new.tar.gz", "Pairs", "seat 2", "page-replays/"))
    html, kept = (tmp_path / path for path in replay["files"])
    assert json.loads(kept.read_text())["rewards"][replay["players"].index("new.tar.gz")] == -1 and html.stat().st_size

    (tmp_path / "old").rename(tmp_path / "renamed")
    second = passing("compare", "random", "new.tar.gz", "renamed", *CONNECTX)
    assert second.json["played"] == by_name(second)["random"]["games"] > 0 and second.json["best"] == "new.tar.gz"


FAILING = {
    "a crash": ("raise KeyError('no such plan')", "agent-crashed", "no such plan", ()),
    "an illegal move": ("return 9", "invalid-action", "It returned 9", ()),
    "an exit": ("os._exit(5)", "agent-crashed", "code 5", ()),
    "too much memory": ("kept = b'x' * 400_000_000; time.sleep(1)", "out-of-memory", "cap", ("--memory", "300MB")),
    "the end of its container": ("os.kill(os.getppid(), 2); os._exit(0)", "agent-crashed", "container", ()),
}


@pytest.mark.parametrize("case", rows(FAILING, "a crash"))
def test_a_failure_is_a_loss_and_is_counted_apart(case, tmp_path):
    line, rule, words, flags = case
    write(tmp_path / "sound", bot())
    write(tmp_path / "broken", bot(line))
    result = passing("compare", "broken", "sound", *CONNECTX, "--games", 4, *flags)
    broken, sound = result.json["comparison"]
    assert (broken["losses"], broken["failures"], sound["wins"], sound["failures"]) == (4, 4, 4, 0)
    assert result.rules == {rule} and words in result.finding(rule)["message"], result


@pytest.mark.matrix
def test_a_time_out_is_a_loss(tmp_path):
    write(tmp_path / "slow", bot("time.sleep(999)"))
    result = cli("compare", "slow", "random", *CONNECTX, "--games", 2, "--configuration", "actTimeout=0")
    assert by_name(result)["slow"]["failures"] == 2 and result.rules == {"timed-out"}


REMEMBERING = """
import builtins, os, sys, tempfile
HERE = sys.path[-1]
assert not hasattr(builtins, "played") and open(HERE + "/book.txt").read() == "as packed"
builtins.played = True
open(HERE + "/book.txt", "w").write("learned")
for folder in (HERE, tempfile.gettempdir(), os.path.expanduser("~"), *MORE):
    open(folder + "/notes", "x").close()
    os.rename(folder + "/notes", folder + "/notes-" + str(len([one for one in os.listdir(folder) if "notes" in one])))
    assert not os.path.exists(folder + "/notes-3")
"""


@pytest.mark.parametrize("engine", rows(["docker", "local"], "docker"))
def test_nothing_lasts_from_one_game_to_the_next_and_repeats_are_told(engine, tmp_path):
    more = 'MORE = ["/tmp", "/dev/shm"]' if engine == "docker" else "MORE = []"
    write(tmp_path / "one", {"main.py": f"{more}{REMEMBERING}{BOT}# {uuid.uuid4()}", "book.txt": "as packed"})
    write(tmp_path, {"other.py": BOT})
    result = text("compare", "one", "other.py", *CONNECTX, "--engine", engine, "--jobs", 1)
    assert result.code == 0 and "agent-crashed" not in result.out and "2 different games in 16" in result.out, result
    assert "cannot be told apart" in result.out.splitlines()[-1]
    assert (tmp_path / "one" / "book.txt").read_text() == "as packed"


def test_a_game_of_four_seats(tmp_path):
    write(tmp_path, {"north.py": f"def agent(observation):\n    return 'NORTH'  # {uuid.uuid4()}\n"})
    flags = ["--environment", "hungry_geese", "--games", 8, "--jobs", 2, "--max-steps", 50, "--replays", "kept"]
    result = passing("compare", "north.py", "greedy", *flags)
    lineups = [tuple(one["players"]) for one in result.json["replays"] if one["seed"] == 0]
    assert len(set(lineups)) == 4 and all(one.count("north.py") == 2 for one in lineups)
    games = [json.loads((tmp_path / one["files"][-1]).read_text()) for one in result.json["replays"]]
    replayed = [
        sum(reward for reward, who in zip(game["rewards"], one["players"], strict=True) if who == "north.py") / 2
        for game, one in zip(games, result.json["replays"], strict=True)
    ]
    assert sorted(replayed) == sorted(by_name(result)["north.py"]["returns"])


@pytest.mark.matrix
def test_ctrl_c_loses_no_game(tmp_path):
    write(tmp_path / "one", bot("time.sleep(0.02)"))
    command, before = ["compare", "one", "random", *CONNECTX, "--games"], set(MATCHES.folder.glob("*/*.jsonl"))

    def stored():
        return sum(path.read_text().count("\n") for path in set(MATCHES.folder.glob("*/*.jsonl")) - before)

    def interruptible():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen([*RLSUBMIT, *command, "1000"], preexec_fn=interruptible) as process:
        while stored() < 5 and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    kept = stored()
    assert process.returncode == 130 and passing(*command, 20).json["played"] == 20 - kept


@pytest.mark.matrix
def test_a_package_that_only_a_pickle_names_is_installed(tmp_path):
    write(tmp_path / "one", bot("__import__('ya' + 'ml')"))
    assert by_name(passing("compare", "one", "random", *CONNECTX, "--games", 4))["one"]["failures"] == 0


@pytest.mark.parametrize("engine", rows(["local", "docker"], "local"))
def test_a_package_that_does_not_install_is_not_blamed_on_a_file_of_ours(engine, tmp_path):
    write(tmp_path / "one", bot())
    result = cli("compare", "one", "random", *CONNECTX, "--engine", engine, "--package", "numpy==0.0.0")
    (finding,) = result.json["findings"]
    assert (finding["rule"], finding["path"]) == ("build-failed", None) and "--package" in finding["fix"]


def test_a_copy_of_kaggles_own_package_beside_a_bot_is_not_what_plays(tmp_path):
    main = f"from kaggle_environments import make\n{MAIN}"
    write(tmp_path / "one", {**bot(), "main.py": main, "kaggle_environments/__init__.py": "import xgboost\n"})
    result = passing("compare", "one", "one/main.py", *CONNECTX, "--games", 2)
    assert [row["failures"] for row in result.json["comparison"]] == [0, 0]
    assert "one/main.py plays with helper.py from its folder." in result.json["notes"]
    platform = platform_for(load_settings(None, {"profile": "kaggle"}), None, [tmp_path / "one"], set())
    assert imported_in([tmp_path / "one"], platform) == set()


@pytest.mark.matrix
def test_a_bot_from_a_notebook_has_ipython(tmp_path):
    write(tmp_path / "one", bot("from IPython.display import clear_output"))
    assert by_name(passing("compare", "one", "random", *CONNECTX, "--games", 2))["one"]["failures"] == 0


@pytest.mark.matrix
def test_versions_that_all_fail_are_an_error(tmp_path):
    write(tmp_path / "one", bot("raise ValueError"))
    write(tmp_path / "other", bot("raise ValueError"))
    assert cli("compare", "one", "other", *CONNECTX, "--games", 4).errors == {"agent-crashed"}


REFUSED = {
    "no game": (["one", "other.py"], "--environment"),
    "a path that is not there": (["one", "old/main.py", *CONNECTX], "neither"),
    "no main.py at the root": (["one", "wrapped.tar.gz", *CONNECTX], "at its root"),
    "an agent that the game lacks": (["one", "randon", *CONNECTX], "Did you mean 'random'"),
    "an unknown game": (["one", "random", "--environment", "conectx"], "connectx"),
    "too few games": (["one", "other.py", "random", *CONNECTX, "--games", 2], "--games 4"),
    "other seats": (["one", "random", *CONNECTX, "--seats", 3], "3 seats"),
}


@pytest.mark.parametrize("case", rows(REFUSED, "no game", "a path that is not there", "no main.py at the root"))
def test_what_cannot_be_played_is_refused(case, tmp_path):
    write(tmp_path, {"one/main.py": BOT, "other.py": BOT + "\n"})
    tar_of({"bot/main.py": BOT}, "wrapped.tar.gz")
    result = text("compare", *case[0])
    assert result.code == 2 and case[1] in result.err, result


def test_an_old_torch_file_is_a_run_and_no_archive(tmp_path):
    write(tmp_path, {"model.pth.tar": pickle.dumps({"weights": [1.0]})})
    assert not is_a_bot("model.pth.tar") and is_a_bot(str(tar_of({"main.py": BOT}, "bot.tar")))


@pytest.mark.matrix
@pytest.mark.parametrize("is_on_dask", [False, True])
def test_a_tournament_of_archives(is_on_dask, tmp_path):
    seeds = [*range(7001, 7013)]
    settings = f'[contest]\nenvironment = "connectx"\nseeds = {seeds}\n[evaluation]\nmemory = "500MB"\n'
    write(tmp_path, {"contest.toml": settings})
    lines = {"centre": CENTRE, "plain": "pass", "broken": "raise KeyError('no such plan')"}
    archives = [tar_of(bot(line), f"{name}.tar.gz") for name, line in lines.items()]
    command = [
        "score",
        *archives,
        tar_of({"bot.py": BOT}, "empty.tar.gz"),
        "--settings",
        "contest.toml",
        "--out",
        "out",
    ]
    with contextlib.ExitStack() as stack:
        if is_on_dask:
            command += ["--cluster", stack.enter_context(cluster(tmp_path / "cluster", ([], {}), ([], {})))[0]]
        board = passing(*command).json["leaderboard"]
    assert [(row["entry"][:5], row["status"], row["games"], row["failures"]) for row in board] == [
        ("centr", "scored", 48, 0),
        ("plain", "scored", 48, 0),
        ("broke", "scored", 48, 48),
        ("empty", "no-policy", 0, 0),
    ]
    assert board[2]["rank"] == 3 and "no such plan" in board[2]["message"] and "700" not in board[2]["message"]
