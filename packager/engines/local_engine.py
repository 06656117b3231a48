"""Runs the entry point in a cached virtual environment, where no Docker engine answers."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import psutil

from packager.engines.job import Job
from packager.engines.model import Build, Ending, Output, Program, Running
from packager.engines.probe import write_probe
from packager.engines.virtualenv import OWN_VERSION, ensure_environment, find_python
from packager.images.packages import pins_file
from packager.images.recipe import recipe_for
from packager.images.wheels import wheels_for
from packager.repo.snapshot import Snapshot
from packager.results.errors import MachineError, UsageError
from packager.results.findings import NotChecked
from packager.settings import Settings
from packager.system.interrupts import uninterrupted
from packager.system.paths import copy_into, own_program
from packager.system.protection import protected

_SUPERVISOR = own_program("packager.engines.watch_tree")
_A_DAY = 86400


class LocalEngine:
    name = "local"
    build_step = "install"

    def __init__(self, settings: Settings) -> None:
        if os.name == "nt":
            raise MachineError("The local engine cannot start a shell script on Windows.", "Use Docker Desktop or WSL.")
        if settings.environment.image:
            raise UsageError("environment.image needs Docker.", "Use --engine docker, or environment.command alone.")
        self.settings = settings

    def build(self, snapshot: Snapshot, tree: Path, progress: Callable[[str], None]) -> Build:
        recipe, gaps = recipe_for(tree, self.settings), []
        for source in ("environment.yml", "Pipfile"):
            if source == recipe.source or (pins_file(tree) and source in recipe.dockerfile):
                raise MachineError(f"The local engine cannot install {source}.", "Start Docker.")
        python = find_python(recipe.python or OWN_VERSION)
        if python is None:
            gaps.append(NotChecked(f"Python {recipe.python}", f"it is not installed here, so {OWN_VERSION} stood in"))
        wheels = wheels_for(tree, recipe, self.settings)
        folder, cached = ensure_environment(python or sys.executable, tree, wheels, progress)
        why = "no image was built, so the Dockerfile, system libraries and the lack of a network are untested, "
        why += "and the entry could read this machine's files"
        gaps.append(NotChecked("the image", why))
        summary = f"no image was built; {'cached' if cached else 'new'} virtual environment"
        return Build(
            tree, str(folder), summary, tuple(gaps), identity=f"{folder} {(folder / 'pyvenv.cfg').stat().st_mtime_ns}"
        )

    def limits_not_enforced(self) -> list[NotChecked]:
        return []

    @contextlib.contextmanager
    def start_entry(
        self, build: Build, settings: Settings, job: Job, events: Output, output: Output
    ) -> Iterator[Running]:
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir=build.tree.parent))
            for name, content in job.own_files().items():
                Path(folder, name).write_bytes(content)
            for path in (build.tree / name for name in job.files):
                if path.exists():
                    stack.callback(path.rename(Path(folder, uuid.uuid4().hex)).replace, path)
                else:
                    stack.callback(path.unlink, missing_ok=True)
            copy_into(build.tree, job.files)
            command = [*_SUPERVISOR, job.for_supervisor(settings, [], ".", folder)]
            yield stack.enter_context(
                _started(build, command, job.variables(settings, folder, build.tree), events, output)
            )

    def start_environment(
        self, build: Build, entry: Running, output: Output
    ) -> contextlib.AbstractContextManager[Running]:
        environment = self.settings.environment
        return _started(build, list(environment.command), environment.variables, output, output)

    @contextlib.contextmanager
    def start(self, program: Program, seat: str | None = None) -> Iterator[Running]:
        kills = threading.Event()

        def watch(events: bytes) -> None:
            if re.search(rb'"kills": [1-9]', events):
                kills.set()

        with tempfile.TemporaryDirectory(prefix="rlsubmit-") as folder:
            copy_into(Path(folder), program.files)
            settings = self.settings.having(
                {"evaluation.command": ("python", str(write_probe(Path(folder))), *program.arguments)}
            )
            job = Job(1, _A_DAY).for_supervisor(settings, [], folder if program.files else ".", folder)
            variables = {"PYTHONUNBUFFERED": "1", **settings.evaluation.variables, "RLSUBMIT_SEAT": seat or folder}
            shared = [Path(folder), Path(seat or folder)]  # A socket cannot be reached through an overlay.

            def give(name: str, content: bytes) -> None:
                Path(folder, name).write_bytes(content)

            def stop() -> Ending:
                return replace(running.stop(), is_out_of_memory=kills.is_set())

            for name, content in program.given.items():
                give(name, content)
            with _started(program.build, [*_SUPERVISOR, job], variables, watch, program.output, shared) as running:
                yield replace(running, stop=stop, seat=folder, give=give)

    def memory(self) -> int:
        return psutil.virtual_memory().total

    def neighbour(self) -> None:
        """Two runs would share this machine's ports."""

    def discard(self, build: Build) -> None:
        pass  # The environment holds only packages.

    def shell(self, build: Build) -> int:
        variables = {"TERM": os.environ.get("TERM", "dumb"), **_variables(build), **self.settings.evaluation.variables}
        with protected(["/bin/sh"], writable=_own_folders(build)) as command:
            return subprocess.run(command, cwd=build.tree, env=variables, check=False).returncode


def _own_folders(build: Build) -> list[Path]:
    """The exported commit with its home folder, and the virtual environment, where Python keeps its bytecode."""
    return [build.tree.parent, Path(build.location)]


def _variables(build: Build) -> dict[str, str]:
    """Nothing of the user's shell comes along: the evaluator has none of it either."""
    home = build.tree.parent / "home"
    home.mkdir(exist_ok=True)
    path = os.pathsep.join([os.path.join(build.location, "bin"), "/usr/local/bin", "/usr/bin", "/bin"])
    return {"PATH": path, "HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8"}


@contextlib.contextmanager
def _started(
    build: Build,
    command: list[str],
    variables: Mapping[str, str],
    out: Output,
    err: Output,
    scratch: Sequence[Path] = (),
) -> Iterator[Running]:
    with protected(command, writable=[*_own_folders(build), *scratch]) as protected_command:
        process = subprocess.Popen(
            protected_command,
            cwd=build.tree,
            env={**_variables(build), **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
            umask=0o022,
        )
        running = _relayed(process, out, err)
        try:
            yield running
        finally:
            running.stop()


def _relayed(process: subprocess.Popen[bytes], out: Output, err: Output) -> Running:
    """Passes the output on. Stopping it also ends its children."""
    pumps = [
        threading.Thread(target=_pump, args=pair, daemon=True)
        for pair in ((process.stdout, out), (process.stderr, err))
    ]
    for pump in pumps:
        pump.start()

    def exit_code(seconds: float) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(seconds)
        return None

    @functools.cache
    def stop() -> Ending:
        with uninterrupted():
            was_running = process.poll() is None
            for number in (signal.SIGTERM, signal.SIGKILL):
                with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    process.wait(5)
            for pump in pumps:
                pump.join(2)
        return Ending(process.returncode, False, was_running)

    return Running(exit_code, stop)


def _pump(stream: IO[bytes], sink: Output) -> None:
    with stream:
        while data := stream.read(2**16):
            sink(data)
