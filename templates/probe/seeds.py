"""Seeding, which happens only in a run for which rlsubmit gives a seed."""

import contextlib
import random
import sys
from typing import Any, Optional

from ..loader.hooks import _wrap
from .evidence import EVIDENCE, JOB, this_thread

FIRST_SEED: Optional[int] = JOB.get("seed")
PLAYERS_SEED = 1640531527  # For a rival's generators. It is far from the seeds that people choose for a game.


def claim_episodes(count: int) -> int:
    """Takes the next `count` numbers of episodes, and returns the first. A file counts them for all processes."""
    with open(f"{EVIDENCE}.episodes", "ab", buffering=0) as file:
        file.write(b"." * count)
        return file.tell() - count


def mixed_seed(*numbers: int) -> int:
    """One seed from several numbers, the same in every version of Python."""
    seed = 0
    for number in numbers:
        seed = (seed * 1000003 + number + 1) % (2**31 - 1)
    return seed


def reseed(seed: int) -> None:
    """Seeds the global generators that are cheap to seed."""
    random.seed(seed)
    with contextlib.suppress(ImportError):
        import numpy

        numpy.random.seed(seed % 2**32)
    if hasattr(sys.modules.get("torch"), "default_generator"):
        sys.modules["torch"].default_generator.manual_seed(seed)
    this_thread.policy_seed = seed


def seed_new_generators() -> None:
    """A generator that is made without a seed then takes one from the global generator, and not from the system."""

    def seed(original: Any, generator: Any, a: Any = None, *args: Any, **kwargs: Any) -> None:
        original(generator, random.getrandbits(64) if a is None else a, *args, **kwargs)

    _wrap(random.Random, "seed", seed)
    with contextlib.suppress(ImportError, AttributeError):  # NumPy before 1.19 has it elsewhere.
        import numpy.random

        numpy.random.bit_generator.randbits = random.getrandbits


def reseed_tensorflow(seed: int) -> None:
    """Apart from the others, because it clears TensorFlow's caches."""
    with contextlib.suppress(KeyError, AttributeError):
        sys.modules["tensorflow"].compat.v1.set_random_seed(seed)


def seed_loading() -> None:
    """Seeds whatever is drawn while the policy is built, such as the weights that a checkpoint fails to fill."""
    if JOB.get("load_seed") is not None:
        reseed(JOB["load_seed"])
        reseed_tensorflow(JOB["load_seed"])


def reseed_agent(agent: Any, seed: int) -> None:
    """A JAX agent of Dopamine's has a generator of its own."""
    if hasattr(agent, "_rng") and "jax" in sys.modules:
        agent._rng = sys.modules["jax"].random.PRNGKey(seed)
