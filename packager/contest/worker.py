"""All that one machine does for one entry, or for two that meet: it builds them, has them played, and cleans up."""

from __future__ import annotations

import contextlib
import functools
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packager.contest.contest import Contest
from packager.contest.entry_tar import unpack_tar
from packager.contest.games import Fixture, Game
from packager.contest.gateway import open_gateway
from packager.contest.hall import GameFailed, Hall, Players
from packager.contest.match import Side, play_match, saved
from packager.contest.plain_image import PYTHON, build_plain_image
from packager.contest.result import SCORED, Played, Result
from packager.engines import open_engine
from packager.engines.model import Build
from packager.images.recipe import SOURCES
from packager.play.participant import Participant
from packager.repo.folder import snapshot_of
from packager.results.errors import BuildFailed, MachineError, SubmissionError, UsageError
from packager.results.findings import Finding
from packager.results.outcome import Outcome
from packager.settings import Settings
from packager.settings.tables import EvaluationTable, ImageTable
from packager.system.paths import write_atomically
from packager.targets import target_of
from packager.text.phrases import listing

_THREADS = "OMP_NUM_THREADS"
"""NumPy and torch otherwise start one for each of the host's cores, and those spin while entries are being timed."""


Entries = Sequence[tuple[str, Path | bytes]]
"""Each one's identity and tar."""


def play_entries(contest: Contest, entries: Entries, fixtures: Sequence[Fixture], tick: Callable[[], None]) -> Played:
    """One entry is scored or admitted. Two play the fixtures. With none, a game of several seats is only opened.

    It raises if the machine or the contest is at fault. `tick` is called meanwhile, and may raise to stop it.
    """
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name, contextlib.ExitStack() as stack:
        scratch = Path(name)
        trees = {identity: scratch / str(number) / "scored" for number, (identity, _) in enumerate(entries)}
        for identity, entry_tar in entries:
            unpack_tar(entry_tar, trees[identity])
        if len(entries) != 1:
            return _meet(stack, contest, trees, fixtures, scratch, tick)
        ((identity, tree),) = trees.items()
        referee = _referee(contest, scratch, tick)
        # What the machine could have caused must happen twice to count.
        played = _attempt(contest, referee, identity, tree, "", tick)
        return _attempt(contest, referee, identity, tree, played.chosen, tick) if played.is_doubtful else played


def _for_an_entry(contest: Contest) -> Settings:
    given = contest.settings
    variables = {_THREADS: str(max(1, int(given.evaluation.cpus or 1))), **given.evaluation.variables}
    return given.having({"evaluation.variables": variables, "image.build_memory": contest.build_memory})


def _attempt(
    contest: Contest, referee: Participant, identity: str, tree: Path, chosen: str, tick: Callable[[], None]
) -> Played:
    settings = _for_an_entry(contest)
    engine = open_engine(settings.evaluation.engine, settings)
    try:
        build = _built(settings, referee, identity, tree, tick)
    except BuildFailed as error:
        return Played(Result("build-failed", error.cause), error.log, is_doubtful=True)
    except SubmissionError as error:
        return Played(Result(error.findings[0].rule, error.message), is_doubtful=True)
    try:
        for finding in build.findings:
            if isinstance(finding, Finding) and finding.rule == "image-too-large":
                return Played(Result(finding.rule, finding.message))
        return play_match(contest, _side(referee), Side(engine, build), tree.parent.parent, chosen, tick)
    finally:
        engine.discard(build)


def _meet(
    stack: contextlib.ExitStack,
    contest: Contest,
    trees: Mapping[str, Path],
    fixtures: Sequence[Fixture],
    scratch: Path,
    tick: Callable[[], None],
) -> Played:
    table, settings = contest.settings.contest, _for_an_entry(contest)
    settings = settings.having(
        {"archive.game": table.environment, "archive.seats": table.seats, "archive.max_steps": table.max_steps}
    )
    games, building = target_of(settings).games, Outcome("score", progress=lambda _: tick())
    if games and contest.is_a_platforms:
        limits = {"evaluation.memory": table.memory, "evaluation.cpus": None}
        referee = games.referee(building, settings.having(limits), scratch)
    else:
        files = saved(scratch / "judging", contest.files)
        referee = replace(_referee(contest, scratch, tick), orders={"kind": "contest.several_seats"}, files=files)

    def player(identity: str) -> Participant:
        if games and contest.is_a_platforms:
            return games.player(building, settings, trees[identity], scratch)
        build = _built(settings, referee, identity, trees[identity], tick)
        stack.callback(open_engine(settings.evaluation.engine, settings).discard, build)
        return Participant(settings, build, {"homes": [settings.submission.home, "."]})

    played: list[Game] = []
    players = Players({identity: functools.partial(player, identity) for identity in trees})
    try:
        with Hall(referee, settings, players).opened(is_contest=True) as hall:
            hall.play(fixtures, played.append, tick)
    except GameFailed as error:
        if not trees:
            raise UsageError(error.message, "Mend it, or add what it lacks to contest.requirements.") from None
        return Played(Result("environment-failed"), for_the_organiser=error.message, games=played)
    logs = {identity: log.tail() for identity, log in hall.logs.items()}
    return Played(Result(SCORED), seats=hall.seats, games=played, logs=logs)


def _side(participant: Participant) -> Side:
    return Side(open_engine(participant.settings.evaluation.engine, participant.settings), participant.build)


def _built(settings: Settings, referee: Participant, identity: str, tree: Path, tick: Callable[[], None]) -> Build:
    if not any((tree / source).is_file() for source in SOURCES):  # As in an archive.
        write_atomically(tree / "requirements.txt", "\n".join(["numpy", *settings.archive.packages]).encode())
        if not (tree / "runtime.txt").exists():
            write_atomically(tree / "runtime.txt", f"python-{PYTHON}".encode())
    snapshot = snapshot_of(tree, identity)
    if settings.evaluation.engine == "local":
        return open_engine("local", settings).build(snapshot, tree, lambda _: tick())
    with open_gateway(_side(referee), settings, tick) as gateway:
        try:
            return open_engine(settings.evaluation.engine, gateway.for_building(settings)).build(
                snapshot, tree, lambda _: tick()
            )
        except BuildFailed as error:
            if gateway.is_offline:
                raise MachineError(error.message, "The build could not reach the network. Mend that.") from None
            if gateway.refused:
                error.cause += f"\nThe build was refused {listing(sorted(gateway.refused))}, as no public package "
                error.cause += "index. The organiser can list a host in contest.hosts."
            raise


def _referee(contest: Contest, scratch: Path, tick: Callable[[], None]) -> Participant:
    """Its image has only packages, because an entrant's Dockerfile can copy from any image on the machine."""
    given = contest.settings
    variables = {_THREADS: "1", **given.environment.variables}
    evaluation = EvaluationTable(engine=given.evaluation.engine, memory=given.contest.memory, variables=variables)
    image = ImageTable(
        platform=given.image.platform, build_network=given.image.build_network, wheels=given.image.wheels
    )
    settings, tree = Settings(evaluation=evaluation, image=image), scratch / "own" / "referee"
    try:
        build = build_plain_image(settings, given.contest.image, contest.requirements, tree, lambda _: tick())
    except SubmissionError as error:
        message = f"The referee's image cannot be built. {error.message}"
        raise UsageError(message, "Correct contest.requirements or contest.image.") from None
    return Participant(settings, build, {})
