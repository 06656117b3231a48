"""Picks the iteration to submit, and verifies it."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from packager.checkpoint.folder import Damaged
from packager.checkpoint.manifest import Manifest, read_manifest
from packager.checkpoint.model import Contents, Iteration, Score
from packager.checkpoint.renamed import renamed_files
from packager.checkpoint.verify import against_manifest, damage, incomplete, unchanged, verify
from packager.results.errors import SubmissionError, Unavailable, UsageError
from packager.results.findings import Finding
from packager.text.phrases import listing
from packager.text.quoting import command
from packager.trainers.runs.locate import Run
from packager.trainers.runs.recorded_return import recorded_return
from packager.trainers.runs.statistics import statistics_of
from packager.trainers.runs.statistics_files import judge_statistics

_MOST_OFFERED = 12


@dataclass(frozen=True)
class Choice:
    run: Run
    iteration: Iteration
    contents: Contents
    scores: Mapping[int, Score]
    findings: tuple[Finding, ...]
    packed: Manifest | None
    """Set when the run is itself the output of `strip`."""

    @property
    def statistics(self) -> tuple[str, ...]:
        """A normaliser's files, which travel with the iteration."""
        if self.packed:
            return self.packed.statistics
        if self.run.format.finds_statistics:
            return ()
        return statistics_of(self.run.folder, self.run.iterations, self.iteration)

    @property
    def normalisers(self) -> tuple[str, ...]:
        """Those, or the files of that kind which the format has among the iteration's own."""
        if self.run.format.finds_statistics and self.playing.get("normalised") is not False:
            return tuple(name for name in self.iteration.files if name != self.iteration.prefix)
        return self.statistics

    @property
    def playing(self) -> Mapping[str, Any]:
        return self.packed.playing if self.packed else self.contents.playing


def choose(run: Run, wanted: str | None = None) -> Choice:
    """`wanted` is a number, `latest` or `best`."""
    folder = run.folder
    try:
        packed = read_manifest(folder)
        if packed and [iteration.prefix for iteration in run.iterations] != [packed.prefix]:
            packed = None  # Training went on in a packed folder.
        scores = packed.scores if packed else run.format.scores(folder, run.iterations)
        iteration, findings = _pick(run, (wanted or "").lower(), scores)
        contents = verify(folder, run.format, iteration)
        findings += contents.findings
        if not wanted and not run.named:
            findings += _better_iteration(run, iteration, scores)
        if packed:
            findings += against_manifest(folder, packed, {})
        elif iteration.number not in scores and run.format.scores_are_returns:
            nearest = recorded_return(run, iteration, contents, scores)
            scores = {**scores, iteration.number: nearest} if nearest else scores
        findings += unchanged(folder, run.format, iteration, contents)
    except Damaged as error:
        raise SubmissionError(damage(folder, error)) from None
    except Unavailable as error:
        message = "This is a Git LFS pointer, not the file: the repository was cloned without its LFS content."
        fix = command("git", "-C", folder.path, "lfs", "install") + " && "
        fix += command("git", "-C", folder.path, "lfs", "pull")
        raise SubmissionError(Finding("lfs-object-missing", folder.where(error.name), message, fix)) from None
    except FileNotFoundError as error:
        raise moved_meanwhile(str(error.filename)) from None
    if changed := folder.changed():
        raise moved_meanwhile(folder.where(changed[0]))
    choice = Choice(run, iteration, contents, scores, tuple(findings), packed)
    return replace(choice, findings=(*findings, *judge_statistics(folder, choice.normalisers)))


def moved_meanwhile(path: str) -> SubmissionError:
    message = "The file changed or vanished while it was being read. Is training still running?"
    return SubmissionError(Finding("checkpoint-incomplete", path, message, "Run the command again."))


def _pick(run: Run, wanted: str, scores: Mapping[int, Score]) -> tuple[Iteration, list[Finding]]:
    if wanted not in ("", "latest", "best") and not re.fullmatch(r"[0-9]{1,18}", wanted):
        raise UsageError(f"--iteration {wanted} is not understood.", "Give a number, latest or best.")
    if run.named and wanted not in ("", str(run.named.number), str(run.named.named_step)):
        message = f"RUN names iteration {run.named.number}, and --iteration asks for {wanted}."
        raise UsageError(message, "Give the folder as RUN, or leave --iteration out.")
    if run.named or wanted.isdigit():
        return _exact(run, run.named or _numbered(run, int(wanted)))

    complete = [iteration for iteration in run.iterations if not iteration.missing]
    if not complete:
        raise SubmissionError(incomplete(run.folder, run.format, run.iterations[-1]))
    if wanted == "best":
        return _best(run, complete, scores), []

    chosen, newest = run.format.current(run.folder, complete) or complete[-1], run.iterations[-1]
    _unambiguous(run, chosen.number)
    if newest.number == chosen.number:
        return chosen, []
    if renamed := renamed_files(run.folder, newest.missing):
        message = f"{renamed.message} Took iteration {chosen.number}."
        return chosen, [replace(renamed, message=message, severity="warning")]
    state = f"lacks {' and '.join(newest.missing)}" if newest.missing else "is not the one marked as current"
    message = f"Iteration {newest.number} {state}, as when training still runs or was killed. Took {chosen.number}."
    fix = "If training is running, pack again once it has saved."
    return chosen, [Finding("checkpoint-incomplete", run.folder.where(""), message, fix, "warning")]


def _best(run: Run, complete: list[Iteration], scores: Mapping[int, Score]) -> Iteration:
    if saved_as_best := run.format.best(run.folder, complete):
        return saved_as_best
    if len(named_as_best := [one for one in complete if one.is_best]) == 1:
        return named_as_best[0]
    _unambiguous(run, 0)
    scored = [iteration for iteration in complete if iteration.number in scores]
    if not scored:
        raise UsageError("The run's log has no evaluation returns.", "Use --iteration latest, or a number.")
    return max(scored, key=lambda iteration: (scores[iteration.number].mean, iteration.number))


def _better_iteration(run: Run, chosen: Iteration, scores: Mapping[int, Score]) -> list[Finding]:
    """Warns when the default takes an iteration that has lost over half of what an earlier one had learned."""
    on_disk = [other.number for other in run.iterations if not other.missing and other.number in scores]
    if chosen.number not in on_disk:
        return []
    number = max(on_disk, key=lambda other: (scores[other].mean, other))
    best, own = scores[number], scores[chosen.number]
    learned = max(best.mean - min(score.mean for score in scores.values()), abs(best.mean))
    noise = math.hypot(best.standard_error, own.standard_error)
    if best.mean - own.mean <= max(learned / 2, 2 * noise):
        return []
    message = f"Iteration {chosen.number}, the newest, scored {own.mean:.1f} in training's evaluation. "
    message += f"Iteration {number} scored {best.mean:.1f}."
    fix = f"Add --iteration best, or --iteration {chosen.number} to keep this one."
    return [Finding("better-iteration", run.folder.where(""), message, fix, "warning")]


def _unambiguous(run: Run, number: int) -> list[Iteration]:
    if not run.format.is_series(run.iterations):
        names = listing(iteration.prefix for iteration in run.iterations)
        newest = list({one.series or one.prefix: one for one in run.iterations}.values())
        lines = "".join(f"\n  {command(run.folder.where(one.prefix))}" for one in newest[-_MOST_OFFERED:])
        message = f"The folder holds checkpoints of several names, models or scores, and no plain order: {names}."
        raise UsageError(message, f"Give the one that plays as RUN:{lines}")
    by_name = [iteration for iteration in run.iterations if iteration.named_step == number]
    return by_name or [iteration for iteration in run.iterations if iteration.number == number]


def _numbered(run: Run, number: int) -> Iteration:
    if matching := _unambiguous(run, number):
        return matching[-1]
    complete = listing([i.number for i in reversed(run.iterations) if not i.missing], 10) or "none"
    message = f"There is no iteration {number}. Complete iterations: {complete}."
    raise SubmissionError(Finding("checkpoint-missing", run.folder.where(""), message, "Choose one with --iteration."))


def _exact(run: Run, iteration: Iteration) -> tuple[Iteration, list[Finding]]:
    if not iteration.missing:
        return iteration, []
    finding = incomplete(run.folder, run.format, iteration)
    # Among complete iterations, one that lacks its last files is half-written, not in need of rescue.
    if any(not other.missing for other in run.iterations):
        raise SubmissionError(incomplete(run.folder, run.format, replace(iteration, rescuable=False)))
    if not iteration.rescuable:
        raise SubmissionError(finding)
    message = f"Iteration {iteration.number} lacked {' and '.join(iteration.missing)}, which are written anew."
    fix = "Nothing, unless your agent kept state of its own in the bundle."
    return iteration, [replace(finding, message=message, fix=fix, severity="warning")]
