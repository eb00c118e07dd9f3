"""The only way to call a model: a stored call comes back at once, and any other is bought and stored."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.errors import CallError, JudgeError, NoVerdictError, ToolServerError
from fire_tui.core.plan import ModelSpec
from fire_tui.core.protocols import Reading, side_by_side
from fire_tui.core.text import one_line
from fire_tui.core.transcript import Episode
from fire_tui.core.types import CallRole, Item, Message, Product, Reply, Request, Role, ToolCall
from fire_tui.engine.budget import CallRecord
from fire_tui.engine.clients import Clients
from fire_tui.engine.in_flight import RunningTool
from fire_tui.store.calls import Call, CallState, ReplyKey, Slot
from fire_tui.store.writer import RunWriter

if TYPE_CHECKING:
    from fire_tui.engine.reuse import Reuse

ASKS_FOR_A_VALID_VERDICT = 3

# Gets an item answered. To resume, it is run again from the top. All but a `Product` is scored.
Solver = Callable[[Item, "Ask"], Awaitable[Reply | Episode | Product]]


class NotStored(BaseException):
    """The call is for another role's workers to buy. Like a cancellation, it passes a scorer's `except`."""

    def __init__(self, role: Role) -> None:
        self.role = role


class Ask:
    """Bound to an item, a model and a repeat. Each role's calls are numbered in the order of asking."""

    __slots__ = ("_clients", "_key", "_label", "_may_buy", "_reuse", "_store", "_stored", "_turns")

    def __init__(
        self,
        store: RunWriter,
        clients: Clients,
        key: ReplyKey,
        label: str,
        stored: Sequence[Call],
        may_buy: Collection[Role],
        reuse: "Reuse | None" = None,
    ) -> None:
        self._store, self._clients, self._key, self._label = store, clients, key, label
        self._stored, self._may_buy, self._reuse = stored, may_buy, reuse
        self._turns: dict[CallRole, int] = {}

    async def __call__(self, request: Request) -> Reply:
        """The reply of the model under test. Raises `CallError` where it gives none."""
        turn = self._next_turn("model")
        for call in self._stored:
            # Whatever its request was: a reply stands though it is scored anew, or a limit has been raised.
            if call.role == "model" and call.turn == turn:
                return call.reply
        if self._stored and ("model" in self._may_buy or self._reuse):
            self._drop_later_turns(turn)
        slot: Slot = "model", self._key.model, turn, 0
        digest = request_hash(request)
        if self._reuse and (reply := await self._reused(slot, digest, lambda _: True)):
            return reply
        return await self._buy(request, slot, digest)

    @property
    def is_application(self) -> bool:
        """Only an application is told a lone question's `conversation` and `question`."""
        return self._key.model in self._clients.applications

    @property
    def conversation(self) -> str:
        return self._clients.conversation_id(self._key)

    def stored_result(self) -> Reply | None:
        """Begins the next tool call. If it has no result yet, `keep_result` or `run_tool` must follow."""
        turn = self._next_turn("tool")
        for call in self._stored:
            if call.role == "tool" and call.turn == turn:
                return call.reply
        if "model" not in self._may_buy:
            raise NotStored("model")
        return None

    def keep_result(self, call: ToolCall, result: Reply) -> Reply:
        """For a result that can be made again at no cost or harm."""
        self._store.add_free_call(self._key, self._tool_call(call, result))
        return result

    async def run_tool(
        self, call: ToolCall, run: Callable[[], Awaitable[Reply]], *, safe_to_repeat: bool
    ) -> Reply:
        """One that is not safe to repeat is recorded before it begins, so that it never runs twice."""
        store, key, in_flight = self._store, self._key, self._clients.in_flight
        if not safe_to_repeat and self._stored and store.was_interrupted(key, self._turns["tool"]):
            raise CallError(
                f"the tool {call.name} was interrupted, so it may have acted. `resume` runs it again "
                "only if you declare it safe to repeat"
            )
        begun: list[int] = []
        while True:
            await in_flight.may_send.wait()
            if not safe_to_repeat:
                begun = [store.add_call_soon(key, self._tool_call(call, Reply(""), "submitted"))]
                try:
                    await asyncio.sleep(0)  # Tools that begin together share that commit.
                except asyncio.CancelledError:
                    store.remove_calls(begun)
                    raise
            if in_flight.may_send.is_set():  # A record that cannot be written stops the run.
                break
            store.remove_calls(begun)
        with in_flight.running(RunningTool.of(key.model, self._label, self._turns["model"], call)) as running:
            try:
                result = replace(await run(), seconds=round(running.seconds(), 3))
            except ToolServerError as error:
                if not error.may_have_acted:
                    store.remove_calls(begun)
                raise
            store.add_call(key, self._tool_call(call, result), begun)
        return result

    def _tool_call(self, call: ToolCall, result: Reply, state: CallState = "answered") -> Call:
        return Call("tool", call.name[:200], result, self._turns["tool"], state=state, at=time.time())

    def _drop_later_turns(self, turn: int) -> None:
        """Stored turns after a missing one answered a history that is no more."""
        first = {"model": turn, "tool": self._turns.get("tool", -1) + 1}
        if any(call.turn >= first.get(call.role, call.turn + 1) for call in self._stored):
            self._store.supersede_from(self._key, first["model"], first["tool"])
            self._stored = [call for call in self._stored if call.turn < first.get(call.role, call.turn + 1)]

    async def judge(
        self,
        messages: Sequence[Message],
        read: Callable[[Reply], Reading | None],
        by: str | None = None,
        samples: int | None = None,
    ) -> list[Reading]:
        """The `Judge` that a scorer is handed."""
        plan = self._store.plan
        if not plan.judges:
            raise NoVerdictError("the run has no judge")
        request, turn = Request(tuple(messages)), self._next_turn("judge")
        return await side_by_side(
            *(
                self._until_valid(request, read, "judge", spec, turn, sample)
                for spec in plan.judges
                if by in (None, spec.name)
                for sample in range(samples or plan.judge_repeats)
            )
        )

    async def reader(self, messages: Sequence[Message], read: Callable[[Reply], Reading | None]) -> Reading:
        spec = self._store.plan.reader
        assert spec
        return await self._until_valid(
            Request(tuple(messages)), read, "reader", spec, self._next_turn("reader"), 0
        )

    async def _until_valid(
        self,
        request: Request,
        read: Callable[[Reply], Reading | None],
        role: Role,
        spec: ModelSpec,
        turn: int,
        sample: int,
    ) -> Reading:
        slot, digest = (role, spec.name, turn, sample), request_hash(request)
        asks, finish = ASKS_FOR_A_VALID_VERDICT, ""
        for call in self._stored:
            # An opinion holds only for the words that it was asked in. Format 1 kept no hash.
            same = (call.role, call.callee, call.turn, call.sample) == slot and call.request_hash in (
                None,
                digest,
            )
            if same and (reading := read(call.reply)) is not None:
                return reading
            # An item needs a judge's verdict, so a resume asks again. It can do without the reader's.
            if same and (role == "reader" or (call.at or 0.0) >= self._clients.asking_since):
                asks, finish = asks - 1, call.reply.finish
        for _ in range(asks):
            try:
                reply = await self._reused(
                    slot, digest, lambda reply: role == "reader" or read(reply) is not None
                ) or await self._buy(request, slot, digest)
            except CallError as error:
                raise JudgeError(cause=one_line(str(error))) from None
            if (reading := read(reply)) is not None:
                return reading
            finish = reply.finish
        raise JudgeError(count=ASKS_FOR_A_VALID_VERDICT, finish=finish)

    async def _reused(self, slot: Slot, digest: bytes, accepts: Callable[[Reply], bool]) -> Reply | None:
        if not (self._reuse and (call := self._reuse.take(self._key, slot, digest, self._stored, accepts))):
            return None
        self._stored = [*self._stored, call]
        if self._may_buy:
            await asyncio.sleep(0)  # Else a worker that buys nothing would never let the loop run.
        return call.reply

    def _buy(self, request: Request, slot: Slot, digest: bytes) -> Awaitable[Reply]:
        if slot[0] not in self._may_buy:
            raise NotStored(slot[0])
        record = CallRecord(self._store, self._clients.budget, self._key, slot, digest)
        return self._clients.by_name[slot[0], slot[1]].call(request, self._label, record)

    def _next_turn(self, role: CallRole) -> int:
        turn = self._turns[role] = self._turns.get(role, -1) + 1
        return turn


def request_hash(request: Request) -> bytes:
    """Of what is asked. The settings that it is asked under are in the plan."""
    asked = (request.messages, request.tools) if request.tools else request.messages
    return blake2b(jsonio.encode(asked), digest_size=16).digest()
