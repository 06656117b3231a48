"""Starts the training interpreter once, where it cannot change the entrant's files, and gathers what it reports."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import psutil

from packager.engines.probe import write_probe
from packager.entry.project.private import private_files
from packager.entry.project.training_side import Observed, TrainingSide
from packager.entry.reference.cache import Look
from packager.play.events import Event, EventStream
from packager.play.reference import STEPS
from packager.play.trace import TraceEvents
from packager.proof.diagnosis import ADD_MAIN_GUARD, last_exception
from packager.results.errors import SubmissionError, UsageError
from packager.results.findings import Finding
from packager.system.cache import BYTECODE
from packager.system.interrupts import uninterrupted
from packager.system.log import Log
from packager.system.parallel import Tick, in_background
from packager.system.paths import write_atomically
from packager.system.protection import available_protection, protected
from packager.text.decoding import MAX_TEXT_BYTES
from packager.text.secrets import hide_from_now_on

SCRIPT_FILE = "rlsubmit_reference.py"
SCRIPT = """import rlsubmit_eval
from _rlsubmit.probe.training_side.reference import play_reference

if __name__ == "__main__":
    play_reference()
"""
TRAINING_ON_IMPORT = "training-on-import"

# Training may still be running, and must keep its GPU.
_VARIABLES = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu", "PYTHONDONTWRITEBYTECODE": "1"}
_REFUSED_WRITE = re.compile(r"Permission denied|Operation not permitted|Read-only file system|cannot be opened")
_OTHER_INTERPRETER = "Mend that, or give --python the interpreter that you trained with. Or pack with --no-reference."


@dataclass
class Played:
    trace: TraceEvents = field(default_factory=TraceEvents)
    versions: dict[str, str] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)
    libraries: list[str] = field(default_factory=list)
    own_packages: dict[str, str] = field(default_factory=dict)
    looks: dict[Look, bool] = field(default_factory=dict)
    """With whether it was by a relative path."""
    training_script: Event | None = None
    exit_code: int | None = None
    """None if it was stopped."""
    has_timed_out: bool = False
    log: Log | None = None

    def _on_installed(self, event: Event) -> None:
        self.versions = event["versions"]

    def _on_looked(self, event: Event) -> None:
        self.looks.setdefault(Look(event["kind"], event["name"]), event["is_relative"])

    def _on_modules(self, event: Event) -> None:
        self.modules, self.libraries = self.modules | event["modules"], event["libraries"]
        self.own_packages = event["own_packages"]
        self.looks |= {Look("packages", folder): False for folder in event["package_folders"]}
        self.looks |= {Look("read", path): False for path in event["modules"].values()}

    def _on_training_on_import(self, event: Event) -> None:
        self.training_script = event

    @property
    def files(self) -> dict[str, bool]:
        """The data that it read."""
        read = {look.name: how for look, how in sorted(self.looks.items()) if look.kind == "read"}
        return {path: how for path, how in read.items() if os.path.isfile(path) and path not in self.modules.values()}

    def observed(self, scratch: Path) -> Observed:
        modules = {name: path for name, path in self.modules.items() if not Path(path).is_relative_to(scratch)}
        files = {path: how for path, how in self.files.items() if not Path(path).is_relative_to(scratch)}
        return Observed(modules, files, self.libraries, own_packages=self.own_packages)


@dataclass(frozen=True)
class Program:
    """Something to start on the training side."""

    side: TrainingSide
    command: Sequence[str]
    scratch: Path
    """The only folder in which its writes last."""
    timeout: float
    variables: Mapping[str, str] = field(default_factory=dict)

    def run(
        self, orders: dict[str, Any], listener: object = None, until: Callable[[Played], bool | None] | None = None
    ) -> Played:
        folder, played = Path(tempfile.mkdtemp(dir=self.scratch)), Played()
        (folder / "job.json").write_text(json.dumps(orders))
        (folder / "evidence").touch()
        working, events = list(map(Path, orders["project_folders"])), EventStream([played, played.trace, listener])
        with (
            (folder / "output").open("wb") as output,
            (folder / "evidence").open("rb") as evidence,
            protected(self.command, writable=[self.scratch, *filter(None, [self._bytecode])], working=working) as words,
            self._started(words, folder, output) as process,
        ):
            deadline = time.monotonic() + self.timeout
            while played.exit_code is None and not (played.has_timed_out or (until and until(played))):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    played.exit_code = process.wait(0.05)
                events.feed(evidence.read())
                played.has_timed_out = played.exit_code is None and time.monotonic() > deadline
        _hide_what_it_read(played.observed(self.scratch), self.side)
        played.log = _as_log(folder / "output")
        return played

    @cached_property
    def _bytecode(self) -> Path | None:
        """Our folder for it, if her packages have none. uv installs them so, and each import then takes twice as long.

        Python would ignore the bytecode that they do have, so other environments go without.
        """
        packages = Path(str(self.side.python)).parent.parent.glob(
            "lib/python3.[891]*/site-packages/numpy"
        )  # From 3.8 on.
        if all((numpy / "__pycache__").exists() for numpy in packages):
            return None
        return BYTECODE.put(self.side.python, lambda folder: None, lambda folder: True)

    @contextlib.contextmanager
    def _started(self, words: list[str], folder: Path, output: BinaryIO) -> Iterator[subprocess.Popen[bytes]]:
        """It ends with the block, and so do its children."""
        variables = {**training_variables(), **self.variables, "TMPDIR": str(folder)}
        variables |= {"RLSUBMIT_PROBE": str(write_probe(folder)), "RLSUBMIT_EPISODES": str(STEPS)}
        variables |= {"RLSUBMIT_EVIDENCE": str(folder / "evidence"), "RLSUBMIT_JOB": str(folder / "job.json")}
        if self._bytecode:
            variables |= {"PYTHONPYCACHEPREFIX": str(self._bytecode), "PYTHONDONTWRITEBYTECODE": ""}
        try:
            process = subprocess.Popen(
                words, cwd=self.side.folder, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        except OSError as error:
            raise UsageError(f"{self.command[0]} cannot be started: {error.strerror}.", _OTHER_INTERPRETER) from None
        try:
            yield process
        finally:
            with uninterrupted():
                _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with contextlib.suppress(psutil.Error):
            for one in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
                with contextlib.suppress(psutil.Error):
                    one.kill()
    process.wait()


def training_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("RLSUBMIT_")} | _VARIABLES


def _script(side: TrainingSide, scratch: Path, timeout: float) -> Program:
    return Program(side, [str(side.python), str(scratch / SCRIPT_FILE)], scratch, timeout)


@contextlib.contextmanager
def waiting_training_side(
    side: TrainingSide, scratch: Path, timeout: float, orders: dict[str, Any]
) -> Iterator[Callable[[dict[str, Any]], Played]]:
    """Starts a process that imports the trainer and waits. Yields a function that gives it the rest of its orders."""
    rest, seconds = scratch / "later-orders.json", 2 * timeout

    def run(tick: Tick) -> Played:
        waiting = orders | {"later": {"path": str(rest), "seconds": seconds}}
        return _script(side, scratch, seconds).run(waiting, until=lambda _: tick())

    with in_background(run) as result:

        def play(later: dict[str, Any]) -> Played:
            write_atomically(rest, json.dumps(later).encode())
            return result()

        yield play


def play_training_side(
    side: TrainingSide, scratch: Path, timeout: float, orders: dict[str, Any], supply: Callable[[Played], bool]
) -> Played:
    """`scratch` holds the script. `supply` says whether it has put a file there that a play asked for in vain."""
    started = time.time()
    played = _script(side, scratch, timeout).run(orders)
    if played.training_script and _was_saved_by_training(played.training_script, started):
        return play_training_side(side, scratch, timeout, orders | {"run_files": []}, supply)
    if played.training_script:
        raise SubmissionError(_training_on_import(played.training_script))
    if supply(played):
        return play_training_side(side, scratch, timeout, orders, supply)
    if played.has_timed_out or played.exit_code:
        raise failure_of(played, "The training side", timeout, _OTHER_INTERPRETER)
    return played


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


def failure_of(played: Played, who: str, timeout: float, fix: str) -> UsageError:
    log = played.log
    assert log
    if played.has_timed_out:
        return UsageError(f"{who} was still running after {timeout:g} s.\nIts log: {log.path}", "Raise --timeout.")
    cause = last_exception(log.tail()) or log.last_lines(5)
    if _REFUSED_WRITE.search(cause) and "cannot be started" not in cause:
        fix = "rlsubmit keeps your code from changing files. If that line writes one, have it write under "
        fix += f"tempfile.gettempdir(), or only in training. {ADD_MAIN_GUARD}"
    return UsageError(f"{who} exited with code {played.exit_code}.\n{cause}\nIts log: {log.path}", fix)
