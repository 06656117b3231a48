"""The packed files as an entry's own readers return them, and alterations that the probe makes there."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import msgspec

from packager.checkpoint.normalisers import Array
from packager.play.events import Event
from packager.play.trace import Numbers


@dataclass(frozen=True)
class ArrayAlteration:
    arrays: tuple[Array, ...]
    steps: tuple[str, ...]
    """Of "shuffle", "negate", "poison", which fills an array with NaN, and "mend", which takes its NaN out."""
    seed: int = 0

    @property
    def orders(self) -> dict[str, object]:
        by_file = defaultdict(list)
        for one in self.arrays:
            by_file[one.file].append(one.name)
        return {"arrays": by_file, "steps": self.steps, "seed": self.seed}


@dataclass(frozen=True)
class Variant:
    """One way to load a policy and ask it."""

    alteration: ArrayAlteration | None = None
    offset: int = 0
    """Moves the seeds of its choices."""

    @property
    def orders(self) -> dict[str, object]:
        return {"alteration": self.alteration and self.alteration.orders, "offset": self.offset}


class VariantAnswers(msgspec.Struct):
    numbers: list[Numbers]
    arrays_altered: int = 0


@dataclass
class Readings:
    opened: set[str] = field(default_factory=set)
    partly_seen: set[str] = field(default_factory=set)
    """The files that hold something which the probe cannot look into."""
    variants: list[VariantAnswers] = field(default_factory=list)
    _arrays: dict[tuple[str, str], Array] = field(default_factory=dict)

    @property
    def arrays(self) -> list[Array]:
        return list(self._arrays.values())

    def _on_opened(self, event: Event) -> None:
        self.opened.add(str(event["file"]))

    def _on_read(self, event: Event) -> None:
        self._arrays |= {(one.file, one.name): one for one in msgspec.convert(event["arrays"], list[Array])}
        if event["is_partial"]:
            self.partly_seen.add(str(event["file"]))

    def _on_variant(self, event: Event) -> None:
        self.variants.append(msgspec.convert(event, VariantAnswers))
