"""The policy's choices, from when they are made until an environment receives an action."""

import copy
import sys
import threading
import time
from typing import Any, Callable, List, Optional, Set, Tuple

from .crashes import _note_exception, _watched_call
from .evidence import _JOB, _emit, _here
from .ledger import _ledger
from .shares import _Choice
from .values import _fingerprint, _Numbers, _same_action


class _Pending:
    def __init__(self) -> None:
        self.choices: List[Tuple[int, _Choice]] = []  # Each with the id of its policy. Oldest first.
        self.stepping_threads: Set[int] = set()
        self.weights_are_seen = False  # Whether some trainer's hooks have seen a choice being made.

    def offer(self, policy: Any, choice: _Choice, observation: Any = None) -> None:
        choice.thread, choice.fingerprint = threading.get_ident(), _fingerprint(observation)
        if "follow" in _JOB:
            choice.observation = copy.deepcopy(observation) if choice.fingerprint else observation
        self.weights_are_seen = self.weights_are_seen or not choice.opaque
        _ledger.policy_was_asked = True
        # One policy may serve several environments in turn. Beyond that, a new choice replaces the last.
        environments = sum(episode.side == "environment" for episode in _ledger.open_episodes())
        with _ledger.lock:
            earlier = [pair for pair in self.choices if pair[0] == id(policy)]
            if len(earlier) >= max(environments, 1):
                self.choices.remove(earlier[0])
            self.choices = [*self.choices[-1000:], (id(policy), choice)]

    def candidates(self) -> List[_Choice]:
        """This thread's choices, and those of threads that only choose."""
        thread = threading.get_ident()
        self.stepping_threads.add(thread)
        return [one for _, one in self.choices if one.thread == thread or one.thread not in self.stepping_threads]

    def take(self, fingerprint: Optional[int], action: _Numbers) -> Optional[_Choice]:
        """The choice that an environment's action stands for, if the policy was asked."""
        with _ledger.lock:
            candidates = self.candidates()
            # Several are made on one observation when an ensemble votes.
            on_this_observation = [one for one in candidates if fingerprint and one.fingerprint == fingerprint]
            likely = on_this_observation or candidates
            if not likely:
                return None
            taken = next((one for one in likely if one.value and _same_action(one.value, action)), likely[0])
            self.remove([taken, *(one for one in on_this_observation if one.episode is not taken.episode)])
            return taken

    def take_batch(self, actions: List[_Numbers]) -> Optional[List[_Choice]]:
        """The choices for a vector environment, if the policy made them all in one call."""
        with _ledger.lock:
            candidates, size = self.candidates(), len(actions[0])
            if len(candidates) != 1 or len(candidates[0].value or ()) != size * len(actions):
                return None
            self.remove(candidates)
        batch, values = candidates[0], candidates[0].value or ()
        return [_Choice(values[at : at + size], batch.seconds, batch.opaque) for at in range(0, len(values), size)]

    def remove(self, taken: List[_Choice]) -> None:
        self.choices = [pair for pair in self.choices if pair[1] not in taken]
        for choice in taken:
            if choice.episode:
                choice.episode.withdraw()


_pending = _Pending()


def _timed_choice(call: Callable[[], Any], is_first: bool) -> Tuple[Any, Optional[float]]:
    """Runs a policy. Returns its action, and its seconds unless this is its first call, which may compile it."""
    if _here.in_policy:  # An `act` function has called an agent.
        return _watched_call_inside(call), None
    started, _here.in_policy = time.perf_counter(), True
    try:
        action = _watched_call("policy", call)
    finally:
        _here.in_policy, _here.policy_seed = False, None
    seconds = time.perf_counter() - started
    if is_first:
        _emit("first-choice", seconds=seconds)
    return action, None if is_first else seconds


def _watched_call_inside(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except Exception as error:
        _note_exception(error, "policy", sys._getframe())
        raise
