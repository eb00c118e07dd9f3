"""From a row of a user's file to an item, and back."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.types import LABELS, Item, Language, Place
from fire_tui.suites.formats.headers import (
    AGENT_FIELDS,
    CALL_FIELDS,
    CHECK_FIELDS,
    INPUT_FIELDS,
    OPTION_FIELDS,
    field_of,
    plain_name,
)
from fire_tui.suites.formats.rows import (
    HeaderError,
    Row,
    RowError,
    UnansweredError,
    flag_of,
    is_blank,
    language_of,
    missing,
    required_text,
    shown,
    structure_of,
    text_of,
    texts_of,
)
from fire_tui.suites.golds import check_depth, read_letters, read_options
from fire_tui.suites.layout import Layout, read_place
from fire_tui.suites.own.inputs import is_exported, last_asked, read_messages
from fire_tui.suites.own.kinds import infer_kind, kind_of, read_gold
from fire_tui.suites.prompter import Prompter

_NO_PLACE = Place()
_PLACE = Place.__struct_fields__
_ALL_LABELS = " ".join(LABELS)
_LANGUAGES: dict[str, Language] = {"en": "en", "english": "en", "zh": "zh", "chinese": "zh", "中文": "zh"}
_PLAIN_CHOICE = frozenset(("id", "question", "options", "answer", *_PLACE))
# In an exported row, these are taken to the letter.
_EXPORTED = {"question": str, "rubric": str, "reference": str, "options": list, "other_answers": list}
_ONLY_EXPORTED = {"prefers_judge": bool, "private": bool}


class _Header(Struct, frozen=True):
    """What the keys of a row mean. Rows share their keys, so this is worked out once."""

    fields: dict[str, str]  # by key; empty for a tag
    renamed: dict[str, str]  # known fields that are written in another way
    option_columns: tuple[str, ...]
    tags: tuple[str, ...]
    has_place: bool
    has_checks: bool
    agent_columns: tuple[str, ...]
    is_plain_choice: bool


@lru_cache(maxsize=1024)
def _header(keys: tuple[str, ...]) -> _Header:
    known: dict[str, str] = {}
    # A field's own name wins over another for it: beside `id`, 序号 is a tag.
    for key in sorted(keys, key=lambda key: plain_name(key) != plain_name(field_of(key))):
        field = field_of(key)
        if field and known.setdefault(field, key) != key and field not in INPUT_FIELDS:
            first = plain_name(known[field])
            if first == plain_name(key) or (first != plain_name(field) and field != "id"):
                raise HeaderError(f"{shown(known[field])} and {shown(key)} are the same field.")
    # In a Chinese exam bank with no other answer, 参考答案 is the answer.
    if "answer" not in known and "rubric" not in known and "reference" in known:
        known["answer"] = known.pop("reference")
    tags = tuple(key for key in keys if key not in known.values() and field_of(key) not in INPUT_FIELDS)
    if known.keys().isdisjoint(("question", "messages", "turns")):
        hint = did_you_mean("question", tags)
        raise HeaderError(f"there is no `question`.{hint} The fields are {shown(keys)}.")
    fields = {key: field_of(key) for key in keys} | {key: field for field, key in known.items()}
    meant_as_tags = ("tags", *(_ONLY_EXPORTED if "messages" in keys else ()))
    meant_as_tags += ("world",) if {"kind", "messages"} <= set(keys) else ()
    return _Header(
        fields=fields | {key: "tags" if key in meant_as_tags else "" for key in tags},
        renamed={key: field for field, key in known.items() if key != field},
        option_columns=tuple(field for field in OPTION_FIELDS if field in known),
        tags=tags,
        has_place=not known.keys().isdisjoint(_PLACE),
        has_checks=not known.keys().isdisjoint(CHECK_FIELDS),
        agent_columns=tuple(known[field] for field in AGENT_FIELDS if field in known),
        is_plain_choice="options" in keys and _PLAIN_CHOICE.issuperset(keys),
    )


def _read(row: Row, prompter: Prompter) -> Item:
    """The item, less its `INPUT_FIELDS`, which are read in the same way for every layout."""
    if "messages" in row and is_exported(row):
        return _exported(row, prompter)
    header = _header(tuple(row))
    # Large suites are mostly such rows, so they skip the steps that they do not need.
    question = header.is_plain_choice and row["options"] and text_of(row["question"], "question")
    if question and (options := read_options(row["options"])):
        answer, language = read_letters(row.get("answer"), options, None), language_of(question)
        item_id = text_of(row.get("id"), "id")
        return Item(item_id, "choice", question, answer, options, place=_place(row), language=language)
    if header.agent_columns:
        return _with_agent_fields(row, header, prompter)
    return _one_question(row, header, prompter)


def _one_question(row: Row, header: _Header, prompter: Prompter, needs_gold: bool = True) -> Item:
    tags = _tags(row, header) if header.tags else {}
    if header.renamed:
        row = _renamed(row, header)
    get = row.get
    question = text_of(get("question"), "question") or _last_turn(get("messages"))
    listed = get("options") or (header.option_columns and {key: row[key] for key in header.option_columns})
    options = read_options(listed) if listed else ()
    checks = _checks(row) if header.has_checks else {}
    kind = kind_of(row["kind"]) if "kind" in row else ""
    kind = kind or infer_kind(row, question, options, bool(checks) or not needs_gold)
    if options and kind != "choice":
        raise RowError(f"a {kind} item has no options. Write them into the question, or make it a choice.")
    fields = read_gold(kind, row, question, options)
    if kind == "checks" and needs_gold and not checks:
        raise UnansweredError(f"a checks item needs one of {', '.join((*CHECK_FIELDS, *CALL_FIELDS))}.")
    language = _stated_language(row["language"], question) if "language" in row else language_of(question)
    if "rubric" in fields and fields["rubric"].lower() in ("supported", "有据"):
        fields["rubric"] = prompter.templates[f"supported.{language}"]
    return Item(
        text_of(get("id"), "id"),
        kind,
        question,
        place=_place(row) if header.has_place else _NO_PLACE,
        cluster=text_of(row["cluster"], "cluster") if "cluster" in row else "",
        language=language,
        tags=tags,
        **(fields | checks if checks else fields),
    )


def _renamed(row: Row, header: _Header) -> Row:
    return {header.renamed.get(key, key): value for key, value in row.items()}


def _with_agent_fields(written: Row, header: _Header, prompter: Prompter) -> Item:
    """A column whose cell is not in its field's form is the user's own, and stays a tag."""
    from fire_tui.suites.own.conversations import are_turns, read_turns
    from fire_tui.suites.own.tools import are_calls, are_tools, check_calls, read_tools

    row = _renamed(written, header)
    given = {field: row[field] for field in AGENT_FIELDS if not is_blank(structure_of(row.get(field), field))}
    has_question = not (is_blank(row.get("question")) and is_blank(row.get("messages")))
    is_field = {
        "turns": "turns" in given and are_turns(given["turns"], has_question),
        "tools": are_tools(given.get("tools")),
    }
    has_gold = not all(is_blank(row.get(field)) for field in ("answer", "rubric", *CHECK_FIELDS))
    takes_names = any(is_field.values()) or not has_gold
    is_field |= {field: are_calls(given.get(field), field, takes_names) for field in CALL_FIELDS}
    own = tuple(key for key in header.agent_columns if not is_field[header.fields[key]])
    header = replace(header, tags=(*header.tags, *(key for key in own if header.fields[key] in given)))
    given = {field: value for field, value in given.items() if is_field[field]}
    calls = _calls(given)
    if "turns" in given:
        item = Item(text_of(row.get("id"), "id"), "conversation", "", tags=_tags(written, header))
        item = replace(item, place=_place(row), cluster=text_of(row.get("cluster"), "cluster"))
    else:
        item = _one_question(written, header, prompter, needs_gold=not calls)
    item = replace(item, tools=read_tools(given["tools"]) if "tools" in given else (), **calls)
    check_calls(item, item)
    return read_turns(row, item, prompter, _turn) if "turns" in given else item


def _calls(row: Row) -> dict[str, Any]:
    from fire_tui.suites.own.tools import read_calls

    return {
        field: calls for field in CALL_FIELDS if field in row and (calls := read_calls(row[field], field))
    }


def _turn(row: Row, prompter: Prompter) -> Item:
    """One with nothing to check has no kind."""
    turn, calls = _one_question(row, _header(tuple(row)), prompter, needs_gold=False), _calls(row)
    is_checked = turn.kind != "checks" or calls or _checks(row)
    return replace(turn, kind=turn.kind if is_checked else "", **calls)


def _last_turn(messages: object) -> str:
    """The question of a row that has only a conversation."""
    if not (turns := read_messages(messages)):
        raise missing("question")
    last = turns[last_asked(turns)]
    if last.role != "user":
        raise RowError("there is no `question`, and `messages` does not end with the user's turn.")
    return required_text(last.content, "question")


def _checks(row: Row) -> dict[str, Any]:
    checks = {
        "contains": texts_of(row.get("contains"), "contains"),
        "not_contains": texts_of(row.get("not_contains"), "not_contains"),
        "matches": text_of(row.get("matches"), "matches"),
        "refuses": flag_of(row.get("refuses"), "refuses"),
    }
    return {name: check for name, check in checks.items() if check or check is False}


def _exported(row: Row, prompter: Prompter) -> Item:
    """The gold is checked as any other, but no text is touched."""
    if row["kind"] == "casework":
        return _casework(row, prompter)
    own = {
        name: row[name] for name, form in (_EXPORTED | _ONLY_EXPORTED).items() if type(row.get(name)) is form
    }
    # A publisher's question may label its options in a way that we do not count.
    rest = {key: value for key, value in row.items() if key not in (*_ONLY_EXPORTED, "messages")}
    item = _read(rest if row["kind"] == "conversation" else rest | {"question": _ALL_LABELS}, prompter)
    try:
        return msgspec.convert(msgspec.structs.asdict(item) | own, Item)
    except msgspec.ValidationError as error:
        raise RowError(f"a row with a whole prompt must be as `data export` prints it: {error}.") from None


def _casework(row: Row, prompter: Prompter) -> Item:
    from fire_tui.suites.casework.world import open_world

    rest = {key: value for key, value in row.items() if key != "world"}
    item = _exported(rest | {"kind": "rubric", "rubric": "-"}, prompter)
    if not isinstance(world := row.get("world"), dict):
        raise RowError("a casework item needs its `world`, as `data export` prints it.")
    item = replace(item, kind="casework", rubric="", answer=row["answer"], world=world)
    try:
        open_world(item)
    except InputError as error:
        raise RowError(str(error)) from None
    return item


def _place(row: Row) -> Place:
    get = row.get
    try:
        return _known_place(get("exam"), get("sector"), get("line"), get("pillar"))
    except TypeError:  # A list or an object, which cannot be a key of the cache.
        return _known_place.__wrapped__(*map(get, _PLACE))


@lru_cache(maxsize=4096, typed=True)
def _known_place(*names: object) -> Place:
    return read_place(*map(text_of, names, _PLACE))


def _tags(row: Row, header: _Header) -> Row:
    tags = {key: row[key] for key in header.tags}
    if "tags" in tags and isinstance(tags["tags"], dict):
        tags = tags.pop("tags") | tags
    for key, value in tags.items():
        if not isinstance(value, str):
            check_depth(value, key)
    return tags


def _stated_language(value: object, question: str) -> Language:
    """Templates exist in two languages; any other is asked in the nearer of them."""
    name = re.split("[-_]", text_of(value, "language").lower())[0]
    return _LANGUAGES.get(name) or language_of(question)


USER_ITEMS = Layout(recognises=lambda row: True, read=_read, fields=lambda keys: _header(keys).fields)


def as_row(item: Item, prompter: Prompter) -> Row:
    """The row has `messages` only if it needs them, so that an edit to a plain row reaches its prompt."""
    item = replace(item, documents=())
    row = _fields_of(item)
    if item.tools:
        from fire_tui.suites.own.tools import tool_row

        row["tools"] = list(map(tool_row, item.tools))
    if item.turns:
        row["turns"] = [
            _fields_of(turn) | ({} if turn.messages in ((), prompter.messages(turn)) else _prompt_of(turn))
            for turn in item.turns
        ]
    with suppress(RowError):
        again = USER_ITEMS.read(row, prompter)
        if replace(again, messages=again.messages or prompter.messages(again)) == item:
            return row
    return row | _prompt_of(item)


def _fields_of(item: Item) -> Row:
    row: Row = msgspec.json.decode(msgspec.json.encode(replace(item, messages=(), turns=(), tools=())))
    row |= {**row.pop("place", {}), "language": item.language, "answer": item.answer}
    return row


def _prompt_of(item: Item) -> Row:
    return {"messages": msgspec.json.decode(msgspec.json.encode(item.messages))}
