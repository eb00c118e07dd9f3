"""The lives of one model's batches: filled, submitted, polled, collected and deleted.

Whatever step a crash ends, the stored state says what may have happened, and the same steps go on from it.
"""

import asyncio
import secrets
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import IO, Protocol

from fire_tui.core.errors import OutageError, RejectedError, StoreError
from fire_tui.core.plan import ModelSpec
from fire_tui.core.types import Role
from fire_tui.providers.batches.api import BatchApi, BatchApiError, Job, Result, Unconfirmed
from fire_tui.store.batches import Batch, BatchRows, Submitted, unclosed_batches
from fire_tui.store.writer import RunWriter

# Polls begin this far apart, and slow with a batch's age. The waits below are multiples of it.
FIRST_POLL_SECONDS = 1.0
_SLOWEST_POLL = 60
_TICK = 0.1
# A new batch may be missing from the provider's list, or unknown to it, for a while; longer if it is large.
_APPEARS_WITHIN, _BYTES_A_SECOND, _SURELY_LISTED_SECONDS = 10, 2_000_000, 900.0
# A wait of a day should outlast a change of network, which ends a live run.
_OUTAGE_SECONDS = 1800.0
_TRIES = 3  # at results that are short of the provider's own count, and at deleting
_MOST_EMPTY_BATCHES = 2
_FEW_LINES, _FEW_OF_ALL = 3, 0.01
_LINES_AT_A_TIME = 32
_GO_LIVE = "To ask live instead, resume with --no-batch."


class ResultHandler(Protocol):
    """It is told what became of each request."""

    def api_at(self, url: str, for_tools: bool) -> BatchApi: ...

    def take(self, call: Submitted, result: Result, api: BatchApi) -> None: ...

    def lose(self, call: Submitted, *, billed: bool) -> None:
        """It was run, and its result is not to be had."""

    def release(self, call: Submitted) -> None:
        """It was not run, and its row is gone."""

    def end_of_results(self) -> None: ...


class _Tracked:
    """What is known of a batch in this process only."""

    def __init__(self, batch: Batch, api: BatchApi, now: float) -> None:
        self.batch, self.api = batch, api
        self.since = self.due = now
        self.failing_since: float | None = None
        self.tries = 0
        self.needs_cancel = False


class Jobs:
    def __init__(
        self,
        store: RunWriter,
        role: Role,
        spec: ModelSpec,
        handler: ResultHandler,
        may_send: asyncio.Event,
    ) -> None:
        self.rows = BatchRows(store)
        self.notice = ""
        self.is_creating = self.is_collecting = self.is_cancelling = False
        self._store, self._role, self._spec, self._handler = store, role, spec, handler
        self._may_send = may_send
        self._clock = asyncio.get_running_loop().time
        self._filling: dict[bool, tuple[Batch, IO[bytes]]] = {}  # by `for_tools`
        self._has_room = asyncio.Event()
        self._has_room.set()
        # The most bytes to have queued at once. Providers cap queued tokens, and say so only by refusing.
        self._queue_room = inf
        self._submit_after = 0.0
        self._refused_since: float | None = None
        self._empty_batches = 0
        self._tracked = [
            _Tracked(batch, handler.api_at(batch.url, batch.for_tools), self._clock())
            for batch in unclosed_batches(store)
            if (batch.role, batch.callee) == (role, spec.name)
        ]

    @property
    def batches(self) -> list[Batch]:
        return [tracked.batch for tracked in self._tracked]

    @property
    def is_busy(self) -> bool:
        return bool(self._filling or self._tracked)

    @property
    def is_full(self) -> bool:
        return not self._has_room.is_set()

    async def add(self, body: bytes, call: Submitted, for_tools: bool) -> None:
        """Puts a request in the batch that is filling. If that is full, it waits for the next."""
        api = self._handler.api_at("", for_tools)
        while True:
            await self._has_room.wait()
            try:
                batch, file = self._filling.get(for_tools) or self._begin(api, for_tools)
                line = api.line(f"{batch.token}-{call.id}", body)
                most = min(api.most_bytes, self._queue_room)
                if not batch.requests or (
                    batch.requests < api.most_requests and batch.size + len(line) <= most
                ):
                    file.write(line)
                    break
            except OSError as error:
                raise self._no_room(error) from None
            self._has_room.clear()
        batch.requests, batch.size = batch.requests + 1, batch.size + len(line)
        self.rows.add(batch, call)

    async def work(self, is_complete: Callable[[], bool]) -> None:
        """Runs until it is cancelled. `is_complete` says that no further request is about to come."""
        while True:
            for batch, _ in list(self._filling.values()):
                if batch.state == "filling" and self._may_submit(batch) and (self.is_full or is_complete()):
                    await self._submit(*self._filling.pop(batch.for_tools))
            await self._advance_all()

    async def cancel_all(self) -> None:
        """Returns once what they had finished is stored."""
        self.is_cancelling = True
        for tracked in self._tracked:
            tracked.needs_cancel = True
        while self._tracked:
            await self._advance_all()
        self.is_cancelling = False

    async def until_collected(self) -> None:
        while self.is_collecting:
            await asyncio.sleep(_TICK * FIRST_POLL_SECONDS)

    def discard_unsent(self) -> None:
        while self._filling:
            _, (batch, file) = self._filling.popitem()
            _close(file)
            self._release(batch)
            self.rows.save(batch, "closed")
            self._has_room.set()

    # Submitting

    def _begin(self, api: BatchApi, for_tools: bool) -> tuple[Batch, IO[bytes]]:
        # Not in the system's folder for such files, which is often memory, and is not the user's alone.
        file = tempfile.TemporaryFile(dir=self._store.folder)  # noqa: SIM115
        batch = self.rows.new(self._role, self._spec.name, secrets.token_hex(12), api.provider.url, for_tools)
        return self._filling.setdefault(for_tools, (batch, file))

    def _may_submit(self, batch: Batch) -> bool:
        if not self._may_send.is_set() or self._clock() < self._submit_after:
            return False
        return not (queued := self._queued_bytes()) or queued + batch.size <= self._queue_room

    def _queued_bytes(self) -> int:
        return sum(batch.size for batch in self.batches if batch.state in ("creating", "open"))

    async def _submit(self, batch: Batch, file: IO[bytes]) -> None:
        api = self._handler.api_at(batch.url, batch.for_tools)
        self._tracked.append(tracked := _Tracked(batch, api, self._clock()))
        self._has_room.set()
        try:
            try:
                file.flush()
            except OSError as error:
                raise self._no_room(error) from None
            self.rows.save(batch, "uploading")
            self._store.sync()
            batch.handle = await api.prepare(batch.token, file)
            self.rows.save(batch)
            await self._may_send.wait()
            batch.at = time.time()
            self.rows.save(batch, "creating")
            self._store.sync()
            self.is_creating = True
            self._opened(tracked, await api.create(batch.token, batch.handle, file))
        except BatchApiError as error:
            self.is_creating = False
            tracked.since = self._clock()
            if batch.state == "uploading" or error.did_nothing:
                self._release(batch)
                await self._finish(tracked)
            self._refused(batch, error)
        finally:
            self.is_creating = False
            _close(file)

    def _opened(self, tracked: _Tracked, job: Job) -> None:
        tracked.batch.job_id, tracked.since = job.id, self._clock()
        tracked.due = tracked.since + FIRST_POLL_SECONDS
        self._note_progress(tracked.batch, job)
        self.notice = ""

    def _refused(self, batch: Batch, error: BatchApiError) -> None:
        """The provider did not take the batch. Its requests are noted again, for a later one."""
        name, now = self._spec.name, self._clock()
        if not (error.is_full or error.is_transient):
            raise RejectedError(f"The batch for {name} was refused: {_sentence(error)} {_GO_LIVE}")
        others, wait = self._queued_bytes(), min(error.retry_after, _OUTAGE_SECONDS)
        if error.is_full:
            self._queue_room = min(self._queue_room, max(others, batch.size / 2))
            self.discard_unsent()
        if error.is_full and (others or batch.requests > 1):
            self._submit_after = now + max(FIRST_POLL_SECONDS, wait)
            self.notice = f"The queue for {name} is full, so fewer requests are submitted at a time"
            return
        self._refused_since = self._refused_since or now
        self._submit_after = now + max(poll_gap(now - self._refused_since), wait)
        self._wait_out(error, self._refused_since)

    def _wait_out(self, error: BatchApiError, since: float) -> None:
        name, patience = self._spec.name, self._spec.outage_wait
        patience = _OUTAGE_SECONDS if patience is None else patience
        if self._clock() - since >= patience:
            raise OutageError(f"Gave up on the batches of {name} after {patience:g} s: {_sentence(error)}")
        self.notice = f"Waiting up to {patience:g} s for the batch API of {name}: {error}"

    def _no_room(self, error: OSError) -> StoreError:
        return StoreError(
            f"A batch cannot be written to {self._store.folder}: {error}. Make room there, then resume."
        )

    # Waiting

    async def _advance_all(self) -> None:
        for tracked in [tracked for tracked in self._tracked if tracked.due <= self._clock()]:
            try:
                await self._advance(tracked)
            except BatchApiError as error:
                await self._after_failure(tracked, error)
            else:
                if tracked.failing_since:
                    tracked.failing_since, self.notice = None, ""
            tracked.due = max(tracked.due, self._clock() + poll_gap(self._clock() - tracked.since))
        await asyncio.sleep(_TICK * FIRST_POLL_SECONDS)

    async def _advance(self, tracked: _Tracked) -> None:
        batch, api = tracked.batch, tracked.api
        if batch.state == "creating":
            await self._find(tracked)
        elif batch.state != "open":
            self._release(batch)
            await self._finish(tracked)
        if batch.state != "open":
            return
        job = await api.poll(batch.job_id)
        self._note_progress(batch, job)
        if job.has_ended:
            await self._collect(tracked, job)
        elif tracked.needs_cancel:
            try:
                await api.cancel(batch.job_id)
            except BatchApiError as error:
                if error.is_transient:
                    raise
                self.notice = f"A batch of {batch.callee} was not cancelled, so it is waited for: {error}"
            tracked.needs_cancel = False

    async def _find(self, tracked: _Tracked) -> None:
        batch = tracked.batch
        try:
            job = await tracked.api.find(batch.token, batch.handle, batch.requests)
        except Unconfirmed:
            self.notice = (
                f"A batch that may be this run's must end before {batch.callee} is asked the same again"
            )
            return
        if job:
            self._opened(tracked, job)
        elif self._has_had_time(batch, tracked.since) or time.time() - batch.at > _SURELY_LISTED_SECONDS:
            self._release(batch)
            await self._finish(tracked)

    def _has_had_time(self, batch: Batch, since: float) -> bool:
        return self._clock() - since > FIRST_POLL_SECONDS * (_APPEARS_WITHIN + batch.size / _BYTES_A_SECOND)

    def _note_progress(self, batch: Batch, job: Job) -> None:
        if job.state in ("running", "completed"):
            self._refused_since = None
        heard = "open", "collecting" if job.has_ended else job.state, job.answered + job.failed
        if heard != (batch.state, batch.progress, batch.finished):
            _, batch.progress, batch.finished = heard
            self.rows.save(batch, "open")

    async def _after_failure(self, tracked: _Tracked, error: BatchApiError) -> None:
        batch, now = tracked.batch, self._clock()
        self._handler.end_of_results()
        tracked.failing_since = tracked.failing_since or now
        tracked.due = now + min(error.retry_after, _OUTAGE_SECONDS)
        if error.is_transient:
            self._wait_out(error, tracked.failing_since)
        elif not error.is_absent:
            raise RejectedError(f"The batches of {batch.callee} cannot be read: {_sentence(error)}")
        elif self._has_had_time(batch, tracked.failing_since):
            self._stop_unless_given_up(batch, str(error))
            self._release(batch, lost=batch.requests)
            await self._finish(tracked)

    def _stop_unless_given_up(self, batch: Batch, why: str) -> None:
        """Another key finds no batch either, so the user must first have been told."""
        if not (self.is_cancelling and batch.was_missing):
            batch.was_missing = True
            self.rows.save(batch)
            raise RejectedError(
                f"The batch {batch.job_id or batch.token} of {batch.callee} cannot be collected: "
                f"{why.rstrip('.')}. It was submitted to {batch.url}, so resume with that address and the "
                "same key. If it is gone for good, resume with --cancel-batches to give it up."
            )

    # Collecting

    async def _collect(self, tracked: _Tracked, job: Job) -> None:
        batch = tracked.batch
        batch.files = job.files
        self.is_collecting = True
        try:
            lines, replies = await self._download(tracked, job)
            self._handler.end_of_results()
            is_whole = job.state == "completed"
            unread = max(job.answered - replies, batch.requests - lines if is_whole else 0)
            if unread > 0:
                tracked.tries += 1
                if tracked.tries < _TRIES:
                    return
                # A few are bought again. More than that is a fault on the way, which may pass.
                if (is_whole and not lines) or unread > max(_FEW_LINES, batch.requests * _FEW_OF_ALL):
                    why = f"{unread:,} of its {batch.requests:,} results are missing or cannot be read"
                    self._stop_unless_given_up(batch, why)
            counted = job.answered or job.failed or not is_whole
            self._release(
                batch, lost=job.answered - replies if counted else batch.requests, were_run=is_whole
            )
            await self._finish(tracked)
        finally:
            self.is_collecting = False
        if self.is_cancelling:
            return
        if job.error and (job.error.is_full or not (lines or job.error.is_transient)):
            self._refused(batch, job.error)
            return
        self._queue_room *= 2
        self._empty_batches = 0 if lines or is_whole else self._empty_batches + 1
        if self._empty_batches >= _MOST_EMPTY_BATCHES:
            why = _sentence(job.error) if job.error else f"it is {job.state}."
            raise OutageError(f"A second batch of {batch.callee} ended with no reply: {why} {_GO_LIVE}")

    async def _download(self, tracked: _Tracked, job: Job) -> tuple[int, int]:
        """How many of its requests were run, and how many of those have a reply."""
        self._store.flush()
        seen: set[int] = set()
        lines = replies = 0
        async for result in tracked.api.results(job):
            token, _, digits = result.id.rpartition("-")
            is_ours = (
                token == tracked.batch.token and digits.isascii() and digits.isdigit() and len(digits) < 19
            )
            if not (is_ours and result.status) or (number := int(digits)) in seen:
                continue
            seen.add(number)
            lines, replies = lines + 1, replies + (result.status == 200)
            if call := self.rows.request(tracked.batch, number):
                self._handler.take(call, result, tracked.api)
            if lines % _LINES_AT_A_TIME == 0:
                await asyncio.sleep(0)
        return lines, replies

    def _release(self, batch: Batch, lost: int = 0, were_run: bool = False) -> None:
        """Gives up the requests that are still out. So many as `lost` were billed, though not which."""
        for page in self.rows.pages(batch):
            gone = len(page) if were_run else max(min(lost, len(page)), 0)
            for call in page[:gone]:
                self._handler.lose(call, billed=lost > 0)
                lost -= 1
            self.rows.remove(page[gone:])
            for call in page[gone:]:
                self._handler.release(call)

    async def _finish(self, tracked: _Tracked) -> None:
        """Deletes what is at the provider, but only once the replies would survive a loss of power."""
        batch = tracked.batch
        was_sent = batch.state != "filling"
        if batch.state != "collected":
            tracked.tries, tracked.since = 0, self._clock()
            self._store.sync()
            self.rows.save(batch, "collected")
            self._store.sync()
        try:
            if was_sent:
                await tracked.api.remove(batch.token, batch.handle, batch.job_id, batch.files)
        except BatchApiError as error:
            tracked.tries += 1
            if error.is_transient and tracked.tries < _TRIES:
                return
            # The next resume tries again, unless the upload failed and the files cannot even be listed.
            batch.trouble = _sentence(error)
            self.rows.save(batch, "collected" if batch.handle or error.is_transient else "closed")
        else:
            self.rows.save(batch, "closed")
        self._tracked.remove(tracked)


def poll_gap(age: float) -> float:
    return min(max(age / 4, FIRST_POLL_SECONDS), FIRST_POLL_SECONDS * _SLOWEST_POLL)


def _close(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, it fails to write what it no longer needs.
        file.close()


def _sentence(error: Exception) -> str:
    return f"{str(error).rstrip('.')}."
