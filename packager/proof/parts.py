"""The groups of arrays that are tried one by one: each file, and each named part of a network."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from packager.checkpoint.normalisers import Array, words_of

_DEEPEST = 3
_MOST_PARTS = 16
_FEWEST_NUMBERS = 16
_FOR_TRAINING = re.compile(r"\b(?:critics?|values?|vf|qf?\d?|target|opt\w*)\b")
_OF_A_LAYER = re.compile(r"weight\w*|bias\w*|kernel|\d+")


@dataclass(frozen=True)
class Part:
    file: str
    name: str
    """Empty for the whole file."""
    arrays: tuple[Array, ...]

    @property
    def size(self) -> int:
        return sum(one.size for one in self.arrays)

    @property
    def is_for_training(self) -> bool:
        return is_named_for_training(self.name or self.file.rpartition("/")[2])

    def is_within(self, other: Part) -> bool:
        return set(self.arrays) < set(other.arrays)


def is_named_for_training(name: str) -> bool:
    return _FOR_TRAINING.search(" ".join(words_of(name))) is not None


def parts_of(arrays: Sequence[Array]) -> list[Part]:
    """None of them holds all the arrays. The likeliest to be unused come first."""
    groups: dict[tuple[str, str], list[Array]] = defaultdict(list)
    for one in arrays:
        groups[one.file, ""].append(one)
        for match in list(re.finditer(r"[^/.]+", one.name))[:_DEEPEST]:
            if not _OF_A_LAYER.fullmatch(match[0]):
                groups[one.file, one.name[: match.end()]].append(one)
    distinct: dict[tuple[Array, ...], Part] = {}
    for (file, name), members in groups.items():
        part = Part(file, name, tuple(members))
        is_small = sum(math.prod(one.shape) for one in members) < _FEWEST_NUMBERS
        if len(members) < len(arrays) and (part.is_for_training or not name or not is_small):
            distinct.setdefault(part.arrays, part)
    ordered = sorted(distinct.values(), key=lambda part: (bool(part.name), not part.is_for_training, -part.size))
    return ordered[:_MOST_PARTS]
