"""The report's lines and figures for an archive's games."""

from __future__ import annotations

from packager.proof.trial import Trial
from packager.results.figures import Games, Smoke
from packager.results.outcome import Exhibits, Outcome, Step
from packager.targets.kaggle.events import ArenaEvents
from packager.targets.kaggle.slowdown import MOST
from packager.text.phrases import count, duration
from packager.text.sizes import format_size


def _figures(events: ArenaEvents, opponent: str, slowdown: float | None) -> Games:
    results, seats = [game.result for game in events.matches], [seat for game in events.games for seat in game.ours]
    return Games(
        opponent=opponent,
        wins=results.count("won"),
        draws=results.count("drawn"),
        losses=results.count("lost"),
        load_seconds=max(seat.load_seconds or 0 for seat in seats),
        slowest_action_seconds=max((one for seat in seats for one in seat.later_seconds), default=0),
        overage_seconds=max(game.overage(seat) for game in events.games for seat in game.ours),
        peak_memory_bytes=max(seat.peak for seat in seats),
        seats=sorted({len(game.seats) for game in events.games}),
        slowdown=slowdown,
    )


def show_games(
    outcome: Outcome, trial: Trial, events: ArenaEvents, slowdown: float | None, engine: str, *, is_proved: bool
) -> None:
    settings, recording = trial.settings, trial.recording
    games = outcome.figures.games = _figures(events, settings.archive.opponent or "the built-in agent", slowdown)
    if trial.returns:
        results = f"{games.wins} won, {games.draws} drawn, {games.losses} lost"
        seats = " and ".join(map(str, sorted({len(game.seats) for game in events.matches})))
        outcome.steps.append(Step("games", f"{results}, against {games.opponent}, in games of {seats} seats"))
    if failed := [seat for game in events.games for seat in game.seats if not seat.is_ours and seat.status != "DONE"]:
        ended = f"The opponent ended {failed[0].status} {count(len(failed), 'time')}."
        outcome.notes.append(f"{ended} {failed[0].error or ''}".strip())
    times = f"loads in {duration(games.load_seconds)}, slowest action {duration(games.slowest_action_seconds)}, "
    times += f"{games.overage_seconds:.1f} s of its {events.games[0].ours[0].bank:g} s for overruns"
    outcome.steps.append(Step("time", times))
    if slowdown:
        factor = f"{slowdown:g} times slower" + (" or more" if slowdown >= MOST else "")
        outcome.steps.append(Step("slowdown", f"would survive a processor {factor}"))
    memory = f"peak {format_size(games.peak_memory_bytes)} of {format_size(settings.evaluation.memory)} for a seat"
    outcome.steps += [Step("memory", memory), Step("log", str(recording.log.path))]
    outcome.exhibits = Exhibits(log_end=recording.log.last_lines(40))
    outcome.figures.smoke = Smoke(
        engine=engine,
        restored=is_proved,
        peak_memory_bytes=games.peak_memory_bytes,
        memory_cap_bytes=settings.evaluation.memory,
        returns=trial.returns,
        episodes=len(trial.returns),
        training_return=None,
        random_return=None,
        seconds=recording.duration,
        exit_code=recording.exit_code,
        stopped=False,
        log=str(recording.log.path),
        seed=settings.evaluation.seed or 0,
        first_action_seconds=games.load_seconds,
        mean_action_seconds=None,
        slowest_action_seconds=games.slowest_action_seconds,
    )
