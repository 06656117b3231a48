"""Are the numbers that the policy uses finite, and are its normaliser's statistics filled in and applied?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from packager.checkpoint.normalisers import Array, Statistics, judge_emptiness
from packager.proof.control import Control
from packager.proof.examination import Examination, poisoned
from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding
from packager.text.phrases import count, listing

APPLY_THEM = (
    "Normalise each observation with them, as training did. "
    'If the policy does not need them, put file-unused = "off" under [rules] in rlsubmit.toml.'
)


def judge_finite(trial: Trial) -> Verdicts:
    """An array counts as used if the choices change once its NaN is replaced."""
    if trial.has_failed or not trial.hidden_weights:
        return
    examination = trial.once(Examination)
    if broken := examination.mending.arrays:
        control, mended = examination.tried(examination.mending)
        if mended.actions and not control.plays_alike(mended):
            message = f"NaN or infinity in {listing(broken)}, which the policy uses."
            fix = "Pack an earlier iteration with --iteration. For a mask, use minus infinity."
            yield Finding("weights-not-finite", broken[0].file, message, fix)


def judge_statistics(trial: Trial) -> Verdicts:
    if trial.has_failed or not trial.hidden_weights:
        return
    examination = trial.once(Examination)
    packed_alone = {name for one in trial.weights if one.manifest for name in one.statistics}
    for one in examination.statistics:
        if one.arrays[0].file not in packed_alone:  # Those were judged as they were packed.
            yield from judge_emptiness(one, one.arrays[0].file)
    if not has_varied_choices(trial):
        return
    filled = [one for one in examination.statistics if not (one.is_fresh or one.is_empty)]
    unused = {one: list(_unused_halves(examination, one)) for one in filled}
    # A checkpoint may hold the same statistics twice.
    applied = {array.shape for one in filled for array in one.arrays if all(array not in half for half in unused[one])}
    for one, halves in unused.items():
        idle = [array for half in halves for array in half]
        is_whole = len(idle) == len(one.arrays)
        if idle and not (is_whole and idle[0].shape in applied) and _is_unused_everywhere(trial, idle):
            actions = count(len(trial.player.baseline.actions), "action")
            message = f"These statistics are never applied: altering {listing(idle)} changes none of {actions}."
            yield Finding("file-unused", idle[0].file, message, APPLY_THEM, "error" if is_whole else "warning")


def has_varied_choices(trial: Trial) -> bool:
    """NaN makes a policy take its first action. In one that always does, that shows nothing."""
    actions = trial.player.baseline.actions.values()
    return trial.player.sees_actions and len(set(map(repr, actions))) > 1


def _unused_halves(examination: Examination, statistics: Statistics) -> Iterator[tuple[Array, ...]]:
    for half in filter(None, (statistics.centres, statistics.spreads)):
        control, altered = examination.tried(poisoned(half))
        if control.plays_alike(altered):
            yield half


def _is_unused_everywhere(trial: Trial, arrays: Sequence[Array]) -> bool:
    """The entry's environment may be what applies them."""
    return Control.of(trial.player).plays_alike(trial.player.with_arrays(poisoned(arrays)))
