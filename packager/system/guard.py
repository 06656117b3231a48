"""The one guard on every path of the user's that rlsubmit writes.

A path is claimed before the work starts. That is refused if it holds a file that rlsubmit did not write, or one that
has changed since. The claim remembers what it saw, and looks again at the moment of writing.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from packager.results.errors import UsageError
from packager.system.digests import digest_of
from packager.system.paths import cache_folder, replacement
from packager.text.quoting import quote

IsOurs = Callable[[Path], bool]
"""Recognises a file that rlsubmit wrote and that nobody has changed."""


@dataclass(frozen=True)
class Claim:
    """Leave to replace a file for as long as it holds what it held."""

    path: Path
    digest: str | None

    @classmethod
    def as_it_is(cls, path: Path) -> Claim:
        return cls(path, digest_of(path))

    @classmethod
    def holding(cls, path: Path, content: bytes | None) -> Claim:
        return cls(path, None if content is None else hashlib.sha256(content).hexdigest())

    def require_unchanged(self) -> None:
        if digest_of(self.path) not in (self.digest, None):
            message = f"{self.path} changed while rlsubmit was running, so it is left as it is."
            raise UsageError(message, "Run the command again.")

    @contextmanager
    def writing(self, *, executable: bool = False) -> Iterator[Path]:
        """Gives a file to fill, which replaces the claimed one when the block ends."""
        with replacement(self.path, executable=executable) as scratch:
            yield scratch
            self.require_unchanged()

    def write(self, content: bytes, *, executable: bool = False) -> None:
        with self.writing(executable=executable) as scratch:
            scratch.write_bytes(content)

    def remove(self) -> None:
        self.require_unchanged()
        self.path.unlink(missing_ok=True)


@dataclass
class Guard:
    """Decides which paths one command may claim."""

    force: bool = False
    ledger: Path = field(default_factory=lambda: cache_folder() / "written")
    """Has an empty file for each output that was written, named by its digest."""
    _claims: dict[Path, Claim] = field(default_factory=dict)
    _forced: set[Path] = field(default_factory=set)
    _runs: list[Path] = field(default_factory=list)
    _checkpoints: list[Path] = field(default_factory=list)

    def protect(self, run: Path, *checkpoints: Path) -> None:
        """Nothing is written among the checkpoints, and --force counts for nothing in the rest of the run."""
        self._runs.append(run.resolve())
        self._checkpoints += [path.resolve() for path in checkpoints]
        for path in self._claims:
            self._require_outside_the_run(path)

    def claim(self, path: Path, is_ours: IsOurs | None = None, remedy: str = "Give another name") -> Claim:
        """`is_ours` recognises files that the ledger cannot know, such as those that another clone wrote."""
        real = Path(os.path.realpath(path))
        if real not in self._claims:
            if real.exists() and not real.is_file():
                raise UsageError(f"{path} exists and is not a file.", f"{remedy}.")
            claim = Claim.as_it_is(real)
            if claim.digest and not (is_ours and is_ours(real)) and not self.has_written(real):
                self._forced.add(real)
            self._require_outside_the_run(real)
            if real in self._forced and not self.force:
                message = f"{path} is left alone, because rlsubmit did not write it or it has changed since."
                raise UsageError(message, f"{remedy}, or add --force to replace {quote(path.name)}.")
            self._claims[real] = claim
        self._require_outside_the_run(real)
        return self._claims[real]

    def _require_outside_the_run(self, path: Path) -> None:
        protected = [*self._checkpoints, *(self._runs if path in self._forced else ())]
        if any(path.is_relative_to(one) for one in protected):
            message = f"{path} is inside the training run, which rlsubmit never writes to."
            raise UsageError(message, "Give a path outside the run. --force does not override this.")

    def require_unchanged(self) -> None:
        for claim in self._claims.values():
            claim.require_unchanged()

    def release(self, folder: Path) -> None:
        """For a folder that has been replaced whole."""
        self._claims = {path: claim for path, claim in self._claims.items() if not path.is_relative_to(folder)}

    def has_written(self, path: Path) -> bool:
        return (self.ledger / str(digest_of(path))).exists()

    def remember(self, digest: str) -> None:
        self.ledger.mkdir(parents=True, exist_ok=True)
        (self.ledger / digest).touch()

    @contextmanager
    def writing(self, path: Path, *, executable: bool = False) -> Iterator[Path]:
        """Gives a file to fill, which replaces the output at `path` when the block ends."""
        claim = self.claim(path)
        with claim.writing(executable=executable) as scratch:
            yield scratch
            self.remember(str(digest_of(scratch)))  # First, so that no kill leaves an output that is not known.
        del self._claims[claim.path]
        self._forced.discard(claim.path)

    def write(self, path: Path, content: bytes, *, executable: bool = False) -> None:
        with self.writing(path, executable=executable) as scratch:
            scratch.write_bytes(content)
