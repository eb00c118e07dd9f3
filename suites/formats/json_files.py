"""JSONL and JSON."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import msgspec

from fire_tui.core.errors import InputError
from fire_tui.core.jsonio import decode
from fire_tui.suites.formats.headers import AGENT_FIELDS, Columns, field_of, plain_name
from fire_tui.suites.formats.rows import (
    JSON_VALUE,
    ROW_CHARACTERS,
    Part,
    Row,
    RowError,
    RowsOrProblems,
    keep_printed_answers,
    open_text,
)

_AS_PRINTED = msgspec.json.Decoder(float_hook=str)
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
# Where an object that wraps the rows usually keeps them.
_WRAPPERS = ("data", "items", "questions")
_JSONL_ADVICE = " JSONL has one object a line; a file that is one array must end in .json."
_TOO_LONG = f"the row is over the limit of {ROW_CHARACTERS:,} characters."


def read_jsonl(path: Path, expected: Columns) -> Iterator[Part]:
    yield Part(path, _lines(path))


def read_json(path: Path, expected: Columns) -> Iterator[Part]:
    yield Part(path, _elements(path, expected))


def _lines(path: Path) -> RowsOrProblems:
    with open_text(path) as file:
        for number, line in enumerate(iter(partial(file.readline, ROW_CHARACTERS + 1), ""), 1):
            if len(line) > ROW_CHARACTERS:
                raise InputError(f"{path}, row {number}: {_TOO_LONG}")
            if not line.isspace():
                yield number, _decode_row(line)


def _elements(path: Path, expected: Columns) -> RowsOrProblems:
    # Held as bytes, which are smaller than text and which `Raw` points into.
    with open_text(path) as file:
        data = file.read().encode()
    try:
        raw_rows = _ARRAY.decode(data)
    except (ValueError, RecursionError):
        yield from _other_json(data, path, expected)
        return
    for number, raw in enumerate(raw_rows, 1):
        yield number, _decode_element(raw)


def _other_json(data: bytes, path: Path, expected: Columns) -> RowsOrProblems:
    """An array with NaN in it, an object around the array, a single item, or JSONL named `.json`."""
    if not data.strip():
        return
    try:
        document = decode(data, JSON_VALUE)
    except json.JSONDecodeError as error:
        if isinstance(_decode_row(data.lstrip().partition(b"\n")[0]), RowError):
            where = f"line {error.lineno}, column {error.colno}"
            raise InputError(f"{path}, {where}: not valid JSON ({error.msg}).") from None
        yield from _lines(path)
        return
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON ({error}).") from None
    wrapper = _wrapper(document, path, expected) if isinstance(document, dict) else None
    if isinstance(document, dict) and wrapper is None:
        yield 1, _decode_row(data)
        return
    rows = document if wrapper is None else document[wrapper]
    with suppress(ValueError):  # The rows' own text, unless only the lenient reader takes it.
        rows = _ARRAY.decode(_OBJECT.decode(data)[wrapper] if wrapper is not None else data)
    for number, value in enumerate(rows if isinstance(rows, list) else [rows], 1):
        yield number, _decode_element(value) if isinstance(value, msgspec.Raw) else _as_row(value)


def _decode_element(raw: msgspec.Raw) -> Row | RowError:
    return RowError(_TOO_LONG) if len(raw) > ROW_CHARACTERS else _decode_row(bytes(raw))


def _wrapper(document: Row, path: Path, expected: Columns) -> str | None:
    """The key that holds the rows, unless the object is an item itself."""
    arrays = [key for key, value in document.items() if isinstance(value, list) and _are_objects(value)]
    if any(field_of(key) == "question" or plain_name(key) in expected for key in document.keys() - arrays):
        return None
    arrays = [key for key in arrays if field_of(key) not in AGENT_FIELDS]
    arrays = [key for key in arrays if key in _WRAPPERS] or arrays
    if len(arrays) > 1:
        raise InputError(f"{path} holds several lists of rows: {', '.join(arrays)}. Keep one to a file.")
    return arrays[0] if arrays else None


def _are_objects(values: list[object]) -> bool:
    """The messages of a conversation are part of an item, and no rows."""
    return bool(values) and isinstance(values[0], dict) and values[0].keys() != {"role", "content"}


def _decode_row(text: bytes | str) -> Row | RowError:
    try:
        value = decode(text, JSON_VALUE)
    except ValueError as error:
        cause = (
            f"{error.msg}, at column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
        )
        return RowError(f"not valid JSON ({cause}).{_JSONL_ADVICE if isinstance(text, str) else ''}")
    if not isinstance(value, dict):
        return _as_row(value)
    # An answer of 12.50 is compared at its printed precision, which a float has lost.
    answers, turns = _keys_with_golds(tuple(value))
    for key in answers:
        if type(gold := value[key]) is float or (type(gold) is list and _are_figures(gold, value)):
            value[key] = _as_printed(text, key)
    for key in turns:
        keep_printed_answers(value[key], partial(_as_printed, text, key))
    return value


def _are_figures(golds: list[object], row: Row) -> bool:
    """To another package's kind, a list of numbers may be one answer."""
    return float in map(type, golds) and row.get("kind") in (None, "", "number")


def _as_printed(text: bytes | str, key: str) -> object:
    return decode(text, _AS_PRINTED)[key]


@lru_cache(maxsize=1024)
def _keys_with_golds(keys: tuple[str, ...]) -> list[list[str]]:
    groups = ("answer", "other_answers"), ("turns",)
    return [[key for key in keys if field_of(key) in fields] for fields in groups]


def _as_row(value: object) -> Row | RowError:
    if isinstance(value, dict):
        return value
    advice = _JSONL_ADVICE if isinstance(value, list) else ""
    return RowError(f'an item must be a JSON object, such as {{"question": …}}.{advice}')
