"""Seeding, which happens only in a run for which rlsubmit gives a seed."""

import contextlib
import random
import sys
from typing import Optional

from .evidence import _EVIDENCE, _JOB, _here

_FIRST_SEED: Optional[int] = _JOB.get("seed")


def _claim_episodes(count: int) -> int:
    """Takes the next `count` numbers of episodes, and returns the first. A file counts them for all processes."""
    with open(f"{_EVIDENCE}.episodes", "ab", buffering=0) as file:
        file.write(b"." * count)
        return file.tell() - count


def _mixed(*numbers: int) -> int:
    """One seed from several numbers, the same in every version of Python."""
    seed = 0
    for number in numbers:
        seed = (seed * 1000003 + number + 1) % (2**31 - 1)
    return seed


def _reseed(seed: int) -> None:
    """Seeds the global generators that are cheap to seed."""
    random.seed(seed)
    with contextlib.suppress(ImportError):
        import numpy

        numpy.random.seed(seed % 2**32)
    if hasattr(sys.modules.get("torch"), "default_generator"):
        sys.modules["torch"].default_generator.manual_seed(seed)
    _here.policy_seed = seed


def _reseed_tensorflow(seed: int) -> None:
    """Apart from the others, because it clears TensorFlow's caches."""
    with contextlib.suppress(KeyError, AttributeError):
        sys.modules["tensorflow"].compat.v1.set_random_seed(seed)


def _seed_loading() -> None:
    """Seeds whatever is drawn while the policy is built, such as the weights that a checkpoint fails to fill."""
    if _JOB.get("load_seed") is not None:
        _reseed(_JOB["load_seed"])
        _reseed_tensorflow(_JOB["load_seed"])
