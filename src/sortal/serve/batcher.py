"""Requests that wait together are scored together, on threads, so the server stays responsive."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


class Batcher:
    """`work` gives a result per item. No request waits for others to arrive."""

    def __init__(self, work: Callable[[list[Any]], list[Any]], size: int, lanes: int) -> None:
        self.work, self.size, self.lanes = work, size, lanes
        self.pool = ThreadPoolExecutor(lanes)
        self.waiting: deque[tuple[list[Any], asyncio.Future]] = deque()
        self.running: set[asyncio.Task] = set()
        self.busy = 0

    async def __call__(self, items: list[Any]) -> list[Any]:
        """A large request goes a part per lane at a time, so that small ones get their turn."""
        results, starts = [], range(0, len(items), self.size)
        for first in range(0, len(starts), self.lanes):
            parts = (items[at : at + self.size] for at in starts[first : first + self.lanes])
            for found in await asyncio.gather(*map(self._submit, parts)):
                results += found
        return results

    def _submit(self, items: list[Any]) -> asyncio.Future:
        future = asyncio.get_running_loop().create_future()
        self.waiting.append((items, future))
        if self.busy < self.lanes:
            self.busy += 1
            self.running.add(task := asyncio.create_task(self._drain()))
            task.add_done_callback(self.running.discard)
        return future

    async def _drain(self) -> None:
        while self.waiting:
            taken, items = [], list[Any]()
            while self.waiting and len(items) < self.size:
                own, future = self.waiting.popleft()
                taken.append((slice(len(items), len(items) + len(own)), future))
                items += own
            done = asyncio.get_running_loop().run_in_executor(self.pool, self.work, items)
            await asyncio.wait([done])
            for place, future in taken:
                if future.cancelled():
                    continue
                if error := done.exception():
                    future.set_exception(error)
                else:
                    future.set_result(done.result()[place])
        self.busy -= 1
