"""Gemini's generateContent."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct

from fire_tui.core import jsonio
from fire_tui.core.errors import RejectedError
from fire_tui.core.plan import ModelSpec, Sampling
from fire_tui.core.types import Finish, Message, Tool, ToolCall, Usage
from fire_tui.providers.dialect import (
    NO_TEXT,
    Dialect,
    Draft,
    ErrorInReply,
    extend_text,
    finish_for,
    split_system,
    without_unset,
)
from fire_tui.providers.hosts import Host
from fire_tui.providers.native import unpacked
from fire_tui.providers.route import Route
from fire_tui.providers.tool_calls import arguments_object, declaration, sent_name

_FINISHES: dict[str, Finish] = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "SAFETY": "refusal",
    "RECITATION": "refusal",
    "BLOCKLIST": "refusal",
    "PROHIBITED_CONTENT": "refusal",
    "SPII": "refusal",
    "LANGUAGE": "refusal",
    "MODEL_ARMOR": "refusal",
    "ESCALATION": "refusal",
}
# Google's stand-in, for a call in the history that this model did not make.
_NO_SIGNATURE = "skip_thought_signature_validator"


class _FunctionCall(Struct, gc=False):
    name: str = ""
    args: Any = None
    id: str | None = None


class _Part(Struct, gc=False, rename="camel"):
    function_call: _FunctionCall | None = None
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None


class _Content(Struct, gc=False):
    parts: list[_Part] | None = None


class _Candidate(Struct, gc=False, rename="camel"):
    content: _Content | None = None
    finish_reason: str | None = None
    finish_message: str | None = None
    continuation_token: str | None = None


class _Feedback(Struct, gc=False, rename="camel"):
    block_reason: str | None = None


class _Usage(Struct, gc=False, rename="camel"):
    prompt_token_count: int = 0
    cached_content_token_count: int = 0
    candidates_token_count: int = 0
    thoughts_token_count: int = 0

    def counted(self) -> Usage:
        output = self.candidates_token_count + self.thoughts_token_count
        return Usage(
            self.prompt_token_count, output, self.cached_content_token_count, self.thoughts_token_count
        )


class _Response(Struct, gc=False, rename="camel"):
    candidates: list[_Candidate] | None = None
    prompt_feedback: _Feedback | None = None
    usage_metadata: _Usage | None = None
    model_version: str | None = None
    error: Any = None


# An error may come inside an array, and so does a stream whose `alt=sse` a gateway has dropped.
_RESPONSES: "msgspec.json.Decoder[_Response | list[_Response]]" = msgspec.json.Decoder(
    _Response | list[_Response]
)


class GeminiRoute(Route):
    version_path = "/v1beta"

    def headers(self) -> dict[str, str]:
        return {"x-goog-api-key": self.credentials.key} if self.credentials.key else {}


class Gemini(Dialect):
    takes_tools = True

    def __init__(self, spec: ModelSpec, host: Host) -> None:
        super().__init__(spec, host)
        resource = (
            spec.model if spec.model.startswith(("models/", "tunedModels/")) else f"models/{spec.model}"
        )
        self.path = (
            f"{quote(resource)}:{'streamGenerateContent?alt=sse' if spec.stream else 'generateContent'}"
        )

    def settings(self, sampling: Sampling, switch: dict[str, Any]) -> dict[str, Any]:
        config = without_unset(
            temperature=sampling.temperature, topP=sampling.top_p, maxOutputTokens=sampling.max_tokens
        )
        return {"generationConfig": config | switch}

    def prompt(self, messages: Sequence[Message]) -> dict[str, Any]:
        system, turns = split_system(messages)
        contents: list[dict[str, Any]] = []
        calls: list[dict[str, Any]] = []  # the last reply's, that are still to get their results
        for turn in turns:
            if turn.role == "assistant":
                parts = _parts(turn)
                contents.append({"role": "model", "parts": parts})
                if calls := [part["functionCall"] for part in parts if "functionCall" in part]:
                    contents.append({"role": "user", "parts": []})
            elif calls:
                named = {name: value for name, value in calls.pop(0).items() if name != "args"}
                response = {"error" if turn.is_error else "result": turn.content}
                contents[-1]["parts"].append({"functionResponse": named | {"response": response}})
            else:
                contents.append({"role": "user", "parts": [{"text": turn.content}]})
        return without_unset(
            systemInstruction={"parts": [{"text": system}]} if system else None, contents=contents
        )

    def tools(self, tools: Sequence[Tool]) -> dict[str, Any]:
        declared = [declaration(tool, "parametersJsonSchema") for tool in tools]
        return {"tools": [{"functionDeclarations": declared}]}

    def read_whole(self, body: bytes, draft: Draft) -> None:
        responses = jsonio.decode(body, _RESPONSES)
        for response in responses if isinstance(responses, list) else [responses]:
            _read_response(response, draft)

    def read_event(self, data: bytes, draft: Draft) -> None:
        if data != b"[DONE]":
            self.read_whole(data, draft)


def _parts(reply: Message) -> list[dict[str, Any]]:
    parts: list[dict[str, Any]] = unpacked(reply) or [
        *([{"text": reply.content}] if reply.content else []),
        *({"functionCall": {}, "thoughtSignature": _NO_SIGNATURE} for _ in reply.tool_calls),
    ]
    for part, call in zip((part for part in parts if "functionCall" in part), reply.tool_calls, strict=True):
        part["functionCall"] |= {"name": sent_name(call.name), "args": arguments_object(call)}
    return parts if reply.content or reply.tool_calls else [*parts, {"text": NO_TEXT}]


def _keep(part: _Part, draft: Draft) -> None:
    """Notes the parts in their order. Pieces of text are joined, but never with one that is signed."""
    parts = draft.native = draft.native or []
    kept = without_unset(thought=part.thought or None, thoughtSignature=part.thought_signature)
    if part.function_call:
        # An id that we made up is no business of the server's.
        parts.append(kept | {"functionCall": without_unset(id=part.function_call.id or None)})
    elif part.thought_signature:
        parts.append(kept | {"text": part.text or ""})
    elif part.text and parts and parts[-1].keys() == {*kept, "text"}:
        extend_text(parts[-1], "text", part.text)
    elif part.text:
        parts.append(kept | {"text": part.text})


def _read_response(response: _Response, draft: Draft) -> None:
    if response.error:
        raise ErrorInReply(jsonio.encode({"error": response.error}))
    if response.model_version:
        draft.served_model = response.model_version
    if response.usage_metadata and response.usage_metadata.prompt_token_count:
        draft.usage = response.usage_metadata.counted()
    if response.prompt_feedback and (reason := response.prompt_feedback.block_reason):
        draft.finish, draft.refusal = "refusal", f"the prompt was blocked ({reason})"
    elif response.candidates:
        _read_candidate(response.candidates[0], draft)


def _read_candidate(candidate: _Candidate, draft: Draft) -> None:
    for part in (candidate.content and candidate.content.parts) or []:
        if draft.is_sent_back:
            _keep(part, draft)
        if part.text:
            (draft.reasoning if part.thought else draft.text).append(part.text)
        if call := part.function_call:
            draft.call_pieces += 1
            draft.tool_calls.append(
                ToolCall(call.name, jsonio.encode(call.args or {}).decode(), call.id or "")
            )
    token = draft.notes = candidate.continuation_token or draft.notes
    reason = candidate.finish_reason
    if reason == "CONTINUATION" and token:
        draft.continuation = {"continuationToken": token}
    elif reason == "PUP_LIMITED_DISABLED":
        raise RejectedError(f"the account is restricted ({reason})")
    elif reason and reason != "FINISH_REASON_UNSPECIFIED":
        if draft.ends_by_a_call(reason, candidate.finish_message or ""):
            return
        draft.finish = finish_for(reason, _FINISHES)
        if draft.finish == "refusal":
            draft.refusal = f"the reply was blocked ({reason})"
