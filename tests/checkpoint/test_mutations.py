"""Whatever is done to a file, its reader answers with a result or a finding, and never with a bug."""

import random
import shutil
import zipfile

import numpy as np
import pytest

from packager.results.errors import RlsubmitError
from packager.trainers.runs.choose import choose
from packager.trainers.runs.locate import locate
from packager.trainers.runs.strip import tensors_to_drop, write_checkpoint
from tests.support import pytorch
from tests.support.commands import write

pytestmark = pytest.mark.slow

ROUNDS = 150


def mutated(data, generator):
    at = generator.choice(
        [
            generator.randrange(len(data)),
            generator.randrange(min(len(data), 600)),
            len(data) - 1 - generator.randrange(min(len(data), 300)),
        ]
    )
    match generator.randrange(4):
        case 0:
            return data[:at]
        case 1:
            return data[:at] + bytes([data[at] ^ 1 << generator.randrange(8)]) + data[at + 1 :]
        case 2:
            return data[:at] + b"\xff" * 4 + data[at + 4 :]
    return data[:at] + data[at + generator.randrange(1, 9) :]


def inside(data, generator, path):
    """One member is mutated under a right checksum, so that the readers behind the zip's are reached."""
    path.write_bytes(data)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = generator.choice([name for name in members if name.endswith(("data", ".pkl", "policy.pth", ".npy"))])
    members[name] = (
        inside(members[name], generator, path) if name.endswith(".pth") else mutated(members[name], generator)
    )
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path.read_bytes()


def survives(run, out):
    """Returns whether it was taken as sound."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    try:
        choice = choose(locate(run))
        if any(finding.severity == "error" for finding in choice.findings):
            return False
        write_checkpoint(choice, tensors_to_drop(choice), out)
    except RlsubmitError as error:
        assert error.exit_code in (1, 2) and error.fix
        return False
    return True


def original(name, tmp_path):
    if name == "model.zip":
        return (pytorch.sb3_models() / "dqn" / name).read_bytes()
    if name == "model.npz":
        np.savez(tmp_path / name, kernel=np.ones((4, 2)), steps=3)
        return (tmp_path / name).read_bytes()
    if name == "model.msgpack":
        from flax import serialization

        return serialization.to_bytes({"params": {"kernel": np.ones((4, 2), "f4")}, "step": 3})
    return (pytorch.torch_files() / name).read_bytes()


@pytest.mark.parametrize(
    "name",
    [
        "cuda.pt",
        "views.pt",
        "legacy.pth.tar",
        "model.safetensors",
        "model.zip",
        "model.npz",
        "model.msgpack",
        "model.onnx",
    ],
)
def test_a_mutated_file(name, tmp_path):
    data, generator, refused = original(name, tmp_path), random.Random(name), 0
    for round_ in range(ROUNDS):
        goes_inside = data.startswith(b"PK") and round_ % 3
        write(
            tmp_path,
            {f"run/{name}": inside(data, generator, tmp_path / "zip") if goes_inside else mutated(data, generator)},
        )
        refused += not survives(tmp_path / "run" / name, tmp_path / "out")
    assert refused > ROUNDS / 4


@pytest.mark.parametrize(
    "name", ["evaluations.npz", "Pendulum-v1/config.yml", "Pendulum-v1/args.yml", "Pendulum-v1/vecnormalize.pkl"]
)
def test_a_mutated_file_of_the_zoos(name, tmp_path):
    run = shutil.copytree(pytorch.zoo_pendulum(), tmp_path / "run", ignore=shutil.ignore_patterns("rl_model*", "best*"))
    data, generator, sound = (run / name).read_bytes(), random.Random(name), 0
    for round_ in range(ROUNDS // 3):
        goes_inside = data.startswith(b"PK") and round_ % 3
        write(run, {name: inside(data, generator, tmp_path / "zip") if goes_inside else mutated(data, generator)})
        sound += survives(run, tmp_path / "out")
    assert sound
