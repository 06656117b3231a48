"""The organiser's game and limits, from her settings file."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packager.contest.digest import contest_digest
from packager.contest.plain_image import packages_of_game
from packager.repo.folder import files_below
from packager.results.errors import UsageError
from packager.rules.opening import settings_in
from packager.settings import Flags, Settings
from packager.settings.values import is_function_name
from packager.system.digests import this_release
from packager.system.python_imports import gather
from packager.targets import PROFILE_OF_GAMES, is_a_platforms_game
from packager.text.sizes import GB

_BUILD_SECONDS = 1800
_LEAST_FOR_A_BUILD = 2 * GB
_FOR_THE_MACHINE = GB


@dataclass(frozen=True)
class Contest:
    """It is sent to workers whole."""

    settings: Settings
    files: dict[str, bytes]
    """The environment's code and data."""
    version: str = field(default_factory=this_release)
    seats: int = 1
    """Known once a referee has opened the game."""

    @cached_property
    def digest(self) -> str:
        return contest_digest(self.settings, self.files)

    @property
    def memory(self) -> int:
        """What one entry, or two in their seats, and the referee may take."""
        seats = 2 * math.ceil(self.seats / 2) if self.seats > 1 else 1
        return self.settings.evaluation.memory * seats + self.settings.contest.memory

    @property
    def is_a_platforms(self) -> bool:
        return is_a_platforms_game(str(self.settings.contest.environment))

    @property
    def build_memory(self) -> int:
        return self.settings.image.build_memory or max(self.memory, _LEAST_FOR_A_BUILD)

    @property
    def requirements(self) -> list[str]:
        named = list(self.settings.contest.requirements)
        is_an_id = not is_function_name(str(self.settings.contest.environment))
        has_library = any(re.match(r"gym(nasium)?\b(?!-)", line) for line in named)
        named += packages_of_game(str(self.settings.contest.environment))
        return [*named, "numpy", *(["gymnasium"] if is_an_id and not has_library else [])]


def spare_memory(total: int) -> int:
    return max(0, total - _FOR_THE_MACHINE)


def read_contest(path: Path, flags: Flags) -> Contest:
    settings = settings_in(path, flags)
    for key, value, example in (
        ("environment", settings.contest.environment, '"arena:make"'),
        ("seeds", settings.contest.seeds, "[11, 12, 13, 14, 15]"),
    ):
        if not value:
            raise UsageError(f"{path} has no contest.{key}.", f"Add under [contest]: {key} = {example}")
    if is_a_platforms_game(str(settings.contest.environment)):
        settings = settings_in(path, {**flags, "profile": PROFILE_OF_GAMES})
    # Only the flag, typed for this run, may choose to run strangers' code unconfined.
    engine = "local" if flags.get("engine") == "local" else "docker"
    settings = settings.having(
        {"evaluation.engine": engine, "image.build_timeout": settings.image.build_timeout or _BUILD_SECONDS}
    )
    return Contest(settings, _files_of(settings, path.parent))


def _files_of(settings: Settings, folder: Path) -> dict[str, bytes]:
    paths: list[Path] = []
    if is_function_name(str(settings.contest.environment)):
        module = str(settings.contest.environment).partition(":")[0]
        paths += gather([module], [folder], whole_packages=True).files
    for name in settings.contest.include:
        if not (folder / name).exists():
            raise UsageError(f"contest.include names {name}, which is not in {folder}.", "Correct that path.")
        paths += files_below(folder / name) if (folder / name).is_dir() else [folder / name]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
