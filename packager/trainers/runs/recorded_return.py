"""What a run records of an iteration's return, where it has no evaluation of that very iteration."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from packager.checkpoint.folder import DiskFolder
from packager.checkpoint.model import Contents, Iteration, Score
from packager.trainers.runs.curves import Curve, Point, curves_below
from packager.trainers.runs.locate import Run

_NEAR = 0.1
"""Of the steps. An evaluation that is further back says less than training's own last episodes do."""
_LAST_FEW = 10
_SAVING_SECONDS = 5
_QUIET_SECONDS = 600
"""How long after a log's last line a checkpoint of the same training may have been saved."""


def recorded_return(run: Run, iteration: Iteration, contents: Contents, scores: Mapping[int, Score]) -> Score | None:
    before = max((number for number in scores if number < iteration.number), default=None)
    evaluation = None if before is None else replace(scores[before], source=f"the evaluation at {before}")
    if before is not None and iteration.number - before <= _NEAR * iteration.number:
        return evaluation
    return _lately(contents.recent_returns, "training's last episodes") or _logged(run, iteration) or evaluation


def _lately(returns: Sequence[float], source: str) -> Score | None:
    """An agent may have got worse just before it was saved, so the last few episodes count if they are lower."""
    scores = [Score.of(some, source) for some in (returns[-100:], returns[-_LAST_FEW:]) if some]
    return min(scores, key=lambda score: score.mean, default=None)


def _logged(run: Run, iteration: Iteration) -> Score | None:
    if not iteration.files:
        return None
    saved_at = (run.folder.path / iteration.files[0]).stat().st_mtime
    curve = _own_curve(run, saved_at)
    points = _before_saving(curve.points, run, iteration, saved_at) if curve else []
    if not (curve and points):
        return None
    if curve.is_evaluation:
        # Some scripts log each episode of an evaluation, and others its mean.
        return Score.of([one.value for one in points if one.time >= points[-1].time - 1][-_LAST_FEW:], curve.source)
    return _lately([one.value for one in points[-_LAST_FEW:]], curve.source)


def _own_curve(run: Run, saved_at: float) -> Curve | None:
    """A project may hold the logs of many runs. A log is this run's by its place, or else by its time."""
    folder = run.folder.path.absolute()
    top = folder.parent if folder.name in ("checkpoints", "models", "weights") else folder
    curves = list(curves_below(top))
    of_its_time = [one for one in curves if one.points[0].time <= saved_at <= one.points[-1].time + _QUIET_SECONDS]
    beside = [one for one in curves if one.folder == folder and (not run.named or _has_one_model(run))]
    in_the_run = [] if run.named or top != folder else curves
    return next((found[0] for found in (beside, in_the_run, of_its_time) if len(found) == 1), None)


def _has_one_model(run: Run) -> bool:
    return run.format.is_series(run.format.find(DiskFolder(run.folder.path, 1)) or run.iterations)


def _before_saving(points: list[Point], run: Run, iteration: Iteration, saved_at: float) -> list[Point]:
    """A copied file has the time of its copying, and an iteration's number may count epochs, not steps."""
    newest = run.iterations[-1]
    if points[0].time <= saved_at < points[-1].time:
        return [one for one in points if one.time <= saved_at + _SAVING_SECONDS]
    if iteration.number == newest.number:
        return points
    counts_steps = points[-1].step / 2 <= newest.number <= 2 * points[-1].step
    return [one for one in points if counts_steps and one.step <= iteration.number]
