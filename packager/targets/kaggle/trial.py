"""Plays an archive as Kaggle would, and hands what happened to the judges that every target has."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from packager.archives.reading import Listing, is_archive_name, list_archive, unpack
from packager.engines.job import Job
from packager.engines.probe import PROBE_FILE, write_probe
from packager.play.ledger import Episode
from packager.play.recording import Recording
from packager.proof.judges import judge
from packager.proof.judges.ending import reported_failures
from packager.proof.trial import Training, Trial
from packager.proof.weights import Weights
from packager.repo.folder import snapshot_of
from packager.results.errors import SubmissionError, UsageError
from packager.results.figures import Smoke
from packager.results.findings import NotChecked
from packager.results.outcome import Exhibits, Outcome, Step
from packager.settings import Settings
from packager.targets.archive.models import findings_of, models_in, named_data
from packager.targets.archive.platform_image import Platform, build_platform_image, files_in
from packager.targets.kaggle.arena import Arena, SeatPlayer
from packager.targets.kaggle.games import ArenaEvents, figures_of, judge_seats
from packager.targets.kaggle.loader_rules import MAIN
from packager.targets.kaggle.vendoring import KAGGLE_PINS
from packager.text.phrases import count, duration, suggestion
from packager.text.sizes import GB, format_size

_HOME = "/kaggle_simulations"
_MOST_SEATS = 4
_OUT_OF_SIGHT = {
    "environment-differs": "Kaggle's game is not the entry's to change",
    "memory-grows": "each game starts the agent anew, as on Kaggle",
    "state-not-reset": "each game starts the agent anew, as on Kaggle",
    "variable-needed": "a seat cannot be played without rlsubmit's variables",
}


def try_on_kaggle(outcome: Outcome, listing: Listing, settings: Settings, scratch: Path, training: Training) -> None:
    if not settings.archive.game:
        raise UsageError("rlsubmit does not know which game to play.", "Name it, as in: --environment connectx")
    folders = _unpacked(listing, settings, scratch)
    models = list(models_in(folders[0]))
    outcome.add(*findings_of(models))
    if outcome.has_errors:
        return

    # Kaggle's limits are each seat's. The seats take turns, so they can share the processors.
    for_all_seats = settings.having({"evaluation.memory": settings.evaluation.memory * _MOST_SEATS + GB})
    image = build_platform_image(outcome, Platform(_HOME, KAGGLE_PINS), for_all_seats, folders, scratch)
    outcome.add(NotChecked("Kaggle's own image and machines", "the test image has only what is known of them"))
    arena = Arena(image, settings, files_in(folders, scratch) | {PROBE_FILE: write_probe(scratch)}, outcome.progress)

    with outcome.step("smoke") as step:
        packed = [name for model in models for name in model.readable]
        recording, events = _play_games(arena, packed, settings.evaluation.episodes, settings.evaluation.seed or 0)
        trial = _as_trial(recording, models, SeatPlayer(arena, events, listing.sizes.keys(), packed), folders[0])
        trial.training, trial.data_files = training, named_data(listing)
        failures = [*reported_failures(trial), *judge_seats(events, listing.sizes.keys())]
        shown = judge(outcome, trial, failures[:1])  # The others follow from the first.
        games = count(len(events.games), "game")
        step.figure = f"{image.engine.name}: {games} of {settings.archive.game}, the first against itself"
    outcome.steps += shown
    is_proved = outcome.ok and any(one.name == "shuffle" for one in shown)
    _show(outcome, trial, events, image.engine.name, is_proved=is_proved)


def _play_games(
    arena: Arena, packed: Sequence[str], games: int, seed: int, *, validate: bool = True
) -> tuple[Recording, ArenaEvents]:
    """Each game against the opponent becomes an episode, and the figures become those of our seats alone."""
    archive = arena.settings.archive
    orders = {"game": archive.game, "opponent": archive.opponent, "games": games, "seed": seed, "validate": validate}
    recording, events = arena.run("playing", orders, {}, {"packed": packed})
    if events.unknown:
        name = str(archive.game if events.unknown["what"] == "game" else archive.opponent)
        raise UsageError(f"There is no {events.unknown['what']} {name}.", suggestion(name, events.unknown["known"]))
    for game in events.matches:
        (seat, *_) = [seat for seat in game.seats if seat.is_ours]
        rewards = [reward or 0 for reward in game.rewards]
        total, timed = rewards.pop(game.seat or 0), seat.steps - 1
        episode = Episode(total, seat.steps, 0, 0, 0, timed, slowest_action=seat.slowest_action, side="environment")
        recording.ledger.add(episode)
        if game.is_against_random and rewards:
            recording.random_returns.append(statistics.fmean(rewards))
    # The games against itself count for the limits too.
    figures = figures_of(events, "")
    recording.settings = arena.settings
    recording.job = replace(recording.job, episodes=len(events.matches))
    recording.memory = [(recording.duration, figures.peak_memory_bytes)]
    recording.first_choice_seconds = figures.load_seconds
    return recording, events


def _as_trial(recording: Recording, models: list[Weights], player: SeatPlayer, folder: Path) -> Trial:
    def play_more(purpose: str, job: Job) -> Recording:
        more, events = _play_games(player.arena, (), job.episodes, cast(int, job.orders["seed"]) + 1, validate=False)
        if failure := next(judge_seats(events, player.names), None):
            raise SubmissionError(failure)
        return more

    # Training's returns were against other opponents.
    models = [replace(model, scores={}) for model in models]
    trial = Trial(recording, models, snapshot_of(folder, ""), folder, player, play_more, has_own_loop=False)
    trial.out_of_sight = _OUT_OF_SIGHT
    if not recording.random_returns:
        trial.out_of_sight = {**_OUT_OF_SIGHT, "no-better-than-random": "the opponent is not the game's random agent"}
    trial.version_remedy = "Kaggle's versions cannot be changed. Train with them, or put yours in with init --vendor."
    return trial


def _unpacked(listing: Listing, settings: Settings, scratch: Path) -> list[Path]:
    """Ours, and perhaps the opponent's."""
    folders = [scratch / "agent"]
    unpack(listing, folders[0])
    if settings.archive.opponent and is_archive_name(settings.archive.opponent):
        if not Path(settings.archive.opponent).is_file():
            raise UsageError(f"The opponent {settings.archive.opponent} is not a file.", "Check the path.")
        folders.append(scratch / "opponent")
        unpack(list_archive(Path(settings.archive.opponent)), folders[1])
        if not (folders[1] / MAIN).is_file():
            raise UsageError(f"The opponent has no {MAIN} at its root.", f"rlsubmit check {settings.archive.opponent}")
        for path in filter(Path.is_file, folders[1].rglob("*.py")):  # It cannot lie where ours does.
            path.write_bytes(path.read_bytes().replace(f"{_HOME}/agent".encode(), f"{_HOME}/opponent".encode()))
    return folders


def _show(outcome: Outcome, trial: Trial, events: ArenaEvents, engine: str, *, is_proved: bool) -> None:
    settings, recording = trial.settings, trial.recording
    games = outcome.figures.games = figures_of(events, settings.archive.opponent or "the built-in agent")
    if trial.returns:
        results = f"{games.wins} won, {games.draws} drawn, {games.losses} lost"
        outcome.steps.append(Step("games", f"{results}, against {games.opponent}, from each seat"))
    if failed := [seat for game in events.games for seat in game.seats if not seat.is_ours and seat.status != "DONE"]:
        outcome.notes.append(
            f"The opponent ended {failed[0].status} {count(len(failed), 'time')}. {failed[0].error or ''}"
        )
    times = f"loads in {duration(games.load_seconds)}, slowest action {duration(games.slowest_action_seconds)}, "
    times += f"{games.overage_seconds:.1f} s of its {events.our_seats[0].bank:g} s for overruns"
    memory = f"peak {format_size(games.peak_memory_bytes)} of {format_size(settings.evaluation.memory)} for a seat"
    outcome.steps += [Step("time", times), Step("memory", memory), Step("log", str(recording.log.path))]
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
