"""`rank --by`: the models in order within each category."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import to_builtins
from msgspec.structs import replace

from fire_tui.core.tags import Tag, Values, check_by, crossed
from fire_tui.report.ranking import Ranking, entrants_of, rows_on
from fire_tui.report.standings import Ranked, ranks_text, score_text
from fire_tui.store.scoreboard import Scoreboard

if TYPE_CHECKING:
    from rich.console import RenderableType

    from fire_tui.report.draw.canvas import Canvas

MOST_PRINTED = 40


class CategoryRanks(NamedTuple):
    suite: str
    tags: list[Tag]
    values: Values
    items: int
    rows: dict[str, Ranked]  # by label, the best first

    @property
    def named(self) -> dict[str, str]:
        return {tag.name: value for tag, value in zip(self.tags, self.values, strict=True)}


class RanksBy(NamedTuple):
    categories: list[CategoryRanks]
    left_out: dict[str, int]  # categories, by suite


def rank_by(board: Scoreboard, names: Sequence[str], most: int | None = None) -> RanksBy:
    """On the items that the runs share, with the tags of the first run that has them.

    A suite with more than `most` categories keeps only its largest.
    """
    check_by(names, [tags for run in board.runs.values() for tags in run.tags.values()])
    found, entrants = RanksBy([], {}), entrants_of(board)
    for shared in map(board.shared, board.suites):
        having = (run for run in shared.keys if all(map(shared.tags_in(run).find, names)))
        tagged = next(having, next(iter(shared.keys)))
        if not any(map(shared.tags_in(tagged).find, names)):
            continue
        tags = [shared.tags_in(tagged).get(name) for name in names]
        place = {key: at for at, key in enumerate(shared.keys[tagged])}
        categories = [
            (values, places)
            for values, keys in crossed(tags).items()
            if (places := [place[key] for key in keys if key in place])
        ]
        if most and len(categories) > most:
            found.left_out[shared.suite] = len(categories) - most
            categories = sorted(categories, key=lambda each: -len(each[1]))[:most]
        for values, places in categories:
            part = replace(shared, keys={run: [own[at] for at in places] for run, own in shared.keys.items()})
            rows = {row.label: row for row in rows_on(part, entrants)}
            found.categories.append(CategoryRanks(shared.suite, tags, values, len(places), rows))
    return found


def fields_by(ranking: Ranking, by: RanksBy) -> dict[str, Any]:
    """What `rank --by --json` prints: each row's own `by`, and each category's ranking."""

    def scores(label: str, suite: str | None) -> list[dict[str, Any]]:
        return [
            {"suite": each.suite, "tags": each.named}
            | {name: getattr(each.rows[label], name) for name in ("n", "score", "interval", "rank", "ranks")}
            for each in by.categories
            if label in each.rows and suite in (None, each.suite)
        ]

    fields = ranking.fields()
    for standings in (fields, *fields["suites"]):
        for row in standings["ranking"]:
            row["by"] = scores(row["label"], standings.get("suite"))
    fields["by"] = [
        {
            "suite": each.suite,
            "tags": each.named,
            "n": each.items,
            "ranking": to_builtins([*each.rows.values()]),
        }
        for each in by.categories
    ]
    return fields


def parts_by(ranking: Ranking, by: RanksBy, canvas: "Canvas", width: int) -> "Iterator[RenderableType]":
    from rich.text import Text

    from fire_tui.report.draw.categories import more_values, side_by_side, title
    from fire_tui.report.draw.ranking import ranking_parts

    yield from ranking_parts(ranking, canvas, width, whole=False)
    for standings in ranking.suites:
        if not (shown := [each for each in by.categories if each.suite == standings.suite]):
            continue
        labels, names = [row.label for row in standings.rows], " and ".join(tag.name for tag in shown[0].tags)
        cells = [
            [
                (f"{score_text(row)} ({ranks_text(row)})", row.mean)
                for row in map(each.rows.__getitem__, labels)
            ]
            for each in shown
        ]
        rows = [(" · ".join(map(Tag.label, each.tags, each.values)), each.items) for each in shown]
        yield from (
            Text(),
            title(f"{standings.suite}: by {names} (and the ranks that it could have there)", canvas),
        )
        yield from side_by_side(names, rows, labels, cells, canvas, width)
        if more := by.left_out.get(shown[0].suite):
            yield Text(more_values(more))
