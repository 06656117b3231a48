"""The packages of an entry's image."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from packager.results.errors import UsageError
from packager.text.package_names import library_name
from packager.trainers import TRAINERS


@dataclass(frozen=True)
class Stack:
    python: str
    library: str
    resolved: dict[str, str]
    no_deps: dict[str, str]
    """Packages whose declared requirements are wrong, or name a heavier build than the one pinned here."""
    recorded: dict[str, str] = field(default_factory=dict)
    """Versions read from the training interpreter."""

    def version(self, library: str) -> str | None:
        return next((v for name, v in (self.resolved | self.no_deps).items() if library_name(name) == library), None)


def read_pins(file: Path) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the versions that pip may resolve, and those to install without their dependencies."""

    def versions(text: str) -> dict[str, str]:
        return dict(line.split("==") for line in text.split())

    resolved, _, no_deps = file.read_text().partition("# no-deps\n")
    return versions(resolved), versions(no_deps)


def known_stack(name: str, extra_pins: Iterable[Path] = ()) -> Stack:
    """The stack of some trainer's `Pins`, with the packages of further files of pins."""
    known = {pins.name: (trainer, pins) for trainer in TRAINERS for pins in trainer.pins}
    if name not in known:
        similar = [other for other in known if other.partition("-")[0] == name.partition("-")[0]]
        raise UsageError(f"There are no pins for {name}.", f"There are pins for {', '.join(similar)}. Or use --python.")
    trainer, pins = known[name]
    resolved, no_deps = read_pins(pins.file)
    for file in extra_pins:
        resolved |= read_pins(file)[0]
    return Stack(pins.python, trainer.library, resolved, no_deps)
