"""A SavedModel, such as TF-Agents' `PolicySaver` writes. It holds the policy alone, and is kept whole."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from packager.checkpoint.codecs import wire
from packager.checkpoint.codecs.bundle import copy_files, find_bundles, read_tensors
from packager.checkpoint.folder import Damaged, Folder, read_small
from packager.checkpoint.model import Contents, Format, Iteration
from packager.checkpoint.names import is_desktop_litter

MAX_GRAPH_BYTES = 256 * 2**20
_GRAPH = "saved_model.pb"
_PREFIX = "variables/variables"
_COMPANIONS = ("fingerprint.pb", "policy_specs.pbtxt", "keras_metadata.pb", "assets/", "assets.extra/")


def _find(folder: Folder) -> list[Iteration]:
    bundles = find_bundles(folder.sizes, _PREFIX)
    if _GRAPH not in folder.sizes and not bundles:
        return []
    absent = Iteration(0, _PREFIX, (), (), (f"{_PREFIX}.index", f"{_PREFIX}.data-00000-of-00001"))
    variables = bundles[0] if bundles else absent
    others = tuple(n for n in folder.sizes if (n == _GRAPH or n.startswith(_COMPANIONS)) and not is_desktop_litter(n))
    missing = variables.missing + (() if _GRAPH in others else (_GRAPH,))
    return [replace(variables, files=variables.files + others, missing=missing)]


def _read(folder: Folder, iteration: Iteration) -> Contents:
    try:
        if not wire.messages(wire.parse(read_small(folder, _GRAPH, MAX_GRAPH_BYTES)), 2):
            raise ValueError("it holds no graph")
    except ValueError as error:
        raise Damaged(_GRAPH, f"is not a readable SavedModel: {error}") from None
    return Contents(
        read_tensors(folder, _PREFIX, lambda n: "policy" if n.startswith("model_variables/") else "unknown")
    )


def _write(folder: Folder, iteration: Iteration, dropped: frozenset[str], out: Path) -> None:
    copy_files(folder, iteration.files, out)


FORMAT = Format("saved-model", "SavedModel, as from TF-Agents' PolicySaver", _find, _read, _write, is_general=True)
