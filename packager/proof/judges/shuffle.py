"""Where the weights cannot be seen to act: do the actions change when the weights are shuffled?

The player gets the same observations and seeds several times: first with its own weights, which shows how much differs
by chance, and then with altered ones.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packager.checkpoint import alter
from packager.checkpoint.model import Alteration
from packager.play.player import Answers, Player
from packager.proof.control import NOISE, Control, changed, variation
from packager.proof.examination import Examination
from packager.proof.trial import Trial, Verdicts
from packager.proof.weights import Weights
from packager.results.findings import Finding, NotChecked, Severity
from packager.results.outcome import Step
from packager.text.phrases import count, listing

_RULE = "policy-not-used"
_CLEAR_EFFECT = 0.15
"""Chance does not lift a policy over this if it asks its weights on one step in ten."""
_MOSTLY = 0.25
"""A new seed changes at least this share of the actions of a policy that is mostly random."""
_MOST_UNPACKED = 4
_LIKELIEST = 2
_FIX = "Make the actions come from the weights, and remove any fallback."
# The same as an examination's, for the bytes of a file that the entry reads in some other way.
_ALTERATIONS: tuple[Alteration, ...] = (
    alter.shuffled(1),
    alter.negated,
    alter.shuffled(2),
    alter.shuffled_and_negated(3),
    alter.shuffled(4),
    alter.shuffled_and_negated(5),
)


def judge_shuffled(trial: Trial) -> Verdicts:
    groups = trial.hidden_weights
    if trial.has_failed or not groups:
        return
    if any(one.manifest and not one.format.write_altered for group in groups for one in group):
        yield NotChecked(_RULE, "its actions are out of sight, and this format's weights cannot be shuffled")
        return
    if untried := [group for group in groups[_MOST_UNPACKED:] if not group[0].manifest]:
        yield NotChecked(listing(group[0].name for group in untried), f"only {_MOST_UNPACKED} models are tried")
    player, noise = trial.player, Control.of(trial.player).noise
    if (trial.not_live or trial.recording.loaded) and noise > NOISE and variation(player, 0) == 0:
        message = f"{noise:.0%} of its actions change from one start to the next, though the policy does not "
        message += "sample. Some of the weights that act are random, not the checkpoint's."
        yield _unused(player, None, message, "Load every layer from the weights' files, and keep the result.")
        return
    verdicts = [(group, _judge_group(trial, group)) for group in groups if group not in untried]
    if any(isinstance(verdict, Finding) for _, verdict in verdicts) and trial.ask_at_length():
        verdicts = [(group, _judge_group(trial, group)) for group, _ in verdicts]
    # Beside a model that acts, one that rlsubmit did not pack may be a reserve, or have been left in by mistake.
    one_acts = not player.baseline.hidden and any(isinstance(verdict, Step) for _, verdict in verdicts)
    for group, verdict in verdicts:
        is_spare = one_acts and not group[0].manifest
        yield replace(verdict, severity="warning") if is_spare and isinstance(verdict, Finding) else verdict


def _unused(player: Player, path: str | None, message: str, fix: str = _FIX) -> Finding:
    hidden = player.baseline.hidden
    message += f" The entry hid this exception:\n{hidden[0]}" if hidden else ""
    return Finding(_RULE, path, message, player.remedy(hidden, fix))


def _judge_group(trial: Trial, group: list[Weights]) -> Finding | NotChecked | Step:
    is_named = len(group) == 1 and (len(trial.weights) > 1 or not group[0].manifest)
    path = (group[0].place if group[0].manifest else group[0].name) if is_named else None
    player, effects = trial.player, []
    for control, altered in _altered_plays(trial, group):
        if not altered.actions:
            continue  # It does not play at all with these.
        effects.append(changed(control.first, altered))
        if effects[-1] >= _CLEAR_EFFECT and control.stands_out(altered):
            what = count(len(control.first.actions), "action" if player.sees_actions else "return")
            return Step("shuffle", f"altering {path or 'the weights'} changes {effects[-1]:.0%} of {what}")
        if not any(effects) and player.baseline.hidden and len(effects) > 1:
            break  # The exception says why.
    can_be_shuffled = all(one.can_be_shuffled for one in group)
    if not can_be_shuffled and not (effects and trial.once(Examination).is_wholly_seen(group)):
        return _judge_blanked(trial, group, path)
    if not effects:
        return NotChecked(_RULE, "the entry does not play with shuffled weights, so nothing was compared")
    return _judge_small_effect(player, path, max(effects))


def _altered_plays(trial: Trial, group: list[Weights]) -> Iterator[tuple[Control, Answers]]:
    """First with the arrays altered as the entry reads them, and then with altered files."""
    examination, can_be_shuffled = trial.once(Examination), all(one.can_be_shuffled for one in group)
    shuffles, plays = examination.shuffles(group), 0
    for number, alteration in enumerate(shuffles):
        if number == _LIKELIEST:
            examination.ask(shuffles)
        if play := examination.known(alteration) if can_be_shuffled else examination.tried(alteration):
            plays += 1
            yield play
    if can_be_shuffled:
        for one in _ALTERATIONS[: _LIKELIEST if plays and examination.is_wholly_seen(group) else None]:
            yield Control.of(trial.player), _play_altered(trial, group, one)


def _judge_small_effect(player: Player, path: str | None, effect: float) -> Finding | NotChecked:
    what = count(len(player.baseline.actions), "action")
    if not player.sees_actions:
        message = "The entry's actions are out of sight, and shuffling the weights makes no difference to its returns."
        fix = "Take each action from the weights, and play with rlsubmit_eval.play(act, environment)."
        return _unused(player, path, message, fix)
    if Control.of(player).noise > NOISE:
        return _unused(player, path, "The actions change as much between two runs as when the weights are shuffled.")
    if not effect and player.is_cut_short and not player.baseline.hidden:
        message = f"None of {what} changes when the weights are shuffled or negated. They may act later in a game."
        return Finding(_RULE, path, message, "To settle that, play whole games.", "warning")
    if not effect:
        return _unused(player, path, f"None of {what} changes when the weights are shuffled or negated.")
    message = f"Only {effect:.1%} of {what} change when the weights are shuffled or negated."
    if player.baseline.hidden:
        return _unused(player, path, message)
    if (variation(player, 1) or 0) > _MOSTLY:
        return _unused(player, path, f"{message} The rest are random.")
    # Weights that only guide a search may change little.
    return NotChecked("how much the weights matter", message.lower().rstrip("."))


def _judge_blanked(trial: Trial, group: list[Weights], path: str | None) -> Finding | NotChecked:
    """For weights that cannot be shuffled, all that can be shown is that the entry notices when they are gone."""
    blank = _play_altered(trial, group, alter.blanked)
    if blank.actions and not Control.of(trial.player).stands_out(blank):
        return _unused(trial.player, path, "The entry plays the same when the weights' files hold nothing but zeros.")
    why = "it does not play the same without their files, but it reads them in a way that rlsubmit cannot alter"
    return NotChecked("that the weights choose the actions", why)


def judge_data_files(trial: Trial) -> Verdicts:
    """For an entry without known weights. A file was never read if nothing changes when it holds nonsense."""
    if trial.weights or trial.has_failed:
        return
    yield NotChecked("the weights", "the entry has none of a known format, as a heuristic bot need not")
    if not trial.data_files:
        return
    control = Control.of(trial.player)
    with tempfile.TemporaryDirectory(dir=trial.tree.parent) as scratch:
        nonsense = Path(scratch, "nonsense")
        nonsense.write_bytes(b"\xff")
        without = trial.player.with_files("without its data files", dict.fromkeys(trial.data_files, nonsense))
    plays_alike = len(without.actions) == len(control.first.actions) and without.hidden == control.first.hidden
    if plays_alike and not control.stands_out(without) and trial.ask_at_length():
        yield from judge_data_files(trial)
    elif plays_alike and not control.stands_out(without):
        signs = ("__file__", *(name.rpartition("/")[2] for name in trial.data_files))
        severity: Severity = "error" if any(sign in "".join(without.hidden) for sign in signs) else "warning"
        message = f"The code names {listing(trial.data_files)}, and plays no differently without."
        yield replace(_unused(trial.player, trial.data_files[0], message, "Check the path."), severity=severity)


def _play_altered(trial: Trial, group: list[Weights], alteration: Alteration) -> Answers:
    files: dict[str, Path] = {}
    with tempfile.TemporaryDirectory(dir=trial.tree.parent) as scratch:
        for number, weights in enumerate(group):
            files |= weights.altered(alteration, Path(scratch, str(number)))
        return trial.player.with_files("with altered weights", files)
