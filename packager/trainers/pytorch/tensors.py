"""Describes the tensors in a file of `torch.save`'s. Stable-Baselines3's zips hold such files too."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from packager.checkpoint.codecs.torch_file import TorchFile
from packager.checkpoint.codecs.torch_tensors import View, as_view, walk
from packager.checkpoint.digest import digest
from packager.checkpoint.folder import Damaged
from packager.checkpoint.model import Role, Tensor
from packager.text.sizes import MIB

_MAY_BE_INFINITE = re.compile(r"mask|bound|best|attn\.bias|(?<![a-z])(?:low|high|min|max|inf)(?![a-z])", re.IGNORECASE)
_MAX_OVERLAP = 8
"""Views may overlap, so that a small file could ask for any amount of hashing."""


def views_in(read: TorchFile) -> Iterator[tuple[str, View]]:
    for path, value in walk(read.pickle.value, read.name):
        if view := as_view(value, read.name):
            yield path or "tensor", view


def describe_tensors(read: TorchFile, role_of: Callable[[str], Role]) -> list[Tensor]:
    """Training's tensors are not hashed. One that shares its storage with an earlier one has no size of its own."""
    allowance = _MAX_OVERLAP * sum(stored.size for stored in read.storages.values()) + 16 * MIB
    tensors, counted = [], set()
    digests: dict[View, tuple[str, bool]] = {}
    for path, view in views_in(read):
        role, storage = role_of(path), view.storage
        if role != "training" and view not in digests:
            if (allowance := allowance - view.size) < 0:
                raise Damaged(read.name, f"has tensors of over {_MAX_OVERLAP} times the size of their storages")
            digests[view] = digest(view.chunks(read.storages, read.name), storage.dtype)
        sha256, finite = ("", True) if role == "training" else digests[view]
        size = 0 if storage.key in counted else storage.size
        counted.add(storage.key)
        tensors.append(Tensor(path, storage.dtype, view.shape, size, role, sha256, finite or may_be_infinite(path)))
    return tensors


def may_be_infinite(name: str) -> bool:
    return _MAY_BE_INFINITE.search(name) is not None
