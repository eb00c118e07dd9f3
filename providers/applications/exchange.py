"""What applications are given and give back, as JSON values. Calls and results have OpenAI's chat shape."""

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import uuid4

from fire_tui.core import jsonio
from fire_tui.core.errors import CallError
from fire_tui.core.text import one_line
from fire_tui.core.types import Message, Reply, Request, Tool, ToolCall, Usage
from fire_tui.providers.tool_calls import normalised_calls

# Where OpenAI, LangChain, Anthropic and others keep a call's arguments.
_ARGUMENTS = ("arguments", "args", "input", "parameters", "params")
_MOST_TOKENS = 1 << 31


def as_messages(messages: Iterable[Message]) -> list[dict[str, Any]]:
    return [_as_message(message) for message in messages]


def _as_message(message: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.answers:
        fields["tool_call_id"] = message.answers.id
    if message.tool_calls:
        fields["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    return fields


def as_tools(tools: Iterable[Tool]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
        }
        for tool in tools
    ]


def conversation_of(request: Request) -> str:
    """A judge's request has none, and must not share one with every other."""
    return request.conversation or str(uuid4())


def text_of(value: object) -> str:
    return value if isinstance(value, str) else jsonio.encode(value).decode()


def listed(value: object) -> list[Any]:
    """One thing where a list of them was expected is a list of one."""
    return [each for each in (value if isinstance(value, list) else [value]) if each]


def read_call(value: object) -> ToolCall:
    """In a stream, the further pieces of a call have no name."""
    if isinstance(value, str):
        return ToolCall(value, "{}")
    if not isinstance(value, dict):
        raise unreadable_call(value)
    fields = value["function"] if isinstance(value.get("function"), dict) else value
    arguments = next((fields[key] for key in _ARGUMENTS if fields.get(key) is not None), "")
    # Arguments under another name would be taken for none, and the call be scored as a wrong one.
    if arguments == "" and any(isinstance(fields[key], dict) for key in fields.keys() - {"result", "output"}):
        raise unreadable_call(value)
    key = value.get("call_id") or value.get("id") or ""
    return ToolCall(str(fields.get("name") or ""), text_of(arguments), str(key))


def unreadable_call(value: object) -> CallError:
    return CallError(f"a tool call needs a name and arguments, and one is {one_line(text_of(value), 200)}")


def read_usage(input_tokens: object, output_tokens: object) -> Usage | None:
    """Counts that are missing or make no sense leave the cost unknown, and do not spoil the reply."""
    counts = [str(count or 0).removesuffix(".0") for count in (input_tokens, output_tokens)]
    if not all(len(count) < 12 and count.isdecimal() and int(count) <= _MOST_TOKENS for count in counts):
        return None
    usage = Usage(int(counts[0]), int(counts[1]))
    return usage if usage.input or usage.output else None


def whole_reply(
    request: Request, text: str, sources: Iterable[object], calls: Iterable[ToolCall], usage: Usage | None
) -> Reply:
    whole = [ToolCall(call.name, call.arguments or "{}", call.id) for call in calls]
    for call in whole:
        if not call.name:
            raise unreadable_call(call.arguments)
    return Reply(
        text,
        usage=usage,
        tool_calls=normalised_calls(whole, request),
        sources=tuple(dict.fromkeys(map(text_of, sources))),
    )


def keys_of(fields: Mapping[str, object]) -> str:
    return f"the keys {one_line(', '.join(fields), 120)}" if fields else "no keys"
