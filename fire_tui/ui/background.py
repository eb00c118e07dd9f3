"""Reading a run in a thread, so that neither the screen nor the engine waits for it."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fire_tui.core.errors import FireError

Result = TypeVar("Result")

# Figures share a processor with the run, so each reading is followed by a rest this many times as long.
_REST = 20


class Refresher:
    """Works out figures again and again, one reading at a time."""

    def __init__(self, on_ready: Callable[[], None], least_rest: float = 0.0) -> None:
        self._on_ready, self._least_rest = on_ready, least_rest
        self._task: asyncio.Task[None] | None = None
        self._rested_at = 0.0

    @property
    def is_rested(self) -> bool:
        return time.monotonic() >= self._rested_at

    def start(self, read: Callable[[], Result], keep: Callable[[Result | FireError], None]) -> None:
        """Does nothing while a reading is under way. `read` runs in a thread, and `keep` on the loop."""

        def timed() -> tuple[Result | FireError, float]:
            began = time.thread_time()
            try:
                return read(), time.thread_time() - began
            except FireError as error:
                return error, time.thread_time() - began

        async def work() -> None:
            outcome, seconds = await asyncio.to_thread(timed)
            keep(outcome)
            self._task, self._rested_at = None, time.monotonic() + max(seconds * _REST, self._least_rest)
            self._on_ready()

        self._task = self._task or asyncio.create_task(work())


class StoreThread:
    """The one thread that uses a screen's connection to a run. It takes its work in order."""

    def __init__(self, close_store: Callable[[], None]) -> None:
        self._close_store, self._executor = close_store, ThreadPoolExecutor(1, "store")

    def run(self, work: Callable[[], Result]) -> "asyncio.Future[Result]":
        return asyncio.wrap_future(self._executor.submit(work))

    def close(self) -> None:
        """What is queued is still done."""
        self._executor.submit(self._close_store)
        self._executor.shutdown(wait=False)
