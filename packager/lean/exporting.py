"""The step that `export` and `pack --lean` share: from a full candidate to its export."""

from __future__ import annotations

import hashlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import msgspec

from packager.checkpoint.folder import DiskFolder, copy_files
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest, packed_files
from packager.checkpoint.shrunk import origin_of
from packager.engines.job import Job
from packager.engines.model import Engine, Program
from packager.entry.staging import Stripped
from packager.images.packages import EXPORT_FILE as CONVERTERS_FILE
from packager.images.recipe import recipe_for
from packager.lean import export as model
from packager.lean import runs
from packager.lean.export import Export
from packager.lean.image import with_converters
from packager.play.events import EventStream
from packager.play.loader import is_untouched_loader, loader_source
from packager.play.recording import Recording
from packager.proof.entry_player import EntryPlayer
from packager.proof.judges.ending import judge_ending
from packager.proof.trial import Trial
from packager.proof.trying import built
from packager.proof.weights import committed_weights
from packager.repo.candidate import Candidate
from packager.repo.index import index_entries
from packager.repo.snapshot import Snapshot, take_snapshot
from packager.results.figures import ExportFigures
from packager.results.findings import Finding
from packager.results.outcome import Outcome, Step
from packager.rules.submission import Submission
from packager.settings import SETTINGS_FILE, Settings
from packager.system.log import Log
from packager.system.paths import LOADER_FILE, join, read_if_present
from packager.system.python_imports import libraries_in
from packager.text.phrases import count
from packager.text.sizes import format_size
from packager.trainers import lean, trainer_of
from packager.trainers.model import Exporter

_ONNX = "onnx!=1.19.0"
"""That release needs a newer ml-dtypes than it asks for."""
_QUANTISERS = ("sympy", 'onnx-ir; python_version >= "3.10"')
_NOT_PLAYED = (SETTINGS_FILE, ".gitattributes", ".gitignore")
_HOW_IT_IS_TRIED = {
    *(f"evaluation.{name}" for name in ("episodes", "seed", "min_return", "timeout", "cpus", "memory", "engine")),
    *("submission.lean", "submission.shrink", "submission.remote", "image.wheels", "image.build_network", "rules"),
    *("archive.opponent", "archive.max_steps"),
}
"""Settings that make no difference to an export."""


def exporter_for(stripped: Stripped, root: Path) -> Exporter:
    exporter, loader = trainer_of(stripped.manifest.format).exporter, read_if_present(root / LOADER_FILE)
    if exporter is None:
        raise runs.unsupported(f"A {stripped.manifest.format} checkpoint cannot be exported.")
    if len(stripped.paths) > 1:
        raise runs.unsupported("An ensemble cannot be exported.")
    if loader and not is_untouched_loader(loader):
        raise runs.unsupported(
            f"{LOADER_FILE} was edited, and the export would not have your changes.", "Delete it.", LOADER_FILE
        )
    return exporter


def export_step(
    outcome: Outcome,
    full: Candidate,
    stripped: Stripped,
    settings: Settings,
    engine: Engine,
    stand_in_game: Callable[[Path, int], Mapping[str, Any]],
    *,
    for_entry: bool,
    traced: bool,
) -> Export:
    """`full` is a candidate that will never be published.

    With `for_entry` the export's needs are learned too, and with `traced` how the full entry plays.
    `stand_in_game` takes a scratch folder and a number of observations, and gives orders for each run of the entry.
    """
    started, scratch = time.monotonic(), stripped.folder.parent / "export"
    exporter = exporter_for(stripped, full.repository.root)
    # The run that exports plays the original and the export side by side, so its loader has both parts.
    both = loader_source([trainer_of(stripped.manifest.format).loader, lean.TRAINER.loader], settings.archive.game)
    files = {path: entry for path, entry in index_entries(full.side).items() if path not in _NOT_PLAYED}
    settings = settings.having({"checkpoint.paths": stripped.paths})
    shaping = {name: value for name, value in settings.values().items() if name not in _HOW_IT_IS_TRIED}
    key = (files, both, engine.name, shaping)
    export = model.cached(key)
    was_cached = export is not None
    is_shrunk = for_entry and settings.submission.shrink != "none"
    lacks_more = export and ((traced and not export.reference) or (is_shrunk and not export.quantised))
    if export is None or (for_entry and not export.needs) or lacks_more:
        scratch.mkdir()
        game = stand_in_game(scratch, runs.OBSERVATIONS)
        with _full_image(outcome, full, stripped, settings, engine, exporter, game) as (image, snapshot):
            export = export or runs.export_policy(image, exporter.module, _saved(scratch / "exporting.py", both))
            if for_entry and not export.needs:
                folder = lean_checkpoint(stripped, export, scratch / "rehearsal").folder
                lean_files = {join(stripped.placement.folder, path.name): path for path in folder.iterdir()}
                lean_loader = loader_source([lean.TRAINER.loader], settings.archive.game)
                lean_files[LOADER_FILE] = _saved(scratch / "lean.py", lean_loader)
                export.needs = runs.rehearse(image, lean_files, lambda module: _find_import(snapshot, module))
            if traced and not export.reference:
                export.reference = runs.trace_original(image, stripped.manifest.iteration)
            if is_shrunk and not export.quantised:
                export.quantised = runs.quantise(image, _saved(scratch / lean.EXPORT_FILE, export.content))
        model.keep(key, export)
    _show(outcome, export, time.monotonic() - started, was_cached=was_cached)
    return export


def _saved(path: Path, content: str | bytes) -> Path:
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@contextmanager
def _full_image(
    outcome: Outcome,
    full: Candidate,
    stripped: Stripped,
    settings: Settings,
    engine: Engine,
    exporter: Exporter,
    game: Mapping[str, Any],
) -> Iterator[tuple[runs.FullImage, Snapshot]]:
    root = full.repository.root
    dockerfile = full.content("Dockerfile") or recipe_for(root, settings).dockerfile.encode()
    converters = [_ONNX, "onnxruntime", *exporter.packages.get(stripped.manifest.format, ())]
    converters += _QUANTISERS if settings.submission.shrink != "none" else []
    full.put("Dockerfile", with_converters(dockerfile.decode(errors="replace")).encode())
    full.put(CONVERTERS_FILE, "\n".join(converters).encode())
    submission = Submission(take_snapshot(full.repository, full.commit("Export\n")), settings)
    weights = committed_weights(submission)
    # What is found of this image is of no account to the entry, unless it stops the export.
    own = Outcome(outcome.command, grades=settings.rules, progress=lambda text: outcome.progress(f"export: {text}"))
    with built(own, submission, engine, stripped.folder.parent) as build:

        def play(purpose: str, job: Job, listener: object) -> Recording:
            modules = [*game.get("modules", ()), *cast(list[str], job.orders.get("modules", []))]
            job = replace(job, orders={**game, **job.orders, "modules": modules})
            return Recording(settings, job, listener).play(engine, build, lambda: own.progress(purpose))

        def judge(recording: Recording) -> list[Finding]:
            # In the rehearsal, the weights that are restored are not the commit's.
            player = EntryPlayer(recording, lambda purpose, job: play(purpose, job, None))
            trial = Trial(recording, weights, submission.snapshot, build.tree, player, player.run)
            is_rehearsal = "frameworks" in recording.job.orders and recording.episodes
            return [one for one in judge_ending(trial) if not (is_rehearsal and one.rule == "agent-not-restored")]

        def run(arguments: Sequence[str], files: Mapping[str, Path], listener: object) -> Log:
            with Log("export") as log:
                output = EventStream([listener], log.write).feed
                with engine.start(Program(build, arguments, output, files)) as running:
                    running.wait_for(threading.Event(), settings.evaluation.timeout, lambda: own.progress("shrinking"))
                    running.stop()
            return log

        yield runs.FullImage(play, run, judge, settings.evaluation.timeout), submission.snapshot


def _find_import(snapshot: Snapshot, module: str) -> str:
    for path, source in snapshot.code(sorted(snapshot.entries, key=lambda path: (path != "run.py", path.count("/")))):
        if line := libraries_in(source, [module]).get(module):
            return f"\nOne such import is at {path}, line {line}."
    return ""


def _show(outcome: Outcome, export: Export, seconds: float, *, was_cached: bool) -> None:
    agreement, size = export.agreement, len(export.content)
    digest = hashlib.sha256(export.content).hexdigest()
    outcome.figures.export = ExportFigures(size, digest, **msgspec.structs.asdict(agreement), cached=was_cached)
    figure = (
        f"{format_size(size)}, within {agreement.largest_error:.1g} on {count(agreement.observations, 'observation')}"
    )
    if agreement.near_ties:
        figure += f", {count(agreement.near_ties, 'near tie')}"
    outcome.steps.append(Step("export", figure, seconds))


def lean_checkpoint(stripped: Stripped, export: Export, folder: Path, precision: str | None = None) -> Stripped:
    """Writes the export into the new `folder`, with a manifest that ties it to the weights that it came from."""
    source = stripped.manifest
    folder.mkdir()
    (folder / lean.EXPORT_FILE).write_bytes(export.quantised[precision] if precision else export.content)
    copy_files(DiskFolder(stripped.folder), (*source.statistics, *source.companions), folder)
    written = DiskFolder(folder)
    origin = origin_of(source) | {"observations": export.agreement.observations}
    origin |= {"precision": precision} if precision else {}
    manifest = Manifest(
        format=lean.FORMAT.name,
        iteration=source.iteration,
        prefix=lean.EXPORT_FILE,
        files=packed_files(written),
        tensors=(),
        scores=source.scores,
        statistics=source.statistics,
        companions=source.companions,
        playing=source.playing,
        exported_from=origin,
    )
    manifest = replace(manifest, tensors=lean.FORMAT.read(written, manifest.as_iteration(written)).tensors)
    (folder / MANIFEST_FILE).write_bytes(manifest.serialize())
    return replace(stripped, folder=folder, manifest=manifest)
