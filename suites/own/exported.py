"""A conversation or an episode with tools in a row of `fire-tui export`, so that it can be scored again.

The row's `transcript` holds what was said, and its `episode` what the other columns lack of the item.
"""

from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core.types import (
    EpisodeFacts,
    Finish,
    FixedTool,
    Item,
    Message,
    Outcome,
    Reply,
    Tool,
    ToolCall,
    ToolFault,
    Usage,
    Verdict,
)
from fire_tui.suites.formats.rows import Row, RowError, structure_of, text_of

Shape = TypeVar("Shape")
_MOST_TOKENS = 10**12


class _Step(Struct):
    """One message of a `transcript`. The item's own have no `seconds`."""

    role: str
    content: str
    seconds: float | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    sources: tuple[str, ...] = ()
    finish: Finish = "stop"
    input_tokens: int | None = None
    output_tokens: int | None = None
    name: str = ""  # of the tool
    error: ToolFault | None = None


class Exchange(Struct, frozen=True):
    """What a model and its tools said for one result."""

    # In order, each with its role and, for a tool's result, the tool's name.
    said: tuple[tuple[Literal["model", "tool"], str, Reply], ...]
    # Where it failed or was cut short, which the transcript cannot show.
    verdict: Verdict | None


def episode_column(item: Item) -> Row:
    """As `data export` prints these fields."""
    turns = [
        msgspec.to_builtins(turn) | {"language": turn.language, "answer": turn.answer} for turn in item.turns
    ]
    fields = {
        "language": item.language,
        "messages": item.messages,
        "turns": turns,
        "must_call": item.must_call,
        "must_not_call": item.must_not_call,
        "world": item.world,
        "private": item.private,
    }
    return {name: msgspec.to_builtins(value) for name, value in fields.items() if value}


def item_fields(row: Row) -> Row:
    return _column(row, "episode", dict[str, Any])


def as_offered(item: Item, row: Row) -> Item:
    """With its prompt as it was sent, and its tools. Their results are all in the transcript."""
    messages = _column(item_fields(row), "messages", tuple[Message, ...])
    if not messages:
        raise RowError("`episode` holds no `messages`.")
    tools = () if item.world else _column(row, "tools_offered", tuple[Tool, ...], ())
    return replace(item, messages=messages, tools=tuple(map(FixedTool, tools)))


def read_exchange(row: Row) -> Exchange:
    served = text_of(row.get("served_model"), "served_model")
    said: list[tuple[Literal["model", "tool"], str, Reply]] = []
    for step in _column(row, "transcript", list[_Step]):
        if step.seconds is None:
            continue
        if step.role == "tool":
            said.append(
                ("tool", step.name, Reply(step.content, seconds=step.seconds, fault=step.error or ""))
            )
            continue
        counts = [each for each in (step.input_tokens, step.output_tokens) if each is not None]
        is_counted = len(counts) == 2 and all(0 <= each < _MOST_TOKENS for each in counts)
        reply = Reply(
            step.content,
            step.reasoning,
            step.finish,
            usage=Usage(counts[0], counts[1]) if is_counted else None,
            served_model=served,
            seconds=step.seconds,
            tool_calls=step.tool_calls,
            sources=step.sources,
        )
        said.append(("model", "", reply))
    return Exchange(tuple(said), _early_end(row, [reply for role, _, reply in said if role == "model"]))


def _early_end(row: Row, replies: list[Reply]) -> Verdict | None:
    outcome, reason = text_of(row.get("outcome"), "outcome"), text_of(row.get("reason"), "reason")
    if outcome == Outcome.FAILED:
        return Verdict(Outcome.FAILED, None, reason)
    if outcome != Outcome.TRUNCATED:
        return None
    calls = sum(len(reply.tool_calls) for reply in replies)
    facts = EpisodeFacts(len(replies), calls, breaches=_column(row, "breaches", tuple[str, ...], ()))
    return Verdict(Outcome.TRUNCATED, 0.0, reason, episode=facts)


def _column(row: Row, name: str, shape: type[Shape], default: object = None) -> Shape:
    try:
        return msgspec.convert(structure_of(row.get(name), name) or default, shape)
    except (RowError, msgspec.ValidationError) as error:
        raise RowError(
            f"`{name}` is not as `export` writes it ({str(error).rstrip('.')}). A spreadsheet cuts long "
            "cells, so export as JSONL, or give `score` the folder of the run."
        ) from None
