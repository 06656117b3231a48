"""Plays an archive as Kaggle would, and judges it."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packager.archives.reading import Listing, is_archive_name, list_archive, unpack
from packager.engines.job import Job
from packager.play.recording import Recording
from packager.play.reference import Reference
from packager.proof.diagnosis import last_exception
from packager.proof.judges.behaviour import BEHAVIOUR_FIX, first_problem
from packager.proof.judges.returns import judge_returns
from packager.results.errors import MachineError, SubmissionError, UsageError
from packager.results.figures import Smoke
from packager.results.findings import Finding, NotChecked
from packager.results.outcome import Exhibits, Outcome, Step
from packager.settings import Settings
from packager.targets.archive.models import models_in, named_data
from packager.targets.archive.platform_image import Bench, open_bench
from packager.targets.kaggle.games import ArenaEvents, Replay, figures_of, judge_seats
from packager.targets.kaggle.loader_rules import MAIN
from packager.targets.kaggle.weights_proof import Replayer, Verdict, judge_other_data, judge_weights
from packager.text.phrases import count, duration, suggestion
from packager.text.sizes import format_size

_FEWEST_REPLAYED, _MOST_REPLAYED, _REPLAY_SECONDS = 30, 150, 30
_LOADING_SECONDS = 120


@dataclass(frozen=True)
class _Arena:
    outcome: Outcome
    bench: Bench
    settings: Settings
    files: Mapping[str, Path]

    def run(
        self, purpose: str, orders: Mapping[str, object], replaced: Mapping[str, Path]
    ) -> tuple[Recording, ArenaEvents]:
        events, files = ArenaEvents(), {**self.files, **{f"agent/{name}": path for name, path in replaced.items()}}
        job = Job(1, self.settings.timeout, {"arena": {**orders, "memory": self.settings.memory}}, files=files)
        recording = self.bench.play(job, events, lambda: self.outcome.progress(f"smoke: {purpose}{events.so_far}"))
        if recording.timed_out:
            over = count(len(events.games), "game")
            message = f"It was still {purpose} after {self.settings.timeout:g} s, with {over} over."
            raise SubmissionError(Finding("timed-out", None, message, "Raise --timeout, or lower --episodes."))
        if events.is_out_of_memory or recording.out_of_memory:
            message = f"A seat needed more than the cap of {format_size(self.settings.memory)}."
            raise SubmissionError(Finding("out-of-memory", None, message, "Make the agent use less memory."))
        if not events.is_done:
            cause = last_exception(recording.log.tail()) or recording.log.last_lines(8)
            fix = "Not every game of kaggle-environments starts offline. Name any package that it lacks with --package."
            raise MachineError(f"The game itself failed.\n{cause}\nIts log: {recording.log.path}", fix)
        return recording, events

    def replay(
        self, calls: Sequence[dict[str, Any]], replaced: Mapping[str, Path], seeds: list[int], traced: bool
    ) -> list[Replay]:
        orders = {"calls": calls, "load_seeds": seeds, "traced": traced, "patience": _LOADING_SECONDS}
        return self.run("answering the same observations again", orders, replaced)[1].replays


def try_on_kaggle(
    outcome: Outcome,
    listing: Listing,
    settings: Settings,
    engine_name: str,
    scratch: Path,
    reference: Reference | NotChecked | None,
) -> None:
    if not settings.game:
        raise UsageError("It is not known which game to play.", "Name it, as in: --environment connectx")
    folders = _unpacked(listing, settings, scratch)
    models = list(models_in(folders[0]))
    outcome.add(*(finding for model in models for finding in model.findings))
    if any(finding.severity == "error" for finding in outcome.findings):
        return
    with outcome.step("build" if engine_name == "docker" else "install") as step:
        bench = open_bench(engine_name, settings, folders, scratch, outcome.progress)
        step.figure, outcome.figures.image = bench.build.summary, bench.build.image
    outcome.add(
        *bench.gaps, NotChecked("Kaggle's own image and machines", "the test image has only what is known of them")
    )
    files = {path.relative_to(scratch).as_posix(): path for one in folders for path in one.rglob("*") if path.is_file()}
    arena = _Arena(outcome, bench, settings, files)
    with outcome.step("smoke") as step:
        orders = {
            "game": settings.game,
            "opponent": settings.opponent,
            "games": settings.episodes,
            "seed": settings.seed or 0,
        }
        recording, events = arena.run("playing", orders, {})
        if events.unknown:
            name = str(settings.game if events.unknown["what"] == "game" else settings.opponent)
            raise UsageError(f"There is no {events.unknown['what']} {name}.", suggestion(name, events.unknown["known"]))
        verdicts: list[Verdict] = [*_reported(recording), *judge_seats(events, listing.sizes.keys())]
        del verdicts[1:]  # The others follow from the first.
        calls, replayer = _to_replay(events), Replayer(arena.replay, listing.sizes.keys(), scratch)
        if not verdicts and models:
            verdicts += judge_weights(models, calls, replayer)
        elif not verdicts:
            verdicts += judge_other_data(named_data(listing), calls, replayer)
        if not any(isinstance(verdict, Finding) for verdict in verdicts):
            verdicts += _beside_the_reference(arena, reference, calls[0]["configuration"])
        step.figure = f"{engine_name}: {count(len(events.games), 'game')} of {settings.game}, the first against itself"
    outcome.add(*(one for one in verdicts if not isinstance(one, Step)))
    outcome.steps += [one for one in verdicts if isinstance(one, Step)]
    is_proved = outcome.ok and any(isinstance(one, Step) and one.name == "shuffle" for one in verdicts)
    _show(outcome, settings, recording, events, engine_name, is_proved=is_proved)


def _to_replay(events: ArenaEvents) -> list[dict[str, Any]]:
    """Fewer of an agent that searches for as long as it may."""
    calls = [call for seat in reversed(events.our_seats) for call in seat.calls]
    pace = statistics.median([call["seconds"] for call in calls] or [1])
    return calls[: min(_MOST_REPLAYED, max(_FEWEST_REPLAYED, int(_REPLAY_SECONDS / pace)))]


def _unpacked(listing: Listing, settings: Settings, scratch: Path) -> list[Path]:
    """Ours, and perhaps the opponent's."""
    folders = [scratch / "agent"]
    unpack(listing, folders[0])
    if settings.opponent and is_archive_name(settings.opponent):
        if not Path(settings.opponent).is_file():
            raise UsageError(f"The opponent {settings.opponent} is not a file.", "Check the path.")
        folders.append(scratch / "opponent")
        unpack(list_archive(Path(settings.opponent)), folders[1])
        if not (folders[1] / MAIN).is_file():
            raise UsageError(f"The opponent has no {MAIN} at its root.", f"rlsubmit check {settings.opponent}")
        for path in filter(Path.is_file, folders[1].rglob("*.py")):  # It cannot lie where ours does.
            path.write_bytes(path.read_bytes().replace(b"/kaggle_simulations/agent", b"/kaggle_simulations/opponent"))
    return folders


def _reported(recording: Recording) -> Iterator[Finding]:
    """By the runtime, in an archive that has it."""
    for rule, slip in recording.slips.items():
        if recording.settings.rules.get(rule, "error") == "error":
            yield Finding(rule, None, str(slip["message"]), str(slip["fix"]))
    for failure in recording.failures:
        yield Finding(str(failure["rule"]), None, str(failure["message"]), "Pack it again, and remove any fallback.")


def _beside_the_reference(
    arena: _Arena, reference: Reference | NotChecked | None, configuration: Any
) -> Iterator[Verdict]:
    if not isinstance(reference, Reference):
        yield from filter(None, [reference])
        return
    calls = [
        {"encoded": call.observation, "seed": call.seed, "configuration": configuration}
        for call in reference.trace.calls
    ]
    (replay,) = arena.replay(calls, {}, [0], False)
    side = "the full entry" if reference.is_of_full_entry else "training"
    if len(replay.answers) < len(calls):
        yield Finding("behaviour-differs", None, f"It fails on an observation that {side} took.", BEHAVIOUR_FIX)
    elif problem := first_problem(reference, dict(enumerate(replay.answers))):
        yield Finding(
            "export-differs" if reference.is_of_full_entry else "behaviour-differs", None, problem, BEHAVIOUR_FIX
        )
    else:
        yield Step("choices", f"as in {side}, on {count(len(calls), 'observation')}")


def _show(
    outcome: Outcome, settings: Settings, recording: Recording, events: ArenaEvents, engine: str, *, is_proved: bool
) -> None:
    games = outcome.figures.games = figures_of(events, settings.opponent or "the built-in agent")
    returns = [game.rewards[game.seat or 0] or 0 for game in events.matches]
    if returns:
        results = f"{games.wins} won, {games.draws} drawn, {games.losses} lost"
        outcome.steps.append(Step("games", f"{results}, against {games.opponent}, from each seat"))
        if settings.min_return is not None:
            outcome.add(*judge_returns(returns, None, [], settings.min_return))
    if failed := [seat for game in events.games for seat in game.seats if not seat.is_ours and seat.status != "DONE"]:
        outcome.notes.append(
            f"The opponent ended {failed[0].status} {count(len(failed), 'time')}. {failed[0].error or ''}"
        )
    times = f"loads in {duration(games.load_seconds)}, slowest action {duration(games.slowest_action_seconds)}, "
    times += f"{games.overage_seconds:.1f} s of its {events.our_seats[0].bank:g} s for overruns"
    memory = f"peak {format_size(games.peak_memory_bytes)} of {format_size(settings.memory)} for a seat"
    outcome.steps += [Step("time", times), Step("memory", memory), Step("log", str(recording.log.path))]
    outcome.exhibits = Exhibits(log_end=recording.log.last_lines(40))
    outcome.figures.smoke = Smoke(
        engine=engine,
        restored=is_proved,
        peak_memory_bytes=games.peak_memory_bytes,
        memory_cap_bytes=settings.memory,
        returns=returns,
        episodes=len(returns),
        training_return=None,
        random_return=None,
        seconds=recording.duration,
        exit_code=recording.exit_code,
        stopped=False,
        log=str(recording.log.path),
        seed=settings.seed or 0,
        first_action_seconds=games.load_seconds,
        mean_action_seconds=None,
        slowest_action_seconds=games.slowest_action_seconds,
    )
