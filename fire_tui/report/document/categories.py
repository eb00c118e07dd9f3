"""A suite's scores by category, with the models side by side: as data, and as tables and heatmaps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from math import ceil

from msgspec import UNSET, to_builtins
from msgspec.structs import replace

from fire_tui.core.tags import BLANK, BUILT_IN, Tag, Tags
from fire_tui.core.text import one_line
from fire_tui.report import wording
from fire_tui.report.categories import CategoryScore, RunCategories, WeakSpot
from fire_tui.report.document.blocks import (
    SHADES,
    WEAK,
    Block,
    Cell,
    Group,
    Key,
    Table,
    Text,
    headings,
    shade,
)
from fire_tui.report.document.plot import short_names
from fire_tui.report.document.provenance import digest
from fire_tui.report.document.published import Data
from fire_tui.report.document.redaction import redacted
from fire_tui.report.language import Translator
from fire_tui.store.reader import RunReader

_PLACES = ("exam", "sector", "pillar")
# Of the tags that are shown unasked.
_MOST_TAGS, _MOST_VALUES = 3, 16
_MOST_WITH_THIN_TABLES = 2  # models; beyond it, a table of tiny categories is pages of noise
_LONGEST_NAME = 60  # a longer value is no name, but text
_MOST_COLUMNS, _MOST_WITH_INTERVALS = 10, 5
# The most values of a tag that are laid out. The JSON has them all.
_MOST_LISTED, _MOST_DOWN, _MOST_ACROSS = 100, 40, 20


def add_categories(
    whole: Data, run: RunCategories, store: RunReader, labels: dict[str, str], by: Sequence[str]
) -> None:
    """Adds a run's weak spots and tables to the report. Tables of one suite and tags join across runs."""
    tr = Translator(whole["language"])

    @cache
    def label_of(suite: str, name: str, value: str) -> str:
        if len(value) > _LONGEST_NAME:
            keys = run.tags[suite].get(name).groups.get(value, ())
            if not whole["text"] or any(each.item.private for each in store.items(keys)):
                return tr("text {hash}", hash=digest(value)[:8])
        return Tag(name, {}).label(value, tr.language)

    def worded(suite: str, values: dict[str, str]) -> dict[str, str]:
        """Both the tags and their values."""
        return {_tag_name(name, tr): label_of(suite, name, value) for name, value in values.items()}

    spots = [spot for spot in run.weak_spots() if labels.keys() & spot.models]
    whole["has_categories"] |= any(tags.useful() for tags in run.tags.values())
    for spot in spots:
        models = [labels[model] for model in spot.models if model in labels]
        shown = replace(spot, suite=_shown(spot.suite), tags=worded(spot.suite, spot.tags), models=models)
        whole["weak_spots"].append(to_builtins(shown) | {"text": shown.words(tr)})
    for suite, tags in run.tags.items():
        asked = [list(by)] if by and all(map(tags.find, by)) else [[name] for name in by if tags.find(name)]
        chosen = [[tags.get(name) for name in names] for names in asked]
        usual = [
            each
            for each in _usual(tags, [spot for spot in spots if spot.suite == suite])
            if each not in chosen
        ]
        for names in [*([tag.name for tag in each] for each in usual), *asked]:
            table = run.table(suite, names)
            sizes = sorted(map(len, table.keys.values()))
            is_thin = not sizes or sizes[len(sizes) // 2] < wording.FEW_ITEMS
            if is_thin and names not in asked and len(whole["ranking"]) > _MOST_WITH_THIN_TABLES:
                continue
            heading: Data = {"suite": _shown(suite), "tags": [_tag_name(tag.name, tr) for tag in table.tags]}
            joined = next((each for each in whole["categories"] if heading.items() <= each.items()), None)
            if joined is None:
                whole["categories"].append(joined := heading | {"values": [], "scores": {}})
                joined["values"] = [
                    [label_of(suite, tag.name, value) for value in tag.groups] for tag in table.tags
                ]
            for model, label in labels.items():
                weak = [spot.tags for spot in spots if spot.suite == suite and model in spot.models]
                found = table.scores(model)
                joined["scores"][label] = scores = [
                    # A table that nobody asked for is held to the stricter test, of all that was looked at.
                    replace(
                        each,
                        tags=worded(suite, each.tags),
                        weak=each.tags in weak or (each.weak and names in asked),
                    )
                    for each in found
                ]
                for result in whole["results"] if names == list(by) else ():
                    if (result.model, result.suite) == (label, heading["suite"]):
                        result.by = [
                            replace(own, tags=each.tags)
                            if max(map(len, own.tags.values())) > _LONGEST_NAME
                            else own
                            for own, each in zip(found, scores, strict=True)
                        ]


def _shown(suite: str) -> str:
    return one_line(redacted(suite))


def _tag_name(name: str, tr: Translator) -> str:
    return tr(name) if name in BUILT_IN else one_line(name, 40)


def _usual(tags: Tags, spots: Sequence[WeakSpot]) -> list[list[Tag]]:
    """Its places, or else its own tags. A tag with a weak spot is shown in either case."""
    places = {name: tag for name in _PLACES if (tag := tags.find(name)) and set(tag.groups) != {BLANK}}
    weak = {name for spot in spots for name in spot.tags}
    own = [
        tag
        for tag in tags.useful()
        if tag.name not in places
        and len(tag.groups) <= _MOST_VALUES
        and max(map(len, tag.groups)) <= _LONGEST_NAME
        and (tag.name in weak or not places)
    ]
    own.sort(key=lambda tag: tag.name not in weak)
    crossed = [[places["sector"], places["pillar"]]] if places.keys() >= {"sector", "pillar"} else []
    return [[tag] for tag in (*places.values(), *own[:_MOST_TAGS])] + crossed


def category_blocks(report: Data, suite: str, models: Sequence[str], tr: Translator) -> Iterator[Block]:
    tables = [each for each in report["categories"] if each["suite"] == suite]
    for table in tables:
        scores = {model: table["scores"][model] for model in models if model in table["scores"]}
        if any(scores.values()):
            yield from (_side_by_side if len(table["tags"]) == 1 else _heatmaps)(table, scores, tr)
    if tables:
        labels = [
            tr("{score} or more", score=SHADES[0]),
            *(tr("under {score}", score=each) for each in SHADES),
        ]
        words = tr(
            "▼ is weaker than chance explains. Small figures are 95% intervals. "
            "Italics mark fewer than {few} items.",
            few=wording.FEW_ITEMS,
        )
        yield Key(
            labels, words, tr("▼ is weaker than chance explains. Figures in brackets are 95% intervals.")
        )


def in_columns(models: Sequence[str], most: int) -> list[Sequence[str]]:
    """Even parts that each fit the page's width."""
    size = ceil(len(models) / ceil(len(models) / most))
    return [models[start : start + size] for start in range(0, len(models), size)]


def column_names(models: Sequence[str]) -> Sequence[str]:
    return short_names(models) if len(models) > _MOST_WITH_INTERVALS else models


def _values(
    table: Data, scores: dict[str, list[CategoryScore]], axis: int, most: int, tr: Translator
) -> tuple[list[str], list[Block]]:
    """In the first run's order, and then those that only others have. With a note, if some are left out."""
    tag, sizes, weak = table["tags"][axis], Counter[str](), set()
    for each in chain.from_iterable(scores.values()):
        sizes[each.tags[tag]] += each.n
        if each.weak:
            weak.add(each.tags[tag])
    values = [value for value in dict.fromkeys([*table["values"][axis], *sizes]) if value in sizes]
    if len(values) <= most:
        return values, []
    kept = set(sorted(values, key=lambda value: (value not in weak, -sizes[value]))[:most])
    words = tr(
        "Of {count:,} values of {tag}, the weak and the largest are shown. --format json has them all."
    )
    return [value for value in values if value in kept], [
        Text(words.format(count=len(values), tag=tag), "note")
    ]


def _side_by_side(table: Data, scores: dict[str, list[CategoryScore]], tr: Translator) -> Iterator[Block]:
    (tag,) = table["tags"]
    cells = {model: {each.tags[tag]: each for each in own} for model, own in scores.items()}
    values, left_out = _values(table, scores, 0, _MOST_LISTED, tr)
    for models in in_columns(list(scores), _MOST_COLUMNS):
        rows = []
        for value in values:
            own = [cells[model].get(value) for model in models]
            sizes = sorted({each.n for each in own if each}) or [0]
            count = f"{sizes[0]:,}" + f"-{sizes[-1]:,}" * (len(sizes) > 1)
            in_full = len(models) <= _MOST_WITH_INTERVALS
            rows.append(
                [Cell(value), Cell(count, style="quiet"), *(_cell(each, in_full, tr) for each in own)]
            )
        yield Table(headings(tr("By {tag}", tag=tag), tr("Items"), *column_names(models)), rows, style="heat")
    yield from left_out


def _heatmaps(table: Data, scores: dict[str, list[CategoryScore]], tr: Translator) -> Iterator[Block]:
    down, across = table["tags"]
    rows, more_rows = _values(table, scores, 0, _MOST_DOWN, tr)
    columns, more_columns = _values(table, scores, 1, _MOST_ACROSS, tr)
    maps = []
    for model, own in scores.items():
        cells = {tuple(each.tags.values()): each for each in own}
        for some in in_columns(columns, _MOST_COLUMNS):
            in_full = len(scores) == 1 and len(some) <= _MOST_WITH_INTERVALS
            body = [
                [Cell(row), *(_cell(cells.get((row, each)), in_full, tr) for each in some)] for row in rows
            ]
            maps.append(Table(headings("", *some), body, model, "heat map"))
    sizes = sorted({each.n for own in scores.values() for each in own})
    words = tr("By {down} and {across}. Items in a cell: {count}")
    count = f"{sizes[0]:,}" + f"-{sizes[-1]:,}" * (len(sizes) > 1)
    caption = words.format(down=down, across=across, count=count)
    yield Group(maps, f"maps across{min(len(scores), max(12 // len(columns), 1), 3)}", caption)
    yield from (*more_rows, *more_columns)


def _cell(own: CategoryScore | None, in_full: bool, tr: Translator) -> Cell:
    mean = None if own is None else own.score if own.provisional is UNSET else own.provisional
    if own is None or mean is None:
        return Cell("–", style="quiet")
    text = f"{WEAK} " * own.weak + f"{mean:.1f}" + "*" * (own.score is None)
    style = "thin" if own.n < wording.FEW_ITEMS else shade(mean)
    ends = wording.span(own.interval)
    hint = "" if in_full else f"{ends}, {wording.items(own.n, tr)}"
    return Cell(text, ends * in_full, style=style + " weak" * own.weak, hint=hint)
