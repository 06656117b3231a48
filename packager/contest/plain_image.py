"""An image that has only packages: for a referee, and for a player that names none of its own."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from packager.engines import open_engine
from packager.engines.model import Build
from packager.images.dockerfile import ImagePlan
from packager.images.recipe import python_image
from packager.repo.folder import snapshot_of
from packager.settings import Settings

PYTHON = "3.11"
_ONE_AT_A_TIME = threading.Lock()


def build_plain_image(
    settings: Settings, base: str | None, requirements: Sequence[str], tree: Path, progress: Callable[[str], None]
) -> Build:
    """`tree` is a folder to make, whose name the image gets."""
    plan = ImagePlan(
        base or python_image(PYTHON), home="/tmp", source="requirements.txt", source_files=["requirements.txt"]
    )
    tree.mkdir(parents=True, exist_ok=True)
    (tree / "Dockerfile").write_text(plan.dockerfile())
    (tree / "requirements.txt").write_text("\n".join(requirements))
    digest = hashlib.sha256(ascii((plan.dockerfile(), list(requirements))).encode()).hexdigest()
    with _ONE_AT_A_TIME:
        return open_engine(settings).build(snapshot_of(tree, digest), tree, progress)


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
