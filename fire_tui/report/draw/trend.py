"""A trend as it is printed: for each model and suite, a plot and a table."""

from collections.abc import Iterator, Sequence

from rich.style import Style
from rich.text import Text

from fire_tui.report import wording
from fire_tui.report.draw import palette
from fire_tui.report.draw.canvas import BOLD, Canvas
from fire_tui.report.draw.plot import Grid, aligned_lines, as_text
from fire_tui.report.trend import Change, Reading, Series, trend_findings

_HEIGHT, _WIDEST_STEP = 9, 14


def trend_parts(found: Sequence[Series], canvas: Canvas, width: int) -> Iterator[Text]:
    """The findings come last, where they stay on the screen."""
    for series in found:
        yield Text(f"{canvas.name(series.model)} on {canvas.name(series.suite)}", f"bold {palette.ACCENT}")
        yield from (*_plot(series, canvas, width), *_table(series, canvas))
        yield from (Text(canvas.name(note), palette.MUTED) for note in _notes(series))
        yield Text()
    legend = "Each change is from the run before, on the items that both have scored. ! is more than chance, "
    yield Text(f"{legend}at 5% after Holm's correction for all of them. * is provisional.", palette.MUTED)
    yield from (Text(line, "bold") for line in trend_findings(found))


def _plot(series: Series, canvas: Canvas, width: int) -> Iterator[Text]:
    drawn = [
        (number, point, score, ends)
        for number, point in enumerate(series.points)
        if (score := point.shared_score if series.shared_items else point.provisional) is not None
        and (ends := point.shared_interval or point.interval)
    ]
    if len(drawn) < 2:
        return
    steps = len(series.points) - 1
    grid = Grid(
        canvas, min(width, 9 + steps * _WIDEST_STEP), _HEIGHT, [end for each in drawn for end in each[3]]
    )
    places = [(1 + round(number * (grid.width - 3) / steps), score) for number, _, score, _ in drawn]
    for at, (place, (*_, ends)) in enumerate(zip(places, drawn, strict=True)):
        grid.join(places[max(at - 1, 0)], place)
        grid.interval(place[0], ends)
    changes = zip(places, (point.change for _, point, _, _ in drawn), strict=True)
    # Where runs share a column, a real change is drawn last, so that it shows.
    for place, change in sorted(changes, key=lambda each: bool(each[1] and each[1].significant)):
        grid.mark_over(*place, *_mark(change, canvas))
    yield from map(
        as_text, grid.lines((x, str(each[0] + 1)) for (x, _), each in zip(places, drawn, strict=True))
    )


def _mark(change: Change | None, canvas: Canvas) -> tuple[str, Style]:
    if not (change and change.significant):
        return canvas.glyph("●", "o"), BOLD
    if change.difference > 0:
        return canvas.glyph("▲", "^"), Style(color=palette.GOOD, bold=True)
    return canvas.glyph("▼", "v"), Style(color=palette.BAD, bold=True)


def _has_other_items(series: Series) -> bool:
    return bool(series.shared_items) and any(each.shared_score != each.provisional for each in series.points)


def _table(series: Series, canvas: Canvas) -> Iterator[Text]:
    def figure(score: float | None, point: Reading) -> str:
        return wording.aligned("-" if score is None else f"{score:.1f}" + "*" * (not point.complete))

    def moved(change: Change) -> str:
        mark = wording.SIGNIFICANT * change.significant if change.complete else "*"
        return wording.aligned(wording.signed(change.difference) + mark)

    points, changes = series.points, [point.change for point in series.points]
    digits = len(str(len(points)))
    columns = [
        ["Run", *(f"{at:>{digits}} {canvas.name(each.name)}" for at, each in enumerate(points, 1))],
        ["Began (UTC)", *(each.created[:16].replace("T", " ") for each in points)],
        ["Score ", *(figure(each.provisional, each) for each in points)],
        *[["Shared ", *(figure(each.shared_score, each) for each in points)]] * _has_other_items(series),
        ["Change ", *(moved(each) if each else "" for each in changes)],
        ["95% interval", *(wording.signed_span(each.interval) if each else "" for each in changes)],
        ["Pairs", *(f"{each.pairs:,}" if each else "" for each in changes)],
    ]
    return aligned_lines(columns, canvas)


def _notes(series: Series) -> Iterator[str]:
    if _has_other_items(series):
        yield f"The plot and Shared are on the {wording.items(series.shared_items)} that all these runs have."
    elif not series.shared_items:
        yield "No item is in all these runs with one question and gold, so each score is on its own items."
    for point in series.points:
        if point.changed_settings:
            yield f"Changed in {point.name}: {', '.join(point.changed_settings)}."
