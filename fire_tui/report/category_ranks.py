"""`rank --by`: the models in order within each category."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import to_builtins
from msgspec.structs import replace

from fire_tui.core.tags import Tag, Values, check_by, crossed
from fire_tui.report.categories import RunCategories, WeakSpot
from fire_tui.report.ranking import Ranking, entrants_of, rows_on
from fire_tui.report.standings import Ranked, ranks_text, score_text
from fire_tui.store.scoreboard import Scoreboard

if TYPE_CHECKING:
    from rich.console import RenderableType

    from fire_tui.report.draw.canvas import Canvas

_MOST_PRINTED = 40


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
    weak_spots: list[WeakSpot]


def rank_by(board: Scoreboard, names: Sequence[str]) -> RanksBy:
    """On the items that the runs share, with the tags of the first run that has them."""
    runs = {run: RunCategories(run) for run in board.runs.values()}
    check_by(names, [tags for each in runs.values() for tags in each.tags.values()])
    found, entrants = [], entrants_of(board)
    for shared in map(board.shared, board.suites):
        having = (run for run in shared.keys if all(map(runs[run].tags[shared.suite].find, names)))
        tagged = next(having, next(iter(shared.keys)))
        if not any(map(runs[tagged].tags[shared.suite].find, names)):
            continue
        tags = [runs[tagged].tags[shared.suite].get(name) for name in names]
        place = {key: at for at, key in enumerate(shared.keys[tagged])}
        for values, keys in crossed(tags).items():
            if places := [place[key] for key in keys if key in place]:
                part = replace(
                    shared, keys={run: [own[at] for at in places] for run, own in shared.keys.items()}
                )
                rows = {row.label: row for row in rows_on(part, entrants)}
                found.append(CategoryRanks(shared.suite, tags, values, len(places), rows))
    spots = [
        spot
        for run, each in runs.items()
        for spot in each.weak_spots(share=1 / len(runs))
        if any((run.folder, model) in board.sources for model in spot.models)
    ]
    return RanksBy(found, spots)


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
    return fields | {"weak_spots": to_builtins(by.weak_spots)}


def parts_by(ranking: Ranking, by: RanksBy, canvas: "Canvas", width: int) -> "Iterator[RenderableType]":
    from rich.text import Text

    from fire_tui.report.draw.categories import more_values, side_by_side, title, weak_spot_parts
    from fire_tui.report.draw.ranking import ranking_parts

    yield from ranking_parts(ranking, canvas, width, whole=False)
    for standings in ranking.suites:
        if not (own := [each for each in by.categories if each.suite == standings.suite]):
            continue
        shown = sorted(own, key=lambda each: -each.items)[:_MOST_PRINTED] if len(own) > _MOST_PRINTED else own
        labels, names = [row.label for row in standings.rows], " and ".join(tag.name for tag in own[0].tags)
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
        if len(own) > len(shown):
            yield Text(more_values(len(own) - len(shown)))
    yield from (Text(), *weak_spot_parts(by.weak_spots, canvas, with_suite=len(ranking.suites) > 1))
