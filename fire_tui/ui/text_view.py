"""Long text that is wrapped a little at a time, and of which only the visible lines are drawn."""

import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, NamedTuple

from rich.cells import get_character_cell_size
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
_SLICE_SECONDS = 0.004


class Block(NamedTuple):
    text: str = ""
    style: str = ""
    indent: int = 0
    marks: tuple[tuple[int, int, str], ...] = ()  # start, end and style
    fold: str = ""  # names what a click on it folds or unfolds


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

    _blocks: Sequence[Block] = ()
    _lines: list[tuple[int, int, int]]  # block, start and end
    _unwrapped: Iterator[tuple[int, int, int]] | None = None
    _wrapped_for = 0
    _wanted_top: float | None = None  # a place to scroll to, which may not be wrapped yet

    def __init__(self, id: str) -> None:
        super().__init__(id=id, classes="pane")
        self._lines = []

    def show(self, blocks: Sequence[Block], *, keep_place: bool = False) -> None:
        if blocks != self._blocks or not keep_place:
            self._blocks = blocks
            self._start_over(self.scroll_y if keep_place else 0)

    def on_resize(self) -> None:
        if self.scrollable_content_region.width != self._wrapped_for:
            self._start_over(self.scroll_y)

    def action_scroll_end(self) -> None:
        self._wanted_top = float("inf")
        self._wrap_some()

    def action_scroll_home(self) -> None:
        self._wanted_top = 0
        self._wrap_some()

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) is not None:
            row = at.y + self.scroll_offset.y
            if row < len(self._lines) and (fold := self._blocks[self._lines[row][0]].fold):
                self.post_message(self.FoldClicked(fold))

    def render_line(self, y: int) -> Strip:
        line = Text()
        if (row := y + self.scroll_offset.y) < len(self._lines):
            number, start, end = self._lines[row]
            block = self._blocks[number]
            body = Text(_shown(block.text[start:end]), block.style)
            for first, last, style in block.marks:
                if first < end and last > start:
                    body.stylize(style, max(first - start, 0), last - start)
            line = Text.assemble(" " * block.indent, body)
        return strip_of(line, self)

    def _start_over(self, top: float) -> None:
        width = self._wrapped_for = self.scrollable_content_region.width
        self._lines, self._wanted_top = [], top
        self._unwrapped = (
            (number, start, end)
            for number, block in enumerate(self._blocks if width > 0 else ())
            for start, end in wrap(block.text, max(width - block.indent - 1, 2))
        )
        self._wrap_some()

    def _wrap_some(self) -> None:
        deadline = time.perf_counter() + _SLICE_SECONDS
        for line in self._unwrapped or ():
            self._lines.append(line)
            if time.perf_counter() > deadline:
                self.set_timer(0.001, self._wrap_some)
                break
        else:
            self._unwrapped = None
        self.virtual_size = Size(0, len(self._lines))
        if self._wanted_top is not None and (
            self._unwrapped is None or self._wanted_top <= self.max_scroll_y
        ):
            top, self._wanted_top = min(self._wanted_top, self.max_scroll_y), None
            self.scroll_to(y=top, animate=False, immediate=True, force=True)
        self.refresh()
