"""A log file of bounded size: the beginning and the end of whatever is written, with any secret hidden."""

from __future__ import annotations

import os
import re
import tempfile
import threading
import time
from pathlib import Path

from packager.system.paths import cache_folder
from packager.text.secrets import hide_secrets

_HEAD_BYTES = 2 * 2**20
_TAIL_BYTES = 256 * 2**10
_KEPT_LOGS = 100
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def logs_folder() -> Path:
    return cache_folder() / "logs"


def _hidden(data: bytes) -> bytes:
    return hide_secrets(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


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
        self._held = b""
        self._tail = bytearray()
        self._lock = threading.Lock()

    def __enter__(self) -> Log:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, self._file:
            self._file.write(_hidden(self._held))
            unwritten = self._size - _HEAD_BYTES
            if unwritten > len(self._tail):
                self._file.write(b"\n[%d bytes left out]\n" % (unwritten - len(self._tail)))
            if unwritten > 0:
                self._file.write(_hidden(bytes(self._tail[-unwritten:])))

    def write(self, data: bytes) -> None:
        with self._lock:
            if self._size < _HEAD_BYTES and not self._file.closed:
                self._write_whole_lines(data[: _HEAD_BYTES - self._size])
            self._size += len(data)
            self._tail += data
            del self._tail[:-_TAIL_BYTES]

    def _write_whole_lines(self, data: bytes) -> None:
        """A secret that comes in two pieces is held back until it is whole. A private key has many lines."""
        self._held += data
        is_in_a_key = self._held.rfind(b"-----BEGIN") > self._held.rfind(b"-----END")
        if b"\n" in data and not is_in_a_key:
            lines, _, self._held = self._held.rpartition(b"\n")
            self._file.write(_hidden(lines + b"\n"))

    def tail(self) -> str:
        with self._lock:
            return hide_secrets(_COLOUR.sub("", self._tail.decode(errors="replace"))).replace("\r", "\n")

    def last_lines(self, number: int) -> str:
        return "\n".join([line[:300] for line in self.tail().splitlines() if line.strip()][-number:])
