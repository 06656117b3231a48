"""The referee. rlsubmit gives it one order after another, each as a file beside the probe.

Each player is in a container of its own, and connects through a door whose name only it knows. Nothing that comes from
a player is trusted.
"""

import contextlib
import hashlib
import importlib
import itertools
import json
import os
import socket
import sys
import traceback
from typing import Any, Dict, List

from ..evidence import emit, emit_file, report_on_output, wait_for_orders
from ..exceptions import described
from ..processes import OUT_OF_MEMORY
from ..seeds import PLAYERS_SEED, mixed_seed
from ..values import packed, unpacked
from .games import Refusal
from .seat_server import Seat, SeatServer, clear

_SECONDS_TO_CONNECT = 30
_IDLE_SECONDS = 6 * 3600
_MOST_MOVE_BYTES = 2**20


def _order(number: int) -> Dict[str, Any]:
    folder = os.path.dirname(os.path.abspath(sys.argv[0]))
    return wait_for_orders(os.path.join(folder, f"order-{number}.json"), _IDLE_SECONDS)


def _seeds_of(fixture: Dict[str, Any]) -> List[int]:
    return [mixed_seed(PLAYERS_SEED, fixture["number"], position) for position in range(len(fixture["lineup"]))]


class _Referee:
    def __init__(self, orders: Dict[str, Any]) -> None:
        self.orders, self.doors = orders, os.path.join(os.environ["RLSUBMIT_SEAT"], "doors")
        self.servers: Dict[str, SeatServer] = {}

    def open(self) -> None:
        os.mkdir(self.doors, 0o311)  # Nobody can list it.
        self.games = importlib.import_module(".." + self.orders["kind"], __package__).open_games(self.orders)
        emit("opened", **{name: getattr(self.games, name) for name in ("seats", "built_in", "players_seconds")})

    def admit(self, player: str, door: str) -> None:
        """Without a door, the player has not started, and loses its next game."""
        self.servers[player] = SeatServer(None)
        if door:
            with socket.socket(socket.AF_UNIX) as listener, contextlib.suppress(socket.timeout):
                listener.bind(os.path.join(self.doors, door))
                os.chmod(os.path.join(self.doors, door), 0o666)
                listener.listen(1)
                listener.settimeout(_SECONDS_TO_CONNECT)
                self.servers[player] = SeatServer(listener.accept()[0])

    def score(self, player: str, chosen: str) -> None:
        wire = self.servers[player].wire
        absent = {"status": "timed-out", "message": "The entry's Python did not start in time.", "is_absent": True}
        emit("scored", **(self.games.score(wire.connection, chosen) if wire else dict(absent, chosen=chosen)))

    def play(self, fixtures: List[Dict[str, Any]]) -> None:
        """It stops after a game in which a player's whole container failed, so that rlsubmit can start it anew."""
        coming: List[Any] = []
        for fixture, following in itertools.zip_longest(fixtures, fixtures[1:]):
            lineup, seats = fixture["lineup"], coming or self.seats_for(fixture)
            coming = self.seats_for(following) if following and self.can_fork_ahead(following) else []
            game = self.games.play(fixture["seed"], seats, _seeds_of(fixture))
            for failure in game["failures"]:
                if isinstance(seats[failure["seat"]], Seat) and seats[failure["seat"]].leave() == OUT_OF_MEMORY:
                    failure.update(rule="out-of-memory", message="It needed more memory than the cap.")
            clear([seat for seat in seats if isinstance(seat, Seat)])
            moves = [json.dumps(move, default=str) for move in game.pop("moves")]
            course = hashlib.sha256("".join([*moves, game.pop("states")]).encode()).hexdigest()[:16]
            kept = packed(moves) if self.orders["keeps_moves"] else ""
            gone = sorted({player for player in lineup if player in self.servers and not self.servers[player].wire})
            kept = kept if len(kept) <= _MOST_MOVE_BYTES else ""
            emit("game", **fixture, **game, course=course, moves=kept, gone=gone)
            if gone:
                clear([seat for seat in coming if isinstance(seat, Seat)])
                return

    def can_fork_ahead(self, fixture: Dict[str, Any]) -> bool:
        """Such seats run nothing of a player's until asked. A server imports the frameworks after its first game."""
        return all(self.servers[one].has_played for one in fixture["lineup"] if one in self.servers)

    def seats_for(self, fixture: Dict[str, Any]) -> List[Any]:
        """A built-in agent stands there by its name."""
        pairs = zip(fixture["lineup"], _seeds_of(fixture))
        return [Seat(self.servers[one], {"load_seed": seed}) if one in self.servers else one for one, seed in pairs]

    def replay(self, seed: int, names: List[str], moves: str) -> None:
        for ending, content in self.games.replay(seed, names, [json.loads(line) for line in unpacked(moves)]).items():
            emit_file(ending, content)


def main() -> None:
    referee = _Referee(_order(0))
    report_on_output(referee.orders["mark"])
    try:
        referee.open()
        for number in itertools.count(1):
            emit("done")
            order = _order(number)
            for player, door in order.pop("doors", {}).items():
                referee.admit(player, door)
            getattr(referee, order.pop("do"))(**order)
    except Refusal as refusal:
        emit("refused", **refusal.args[0])
    except Exception as error:
        traceback.print_exc()
        emit("failed", cause=described(error))
