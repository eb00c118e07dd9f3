"""OpenAI's Responses API."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.errors import SettingsError
from fire_tui.core.plan import Sampling
from fire_tui.core.types import Finish, Message, Request, Tool, ToolCall, Usage
from fire_tui.providers.dialect import (
    NO_TEXT,
    VLLM_RESPONSES,
    Dialect,
    Draft,
    ErrorInReply,
    finish_for,
    from_total,
    is_plain,
    stated_cost,
    without_unset,
)
from fire_tui.providers.failures import Complaint
from fire_tui.providers.native import unpacked
from fire_tui.providers.tool_calls import arguments_text, declaration, sent_name, written_arguments

# By the reason why a response is incomplete, else by its status.
_FINISHES: dict[str, Finish] = {
    "completed": "stop",
    "max_output_tokens": "length",
    "reasoning_deadline_exceeded": "length",
    "content_filter": "refusal",
}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_REASONING_EVENTS = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


class _Part(Struct, gc=False):
    text: str = ""
    refusal: str = ""


class _Output(Struct, gc=False):
    type: str = ""
    phase: str | None = None
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    name: str | None = None
    arguments: Any = None
    call_id: str | None = None
    id: str | None = None
    status: str | None = None
    encrypted_content: str | None = None


class _Details(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    reason: str | None = None
    output_tokens_per_turn: Any = None  # only vLLM's


class _Usage(Struct, gc=False):
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int | None = None
    input_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None
    cost: Any = None  # LiteLLM

    def counted(self, service_tier: str | None = None) -> Usage:
        prompt = self.input_tokens_details
        reasoning = self.output_tokens_details and self.output_tokens_details.reasoning_tokens
        return Usage(
            *from_total(self.input_tokens, self.output_tokens, self.total_tokens),
            (prompt and prompt.cached_tokens) or 0,
            reasoning or 0,
            cache_written=(prompt and prompt.cache_write_tokens) or 0,
            stated_cost=stated_cost(self.cost),
            service_tier=service_tier or "",
        )


class _Response(Struct, gc=False):
    status: str | None = None
    model: str | None = None
    service_tier: str | None = None
    output: list[_Output] | None = None
    incomplete_details: _Details | None = None
    usage: _Usage | None = None
    error: Any = None


class _Event(Struct, gc=False):
    type: str = ""
    delta: Any = None
    item: _Output | None = None
    response: _Response | None = None
    error: Any = None


_RESPONSE = msgspec.json.Decoder(_Response)
_EVENT = msgspec.json.Decoder(_Event)


class OpenAIResponses(Dialect):
    path = "responses"
    takes_tools = True
    _asks_for_reasoning = True

    def settings(self, sampling: Sampling, switch: dict[str, Any]) -> dict[str, Any]:
        settings = switch | without_unset(
            model=self.spec.model,
            temperature=sampling.temperature,
            top_p=sampling.top_p,
            max_output_tokens=sampling.max_tokens,
            stream=self.spec.stream or None,
            # Else the provider keeps every question and reply.
            store=False,
        )
        if effort := settings.pop("reasoning_effort", None):
            settings["reasoning"] = without_unset(effort=effort, summary=None if effort == "none" else "auto")
        return settings

    def prompt(self, messages: Sequence[Message]) -> dict[str, Any]:
        items: list[Message | dict[str, Any]] = []
        for message in _marked_on_input(messages) if len(messages) > 2 else messages:
            if is_plain(message):
                items.append(message)
            elif message.role == "assistant":
                items += _items(message)
            elif call := message.answers:
                output = self.content(message, "input_text")
                items.append({"type": "function_call_output", "call_id": call.id, "output": output})
            else:
                items.append({"role": message.role, "content": self.content(message, "input_text")})
        return {"input": items}

    def tools(self, tools: Sequence[Tool]) -> dict[str, Any]:
        # A strict schema, which is the default here alone, would make every argument required.
        return {
            "tools": [
                {"type": "function", **declaration(tool, "parameters"), "strict": False} for tool in tools
            ]
        }

    def body(self, request: Request) -> dict[str, Any]:
        fields = super().body(request)
        is_sent_back = request.goes_on or request.tools
        if is_sent_back and self._asks_for_reasoning and "include" not in self.spec.sampling.extra:
            fields["include"] = ["reasoning.encrypted_content"]
        return fields

    def give_way(self, complaint: Complaint) -> None:
        super().give_way(complaint)
        if complaint.names("include") or complaint.says("encrypted content is not supported"):
            self._asks_for_reasoning = False

    def read_whole(self, body: bytes, draft: Draft) -> None:
        _read_response(jsonio.decode(body, _RESPONSE), draft)

    def read_event(self, data: bytes, draft: Draft) -> None:
        if data == b"[DONE]":
            return
        event = jsonio.decode(data, _EVENT)
        if isinstance(event.delta, str):
            if event.type == "response.output_text.delta":
                draft.text.append(event.delta)
            elif event.type in _REASONING_EVENTS:
                draft.reasoning.append(event.delta)
            elif event.type == "response.function_call_arguments.delta":
                draft.call_pieces += 1
        elif event.type == "response.output_item.done" and event.item and draft.is_sent_back:
            draft.notes = [*(draft.notes or ()), event.item]
        elif event.type == "error" or event.error:
            raise ErrorInReply(data)
        elif event.type in _LAST_EVENTS and event.response:
            event.response.status = event.response.status or event.type.removeprefix("response.")
            event.response.output = event.response.output or draft.notes
            _read_response(event.response, draft)


def _marked_on_input(messages: Sequence[Message]) -> list[Message]:
    """A reply takes no mark for the cache, so the message before it does."""
    moved = list(messages)
    for index in range(len(moved) - 1, 0, -1):
        if moved[index].role == "assistant" and moved[index].cache_at:
            before = moved[index - 1]
            moved[index - 1] = replace(before, cache_at=(*before.cache_at, len(before.content)))
    return moved


def _items(reply: Message) -> list[dict[str, Any]]:
    # A resumed episode may have begun on the chat API.
    items: list[dict[str, Any]] = unpacked(reply) if isinstance(reply.native, list) else []
    if not items:
        if reply.content or not reply.tool_calls:
            items.append({"role": "assistant", "content": reply.content or NO_TEXT})
        items += ({"type": "function_call"} for _ in reply.tool_calls)
    calls = (item for item in items if item.get("type") == "function_call")
    for item, call in zip(calls, reply.tool_calls, strict=True):
        item |= {"call_id": call.id, "name": sent_name(call.name), "arguments": arguments_text(call)}
    return items


def _kept(output: list[_Output], streamed: list[_Output]) -> list[dict[str, Any]]:
    """The items that go back. What a call holds is in the draft already."""
    encrypted = {item.id: item.encrypted_content for item in (*output, *streamed) if item.encrypted_content}
    output = [item for item in output if item.type in ("reasoning", "message", "function_call")]
    # Reasoning is refused where no item follows it, or where it is only an id, as the provider stored none.
    while output and output[-1].type == "reasoning":
        output.pop()
    is_whole = all(item.id in encrypted or item.content for item in output if item.type == "reasoning")
    items = []
    for item in output:
        # An id would ask for the reasoning that came with it.
        kept = without_unset(type=item.type, id=item.id if is_whole else None, status=item.status)
        if item.type == "message":
            text = "".join(part.text or part.refusal for part in item.content or ())
            parts = [{"type": "output_text", "text": text, "annotations": []}]
            kept |= without_unset(role="assistant", phase=item.phase, content=parts)
        elif item.type == "reasoning":
            if not is_whole:
                continue
            kept |= without_unset(
                summary=[{"type": "summary_text", "text": part.text} for part in item.summary or ()],
                content=item.content
                and [{"type": "reasoning_text", "text": part.text} for part in item.content],
                encrypted_content=encrypted.get(item.id),
            )
        items.append(kept)
    return items


def _read_response(response: _Response, draft: Draft) -> None:
    if response.error:
        raise ErrorInReply(jsonio.encode({"error": response.error}))
    # What was streamed may hold commentary, so the whole response replaces it.
    if messages := [item for item in response.output or [] if item.type == "message"]:
        parts = [part for item in messages if item.phase != "commentary" for part in item.content or []]
        draft.text[:] = [part.text for part in parts]
        draft.refusal = "".join(part.refusal for part in parts)
    thoughts = [item for item in response.output or [] if item.type == "reasoning"]
    if texts := [part.text for item in thoughts for part in item.content or item.summary or []]:
        draft.reasoning[:] = ["\n\n".join(texts)]
    draft.served_model = response.model or ""
    draft.usage = response.usage.counted(response.service_tier) if response.usage else None
    draft.tool_calls = [
        ToolCall(item.name or "", written_arguments(item.arguments), item.call_id or "")
        for item in response.output or []
        if item.type == "function_call"
    ]
    if draft.is_sent_back:
        draft.native = _kept(response.output or [], draft.notes or [])
    details = response.usage and response.usage.output_tokens_details
    if details and details.output_tokens_per_turn is not None:
        raise SettingsError(VLLM_RESPONSES)
    reason = response.incomplete_details and response.incomplete_details.reason
    finish = finish_for(reason or response.status or "none", _FINISHES)
    draft.finish = "refusal" if draft.refusal else finish
