"""Every request and tool in flight: the deadlines, and the switch that holds new ones back."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from fire_tui.core.errors import DeadlineError, TransientError
from fire_tui.core.protocols import Attempt
from fire_tui.core.types import Reply, Request, ToolCall
from fire_tui.engine.endpoints import Endpoint
from fire_tui.engine.retries import Pending

# A stream that has begun and then says nothing for this long is dead. Before it begins, silence
# may be a queue or hidden reasoning, and only the overall deadline applies.
_STALL_SECONDS = 600.0
# Sooner, one that is silent for this many times the longest reply at its address is taken for lost, if that
# is known from enough replies and few others are as silent. The same call's next attempt gets longer.
_FAR_BEYOND, _LEAST_SILENCE_SECONDS, _TELLING_REPLIES, _NEXT_TIME = 20, 20.0, 20, 8


class StragglerError(DeadlineError):
    """The request has been silent far longer than any other took."""

    tries = 3


class _Watch(Struct, eq=False):
    task: asyncio.Task[object]
    endpoint: Endpoint
    request: Request
    limit: float
    lost_before: int
    heard_at: float
    events: int = 0
    cause: TransientError | None = None  # once it has been ended


class RunningTool(Struct, frozen=True, eq=False):
    model: str
    label: str
    turn: int  # of the reply that made the call
    call: ToolCall
    started: float  # by the loop's clock

    @classmethod
    def of(cls, model: str, label: str, turn: int, call: ToolCall) -> "RunningTool":
        return cls(model, label, turn, call, asyncio.get_running_loop().time())

    def seconds(self) -> float:
        return asyncio.get_running_loop().time() - self.started


class InFlight:
    def __init__(self) -> None:
        self.tools: dict[RunningTool, None] = {}  # in the order in which they began
        self.requests: dict[Attempt, _Watch] = {}
        # Cleared to send nothing new.
        self.may_send = asyncio.Event()
        self.may_send.set()

    async def send(
        self, pending: Pending, endpoint: Endpoint, request: Request, attempt: Attempt, limit: float
    ) -> Reply:
        # One sweep a second over all requests is much cheaper than a timeout for each.
        watch = _Watch(pending.task, endpoint, request, limit, pending.lost, attempt.started)
        self.requests[attempt] = watch
        try:
            return await endpoint.provider.complete(request, attempt)
        except TimeoutError:
            raise DeadlineError("the request timed out") from None
        except asyncio.CancelledError:
            if watch.cause and watch.task.cancelling() == 1:
                raise watch.cause from None
            raise
        finally:
            del self.requests[attempt]
            if watch.cause:
                watch.task.uncancel()

    @contextmanager
    def running(self, tool: RunningTool) -> Iterator[RunningTool]:
        """A run that is stopping waits for it, as for a reply."""
        self.tools[tool] = None
        try:
            yield tool
        finally:
            del self.tools[tool]

    def end_overdue(self, now: float) -> None:
        for attempt, watch in self.requests.items():
            if attempt.events != watch.events:
                watch.events = attempt.events
                watch.heard_at = watch.endpoint.heard_at = now
            if now - attempt.started > watch.limit:
                _end(watch, DeadlineError(f"no whole reply within {watch.limit:g} s (--timeout)"))
            elif attempt.events and now - watch.heard_at > _STALL_SECONDS:
                _end(watch, DeadlineError(f"the reply stalled for {_STALL_SECONDS:g} s"))
        self._end_stragglers(now)

    def _end_stragglers(self, now: float) -> None:
        silent: defaultdict[Endpoint, list[_Watch]] = defaultdict(list)
        for watch in self.requests.values():
            if now - watch.heard_at > _LEAST_SILENCE_SECONDS:
                silent[watch.endpoint].append(watch)
        for endpoint, watches in silent.items():
            if len(endpoint.latencies) >= _TELLING_REPLIES * len(watches):
                usual = max(_LEAST_SILENCE_SECONDS, _FAR_BEYOND * max(endpoint.latencies))
                for watch in watches:
                    if (seconds := now - watch.heard_at) > usual * _NEXT_TIME**watch.lost_before:
                        _end(
                            watch,
                            StragglerError(f"silent for {seconds:.0f} s, far longer than any reply took"),
                        )

    def cancel_at(self, endpoint: Endpoint, cause: TransientError) -> None:
        for watch in self.requests.values():
            if watch.endpoint is endpoint:
                _end(watch, cause)

    def heard_since(self, moment: float) -> bool:
        return any(watch.events and watch.heard_at >= moment for watch in self.requests.values())

    async def until_empty(self) -> None:
        while self.requests or self.tools:
            await asyncio.sleep(0.02)


def _end(watch: _Watch, cause: TransientError) -> None:
    if not watch.cause:
        watch.cause = cause
        watch.task.cancel()
