"""Plays an unpacked archive in the real `kaggle-environments`, or puts recorded observations to it again."""

import json
import os
import tempfile
import time
from typing import Any, Dict, Iterator, List

from ..contest.seat_server import Seat, SeatServer
from ..evidence import JOB, announce, emit
from ..start import Trigger
from ..values import decode, unpacked
from .fixtures import OURS, play_games
from .seat import prepare_seats, sit

_LOADING_SECONDS = 120
_FEWEST_VARIANTS = 2


def _answers(server: SeatServer, orders: Dict[str, Any], sitting: List[Dict[str, Any]]) -> Iterator[Dict[str, Any]]:
    """One seat answers the calls of these episodes in turn, until it fails."""
    seat = Seat(server, dict(orders, path=OURS))
    try:
        texts = (text for episode in sitting for text in unpacked(episode["data"])[: episode["count"]])
        for number, call in enumerate(map(json.loads, texts)):
            if "encoded" in call:
                call["observation"] = decode(call.pop("encoded"))
            call["seed"] += orders["offset"] if number else 0  # The first call loads the agent.
            allowed = call["configuration"].get("actTimeout", 0) + call["observation"].get("remainingOverageTime", 0)
            answer = seat.ask(json.dumps(call), min(allowed, _LOADING_SECONDS) + _LOADING_SECONDS)
            yield answer
            if "shown" not in answer:
                return
    finally:
        seat.leave()


def _ask(orders: Dict[str, Any], server: SeatServer) -> None:
    """Each variant gets the same sittings. A sitting is the episodes that one seat is asked about."""
    deadline = time.monotonic() + orders.get("seconds", 0)
    for number, variant in enumerate(orders["variants"]):
        if number >= _FEWEST_VARIANTS and time.monotonic() > deadline:
            return
        answers: List[Dict[str, Any]] = []
        for sitting in orders["sittings"]:
            if all("shown" in one for one in answers):
                answers += _answers(server, dict(orders.get("seat", {}), memory=orders["memory"], **variant), sitting)
        altered = max((one.get("arrays_altered", 0) for one in answers), default=0)
        emit("variant", numbers=[one["numbers"] for one in answers if "shown" in one], arrays_altered=altered)
        kept = (
            "seconds",
            "error",
            "is_late",
            "swallowed",
            *(("action", "shown") if orders.get("shows_actions") else ()),
        )
        emit("seat-answers", answers=[{key: one[key] for key in kept if key in one} for one in answers])


def main() -> None:
    Trigger.is_armed = False  # A game may use Gymnasium itself. A seat's loader still starts the probe.
    announce()
    os.chdir(tempfile.mkdtemp())
    orders, server = JOB["arena"], SeatServer.forked(prepare_seats, sit)
    (_ask if "sittings" in orders else play_games)(orders, server)
    emit("arena-done")
