"""All that one machine does for one entry, or for two that meet: it builds them, has them played, and cleans up."""

from __future__ import annotations

import contextlib
import functools
import statistics
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from packager.contest.contest import Contest
from packager.contest.entry_tar import unpack_tar
from packager.contest.games import Fixture, Game
from packager.contest.gateway import build_confined
from packager.contest.hall import OWN_GAMES, GameFailed, Hall, Players
from packager.contest.plain_image import PYTHON, build_plain_image
from packager.contest.result import ADMITTED, SCORED, Played, Result
from packager.engines import open_engine
from packager.engines.model import Build, Ending
from packager.images.recipe import SOURCES
from packager.play.events import Event
from packager.play.participant import Participant
from packager.repo.folder import snapshot_of
from packager.results.errors import BuildFailed, SubmissionError, UsageError
from packager.results.findings import Finding
from packager.results.outcome import Outcome
from packager.settings import Settings
from packager.settings.tables import EvaluationTable, ImageTable
from packager.system.log import Log
from packager.system.parallel import Tick
from packager.system.paths import write_atomically
from packager.targets import target_of
from packager.text.quoting import printable
from packager.text.secrets import hide_secrets
from packager.text.sizes import format_size

Entries = Sequence[tuple[str, Path | bytes]]
"""Each one's identity and tar."""


def play_entries(contest: Contest, entries: Entries, fixtures: Sequence[Fixture], tick: Tick) -> Played:
    """One entry is scored or admitted. Two play the fixtures. With none, a game of several seats is only opened.

    It raises if the machine or the contest is at fault. `tick` is called meanwhile, and may raise to stop it.
    """
    with tempfile.TemporaryDirectory(prefix="rlsubmit-") as name:
        scratch = Path(name)
        trees = {identity: scratch / str(number) / "scored" for number, (identity, _) in enumerate(entries)}
        for identity, entry_tar in entries:
            unpack_tar(entry_tar, trees[identity])
        work = _Work(contest, trees, scratch, tick)
        if len(entries) != 1:
            return _meet(work, fixtures)
        # What the machine could have caused must happen twice to count.
        played = _attempt(work, "")
        return _attempt(work, played.chosen) if played.is_doubtful else played


class _Work:
    """The referee and the entries, which are built once a game needs them."""

    def __init__(self, contest: Contest, trees: Mapping[str, Path], scratch: Path, tick: Tick) -> None:
        table, self.trees, self.scratch, self.tick = contest.settings.contest, trees, scratch, tick
        game = {"archive.game": table.environment, "archive.seats": table.seats, "archive.max_steps": table.max_steps}
        self.settings = contest.settings.having({**game, "image.build_memory": contest.build_memory})
        self.games = target_of(self.settings).games if contest.is_a_platforms else None
        self.building = Outcome("score", progress=lambda _: tick())
        if self.games:
            limits = {"evaluation.memory": table.memory, "evaluation.cpus": None}
            self.referee = self.games.referee(self.building, self.settings.having(limits), scratch)
        else:
            self.referee = _referee(contest, scratch, tick)

    def player(self, identity: str, stack: contextlib.ExitStack) -> Participant:
        """Its image is removed when the stack is closed."""
        if self.games:
            return self.games.player(self.building, self.settings, self.trees[identity], self.scratch)
        build = _built(self.settings, self.referee, identity, self.trees[identity], self.tick)
        stack.callback(open_engine(self.settings).discard, build)
        return Participant(self.settings, build, {"homes": [self.settings.submission.home, "."]})


def _attempt(work: _Work, chosen: str) -> Played:
    """`chosen` is that of the first try, if this is the second."""
    (identity,) = work.trees
    with contextlib.ExitStack() as stack:
        try:
            player = work.player(identity, stack)
        except BuildFailed as error:
            return Played(Result("build-failed", error.cause), error.log, is_doubtful=True)
        except SubmissionError as error:
            return Played(Result(error.findings[0].rule, error.message), is_doubtful=True)
        for finding in player.build.findings:
            if isinstance(finding, Finding) and finding.rule == "image-too-large":
                return Played(Result(finding.rule, finding.message))
        hall = Hall(work.referee, work.settings, Players({identity: lambda: player}))
        try:
            with hall.opened(is_contest=True):
                if hall.seats > 1:
                    return Played(Result(ADMITTED))
                return _judged(*hall.score(identity, chosen, work.tick), hall.logs[identity], work.settings)
        except GameFailed as error:
            log = "".join(one.tail() for one in hall.logs.values())
            return msgspec.structs.replace(_environment_failed(error), log=log)


def _judged(verdict: Event, ending: Ending, log: Log, settings: Settings) -> Played:
    """Only the referee's word makes a score."""
    if ending.is_out_of_memory:
        message = f"The entry needed more than the cap of {format_size(settings.evaluation.memory)}."
        return Played(Result("out-of-memory", message), log.tail())
    if verdict.get("is_absent") and not ending.was_running:
        message = f"The entry exited with code {ending.code} before it was served. {log.last_lines(1)}"
        return Played(Result("agent-crashed", message), log.tail(), is_doubtful=True)
    if verdict["status"] == SCORED:
        verdict["mean"] = statistics.fmean(verdict["returns"])
    verdict["message"] = printable(hide_secrets(verdict.get("message", "")), keep="\n")
    was_killed = verdict["status"] == "agent-crashed" and ending.is_from_outside
    is_late = verdict["status"] in ("slow-action", "timed-out")
    result, chosen = msgspec.convert(verdict, Result), verdict.get("chosen", "")
    return Played(result, log.tail(), is_doubtful=was_killed or is_late, chosen=chosen)


def _meet(work: _Work, fixtures: Sequence[Fixture]) -> Played:
    played: list[Game] = []
    with contextlib.ExitStack() as stack:
        players = Players({identity: functools.partial(work.player, identity, stack) for identity in work.trees})
        try:
            with Hall(work.referee, work.settings, players).opened(is_contest=True) as hall:
                hall.play(fixtures, played.append, work.tick)
        except GameFailed as error:
            return msgspec.structs.replace(_environment_failed(error), games=played)
    logs = {identity: log.tail() for identity, log in hall.logs.items()}
    return Played(Result(SCORED), seats=hall.seats, games=played, logs=logs)


def _environment_failed(error: GameFailed) -> Played:
    if not error.had_opened:  # Every other entry would meet the same.
        fix = "Mend it, add what it lacks to contest.requirements or contest.include, or raise contest.memory."
        raise UsageError(f"The contest's environment does not start.\n{error.cause}", fix)
    result = Result("environment-failed", "The contest's environment failed while this entry played.")
    return Played(result, for_the_organiser=error.cause)


def _built(settings: Settings, referee: Participant, identity: str, tree: Path, tick: Tick) -> Build:
    if not any((tree / source).is_file() for source in SOURCES):  # As in an archive.
        write_atomically(tree / "requirements.txt", "\n".join(["numpy", *settings.archive.packages]).encode())
        if not (tree / "runtime.txt").exists():
            write_atomically(tree / "runtime.txt", f"python-{PYTHON}".encode())
    snapshot = snapshot_of(tree, identity)

    def build(settings: Settings) -> Build:
        return open_engine(settings).build(snapshot, tree, lambda _: tick())

    is_local = settings.evaluation.engine == "local"
    return build(settings) if is_local else build_confined(referee, settings, build, tick)


def _referee(contest: Contest, scratch: Path, tick: Tick) -> Participant:
    """Its image has only packages, because an entrant's Dockerfile can copy from any image on the machine."""
    given = contest.settings
    variables = given.environment.variables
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
    files = {name: scratch / "judging" / name for name in contest.files}
    for name, path in files.items():
        write_atomically(path, contest.files[name])
    return Participant(settings, build, {"kind": OWN_GAMES, "seeds": given.contest.seeds}, files)
