"""The runs of the full image: the one that exports, a rehearsal without the framework, and a trace of the original."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from packager.engines.job import Job
from packager.entry.scaffold.training_python import lean_pins
from packager.images.packages import FRAMEWORKS
from packager.lean.export import Agreement, Export, Needs
from packager.play.events import Event, Files
from packager.play.recording import Recording
from packager.play.reference import STEPS, Reference, Untraceable, record_reference
from packager.play.trace import TraceEvents
from packager.proof.diagnosis import last_exception
from packager.results.errors import SubmissionError
from packager.results.findings import Finding
from packager.system.log import Log
from packager.system.paths import LOADER_FILE

OBSERVATIONS = 1000
_MOST_RUNS = 20
"""For a kit's script that plays only a few short episodes each time."""
_WITHOUT = "Pack it without --lean."


@dataclass(frozen=True)
class FullImage:
    play: Callable[[str, Job, object], Recording]
    """Takes a few words for the progress line, what to ask of the entry, and a listener for its events."""
    run: Callable[[Sequence[str], Mapping[str, Path], object], Log]
    """Takes one of the probe's programs with its arguments, the files for it, and a listener."""
    judge_ending: Callable[[Recording], list[Finding]]
    timeout: float


@dataclass
class _Exporting(Files):
    agreement: Agreement = field(default_factory=Agreement)

    def _on_compared(self, event: Event) -> None:
        self.agreement = msgspec.convert(event, Agreement)


@dataclass
class _Imports:
    names: set[str] = field(default_factory=set)
    early: set[str] = field(default_factory=set)
    """Imported before the loader was, where nothing could stop it."""
    refused: list[Event] = field(default_factory=list)
    found: Any = None

    def _on_imported(self, event: Event) -> None:
        (self.early if event.get("early") else self.names).add(event["name"])

    def _on_import_refused(self, event: Event) -> None:
        self.refused.append(event)

    def _on_distributions(self, event: Event) -> None:
        self.found = event["found"]


def unsupported(message: str, fix: str = _WITHOUT, path: str | None = None) -> SubmissionError:
    return SubmissionError(Finding("export-unsupported", path, message, fix))


def export_policy(image: FullImage, module: str, loader: Path) -> Export:
    """`module` is the probe's that exports, and `loader` takes the place of the entry's."""
    content, total = None, Agreement()
    for number in range(_MOST_RUNS):
        seen, seed = _Exporting(), number * OBSERVATIONS
        wanted = {"observations": OBSERVATIONS - total.observations}
        orders = {"seed": seed, "load_seed": 0, "modules": [module], "export": wanted}
        recording = image.play("exporting", Job(OBSERVATIONS, image.timeout, orders, files={LOADER_FILE: loader}), seen)
        slips = [Finding(rule, None, str(one["message"]), str(one["fix"])) for rule, one in recording.slips.items()]
        if findings := slips or ([] if recording.trace.is_complete else image.judge_ending(recording)):
            raise SubmissionError(*findings)
        if not (seen.files and seen.agreement.observations):
            fix = "Take each action from rlsubmit_eval.load_policy(), and in a `load` of your own from load_network()."
            raise unsupported("The entry played, but not by a policy or a network that it got from rlsubmit_eval.", fix)
        if content not in (None, seen.files["export"]):
            raise unsupported("Each run of the entry exports another network.")
        content, more = seen.files["export"], seen.agreement
        errors = (total.largest_error, more.largest_error)
        total = Agreement(total.observations + more.observations, total.near_ties + more.near_ties, max(errors))
        if total.observations >= OBSERVATIONS:
            return Export(content, total)
    fix = "Have it play rlsubmit_eval.episodes() episodes."
    raise unsupported(f"{_MOST_RUNS} runs gave {total.observations} observations, and {OBSERVATIONS} are needed.", fix)


def rehearse(image: FullImage, lean_files: Mapping[str, Path], find_import: Callable[[str], str]) -> Needs:
    """Plays the lean entry in the full image. `find_import` says where the entry's code imports a module."""
    seen, orders = _Imports(), {"modules": ["export.rehearsal"], "frameworks": list(FRAMEWORKS), "seed": 0}
    recording = image.play("without the framework", Job(2, image.timeout, orders, files=lean_files), seen)
    fix = "Move that import into code that only training runs. Or pack it without --lean."
    if early := sorted(seen.early & FRAMEWORKS.keys()):
        raise unsupported(
            f"The entry's own code imports {early[0]}, which a lean entry lacks.{find_import(early[0])}", fix
        )
    findings = image.judge_ending(recording)
    shown = "\n".join([*(finding.message for finding in findings), last_exception(recording.log.tail()) or ""])
    # A library may try an import and go on without it. The one to blame is the one whose error ended the entry.
    if findings and (refused := next((one for one in reversed(seen.refused) if one["text"] in shown), None)):
        name = refused["name"]
        where = refused["place"] or find_import(name)
        raise unsupported(f"The entry or its environment imports {name}, which a lean entry lacks.{where}", fix)
    if findings:
        raise SubmissionError(*(replace(one, message=f"Without its framework: {one.message}") for one in findings))
    python = ".".join(seen.found["python"].split(".")[:2])
    return Needs(python, lean_pins(seen.found, (seen.names | seen.early) - {"_distutils_hack", "pkg_resources"}))


def quantise(image: FullImage, export: Path) -> dict[str, bytes]:
    """In each precision that this image's ONNX Runtime can give."""
    seen = Files()
    log = image.run(["export.quantise", export.name], {export.name: export}, seen)
    if not seen.files:
        raise unsupported(f"ONNX Runtime could not quantise the export.\n{log.last_lines(3)}")
    return seen.files


def trace_original(image: FullImage, iteration: int) -> Reference | None:
    """As the training side's is recorded, and for want of one. None for an entry that cannot be traced."""
    runs: list[Recording] = []

    def play(orders: dict[str, object]) -> TraceEvents:
        runs.append(image.play("tracing the original", Job(STEPS, image.timeout, orders), None))
        return runs[-1].trace

    try:
        reference = record_reference(play, 0, by_trainer=False)
    except Untraceable:
        return None
    versions = runs[0].versions or {}
    return msgspec.structs.replace(reference, iteration=iteration, versions=versions, is_of_full_entry=True)
