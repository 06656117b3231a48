"""Tries a zip that came without an entry, and so without an image or an environment."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packager.archives.reading import Listing, unpack
from packager.engines.job import Job
from packager.play.recording import Recording
from packager.proof.diagnosis import last_exception
from packager.results.errors import UsageError
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Outcome
from packager.settings import Settings
from packager.system.paths import copy_into
from packager.targets.archive.models import findings_of, models_in
from packager.targets.archive.platform_image import Package, Platform, build_platform_image, files_in
from packager.targets.codabench.rules import own_command, remedy_for
from packager.targets.codabench.worker import DEFAULT_PYTHON, Program, importing, ingestion_program
from packager.text.phrases import listing as listed

NO_INGESTION = NotChecked("the contest's own ingestion program", "it was not run; give it as --command")
_USUAL_PACKAGES = {
    **{name: Package(name) for name in ("numpy", "scipy", "torch", "gymnasium", "tensorflow", "onnxruntime", "pandas")},
    "sklearn": Package("scikit-learn"),
    "yaml": Package("pyyaml"),
}


def _programs(listing: Listing, settings: Settings) -> dict[str, Program]:
    """Each by what the report says of it."""
    if settings.evaluation.command:
        return {"ran the command": ingestion_program(settings.evaluation.command, Path(), listing.sizes)}
    programs = {}
    if command := own_command(listing):
        programs["ran the command in its metadata"] = Program(command, {}, is_the_zip=True)
    if settings.archive.function:
        programs[f"imported {settings.archive.function}"] = importing(settings.archive.function)
    if not programs:
        message = "rlsubmit does not know what the organiser imports."
        raise UsageError(message, "Give --function MODULE:FUNCTION, or --command.")
    return programs


def try_on_codabench(outcome: Outcome, listing: Listing, settings: Settings, scratch: Path) -> None:
    programs, folders = _programs(listing, settings), [scratch / "zip", scratch / "kit"]
    unpack(listing, folders[0])
    copy_into(folders[1], {name: Path(source) for one in programs.values() for name, source in one.files.items()})
    models = list(models_in(folders[0]))
    outcome.add(*findings_of(models))
    if outcome.has_errors:
        return
    image = build_platform_image(outcome, Platform("/app", DEFAULT_PYTHON, _USUAL_PACKAGES), settings, folders, scratch)
    if not settings.evaluation.command:
        outcome.add(NO_INGESTION)
    for done, program in programs.items():
        job = Job(1, settings.evaluation.timeout, files=files_in(folders, scratch))
        copied = replace(program, files={name: name for name in program.files})
        with outcome.step("smoke") as step:
            recording = image.play(
                job, None, lambda: outcome.progress("smoke"), copied.started("zip", "kit", image.engine.name)
            )
            step.figure = f"{image.engine.name}: {done}"
        outcome.add(*_judge(recording, listing, settings))
    why = f"no policy was played, so nothing shows that it uses {listed(model.name for model in models)}"
    outcome.add(NotChecked("the weights", why if models else "the archive has none of a known format"))
    if not settings.image.base:
        why = f"Python {DEFAULT_PYTHON} stood in, as in Codabench's default; give the contest's own as --image"
        outcome.add(NotChecked("the organiser's image", why))


def _judge(recording: Recording, listing: Listing, settings: Settings) -> Iterator[Finding]:
    if recording.timed_out or recording.out_of_memory:
        rule = "timed-out" if recording.timed_out else "out-of-memory"
        yield Finding(rule, None, "The program did not end within the limits.", "Raise --timeout or --memory.")
    elif recording.exit_code:
        cause = last_exception(recording.log.tail()) or recording.log.last_lines(8)
        fix = "Mend that. Name a package that the organiser's image has with --package."
        if not settings.image.base:
            fix += f" This is Python {DEFAULT_PYTHON}, as in Codabench's default image."
            fix += " If the contest has another, give it as --image."
        message = f"The program exited with code {recording.exit_code}.\n{cause}"
        yield Finding("agent-crashed", None, message, remedy_for(cause, listing) or fix)
