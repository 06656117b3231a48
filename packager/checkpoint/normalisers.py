"""Tells which of a checkpoint's arrays are the statistics of a normaliser of observations."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packager.results.findings import Finding
from packager.text.phrases import listing

_CENTRES = {"mean", "means", "mu", "avg", "shift", "center", "centre"}
_SPREADS = {"var", "variance", "std", "stds", "stddev", "sigma", "scale", "m2", "s"}
_OBSERVATIONS = {"obs", "ob", "observation", "observations", "state", "states", "input"}
_NORMALISERS = re.compile(r"\b(?:rms|norm|(?:vec)?normali[sz]\w+|scaler|filter|obs?|observations?)\b")
_OF_SOMETHING_ELSE = re.compile(
    r"\b(?:ret|returns?|rew|rewards?|values?|vf|critics?|target|adv\w*|opt\w*|adam|log|loss\w*|noise|act|actions?"
    r"|rnd|bn\d*|batch|episodes?)\b"
)


@dataclass(frozen=True)
class Array:
    """Numbers in a packed file."""

    file: str
    name: str
    shape: tuple[int, ...]
    is_float: bool
    size: int
    is_finite: bool
    """Minus infinity, which masks use, counts as finite."""
    constant: float | None = None
    """Set if all its numbers are the same."""

    def __str__(self) -> str:
        file = self.file.rpartition("/")[2]
        return f"{self.name} in {file}" if self.name else file


@dataclass(frozen=True)
class Statistics:
    centres: tuple[Array, ...]
    """Also those arrays of a normaliser's file whose names say nothing."""
    spreads: tuple[Array, ...]

    @property
    def arrays(self) -> tuple[Array, ...]:
        return (*self.centres, *self.spreads)

    @property
    def is_fresh(self) -> bool:
        is_centred = all(one.constant == 0 for one in self.centres)
        return bool(self.spreads) and is_centred and all(one.constant == 1 for one in self.spreads)

    @property
    def is_empty(self) -> bool:
        return bool(self.spreads) and all(one.constant == 0 or not one.size for one in self.spreads)


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z][a-z0-9]*", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _stem_words(file: str) -> list[str]:
    return words_of(file.rpartition("/")[2].rpartition(".")[0])


def is_named_like_a_normaliser(file: str) -> bool:
    words = _stem_words(file)
    is_marked = _NORMALISERS.search(" ".join(words)) or (words and set(words) <= _CENTRES | _SPREADS | _OBSERVATIONS)
    return bool(is_marked) and not _OF_SOMETHING_ELSE.search(" ".join(words))


def statistics_among(arrays: Sequence[Array], own_files: Sequence[str], observation_size: int = 0) -> list[Statistics]:
    """`own_files` were packed for their names, as statistics. The other files are weights, and may hold some too."""
    floats = [one for one in arrays if one.is_float and one.shape]
    groups: dict[tuple[str, str], list[Array]] = defaultdict(list)
    for one in floats:
        if _kind_of(one) and not _is_of_something_else(one, floats, own_files):
            others = [word for word in words_of(one.name) if word not in _CENTRES | _SPREADS]
            groups[one.file, " ".join(others)].append(one)
    found = []
    for (file, rest), members in groups.items():
        spreads = tuple(one for one in members if _kind_of(one) == "spread")
        candidate = Statistics(tuple(one for one in members if one not in spreads), spreads)
        is_pair = bool(candidate.centres and candidate.spreads)
        # Without a telling name, a pair may be the distribution that a search drew the weights from.
        has_twin = any(one.file == file and one.shape == members[0].shape and one not in members for one in floats)
        fits = math.prod(members[0].shape) == observation_size and not has_twin
        names_observations = not _OBSERVATIONS.isdisjoint(words_of(_leaf_of(members[0])))
        if names_observations or (is_pair and (file in own_files or fits or _NORMALISERS.search(rest))):
            found.append(candidate)
    for file in own_files:
        unnamed = tuple(one for one in floats if one.file == file and not _OF_SOMETHING_ELSE.search(_path_of(one)))
        is_found = any(one.arrays[0].file == file for one in found)
        if unnamed and is_named_like_a_normaliser(file) and not is_found and not any(map(_is_bound, unnamed)):
            found.append(Statistics(unnamed, ()))
    return found


def _leaf_of(array: Array) -> str:
    return re.split(r"[/.]", array.name)[-1] or " ".join(_stem_words(array.file))


def _path_of(array: Array) -> str:
    return " ".join(words_of(array.name))


def _is_bound(array: Array) -> bool:
    """A pickled wrapper holds its spaces, whether it normalises observations or not."""
    return "space" in _path_of(array)


def _kind_of(array: Array) -> str | None:
    words = set(words_of(_leaf_of(array)))
    return "spread" if words & _SPREADS else "centre" if words & _CENTRES else None


def _is_of_something_else(array: Array, arrays: Sequence[Array], own_files: Sequence[str]) -> bool:
    """Such as a normaliser of rewards, or batch norm, which has weights of its own."""
    layer = array.name.removesuffix(_leaf_of(array))
    has_weights = layer and any(one.file == array.file and one.name == f"{layer}weight" for one in arrays)
    file = _stem_words(array.file) if array.file in own_files else []
    return bool(has_weights or _OF_SOMETHING_ELSE.search(" ".join([*file, _path_of(array)])))


def judge_emptiness(statistics: Statistics, path: str) -> Iterator[Finding]:
    fix = "Save the normaliser that training used, after training, and pack again."
    names = listing(statistics.arrays)
    if statistics.is_empty:
        yield Finding("normaliser-missing", path, f"The statistics are empty, with no variance: {names}.", fix)
    elif statistics.is_fresh:
        message = f"The statistics are empty: {names} are still 0 and 1, as in a normaliser that has seen nothing."
        yield Finding("normaliser-missing", path, message, fix, "warning")
