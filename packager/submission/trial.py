"""`build`, `smoke` and `run`, and the trial that `pack` shares with them."""

from __future__ import annotations

import heapq
import statistics
from pathlib import Path
from typing import Any

from packager.evaluation.engines import Engine
from packager.evaluation.expectation import expectations
from packager.evaluation.judges import verdict
from packager.evaluation.log import Log
from packager.evaluation.recording import Episode, Recording
from packager.repo.export import exported
from packager.repo.git import find_repository
from packager.results.findings import Finding, NotChecked, regrade
from packager.results.outcome import Outcome, Step
from packager.rules.submission import Submission
from packager.settings import Flags
from packager.submission.opening import CheckOptions, open_submission
from packager.text.phrases import count, listing
from packager.text.sizes import format_size


def _open(outcome: Outcome, path: Path, ref: str, flags: Flags) -> Submission:
    submission = open_submission(outcome, find_repository(path), CheckOptions(ref, flags=flags))
    outcome.data["commit"] = submission.snapshot.commit
    return submission


def try_out(
    outcome: Outcome,
    submission: Submission,
    engine: Engine,
    *,
    live: bool = False,
    clip: bool = False,
    scratch: Path | None = None,
) -> None:
    settings, snapshot = submission.settings, submission.snapshot
    expected = expectations(submission)
    unsound = [finding for one in expected for finding in one.contents.findings]
    outcome.add(*regrade(unsound, settings.rules))
    if any(finding.rule == "unsafe-pickle" and finding.severity == "error" for finding in outcome.findings):
        return  # Running the entry would load it.
    for one in expected[:1]:
        outcome.data.setdefault("checkpoint", {"format": one.format, "iteration": one.iteration})

    with exported(snapshot, scratch) as tree:
        engine.prepare(outcome, snapshot, tree)
        with outcome.step("smoke") as step, Log("agent") as log:
            recording = Recording(settings, log, clip)

            def memory() -> str:
                return f", {format_size(recording.memory[-1][1])} in use" if recording.memory else ""

            def show(episode: Episode) -> None:
                total = "unknown" if episode.total is None else f"{episode.total:g}"
                outcome.say(
                    f"episode {len(recording.episodes)}: return {total} in {count(episode.steps, 'step')}{memory()}"
                )

            def tick() -> None:
                state = (
                    f"{len(recording.episodes)} of {settings.episodes} episodes" if recording.restored else "starting"
                )
                outcome.progress(f"smoke: {state}{memory()}")

            recording.on_episode = show if live else None
            engine.play(outcome, recording, tick)
            trial = verdict.Trial(recording, expected, snapshot, tree)
            restored = "weights verified" if trial.restored else "weights NOT verified"
            step.figure = f"{engine.name}: {restored}, {count(len(recording.episodes), 'episode')}"
            step.figure += ", then stopped" * recording.stopped
        results = list(verdict.judge(trial))

    outcome.add(*regrade((r for r in results if isinstance(r, Finding)), settings.rules))
    outcome.add(*(result for result in results if isinstance(result, NotChecked)))
    outcome.data["smoke"] = figures = _figures(engine, trial)
    scores = expected[0].scores if expected else {}
    outcome.exhibits = {
        "memory": recording.memory,
        "training_curve": [(number, score.mean) for number, score in sorted(scores.items())],
        "largest_files": {path: snapshot.size(path) for path in heapq.nlargest(6, snapshot.entries, snapshot.size)},
        "clip": recording.clip,
    }
    outcome.steps += _rows(figures)


def _figures(engine: Engine, trial: verdict.Trial) -> dict[str, Any]:
    recording = trial.recording
    trained = trial.trained
    return {
        "engine": engine.name,
        "restored": trial.restored,
        "peak_memory_bytes": recording.peak,
        "memory_cap_bytes": recording.settings.memory,
        "returns": recording.returns,
        "episodes": len(recording.episodes),
        "training_return": trained.mean if trained else None,
        "random_return": statistics.fmean(recording.random_returns) if recording.random_returns else None,
        "seconds": recording.memory[-1][0] if recording.memory else None,
        "exit_code": recording.exit_code,
        "stopped": recording.stopped,
        "log": str(recording.log.path),
    }


def _rows(figures: dict[str, Any]) -> list[Step]:
    rows = []
    if (peak := figures["peak_memory_bytes"]) is not None:
        cap = figures["memory_cap_bytes"]
        rows.append(Step("memory", f"peak {format_size(peak)} of {format_size(cap)} ({peak / cap:.0%})"))
    if figures["returns"]:
        others = {"training": figures["training_return"], "random": figures["random_return"]}
        beside = "".join(f"; {name} {value:.1f}" for name, value in others.items() if value is not None)
        returns = listing((f"{value:g}" for value in figures["returns"]), 8)
        rows.append(Step("returns", f"{returns} (mean {statistics.fmean(figures['returns']):.1f}{beside})"))
    return [*rows, Step("log", figures["log"])]
