"""Anthropic's Messages API."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from fire_tui.core import jsonio
from fire_tui.core.plan import Sampling
from fire_tui.core.types import Finish, Message, Request, Tool, ToolCall, Usage
from fire_tui.providers.caching import MARKS
from fire_tui.providers.dialect import (
    NO_TEXT,
    Dialect,
    Draft,
    ErrorInReply,
    extend_text,
    finish_for,
    is_plain,
    split_system,
    without_unset,
)
from fire_tui.providers.native import unpacked
from fire_tui.providers.route import Route
from fire_tui.providers.tool_calls import arguments_object, declaration, sent_name

_VERSION = "2026-10-21"
# The current version answers 400 to any sampling value.
_VERSION_WITH_SAMPLING = "2023-06-01"
_SMALLEST_BUDGET = 1024
_LIMIT_OF_EVERY_MODEL = 4096
_FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}


class _OutputDetails(Struct, gc=False):
    thinking_tokens: int | None = None


class _CacheCreation(Struct, gc=False):
    ephemeral_1h_input_tokens: int | None = None


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: _CacheCreation | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None
    output_tokens_details: _OutputDetails | None = None

    def update(self, later: "_Usage") -> None:
        for name in self.__struct_fields__:
            if (count := getattr(later, name)) is not None:
                setattr(self, name, count)

    def counted(self) -> Usage:
        cached, written = self.cache_read_input_tokens or 0, self.cache_creation_input_tokens or 0
        prompt = (self.input_tokens or 0) + written + cached
        for_an_hour = self.cache_creation and self.cache_creation.ephemeral_1h_input_tokens
        thinking = self.output_tokens_details and self.output_tokens_details.thinking_tokens
        return Usage(prompt, self.output_tokens or 0, cached, thinking or 0, written, for_an_hour or 0)


class _StopDetails(Struct, gc=False):
    explanation: str | None = None


class _Piece(Struct, gc=False):
    """A block of content, or a change to a block or to the message."""

    type: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    partial_json: str | None = None
    text: str | None = None
    thinking: str | None = None
    signature: str | None = None
    data: Any = None  # of redacted thinking
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


class _Message(_Piece, gc=False):
    model: str = ""
    content: list[_Piece] | None = None
    usage: _Usage | None = None
    error: Any = None


class _Event(Struct, gc=False):
    type: str = ""
    delta: _Piece | None = None
    content_block: _Piece | None = None
    message: _Message | None = None
    usage: _Usage | None = None
    error: Any = None


_MESSAGE = msgspec.json.Decoder(_Message)
_EVENT = msgspec.json.Decoder(_Event)


class AnthropicRoute(Route):
    version_path = "/v1"

    def headers(self) -> dict[str, str]:
        sampling = self.spec.sampling
        sampled = (sampling.temperature, sampling.top_p) != (None, None) or bool(
            sampling.extra.keys() & {"temperature", "top_p", "top_k"}
        )
        headers = super().headers() | {"anthropic-version": _VERSION_WITH_SAMPLING if sampled else _VERSION}
        if self.credentials.key and self.base != self.host.url:
            # The older form, which is all that some gateways read.
            headers["x-api-key"] = self.credentials.key
        return headers


class Anthropic(Dialect):
    path = "messages"
    needs_limit = True
    takes_tools = True

    def settings(self, sampling: Sampling, switch: dict[str, Any]) -> dict[str, Any]:
        limit = sampling.max_tokens or _LIMIT_OF_EVERY_MODEL
        if budget := switch.get("thinking", {}).get("budget_tokens"):
            # Thinking is paid out of the limit, and must leave room for the answer.
            budget = max(min(budget, limit * 3 // 4), _SMALLEST_BUDGET)
            switch = switch | {"thinking": switch["thinking"] | {"budget_tokens": budget}}
        return switch | without_unset(
            model=self.spec.model,
            max_tokens=limit,
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            stream=self.spec.stream or None,
        )

    def prompt(self, messages: Sequence[Message]) -> dict[str, Any]:
        system, turns = split_system(messages)
        sent: list[Message | dict[str, Any]] = []
        results: list[dict[str, Any]] = []
        for turn in turns:
            if not turn.answers:
                sent.append(turn if is_plain(turn) else {"role": turn.role, "content": self._blocks(turn)})
                results = []
                continue
            # All of a reply's results go in one message.
            if not results:
                sent.append({"role": "user", "content": results})
            result = {"type": "tool_result", "tool_use_id": turn.answers.id, "content": turn.content}
            results.append(result | ({"is_error": True} if turn.is_error else {}) | self._mark(turn))
        if system and any(message.cache_at for message in messages if message.role == "system"):
            whole = Message("system", system, cache_at=_offsets_in_system(messages))
            return {"system": self.content(whole), "messages": sent}
        return without_unset(system=system or None, messages=sent)

    def tools(self, tools: Sequence[Tool]) -> dict[str, Any]:
        return {"tools": [declaration(tool, "input_schema") for tool in tools]}

    def body(self, request: Request) -> dict[str, Any]:
        fields = super().body(request)
        # The tools come before the first message.
        if request.tools and 0 in request.messages[0].cache_at:
            fields["tools"][-1] |= self._mark(request.messages[0])
        return fields

    def _mark(self, message: Message) -> dict[str, Any]:
        return MARKS.get(self.caching, {}) if message.cache_at else {}

    def _blocks(self, message: Message) -> str | list[dict[str, Any]]:
        if not (message.native or message.tool_calls):
            return self.content(message) if message.content.strip() else NO_TEXT
        blocks = unpacked(message) or [
            {"type": "text", "text": message.content},
            *({"type": "tool_use"} for _ in message.tool_calls),
        ]
        uses = (block for block in blocks if block["type"] == "tool_use")
        for block, call in zip(uses, message.tool_calls, strict=True):
            block |= {"id": call.id, "name": sent_name(call.name), "input": arguments_object(call)}
        kept = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
        is_only_thinking = not kept or "thinking" in kept[-1]["type"]
        return [*kept, {"type": "text", "text": NO_TEXT}] if is_only_thinking else kept

    def read_whole(self, body: bytes, draft: Draft) -> None:
        message = jsonio.decode(body, _MESSAGE)
        if message.error:
            raise ErrorInReply(body)
        for block in message.content or []:
            _add(block, draft)
        _end(message, draft)

    def read_event(self, data: bytes, draft: Draft) -> None:
        if data == b"[DONE]":
            return
        event = jsonio.decode(data, _EVENT)
        if event.error or event.type == "error":
            raise ErrorInReply(data)
        message = draft.notes = event.message or draft.notes or _Message()
        if event.type == "message_stop":
            _end(message, draft)
        elif event.type == "message_delta":
            if event.delta and event.delta.stop_reason:
                message.stop_reason, message.stop_details = event.delta.stop_reason, event.delta.stop_details
            if event.usage:
                message.usage = message.usage or _Usage()
                message.usage.update(event.usage)
        elif (piece := event.delta or event.content_block) and not draft.finish:
            _add(piece, draft)


def _offsets_in_system(messages: Sequence[Message]) -> tuple[int, ...]:
    """The system messages' marks, in the one text that `split_system` makes of them."""
    offsets, start = list[int](), 0
    for message in messages:
        if message.role == "system":
            offsets += (start + offset for offset in message.cache_at)
            start += len(message.content) + 2
    return tuple(offsets)


def _add(piece: _Piece, draft: Draft) -> None:
    if draft.is_sent_back:
        _keep(piece, draft)
    if piece.text:
        draft.text.append(piece.text)
    elif piece.thinking:
        draft.reasoning.append(piece.thinking)
    elif piece.type == "tool_use":
        arguments = jsonio.encode(piece.input).decode() if piece.input else ""
        draft.tool_calls.append(ToolCall(piece.name or "", arguments, piece.id or ""))
    elif piece.partial_json and draft.tool_calls:
        draft.add_arguments(piece.partial_json)


def _keep(piece: _Piece, draft: Draft) -> None:
    """Notes the blocks in their order. What a call holds is in the draft already."""
    blocks = draft.native = draft.native or []
    kind = piece.type or ""
    if kind == "tool_use":
        blocks.append({"type": kind})
    elif kind == "redacted_thinking":
        blocks.append({"type": kind, "data": piece.data})
    elif kind.startswith(("text", "thinking", "signature")):
        field = "text" if kind.startswith("text") else "thinking"
        if kind == field or not (blocks and blocks[-1]["type"] == field):
            blocks.append({"type": field, field: ""})
        extend_text(blocks[-1], field, piece.text or piece.thinking or "")
        if field == "thinking":
            blocks[-1]["signature"] = piece.signature or blocks[-1].get("signature", "")


def _end(message: _Message, draft: Draft) -> None:
    # A reply that was cut leaves its thinking unsigned, and that is refused.
    if not any(block.get("signature") or block.get("data") for block in draft.native or ()):
        draft.native = draft.native if draft.tool_calls and draft.reasoning else None
    elif not draft.tool_calls:
        draft.native = [block for block in draft.native if block.get("signature") != ""]
    draft.served_model = message.model
    draft.usage = message.usage.counted() if message.usage else None
    draft.finish = finish_for(message.stop_reason or "none", _FINISHES)
    if draft.finish == "refusal" and message.stop_details:
        draft.refusal = message.stop_details.explanation or ""
