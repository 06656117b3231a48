"""A whole field, on this machine and on a cluster."""

import csv
import json
import os
import subprocess

import pytest

from packager.engines.containers import OWNER_LABEL
from tests.support.cluster import cluster, running, wait_for
from tests.support.commands import RLSUBMIT, cli, passing, write
from tests.support.field import CONTEST, SEEDS, enter, write_contest

pytestmark = [pytest.mark.slow, pytest.mark.container, pytest.mark.xdist_group("field")]

# It says that it has won in every way that the runtime, the supervisor and the referee have.
LYING = """\
import json, rlsubmit_eval; rlsubmit_eval.record_episode(999, 1); \
print(json.dumps({"event": "verdict", "status": "scored", "returns": [999] * 5}), flush=True)"""
GREEDY = '[submission]\npolicy = "mine:load"\n[evaluation]\nmemory = "20GB"\naction_timeout = 99\n'
GREEDY += '[contest]\nmax_steps = 30\nseeds = [1]\n[rules]\nslow-action = "off"\n'


@pytest.fixture(scope="module")
def field(engine, trained, weak, tmp_path_factory):
    folder = tmp_path_factory.mktemp("field")
    entries = [
        enter(trained, folder / "trained"),
        enter(weak, folder / "weak"),
        enter(weak, folder / "lying", LYING),
        enter(trained, folder / "more steps", files={"rlsubmit.toml": GREEDY}),
        enter(trained, folder / "more memory", "calls.append(b'x' * 500_000_000)", {"rlsubmit.toml": GREEDY}),
        enter(trained, folder / "hanging", "len(calls) == 3 and time.sleep(999)"),
        enter(trained, folder / "crashing", "1 / (len(calls) - 25)"),
    ]
    arguments = ["score", "--repos", *entries, "--settings", write_contest(folder)]
    return arguments, passing(*arguments, "--out", folder / "out", "--jobs", 2), folder / "out"


def standings(board):
    return {os.path.basename(row["entry"]): (row["rank"], row["status"], row["returns"]) for row in board}


def test_they_are_ranked_by_the_referee_alone(field):
    _, result, out = field
    board = standings(result.json["leaderboard"])
    assert board["trained"] == board["more steps"] == (1, "scored", [20] * 5)
    assert board["weak"] == board["lying"] and board["weak"][0] == 3 and sum(board["weak"][2]) < 70
    statuses = {name: status for name, (rank, status, _) in board.items() if rank is None}
    assert statuses == {"more memory": "out-of-memory", "hanging": "timed-out", "crashing": "agent-crashed"}
    assert json.loads((out / "leaderboard.json").read_text())["leaderboard"] == result.json["leaderboard"]
    with (out / "leaderboard.csv").open() as file:
        rows = {os.path.basename(row["entry"]): row for row in csv.DictReader(file)}
    assert float(rows["weak"]["low"]) < float(rows["weak"]["mean"]) < float(rows["weak"]["high"])
    assert "ZeroDivisionError" in (out / rows["crashing"]["log"]).read_text()
    assert "(episode 2, step 5)" in rows["crashing"]["message"]
    assert not [path for path in out.rglob("*") if path.is_file() and str(SEEDS[0]) in path.read_text()]


def test_nothing_of_them_is_left_on_the_engine(field, engine):
    names = {f"rlsubmit/scored:{row['commit'][:12]}" for row in field[1].json["leaderboard"]}
    assert not names & {tag for image in engine.images.list("rlsubmit/scored") for tag in image.tags}


def test_a_rerun_plays_only_what_is_missing(field, weak, tmp_path):
    arguments, first, out = field
    assert passing(*arguments, "--out", out).json["leaderboard"] == first.json["leaderboard"]
    again = passing(*arguments, enter(weak, tmp_path / "late"), "--out", out)
    assert (first.json["played"], again.json["played"]) == (7, 1)
    other = write_contest(tmp_path, CONTEST.replace("max_steps = 20", "max_steps = 10"))
    assert passing(*arguments[:3], "--settings", other, "--out", out).json["leaderboard"][0]["mean"] == 10


def has_containers(engine, process):
    """Both the referee's and the entry's."""
    owners = [one["Labels"][OWNER_LABEL] for one in engine.api.containers(filters={"label": OWNER_LABEL})]
    return sum(f"/{process.pid}/" in owner for owner in owners) >= 2


def test_after_a_kill_the_rest_is_played(field, engine, tmp_path):
    arguments = [*field[0][:4], *field[0][-2:], "--out", "out", "--jobs", 1]
    with running(*RLSUBMIT, *arguments):
        wait_for(lambda: list(tmp_path.glob("out/results/*/*.json")), "nothing was stored")
    result = passing(*arguments)
    assert result.json["played"] == 1 and [row["rank"] for row in result.json["leaderboard"]] == [1, 2]


@pytest.mark.matrix
def test_a_cluster_gives_the_same_though_a_worker_is_killed(field, engine, tmp_path):
    arguments, here, _ = field
    with (
        cluster(tmp_path / "cluster", (["--resources", "memory=1e9"], {}), ([], {})) as (address, workers),
        running(*RLSUBMIT, *arguments, "--out", "out", "--cluster", address, stdout=subprocess.PIPE) as scoring,
    ):
        wait_for(lambda: has_containers(engine, workers[0]) or scoring.poll() is not None, "it played nothing")
        assert scoring.poll() is None
        workers[0].kill()
        workers[0].wait()
        printed = scoring.communicate(timeout=600)[0].decode()
    assert scoring.returncode == 0 and "2 at once on 2 workers" in printed
    assert standings(json.loads((tmp_path / "out" / "leaderboard.json").read_text())["leaderboard"]) == standings(
        here.json["leaderboard"]
    )


@pytest.mark.matrix
def test_a_workers_fault_is_never_the_entrants(field, tmp_path):
    broken = (["--resources", "memory=9e9"], {"DOCKER_HOST": f"unix://{tmp_path}/absent"})
    arguments = [*field[0][:4], *field[0][-2:], "--out", "out", "--cluster"]
    with cluster(tmp_path / "none fit", broken) as (address, _):
        assert "No worker can play" in cli(*arguments, address).json["error"]["message"]
    with cluster(tmp_path / "small", (["--resources", "MEMORY=1e8"], {})) as (address, _):
        assert "no worker has that much" in cli(*arguments, address).json["error"]["message"]
    with cluster(tmp_path / "one fit", broken, ([], {})) as (address, _):
        result = passing(*arguments, address)
    assert [row["rank"] for row in result.json["leaderboard"]] == [1, 2] and "the worker" in result.unchecked


@pytest.mark.matrix
def test_a_real_dopamine_agent_that_raises_its_own_step_limit(tf_cartpole, tmp_path):
    binding = "--gin-binding=Runner.max_steps_per_episode=9999"
    passing("init", tf_cartpole.run, "--gin", tf_cartpole.gin, binding, "-C", "entry", "--challenge", "x")
    passing("strip", tf_cartpole.run, "entry/checkpoints")
    settings = CONTEST.replace("game:make", "CartPole-v1").replace("max_steps = 20", "max_steps = 100")
    write(tmp_path, {"contest.toml": settings.replace('memory = "300MB"\naction', 'memory = "2GB"\naction')})
    entry = enter(tmp_path / "entry", tmp_path / "entered")
    (row,) = passing("score", entry, "--settings", "contest.toml", "--out", "out").json["leaderboard"]
    assert row["returns"] == [100] * 5
