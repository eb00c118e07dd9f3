"""Which tags the overview shows a suite by, and the thread that works out their scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fire_tui.core.errors import FireError
from fire_tui.report.categories import CategoryTable, RunCategories, WeakSpot, category_gaps
from fire_tui.report.draw.categories import CategoryView, Cell
from fire_tui.report.language import Translator
from fire_tui.report.pairing import SuiteComparison
from fire_tui.report.variants import OrderFigures, order_figures, order_in_words
from fire_tui.stats.paired import Paired
from fire_tui.stats.status import RunView
from fire_tui.store.reader import RunReader
from fire_tui.ui.background import Refresher

_FITS_A_SCREEN = 24  # values


@dataclass(frozen=True)
class _Request:
    suite: str
    names: tuple[str, ...] | None  # None for the tag that the suite opens on; empty for no table
    compared: SuiteComparison | None = field(compare=False)
    comparison_id: int


@dataclass(frozen=True)
class _Found:
    request: _Request
    choices: list[str]
    table: CategoryTable | None = None
    margins: Sequence[CategoryTable] = ()
    gaps: dict[Cell, Paired] | None = None


class CategorySelection:
    """One run's."""

    def __init__(self, view: RunView, by: Sequence[str], on_ready: Callable[[], None]) -> None:
        self._view, self._by, self._refresher = view, tuple(by), Refresher(on_ready)
        self._chosen: dict[str, tuple[str, ...]] = {}  # by suite
        self._categories: RunCategories | None = None
        self._found: _Found | None = None
        self._shown: tuple[object, CategoryView | None] = None, None
        self._progress: object = None
        self._spot = -1
        self._orders: dict[tuple[str, str], OrderFigures] = {}
        self.weak_spots: list[WeakSpot] = []

    def view(
        self,
        model: str,
        suite: str,
        compared: SuiteComparison | None,
        tr: Translator,
        *,
        has_own: bool,
        live: bool,
    ) -> CategoryView | None:
        """None until it is ready, and while the suite shows the sectors or exams that it `has_own`."""
        names = self._chosen.get(suite, self._by or (() if has_own else None))
        request, tally = _Request(suite, names, compared, id(compared)), self._view.totals.overall()
        progress, found = (tally.planned, tally.scored, tally.points, live), self._found
        is_stale = progress != self._progress and (self._refresher.is_rested or not live)
        is_needed = names != () or not live or self._view.plan.shuffle_options
        if is_needed and (not found or found.request != request or is_stale):
            self._refresh(request, progress, live)
        if names == () or not found or not found.table or found.request.suite != suite:
            return None
        if self._shown[0] != (inputs := (id(found), model, tr)):
            hint = (
                ""
                if found.choices
                else tr("Any further column in the file, such as product, is a breakdown here.")
            )
            self._shown = inputs, CategoryView(found.table, model, found.margins, found.gaps, hint, tr)
        return self._shown[1]

    def _refresh(self, request: _Request, progress: object, live: bool) -> None:
        def keep(found: _Found | FireError) -> None:
            # The run's own notice says what is wrong with it.
            self._found = _Found(request, []) if isinstance(found, FireError) else found
            self._progress, self._shown = progress, (None, None)

        self._refresher.start(lambda: self._read(request, progress != self._progress, live), keep)

    def _read(self, request: _Request, has_news: bool, live: bool) -> _Found:
        categories = self._categories = self._categories or RunCategories(self._view.folder)
        if has_news:
            categories.follow()
            # Looking again and again at a live run would find too much.
            self.weak_spots = [] if live else categories.weak_spots()
            if categories.run.plan.shuffle_options:
                with RunReader(self._view.folder) as store:
                    self._orders = order_figures(store)
        suite, names = request.suite, request.names
        useful = categories.tags[suite].useful()
        if names is None:
            weak = (tuple(spot.tags) for spot in self.weak_spots if spot.suite == suite)
            first = min(useful, key=lambda tag: len(tag.groups) > _FITS_A_SCREEN, default=None)
            names = next(weak, (first.name if first else "kind",))
        choices = [tag.name for tag in useful]
        if not names:
            return _Found(request, choices)
        table, margins = categories.table(suite, names), categories.margins(suite, names)
        gaps: dict[Cell, Paired] | None = None
        if compared := request.compared:
            gaps = dict(category_gaps([(compared, table.keys)])[0].items())
            for at, margin in enumerate(margins):
                for (value,), gap in category_gaps([(compared, margin.keys)])[0].items():
                    gaps[(None, value) if at else (value, None)] = gap
        return _Found(request, choices, table, margins, gaps)

    def _now(self, suite: str) -> tuple[tuple[str, ...], list[str]]:
        """The tags that show, and those on offer."""
        found = self._found if self._found and self._found.request.suite == suite else None
        shown = tuple(tag.name for tag in found.table.tags) if found and found.table else ()
        return self._chosen.get(suite, shown), found.choices if found else []

    def can_step(self, suite: str, axis: int) -> bool:
        names, choices = self._now(suite)
        return not self._found or (bool(names) and len(choices) > 1 if axis else bool(choices))

    def step(self, suite: str, axis: int, *, has_own: bool) -> None:
        """To the next tag for the rows, or for the columns. After the last comes none, where there may be."""
        names, choices = self._now(suite)
        if not self._found:  # a live run, whose tags have not been needed so far
            self._chosen[suite] = (
                ("sector",) if self._view.totals.cells(self._view.totals.models[0], suite) else ("exam",)
            )
            return
        rows, columns = (*names, None, None)[:2]
        current, other = (columns, rows) if axis else (rows, columns)
        cycle = [None] * (has_own or bool(axis)) + [name for name in choices if name != other]
        following = (
            cycle[(cycle.index(current) + 1) % len(cycle) if current in cycle else 0] if cycle else current
        )
        rows, columns = (rows, following) if axis else (following, columns)
        self._chosen[suite] = tuple(filter(None, (rows, columns))) if rows else ()

    def next_weak_spot(self) -> WeakSpot:
        self._spot = (self._spot + 1) % len(self.weak_spots)
        spot = self.weak_spots[self._spot]
        self._chosen[spot.suite] = tuple(spot.tags)
        return spot

    def order_lines(self, model: str, suite: str, tr: Translator) -> list[str]:
        """With --shuffle-options, its consistency and position bias."""
        return order_in_words(self._orders[model, suite], tr) if (model, suite) in self._orders else []

    def weak_lines(self, model: str, suite: str, tr: Translator) -> list[str]:
        """This model's first, and the one that was gone to last before those."""
        last = self.weak_spots[self._spot : self._spot + 1]
        own = [spot for spot in self.weak_spots if spot.suite == suite]
        own.sort(key=lambda spot: (spot not in last, model not in spot.models))
        return [spot.words(tr) for spot in own]
