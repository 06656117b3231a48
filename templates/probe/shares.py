"""Counting how many of an episode's actions were the policy's."""

import collections
from typing import Any, Dict, Optional

from .values import Numbers, clipped, same_action

_MAX_COUNTED = 10000  # Actions of one episode, to bound the memory.
_MAX_REPEATS = 32  # Of one choice, as by a frame skip.
_TRANSLATED_SHARE = 0.9  # Of the actions, that a translation must explain to be believed.


class Choice:
    """One answer of a policy."""

    def __init__(self, value: Optional[Numbers], seconds: Optional[float] = None, opaque: bool = False) -> None:
        self.value = value  # None if the weights played no part, as when the agent explores.
        self.seconds = seconds
        self.opaque = opaque  # Whether it came from code in which the use of the weights cannot be seen.
        self.actions: Optional[int] = None  # How many the policy chooses among, where that is known.
        self.observation: Any = None
        self.fingerprint: Optional[int] = None
        self.thread = 0
        self.episode: Any = None  # The agent's own, if it marks episodes.


class Shares:
    def __init__(self) -> None:
        self.observed = self.opaque = self.choices = self.repeats = 0
        self.pairs: Any = collections.Counter()  # Of a choice and the action that was taken on it.
        self.repeatable: Optional[Numbers] = None  # The last action, if it was the policy's.
        self.run_of_repeats = 0

    def count(self, choice: Optional[Choice], action: Numbers, bounds: Any = None) -> None:
        """`choice` is None if the policy was not asked since the last action."""
        if self.observed == _MAX_COUNTED:
            return
        self.observed += 1
        if choice is None:
            self.run_of_repeats += 1
            if action == self.repeatable and self.run_of_repeats <= _MAX_REPEATS:
                self.repeats += 1
            else:
                self.repeatable = None
            return
        self.choices += 1
        self.run_of_repeats, self.repeatable = 0, None
        if choice.value is not None:
            followed = same_action(choice.value, action) or same_action(clipped(choice.value, bounds), action)
            self.pairs[action if followed else choice.value, action] += 1
            self.opaque += choice.opaque
            self.repeatable = action

    def summary(self) -> Dict[str, int]:
        """`unproved` counts the followed actions that only shuffling the weights can tie to them."""
        asked = sum(self.pairs.values())
        followed = sum(n for (choice, action), n in self.pairs.items() if choice == action)
        unproved = self.opaque
        if followed < asked and self.is_rescaled():
            followed = unproved = asked
        elif followed < asked:
            followed = max(followed, self.translated())
        # One choice for a whole episode is no frame skip.
        repeats = self.repeats if self.choices > 1 else 0
        share = followed / asked if asked else 0
        return {
            "observed": self.observed,
            "consulted": asked + repeats,
            "followed": followed + int(repeats * share),
            "unproved": min(unproved, followed) + int(repeats * unproved / max(asked, 1)),
        }

    def is_rescaled(self) -> bool:
        """Whether continuous choices became other actions that vary. A rescaled one looks like a replaced one."""
        continuous = any(isinstance(number, float) for choice, _ in self.pairs for number in choice)
        return continuous and len({action for _, action in self.pairs}) > 1

    def translated(self) -> int:
        """How many actions a one-to-one translation of the choices explains, such as a table of button presses."""
        usual: Dict[Numbers, Numbers] = {}
        for (choice, action), _ in self.pairs.most_common():
            usual.setdefault(choice, action)
        actions = set(usual.values())
        if len(actions) < len(usual) or (len(actions) == 1 and len(actions.pop()) == 1):
            return 0  # One number throughout is what a loop that ignores the policy sends.
        explained = sum(self.pairs[pair] for pair in usual.items())
        return explained if explained >= _TRANSLATED_SHARE * sum(self.pairs.values()) else 0
