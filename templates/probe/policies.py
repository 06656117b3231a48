"""Watching the loader's policies, which are `act` functions."""

import functools
from typing import Any

from ..loader.hooks import _wrap
from .choices import pending_choices, timed_choice
from .evidence import JOB, this_thread
from .generators import move_private_generators
from .shares import Choice
from .tracing import answer_all, is_to_answer, record_call, seed_of_recorded_call
from .values import numbers_of
from .variants import answer_in_variants


class _State:
    def __init__(self) -> None:
        self.is_reset, self.has_acted = True, False


def state_of(policy: Any) -> _State:
    state: _State = vars(policy).setdefault("_rlsubmit_state", _State())
    return state


def watch_policies(kind: Any) -> None:
    _wrap(kind, "reset", _reset)
    _wrap(kind, "_choose", _choose)


def ask_policy(policy: Any, first: bool, reward: float, observation: Any, *args: Any, **kwargs: Any) -> Any:
    if first:
        policy.reset()
    elif hasattr(policy.act, "rewarded"):
        policy.act.rewarded(reward)
    return policy._act_in(kwargs.pop("_seat", 0))(observation, *args, **kwargs)


def _reset(original: Any, policy: Any, *args: Any, **kwargs: Any) -> None:
    state_of(policy).is_reset = True
    original(policy, *args, **kwargs)


def _choose(original: Any, policy: Any, observation: Any, *args: Any, **kwargs: Any) -> Any:
    state, choose = state_of(policy), functools.partial(original, policy, observation, *args, **kwargs)
    if this_thread.unwatched or this_thread.in_policy:
        try:
            return choose()
        finally:
            state.is_reset = state.is_reset and not this_thread.in_policy
    first = state.is_reset
    is_seen = hasattr(policy.act, "has_explored")  # Such a policy is ours, and takes each choice from its weights.
    move_private_generators()
    if "variants" in JOB and is_to_answer("act"):
        answer_in_variants(ask_policy, len(policy._acts))
    elif is_to_answer("act") or (is_seen and is_to_answer("agent")):
        answer_all(functools.partial(ask_policy, policy))
        policy.reset()
    seed = seed_of_recorded_call(policy, "act")
    action, seconds = timed_choice(choose, not state.has_acted)
    state.is_reset, state.has_acted = False, True
    if is_seen:
        pending_choices.offer(
            policy, Choice(None if policy.act.has_explored else numbers_of(action), seconds), observation
        )
    elif not pending_choices.weights_are_seen:  # Otherwise only the choices that the weights are seen to make count.
        pending_choices.offer(policy, Choice(numbers_of(action), seconds, opaque=True), observation)
    if seed is not None:
        record_call(seed, first, 0.0, observation, action, (args, kwargs) if args or kwargs else None)
    return action
