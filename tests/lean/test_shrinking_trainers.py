"""`pack --shrink` on each trainer's real checkpoints."""

import contextlib
import tarfile

import pytest

from packager.text.sizes import MB, MIB
from tests.support import TRAINERS, pytorch
from tests.support.archives import played_by_kaggle
from tests.support.commands import cli, passing, rows, write
from tests.support.training import Interpreter, briefly_trained

pytestmark = [pytest.mark.slow, pytest.mark.container, pytest.mark.matrix]


def size_of(entry):
    return sum(path.stat().st_size for path in (entry / "checkpoints").iterdir())


def assert_shrunk(result, precision):
    checkpoint = result.json["checkpoint"]
    assert checkpoint["precision"] == precision and checkpoint["agreement"] > 0.8 and result.json["smoke"]["restored"]


@pytest.mark.parametrize("agent", ["dqn", "jax_dqn"])
def test_the_atari_dqn_ships_in_a_quarter(agent, tmp_path):
    trained, entry = briefly_trained("4.1.2", agent, "pong", Interpreter()), tmp_path / "entry"
    passing("init", trained.run, "--gin", trained.gin, "--shrink", "int8", "-C", entry, "--challenge", "x")
    result = passing("pack", trained.run, "-C", entry, "--min-return", -21)
    assert result.json["checkpoint"]["kept_bytes"] > 16 * MB and size_of(entry) <= 4.5 * MB
    assert result.json["checkpoint"]["precision"] == "int8" and result.json["smoke"]["restored"]


@pytest.mark.parametrize("case", rows({"int8": ("int8", 0.3), "int4": ("int4", 0.25), "float16": ("float16", 0.55)}))
@pytest.mark.xdist_group("lean shrinking")
def test_a_lean_entry_by_onnx_runtimes_quantiser(case, jax_cartpole, tmp_path):
    (precision, share), entry = case, tmp_path / "entry"
    passing("init", jax_cartpole.run, "--gin", jax_cartpole.gin, "--lean", "-C", entry, "--challenge", "x")
    result = passing("pack", jax_cartpole.run, "-C", entry, "--shrink", precision)
    assert_shrunk(result, precision)
    assert (entry / "checkpoints" / "policy.onnx").stat().st_size < share * result.json["export"]["bytes"]
    assert "as in the full entry" in result.out


def test_a_ppo_with_its_normaliser(tmp_path):
    with contextlib.chdir(pytorch.example("sb3")):
        flags = ["--environment", "shifted:make", "--python", pytorch.python().path, "--challenge", "x"]
        passing("init", "run", *flags, "-C", tmp_path / "entry")
        result = passing("pack", "run", "-C", tmp_path / "entry", "--shrink", "int8", "--strict")
    assert_shrunk(result, "int8")
    assert size_of(tmp_path / "entry") < 0.8 * result.json["checkpoint"]["kept_bytes"]


WIDE = """
import torch

def make(inputs, width, outputs):
    shapes = (inputs, width), (width, width), (width, outputs)
    return torch.nn.Sequential(*(torch.nn.Linear(*shape, bias=False) for shape in shapes))

def trained(wanted, width):
    torch.manual_seed(0)
    network = make(wanted.shape[1], width, wanted.shape[0]).requires_grad_(False)
    network[2].weight[:] = wanted @ torch.linalg.pinv(network[1].weight @ network[0].weight)
    return network.state_dict()
"""
FROM_SAFETENSORS = """
import safetensors.torch, torch, wide

def load(folder):
    network = wide.make(4, 256, 2)
    network.load_state_dict(safetensors.torch.load_file(folder + "/model.safetensors"))
    return lambda seen: int(network(torch.tensor(seen).float()).argmax())
"""


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_safetensors(dtype, tmp_path):
    write(tmp_path, {"wide.py": WIDE, "mine.py": FROM_SAFETENSORS, "game.py": (TRAINERS / "game.py").read_text()})
    weights = f"{{name: one.to(torch.{dtype}) for name, one in wide.trained(torch.eye(2, 4), 256).items()}}"
    script = f"import safetensors.torch, torch, wide; safetensors.torch.save_file({weights}, 'model.safetensors')"
    pytorch.python()("-c", script, cwd=tmp_path)
    flags = ["--policy", "mine:load", "--environment", "game:make", "--python", pytorch.python().path]
    passing("init", "model.safetensors", *flags, "-C", "entry", "--challenge", "x")
    result = passing("pack", "model.safetensors", "-C", "entry", "--shrink", "int8", "--strict")
    assert_shrunk(result, "int8")
    assert size_of(tmp_path / "entry") < 80_000


STACKING = """
import torch, wide

def load(folder):
    network = wide.make(43, 8650, 7)
    network.load_state_dict(torch.load(folder + "/model.pt"))

    def act(observation):
        board = torch.tensor([*observation.board, 1.0])
        return int((network(board) - 99 * board[:7]).argmax())

    return act
"""


def test_a_torch_model_of_300_mb_fits_kaggles_limit(tmp_path):
    write(tmp_path, {"wide.py": WIDE, "mine.py": STACKING})
    wanted = "torch.nn.functional.pad(torch.tensor([[1.0], [3], [5], [7], [6], [4], [2]]), (42, 0))"
    pytorch.python()("-c", f"import torch, wide; torch.save(wide.trained({wanted}, 8650), 'model.pt')", cwd=tmp_path)
    assert (tmp_path / "model.pt").stat().st_size > 300 * MB
    flags = ["--profile", "kaggle", "--environment", "connectx", "--policy", "mine:load"]
    passing("init", "model.pt", *flags, "--python", pytorch.python().path, "-C", "entry")
    assert "--shrink int8" in cli("pack", "model.pt", "-C", "entry").finding("submission-too-large")["fix"]

    result = passing("pack", "model.pt", "-C", "entry", "--shrink", "fit")
    assert_shrunk(result, "int8")
    archive = tmp_path / "entry" / "submission.tar.gz"
    with tarfile.open(archive) as tar:
        assert archive.stat().st_size < 100 * MIB and "checkpoints/model.pt" not in tar.getnames()
    assert result.json["tag"] and not played_by_kaggle(pytorch.python().path, archive)["failed"]
