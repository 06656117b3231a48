"""The policy's choices, from when they are made until an environment receives an action."""

import copy
import sys
import threading
import time
from typing import Any, Callable, List, Optional, Set, Tuple

from .crashes import note_exception, watched_call
from .episodes import ledger
from .evidence import JOB, emit, this_thread
from .shares import Choice
from .values import Numbers, fingerprint_of, same_action


class _Pending:
    def __init__(self) -> None:
        self.choices: List[Tuple[int, Choice]] = []  # Each with the id of its policy. Oldest first.
        self.stepping_threads: Set[int] = set()
        self.weights_are_seen = False  # Whether some trainer's hooks have seen a choice being made.

    def offer(self, policy: Any, choice: Choice, observation: Any = None) -> None:
        choice.thread, choice.fingerprint = threading.get_ident(), fingerprint_of(observation)
        if "follow" in JOB:
            choice.observation = copy.deepcopy(observation) if choice.fingerprint else observation
        self.weights_are_seen = self.weights_are_seen or not choice.opaque
        ledger.policy_was_asked = True
        # One policy may serve several environments in turn. Beyond that, a new choice replaces the last.
        environments = sum(episode.side == "environment" for episode in ledger.open_episodes())
        with ledger.lock:
            earlier = [pair for pair in self.choices if pair[0] == id(policy)]
            if len(earlier) >= max(environments, 1):
                self.choices.remove(earlier[0])
            self.choices = [*self.choices[-1000:], (id(policy), choice)]

    def candidates(self) -> List[Choice]:
        """This thread's choices, and those of threads that only choose."""
        thread = threading.get_ident()
        self.stepping_threads.add(thread)
        return [one for _, one in self.choices if one.thread == thread or one.thread not in self.stepping_threads]

    def take(self, fingerprint: Optional[int], action: Numbers) -> Optional[Choice]:
        """The choice that an environment's action stands for, if the policy was asked."""
        with ledger.lock:
            candidates = self.candidates()
            # Several are made on one observation when an ensemble votes.
            on_this_observation = [one for one in candidates if fingerprint and one.fingerprint == fingerprint]
            likely = on_this_observation or candidates
            if not likely:
                return None
            taken = next((one for one in likely if one.value and same_action(one.value, action)), likely[0])
            self.remove([taken, *(one for one in on_this_observation if one.episode is not taken.episode)])
            return taken

    def take_batch(self, actions: List[Numbers]) -> Optional[List[Choice]]:
        """The choices for a vector environment, if the policy made them all in one call."""
        with ledger.lock:
            candidates, size = self.candidates(), len(actions[0])
            if len(candidates) != 1 or len(candidates[0].value or ()) != size * len(actions):
                return None
            self.remove(candidates)
        batch, values = candidates[0], candidates[0].value or ()
        return [Choice(values[at : at + size], batch.seconds, batch.opaque) for at in range(0, len(values), size)]

    def remove(self, taken: List[Choice]) -> None:
        self.choices = [pair for pair in self.choices if pair[1] not in taken]
        for choice in taken:
            if choice.episode:
                choice.episode.withdraw()


pending_choices = _Pending()


def timed_choice(call: Callable[[], Any], is_first: bool) -> Tuple[Any, Optional[float]]:
    """Runs a policy. Returns its action, and its seconds unless this is its first call, which may compile it."""
    if this_thread.in_policy:  # An `act` function has called an agent.
        return _watched_call_inside(call), None
    started, this_thread.in_policy = time.perf_counter(), True
    try:
        action = watched_call("policy", call)
    finally:
        this_thread.in_policy, this_thread.policy_seed = False, None
    seconds = time.perf_counter() - started
    if is_first:
        emit("first-choice", seconds=seconds)
    return action, None if is_first else seconds


def _watched_call_inside(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except Exception as error:
        note_exception(error, "policy", sys._getframe())
        raise
