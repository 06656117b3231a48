"""The checkpoint formats. A new one is a file in this folder and a line in the table."""

from __future__ import annotations

from packager.checkpoint.folder import Folder
from packager.checkpoint.formats import coach, dopamine_jax, dopamine_tf, saved_model, tensorflow, tf_agents
from packager.checkpoint.model import Format, Iteration

# The first that finds an iteration wins, so the more specific come first.
FORMATS = {
    entry.name: entry
    for entry in (
        dopamine_tf.FORMAT,
        dopamine_jax.FORMAT,
        coach.FORMAT,
        saved_model.FORMAT,
        tf_agents.FORMAT,
        tensorflow.FORMAT,
    )
}

MARKS = ("ckpt", "sentinel_", ".data-", ".index", "saved_model.pb")
"""A checkpoint of any format has a file whose name holds one of these."""


def recognise(folder: Folder) -> tuple[Format, list[Iteration]] | None:
    for candidate in FORMATS.values():
        if iterations := candidate.find(folder):
            return candidate, iterations
    return None
