"""The engines that can build and run an entry. A new one is a module in this folder and a line in the table."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING

from packager.results.errors import MachineError

if TYPE_CHECKING:
    from packager.evaluation.engines.model import Engine
    from packager.settings import Settings

# Each is imported only when it is used: the settings need the names, and `check` must not pay for Docker's library.
ENGINES = {"docker": "docker_engine:DockerEngine", "local": "local_engine:LocalEngine"}


def open_engine(name: str, settings: Settings) -> Engine:
    engine: Engine = pkgutil.resolve_name(f"{__name__}.{ENGINES[name]}")(settings)
    return engine


def choose_engine(settings: Settings, note: Callable[[str], None]) -> Engine:
    """Returns the engine of the settings. `note` is told when `auto` falls back to the local one."""
    if settings.engine != "auto":
        return open_engine(settings.engine, settings)
    try:
        return open_engine("docker", settings)
    except MachineError as error:
        note(f"{error.message} The local engine ran instead.")
        return open_engine("local", settings)
