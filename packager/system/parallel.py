"""Work in threads that Ctrl-C, or the first failure, stops cleanly."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import TypeVar

Tick = Callable[[], None]
"""Work calls it as it waits. It raises once the work is to stop."""
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Stopped(BaseException):
    pass


@contextmanager
def _threads(number: int) -> Iterator[tuple[ThreadPoolExecutor, Tick]]:
    stop = threading.Event()

    def tick() -> None:
        if stop.is_set():
            raise _Stopped

    with ThreadPoolExecutor(number) as pool:
        try:
            yield pool, tick
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def in_parallel(
    work: Callable[[_Item, Tick], _Result], items: Iterable[_Item], jobs: int, keep: Callable[[_Result], None]
) -> None:
    """`keep` gets each result as it comes, in the calling thread."""
    with _threads(jobs) as (pool, tick):
        for future in as_completed([pool.submit(work, item, tick) for item in items]):
            keep(future.result())


@contextmanager
def in_background(work: Callable[[Tick], _Result]) -> Iterator[Callable[[], _Result]]:
    """Yields a function that waits for the result. The work is stopped when the block ends."""
    with _threads(1) as (pool, tick):
        yield pool.submit(work, tick).result
