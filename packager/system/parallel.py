"""Work in threads that Ctrl-C, or the first failure, stops cleanly."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

Tick = Callable[[], None]
"""Work calls it as it waits. It raises once the work is to stop."""
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Stopped(BaseException):
    pass


def in_parallel(
    work: Callable[[_Item, Tick], _Result], items: Iterable[_Item], jobs: int, keep: Callable[[_Result], None]
) -> None:
    """`keep` gets each result as it comes, in the calling thread."""
    stop = threading.Event()

    def tick() -> None:
        if stop.is_set():
            raise _Stopped

    with ThreadPoolExecutor(jobs) as pool:
        try:
            for future in as_completed([pool.submit(work, item, tick) for item in items]):
                keep(future.result())
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
