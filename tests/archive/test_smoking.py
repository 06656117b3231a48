"""`smoke FILE`, on archives that rlsubmit did not make."""

import numpy as np
import pytest

from tests.support import pytorch
from tests.support.archives import BOT, FIRST_FREE, npz, played_by_kaggle, tar_of
from tests.support.commands import cli, write

pytestmark = [pytest.mark.slow, pytest.mark.container]
matrix = pytest.mark.matrix

MODEL = """
import inspect, os, random
import numpy as np
HERE = os.path.dirname(inspect.currentframe().f_code.co_filename)
try:
    kernel = np.load(PATH)["kernel"]
except Exception:
    kernel = None

def agent(observation):
    free = [c for c in range(7) if not observation.board[c]]
    if kernel is None:
        return FALLBACK
    scores = (np.array(observation.board) - 0.5) @ kernel
    return max(free, key=scores.__getitem__)
"""


def smoke(files, *flags, game="connectx"):
    return cli("smoke", tar_of(files), "--profile", "kaggle", "--environment", game, "--episodes", 2, *flags)


def with_model(path, fallback="free[0]"):
    return {"main.py": MODEL.replace("PATH", path).replace("FALLBACK", fallback), "model.npz": npz()}


def test_a_bare_heuristic_bot_is_valid_and_is_told_that_no_weights_were_checked(tmp_path):
    write(tmp_path, {"main.py": BOT})
    result = cli("smoke", "main.py", "--environment", "connectx", "--strict")
    games = result.json["games"]
    assert result.code == 0 and "the weights" in result.unchecked and not result.json["smoke"]["restored"]
    assert games["wins"] + games["draws"] + games["losses"] == 4 and games["overage_seconds"] == 0


@pytest.mark.parametrize(
    "path", ['HERE + "/model.npz"', pytest.param('"/kaggle_simulations/agent/model.npz"', marks=matrix)]
)
def test_weights_are_found_by_their_format_and_shuffled(path):
    result = smoke(with_model(path), "--strict")
    assert result.code == 0 and result.json["smoke"]["restored"] and "altering model.npz changes" in result.out


@pytest.mark.parametrize(
    ("path", "fallback", "cause"),
    [
        ('os.path.dirname(__file__) + "/model.npz"', "free[0]", "'__file__' is not defined"),
        pytest.param('"model.npz"', "random.choice(free)", "a relative path leads elsewhere", marks=matrix),
        pytest.param(
            'HERE + "/model.npz" * 2', "random.SystemRandom().choice(free)", "NotADirectoryError", marks=matrix
        ),
    ],
)
def test_a_dead_model_behind_a_catch_all_which_kaggle_takes(path, fallback, cause):
    result = smoke(with_model(path, fallback))
    assert result.errors == {"policy-not-used"} and cause in result.out
    assert not played_by_kaggle(pytorch.python().path, "submission.tar.gz")["failed"]


@pytest.mark.parametrize(
    ("path", "severities"),
    [
        ('HERE + "/w.bin"', []),
        ('"w.bin"', ["error"]),
        pytest.param('"w.bin" if os.path.exists("w.bin") else "/dev/null"', ["error"], marks=matrix),
        pytest.param('HERE + "/w.bin" if len(HERE) < 0 else "/dev/null"', ["warning"], marks=matrix),
    ],
)
def test_weights_of_no_known_format_that_are_never_read(path, severities):
    source = with_model(path)["main.py"].replace(f'np.load({path})["kernel"]', f"np.fromfile({path}).reshape(42, 7)")
    files = {"main.py": source, "w.bin": np.random.default_rng(0).normal(size=(42, 7)).tobytes()}
    result = smoke({**files, "distutils-precedence.pth": "import os\n", "._old.pt": b"\0\5\26\7"})
    assert [finding["severity"] for finding in result.json["findings"]] == severities


# The rows of the loader's table that reading alone does not settle.
TRAPS = {
    "a NumPy action": ("import numpy\ndef agent(o):\n    return numpy.int64(0)\n", "invalid-action", "np.int64(0)"),
    "an illegal move": ("def agent(o):\n    return 9\n", "invalid-action", "returned 9"),
    "__file__": ("def here():\n    return __file__\nhere()\n" + BOT, "agent-crashed", "has no __file__"),
    "a later import": (BOT + "from os.path import join\n", "archive-invalid", "`join`"),
    "a late import": (
        "def load():\n    import helper\ndef agent(o):\n    load()\n",
        "agent-crashed",
        "has left sys.path",
    ),
    "an undone path": (
        "import sys\nsys.path.append('/kaggle_simulations/agent/lib')\ndef agent(o):\n    import inner\n",
        "agent-crashed",
        "No module named 'inner'",
    ),
    "a stream's descriptor": ("import sys\nsys.stderr.fileno()\n" + BOT, "agent-crashed", "UnsupportedOperation"),
    "a relative path": ("open('helper.py')\n" + BOT, "agent-crashed", "relative path"),
    "a method": ("class A:\n    def act(self, o):\n        return 0\nagent = A().act\n", "agent-crashed", "`self`"),
    "only in the second seat": (
        f"def agent(observation):\n    assert observation.mark == 1, 'mine'\n    return {FIRST_FREE}\n",
        "agent-crashed",
        "AssertionError: mine\\nat main.py, line 2",
    ),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_each_trap_fails_here_as_it_does_there(trap, tmp_path):
    source, rule, words = TRAPS[trap]
    result = smoke({"main.py": source, "helper.py": "", "lib/inner.py": ""})
    assert result.errors == {rule} and words in result.out
    itself = tmp_path / "submission.tar.gz.unpacked" / "main.py"
    assert played_by_kaggle(pytorch.python().path, "submission.tar.gz", others=[itself])["failed"]


CHILD = "import os, time\nif not os.fork():\n    {}\n    time.sleep(999)\ntime.sleep({})\n"


@pytest.mark.parametrize(
    ("head", "flags", "rule", "words"),
    [
        ("import tomlkit\n", [], "agent-crashed", "Kaggle is not known to have tomlkit"),
        ("import time\nhoard = b'x' * 400_000_000\ntime.sleep(1)\n", ["--memory", "200MB"], "out-of-memory", "200 MB"),
        (CHILD.format("hoard = bytes([1]) * 250_000_000", 2), ["--memory", "200MB"], "out-of-memory", "200 MB"),
        ("import os\nos._exit(3)\n", [], "agent-crashed", "with code 3"),
        pytest.param("import time\ntime.sleep(70)\n", [], "timed-out", "TIMEOUT", marks=matrix),
    ],
)
def test_what_kaggles_machines_would_not_bear(head, flags, rule, words):
    result = smoke({"main.py": head + BOT}, *flags)
    assert result.errors == {rule} and words in result.out


@pytest.mark.matrix
def test_a_seats_children_end_with_it_and_shared_pages_count_once():
    head = "shared = bytes([1]) * 120_000_000\n" + CHILD.format("hoard = bytes([1]) * 80_000_000", 0.5)
    result = smoke({"main.py": head + BOT}, "--memory", "300MB", "--episodes", 12)
    assert result.code == 0 and result.json["games"]["peak_memory_bytes"] > 200_000_000


def test_each_seat_has_its_own_process_and_no_network():
    head = "import os, socket\nassert [name for _, name in socket.if_nameindex()] == ['lo']\n"
    head += "assert 'SEATED' not in os.environ\nos.environ['SEATED'] = '1'\n"
    assert smoke({"main.py": head + BOT}).code == 0


def test_against_another_archive_from_both_seats():
    tar_of({"main.py": "def agent(observation):\n    return 6\n"}, "rival.tar.gz")
    games = smoke({"main.py": BOT}, "--opponent", "rival.tar.gz").json["games"]
    assert (games["wins"], games["draws"], games["losses"]) == (1, 0, 1)  # Whoever begins has four first.


def test_a_mistyped_game():
    result = smoke({"main.py": BOT}, game="connect-x")
    assert result.code == 2 and "connectx" in result.out


TORCH = """
import torch
model = torch.nn.Sequential(torch.nn.Linear(84, 128), torch.nn.ReLU(), torch.nn.Linear(128, 7))
model.load_state_dict(torch.load("/kaggle_simulations/agent/model.pt")STATE, strict=False)

def agent(observation):
    marks = (observation.mark, 3 - observation.mark)
    scores = model(torch.tensor([float(cell == mark) for mark in marks for cell in observation.board]))
    return max((c for c in range(7) if not observation.board[c]), key=scores.__getitem__)
"""


@pytest.mark.parametrize(
    ("state", "errors"), [pytest.param("['model']", set(), marks=matrix), ("", {"policy-not-used"})]
)
@pytest.mark.matrix
def test_a_torch_model_that_loads_nothing(state, errors):
    weights = (pytorch.example("connectx") / "run" / "model.pt").read_bytes()
    assert smoke({"main.py": TORCH.replace("STATE", state), "model.pt": weights}).errors == errors
