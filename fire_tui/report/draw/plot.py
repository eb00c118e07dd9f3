"""Scores on a grid of characters, and columns of text: what rankings and trends are both drawn with."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil, floor

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from fire_tui.report.draw import palette
from fire_tui.report.draw.canvas import MUTED, PLAIN, Canvas, Line

_AXIS_WIDTH = 5
_FAINT = MUTED + Style(dim=True)


class Grid:
    """Scores go up the side. `height` includes the two lines of the axis below."""

    def __init__(self, canvas: Canvas, width: int, height: int, scores: Sequence[float]) -> None:
        self._canvas, self.width, self._rows = canvas, max(width - _AXIS_WIDTH, 12), max(height - 2, 2)
        self._high = max(ceil(max(scores)), 1)
        self._low = min(floor(min(scores)), self._high - 1)
        self._cells = [[Segment(" ")] * self.width for _ in range(self._rows)]
        self._taken: set[tuple[int, int]] = set()

    def _row(self, score: float) -> int:
        return round((self._high - score) / (self._high - self._low) * (self._rows - 1))

    def interval(self, column: int, ends: tuple[float, float]) -> None:
        for row in range(self._row(ends[1]), self._row(ends[0]) + 1):
            self._cells[row][column] = Segment(self._canvas.glyph("│", "|"), _FAINT)

    def join(self, start: tuple[int, float], end: tuple[int, float]) -> None:
        for column in range(start[0] + 1, end[0]):
            score = start[1] + (end[1] - start[1]) * (column - start[0]) / (end[0] - start[0])
            self._cells[self._row(score)][column] = Segment(self._canvas.glyph("·", "."), MUTED)

    def mark(self, column: int, score: float, character: str, style: Style) -> int:
        """In the nearest free column, which it returns, so that no mark hides another."""
        row = self._row(score)
        column = min(range(self.width), key=lambda at: ((row, at) in self._taken, abs(at - column)))
        self._put(row, column, character, style)
        return column

    def mark_over(self, column: int, score: float, character: str, style: Style) -> None:
        """In that very column, whatever is there."""
        self._put(self._row(score), column, character, style)

    def label(self, column: int, score: float, text: str, style: Style) -> None:
        """Beside the mark in that column, if either side has room."""
        row, size = self._row(score), cell_len(text)
        for start in (column + 2, column - 1 - size):
            around = {(row, at) for at in range(start - 1, start + size + 1)}
            if 0 <= start <= self.width - size and around.isdisjoint(self._taken):
                self._put(row, start, text, style)
                return

    def _put(self, row: int, column: int, text: str, style: Style) -> None:
        size = cell_len(text)
        self._cells[row][column : column + size] = [Segment(text, style), *[Segment("")] * (size - 1)]
        self._taken.update((row, at) for at in range(column, column + size))

    def lines(self, ticks: Iterable[tuple[int, str]]) -> list[Line]:
        """A tick is left out where an earlier one is in its way."""
        glyph, lines, last = self._canvas.glyph, [], ""
        for row, cells in enumerate(self._cells):
            score = self._high - (self._high - self._low) * row / (self._rows - 1)
            is_due = row == self._rows - 1 or (row % 3 == 0 and row < self._rows - 2)
            if is_shown := is_due and f"{score:.0f}" != last:
                last = f"{score:.0f}"
            side = f"{last:>3} {glyph('┤', '+')}" if is_shown else f"    {glyph('│', '|')}"
            lines.append([Segment(side, MUTED), *Segment.simplify(cells)])
        axis, under = [glyph("─", "-")] * self.width, " " * (self.width + _AXIS_WIDTH)
        for column, text in ticks:
            start = max(min(column + _AXIS_WIDTH - len(text) // 2, len(under) - len(text)), 1)
            if not under[start - 1 : start + len(text) + 1].strip():
                axis[column], under = glyph("┬", "+"), under[:start] + text + under[start + len(text) :]
        return [*lines, [Segment(f"    {glyph('└', '+')}{''.join(axis)}", MUTED)], [Segment(under, MUTED)]]


def as_text(line: Line) -> Text:
    """A line that is printed whole, however narrow the terminal."""
    return Text.assemble(*((each.text, each.style or PLAIN) for each in line), no_wrap=True)


def aligned_lines(columns: Sequence[Sequence[str]], canvas: Canvas) -> Iterator[Text]:
    """Names and then figures, each under its heading."""
    first, *widths = (max(map(cell_len, column)) for column in columns)
    for at, (name, *cells) in enumerate(zip(*columns, strict=True)):
        figures = (canvas.fit(cell, width + 2, "right") for cell, width in zip(cells, widths, strict=True))
        yield Text(canvas.fit(name, first) + "".join(figures), "" if at else palette.MUTED, no_wrap=True)
