"""Describes the tensors in a file of `torch.save`'s. Stable-Baselines3's zips hold such files too."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from packager.checkpoint.codecs.torch_file import TorchFile
from packager.checkpoint.codecs.torch_tensors import View, as_view, walk
from packager.checkpoint.digest import digest
from packager.checkpoint.folder import Damaged
from packager.checkpoint.model import Role, Tensor
from packager.text.sizes import MIB

_MAY_BE_INFINITE = re.compile(r"mask|bound|best|attn\.bias|(?<![a-z])(?:low|high|min|max|inf)(?![a-z])", re.IGNORECASE)
_MAX_OVERLAP = 8
"""Views may overlap, so that a small file could ask for any amount of hashing."""
_THREADS = 2
_hashed: dict[tuple[View, int], tuple[str, bool]] = {}


def views_in(read: TorchFile) -> Iterator[tuple[str, View]]:
    for path, value in walk(read.pickle.value, read.name):
        if view := as_view(value, read.name):
            yield path or "tensor", view


def describe_tensors(read: TorchFile, role_of: Callable[[str], Role]) -> list[Tensor]:
    """Training's tensors are not hashed. One that shares its storage with an earlier one has no size of its own."""
    views = [(path, view, role_of(path)) for path, view in views_in(read)]
    wanted = list(dict.fromkeys(view for _, view, role in views if role != "training"))
    if sum(view.size for view in wanted) > _MAX_OVERLAP * sum(one.size for one in read.storages.values()) + 16 * MIB:
        raise Damaged(read.name, f"has tensors of over {_MAX_OVERLAP} times the size of their storages")
    with ThreadPoolExecutor(_THREADS) as pool:
        digests = dict(zip(wanted, pool.map(functools.partial(_digest_of, read), wanted), strict=True))
    tensors, counted = [], set()
    for path, view, role in views:
        (sha256, finite), storage = ("", True) if role == "training" else digests[view], view.storage
        size = 0 if storage.key in counted else storage.size
        counted.add(storage.key)
        tensors.append(Tensor(path, storage.dtype, view.shape, size, role, sha256, finite or may_be_infinite(path)))
    return tensors


def _digest_of(read: TorchFile, view: View) -> tuple[str, bool]:
    """`strip` reads back what it wrote. The same view of a storage with the same checksum is then not hashed again."""
    chunks, stored = view.chunks(read.storages, read.name), read.storages[view.storage.key]
    key = (view, stored.crc)
    if not stored.crc or view.size != stored.size:
        return digest(chunks, view.storage.dtype, may_be_a_mask=True)
    if key in _hashed:
        collections.deque(chunks, 0)  # This verifies the checksum.
    else:
        _hashed[key] = digest(chunks, view.storage.dtype, may_be_a_mask=True)
    return _hashed[key]


def may_be_infinite(name: str) -> bool:
    """By its own name, and not by that of a dictionary or a file that holds it."""
    return _MAY_BE_INFINITE.search(".".join(name.rpartition("/")[2].split(".")[-2:])) is not None
