"""A row with `turns`. Each turn is read by the rules of any other row."""

import json
from collections.abc import Callable
from difflib import get_close_matches

from msgspec.structs import replace

from fire_tui.core.types import Item
from fire_tui.suites.formats.headers import CALL_FIELDS, CHECK_FIELDS, INPUT_FIELDS, OPTION_FIELDS, field_of
from fire_tui.suites.formats.rows import (
    Row,
    RowError,
    UnansweredError,
    is_blank,
    keep_printed_answers,
    shown,
    structure_of,
    text_of,
    texts_of,
)
from fire_tui.suites.own.inputs import is_exported, read_inputs, read_messages
from fire_tui.suites.own.tools import check_calls, check_count, listed, within
from fire_tui.suites.prompter import Prompter

MOST_TURNS = 1000

# Beside `turns`, these are about one reply: that to the row's own question, or else the last.
_OF_ONE_REPLY = (
    *("answer", "other_answers", "options", *OPTION_FIELDS, "field_rules", "rubric", "reference"),
    *("contains", "matches", "refuses"),
)
_OF_EVERY_TURN = ("language", "multi", "tolerance", "exact")
_OF_THE_WHOLE = ("system", "messages", "tools", "turns", "exam", "sector", "line", "pillar", "cluster")
_CHECKED_BY = ("answer", "rubric", *CHECK_FIELDS, *CALL_FIELDS)
_FORM = '{"question": "…", "answer": "…"}'


def are_turns(value: object, has_question: bool) -> bool:
    """Whether a `turns` column is a conversation, and not the user's own note such as their number."""
    turns = structure_of(value, "turns")
    return not has_question or any(
        isinstance(turn, dict) and "question" in map(field_of, map(str, turn)) for turn in listed(turns)
    )


def read_turns(row: Row, whole: Item, prompter: Prompter, read: Callable[[Row, Prompter], Item]) -> Item:
    """`row` has our names for its fields, `whole` what holds for all turns, and `read` reads one."""
    turns = []
    for number, given in enumerate(_turn_rows(row), 1):
        with within(f"turn {number}"):
            turn = read({key: value for key, value in given.items() if key not in INPUT_FIELDS}, prompter)
            check_calls(turn, whole)
            turns.append(_with_prompt(replace(turn, id=turn.id or str(number)), given, prompter))
    if not (any(turn.kind for turn in turns) or whole.must_call or whole.must_not_call):
        raise UnansweredError("no turn has an `answer`, a `rubric`, a check or a `must_call`.")
    first, *later = turns
    return replace(
        whole,
        question=first.question,
        language=first.language,
        messages=first.messages,
        turns=(replace(first, messages=()), *later),
    )


def _turn_rows(row: Row) -> list[Row]:
    """Each with what the conversation states for it."""
    given = structure_of(row["turns"], "turns")
    if not isinstance(given, list):
        raise RowError(f"`turns` must be a list such as [{_FORM}], not {shown(row['turns'])}.")
    if isinstance(row["turns"], str):
        keep_printed_answers(given, lambda: json.loads(row["turns"], parse_float=str, strict=False))
    check_count(given, MOST_TURNS, "turns")
    turns = []
    for number, turn in enumerate(given, 1):
        with within(f"turn {number}"):
            turns.append(_turn_row(turn))
    question, answered = text_of(row.get("question"), "question"), turns[-1]
    if question and question == str(turns[0]["question"]).strip():
        answered = turns[0]
    elif question:
        turns.insert(0, answered := {"question": question})
    if "answer" in answered and not is_blank(row.get("answer")) and answered["answer"] != row["answer"]:
        raise RowError("the row and its turn each have an `answer`. Keep the turn's.")
    answered |= _stated(row, _OF_ONE_REPLY) | answered
    kind = text_of(row.get("kind"), "kind")
    for turn in turns:
        turn |= _stated(row, _OF_EVERY_TURN) | turn
        if kind.lower() not in ("", "conversation") and turn.keys() & {"answer", "rubric", "reference"}:
            turn.setdefault("kind", kind)
        if never := texts_of(row.get("not_contains"), "not_contains"):
            turn["not_contains"] = [*texts_of(turn.get("not_contains"), "not_contains"), *never]
    return turns


def _stated(row: Row, fields: tuple[str, ...]) -> Row:
    return {field: row[field] for field in fields if not is_blank(row.get(field))}


def _turn_row(turn: object) -> Row:
    """With our names for its fields, and no blank ones."""
    if isinstance(turn, str):
        turn = {"question": turn}
    if not isinstance(turn, dict):
        raise RowError(f"it must be a question, or an object such as {_FORM}, not {shown(turn)}.")
    if is_exported(turn):
        return dict(turn)
    row: Row = {}
    for key, value in turn.items():
        field = field_of(str(key))
        if is_blank(value):
            continue
        if field in _OF_THE_WHOLE:
            raise RowError(f"`{field}` belongs to the whole conversation. Put it beside `turns`.")
        # A turn needs no gold, so a mistyped one would leave it unchecked in silence.
        if not field and (close := get_close_matches(str(key).lower(), _CHECKED_BY, 1, cutoff=0.8)):
            raise RowError(f"{shown(key)} is not known. Did you mean {close[0]}?")
        if field in row:
            raise RowError(f"`{field}` is given twice.")
        row[field or str(key)] = value
    if "question" not in row:
        hint = " A fixed history goes in `messages`." if "role" in row else f" It has {shown(list(row))}."
        raise RowError(f"there is no `question`.{hint}")
    return row


def _with_prompt(turn: Item, row: Row, prompter: Prompter) -> Item:
    if "messages" in row:  # as `data export` prints it
        messages = tuple(read_messages(row["messages"]) or ())
        if [message.role for message in messages] != ["user"]:
            raise RowError("a turn's `messages` must be one message of the user's.")
        return replace(turn, messages=messages)
    inputs = read_inputs([(field, row[field]) for field in INPUT_FIELDS if field in row])
    return replace(turn, messages=inputs.prompt(turn, prompter, exported=False))
