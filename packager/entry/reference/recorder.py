"""Plays the reference with the training interpreter."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from packager.entry.project.training_side import Observed, TrainingSide
from packager.entry.reference import cache
from packager.entry.reference.cache import Look
from packager.entry.reference.evaluation import Evaluation
from packager.entry.reference.process import (
    SCRIPT,
    SCRIPT_FILE,
    TRAINING_ON_IMPORT,
    Played,
    play_training_side,
    training_variables,
    waiting_training_side,
)
from packager.entry.reference.run_view import supply, unpacked_files, write_nudged, write_view
from packager.play.loader import loader_source
from packager.play.reference import Reference, Untraceable, record_reference
from packager.play.trace import TraceEvents
from packager.proof.differences import text_digest
from packager.results.errors import UsageError
from packager.settings import SETTINGS_FILE, Settings, with_values
from packager.system.paths import LOADER_FILE, write_atomically
from packager.trainers import CONFIGURATION
from packager.trainers.configuration import Configuration
from packager.trainers.runs.choose import Choice

_VIEW = "checkpoints"
_IMPORT_SECONDS = 30
_POLICY_SETTINGS = ("policy.frame_stack", "policy.actions", "policy.network", "archive.game")


@dataclass(frozen=True)
class Recorded:
    reference: Reference
    observed: Observed | None
    """What the entry's own code read, if it could be played."""
    was_cached: bool


def can_record(side: TrainingSide, choice: Choice) -> bool:
    return bool(side.evaluate) or _can_play(side, choice)


def _can_play(side: TrainingSide, choice: Choice) -> bool:
    has_policy = side.policy or choice.run.format.name in choice.run.trainer.formats_with_policy
    return _is_by_trainer(side, choice) or bool(has_policy and side.environment)


def _is_by_trainer(side: TrainingSide, choice: Choice) -> bool:
    return bool(side.configuration_files and choice.run.trainer.training_side)


@dataclass(frozen=True)
class _Ingredients:
    """All that a reference is played with. A change in any of it renews the reference."""

    side: TrainingSide
    configuration: Configuration
    iteration: int
    weights: list[str]
    """The digests of the tensors."""
    other_files: list[str]
    """Those of the checkpoint's other files, such as a normaliser's."""
    playing: Mapping[str, object]
    policy_settings: Mapping[str, object]
    seed: int
    loader: str


def record(side: TrainingSide, choice: Choice, settings: Settings, progress: Callable[[str], None]) -> Recorded:
    """The entry's own code plays also where the entrant's evaluation is the reference, to show what it needs."""
    ingredients = _ingredients(side, choice, settings)
    evaluation = Evaluation.of(side, choice, settings) if side.evaluate else None
    own = _record_own_code(ingredients, choice, settings, progress) if _can_play(side, choice) else None
    if evaluation is None:
        assert own
        return own
    evaluation.environment_class = own.reference.trace.environment[1] if own else ""
    script = _record_evaluation(ingredients, evaluation, progress)
    if own is None:
        return replace(script, observed=None)
    assert script.observed and own.observed
    reference = script.reference
    reference.configuration, reference.files = own.reference.configuration, own.reference.files
    reference.only_read_there = evaluation.only_read_by_it(script.observed, own.observed)
    return Recorded(reference, own.observed, was_cached=script.was_cached)


def _record_evaluation(ingredients: _Ingredients, evaluation: Evaluation, progress: Callable[[str], None]) -> Recorded:
    key = (ingredients, evaluation.words, evaluation.environment_class)
    if earlier := cache.cached(key, training_variables()):
        return Recorded(*earlier, was_cached=True)
    reference, observed, looks = evaluation.record(progress)
    reference.iteration, reference.weights = ingredients.iteration, ingredients.weights
    cache.keep(key, reference, observed, looks, training_variables())
    return Recorded(reference, observed, was_cached=False)


@dataclass
class _Plays:
    """The processes in which the entry's own code plays on the training side."""

    side: TrainingSide
    choice: Choice
    scratch: Path
    nudged: list[str]
    standing_orders: dict[str, Any]
    timeout: float
    progress: Callable[[str], None]
    waiting: Callable[[dict[str, Any]], Played] | None = None
    """A process for the second play, which imports the trainer while the first one does."""
    done: list[Played] = field(default_factory=list)
    supplied: list[str] = field(default_factory=list)
    """The run's files that a play asked for, beyond the checkpoint's own."""

    def play(self, orders: dict[str, object]) -> TraceEvents:
        self.progress(f"reference: playing {'the same again' if self.done else 'on the training side'}")
        played = self.waiting(orders) if self.waiting and self.done and not self.supplied else None
        if played is None or played.exit_code != 0 or self._supply(played):
            all_orders = self.standing_orders | orders
            played = play_training_side(self.side, self.scratch, self.timeout, all_orders, self._supply)
        self.done.append(played)
        return played.trace

    def _supply(self, played: Played) -> bool:
        view = self.scratch / _VIEW
        new = supply(self.choice, [view, *map(Path, self.nudged)], _asked_for(played, view))
        self.supplied += new
        return bool(new)


def _record_own_code(
    ingredients: _Ingredients, choice: Choice, settings: Settings, progress: Callable[[str], None]
) -> Recorded:
    side = msgspec.structs.replace(ingredients.side, evaluate=None)
    key = replace(ingredients, side=side)
    if earlier := cache.cached(key, training_variables()):
        return Recorded(*earlier, was_cached=True)

    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name, contextlib.ExitStack() as stack:
        scratch = Path(name).resolve()
        nudged = _write_stand_in(scratch, ingredients, choice)
        standing, timeout = _standing_orders(ingredients, choice, settings), settings.evaluation.timeout
        plays = _Plays(side, choice, scratch, nudged, standing, timeout, progress)
        if _is_by_trainer(side, choice) and (os.cpu_count() or 1) > 1:
            seeded = standing | {"seed": ingredients.seed}
            plays.waiting = stack.enter_context(waiting_training_side(side, scratch, timeout, seeded))
        try:
            reference = record_reference(
                plays.play, ingredients.seed, by_trainer=_is_by_trainer(side, choice), nudged=nudged
            )
        except Untraceable as why:
            raise UsageError(f"The training side gave no trace: {why}.", "Pack with --no-reference.") from None
        first, supplied = plays.done[0], plays.supplied
        observed, looks = first.observed(scratch), _looks_outside(scratch, first, choice)
        read = [name for name in unpacked_files(choice) if str(scratch / _VIEW / name) in first.files]
        observed = msgspec.structs.replace(observed, in_the_run=[*read, *supplied])

    own_files = _names_in_an_entry(observed, ingredients.configuration.started_in)
    reference.iteration, reference.weights = ingredients.iteration, ingredients.weights
    reference.versions, reference.configuration = first.versions, ingredients.configuration.files
    reference.files = {name: text_digest(Path(path)) for name, path in own_files.items()}
    looks |= {Look("read", os.path.abspath(choice.run.folder.path / name)) for name in supplied}
    cache.keep(key, reference, observed, looks, training_variables())
    return Recorded(reference, observed, was_cached=False)


def _asked_for(played: Played, view: Path) -> set[str]:
    """Among the checkpoint's files. A library that opens one in C shows that only by its error."""
    paths = [look.name for look in played.looks if look.kind in ("read", "path")]
    if played.exit_code and played.log:
        paths += re.findall(rf"{re.escape(str(view))}[^\s'\",:]+", played.log.tail())
    return {Path(path).relative_to(view).as_posix() for path in paths if Path(path).is_relative_to(view)}


def _looks_outside(scratch: Path, played: Played, choice: Choice) -> set[Look]:
    """What it looked for among the checkpoint's files, it would have found in the run."""
    view, run = str(scratch / _VIEW), os.path.abspath(choice.run.folder.path)
    looks = {look._replace(name=look.name.replace(view, run, 1)) for look in played.looks}
    return {look for look in looks if not look.name.startswith(str(scratch))}


def _ingredients(side: TrainingSide, choice: Choice, settings: Settings) -> _Ingredients:
    folder, iteration, values = Path(side.folder or "."), choice.iteration, settings.values()
    if not folder.is_dir():
        raise UsageError(f"{folder}, where training was started, is gone.", "Run rlsubmit init again from there.")
    others = [*choice.statistics, *(name for name in iteration.files if name not in iteration.weights)]
    return _Ingredients(
        side=side,
        configuration=CONFIGURATION.collect(side.configuration_files, side.bindings, folder, None),
        iteration=iteration.number,
        weights=[tensor.sha256 for tensor in choice.contents.tensors if tensor.sha256],
        other_files=[text_digest(choice.run.folder.path / name) for name in others],
        playing=choice.playing,
        policy_settings={key: values[key] for key in _POLICY_SETTINGS},
        seed=settings.evaluation.seed or 0,
        loader=loader_source([choice.run.trainer.loader], settings.archive.game),
    )


def _standing_orders(ingredients: _Ingredients, choice: Choice, settings: Settings) -> dict[str, Any]:
    """What the probe is told in both runs."""
    side, run, folder = ingredients.side, choice.run, ingredients.configuration.started_in
    beside = [path.parent for path in (*ingredients.configuration.sources, *map(Path, side.stand_ins))]
    places = list(dict.fromkeys(map(str, [folder, *beside, folder / "src"])))
    return {
        "leave": True,
        "side": run.trainer.training_side if _is_by_trainer(side, choice) else "reference",
        "environment": side.environment,
        "places": places,
        "project_folders": [os.path.realpath(path) for path in (*places, str(run.base), str(run.folder.path))],
        "run_files": [os.path.abspath(run.folder.path / name) for name in choice.iteration.files],
        "import_seconds": _import_seconds(settings),
    }


def _import_seconds(settings: Settings) -> float | None:
    """How long the top-level code of one of her modules may run. A longer --timeout allows more."""
    if settings.rules.get(TRAINING_ON_IMPORT, "error") != "error":
        return None
    return min(max(_IMPORT_SECONDS, settings.evaluation.timeout / 20), settings.evaluation.timeout / 2)


def _write_stand_in(scratch: Path, ingredients: _Ingredients, choice: Choice) -> list[str]:
    """Fills `scratch` like an entry, from the originals. Returns the nudged copies."""
    side, configuration = ingredients.side, ingredients.configuration
    manifest = write_view(choice, scratch / _VIEW)
    values = {
        "checkpoint.paths": [_VIEW],
        CONFIGURATION.setting: configuration.order,
        "policy.create_agent": side.create_agent,
        "policy.imports": list(side.imports),
        "submission.policy": side.policy,
        **ingredients.policy_settings,
    }
    write_atomically(scratch / SETTINGS_FILE, with_values(None, {key: value for key, value in values.items() if value}))
    files = {LOADER_FILE: ingredients.loader, SCRIPT_FILE: SCRIPT}
    files |= {name: CONFIGURATION.rooted(text, scratch) for name, text in configuration.files.items()}
    for name, text in files.items():
        write_atomically(scratch / name, text.encode())

    return write_nudged(choice, scratch / _VIEW, manifest)


def _names_in_an_entry(played: Observed, folder: Path) -> dict[str, str]:
    """The entrant's own files that were read, by the path that each would have in an entry."""
    names = {Path(p).relative_to(folder).as_posix(): p for p in played.files if Path(p).is_relative_to(folder)}
    for module, path in played.modules.items():
        ending = "/__init__.py" if path.endswith("__init__.py") else ".py"
        names[module.replace(".", "/") + ending] = path
    return {name: path for name, path in names.items() if os.path.isfile(path)}
