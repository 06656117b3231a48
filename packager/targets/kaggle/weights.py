"""An archive's weights: its files, and the arrays that it is seen to take from its own source."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.model import Contents, Iteration
from packager.proof.trial import Trial, Verdicts
from packager.proof.weights import Weights
from packager.targets.kaggle.hidden import FEWEST_NUMBERS
from packager.targets.kaggle.player import SeatPlayer
from packager.trainers import formats


def embedded_weights(player: SeatPlayer) -> Iterator[Weights]:
    """They can be altered only as they are read."""
    numbers: Counter[str] = Counter()
    for array in player.readings.arrays if player.embedded else ():
        numbers[array.file] += math.prod(array.shape) if array.is_float else 0
    kind = replace(formats()["weights"], write_altered=None)
    for name in (name for name in player.embedded if numbers[name] >= FEWEST_NUMBERS):
        yield Weights("", DiskFolder(player.code.folder), kind, Iteration(0, name, (name,), ()), None, Contents(()))


def judge_loading(trial: Trial) -> Verdicts:
    """Has the archive hidden that its weights are absent, or cannot be decoded?"""
    player = trial.player
    assert isinstance(player, SeatPlayer)
    if not (player.code.names_absent_weights or player.embedded or trial.weights):
        return
    has_weights = bool(trial.weights or trial.data_files)
    has_read_blobs = bool(player.embedded) and any(array.file in player.embedded for array in player.readings.arrays)
    verdicts = list(player.code.judge(player.swallowed, has_weights=has_weights, has_read_blobs=has_read_blobs))
    # It may load them only late in a game.
    if player.code.names_absent_weights and not (verdicts or has_weights) and (longer := player.at_length()):
        verdicts += player.code.judge(longer.swallowed, has_weights=False, has_read_blobs=has_read_blobs)
    yield from verdicts
