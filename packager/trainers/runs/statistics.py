"""A normaliser's statistics, which an agent saves beside its weights and cannot act rightly without."""

from __future__ import annotations

import functools
import os
import re

from packager.checkpoint.folder import Folder
from packager.checkpoint.model import Iteration
from packager.checkpoint.names import is_desktop_litter, read_name
from packager.text.sizes import MIB
from packager.trainers import is_leftover, is_replay

_MAX_BYTES = 64 * MIB
_NAME = re.compile(r"norm|scaler|statistics|(?<![a-z])(?:rms|stats?|moments|mean|std|var)(?![a-z])", re.IGNORECASE)
_OF_DATA = re.compile(r"obs|state|env|data|vec|input|running|reward|ret")
_NUMBER = re.compile(r"(?<![A-Za-z0-9])[0-9]{1,18}(?![A-Za-z0-9])")


def statistics_of(folder: Folder, iterations: list[Iteration], chosen: Iteration) -> tuple[str, ...]:
    """The files named like statistics that were saved with the chosen iteration, or with none in particular."""
    names = [name for name, size in folder.sizes.items() if "/" not in name and size <= _MAX_BYTES]
    candidates = list(filter(is_named_like_statistics, names))
    known = {name for iteration in iterations for name in iteration.files} if candidates else set()
    marks = {chosen.mark or "last"} if chosen == iterations[-1] else {chosen.mark} - {""}
    own, general = [], []
    for name in (name for name in candidates if name not in known and not _is_named_after_another(name, names, chosen)):
        numbers, mark = {int(number) for number in _NUMBER.findall(name)}, read_name(name).mark
        if numbers & {chosen.number, chosen.named_step} or (not numbers and mark in marks):
            own.append(name)
        elif not numbers and not mark:
            general.append(name)
    replaced = {read_name(name).model for name in own}
    return tuple(sorted([*own, *(name for name in general if read_name(name).model not in replaced)]))


def _is_named_after_another(statistics: str, names: list[str], chosen: Iteration) -> bool:
    """As `ppo_rms.npz` is, where `dqn.npz` was chosen and `ppo.npz` lies beside it."""
    stem, ending = os.path.splitext(chosen.prefix)
    if statistics.startswith(stem) or not ending:
        return False
    others = (name.removesuffix(ending) for name in names if name.endswith(ending) and name != statistics)
    return any(statistics.startswith(f"{other}_") and not _OF_DATA.match(other) for other in others)


@functools.lru_cache(2**14)
def is_named_like_statistics(name: str) -> bool:
    is_other = is_replay(name) or is_leftover(name) or is_desktop_litter(name) or name.endswith((".py", ".log"))
    return not is_other and _NAME.search(name) is not None
