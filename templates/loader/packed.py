"""Finding the packed checkpoint, and reading its manifest."""

import glob
import json
import os
from typing import Any, Callable, Dict, List, Optional

from .base import _ROOT, _failure

_MANIFEST = "rlsubmit-manifest.json"
_restorers: List[Callable[[str], str]] = []  # For a checkpoint that is not stored as it is read.


def checkpoint_dir() -> str:
    """The folder that `rlsubmit pack` wrote."""
    return _only_folder(_packed_folders())


def checkpoint_prefix(folder: Optional[str] = None) -> str:
    """The path that the trainer's restore takes, such as `checkpoints/ckpt-20`."""
    folder = _readable(folder or checkpoint_dir())
    return os.path.join(folder, _required_manifest(folder)["prefix"])


def iteration(folder: Optional[str] = None) -> int:
    """The number of the packed iteration."""
    return int(_required_manifest(folder or checkpoint_dir())["iteration"])


def _readable(folder: str) -> str:
    return _restorers[0](folder) if _restorers else folder


def _packed_folders(*formats: str) -> List[str]:
    """The packed checkpoints that are nearest to the entry's root: of the given formats, or else of any."""
    for root in (_ROOT, os.getcwd()):
        for pattern in ("checkpoints", "*", "*/*", "*/*/*", "*/*/*/*"):
            manifests = glob.glob(os.path.join(glob.escape(root), pattern, _MANIFEST))
            folders = [_readable(folder) for folder in sorted(map(os.path.dirname, manifests))]
            if formats:
                folders = [folder for folder in folders if _manifest(folder)["format"] in formats]
            if folders:
                return folders
    return []


def _only_folder(folders: List[str]) -> str:
    if not folders:
        raise _failure("agent-not-restored", "No packed checkpoint is here.")
    if len(folders) > 1:
        raise _failure("agent-not-restored", "Name one of the packed checkpoints: {}.".format(", ".join(folders)))
    return folders[0]


def _manifest(folder: str) -> Dict[str, Any]:
    """Empty for a folder that rlsubmit did not write. Raises unless every file that it lists is here."""
    path = os.path.join(str(folder), _MANIFEST)
    if not os.path.exists(path):
        return {}
    with open(path, encoding="utf-8-sig") as file:
        manifest: Dict[str, Any] = json.load(file)
    for entry in manifest["files"]:
        path = os.path.join(str(folder), entry["path"])
        if not os.path.exists(path):
            raise _failure("agent-not-restored", "{} is in the manifest, but not here.".format(path), path=path)
        with open(path, "rb") as stored:
            if stored.read(23) == b"version https://git-lfs":
                raise _failure("agent-not-restored", "{} is a Git LFS pointer, not the weights.".format(path))
    return manifest


def _required_manifest(folder: str) -> Dict[str, Any]:
    manifest = _manifest(folder)
    if not manifest:
        raise _failure("agent-not-restored", "{} has no {}.".format(folder, _MANIFEST), path=str(folder))
    return manifest
