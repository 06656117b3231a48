"""Damaged files, for property tests."""

import io
from dataclasses import dataclass

from hypothesis import strategies as st


@dataclass
class MemoryFolder:
    files: dict

    @property
    def sizes(self):
        return {name: len(content) for name, content in self.files.items()}

    def open(self, name):
        return io.BytesIO(self.files[name])

    def where(self, name):
        return name


@st.composite
def damaged(draw, original):
    data = bytearray(original)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, max(0, len(data) - 1)))
        kind = draw(st.sampled_from(["flip", "flip", "overwrite", "huge", "insert", "cut"]))
        if kind == "flip" and data:
            data[at] ^= 1 << draw(st.integers(0, 7))
        elif kind == "cut":
            del data[at : at + draw(st.integers(1, len(original)))]
        else:
            filling = b"\xff" * 8 if kind == "huge" else draw(st.binary(min_size=1, max_size=8))
            data[at : at + len(filling) * (kind != "insert")] = filling
    return bytes(data)
