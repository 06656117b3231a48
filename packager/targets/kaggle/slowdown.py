"""How many times slower a processor an archive would survive, from the times of its calls here."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from packager.play.readings import Variant
from packager.results.findings import Finding
from packager.targets.kaggle.arena import Arena
from packager.targets.kaggle.events import Game, Seat

KAGGLES_SLOWDOWN = 3
"""Kaggle took 8.5 s to import torch (shMotaharpour/Chista, KaggleProbes), which takes about 3 s on a usual machine."""
MOST = 1000
_CALLS_WITH_A_FAST_CLOCK = 20
_LOOKS_LIKE_A_SEARCH = 0.2
"""The share of the time for an action that a bot takes before it is asked whether it goes by its clock."""


def slowdown_of(arena: Arena, games: Sequence[Game]) -> float:
    plain = _survived(games, 0)
    return _survived(games, _share_by_the_clock(arena, games)) if plain < KAGGLES_SLOWDOWN else plain


def judge_slowdown(slowdown: float) -> Iterator[Finding]:
    if slowdown < KAGGLES_SLOWDOWN:
        message = f"The agent would run out of time on a processor more than {slowdown:g} times slower than this one. "
        message += f"Kaggle's have been about {KAGGLES_SLOWDOWN} times slower than a usual one."
        fix = "Make it load and act faster, or have it go by the clock and by observation.remainingOverageTime."
        yield Finding("slow-action", None, message, fix, "warning")


def _survived(games: Sequence[Game], by_the_clock: float) -> float:
    low, high = 1.0, float(MOST)
    while high / low > 1.001:
        middle = math.sqrt(low * high)
        is_in_time = all(_is_in_time(game, seat, middle, by_the_clock) for game in games for seat in game.ours)
        low, high = (middle, high) if is_in_time else (low, middle)
    return float(f"{low:.2g}") if low >= 10 else math.floor(low * 10) / 10


def _is_in_time(game: Game, seat: Seat, slowdown: float, by_the_clock: float) -> bool:
    """A bot that searches until its clock says to stop takes no longer on a slower processor. Loading does."""
    factor = by_the_clock + (1 - by_the_clock) * slowdown
    stretches = [[one * factor for one in stretch] for stretch in seat.seconds]
    if stretches:
        stretches[0][0] += (seat.load_seconds or 0) * (slowdown - factor)
    overruns = (sum(max(0, one - game.act_timeout) for one in stretch) for stretch in stretches)
    return all(one <= seat.bank for one in overruns) and sum(map(sum, stretches)) <= game.run_timeout


def _share_by_the_clock(arena: Arena, games: Sequence[Game]) -> float:
    """Of its time. Its calls are put to it again while its clock runs faster, as it would on a slower processor."""
    seats = [(game, seat) for game in games for seat in game.ours if len(seat.calls.waits) > 1]
    if not seats:
        return 0
    game, seat = max(seats, key=lambda pair: sum(pair[1].later_seconds))
    before = seat.later_seconds[:_CALLS_WITH_A_FAST_CLOCK]
    if max(before) < _LOOKS_LIKE_A_SEARCH * game.act_timeout:
        return 0
    orders = {
        "sittings": [[{"data": seat.calls.data, "count": len(before) + 1}]],
        "variants": [Variant().orders | {"clock_speed": KAGGLES_SLOWDOWN}],
    }
    after = [one.seconds for one in arena.ask("with a faster clock", orders)[1].answers[0][1:] if not one.error]
    saved = 1 - sum(after) / sum(before) if len(after) == len(before) else 0
    return min(1, max(0, saved / (1 - 1 / KAGGLES_SLOWDOWN)))
