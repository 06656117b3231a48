"""A log file of bounded size: the beginning and the end of whatever is written."""

from __future__ import annotations

import os
import re
import tempfile
import threading
import time
from pathlib import Path

from packager.system.paths import cache_folder

_HEAD_BYTES = 2 * 2**20
_TAIL_BYTES = 256 * 2**10
_KEPT_LOGS = 100
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def logs_folder() -> Path:
    return cache_folder() / "logs"


class Log:
    def __init__(self, name: str) -> None:
        folder = logs_folder()
        folder.mkdir(parents=True, exist_ok=True)
        for old in sorted(folder.glob("*.log"))[:-_KEPT_LOGS]:
            old.unlink(missing_ok=True)
        descriptor, path = tempfile.mkstemp(".log", f"{time.strftime('%Y%m%d-%H%M%S')}-{name}-", folder)
        self.path = Path(path)
        self._file = os.fdopen(descriptor, "wb", buffering=0)
        self._size = 0
        self._tail = bytearray()
        self._lock = threading.Lock()

    def __enter__(self) -> Log:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, self._file:
            unwritten = self._size - _HEAD_BYTES
            if unwritten > len(self._tail):
                self._file.write(b"\n[%d bytes left out]\n" % (unwritten - len(self._tail)))
            if unwritten > 0:
                self._file.write(self._tail[-unwritten:])

    def write(self, data: bytes) -> None:
        with self._lock:
            if self._size < _HEAD_BYTES and not self._file.closed:
                self._file.write(data[: _HEAD_BYTES - self._size])
            self._size += len(data)
            self._tail += data
            del self._tail[:-_TAIL_BYTES]

    def tail(self) -> str:
        with self._lock:
            return _COLOUR.sub("", self._tail.decode(errors="replace")).replace("\r", "\n")

    def last_lines(self, number: int) -> str:
        return "\n".join([line[:300] for line in self.tail().splitlines() if line.strip()][-number:])
