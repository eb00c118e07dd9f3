"""Right answers: options and letters, numbers, and JSON objects. A number stays text, with its precision."""

import json
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from fire_tui.core.jsonio import decode, is_deeper
from fire_tui.core.text import lazy_pattern
from fire_tui.core.types import LABELS
from fire_tui.suites.formats.rows import DEPTH, RowError, literal_of, missing, shown, text_of

_MOST_OPTIONS = len(LABELS)
_OWN_LABEL = lazy_pattern(r"[(（]?([A-J])(?:[)）、．:：]|\.(?![A-Z]\.))\s*(?=\S)")
_LONE_CAPITAL = lazy_pattern(r"(?<![A-Za-z])[A-J](?![A-Za-z])")
_BETWEEN_LETTERS = lazy_pattern(r"\band\b|[\s,;、.。&和()\[\]'\"]")


def read_options(value: object) -> tuple[str, ...]:
    """From a list, an object keyed by letter, or a cell that holds either or a labelled option a line."""
    listed = value if isinstance(value, list) else _as_list(value)
    try:
        options = tuple(map(str.strip, listed))
    except TypeError:
        options = tuple(text_of(each, "options") for each in listed)
    if not all(options):
        # Tables have as many columns as their longest question.
        options = options[: max((at + 1 for at, text in enumerate(options) if text), default=0)]
        if "" in options[:_MOST_OPTIONS]:
            raise RowError(f"option {LABELS[options.index('')]} is empty.")
    if not options:
        return ()
    if not 2 <= len(options) <= _MOST_OPTIONS:
        raise RowError(f"a question has 2 to {_MOST_OPTIONS} options, and this one has {len(options)}.")
    return _without_own_labels(options) if "A" in options[0] else options


def _as_list(options: object) -> list[Any]:
    if isinstance(options, str):
        options = _from_cell(options.strip())
    if isinstance(options, dict):
        return _in_label_order(options)
    if options is None or options == "":
        return []
    if not isinstance(options, list):
        raise RowError(f"`options` must be a list, not {shown(options)}.")
    return options


def count_inline_options(question: str) -> int:
    """How many labels, from A on, stand alone in a question that holds its own options."""
    found = set(_LONE_CAPITAL.findall(unicodedata.normalize("NFKC", question)))
    return next((index for index, label in enumerate(LABELS) if label not in found), len(LABELS))


def read_letters(value: object, options: tuple[str, ...], multi: bool | None, field: str = "answer") -> str:
    """The right letters, sorted. With no `options` any label will do."""
    if isinstance(value, str) and len(value) == 1 and value in LABELS[: len(options) or None]:
        return value
    written = _as_written(value)
    if not written:
        raise missing(field)
    letters = parse_letters(written)
    if not letters and written in options and not written.isdecimal():
        letters = LABELS[options.index(written)]
    # "BAD" may be three letters or the text of an option; a number may count from 0 or from 1.
    if not letters or (len(letters) > 1 and written in options):
        raise RowError(f'`{field}` must be option letters, such as "B" or "AC", not {shown(value)}.')
    if options:
        check_among(letters, len(options), field)
    if multi is False and len(letters) > 1:
        raise RowError(f"`{field}` is {letters}, but the question is marked as having one right option.")
    return letters


def check_among(letters: str, option_count: int, field: str = "answer") -> None:
    last = LABELS[option_count - 1]
    if letters[-1] > last:
        raise RowError(f"`{field}` is {letters}, but the options run from A to {last}.")


@lru_cache(maxsize=4096)
def parse_letters(written: str) -> str:
    """Empty unless the text is distinct labels in one case, with or without separators."""
    letters = _BETWEEN_LETTERS.sub("", unicodedata.normalize("NFKC", written))
    distinct = set(letters.upper())
    is_labels = distinct <= set(LABELS) and len(distinct) == len(letters)
    return "".join(sorted(distinct)) if is_labels and (letters.isupper() or letters.islower()) else ""


def _from_cell(text: str) -> object:
    if text.startswith(("[", "{")):
        return literal_of(text)
    lines = [line for line in text.split("\n") if line.strip()]
    return lines if len(lines) > 1 and _without_own_labels(lines) != tuple(lines) else text


def _as_written(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "" if value is None else shown(value)


def _in_label_order(options: dict[object, object]) -> list[object]:
    by_label = {str(key).strip().upper(): text for key, text in options.items()}
    if len(by_label) < len(options) or not by_label.keys() <= set(LABELS):
        raise RowError(f"options must be keyed by the letters A to J, not {shown(list(options))}.")
    return [by_label.get(label) for label in LABELS]


def _without_own_labels(options: Sequence[str]) -> tuple[str, ...]:
    """Drop "A. ", "B. " where every option has its own, since the prompt adds them."""
    bare = []
    for label, option in zip(LABELS, options, strict=False):
        found = _OWN_LABEL.match(option)
        if not found or found[1] != label:
            return tuple(options)
        bare.append(option[found.end() :])
    return tuple(bare)


# 12,5 and 1.234,5 and 1 234: no one reading of these is safe.
_OTHER_NOTATION = lazy_pattern(r"\d,(?!\d{3}(?!\d))\d|\d\.\d+[.,]\d|\d[ '’]\d{3}|(?<![\d,])0,\d")
# What a spreadsheet makes of 3/4 or 1-2.
_DATE = lazy_pattern(r"\d[-/]\d\d?[-/]\d|\d月\d\d?日|\d-[A-Z][a-z]{2}$")
_YES_OR_NO = {
    "yes": "yes true y",
    "no": "no false n",
    "是": "是 是的 正确 对 √ ✓",
    "否": "否 不是 错误 错 不正确 不对 × ✗",
}
_MEANINGS = {word: meaning for meaning, words in _YES_OR_NO.items() for word in words.split()}


def yes_or_no(text: str) -> str:
    """Which of yes, no, 是 and 否 the text means, or nothing."""
    return _MEANINGS.get(text.lower().rstrip(".。"), "")


def read_number(text: str) -> str:
    if meaning := yes_or_no(text):
        return meaning
    if not re.search(r"\d", text) or _DATE.search(text):
        raise RowError(f"`answer` must be a number, with or without a unit, not {shown(text)}.")
    if _OTHER_NOTATION.search(unicodedata.normalize("NFKC", text)):
        raise RowError(f"`answer` is {shown(text)}. Write one number with a decimal point, as in 1234.5.")
    return text


def read_tolerance(value: object) -> float | None:
    """A fraction of the gold, as 0.01 or as 1%."""
    if not (text := unicodedata.normalize("NFKC", text_of(value, "tolerance"))):
        return None
    try:
        tolerance = float(Decimal(text.removesuffix("%").replace(",", ".")).scaleb(-2 * text.endswith("%")))
    except (ArithmeticError, ValueError):
        tolerance = -1
    if not 0 <= tolerance < 1:
        raise RowError(f"`tolerance` is relative and below 1, such as 0.01 or 1%, not {shown(value)}.")
    return tolerance


_OBJECT = msgspec.json.Decoder(dict[str, Any])
_FENCE = lazy_pattern(r"\A```(?:json)?|```\Z", re.IGNORECASE)
# Strings come first, so that punctuation inside them is left alone. Some of FIRE's golds have /n for \n.
_STRING_OR_SLIP = lazy_pattern(r'"(?:[^"\\]|\\.)*+"?|“[^”]*+”?|[，：｛｝［］\u3000]|/n', re.DOTALL)
_REPAIRS = {"，": ",", "：": ":", "｛": "{", "｝": "}", "［": "[", "］": "]", "\u3000": " ", "/n": " "}


def read_object(value: object, field: str) -> dict[str, Any]:
    """An object, or its text, which may be fenced and have full-width punctuation."""
    if value is None or value == "":
        raise missing(field)
    gold = _parse(value) if isinstance(value, str) else value
    if not isinstance(gold, dict):
        raise RowError(f"`{field}` must be a JSON object, not {shown(value)}.")
    if not gold:
        raise RowError(f"`{field}` has no fields, so every reply would match it.")
    check_depth(gold, field)
    return gold


def looks_like_object(value: object) -> bool:
    return isinstance(value, dict) or (isinstance(value, str) and value.lstrip().startswith(("{", "```")))


def outline(gold: object) -> str:
    """The gold's field names and types, with no value and no list's length."""
    if isinstance(gold, dict):
        fields = (f"{json.dumps(key, ensure_ascii=False)}: {outline(value)}" for key, value in gold.items())
        return "{" + ", ".join(fields) + "}"
    if isinstance(gold, list):
        members = {key: value for each in gold if isinstance(each, dict) for key, value in each.items()}
        return f"[{outline(members)}, ...]" if members else "<array>"
    if isinstance(gold, bool):
        return "<boolean>"
    # Null passes for a string: a type with one value would give the answer away.
    return "<number>" if isinstance(gold, int | float) else "<string>"


def _parse(text: str) -> dict[str, Any] | None:
    try:
        return decode(_STRING_OR_SLIP.sub(_repair, _FENCE.sub("", text.strip())), _OBJECT)
    except ValueError:
        return None


def _repair(found: re.Match[str]) -> str:
    token = found[0]
    return json.dumps(token[1:-1]) if token[0] == "“" else _REPAIRS.get(token, token)


def check_depth(value: object, field: str, most: int = DEPTH) -> None:
    if is_deeper(value, most):
        raise RowError(f"`{field}` is nested more than {most} deep.")
