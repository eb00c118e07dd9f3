"""An item's kind: as its row states it or its answer shows it, and the gold that each kind reads."""

import unicodedata
from collections.abc import Callable
from typing import Any

import msgspec

from fire_tui.core.errors import did_you_mean
from fire_tui.core.plugins import installed
from fire_tui.core.text import lazy_pattern
from fire_tui.core.types import LABELS, FieldRule
from fire_tui.suites.formats.rows import (
    Row,
    RowError,
    UnansweredError,
    flag_of,
    literal_of,
    missing,
    required_text,
    shown,
    text_of,
    texts_of,
)
from fire_tui.suites.golds import (
    check_among,
    count_inline_options,
    looks_like_object,
    parse_letters,
    read_letters,
    read_number,
    read_object,
    read_tolerance,
)
from fire_tui.suites.own.plain_golds import is_day_count, plain_kind, read_day

_LISTED_TEXTS = lazy_pattern(r"""\s*\[\s*["']""")
_FieldRules = dict[str, FieldRule]
_DECIMAL = lazy_pattern(r"-?[0-9]+(?:\.[0-9]+)?%?")
_LEVEL = lazy_pattern(r"\D*([1-5])\D*")


def kind_of(value: object) -> str:
    """Empty where none is stated."""
    kind = unicodedata.normalize("NFKC", text_of(value, "kind")).lower() if value else ""
    if kind == "conversation":
        raise RowError("a conversation needs `turns`.")
    if kind and kind not in KINDS and kind not in installed("scorer"):
        raise RowError(
            f"{shown(kind)} is not a kind.{did_you_mean(kind, KINDS)} The kinds are {', '.join(KINDS)}."
        )
    return kind


def read_gold(kind: str, row: Row, question: str, options: tuple[str, ...]) -> dict[str, Any]:
    return KINDS.get(kind, _as_written)(row, question, options)


def infer_kind(row: Row, question: str, options: tuple[str, ...], has_checks: bool) -> str:
    if options:
        return "choice"
    if row.get("rubric"):
        return "rubric"
    answer = row.get("answer")
    if type(answer) is int or _is_decimal(answer):
        return "date" if is_day_count(str(answer), question) else "number"
    if looks_like_object(answer):
        return "json"
    if not (golds := _golds(answer)):
        if has_checks:
            return "checks"
        raise UnansweredError("there is no `answer`, no `rubric` and no check.")
    if letters := parse_letters(",".join(golds)):
        # With no options to choose among, letters out of order are a word, such as DCF or ECB.
        is_word = golds[0].isalpha() and len(golds) == 1 and golds[0].upper() != letters
        if not is_word or LABELS.index(letters[-1]) < count_inline_options(question):
            return "choice"
    kinds = {plain_kind(gold) for gold in golds}
    if "" in kinds:
        raise RowError(
            f"the answer {shown(answer)} is free text. Give the row a `kind`: "
            "equivalence has a judge compare it, text asks for these words, and number for its figure."
        )
    return kinds.pop() if len(kinds) == 1 else "text"


def _is_decimal(answer: object) -> bool:
    """Most numeric golds are, and need no closer look."""
    return isinstance(answer, str) and bool(_DECIMAL.fullmatch(answer))


def _golds(answer: object) -> tuple[str, ...]:
    """One gold, or a list of accepted ones. Several lines are one text, and [0, 1] is an interval."""
    if isinstance(answer, list) or (isinstance(answer, str) and _LISTED_TEXTS.match(answer)):
        return texts_of(answer, "answer")
    return (text,) if (text := text_of(answer, "answer")) else ()


def _accepted(row: Row, read: Callable[[str], str] = str) -> dict[str, Any]:
    if not (golds := _golds(row.get("answer"))):
        raise missing("answer")
    if "other_answers" in row:
        golds += texts_of(row["other_answers"], "other_answers")
    answer, *others = dict.fromkeys(map(read, golds))
    return {"answer": answer, "other_answers": tuple(others)}


def _choice(row: Row, question: str, options: tuple[str, ...]) -> dict[str, Any]:
    multi = flag_of(row["multi"], "multi") if "multi" in row else None
    letters = read_letters(row.get("answer"), options, multi)
    if not options:
        count = count_inline_options(question)
        if count < 2:
            raise RowError(
                "there are no options: give `options`, or fields A, B and so on. "
                "If the answer is a rating or a word, set `kind` to text."
            )
        check_among(letters, count)
    return {"answer": letters, "options": options, "multi": multi}


def _json(row: Row, question: str, options: tuple[str, ...]) -> dict[str, Any]:
    rules = row.get("field_rules") or {}
    try:
        rules = rules and msgspec.convert(literal_of(rules) if isinstance(rules, str) else rules, _FieldRules)
    except msgspec.ValidationError as error:
        raise RowError(f"`field_rules` is not as `data export` prints it: {error}.") from None
    exact = bool(flag_of(row.get("exact"), "exact"))
    return {"answer": read_object(row.get("answer"), "answer"), "exact": exact, "field_rules": rules}


def _number(row: Row, question: str, options: tuple[str, ...]) -> dict[str, Any]:
    is_plain = _is_decimal(row.get("answer")) and "other_answers" not in row
    gold = {"answer": row["answer"]} if is_plain else _accepted(row, read_number)
    return gold | {"tolerance": read_tolerance(row["tolerance"])} if "tolerance" in row else gold


def _date(row: Row, question: str, options: tuple[str, ...]) -> dict[str, Any]:
    return _accepted(row, read_day)


def _text(row: Row, question: str, options: tuple[str, ...]) -> dict[str, Any]:
    return _accepted(row)


def _checks_alone(row: Row, question: str, options: tuple[str, ...]) -> dict[str, Any]:
    if _golds(row.get("answer")):
        raise RowError("a checks item has no `answer`. Leave `kind` out, and both are scored.")
    return {}


def _rubric(row: Row, question: str, options: tuple[str, ...]) -> dict[str, Any]:
    reference = text_of(row.get("reference"), "reference") or text_of(row.get("answer"), "answer")
    return {"rubric": _rubric_text(row.get("rubric")), "reference": reference}


def _as_written(row: Row, question: str, options: tuple[str, ...]) -> dict[str, Any]:
    """For a kind that another package scores. Its question is the whole prompt."""
    rubric = _rubric_text(row["rubric"]) if row.get("rubric") else ""
    reference = text_of(row.get("reference"), "reference")
    return {"answer": row.get("answer"), "rubric": rubric, "reference": reference}


def _rubric_text(rubric: object) -> str:
    if isinstance(rubric, list):
        levels = [(str(grade), text) for grade, text in enumerate(rubric, 1)]
    elif isinstance(rubric, dict):
        levels = [(_LEVEL.sub(r"\1", key), text) for key, text in rubric.items()]
    else:
        return required_text(rubric, "rubric")
    if sorted(grade for grade, _ in levels) != list("12345"):
        raise RowError("`rubric` must be text, or the five levels from 1 to 5.")
    return "\n".join(f"{grade}: {required_text(text, f'rubric {grade}')}" for grade, text in sorted(levels))


# Each kind reads the fields of `Item` that its scorer needs.
KINDS = {
    "choice": _choice,
    "number": _number,
    "text": _text,
    "date": _date,
    "spans": lambda row, *_: {"answer": required_text(row.get("answer"), "answer")},
    "math": _text,
    "json": _json,
    "rubric": _rubric,
    "equivalence": _text,
    "checks": _checks_alone,
}
