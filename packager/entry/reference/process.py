"""Starts the training interpreter once, where it cannot change the entrant's files, and gathers what it reports."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packager.engines.probe import write_probe
from packager.entry.project.private import private_files
from packager.entry.project.training_side import Observed, TrainingSide
from packager.play.events import Event, EventStream
from packager.play.trace import TraceEvents
from packager.proof.diagnosis import ADD_MAIN_GUARD, last_exception
from packager.results.errors import SubmissionError, UsageError
from packager.results.findings import Finding
from packager.system.log import Log
from packager.system.protection import available_protection, protected
from packager.text.decoding import MAX_TEXT_BYTES
from packager.text.secrets import hide_from_now_on

SCRIPT_FILE = "rlsubmit_reference.py"
SCRIPT = """import rlsubmit_eval
from _rlsubmit.probe.reference import play_reference

if __name__ == "__main__":
    play_reference()
"""
TRAINING_ON_IMPORT = "training-on-import"

_MOST_EPISODES = 10
# Training may still be running, and must keep its GPU.
_VARIABLES = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu", "PYTHONDONTWRITEBYTECODE": "1"}
_REFUSED_WRITE = re.compile(r"Permission denied|Operation not permitted|Read-only file system|cannot be opened")
_OTHER_INTERPRETER = "Give the interpreter that you trained with to --python, or pack with --no-reference."


@dataclass
class Played:
    trace: TraceEvents = field(default_factory=TraceEvents)
    versions: dict[str, str] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)
    files: dict[str, bool] = field(default_factory=dict)
    libraries: list[str] = field(default_factory=list)
    package_folders: list[str] = field(default_factory=list)
    training_script: Event | None = None

    def _on_installed(self, event: Event) -> None:
        self.versions = event["versions"]

    def _on_sources(self, event: Event) -> None:
        self.modules, self.files, self.libraries = event["modules"], event["files"], event["libraries"]
        self.package_folders = event["package_folders"]

    def _on_training_on_import(self, event: Event) -> None:
        self.training_script = event

    def observed(self, scratch: Path) -> Observed:
        modules = {name: path for name, path in self.modules.items() if not Path(path).is_relative_to(scratch)}
        files = {path: how for path, how in self.files.items() if not Path(path).is_relative_to(scratch)}
        return Observed(modules, files, self.libraries)


def play_training_side(side: TrainingSide, scratch: Path, timeout: float, orders: dict[str, Any]) -> Played:
    """`scratch` holds the script, and is the only folder in which its writes last."""
    folder, started = Path(tempfile.mkdtemp(dir=scratch)), time.time()
    project_folders = list(map(Path, orders["project_folders"]))
    (folder / "job.json").write_text(json.dumps(orders))
    (folder / "evidence").touch()
    with (
        (folder / "output").open("wb") as output,
        protected([str(side.python), str(scratch / SCRIPT_FILE)], writable=[scratch], working=project_folders) as words,
    ):
        try:
            code = subprocess.call(
                words,
                cwd=side.folder,
                env=_variables(folder),
                timeout=timeout,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            raise UsageError(f"{side.python} cannot be started: {error.strerror}.", _OTHER_INTERPRETER) from None
        except subprocess.TimeoutExpired:
            code = None

    played = Played()
    EventStream([played, played.trace]).feed((folder / "evidence").read_bytes())
    _hide_what_it_read(played.observed(scratch), side)
    log = _as_log(folder / "output")
    if played.training_script and _was_saved_by_training(played.training_script, started):
        return play_training_side(side, scratch, timeout, orders | {"run_files": []})
    if played.training_script:
        raise SubmissionError(_training_on_import(played.training_script))
    if code is None:
        message = f"The training side was still playing after {timeout:g} s.\nIts log: {log.path}"
        raise UsageError(message, "Raise --timeout.")
    if code:
        raise _failure(code, log)
    return played


def _variables(folder: Path) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if not name.startswith("RLSUBMIT_")}
    variables |= {**_VARIABLES, "TMPDIR": str(folder), "RLSUBMIT_EPISODES": str(_MOST_EPISODES)}
    variables["RLSUBMIT_PROBE"] = str(write_probe(folder))
    return variables | {"RLSUBMIT_EVIDENCE": str(folder / "evidence"), "RLSUBMIT_JOB": str(folder / "job.json")}


def _hide_what_it_read(observed: Observed, side: TrainingSide) -> None:
    """Her code may print a password from a private file, as in an exception's message."""
    paths = (Path(name) for name in (*observed.files, *observed.modules.values()))
    small = {str(path): path for path in paths if path.is_file() and path.stat().st_size <= MAX_TEXT_BYTES}
    for name in private_files(small, TrainingSide(folder=side.folder)):
        hide_from_now_on(small[name].read_bytes(), small[name].name)


def _as_log(output: Path) -> Log:
    with Log("reference") as log, output.open("rb") as file:
        while chunk := file.read(2**16):
            log.write(chunk)
    return log


def _was_saved_by_training(event: Event, since: float) -> bool:
    """Training may go on meanwhile. Its writes reach the real file, and those of protected code do not."""
    saved = event["saved"]
    return bool(saved and available_protection()) and (not os.path.exists(saved) or os.path.getmtime(saved) > since)


def _training_on_import(event: Event) -> Finding:
    path = Path(event["path"])
    message = f"{path.name} looks like a training script: when it is imported, it {event['what']}. "
    message += "The evaluator would run that code too."
    message += " Your files were not changed." if available_protection() else ""
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return Finding(TRAINING_ON_IMPORT, str(shown), message, ADD_MAIN_GUARD, line=event["line"])


def _failure(code: int, log: Log) -> UsageError:
    cause, fix = last_exception(log.tail()) or log.last_lines(5), _OTHER_INTERPRETER
    if _REFUSED_WRITE.search(cause) and "cannot be started" not in cause:
        fix = "rlsubmit keeps your code from changing files. If that line writes one, have it write under "
        fix += f"tempfile.gettempdir(), or only in training. {ADD_MAIN_GUARD}"
    return UsageError(f"The training side exited with code {code}.\n{cause}\nIts log: {log.path}", fix)
