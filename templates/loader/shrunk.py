"""A checkpoint that `pack --shrink` wrote is restored into a temporary folder, which then stands for it."""

import hashlib
import os
import shutil
import tempfile

from .base import _tell
from .packed import _manifest, _restorers
from .rounding import _unpack_rounded


def _restore_shrunk(folder: str) -> str:
    """The entry's own folder may not be writable. All its processes share one copy, which the first of them makes."""
    manifest = _manifest(folder)
    if manifest.get("format") != "shrunk":
        return folder
    digest = hashlib.sha256(str([entry["sha256"] for entry in manifest["files"]]).encode()).hexdigest()
    restored = os.path.join(tempfile.gettempdir(), "rlsubmit-{}-{}".format(os.getuid(), digest[:32]))
    if not _is_ours(restored):
        made = tempfile.mkdtemp(prefix="rlsubmit-")
        _unpack_rounded(os.path.join(folder, manifest["prefix"]), made)
        for name in {entry["path"] for entry in manifest["files"]} - {manifest["prefix"]}:
            os.makedirs(os.path.dirname(os.path.join(made, name)), exist_ok=True)
            shutil.copyfile(os.path.join(folder, name), os.path.join(made, name))
        try:
            os.rename(made, restored)
        except OSError:
            if _is_ours(restored):
                shutil.rmtree(made)
            else:
                restored = made
    _tell("restored-to", folder=folder, restored=restored)
    return restored


def _is_ours(folder: str) -> bool:
    """Another user of the machine could have put a pickle there."""
    return os.path.isdir(folder) and os.lstat(folder).st_uid == os.getuid()


_restorers.append(_restore_shrunk)
