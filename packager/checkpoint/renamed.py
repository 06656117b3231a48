"""Checkpoint files whose names a browser, a cloud drive or a file manager changed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import BinaryIO

from packager.checkpoint.folder import Folder
from packager.results.findings import Finding
from packager.text.phrases import listing
from packager.text.quoting import move_command

_ADDED = re.compile(
    r"""^[Cc]opy[ _]of[ _] | [ ]?\(\d+\) | [ ](?:-[ ])?[Cc]opy(?:[ ]\d+)?
      | -00\d(?=\.[^.]+$)                                  # Google Drive numbers the large files of a download.
      | \.(?:txt|bin|dat|dms|html?|download)$""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class NamedBack:
    """A folder as it would be with those files under their first names."""

    folder: Folder

    @property
    def renamed(self) -> dict[str, str]:
        """The name that each has now, by its first name."""
        first_names = {_ADDED.sub("", name): name for name in self.folder.sizes}
        return {first: name for first, name in first_names.items() if first not in self.folder.sizes}

    @property
    def sizes(self) -> Mapping[str, int]:
        return {**self.folder.sizes, **{first: self.folder.sizes[name] for first, name in self.renamed.items()}}

    def open(self, name: str) -> BinaryIO:
        return self.folder.open(self.renamed.get(name, name))

    def where(self, name: str) -> str:
        return self.folder.where(name)


def renamed_files(folder: Folder, wanted: tuple[str, ...]) -> Finding | None:
    """A finding if any of the wanted files is there under another name, or has been renamed to its own."""
    renamed = {first: name for first, name in NamedBack(folder).renamed.items() if first in wanted or name in wanted}
    if not renamed:
        return None
    pairs = listing(f"{first} is there as {name}" for first, name in renamed.items())
    fix = " && ".join(move_command(folder.where(name), folder.where(first)) for first, name in renamed.items())
    return Finding("checkpoint-incomplete", folder.where(""), f"Files were renamed, as in a download: {pairs}.", fix)
