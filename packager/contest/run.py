"""Takes each entry from its name to its row: from the store if it is there, and otherwise from a machine."""

from __future__ import annotations

import gc
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from packager.contest.contest import Contest
from packager.contest.field import Entry, open_entry
from packager.contest.machines import ClusterLost, Machines
from packager.contest.result import ADMITTED, NOT_THE_ENTRYS, Played, Result
from packager.contest.store import Store
from packager.results.errors import SubmissionError, UsageError, explain
from packager.results.figures import LeaderboardRow
from packager.system.parallel import in_parallel
from packager.text.secrets import without_passwords

_FETCHES_AT_ONCE = 8


class Run:
    def __init__(self, contest: Contest, machines: Machines, store: Store, ref: str | None) -> None:
        self.contest, self.machines, self.store, self.ref = contest, machines, store, ref
        self.played: set[str] = set()
        self.names: dict[str, str] = {}
        """By identity, as they were given."""
        self.for_the_organiser: dict[str, str] = {}
        self._fetching = threading.Semaphore(_FETCHES_AT_ONCE)
        self._turns: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def rows(self, names: Sequence[str], progress: Callable[[str], None]) -> list[LeaderboardRow]:
        rows: list[LeaderboardRow] = []

        def keep(row: LeaderboardRow) -> None:
            rows.append(row)
            progress(f"score: {len(rows)} of {len(names)}; {row.entry}: {row.status}")

        in_parallel(self._row, names, self.machines.jobs, keep)
        return rows

    def _row(self, name: str, tick: Callable[[], None]) -> LeaderboardRow:
        shown, entry = without_passwords(name), None
        with tempfile.TemporaryDirectory(prefix="rlsubmit-") as scratch:
            try:
                with self._fetching:
                    entry = open_entry(name, self.ref, self.contest.settings, Path(scratch))
            except Exception as error:
                played = _unopened(error)
            else:
                self.names.setdefault(entry.identity, name)
                with self._turns[entry.identity]:  # Two names may lead to one commit.
                    played = self.store.find(entry.identity) or self._play(entry, tick)
        if played.for_the_organiser:
            self.for_the_organiser[shown] = played.for_the_organiser
        result, log = played.result, self.store.write_log(shown, played)
        return LeaderboardRow(
            entry=shown,
            status=result.status,
            rank=None,
            mean=result.mean,
            low=None,
            high=None,
            returns=result.returns,
            ref=entry.ref if entry else None,
            commit=entry.identity if entry else None,
            message=result.message,
            log=log,
        )

    def _play(self, entry: Entry, tick: Callable[[], None]) -> Played:
        try:
            with self._fetching:
                entry_tar = entry.fetch_tar()
        except Exception as error:
            return _unopened(error)
        if self.contest.is_a_platforms:  # Its image is the platform's, which cannot fail for the entry's sake.
            self.store.keep(entry.identity, Played(Result(ADMITTED)))
            return Played(Result(ADMITTED))
        try:
            played = self.machines.play({entry.identity: entry_tar}, (), tick)
        except (UsageError, ClusterLost):
            raise  # Every other entry would meet the same.
        except Exception as error:
            known = explain(error)
            result = Result("machine-failed", "No machine could play it.")
            return Played(result, for_the_organiser=f"{known.message} {known.fix}")
        self.played.add(entry.identity)
        gc.collect()  # The command line seldom does, and Docker's clients hold their sockets in cycles.
        if played.result.status not in NOT_THE_ENTRYS:
            self.store.keep(entry.identity, played)
        return played


def _unopened(error: Exception) -> Played:
    """These are never stored: they are quick to find again, and a push or the network may mend them."""
    if isinstance(error, SubmissionError):
        return Played(Result(error.findings[0].rule, error.message))
    known = explain(error)
    is_certain = isinstance(known, UsageError)
    return Played(Result("entry-unreadable", known.message), for_the_organiser="" if is_certain else known.message)
