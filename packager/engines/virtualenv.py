"""The local engine's cached virtual environments."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.images.packages import REFEREE_FILE, Line, installed_packages, lines_of
from packager.images.wheels import Wheel
from packager.results.errors import BuildFailed, MachineError
from packager.system.cache import ENVIRONMENTS
from packager.system.log import Log
from packager.system.paths import SCRATCH_PREFIX
from packager.system.protection import protected
from packager.system.uv import UV

OWN_VERSION = "{}.{}".format(*sys.version_info)


@dataclass(frozen=True)
class _Step:
    """One call of pip."""

    source: str
    lines: list[str]
    options: list[str]
    target: str = ""
    """A folder of the environment's to install into, in place of its own packages'."""


def find_python(version: str) -> str | None:
    if version == OWN_VERSION:
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for candidate in (shutil.which(f"python{version}"), *map(str, pyenv.glob(f"versions/{version}.*/bin/python"))):
        if candidate and not subprocess.run([candidate, "-c", ""], capture_output=True, check=False).returncode:
            return candidate
    return None


def ensure_environment(
    python: str, tree: Path, wheels: list[Wheel], progress: Callable[[str], None]
) -> tuple[Path, bool]:
    """Returns an environment with the tree's requirements, and whether it was there already."""
    packages = installed_packages(tree)
    steps = [
        _Step("--wheels", [wheel.path.as_uri() for wheel in wheels], ["--no-deps"]),
        _step(packages.torch, ["--no-deps"]),
        _step(packages.pins, []),
        _step(packages.no_deps, ["--no-deps"]),
        replace(_step(list(lines_of(tree, REFEREE_FILE)), ["--no-deps"]), target="referee"),
        _step(packages.resolved if packages.own else [], []),
    ]
    steps = [step for step in steps if step.lines]
    if any(line.is_local for line in (*packages.resolved, *packages.no_deps)):
        # A package of the entry's own changes with the commit, and an editable one points into this export.
        # Building it runs the entry's own code.
        with Log("install") as log, protected([], writable=[tree.parent]) as launcher:
            _install(python, tree.parent / "environment", tree, steps, log, progress, launcher)
        return tree.parent / "environment", False

    def fill(folder: Path) -> None:
        with Log("install") as log:
            _install(python, folder, tree, steps, log, progress)

    key = (os.path.realpath(python), steps, [wheel.path.stat().st_mtime_ns for wheel in wheels])
    was_cached = ENVIRONMENTS.find(key) is not None
    return ENVIRONMENTS.put(key, fill, lambda folder: (folder / "bin" / "python").exists()), was_cached


def _step(lines: list[Line], options: list[str]) -> _Step:
    return _Step(lines[-1].file if lines else "", [line.text for line in lines], options)


def _install(
    python: str,
    folder: Path,
    tree: Path,
    steps: list[_Step],
    log: Log,
    progress: Callable[[str], None],
    launcher: Sequence[str] = (),
) -> None:
    def run(*command: str) -> bool:
        variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        if launcher:
            variables |= {"TMPDIR": str(tree.parent), "UV_CACHE_DIR": str(tree.parent / "uv")}
        with subprocess.Popen(
            [*launcher, *command],
            cwd=tree,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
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
    for step in steps:
        # In the tree, so that the paths in it lead where they did.
        name, listed = step.source, tree / f"{SCRATCH_PREFIX}requirements.txt"
        listed.write_text("\n".join(step.lines), "utf-8")
        options = [*step.options, *(["--target", str(folder / step.target)] if step.target else []), "-r", listed.name]
        # uv installs the same packages many times faster. Where it fails, pip has the last word.
        # A protected run cannot keep the bytecode that it compiles, so that is done here.
        with_uv = run(*UV, "install", "--compile-bytecode", "--python", inner, *options)
        is_installed = with_uv or run(inner, "-m", "pip", "install", *options)
        listed.unlink()
        if not is_installed:
            cause = f"The packages do not install:\n{log.last_lines(12)}"
            if "No space left" in cause or "NewConnectionError" in log.tail():
                fix = "Check the network and the free disk space, then run the command again."
                raise MachineError(f"{cause}\nThe whole log: {log.path}", fix)
            raise BuildFailed(name, cause, f"Mend {name}, or use --engine docker.", log.path, log.tail())
