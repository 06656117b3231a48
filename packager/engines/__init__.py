"""The engines that can build and run an entry. A new one is a module in this folder and a line in `ENGINES`."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable

from packager.engines.model import Engine
from packager.results.errors import MachineError
from packager.settings import Settings
from packager.settings.tables import ENGINES


def open_engine(settings: Settings, name: str | None = None) -> Engine:
    """Unless it is named, that of the settings, which must have chosen one."""
    engine: Engine = pkgutil.resolve_name(f"{__name__}.{ENGINES[name or settings.evaluation.engine]}")(settings)
    return engine


def choose_engine(settings: Settings, note: Callable[[str], None]) -> Engine:
    """Returns the engine of the settings. `note` is told when `auto` falls back to the local one."""
    if settings.evaluation.engine != "auto":
        return open_engine(settings)
    try:
        return open_engine(settings, "docker")
    except MachineError as error:
        note(f"{error.message} The local engine ran instead.")
        return open_engine(settings, "local")
