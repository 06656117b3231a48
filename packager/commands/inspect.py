"""`inspect`: what a run holds."""

from __future__ import annotations

from pathlib import Path

from packager.checkpoint.choose import choose
from packager.checkpoint.locate import locate
from packager.checkpoint.strip import summary, tensors_to_drop
from packager.results.errors import SubmissionError
from packager.results.figures import (
    CheckpointName,
    IterationRow,
)
from packager.results.outcome import Outcome, Step
from packager.text.phrases import listing
from packager.text.quoting import command
from packager.text.sizes import format_size


def inspect(outcome: Outcome, path: Path) -> None:
    run = locate(path)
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
