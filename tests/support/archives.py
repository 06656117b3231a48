"""Archives as their entrants make them, and the unmodified `kaggle-environments`, which judges them."""

import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np

from packager.targets.kaggle.packages import KAGGLE_PINS
from tests.support.commands import run
from tests.support.training import cached

FIRST_FREE = "next(c for c in range(7) if not observation.board[c])"
BOT = f"def agent(observation, configuration):\n    return {FIRST_FREE}\n"
_GAME = """
import json, sys, kaggle_environments
game = kaggle_environments.make(sys.argv[1])
game.run(sys.argv[2:])
failed = [state.status for step in game.steps for state in step if state.status in ("ERROR", "INVALID", "TIMEOUT")]
print(json.dumps({"failed": failed[:1], "steps": len(game.steps), "has_torch": "torch" in sys.modules}))
"""


def _bytes(content):
    return content.encode() if isinstance(content, str) else content


def tar_of(files, name="submission.tar.gz", mode="w:gz"):
    """A value is a file's content, or the fields of a member of another kind."""
    with tarfile.open(name, mode) as tar:
        for path, content in files.items():
            member, data = tarfile.TarInfo(path), b"" if isinstance(content, dict) else _bytes(content)
            member.size = len(data)
            for field, value in content.items() if isinstance(content, dict) else ():
                setattr(member, field, value)
            tar.addfile(member, io.BytesIO(data))
    return Path(name)


def zip_of(files, name="submission.zip"):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return Path(name)


def npz(shape=(42, 7), seed=0):
    file = io.BytesIO()
    kernel = np.random.default_rng(seed).normal(size=shape)
    kernel += 5 * np.eye(4, 2) if shape == (4, 2) else 0  # That plays the tiny game well.
    np.savez(file, kernel=kernel, bias=np.linspace(0, 1, shape[-1]))
    return file.getvalue()


def played_by_kaggle(python, archive, game="connectx", others=("random",)):
    """From the unpacked folder, with another working folder."""
    folder = Path(f"{archive}.unpacked").absolute()
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
    return json.loads(run(python, "-I", "-c", _GAME, game, folder / "main.py", *others, cwd="/").splitlines()[-1])


def bare_kaggle():
    """An interpreter with `kaggle-environments` and NumPy, and no framework."""

    def make(folder):
        uv = [sys.executable, "-m", "uv"]
        run(*uv, "venv", "--python", sys.executable, folder / "venv")
        run(*uv, "pip", "install", "--python", folder / "venv", "--no-deps", "-r", KAGGLE_PINS)

    return cached("kaggle", KAGGLE_PINS.read_text(), make) / "venv" / "bin" / "python"
