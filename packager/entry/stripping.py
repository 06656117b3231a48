"""The step that `strip` and `pack` share: choosing an iteration, and writing it without what evaluation never reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.checkpoint.manifest import MANIFEST_FILE, Manifest
from packager.checkpoint.names import is_desktop_litter
from packager.results.errors import SubmissionError
from packager.results.findings import passes
from packager.results.outcome import Outcome, Step
from packager.text.phrases import count, listing
from packager.text.sizes import format_size
from packager.trainers import is_leftover, is_replay
from packager.trainers.foreign import origin_of
from packager.trainers.runs.choose import Choice, choose
from packager.trainers.runs.companions import left_behind
from packager.trainers.runs.locate import Run
from packager.trainers.runs.statistics import statistics_of
from packager.trainers.runs.strip import summary, tensors_to_drop, write_checkpoint


@dataclass(frozen=True)
class StripOptions:
    iteration: str | None = None
    slim: bool = True
    drop: Sequence[str] = ()


def verified_choice(outcome: Outcome, run: Run, options: StripOptions) -> Choice:
    choice = choose(run, options.iteration)
    if not choice.contents.policy and not passes(choice.findings):
        # Whatever the settings say of the rule, there is nothing to write from a file that cannot be read.
        raise SubmissionError(*choice.findings)
    outcome.require(*choice.findings)
    return choice


def write_into(outcome: Outcome, step: Step, choice: Choice, options: StripOptions, out: Path) -> Manifest:
    dropped = tensors_to_drop(choice, slim=options.slim, patterns=options.drop)
    manifest = write_checkpoint(choice, dropped, out)
    outcome.figures.checkpoint = figures = summary(choice, dropped, manifest)
    before, after = format_size(figures.source_bytes), format_size(figures.kept_bytes)
    step.figure = f"{before} -> {after}, {manifest.format} iteration {manifest.iteration}"
    unsure = [t for t in manifest.tensors if t.role == "unknown" and (t.shape or not choice.run.format.has_counters)]
    if unsure and options.slim and choice.run.format.slim and not choice.run.format.is_loose:
        size, names = format_size(sum(t.size for t in unsure)), listing((t.name for t in unsure), 3)
        outcome.notes.append(f"Kept {count(len(unsure), 'tensor')} ({size}) that may be for training only: {names}.")
    if choice.run.format.is_loose and (len(choice.run.iterations) > 1 or len(choice.iteration.weights) > 1):
        tops = dict.fromkeys(name.partition("/")[0] for name in choice.iteration.files)
        outcome.notes.append(f"Took {listing(tops, 8)}.")
    if choice.run.format.is_general and (origin := origin_of(choice.run.folder, choice.iteration.files)):
        outcome.notes.append(origin)
    if choice.statistics:
        outcome.notes.append(f"Kept {listing(choice.statistics)} with the weights, as a normaliser's statistics.")
    if not choice.run.format.is_loose and (unknown := _unknown_files(choice.run)):
        files = count(len(unknown), "file")
        outcome.notes.append(
            f"Dropped {files} of unknown use. Commit any that the agent needs: {listing(unknown, 200)}."
        )
    return manifest


def note_what_is_left(outcome: Outcome, choice: Choice, manifest: Manifest) -> None:
    """For where nothing has shown which of the run's files the entry reads."""
    if left := left_behind(choice, manifest):
        how = "If your `load` reads one of them, give `rlsubmit init` --python, and pack takes it along."
        outcome.notes.append(f"Left {listing(left, 8)} in the run. {how}")


def _unknown_files(run: Run) -> list[str]:
    """The files in the checkpoint folder that are neither an iteration's, nor replay, logs or the trainer's state."""
    known = {MANIFEST_FILE, *(name for iteration in run.iterations for name in iteration.files)}
    known |= {f"{iteration.prefix}.meta" for iteration in run.iterations}
    known |= {word for iteration in run.iterations for lack in iteration.missing for word in lack.split()}
    state_folders = tuple(name for name in run.format.state_files if name.endswith("/"))
    names = (name for name in run.folder.sizes if name not in known and name not in run.format.state_files)
    others = (name for name in names if not (is_replay(name) or is_leftover(name) or is_desktop_litter(name)))
    statistics = {name for one in run.iterations for name in statistics_of(run.folder, run.iterations, one)}
    others = (name for name in others if name not in statistics)
    return [name for name in others if not name.startswith(state_folders)]
