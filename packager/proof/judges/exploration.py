"""Is exploration still on? It takes random actions even where the policy is sure, and sampling does not."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Sequence

from packager.play.player import Answers
from packager.proof.control import Control, changed
from packager.proof.examination import Examination
from packager.proof.judges.behaviour import is_confirmed
from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding

_LARGE_SHARE = 0.2
_LEAST_VARIATION = 0.1
"""Other seeds change fewer choices than this of a policy whose noise is below the large share."""
_SAMPLES = 24
_SUREST = 0.2
"""The share of the observations that are looked at."""


def judge_exploration(trial: Trial) -> Verdicts:
    if trial.has_failed or not trial.hidden_weights or not trial.player.sees_actions or not _samples(trial):
        return
    if is_confirmed(trial):
        return
    share = uniform_share(trial.player.asked(range(1, _SAMPLES + 1)))
    if share > _LARGE_SHARE:
        message = f"About {min(share, 1):.0%} of the actions are random, even where the policy is surest."
        fix = "If exploration is still on, set its epsilon to 0. If the policy is meant to sample this freely, "
        fix += 'put mostly-noise = "off" under [rules] in rlsubmit.toml.'
        yield Finding("mostly-noise", None, message, fix, "warning")


def _samples(trial: Trial) -> bool:
    control, later = Control.of(trial.player), trial.player.after_playing
    if max(control.noise, changed(control.again, later) if later else 0) > _LEAST_VARIATION:
        return True
    return (trial.once(Examination).variation or 0) > _LEAST_VARIATION


def uniform_share(samples: Sequence[Answers]) -> float:
    """Half of the samples find the surest observations and their likeliest actions. The others count the rest there."""
    if len(samples) < 4:
        return 0
    half, shared = len(samples) // 2, set.intersection(*(set(one.actions) for one in samples))
    choices = [[repr(one.actions[at]) for one in samples] for at in sorted(shared)]
    likeliest = [(*Counter(row[:half]).most_common(1)[0], row[half:]) for row in choices]
    surest = sorted(likeliest, key=lambda one: -one[1])[: max(1, int(_SUREST * len(likeliest)))]
    kinds = len({action for row in choices for action in row})
    if kinds < 2 or surest[-1][1] < 2:
        return 0  # Continuous noise repeats no action, and is what a Gaussian policy gives.
    others = statistics.fmean(action != usual for usual, _, rest in surest for action in rest)
    return others * kinds / (kinds - 1)
