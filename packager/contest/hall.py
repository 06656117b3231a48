"""A referee and its players, each in a container that is started once and plays any number of games."""

from __future__ import annotations

import contextlib
import json
import math
import os
import queue
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from packager.contest.games import Failure, Fixture, Game
from packager.engines import open_engine
from packager.engines.model import INTERVAL, Ending, Program, Running
from packager.play.events import Event, EventStream, Files
from packager.play.participant import Participant
from packager.play.refusals import usage_error
from packager.results.errors import MachineError
from packager.settings import Settings
from packager.system.log import Log
from packager.system.parallel import Tick
from packager.text.quoting import printable
from packager.text.secrets import hide_secrets
from packager.text.sizes import GB, format_size

OWN_GAMES = "contest.own_games"
"""The probe's module for a game that is no platform's."""
_SECONDS_TO_START = 120
_SECONDS_FOR_THE_GAME = 600
_SECONDS_TO_END = 1
"""For a container that has hung up."""
_THREADS = "OMP_NUM_THREADS"
"""NumPy and torch otherwise start one for each of the host's cores, and those spin while players are being timed."""
_FOR_A_SERVER = GB // 2
"""Memory beyond that of a player's seats, for the process that they are forked from."""


class GameFailed(MachineError):
    """The game itself, whoever plays it."""

    def __init__(self, game: str | None, cause: str, *, had_opened: bool) -> None:
        fix = "Check its name and any --configuration. If it lacks a package, name that with --package."
        super().__init__(f"The game {game} does not run here.\n{cause}", fix)
        self.cause, self.had_opened = cause, had_opened


class Players:
    """Builds each player when it first has a game, and once for all halls."""

    def __init__(self, builders: Mapping[str, Callable[[], Participant]]) -> None:
        self.builders, self._built, self._lock = builders, dict[str, Participant](), threading.Lock()

    def get(self, player: str) -> Participant:
        with self._lock:
            if player not in self._built:
                self._built[player] = self.builders[player]()
            return self._built[player]

    def mend(self, player: str, started: Participant, exception: str) -> bool:
        """Whether the player has a better image by now than the one that it was started from."""
        with self._lock:
            if self._built[player] is started:
                self._built[player] = started.mended(exception) or started
            return self._built[player] is not started


@dataclass
class _Listener(Files):
    events: queue.SimpleQueue[Event] = field(default_factory=queue.SimpleQueue)

    def _keep(self, event: Event) -> None:
        self.events.put(event)

    _on_opened = _on_game = _on_scored = _on_done = _on_refused = _on_failed = _keep


class _Guest:
    """A player's container. In a game of one seat its first process plays, and so the cap is the container's."""

    def __init__(self, participant: Participant, seats: int, referee: Running, log: Log) -> None:
        self.participant, self.door, self.stack = participant, secrets.token_hex(16), contextlib.ExitStack()
        settings, held = participant.settings, math.ceil(seats / 2)
        evaluation, self.ready = settings.evaluation, threading.Event()
        threads = {_THREADS: str(max(1, int(evaluation.cpus or 1))), "PYTHONHASHSEED": "0"}
        for_its_seats = {
            "evaluation.memory": evaluation.memory * held + (_FOR_A_SERVER if seats > 1 else 0),
            "evaluation.cpus": evaluation.cpus and min(evaluation.cpus * held, os.cpu_count() or 1),
            "evaluation.variables": {**threads, **evaluation.variables},
        }
        orders = {"door": self.door, "memory": evaluation.memory, "is_confined": evaluation.engine != "local"}
        arguments = [
            "contest.player_host" if seats > 1 else "contest.contestant",
            json.dumps({**participant.orders, **orders}),
        ]
        output = EventStream([self], log.write).feed
        program = Program(participant.build, arguments, output, participant.files, home=participant.home)
        engine = open_engine(settings.having(for_its_seats))
        self.running = self.stack.enter_context(engine.start(program, referee.seat))

    def _on_ready(self, event: Event) -> None:
        self.ready.set()

    def door_once_ready(self, tick: Tick) -> str:
        return self.door if self.running.wait_for(self.ready, _SECONDS_TO_START, tick) else ""

    def end(self, *, has_hung_up: bool) -> Ending:
        self.running.exit_code(_SECONDS_TO_END if has_hung_up else 0)
        return self.running.stop()


class Hall:
    def __init__(self, referee: Participant, settings: Settings, players: Players) -> None:
        """`settings.archive` describes the game."""
        self.referee, self.settings, self.players = referee, settings, players
        self.tick: Tick = lambda: None
        self.logs: dict[str, Log] = {}
        self.seats, self.built_in = 0, list[str]()
        self._patience = settings.contest.load_timeout + _SECONDS_FOR_THE_GAME
        """The seconds for which the referee may be silent. It keeps the players' time, but the game may hang."""
        self._guests: dict[str, _Guest] = {}
        self._stack, self._listener, self._orders_given = contextlib.ExitStack(), _Listener(), 0

    @contextlib.contextmanager
    def opened(self, *, is_contest: bool) -> Iterator[Hall]:
        """In a contest the players are told no seed, and no moves are kept."""
        referee, archive, evaluation = self.referee, self.settings.archive, self.settings.evaluation
        orders = {
            **{name: getattr(archive, name) for name in ("game", "configuration", "seats", "max_steps")},
            "action_timeout": evaluation.action_timeout,
            "timeout": evaluation.timeout,
            "load_timeout": self.settings.contest.load_timeout,
            "mark": secrets.token_hex(16),
            "hides_seeds": is_contest,
            "keeps_moves": not is_contest,
            **referee.orders,
        }
        self._is_contest = is_contest
        with self._stack:
            self._log = self._stack.enter_context(Log("referee"))
            output = EventStream([self._listener], self._log.write, str(orders["mark"]).encode()).feed
            variables = {_THREADS: "1", "PYTHONHASHSEED": "0", **referee.settings.evaluation.variables}
            engine = open_engine(referee.settings.having({"evaluation.variables": variables}))
            given = {"order-0.json": json.dumps(orders).encode()}
            program = Program(referee.build, ["contest.referee"], output, referee.files, given=given)
            self._running = self._stack.enter_context(engine.start(program))
            for event in self._reports():
                self.seats, self.built_in = event["seats"], event["built_in"]
                self._patience = 10 * event["players_seconds"] + _SECONDS_FOR_THE_GAME
            yield self

    def play(self, fixtures: Sequence[Fixture], keep: Callable[[Game], None], tick: Tick) -> None:
        left, self.tick = list(fixtures), tick
        while left:
            needed = {one for fixture in left for one in fixture.lineup} & self.players.builders.keys()
            doors, to_restart = self._start(sorted(needed - self._guests.keys())), set[str]()
            for event in self._order({"do": "play", "doors": doors, "fixtures": msgspec.to_builtins(left)}):
                game = self._read(event)
                mended = {game.lineup[one.seat] for one in game.failures if self._is_mended(game, one)}
                to_restart |= mended | set(event["gone"])
                if not mended:
                    left.remove(Fixture(game.lineup, game.seed, game.number, game.field))
                    keep(game)
            for player in to_restart:
                self._guests.pop(player).stack.close()
        self.tick = lambda: None

    def score(self, player: str, chosen: str, tick: Tick) -> tuple[Event, Ending]:
        """Has one player play every seed of a game of one seat. Returns the referee's word, and how the player ended.

        `chosen` are the actions of a first try, which count in place of its own.
        """
        self.tick = tick
        (verdict,) = self._order({"do": "score", "doors": self._start([player]), "player": player, "chosen": chosen})
        return verdict, self._guests.pop(player).end(has_hung_up=verdict.get("has_hung_up", False))

    def replay(self, game: Game, names: Sequence[str]) -> dict[str, bytes]:
        """The files, by their endings."""
        list(self._order({"do": "replay", "seed": game.seed, "names": names, "moves": game.moves}))
        return self._listener.take_files()

    def _start(self, players: Sequence[str]) -> dict[str, str]:
        """Returns the doors that the referee is to open. A player that did not start has none."""
        built = {player: self.players.get(player) for player in players}
        for player, participant in built.items():
            if player not in self.logs:
                self.logs[player] = self._stack.enter_context(Log("player"))
            self._guests[player] = _Guest(participant, self.seats, self._running, self.logs[player])
            self._stack.enter_context(self._guests[player].stack)
        return {player: self._guests[player].door_once_ready(self.tick) for player in players}

    def _is_mended(self, game: Game, failure: Failure) -> bool:
        """The game is then played again. A contestant could use that to be rid of one that it is losing."""
        player = game.lineup[failure.seat]
        may_be = player in self._guests and (failure.is_at_first_move or not self._is_contest)
        return may_be and self.players.mend(player, self._guests[player].participant, failure.message)

    def _read(self, event: Event) -> Game:
        for player in event["gone"]:
            ending = self._guests[player].end(has_hung_up=True)
            if ending.is_from_outside:
                raise MachineError("A player's container was stopped from outside.", "Run the command again.")
            for failure in (one for one in event["failures"] if event["lineup"][one["seat"]] == player):
                failure["rule"] = "out-of-memory" if ending.is_out_of_memory else failure["rule"]
                failure["message"] = f"Its whole container failed.\n{self.logs[player].last_lines(3)}"
        for failure in event["failures"]:
            failure["message"] = printable(hide_secrets(failure["message"]), keep="\n")
        return msgspec.convert(event, Game)

    def _order(self, order: Mapping[str, object]) -> Iterator[Event]:
        self._orders_given += 1
        self._running.give(f"order-{self._orders_given}.json", json.dumps(order).encode())
        return self._reports()

    def _reports(self) -> Iterator[Event]:
        """Yields what the referee reports, until it has carried its latest order out."""
        while (event := self._next_event())["event"] != "done":
            if event["event"] == "refused":
                raise usage_error(event, str(self.settings.archive.game))
            if event["event"] == "failed":
                raise self._failure(event["cause"])
            yield event

    def _next_event(self) -> Event:
        events, deadline = self._listener.events, time.monotonic() + self._patience
        while time.monotonic() < deadline:
            if events.empty():  # A game that has ended is kept before anything stops.
                self.tick()
            has_ended = self._running.exit_code(0) is not None
            with contextlib.suppress(queue.Empty):
                return events.get(timeout=INTERVAL)
            if has_ended:
                ending = self._running.stop()
                if ending.is_from_outside:
                    raise MachineError("The referee was stopped from outside.", "Run the command again.")
                too_much = f"The game needs more than {format_size(self.referee.settings.evaluation.memory)} of memory."
                raise self._failure(too_much if ending.is_out_of_memory else self._log.last_lines(6))
        raise self._failure("The game hangs.")

    def _failure(self, cause: str) -> GameFailed:
        cause = f"{hide_secrets(cause)}\nIts log: {self._log.path}"
        return GameFailed(self.settings.archive.game, cause, had_opened=bool(self.seats))
