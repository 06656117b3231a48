"""Real training runs, kept in `.cache` by their configuration so that each is trained once."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from packager.entry.scaffold.image import image_files
from packager.settings import Settings
from packager.text.templating import PINS
from packager.trainers.stacks import known_stack
from tests.support import CACHE, EXAMPLES, TRAINERS
from tests.support.commands import passing, run, skip_or_fail, write

VARIABLES = {"MUJOCO_GL": "disable", "PYTHONDONTWRITEBYTECODE": "1", "TF_CPP_MIN_LOG_LEVEL": "2"}


def cached(name, key, make):
    """The folder that `make(folder)` filled, now or earlier."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:10]}"
    CACHE.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not Path(f"{folder}.done").exists():
            # Files that git ignores are private. In a repository of their own, these projects' files are not.
            with FileLock(CACHE / "git.lock"):
                run("git", "init", "--quiet", CACHE)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            Path(f"{folder}.done").touch()
    return folder


@dataclass
class Interpreter:
    """A Python on this machine."""

    path: str = sys.executable
    legacy_keras: bool = True

    def __call__(self, *arguments, cwd):
        keras = {"TF_USE_LEGACY_KERAS": "1"} if self.legacy_keras else {}
        return run(self.path, *arguments, cwd=cwd, env={**os.environ, **VARIABLES, **keras})


@dataclass
class Image:
    """The Python of an image, run without a network."""

    name: str
    legacy_keras: bool = False

    def __call__(self, *arguments, cwd):
        variables = {**VARIABLES, "HOME": "/tmp", **({"TF_USE_LEGACY_KERAS": "1"} if self.legacy_keras else {})}
        folders = {str(cwd), *(str(argument) for argument in arguments if isinstance(argument, Path))}
        options = [*(f"--env={k}={v}" for k, v in variables.items()), *(f"--volume={f}:{f}" for f in folders)]
        user = f"--user={os.getuid()}"
        return run(
            "docker",
            "run",
            "--rm",
            "--network=none",
            user,
            f"--workdir={cwd}",
            *options,
            self.name,
            "python",
            *arguments,
        )


def build(name, files):
    network = os.environ.get("RLSUBMIT_BUILD_NETWORK", "default")
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), files)
        run("docker", "build", "--quiet", f"--network={network}", "--tag", name, folder)
    return name


def stack_image(stack, *, continuous=False):
    """The image that `init` would describe, so that packing afterwards finds its layers cached."""
    pins = known_stack(stack, [PINS / "dm-control.txt"] if continuous else [])
    name = build(f"rlsubmit-tests/{stack}{'-continuous' * continuous}", image_files(pins, Settings()))
    return Image(name, legacy_keras=pins.version("tf-keras") is not None)


def stack_interpreter(stack):
    files = image_files(known_stack(stack), Settings())

    def make(folder):
        write(folder, files)
        run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, folder / "venv")
        for options in (["-r", "requirements.txt"], ["--no-deps", "-r", "requirements-no-deps.txt"]):
            run(sys.executable, "-m", "uv", "pip", "install", "--python", folder / "venv", *options, cwd=folder)

    return Interpreter(str(cached(stack, files, make) / "venv" / "bin" / "python"), legacy_keras=False)


@dataclass
class Trained:
    folder: Path
    """Holds the run, its gin file and the modules that the gin file imports."""
    gin: Path
    agent: str
    python: Interpreter | Image

    @property
    def run(self):
        return self.folder / "run"

    def actions(self, mode, checkpoints, scratch, entry=None):
        """Seeded play from a copy of a checkpoint folder."""
        base_dir = Path(tempfile.mkdtemp(dir=scratch))
        shutil.copytree(checkpoints, base_dir / "checkpoints")
        gin = f"config/{self.gin.name}" if entry else self.gin.name
        output = self.python(TRAINERS / "actions.py", mode, base_dir, self.agent, gin, cwd=entry or self.folder)
        return json.loads(output.splitlines()[-1])


def learned_cartpole(framework):
    """The example agent, trained by Dopamine's own command until its last iteration balances the pole."""
    sources = {path.name: path.read_bytes() for path in sorted(EXAMPLES.iterdir()) if path.is_file()}

    def make(folder):
        write(folder, sources)
        for iterations in range(3, 30):
            arguments = [
                "--base_dir=run",
                f"--gin_files={framework}_dqn.gin",
                f"--gin_bindings=Runner.num_iterations={iterations}",
            ]
            Interpreter()("-m", "dopamine.discrete_domains.train", *arguments, cwd=folder)
            if passing("inspect", folder / "run").json["checkpoint"]["training_return"] >= 190:
                return
        raise AssertionError("the agent did not learn")

    folder = cached(f"cartpole-{framework}", sources, make)
    return Trained(folder, folder / f"{framework}_dqn.gin", "dqn" if framework == "tf" else "jax_dqn", Interpreter())


def briefly_trained(version, agent, task, python):
    from tests.support.gin_files import gin_file

    sources = {"agent.gin": gin_file(version, agent, task), "own.py": (TRAINERS / "own.py").read_text()}

    def make(folder):
        write(folder, sources)
        arguments = ["--base_dir=run", "--gin_files=agent.gin"]
        if agent == "own":
            python("own.py", "run", "agent.gin", cwd=folder)
        elif version == "1.0.5":
            python("-m", "dopamine.atari.train", f"--agent_name={agent}", *arguments, cwd=folder)
        else:
            python(
                "-m",
                f"dopamine.{'continuous' if task == 'pendulum' else 'discrete'}_domains.train",
                *arguments,
                cwd=folder,
            )

    folder = cached(f"{version}-{agent}-{task}", sources, make)
    return Trained(folder, folder / "agent.gin", agent, python)


def conda_base():
    program = shutil.which("micromamba") or skip_or_fail("micromamba is not on the PATH")
    with open(program, "rb") as file:
        files = {
            "micromamba": file.read(),
            "Dockerfile": "FROM python:3.11-slim\nCOPY micromamba /usr/bin/\nRUN chmod +x /usr/bin/micromamba\n",
        }
    return build("rlsubmit-tests/conda", files)
