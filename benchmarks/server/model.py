"""Answers each request as the case's behaviour says, and counts."""

import asyncio
import random
import time
from functools import partial
from typing import NamedTuple

import msgspec

from benchmarks import answers
from benchmarks.server import bodies, wire
from benchmarks.server.batches import Batches
from benchmarks.server.faults import Faults
from benchmarks.server.limits import Limit
from benchmarks.server.settings import JUDGE, Behaviour, Counts
from benchmarks.server.slots import Slots

_ANSWER_TOKENS = 8
_VERDICT = f'```json\n{{"reason": "It meets most of the rubric.", "score": {answers.GRADE}}}\n```'


class _Asked(msgspec.Struct):
    model: str
    messages: list[dict[str, object]]
    tools: msgspec.Raw = msgspec.Raw()
    stream: bool | None = None
    stream_options: dict[str, bool] | None = None


class _Call(NamedTuple):
    transport: asyncio.Transport
    asked: _Asked
    number: int
    usage: dict[str, int]
    headers: wire.Headers


class Model:
    def __init__(self, behaviour: Behaviour) -> None:
        self.counts = Counts()
        self._behaviour = behaviour
        self._limit = Limit(behaviour.quota) if behaviour.quota else None
        self._faults = Faults(behaviour.fault_share)
        self._slots = Slots(behaviour.slots, behaviour.latency)
        self._chance = random.Random()
        self._answered: set[tuple[str, int]] = set()
        self._paced: list[tuple[_Call, float, int]] = []  # when each stream began, and the chunks sent
        self._batches = Batches(self._answer_in_batch)

    def handle(self, request: wire.Request) -> None:
        self.counts.requests += 1
        write = request.transport.write
        if request.method in self._behaviour.key_refused_on:
            self.counts.keys_echoed += bool(request.key)
            write(wire.response(401, bodies.error(f"Incorrect API key: {request.key}", "invalid_api_key")))
        elif request.path == "/v1/chat/completions":
            self._admit(request)
        elif request.path.startswith(("/v1/files", "/v1/batches")):
            write(self._batches.handle(request))
        elif request.path == "/v1/models":
            write(wire.response(200, bodies.MODELS))
        elif request.path == "/health":
            write(wire.response(200, b""))
        elif request.path == "/metrics" and self._behaviour.metrics:
            gauges = bodies.metrics(self._slots.running, len(self._slots.waiting))
            write(wire.response(200, gauges, {"Content-Type": "text/plain"}))
        else:
            write(wire.response(404, bodies.error("Not found.", "not_found")))

    def _admit(self, request: wire.Request) -> None:
        now, limit, transport = time.monotonic(), self._limit, request.transport
        self.counts.calls += 1
        self.counts.first_call_at = self.counts.first_call_at or now
        asked = msgspec.json.decode(request.body, type=_Asked)
        usage = self._usage(asked)
        if limit and not limit.admits(usage["total_tokens"], now):
            self.counts.throttled += 1
            transport.write(wire.response(429, bodies.too_many(limit.unit), limit.refusal_headers()))
            return
        share, status = self._behaviour.refused_at_random
        if share and self._chance.random() < share:
            self.counts.throttled += 1
            transport.write(wire.response(status, bodies.error("Overloaded.", "overloaded_error")))
            return
        # A client's own probe is no item, and has no number.
        number = answers.number_in(request.body)
        call = _Call(
            transport, asked, -1 if number is None else number, usage, limit.headers() if limit else {}
        )
        self._slots.serve(transport, partial(self._reply, call))

    def _usage(self, asked: _Asked) -> dict[str, int]:
        # About a token a character, as for Chinese.
        prompt_tokens = sum(len(str(message.get("content"))) for message in asked.messages)
        return bodies.usage(prompt_tokens, _ANSWER_TOKENS + self._behaviour.filler_chunks)

    def _answer_in_batch(self, body: bytes) -> bytes:
        asked, number = msgspec.json.decode(body, type=_Asked), answers.number_in(body)
        call = _Call(asyncio.Transport(), asked, -1 if number is None else number, self._usage(asked), {})
        self.counts.calls += 1
        self.counts.batched += 1
        self._count(call)
        return bodies.completion(self._conclusion(call), call.usage)

    def _reply(self, call: _Call) -> None:
        filler = self._behaviour.filler_chunks
        if fault := self._faults.draw():
            self.counts.faults[fault] = self.counts.faults.get(fault, 0) + 1
            self._faults.commit(fault, call.transport, call.number, bool(call.asked.stream))
        elif call.asked.tools and (turn := _results_in(call.asked)) < self._behaviour.tool_calls:
            call.transport.write(bodies.tool_call(turn, call.usage, bool(call.asked.stream)))
        elif not call.asked.stream:
            body = bodies.completion(bodies.FILLER * filler + self._conclusion(call), call.usage)
            self._deliver(call, wire.response(200, body, call.headers))
        elif self._behaviour.chunk_gap:
            call.transport.write(bodies.stream_start(call.headers))
            if not self._paced:
                asyncio.get_running_loop().call_later(self._behaviour.chunk_gap, self._drip)
            self._paced.append((call, time.monotonic(), 0))
        else:
            burst = (
                bodies.reasoning(self._behaviour.reasoning_bytes)
                + bodies.delta(content=bodies.FILLER) * filler
            )
            self._deliver(call, bodies.stream_start(call.headers) + burst + self._stream_end(call))

    def _drip(self) -> None:
        """One timer serves all paced streams. They keep to the clock: a late tick sends all that is due."""
        now, gap, chunk = time.monotonic(), self._behaviour.chunk_gap, bodies.delta(content=bodies.FILLER)
        total, streams, self._paced = self._behaviour.filler_chunks, self._paced, []
        for call, began, sent in streams:
            if call.transport.is_closing():
                continue
            due = min(int((now - began) / gap), total)
            call.transport.write(chunk * (due - sent))
            if due < total:
                self._paced.append((call, began, due))
            else:
                self._deliver(call, self._stream_end(call))
        if self._paced:
            asyncio.get_running_loop().call_later(max(now + gap - time.monotonic(), 0), self._drip)

    def _conclusion(self, call: _Call) -> str:
        if race := self._behaviour.race:
            return answers.declared(answers.chosen_in_race(call.asked.model, call.number, *race))
        text = _VERDICT if call.asked.model == JUDGE else answers.declared(answers.chosen(call.number))
        return f"\n{text}" if self._behaviour.filler_chunks else text

    def _stream_end(self, call: _Call) -> bytes:
        wants_usage = (call.asked.stream_options or {}).get("include_usage")
        return bodies.stream_end(self._conclusion(call), call.usage if wants_usage else None)

    def _deliver(self, call: _Call, last_bytes: bytes) -> None:
        call.transport.write(last_bytes)
        self._count(call)

    def _count(self, call: _Call) -> None:
        if call.number < 0:
            return
        counts, name = self.counts, (call.asked.model, call.number)
        counts.replies += 1
        counts.repeated_replies += name in self._answered
        counts.tokens += call.usage["total_tokens"]
        counts.last_reply_at = time.monotonic()
        self._answered.add(name)


def _results_in(asked: _Asked) -> int:
    return sum(message["role"] == "tool" for message in asked.messages)
