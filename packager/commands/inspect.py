"""`inspect`: what a run holds."""

from __future__ import annotations

import math
from pathlib import Path

from packager.results.errors import SubmissionError
from packager.results.figures import (
    CheckpointName,
    IterationRow,
    RunRow,
)
from packager.results.outcome import Outcome, Step
from packager.text.phrases import listing
from packager.text.quoting import command
from packager.text.sizes import format_size
from packager.trainers.runs.choose import choose
from packager.trainers.runs.locate import Run, locate_all
from packager.trainers.runs.strip import summary, tensors_to_drop


def inspect(outcome: Outcome, path: Path) -> None:
    runs = locate_all(path)
    if len(runs) > 1:
        _show_sweep(outcome, runs)
    else:
        _show_run(outcome, runs[0], path)


def _show_sweep(outcome: Outcome, runs: list[Run]) -> None:
    def shown(value: float | None, style: str) -> str:
        return "" if value is None else format(value, style)

    outcome.figures.runs = rows = [_row(run) for run in runs]
    outcome.table.append(("run", "format", "size", "latest", "return", "best", "return"))
    for row in rows:
        latest = (shown(row.latest, "d") or "incomplete", shown(row.return_, ".1f"))
        best = (shown(row.best, "d"), shown(row.best_return, ".1f"))
        outcome.table.append((row.run, row.format, format_size(row.bytes), *latest, *best))
    leading = max(rows, key=lambda row: -math.inf if row.best_return is None else row.best_return)
    outcome.next_command = command("rlsubmit", "inspect", leading.run)


def _row(run: Run) -> RunRow:
    scores = {number: score.mean for number, score in run.format.scores(run.folder, run.iterations).items()}
    complete = [iteration.number for iteration in run.iterations if not iteration.missing]
    best = max((number for number in complete if number in scores), key=lambda n: (scores[n], n), default=None)
    latest = complete[-1] if complete else None
    return RunRow(
        run=str(run.base),
        format=run.format.name,
        iterations=len(complete),
        latest=latest,
        return_=None if latest is None else scores.get(latest),
        best=best,
        best_return=None if best is None else scores[best],
        bytes=sum(run.folder.sizes.values()),
    )


def _show_run(outcome: Outcome, run: Run, path: Path) -> None:
    outcome.steps.append(Step("run", f"{run.folder.path}: {run.format.name} ({run.format.title})"))
    choice = None
    try:
        choice = choose(run)
    except SubmissionError as error:
        outcome.fail(error)
    scores = choice.scores if choice else run.format.scores(run.folder, run.iterations)
    outcome.figures.checkpoint = CheckpointName(run.format.name, None)
    outcome.figures.iterations = []
    outcome.table.append(("iteration", "size", "return", "state"))
    for iteration in run.iterations:
        size, score = sum(run.folder.sizes[name] for name in iteration.files), scores.get(iteration.number)
        state = f"lacks {listing(iteration.missing)}" if iteration.missing else "complete"
        if choice and iteration == choice.iteration:
            state += ", chosen"
        outcome.table.append((str(iteration.number), format_size(size), f"{score.mean:.1f}" if score else "", state))
        mean = score.mean if score else None
        outcome.figures.iterations.append(
            IterationRow(iteration.number, not iteration.missing, list(iteration.missing), size, mean)
        )
    if choice:
        outcome.add(*choice.findings)
        outcome.figures.checkpoint = figures = summary(choice, tensors_to_drop(choice))
        drops = [f"{format_size(n)} {part}" for part, n in figures.bytes.by_label().items() if part != "kept" and n]
        outcome.steps.append(Step("keeps", f"about {format_size(figures.kept_bytes)}"))
        outcome.steps.append(Step("drops", ", ".join(drops) or "nothing"))
        outcome.next_command = command("rlsubmit", "init", path, *run.trainer.init_flags, "-C", "entry")
