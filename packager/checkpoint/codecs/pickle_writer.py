"""Writes the inert values of `pickle_reader` as a pickle again. The same values always give the same bytes."""

from __future__ import annotations

import pickle
import struct
from collections.abc import Callable
from typing import Any, BinaryIO

from packager.checkpoint.codecs.pickle_reader import Blob, Call, Global, Members, Persistent
from packager.checkpoint.folder import Damaged, read_range

Rewrite = Callable[[bytes | Blob, bytes], bytes]
"""From a byte string of the pickle, and a chunk of it, to what is written for that chunk."""


def _as_it_is(data: bytes | Blob, chunk: bytes) -> bytes:
    return chunk


def write_pickle(
    value: Any, protocol: int, source: BinaryIO, name: str, out: BinaryIO, rewrite: Rewrite = _as_it_is
) -> list[Persistent]:
    """`source` is the file that the value was read from, which still holds its blobs. Returns what it refers to."""
    # Below 3, loading maps Python 2's names of modules, which such a pickle still has.
    out.write(pickle.PROTO + bytes([max(protocol, 2)]))
    writer = _Writer(source, name, out, protocol, rewrite)
    try:
        writer.save(value)
    except RecursionError:
        raise Damaged(name, "is nested too deeply to be a checkpoint") from None
    out.write(pickle.STOP)
    return writer.references


class _Writer:
    def __init__(self, source: BinaryIO, name: str, out: BinaryIO, protocol: int, rewrite: Rewrite) -> None:
        self.rewrite = rewrite
        self.source, self.name, self.write, self.protocol = source, name, out.write, protocol
        self.memo: dict[int, int] = {}
        self.references: list[Persistent] = []

    def save(self, value: Any) -> None:
        if id(value) in self.memo:
            self.write(pickle.LONG_BINGET + struct.pack("<I", self.memo[id(value)]))
        elif value is None or isinstance(value, (int, float)):
            self.write(pickle.dumps(value, 3)[2:-1])
        elif isinstance(value, (list, dict)):
            self.write(pickle.EMPTY_LIST if isinstance(value, list) else pickle.EMPTY_DICT)
            self._remember(value)
            self._fill(value)
        elif isinstance(value, Members) and not value.frozen:
            self.write(pickle.EMPTY_SET)
            self._remember(value)
            self._marked(value.items, pickle.ADDITEMS)
        elif isinstance(value, Call):
            self._call(value)
        elif isinstance(value, Persistent):
            self.save(value.key)
            self.write(pickle.BINPERSID)
            self.references.append(value)
        else:
            self._immutable(value)
            self._remember(value)

    def _immutable(self, value: str | bytes | Blob | Global | Members | tuple[Any, ...]) -> None:
        if isinstance(value, str):
            self._sized(pickle.BINUNICODE, value.encode(errors="surrogatepass"))
        elif isinstance(value, bytes) and self.protocol < 3:  # PyTorch's restricted loader knows only this form.
            self.write(pickle.GLOBAL + b"_codecs\nencode\n")
            self._immutable(self.rewrite(value, value).decode("latin1"))
            self._immutable("latin1")
            self.write(pickle.TUPLE2 + pickle.REDUCE)
        elif isinstance(value, bytes):
            self._sized(pickle.BINBYTES, self.rewrite(value, value))
        elif isinstance(value, Blob):
            if value.mutable or value.size >= 2**32:
                self.write((pickle.BYTEARRAY8 if value.mutable else pickle.BINBYTES8) + struct.pack("<Q", value.size))
            else:
                self.write(pickle.BINBYTES + struct.pack("<I", value.size))
            for chunk in read_range(self.source, self.name, value.offset, value.size):
                self.write(self.rewrite(value, chunk))
        elif isinstance(value, Global) and self.protocol >= 4:
            self._immutable(value.module)
            self._immutable(value.name)
            self.write(pickle.STACK_GLOBAL)
        elif isinstance(value, Global):
            self.write(pickle.GLOBAL + f"{value.module}\n{value.name}\n".encode(errors="surrogatepass"))
        elif isinstance(value, Members):
            self._marked(value.items, pickle.FROZENSET)
        else:
            self._marked(value, pickle.TUPLE)

    def _call(self, call: Call) -> None:
        self.save(call.function)
        self.save(call.arguments)
        if call.opcode == "NEWOBJ_EX":
            self.save(call.keywords)
        self.write(getattr(pickle, call.opcode))
        self._remember(call)
        self._fill(call.appended)
        self._fill(call.assigned)
        for state in call.states:
            self.save(state)
            self.write(pickle.BUILD)

    def _fill(self, items: list[Any] | dict[Any, Any] | None) -> None:
        if items and isinstance(items, list):
            self._marked(items, pickle.APPENDS)
        elif items and isinstance(items, dict):
            self._marked([part for pair in items.items() for part in pair], pickle.SETITEMS)

    def _marked(self, items: list[Any] | tuple[Any, ...], opcode: bytes) -> None:
        self.write(pickle.MARK)
        for item in items:
            self.save(item)
        self.write(opcode)

    def _sized(self, opcode: bytes, data: bytes) -> None:
        self.write(opcode + struct.pack("<I", len(data)) + data)

    def _remember(self, value: Any) -> None:
        index = self.memo.setdefault(id(value), len(self.memo))
        self.write(pickle.LONG_BINPUT + struct.pack("<I", index))
