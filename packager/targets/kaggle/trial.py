"""Plays an archive as Kaggle would, and hands what happened to the judges that every target has."""

from __future__ import annotations

import contextlib
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast

from packager.archives.reading import Listing, is_archive_name, list_archive, unpack
from packager.engines.job import Job
from packager.play.ledger import Episode
from packager.play.recording import Recording
from packager.proof.judges import judge
from packager.proof.judges.ending import reported_failures
from packager.proof.remembering import prove_or_recall
from packager.proof.trial import Trial
from packager.proof.trying import TrialOptions
from packager.proof.weights import Weights
from packager.repo.folder import snapshot_of
from packager.results.errors import SubmissionError, UsageError
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome
from packager.settings import Settings
from packager.system.digests import digest_of
from packager.targets.archive.models import findings_of, models_in, named_data
from packager.targets.kaggle.arena import Arena, PackagesAdded, replace_in_code
from packager.targets.kaggle.episode import read_episode, try_episode
from packager.targets.kaggle.events import ArenaEvents
from packager.targets.kaggle.hidden import Code
from packager.targets.kaggle.loader_rules import MAIN
from packager.targets.kaggle.packages import HOME
from packager.targets.kaggle.player import SeatPlayer
from packager.targets.kaggle.seats import judge_games
from packager.targets.kaggle.slowdown import judge_slowdown, slowdown_of
from packager.targets.kaggle.summary import show_games
from packager.targets.kaggle.weights import embedded_weights, judge_loading
from packager.text.phrases import count
from packager.text.phrases import listing as listed

_PLANS = {"test": "test", "watch": "exact"}
_OUT_OF_SIGHT = {
    "environment-differs": "Kaggle's game is not the entry's to change",
    "memory-grows": "each game starts the agent anew, as on Kaggle",
    "state-not-reset": "each game starts the agent anew, as on Kaggle",
    "variable-needed": "a seat cannot be played without rlsubmit's variables",
}


def try_on_kaggle(outcome: Outcome, listing: Listing, settings: Settings, options: TrialOptions) -> None:
    assert options.scratch
    episode = read_episode(options.episode) if options.episode else None
    if episode and settings.archive.game not in (None, episode.name):
        message = f"{options.episode} is an episode of {episode.name}, and the game is {settings.archive.game}."
        raise UsageError(message, "Give an episode of that game.")
    if not (episode or settings.archive.game):
        raise UsageError("rlsubmit does not know which game to play.", "Name it, as in: --environment connectx")
    folders = _unpacked(listing, settings, options.scratch)
    models = list(models_in(folders[0]))
    outcome.add(*findings_of(models, will_play=True))
    if outcome.has_errors:
        return

    outcome.add(NotChecked("Kaggle's own image and machines", "the test image has only what is known of them"))
    arena = Arena(outcome, settings, folders, options.scratch, has_game=not episode)

    def prove() -> None:
        while True:
            with contextlib.suppress(PackagesAdded):
                if episode:
                    try_episode(outcome, arena, episode, listing.sizes.keys())
                else:
                    _try_games(outcome, arena, listing, models, options)
                return

    prove_or_recall(outcome, options.grounds(outcome, str(digest_of(listing.path)), arena.image.build, settings), prove)


def _try_games(outcome: Outcome, arena: Arena, listing: Listing, models: list[Weights], options: TrialOptions) -> None:
    settings, files = arena.settings, listing.sizes.keys()
    with outcome.step("smoke") as step:
        arena.is_live = options.purpose == "watch"
        recording, events = _play(
            arena, _PLANS[options.purpose], settings.evaluation.episodes, settings.evaluation.seed or 0
        )
        arena.is_live = False
        endings = list(judge_games(events.games, files))
        player = _as_player(arena, events, listing, models)
        trial = _as_trial(player, recording, events, listing, models)
        trial.training = options.training
        failures = [*reported_failures(trial), *(one for one in endings if one.severity == "error")]
        if not failures:
            trial.weights += embedded_weights(player)
        trial.out_of_sight = _out_of_sight(trial, events)
        shown = judge(outcome, trial, failures[:1], (judge_loading, *options.judges))  # The others follow from it.
        slowdown = None if failures else slowdown_of(arena, events.contested)
        outcome.add(*(one for one in endings if one.severity == "warning"), *_gaps(settings, events))
        outcome.add(*judge_slowdown(slowdown) if slowdown else ())
        step.figure = f"{arena.image.engine.name}: {count(len(events.games), 'game')} of {settings.archive.game}"
    outcome.steps += shown
    is_proved = outcome.ok and any(one.name == "shuffle" for one in shown)
    show_games(outcome, trial, events, slowdown, arena.image.engine.name, is_proved=is_proved)


def _out_of_sight(trial: Trial, events: ArenaEvents) -> dict[str, str]:
    if any(game.is_cut_short for game in events.contested):
        why = "the games were cut short"
    elif events.matches and not trial.random_returns:
        why = "the opponent is not the game's random agent"
    elif not trial.weights and trial.settings.evaluation.episodes < Settings().evaluation.episodes:
        why = "that takes more games than --episodes asks for, and for a hand-written bot it is only a warning"
    else:
        return _OUT_OF_SIGHT
    return _OUT_OF_SIGHT | {"no-better-than-random": why}


def _gaps(settings: Settings, events: ArenaEvents) -> Iterator[NotChecked]:
    if any(game.is_cut_short for game in events.contested):
        why = f"--max-steps ended the games after {settings.archive.max_steps} steps. A crash, a model that is used, "
        yield NotChecked("the rest of each game", why + "or time or memory that runs out only later, was not seen")
    if events.unplayable:
        yield NotChecked(
            f"games of {listed(events.unplayable, 20)} seats", "the game allows them, and does not run with them"
        )


def _play(
    arena: Arena, plan: str, games: int, seed: int, replaced: Mapping[str, Path] | None = None
) -> tuple[Recording, ArenaEvents]:
    """Each game against the opponent becomes an episode, and the figures become those of our seats alone."""
    recording, events = arena.play(plan, games, seed, replaced)
    seats = [seat for game in events.games for seat in game.ours]
    arena.add_missing_packages([seat.error or "" for game in events.games for seat in game.seats])
    for game in events.matches:
        times = game.ours[0].later_seconds
        recording.ledger.add(
            Episode(
                game.reward,
                len(times) + 1,
                0,
                0,
                0,
                len(times),
                slowest_action=max(times, default=0),
                side="environment",
            )
        )
        if game.is_against_random and game.rivals_rewards:
            recording.random_returns.append(statistics.fmean(game.rivals_rewards))
    # The games against itself count for the limits too.
    recording.settings = arena.settings
    recording.job = replace(recording.job, episodes=len(events.matches))
    recording.memory = [(recording.duration, max(seat.peak for seat in seats))]
    recording.first_choice_seconds = max(seat.load_seconds or 0 for seat in seats)
    return recording, events


def _as_player(arena: Arena, events: ArenaEvents, listing: Listing, models: list[Weights]) -> SeatPlayer:
    code = Code(arena.folders[0], listing.sizes.keys())
    embedded = [] if any(model.manifest for model in models) else code.with_blobs
    return SeatPlayer(arena, events.contested, code, [name for model in models for name in model.readable], embedded)


def _as_trial(
    player: SeatPlayer, recording: Recording, events: ArenaEvents, listing: Listing, models: list[Weights]
) -> Trial:
    folder, seeds = player.code.folder, [game.seed for game in events.games]

    def play_more(purpose: str, job: Job) -> Recording:
        seed = cast(int, job.orders.get("paired_seed", seeds[-1] + 1))
        more, played = _play(player.arena, "more", job.episodes, seed, job.files)
        seeds.extend(game.seed for game in played.games)
        if failures := [one for one in judge_games(played.games, player.code.files) if one.severity == "error"]:
            raise SubmissionError(*failures)
        return more

    # Training's returns were against other opponents.
    models = [replace(model, scores={}) for model in models]
    trial = Trial(recording, models, snapshot_of(folder, ""), folder, player, play_more, has_own_loop=False)
    trial.data_files = named_data(listing)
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
        replace_in_code(folders[1], f"{HOME}/agent", f"{HOME}/opponent")  # It cannot lie where ours does.
    return folders


def recorded_game(outcome: Outcome, settings: Settings, scratch: Path, observations: int) -> dict[str, object]:
    """The probe's orders to stand in for the game, with what one seat saw in games between the built-in agents."""
    arena = Arena(Outcome(outcome.command, progress=outcome.progress), settings, [], scratch)
    events = arena.play("exact", observations, 0, observations=observations)[1]
    return {"modules": ["kaggle.recorded_game"], "recorded_game": events.observations}
