"""Where a submission goes. A new target is a module in this folder and a line in the table; profiles name it."""

from __future__ import annotations

import pkgutil
import re
from typing import TYPE_CHECKING

from packager.settings import Settings

if TYPE_CHECKING:
    from packager.targets.model import Target

TARGETS = {
    "git-tag": "packager.targets.git.tag:GitTag",
    "kaggle": "packager.targets.kaggle.target:Kaggle",
    "codabench": "packager.targets.codabench.target:Codabench",
}
"""Each is imported when it is first used, so that `check` does not pay for them."""
PROFILES_OF_FILES = {".zip": "codabench", "": "kaggle"}
"""The profile of an archive that is given without one, by the ending of its name."""
PROFILE_OF_GAMES = "kaggle"


def target_of(settings: Settings) -> type[Target]:
    target: type[Target] = pkgutil.resolve_name(TARGETS[settings.host.target])
    return target


def is_a_platforms_game(name: str) -> bool:
    """An id of Gymnasium's or PettingZoo's has a capital, a slash or a version, and a function has a colon."""
    return re.fullmatch(r"[a-z0-9_]+", name) is not None
