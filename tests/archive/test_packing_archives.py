"""From a checkpoint to an archive."""

import contextlib
import hashlib
import shutil
import tarfile
import zipfile

import pytest

from tests.support import TRAINERS, pytorch
from tests.support.archives import bare_kaggle, npz, played_by_kaggle, tar_of
from tests.support.commands import cli, commit, git, passing, state, text, write
from tests.support.training import briefly_trained, stack_image

pytestmark = [pytest.mark.slow, pytest.mark.container]
KAGGLE = ("--profile", "kaggle", "-C", "entry")


def names_in(archive):
    with tarfile.open(archive) as tar:
        return tar.getnames()


@pytest.mark.matrix
def test_the_example_goes_from_its_checkpoint_to_kaggles_loader(tmp_path):
    entry, python = tmp_path / "entry", pytorch.python().path
    with contextlib.chdir(pytorch.example("connectx")):
        flags = ["--profile", "kaggle", "--environment", "connectx", "--policy", "policy:load", "--python", python]
        passing("init", "run", *flags, "-C", entry)
        result = passing("pack", "run", "-C", entry, "--strict", "--episodes", 2)
    archive = entry / "submission.tar.gz"
    assert result.json["archive"]["sha256"] == hashlib.sha256(archive.read_bytes()).hexdigest()
    assert "the same as on the training side" in result.out
    assert git(entry, "tag") == "submission-v1" and not git(entry, "status", "--porcelain")
    assert not (entry / "aicrowd.json").exists() and "Dockerfile" not in names_in(archive)
    assert not played_by_kaggle(python, archive)["failed"]


TRAINING = """
import gymnasium, stable_baselines3
class Boards(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(-1, 1, (42,)), gymnasium.spaces.Discrete(7)

    def reset(self, seed=None):
        return self.observation_space.sample().round(), {}

    def step(self, action):
        return self.reset()[0], float(action == 3), True, False, {}

Boards.observation_space.seed(0)
stable_baselines3.PPO("MlpPolicy", Boards(), n_steps=64, n_epochs=1, seed=0).learn(64).save("model.zip")
"""


@pytest.mark.matrix
def test_a_lean_sb3_agent_plays_where_there_is_no_torch(tmp_path):
    write(tmp_path, {"mine.py": (TRAINERS / "connectx_sb3.py").read_text()})
    pytorch.python()("-c", TRAINING, cwd=tmp_path)
    passing("init", "model.zip", "--environment", "connectx", "--policy", "mine:load", "--lean", *KAGGLE)
    result = passing("pack", "model.zip", "-C", "entry", "--strict", "--episodes", 2)
    assert "as in the full entry" in result.out and result.json["smoke"]["restored"]
    assert "vendor/onnxruntime/__init__.py" in names_in("entry/submission.tar.gz")
    played = played_by_kaggle(bare_kaggle(), "entry/submission.tar.gz")
    assert not played["failed"] and not played["has_torch"]


BALANCING = """
import numpy as np
import rlsubmit_eval

def load(folder):
    agent = rlsubmit_eval.load_agent(folder)

    def act(observation):
        free = [column for column in range(7) if not observation.board[column]]
        leaning = (np.reshape(observation.board, (6, 7)).sum(0) - 2)[[0, 1, 5, 6]] * [0.1, -0.1, 0.02, -0.1]
        return free[-int(agent(leaning))]

    return act
"""


@pytest.mark.matrix
def test_a_lean_dopamine_agent_too(tmp_path, jax_cartpole):
    write(tmp_path, {"mine.py": BALANCING})
    flags = ["--gin", jax_cartpole.gin, "--environment", "connectx", "--policy", "mine:load", "--lean"]
    passing("init", jax_cartpole.run, *flags, *KAGGLE)
    assert passing("pack", jax_cartpole.run, "-C", "entry").json["smoke"]["restored"]
    assert not played_by_kaggle(bare_kaggle(), "entry/submission.tar.gz")["failed"]


GEESE = """
import os
import numpy as np
from kaggle_environments.envs.hungry_geese.hungry_geese import Action

def load(folder):
    kernel, last = np.load(os.path.join(folder, "model.npz"))["kernel"], []

    def act(observation, configuration):
        assert len(last) == observation.step, "it was not reset"
        field = np.zeros(configuration.rows * configuration.columns)
        field[observation.food], field[sum(observation.geese, [])] = 1, -1
        scores = dict(zip(Action, np.roll(field, -observation.geese[observation.index][0]) @ kernel))
        last.append(max((one for one in Action if not last or one != last[-1].opposite()), key=scores.get))
        return last[-1].name

    act.reset = last.clear
    return act
"""
ORBITS = """
import os
import numpy as np

def load(folder):
    kernel = np.load(os.path.join(folder, "model.npz"))["kernel"]

    def act(observation):
        own = [planet for planet in observation.planets if planet[1] == observation.player and planet[5] > 9]
        return [[one[0], np.float32(np.array(one) @ kernel[:, 0] % 6), np.int64(one[5])] for one in own]

    return act
"""


@pytest.mark.parametrize(
    ("game", "source", "shape", "others"),
    [
        ("hungry_geese", GEESE, (77, 4), ["greedy"] * 3),
        ("orbit_wars", ORBITS, (7, 2), ["random"]),
    ],
    ids=["Hungry Geese", "Orbit Wars"],
)
@pytest.mark.matrix
def test_simultaneous_moves_and_structured_observations(tmp_path, game, source, shape, others):
    write(tmp_path, {"mine.py": source, "model.npz": npz(shape)})
    passing("init", "model.npz", "--environment", game, "--policy", "mine:load", "--python", bare_kaggle(), *KAGGLE)
    result = passing("pack", "model.npz", "-C", "entry", "--strict", "--episodes", 2, "--min-return", -1)
    assert "the same as on the training side" in result.out and result.json["smoke"]["restored"]
    assert not played_by_kaggle(bare_kaggle(), "entry/submission.tar.gz", game, others)["failed"]


LINEAR = """
import os
import numpy as np

def load(folder):
    kernel = np.load(os.path.join(folder, "model.npz"))["kernel"]

    def act(observation):
        from helpers import masked  # Late, and of a neighbour.
        return masked((np.array(observation.board) - 0.5) @ kernel, observation.board).argmax()

    return act
"""
HELPERS = "import numpy\ndef masked(scores, board):\n    return numpy.where(board[:7], -numpy.inf, scores)\n"


@pytest.fixture
def linear(tmp_path, monkeypatch):
    monkeypatch.setenv("RLSUBMIT_MIN_RETURN", "-1")  # It was never trained.
    write(tmp_path, {"mine.py": LINEAR, "helpers.py": HELPERS, "model.npz": npz()})
    passing("init", "model.npz", "--environment", "connectx", "--policy", "mine:load", *KAGGLE)
    return tmp_path / "entry"


def test_one_commit_gives_one_archive_and_a_failure_leaves_it(linear, tmp_path):
    first = passing("pack", "model.npz", "-C", linear, "--archive", "first.tar.gz").json["archive"]
    git(tmp_path, "-c", "filter.lfs.process=git-lfs filter-process", "clone", "-q", linear, "clone")
    assert "Next: kaggle competitions submit connectx -f" in text("pack", "model.npz", "-C", "clone").out
    again = passing("pack", "model.npz", "-C", "clone")
    assert not again.json["changed"] and again.json["archive"]["sha256"] == first["sha256"]
    passing("check", "-C", "clone", "--strict")
    assert "rlsubmit push" not in text("history", "-C", linear).out
    assert passing("smoke", "-C", "clone", "--engine", "local").json["smoke"]["restored"]

    write(tmp_path, {"model.npz": npz((41, 7))})
    before, sent = state(linear), (tmp_path / "first.tar.gz").read_bytes()
    assert cli("pack", "model.npz", "-C", linear, "--archive", "first.tar.gz").errors == {"agent-crashed"}
    assert state(linear) == before and (tmp_path / "first.tar.gz").read_bytes() == sent

    with tarfile.open("first.tar.gz") as tar:
        files = {one.name: tar.extractfile(one).read() for one in tar if not one.name.startswith("checkpoints/")}
    without_weights = cli("smoke", tar_of(files, "without.tar.gz"), "--environment", "connectx")
    assert without_weights.code == 1 and without_weights.errors == {"agent-not-restored"}

    # Two of them in one process, as in a local tournament.
    shutil.copy("first.tar.gz", "second.tar.gz")
    played_by_kaggle(bare_kaggle(), "second.tar.gz")
    assert not played_by_kaggle(bare_kaggle(), "first.tar.gz", others=[tmp_path / "second.tar.gz.unpacked/main.py"])[
        "failed"
    ]


@pytest.mark.matrix
def test_run_and_compare_play_kaggles_own_games(linear, tmp_path):
    passing("pack", "model.npz", "-C", linear, "--episodes", 1)
    result = passing("run", "-C", linear, "--episodes", 3, "--replays", "kept")
    assert "episode 3: return" in result.err and [one["seat"] for one in result.json["replays"]] == [1, 2, 1]

    write(tmp_path, {"second/model.npz": npz(seed=1)})
    rows = passing("compare", "HEAD", "second/model.npz", "-C", linear, "--episodes", 6).json["comparison"]
    assert all(len(row["returns"]) == 6 and set(row["returns"]) <= {-1, 0, 1} for row in rows)

    commit(linear, {"helpers.py": "import numpy\ndef masked(scores, board):\n    return numpy.arange(9)\n"})
    result = passing("compare", "HEAD", "HEAD~", "-C", linear, "--episodes", 2)
    assert result.rules == {"invalid-action"} and [row["failures"] for row in result.json["comparison"]] == [2, 0]


@pytest.mark.matrix
def test_an_agent_from_an_old_python_enters_lean(tmp_path):
    trained = briefly_trained("3.0.1", "dqn", "cartpole", stack_image("dopamine-3.0.1"))
    write(tmp_path, {"mine.py": BALANCING})
    flags = [
        "--gin",
        trained.gin,
        "--environment",
        "connectx",
        "--policy",
        "mine:load",
        "--lean",
        "--dopamine",
        "3.0.1",
    ]
    passing("init", trained.run, *flags, *KAGGLE)
    assert passing("pack", trained.run, "-C", "entry", "--min-return", -1).json["smoke"]["restored"]
    assert not played_by_kaggle(bare_kaggle(), "entry/submission.tar.gz")["failed"]


def test_her_own_gitignore_gains_the_archive(tmp_path):
    write(tmp_path, {"mine.py": LINEAR, "helpers.py": HELPERS, "model.npz": npz(), "entry/.gitignore": "notes/\n"})
    passing("init", "model.npz", "--environment", "connectx", "--policy", "mine:load", *KAGGLE)
    assert git(tmp_path / "entry", "check-ignore", "submission.tar.gz", "notes/x").split() == [
        "submission.tar.gz",
        "notes/x",
    ]


@pytest.mark.matrix
def test_a_package_that_kaggle_lacks_is_vendored_as_advised(linear, tmp_path):
    write(tmp_path, {"helpers.py": "import msgspec\n" + HELPERS})
    assert "--vendor" in cli("pack", "model.npz", "-C", linear).finding("agent-crashed")["fix"]
    assert not (linear / "submission.tar.gz").exists()
    passing("init", "model.npz", "--vendor", "msgspec", "--vendor", "cloudpickle", "-C", linear)
    passing("pack", "model.npz", "-C", linear)
    assert {"vendor/msgspec/__init__.py", "vendor/cloudpickle/__init__.py"} <= set(
        names_in(linear / "submission.tar.gz")
    )


@pytest.mark.matrix
@pytest.mark.usefixtures("barely_trained")
def test_a_pure_python_package_is_carried_unasked(tmp_path):
    write(tmp_path, {"mine.py": "import mpmath\n" + LINEAR, "helpers.py": HELPERS, "model.npz": npz()})
    flags = ["--environment", "connectx", "--policy", "mine:load", "--python", pytorch.python().path]
    passing("init", "model.npz", *flags, *KAGGLE)
    passing("pack", "model.npz", "-C", "entry", "--episodes", 2)
    assert "vendor/mpmath/__init__.py" in names_in("entry/submission.tar.gz")
    assert not played_by_kaggle(bare_kaggle(), "entry/submission.tar.gz")["failed"]


def test_what_pack_refuses(linear, tmp_path):
    write(linear, {"submission.tar.gz": "her own"})
    for flags, words in [([], "left alone"), (["--push"], "never uploads"), (["--archive", "a.zip"], ".tar.gz")]:
        result = cli("pack", "model.npz", "-C", linear, *flags)
        assert result.code == 2 and words in result.out
    assert (linear / "submission.tar.gz").read_text() == "her own"
    write(linear, {"rlsubmit.toml": (linear / "rlsubmit.toml").read_text() + '[limits]\narchive = "10kB"\n'})
    assert cli("pack", "model.npz", "-C", linear, "--archive", "new.tar.gz").errors == {"submission-too-large"}
    assert not (tmp_path / "new.tar.gz").exists()


SUBMISSION = """
import rlsubmit_eval

def make_agent():
    return rlsubmit_eval.load_policy()
"""
PLAYING = "import os\nimport numpy as np\ndef load(folder):\n    kernel = np.load(folder + '/model.npz')['kernel']\n"
PLAYING += "    return lambda observation: int((observation @ kernel).argmax())\n"
INGESTION = """
import os, sys
assert os.getcwd() == "/app/program" and not os.access("/app/ingested_program/run.sh", os.X_OK)
sys.path.append("/app/ingested_program")
import game, rlsubmit_eval, submission
rlsubmit_eval.play(submission.make_agent(), game.make())
"""


def test_codabench(tmp_path):
    files = {"submission/__init__.py": SUBMISSION, "mine.py": PLAYING, "model.npz": npz((4, 2))}
    write(tmp_path, {**files, "game.py": (TRAINERS / "game.py").read_text()})
    flags = ["--policy", "mine:load", "--environment", "game:make", "--function", "submission:make_agent"]
    passing("init", "model.npz", "--profile", "codabench", *flags, "-C", "entry")
    result = passing("pack", "model.npz", "-C", "entry")
    assert "own ingestion program" in result.unchecked and result.json["smoke"]["restored"]
    with zipfile.ZipFile("entry/submission.zip") as archive:
        assert {"submission/__init__.py", "checkpoints/model.npz"} <= set(archive.namelist())

    settings = (tmp_path / "entry" / "rlsubmit.toml").read_text()
    commanded = settings.replace("[evaluation]\n", '[evaluation]\ncommand = "python ingestion.py"\n')
    commanded = commanded.replace("[archive]\n", '[archive]\nexclude = ["ingestion.py"]\n')
    commit(tmp_path / "entry", {"ingestion.py": INGESTION, "rlsubmit.toml": commanded})
    assert "ingestion" not in passing("pack", "model.npz", "-C", "entry").unchecked

    commit(tmp_path / "entry", {"rlsubmit.toml": settings.replace("[archive]\n", '[archive]\nexclude = ["mine.py"]\n')})
    assert "No module named 'mine'" in cli("pack", "model.npz", "-C", "entry").finding("agent-crashed")["message"]


@pytest.mark.matrix
def test_dopamine_on_codabench_and_that_zip_in_a_field(tmp_path, tf_cartpole):
    write(tmp_path, {"submission.py": SUBMISSION})
    flags = ["--gin", tf_cartpole.gin, "--profile", "codabench", "--function", "submission:make_agent"]
    passing("init", tf_cartpole.run, *flags, "-C", "entry")
    passing("pack", tf_cartpole.run, "-C", "entry", "--min-return", 150)
    contest = '[contest]\nenvironment = "CartPole-v1"\nseeds = [1, 2]\nmax_steps = 100\n[evaluation]\nmemory = "2GB"\n'
    write(tmp_path, {"contest.toml": contest})
    result = passing("score", "entry/submission.zip", "--settings", "contest.toml", "--out", "out")
    assert result.json["leaderboard"][0]["returns"] == [100, 100]
