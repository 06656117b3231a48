"""Plays entries on the workers of a Dask scheduler, which decides where and when."""

from __future__ import annotations

import asyncio
import contextlib
import time
import uuid
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any

import distributed

from packager.contest.cluster_security import require_closed
from packager.contest.contest import Contest, spare_memory
from packager.contest.games import Fixture
from packager.contest.machines import ATTEMPTS, ClusterLost, too_small
from packager.contest.result import Played
from packager.contest.worker import Entries, play_entries
from packager.engines import open_engine
from packager.results.errors import MachineError, RlsubmitError, UsageError, explain
from packager.results.findings import NotChecked
from packager.settings import load_settings
from packager.system.digests import this_release
from packager.text.phrases import count

RESOURCE = "memory"
_SECONDS_TO_CONNECT = 10
_SECONDS_WITHOUT_WORKERS = 300
_MEND = "Mend the workers, and run the command again."


def _as_here(contest: Contest) -> Contest:
    """A worker's own RLSUBMIT_WHEELS and RLSUBMIT_BUILD_NETWORK beat those of the command."""
    if contest.version != this_release():
        raise MachineError(f"The worker has rlsubmit {this_release()}, and the command is {contest.version}.", _MEND)
    given, own = contest.settings, load_settings(None)
    settings = given.having(
        {
            "image.wheels": own.image.wheels or given.image.wheels,
            "image.build_network": own.image.build_network or given.image.build_network,
        }
    )
    if settings.image.wheels and not settings.image.wheels.is_dir():
        raise MachineError(
            f"The worker has no folder {settings.image.wheels}, and no RLSUBMIT_WHEELS of its own.", _MEND
        )
    return replace(contest, settings=settings)


def _examine(contest: Contest) -> tuple[int, list[NotChecked]] | str:
    """Runs on a worker. Returns the memory that its engine can spare, or why it cannot play."""
    try:
        engine = open_engine(_as_here(contest).settings)
        return spare_memory(engine.memory()), engine.limits_not_enforced()
    except RlsubmitError as error:
        return error.message


class _Enlist(distributed.WorkerPlugin):  # type: ignore[misc]
    """Gives the resource to a worker that was started without it, also one that joins later."""

    name = "rlsubmit"

    def __init__(self, contest: Contest) -> None:
        self.contest = contest

    async def setup(self, worker: Any) -> None:
        declared = {name.lower(): amount for name, amount in worker.state.total_resources.items()}
        if RESOURCE not in worker.state.total_resources and not isinstance(found := _examine(self.contest), str):
            await worker.set_resources(**{RESOURCE: declared.get(RESOURCE, found[0])})


def _play(contest: Contest, entries: Entries, fixtures: Sequence[Fixture]) -> Played | tuple[str, int, str, str]:
    """Runs on a worker. A failure comes back as the worker's address, an exit code, a message and a remedy."""
    try:
        return play_entries(_as_here(contest), entries, fixtures, lambda: None)
    except Exception as error:
        known = explain(error)
        return distributed.get_worker().address, known.exit_code, known.message, known.fix


def _listening_on(dask_scheduler: Any) -> list[str]:
    return [listener.listen_address for listener in dask_scheduler.listeners]


async def _knock(address: str) -> None:
    """A `Client` that could not connect holds up the program's end, and then prints a traceback."""
    secured = distributed.Security().get_connection_args("client")
    connection = await distributed.connect(address, _SECONDS_TO_CONNECT, **secured)
    await connection.close()


class Cluster:
    def __init__(self, contest: Contest, address: str, jobs: int | None) -> None:
        self.contest = contest
        warnings.filterwarnings("ignore", "Sending large graph")  # That is the entry, as no disk is shared.
        require_closed("The scheduler", [address], "tls" if distributed.Security().require_encryption else "tcp")
        try:
            asyncio.run(_knock(address))
            self.client: Any = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            fix = "Give the address that `dask scheduler` prints. For tls://, set Dask's certificates in its settings."
            raise MachineError(f"No Dask scheduler answers at {address}: {str(error)[:200]}", fix) from None
        try:
            self.gaps = self._enlist()
        except BaseException:
            self.close()
            raise
        slots = self._slots()
        self.jobs = jobs or sum(slots.values()) + 1  # One more is ready for the first that is free.
        self.summary = (
            f"{contest.settings.evaluation.engine}, {sum(slots.values())} at once on {count(len(slots), 'worker')}"
        )

    def _enlist(self) -> list[NotChecked]:
        try:
            self.client.wait_for_workers(1, timeout=30)
            # An address on loopback may lead to a scheduler that listens on every interface.
            require_closed("The scheduler", self.client.run_on_scheduler(_listening_on))
            require_closed("A worker", self.client.scheduler_info(n_workers=-1)["workers"])
            found = self.client.run(_examine, self.contest)
            self.client.register_plugin(_Enlist(self.contest))
        except UsageError:
            raise
        except TimeoutError:
            raise MachineError("The scheduler has no workers.", "Start one: dask worker ADDRESS") from None
        except Exception as error:
            fix = "Install the same rlsubmit[cluster], on the same Python, for the scheduler and every worker."
            raise MachineError(f"The cluster cannot run rlsubmit: {str(error)[:300]}", fix) from None
        unfit = {address: why for address, why in found.items() if isinstance(why, str)}
        if len(unfit) == len(found):
            raise MachineError("No worker can play. {}: {}".format(*min(unfit.items())), _MEND)
        if not self._slots():
            raise too_small(self.contest, f"no worker has that much of the resource `{RESOURCE}`")
        gaps = [gap for address, one in found.items() if address not in unfit for gap in one[1]]
        return gaps + [NotChecked(f"the worker {address}", why) for address, why in unfit.items()]

    def _slots(self) -> dict[str, int]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        slots = {
            address: min(one["nthreads"], int(one["resources"].get(RESOURCE, 0) // self.contest.memory))
            for address, one in workers.items()
        }
        return {address: number for address, number in slots.items() if number}

    def play(self, entries: Mapping[str, Path], fixtures: Sequence[Fixture], tick: Callable[[], None]) -> Played:
        failed: dict[str, RlsubmitError] = {}
        for _ in range(ATTEMPTS):
            others = [address for address in self._slots() if address not in failed] if failed else []
            future = self.client.submit(
                _play,
                self.contest,
                [(identity, entry_tar.read_bytes()) for identity, entry_tar in entries.items()],
                fixtures,
                key=f"score-{uuid.uuid4().hex}",
                resources={RESOURCE: self.contest.memory},
                workers=others or None,  # As a mere preference, it would let the idle worker that failed take it back.
            )
            answer = self._result(future, others, tick)
            if answer is None:
                continue
            if isinstance(answer, Played):
                return answer
            address, code, message, fix = answer
            kind = UsageError if code == UsageError.exit_code else MachineError
            failed[address] = error = kind(f"On {address}: {message}", fix)
        raise error

    def _result(self, future: Any, workers: list[str], tick: Callable[[], None]) -> Any:
        """Dask itself sends the entry of a worker that dies to another. None means that all of `workers` have gone."""
        last_seen = looked = time.monotonic()
        try:
            while not future.done():
                tick()
                time.sleep(0.1)
                if time.monotonic() > looked + 30:
                    looked = time.monotonic()
                    slots = self._slots()
                    last_seen = looked if slots else last_seen
                    if workers and slots.keys().isdisjoint(workers):
                        return None
                if looked > last_seen + _SECONDS_WITHOUT_WORKERS:
                    raise ClusterLost("The cluster has had no worker for five minutes.", _MEND)
            return future.result()
        except distributed.KilledWorker:
            raise MachineError("Several workers died while they had this entry.", _MEND) from None
        except (CancelledError, OSError):
            raise ClusterLost("The scheduler has gone.", "Start it, and run the command again.") from None
        finally:
            future.release()

    def close(self) -> None:
        with contextlib.suppress(Exception):  # The scheduler may have gone.
            self.client.unregister_worker_plugin(_Enlist.name)
        self.client.close()
