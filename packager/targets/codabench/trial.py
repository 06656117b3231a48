"""Tries a zip as a Codabench organiser's program would begin to: by importing from it, in another working folder."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from packager.archives.reading import Listing, unpack
from packager.engines.job import Job
from packager.proof.diagnosis import last_exception
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Outcome
from packager.settings import Settings
from packager.targets.archive.models import findings_of, models_in
from packager.targets.archive.platform_image import Platform, build_platform_image, files_in
from packager.text.phrases import listing as listed

NO_INGESTION = NotChecked("the contest's own ingestion program", "it was not run; give it as --command")
_IMPORTING = """
import importlib, os, runpy, sys, tempfile
folder, (module, _, function), scripts = os.path.abspath(sys.argv[1]), sys.argv[2].partition(":"), sys.argv[3:]
sys.path[0] = folder
os.chdir(tempfile.mkdtemp())
if scripts:
    import rlsubmit_eval
if not callable(getattr(importlib.import_module(module), function)):
    raise TypeError(function + " cannot be called")
for script in scripts:
    runpy.run_path(os.path.join(folder, script), run_name="__main__")
"""
_FROM_THE_PROGRAM = 'export PYTHONPATH="$PWD/ingested_program" && cd program && exec "$@"'
_USUAL_PACKAGES = ("numpy", "scipy", "torch", "jax", "gymnasium", "tensorflow", "onnxruntime", "pandas")


def importing_command(folder: str, function: str, *scripts: str) -> tuple[str, ...]:
    return ("python", "-c", _IMPORTING, folder, function, *scripts)


def named_by(command: Sequence[str]) -> list[str]:
    """The relative paths that a command may need. A script stands for its folder."""
    paths = [PurePosixPath(word) for word in command]
    paths = [path.parent if path.suffix in (".py", ".sh") and path.parent.name else path for path in paths]
    return [str(path) for path in paths if path.name and not path.is_absolute() and ".." not in path.parts]


def _copy_named(command: Sequence[str], program: Path) -> None:
    """From the current folder."""
    program.mkdir()
    (program / ".keep").touch()
    for name in filter(os.path.exists, named_by(command)):
        (program / name).parent.mkdir(parents=True, exist_ok=True)
        if os.path.isdir(name):
            shutil.copytree(name, program / name, dirs_exist_ok=True)
        else:
            shutil.copy(name, program / name)


def try_on_codabench(outcome: Outcome, listing: Listing, settings: Settings, scratch: Path) -> None:
    """For a zip that came without an entry, and so without an image or an environment."""
    folder, program = scratch / "ingested_program", scratch / "program"
    _copy_named(settings.evaluation.command, program)
    unpack(listing, folder)
    models = list(models_in(folder))
    outcome.add(*findings_of(models))
    if not outcome.ok:
        return
    usual = settings.having({"host.packages": dict.fromkeys(_USUAL_PACKAGES, "")})
    image = build_platform_image(outcome, Platform("/app"), usual, [folder, program], scratch)
    command = ("sh", "-c", _FROM_THE_PROGRAM, "sh", *settings.evaluation.command)
    if not settings.evaluation.command:
        command = importing_command(folder.name, str(settings.archive.function))
        outcome.add(NO_INGESTION)
    job = Job(1, settings.evaluation.timeout, files=files_in([folder, program], scratch))
    with outcome.step("smoke") as step:
        recording = image.play(job, None, lambda: outcome.progress("smoke"), command)
        done = "ran the command" if settings.evaluation.command else f"imported {settings.archive.function}"
        step.figure = f"{image.engine.name}: {done}"
    if recording.timed_out or recording.out_of_memory:
        rule = "timed-out" if recording.timed_out else "out-of-memory"
        outcome.add(Finding(rule, None, "The program did not end within the limits.", "Raise --timeout or --memory."))
    elif recording.exit_code:
        cause = last_exception(recording.log.tail()) or recording.log.last_lines(8)
        fix = "Mend that. Name a package that the organiser's image has with --package."
        outcome.add(
            Finding("agent-crashed", None, f"The program exited with code {recording.exit_code}.\n{cause}", fix)
        )
    why = f"no policy was played, so nothing shows that it uses {listed(model.name for model in models)}"
    outcome.add(NotChecked("the weights", why if models else "the archive has none of a known format"))
    outcome.add(NotChecked("the organiser's image", "each contest has its own"))
