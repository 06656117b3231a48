"""One self-contained HTML page about a run."""

from __future__ import annotations

import math
import os
import re
import urllib.parse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from packager import __version__
from packager.report.items import gaps, problems
from packager.results.figures import (
    Smoke,
    StrippedCheckpoint,
)
from packager.results.outcome import Outcome
from packager.targets.git.tag_message import provenance
from packager.text.phrases import duration
from packager.text.quoting import printable
from packager.text.sizes import format_size
from packager.text.templating import render as render_template

_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 500, 14, 196


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[float]
    start: int
    end: int

    def __call__(self, value: float) -> float:
        return round(self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1)


def _axis(values: Sequence[float], start: int, end: int, least_step: float = 0) -> Axis:
    low, high = min(values), max(values)
    rough = max((high - low) / 5 or max(abs(high), 1) / 5, least_step)
    magnitude = 10 ** math.floor(math.log10(rough))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= rough)
    first = math.floor(low / step)
    ticks = [index * step for index in range(first, max(math.ceil(high / step), first + 1) + 1)]
    return Axis(ticks[0], ticks[-1], ticks, start, end)


def _chart(
    line: Sequence[Sequence[float]],
    dots: Sequence[Sequence[float]],
    levels: dict[str, float],
    label: Callable[[float], str],
) -> dict[str, Any]:
    points = [*line, *dots]
    x = _axis([0, *(point[0] for point in points)], _LEFT, _RIGHT, 1)
    y = _axis([0, *(point[1] for point in points), *levels.values()], _BOTTOM, _TOP)
    return {
        "line": " ".join(f"{x(a)},{y(b)}" for a, b in line),
        "dots": [(x(a), y(b)) for a, b in dots],
        "levels": [(name, y(value)) for name, value in levels.items()],
        "x_ticks": [(x(tick), f"{tick:g}") for tick in x.ticks],
        "y_ticks": [(y(tick), label(tick)) for tick in y.ticks],
    }


def _times(smoke: Smoke) -> dict[str, str]:
    seconds = {
        "From the start to the first action": smoke.first_action_seconds,
        "An action, on average": smoke.mean_action_seconds,
        "The slowest action": smoke.slowest_action_seconds,
    }
    return {name: duration(value) for name, value in seconds.items() if value is not None}


def _link(path: str, folder: Path) -> str:
    return "./" + urllib.parse.quote(os.fsencode(os.path.relpath(path, folder).replace(os.sep, "/")))


def render(outcome: Outcome, folder: Path) -> str:
    """`folder` is where the page will lie."""
    smoke, checkpoint, exhibits = outcome.figures.smoke, outcome.figures.checkpoint, outcome.exhibits
    clip = exhibits.clip or ""
    memory = returns = None
    if smoke and exhibits.memory:
        memory = _chart(exhibits.memory, [], {"cap": smoke.memory_cap_bytes}, format_size)
    if smoke and smoke.returns:
        random = {} if smoke.random_return is None else {"random policy": smoke.random_return}
        iteration = checkpoint.iteration if checkpoint else None
        dots = [(iteration or 0, value) for value in smoke.returns]
        returns = _chart(exhibits.training_curve, dots, random, lambda value: f"{value:g}")
    run_bytes = checkpoint.bytes.by_label() if isinstance(checkpoint, StrippedCheckpoint) else {}

    def bars(sizes: Mapping[str, int]) -> list[tuple[str, str, float]]:
        most = max(sizes.values(), default=0)
        return [(printable(name), format_size(size), 100 * size / most) for name, size in sizes.items() if size > 0]

    return render_template(
        "pages/report.html",
        outcome=outcome,
        subject=printable(outcome.subject),
        version=__version__,
        date=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        provenance={name: printable(text) for name, text in provenance(outcome).items()},
        times=_times(smoke) if smoke else {},
        log_end="" if outcome.ok else printable(exhibits.log_end, keep="\n"),
        findings=problems(outcome),
        steps=[(step.name, printable(step.figure), step.seconds) for step in outcome.steps if step.name != "log"],
        notes=[printable(note) for note in outcome.notes] + [f"Not checked: {gap}" for gap in gaps(outcome)],
        run_bytes=bars(run_bytes),
        commit_bytes=bars(exhibits.largest_files),
        replays=[(one, [_link(path, folder) for path in one.files]) for one in outcome.figures.replays or ()],
        headline=printable(outcome.headline) if exhibits.tables else "",
        tables={title: [list(map(printable, row)) for row in rows] for title, rows in exhibits.tables.items()},
        shown=printable,
        memory=memory,
        returns=returns,
        clip=clip if re.fullmatch(r"[A-Za-z0-9+/=]+", clip) else None,
    )
