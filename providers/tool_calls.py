"""Tool calls in a form that every API takes back, whatever the model or its server first wrote."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from zlib import crc32

import msgspec
from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.types import Message, Request, Tool, ToolCall

# Stands for a call that the model wrote and its server could not read. No tool has this name, so the model
# gets an error and another turn.
MALFORMED = "malformed_call"
_OBJECT = msgspec.json.Decoder(dict[str, Any])
# What OpenAI's, Anthropic's and Gemini's rules have in common.
_NAME = re.compile(r"[A-Za-z_][\w-]{0,63}", re.ASCII)


@lru_cache(maxsize=1024)
def sent_name(name: str) -> str:
    """A tool may have any name, and a model may make one up. An API refuses the whole request for either."""
    if _NAME.fullmatch(name):
        return name
    plain = re.sub(r"^[\d_-]+", "", re.sub(r"[^\w-]+", "_", name, flags=re.ASCII)).rstrip("_")
    return f"{plain[:55] or 'tool'}_{crc32(name.encode(errors='replace')):08x}"


def declaration(tool: Tool, schema_field: str) -> dict[str, Any]:
    name = sent_name(tool.name)
    description = tool.description if name == tool.name else f"{tool.name}: {tool.description}"
    schema = tool.parameters
    if "type" not in schema or "properties" not in schema:
        schema = {"type": "object", "properties": {}} | schema
    return {"name": name, **({"description": description} if description else {}), schema_field: schema}


def written_arguments(arguments: object) -> str:
    """Some servers send an object where the API has JSON text."""
    return arguments if isinstance(arguments, str) else jsonio.encode(arguments).decode() if arguments else ""


def arguments_object(call: ToolCall) -> dict[str, Any]:
    """Servers parse the history's arguments too, so text that is no JSON object goes back inside one."""
    try:
        return _OBJECT.decode(call.arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return {"invalid_json": call.arguments}


def is_object(arguments: str) -> bool:
    try:
        _OBJECT.decode(arguments)
    except (ValueError, RecursionError):
        return False
    return True


def arguments_text(call: ToolCall) -> str:
    """As the model wrote it, where that is valid: a prefix cache holds those very tokens."""
    return call.arguments if is_object(call.arguments) else jsonio.encode(arguments_object(call)).decode()


def sendable(messages: tuple[Message, ...]) -> Sequence[Message]:
    """APIs refuse a call with no result after it, and some a call that they never made."""
    sent = list(messages)
    for index, message in enumerate(messages):
        if not (calls := message.tool_calls):
            continue
        result = messages[index + 1] if index + 1 < len(messages) else None
        if not (result and result.answers):
            sent[index] = replace(message, tool_calls=(), native=None)
        elif len(calls) == 1 and calls[0].name == MALFORMED:
            said = f"{message.content}\n{calls[0].arguments}".strip()
            sent[index] = replace(message, content=said, tool_calls=(), native=None, cache_at=())
            error = "That tool call could not be read, so nothing was run. Write it again, or answer."
            sent[index + 1] = Message("user", error, cache_at=(len(error),) if result.cache_at else ())
    return sent


def normalised_calls(calls: Sequence[ToolCall], request: Request) -> tuple[ToolCall, ...]:
    """With each tool's own name, and an id that no other call of the reply has."""
    names = {sent_name(tool.name): tool.name for tool in request.tools}
    found: dict[str, ToolCall] = {}
    for index, call in enumerate(calls):
        key = call.id
        if not (key and key.isprintable()) or key in found:
            key = made_id(len(request.messages), index)
        found[key] = ToolCall(names.get(call.name, call.name or MALFORMED), call.arguments, key)
    return tuple(found.values())


def made_id(position: int, index: int) -> str:
    """It follows from the call's place alone. Mistral's templates want nine letters and digits."""
    return f"c{position:04x}{index:04x}"
