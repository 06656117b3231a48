"""Where training happened, and with what.

`init` remembers this inside `.git`. It is never read from a commit, because it names a program that rlsubmit starts.
"""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

import msgspec

from packager.repo.git import Repository
from packager.system.paths import write_atomically


class TrainingSide(msgspec.Struct, frozen=True):
    python: str | None = None
    folder: str | None = None
    """The one that training was started in."""
    configuration_files: tuple[str, ...] = msgspec.field(default=(), name="gin_files")
    bindings: tuple[str, ...] = msgspec.field(default=(), name="gin_bindings")
    create_agent: str | None = None
    policy: str | None = None
    environment: str | None = None
    script: str | None = None
    preset: str | None = None
    imports: tuple[str, ...] = ()
    includes: tuple[str, ...] = ()
    stand_ins: tuple[str, ...] = ()
    evaluate: str | None = None
    """The command of her own evaluation. An empty one makes `init` forget an earlier one."""

    def over(self, earlier: TrainingSide) -> TrainingSide:
        """This one, with what it leaves open taken from an earlier one."""
        given = {name: value for name, value in msgspec.structs.asdict(self).items() if value}
        if self.evaluate == "":
            given["evaluate"] = None
        if self.configuration_files:
            given["bindings"] = self.bindings
        for name in ("imports", "includes", "stand_ins"):
            given[name] = tuple(dict.fromkeys((*getattr(earlier, name), *getattr(self, name))))
        return msgspec.structs.replace(earlier, **given)


class Observed(msgspec.Struct, frozen=True):
    """What the training side read while it played. Paths are absolute."""

    modules: dict[str, str]
    """The files of the modules that are no library's, by name."""
    files: dict[str, bool]
    """The data files, and whether each was opened by a relative path."""
    libraries: list[str]
    """The top-level names of the libraries' modules."""
    in_the_run: list[str] = []
    """The files beside the weights that it read and that are not the checkpoint's own, by their names there."""
    own_packages: dict[str, str] = {}
    """The version of each package that is installed from the project itself, by its name."""


def interpreter_path(python: str | None) -> str | None:
    """Absolute, but with links left as they are: following that of a virtual environment would leave it."""
    return python and os.path.abspath(shutil.which(python) or python)


def _record(repository: Repository) -> Path:
    return repository.common_dir / "rlsubmit" / "training.json"


def remembered(repository: Repository) -> TrainingSide:
    try:
        return msgspec.convert(json.loads(_record(repository).read_bytes()), TrainingSide)
    except (FileNotFoundError, ValueError, msgspec.ValidationError):
        return TrainingSide()


def remember(repository: Repository, side: TrainingSide) -> None:
    write_atomically(_record(repository), json.dumps(msgspec.to_builtins(side), indent=2).encode())
