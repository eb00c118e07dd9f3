"""Items' tags as categories: one value however it is spelt, lists split, and numbers and dates in bands."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property, partial
from itertools import pairwise
from typing import Any
from unicodedata import normalize
from zlib import crc32

import msgspec

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.taxonomy import EXAMS, LINES, PILLARS, SECTORS, find_term, fold
from fire_tui.core.text import lazy_pattern, one_line
from fire_tui.core.types import Language, Place

BLANK = ""
TERMS = {"sector": SECTORS, "line": LINES, "pillar": PILLARS, "exam": EXAMS}
BUILT_IN = (*TERMS, "language", "kind")
# A category has one value for each of its tags.
Values = tuple[str, ...]

# Numbers and dates go in bands where there are more values than this, with few items each.
_MOST_VALUES, _FEW_ITEMS, _BANDS = 20, 10, 5
_LONGEST_LABEL = 80
_DEEPEST = 8
_PERIODS: dict[str, Callable[[str], str]] = {
    "month": lambda day: day[:7],
    "quarter": lambda day: f"{day[:4]}-Q{(int(day[5:7]) + 2) // 3}",
    "year": lambda day: day[:4],
}
_GRAINS = ("each", "bands", *_PERIODS)
_SCALE = (
    *("very easy", "easy", "very low", "low", "basic", "medium", "moderate", "intermediate", "high"),
    *("very high", "hard", "very hard", "advanced"),
    *("简单", "低", "初级", "中", "中等", "中级", "高", "高级", "困难"),
)
_NUMBER = lazy_pattern(r"[$€£¥]?(-?(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d{0,30})(?:\.\d+)?)%?", re.ASCII)
_DAY = lazy_pattern(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?([ T]\d\d?:\d\d\S*)?", re.ASCII)
_DECIMAL_COMMA = lazy_pattern(r"-?(?:[1-9]\d{0,2}(?:[. ]\d{3})+|0|[1-9]\d{0,30})(?:,\d+)?%?", re.ASCII)
_EXPONENT_OR_WHOLE = lazy_pattern(r"-?(?:\d(?:\.\d+)?[eE][-+][01]?\d|(?:0|[1-9]\d{0,20})\.000)", re.ASCII)
_YEAR_LAST = lazy_pattern(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})", re.ASCII)
_NAMED_MONTH = lazy_pattern(r"(?:(\d\d?)[ -])?([A-Za-z]{3})[a-z]{0,6}(?: (\d\d?),)?[ -](\d{4})", re.ASCII)
_SEPARATOR = lazy_pattern(r"\s*[;|,、]\s*")
# Gives a number or a date in the standard form, or None where the value is not of its kind.
_Locale = Callable[[str], str | None]


def tags_of(own: Mapping[str, Any], place: Place, language: str, kind: str) -> dict[str, Any]:
    """An item's own tags come before the fields of the same name."""
    given = zip(BUILT_IN, (place.sector, place.line, place.pillar, place.exam, language, kind), strict=True)
    return {**{name: value for name, value in given if value}, **own}


def _spelling(value: object) -> str:
    text = " ".join(normalize("NFKC", str(value).lower() if isinstance(value, bool) else str(value)).split())
    if text[:1].isdigit() or text[:1] == "-":
        if (day := _DAY.fullmatch(text)) and not (day[4] or "").strip(" T0:.Z+"):
            with suppress(ValueError):
                return date(*map(int, day.groups()[:3])).isoformat()
        # Three noughts may be thousands, which only the whole column can tell.
        if "." in text and _NUMBER.fullmatch(text) and text.rstrip("0").endswith(".") and text[-4:] != ".000":
            return text.rstrip("0")[:-1]
    return BLANK if value is None or text in ("nan", "NaN") else text


def _spellings(value: object) -> list[str]:
    if type(value) is int:
        return [str(value)]
    if isinstance(value, str) and value.lstrip().startswith("["):  # a list, as a spreadsheet holds it
        with suppress(ValueError, RecursionError):
            value = msgspec.json.decode(value if '"' in value else value.replace("'", '"'))
    return list(filter(None, map(_spelling, value if isinstance(value, list | tuple) else [value]))) or [
        BLANK
    ]


def number_in(value: str) -> float | None:
    return float(found[1].replace(",", "")) if (found := _NUMBER.fullmatch(value)) else None


def day_in(value: str) -> str | None:
    found = _DAY.fullmatch(value)
    return f"{found[1]}-{found[2]:0>2}-{found[3]:0>2}" if found and 0 < int(found[2]) <= 12 else None


def _natural(value: str) -> list[tuple[float, str]]:
    if (number := number_in(value)) is not None:
        return [(0, ""), (number, "")]
    parts = re.split(r"([0-9]{1,15})", value.casefold())
    return [(1, ""), *((int(part), "") if at % 2 else (-1, part) for at, part in enumerate(parts))]


class Tag(msgspec.Struct, frozen=True):
    name: str
    # The items of each value, in the order in which they are shown. One with a list is in several.
    groups: dict[str, list[int]]
    is_ordered: bool = False  # its values are numbers, dates or steps of a scale

    def label(self, value: str, language: Language = "en") -> str:
        if term := TERMS.get(self.name, {}).get(value):
            return term.label(language)
        if len(value) > _LONGEST_LABEL:  # Values that begin alike must not pass for one.
            return f"{one_line(value, _LONGEST_LABEL - 9)} {crc32(value.encode(errors='replace')):08x}"
        return one_line(value) or ("(空白)" if language == "zh" else "(blank)")

    def value_named(self, typed: str) -> str | None:
        wanted = _spelling(typed).casefold()
        if wanted in ("(blank)", "(空白)"):
            wanted = BLANK
        known = {value.casefold(): value for value in self.groups}
        if wanted not in known and (term := find_term(typed, TERMS.get(self.name, {}).values())):
            wanted = term.key.casefold()
        return known.get(wanted)


class Tags:
    """All the tags of some items, which are known by numbers."""

    def __init__(self, alike: Iterable[tuple[Mapping[str, Any], Sequence[int]]]) -> None:
        """Takes tags, and the items that have just those."""
        self.keys: list[int] = []
        self._columns: defaultdict[str, list[tuple[object, Sequence[int]]]] = defaultdict(list)
        for tags, keys in alike:
            self.keys += keys
            self._add(tags, keys, "")
        self.keys.sort()
        self._found: dict[tuple[str, str], Tag] = {}
        self._locales: dict[str, _Locale | None] = {}  # by name, once its items are grouped

    def _add(self, tags: Mapping[str, Any], keys: Sequence[int], prefix: str) -> None:
        for name, value in tags.items():
            if isinstance(value, str) and value.startswith('{"'):  # an object, as a spreadsheet holds it
                with suppress(ValueError, RecursionError):
                    value = msgspec.json.decode(value)
            if isinstance(value, dict) and prefix.count(".") < _DEEPEST:
                self._add(value, keys, f"{prefix}{name}.")
            else:
                self._columns[f"{prefix}{name}".removeprefix("tags.")].append((value, keys))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """The columns of each tag, whose names differ only in case and spaces. The user's own come first."""
        same = defaultdict(list)
        for column in sorted(self._columns, key=BUILT_IN.__contains__):
            same[_spelling(column).casefold()].append(column)
        return {columns[0].strip(): columns for columns in same.values()}

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    def find(self, typed: str) -> Tag | None:
        """By its name, perhaps with a grain, as in `opened:year`."""
        name, _, grain = typed.rpartition(":")
        if (grain := grain.strip().lower()) not in _GRAINS or not name:
            name, grain = typed, ""
        tests: list[Callable[[str], bool]] = [
            lambda known: known.casefold() == name.strip().casefold(),
            lambda known: fold(known) == fold(name) != "",
            lambda known: fold(known.rpartition(".")[2]) == fold(name) != "",
        ]
        if (known := next((each for test in tests for each in self._by_name if test(each)), None)) is None:
            return None
        if (known, grain) not in self._found:
            self._found[known, grain] = _tag(known, self._groups(known), grain)
        return self._found[known, grain]

    def get(self, typed: str) -> Tag:
        """Where these items lack it, they are all blank."""
        return self.find(typed) or Tag(typed, {BLANK: self.keys})

    def _groups(self, name: str) -> dict[str, list[int]]:
        by_text, by_spelling = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for column in self._by_name[name]:
            for value, keys in self._columns[column]:
                if isinstance(value, str):
                    by_text[value] += keys
                else:
                    for spelling in _spellings(value):
                        by_spelling[spelling] += keys
        for text, keys in by_text.items():
            for spelling in _spellings(text):
                by_spelling[spelling] += keys
        same = defaultdict[str, dict[str, list[int]]](dict)
        written = _split(by_spelling)
        locale = self._locales[name] = _locale_of(list(filter(None, written)))
        if locale or any(map(_EXPONENT_OR_WHOLE.fullmatch, written)):
            written = _regrouped(written, lambda value: [_in_standard_form(value, locale)])
        for spelling, keys in written.items():
            same[spelling.casefold()][spelling] = keys
        groups = dict(_commonest(each) for folded, each in same.items() if folded)
        blank = set(self.keys).difference(*groups.values())
        return groups | ({BLANK: sorted(blank)} if blank else {})

    def useful(self) -> list[Tag]:
        """Those that part the items into categories: so not ids, free text, or one value for all."""
        tags = (self.get(name) for name in self._by_name if not self._is_constant(name))
        return [tag for tag in tags if len(tag.groups) > 1 and _repeats(tag)]

    def _is_constant(self, name: str) -> bool:
        """Quicker than grouping the items, and true of `language` and `kind` in most suites."""
        cells = [cell for column in self._by_name[name] for cell in self._columns[column]]
        is_same = isinstance(first := cells[0][0], str) and all(value == first for value, _ in cells)
        return (
            is_same
            and len(self._by_name[name]) == 1
            and sum(len(keys) for _, keys in cells) == len(self.keys)
        )

    def in_standard_form(self, name: str, typed: str) -> str:
        """A number or a date that is typed as this tag's column writes them."""
        return _in_standard_form(_spelling(typed), self._locales.get(self.get(name).name))

    def where(self, name: str, typed: str) -> list[int]:
        """The items with this value, as it is written or as a band or a period."""
        for grain in ("each", "", *_PERIODS):
            with suppress(InputError):
                tag = self.get(f"{name}:{grain}" if grain else name)
                for each in (typed, self.in_standard_form(name, typed)):
                    if (value := tag.value_named(each)) is not None:
                        return tag.groups[value]
        return []


def _commonest(spellings: Mapping[str, list[int]]) -> tuple[str, list[int]]:
    """The commonest of one value's spellings, with the items of them all."""
    if len(spellings) == 1:
        ((shown, keys),) = spellings.items()
        return shown, sorted(set(keys))
    shown = min(spellings, key=lambda spelling: (-len(spellings[spelling]), spelling))
    return shown, sorted(set().union(*spellings.values()))


def _repeats(tag: Tag) -> bool:
    sizes = [len(keys) for value, keys in tag.groups.items() if value]
    return sum(sizes) >= 2 * len(sizes)


def _split(groups: dict[str, list[int]]) -> dict[str, list[int]]:
    """`a; b` is a list where the column shows it to be: most such parts also stand alone."""
    lists = {
        text: parts
        for text in groups
        if _SEPARATOR.search(text)
        and len(parts := list(filter(None, _SEPARATOR.split(text)))) > 1
        and number_in(text) is None
    }
    named = {part.casefold() for parts in lists.values() for part in parts}
    if not lists or 2 * len(named.intersection(map(str.casefold, groups))) <= len(named):
        return groups
    return _regrouped(groups, lambda text: lists.get(text, [text]))


def _locale_of(values: Sequence[str]) -> _Locale | None:
    """For numbers and dates as other locales write them, where the column as a whole shows what is meant."""
    orders = [partial(_year_last, day_at=at) for at in (1, 2)]
    day_first, month_first = (len(_mostly(values, order)) for order in orders)
    # Where no part is over 12, either could be the month, and the values stay as they are.
    if day_first != month_first:
        return orders[month_first > day_first]
    if _mostly(values, _named_month):
        return _named_month
    odd = (each for each in values if "," in each and not _NUMBER.fullmatch(each))
    if any(map(_DECIMAL_COMMA.fullmatch, odd)) and _mostly(values, _decimal_comma):
        return _decimal_comma
    return None


def _in_standard_form(value: str, locale: _Locale | None) -> str:
    if locale and (read := locale(value)):
        return _spelling(read)
    return f"{Decimal(value).normalize():f}" if _EXPONENT_OR_WHOLE.fullmatch(value) else value


def _year_last(value: str, day_at: int) -> str | None:
    with suppress(ValueError):
        if found := _YEAR_LAST.fullmatch(value):
            return date(int(found[3]), int(found[3 - day_at]), int(found[day_at])).isoformat()
    return None


def _named_month(value: str) -> str | None:
    with suppress(ValueError):
        if found := _NAMED_MONTH.fullmatch(value):
            day = datetime.strptime(f"{found[1] or found[3]} {found[2]} {found[4]}", "%d %b %Y")
            return day.date().isoformat()
    return None


def _decimal_comma(value: str) -> str | None:
    return re.sub("[. ]", "", value).replace(",", ".") if _DECIMAL_COMMA.fullmatch(value) else None


def _regrouped(groups: Mapping[str, list[int]], into: Callable[[str], Iterable[str]]) -> dict[str, list[int]]:
    joined = defaultdict[str, list[int]](list)
    for value, keys in groups.items():
        for each in into(value):
            joined[each] += keys
    return {value: sorted(set(keys)) for value, keys in joined.items()}


def _tag(name: str, groups: dict[str, list[int]], grain: str) -> Tag:
    values = list(filter(None, groups))
    is_fine = len(values) > _MOST_VALUES and sum(len(groups[each]) for each in values) < _FEW_ITEMS * len(
        values
    )
    numbers = _mostly(values, number_in)
    days = {} if numbers else _mostly(values, day_in)
    values.sort(key=numbers.__getitem__ if len(numbers) == len(values) else _natural)
    if (grain in _PERIODS and not days) or (grain == "bands" and not numbers):
        needs = "numbers" if grain == "bands" else "dates such as 2025-03-31"
        raise InputError(f"{one_line(name)}:{grain} needs {needs}.")
    bands: dict[str, str] = {}
    if days and (grain in _PERIODS or (is_fine and not grain)):
        fitting = (each for each, of in _PERIODS.items() if len(set(map(of, days.values()))) <= _MOST_VALUES)
        period = _PERIODS[grain or next(fitting, "year")]
        bands = {value: period(days[value]) for value in sorted(days, key=days.__getitem__)}
    elif numbers and (grain == "bands" or (is_fine and not grain)):
        bands = _bands(numbers, groups)
    order = [*TERMS.get(name, ())]
    if is_scale := all(value.casefold() in _SCALE for value in values):
        order = sorted(values, key=lambda value: _SCALE.index(value.casefold()))
    if bands:
        groups, order = _regrouped(groups, lambda value: [bands.get(value, value)]), [*bands.values()]
    shown = {value: groups[value] for value in (*order, *values, BLANK) if value in groups}
    return Tag(name, shown, bool(numbers or days or is_scale))


def _mostly(values: Sequence[str], read: Callable[[str], Any]) -> dict[str, Any]:
    """What is read in each, or nothing unless nearly all can be read: a column may hold a few `n/a`."""
    found, spare = {}, len(values) // 5
    for value in values:
        if (each := read(value)) is not None:
            found[value] = each
        elif (spare := spare - 1) < 0:
            return {}
    return found


def _bands(numbers: Mapping[str, float], groups: Mapping[str, list[int]]) -> dict[str, str]:
    """Each value's band. They hold about as many items each, and begin at round numbers."""
    rising = sorted(number for value, number in numbers.items() for _ in groups[value])
    marks = [rising[len(rising) * part // _BANDS] for part in range(1, _BANDS)]
    exact = sorted({mark for mark in marks if mark > rising[0]}) or [rising[-1]]

    def moved(cuts: list[float]) -> int:
        return max(
            abs(bisect_right(rising, a) - bisect_right(rising, b)) for a, b in zip(cuts, exact, strict=True)
        )

    rounded = ([float(f"{mark:.{digits}g}") for mark in exact] for digits in range(1, 16))
    cuts = sorted(set(next((each for each in rounded if moved(each) <= len(rising) / 20), exact)))
    ends = [f"{cut:,.15g}" if abs(cut) >= 10_000 else f"{cut:.15g}" for cut in cuts]
    names = [f"<{ends[0]}", *(f"{low} to <{high}" for low, high in pairwise(ends)), f"{ends[-1]}+"]
    return {value: names[bisect_right(cuts, number)] for value, number in numbers.items()}


def crossed(tags: Sequence[Tag]) -> dict[Values, list[int]]:
    """The items of each category of one or two tags. None is empty."""
    if len(tags) == 1:
        return {(value,): keys for value, keys in tags[0].groups.items()}
    rows, columns = tags
    of_item, order = defaultdict(list), {value: at for at, value in enumerate(columns.groups)}
    for value, keys in columns.groups.items():
        for key in keys:
            of_item[key].append(value)
    cells: dict[Values, list[int]] = {}
    for row, keys in rows.groups.items():
        found = defaultdict(list)
        for key in keys:
            for value in of_item[key]:
                found[value].append(key)
        cells |= {(row, value): found[value] for value in sorted(found, key=order.__getitem__)}
    return cells


def require_tags(names: Sequence[str], among: Sequence[Tags]) -> None:
    """Each name must be a tag of some of these items."""
    for name in names:
        if not any(tags.find(name) for tags in among):
            known = list(dict.fromkeys(each for tags in among for each in tags.names))
            hint = f" {one_line(did_you_mean(name, known))}".rstrip()
            raise InputError(
                f"The items have no tag {one_line(name, 60)!r}.{hint} They have {listed(known)}."
            )


def listed(names: Sequence[str], most: int = 30) -> str:
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return ", ".join(one_line(name, 40) or "(blank)" for name in names[:most]) + more


def check_by(names: Sequence[str], among: Sequence[Tags]) -> None:
    if not 0 < len(names) <= 2:
        raise InputError("--by takes one tag, or two for a heatmap.")
    require_tags(names, among)
    if len(names) == 2 and any(tags.get(names[0]).name == tags.get(names[1]).name for tags in among):
        raise InputError(f"--by names {one_line(names[0])} twice.")
