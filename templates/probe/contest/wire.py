"""Messages to a player and back: two lengths, JSON, and the bytes of its arrays. Reading runs no code."""

import json
import socket
import struct
import time
from typing import Any, Dict, List, Optional

from ..values import decode, encode

_LENGTHS = struct.Struct("<II")


class Wire:
    def __init__(self, connection: socket.socket, most_bytes: int) -> None:
        self.connection, self.most_bytes = connection, most_bytes
        self.deadline: Optional[float] = None  # A message that trickles in, or is never taken, gains no time.

    def send(self, **fields: Any) -> None:
        arrays: List[bytes] = []

        def keep(data: bytes) -> List[int]:
            arrays.append(data)
            return [sum(map(len, arrays)) - len(data), len(data)]

        text = json.dumps({name: encode(value, keep) for name, value in fields.items()}).encode()
        self.keep_time()
        self.connection.sendall(b"".join([_LENGTHS.pack(len(text), sum(map(len, arrays))), text, *arrays]))

    def receive(self) -> Dict[str, Any]:
        text_size, arrays_size = _LENGTHS.unpack(self.read(_LENGTHS.size))
        if text_size + arrays_size > self.most_bytes:
            raise ValueError(f"it has more than {self.most_bytes} bytes")
        whole = self.read(text_size + arrays_size)
        arrays, room = memoryview(whole)[text_size:], arrays_size

        def fetch(place: List[int]) -> memoryview:
            nonlocal room
            data = arrays[place[0] : place[0] + place[1]]
            room -= len(data)
            if room < 0:
                raise ValueError("its arrays overlap")
            return data

        return {name: decode(value, fetch) for name, value in json.loads(whole[:text_size].decode()).items()}

    def read(self, size: int) -> bytearray:
        data, done = bytearray(size), 0
        while done < size:
            self.keep_time()
            more = self.connection.recv_into(memoryview(data)[done:])
            if not more:
                raise ConnectionError("the other side has left")
            done += more
        return data

    def keep_time(self) -> None:
        if self.deadline is not None:
            left = self.deadline - time.perf_counter()
            if left <= 0:
                raise socket.timeout
            self.connection.settimeout(left)
