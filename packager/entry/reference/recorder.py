"""Plays the reference with the training interpreter.

That runs twice. The first run records a trace. The second follows it, as the entry will, which shows what differs by
chance alone: whether the environment repeats itself, which choices are sampled, and which are near ties.
"""

from __future__ import annotations

import functools
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from packager.checkpoint import alter
from packager.checkpoint.folder import DiskFolder
from packager.engines.probe import probe_zip
from packager.entry.project.training_side import Observed, TrainingSide
from packager.entry.reference import cache
from packager.entry.reference.process import SCRIPT, SCRIPT_FILE, TRAINING_ON_IMPORT, play_training_side
from packager.play.loader import loader_source
from packager.play.reference import REFERENCE_VERSION, Reference
from packager.proof.differences import text_digest
from packager.results.errors import UsageError
from packager.settings import SETTINGS_FILE, Settings, with_values
from packager.system.paths import LOADER_FILE, write_atomically
from packager.trainers import CONFIGURATION
from packager.trainers.configuration import Configuration
from packager.trainers.runs.choose import Choice
from packager.trainers.runs.strip import tensors_to_drop, write_checkpoint

STEPS = 600
OTHER_SEEDS = [1, 2, 3, 4]
_IMPORT_SECONDS = 30


@dataclass(frozen=True)
class Recorded:
    reference: Reference
    observed: Observed
    was_cached: bool


def can_record(side: TrainingSide, choice: Choice) -> bool:
    has_policy = side.policy or choice.run.format.name in choice.run.trainer.formats_with_policy
    return _is_by_trainer(side, choice) or bool(has_policy and side.environment)


def _is_by_trainer(side: TrainingSide, choice: Choice) -> bool:
    return bool(side.configuration_files and choice.run.trainer.training_side)


def record(side: TrainingSide, choice: Choice, settings: Settings, progress: Callable[[str], None]) -> Recorded:
    seed, timeout = settings.evaluation.seed or 0, settings.evaluation.timeout
    played: dict[str, object] = {
        "policy.frame_stack": settings.policy.frame_stack,
        "policy.actions": settings.policy.actions,
    }
    played |= {"policy.network": settings.policy.network, "archive.game": settings.archive.game}
    trainer, folder = choice.run.trainer, Path(side.folder or ".")
    if not folder.is_dir():
        raise UsageError(f"{folder}, where training was started, is gone.", "Run rlsubmit init again from there.")
    configuration = CONFIGURATION.collect(side.configuration_files, side.bindings, folder, None)
    loader = loader_source([trainer.loader], settings.archive.game)
    weights = [tensor.sha256 for tensor in choice.contents.tensors if tensor.sha256]
    others = [name for name in choice.iteration.files if name not in choice.iteration.weights]
    statistics = [text_digest(choice.run.folder.path / name) for name in (*choice.statistics, *others)]
    key: tuple[object, ...] = (
        msgspec.to_builtins(side),
        configuration.files,
        weights,
        statistics,
        choice.iteration.number,
        seed,
        loader,
    )
    key = (*key, played, choice.playing, probe_zip())
    if earlier := cache.cached(key):
        return Recorded(*earlier, was_cached=True)

    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name:
        scratch = Path(name).resolve()
        nudged = _write_stand_in(scratch, side, choice, configuration, loader, played)
        beside = [path.parent for path in (*configuration.sources, *map(Path, side.stand_ins))]
        places = list(dict.fromkeys(map(str, [folder, *beside, folder / "src"])))
        project_folders = [
            os.path.realpath(path) for path in (*places, str(choice.run.base), str(choice.run.folder.path))
        ]
        play = functools.partial(play_training_side, side, scratch, list(map(Path, project_folders)), timeout)
        by_trainer = _is_by_trainer(side, choice)
        orders: dict[str, object] = {
            "seed": seed,
            "leave": True,
            "side": trainer.training_side if by_trainer else "reference",
            "environment": side.environment,
            "places": places,
            "project_folders": project_folders,
            "run_files": [os.path.abspath(choice.run.folder.path / name) for name in choice.iteration.files],
            "import_seconds": _import_seconds(settings),
            "nudged": [],
        }
        levels = ["agent" if by_trainer else "act"]
        progress("reference: playing on the training side")
        first = play(orders | {"record": {"steps": STEPS, "levels": levels}})
        trace = first.trace.recorded
        trace.seed = seed
        if first.trace.obstacle or not trace.calls or len(trace.calls) != len(trace.positions):
            why = first.trace.obstacle or "its policy was not asked once for each step"
            raise UsageError(f"The training side gave no trace: {why}.", "Pack with --no-reference.")
        progress("reference: playing the same again")
        orders |= {**trace.to_answer(levels, [0, *OTHER_SEEDS]), **trace.to_follow(substitute=False), "nudged": nudged}
        second = play(orders)

    answers = second.trace.answers
    if len(answers) != len(nudged) + 1 + len(OTHER_SEEDS):
        raise UsageError(f"The training side gave no trace: {second.trace.obstacle}.", "Pack with --no-reference.")
    observed = first.observed(scratch)
    reference = Reference(
        version=REFERENCE_VERSION,
        iteration=choice.iteration.number,
        weights=weights,
        by_trainer=by_trainer,
        trace=trace,
        is_repeatable=not second.trace.partings,
        nudged=answers[: len(nudged)],
        repeated=answers[len(nudged)],
        resampled=answers[len(nudged) + 1 :],
        configuration=configuration.files,
        files={name: text_digest(Path(path)) for name, path in _names_in_an_entry(observed, folder).items()},
        versions=first.versions,
    )
    cache.keep(key, reference, observed, first.package_folders)
    return Recorded(reference, observed, was_cached=False)


def _import_seconds(settings: Settings) -> float | None:
    """How long the top-level code of one of her modules may run. A longer --timeout allows more."""
    if settings.rules.get(TRAINING_ON_IMPORT, "error") != "error":
        return None
    return min(max(_IMPORT_SECONDS, settings.evaluation.timeout / 20), settings.evaluation.timeout / 2)


def _write_stand_in(
    scratch: Path,
    side: TrainingSide,
    choice: Choice,
    configuration: Configuration,
    loader: str,
    played: Mapping[str, object],
) -> list[str]:
    """Fills `scratch` like an entry, from the originals and with the whole weights. Returns the nudged copies."""
    weights = scratch / "checkpoints"
    weights.mkdir()
    manifest = write_checkpoint(choice, tensors_to_drop(choice, slim=False), weights)
    values = {
        "checkpoint.paths": ["checkpoints"],
        CONFIGURATION.setting: configuration.order,
        "policy.create_agent": side.create_agent,
        "policy.imports": list(side.imports),
        "submission.policy": side.policy,
        **played,
    }
    write_atomically(scratch / SETTINGS_FILE, with_values(None, {key: value for key, value in values.items() if value}))
    files = {LOADER_FILE: loader, SCRIPT_FILE: SCRIPT}
    files |= {name: CONFIGURATION.rooted(text, scratch) for name, text in configuration.files.items()}
    for name, text in files.items():
        write_atomically(scratch / name, text.encode())

    kind, packed = choice.run.format, DiskFolder(weights)
    if kind.write_altered is None:
        return []
    copies = {sign: scratch / f"nudged{sign}" for sign in (1, -1)}
    for sign, out in copies.items():
        alter.write_altered(
            packed, kind, choice.iteration if kind.is_loose else kind.find(packed)[0], manifest, alter.nudged(sign), out
        )
    return list(map(str, copies.values()))


def _names_in_an_entry(played: Observed, folder: Path) -> dict[str, str]:
    """The entrant's own files that were read, by the path that each would have in an entry."""
    names = {Path(p).relative_to(folder).as_posix(): p for p in played.files if Path(p).is_relative_to(folder)}
    for module, path in played.modules.items():
        ending = "/__init__.py" if path.endswith("__init__.py") else ".py"
        names[module.replace(".", "/") + ending] = path
    return {name: path for name, path in names.items() if os.path.isfile(path)}
