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


def may_mark_checkpoint(path: str) -> bool:
    """A cheap test on a path. Every format has a file that passes it, at the top of its folder."""
    return "ckpt" in path or "sentinel_" in path or ".data-" in path or path.endswith((".index", "saved_model.pb"))


def recognise(folder: Folder) -> tuple[Format, list[Iteration]] | None:
    for candidate in FORMATS.values():
        if iterations := candidate.find(folder):
            return candidate, iterations
    return None
