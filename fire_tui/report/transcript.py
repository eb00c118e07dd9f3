"""A conversation or an agent's episode as every front end shows it. Providers' own blocks are left out."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from fire_tui.core import jsonio
from fire_tui.core.errors import InputError
from fire_tui.core.plan import Plan
from fire_tui.core.text import lazy_pattern
from fire_tui.core.types import ExpectedCall, Item, Message, Reply, Tool, ToolCall, Usage, Verdict
from fire_tui.store.calls import Call, Saved
from fire_tui.store.records import Record


class Step(NamedTuple):
    """One message of a transcript."""

    message: Message
    turn: int
    reply: Reply | None  # None for the item's own messages
    verdict: Verdict | None  # on the last reply of each checked turn of a conversation


def is_episode(item: Item, saved: Saved | Record) -> bool:
    """Whether there is more to show than a prompt and one reply."""
    if item.is_episode or (saved.verdict and saved.verdict.episode):
        return True
    return any(call.reply.tool_calls for call in saved.calls)


def steps(item: Item, saved: Saved) -> list[Step]:
    entries = saved.transcript(item)
    facts = saved.verdict and saved.verdict.episode
    ends = {entry.turn: at for at, entry in enumerate(entries) if entry.is_reply}
    verdicts = {ends.get(turn): verdict for turn, verdict in enumerate(facts.turns if facts else ())}
    return [Step(*entry, verdicts.get(at)) for at, entry in enumerate(entries)]


def tools_offered(item: Item, plan: Plan) -> list[Tool]:
    """No code of the user's is run for this: the plan holds what its tools said of themselves."""
    own = [each.tool for each in item.tools]
    if item.world:
        from fire_tui.suites.casework.world import open_world

        with suppress(InputError):  # another version made the item
            own += open_world(item).tools
    return list({tool.name: tool for tool in (*plan.offered_tools, *own)}.values())


def total_usage(calls: Sequence[Call]) -> Usage | None:
    """Of the model's replies. None unless the server counted every one."""
    usages = [call.reply.usage for call in calls if call.role == "model"]
    counted = [usage for usage in usages if usage]
    return reduce(add, counted) if counted and len(counted) == len(usages) else None


def total_seconds(calls: Sequence[Call]) -> float:
    return sum(call.reply.seconds for call in calls)


_ESCAPES = lazy_pattern(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")


def call_text(call: ToolCall) -> str:
    """The arguments are as the model wrote them, but with letters in place of their JSON escapes."""

    def letters(found: re.Match[str]) -> str:
        return found[0] if found[0] == "\\\\" else json.loads(f'"{found[0]}"')

    return f"{call.name} {_ESCAPES.sub(letters, call.arguments)}".rstrip()


def result_text(text: str) -> str:
    """A JSON object or list as an outline, with its numbers as they were written. Other text is unchanged."""
    if text[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return "\n".join(_outline(json.loads(text, parse_int=str, parse_float=str)))
    return text


def _outline(value: object) -> Iterator[str]:
    if not (value and isinstance(value, dict | list)):
        yield from (value if value and isinstance(value, str) else json.dumps(value)).split("\n")
        return
    is_list = isinstance(value, list)
    members = list(value.values() if isinstance(value, dict) else value)
    is_nested = [bool(each) and isinstance(each, (dict, list)) for each in members]
    if not any(is_nested):
        texts = [each if each and isinstance(each, str) else json.dumps(each) for each in members]
        if "\n" not in "".join(texts):
            yield " · ".join(texts if is_list else map("{}: {}".format, value, texts))
            return
    labels = ["-"] * len(value) if is_list else [f"{key}:" for key in value]
    for label, member, nested in zip(labels, members, is_nested, strict=True):
        lines = list(_outline(member))
        if is_list or not (nested or lines[1:]):
            label += f" {lines.pop(0)}"
        yield label
        yield from map("  ".__add__, lines)


def expected_call_text(call: ExpectedCall) -> str:
    return f"{call.name} {jsonio.encode(call.arguments).decode()}" if call.arguments else call.name


def numbered(sources: Sequence[str]) -> str:
    return "\n".join(f"{number}. {source}" for number, source in enumerate(sources, 1))


def message_rows(item: Item, saved: Saved) -> list[dict[str, Any]]:
    """The `transcript` of an exported row."""
    return [_message_row(step) for step in steps(item, saved)]


def _message_row(step: Step) -> dict[str, Any]:
    message, turn, reply, verdict = step
    row: dict[str, Any] = {"role": message.role, "content": message.content, "turn": turn}
    if message.tool_calls:
        row["tool_calls"] = [
            {"id": call.id, "name": call.name, "arguments": call.arguments} for call in message.tool_calls
        ]
    if call := message.answers:
        row |= {"name": call.name, "tool_call_id": call.id, "error": (reply and reply.fault) or None}
    elif reply:
        row |= {
            "reasoning": reply.reasoning,
            "sources": reply.sources,
            "finish": reply.finish,
            "input_tokens": reply.usage.input if reply.usage else None,
            "output_tokens": reply.usage.output if reply.usage else None,
        }
    if reply:
        row["seconds"] = reply.seconds
    if verdict:
        row["verdict"] = {name: getattr(verdict, name) for name in _OF_A_TURN}
    return row


_OF_A_TURN = ("outcome", "score", "extracted", "reason", "doubt", "span", "grades")
