"""The trainers. A new one is a module in this folder and a line in the table; all else derives from the table."""

from __future__ import annotations

from packager.checkpoint.folder import Folder
from packager.checkpoint.model import Format, Iteration
from packager.trainers import coach, dopamine, lean, pytorch, sb3, shrunk, tensorflow, tf_agents, weights
from packager.trainers.dopamine import gin
from packager.trainers.model import Trainer

# The first that recognises a folder wins, so the more specific come first.
TRAINERS: list[Trainer] = [
    dopamine.TRAINER,
    coach.TRAINER,
    tf_agents.TRAINER,
    tensorflow.TRAINER,
    lean.TRAINER,
    shrunk.TRAINER,
    sb3.TRAINER,
    pytorch.TRAINER,
    weights.TRAINER,
]
CONFIGURATION = gin.LANGUAGE
"""The language of the configuration files that `init` takes."""
CODE_ENDINGS = (".py", ".sh", CONFIGURATION.ending)


def formats() -> dict[str, Format]:
    return {kind.name: kind for trainer in TRAINERS for kind in trainer.formats}


def trainer_of(format_name: str) -> Trainer:
    return next(trainer for trainer in TRAINERS if any(kind.name == format_name for kind in trainer.formats))


def recognise(folder: Folder) -> tuple[Format, list[Iteration]] | None:
    for candidate in formats().values():
        if iterations := candidate.find(folder):
            return candidate, iterations
    return None


def marks() -> set[str]:
    """A checkpoint of any format has a file whose name holds one of these."""
    return {mark for trainer in TRAINERS for mark in trainer.marks}


def is_replay(path: str) -> bool:
    return any(pattern.matches(path) for trainer in TRAINERS for pattern in trainer.replay)


def is_leftover(path: str) -> bool:
    return any(pattern.matches(path) for trainer in TRAINERS for pattern in trainer.leftovers)


def training_file_hints() -> set[str]:
    """Every path that is replay or a leftover holds one of these."""
    return {hint for trainer in TRAINERS for pattern in (*trainer.replay, *trainer.leftovers) for hint in pattern.hints}
