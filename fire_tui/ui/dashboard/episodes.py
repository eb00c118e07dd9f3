"""The figures of repeats and episodes: read off the event loop, in brief on the overview, and in full."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from fire_tui.core.errors import FireError
from fire_tui.report.draw import palette
from fire_tui.report.draw.terminal import figure_table
from fire_tui.report.episodes import (
    EpisodeFigures,
    FigureReader,
    explanations,
    has_figures,
    headlines,
    tables,
)
from fire_tui.stats.status import RunView
from fire_tui.store.reader import RunReader
from fire_tui.ui.background import Refresher
from fire_tui.ui.dashboard.panes import CachedView
from fire_tui.ui.screen import FireScreen, KeyBar, title_bar


class FigureSource:
    """One model's figures on one suite. They trail the totals while a run is live."""

    def __init__(self, view: RunView, model: str, suite: str, on_ready: Callable[[], None]) -> None:
        self.view, self.model, self.suite = view, model, suite
        self._refresher = Refresher(on_ready, least_rest=0.5)
        self._fields: dict[str, Any] = {}
        self._read_at: object = None  # the progress that the fields hold in full

    def figures(self) -> EpisodeFigures:
        """The latest that were read. Newer ones are read meanwhile, if there are any."""
        tally = self.view.totals.overall(self.model, self.suite)
        progress = tally.planned, tally.scored, tally.points
        is_due = progress != self._read_at and self._refresher.is_rested
        if is_due and has_figures(self.view.plan, self.suite):
            self._refresher.start(self._read, partial(self._keep, progress, tally.scored))
        figures = EpisodeFigures.of(tally, **self._fields)
        figures.status = figures.status if progress == self._read_at else "incomplete"
        return figures

    def _keep(self, progress: object, scored: int, fields: dict[str, Any] | FireError) -> None:
        if not isinstance(fields, FireError):  # The overview itself says what is wrong with the run.
            self._fields = fields
        # An item counts once for each k up to its scored repeats. Verdicts are saved after they are counted.
        counted = sum(rate.n for rate in self._fields.get("pass_by_k", ()))
        if max(counted, answers.n if (answers := self._fields.get("answers")) else 0) >= scored:
            self._read_at = progress

    def _read(self) -> dict[str, Any]:
        with RunReader(self.view.folder) as store:
            store.freeze()
            return FigureReader(store).fields(self.model, self.suite)


class EpisodesScreen(FireScreen[None]):
    ABOUT = (
        "How reliable the model is over repeats, and where its conversations and episodes go wrong. A "
        "hazard's cost is over the cases that were scored both with it and without it. A twin asks a case "
        "as one question, with all its facts and rules given. * marks a provisional figure."
    )
    DEFAULT_CSS = """
    EpisodesScreen VerticalScroll { height: 1fr; }
    EpisodesScreen CachedView { height: auto; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll(1)", "Scroll down", show=False, id="episodes.down"),
        Binding("k", "scroll(-1)", "Scroll up", show=False, id="episodes.up"),
        Binding("escape,E", "dismiss", "Back", id="episodes.back"),
    ]

    def __init__(self, source: FigureSource) -> None:
        super().__init__()
        self._source = source
        self._shown: object = None
        self._title, self._body = Static(classes="title-bar"), CachedView()
        self._pane = VerticalScroll(self._body, classes="pane")

    def compose(self) -> ComposeResult:
        yield from (self._title, self._pane, KeyBar())

    def on_mount(self) -> None:
        self.redraw()
        self.set_interval(0.5, self.redraw)

    def action_scroll(self, rows: int) -> None:
        self._pane.scroll_relative(y=rows, animate=False)

    def redraw(self) -> None:
        source, tr = self._source, self.tr
        source.view.status()
        figures = source.figures()
        shown = headlines(figures, tr), tables(figures, tr), tr
        if shown == self._shown:
            return
        self._shown = shown
        self._title.update(title_bar(source.model, source.suite))
        self._pane.border_title = tr("Reliability")
        parts: list[RenderableType] = [*map(Text, shown[0] or [tr("no score yet")])]
        parts += (Text(line, palette.MUTED) for line in explanations([figures], tr))
        for table in shown[1]:
            parts += Text(), Text(table.title, f"bold {palette.ACCENT}"), figure_table(table)
        self._body.draw(Group(*parts), shape=shown)
