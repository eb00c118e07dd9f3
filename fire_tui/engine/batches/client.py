"""A client that puts its requests in batches, and treats their results as a live client treats replies."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.errors import (
    CallError,
    ForbiddenError,
    InputError,
    OtherModelError,
    RejectedError,
    TooLongError,
    TransientError,
    UnusableError,
)
from fire_tui.core.plan import BATCH_TIER
from fire_tui.core.protocols import Attempt, SendAgain
from fire_tui.core.text import one_line
from fire_tui.core.types import Message, Reply, Request, Tool, ToolCall
from fire_tui.engine.batches.jobs import Jobs
from fire_tui.engine.budget import CallRecord, most_input_tokens
from fire_tui.engine.client import KEPT_ERRORS, Client
from fire_tui.engine.failures import FIRST_PROMPTS, BlockedError
from fire_tui.engine.health import rejection
from fire_tui.engine.prompt_cache import Mark, marked
from fire_tui.engine.retries import Pending
from fire_tui.providers.batches import batch_api
from fire_tui.providers.batches.api import BatchApi, BatchApiError, Result
from fire_tui.providers.dialect import ErrorInReply
from fire_tui.providers.http import Sent
from fire_tui.stats.cost import cost_of
from fire_tui.store.batches import RequestOutline, Submitted
from fire_tui.store.calls import ReplyKey
from fire_tui.store.writer import RunWriter

# So many replies are bought live before a batch is, at a run's start and at each resume. They show a wrong
# setting at once, and let our own defaults give way as they do in a live run.
LIVE_FIRST, _LIVE_AGAIN = 3, 1
_MOST_IN_DOUBT = 32
_NO_REQUEST, _NO_REPLY = Request(()), Reply("")

_Which = tuple[ReplyKey, int, int]  # a result's key, and the call's turn and sample


class InBatch(BaseException):
    """The reply will come with a batch. Like a cancellation, it passes a solver's and a scorer's `except`."""


class _Retry(Pending):
    """A call that a batch did not answer, until its result is run again and brings the request."""

    # An error, which is read beside its request.
    refusal: tuple[int, bytes, RequestOutline, BatchApi] | None = None
    failure = ""  # why it is given up
    goes_live = False


class BatchClient(Client):
    def __init__(self, *arguments: Any, store: RunWriter) -> None:
        super().__init__(*arguments)
        self._store = store
        self._apis: dict[tuple[str, bool], BatchApi] = {}
        # Under --no-batch it only collects what is out already.
        self._submits = store.plan.batch
        self._is_asked_live = self._has_noted = False
        self._trials_left, self._on_trial = _LIVE_AGAIN if self.has_replied else LIVE_FIRST, 0
        self._trial_ended = asyncio.Event()
        self._served_live = ""
        self._again: dict[_Which, _Retry] = {}
        self._refusals: dict[bytes, bytes] = {}  # so that thousands of one error take the room of one
        self._same_errors: Counter[str] | None = Counter()  # None once a batch has given a reply
        self._in_doubt: list[Callable[[], None]] = []
        self._held, self._holders = 0.0, 0
        # The pipeline sets these. It is told as each request goes out, and when it is no longer out.
        self.on_noted: Callable[[ReplyKey], None] = lambda _: None
        self.on_back: Callable[[ReplyKey], None] = lambda _: None
        self.is_complete: Callable[[], bool] = lambda: True
        self.requests_left: Callable[[], int] = lambda: 0
        self.jobs = Jobs(store, self.role, self.spec, self, self._in_flight.may_send)

    def take_over(self) -> None:
        """Of the requests that an earlier process left out."""
        for batch in self.jobs.batches:
            for page in self.jobs.rows.pages(batch):
                for call in page:
                    self._budget.hold(call.most_cost)
                    self._count_out(call)

    def api_at(self, url: str, for_tools: bool) -> BatchApi:
        """At the first address, if the model no longer has this one."""
        if not (api := self._apis.get((url, for_tools))):
            providers = [endpoint.provider for endpoint in self.pool.endpoints]
            provider = next((each for each in providers if each.url == url), providers[0])
            api = self._apis[url, for_tools] = batch_api(provider, for_tools=for_tools)
        return api

    # What the workers and the run see

    @property
    def sent(self) -> Mapping[str, object] | None:
        """Some models answer nothing live."""
        return self.api_at("", False).provider.sent if self._has_noted else super().sent

    @property
    def is_waiting(self) -> bool:
        return self.jobs.is_busy and not self.is_lost

    @property
    def is_submitting(self) -> bool:
        return self.jobs.is_creating

    @property
    def notice(self) -> str:
        live = f"{self.spec.name} is asked live, since its server has no batch API" * self._is_asked_live
        return super().notice or self.jobs.notice or live

    async def check(self) -> None:
        await super().check()
        try:
            if self._submits and not self.jobs.is_busy:
                await self.api_at("", False).check()
        except BatchApiError as error:
            if error.is_absent and self.role != "model" and not self._store.plan.scored_from:
                self._submits, self._is_asked_live = False, True
            elif error.is_absent:
                raise InputError(
                    f"{self.spec.name} has no batch API at its address ({error}). "
                    "Leave out --batch, or resume with --no-batch."
                ) from None
            elif error.status in (401, 403):
                raise rejection(self.spec, error) from None

    async def work(self) -> None:
        await self.jobs.work(self.is_complete)

    def give_up(self) -> None:
        """Its batches go on and will be billed, so what they set aside is gone for the other models."""
        super().give_up()
        self.jobs.discard_unsent()
        self._budget.charged += self._held
        for _ in range(self._holders):
            self._budget.give_back(self._held / self._holders)
        self._held, self._holders = 0.0, 0

    def end_work(self) -> None:
        self.jobs.discard_unsent()

    # Asking

    async def call(self, request: Request, label: str, record: CallRecord) -> Reply:
        which = (record.key, *record.slot[2:])
        if again := self._again.get(which):
            request, record = replace(request, resend=again.request.resend), again.record
            if reply := await self._settle(which, again, request):
                return reply
            request = replace(request, resend=again.request.resend)
        if not self._submits or (again and again.goes_live):
            return await self._live(which, request, label, record)
        if reply := await self._trial(which, request, label, record):
            return reply
        provider = self.api_at("", False).provider
        for_tools = provider.for_request(request) is not provider
        api = self.api_at("", for_tools)
        cache_use = self._cache.takes_marks and self._cache.use_for(request, label)
        marks = await cache_use.marks_in_batch(self.pool.endpoints[0]) if cache_use else ()
        body, sent = api.provider.whole_body(marked(request, marks) if marks else request)
        if len(body) > api.most_line_bytes:
            return await self._live(which, request, label, record)
        if self._budget.limit and self.pricing.is_paid and not (self._holders or self._budget.holds_back):
            self._require_few_batches(self.pricing.most_cost(request, provider, in_batch=True))
        most = await self._budget.set_aside(self.pricing, request, provider, in_batch=True)
        try:
            if self.is_lost:
                raise asyncio.CancelledError
            call = Submitted(
                self._store.new_call_id(), *which, record.digest, most, _outline_of(request, sent, marks)
            )
            await self.jobs.add(api.addressed(body, self._served_live), call, for_tools)
        except BaseException:
            self._budget.give_back(most)
            raise
        self._has_noted = True
        self._count_out(call)
        raise InBatch

    def _require_few_batches(self, most: float) -> None:
        spent = next(
            each for each in self._store.spending() if (each.role, each.model) == (self.role, self.spec.name)
        )
        if self.spec.price and (counted := spent.replies - spent.uncounted):
            usual = cost_of(spent.usage, self.spec.price.in_batch) / counted
            self._budget.require_few_batches(self.spec.name, self.requests_left(), most, usual)

    async def _live(self, which: _Which, request: Request, label: str, record: CallRecord) -> Reply:
        self._again.pop(which, None)
        return await super().call(request, label, record)

    async def _trial(self, which: _Which, request: Request, label: str, record: CallRecord) -> Reply | None:
        """Waits until enough have been answered live, unless this is to be one of them."""
        while self._trials_left and self._on_trial >= self._trials_left:
            self._trial_ended.clear()
            await self._trial_ended.wait()
        if not self._trials_left:
            return None
        self._on_trial += 1
        try:
            reply = await self._live(which, request, label, record)
            self._served_live = reply.served_model or self._served_live
            self._trials_left -= bool(self._trials_left) and not reply.was_turned_away
            return reply
        except CallError as error:
            if isinstance(error, TooLongError) or not self.api_at("", False).may_take_batches(error):
                raise
            self._trials_left = 0
            return None
        finally:
            self._on_trial -= 1
            self._trial_ended.set()

    async def _settle(self, which: _Which, again: _Retry, request: Request) -> Reply | None:
        """Gives or raises what the last batch's error comes to. None is to ask again."""
        if again.refusal:
            # An error may stop the run, and the replies beside it are to be stored first.
            await self.jobs.until_collected()
            (status, body, outline, api), again.refusal = again.refusal, None
            try:
                reply = api.provider.read_error(status, body, _sent(outline), marked(request, outline.marks))
            except SendAgain as resend:
                again.request = replace(_NO_REQUEST, resend=resend.request.resend)
            except (CallError, RejectedError) as error:
                if stopping := self._after_error(again, error):
                    raise stopping from None
            else:
                del self._again[which]
                return again.record.answered(reply, self.pricing.cost(request, reply), 0.0)
        if again.failure:
            del self._again[which]
            raise CallError(again.failure)
        return None

    def _after_error(self, again: _Retry, error: CallError | RejectedError) -> RejectedError | None:
        """Returns what stops the run, if anything."""
        self.counts.add_error(error, self._clock())
        if isinstance(error, ForbiddenError):
            error = BlockedError(str(error))
        if isinstance(error, RejectedError):
            return rejection(self.spec, error)
        if isinstance(error, TransientError):
            error.retry_after = None  # The next batch is late enough.
            again.failed(error, tries=error.tries)
            if again.is_out_of_tries:
                again.failure = f"{error} ({len(again.errors)} attempts)"
            return None
        again.failure = str(error)
        if self._same_errors is not None and not isinstance(error, TooLongError):
            self._same_errors[again.failure] += 1
            if self._same_errors[again.failure] == FIRST_PROMPTS:
                return rejection(self.spec, error)
        return None

    # What `Jobs` tells

    def take(self, call: Submitted, result: Result, api: BatchApi) -> None:
        outline, body, attempt = call.outline, jsonio.encode(result.body), Attempt()
        again = self._again.get((call.key, call.turn, call.sample))
        record, request = self._record(call), _as_request(outline)
        self.counts.requests += 1
        try:
            if result.status != 200:
                raise ErrorInReply(body)
            reply = _from_batch(api.provider.read_whole(body, _sent(outline), request, attempt))
            reply = replace(reply, served_model=self.checks.identity.as_named_live(reply.served_model))
            first_try = not (again and again.errors)
            reply = self.checks.accept(request, reply, attempt, first_try=first_try, server=api.provider.url)
        except ErrorInReply as error:
            words = self._refusals.setdefault(error.body, error.body)
            self._ask_again(call).refusal = result.status, words, outline, api
            self._unanswered(call, attempt.waste, "an error inside the reply")
        except SendAgain as rest:
            # A kill would part the pieces of one reply, and a batch leaves a day for that.
            again = self._ask_again(call)
            again.request, again.goes_live = replace(_NO_REQUEST, resend=rest.request.resend), True
            self._unanswered(call, attempt.waste, str(rest), continues=rest.continues)
        except OtherModelError as error:
            # If the run stops for these, they stay at the provider, where --same-model can take them.
            self._in_doubt.append(partial(self._failed, call, attempt.waste, error))
            if len(self._in_doubt) > _MOST_IN_DOUBT:
                self.end_of_results()
        except CallError as error:
            self._failed(call, attempt.waste, error)
        except RejectedError as error:
            if not self.jobs.is_cancelling:
                raise rejection(self.spec, error) from None
            self._unanswered(call, attempt.waste, str(error))
        else:
            if again := self._again.pop((call.key, call.turn, call.sample), None):
                reply = replace(reply, retries=again.errors[-KEPT_ERRORS:])
            record.answered(reply, self.pricing.cost(request, reply, outline.most_input), call.most_cost)
            self.counts.output_tokens += reply.usage.output if reply.usage else 0
            self.has_replied, self._same_errors = True, None
            self._count_back(call)

    def lose(self, call: Submitted, *, billed: bool) -> None:
        error = UnusableError("the batch ended, and its results lack this request")
        self._failed(call, _NO_REPLY if billed else None, error)

    def release(self, call: Submitted) -> None:
        self._count_back(call)

    def end_of_results(self) -> None:
        in_doubt, self._in_doubt = self._in_doubt, []
        for give_up in in_doubt:
            give_up()
        self._refusals.clear()

    def _failed(self, call: Submitted, waste: Reply | None, error: CallError) -> None:
        self._after_error(self._ask_again(call), error)
        self._unanswered(call, waste, str(error))

    def _unanswered(self, call: Submitted, waste: Reply | None, why: str, *, continues: bool = False) -> None:
        record = self._record(call)
        if waste:
            waste = replace(_from_batch(waste), retries=(one_line(why, 200),))
            cost = self.pricing.cost(_NO_REQUEST, waste, call.outline.most_input)
            record.wasted(waste, cost, call.most_cost, continues=continues)
        else:
            record.unbilled()
        self._count_back(call)

    def _record(self, call: Submitted) -> CallRecord:
        again = self._again.get((call.key, call.turn, call.sample))
        slot = self.role, self.spec.name, call.turn, call.sample
        record = (
            again.record
            if again
            else CallRecord(self._store, self._budget, call.key, slot, call.request_hash)
        )
        record.was_submitted(call.id)
        return record

    def _ask_again(self, call: Submitted) -> _Retry:
        which = call.key, call.turn, call.sample
        if which not in self._again:
            self._again[which] = _Retry(_NO_REQUEST, "", self._record(call), call.id)
        return self._again[which]

    def _count_out(self, call: Submitted) -> None:
        self._held, self._holders = self._held + call.most_cost, self._holders + bool(call.most_cost)
        self.on_noted(call.key)

    def _count_back(self, call: Submitted) -> None:
        self._held, self._holders = self._held - call.most_cost, self._holders - bool(call.most_cost)
        self._budget.give_back(call.most_cost)
        self.on_back(call.key)


def _outline_of(request: Request, sent: Sent, marks: tuple[Mark, ...]) -> RequestOutline:
    messages, tools = request.messages, tuple(tool.name for tool in request.tools)
    has_called = any(message.tool_calls for message in messages)
    most_input = most_input_tokens(messages, request.tools)
    return RequestOutline("", most_input, *sent, len(messages), tools, request.goes_on, has_called, marks)


def _sent(outline: RequestOutline) -> Sent:
    return Sent(outline.prompt_bytes, outline.limit, outline.revision)


def _as_request(outline: RequestOutline) -> Request:
    """The request without its words, which are not stored."""
    tools = tuple(Tool(name, "", {}) for name in outline.tools)
    message = Message("assistant", "", (ToolCall(""),) * outline.has_called)
    return Request((message,) * outline.messages, tools=tools, goes_on=outline.goes_on)


def _from_batch(reply: Reply) -> Reply:
    """Its tier is what prices it, now and when the user corrects a price."""
    return replace(reply, usage=reply.usage and replace(reply.usage, service_tier=BATCH_TIER))
