"""The organiser's game and limits, from her settings file."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packager import __version__
from packager.repo.folder import files_below
from packager.results.errors import UsageError
from packager.rules.opening import settings_in
from packager.settings import Flags, Settings
from packager.settings.values import is_function_name
from packager.system.python_imports import gather
from packager.text.sizes import GB

_BUILD_SECONDS = 1800
_LEAST_FOR_A_BUILD = 2 * GB
_FOR_THE_MACHINE = GB
# What changes no score. Everything else in the settings tells one contest from another.
_HOW_IT_IS_RUN = ("wheels", "build_network", "build_memory", "contest_hosts", "tag_prefix", "remote")


@dataclass(frozen=True)
class Contest:
    """It is sent to workers whole."""

    settings: Settings
    files: dict[str, bytes]
    """The environment's code and data."""
    version: str = __version__

    @cached_property
    def digest(self) -> str:
        # Against the defaults, so that a setting that a later release adds changes nothing.
        said = {name: value for name, value in vars(self.settings).items() if value != getattr(Settings(), name)}
        said = {name: value for name, value in said.items() if name not in _HOW_IT_IS_RUN}
        files = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return hashlib.sha256(ascii((sorted(said.items()), sorted(files.items()))).encode()).hexdigest()[:16]

    @property
    def memory(self) -> int:
        """What one entry and its referee may take."""
        return self.settings.memory + self.settings.referee_memory

    @property
    def build_memory(self) -> int:
        return self.settings.build_memory or max(self.memory, _LEAST_FOR_A_BUILD)

    @property
    def requirements(self) -> list[str]:
        named = list(self.settings.contest_requirements)
        is_an_id = not is_function_name(str(self.settings.contest_environment))
        has_library = any(re.match(r"gym(nasium)?\b(?!-)", line) for line in named)
        return [*named, "numpy", *(["gymnasium"] if is_an_id and not has_library else [])]


def spare_memory(total: int) -> int:
    return max(0, total - _FOR_THE_MACHINE)


def read_contest(path: Path, flags: Flags) -> Contest:
    settings = settings_in(path, flags)
    for key, value, example in (
        ("environment", settings.contest_environment, '"arena:make"'),
        ("seeds", settings.contest_seeds, "[11, 12, 13, 14, 15]"),
    ):
        if not value:
            raise UsageError(f"{path} has no contest.{key}.", f"Add under [contest]: {key} = {example}")
    # Only the flag, typed for this run, may choose to run strangers' code unconfined.
    engine = "local" if flags.get("engine") == "local" else "docker"
    settings = replace(settings, engine=engine, build_timeout=settings.build_timeout or _BUILD_SECONDS)
    return Contest(settings, _files_of(settings, path.parent))


def _files_of(settings: Settings, folder: Path) -> dict[str, bytes]:
    paths: list[Path] = []
    if is_function_name(str(settings.contest_environment)):
        module = str(settings.contest_environment).partition(":")[0]
        paths += gather([module], [folder], whole_packages=True).files
    for name in settings.contest_files:
        if not (folder / name).exists():
            raise UsageError(f"contest.include names {name}, which is not in {folder}.", "Correct that path.")
        paths += files_below(folder / name) if (folder / name).is_dir() else [folder / name]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
