"""The weights that were restored in this process, and how often they were used."""

import weakref
from typing import Any, Callable, List, Optional

from .entry import listens_to, loader
from .evidence import emit


class _RestoredWeights:
    def __init__(self) -> None:
        self.any = False
        self.evaluations: Optional[int] = None  # Of the weights, by any route. None where the hooks cannot see them.
        self.checks: List[Any] = []  # Weak references: an agent that the entry has let go of must be freed.
        self.kept: List[Callable[[], None]] = []  # The checks that no agent keeps alive.

    def evaluated(self) -> None:
        self.evaluations = (self.evaluations or 0) + 1

    def verify_again(self) -> None:
        evaluations = self.evaluations
        for check in filter(None, [reference() for reference in self.checks]):
            check()
        self.evaluations = evaluations  # Reading the weights to verify them is not playing.

    def require(self) -> None:
        """The loader cannot see every trainer's loading, and the probe can."""
        if not self.any:
            message = "An episode was played before any weights were restored and verified."
            raise loader._failure("agent-not-restored", message)


restores = _RestoredWeights()


@listens_to("restored")
def _on_restored(digests: List[str], check: Optional[Callable[[], None]] = None, keep: bool = False) -> None:
    restores.any = True
    emit("restored", digests=digests)
    if check:
        restores.checks.append(weakref.ref(check))
        restores.kept += [check] if keep else []


@listens_to("loaded")
def _on_loaded(files: List[str]) -> None:
    restores.any = True
    emit("loaded", files=files)
