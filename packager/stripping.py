"""`inspect` and `strip`, and the step that `pack` shares with them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.checkpoint.choose import Choice, choose
from packager.checkpoint.locate import Run, locate
from packager.checkpoint.manifest import Manifest
from packager.checkpoint.output import replacing, require_replaceable
from packager.checkpoint.strip import summary, tensors_to_drop, write_checkpoint
from packager.errors import SubmissionError, UsageError
from packager.findings import regrade
from packager.outcome import Outcome, Step
from packager.sizes import format_size
from packager.text import command, count, listing


@dataclass(frozen=True)
class StripOptions:
    iteration: str | None = None
    slim: bool = True
    drop: Sequence[str] = ()


def inspect(outcome: Outcome, path: Path) -> None:
    run = locate(path)
    outcome.steps.append(Step("run", f"{run.folder.path}: {run.format.name} ({run.format.title})"))
    choice = None
    try:
        choice = choose(run)
    except SubmissionError as error:
        outcome.fail(error)
    scores = choice.scores if choice else run.format.scores(run.folder, run.iterations)
    outcome.data["checkpoint"] = {"format": run.format.name, "iteration": None}
    outcome.data["iterations"] = []
    outcome.table.append(("iteration", "size", "return", "state"))
    for iteration in run.iterations:
        size, score = sum(run.folder.sizes[name] for name in iteration.files), scores.get(iteration.number)
        state = f"lacks {listing(iteration.missing)}" if iteration.missing else "complete"
        state += ", chosen" if choice and iteration == choice.iteration else ""
        outcome.table.append((str(iteration.number), format_size(size), f"{score.mean:.1f}" if score else "", state))
        outcome.data["iterations"].append(
            {
                "iteration": iteration.number,
                "complete": not iteration.missing,
                "missing": list(iteration.missing),
                "bytes": size,
                "return": score.mean if score else None,
            }
        )
    if choice:
        outcome.add(*choice.findings)
        outcome.data["checkpoint"] = figures = summary(choice, tensors_to_drop(choice))
        parts = (
            f"{format_size(n)} {part.replace('_', ' ')}" for part, n in figures["bytes"].items() if part != "kept" and n
        )
        outcome.steps.append(Step("keeps", f"about {format_size(figures['kept_bytes'])}"))
        outcome.steps.append(Step("drops", ", ".join(parts) or "nothing"))
        gin = ["--gin", "FILE"] if run.format.runtime == "dopamine" else []
        outcome.next_command = command("rlsubmit", "init", path, *gin, "-C", "entry")


def strip(outcome: Outcome, path: Path, out: Path, options: StripOptions) -> None:
    run = locate(path)
    target, source = out.resolve(), run.folder.path.resolve()
    given = path.resolve() if path.resolve() == source.parent else source
    if target.is_relative_to(given) or source.is_relative_to(target):
        message = f"{out} overlaps the training run, which rlsubmit never writes to."
        raise UsageError(message, "Give an OUT outside the run.")
    require_replaceable(target)
    with outcome.step("strip") as step:
        choice = verified_choice(outcome, run, options, {})
        with replacing(target) as scratch:
            write_into(outcome, step, choice, options, scratch)
    outcome.headline = f"Wrote {out}."


def verified_choice(outcome: Outcome, run: Run, options: StripOptions, grades: Mapping[str, str]) -> Choice:
    choice = choose(run, options.iteration)
    # Whatever the settings say of the rule, there is nothing to write from a file that cannot be read.
    findings = regrade(choice.findings, grades if choice.contents.policy else {})
    outcome.add(*findings)
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise SubmissionError(*errors)
    return choice


def write_into(outcome: Outcome, step: Step, choice: Choice, options: StripOptions, out: Path) -> Manifest:
    dropped = tensors_to_drop(choice, slim=options.slim, patterns=options.drop)
    manifest = write_checkpoint(choice, dropped, out)
    outcome.data["checkpoint"] = figures = summary(choice, dropped, manifest)
    before, after = format_size(figures["source_bytes"]), format_size(figures["kept_bytes"])
    step.figure = f"{before} -> {after}, {manifest.format} iteration {manifest.iteration}"
    unsure = [
        t for t in manifest.tensors if t.role == "unknown" and (t.shape or manifest.format.startswith("dopamine"))
    ]
    if unsure and options.slim and choice.run.format.slim:
        size, names = format_size(sum(t.size for t in unsure)), listing((t.name for t in unsure), 3)
        outcome.notes.append(f"Kept {count(len(unsure), 'tensor')} ({size}) that may be for training only: {names}.")
    return manifest
