"""The main screen: progress above, the heatmap in the centre, and details beside it where there is room."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.timer import Timer

from fire_tui.core.errors import FireError
from fire_tui.core.text import one_line
from fire_tui.core.types import Place
from fire_tui.report import pairing, wording
from fire_tui.report.batches import status_lines
from fire_tui.report.breakdown import Breakdown, Spot, averages
from fire_tui.report.draw import palette
from fire_tui.report.draw.categories import CategoryView, Cell
from fire_tui.report.draw.exam_table import ExamTable
from fire_tui.report.draw.heatmap import Heatmap
from fire_tui.report.draw.progress import progress_rows
from fire_tui.report.episodes import has_figures, headlines
from fire_tui.report.race import decision_lines
from fire_tui.report.variants import variant_lines
from fire_tui.stats.status import RunView
from fire_tui.store.grades import default_grader
from fire_tui.ui.dashboard.categories import CategorySelection
from fire_tui.ui.dashboard.panes import (
    CachedView,
    LossesPane,
    Notes,
    Notice,
    ProgressPane,
    RacePane,
    ReliabilityPane,
    ScorePane,
    SettingsPane,
    ThroughputPane,
    TopBar,
    throughput_line,
)
from fire_tui.ui.dashboard.review_line import ReviewLine
from fire_tui.ui.dashboard.selection import BaselineSelection, Selection
from fire_tui.ui.dashboard.table_pane import TablePane
from fire_tui.ui.screen import FireScreen, KeyBar, show_error

if TYPE_CHECKING:
    from fire_tui.ui.dashboard.episodes import FigureSource

TICK_SECONDS = 0.5
# A run that is over may be resumed by another process, so it is still looked at now and then.
IDLE_TICK_SECONDS = 2.0
_MOST_WEAK_SPOTS = 12
_WIDE, _TALL, _TALLER, _VERY_TALL = 116, 28, 36, 48


class Overview(FireScreen[None]):
    AUTO_FOCUS = ""
    ABOUT = (
        "Scores from 0 to 100, by sector and pillar or by exam. A margin is a mean over items.\n"
        "62.5*  provisional: worst counts replies with no score as 0, best as 100\n"
        "doubt  the score if all guessed verdicts were wrong, and if all right\n"
        "n=3/8  items scored, of those planned\n"
        "••◦    under 5 items: a dot for each, hollow until it is scored\n"
        "·      no items\n"
        "+12.5  a difference on the items that both scored: blue is ahead, orange is behind\n"
        "+12.5! significant at 5%, corrected for the many cells; lines are not tested\n"
        "The 95% interval is for such questions in general. `whole suite` is for all the items that a sample "
        "was drawn from, and `over tasks` for other work like a generated suite's."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", key_display="⏎", id="open-spot"),
        Binding("i", "all_items", "All items", show=False, id="all-items"),
        Binding("b", "by(0)", "By tag", id="by-tag"),
        Binding("B", "by(1)", "Second tag", show=False, id="by-second-tag"),
        Binding("w", "weak_spot", "Weak spot", id="weak-spot"),
        Binding("u", "unfold", "Lines", id="unfold-lines"),
        Binding("m", "model(1)", "Model", id="next-model"),
        Binding("M", "model(-1)", "Previous model", show=False, id="previous-model"),
        Binding("s", "suite(1)", "Suite", id="next-suite"),
        Binding("S", "suite(-1)", "Previous suite", show=False, id="previous-suite"),
        Binding("r,right_square_bracket", "run(1)", "Run", id="next-run"),
        Binding("left_square_bracket", "run(-1)", "Previous run", show=False, id="previous-run"),
        Binding("d", "compare", "Diff", id="difference"),
        Binding("E", "reliability", "Reliability", id="reliability"),
        Binding("v", "review", "Review", id="review"),
        Binding("a", "grade", "Grade", id="grade"),
        Binding("escape", "stop_comparing", "Back to scores", show=False, id="scores"),
        Binding("e", "swap_tables", "Exams", id="swap-tables"),
        Binding("tab,shift+tab", "other_table", "Other table", show=False, id="other-table"),
        Binding("j,down", "move(1, 0)", "Down", show=False, id="down"),
        Binding("k,up", "move(-1, 0)", "Up", show=False, id="up"),
        Binding("h,left", "move(0, -1)", "Left", show=False, id="left"),
        Binding("right", "move(0, 1)", "Right", show=False, id="right"),
        Binding("g,home", "move(-9999, 0)", "First row", show=False, id="first-row"),
        Binding("G,end", "move(9999, 0)", "Last row", show=False, id="last-row"),
    ]

    def __init__(
        self,
        views: Sequence[RunView],
        *,
        controlled: bool,
        opening: pairing.Comparison | None = None,
        by: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.controlled = controlled  # whether q stops a run
        self._runs = [Selection(view) for view in views]
        self._by_tags = [CategorySelection(view, by, self._selected) for view in views]
        self._weak_lines = CachedView(id="weak-lines")
        self._verdict = CachedView(id="verdict")
        self._wanted_cell: tuple[tuple[str, ...], Cell] | None = None
        self._run = 0
        self._baseline = BaselineSelection(views, self.redraw, opening)
        if opening:  # B's run is the first
            self.selection.model = opening.b.model
            paired = [suite.name for suite in opening.suites if suite.overall]
            if self.selection.suite not in paired:
                self.selection.suite = paired[0]
        self._unfolded = self._on_side = False
        self._ticks: Timer | None = None
        self._top_bar = TopBar()
        self._race = RacePane()
        self._progress = ProgressPane()
        self._centre = TablePane(id="centre")
        self._score = ScorePane()
        self._reliability, self._reliability_line = ReliabilityPane(), CachedView(id="reliability-line")
        self._figure_sources: dict[tuple[int, int], FigureSource] = {}
        self._throughput = ThroughputPane()
        self._losses = LossesPane()
        self._side_exams = TablePane(id="side-exams")
        self._settings = SettingsPane()
        self._side_notes = Notes(id="side-notes", classes="pane")
        self._notes = Notes(id="notes")
        self._notice = Notice()
        self._review_line = ReviewLine()

    @property
    def selection(self) -> Selection:
        return self._runs[self._run]

    @property
    def _tags(self) -> CategorySelection:
        return self._by_tags[self._run]

    @property
    def _active(self) -> TablePane:
        return self._side_exams if self._on_side else self._centre

    def compose(self) -> ComposeResult:
        yield self._top_bar
        with Horizontal():
            yield Vertical(self._race, self._progress, self._centre, id="main")
            side = (
                self._score,
                self._reliability,
                self._throughput,
                self._losses,
                self._side_exams,
                self._settings,
                self._side_notes,
            )
            yield Vertical(*side, id="side")
        yield self._verdict
        yield self._weak_lines
        yield self._review_line
        yield self._reliability_line
        yield self._notes
        yield self._notice
        yield KeyBar()

    def on_mount(self) -> None:
        self._ticks = self.set_interval(TICK_SECONDS, self.redraw)
        self.set_interval(IDLE_TICK_SECONDS, self.redraw)
        self.app.theme_changed_signal.subscribe(self, lambda _: self.redraw())
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def on_screen_resume(self) -> None:
        self.redraw()

    def messages(self) -> list[str]:
        view = self.selection.view
        notice = one_line(view.status().notice, 4000)
        return [
            *filter(None, [notice, self._active.cursor_in_words]),
            *self._baseline.cautions(self.selection, self.tr),
            *self._tags.weak_lines(self.selection.model, self.selection.suite, self.tr)[:_MOST_WEAK_SPOTS],
            *self._tags.order_lines(self.selection.model, self.selection.suite, self.tr),
            *variant_lines(view.plan, self.tr),
            *self._review_line.lines,
            *decision_lines(view),
            *status_lines(view.status(), self.tr),
            *wording.notes(view.plan),
        ]

    def redraw(self) -> None:
        """Hands each widget its figures. One whose figures are as they were draws nothing."""
        if self._ticks is None or not self.is_running or not self.is_current:
            return
        selection, view = self.selection, self.selection.view
        status = view.status()
        self._baseline.follow(selection, live=status.state in wording.LIVE_STATES)
        result = selection.result()
        rates = selection.rates(status)
        width, height = self.app.size
        roomy = width >= _WIDE and height >= _TALL
        self.set_class(roomy, "roomy")
        exams = selection.exams_beside_heatmap() if roomy and (height >= _TALLER or not rates) else None

        self._top_bar.show(view.folder, status, self._run, len(self._runs))
        self._race.show(view, most=max((height - 12) // 4, 2))
        self._progress.show(
            progress_rows(view),
            selection.row,
            most=max((height - 16) // 3, 2),
            with_result=not roomy,
            pace=throughput_line(rates, self.tr) if rates and not roomy else "",
        )
        self._progress.show_averages([each for each in averages(view) if each.model == selection.model])
        self._show_tables(result, exams, live=status.state in wording.LIVE_STATES)
        verdict = self._baseline.verdict(selection.suite, self.tr)
        self._verdict.display = bool(verdict)
        self._verdict.draw(Text(verdict, "bold"))
        self._show_weak_spots(most=1 if height < _TALL else 3)
        self._review_line.show(view, selection.model, selection.suite, roomy=roomy)
        has_pane = self._show_reliability(may_have_pane=roomy and height >= _TALLER)
        notes = self._baseline.cautions(selection, self.tr) + wording.notes(view.plan, selection.suite)
        judges = [f"{self.tr('Judge')}: {one_line(each.name)}" for each in view.plan.judges]
        self._notes.show([] if roomy else notes + judges, lines=1 if height < _TALL else 3)
        self._notice.show(status, controlled=self.controlled, lines=2 if height < _TALL else 3)
        if roomy:
            if exams and exams.suite != selection.suite:
                notes = list(dict.fromkeys(notes + wording.notes(view.plan, exams.suite)))
            self._side_notes.show(notes, lines=height // 10)
            self._score.show(result.overall)
            self._throughput.show(rates, status, 2 if height < _VERY_TALL else 3)
            self._losses.show(result.overall)
            plan = None if (exams or (has_pane and rates)) and height < _VERY_TALL else view.plan
            self._settings.show(plan, selection.model, selection.suite)

        if self.controlled or status.state in wording.LIVE_STATES or self._baseline.is_live:
            self._ticks.resume()
        else:
            self._ticks.pause()

    def _show_tables(self, result: Breakdown, exams: Breakdown | None, *, live: bool) -> None:
        self._on_side &= exams is not None
        against = self._baseline.result(result.suite)
        compared = self._baseline.compared(result.suite) if against else None
        has_own = self.selection.has_own_table
        if tags := self._tags.view(result.model, result.suite, compared, self.tr, has_own=has_own, live=live):
            names = tuple(tag.name for tag in tags.table.tags)
            if self._wanted_cell and self._wanted_cell[0] == names:
                self._centre.cursor, self._wanted_cell = self._wanted_cell[1], None
            kind = self.tr("By {tags}", tags=" × ".join(names))
            self._centre.show(tags, self._title(kind, result, names), active=not self._on_side)
        elif self.selection.shows_heatmap:
            kind = self.tr("Business line by pillar") if self._unfolded else self.tr("Sector by pillar")
            heatmap = Heatmap(result, against=against, unfolded=self._unfolded, tr=self.tr)
            self._centre.show(heatmap, self._title(kind, result), active=not self._on_side)
        else:
            self._centre.show(
                ExamTable(result, against, self.tr), self._title(self.tr("Exams"), result), active=True
            )
        if exams is None:
            self._side_exams.show(None)
        else:
            table = ExamTable(exams, self._baseline.result(exams.suite), self.tr)
            self._side_exams.show(table, self._title(self.tr("Exams"), exams), active=self._on_side)

    def _show_weak_spots(self, most: int) -> None:
        lines = self._tags.weak_lines(self.selection.model, self.selection.suite, self.tr)[:most]
        self._weak_lines.display = bool(lines)
        marked = (Text.assemble(("▼ ", f"bold {palette.BAD}"), line) for line in lines)
        self._weak_lines.draw(Text("\n").join(marked), shape=lines)

    def _figure_source(self) -> "FigureSource":
        from fire_tui.ui.dashboard.episodes import FigureSource

        selection = self.selection
        if (key := (self._run, selection.row)) not in self._figure_sources:
            self._figure_sources[key] = FigureSource(
                selection.view, selection.model, selection.suite, self.redraw
            )
        return self._figure_sources[key]

    def _show_reliability(self, *, may_have_pane: bool) -> bool:
        """In a pane or else in a line. Returns whether it took the pane."""
        lines = []
        if has_figures(self.selection.view.plan, self.selection.suite):
            lines = headlines(self._figure_source().figures(), self.tr)
        lines[:0] = self._tags.order_lines(self.selection.model, self.selection.suite, self.tr)
        self._reliability.show(lines if may_have_pane else [])
        self._reliability_line.display = bool(lines) and not may_have_pane
        self._reliability_line.draw(Text(" · ".join(lines)))
        return bool(lines) and may_have_pane

    def _title(self, kind: str, result: Breakdown, tags: Sequence[str] = ()) -> str:
        if self._baseline.chosen(result.suite):
            return " · ".join((*tags, result.suite, self._baseline.in_words(self.selection, self.tr)))
        return f"{kind} · {result.suite} · {result.model}"

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """The key bar offers only the keys that do something."""
        selection = self.selection
        return {
            "model": len(selection.view.totals.models) > 1,
            "suite": len(selection.view.totals.suites) > 1,
            "run": len(self._runs) > 1,
            "compare": bool(self._baseline.candidates(selection)),
            "stop_comparing": self._baseline.chosen(selection.suite) is not None,
            "swap_tables": selection.has_both_tables,
            "grade": bool(selection.view.plan.judges),
            "reliability": has_figures(selection.view.plan, selection.suite),
            "unfold": isinstance(self._centre.table, Heatmap),
            "by": self._tags.can_step(selection.suite, axis=parameters == (1,)),
            "weak_spot": bool(self._tags.weak_spots),
        }.get(action, True)

    def action_model(self, step: int) -> None:
        self.selection.step_model(step)
        self._selected()

    def action_suite(self, step: int) -> None:
        self.selection.step_suite(step)
        self._selected()

    def action_run(self, step: int) -> None:
        self._run = (self._run + step) % len(self._runs)
        self._selected()

    def choose(self, view: RunView, model: str, suite: str | None) -> None:
        self._run = [each.view for each in self._runs].index(view)
        self.selection.model = model
        if suite and suite in view.totals.suites:  # A ranking may know a suite by another run's name for it.
            self.selection.suite = suite
        self._selected()

    def action_compare(self) -> None:
        self.choose(*self._baseline.step(self.selection), self.selection.suite)

    def action_stop_comparing(self) -> None:
        self._baseline.stop()
        self._selected()

    def action_swap_tables(self) -> None:
        self.selection.prefers_exams = not self.selection.prefers_exams
        self._selected()

    def action_by(self, axis: int) -> None:
        self._tags.step(self.selection.suite, axis, has_own=self.selection.has_own_table)
        self._selected()

    def action_weak_spot(self) -> None:
        spot, selection = self._tags.next_weak_spot(), self.selection
        self._wanted_cell, self._on_side = (tuple(spot.tags), tuple(spot.tags.values())), False
        self._baseline.stop()
        self.choose(
            selection.view, selection.model if selection.model in spot.models else spot.models[0], spot.suite
        )

    def action_unfold(self) -> None:
        self._unfolded = not self._unfolded
        if isinstance(spot := self._centre.cursor, Place) and spot.line:
            self._centre.cursor = Place(sector=spot.sector, pillar=spot.pillar)
        self.redraw()

    def action_other_table(self) -> None:
        self._on_side = not self._on_side
        self.redraw()

    def action_move(self, down: int, right: int) -> None:
        self._active.move(down, right)

    def action_open(self) -> None:
        table, spot = self._active.table, self._active.cursor
        if isinstance(table, CategoryView):
            if spot and (keys := table.keys(spot)):
                self._open(table.table.suite, Place(), (table.name(spot), keys))
        elif table and spot and table.result.at(spot):
            self._open(table.result.suite, spot)

    def action_all_items(self) -> None:
        self._open(self.selection.suite, Place())

    def action_reliability(self) -> None:
        from fire_tui.ui.dashboard.episodes import EpisodesScreen

        self.app.push_screen(EpisodesScreen(self._figure_source()))

    def action_review(self) -> None:
        from fire_tui.ui.review.screen import open_review

        open_review(self.app, self.selection.view.folder)

    def action_grade(self) -> None:
        from fire_tui.ui.grading import GradingQueue, GradingScreen

        try:
            self.app.push_screen(GradingScreen(GradingQueue(self.selection.view.folder, default_grader())))
        except FireError as error:
            show_error(self.app, error)

    def on_table_pane_clicked(self, message: TablePane.Clicked) -> None:
        self._on_side = message.pane is self._side_exams
        self.redraw()
        if self.is_active:  # a double click opens one list
            self.action_open()

    def on_progress_pane_chosen(self, message: ProgressPane.Chosen) -> None:
        self.selection.choose_row(message.row)
        self._selected()

    def _open(self, suite: str, spot: Spot, category: tuple[str, list[int]] | None = None) -> None:
        from fire_tui.ui.items.list_screen import ItemsScreen

        view, model = self.selection.view, self.selection.model
        self.app.push_screen(ItemsScreen(view, model, suite, spot, self._baseline.chosen(suite), category))

    def _selected(self) -> None:
        self.redraw()
        self.refresh_bindings()
