"""A ranking as it is drawn: the table, the scores by suite, and quality against cost or time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from math import log
from string import ascii_lowercase, ascii_uppercase
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from fire_tui.report import standings as words
from fire_tui.report import wording
from fire_tui.report.draw import palette
from fire_tui.report.draw.canvas import BOLD, CURSOR, MUTED, PLAIN, Canvas, Line, with_line_ends
from fire_tui.report.draw.categories import weak_spot_parts
from fire_tui.report.draw.plot import Grid, aligned_lines, as_text
from fire_tui.report.draw.terminal import print_parts
from fire_tui.report.language import ENGLISH, Translator
from fire_tui.report.ranking import Ranking
from fire_tui.report.standings import AXES, Axis, Point, Ranked, Standings

_GOOD = Style(color=palette.GOOD, bold=True)
_HEADING = MUTED + Style(underline=True)
_SHORTEST_NAME, _SUITE_NAME = 20, 14
_PLOT_HEIGHT = 12


def marks(count: int) -> list[str]:
    """One character for each row, which stands for it in a plot."""
    return list(islice(cycle(ascii_uppercase + ascii_lowercase), count))


@dataclass(frozen=True)
class RankTable:
    standings: Standings
    suites: Sequence[Standings] = ()  # their scores are shown too, where there is room
    marked: bool = False
    selected: int | None = None  # on a screen, where names may be cut
    rows: range | None = None
    tr: Translator = ENGLISH

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return with_line_ends(self.lines(Canvas.of(console, options), options.max_width))

    def _columns(self, canvas: Canvas) -> list[tuple[int, str, list[str]]]:
        """Each with how soon it gives way: 0 never does."""
        tr, rows = self.tr, self.standings.rows
        columns = [
            (0, tr("Score") + " ", [wording.aligned(words.score_text(row)) for row in rows]),
            (2, tr("95% CI"), [wording.span(row.interval) for row in rows]),
            (0, tr("Could be"), list(map(words.ranks_text, rows))),
            (3, tr("Behind"), ["-" if row.behind is None else f"{row.behind:.1f}" for row in rows]),
            (0, tr("At most"), list(map(words.at_most, rows))),
        ]
        if any(row.before_review is not None for row in rows):
            before = ["-" if row.before_review is None else f"{row.before_review:.1f}" for row in rows]
            columns.insert(2, (1, tr("Unreviewed"), before))
        if any(row.cost is not None for row in rows):
            columns.append((0, tr("$/1,000"), [words.cost_text(row.cost_per_1000, tr) for row in rows]))
        if any(row.seconds is not None for row in rows):
            columns.append((1, tr("Time"), [words.seconds_text(row.seconds) for row in rows]))
        for at, suite in enumerate(self.suites):
            name = canvas.fit(canvas.name(suite.suite or ""), _SUITE_NAME).rstrip()
            own = {row.label: wording.aligned(words.score_text(row)) for row in suite.rows}
            columns.append((4 + at, f"{name} ", [own.get(row.label, "- ") for row in rows]))
        return columns

    def lines(self, canvas: Canvas, width: int) -> list[Line]:
        rows, on_screen = self.standings.rows, self.selected is not None
        names = [canvas.name(row.label) for row in rows]
        ranks = ["-" if row.mean is None else str(row.rank) for row in rows]
        rank_width, longest = max(map(len, ranks)), max(map(cell_len, [*names, self.tr("Model")]))
        left = 2 * on_screen + rank_width + 1 + 2 * self.marked
        columns = [(*each, max(map(cell_len, [each[1], *each[2]])) + 2) for each in self._columns(canvas)]

        def room() -> int:
            return width - left - sum(each[3] for each in columns)

        def drop(least: int, needed: int) -> None:
            while room() < needed and (last := max(columns, key=lambda each: each[0]))[0] >= least:
                columns.remove(last)

        drop(3, longest)
        if room() < longest:
            columns = [(*each[:3], each[3] - 1) for each in columns]
        if on_screen:
            drop(1, min(longest, _SHORTEST_NAME))
        name_width = max(min(longest, room()), 4) if on_screen else longest
        heading = "#".rjust(2 * on_screen + rank_width).ljust(left) + canvas.fit(self.tr("Model"), name_width)
        lines = [[Segment(heading, MUTED)]]
        for _, title, _, size in columns:
            # Underlined, since a heading of two words may stand one space from the next.
            name, after = title.rstrip(), " " * title.endswith(" ")
            lines[0] += Segment(" " * (size - cell_len(title))), Segment(name, _HEADING), Segment(after)
        letters = marks(len(rows))
        for at in self.rows or range(len(rows)):
            row, mark = rows[at], letters[at]
            could_lead = row.mean is not None and row.ranks[0] == 1
            pointer = canvas.glyph("▸ ", "> ") if at == self.selected else "  " * on_screen
            score, *others = (canvas.fit(cells[at], size, "right") for _, _, cells, size in columns)
            lines.append(
                [
                    Segment(pointer, CURSOR),
                    Segment(f"{ranks[at]:>{rank_width}} ", _GOOD if could_lead else PLAIN),
                    Segment(f"{mark} " * self.marked, MUTED),
                    Segment(_ending(names[at], name_width, canvas), BOLD if at == self.selected else PLAIN),
                    Segment(score, _GOOD if could_lead else BOLD),
                    Segment("".join(others)),
                ]
            )
        return lines


def _ending(name: str, width: int, canvas: Canvas) -> str:
    """Cut at the front, since models' names differ at the end."""
    return canvas.fit(name, width) if cell_len(name) <= width else canvas.fit(name[::-1], width)[::-1]


def suite_lines(ranking: Ranking, canvas: Canvas, width: int) -> Iterator[Text]:
    """Each model's score and range of ranks on each suite, in as many blocks as the width takes."""

    def cell(row: Ranked | None) -> str:
        return f"{words.score_text(row)} ({words.ranks_text(row)})" if row and row.n else "-"

    labels = [row.label for row in ranking.overall.rows]
    names = ["By suite (could be)", *map(canvas.name, labels)]
    block = [names]
    for suite in ranking.suites:
        own = {row.label: row for row in suite.rows}
        cells = [cell(own.get(label)) for label in labels]
        longest = max(len(each.partition(" ")[2]) for each in cells)
        cells = [each + " " * (longest - len(each.partition(" ")[2])) for each in cells]
        column = [canvas.name(suite.suite or ""), *cells]
        if len(block) > 1 and sum(max(map(cell_len, each)) + 2 for each in [*block, column]) > width + 2:
            yield from (*aligned_lines(block, canvas), Text())
            block = [names]
        block.append(column)
    yield from aligned_lines(block, canvas)


def plot_title(axis: Axis, tr: Translator = ENGLISH) -> str:
    return (
        tr("Score against cost for 1,000 replies") if axis == "cost" else tr("Score against time for a reply")
    )


def has_plot(standings: Standings, axis: Axis) -> bool:
    return len({point.x for point in standings.points(axis)}) > 1


@dataclass(frozen=True)
class RankPlot:
    """The axis of cost or time is logarithmic, with what is free at its left end."""

    standings: Standings
    axis: Axis
    height: int
    selected: int | None = None
    tr: Translator = ENGLISH

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return with_line_ends(self.lines(Canvas.of(console, options), options.max_width))

    def lines(self, canvas: Canvas, width: int) -> list[Line]:
        if not (points := self.standings.points(self.axis)):
            return []
        grid = Grid(canvas, width, self.height, [end for point in points for end in point.interval])
        paid = [log(point.x) for point in points if point.x]
        least, most = min(paid, default=0.0), max(paid, default=0.0)
        first, last = 8 if len(paid) < len(points) else 1, grid.width - 3
        # A trifling difference must not look like a large one.
        spread = max(most - least, log(2))

        def column(x: float) -> int:
            return round(first + (last - first) * (0.5 + (log(x) - (least + most) / 2) / spread)) if x else 1

        for point in points:
            grid.interval(column(point.x), point.interval)
        letters, placed = marks(len(self.standings.rows)), []
        for point in points:
            at = grid.mark(column(point.x), point.score, letters[point.number - 1], self._style(point))
            placed.append((at, point))
        for at, point in sorted(placed, key=lambda each: not each[1].on_frontier):
            if point.on_frontier or len(points) <= 8 or point.number - 1 == self.selected:
                name = canvas.name(point.label)
                short = name if name.endswith(")") else name.rpartition("/")[2]
                grid.label(at, point.score, short, PLAIN if point.on_frontier else MUTED)
        xs = sorted({point.x for point in points})
        text = words.seconds_text if self.axis == "seconds" else words.cost_text
        return grid.lines([(column(x), text(x)) for x in (xs[0], xs[-1], *xs[1:-1])])

    def _style(self, point: Point) -> Style:
        if point.number - 1 == self.selected:
            return CURSOR + Style(reverse=True)
        return _GOOD + Style(underline=True) if point.on_frontier else BOLD


def print_ranking(ranking: Ranking, file: TextIO) -> None:
    print_parts(partial(ranking_parts, ranking, whole=True), file)


def ranking_parts(
    ranking: Ranking,
    canvas: Canvas,
    width: int,
    *,
    whole: bool,
    in_result: bool = False,
    decision: Sequence[str] = (),
) -> Iterator[RenderableType]:
    """For print, where the answer comes first. Unless `whole`, it leaves out the plots.

    A race's `decision` says which is the best, by its own test. `in_result`, it leaves the notes that
    are about a run to that run's result.
    """
    overall = ranking.overall
    axes = [axis for axis in AXES if whole and has_plot(overall, axis)]
    counted = [each for each in ranking.suites if each.weight]
    subject = canvas.name(counted[0].suite or "") if len(counted) == 1 else f"{len(counted)} suites"
    size = "samples of " * any(row.sample for row in overall.rows) + wording.items(overall.items)
    yield Text(f"Ranking on {subject}, {size}", f"bold {palette.ACCENT}")
    yield from map(as_text, RankTable(overall, marked=bool(axes)).lines(canvas, width))
    yield Text()
    findings = [*decision, *overall.findings()[bool(decision) :]]
    yield from (Text(line, "" if at else "bold") for at, line in enumerate(findings))
    if len(ranking.suites) > 1:
        yield from (*[Text()] * bool(findings), *suite_lines(ranking, canvas, width))
    if ranking.weak_spots:
        *spots, _ = weak_spot_parts(ranking.weak_spots, canvas, with_suite=len(ranking.suites) > 1)
        yield from (*[Text()] * bool(findings or len(ranking.suites) > 1), *spots)
    for axis in axes:
        yield from (Text(), Text(plot_title(axis), f"bold {palette.ACCENT}"))
        yield from map(as_text, RankPlot(overall, axis, _PLOT_HEIGHT).lines(canvas, width))
    if findings or ranking.weak_spots or len(ranking.suites) > 1:
        yield Text()
    yield from (
        Text(note, palette.MUTED) for note in (words.legend(), *ranking.notes(with_runs=not in_result))
    )
