"""A folder of LFS objects: a repository's own, or that of a remote on this machine."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packager.repo.git import Repository
from packager.repo.pointer import Pointer
from packager.results.errors import MachineError
from packager.system.digests import file_sha256
from packager.system.paths import SCRATCH_PREFIX

State = Literal["present", "missing", "corrupt"]


@dataclass(frozen=True)
class Store:
    folder: Path

    def path(self, pointer: Pointer) -> str:
        return os.path.join(self.folder, pointer.oid[:2], pointer.oid[2:4], pointer.oid)

    def state(self, pointer: Pointer) -> State:
        try:
            with open(self.path(pointer), "rb", buffering=0) as file:
                intact = os.fstat(file.fileno()).st_size == pointer.size and file_sha256(file) == pointer.oid
        except (FileNotFoundError, NotADirectoryError):
            return "missing" if pointer.size else "present"
        return "present" if intact else "corrupt"

    def add(self, source: Path) -> Pointer:
        """Unlike `git add`, this also replaces a corrupt object."""
        with source.open("rb") as file:
            pointer = Pointer(file_sha256(file), file.tell())
        if self.state(pointer) != "present":
            target = Path(self.path(pointer))
            target.parent.mkdir(parents=True, exist_ok=True)
            scratch = target.with_name(SCRATCH_PREFIX + target.name)
            try:
                shutil.copyfile(source, scratch)
                with scratch.open("rb") as copy:
                    if file_sha256(copy) != pointer.oid:
                        raise MachineError(f"{source} changed while it was being stored.", "Run the command again.")
                scratch.replace(target)
            finally:
                scratch.unlink(missing_ok=True)
        return pointer


def store_of(repository: Repository, config: Mapping[str, str]) -> Store:
    return Store(repository.common_dir / (config.get("lfs.storage") or "lfs") / "objects")
