"""The first screen where there are several models: their ranking, and quality against cost and time."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from fire_tui.core.errors import FireError
from fire_tui.core.text import one_line
from fire_tui.report import wording
from fire_tui.report.draw import palette
from fire_tui.report.draw.ranking import RankPlot, RankTable, has_plot, plot_title
from fire_tui.report.race import decision_in_words, race_of
from fire_tui.report.ranking import Ranking, Weights, rank
from fire_tui.report.standings import AXES, Axis, Standings, legend
from fire_tui.report.variants import variant_lines
from fire_tui.stats.status import RunView
from fire_tui.stats.totals import combined
from fire_tui.store.scoreboard import Scoreboard, Source
from fire_tui.ui.background import Refresher
from fire_tui.ui.dashboard.panes import CachedView, Notice, Pane, TopBar
from fire_tui.ui.screen import FireScreen, KeyBar, first_visible

_TICK_SECONDS = 0.5
_WIDE = 116
_LEAST_PLOT, _MOST_PLOT, _LEAST_ROWS = 9, 32, 5


class Wanted(NamedTuple):
    sources: Sequence[Source]
    weights: Weights | None = None

    @classmethod
    def of(cls, views: Sequence[RunView]) -> "Wanted | None":
        """All their models, if there are several."""
        runs = {view.folder.resolve(): view for view in reversed(views)}.values()
        sources = [
            Source(view.folder, model) for view in views if view in runs for model in view.totals.models
        ]
        return cls(sources) if len(sources) > 1 else None


class _RankingSource:
    """Reads only new verdicts, off the event loop, and ranks again only if there are any."""

    def __init__(self, wanted: Wanted, on_ready: Callable[[], None]) -> None:
        self._wanted, self._refresher = wanted, Refresher(on_ready, least_rest=1.0)
        self._board: Scoreboard | None = None
        self.ranking: Ranking | None = None
        self.problem = ""

    def poll(self) -> None:
        if self._refresher.is_rested:
            self._refresher.start(self._read, self._keep)

    def _read(self) -> Ranking | None:
        if self._board is None:
            self._board = Scoreboard(self._wanted.sources)
        elif not self._board.follow():
            return self.ranking
        return rank(self._board, self._wanted.weights)

    def _keep(self, outcome: Ranking | FireError | None) -> None:
        if isinstance(outcome, FireError):
            self.problem, self._board = one_line(str(outcome)), None
        else:
            self.problem, self.ranking = "", outcome


class _ViewPane(Pane):
    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.view = CachedView()

    def compose(self) -> ComposeResult:
        yield self.view


class RankingScreen(FireScreen[None]):
    AUTO_FOCUS = ""
    ABOUT = (
        "Models are compared on the items that both have scored. A green one could be the best.\n"
        "Could be  its best and worst rank, with 95% confidence for all at once\n"
        "Behind    points behind the first\n"
        "At most   how far it could be behind the true best\n"
        "$/1,000   the cost of 1,000 of its replies, without any judge\n"
        "Time      the median for one reply\n"
        "62.5*     provisional\n"
        "In a plot the upper left is best, and the bar is the 95% interval. A letter is green and underlined "
        "if no other model is both as good and as cheap, or as fast."
    )
    DEFAULT_CSS = """
    RankingScreen { overflow: hidden hidden; }
    RankingScreen #ranks, RankingScreen #ranks CachedView { height: auto; }
    RankingScreen #ranks { padding: 0; }
    RankingScreen #findings { height: auto; padding: 0 1; }
    RankingScreen #plots { height: 1fr; }
    RankingScreen #plots .pane { width: 1fr; height: 1fr; padding: 0; }
    RankingScreen #rank-notes { height: auto; padding: 0 1; color: $foreground 65%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", key_display="⏎", id="ranking.open"),
        Binding("s", "suite(1)", "Suite", id="ranking.next-suite"),
        Binding("S", "suite(-1)", "Previous suite", show=False, id="ranking.previous-suite"),
        Binding("c", "plot", "Plot", id="ranking.plot"),
        Binding("v", "review", "Review", id="ranking.review"),
        Binding("j,down,m", "move(1)", "Down", show=False, id="ranking.down"),
        Binding("k,up,M", "move(-1)", "Up", show=False, id="ranking.up"),
        Binding("g,home", "move(-9999)", "First row", show=False, id="ranking.first-row"),
        Binding("G,end", "move(9999)", "Last row", show=False, id="ranking.last-row"),
    ]

    def __init__(
        self,
        views: Sequence[RunView],
        wanted: Wanted,
        on_open: Callable[[RunView, str, str | None], None],
        is_controlled: Callable[[], bool],
    ) -> None:
        super().__init__()
        self._views, self._on_open, self._is_controlled = views, on_open, is_controlled
        self._source = _RankingSource(wanted, self.redraw)
        self._suite: str | None = None
        self._chosen: str | None = None  # a label, so that the cursor stays with its model; else the first
        self._view = self._first = 0
        self._offers: dict[str, bool] = {"suite": False, "plot": False}
        self._top_bar, self._notice = TopBar(), Notice()
        self._table, self._plots = _ViewPane("ranks"), [_ViewPane(axis) for axis in AXES]
        self._findings, self._notes = CachedView(id="findings"), CachedView(id="rank-notes")

    def compose(self) -> ComposeResult:
        yield from (self._top_bar, self._table, self._findings)
        yield Horizontal(*self._plots, id="plots")
        yield from (self._notes, self._notice, KeyBar())

    def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, self.redraw)
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())

    def on_resize(self) -> None:
        self.redraw()

    def on_screen_resume(self) -> None:
        self.redraw()

    @property
    def _all(self) -> list[Standings]:
        if (ranking := self._source.ranking) is None:
            return []
        return [ranking.overall, *ranking.suites] if len(ranking.suites) != 1 else [ranking.overall]

    @property
    def _standings(self) -> Standings | None:
        return next((each for each in self._all if each.suite == self._suite), None)

    @property
    def _row(self) -> int:
        rows = self._standings.rows if self._standings else []
        return next((at for at, row in enumerate(rows) if row.label == self._chosen), 0)

    @property
    def _axes(self) -> list[Axis]:
        return [axis for axis in AXES if self._standings and has_plot(self._standings, axis)]

    def _sentences(self) -> list[str]:
        race = race_of(self._views[0]) if len(self._views) == 1 else None
        findings = self._standings.findings(self.tr) if self._standings else []
        if race and self._suite is None:
            # The race's own test says which is the best.
            findings[:1] = [decision_in_words(race, self.tr)]
        return [*filter(None, [self._source.problem]), *findings]

    def _note_lines(self) -> list[str]:
        variants = (line for view in self._views for line in variant_lines(view.plan, self.tr))
        notes = self._source.ranking.notes(self.tr) if self._source.ranking else []
        return [*dict.fromkeys(variants), *notes]

    def messages(self) -> list[str]:
        notices = (one_line(view.status().notice, 4000) for view in self._views)
        return [*notices, *self._sentences(), *self._note_lines()]

    def redraw(self) -> None:
        if not (self.is_running and self.is_current and self._notice.is_mounted):
            return
        statuses = [view.status() for view in self._views]
        self._source.poll()
        at = next((at for at, each in enumerate(statuses) if each.state != "complete"), 0)
        self._top_bar.show(self._views[at].folder, statuses[at], at, len(self._views))
        self._notice.show(statuses[at], controlled=self._is_controlled(), lines=2)
        width, height = self.app.size
        room = height - 2 - 2 * self._notice.display
        sentences, standings, axes = self._sentences(), self._standings, self._axes
        rows = len(standings.rows) if standings else 0
        wrapped = [self._wrapped(sentence, "" if at else "bold") for at, sentence in enumerate(sentences)]
        # The table's frame and heading, and the two main findings, come before the plot.
        spare = room - 3 - sum(map(len, wrapped[:2])) - _LEAST_PLOT
        fits = spare >= min(rows, max(_LEAST_ROWS, rows * 2 // 3))
        # Where it does not fit, the key brings each plot in turn, and the table scrolls.
        views: list[list[Axis]] = [[]] * (not fits or not axes)
        if spare >= 2 and axes:
            views += [axes] if width >= _WIDE else [[axis] for axis in axes]
        axes = views[self._view % len(views)] if views else []
        has_plots = bool(axes)
        shown = max(min(rows, spare + _LEAST_PLOT * (not has_plots)), 1)
        room -= shown + 3
        room -= self._write(self._findings, wrapped, room - _LEAST_PLOT * has_plots)
        notes = [*self._note_lines(), legend(self.tr)]
        most = min(room - (_LEAST_PLOT + 2) * has_plots, height // 6)
        room -= self._write(self._notes, list(map(self._wrapped, notes)), most)
        self._show_table(standings, shown, marked=has_plots)
        for axis, pane in zip(AXES, self._plots, strict=True):
            pane.display = axis in axes
            if pane.display and standings:
                pane.styles.max_height = size = min(room, _MOST_PLOT)
                pane.caption(plot_title(axis, self.tr))
                pane.view.draw(RankPlot(standings, axis, size - 2, self._row, self.tr), shape=size)
        offers = {"suite": len(self._all) > 1, "plot": len(views) > 1}
        if offers != self._offers:
            self._offers = offers
            self.refresh_bindings()

    def _wrapped(self, sentence: str, style: str = "") -> list[Text]:
        return list(Text(sentence, style).wrap(self.app.console, max(self.app.size.width - 2, 1)))

    def _write(self, view: CachedView, sentences: Sequence[list[Text]], most: int) -> int:
        """As many whole sentences as fit, and `?` has them all. Returns the lines that they take."""
        lines: list[Text] = []
        for wrapped in sentences:
            if len(lines) + len(wrapped) > most:
                break
            lines += wrapped
        view.display = bool(lines)
        view.draw(Text("\n").join(lines), shape=len(lines))
        return len(lines)

    def _show_table(self, standings: Standings | None, shown: int, *, marked: bool) -> None:
        tr, ranking = self.tr, self._source.ranking
        if standings is None or ranking is None:
            self._table.caption(tr("Ranking"))
            self._table.view.draw(Text(f" {tr('waiting')}\n", palette.MUTED))
            return
        row, count = self._row, len(standings.rows)
        self._first = first_visible(self._first, row, count, shown)
        only = ranking.suites[0].suite if len(ranking.suites) == 1 else None
        title = [tr("Ranking"), standings.suite or only or tr("overall"), wording.items(standings.items, tr)]
        tally = combined(view.totals.overall() for view in self._views)
        subtitle = [] if tally.complete else [f"{tr('Progress')} {tally.done:,}/{tally.planned:,}"]
        subtitle += [tr("row {row} of {rows}", row=row + 1, rows=count)] * (shown < count)
        self._table.caption(" · ".join(title), " · ".join(subtitle))
        suites = ranking.suites if standings.suite is None and not only else []
        table = RankTable(standings, suites, marked, row, range(self._first, self._first + shown), tr)
        self._table.view.draw(table, shape=min(shown, count))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._offers.get(action, True)

    def action_move(self, step: int) -> None:
        if standings := self._standings:
            self._chosen = standings.rows[max(min(self._row + step, len(standings.rows) - 1), 0)].label
            self.redraw()

    def action_suite(self, step: int) -> None:
        suites = [each.suite for each in self._all]
        self._suite = suites[(suites.index(self._suite) + step) % len(suites)]
        self.redraw()

    def action_plot(self) -> None:
        self._view += 1
        self.redraw()

    def action_review(self) -> None:
        from fire_tui.ui.review.screen import open_review

        open_review(self.app, self._at_cursor()[0].folder)

    def action_open(self) -> None:
        self._on_open(*self._at_cursor(), self._suite)

    def _at_cursor(self) -> tuple[RunView, str]:
        view, model = self._views[0], self._views[0].totals.models[0]
        if standings := self._standings:
            row = standings.rows[self._row]
            view, model = next(each for each in self._views if str(each.folder) in row.runs), row.model
        return view, model

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._table.view and event.y and self._standings and self.is_active:
            self.action_move(self._first + event.y - 1 - self._row)
            self.action_open()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)
