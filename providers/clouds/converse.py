"""Bedrock's Converse API, which every chat model there speaks."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import Struct

from fire_tui.core import jsonio
from fire_tui.core.plan import ModelSpec, Sampling
from fire_tui.core.types import Finish, Message, Tool, ToolCall, Usage
from fire_tui.providers.clouds.bedrock import model_path
from fire_tui.providers.dialect import NO_TEXT, Dialect, Draft, ErrorInReply, finish_for, without_unset
from fire_tui.providers.dialects.anthropic import Anthropic
from fire_tui.providers.hosts import Host
from fire_tui.providers.native import unpacked
from fire_tui.providers.tool_calls import MALFORMED, arguments_object, declaration, sent_name

_FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "refusal",
    "content_filtered": "refusal",
}
_CACHE_POINT = {"cachePoint": {"type": "default"}}


class _ToolUse(Struct, gc=False, rename="camel"):
    tool_use_id: str = ""
    name: str = ""
    input: Any = None  # an object; in a stream, a piece of its text


class _Reasoning(Struct, gc=False, rename="camel"):
    text: str = ""
    signature: str = ""
    redacted_content: str = ""
    reasoning_text: "_Reasoning | None" = None  # where a whole reply has the first two


class _Block(Struct, gc=False, rename="camel"):
    text: str = ""
    tool_use: _ToolUse | None = None
    reasoning_content: _Reasoning | None = None


class _CacheWrite(Struct, gc=False, rename="camel"):
    ttl: str = ""
    input_tokens: int = 0


class _Usage(Struct, gc=False, rename="camel"):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int | None = None
    cache_write_input_tokens: int | None = None
    cache_details: list[_CacheWrite] | None = None

    def counted(self, tier: str) -> Usage:
        read, written = self.cache_read_input_tokens or 0, self.cache_write_input_tokens or 0
        hour = sum(each.input_tokens for each in self.cache_details or () if each.ttl == "1h")
        prompt = self.input_tokens + read + written
        return Usage(prompt, self.output_tokens, read, 0, written, hour, service_tier=tier)


class _Message(Struct, gc=False):
    content: list[_Block] = []


class _Output(Struct, gc=False):
    message: _Message | None = None


class _Response(Struct, gc=False, rename="camel"):
    """A whole one, or the part of it that an event holds."""

    output: _Output | None = None
    content_block_index: int = 0
    start: _Block | None = None
    delta: _Block | None = None
    stop_reason: str = ""
    usage: _Usage | None = None
    service_tier: dict[str, str] | None = None
    message: Any = None  # of an error


_RESPONSE = msgspec.json.Decoder(_Response)
_EVENT = msgspec.json.Decoder(dict[str, _Response])


class Converse(Dialect):
    takes_tools = True

    def __init__(self, spec: ModelSpec, host: Host) -> None:
        super().__init__(spec, host)
        self.path = model_path(spec, "converse-stream" if spec.stream else "converse")
        if self.caching != "cache_control":
            self.caching = "automatic"
        # Other models refuse a result that has a status.
        self._takes_status = any(family in spec.model.lower() for family in ("claude", "nova"))

    def settings(self, sampling: Sampling, switch: dict[str, Any]) -> dict[str, Any]:
        if "thinking" in switch:  # Claude's budget must fit in the limit.
            switch = switch | {
                "thinking": Anthropic(self.spec, self.host).settings(sampling, switch)["thinking"]
            }
        config = without_unset(
            maxTokens=sampling.max_tokens, temperature=sampling.temperature, topP=sampling.top_p
        )
        return without_unset(inferenceConfig=config or None, additionalModelRequestFields=switch or None)

    def prompt(self, messages: Sequence[Message]) -> dict[str, Any]:
        system: list[dict[str, Any]] = []
        turns: list[dict[str, Any]] = []
        for message in messages:
            role = "assistant" if message.role == "assistant" else "user"
            if message.role == "system":
                system += self._text_blocks(message)
            elif turns and turns[-1]["role"] == role:  # The roles must alternate.
                turns[-1]["content"] += self._blocks(message)
            else:
                turns.append({"role": role, "content": self._blocks(message)})
        return without_unset(system=system or None, messages=turns)

    def tools(self, tools: Sequence[Tool]) -> dict[str, Any]:
        declared = (declaration(tool, "inputSchema") for tool in tools)
        specs = [{"toolSpec": each | {"inputSchema": {"json": each["inputSchema"]}}} for each in declared]
        return {"toolConfig": {"tools": specs}}

    def _text_blocks(self, message: Message) -> list[dict[str, Any]]:
        """A blank block is refused."""
        text, marks = message.content, message.cache_at if self.caching == "cache_control" else ()
        blocks: list[dict[str, Any]] = []
        for start, end in pairwise(sorted({0, *marks, len(text)})):
            if text[start:end].strip():
                blocks += [{"text": text[start:end]}, *[_CACHE_POINT] * (end in marks)]
        return blocks

    def _blocks(self, message: Message) -> list[dict[str, Any]]:
        if call := message.answers:
            text = message.content if message.content.strip() else NO_TEXT
            result = {"toolUseId": call.id, "content": [{"text": text}]}
            status = {"status": "error"} if message.is_error and self._takes_status else {}
            is_marked = bool(message.cache_at) and self.caching == "cache_control"
            return [{"toolResult": result | status}, *[_CACHE_POINT] * is_marked]
        blocks = unpacked(message) or [
            *self._text_blocks(message),
            *({"toolUse": {}} for _ in message.tool_calls),
        ]
        uses = (block["toolUse"] for block in blocks if "toolUse" in block)
        for use, call in zip(uses, message.tool_calls, strict=True):
            use |= {"toolUseId": call.id, "name": sent_name(call.name), "input": arguments_object(call)}
        kept = [block for block in blocks if block.get("text", "x").strip()]
        return kept if kept and "reasoningContent" not in kept[-1] else [*kept, {"text": NO_TEXT}]

    def read_whole(self, body: bytes, draft: Draft) -> None:
        response = jsonio.decode(body, _RESPONSE)
        if not (response.output and response.output.message):
            raise ErrorInReply(body)
        for index, block in enumerate(response.output.message.content):
            if (use := block.tool_use) and not isinstance(use.input, str):
                use.input = jsonio.encode(use.input or {}).decode()
            _add(block, index, draft)
        _end(response, draft)

    def read_event(self, data: bytes, draft: Draft) -> None:
        for name, event in jsonio.decode(data, _EVENT).items():
            if name == "error":
                raise ErrorInReply(data)
            if (block := event.delta or event.start) and not draft.finish:
                _add(block, event.content_block_index, draft)
            _end(event, draft)


def _add(block: _Block, index: int, draft: Draft) -> None:
    """`draft.notes` has each block's pieces by its index: a call's place, or what is to be sent back."""
    notes = draft.notes = draft.notes or {}
    if use := block.tool_use:
        if ("toolUse", index) not in notes:
            notes["toolUse", index] = len(draft.tool_calls)
            draft.tool_calls.append(ToolCall(use.name, "", use.tool_use_id))
        draft.add_arguments(use.input if isinstance(use.input, str) else "", notes["toolUse", index])
        return
    if reasoning := block.reasoning_content and (
        block.reasoning_content.reasoning_text or block.reasoning_content
    ):
        draft.reasoning += filter(None, [reasoning.text])
    elif block.text:
        draft.text.append(block.text)
    else:
        return
    if draft.is_sent_back:
        notes.setdefault(("reasoning" if reasoning else "text", index), []).append(reasoning or block.text)


def _native(notes: dict[tuple[str, int], Any]) -> list[dict[str, Any]] | None:
    """Only signed reasoning goes back: the models that do not sign theirs refuse it."""
    blocks: list[dict[str, Any]] = []
    for (kind, _), pieces in notes.items():
        if kind != "reasoning":
            blocks.append({kind: "".join(pieces) if kind == "text" else {}})
        elif hidden := b"".join(b64decode(piece.redacted_content) for piece in pieces):
            blocks.append({"reasoningContent": {"redactedContent": b64encode(hidden).decode()}})
        elif signature := "".join(piece.signature for piece in pieces):
            signed = {"text": "".join(piece.text for piece in pieces), "signature": signature}
            blocks.append({"reasoningContent": {"reasoningText": signed}})
    return blocks if any("reasoningContent" in block for block in blocks) else None


def _end(response: _Response, draft: Draft) -> None:
    """In a stream, the counts come after the reason."""
    if response.usage:
        draft.usage = response.usage.counted((response.service_tier or {}).get("type", ""))
    if not (reason := response.stop_reason):
        return
    if reason == "malformed_tool_use" and draft.has_tools:
        draft.tool_calls, draft.finish = draft.tool_calls or [ToolCall(MALFORMED)], "stop"
        return
    draft.native = _native(draft.notes or {})
    draft.finish = finish_for(reason, _FINISHES)
    if draft.finish == "refusal":
        draft.refusal = f"the reply was blocked ({reason})"
