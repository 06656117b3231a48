"""Weights that are spread over several files, as Hugging Face's libraries and Keras write them."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Iterable

import msgspec

from packager.checkpoint.folder import Damaged, Folder, read_small
from packager.checkpoint.series import Glance, Save
from packager.results.errors import Unavailable
from packager.system.paths import is_inside
from packager.text.decoding import decode
from packager.text.sizes import MIB

INDEX_ENDINGS = (".index.json", ".weights.json")
_MAX_INDEX_BYTES = 32 * MIB
_SHARD = re.compile(r"(.*-)\d{5}(-of-(\d{5})\..+)")


class _Index(msgspec.Struct):
    weight_map: dict[str, str | list[str]]


def saves_among(folder: Folder, names: Iterable[str], look: Callable[[str], Glance]) -> list[Save]:
    """Each of these files is a save, except that the shards of one model are one together."""
    left, saves = dict.fromkeys(names), []
    for index in (name for name in folder.sizes if name.endswith(INDEX_ENDINGS) and "/" not in name):
        shards = _listed_by(folder, index)
        if not left.keys().isdisjoint(shards):
            saves.append(save_of(folder, [index, *shards]))
            left = {name: None for name in left if name not in shards}
    while left:
        name = next(iter(left))
        files = [name]
        if match := _SHARD.fullmatch(name):
            files = [f"{match[1]}{number:05}{match[2]}" for number in range(1, int(match[3]) + 1)]
            files = files if name in files else [name]
        saves.append(save_of(folder, files, look if len(files) == 1 else None))
        left = {other: None for other in left if other not in files}
    return saves


def save_of(folder: Folder, files: list[str], look: Callable[[str], Glance] | None = None) -> Save:
    def glance() -> Glance:
        with contextlib.suppress(Damaged, Unavailable, FileNotFoundError, ValueError):  # Reading it reports that.
            return look(files[0]) if look else Glance()
        return Glance()

    present = tuple(name for name in files if name in folder.sizes)
    return Save(present, glance, tuple(name for name in files if name not in present))


def _listed_by(folder: Folder, index: str) -> list[str]:
    try:
        values = json.loads(decode(read_small(folder, index, _MAX_INDEX_BYTES), _MAX_INDEX_BYTES))
        listed = msgspec.convert(values, _Index).weight_map.values()
    except (Damaged, Unavailable, ValueError, RecursionError, msgspec.ValidationError):
        return []
    names = {name for one in listed for name in ([one] if isinstance(one, str) else one)}
    return sorted(filter(is_inside, names))
