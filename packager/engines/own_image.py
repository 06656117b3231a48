"""Builds an image that is ours and no entry's: a platform's test image, or a referee's."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

from packager.engines.model import Build, Engine
from packager.repo.folder import snapshot_of
from packager.results.errors import BuildFailed
from packager.system.paths import write_atomically

_FIX = (
    "Check any package that you named with --package or archive.packages. "
    "If a package's index cannot be reached from here, give a folder with its wheel: --wheels DIR"
)


def build_own_image(engine: Engine, files: Mapping[str, str], tree: Path, progress: Callable[[str], None]) -> Build:
    """`tree` is a folder for the files, and the image gets its name."""
    for name, text in files.items():
        write_atomically(tree / name, text.encode())
    try:
        return engine.build(snapshot_of(tree, hashlib.sha256(ascii(files).encode()).hexdigest()), tree, progress)
    except BuildFailed as error:  # The user has none of the files that it would send her to.
        raise BuildFailed(None, error.cause, _FIX, error.log_path, error.log) from None
