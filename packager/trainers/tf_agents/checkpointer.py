"""TF-Agents' `common.Checkpointer`, which saves the replay inside the bundle."""

from __future__ import annotations

import functools
import re

from packager.checkpoint.codecs.bundle import read_index, read_step_count, read_tensors, write_altered_bundle
from packager.checkpoint.folder import Damaged, Folder
from packager.checkpoint.model import Contents, Format, Iteration, Role
from packager.results.errors import Unavailable
from packager.trainers import tensorflow

_REPLAY = re.compile(r"/(?:_data_table|_id_table|_last_id)/")
_TARGET = re.compile(r"/_target_(?:q|critic|actor)_network(?:_\d)?/")
_POLICY = re.compile(r"/_(?:q_network|actor_network|actor_net)/")


def _role(name: str) -> Role:
    if _REPLAY.search(name):
        return "replay"
    if tensorflow.is_optimizer_state(name) or _TARGET.search(name):
        return "training"
    return "policy" if _POLICY.search(name) else "unknown"


def _find(folder: Folder) -> list[Iteration]:
    """Only the tensors' names tell these files from those of a plain `tf.train.Checkpoint`."""
    iterations = [found for found in tensorflow.find(folder) if found.prefix == f"ckpt-{found.number}"]
    for iteration in reversed(iterations):
        try:
            names = [] if iteration.missing else [entry.name for entry in read_index(folder, iteration.prefix)]
        except (Damaged, Unavailable):
            continue
        if names:
            ours = any(_role(name) in ("policy", "replay") or "/_wrapped_policy/" in name for name in names)
            return iterations if ours else []
    return []


def _read(folder: Folder, iteration: Iteration) -> Contents:
    tensors = read_tensors(folder, iteration.prefix, _role)
    observations = [t for t in tensors if t.role == "replay" and "/_storage/observation/.ATTRIBUTES" in t.name]
    shape = observations[0].shape[1:] if observations else None
    return Contents(tensors, observation_shape=shape, training_steps=read_step_count(folder, iteration.prefix))


FORMAT = Format(
    "tf-agents",
    "TF-Agents Checkpointer",
    _find,
    _read,
    tensorflow.write,
    slim=frozenset({"training"}),
    write_altered=write_altered_bundle,
    state_files=(tensorflow.STATE_FILE,),
    can_drop=True,
    obstacles=functools.partial(tensorflow.obstacles, severity="error"),
    consequence="`initialize_or_restore` would fail or keep random weights",
)
