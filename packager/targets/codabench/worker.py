"""How Codabench's worker starts a program: codalab/codabench, compute_worker/compute_worker.py."""

from __future__ import annotations

import json
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import yaml

from packager.repo.folder import files_below
from packager.results.errors import UsageError
from packager.system.python_imports import gather, imports_of

METADATA_FILES = ("metadata.yaml", "metadata")
DEFAULT_PYTHON = "3.7"
"""That of codalab/codalab-legacy:py37, which a contest has unless it names another image."""
INPUT_FOLDER = "input_data"
_PROGRAM = "/app/program"
_VARIABLES = {
    "$input": f"/app/{INPUT_FOLDER}",
    "$output": "/app/output",
    "$program": _PROGRAM,
    "$ingestion_program": _PROGRAM,
    "$hidden": "/app/input/ref",
    "$shared": "/app/shared",
    "$submission_program": "/app/ingested_program",
    "$tmp": "/app/output",
    "$predictions": "/app/output",
}
_LAYING_OUT = """
import json, os, shutil, sys, tempfile
app, links, copies, command = json.loads(sys.argv[1])
app = app if app and os.access(app, os.W_OK) else tempfile.mkdtemp()
for name, source in links.items():
    os.symlink(os.path.abspath(source), os.path.join(app, name))
for name, source in copies.items():
    os.makedirs(os.path.dirname(os.path.join(app, name)), exist_ok=True)
    shutil.copy(source, os.path.join(app, name))
for name in ("program", "output", "input_data"):
    os.makedirs(os.path.join(app, name), exist_ok=True)
os.chdir(os.path.join(app, "program"))
os.execvp(command[0], [word.replace("/app/", app + "/") for word in command])
"""
_IMPORTING = """
import importlib, os, runpy, sys
folder, (module, _, function), scripts = sys.argv[1], sys.argv[2].partition(":"), sys.argv[3:]
sys.path[0] = folder
if scripts:
    import rlsubmit_eval
if not callable(getattr(importlib.import_module(module), function)):
    raise TypeError(function + " cannot be called")
for script in scripts:
    runpy.run_path(os.path.join(folder, script), run_name="__main__")
"""


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    files: Mapping[str, str]
    """By their path below /app: where each lies, relative to the folder that the program was looked for in."""
    is_the_zip: bool = False
    """Whether the zip is the program, and is not handed to one."""

    def started(self, zip_folder: str, files_folder: str, engine: str) -> tuple[str, ...]:
        """The command that lays /app out and starts it. Without a container, a scratch folder stands for /app."""
        links = {"program" if self.is_the_zip else "ingested_program": zip_folder}
        copies = {name: f"{files_folder}/{source}" for name, source in self.files.items()}
        app = None if engine == "local" else "/app"
        return ("python", "-c", _LAYING_OUT, json.dumps([app, links, copies, self.command]))


def command_in(files: Mapping[str, bytes]) -> list[str]:
    """The one in a folder's metadata, with the worker's variables filled in. Raises ValueError if it cannot be read."""
    try:
        metadata = yaml.safe_load(next((files[name] for name in METADATA_FILES if name in files), b""))
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(" ".join(str(error).split())) from None
    command = metadata.get("command") if isinstance(metadata, dict) else None
    return _filled(shlex.split(str(command))) if command else []


def _filled(command: Sequence[str]) -> list[str]:
    words = list(command)
    for variable, path in _VARIABLES.items():
        words = [word.replace(variable, path) for word in words]
    return words


def paths_in(command: Sequence[str]) -> list[str]:
    """The words that may be paths in the program's folder."""
    paths = [
        PurePosixPath(word.removeprefix(f"{_PROGRAM}/")) for word in command if "\n" not in word and len(word) < 256
    ]
    return [str(path) for path in paths if path.name and not path.is_absolute() and ".." not in path.parts]


def importing(function: str, *scripts: str) -> Program:
    """What most ingestion programs begin with."""
    return Program(("python", "-c", _IMPORTING, "/app/ingested_program", function, *scripts), {})


def ingestion_program(command: Sequence[str], root: Path, in_the_zip: Collection[str] = ()) -> Program:
    """`command` starts it, or is the folder that holds it and its metadata. Its files are looked for in `root`."""
    inputs = {name: name for name in _files_in(root, INPUT_FOLDER)}
    if len(command) > 1 or not (root / command[0]).is_dir():
        files = {f"program/{name}": name for name in _named(_filled(command), root, in_the_zip)}
        return Program(_filled(command), files | inputs)
    folder = root / command[0]
    try:
        own = command_in({name: (folder / name).read_bytes() for name in METADATA_FILES if (folder / name).is_file()})
    except ValueError as error:
        raise UsageError(f"The metadata in {command[0]} cannot be read: {error}", "Correct it.") from None
    if not own:
        raise UsageError(f"{command[0]} has no metadata.yaml with a command.", "Give the command that starts it.")
    return Program(own, {f"program/{name}": f"{command[0]}/{name}" for name in _files_in(folder, ".")} | inputs)


def _files_in(root: Path, name: str) -> list[str]:
    paths = files_below(root / name) if (root / name).is_dir() else [root / name]
    return [path.relative_to(root).as_posix() for path in paths if path.is_file()]


def _named(command: Sequence[str], root: Path, in_the_zip: Collection[str]) -> Iterator[str]:
    """A script comes with its folder or, if it has none of its own, with the modules that it imports."""
    for name in paths_in(command):
        path = PurePosixPath(name)
        yield from _files_in(root, str(path.parent) if path.suffix in (".py", ".sh") and path.parent.name else name)
        if path.suffix == ".py" and not path.parent.name and (root / name).is_file():
            modules = gather(imports_of((root / name).read_bytes()), [root], whole_packages=True)
            names = (one.relative_to(root).as_posix() for one in modules.files)
            yield from (one for one in names if one not in in_the_zip)
