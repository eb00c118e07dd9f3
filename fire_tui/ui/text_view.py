"""Text of any length, of which only the lines near those in view are made, wrapped and drawn."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, NamedTuple

from rich.cells import get_character_cell_size
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from fire_tui.core.text import printable
from fire_tui.report.draw import palette

HEADING = f"bold {palette.ACCENT}"
# A long text is wrapped in pieces, each of which ends with a line if one ends between these lengths.
_SHORTEST_PIECE, _LONGEST_PIECE = 2000, 8000
_MOST_ROWS_REWRAPPED = 1000
_USUAL_HEIGHT = 5  # taken for a part that has not been made yet


class Block(NamedTuple):
    text: str = ""
    style: str = ""
    indent: int = 0
    marks: tuple[tuple[int, int, str], ...] = ()  # start, end and style
    fold: str = ""  # names what a click on it folds or unfolds


# A function stands for parts that take time to make. It is called when they come into view.
Part = Block | Callable[[], Iterable["Part"]]


@dataclass
class _Piece:
    number: int  # of the part that it is from, among those given to `show`
    part: Part
    height: int  # an estimate, until it is wrapped
    start: int = 0
    end: int = 0
    lines: list[tuple[int, int]] | None = None


def _pieces(number: int, part: Part, width: int) -> Iterator[_Piece]:
    if not isinstance(part, Block):
        yield _Piece(number, part, _USUAL_HEIGHT)
        return
    text, start = part.text, 0
    while start <= len(text):
        least, end = start + _SHORTEST_PIECE, min(start + _LONGEST_PIECE, len(text))
        gap = text.find("\n", least, end)
        if gap < 0 and end < len(text):
            gap = text.rfind(" ", least, end)
        end = end if gap < 0 else gap
        yield _Piece(number, part, text.count("\n", start, end) + 1 + (end - start) // width, start, end)
        start = end + (gap >= 0 or end == len(text))


def wrap(text: str, width: int) -> Iterator[tuple[int, int]]:
    """Where each line starts and ends."""
    start = 0
    while True:
        piece, newline, _ = text[start : start + width + 1].partition("\n")
        fit = min(len(piece), width)
        if not piece.isascii():
            fit = bisect_right(list(accumulate(map(get_character_cell_size, _shown(piece)))), width) or 1
            fit = min(fit, width)
        if fit == len(piece):
            yield start, start + fit
            if not newline:
                return
            start += fit + 1
            continue
        # A word is kept whole; Chinese breaks anywhere.
        cut = fit
        while cut and not any(map(_breaks, piece[cut - 1 : cut + 1])):
            cut -= 1
        cut = cut or fit
        yield start, start + cut
        start += cut + (piece[cut] == " ")


def _breaks(letter: str) -> bool:
    return letter == " " or get_character_cell_size(letter) == 2


def _shown(text: str) -> str:
    return printable(text).replace("\t", " ")


def strip_of(line: Text, view: ScrollView) -> Strip:
    strip = Strip(line.render(view.app.console)).apply_style(view.rich_style)
    return strip.adjust_cell_length(view.size.width, view.rich_style)


class TextView(ScrollView, can_focus=True):
    DEFAULT_CSS = """
    TextView { width: 1fr; height: 1fr; overflow: hidden scroll; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", "Scroll down", show=False, id="document.down"),
        Binding("k", "scroll_up", "Scroll up", show=False, id="document.up"),
        Binding("space", "page_down", "Next page", show=False, id="document.page"),
        Binding("g", "scroll_home", "To the start", show=False, id="document.start"),
        Binding("G", "scroll_end", "To the end", show=False, id="document.end"),
    ]

    @dataclass
    class FoldClicked(Message):
        fold: str

    def __init__(self, id: str) -> None:
        super().__init__(id=id, classes="pane")
        self._parts: Sequence[Part] = ()
        self._pieces: list[_Piece] = []
        self._tops = [0]  # each piece's first row, and the row after the last
        self._width = 0
        self._is_moving = False

    def show(self, parts: Sequence[Part], *, keep_place: bool = False) -> None:
        if parts != self._parts or not keep_place:
            self._parts = parts
            self._start_over(keep_place=keep_place)

    def on_resize(self) -> None:
        if self.scrollable_content_region.width != self._width:
            self._start_over(keep_place=True)
        else:
            self._move_to(*self._place_of(self.scroll_offset.y))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._is_moving:
            is_at_end = new_value >= self.max_scroll_y > 0
            self._move_to(*self._place_of(self._tops[-1] if is_at_end else round(new_value)))

    def action_scroll_end(self) -> None:
        self._move_to(len(self._pieces), 0)

    def action_scroll_home(self) -> None:
        self._move_to(0, 0)

    # Not animated, since the rows above may change in number on the way.
    def action_page_down(self) -> None:
        self.scroll_page_down(animate=False)

    def action_page_up(self) -> None:
        self.scroll_page_up(animate=False)

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at is not None and (line := self._line(at.y)) and line[0].fold:
            self.post_message(self.FoldClicked(line[0].fold))

    def render_line(self, y: int) -> Strip:
        block, start, end = self._line(y) or (Block(), 0, 0)
        text = _shown(block.text[start:end])
        marks = [mark for mark in block.marks if mark[0] < end and mark[1] > start]
        if not marks:  # Most lines have none, and are drawn in a fraction of the time.
            style = self.rich_style
            segments = Segment(" " * block.indent, style), Segment(text, style + Style.parse(block.style))
            return Strip(segments).adjust_cell_length(self.size.width, style)
        body = Text(text, block.style)
        for first, last, marked in marks:
            body.stylize(marked, max(first - start, 0), last - start)
        return strip_of(Text.assemble(" " * block.indent, body), self)

    def _line(self, y: int) -> tuple[Block, int, int] | None:
        at, line = self._place_of(y + self.scroll_offset.y)
        piece = self._pieces[at] if at < len(self._pieces) else None
        return (
            (piece.part, *piece.lines[line])
            if piece and piece.lines and isinstance(piece.part, Block)
            else None
        )

    def _place_of(self, row: int) -> tuple[int, int]:
        """Which piece the row is in, and which of its lines it is."""
        at = bisect_right(self._tops, row) - 1
        return at, row - self._tops[at]

    def _start_over(self, *, keep_place: bool) -> None:
        """The place that is kept is a part, and how far into it the view begins."""

        def first_of(number: int) -> int:
            return bisect_left(self._pieces, number, key=lambda piece: piece.number)

        number = line = 0
        if keep_place and (top := self.scroll_offset.y) < self._tops[-1]:
            number = self._pieces[self._place_of(top)[0]].number
            line = top - self._tops[first_of(number)]
        width = self._width = self.scrollable_content_region.width
        parts = enumerate(self._parts if width > 0 else ())
        self._pieces = [piece for each in parts for piece in _pieces(*each, width)]
        at = first_of(number)
        # Within a long text the estimates will do, which spares wrapping all that is above the view.
        while (
            at < len(self._pieces)
            and line > _MOST_ROWS_REWRAPPED
            and isinstance(self._pieces[at].part, Block)
        ):
            at, line = at + 1, line - self._pieces[at].height
        self._move_to(at, max(line, 0))

    def _move_to(self, at: int, line: int) -> None:
        """Wraps two pages either way from this line of this piece, and then begins the view with it."""
        pieces, room = self._pieces, 2 * self.size.height
        after, rows = at, -line
        while after < len(pieces) and rows < room:
            if self._prepare(after) is None:
                after, rows = after + 1, rows + pieces[after].height
        before, rows = at, 0
        while before > 0 and rows < room:
            if (added := self._prepare(before - 1)) is None:
                before, rows = before - 1, rows + pieces[before - 1].height
            else:
                before, at = before + added, at + added
        self._tops = [0, *accumulate(piece.height for piece in pieces)]
        self._is_moving = True
        # Setting `virtual_size` in the usual way would lay out and draw the whole screen again.
        self.set_reactive(ScrollView.virtual_size, Size(0, self._tops[-1]))
        self.vertical_scrollbar.window_virtual_size = self._tops[-1]
        if (top := min(self._tops[at] + line, self.max_scroll_y)) != self.scroll_offset.y:
            self.scroll_to(y=top, animate=False, immediate=True, force=True)
        self._is_moving = False
        self.refresh()

    def _prepare(self, at: int) -> int | None:
        """Wraps a piece of text. Or replaces a function by its parts, and returns the pieces gained."""
        piece, part = self._pieces[at], self._pieces[at].part
        if not isinstance(part, Block):
            made = [new for each in part() for new in _pieces(piece.number, each, self._width)]
            self._pieces[at : at + 1] = made
            return len(made) - 1
        if piece.lines is None:
            lines = wrap(part.text[piece.start : piece.end], max(self._width - part.indent - 1, 2))
            piece.lines = [(piece.start + start, piece.start + end) for start, end in lines]
            piece.height = len(piece.lines)
        return None
