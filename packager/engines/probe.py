"""The probe as one zip, which Python can import from and run. `python ZIP NAME` calls `main` in the module NAME."""

from __future__ import annotations

import functools
import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

from packager.system.paths import LOADER_FILE
from packager.text.templating import LOADER_PARTS, PROBE_MODULES

PROBE_FILE = "rlsubmit-probe.zip"
_MAIN = 'import importlib\nimport sys\n\nimportlib.import_module("_rlsubmit.probe." + sys.argv.pop(1)).main()\n'


@functools.cache
def probe_zip() -> bytes:
    """The loader's parts come along, since the probe uses some of their functions."""
    files = {"__main__.py": _MAIN.encode(), "_rlsubmit/__init__.py": b""}
    for folder in (LOADER_PARTS, PROBE_MODULES):
        files |= {
            f"_rlsubmit/{path.relative_to(folder.parent).as_posix()}": path.read_bytes()
            for path in sorted(folder.rglob("*.py"))
        }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, source in files.items():
            archive.writestr(zipfile.ZipInfo(name), source)
    return content.getvalue()


def write_probe(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / PROBE_FILE).write_bytes(probe_zip())
    return folder / PROBE_FILE


def watches_itself(tree: Path, replaced: Mapping[str, Path]) -> bool:
    """Whether the entry is from before the probe. Its own `rlsubmit_eval.py` then writes the probe's events."""
    files = {path.relative_to(tree).as_posix(): path for path in tree.rglob(LOADER_FILE)} | dict(replaced)
    loaders = [path for name, path in files.items() if name.rpartition("/")[2] == LOADER_FILE and path.is_file()]
    return bool(loaders) and all(b"RLSUBMIT_EVIDENCE" in path.read_bytes() for path in loaders)
