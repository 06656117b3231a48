"""The copies of its configuration that a run has saved."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from packager.checkpoint.folder import walk
from packager.text.decoding import TextError, read_text
from packager.trainers import CONFIGURATION
from packager.trainers.runs.locate import Run

_NAME = re.compile(r"(?:\.hydra/)?[^/]*(?:config|cfg|args|params|settings|opts|variant)[^/]*\.(?:json|ya?ml|toml)")
_MOST = 4


def saved_configuration(run: Run, entry: Path) -> dict[str, str]:
    """By their paths. A checkpoint may lie in the project's own folder, and the files there are no copies."""
    folder = run.folder.path.resolve()
    top = folder.parent if folder.name in ("checkpoints", "models", "weights") else folder
    found: list[Path] = []
    for place in dict.fromkeys([folder, top]):
        is_a_project = Path.cwd().is_relative_to(place) or entry.resolve().is_relative_to(place)
        names = [] if is_a_project else [name for name, _ in walk(place, 1)]
        operative = [name for name in names if "operative" in name and name.endswith(CONFIGURATION.ending)]
        found += [place / name for name in (*filter(_NAME.fullmatch, names), *operative[-1:])]
    texts = {}
    # With more, they are those of several runs.
    for path in found if len(set(found)) <= _MOST else ():
        with contextlib.suppress(TextError, OSError):
            texts[str(path)] = read_text(path)
    return texts
