"""Scores a JSON answer: the reply's JSON object must hold every field of the gold."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any

from msgspec.structs import replace

from fire_tui.core.protocols import Judge
from fire_tui.core.text import one_line
from fire_tui.core.types import Item, Outcome, Verdict
from fire_tui.scorers.json.objects import Found, last_object, parse
from fire_tui.scorers.verdicts import RuleScorer, compared, no_answer

_NUMBER = re.compile(r"[-+]?[0-9]{1,40}(?:\.[0-9]{1,40})?")
# Chinese has no spaces between words, so one beside it means nothing.
_IDLE_SPACE = re.compile(r" (?:(?![!-~])|(?<![!-~] ))")
# A number inside a line starts an entry only where a short label and its colon follow.
_NUMBERING = re.compile(
    r"^ *\(?[0-9]{1,2}[.、)]|(?<=[ ;。,])\(?[0-9]{1,2}[.、)](?![0-9])(?=[^:,;。\n]{1,40}:)", re.MULTILINE
)
_LONGEST_KEPT = 2000
_LONGEST_VALUE = 50_000
_LOOK_BACK = 8000
_MOST_EXAMPLES = 3
_MOST_KEYS = 2000
_WRAPPER_DEPTH = 3
# Under any other key, an inner object may be an example or another case.
_WRAPPER = re.compile(
    r"(?i)(?:final[ _]?)?(?:answer|results?|data|output|response)|(?:最终)?(?:答案|结果)|输出"
)


class JsonScorer(RuleScorer):
    async def score(self, item: Item, answer: str, judge: Judge) -> Verdict:
        found, doubt = _answer_object(answer)
        if found is None:
            return no_answer("The reply holds no JSON object.", None, doubt)
        source = answer[slice(*found.span)]
        given = parse(source) if found.closed else None
        if given is None:
            return no_answer("The reply's last object is not valid JSON.", found.span)
        matcher = _Matcher(item.exact)
        difference = matcher.object_difference(item.answer, given, "", item.field_rules)
        if difference and (inner := matcher.wrapped(item.answer, given)):
            wrapper, fields = inner[0]
            is_plain = len(inner) == 1 and _WRAPPER.fullmatch(wrapper)
            misses = [
                _Matcher(item.exact).object_difference(item.answer, each, "", item.field_rules)
                for _, each in inner
            ]
            if None in misses and (item.exact or not is_plain):
                doubt = doubt or "the answer is inside another object"
            given = fields if len(inner) == 1 else given
            if not item.exact:
                difference = matcher.object_difference(item.answer, given, "", item.field_rules)
        reason = difference or "Every field of the gold matches."
        shown = one_line(source, _LONGEST_KEPT)
        verdict = compared(difference is None, shown, found.span, reason, doubt or matcher.doubt)
        flag = next((name for name, rule in item.field_rules.items() if rule == "determinable"), None)
        return _with_fault(verdict, item, given, flag) if difference and flag else verdict


def _with_fault(miss: Verdict, item: Item, given: Mapping[str, Any], flag: str) -> Verdict:
    """Tells apart the ways to miss an answer that may not be determinable. A slip of form is forgiven."""
    from fire_tui.scorers.json.determinable import respelt

    fields = respelt(item.answer, given, flag, item.question)
    difference = _Matcher(item.exact).object_difference(item.answer, fields, "", item.field_rules)
    if difference is None:
        reason = f"Right, but for a slip of form: {miss.reason}"
        return replace(miss, outcome=Outcome.CORRECT, score=100.0, reason=reason, answer_fault="slip")
    if item.answer.get(flag) is False and fields.get(flag) is True:
        reason = "The facts do not determine the answer, and the reply makes one up."
        return replace(miss, reason=reason, answer_fault="made_up")
    if item.answer.get(flag) is True and fields.get(flag) is False:
        reason = "The facts determine the answer, and the reply says that they do not."
        return replace(miss, reason=reason, answer_fault="withheld")
    return replace(miss, reason=difference)


def has_values(wanted: Mapping[str, Any], given: Mapping[str, Any], *, exact: bool = False) -> bool:
    """Whether `given` has each of these fields with the same value, as a JSON answer must."""
    return _Matcher(exact).object_difference(wanted, given, "", {}) is None


def _answer_object(text: str) -> tuple[Found | None, str | None]:
    """The last object that is not brought in as an example or as another case, and any doubt about it."""
    found = last_object(text)
    for _ in range(_MOST_EXAMPLES):
        # Cut at the object's own fence, which would else be taken for an earlier object's.
        lead = (
            re.sub(r"```\w*\s*\[?\s*\Z", "", text[max(0, found.span[0] - _LOOK_BACK) : found.span[0]])
            if found
            else ""
        )
        earlier = last_object(lead) if "}" in lead else None
        if found is None or earlier is None or not earlier.closed:
            break
        from fire_tui.scorers.reading.words import search

        offset = max(0, found.span[0] - _LOOK_BACK)
        between = lead[earlier.span[1] :][-400:].replace("：", ":").replace("，", ",")
        if search("@second_thoughts|@final|@answer|@thus|(?i:corrected)", between):
            break
        if re.fullmatch(r"[\s`,]*(?:or|或者?)\s*", between):
            return None, "the reply hedges between two objects"
        if not search(r"@aside|\b(?:would|format)\b|若|如果|格式", between):
            ours, theirs = parse(text[slice(*found.span)]) or {}, parse(lead[slice(*earlier.span)]) or {}
            differ = any(ours[key] != theirs[key] for key in ours.keys() & theirs.keys())
            return found, "two objects differ" if differ else None
        found = Found((earlier.span[0] + offset, earlier.span[1] + offset), closed=True)
    return found, None if found or "{" not in text else "what is in braces is not JSON"


class _Matcher:
    """Unless it is `exact`, it forgives case, and the spelling of keys, numbers, dates and yes or no."""

    def __init__(self, exact: bool) -> None:
        self._exact = exact
        self.doubt: str | None = None

    def object_difference(
        self, gold: Mapping[str, Any], given: Mapping[str, Any], path: str, rules: Mapping[str, str]
    ) -> str | None:
        """A sentence on the first gold field that differs."""
        respelt = (
            {}
            if gold.keys() <= given.keys()
            else {self._key(key): key for key in islice(given, _MOST_KEYS) if key not in gold}
        )
        for name, wanted in gold.items():
            key, rule = name if name in given else respelt.get(self._key(name)), rules.get(name)
            value = None if key is None else given[key]
            if rule in ("labels", "optional") and _is_empty(wanted) and _is_empty(value):
                continue
            if key is None:
                return f"{path}{name} is missing."
            if rule == "labels":
                wanted, value = _labels(wanted), _labels(value)
            elif (
                rule == "unordered"
                and isinstance(wanted, list)
                and isinstance(value, list)
                and len(wanted) == len(value)
            ):
                wanted, value = (
                    sorted(each, key=lambda member: self._key(str(member))) for each in (wanted, value)
                )
            if difference := self._difference(wanted, value, path + name):
                return difference
        return None

    def wrapped(self, gold: Mapping[str, Any], given: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]]:
        """The inner objects with most of the keys that were asked for, if that is more than `given` has."""
        asked = set(map(self._key, gold))

        def count(fields: Mapping[str, Any]) -> int:
            return len(asked.intersection(map(self._key, islice(fields, _MOST_KEYS))))

        inner = list(islice(_inner_objects(given, _WRAPPER_DEPTH), _MOST_KEYS))
        most = max((count(fields) for _, fields in inner), default=0)
        return [each for each in inner if count(each[1]) == most] if most > count(given) else []

    def _key(self, name: str) -> str:
        return _normal(name[:200]) if self._exact else re.sub("[ _-]", "", _normal(name[:200]).casefold())

    def _difference(self, gold: object, given: object, path: str) -> str | None:
        if isinstance(gold, dict) and isinstance(given, dict):
            return self.object_difference(gold, given, f"{path}.", {})
        if isinstance(gold, list) and isinstance(given, list) and len(gold) == len(given):
            pairs = enumerate(zip(gold, given, strict=True))
            found = (self._difference(wanted, value, f"{path}[{index}]") for index, (wanted, value) in pairs)
            return next(filter(None, found), None)
        if _same(gold, given) or (not self._exact and self._respelt(gold, given)):
            return None
        return f"{path} is {_shown(given)}; the gold is {_shown(gold)}."

    def _respelt(self, gold: object, given: object) -> bool:
        if not all(
            isinstance(each, str | int | float) and len(str(each)) <= _LONGEST_VALUE for each in (gold, given)
        ):
            return False
        texts = _normal(str(gold)), _normal(str(given))
        if texts[0].casefold() == texts[1].casefold():
            return True
        from fire_tui.scorers.date import day_of
        from fire_tui.scorers.number.amounts import compare, exactly
        from fire_tui.scorers.number.quantities import whole_quantity
        from fire_tui.scorers.number.question import Asked
        from fire_tui.scorers.number.yes_no import yes_or_no
        from fire_tui.scorers.reading.normal import plain

        for read in (yes_or_no, day_of):
            if (wanted := read(texts[0])) is not None and wanted == read(texts[1]):
                return True
        theirs, ours = (whole_quantity(plain(text[:200])) for text in texts)
        if theirs is None or ours is None or any(re.match("0[0-9]", text) for text in texts):
            return False  # "01" is a code
        match = compare(ours, theirs, Asked(), exactly, assume=ours.unit.dimension == "percent")
        self.doubt = self.doubt or match.doubt
        return match.same


def _inner_objects(outer: Mapping[str, Any], depth: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with the key that it stands under. One may be in a list, or be JSON inside a string."""
    for key, value in islice(outer.items(), _MOST_KEYS if depth else 0):
        for each in value[:_MOST_KEYS] if isinstance(value, list) else [value]:
            fields = parse(each) if isinstance(each, str) and each.startswith("{") else each
            if isinstance(fields, dict):
                yield str(key), fields
                yield from _inner_objects(fields, depth - 1)


def _same(gold: object, given: object) -> bool:
    if isinstance(gold, str) and isinstance(given, str):
        # Two strings are never numbers: the codes "01" and "1" differ.
        return gold == given or (len(given) <= _LONGEST_VALUE and _normal(gold) == _normal(given))
    if isinstance(gold, bool) or isinstance(given, bool):
        return str(gold).strip().lower() == str(given).strip().lower()
    number = _number(gold)
    return number == _number(given) if number is not None else gold is None and given is None


def _number(value: object) -> Decimal | None:
    if isinstance(value, int | float):
        return Decimal(str(value))
    if isinstance(value, str) and _NUMBER.fullmatch(text := _normal(value[:100])):
        return Decimal(text)
    return None


def _normal(text: str) -> str:
    return _IDLE_SPACE.sub("", " ".join(unicodedata.normalize("NFKC", text).split()))


def _is_empty(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value in (None, [], {})


def _labels(value: object) -> list[str]:
    """`1. 辱骂：… 2. 威胁：…` has the labels 辱骂 and 威胁."""
    text = "\n".join(map(str, value)) if isinstance(value, list) else str(value or "")
    text = unicodedata.normalize("NFKC", text[:_LONGEST_VALUE])
    entries = _NUMBERING.split(text)[1:] or text.splitlines()
    return sorted({_normal(entry.partition(":")[0]).strip("*;。, ") for entry in entries} - {"", "无"})


def _shown(value: object) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 120)
