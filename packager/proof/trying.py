"""Builds a commit, watches it play and judges it: the step that `pack`, `smoke` and `run` share."""

from __future__ import annotations

import functools
import heapq
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from packager.checkpoint.model import Score
from packager.engines.job import Job
from packager.engines.model import Build, Engine
from packager.images.packages import is_lean
from packager.images.pins import unpinned_packages
from packager.images.recipe import recipe_for
from packager.images.resolving import judge_packages
from packager.images.wheels import wheels_for
from packager.play.ledger import Episode
from packager.play.recording import Recording
from packager.play.reference import NO_REFERENCE
from packager.proof.early_run import early_run
from packager.proof.entry_player import EntryPlayer
from packager.proof.judges import FOR_MEASURING, JUDGES, Judge, judge
from packager.proof.judges.ending import judge_ending
from packager.proof.remembering import grounds, prove_or_recall
from packager.proof.trial import Training, Trial
from packager.proof.weights import Weights, committed_weights
from packager.repo.export import exported
from packager.repo.snapshot import Snapshot
from packager.results.figures import Smoke
from packager.results.findings import FIXED_RULES, Finding, NotChecked
from packager.results.outcome import Exhibits, Outcome, Step
from packager.rules.opening import name_checkpoint
from packager.rules.submission import Submission
from packager.settings import Settings
from packager.system.parallel import Tick
from packager.text.phrases import count, duration, listing
from packager.text.sizes import format_size

_LOG_LINES = 40


Alter = Callable[[Snapshot, Path], Snapshot]
"""Changes an exported tree before it is built, and returns what it then holds."""


@dataclass(frozen=True)
class TrialOptions:
    purpose: Literal["test", "watch", "measure"] = "test"
    """To watch is to show each episode as it ends. To measure is to take the returns, however low they are."""
    clip: bool = False
    scratch: Path | None = None
    training: Training = field(default_factory=lambda: Training(NO_REFERENCE))
    alter: Alter | None = None
    episode: Path | None = None
    """A platform's record of an episode, whose observations are put to the entry in place of a game."""
    may_recall: bool = False
    """Whether an earlier pass of the very same may stand."""

    def grounds(self, outcome: Outcome, files: str, build: Build, settings: Settings) -> object:
        return grounds(outcome, files, build, settings, self.training, clip=self.clip) if self.may_recall else None

    @property
    def judges(self) -> Sequence[Judge]:
        return FOR_MEASURING if self.purpose == "measure" else JUDGES


@contextmanager
def built(
    outcome: Outcome, submission: Submission, engine: Engine, scratch: Path | None = None, alter: Alter | None = None
) -> Iterator[Build]:
    """Exports the commit and builds it. The exported files last until the block ends."""
    settings = submission.settings
    with exported(submission.snapshot, scratch) as tree:
        snapshot = alter(submission.snapshot, tree) if alter else submission.snapshot
        recipe = recipe_for(tree, settings)
        wheels = wheels_for(tree, recipe, settings)
        outcome.progress("resolving the packages")
        outcome.require(*judge_packages(tree, recipe, settings, wheels))
        if wheels:
            what = f"the evaluator's {listing(f'{wheel.name} {wheel.version}' for wheel in wheels)}"
            outcome.add(NotChecked(what, "--wheels supplied it here, and the evaluator's build asks the index"))
        elif settings.image.wheels and not is_lean(tree):
            outcome.notes.append(f"{settings.image.wheels} has no wheel that the lists name and that fits the image.")
        with outcome.step(engine.build_step) as step:
            build = engine.build(snapshot, tree, outcome.progress)
            step.figure = build.summary
        outcome.figures.image = build.image
        outcome.add(*build.findings, *unpinned_packages(tree, recipe))
        yield build


def try_out(outcome: Outcome, submission: Submission, engine: Engine, options: TrialOptions) -> None:
    settings, snapshot = submission.settings, submission.snapshot
    weights = committed_weights(submission)
    outcome.add(*(finding for one in weights for finding in one.contents.findings))
    if any(finding.rule == "unsafe-pickle" and finding.severity == "error" for finding in outcome.findings):
        return  # Running the entry would load it.
    name_checkpoint(outcome, submission)

    with built(outcome, submission, engine, options.scratch, options.alter) as build:
        if any(finding.rule == "user-missing" and finding.severity == "error" for finding in outcome.findings):
            return  # Running it as another user would show nothing about the evaluator's run.
        outcome.add(*engine.limits_not_enforced())
        if stand_ins := settings.evaluation.stand_ins:
            why = f"the modules in {listing(stand_ins)} stood in for it, which the evaluator does not load"
            outcome.add(NotChecked("the real environment", why))

        files = snapshot.repository.text("rev-parse", f"{snapshot.commit}^{{tree}}")
        prove = functools.partial(_prove, outcome, submission, weights, engine, build, options)
        prove_or_recall(outcome, options.grounds(outcome, files, build, settings), prove)


def _prove(
    outcome: Outcome,
    submission: Submission,
    weights: list[Weights],
    engine: Engine,
    build: Build,
    options: TrialOptions,
) -> None:
    settings, snapshot = submission.settings, submission.snapshot
    packed = [name for one in weights for name in one.readable]

    def recording_for(job: Job) -> Recording:
        return Recording(settings, replace(job, orders={**job.orders, "packed": packed}))

    def run_unseen(other: Engine, job: Job, tick: Tick) -> Recording:
        return recording_for(job).play(other, build, tick)

    def run(purpose: str, job: Job) -> Recording:
        is_live = options.purpose == "watch" and not purpose
        return played_early(job) or _play(outcome, engine, build, recording_for(job), purpose, live=is_live)

    orders = (
        {}
        if settings.evaluation.seed is None
        else {"seed": settings.evaluation.seed, "load_seed": settings.evaluation.seed}
    )
    with outcome.step("smoke") as step, early_run(engine, settings, options.training, run_unseen) as played_early:
        recording = run("", Job(settings.evaluation.episodes, settings.evaluation.timeout, orders, options.clip))
        trial = Trial(recording, weights, snapshot, build.tree, EntryPlayer(recording, run), run, options.training)
        shown = judge(outcome, trial, list(judge_ending(trial)), options.judges)
        smoke = outcome.figures.smoke = _figures(engine, trial, outcome.findings)
        restored = "weights verified" if smoke.restored else "weights NOT verified"
        if smoke.restored and any(one.contents.is_opaque for one in weights):
            restored = "files verified"
        step.figure = f"{engine.name}: {restored}, {count(smoke.episodes, 'episode')}"
        if recording.stopped:
            step.figure += ", then stopped"
    outcome.exhibits, outcome.game_of_agents = _exhibits(trial), recording.game_of_agents
    outcome.steps += [*shown, *_rows(smoke, trial.trained)]


def _play(
    outcome: Outcome, engine: Engine, build: Build, recording: Recording, purpose: str, *, live: bool
) -> Recording:
    def memory() -> str:
        return f", {format_size(recording.memory[-1][1])} in use" if recording.memory else ""

    def show(episode: Episode) -> None:
        total = "unknown" if episode.total is None else f"{episode.total:g}"
        outcome.say(f"episode {len(recording.episodes)}: return {total} in {count(episode.steps, 'step')}{memory()}")

    def tick() -> None:
        played = f"{len(recording.episodes)} of {recording.job.episodes} episodes"
        state = played if recording.restored or recording.loaded else "starting"
        outcome.progress(f"smoke: {purpose or state}{memory()}")

    recording.on_episode = show if live else None
    return recording.play(engine, build, tick)


def _figures(engine: Engine, trial: Trial, findings: list[Finding]) -> Smoke:
    recording, timed = trial.recording, [episode for episode in trial.episodes if episode.timed_actions]
    # Of an entrant's own `load`, only the shuffle shows that it read the weights.
    is_unused = any(finding.rule == "policy-not-used" and finding.severity == "error" for finding in findings)
    actions = sum(episode.timed_actions for episode in timed)
    return Smoke(
        engine=engine.name,
        restored=trial.restored and not (trial.not_live and is_unused) and not recording.slips.keys() & FIXED_RULES,
        peak_memory_bytes=recording.peak,
        memory_cap_bytes=trial.settings.evaluation.memory,
        returns=trial.returns,
        episodes=len(trial.episodes),
        training_return=trial.trained.mean if trial.trained else None,
        random_return=statistics.fmean(trial.random_returns) if trial.random_returns else None,
        seconds=recording.memory[-1][0] if recording.memory else None,
        exit_code=recording.exit_code,
        stopped=recording.stopped,
        log=str(recording.log.path),
        seed=trial.settings.evaluation.seed,
        first_action_seconds=recording.first_action_at,
        mean_action_seconds=sum(episode.action_seconds for episode in timed) / actions if actions else None,
        slowest_action_seconds=max((episode.slowest_action for episode in timed), default=None),
    )


def _exhibits(trial: Trial) -> Exhibits:
    snapshot, scores = trial.snapshot, trial.weights[0].scores if trial.weights else {}
    return Exhibits(
        memory=trial.recording.memory,
        training_curve=[(number, score.mean) for number, score in sorted(scores.items())],
        largest_files={path: snapshot.size(path) for path in heapq.nlargest(6, snapshot.entries, snapshot.size)},
        clip=trial.recording.clip,
        log_end=trial.recording.log.last_lines(_LOG_LINES),
    )


def _rows(smoke: Smoke, trained: Score | None) -> list[Step]:
    rows = []
    if smoke.peak_memory_bytes is not None:
        peak, cap = smoke.peak_memory_bytes, smoke.memory_cap_bytes
        rows.append(Step("memory", f"peak {format_size(peak)} of {format_size(cap)} ({peak / cap:.0%})"))
    if smoke.first_action_seconds is not None:
        times = f"first action after {duration(smoke.first_action_seconds)}"
        if smoke.mean_action_seconds is not None and smoke.slowest_action_seconds is not None:
            times += (
                f", then {duration(smoke.mean_action_seconds)} each, {duration(smoke.slowest_action_seconds)} at most"
            )
        rows.append(Step("time", times))
    if smoke.returns:
        others = {(trained and trained.source) or "training": smoke.training_return, "random": smoke.random_return}
        beside = "".join(f"; {name} {value:.1f}" for name, value in others.items() if value is not None)
        returns = listing((f"{value:g}" for value in smoke.returns), 8)
        rows.append(Step("returns", f"{returns} (mean {statistics.fmean(smoke.returns):.1f}{beside})"))
    return [*rows, Step("log", smoke.log)]
