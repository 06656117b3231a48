"""The local engine's cached virtual environments."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from packager.evaluation.image.recipe import reads_the_tree, text_of
from packager.evaluation.log import Log
from packager.results.errors import MachineError, SubmissionError
from packager.results.findings import Finding
from packager.system.paths import cache_folder

OWN_VERSION = "{}.{}".format(*sys.version_info)
_READY = "rlsubmit-ready"


def environments_folder() -> Path:
    return cache_folder() / "environments"


def find_python(version: str) -> str | None:
    if version == OWN_VERSION:
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for candidate in (shutil.which(f"python{version}"), *map(str, pyenv.glob(f"versions/{version}.*/bin/python"))):
        if candidate and not subprocess.run([candidate, "-c", ""], capture_output=True, check=False).returncode:
            return candidate
    return None


def ensure_environment(python: str, tree: Path, progress: Callable[[str], None]) -> tuple[Path, bool]:
    """Returns an environment with the tree's requirements, and whether it was there already."""
    lists = [name for name in ("requirements.txt", "requirements-no-deps.txt") if (tree / name).is_file()]
    if any(reads_the_tree(text_of(tree, name)) for name in lists):
        # A package of the entry's own changes with the commit, and an editable one points into this export.
        with Log("install") as log:
            _install(python, tree.parent / "environment", tree, lists, log, progress)
        return tree.parent / "environment", False
    key = repr((os.path.realpath(python), [(name, (tree / name).read_bytes()) for name in lists]))
    folder = environments_folder() / hashlib.sha256(key.encode()).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        cached = (folder / _READY).exists() and (folder / "bin" / "python").exists()
        if not cached:
            shutil.rmtree(folder, ignore_errors=True)
            with Log("install") as log:
                _install(python, folder, tree, lists, log, progress)
        (folder / _READY).touch()
    return folder, cached


def _install(
    python: str, folder: Path, tree: Path, lists: list[str], log: Log, progress: Callable[[str], None]
) -> None:
    def run(*command: str) -> bool:
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        with subprocess.Popen(
            command, cwd=tree, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            for line in process.stdout or ():
                log.write(line)
                progress(f"install: {line.decode(errors='replace').strip()}")
        return not process.returncode

    if not run(python, "-m", "venv", str(folder)):
        raise MachineError(
            f"{python} cannot make a virtual environment:\n{log.last_lines(5)}", "Install its venv module."
        )
    inner = str(folder / "bin" / "python")
    # uv installs the same packages many times faster. Where it fails, pip has the last word.
    uv = shutil.which("uv")
    for name in lists:
        options = [*(["--no-deps"] if "no-deps" in name else []), "-r", name]
        if uv and run(uv, "pip", "install", "--python", inner, *options):
            continue
        if not run(inner, "-m", "pip", "install", *options):
            message = f"The packages do not install:\n{log.last_lines(12)}\nThe whole log: {log.path}"
            if "No space left" in message or "NewConnectionError" in log.tail():
                raise MachineError(message, "Check the network and the free disk space, then run the command again.")
            raise SubmissionError(Finding("build-failed", name, message, f"Mend {name}, or use --engine docker."))
