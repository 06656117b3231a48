"""Which packed files, and which parts of a network, change nothing?"""

from __future__ import annotations

import tempfile
from pathlib import Path

from packager.checkpoint.normalisers import is_named_like_a_normaliser, statistics_among
from packager.proof.control import Control
from packager.proof.examination import Examination, poisoned
from packager.proof.judges.arrays import APPLY_THEM, has_varied_choices
from packager.proof.parts import Part, is_named_for_training
from packager.proof.trial import Trial, Verdicts
from packager.proof.weights import Weights
from packager.results.findings import Finding
from packager.text.phrases import count, listing
from packager.text.sizes import format_size
from packager.trainers.runs.statistics_files import arrays_of

_RULE = "file-unused"
_MOST_NOISE = 0.25
"""In a policy that is more random than this, a part's effect may drown."""


def judge_unread_files(trial: Trial) -> Verdicts:
    """A library may open a file out of sight, so one counts as unread only if the entry plays alike without it."""
    for weights in trial.weights:
        if trial.has_failed or not (weights.manifest and trial.recording.has_probe):
            continue
        normalisers = [name for name in _unopened(trial, weights.statistics) if _is_a_normaliser(weights, name)]
        if normalisers and _plays_without(trial, weights, normalisers):
            message = f"A normaliser's statistics are packed, and the entry never reads them: {listing(normalisers)}."
            yield Finding(_RULE, normalisers[0], message, APPLY_THEM)
        are_separate = weights.format.is_general and all("/" not in name for name in weights.iteration.files)
        unopened = _unopened(trial, weights.files) if are_separate else []
        if 0 < len(unopened) < len(weights.files) and _plays_without(trial, weights, unopened):
            yield from (_idle_file(weights, name, "is never read") for name in unopened)


def _unopened(trial: Trial, names: list[str]) -> list[str]:
    return [name for name in names if name not in trial.recording.readings.opened]


def _name_in(weights: Weights, path: str) -> str:
    return path.removeprefix(weights.place).lstrip("/")


def _is_a_normaliser(weights: Weights, path: str) -> bool:
    """It was packed for its name alone, and may hold the statistics of rewards, or of training's progress."""
    name = _name_in(weights, path)
    arrays = arrays_of(weights.folder, name)
    if weights.format.finds_statistics:
        return False  # That trainer's part of the probe names it.
    if not arrays:
        return is_named_like_a_normaliser(name)
    return any(not one.is_fresh for one in statistics_among(arrays, [name]))


def _plays_without(trial: Trial, weights: Weights, paths: list[str]) -> bool:
    with tempfile.TemporaryDirectory(dir=trial.tree.parent) as scratch:
        blank = trial.player.with_files("without a file", weights.without(paths, Path(scratch, "blank")))
    return Control.of(trial.player).plays_alike(blank)


def _idle_file(weights: Weights, path: str, what: str) -> Finding | str:
    size = format_size(weights.folder.sizes[_name_in(weights, path)])
    if is_named_for_training(_name_in(weights, path)):
        return f"{path} {what}. Leaving it out would save {size}."
    fix = f"Load it in your policy. If only training needs it, moving it out of the run saves {size}."
    return Finding(_RULE, path, f"This packed file {what}.", fix, "warning")


def judge_parts(trial: Trial) -> Verdicts:
    if trial.has_failed or not trial.hidden_weights or not has_varied_choices(trial):
        return
    examination = trial.once(Examination)
    idle = [part for part in examination.parts if _changes_nothing(examination, part)]
    actions = count(len(trial.player.baseline.actions), "action")
    for part in (part for part in idle if not any(map(part.is_within, idle))):
        weights = next(one for one in trial.weights if part.file in one.files)
        if part.name:
            where = f"{part.name} in {part.file.rpartition('/')[2]}"
            yield f"{where} changes none of {actions}. Dropping it would save {format_size(part.size)}."
        elif len(weights.files) > 1:  # A checkpoint that changes nothing as a whole has been named already.
            yield _idle_file(weights, part.file, f"changes none of {actions}")


def _changes_nothing(examination: Examination, part: Part) -> bool:
    known = examination.known(poisoned(part.arrays))
    return known is not None and known[0].noise <= _MOST_NOISE and known[0].plays_alike(known[1])
