"""Does an episode's play depend on the episodes before it?"""

from __future__ import annotations

from packager.proof.control import NOISE, Control, changed
from packager.proof.judges.behaviour import is_confirmed
from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding, NotChecked

_RULE = "state-not-reset"
_ALLOWED_SHARE = 0.01
_FIX = (
    "Give the policy that `load` returns a reset() method that clears its memory, and call act.reset() before each "
    "episode of a loop of your own. If a normaliser goes on learning, give it training's statistics and freeze it."
)


def judge_state(trial: Trial) -> Verdicts:
    if trial.has_failed or not trial.hidden_weights or _RULE in trial.out_of_sight or not trial.player.sees_actions:
        return
    control, later = Control.of(trial.player), trial.player.after_playing
    if control.noise > NOISE:
        yield NotChecked(_RULE, "the policy samples from a generator that cannot be seeded")
        return
    if not (later and later.actions):
        yield NotChecked(_RULE, "the entry did not play the same episodes a second time")
        return
    share = changed(control.again, later)
    if share <= _ALLOWED_SHARE:
        return
    if changed(control.first, trial.player.with_other_generators()) > _ALLOWED_SHARE:
        yield NotChecked(_RULE, "the policy samples from a generator of its own, whose state does last")
        return
    message = f"When the entry plays the same episodes again, {share:.0%} of its actions change. "
    message += "So each episode begins with what the earlier ones left behind."
    if is_confirmed(trial):
        yield Finding(_RULE, None, f"{message} The reference does that too.", _FIX, "warning")
    else:
        yield Finding(_RULE, None, message, _FIX)
