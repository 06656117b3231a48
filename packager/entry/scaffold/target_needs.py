"""Where a target has its say in what `init` writes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from packager.entry.project.model import Project
from packager.entry.scaffold.model import Scaffold
from packager.entry.scaffold.request import EntryOptions, EntryRequest
from packager.settings import Settings
from packager.trainers.stacks import Stack


@dataclass
class Draft:
    """An entry that is being planned."""

    root: Path
    request: EntryRequest
    project: Project
    settings: Settings
    scaffold: Scaffold
    stack: Stack


class EntryNeeds:
    """A target that needs no more than a git tag does overrides nothing."""

    own_libraries: tuple[str, ...] = ()
    """Those that `add_to_entry` pins, in place of what the training interpreter has."""

    @staticmethod
    def settings_for_init(settings: Settings, options: EntryOptions) -> Settings:
        return settings

    @staticmethod
    def add_to_entry(draft: Draft) -> None:
        pass
