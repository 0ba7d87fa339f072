"""Ordered work on a thread pool. Kernels release the GIL, so threads use every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 1
) -> Iterator[Result]:
    """Like `map`, with a bounded number of results in hand, so that memory stays flat.

    Work that is small and uneven needs more `ahead` for every thread to stay busy.
    """
    items = iter(items)
    first = list(islice(items, min(threads, 2)))
    if len(first) < 2:
        yield from map(work, chain(first, items))
        return
    # A pool per call costs microseconds, and leaves no threads to be lost in a fork.
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in chain(first, items):
            pending.append(pool.submit(work, item))
            if len(pending) > threads + ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
