"""Gets one whole reply from one model, within its limits and through its faults."""

import asyncio
from collections.abc import Mapping, Sequence

from msgspec.structs import replace
from tenacity import AsyncRetrying, retry_if_exception_type

from fire_tui.core.errors import (
    CallError,
    ForbiddenError,
    RejectedError,
    TransientError,
)
from fire_tui.core.plan import ModelSpec
from fire_tui.core.protocols import Attempt, Provider, SendAgain
from fire_tui.core.text import error_kind, one_line
from fire_tui.core.types import Reply, Request, Role, Usage
from fire_tui.engine.budget import Budget, CallRecord, Pricing
from fire_tui.engine.endpoints import Endpoint, Pool
from fire_tui.engine.failures import Failures, to_larger_context
from fire_tui.engine.health import Health, rejection
from fire_tui.engine.in_flight import InFlight
from fire_tui.engine.prompt_cache import PromptCache
from fire_tui.engine.rate_limit import RateLimiter, TokenForecast
from fire_tui.engine.reply_checks import ReplyChecks
from fire_tui.engine.retries import OtherItems, Pending
from fire_tui.providers.caching import caching_of
from fire_tui.providers.hosts import find_host

# Workers beyond the ceiling keep every slot busy while others wait to try again.
_SPARE_WORKERS = 128
KEPT_ERRORS = 20
_MOST_ERROR_GROUPS = 30


class Counts:
    """What a model has done since the run was started or resumed, for the front ends."""

    def __init__(self) -> None:
        self.requests = 0
        self.output_tokens = 0
        # By kind of error, the latest last: its latest words, its count and its time.
        self.errors: dict[str, tuple[str, int, float]] = {}

    def add_error(self, error: Exception, now: float) -> None:
        words = one_line(str(error), 200)
        kind = error_kind(words)
        _, count, _ = self.errors.pop(kind, ("", 0, 0.0))
        self.errors[kind] = words, count + 1, now
        if len(self.errors) > _MOST_ERROR_GROUPS:
            del self.errors[next(iter(self.errors))]


class Client:
    """An attempt takes a slot, then its part of the budget, then its turn under the rate limit. Each has a
    method below that takes it, calls the next, and gives it back."""

    def __init__(
        self,
        role: Role,
        spec: ModelSpec,
        providers: Sequence[Provider],
        limiter: RateLimiter,
        in_flight: InFlight,
        budget: Budget,
        checks: ReplyChecks,
        has_replied: bool,
        others: OtherItems,
    ) -> None:
        self.role: Role = role
        self.spec = spec
        self.limiter = limiter
        self.checks = checks
        self.has_replied = has_replied
        self.pool = Pool(providers, spec.concurrency, _usual_limit(spec))
        self.health = Health(role, spec, self.pool, limiter, in_flight, checks.identity)
        self.counts = Counts()
        self.others = others
        self._budget = budget
        self.pricing = Pricing(spec)
        self._in_flight = in_flight
        self._forecast = TokenForecast(spec.sampling.max_tokens)
        self._cache = PromptCache(caching_of(spec), has_replicas=len(providers) > 1)
        self._loop = asyncio.get_running_loop()
        self._clock = self._loop.time
        self._calls = 0
        self._failures = Failures(spec, self.pool, limiter, others, lambda: self.has_replied)
        self.is_lost = False
        # Those that have a slot, and wait for the budget or for their turn.
        self._about_to_send: set[asyncio.Task[object]] = set()

    @property
    def workers(self) -> int:
        return self.pool.ceiling + _SPARE_WORKERS

    @property
    def slots(self) -> int:
        """How many requests it may now have in flight."""
        return max(min(self.pool.ceiling, sum(endpoint.limit for endpoint in self.pool.endpoints)), 1)

    @property
    def notice(self) -> str:
        return self.health.notice

    @property
    def sent(self) -> Mapping[str, object] | None:
        """The settings in its requests. None until a reply has shown which of them the server takes."""
        return endpoint.provider.sent if (endpoint := self.pool.most_used).latencies else None

    @property
    def is_waiting(self) -> bool:
        """Whether replies are to come that no worker waits for, as in a batch."""
        return False

    @property
    def is_submitting(self) -> bool:
        """Whether it is buying such replies at this moment."""
        return False

    async def check(self) -> None:
        """Returns once it can be asked. Nothing is spent."""
        await self.health.check()

    async def work(self) -> None:
        """Runs beside the workers until it is cancelled, or raises when the model is lost."""
        await asyncio.Future()

    def end_work(self) -> None:
        """Called when all workers have ended, before the run is saved."""

    async def call(self, request: Request, label: str, record: CallRecord) -> Reply:
        """The reply, stored already. Raises `CallError` when this prompt is given up, and `RejectedError`
        when all are."""
        self._calls += 1
        self.others.open += 1
        pending, task = Pending(request, label, record, self._calls), asyncio.current_task(self._loop)
        assert task
        pending.task = task
        cache_use = self._cache.use_for(request, label)
        try:
            if cache_use:
                pending.cache_use = cache_use
                await cache_use.wait_for_leader()
            return await self._in_slot(pending)
        except TransientError as error:
            return await self._retry(pending, error)
        finally:
            if cache_use:
                cache_use.stop_leading()
            self.others.open -= 1

    async def _retry(self, pending: Pending, first_error: TransientError) -> Reply:
        """Most calls never get here, and so do not pay for tenacity."""
        retry = retry_if_exception_type(TransientError)
        try:
            async for trial in AsyncRetrying(
                retry=retry, stop=pending.is_given_up, wait=pending.wait, reraise=True
            ):
                with trial:
                    if trial.retry_state.attempt_number == 1:
                        raise first_error
                    return await self._in_slot(pending)
        except TransientError as error:
            raise CallError(f"{error} ({len(pending.errors)} attempts)") from None
        raise AssertionError("tenacity ends by raising")

    def set_limits(self, concurrency: int, rpm: float | None) -> None:
        self.spec = replace(self.spec, concurrency=concurrency, rpm=rpm)
        self.pool.set_ceiling(concurrency)
        self.limiter.set_ceiling(replace(self.limiter.ceiling, requests=rpm))

    def give_up(self) -> None:
        """Cancels calls that are not in flight: what they set aside would hold up the other models."""
        self.is_lost = True
        for task in self._about_to_send:
            task.cancel()

    async def close(self) -> None:
        for endpoint in self.pool.endpoints:
            await endpoint.provider.close()

    async def _in_slot(self, pending: Pending) -> Reply:
        while True:
            home = pending.cache_use.home if pending.cache_use else None
            endpoint = await self.pool.acquire(pending.was_rate_limited, pending.beyond_context, home)
            try:
                if self.is_lost:
                    raise asyncio.CancelledError
                self._about_to_send.add(pending.task)
                return await self._within_budget(pending, endpoint)
            except SendAgain as again:
                endpoint.answered(pending.at_address)
                pending.request = again.request
            finally:
                self._about_to_send.discard(pending.task)
                self.pool.release(endpoint)

    async def _within_budget(self, pending: Pending, endpoint: Endpoint) -> Reply:
        """Nothing is awaited between a reply's arrival and its storing, so no cancellation can lose it."""
        request, record, pricing = pending.request, pending.record, self.pricing
        attempt = Attempt(pending.label, accepted=endpoint.accepted)
        attempt.turn = record.slot[2]
        most = await self._budget.set_aside(pricing, request, endpoint.provider)
        try:
            reply = await self._in_turn(pending, endpoint, attempt, most)
            return record.answered(reply, pricing.cost(request, reply), most)
        except BaseException as error:
            if attempt.waste:
                cause = one_line(str(error), 200) or "the run was stopped"
                waste = replace(attempt.waste, seconds=self._seconds(attempt), retries=(cause,))
                continues = isinstance(error, SendAgain) and error.continues
                record.wasted(waste, pricing.cost(request, waste), most, continues=continues)
            else:
                record.unbilled()
            raise
        finally:
            self._budget.give_back(most)

    async def _in_turn(
        self, pending: Pending, endpoint: Endpoint, attempt: Attempt, most_cost: float
    ) -> Reply:
        model, request, used = self.spec.model, pending.request, Usage()
        while True:
            pending.at_account, expected = await self.limiter.admit(
                model, self._forecast, request, pending.was_rate_limited
            )
            if self._in_flight.may_send.is_set():
                break
            self.limiter.ended(pending.at_account)
            await self._in_flight.may_send.wait()
        try:
            reply = await self._send(pending, endpoint, attempt, most_cost)
            used = self._forecast.learn(request, reply)
            self.counts.output_tokens += used.output
            return reply
        finally:
            self.limiter.ended(pending.at_account)
            if expected:
                self.limiter.correct(model, expected, self._forecast.wasted(request, attempt) or used)
            if attempt.quota:
                self.limiter.announced(model, attempt.quota)

    async def _send(self, pending: Pending, endpoint: Endpoint, attempt: Attempt, most_cost: float) -> Reply:
        self._about_to_send.discard(pending.task)
        self.others.sending(pending)
        self.counts.requests += 1
        if most_cost:
            pending.record.submitted(most_cost)
        attempt.started = self._clock()
        # An item that others have passed says nothing of the server by failing again.
        pending.at_address = endpoint.sending(attempt.started, counts=not self.others.have_passed(pending))
        cache_use, server = pending.cache_use, endpoint.provider.url
        request = cache_use.sending(pending.request, endpoint, attempt) if cache_use else pending.request
        try:
            reply = await self._in_flight.send(pending, endpoint, request, attempt, self.spec.timeout)
            reply = self.checks.accept(request, reply, attempt, first_try=not pending.errors, server=server)
        except (CallError, ForbiddenError) as error:
            if cache_use:
                cache_use.failed(endpoint, attempt, self.pool.endpoints)
            self.counts.add_error(error, self._clock())
            raise self._failures.learn(error, endpoint, pending, attempt) from None
        except RejectedError as error:
            raise rejection(self.spec, error) from None
        if reply.finish == "length" and self._is_cut_by_context(reply, endpoint):
            attempt.waste = reply
            raise to_larger_context(pending, endpoint)
        if cache_use:
            cache_use.answered(endpoint, reply)
        seconds = self._seconds(attempt)
        endpoint.answered(pending.at_address)
        endpoint.latencies.append(seconds)
        self.has_replied = True
        self.limiter.finder.replied()
        self.others.answered(pending, seconds)
        return replace(reply, seconds=seconds, retries=pending.errors[-KEPT_ERRORS:])

    def _seconds(self, attempt: Attempt) -> float:
        # Much quicker than `round` with a number of digits.
        return round((self._clock() - attempt.started) * 1000) / 1000

    def _is_cut_by_context(self, reply: Reply, endpoint: Endpoint) -> bool:
        """Whether another replica would have let it go on."""
        limit = self.spec.sampling.max_tokens
        at_its_limit = limit and reply.usage and reply.usage.output >= limit
        return not at_its_limit and self.pool.has_larger_context(endpoint)


def _usual_limit(spec: ModelSpec) -> int:
    """Requests at a time for each address, where the user sets no ceiling and the server reports no queue."""
    host = find_host(spec.provider)
    return 64 if host and host.self_hosted else 128
