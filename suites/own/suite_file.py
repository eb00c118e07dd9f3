"""A suite that a small TOML file defines: its data, columns, prompt, scorer and cells."""

import os
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import tomli
from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.types import Item, Message, Place, labelled_options
from fire_tui.suites.builtin import FileSuite
from fire_tui.suites.formats.files import check_size, explained
from fire_tui.suites.formats.headers import (
    CALL_FIELDS,
    FIELDS,
    INPUT_FIELDS,
    OPTION_FIELDS,
    field_of,
    plain_name,
)
from fire_tui.suites.formats.rows import (
    SUITE_FILE_BYTES,
    HeaderError,
    Row,
    RowError,
    is_blank,
    keep_printed_answers,
    open_text,
    shown,
    structure_of,
    text_of,
)
from fire_tui.suites.golds import read_tolerance
from fire_tui.suites.layout import Layout, read_place
from fire_tui.suites.own.inputs import read_inputs
from fire_tui.suites.own.items import USER_ITEMS
from fire_tui.suites.own.kinds import kind_of
from fire_tui.suites.own.tools import are_tools, listed, read_calls, read_tools, tool_row
from fire_tui.suites.prompter import Prompter

_PLACE = Place.__struct_fields__
_NAME = re.compile(r"[^/\\\x00-\x1f\x7f-\x9f]{1,100}")


class _Definition(Struct, frozen=True):
    data: str
    name: str = ""
    scorer: str = ""
    prompt: str = ""
    system: str = ""
    context: str = ""
    documents: str | list[str] = ""
    messages: str | list[Any] = ""
    language: str = ""
    multi: bool | None = None
    tolerance: float | str | None = None
    rubric: str | list[str] = ""
    contains: str | list[str] = ""
    not_contains: str | list[str] = ""
    matches: str = ""
    refuses: bool | None = None
    turns: str | list[Any] = ""
    tools: str | list[Any] = ""
    must_call: str | list[Any] | dict[str, Any] = ""
    must_not_call: str | list[Any] | dict[str, Any] = ""
    columns: dict[str, str | list[str]] = {}
    cells: dict[str, Any] = {}


# The braces of a JSON example, which hold quotes, and those of \boxed{…} are not slots.
_SLOT = re.compile(r"(?<!\\boxed)\{(\w[\w ()（）-]*)\}")


class _Mapped:
    """Puts rows in the form of users' items, and reads them as those are."""

    def __init__(self, definition: _Definition) -> None:
        self._columns = _known(definition.columns, FIELDS, "columns.")
        for field, name in self._columns.items():
            if isinstance(name, list) and field not in ("options", "context"):
                raise RowError(f"columns.{field} names one column. `prompt` can bring in others.")
        self._named = {
            plain_name(name): field
            for field, names in self._columns.items()
            for name in (names if isinstance(names, list) else [names])
        }
        cells = _known(definition.cells, (*_PLACE, "column", "values"), "cells.")
        column, values = cells.pop("column", ""), cells.pop("values", {})
        if not (isinstance(column, str) and isinstance(values, dict) and bool(column) == bool(values)):
            raise RowError('cells.column = "…" names a column, and [cells.values] places each of its values.')
        self._cell_column = column
        self._cells = {value.strip(): _place(to, f"cells.values.{value}.") for value, to in values.items()}
        self._prompt = definition.prompt.strip()
        self._slots = _SLOT.findall(self._prompt)
        if self._prompt and not self._slots:
            raise RowError("`prompt` needs {question}, or every item would be asked the same.")
        kind = "" if definition.scorer == "conversation" else kind_of(definition.scorer)
        stated = {field: getattr(definition, field) for field in FIELDS if hasattr(definition, field)}
        stated |= {"kind": kind, "tolerance": read_tolerance(definition.tolerance)}
        stated = {field: value for field, value in stated.items() if value not in ("", None)}
        shared = [(field, stated.pop(field)) for field in INPUT_FIELDS if field in stated]
        inputs = read_inputs(shared) if shared else None
        self._tools = read_tools(stated.pop("tools")) if "tools" in stated else ()
        for field in CALL_FIELDS:
            if field in stated:  # As a list, which no row takes for a tag.
                stated[field] = msgspec.to_builtins(list(read_calls(stated[field], field)))
        if "turns" in stated:
            # TOML's dates become text.
            turns = listed(msgspec.to_builtins(structure_of(stated["turns"], "turns")))
            stated["turns"] = [{"question": turn} if isinstance(turn, str) else turn for turn in turns]
        self._defaults = stated | _place(cells, "cells.")
        self.layout = Layout(
            lambda row: True, self._read, columns=self._named, fields=cache(self._fields), inputs=inputs
        )

    def _fields(self, keys: tuple[str, ...]) -> dict[str, str]:
        taken = {*self._columns, *(OPTION_FIELDS if "options" in self._columns else ())}
        placed = set(map(plain_name, self._slots))
        fields = {}
        for key in keys:
            name, usual = plain_name(key), field_of(key)
            field = self._named.get(name) or ("" if usual in taken else usual)
            # What the prompt places is not sent twice. The column that places rows may be called 行业
            # and yet hold the user's own names.
            is_placed = (name in placed or field in placed) and field in ("", *INPUT_FIELDS)
            places_rows = name == plain_name(self._cell_column) and name not in self._named
            fields[key] = "tags" if is_placed or places_rows or key == "tags" else field
        return fields

    def _read(self, row: Row, prompter: Prompter) -> Item:
        own: Row = {"tags": dict(_as_tags(row.get("tags")))}
        for key, field in self.layout.fields(tuple(row)).items():
            if field not in ("", "tags"):
                own[field] = row[key]
            elif key != "tags":
                own["tags"][key] = row[key]
        own |= {field: self._column(row, field) for field in self._columns}
        for field, value in (self._defaults | self._place(row)).items():
            if own.get(field) in ("", None):
                own[field] = value
        if self._tools:
            own["tools"] = self._all_tools(own)
        item = USER_ITEMS.read(own, prompter)
        if not self._prompt:
            return item
        # What the prompt adds is part of the question, so that ids tell rows apart and judges see it.
        first = item.turns[0] if item.turns else item
        text = self._filled(row, first)
        filled = replace(first, question=text, messages=(Message("user", text),) * ("options" in self._slots))
        if not item.turns:
            return filled
        # A first turn's own context stays in front.
        context = item.messages[0].content.removesuffix(prompter.messages(first)[0].content)
        asked = Message("user", context + (filled.messages or prompter.messages(filled))[0].content)
        turns = (replace(filled, messages=()), *item.turns[1:])
        return replace(item, question=text, messages=(asked,), turns=turns)

    def _all_tools(self, own: Row) -> list[Row]:
        """A row's own tool takes the place of a shared one of its name."""
        added = read_tools(own["tools"]) if are_tools(own.get("tools")) else ()
        if not (added or is_blank(structure_of(own.get("tools"), "tools"))):
            own["tags"]["tools"] = own["tools"]
        return list({fixed.tool.name: tool_row(fixed) for fixed in (*self._tools, *added)}.values())

    def _column(self, row: Row, field: str) -> object:
        name = self._columns[field]
        return [_cell(row, each) for each in name] if isinstance(name, list) else _cell(row, name)

    def _place(self, row: Row) -> dict[str, str]:
        value = text_of(_cell(row, self._cell_column), self._cell_column) if self._cell_column else ""
        if value and value not in self._cells:
            raise RowError(
                f"[cells.values] has no place for {shown(value)}.{did_you_mean(value, self._cells)}"
            )
        return self._cells.get(value, {})

    def _filled(self, row: Row, item: Item) -> str:
        def value(slot: re.Match[str]) -> str:
            name = slot[1]
            if name == "question":
                return item.question
            if name == "options":
                return "\n".join(labelled_options(item))
            if field_of(name) == "answer" or plain_name(name) == plain_name(str(self._columns.get("answer"))):
                raise HeaderError(f"the prompt's {slot[0]} would give the answer away.")
            is_mapped = name in INPUT_FIELDS and name in self._columns
            return text_of(self._column(row, name) if is_mapped else _cell(row, name), name)

        return _SLOT.sub(value, self._prompt)


def _as_tags(value: object) -> Row:
    return value if isinstance(value, dict) else {} if value is None else {"tags": value}


def _cell(row: Row, name: str) -> object:
    if name in row:
        return row[name]
    for key, value in row.items():
        if plain_name(key) == plain_name(name):
            return value
    raise HeaderError(
        f"there is no column {shown(name)}.{did_you_mean(name, row)} There are {shown(list(row))}."
    )


def read_suite_file(path: Path) -> tuple[FileSuite, Path]:
    """The suite, and the file or folder of its data."""
    with explained(path):
        check_size(path, SUITE_FILE_BYTES)
        with open_text(path) as file:
            text = file.read()
    try:
        typed = _known(written := tomli.loads(text), _Definition.__struct_fields__, "")
        if key := next((key for key in written if field_of(key) == "turns"), None):
            keep_printed_answers(written[key], lambda: tomli.loads(text, parse_float=str)[key])
        if "data" not in typed:
            raise RowError('a suite file names its items, as in data = "desk.csv".')
        definition = msgspec.convert(typed, _Definition, strict=False)
        if definition.name and not _NAME.fullmatch(definition.name):
            raise RowError("`name` must be one short line, with no slash.")
        layout = _Mapped(definition).layout
    except (RowError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {str(error).replace('`$.', '`')}") from None
    except (ValueError, RecursionError) as error:
        advice = "Text goes in straight quotes, and a Windows path in single quotes."
        raise InputError(f"{path} is not valid TOML: {error}. {advice}") from None
    data = path.parent / os.path.expanduser(definition.data.strip().replace("\\", "/"))  # noqa: PTH111
    if not definition.data.strip() or not os.path.exists(data):  # noqa: PTH110
        raise InputError(f"{path}: `data` names {data}, which does not exist. It is relative to this file.")
    return FileSuite(definition.name.strip() or path.stem, layout=layout), data


def _place(typed: object, where: str) -> dict[str, str]:
    if not isinstance(typed, dict) or not all(isinstance(name, str) for name in typed.values()):
        raise RowError(f'{where[:-1]} must be like {{ sector = "banking", pillar = "risk" }}.')
    place = _known(typed, _PLACE, where)
    read_place(*(place.get(field, "").strip() for field in _PLACE))
    return place


def _known(table: dict[str, Any], known: Collection[str], where: str) -> dict[str, Any]:
    """The table, with each key as we spell it."""
    entries = {}
    spelled = {plain_name(key): key for key in known}
    for typed, value in table.items():
        if (key := spelled.get(plain_name(typed))) is None:
            hint = did_you_mean(typed, known) or f" The keys here are {', '.join(known)}."
            raise RowError(f"{where}{typed} is not known.{hint}")
        if key in entries:
            raise RowError(f"{where}{key} is set twice.")
        entries[key] = value
    return entries
