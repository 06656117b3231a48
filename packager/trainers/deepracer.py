"""What DeepRacer adds to an RL Coach folder: the car's description, and which checkpoints are its best and last."""

from __future__ import annotations

import json
import math
from typing import Any

from packager.checkpoint.folder import Damaged, Folder, read_small
from packager.checkpoint.model import Iteration, Score
from packager.results.errors import Unavailable
from packager.text.decoding import MAX_TEXT_BYTES

METADATA_FILE = "model_metadata.json"
CHECKPOINTS_FILE = "deepracer_checkpoints.json"
_BEST, _LAST = "best_checkpoint", "last_checkpoint"


def _records(folder: Folder) -> dict[str, dict[str, Any]]:
    try:
        document = (
            json.loads(read_small(folder, CHECKPOINTS_FILE, MAX_TEXT_BYTES)) if CHECKPOINTS_FILE in folder.sizes else {}
        )
        return {key: dict(document[key]) for key in (_LAST, _BEST) if document.get(key)}
    except (Damaged, Unavailable, ValueError, TypeError, AttributeError):
        return {}


def best(folder: Folder, iterations: list[Iteration]) -> Iteration | None:
    name = _records(folder).get(_BEST, {}).get("name")
    return next((iteration for iteration in iterations if iteration.prefix == name), None)


def scores(folder: Folder, iterations: list[Iteration]) -> dict[int, Score]:
    numbers, found = {iteration.prefix: iteration.number for iteration in iterations}, {}
    for record in _records(folder).values():
        metric = record.get("avg_eval_metric", record.get("avg_comp_pct"))  # Older folders have the second name.
        if str(record.get("name")) in numbers and isinstance(metric, (int, float)) and math.isfinite(metric):
            found[numbers[record["name"]]] = Score(float(metric))
    return found


def naming_only(folder: Folder, iteration: Iteration) -> bytes:
    """The list of checkpoints for a folder that holds this one alone."""
    own = [record for record in _records(folder).values() if record.get("name") == iteration.prefix]
    record = own[-1] if own else {"name": iteration.prefix}
    return json.dumps({_BEST: record, _LAST: record}).encode()
