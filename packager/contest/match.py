"""One entry against the referee, each started by the engine. Only the referee's word makes a score."""

from __future__ import annotations

import json
import re
import secrets
import statistics
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from packager.contest.contest import Contest
from packager.contest.result import ADMITTED, SCORED, Played, Result
from packager.engines.model import Build, Ending, Engine, Program, Running
from packager.play.events import Event, EventStream
from packager.results.errors import MachineError, UsageError
from packager.system.log import Log
from packager.text.quoting import printable
from packager.text.secrets import hide_secrets
from packager.text.sizes import format_size

_INTERVAL = 0.05
STOPPED_FROM_OUTSIDE = (137, 143, 255)
_ITS_LAST_WORDS = 1.0
"""Seconds in which the referee reports an entry that has left, and in which such an entry ends."""


@dataclass(frozen=True)
class Side:
    engine: Engine
    build: Build


class _Reports:
    """The referee's events. Their mark tells them from what the environment prints."""

    def __init__(self, log: Log) -> None:
        self.mark = secrets.token_hex(16)
        self.feed = EventStream([self], log.write, self.mark.encode()).feed
        self.ready, self.decided = threading.Event(), threading.Event()
        self.verdict: dict[str, Any] = {}

    def _on_ready(self, event: Event) -> None:
        self.ready.set()

    def _on_verdict(self, event: Event) -> None:
        self.verdict = event
        self.decided.set()


def saved(folder: Path, files: dict[str, bytes]) -> dict[str, Path]:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return {name: folder / name for name in files}


def _orders(contest: Contest, mark: str, chosen: str) -> bytes:
    settings = contest.settings
    limits = {"max_steps": settings.contest.max_steps, "load_timeout": settings.contest.load_timeout}
    limits |= {"action_timeout": settings.evaluation.action_timeout, "timeout": settings.evaluation.timeout}
    game = {"environment": settings.contest.environment, "seeds": settings.contest.seeds}
    return json.dumps({**game, **limits, "mark": mark, "chosen": chosen}).encode()


def play_match(
    contest: Contest, referee: Side, entry: Side, scratch: Path, chosen: str, tick: Callable[[], None]
) -> Played:
    """`chosen` is that of the first try, if this is the second."""
    with Log("referee") as referees_log, Log("entry") as log:
        reports = _Reports(referees_log)
        files = saved(
            scratch / "judging", contest.files | {"rlsubmit-contest.json": _orders(contest, reports.mark, chosen)}
        )
        judging = Program(referee.build, ["contest.one_seat"], reports.feed, files)
        serving = Program(entry.build, ["contest.contestant", contest.settings.submission.home, "."], log.write)
        with referee.engine.start(judging) as judge:
            if not wait_for(
                reports.ready,
                [judge],
                contest.settings.contest.load_timeout + contest.settings.evaluation.timeout,
                tick,
            ):
                if reports.decided.wait(_ITS_LAST_WORDS) and reports.verdict["status"] == ADMITTED:
                    return Played(Result(ADMITTED))
                cause = _why_it_failed(contest, judge, referees_log)
                fix = "Mend it, or add what it lacks to contest.requirements or contest.include."
                raise UsageError(f"The contest's environment does not start.\n{cause}", fix)
            with entry.engine.start(serving, judge.seat) as player:
                # The referee keeps the entry's time. This is for an environment that hangs.
                wait_for(reports.decided, [judge, player], 10 * contest.settings.evaluation.timeout + 600, tick)
                reports.decided.wait(_ITS_LAST_WORDS)
                has_left = _has_left(player, reports)
                ending = player.stop()
            if reports.verdict.get("status") == "environment-failed":
                return _environment_failed(log, referees_log.last_lines(6))
            if not reports.decided.is_set() and not (has_left and judge.is_alive()):
                return _environment_failed(log, _why_it_failed(contest, judge, referees_log))
    return _judged(contest, reports.verdict, ending, has_left, log)


def wait_for(event: threading.Event, programs: list[Running], seconds: float, tick: Callable[[], None]) -> bool:
    deadline = time.monotonic() + seconds
    while not event.wait(_INTERVAL) and all(one.is_alive() for one in programs) and time.monotonic() < deadline:
        tick()
    return event.is_set()


def _has_left(player: Running, reports: _Reports) -> bool:
    if reports.verdict.get("has_hung_up"):
        wait_for(threading.Event(), [player], _ITS_LAST_WORDS, lambda: None)
    return not player.is_alive()


def _environment_failed(log: Log, cause: str) -> Played:
    result = Result("environment-failed", "The contest's environment failed while this entry played.")
    return Played(result, log.tail(), cause or result.message)


def _why_it_failed(contest: Contest, judge: Running, log: Log) -> str:
    was_alive, ending = judge.is_alive(), judge.stop()
    if ending.is_out_of_memory:
        return f"The environment needs more than {format_size(contest.settings.contest.memory)}. Raise contest.memory."
    if not was_alive and ending.code in STOPPED_FROM_OUTSIDE:
        raise MachineError("The referee was stopped from outside.", "Run the command again.")
    return "The environment hangs." if was_alive else re.sub(r" *File \"<frozen .*\n", "", log.last_lines(6))


def _judged(contest: Contest, verdict: dict[str, Any], ending: Ending, has_left: bool, log: Log) -> Played:
    if ending.is_out_of_memory:
        message = f"The entry needed more than the cap of {format_size(contest.settings.evaluation.memory)}."
        return Played(Result("out-of-memory", message), log.tail())
    if not verdict:
        message = f"The entry exited with code {ending.code} before it was served. {log.last_lines(1)}"
        return Played(Result("agent-crashed", message), log.tail(), is_doubtful=True)
    if verdict["status"] == SCORED:
        verdict["mean"] = statistics.fmean(verdict["returns"])
    verdict["message"] = printable(hide_secrets(verdict.get("message", "")), keep="\n")
    was_killed = verdict["status"] == "agent-crashed" and has_left and ending.code in STOPPED_FROM_OUTSIDE
    is_late = verdict["status"] in ("slow-action", "timed-out")
    result, chosen = msgspec.convert(verdict, Result), verdict.get("chosen", "")
    return Played(result, log.tail(), is_doubtful=was_killed or is_late, chosen=chosen)
