"""The files beside the weights that an entry reads too, such as a `config.json`."""

from __future__ import annotations

import re
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.manifest import MANIFEST_FILE, Manifest, packed_files
from packager.checkpoint.names import is_desktop_litter
from packager.trainers.runs.choose import Choice

_OF_HUGGING_FACE = ("model.safetensors", "model-0", "pytorch_model", "adapter_model")
_THEIR_CONFIGURATIONS = ("config.json", "adapter_config.json", "generation_config.json", "preprocessor_config.json")
_MAY_BE_NEEDED = re.compile(r"config|cfg|args|params|vocab|token|norm|rms|\.(?:np[yz]|pkl)$", re.IGNORECASE)
_NEVER_NEEDED = re.compile(r"replay|buffer|evaluations|\.(?:py|log|png)$")


def formats_own(choice: Choice) -> dict[str, Path]:
    """Those that the format's own loader needs."""
    names = _THEIR_CONFIGURATIONS if choice.iteration.prefix.startswith(_OF_HUGGING_FACE) and not choice.packed else ()
    return {name: choice.run.folder.path / name for name in names if (choice.run.folder.path / name).is_file()}


def with_companions(folder: Path, manifest: Manifest, files: Mapping[str, Path]) -> Manifest:
    """Adds them to a checkpoint that was just written into `folder`."""
    new = {name: path for name, path in sorted(files.items()) if name not in (MANIFEST_FILE, *manifest.files)}
    if not new:
        return manifest
    for name, path in new.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / name)
    written = DiskFolder(folder)
    written.keep_only(new.keys())
    files_now = {**manifest.files, **packed_files(written)}
    manifest = replace(manifest, files=files_now, companions=(*manifest.companions, *new))
    (folder / MANIFEST_FILE).write_bytes(manifest.serialize())
    return manifest


def left_behind(choice: Choice, manifest: Manifest) -> list[str]:
    """The files in a loose format's folder that a `load` may well read. A project's own folder has too many to tell."""
    run = choice.run
    if not run.format.is_loose or Path.cwd().is_relative_to(run.folder.path.resolve()):
        return []
    whole = DiskFolder(run.folder.path, 0)
    known = {*manifest.files, *run.folder.sizes, *(name for one in run.format.find(whole) for name in one.files)}
    names = (name for name in whole.sizes if name not in known and not is_desktop_litter(name))
    return [name for name in names if _MAY_BE_NEEDED.search(name) and not _NEVER_NEEDED.search(name)]
