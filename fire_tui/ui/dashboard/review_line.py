"""What people have made of the selected score: its review, and the correction for its judge's bias."""

from pathlib import Path

from rich.text import Text

from fire_tui.report import wording
from fire_tui.report.people import JudgeAndPeople, agreement_lines, corrected_in_words, judge_and_people
from fire_tui.stats.status import RunView
from fire_tui.store.grading_sample import grading_state
from fire_tui.store.reader import RunReader
from fire_tui.ui.background import Refresher
from fire_tui.ui.dashboard.panes import CachedView

Figures = dict[tuple[str, str], JudgeAndPeople]


class ReviewLine(CachedView):
    DEFAULT_CSS = "ReviewLine { height: auto; padding: 0 2; display: none; }"

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []  # in full
        self._shown: tuple[RunView, str, str, bool] | None = None
        self._read: dict[Path, tuple[object, Figures]] = {}
        self._refresher = Refresher(self._show_again, least_rest=1.0)

    def show(self, view: RunView, model: str, suite: str, *, roomy: bool) -> None:
        self._shown = view, model, suite, roomy
        if view.plan.judges and self._refresher.is_rested:
            tally = view.totals.overall()
            progress = tally.scored, tally.points, view.status().state
            # After an error the figures stay as they were: the overview says what is wrong with the run.
            self._refresher.start(lambda: self._look(view.folder, progress), lambda _: None)
        totals, pair = view.totals, (model, suite)
        brief = [wording.review_in_words(totals.before_review(*pair), totals.reviewed.get(pair), self.tr)]
        figures = self._read.get(view.folder, (None, {}))[1].get(pair)
        brief += [corrected_in_words(figures, self.tr)] if figures else []
        self.lines = list(filter(None, brief + (agreement_lines(figures, self.tr) if figures else [])))
        shown = self.lines[: len(list(filter(None, brief))) + roomy]
        self.display = bool(shown)
        self.draw(Text("\n".join(shown), no_wrap=True, overflow="ellipsis"), shape=len(shown))

    def _show_again(self) -> None:
        if self._shown and self.is_running:
            self.show(*self._shown[:3], roomy=self._shown[3])

    def _look(self, folder: Path, progress: object) -> None:
        with RunReader(folder) as store:
            store.freeze()
            state = progress, grading_state(store), store.reviews.last
            if state != self._read.get(folder, (None,))[0]:
                self._read[folder] = state, judge_and_people(store)
