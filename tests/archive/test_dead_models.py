"""Weights that never load fail an archive. What sound bots hide while they load does not."""

import base64
import io
import lzma

import numpy as np
import pytest

from packager.targets.kaggle.events import Swallowed
from packager.targets.kaggle.hidden import Code
from tests.support.archives import npz, tar_of
from tests.support.commands import cli, rows, write

KERNEL = np.load(io.BytesIO(npz()))["kernel"]
BLOB = base64.b64encode(lzma.compress(KERNEL.tobytes())).decode()
DECODING = "np.frombuffer(lzma.decompress(base64.b64decode({!r}))).reshape(42, 7)"
HERE = "/kaggle_simulations/agent"
PLAYING = """
def agent(observation):
    free = [column for column in range(7) if not observation.board[column]]
    if kernel is None:
        return free[0]
    return max(free, key=((np.array(observation.board) - 0.5) @ kernel).__getitem__)
"""


def guarded(expression):
    return f"try:\n    kernel = {expression}\nexcept Exception:\n    kernel = None\n"


IN_TURN = f"""
for name in ("best.npz", "elsewhere/model.npz", "model.npz"):
    try:
        kernel = np.load("{HERE}/" + name)["kernel"]
        break
    except Exception:
        pass
"""
# How it loads, its other files, the errors, and words of the report.
ARCHIVES = {
    "left out": (guarded(f"np.load('{HERE}/model.npz')['kernel']"), {}, {"policy-not-used"}, "model.npz is not in the"),
    "looked for": (
        f"kernel = np.load('{HERE}/w.npy') if os.path.exists('{HERE}/w.npy') else None\n",
        {},
        {"policy-not-used"},
        "w.npy does not exist",
    ),
    "a broken blob": (guarded(DECODING.format(BLOB[:-60])), {}, {"policy-not-used"}, "LZMAError"),
    "a sound blob": (guarded(DECODING.format(BLOB)), {}, set(), "altering main.py changes"),
    "a blob that is dropped": (guarded(DECODING.format(BLOB)) + "kernel = None\n", {}, {"policy-not-used"}, "None of"),
    "written-out numbers": (f"kernel = np.array({KERNEL.tolist()})\n", {}, set(), "altering main.py changes"),
    "one path after another": (IN_TURN, {"model.npz": npz()}, set(), "looks for best.npz"),
    "an optional import": (
        "try:\n    import absent\nexcept Exception:\n    pass\nkernel = None\n",
        {},
        set(),
        "has none",
    ),
}


@pytest.mark.slow
@pytest.mark.container
@pytest.mark.parametrize("case", rows(ARCHIVES, "a broken blob", "a sound blob"))
def test_how_it_loads(case):
    loading, files, errors, words = case
    archive = tar_of({"main.py": f"import base64, lzma, os\nimport numpy as np\n{loading}{PLAYING}", **files})
    result = cli("smoke", archive, "--environment", "connectx", "--min-return", -1)
    assert result.rules == errors and words in result.out, result


LATE = f"""
import time
import numpy as np
table = np.load("{HERE}/model.npz")["kernel"]

def agent(observation):
    time.sleep(0.02)
    return int(table[observation.step % 42, :3].argmax()) if observation.step > 170 else 0
"""


@pytest.mark.slow
@pytest.mark.container
@pytest.mark.matrix
@pytest.mark.parametrize(("flags", "rules"), [([], set()), (["--max-steps", 40], {"policy-not-used"})])
def test_weights_that_act_only_late_are_no_error(flags, rules):
    archive = tar_of({"main.py": LATE, "model.npz": npz()})
    result = cli(
        "smoke", archive, "--environment", "rps", "--episodes", 1, "--configuration", "episodeSteps=260", *flags
    )
    assert result.code == 0 and result.rules == rules and result.json["smoke"]["restored"] == (not flags), result


@pytest.mark.parametrize(
    ("source", "text", "is_suspect"),
    [
        ("try:\n    search()\nexcept OutOfTime:\n    pass\n", "OutOfTime", False),
        ("try:\n    here = __file__\nexcept NameError:\n    pass\n", "NameError", False),
        ("try:\n    here = __file__\n    np.load(here)\nexcept NameError:\n    pass\n", "NameError", True),
        ("try:\n    import torch\nexcept ImportError:\n    pass\n", "No module named 'torch'", True),
        ("try:\n    act()\nexcept:\n    pass\n", "KeyError: 3", True),
        ("try:\n    np.load(path)\nexcept OSError:\n    pass\n", "No such file: 'old/found.npz'", False),
    ],
)
def test_which_exceptions_may_be_why_weights_change_nothing(tmp_path, source, text, is_suspect):
    write(tmp_path, {"main.py": source})
    suspects = Code(tmp_path, {"main.py", "found.npz"}).suspects([Swallowed(text, [("main.py", 2)])], {"found.npz"})
    assert bool(suspects) == is_suspect
