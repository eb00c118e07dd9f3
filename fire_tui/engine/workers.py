"""Keeps each model and the judges supplied with workers until the work is done."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from typing import Any

from fire_tui.core.errors import OutageError
from fire_tui.engine.client import Client
from fire_tui.engine.clients import Clients
from fire_tui.engine.pipeline import Pipeline
from fire_tui.store.writer import RunWriter

Work = Coroutine[Any, Any, object]


class Tasks:
    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._running: set[asyncio.Task[object]] = set()

    def start(self, work: Work) -> asyncio.Task[object]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    async def cancel_all(self) -> None:
        await _cancel(list(self._running))

    def _ended(self, task: asyncio.Task[object]) -> None:
        self._running.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._on_error(error)


async def first_of(*works: Work) -> None:
    """Wait for one of them, pass on its error, and cancel the others."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        await _cancel(tasks)


async def _cancel(tasks: Iterable[asyncio.Task[object]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


# How soon a raised ceiling or a retried item finds workers.
_TOP_UP_SECONDS = 0.25
# Each worker holds an item, so with long prompts there are few beyond those that have a slot.
_SPARE_BYTES = 16 << 20
_LEAST_SPARES = 4


class Workers:
    def __init__(self, store: RunWriter, pipeline: Pipeline, clients: Clients, tasks: Tasks) -> None:
        self._store = store
        self._pipeline = pipeline
        self._clients = clients
        self._tasks = tasks

    async def work(self) -> None:
        """Returns when nothing more can be done. A model that is lost does not stop the others."""
        clients, pipeline = self._clients, self._pipeline
        await pipeline.replay()
        has_work = (
            clients.models or not pipeline.judge_queue.empty() or any(c.is_waiting for c in clients.all)
        )
        if not has_work or self._store.cancel_batches == "and stop":
            return
        # Nothing is spent until every model and judge has been checked.
        checks = [self._tasks.start(client.check()) for client in clients.all]
        done, _ = await asyncio.wait(checks, return_when=asyncio.FIRST_EXCEPTION)
        if any(check.exception() for check in done):
            return
        clients.fit_open_files()
        self._store.saver.start_afresh()
        if pipeline.reuse:
            pipeline.reuse.open()
        judging = self._while_reachable(clients.judges, self._supply_judges())
        models = clients.models
        while True:
            await pipeline.take_reusable()
            asking = {
                client: self._while_reachable([client], self._supply_model(client)) for client in models
            }
            if asking:
                await asyncio.wait(asking.values())
            await first_of(self._until_judged(), asyncio.wait([judging]))
            models = [client for client, task in asking.items() if not task.exception()]
            if len(models) == len(clients.models) and not judging.done():
                pipeline.widen_samples()
            if not (pipeline.reusable or any(pipeline.has_jobs(client.spec.name) for client in models)):
                return

    async def _until_judged(self) -> None:
        await self._pipeline.judge_queue.join()
        while any(client.is_waiting for client in self._clients.judges):
            await asyncio.sleep(_TOP_UP_SECONDS)
            await self._pipeline.judge_queue.join()

    def _while_reachable(self, clients: Sequence[Client], work: Work) -> asyncio.Task[object]:
        """Do the work, unless one of these models is lost first."""

        async def watched() -> None:
            watches = [
                watch(endpoint)
                for client in clients
                for endpoint in client.pool.endpoints
                for watch in (client.health.watch, client.health.follow_queue)
            ]
            try:
                await first_of(work, *watches, *(client.work() for client in clients))
            except OutageError:
                for client in clients:
                    client.give_up()
                raise

        task = self._tasks.start(watched())
        # A task that is cancelled before its first step never starts `work`.
        task.add_done_callback(lambda _: work.close())
        return task

    async def _supply_model(self, client: Client) -> None:
        working = wanted = 0
        all_ended = asyncio.Event()

        def is_wanted() -> bool:
            nonlocal wanted
            if self._store.saver.reserve.is_outdated:
                wanted = self._wanted(client)
            return working <= wanted

        async def worker() -> None:
            nonlocal working
            try:
                await self._pipeline.model_worker(client.spec.name, is_wanted)
            finally:
                working -= 1
                if not working:
                    all_ended.set()

        while (has_jobs := self._pipeline.has_jobs(client.spec.name)) or working or client.is_waiting:
            wanted = self._wanted(client)
            while has_jobs and working < wanted:
                working += 1
                self._tasks.start(worker())
            all_ended.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_TOP_UP_SECONDS):
                    await all_ended.wait()

    async def _supply_judges(self) -> None:
        judges, count = self._clients.judges, 0
        while True:
            wanted = max(map(self._wanted, judges), default=1)
            while count < wanted:
                self._tasks.start(self._pipeline.judge_worker())
                count += 1
            await asyncio.sleep(_TOP_UP_SECONDS)

    def _wanted(self, client: Client) -> int:
        """As many as the client can use, if memory can hold their items and the disk their replies."""
        slots = sum(each.slots for each in self._clients.all)
        if (fitting := self._store.make_room(slots)) < slots:
            return max(client.slots * fitting // slots, 1)
        spares = max(_SPARE_BYTES // (self._store.item_bytes or 1), _LEAST_SPARES)
        if self._store.plan.until_decided and client.role == "model":  # What a worker holds will be bought.
            spares = min(spares, max(client.slots // 4, _LEAST_SPARES))
        return min(client.workers, client.slots + spares)
