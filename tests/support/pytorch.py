"""An interpreter with CPU torch, and the real runs that it wrote. Nothing here may download CUDA."""

import functools
import json
import sys

from packager.targets.kaggle.packages import KAGGLE_PINS
from packager.trainers.stacks import known_stack, read_pins
from tests.support import ROOT, TRAINERS
from tests.support.commands import run, write
from tests.support.training import Interpreter, cached

STACK = known_stack("sb3")
_OTHERS = ["rl_zoo3==2.9.2", "ale-py", "opencv-python-headless", "onnx", "onnxscript", "onnxruntime"]


@functools.cache
def wheels():
    """A folder with the CPU build. Only that has `+cpu` in its version."""

    def make(folder):
        run(sys.executable, "-m", "venv", folder / "pip")
        download = [folder / "pip" / "bin" / "pip", "download", "--no-deps", "--dest", folder / "wheels"]
        wanted = f"torch=={STACK.version('torch')}+cpu"
        try:
            run(*download, wanted)
        except AssertionError:
            run(*download, wanted, "--index-url", "https://download.pytorch.org/whl/cpu")

    return cached("torch-wheels", STACK.version("torch"), make) / "wheels"


@functools.cache
def python():
    pins = [f"{name}=={version}" for name, version in (STACK.resolved | STACK.no_deps).items() if name != "torch"]
    kaggle = [f"{name}=={version}" for name, version in read_pins(KAGGLE_PINS)[1].items()]

    def make(folder):
        run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, folder / "venv")
        install = [sys.executable, "-m", "uv", "pip", "install", "--compile-bytecode", "--python", folder / "venv"]
        run(*install, *wheels().glob("*.whl"), *pins, *_OTHERS, "jsonschema", "requests")
        run(*install, "--no-deps", *kaggle)

    return Interpreter(
        str(cached("torch", (pins, kaggle, _OTHERS), make) / "venv" / "bin" / "python"), legacy_keras=False
    )


def oracle(script, *arguments):
    return json.loads(python()(TRAINERS / script, *arguments, cwd=TRAINERS).splitlines()[-1])


def _sources(*names):
    return {name: (TRAINERS / name).read_text() for name in names}


def sb3_models():
    return cached(
        "sb3", _sources("sb3_models.py", "sb3_games.py"), lambda folder: oracle("sb3_models.py", "train", folder)
    )


def torch_files():
    sources = _sources("torch_files.py", "torch_net.py")
    return cached("torch-files", sources, lambda folder: oracle("torch_files.py", "write", folder))


def example(name):
    """The example's folder, with its `run`."""
    sources = {path.name: path.read_bytes() for path in sorted((ROOT / "examples" / name).glob("*.py"))}

    def make(folder):
        write(folder, sources)
        python()("train.py", "run", cwd=folder)

    return cached(f"{name}-example", sources, make)


def zoo_run(environment, algorithm, settings, *flags):
    """Trained by RL Zoo's own command."""

    def make(folder):
        write(folder, {"settings.yml": json.dumps({environment: settings})})
        arguments = ["--algo", algorithm, "--env", environment, "--conf-file", "settings.yml", "--seed", "1", *flags]
        python()("-m", "rl_zoo3.train", *arguments, cwd=folder)

    (trained,) = cached("zoo", (environment, algorithm, settings, flags), make).glob("logs/*/*_1")
    return trained


def zoo_pendulum():
    settings = {"n_timesteps": 512, "policy": "MlpPolicy", "n_steps": 128, "normalize": True, "frame_stack": 2}
    settings |= {
        "learning_rate": "lin_0.003",
        "env_wrapper": [{"gymnasium.wrappers.TimeAwareObservation": {"normalize_time": True}}],
    }
    return zoo_run("Pendulum-v1", "ppo", settings, "--env-kwargs", "g:3.0", "--eval-freq", "256", "--save-freq", "256")
