"""Why a path failed in the evaluator, going by the commit and the entrant's disk."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packager.images.dockerignore import read_dockerignore
from packager.repo.clean_room import ignoring_rule
from packager.repo.snapshot import Snapshot
from packager.system.paths import is_below, is_inside
from packager.text.secrets import why_secret

_MAX_WORDS = 200
_HOME_FOLDERS = re.compile(r"[A-Za-z]:/|~/|/(home|Users|content|mnt|media|scratch|kaggle)/")


@dataclass(frozen=True)
class Cause:
    message: str
    fix: str
    path: str | None = None


@dataclass(frozen=True)
class FailedPaths:
    """Each method takes words from a message, any of which may be the path."""

    snapshot: Snapshot
    tree: Path
    home: str

    def not_committed(self, words: list[str]) -> Cause | None:
        repository = self.snapshot.repository
        for path in filter(is_inside, self._paths(words)):
            on_disk = repository.root / path
            if self._is_committed(path):
                if (self.tree / "Dockerfile").is_file() and self._is_dockerignored(path):
                    return Cause(f"{path} is committed, but .dockerignore keeps it out.", "Change that line.", path)
            elif repository.bare:
                continue
            elif on_disk.is_dir() and not any(file.is_file() for file in on_disk.rglob("*")):
                return self._empty_folder(path)
            elif on_disk.exists() or os.path.exists(f"{on_disk}.index"):
                fix = f"Commit it: {repository.printed('add', '--', path)}"
                if why_secret(on_disk) or ignoring_rule(repository, [path]):
                    including = repository.printed_rlsubmit("init", "RUN", "--include", repository.printed_path(path))
                    fix = f"The file is ignored or looks like a secret. If others may read it: {including}"
                if on_disk.is_dir():
                    fix = "Load weights from rlsubmit_eval.checkpoint_dir(). For other files: " + fix
                return Cause(f"{path} is on your disk, but it is not committed.", fix, path)
        return None

    def misnamed(self, words: list[str]) -> Cause | None:
        """For a file that was not found, though it is not one that was left out of the commit."""
        explanations = (self._backslashes, self._of_this_machine, self._other_case, self._elsewhere, self._no_folder)
        causes = (explain(path) for path in self._paths(words) for explain in explanations)
        return next(filter(None, causes), None)

    def not_writable(self, words: list[str]) -> Cause | None:
        for path in self._paths(words):
            message = f"The evaluator's user may not use {path}."
            if is_inside(path):
                return Cause(message, "Copy the entry with COPY --chown in the Dockerfile, or write under /tmp.", path)
            if path.startswith("/"):
                return Cause(message, "Use a path inside the entry, or under /tmp.")
        return None

    def _paths(self, words: list[str]) -> Iterator[str]:
        for word in words[:_MAX_WORDS]:
            path = posixpath.normpath(word.strip("'\"(),;:").rstrip("."))
            if len(path) <= 255 and path.isprintable():
                yield path.removeprefix(f"{self.home}/").removeprefix(f"{self.tree}/")

    def _is_committed(self, path: str) -> bool:
        return any(is_below(entry, path) for entry in self.snapshot.entries)

    def _is_dockerignored(self, path: str) -> bool:
        is_ignored = read_dockerignore(self.tree)
        return all(is_ignored(entry) for entry in self.snapshot.entries if is_below(entry, path))

    def _backslashes(self, path: str) -> Cause | None:
        # The message shows each backslash twice, and one that Python took for an escape, as in "\t", once.
        meant = re.sub(r"\\+", "/", path).removeprefix("./")
        if "\\" in path and is_inside(meant):
            return Cause("The path has backslashes, which separate folders only on Windows.", f"Write it as {meant}")
        return None

    def _of_this_machine(self, path: str) -> Cause | None:
        path = re.sub(r"\\+", "/", path)
        if not (_HOME_FOLDERS.match(path) or (path.startswith("/") and os.path.exists(path))):
            return None
        inside = next((entry for entry in self.snapshot.entries if path.endswith(f"/{entry}")), None)
        fix = f"Write it relative to the entry: {inside}" if inside else "Commit the file, and use a relative path."
        return Cause(f"{path} is a path on your machine, which the evaluator does not have.", fix, inside)

    def _other_case(self, path: str) -> Cause | None:
        for entry in self.snapshot.entries:
            if is_below(entry.lower(), path.lower()) and not self._is_committed(path):
                meant = entry[: len(path)]
                return Cause(f"The commit has {meant}, and on Linux the case matters.", f"Write it as {meant}", meant)
        return None

    def _elsewhere(self, path: str) -> Cause | None:
        if "." not in posixpath.basename(path) or self._is_committed(path):
            return None
        for entry in self.snapshot.named(posixpath.basename(path)):
            fix = f"The entry point runs in the entry's root, so write it as {entry}"
            return Cause(f"There is no {path}. The commit has {entry}.", fix, entry)
        return None

    def _no_folder(self, path: str) -> Cause | None:
        folder = posixpath.dirname(path)
        if is_inside(folder) and not self._is_committed(folder) and (self.snapshot.repository.root / folder).is_dir():
            return self._empty_folder(folder)
        return None

    def _empty_folder(self, folder: str) -> Cause:
        message = f"{folder} is on your disk, but has no committed file, and git keeps no empty folder."
        return Cause(message, f'Make it before it is used: os.makedirs("{folder}", exist_ok=True)', folder)
