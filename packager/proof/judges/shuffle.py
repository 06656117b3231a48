"""Where the weights cannot be seen to act: do the actions change when the weights are shuffled?

The player gets the same observations and seeds several times: first with its own weights, which shows how much differs
by chance, and then with altered ones.
"""

from __future__ import annotations

import math
import statistics
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from packager.checkpoint import alter
from packager.checkpoint.model import Alteration
from packager.play.player import Answers, Player
from packager.proof.action_statistics import BEYOND_CHANCE, oddness, share_changed
from packager.proof.trial import Trial, Verdicts
from packager.proof.weights import Weights
from packager.results.findings import Finding, NotChecked, Severity
from packager.results.outcome import Step
from packager.text.phrases import count, listing

_RULE = "policy-not-used"
_NOISE = 0.02
"""Up to this share of actions may differ between two runs of a policy that counts as repeatable."""
_CLEAR_EFFECT = 0.1
_MOSTLY = 0.25
"""A new seed changes at least this share of the actions of a policy that is mostly random."""
_MOST_UNPACKED = 4
_FIX = "Make the actions come from the weights, and remove any fallback."

# A policy that takes one action everywhere may do so under a shuffle too, so several are tried before it fails.
_ALTERATIONS: tuple[Alteration, ...] = (
    alter.shuffled(1),
    alter.negated,
    alter.shuffled(2),
    alter.shuffled_and_negated(3),
    alter.shuffled(4),
    alter.shuffled_and_negated(5),
)


@dataclass(frozen=True)
class _Control:
    """Two plays with the player's own weights."""

    player: Player
    first: Answers
    again: Answers

    @property
    def noise(self) -> float:
        return _changed(self.first, self.again)

    @property
    def hidden(self) -> str:
        return f" The entry hid this exception:\n{self.first.hidden[0]}" if self.first.hidden else ""

    def variation(self, seed_offset: int) -> float | None:
        """The share of actions that change when the same loaded policy is asked again."""
        answers = self.player.asked_twice(seed_offset)
        return _changed(*answers) if answers else None

    def stands_out(self, altered: Answers) -> bool:
        """Whether these answers differ by more than the two plays do."""
        if self.noise <= _NOISE:
            return _changed(self.first, altered) > 0
        first, again = self.first.actions, self.again.actions
        if self.player.sees_actions:
            shared = first.keys() & again.keys() & altered.actions.keys()
            return oddness((altered.actions[at], [first[at], again[at]]) for at in shared) > BEYOND_CHANCE
        own = [float(figures[0]) for figures in (*first.values(), *again.values())]
        other = [float(figures[0]) for figures in altered.actions.values()]
        error = max(statistics.pstdev(own), statistics.pstdev(other)) * math.sqrt(1 / len(own) + 1 / len(other))
        return statistics.fmean(own) - statistics.fmean(other) > BEYOND_CHANCE * error

    def unused(self, path: str | None, message: str, fix: str = _FIX) -> Finding:
        return Finding(_RULE, path, message + self.hidden, self.player.remedy(self.first.hidden, fix))


def judge_shuffled(trial: Trial) -> Verdicts:
    episodes = trial.recording.episodes
    is_seen = 2 * sum(one.unproved for one in episodes) < sum(one.observed for one in episodes)
    # An entrant's own `load` must use each member of an ensemble. Weights that were seen live are shuffled together.
    groups = [[one] for one in trial.not_live] or ([] if is_seen or not trial.weights else [trial.weights])
    if trial.has_failed or not groups:
        return
    if any(one.manifest and not one.format.write_altered for group in groups for one in group):
        yield NotChecked(_RULE, "its actions are out of sight, and this format's weights cannot be shuffled")
        return
    if untried := [group for group in groups[_MOST_UNPACKED:] if not group[0].manifest]:
        yield NotChecked(listing(group[0].name for group in untried), f"only {_MOST_UNPACKED} models are tried")

    control = _Control(trial.player, trial.player.baseline, trial.player.reloaded())
    if (trial.not_live or trial.recording.loaded) and control.noise > _NOISE and control.variation(0) == 0:
        message = f"{control.noise:.0%} of its actions change from one start to the next, though the policy does not "
        message += "sample. Some of the weights that act are random, not the checkpoint's."
        yield control.unused(None, message, "Load every layer from the weights' files, and keep the result.")
        return
    verdicts = [(group, _judge_group(trial, group, control)) for group in groups if group not in untried]
    # Beside a model that acts, one that rlsubmit did not pack may be a reserve, or have been left in by mistake.
    one_acts = not control.first.hidden and any(isinstance(verdict, Step) for _, verdict in verdicts)
    for group, verdict in verdicts:
        is_spare = one_acts and not group[0].manifest
        yield replace(verdict, severity="warning") if is_spare and isinstance(verdict, Finding) else verdict


def _judge_group(trial: Trial, group: list[Weights], control: _Control) -> Finding | NotChecked | Step:
    is_named = len(group) == 1 and (len(trial.weights) > 1 or not group[0].manifest)
    path = (group[0].place if group[0].manifest else group[0].name) if is_named else None
    if not all(one.can_be_shuffled for one in group):
        return _judge_blanked(trial, group, control, path)

    what = count(len(control.first.actions), "action" if control.player.sees_actions else "return")
    effects = []
    for alteration in _ALTERATIONS:
        altered = _play_altered(trial, group, alteration)
        if not altered.actions:
            continue  # It does not play at all with these.
        effects.append(_changed(control.first, altered))
        if effects[-1] >= _CLEAR_EFFECT and control.stands_out(altered):
            return Step("shuffle", f"altering {path or 'the weights'} changes {effects[-1]:.0%} of {what}")
        if not any(effects) and control.first.hidden and len(effects) > 1:
            break  # The exception says why.
    if not effects:
        return NotChecked(_RULE, "the entry does not play with shuffled weights, so nothing was compared")
    return _judge_small_effect(control, path, max(effects), what)


def _judge_small_effect(control: _Control, path: str | None, effect: float, what: str) -> Finding | NotChecked:
    if not control.player.sees_actions:
        message = "The entry's actions are out of sight, and shuffling the weights makes no difference to its returns."
        fix = "Take each action from the weights, and play with rlsubmit_eval.play(act, environment)."
        return control.unused(path, message, fix)
    if control.noise > _NOISE:
        return control.unused(path, "The actions change as much between two runs as when the weights are shuffled.")
    if not effect:
        return control.unused(path, f"None of {what} changes when the weights are shuffled or negated.")
    message = f"Only {effect:.1%} of {what} change when the weights are shuffled or negated."
    if control.first.hidden:
        return control.unused(path, message)
    if (control.variation(1) or 0) > _MOSTLY:
        return control.unused(path, f"{message} The rest are random.")
    # Weights that only guide a search may change little.
    return NotChecked("how much the weights matter", message.lower().rstrip("."))


def _judge_blanked(trial: Trial, group: list[Weights], control: _Control, path: str | None) -> Finding | NotChecked:
    """For weights that cannot be shuffled, all that can be shown is that the entry notices when they are gone."""
    blank = _play_altered(trial, group, alter.blanked)
    if blank.actions and not control.stands_out(blank):
        return control.unused(path, "The entry plays the same when the weights' files hold nothing but zeros.")
    why = "it does not play the same without their files, but weights of this kind cannot be shuffled or seen live"
    return NotChecked("that the weights choose the actions", why)


def judge_data_files(trial: Trial) -> Verdicts:
    """For an entry without known weights. A file was never read if nothing changes when it holds nonsense."""
    if trial.weights:
        return
    yield NotChecked("the weights", "the entry has none of a known format, as a heuristic bot need not")
    if trial.has_failed or not trial.data_files:
        return
    control = _Control(trial.player, trial.player.baseline, trial.player.reloaded())
    with tempfile.TemporaryDirectory(dir=trial.tree.parent) as scratch:
        nonsense = Path(scratch, "nonsense")
        nonsense.write_bytes(b"\xff")
        without = trial.player.with_files("without its data files", dict.fromkeys(trial.data_files, nonsense))
    plays_alike = len(without.actions) == len(control.first.actions) and without.hidden == control.first.hidden
    if plays_alike and not control.stands_out(without):
        signs = ("__file__", *(name.rpartition("/")[2] for name in trial.data_files))
        severity: Severity = "error" if any(sign in "".join(without.hidden) for sign in signs) else "warning"
        message = f"The code names {listing(trial.data_files)}, and plays no differently without."
        yield replace(control.unused(trial.data_files[0], message, "Check the path."), severity=severity)


def _changed(one: Answers, other: Answers) -> float:
    return share_changed((one.actions[at], other.actions[at]) for at in one.actions.keys() & other.actions.keys())


def _play_altered(trial: Trial, group: list[Weights], alteration: Alteration) -> Answers:
    files: dict[str, Path] = {}
    with tempfile.TemporaryDirectory(dir=trial.tree.parent) as scratch:
        for number, weights in enumerate(group):
            files |= weights.altered(alteration, Path(scratch, str(number)))
        return trial.player.with_files("with altered weights", files)
