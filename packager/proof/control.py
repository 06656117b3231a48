"""Two plays with an entry's own weights, which show how much of a third differs by chance."""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass

from packager.play.player import Answers, Player
from packager.proof.action_statistics import BEYOND_CHANCE, oddness, share_changed

NOISE = 0.02
"""Up to this share of actions may differ between two runs of a policy that counts as repeatable."""


def changed(one: Answers, other: Answers) -> float:
    return share_changed((one.actions[at], other.actions[at]) for at in one.actions.keys() & other.actions.keys())


def variation(player: Player, seed_offset: int) -> float | None:
    """The share of actions that change when the same loaded policy is asked again."""
    answers = player.asked([0, seed_offset])
    return changed(*answers) if len(answers) == 2 else None


@dataclass(frozen=True)
class Control:
    player: Player
    first: Answers
    again: Answers

    @staticmethod
    def of(player: Player) -> Control:
        return Control(player, player.baseline, player.reloaded)

    @property
    def noise(self) -> float:
        return changed(self.first, self.again)

    def stands_out(self, altered: Answers) -> bool:
        """Whether these answers differ by more than the two plays do."""
        if self.noise <= NOISE:
            return changed(self.first, altered) > 0
        first, again = self.first.actions, self.again.actions
        if self.player.sees_actions:
            shared = first.keys() & again.keys() & altered.actions.keys()
            return oddness((altered.actions[at], [first[at], again[at]]) for at in shared) > BEYOND_CHANCE
        own = [float(figures[0]) for figures in (*first.values(), *again.values())]
        other = [float(figures[0]) for figures in altered.actions.values()]
        error = max(statistics.pstdev(own), statistics.pstdev(other)) * math.sqrt(1 / len(own) + 1 / len(other))
        return statistics.fmean(own) - statistics.fmean(other) > BEYOND_CHANCE * error

    def plays_alike(self, altered: Answers) -> bool:
        """Whether it went on as far, in the same environment, and chose the same but for chance."""
        is_whole = len(altered.actions) >= len(self.again.actions) > 0
        if not is_whole or altered.has_parted > self.again.has_parted:
            return False
        if self.noise <= NOISE or not self.player.sees_actions:
            return not self.stands_out(altered)
        first, again = self.first.actions, self.again.actions
        shared = first.keys() & again.keys() & altered.actions.keys()
        # A policy that has stopped sampling differs too.
        return abs(oddness((altered.actions[at], [first[at], again[at]]) for at in shared)) <= BEYOND_CHANCE
