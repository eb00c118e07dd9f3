"""Scores an answer that is a day."""

import re
from contextlib import suppress
from datetime import date
from functools import cached_property

from dateutil.parser import parserinfo

from fire_tui.core.errors import NoVerdictError
from fire_tui.core.protocols import Judge
from fire_tui.core.types import Item, Verdict
from fire_tui.scorers.number.quantities import whole_quantity
from fire_tui.scorers.reading.normal import plain
from fire_tui.scorers.reading.prose import ProseReader
from fire_tui.scorers.reading.reader import Reading
from fire_tui.scorers.reading.words import after, before
from fire_tui.scorers.verdicts import RuleScorer, Span, golds_of

_NAMES = parserinfo()
_MONTH = (
    "(?P<month>(?:"
    + "|".join(name for names in _NAMES.MONTHS for name in reversed(names))
    + r")(?![a-z]))\.?"
)
_DAY = (
    r"(?P<day>[0-9]{1,2}(?![0-9]|:[0-9])"
    r"|(?:(?:twen|thir)ty[ -])?(?:first|second|third|[a-z]{3,9}th))(?:st|nd|rd|th)?"
)
_YEAR = r"(?:(?:,? (?:of )?|[-/,]?)(?P<year>[0-9]{4}|(?<=[-/a-z])[0-9]{2}|'[0-9]{2})(?![0-9]))?"
_HAN = "[0-9〇零一二三四五六七八九十]"
_FORMS = [
    re.compile(rf"(?<![0-9])(?<![0-9][-/.]){form}", re.IGNORECASE)
    for form in (
        r"(?P<year>[12][0-9]{3})(?P<mark>[-/.]?)(?P<month>[0-9]{2}|(?<=[-/.])[0-9])(?P=mark)(?P<day>[0-9]{2}"
        r"|(?<=[-/.])[0-9])(?![0-9])",
        r"(?P<day>[0-9]{1,2})(?P<either>[-/.])(?P<month>[0-9]{1,2})(?P=either)(?P<year>[0-9]{4}"
        r"|[0-9]{2})(?![0-9])",
        rf"(?:(?P<year>(?:{_HAN}{{2}}){{1,2}}) ?年 ?)?"
        rf"(?P<month>{_HAN}{{1,2}}) ?月 ?(?P<day>{_HAN}{{1,3}}) ?[日号]",
        rf"(?P<year>[12][0-9]{{3}})[ -]{_MONTH}[ -]{_DAY}",
        rf"(?<![a-z]){_DAY}(?: (?:day )?of |[ ./-]{{0,2}}){_MONTH}{_YEAR}",
        rf"(?<![a-z]){_MONTH}(?: {{1,3}}|-)(?:the )?{_DAY}{_YEAR}",
    )
]
_ORDER = re.compile(
    r"(?i)(?P<day>\bDD?[-/.]MM?|\b(?:1[3-9]|[23][0-9])/[0-9]{1,2}/)|\bMM?[-/.]DD?[-/.]Y"
    r"|\b[0-9]{1,2}/(?:1[3-9]|[23][0-9])/"
)
_RANGE_BEFORE = r"(?i:(?<!or )\b(?:before|after|around|sometime \w+) )|[0-9](?:st|nd|rd|th)? ?(?:or|to|-) ?"
_RANGE_AFTER = r"[之以]?后| ?(?:or|[或至到]) ?[0-9]{1,2}(?:[日号]|(?:st|nd|rd|th)?,)"
_ISO = re.compile("[12][0-9]{3}-[0-9]{2}-[0-9]{2}")
_MOST = 30


class DateScorer(RuleScorer):
    async def score(self, item: Item, answer: str, judge: Judge) -> Verdict:
        golds = golds_of(item)
        if not (days := set(filter(None, map(day_of, golds)))):
            raise NoVerdictError(f"The gold {item.answer!r} is not one day.")
        reader = _DayReader(item, answer)
        reading = reader.read()
        if reading is None or reading.value is None:
            return reader.unread(reading)
        if not (right := reading.value in days):
            reading = reader.rechecked(reading, days.__contains__)
        return reader.verdict(reading, right, str(reading.value), f"the gold is {' or '.join(golds)}")


def day_of(text: str) -> date | None:
    """None unless the text plainly names one whole day, and little else."""
    if _ISO.fullmatch(text):  # as golds are stored
        with suppress(ValueError):
            return date.fromisoformat(text)
    text = plain(text[:80])
    found = _days(text, (0, len(text)), None, None)
    if len(found) != 1 or found[0].doubt:
        return None
    rest = text[: found[0].span[0]] + text[found[0].span[1] :]
    return found[0].value if re.fullmatch(r"(?i)(?:\W|the|[a-z]+day|[T ]00:00[:0.Z]*)*", rest) else None


def _days(text: str, span: Span, year: int | None, day_first: bool | None) -> list[Reading[date]]:
    found: list[Reading[date]] = []
    for form in _FORMS:
        for match in list(form.finditer(text, *span))[-_MOST:]:
            if any(match.start() < each.span[1] and each.span[0] < match.end() for each in found):
                continue
            if reading := _day(match, year, day_first):
                found.append(reading)
    return sorted(found, key=lambda each: each.span)[-_MOST:]


def _day(match: re.Match[str], usual_year: int | None, day_first: bool | None) -> Reading[date] | None:
    day, month = _number(match["day"]), _NAMES.month(match["month"]) or _number(match["month"])
    year = _NAMES.convertyear(_number(match["year"].lstrip("'"))) if match["year"] else usual_year
    if mark := match.groupdict().get("either"):
        if day != month and max(day, month) <= 12 and day_first is None and mark != ".":
            how = "gives a date that can be read two ways"
            return Reading(None, match.span(), how, "the day and the month may be swapped")
        if month > 12 or (day <= 12 and day_first is False):
            day, month = month, day
    if year is None:
        return Reading(None, match.span(), "gives no year", "the date has no year") if day else None
    try:
        return Reading(
            date(year, month, day), match.span(), doubt=None if match["year"] else "the year is assumed"
        )
    except ValueError:
        return None


def _number(text: str) -> int:
    """0 for what is no number."""
    if text.isdecimal():
        return int(text)
    if text.isascii():
        from text_to_num import alpha2digit

        text = re.sub("[^0-9]", "", alpha2digit(text.lower(), "en", threshold=0))
    found = whole_quantity(text)
    return int(found.value) if found else 0


class _DayReader(ProseReader[date]):
    noun = "date"

    @cached_property
    def _asked(self) -> str:
        return plain(self.question[-2000:])

    @cached_property
    def _usage(self) -> tuple[int | None, bool | None]:
        """The one year that the question or the reply names, and whether they put the day first."""
        both = f"{self._asked}\n{self.text}"
        years = set(re.findall(r"(?<![0-9,.$])(?:19|20)[0-9]{2}(?![0-9])", both))
        order = _ORDER.search(both)
        return int(years.pop()) if len(years) == 1 else None, bool(order["day"]) if order else None

    @cached_property
    def _given(self) -> set[date | None]:
        return {each.value for each in _days(self._asked, (0, len(self._asked)), *self._usage)}

    def candidates(self, span: Span, declared: bool) -> list[Reading[date]]:
        return _days(self.text, span, *self._usage)

    def weight(self, candidate: Reading[date]) -> float:
        return -4.0 if candidate.value in self._given else -1.0 if candidate.value is None else 0.0

    def read(self) -> Reading[date] | None:
        reading = super().read()
        if reading is None or reading.value is None:
            return reading
        start, end = reading.span
        if before(_RANGE_BEFORE, self.text, start) or after(_RANGE_AFTER, self.text, end):
            return reading.voided("gives a range of days")
        return reading
