"""Reads a reply of OpenAI's Chat Completions, whole or streamed, in the shapes that servers give it."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from fire_tui.core import jsonio
from fire_tui.core.protocols import Attempt
from fire_tui.core.types import Finish, ToolCall, Usage
from fire_tui.providers.dialect import Draft, ErrorInReply, extend_text, finish_for, from_total, stated_cost
from fire_tui.providers.tool_calls import is_object, written_arguments

# Any other reason (`abort`, `insufficient_system_resource`, a new one) leaves the reply unfinished.
_FINISHES: dict[str, Finish] = {
    "stop": "stop",
    "eos": "stop",
    "eos_token": "stop",
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_calls": "stop",
    "function_call": "stop",
    "length": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "repetition": "length",
    "content_filter": "refusal",
    "sensitive": "refusal",
}


class _Part(Struct, gc=False):
    type: str = "text"
    text: str = ""


class _Function(Struct, gc=False):
    name: str | None = None
    arguments: Any = None


class _ToolCall(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None  # Gemini's signature


class _Content(Struct, gc=False):
    content: str | list[_Part] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None
    function_call: _Function | None = None  # the older form
    # What must go back on the next turn.
    reasoning_details: Any = None  # OpenRouter
    thinking_blocks: Any = None  # LiteLLM
    encrypted_content: Any = None  # Ark
    extra_content: Any = None  # Gemini


class _TokenDetails(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_creation_input_tokens: int | None = None  # DashScope
    reasoning_tokens: int | None = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _TokenDetails | None = None
    completion_tokens_details: _TokenDetails | None = None
    prompt_cache_hit_tokens: int | None = None  # DeepSeek
    cached_tokens: int | None = None  # Moonshot
    reasoning_tokens: int | None = None  # SGLang
    cache_creation_input_tokens: int | None = None  # LiteLLM
    cost: Any = None  # OpenRouter and LiteLLM
    is_byok: Any = None
    cost_details: Any = None

    def counted(self, service_tier: str | None = None) -> Usage:
        prompt, completion = self.prompt_tokens_details, self.completion_tokens_details
        written = prompt and (prompt.cache_write_tokens or prompt.cache_creation_input_tokens)
        reasoning = (completion and completion.reasoning_tokens) or self.reasoning_tokens or 0
        read, output = from_total(self.prompt_tokens, self.completion_tokens, self.total_tokens)
        return Usage(
            read,
            output + reasoning if reasoning > output and not self.total_tokens else output,
            (prompt and prompt.cached_tokens) or self.prompt_cache_hit_tokens or self.cached_tokens or 0,
            reasoning,
            cache_written=written or self.cache_creation_input_tokens or 0,
            stated_cost=None if self.cost is None else self._whole_cost(),
            service_tier=service_tier or "",
        )

    def _whole_cost(self) -> float | None:
        cost = stated_cost(self.cost)
        if cost is None or not self.is_byok:
            return cost
        # With the user's own key, `cost` is only OpenRouter's fee, and the host bills the rest.
        details = self.cost_details if isinstance(self.cost_details, dict) else {}
        upstream = stated_cost(details.get("upstream_inference_cost"))
        return None if upstream is None else cost + upstream


class _Choice(Struct, gc=False):
    delta: _Content | None = None
    message: _Content | None = None
    text: str | None = None  # plain completions
    finish_reason: str | None = None
    usage: _Usage | None = None  # Moonshot
    error: Any = None  # OpenRouter
    native_finish_reason: Any = None  # OpenRouter


class _Completion(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    model: str | None = None
    service_tier: str | None = None
    error: Any = None
    object: str | None = None


class _Notes(Struct, gc=False):
    has_deltas: bool = False
    # Where a call is among the draft's, by its index in the stream, and by that with its id.
    places: dict[object, int] = {}
    # Calls that have the index, id and name of an earlier one, and the place of that.
    doubles: dict[int, int] = {}


_COMPLETION = msgspec.json.Decoder(_Completion)


def read_completion(body: bytes, draft: Draft) -> None:
    completion = jsonio.decode(body, _COMPLETION)
    if completion.error or completion.object == "error":
        raise ErrorInReply(body)
    if completion.model:
        draft.served_model = completion.model
    if completion.usage:
        draft.usage = completion.usage.counted(completion.service_tier)
    if completion.choices:
        _read_choice(completion.choices[0], draft)


def _read_choice(choice: _Choice, draft: Draft) -> None:
    if choice.error:
        raise ErrorInReply(jsonio.encode({"error": choice.error}))
    notes = draft.notes = draft.notes or _Notes()
    if said := choice.delta:
        notes.has_deltas = True
        _add(said, draft, _add_piece_of_call)
    elif choice.text:
        draft.text.append(choice.text)
    if choice.message:
        _add_message(choice.message, bool(choice.finish_reason or draft.finish), draft)
    if choice.usage:
        draft.usage = choice.usage.counted()
    if reason := choice.finish_reason:
        if notes.doubles:
            _drop_repeated_calls(draft)
        if not (draft.has_tools and draft.ends_by_a_call(f"{reason} {choice.native_finish_reason}")):
            finish = finish_for(reason, _FINISHES)
            draft.finish = "refusal" if draft.refusal else finish


def _add(said: _Content, draft: Draft, add_call: Callable[[_ToolCall, Draft], int]) -> None:
    if text := said.content:
        draft.text.append(text if isinstance(text, str) else _text_parts(text))
    # Some servers send the same reasoning under both names.
    if reasoning := said.reasoning or said.reasoning_content:
        draft.reasoning.append(reasoning)
    if said.refusal:
        draft.refusal += said.refusal
    if draft.is_sent_back:
        _keep(said, draft)
    if said.tool_calls or said.function_call:
        for call in said.tool_calls or [_ToolCall(function=said.function_call)]:
            place = add_call(call, draft)
            if call.extra_content and draft.is_sent_back:
                draft.native.setdefault("calls", {})[str(place)] = {"extra_content": call.extra_content}


def _keep(said: _Content, draft: Draft) -> None:
    """Notes the fields that go back as they came."""
    native = draft.native = draft.native or {}
    if said.reasoning and not said.reasoning_content:
        native["reasoning_field"] = "reasoning"
    if said.encrypted_content:
        native["encrypted_content"] = said.encrypted_content
    if said.extra_content:
        native["extra_content"] = said.extra_content
    for name, pieces in (
        ("reasoning_details", said.reasoning_details),
        ("thinking_blocks", said.thinking_blocks),
    ):
        for piece in pieces if isinstance(pieces, list) else ():
            if isinstance(piece, dict):
                _add_block(piece, native.setdefault(name, []), is_piece=draft.notes.has_deltas)


def _add_block(piece: dict[str, Any], blocks: list[dict[str, Any]], *, is_piece: bool) -> None:
    """A stream cuts a block of reasoning into pieces, and signs the last."""
    last = blocks[-1] if is_piece and blocks else {}
    field = next((name for name in ("text", "summary", "thinking") if isinstance(last.get(name), str)), "")
    if (
        not field
        or last.get("signature")
        or any(last.get(name) != piece.get(name) for name in ("type", "index"))
    ):
        blocks.append(piece)
        return
    more = str(piece.get(field) or "")
    last.update((name, value) for name, value in piece.items() if value and name != field)
    if not (piece.get("signature") and more == last[field]):
        extend_text(last, field, more)


def _add_message(message: _Content, is_last: bool, draft: Draft) -> None:
    """In a stream, a `message` is one more piece only where no delta has come. Else it repeats them."""
    if not (draft.notes.has_deltas and (draft.text or draft.reasoning or draft.tool_calls or draft.refusal)):
        draft.notes.has_deltas = False
        _add(message, draft, _add_call)
    elif is_last:
        whole = Draft(Attempt())
        _add(message, whole, _add_call)
        for pieces, repeated in ((draft.text, whole.text), (draft.reasoning, whole.reasoning)):
            if repeated and "".join(pieces).strip() in repeated[0]:
                pieces[:] = repeated
        if whole.tool_calls:
            draft.tool_calls, draft.notes.doubles = whole.tool_calls, {}


def _as_call(call: _ToolCall) -> ToolCall:
    function = call.function or _Function()
    return ToolCall(function.name or "", written_arguments(function.arguments), call.id or "")


def _add_call(call: _ToolCall, draft: Draft) -> int:
    draft.tool_calls.append(_as_call(call))
    return len(draft.tool_calls) - 1


def _add_piece_of_call(call: _ToolCall, draft: Draft) -> int:
    """Returns the call's place. Servers repeat ids and names, leave them out, or give every call index 0."""
    piece, calls, places = _as_call(call), draft.tool_calls, draft.notes.places
    place: int | None = places.get((call.index, piece.id), places.get(call.index))
    if place is None and not (piece.name or piece.id):
        if not (calls and piece.arguments):
            return -1
        place = len(calls) - 1
    if place is None or _begins_another(piece, calls[place]):
        if place is not None and piece.id and (piece.id, piece.name) == (calls[place].id, calls[place].name):
            draft.notes.doubles[len(calls)] = place
        place = _add_call(call, draft)
    elif not piece.name and (calls[place].id or not piece.id) and calls[place].arguments != "{}":
        draft.add_arguments(piece.arguments, place)
    else:
        begun = calls[place]
        name = begun.name if piece.name == begun.name else begun.name + piece.name
        # Some gateways open with an empty object, and then give the real one.
        so_far = "" if begun.arguments == "{}" and piece.arguments.strip() else begun.arguments
        calls[place] = ToolCall(name, so_far + piece.arguments, begun.id or piece.id)
    draft.call_pieces += 1
    places[call.index] = place
    if piece.id:
        places[call.index, piece.id] = place
    return place


def _begins_another(piece: ToolCall, begun: ToolCall) -> bool:
    if not (piece.name and begun.name):
        return False
    if piece.id and begun.id and piece.id != begun.id:
        return True
    if piece.name != begun.name:
        # Else it is the rest of the name.
        return bool(begun.arguments or piece.id or not begun.id)
    return begun.arguments.rstrip().endswith("}") and is_object(begun.arguments)


def _drop_repeated_calls(draft: Draft) -> None:
    """A server that ends a call by saying it again must not have it run twice."""
    calls, doubles = draft.tool_calls, draft.notes.doubles
    for place in sorted(doubles, reverse=True):
        if calls[place].arguments in ("", calls[doubles[place]].arguments):
            del calls[place]
        elif calls[doubles[place]].arguments == "{}":
            calls[doubles[place]] = calls.pop(place)
    doubles.clear()


def _text_parts(parts: list[_Part]) -> str:
    return "".join(part.text for part in parts if part.type == "text")
