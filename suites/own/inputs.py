"""What the model sees besides the question: a system prompt, earlier turns, context and documents."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import astuple, replace

from fire_tui.core.text import lazy_pattern
from fire_tui.core.types import Item, Message, ToolCall
from fire_tui.suites.formats.rows import (
    Row,
    RowError,
    literal_of,
    shown,
    text_of,
)
from fire_tui.suites.own.documents import document_names
from fire_tui.suites.prompter import Prompter

_ROLE_NAMES: dict[Literal["system", "user", "assistant"], str] = {
    "system": "system developer 系统",
    "user": "user human customer client 用户 客户",
    "assistant": "assistant ai gpt model bot agent 助手 助理 模型 客服",
}
_ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in names.split()}
_FORM = '`messages` must be a list such as [{"role": "user", "content": "…"}]'
_STRUCTURED = lazy_pattern(r"\[\s*[\[\]{]|\{")
_IN_EVERY_EXPORT = frozenset(("id", "kind", "question", "language", "answer", "messages"))


def is_exported(row: Row) -> bool:
    """Whether the row is as `data export` prints one that holds its whole prompt."""
    return isinstance(row.get("messages"), list) and row.keys() >= _IN_EVERY_EXPORT


def read_messages(value: object) -> list[Message] | None:
    """From a list or its JSON text. None for other text, such as a transcript that was pasted in."""
    if isinstance(value, str) and _STRUCTURED.match(value.strip()):
        value = literal_of(value.strip())
    elif not isinstance(value, list | dict):
        return None
    if not isinstance(value, list):
        raise RowError(f"{_FORM}, in valid JSON, not {shown(value)}.")
    return [message for turn in value for message in _read_turn(turn)]


def _read_turn(turn: object) -> list[Message]:
    match turn:
        case [str(asked), str(replied)] if asked not in _ROLES:
            return [Message("user", asked), Message("assistant", replied)]
        case {"role": "assistant", "tool_calls": [_, *_] as calls, **rest}:
            return [Message("assistant", _content(rest.get("content") or ""), tuple(map(_tool_call, calls)))]
        case {"role": "tool", "content": content, **rest}:
            return [_tool_result(rest, content)]
        case [name, content] | {"role": name, "content": content} | {"from": name, "value": content}:
            role = _ROLES.get(str(name).strip().lower())
            if role is None:
                raise RowError(f"a role must be system, user, assistant or tool, not {shown(name)}.")
            return [Message(role, _content(content))]
    raise RowError(f"{_FORM}, and it holds {shown(turn)}.")


def _tool_call(call: object) -> ToolCall:
    """In OpenAI's shape, or as `data export` prints it."""
    given = call.get("function", call) if isinstance(call, dict) else None
    if not (isinstance(call, dict) and isinstance(given, dict) and given.get("name")):
        raise RowError(f"in `messages`, a tool call must have a `function` with a `name`, not {shown(call)}.")
    name, arguments = text_of(given["name"], "name"), literal_of(_json_text(given.get("arguments") or {}))
    if not isinstance(arguments, dict):
        raise RowError(f"in `messages`, the arguments of {shown(name)} are not a JSON object.")
    return ToolCall(name, _json_text(arguments), text_of(call.get("id"), "id"))


def _tool_result(message: Mapping[Any, object], content: object) -> Message:
    """Until it is paired with its call, it holds only that call's id."""
    exported = message.get("answers")
    called = text_of(exported.get("id") if isinstance(exported, dict) else message.get("tool_call_id"), "id")
    match content:
        case [{"type": "text"}, *_]:
            content = _content(content)
    is_error = message.get("is_error") is True
    return Message("tool", _json_text(content), answers=ToolCall("", id=called), is_error=is_error)


def _json_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _with_results_paired(messages: list[Message]) -> list[Message]:
    """Every API wants each call's result straight after the reply that made it. Calls are given ids."""
    paired: list[Message] = []
    while (at := len(paired)) < len(messages):
        message = messages[at]
        if message.role == "tool":
            raise RowError("in `messages`, a tool's result follows no call of that tool.")
        results = [each for each in messages[at + 1 : at + 1 + len(message.tool_calls)] if each.answers]
        calls: list[ToolCall] = []
        answers = []
        for call in message.tool_calls:
            fitting = (each for each in results if each.answers and each.answers.id in ("", call.id))
            if (result := next(fitting, None)) is None:
                raise RowError(f"in `messages`, the call of {shown(call.name)} has no result after it.")
            results.remove(result)
            # Mistral takes only ids of nine letters or digits.
            calls.append(replace(call, id=call.id or f"call{at + len(calls):05}"))
            answers.append(replace(result, answers=calls[-1]))
        paired += [replace(message, tool_calls=tuple(calls)), *answers]
    return paired


def last_asked(messages: Sequence[Message]) -> int:
    """Where the user last spoke, if at most tool calls and their results follow. Else the last message."""
    at = len(messages) - 1
    while at > 0 and (messages[at].role == "tool" or messages[at].tool_calls):
        at -= 1
    return at if messages[at].role == "user" else len(messages) - 1


def _content(content: object) -> str:
    match content:
        case str(text) | {"text": str(text)}:
            return text
        case list(parts) if all(isinstance(part, dict) for part in parts):
            return "\n".join(map(_content, parts))
    raise RowError(f"a message's content must be text, not {shown(content)}.")


class Inputs(Struct, frozen=True):
    system: list[str]
    turns: list[Message]
    context: list[str]
    documents: list[str]  # their names

    def texts(self) -> list[str]:
        return [*self.system, *(turn.content for turn in self.turns), *self.context, *self.documents]

    def over(self, shared: "Inputs | None") -> "Inputs":
        """With the shared value of each field that is empty here."""
        if shared is None:
            return self
        return Inputs(*(own or other for own, other in zip(astuple(self), astuple(shared), strict=True)))

    def prompt(self, item: Item, prompter: Prompter, exported: bool) -> tuple[Message, ...]:
        """The turns of an `exported` row are its whole prompt, unless they stop short of the question."""
        messages = list(self.turns)
        last = messages[last_asked(messages)] if exported and messages else None
        if not (last and (last.role == "user" or item.question.endswith(last.content))):
            messages = _with_question(messages, item, prompter)
        if any(message.tool_calls or message.answers for message in self.turns):
            messages = _with_results_paired(messages)
        if self.documents or self.context:
            at = last_asked(messages)
            parts = (*map(prompter.documents.text, self.documents), *self.context, messages[at].content)
            messages[at] = replace(messages[at], content="\n\n".join(parts))
        prompter.documents.add_if_long((*self.context, *self.system))
        if self.system:  # Many chat templates take only one system message.
            texts = [*self.system, messages.pop(0).content] if messages[0].role == "system" else self.system
            messages.insert(0, Message("system", "\n\n".join(dict.fromkeys(texts))))
        return tuple(messages)


def read_inputs(cells: Sequence[tuple[str, object]]) -> Inputs:
    """From pairs of a field and a value. Several columns of one field add up."""
    inputs = Inputs([], [], [], [])
    for field, value in cells:
        if field == "documents":
            inputs.documents.extend(document_names(value))
        elif field == "messages" and (turns := read_messages(value)) is not None:
            inputs.turns.extend(turns)
        elif text := _passage(value, field):
            (inputs.system if field == "system" else inputs.context).append(text)
    return inputs


def _passage(value: object, field: str) -> str:
    """A list of passages is joined. A record or a table stays JSON."""
    parts = literal_of(value) if isinstance(value, str) and value.startswith("[") else value
    if isinstance(parts, list) and all(isinstance(part, str) for part in parts):
        return "\n\n".join(filter(None, map(str.strip, parts)))
    return (
        json.dumps(value, ensure_ascii=False) if isinstance(value, Mapping | list) else text_of(value, field)
    )


def _with_question(turns: list[Message], item: Item, prompter: Prompter) -> list[Message]:
    asked = item.messages or prompter.messages(item)
    # A logged chat ends with a reply to the very question, which would give the answer away.
    if len(turns) > 1 and turns[-1].role == "assistant":
        at = last_asked(turns[:-1])
        turns = turns[: at + 1] if turns[at].content.strip() == item.question else turns
    elif turns and turns[-1].role == "tool":  # The model is to go on from these results.
        at = last_asked(turns)
        if turns[at].role == "user" and item.question in turns[at].content:
            return [*_with_question(turns[: at + 1], item, prompter), *turns[at + 1 :]]
    if not turns or turns[-1].role != "user":
        return [*turns, *asked]
    *earlier, last = turns
    text = last.content.strip()
    if text in item.question:
        return [*earlier, *asked]
    if item.question not in text or item.messages:
        # Many chat templates refuse two user messages in a row.
        return [*earlier, *asked[:-1], Message("user", f"{text}\n\n{asked[-1].content}")]
    # What goes on after the question is the user's own instruction on the answer's form.
    if not text.endswith(item.question) and all(option in text for option in item.options):
        return list(turns)
    return [*earlier, *prompter.messages(replace(item, question=text))]
