"""`compare` in a game of several seats, from the names that it was given to its report."""

from __future__ import annotations

import contextlib
import hashlib
import math
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.contest.games import GameStore
from packager.contest.hall import Hall
from packager.contest.match_report import show_matches
from packager.contest.matches import Matches
from packager.contest.replays import save_replays
from packager.contest.selection import Selection
from packager.contest.stage import Stage, Version, stage_for
from packager.contest.standings import Standings
from packager.contest.versions import as_run, copy_bot, copy_entry, digest_of_folder, is_a_bot
from packager.engines import choose_engine
from packager.repo.git import Repository
from packager.results.errors import SubmissionError, UsageError
from packager.results.findings import NotChecked
from packager.results.outcome import Outcome
from packager.settings import Flags, Settings
from packager.system.cache import MATCHES
from packager.targets import is_a_platforms_game
from packager.text.phrases import count, suggestion
from packager.text.sizes import GB

_MEMORY_FOR_A_JOB = 4 * GB
_MOST_SEEDS = 2**30
_LIMITS = ("engine", "memory", "timeout", "action_timeout", "cpus", "variables")


@dataclass(frozen=True)
class MatchOptions:
    games: int | None = None
    episodes: int | None = None
    """For each player, in place of `games`."""
    jobs: int | None = None


def compare_in_matches(
    outcome: Outcome,
    repository: Repository | None,
    names: Sequence[str],
    settings: Settings,
    flags: Flags,
    options: MatchOptions,
) -> None:
    engine = choose_engine(settings, outcome.notes.append)
    settings = settings.having({"evaluation.engine": engine.name})
    by_cores = (os.cpu_count() or 1) // max(2, math.ceil(settings.evaluation.cpus or 1))
    jobs = options.jobs or max(1, min(by_cores, engine.memory() // _MEMORY_FOR_A_JOB))
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as scratch, contextlib.ExitStack() as stack:
        versions = _open_versions(outcome, repository, names, settings, flags, Path(scratch))
        own = [one.identity for one in versions if one.folder]
        with outcome.step("matches") as step:
            building = Outcome(outcome.command, progress=outcome.progress)
            stage = stage_for(building, settings, versions, Path(scratch))
            matches = Matches(stack, stage, settings, jobs, outcome.progress)
            hall, store = matches.hall(), _store_for(settings, stage, matches.hall().seats)
            _require_known(versions, hall, settings)
            players, first = [one.identity for one in versions], settings.evaluation.seed or 0
            standings = Standings(players, hall.seats, range(first, first + _MOST_SEEDS), store.among(players))
            matches.play(standings, own, store, _most_games(options, len(players), hall.seats))
            total = sum(len(meeting.games) for meeting in standings.meetings)
            game = " ".join(filter(None, [settings.archive.game, stage.source]))
            step.figure = (
                f"{engine.name}: {count(total, 'game')} of {game}, {hall.seats} seats, {matches.played:,} played now"
            )
        selection, shown = Selection(standings, own), {one.identity: one.name for one in versions}
        show_matches(outcome, selection, shown)
        save_replays(outcome, hall, selection, shown)
    outcome.figures.played = matches.played
    outcome.add(*building.not_checked, *engine.limits_not_enforced(), *_gaps(settings))


def _gaps(settings: Settings) -> Iterator[NotChecked]:
    yield NotChecked("that each version plays by its weights, and would be accepted", "`smoke` and `pack` show that")
    if settings.archive.max_steps:
        yield NotChecked(
            "the rest of each game", f"--max-steps ended the games after {settings.archive.max_steps} steps"
        )


def _open_versions(
    outcome: Outcome,
    repository: Repository | None,
    names: Sequence[str],
    settings: Settings,
    flags: Flags,
    scratch: Path,
) -> list[Version]:
    versions: list[Version] = []
    for number, name in enumerate(names):
        outcome.progress(f"compare: opening {name}")
        folder = scratch / str(number) / "player"
        folder.parent.mkdir()
        try:
            if is_a_bot(name):
                copy_bot(outcome, Path(name), folder, settings)
            elif repository and (as_run(name) or repository.has_commit(name)):
                own, as_archive = (
                    Outcome(outcome.command, progress=outcome.progress),
                    is_a_platforms_game(str(settings.archive.game)),
                )
                copy_entry(own, repository, name, flags, folder, as_archive=as_archive)
                own.require(*own.findings)
            else:
                versions.append(Version(name, name, None))
                continue
        except SubmissionError as error:
            raise SubmissionError(*(replace(one, message=f"{name}: {one.message}") for one in error.findings)) from None
        identity = digest_of_folder(folder)
        while twin := next((one for one in versions if one.identity == identity), None):
            outcome.notes.append(f"{name} has the same files as {twin.name}.")
            identity = hashlib.sha256(identity.encode()).hexdigest()
        versions.append(Version(name, identity, folder))
    if not any(one.folder for one in versions):
        raise UsageError("None of these is a file, a folder, a run or a ref.", "Give at least one version of your own.")
    return versions


def _require_known(versions: Sequence[Version], hall: Hall, settings: Settings) -> None:
    for one in versions:
        if not one.folder and one.name not in hall.built_in:
            message = f"{one.name} is no file, folder or ref, and {settings.archive.game} has no agent of that name."
            raise UsageError(message, suggestion(one.name, hall.built_in))
        if one.folder and one.name in hall.built_in:
            message = f"{one.name} is both a version of yours and a built-in agent."
            raise UsageError(message, f"Write ./{one.name} for a path, or {one.name}~0 for a ref.")


def _most_games(options: MatchOptions, players: int, seats: int) -> int | None:
    least = seats * math.ceil(players / 2)
    if options.games and options.games < least:
        message = f"{count(players, 'player')} need {least} games, for each to have every seat once."
        raise UsageError(message, f"Give --games {least} or more.")
    return options.games or (options.episodes and max(least, seats * math.ceil(options.episodes * players / 2 / seats)))


def _store_for(settings: Settings, stage: Stage, seats: int) -> GameStore:
    archive, limits = settings.archive, [getattr(settings.evaluation, name) for name in _LIMITS]
    game = (archive.game, sorted(archive.configuration.items()), archive.max_steps, archive.packages, seats, stage.code)
    key = (game, limits, settings.evaluation.seed or 0)
    return GameStore(MATCHES.put(key, lambda folder: None, lambda folder: True))
