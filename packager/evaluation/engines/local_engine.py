"""Runs the entry point in a cached virtual environment, where no Docker engine answers."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from packager.evaluation.engines.virtualenv import OWN_VERSION, ensure_environment, find_python
from packager.evaluation.image.recipe import recipe_for
from packager.evaluation.log import Log
from packager.evaluation.recording import Recording
from packager.repo.snapshot import Snapshot
from packager.results.errors import MachineError, UsageError
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome
from packager.settings import Settings
from packager.system.interrupts import uninterrupted

# -I keeps the entry's own modules from being imported in place of ours, and so drops our own path too.
_OWN_PATH = str(Path(__file__).parents[3])
_WATCH = f"import sys; sys.path.append({_OWN_PATH!r}); import packager.evaluation.engines.watch_tree as w"


class LocalEngine:
    name = "local"

    def __init__(self, settings: Settings) -> None:
        if os.name == "nt":
            raise MachineError("The local engine cannot start a shell script on Windows.", "Use Docker Desktop or WSL.")
        if settings.environment_image:
            raise UsageError("environment.image needs Docker.", "Use --engine docker, or environment.command alone.")
        self.settings = settings
        self.tree = Path()
        self.variables: dict[str, str] = {}

    def prepare(self, outcome: Outcome, snapshot: Snapshot, tree: Path) -> None:
        recipe = recipe_for(tree, self.settings)
        if recipe.source in ("environment.yml", "Pipfile"):
            raise MachineError(f"The local engine cannot install {recipe.source}.", "Start Docker.")
        python = find_python(recipe.python or OWN_VERSION)
        if python is None:
            outcome.add(NotChecked(f"Python {recipe.python}", f"it is not installed here, so {OWN_VERSION} stood in"))
        with outcome.step("install") as step:
            salt = str(snapshot.commit) if recipe.needs_tree and recipe.source else ""
            folder, cached = ensure_environment(python or sys.executable, tree, salt, outcome.progress)
            step.figure = f"no image was built; {'cached' if cached else 'new'} virtual environment"
        why = "no image was built, so the Dockerfile, system libraries and the lack of a network are untested"
        outcome.add(NotChecked("the image", why))
        self.tree, home = tree, tree.parent / "home"
        home.mkdir()
        # Nothing of the user's shell comes along: the evaluator has none of it either.
        path = os.pathsep.join([str(folder / "bin"), "/usr/local/bin", "/usr/bin", "/bin"])
        self.variables = {"PATH": path, "HOME": str(home), "TMPDIR": str(home), "LANG": "C.UTF-8"}

    def play(self, outcome: Outcome, recording: Recording, tick: Callable[[], None]) -> None:
        settings = self.settings
        command = [sys.executable, "-I", "-c", f"{_WATCH}; sys.exit(w.main())"]
        variables = recording.variables(str(self.tree.parent / "evidence"))
        with contextlib.ExitStack() as stack:
            job = recording.job([f"./{settings.entrypoint}"])
            agent = stack.enter_context(self._started([*command, job], variables, recording.feed, recording.log.write))
            recording.start()
            environment, log = None, stack.enter_context(Log("environment")) if settings.has_environment else None
            while agent.poll() is None and not recording.should_stop():
                if log and environment is None and recording.environment_may_start():
                    try:
                        words, own = list(settings.environment_command), dict(settings.environment_variables)
                        environment = stack.enter_context(self._started(words, own, log.write, log.write))
                    except OSError as error:
                        recording.environment_failure = f"It did not start: {error}"
                elif log and environment and environment.poll():
                    recording.environment_ended(environment.returncode, log)
                tick()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    agent.wait(0.05)
            code = agent.poll()
        if code is not None and recording.exit_code is None:
            recording.exit_code = code or 1

    @contextlib.contextmanager
    def _started(
        self, command: list[str], variables: dict[str, str], out: Callable[[bytes], None], err: Callable[[bytes], None]
    ) -> Iterator[subprocess.Popen[bytes]]:
        process = subprocess.Popen(
            command,
            cwd=self.tree,
            env=self.variables | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        pumps = [
            threading.Thread(target=_pump, args=pair, daemon=True)
            for pair in ((process.stdout, out), (process.stderr, err))
        ]
        try:
            for pump in pumps:
                pump.start()
            yield process
        finally:
            with uninterrupted():
                for number in (signal.SIGTERM, signal.SIGKILL):
                    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                        os.killpg(process.pid, number)
                        process.wait(5)
                for pump in pumps:
                    pump.join(2)

    def shell(self) -> int:
        variables = {"TERM": os.environ.get("TERM", "dumb"), **self.variables, **self.settings.variables}
        return subprocess.run(["/bin/sh"], cwd=self.tree, env=variables, check=False).returncode


def _pump(stream: IO[bytes], sink: Callable[[bytes], None]) -> None:
    with stream:
        while data := stream.read(2**16):
            sink(data)
