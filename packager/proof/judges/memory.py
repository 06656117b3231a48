"""Does the agent stay clear of the memory cap, now and over a long evaluation?"""

from __future__ import annotations

import math

from packager.play.ledger import Episode
from packager.proof.trial import Trial, Verdicts
from packager.results.findings import Finding, NotChecked
from packager.text.sizes import MB, format_size

HEADROOM = 0.85
_HORIZON_EPISODES = 1000
"""Growth matters if it meets the cap within this many."""
_LEAST_GROWTH = 2 * MB
"""For each episode. Less is within what allocators do by themselves."""
_EPISODES_TO_CONFIRM = 12


def judge_headroom(trial: Trial) -> Verdicts:
    peak, cap = trial.recording.peak, trial.settings.evaluation.memory
    if peak is None:
        yield NotChecked("the peak memory", "the container cannot read its own cgroup")
    elif peak > HEADROOM * cap:
        message = f"The peak of {format_size(peak)} is {peak / cap:.0%} of the cap. A longer run may exceed it."
        yield Finding("low-memory-headroom", None, message, "Make the agent use less memory.", "warning")


def judge_growth(trial: Trial) -> Verdicts:
    cap = trial.settings.evaluation.memory
    episodes = max((one.ledger.finished for one in (trial.recording, *trial.more)), key=len)
    leak = _leak_in(episodes, cap)
    if leak and len(episodes) < _EPISODES_TO_CONFIRM and not trial.has_failed:
        # A cache that fills in the first episodes looks the same. The longer run stops short of the cap.
        wanted = min(_EPISODES_TO_CONFIRM, leak[1] - 2)
        longer = trial.play_more(wanted) if wanted > len(episodes) else None
        if longer and len(longer.ledger.finished) >= len(episodes):
            leak = _leak_in(longer.ledger.finished, cap)
    if leak:
        growth, episode = leak
        message = f"Memory grows by {format_size(growth)} with each episode, "
        message += f"and would meet the cap of {format_size(cap)} at episode {episode}."
        fix = "Free what each episode keeps, such as its frames or its environment."
        yield Finding("memory-grows", None, message, fix, "warning")


def _leak_in(episodes: list[Episode], cap: int) -> tuple[float, int] | None:
    """The process that plays is measured exactly. A leak in any other shows only in the whole."""
    own = [one.own_memory for one in episodes if one.own_memory is not None]
    whole = [one.memory for one in episodes if one.memory is not None]
    of_others = max(0, whole[-1] - own[-1]) if own and whole else 0
    return _leak(own, cap - of_others) or _leak(whole, cap)


def _leak(sizes: list[int], cap: int) -> tuple[float, int] | None:
    """From the memory at each episode's end: the steady growth for each, and the episode at which it meets the cap."""
    third = len(sizes) // 3
    if not third:
        return None
    # The lowest of each third, since garbage comes and goes.
    first, middle, last = (min(sizes[len(sizes) - n * third :][:third]) for n in (3, 2, 1))
    growth = (last - middle) / third
    if growth < _LEAST_GROWTH or middle - first < (last - middle) / 2:
        return None
    episode = len(sizes) + max(1, math.ceil((cap - sizes[-1]) / growth))
    return (growth, episode) if episode <= _HORIZON_EPISODES else None
