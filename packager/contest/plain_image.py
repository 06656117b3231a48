"""An image that has only packages: for a referee, and for a player that names none of its own."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from packager.engines import open_engine
from packager.engines.model import Build
from packager.engines.own_image import build_own_image
from packager.images.dockerfile import ImagePlan
from packager.images.recipe import python_image
from packager.settings import Settings

PYTHON = "3.11"
_ONE_AT_A_TIME = threading.Lock()


def build_plain_image(
    settings: Settings, base: str | None, requirements: Sequence[str], tree: Path, progress: Callable[[str], None]
) -> Build:
    plan = ImagePlan(
        base or python_image(PYTHON), home="/tmp", source="requirements.txt", source_files=["requirements.txt"]
    )
    files = {"Dockerfile": plan.dockerfile(), "requirements.txt": "\n".join(requirements)}
    with _ONE_AT_A_TIME:
        return build_own_image(open_engine(settings), files, tree, progress)


def packages_of_game(name: str) -> list[str]:
    """What a game needs that is one of PettingZoo's own."""
    family = name.removeprefix("pettingzoo.").replace("/", ".").partition(".")[0]
    is_builtin = family in ("classic", "butterfly", "sisl", "atari") and name.startswith(("pettingzoo.", f"{family}/"))
    extras = {
        "chess": "chess",
        "holdem": "rlcard",
        "butterfly": "pymunk",
        "sisl": "pymunk",
        "hanabi": "shimmy[openspiel]",
    }
    return (
        ["pettingzoo", "pygame-ce", *(package for word, package in extras.items() if word in name)]
        if is_builtin
        else []
    )
