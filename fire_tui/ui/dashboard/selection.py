"""Which model and suite of a run the user is looking at, and what it is compared with."""

from collections.abc import Callable, Sequence

from fire_tui.core.errors import FireError
from fire_tui.core.text import one_line
from fire_tui.report import pairing, wording
from fire_tui.report.breakdown import Breakdown, breakdown, pairs
from fire_tui.report.draw.progress import Throughput
from fire_tui.report.language import Translator
from fire_tui.report.wording import Baseline
from fire_tui.stats.status import RunView, Status
from fire_tui.ui.background import Refresher


class _ComparisonWorker:
    def __init__(self, on_ready: Callable[[], None], known: pairing.Comparison | None = None) -> None:
        self._refresher = Refresher(on_ready)
        self._catalogue: pairing.Catalogue = {}
        self._progress: object = None
        self._wanted = self._done = (known.a, known.b) if known else None
        self._outcome: pairing.Comparison | FireError | None = known

    @property
    def outcome(self) -> pairing.Comparison | FireError | None:
        """None until the wanted pair has been compared."""
        return self._outcome if self._done == self._wanted else None

    def want(self, a: pairing.ModelRun, b: pairing.ModelRun, progress: object, *, live: bool) -> None:
        """`progress` is anything that changes when a score does."""

        def keep(outcome: pairing.Comparison | FireError) -> None:
            self._outcome, self._done, self._progress = outcome, (a, b), progress

        self._wanted = a, b
        is_stale = progress != self._progress and (self._refresher.is_rested or not live)
        if self._wanted != self._done or is_stale:
            self._refresher.start(lambda: pairing.compare(a, b, self._catalogue), keep)


ViewedModel = tuple[RunView, str]  # a run, and one of its models


class Selection:
    def __init__(self, view: RunView) -> None:
        self.view = view
        totals = view.totals
        self.model = totals.models[0]
        self._with_cells = [suite for suite in totals.suites if totals.cells(self.model, suite)]
        self._with_exams = [suite for suite in totals.suites if totals.exams(self.model, suite)]
        self.suite = (self._with_cells or totals.suites)[0]
        self.prefers_exams = False
        self._rates = Throughput()

    @property
    def row(self) -> int:
        return pairs(self.view).index((self.model, self.suite))

    @property
    def has_both_tables(self) -> bool:
        return self.suite in self._with_cells and self.suite in self._with_exams

    @property
    def shows_heatmap(self) -> bool:
        return self.suite in self._with_cells and not (self.prefers_exams and self.has_both_tables)

    @property
    def has_own_table(self) -> bool:
        return self.suite in self._with_cells or self.suite in self._with_exams

    def result(self) -> Breakdown:
        return breakdown(self.view, self.model, self.suite)

    def rates(self, status: Status) -> Throughput | None:
        """Takes a sample if one is due. None unless the run is live."""
        if status.state not in wording.LIVE_STATES:
            return None
        if self._rates.is_due(status.elapsed) and (activity := self.view.activity()):
            self._rates.sample(status.elapsed, activity)
        return self._rates

    def exams_beside_heatmap(self) -> Breakdown | None:
        """This suite's exams, else those of the first suite that has any."""
        if not self.shows_heatmap or not self._with_exams:
            return None
        return breakdown(self.view, self.model, self.suite if self.has_both_tables else self._with_exams[0])

    def step_model(self, step: int) -> None:
        self.model = _neighbour(self.view.totals.models, self.model, step)

    def step_suite(self, step: int) -> None:
        self.suite = _neighbour(self.view.totals.suites, self.suite, step)

    def choose_row(self, row: int) -> None:
        self.model, self.suite = pairs(self.view)[row]


class BaselineSelection:
    """The model, of this run or another, whose scores are taken from the selected one's."""

    def __init__(
        self, views: Sequence[RunView], on_paired: Callable[[], None], opening: pairing.Comparison | None
    ) -> None:
        self._views = views
        self._worker = _ComparisonWorker(on_paired, opening)
        self._baseline: ViewedModel | None = None
        if opening:
            self._baseline = next(view for view in views if view.folder == opening.a.folder), opening.a.model
        self._named_a = self._baseline
        self._began_on: ViewedModel | None = None
        self._selected: ViewedModel | None = None
        self.is_live = False

    def _with_suite(self, suite: str) -> list[ViewedModel]:
        """In the order in which `compare` would take them for A and B."""
        everyone = [(view, model) for view in self._views for model in view.totals.models]
        return sorted(
            (each for each in everyone if suite in each[0].totals.suites),
            key=lambda each: each != self._named_a,
        )

    def candidates(self, selection: Selection) -> list[ViewedModel]:
        return [
            each for each in self._with_suite(selection.suite) if each != (selection.view, selection.model)
        ]

    def step(self, selection: Selection) -> ViewedModel:
        """Pairs the model that it began on with each other in turn, and then with none.

        Returns the one to select: as in `compare`, the earlier of the two is taken from the later.
        """
        ours, theirs = (selection.view, selection.model), self.chosen(selection.suite)
        if theirs is not None and theirs == self._began_on:
            ours, theirs = theirs, ours
        everyone, self._began_on = self._with_suite(selection.suite), ours
        cycle = [None, *(each for each in everyone if each != ours)]
        if (theirs := cycle[(cycle.index(theirs) + 1) % len(cycle)]) is None:
            self._baseline = None
            return ours
        self._baseline, later = sorted((ours, theirs), key=everyone.index)
        return later

    def stop(self) -> None:
        self._baseline = None

    def follow(self, selection: Selection, *, live: bool) -> None:
        """Brings the baseline's totals up to date. Selecting the baseline swaps the two."""
        ours = selection.view, selection.model
        if self._baseline == ours:
            self._baseline = self._selected
        self._selected = ours
        other = self._baseline[0] if self._baseline else selection.view
        self.is_live = other is not selection.view and other.status().state in wording.LIVE_STATES
        if self._baseline:
            both = self._baseline, ours
            a, b = (pairing.ModelRun(view.folder, model) for view, model in both)
            tallies = [view.totals.overall(model) for view, model in both]
            progress = [(tally.planned, tally.scored, tally.points) for tally in tallies]
            self._worker.want(a, b, progress, live=live or self.is_live)

    def chosen(self, suite: str) -> ViewedModel | None:
        return self._baseline if self._baseline and suite in self._baseline[0].totals.suites else None

    def result(self, suite: str) -> Baseline | None:
        if (baseline := self.chosen(suite)) is None:
            return None
        compared = self.compared(suite)
        return Baseline(**vars(breakdown(*baseline, suite)), paired=compared.spots if compared else None)

    def compared(self, suite: str) -> pairing.SuiteComparison | None:
        outcome = self._worker.outcome
        suites = outcome.suites if isinstance(outcome, pairing.Comparison) else []
        return next((each for each in suites if each.name == suite), None)

    def in_words(self, selection: Selection, tr: Translator) -> str:
        if self._baseline is None:
            return ""
        view, model = self._baseline
        theirs = model if view is selection.view else f"{model} ({view.folder.name})"
        return tr("{ours} minus {theirs}", ours=selection.model, theirs=theirs)

    def cautions(self, selection: Selection, tr: Translator) -> list[str]:
        outcome = self._worker.outcome
        if outcome is None or self.chosen(selection.suite) is None:
            return []
        if isinstance(outcome, FireError):
            return [one_line(str(outcome))]
        notes = [one_line(note) for note in outcome.differences]
        if notes:
            notes.append(tr("A is the one subtracted."))
        compared = self.compared(selection.suite)
        if compared and (doubt := compared.doubt):
            low, high = (wording.signed(each.difference) for each in (doubt.worst, doubt.best))
            notes.insert(
                0, tr("Doubtful replies could make the difference {low} to {high}.", low=low, high=high)
            )
        if compared and (tasks := compared.over_tasks):
            notes.append(tr("Over tasks, its 95% interval is {ends}.", ends=wording.gap_interval(tasks, tr)))
        return notes

    def verdict(self, suite: str, tr: Translator) -> str:
        """On the whole suite, which may differ surely where none of its parts does."""
        if not (self.chosen(suite) and (compared := self.compared(suite)) and (gap := compared.overall)):
            return ""
        if not compared.complete:
            words = tr("Overall {difference} ({ends}): provisional")
        elif not gap.significant:
            words = tr("Overall {difference} ({ends}, p {p}): no significant difference")
        elif gap.difference > 0:
            words = tr("Overall {difference} ({ends}, p {p}): significantly better")
        else:
            words = tr("Overall {difference} ({ends}, p {p}): significantly worse")
        return words.format(
            difference=wording.signed(gap.difference),
            ends=wording.gap_interval(gap, tr),
            p=wording.p_value(gap.p if gap.p_holm is None else gap.p_holm),
        )


def _neighbour(names: list[str], name: str, step: int) -> str:
    return names[(names.index(name) + step) % len(names)]
