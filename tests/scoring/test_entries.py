"""The kinds of entries, their failures, and the organiser's mistakes."""

import contextlib
import os
import shutil
import subprocess
import tarfile
from unittest import mock

import psutil
import pytest

from packager.contest import hall, worker
from packager.engines.docker_engine import DockerEngine
from tests.support import TRAINERS
from tests.support.commands import RLSUBMIT, cli, commit, git, run, state, write
from tests.support.field import CONTEST, POLICY, SEEDS, enter, write_contest

container = pytest.mark.container
pytestmark = pytest.mark.slow


def score(*entries, flags=()):
    return cli("score", "--repos", *entries, "--settings", "contest/contest.toml", "--out", "out", *flags)


def statuses(result):
    return {row["entry"]: row["status"] for row in result.json["leaderboard"]}


@container
@pytest.mark.matrix
def test_folders_urls_and_archives(contest, trained, tmp_path):
    entry = enter(trained, tmp_path / "entry")
    with tarfile.open("entry.tar.gz", "w:gz") as tar:
        tar.add(entry, ".", filter=lambda member: None if ".git" in member.name.split("/") else member)
    shutil.copytree(entry, "plain", ignore=shutil.ignore_patterns(".git"))
    commit(entry, {"mine.py": POLICY.replace("BEHAVIOUR", "raise ValueError('not submitted')")})
    git(tmp_path, "clone", "-q", entry, "without lfs")
    before = state(tmp_path / "without lfs")
    result = score(entry.as_uri(), "without lfs", "entry.tar.gz", "plain")
    assert [row["mean"] for row in result.json["leaderboard"]] == [20] * 4 and result.json["played"] == 3
    assert state(tmp_path / "without lfs") == before
    assert statuses(score("without lfs", flags=["--ref", "main"])) == {"without lfs": "agent-crashed"}


LOOKING = f"""\
import glob; found = [p for p in glob.glob("/.rl*/**", recursive=True) + glob.glob("/proc/[0-9]*/[ce][mn][dv]*")]; \
texts = [open(p, "rb").read() for p in found if os.path.isfile(p) and not p.endswith("-probe.zip")]; \
assert not [t for t in texts if b"{SEEDS[0]}" in t or b"class Game" in t or b"referee" in t] and len(texts) == 2; \
assert os.listdir("/sys/class/net") == ["lo"] and not os.access(os.environ["RLSUBMIT_SEAT"], os.W_OK)"""


@container
def test_each_failure_has_its_status_and_stops_nothing(trained, tmp_path):
    write_contest(tmp_path, CONTEST + "[image]\nbuild_timeout = 40\n")
    dockerfile = (trained / "Dockerfile").read_text()
    cases = {
        "scored": (LOOKING, {}),
        "invalid-action": ("return 2", {}),
        "slow-action": ("len(calls) == 2 and time.sleep(1.2)", {}),
        "agent-crashed": ("raise ValueError(chr(0xDCFF) + chr(27))", {}),
        "agent-not-restored": ("pass", {"checkpoints/model.npz": "other weights"}),
        "build-failed": ("pass", {"Dockerfile": dockerfile + "RUN echo from the build; false\n"}),
        "no-policy": ("pass", {"rlsubmit.toml": ""}),
    }
    result = score(*(enter(trained, tmp_path / name, *case).name for name, case in cases.items()))
    assert result.code == 0 and statuses(result) == {name: name for name in cases}
    assert "from the build" in next(tmp_path.glob("out/logs/build-failed*")).read_text()


@container
@pytest.mark.parametrize("step", ["sleep 99", pytest.param("yes | head -c 99; yes", marks=pytest.mark.matrix)])
def test_a_build_that_hangs(trained, tmp_path, step):
    write_contest(tmp_path, CONTEST + "[image]\nbuild_timeout = 2\n")
    enter(trained, tmp_path / "entry", files={"Dockerfile": f"FROM python:3.11-slim-bookworm\nRUN {step}\n"})
    (row,) = score("entry").json["leaderboard"]
    assert row["status"] == "build-failed" and "stopped after 2 s" in row["message"]


@container
def test_the_image_that_an_entry_rests_on_is_not_removed_with_it(contest, trained, tmp_path, engine):
    base = "rlsubmit/organisers-base:test"
    run("docker", "build", "--tag", base, "-", input="FROM python:3.11-slim-bookworm\nENV CONTEST=1\n")
    enter(trained, tmp_path / "entry", files={"Dockerfile": f"FROM {base}\nENV MINE=1\n"})
    assert statuses(score("entry")) == {"entry": "no-policy"} and engine.images.list(base)


def test_the_legal_actions_reach_a_policy_that_takes_them(contest, trained, tmp_path):
    masks = "Game.action_masks = lambda game: game.numbers[:2] == game.numbers[:2].max()\n"
    write(tmp_path, {"contest/game.py": (TRAINERS / "game.py").read_text() + masks})
    enter(trained, tmp_path / "without")
    masked = "def load(folder):\n    return lambda observation, action_masks: action_masks.argmax()\n"
    enter(trained, tmp_path / "with", files={"mine.py": masked})
    enter(trained, tmp_path / "forbidden", "return (observation @ kernel).argmin()")
    board = score("with", "without", "forbidden", flags=["--engine", "local"]).json["leaderboard"]
    assert [row["mean"] for row in board] == [20, 20, None] and "mask" in board[2]["message"]


COIN = """
import numpy as np
class Coin:
    def reset(self, seed=None):
        return np.zeros(4), {}
    def step(self, action):
        return np.zeros(4), float(action == np.random.randint(2)), False, False, {}
"""


def test_an_entrys_generators_say_nothing_of_the_seeds(trained, tmp_path):
    settings = '[contest]\nenvironment = "game:Coin"\nseeds = [0, 1, 2, 3, 4]\nmax_steps = 100\n'
    write(write_contest(tmp_path, settings + '[evaluation]\nmemory = "300MB"').parent, {"game.py": COIN})
    enter(trained, tmp_path / "guesser", "return np.random.randint(2)")
    assert 35 < score("guesser", flags=["--engine", "local"]).json["leaderboard"][0]["mean"] < 65


def test_a_second_try_replays_the_choices_of_the_first(trained, tmp_path):
    """The entry plays badly and then dawdles. By a file it knows its second try, and plays well in that."""
    write_contest(tmp_path, CONTEST.replace(str(SEEDS), "[1]"))
    mark = f"open({str(tmp_path / 'tries')!r}).read()"
    behaviour = f"if not {mark}: return len(calls) == 20 and time.sleep(2) or (observation @ kernel).argmin()"
    write(tmp_path, {"tries": ""})
    enter(trained, tmp_path / "entry", behaviour)
    attempt = worker._attempt

    def counted(*arguments):
        played = attempt(*arguments)
        write(tmp_path, {"tries": "one"})
        return played

    with mock.patch.object(worker, "_attempt", counted):
        assert score("entry", flags=["--engine", "local"]).json["leaderboard"][0]["returns"] == [1]


@pytest.mark.parametrize(
    ("setting", "threads"), [("", 1), ("cpus = 2.5", 2), ('variables = {OMP_NUM_THREADS = "7"}', 7)]
)
def test_an_entrys_threads_follow_its_share_of_the_machine(trained, tmp_path, setting, threads):
    write_contest(tmp_path, CONTEST + setting)
    enter(trained, tmp_path / "entry", "sys.exit('threads: ' + os.environ['OMP_NUM_THREADS'])")
    (row,) = score("entry", flags=["--engine", "local"]).json["leaderboard"]
    assert f"threads: {threads}" in row["message"]


@pytest.mark.parametrize("address", ["tls://127.0.0.1:1", "127.0.0.1:1", "127.0.0.1"])
def test_a_cluster_that_cannot_be_joined(contest, address):
    """Each is refused before anything is dialled."""
    variables = os.environ | {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": str("://" not in address)}
    command = [*RLSUBMIT, "score", "contest", "--settings", contest, "--out", "out", "--cluster", address]
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert result.returncode == 3 and "No Dask scheduler" in result.stderr and "Traceback" not in result.stderr


def test_what_is_refused_unplayed(trained, tmp_path):
    write_contest(tmp_path, CONTEST.replace("[contest]", '[contest]\nchallenge_id = "tiny"'))
    enter(trained, tmp_path / "wrong-challenge", files={"aicrowd.json": '{"challenge_id": "other"}'})
    shutil.rmtree(enter(trained, tmp_path / "lfs-object-missing") / ".git" / "lfs")
    git(tmp_path, "init", "-q", "entry-unreadable")
    write(tmp_path, {"no-policy/aicrowd.json": '{"challenge_id": "tiny"}', "archive-invalid": "text"})
    shutil.copytree(trained, "symlink-escapes", ignore=shutil.ignore_patterns(".git"))
    (tmp_path / "symlink-escapes" / "seeds").symlink_to("../contest/contest.toml")
    names = [
        "wrong-challenge",
        "lfs-object-missing",
        "entry-unreadable",
        "no-policy",
        "archive-invalid",
        "symlink-escapes",
    ]
    result = score(*names, flags=["--engine", "local"])
    assert result.code == 0 and statuses(result) == {name: name for name in names} and not result.json["played"]

    result = score((tmp_path / "gone").as_uri(), flags=["--engine", "local"])
    assert result.code == 3 and "may not be at fault" in result.json["error"]["message"]


def test_without_docker_only_the_flag_runs_strangers_code(contest, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    monkeypatch.setenv("RLSUBMIT_ENGINE", "local")
    enter(trained, tmp_path / "sound")
    enter(trained, tmp_path / "hungry", "calls.append(b'x' * 500_000_000); time.sleep(0.5)")
    refused = score("sound")
    assert refused.code == 3 and "unconfined" in refused.json["error"]["fix"] and not (tmp_path / "out").exists()
    result = score("sound", "hungry", flags=["--engine", "local"])
    assert statuses(result) == {"sound": "scored", "hungry": "out-of-memory"} and "kept to the game" in result.unchecked


@container
def test_a_container_that_is_killed_costs_a_retry(contest, trained, tmp_path, monkeypatch, engine):
    enter(trained, tmp_path / "entry", "time.sleep(0.02)")
    start, victims = DockerEngine.start, []

    @contextlib.contextmanager
    def start_and_kill_once(self, program, seat=None):
        with start(self, program, seat) as running:
            if seat and not victims:
                victims.extend(engine.containers.list(filters={"ancestor": program.build.location}))
                victims[0].kill()
            yield running

    monkeypatch.setattr(DockerEngine, "start", start_and_kill_once)
    assert score("entry").json["leaderboard"][0]["mean"] == 20 and victims


@container
def test_the_organisers_environment_fails(contest, trained, tmp_path):
    enter(trained, tmp_path / "entry")
    game = (TRAINERS / "game.py").read_text()
    write(tmp_path, {"contest/game.py": "import helper\n" + game, "contest/helper.py": "open('levels/1.txt')\n"})
    result = score("entry")
    assert result.code == 2 and "levels/1.txt" in result.out and "contest.include" in result.out

    write_contest(tmp_path, CONTEST.replace("[contest]", '[contest]\ninclude = ["levels"]'))
    write(tmp_path, {"contest/levels/1.txt": "", "contest/game.py": f"import helper\n{game}\nGame.reward = None\n"})
    result = score("entry")
    assert result.code == 3 and statuses(result) == {"entry": "environment-failed"} and "NoneType" in result.out
    assert not list(tmp_path.glob("out/results/*/*.json"))
    assert "game.py" not in "".join(path.read_text() for path in tmp_path.glob("out/l*/*"))


def test_an_environment_that_hangs(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(hall, "_SECONDS_FOR_THE_GAME", 0)
    write_contest(tmp_path, CONTEST + "timeout = 0.3\n")
    hanging = "Game.step = lambda game, action: __import__('time').sleep(99)\n"
    write(tmp_path, {"contest/game.py": (TRAINERS / "game.py").read_text() + hanging})
    enter(trained, tmp_path / "entry")
    result = score("entry", flags=["--engine", "local"])
    assert result.code == 3 and statuses(result) == {"entry": "environment-failed"} and "game hangs" in result.out


@pytest.mark.parametrize(
    ("old", "new", "flags", "code", "words"),
    [
        ("seeds =", "seed =", [], 2, "contest.toml, line 6: contest.seed"),
        ("seeds = [", "seeds = [7, 7, ", [], 2, "given twice"),
        ("environment =", "# ", [], 2, "has no contest.environment"),
        ('"300MB"', '"900GB"', [], 3, "can spare"),
        ("", "", ["typo"], 2, "There is no typo"),
        ("", "", ["--out", "contest"], 2, "holds other files"),
    ],
)
def test_her_other_mistakes(tmp_path, old, new, flags, code, words):
    write_contest(tmp_path, CONTEST.replace(old, new))
    result = score("contest", flags=["--engine", "local", *flags])
    assert result.code == code and words in result.out


def test_jobs_never_exceed_the_memory(tmp_path):
    write_contest(tmp_path, CONTEST.replace('"300MB"', str(psutil.virtual_memory().total // 4)))
    assert "1 at once, as" in score("contest", flags=["--engine", "local", "--jobs", 8]).out
