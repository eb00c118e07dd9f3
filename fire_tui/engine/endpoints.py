"""A model's addresses: whether each is up, how many requests it may hold, and who goes next."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence

from fire_tui.core.errors import RateLimitError, TransientError, UnreachableError
from fire_tui.core.protocols import Provider, ServerLoad
from fire_tui.engine.retries import ITEMS_FOR_OUTAGE, FailureLog

# A wrong key or an empty balance costs this many requests, not a flood.
_FIRST_REQUESTS = 4


class Endpoint:
    """It starts cautious, opens once a request is accepted, and while down takes one trial at a time."""

    def __init__(self, provider: Provider, limit: int, on_room: Callable[[], None]) -> None:
        self.provider = provider
        self.limit = limit
        self.in_flight = 0
        self.answers = 0
        self.context = 0  # in tokens; 0 where it does not say
        self.latencies: deque[float] = deque(maxlen=500)
        self.load: ServerLoad | None = None
        # Its last sign of life, or when it was given work after standing idle.
        self.heard_at = 0.0
        # Since when nothing has worked, on the loop's clock; None while it is up.
        self.down_since: float | None = None
        self.last_error = ""
        # A refusal comes within about one round trip. Silence for longer means that work has begun.
        self.refusal_seconds = 0.25
        self._on_room = on_room
        self._loop = asyncio.get_running_loop()
        # Requests that may still begin before it has proved itself; None once it has.
        self._allowance: int | None = _FIRST_REQUESTS
        self._silence: asyncio.TimerHandle | None = None
        self._out_until: float | None = None
        self._failures = FailureLog()

    @property
    def has_room(self) -> bool:
        return self._allowance != 0 and self.in_flight < self.limit

    @property
    def is_out(self) -> bool:
        """Down, with no trial under way."""
        return self._out_until is not None

    @property
    def due_for_trial(self) -> bool:
        return self._out_until is not None and self._loop.time() >= self._out_until

    def take(self) -> None:
        self.in_flight += 1
        if self._allowance:
            self._allowance -= 1

    def sending(self, now: float, *, counts: bool) -> int:
        """The request's number, for `answered` and `failed`; 0 where its failure would not count."""
        if self.in_flight == 1 or not self.heard_at:
            self.heard_at = now
        if self._allowance is not None and self._silence is None and not self.is_out:
            self._silence = self._loop.call_later(self.refusal_seconds, self._open)
        return self._failures.sending() if counts else 0

    def accepted(self) -> None:
        # A server that is down may still answer 200, and then fail inside the reply.
        if self._allowance is not None and self.down_since is None:
            self._open()

    def answered(self, number: int) -> None:
        """It gave a reply, or an error that only a working server gives."""
        self.answers += 1
        self.heard_at = self._loop.time()
        self._failures.answered(number, ends_outage=self.down_since is not None)
        self.down_since = None
        if self._allowance is not None:
            self._open()

    def failed(self, error: TransientError, number: int, call: int, others_up: bool) -> bool:
        """Whether it is down, in which case the failure does not count against the item."""
        # Only an answer ends an outage, whose errors may change while a server restarts.
        down = self.down_since is not None or isinstance(error, UnreachableError)
        if not down and isinstance(error, RateLimitError):
            self.heard_at = self._loop.time()
            self.accepted()
            if number:
                self._failures.refused(number, call)
        elif not down and number:
            down = self._failures.is_outage(number, call, 1 if others_up else ITEMS_FOR_OUTAGE)
        if down:
            self.take_out(error)
        return down

    def take_out(self, error: TransientError) -> None:
        now = self._loop.time()
        self.last_error = str(error)
        self.down_since = self.down_since or now
        self._set_allowance(0)
        self._out_until = now + (error.retry_after or 0.0)

    def allow_trial(self) -> None:
        if self.is_out:
            self._set_allowance(1)

    def _open(self) -> None:
        self._set_allowance(None)

    def _set_allowance(self, allowance: int | None) -> None:
        self._allowance = allowance
        self._out_until = None
        if self._silence:
            self._silence.cancel()
            self._silence = None
        self._on_room()


# The ceiling is reached gradually. Replies to a burst come back as a burst, and would wait
# unsaved behind each other; providers also answer a steep start with 429.
_RAMP_STEP_SECONDS = 0.004
_RAMP_MOST_STEPS = 250

# Each waits for its turn, and needs a context larger than so many tokens.
_Line = deque[tuple[asyncio.Future[Endpoint], int]]


class Pool:
    def __init__(self, providers: Sequence[Provider], ceiling: int | None, usual_limit: int) -> None:
        self.endpoints = [Endpoint(provider, ceiling or usual_limit, self._admit) for provider in providers]
        self.ceiling = ceiling or usual_limit * len(providers)
        self.in_flight = 0
        self._loop = asyncio.get_running_loop()
        self._waiters: _Line = deque()
        # Those that wait for one address. They go first, so that it takes on no more than it can finish.
        self._lines: dict[Endpoint, _Line] = {}
        self._ramp = 1
        self._ramp_is_rising = False

    async def acquire(self, first: bool, beyond_context: int, home: Endpoint | None = None) -> Endpoint:
        """One whose context is larger than `beyond_context`, or else `home`, while any such is up."""
        turn: asyncio.Future[Endpoint] = self._loop.create_future()
        line = self._lines.setdefault(home, deque()) if home and not beyond_context else self._waiters
        line.insert(0 if first else len(line), (turn, beyond_context))
        self._admit()
        try:
            return await turn
        except asyncio.CancelledError:
            if turn.done() and not turn.cancelled():
                self.release(turn.result())
            raise

    def release(self, endpoint: Endpoint) -> None:
        endpoint.in_flight -= 1
        self.in_flight -= 1
        self._admit()

    @property
    def has_waiters(self) -> bool:
        return bool(self._waiters or self._lines)

    def set_ceiling(self, ceiling: int) -> None:
        self.ceiling = ceiling
        for endpoint in self.endpoints:
            # One that reports its queue finds its own limit.
            self.set_limit(endpoint, min(endpoint.limit, ceiling) if endpoint.load else ceiling)

    def set_limit(self, endpoint: Endpoint, limit: int) -> None:
        endpoint.limit = limit
        self._admit()

    @property
    def most_used(self) -> Endpoint:
        return max(self.endpoints, key=lambda endpoint: endpoint.answers)

    def others_up(self, endpoint: Endpoint) -> bool:
        return any(other is not endpoint and other.down_since is None for other in self.endpoints)

    def has_larger_context(self, endpoint: Endpoint) -> bool:
        return bool(endpoint.context and self._larger_than(endpoint.context))

    def _larger_than(self, context: int) -> list[Endpoint]:
        return [each for each in self.endpoints if each.context > context and each.down_since is None]

    def _admit(self) -> None:
        while self.in_flight < self.ceiling:
            best = self._home_with_room() if self._lines else None
            line = self._lines[best] if best else self._waiters
            if not line:
                return
            turn, beyond_context = line[0]
            if best is None:
                for endpoint in (beyond_context and self._larger_than(beyond_context)) or self.endpoints:
                    if endpoint.has_room and (best is None or endpoint.in_flight < best.in_flight):
                        best = endpoint
            if best is None:
                return
            if self.in_flight >= self._ramp:
                self._raise_ramp_soon()
                return
            line.popleft()
            if not line and line is not self._waiters:
                del self._lines[best]
            if not turn.done():
                best.take()
                self.in_flight += 1
                turn.set_result(best)

    def _home_with_room(self) -> Endpoint | None:
        best = None
        for home in list(self._lines):
            if home.down_since is not None:
                self._waiters.extendleft(reversed(self._lines.pop(home)))
            elif home.has_room and (best is None or home.in_flight < best.in_flight):
                best = home
        return best

    def _raise_ramp_soon(self) -> None:
        if not self._ramp_is_rising:
            self._ramp_is_rising = True
            self._loop.call_later(_RAMP_STEP_SECONDS, self._raise_ramp, self._loop.time())

    def _raise_ramp(self, since: float) -> None:
        """By the clock, since thousands of streams make every timer late."""
        self._ramp_is_rising = False
        steps = max(int((self._loop.time() - since) / _RAMP_STEP_SECONDS), 1)
        self._ramp += 1 + steps * (self.ceiling // _RAMP_MOST_STEPS)
        self._admit()


FIRST_LIMIT = 32
MOST_LIMIT = 1024
_LEAST_LIMIT = 4


def next_limit(limit: int, in_flight: int, load: ServerLoad, waiting_before: int) -> int:
    """How many requests the server may hold from us. A short queue is wanted, so that no slot idles."""
    wanted = max(2, load.running // 8)
    # Requests also wait briefly for their prompts to be read, so only a queue seen twice counts.
    surplus = min(load.waiting, waiting_before) - wanted
    if surplus > wanted:
        return max(_LEAST_LIMIT, min(limit, in_flight - surplus))
    if in_flight >= limit and load.waiting < wanted:
        return limit * 2 if load.waiting == waiting_before == 0 else limit + wanted - load.waiting
    return limit
