"""The checkpoint formats. A new one is a file in this folder and a line in the table."""

from __future__ import annotations

from packager.checkpoint.folder import Folder
from packager.checkpoint.model import Format, Iteration
from packager.trainers import coach, tensorflow
from packager.trainers.dopamine import jax_format, tf_format
from packager.trainers.tf_agents import checkpointer, saved_model

# The first that finds an iteration wins, so the more specific come first.
FORMATS = {
    entry.name: entry
    for entry in (
        tf_format.FORMAT,
        jax_format.FORMAT,
        coach.FORMAT,
        saved_model.FORMAT,
        checkpointer.FORMAT,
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
