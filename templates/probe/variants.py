"""Loads the entrant's policy again and again in one process, each time with other weights or seeds, and asks it."""

import functools
import time
from typing import Any, Callable

from .entry import loader
from .evidence import JOB, emit, this_thread
from .readers import reading
from .tracing import answers_of, tracing


def answer_in_variants(ask_policy: Callable[..., Any], seats: int) -> None:
    tracing.has_answered, deadline = True, time.monotonic() + JOB["variant_seconds"]
    for variant in JOB["variants"] if loader._setting("submission.policy") else ():
        reading.alteration, reading.arrays_altered = variant["alteration"], 0
        policy = _loaded_again(seats)
        answers = answers_of(functools.partial(ask_policy, policy), variant["offset"])[0] if policy else []
        emit("variant", numbers=answers, arrays_altered=reading.arrays_altered)
        if time.monotonic() > deadline:
            break
    tracing.end()


def _loaded_again(seats: int) -> Any:
    """None if `load` refuses these weights."""
    this_thread.unwatched = True
    try:
        with loader._as_in_training():
            load = loader._imported(loader._setting("submission.policy"))
            policy = loader._loaded(lambda: load(loader._checkpoint_folders()[0]))
            policy._act_in(seats - 1)
            return policy
    except Exception:
        return None
    finally:
        this_thread.unwatched = False
