"""Files that evaluation never needs, told by their paths alone."""

from __future__ import annotations

import re

_REPLAY = re.compile(
    r"""(?:^|/)(?:
        [^/]*_ckpt\.\d+\.gz                                     # Dopamine's stores and their state
      | \d+(?:\.orbax-checkpoint-tmp[^/]*)?/(?:replay[^/]*/.+|_CHECKPOINT_METADATA|commit_success\.txt)
      | \d{4}-\d\d-\d\dT[^/]+/(?:DONE|(?:chunks|items|tables)\.tfrecord)  # Reverb
    )\Z""",
    re.VERBOSE,
)
_LEFTOVER = re.compile(
    r"""(?:^|/)(?:
        events\.out\.tfevents\.[^/]+ | logs/log_\d+ | metrics/(?:pickle/pickle_\d+\.pkl|console/console\.log)
      | tf_ckpt-\d+\.meta | \d+_Step-\d+\.ckpt\.meta
    )\Z""",
    re.VERBOSE,
)
HINTS = (".gz", "/replay", "DONE", ".tfrecord", "_METADATA", "commit_success", "log", "tfevents", ".meta", ".pkl")
"""Every path that the expressions above match holds one of these, so that few of a large repository's need testing."""


def is_replay(path: str) -> bool:
    match = _REPLAY.search(path)
    # A user's own `2019/replay/viewer.py` has the shape of an orbax folder, but not its files.
    orbax_files = ("checkpoint.msgpack", "commit_success.txt", "_METADATA")
    return match is not None and ("/replay" not in match[0][1:] or path.endswith(orbax_files))


def is_leftover(path: str) -> bool:
    return _LEFTOVER.search(path) is not None


def is_desktop_litter(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in (".DS_Store", "Thumbs.db", "desktop.ini") or name.startswith("._")
