"""Sets a result aside while any of its requests is in a batch, and then runs it again from the top.

So a result is only ever in one worker's hands, and never asks for what is on its way.
"""

import asyncio
from array import array
from collections import Counter
from collections.abc import Collection
from functools import partial
from typing import Any

from fire_tui.core.protocols import side_by_side
from fire_tui.core.types import Role
from fire_tui.engine.batches.client import BatchClient, InBatch
from fire_tui.engine.pipeline import Job, Pipeline
from fire_tui.store.calls import ReplyKey

_JUDGES = ""  # stands for all judges and the reader, who share their workers


class BatchPipeline(Pipeline):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        store, subjects = self._store, self._store.plan.subjects
        self._batch_clients = [each for each in self._clients.all if isinstance(each, BatchClient)]
        # For each result: how many of its requests are out, and whether it waits for them. Arrays, since a
        # whole suite can be out at once.
        size = store.item_count * store.plan.repeats
        self._out = {model: array("I", [0]) * size for model in subjects}
        self._waits = {model: bytearray(size) for model in subjects}
        self._in_hand: Counter[str] = Counter()
        for client in self._batch_clients:
            client.on_noted, client.on_back = self._noted, partial(self._came_back, client.role)
            client.is_complete = partial(self._is_complete, client)
            client.requests_left = partial(self._requests_left, client)
            client.take_over()

    async def replay(self) -> None:
        if self._store.cancel_batches:
            await side_by_side(*(client.jobs.cancel_all() for client in self._batch_clients))
            self._store.flush()
            self._read_backlog()
        await super().replay()

    async def _work_on(self, job: Job, may_buy: Collection[Role]) -> None:
        key, stored, calls = job
        worker = key.model if "model" in may_buy else _JUDGES
        self._in_hand[worker] += 1
        try:
            is_out = self._out[key.model][self._place(key)] > 0
            await asyncio.sleep(0)  # Noting a request waits for nothing, and a suite has many.
            if is_out:
                raise InBatch
            # A batch may have answered what was unasked when the run began.
            await super()._work_on((key, stored, calls or self._store.answered(key)), may_buy)
        except InBatch:
            self._waits[key.model][self._place(key)] = True
            self._wake_if_ready(key, "model" if worker else "judge")
        finally:
            self._in_hand[worker] -= 1

    def _place(self, key: ReplyKey) -> int:
        return key.item * self._store.plan.repeats + key.repeat

    def _noted(self, key: ReplyKey) -> None:
        self._out[key.model][self._place(key)] += 1

    def _came_back(self, role: Role, key: ReplyKey) -> None:
        self._out[key.model][self._place(key)] -= 1
        self._wake_if_ready(key, role)

    def _wake_if_ready(self, key: ReplyKey, role: Role) -> None:
        place = self._place(key)
        if self._waits[key.model][place] and not self._out[key.model][place]:
            self._waits[key.model][place] = False
            if role == "model":
                self._ask_next[key.model].append(key)
            else:
                self.judge_queue.put_nowait(key)

    def _is_complete(self, client: BatchClient) -> bool:
        """Whether its batch has all that it will get until some other batch ends."""
        if any(each.jobs.is_collecting for each in self._batch_clients):
            return False
        if self._clients.budget.holds_back and not self._clients.in_flight.requests:
            return True
        if client.role == "model":
            return not self._is_asking(client.spec.name)
        if self._in_hand[_JUDGES] or not self.judge_queue.empty():
            return any(each.jobs.is_full for each in self._batch_clients if each.role != "model")
        return not any(
            self._is_asking(each.spec.name)
            for each in self._clients.models
            if not (each.is_lost or (isinstance(each, BatchClient) and each.jobs.is_full))
        )

    def _requests_left(self, client: BatchClient) -> int:
        """As far as is known: a race may end at any round, and an episode may take more turns."""
        if client.role != "model":
            return self.judge_queue.qsize() + self._in_hand[_JUDGES]
        tally = self._totals.overall(client.spec.name)
        return 0 if self._store.plan.until_decided else tally.planned - tally.done

    def _is_asking(self, model: str) -> bool:
        return self._in_hand[model] > 0 or self.has_jobs(model)
