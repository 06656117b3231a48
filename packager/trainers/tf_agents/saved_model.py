"""A SavedModel, such as TF-Agents' `PolicySaver` writes. It holds the policy alone, and is kept whole.

`PolicySavedModelTrigger` saves `greedy_policy` once, before training, and from then on only its variables, each time
into `checkpoints/policy_checkpoint_N`. Each of those is an iteration, which is packed with that one graph.
"""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

from packager.checkpoint.codecs import wire
from packager.checkpoint.codecs.bundle import find_bundles, read_step_count, read_tensors, write_altered_bundle
from packager.checkpoint.folder import Damaged, Folder, read_small
from packager.checkpoint.model import Contents, Format, Iteration, Role
from packager.checkpoint.names import is_desktop_litter

MAX_GRAPH_BYTES = 256 * 2**20
_GRAPH = "saved_model.pb"
_VARIABLES = "variables/variables"
_COMPANIONS = ("policy_specs.pbtxt", "keras_metadata.pb", "assets/", "assets.extra/")
_FINGERPRINT = "fingerprint.pb"
_META_GRAPHS, _META_INFO, _VERSION = 2, 1, 5
"""The fields of SavedModel, MetaGraphDef and MetaInfoDef that lead to TensorFlow's version."""
_TRIGGER_MODEL = "greedy_policy/"
_TRIGGER_VARIABLES = rf"checkpoints/policy_checkpoint_([0-9]{{1,18}})/{_VARIABLES}"


def _find(folder: Folder) -> list[Iteration]:
    if _TRIGGER_MODEL + _GRAPH in folder.sizes and (saved := find_bundles(folder.sizes, _TRIGGER_VARIABLES)):
        # The fingerprint is of the untrained variables.
        graph = _files_of_model(folder, _TRIGGER_MODEL, _COMPANIONS)
        return [replace(variables, files=variables.files + graph) for variables in saved]
    bundles = find_bundles(folder.sizes, _VARIABLES)
    if _GRAPH not in folder.sizes and not bundles:
        return []
    absent = Iteration(0, _VARIABLES, (), (), (f"{_VARIABLES}.index", f"{_VARIABLES}.data-00000-of-00001"))
    variables = bundles[0] if bundles else absent
    graph = _files_of_model(folder, "", (*_COMPANIONS, _FINGERPRINT))
    missing = variables.missing if _GRAPH in graph else (*variables.missing, _GRAPH)
    return [replace(variables, files=variables.files + graph, missing=missing)]


def _files_of_model(folder: Folder, model: str, companions: tuple[str, ...]) -> tuple[str, ...]:
    starts = tuple(model + name for name in companions)
    names = (name for name in folder.sizes if name == model + _GRAPH or name.startswith(starts))
    return tuple(name for name in names if not is_desktop_litter(name))


def _role(name: str) -> Role:
    return "policy" if name.startswith("model_variables/") else "unknown"


def _read(folder: Folder, iteration: Iteration) -> Contents:
    graph = _GRAPH if iteration.prefix == _VARIABLES else _TRIGGER_MODEL + _GRAPH
    try:
        meta_graphs = wire.messages(wire.parse(read_small(folder, graph, MAX_GRAPH_BYTES)), _META_GRAPHS)
        if not meta_graphs:
            raise ValueError("it holds no graph")
        infos = wire.messages(wire.parse(meta_graphs[0]), _META_INFO)
        recorded = [text.decode() for info in infos for text in wire.messages(wire.parse(info), _VERSION)]
    except ValueError as error:
        raise Damaged(graph, f"is not a readable SavedModel: {error}") from None
    tensors = read_tensors(folder, iteration.prefix, _role)
    versions = {"tensorflow": recorded[0]} if recorded else {}
    return Contents(tensors, training_steps=read_step_count(folder, iteration.prefix), versions=versions)


def _write(folder: Folder, iteration: Iteration, dropped: frozenset[str], out: Path) -> None:
    for name in iteration.files:
        target = out / name.removeprefix(iteration.prefix.removesuffix(_VARIABLES)).removeprefix(_TRIGGER_MODEL)
        target.parent.mkdir(parents=True, exist_ok=True)
        with folder.open(name) as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)


FORMAT = Format(
    "saved-model",
    "SavedModel, as from TF-Agents' PolicySaver",
    _find,
    _read,
    _write,
    write_altered=write_altered_bundle,
    state_files=(_TRIGGER_MODEL, "collect_policy/", "policy/"),
    is_general=True,
)
