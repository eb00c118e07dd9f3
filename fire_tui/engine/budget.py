"""What calls cost: each is stored with its charge, and is sent only if the budget covers its worst case."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core.errors import BudgetError
from fire_tui.core.plan import BATCH_TIER, ModelSpec, Price
from fire_tui.core.protocols import Provider
from fire_tui.core.types import Message, Reply, Request, Role, Tool
from fire_tui.engine.rate_limit import prompt_bytes
from fire_tui.providers.hosts import find_host
from fire_tui.stats.cost import FREE, NO_LIMIT_TOKENS, Spend, cost_of, dearest, dollars, rates_for, total_cost
from fire_tui.store.calls import Call, CallState, ReplyKey
from fire_tui.store.writer import RunWriter

# What a chat template adds to each message.
_TEMPLATE_TOKENS = 16
# What it adds to each tool and to each call, and its instructions on how to call one.
_TOOL_TOKENS, _TOOL_INSTRUCTION_TOKENS = 48, 1024
# Of a stated cost, what is over this many times the list price is taken for a fee on each request.
_MOST_MARKUP = 20.0
_MOST_BATCHES_IN_A_ROW = 30
# Until a reply has shown how a server counts, it may be adding a prompt of its own that is this long.
_HIDDEN_PROMPT_TOKENS = 128_000
_NOTHING_YET = Reply("")


def most_input_tokens(messages: Sequence[Message], tools: Sequence[Tool] = ()) -> int:
    """No token is shorter than a byte."""
    most = prompt_bytes(messages, tools) + _TEMPLATE_TOKENS * (len(messages) + 1)
    if tools:
        calls = sum(len(message.tool_calls) for message in messages)
        most += _TOOL_INSTRUCTION_TOKENS + _TOOL_TOKENS * (len(tools) + calls)
    return most


class Extras(Struct, frozen=True):
    """What a server has been seen to bill beyond the plain worst case. A resume must allow for it too."""

    added_input: int
    longest_output: int
    service_tiers: frozenset[str]
    markup: float
    fee: float


class Pricing:
    """What a request to one model could cost, and what a reply did."""

    def __init__(self, spec: ModelSpec) -> None:
        self._price = spec.price
        self.is_paid = spec.price not in (None, FREE)
        self.has_seen_usage = False
        self._takes_stated = spec.price is None or spec.price.listed
        # A gateway also says 0 of a model whose price it does not know.
        self._zero_is_free = bool((host := find_host(spec.provider)) and host.states_cost)
        # Some servers add a prompt of their own, or count reasoning outside the limit.
        self._added_input = self._longest_output = 0
        # A prompt that it adds to every request is no longer than the shortest that it has counted.
        self._shortest_input = 0
        self.sent_unseen = 0  # requests that may be in flight from before it `has_seen_usage`
        # And some bill above the list: in a tier that the account chose, at a dearer host, or with a fee.
        self._service_tiers: set[str] = set()
        self._markup, self._fee = 1.0, 0.0
        self._thresholds = sorted({each.above for each in spec.price.special} if spec.price else ())
        self._ceilings: dict[tuple[int, bool], Price] = {}  # by the thresholds passed, and by `in_batch`

    @property
    def extras(self) -> Extras:
        tiers = frozenset(self._service_tiers)
        return Extras(self._added_input, self._longest_output, tiers, self._markup, self._fee)

    def allow_for(self, seen: Extras) -> None:
        self._added_input, self._longest_output = seen.added_input, seen.longest_output
        self._service_tiers = set(seen.service_tiers)
        if self._takes_stated:
            self._markup, self._fee = seen.markup, seen.fee

    def most_cost(self, request: Request, provider: Provider, in_batch: bool = False) -> float:
        if not (self._price and self.is_paid):
            return 0.0
        output = max(provider.most_output_tokens(request) or NO_LIMIT_TOKENS, self._longest_output)
        prompt = most_input_tokens(request.messages, request.tools)
        prompt += max(self._added_input, self._shortest_input)
        if (passed := (bisect_left(self._thresholds, prompt), in_batch)) not in self._ceilings:
            price = self._price.in_batch if in_batch else self._price
            self._ceilings[passed] = dearest(price, prompt, self._service_tiers)
        rates = self._ceilings[passed]
        return (prompt * rates.input + output * rates.output) / 1e6 * self._markup + self._fee

    @property
    def hidden_prompt_cost(self) -> float:
        return _HIDDEN_PROMPT_TOKENS * self._price.input / 1e6 if self._price else 0.0

    def cost(self, request: Request, reply: Reply, most_input: int = 0) -> float | None:
        """None is unknown. `most_input` is the request's, where its words are no longer at hand."""
        if self._price == FREE or reply.was_turned_away:
            return 0.0
        if not (usage := reply.usage):
            return None
        stated = (
            usage.stated_cost if self._takes_stated and (usage.stated_cost or self._zero_is_free) else None
        )
        if not self._price:
            return stated
        self._shortest_input = min(self._shortest_input, usage.input) if self.has_seen_usage else usage.input
        self.has_seen_usage = True
        self._longest_output = max(self._longest_output, usage.output)
        most_input = most_input or most_input_tokens(request.messages, request.tools)
        self._added_input = max(self._added_input, usage.input - most_input)
        if usage.service_tier not in self._service_tiers and usage.service_tier != BATCH_TIER:
            self._service_tiers.add(usage.service_tier)
            self._ceilings.clear()
        listed = cost_of(usage, rates_for(self._price, usage.input, usage.service_tier, time.time()))
        if stated is None:
            return listed
        if listed:
            self._markup = max(self._markup, min(stated / listed, _MOST_MARKUP))
        self._fee = max(self._fee, stated - listed * self._markup)
        return stated


class Budget:
    """The run's cost so far, and its limit if it has one."""

    def __init__(self, limit: float | None, spends: Sequence[Spend]) -> None:
        self.limit = limit
        self.cost = total_cost(spends)  # None is unknown
        # With each call of unknown cost at the most that it can have been.
        self.charged = sum(spend.most_cost for spend in spends)
        self._set_aside = 0.0
        self._holders = 0
        self._held_back: float | None = None  # the worst case of the request that waits for room
        self._line = asyncio.Lock()
        self._settled = asyncio.Event()

    @property
    def holds_back(self) -> bool:
        return self._held_back is not None

    @property
    def notice(self) -> str:
        if self._held_back is None:
            return ""
        return (
            f"The budget holds requests to {self._holders} at a time, as each could cost "
            f"{dollars(self._held_back)}. A higher --budget or a lower --max-tokens would free more"
        )

    async def set_aside(
        self, pricing: Pricing, request: Request, provider: Provider, in_batch: bool = False
    ) -> float:
        """The most that the request can cost. It waits while those in flight may yet leave room."""
        if self.limit is None or not pricing.is_paid:
            return self.hold(pricing.most_cost(request, provider, in_batch))
        async with self._line:
            while True:
                most = pricing.most_cost(request, provider, in_batch)
                left = self.limit - self.charged - self._set_aside
                if most + self._margin(pricing, self.limit, in_batch) <= left:
                    pricing.sent_unseen = pricing.sent_unseen + 1 if self._holders else 1
                    return self.hold(most)
                if not self._holders:
                    raise BudgetError(self._why_it_stops(most, self.limit), self.charged + most)
                self._settled.clear()
                try:
                    self._held_back = most
                    await self._settled.wait()
                finally:
                    self._held_back = None

    def _margin(self, pricing: Pricing, limit: float, in_batch: bool) -> float:
        """Until one reply has shown how a server counts, the worst case may be far too low."""
        if pricing.has_seen_usage or not self._holders:
            return 0.0
        # A batch's file reaches the provider as it is.
        hidden = 0.0 if in_batch else (pricing.sent_unseen + 1) * pricing.hidden_prompt_cost
        return max(limit * 0.9, hidden)

    def require_few_batches(self, name: str, waiting: int, most: float, usual: float) -> None:
        """A batch holds what the budget covers at the `most` that a request can cost, and may take a day.

        This stops the run before it begins on weeks of them.
        """
        if self.limit is None or not most:
            return
        left = self.limit - self.charged
        first, rest = int(left / most), waiting
        for _ in range(_MOST_BATCHES_IN_A_ROW):
            size = min(int(left / most), rest)
            left, rest = left - size * usual, rest - size
        if rest and left >= most:
            raise BudgetError(
                f"Stopped by the budget: a request to {name} could cost {dollars(most)} at its token limit, "
                f"so a batch could hold only {first:,} of the {waiting:,} that are left, and over "
                f"{_MOST_BATCHES_IN_A_ROW} batches would follow one another. They should cost about "
                f"{dollars(waiting * usual)} in all. Resume with --no-batch or a higher --budget, or start a "
                "run with a lower --max-tokens.",
                self.charged + waiting * (usual + most / _MOST_BATCHES_IN_A_ROW) + most,
            )

    def give_back(self, set_aside: float) -> None:
        if set_aside:
            self._holders -= 1
            self._set_aside = self._set_aside - set_aside if self._holders else 0.0
            self._settled.set()

    def charge(self, call: Call) -> None:
        self.charged += call.cost if call.cost is not None else call.most_cost or 0.0
        if call.cost is not None and self.cost is not None:
            self.cost += call.cost
        elif call.state == "answered" or call.reply.usage:
            self.cost = None

    def hold(self, amount: float) -> float:
        if amount:
            self._holders += 1
            self._set_aside += amount
        return amount

    def _why_it_stops(self, most: float, limit: float) -> str:
        spent = f"{dollars(self.charged)} of {dollars(limit)} is spent"
        if self.cost is None or self.charged - self.cost > 1e-6:
            spent = f"up to {spent}, counting calls that gave no usage at their limit"
        return (
            f"Stopped by the budget: {spent}, and the next request could cost {dollars(most)}. "
            "Resume with a higher --budget"
            + ("." if self.charged > most else ", or start a run with a lower --max-tokens.")
        )


class CallRecord:
    """Keeps the rows of one call true while its attempts are made, so that a kill loses no charge."""

    __slots__ = ("_budget", "_pieces", "_store", "_submitted", "digest", "key", "slot")

    def __init__(
        self, store: RunWriter, budget: Budget, key: ReplyKey, slot: tuple[Role, str, int, int], digest: bytes
    ) -> None:
        """`slot` is the role, the callee, the turn and the sample."""
        self._store, self._budget, self.key, self.slot, self.digest = store, budget, key, slot, digest
        self._submitted: tuple[int, ...] = ()
        # The beginnings of a reply that took several requests, by their ids.
        self._pieces: dict[int, Call] = {}

    def submitted(self, most_cost: float) -> None:
        self._submitted = (
            self._store.add_call(self.key, self._call("submitted", _NOTHING_YET, None, most_cost)),
        )

    def was_submitted(self, call_id: int) -> None:
        """In a batch, which has stored its row."""
        self._submitted = (call_id,)

    def answered(self, reply: Reply, cost: float | None, most_cost: float) -> Reply:
        """Returns the whole reply."""
        call = self._call("answered", reply, cost, most_cost)
        self._budget.charge(call)
        for piece in reversed(self._pieces.values()):
            call = _joined(piece, call)
        self._store.add_call(self.key, call, (*self._submitted, *self._pieces))
        self._submitted = ()
        return call.reply

    def wasted(self, reply: Reply, cost: float | None, most_cost: float, *, continues: bool) -> None:
        """A piece that `continues` counts as wasted until the rest of its reply has come."""
        call = self._call("wasted", reply, cost, most_cost)
        self._budget.charge(call)
        number = self._store.add_call(self.key, call, self._submitted)
        self._submitted = ()
        if continues:
            self._pieces[number] = call

    def unbilled(self) -> None:
        if self._submitted:
            self._store.remove_calls(self._submitted)
            self._submitted = ()

    def _call(self, state: CallState, reply: Reply, cost: float | None, most_cost: float) -> Call:
        role, callee, turn, sample = self.slot
        most = most_cost if cost is None and most_cost else None
        return Call(role, callee, reply, turn, sample, state, self.digest, time.time(), cost, most)


def _joined(first: Call, rest: Call) -> Call:
    a, b = first.reply, rest.reply
    usage = a.usage + b.usage if a.usage and b.usage else None
    reply = replace(
        b,
        text=a.text + b.text,
        reasoning=a.reasoning + b.reasoning,
        tool_calls=a.tool_calls + b.tool_calls,
        native=a.native + b.native if a.native and b.native else a.native or b.native,
        usage=usage,
        served_model=b.served_model or a.served_model,
        seconds=round(a.seconds + b.seconds, 3),
    )
    if first.cost is not None and rest.cost is not None:
        return replace(rest, reply=reply, cost=first.cost + rest.cost)
    most = sum(call.cost or call.most_cost or 0.0 for call in (first, rest))
    return replace(rest, reply=reply, cost=None, most_cost=most or None)
