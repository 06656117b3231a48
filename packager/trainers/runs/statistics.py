"""A normaliser's statistics, which an agent saves beside its weights and cannot act rightly without."""

from __future__ import annotations

import re

from packager.checkpoint.folder import Folder
from packager.checkpoint.model import Iteration
from packager.checkpoint.names import is_desktop_litter
from packager.text.sizes import MIB
from packager.trainers import is_leftover, is_replay

_MAX_BYTES = 64 * MIB
_NAME = re.compile(r"norm|scaler|statistics|(?<![a-z])(?:rms|stats?|moments|mean|std|var)(?![a-z])", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![A-Za-z0-9])[0-9]{1,18}(?![A-Za-z0-9])")


def statistics_of(folder: Folder, iterations: list[Iteration], chosen: Iteration) -> tuple[str, ...]:
    """The files named like statistics that have the chosen iteration's number, or no number at all."""
    known = {name for iteration in iterations for name in iteration.files}
    found = []
    for name, size in folder.sizes.items():
        if "/" in name or name in known or size > _MAX_BYTES or not is_named_like_statistics(name):
            continue
        numbers = [int(number) for number in _NUMBER.findall(name)]
        if not numbers or chosen.number in numbers:
            found.append(name)
    return tuple(found)


def is_named_like_statistics(name: str) -> bool:
    is_other = is_replay(name) or is_leftover(name) or is_desktop_litter(name) or name.endswith((".py", ".log"))
    return not is_other and _NAME.search(name) is not None
