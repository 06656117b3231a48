"""The returns that training logged as it went, in monitor files or TensorBoard's event files."""

from __future__ import annotations

import contextlib
import csv
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packager.checkpoint.codecs.event_file import read_scalars
from packager.checkpoint.folder import walk
from packager.text.sizes import MIB

_DEEPEST = 3
_MOST_FOLDERS = 20
"""With more logs than this below it, the folder is a project's and not a run's."""
_MAX_BYTES = 256 * MIB
_HINT = re.compile(rb"[Rr]e(?:turn|w)|[Ss]core")
_EPISODIC = re.compile(r"return|(?:ep(?:isod(?:e|ic))?|total|eval|test)[a-z]*[_/ -]?(?:mean[_ ]|avg[_ ])?(?:rew|score)")
_NOT_A_RETURN = re.compile(r"std|var|min(?!g)|max|best|loss|len|norm|clip|intrinsic|discount|scale|pred|target|step")


@dataclass(frozen=True, order=True)
class Point:
    time: float
    step: int
    value: float


@dataclass(frozen=True)
class Curve:
    folder: Path
    source: str
    points: list[Point]
    """Oldest first."""
    is_evaluation: bool = False


def curves_below(top: Path) -> Iterator[Curve]:
    """The one that says most, for each folder that has any."""
    logs: dict[Path, list[Path]] = defaultdict(list)
    for name, size in walk(top, _DEEPEST):
        if ("tfevents" in name or name.endswith("monitor.csv")) and size <= _MAX_BYTES:
            logs[(top / name).parent].append(top / name)
    for folder, files in logs.items():
        if len(logs) <= _MOST_FOLDERS or folder == top:
            with contextlib.suppress(OSError):
                found = _of_monitors(folder, files) or _of_events(folder, files)
                yield from [found] if found else []


def _of_monitors(folder: Path, files: list[Path]) -> Curve | None:
    """Each environment of a vector has a file. Together they give the steps."""
    episodes = sorted(row for path in files if path.name.endswith("monitor.csv") for row in _monitor_rows(path))
    points, steps = [], 0
    for time, length, total in episodes:
        steps += length
        points.append(Point(time, steps, total))
    return Curve(folder, "the monitor files", points) if points else None


def _monitor_rows(path: Path) -> Iterator[tuple[float, int, float]]:
    """Training may be writing the last line."""
    with (
        path.open(encoding="utf-8-sig", errors="replace", newline="") as file,
        contextlib.suppress(ValueError, KeyError, TypeError, csv.Error),
    ):
        start = float(json.loads(file.readline().removeprefix("#"))["t_start"])
        for row in csv.DictReader(file):
            if math.isfinite(total := float(row["r"])):
                yield start + float(row["t"]), int(row["l"]), total


def _of_events(folder: Path, files: list[Path]) -> Curve | None:
    by_tag: dict[str, list[Point]] = defaultdict(list)
    for path in (path for path in files if "tfevents" in path.name):
        with path.open("rb") as file:
            for one in read_scalars(file, _HINT):
                if abs(one.value) < 1e150:
                    by_tag[one.tag].append(Point(one.time, one.step, one.value))
    tags = [tag for tag in by_tag if _EPISODIC.search(tag.lower()) and not _NOT_A_RETURN.search(tag.lower())]
    if not tags:
        return None
    tag = min(tags, key=lambda tag: (not _is_evaluation(tag), "ep" not in tag.lower(), len(tag), tag))
    return Curve(folder, f"TensorBoard's {tag}", sorted(by_tag[tag]), _is_evaluation(tag))


def _is_evaluation(tag: str) -> bool:
    return re.search("eval|test", tag.lower()) is not None
