"""Earlier runs, with their progress and score."""

import asyncio
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual import work
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList

from fire_tui.core.errors import FireError
from fire_tui.core.text import one_line
from fire_tui.report import wording
from fire_tui.report.language import Translator
from fire_tui.report.results import SuiteResult, summary
from fire_tui.runner.preflight import as_argument
from fire_tui.store.folders import find_runs
from fire_tui.store.follow import StoredRun
from fire_tui.store.reader import RunReader
from fire_tui.ui.launcher.lists import BAD, GOOD, MUTED, WARNING, Row, RowList, row
from fire_tui.ui.screen import Translated, show_error

_BAR = 12


class PastRun(NamedTuple):
    folder: Path
    state: str
    done: int = 0
    planned: int = 0
    results: Sequence[SuiteResult] = ()
    error: Exception | None = None


def read_run(folder: Path) -> PastRun:
    try:
        with RunReader(folder) as store:
            run = StoredRun(store)
            results = summary(run).results
            tally = run.totals.overall()
            return PastRun(folder, run.status().state, tally.done, tally.planned, results)
    except (FireError, OSError) as error:
        return PastRun(folder, "unreadable", error=error)


class PastRuns(Translated, RowList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "Open", id="launcher.open"),
        Binding("u", "resume", "Resume", id="launcher.resume"),
        Binding("p", "report", "Report", id="launcher.report"),
    ]

    def __init__(self) -> None:
        super().__init__(id="past", classes="pane")
        self.runs: list[PastRun] = []
        self.loaded = False

    @work(exclusive=True)
    async def load(self) -> None:
        self.runs, self.loaded = [], False
        # One at a time, so that the latest shows at once and leaving waits for one at most.
        for folder in await asyncio.to_thread(find_runs):
            self.runs.append(await asyncio.to_thread(read_run, folder))
            if len(self.runs) < 20:
                self.relabel()
        self.loaded = True
        self.relabel()

    def relabel(self) -> None:
        self.border_title = self.tr("Past runs")
        self.border_subtitle = (
            self.tr("Enter opens · u resumes · p writes a report · * provisional") if self.runs else ""
        )
        nothing = self.tr("No runs here yet.") if self.loaded else self.tr("Reading…")
        self.show(
            [Row(run, _entry(run, self.tr)) for run in self.runs]
            or [Row(None, Content.styled(nothing, MUTED))]
        )

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        self._leave_for("view")

    def action_resume(self) -> None:
        self._leave_for("resume")

    def action_report(self) -> None:
        self._leave_for("report")

    def _leave_for(self, command: str) -> None:
        if self.highlighted is None or self.highlighted >= len(self.runs):
            return
        run = self.runs[self.highlighted]
        if run.error:
            show_error(self.app, run.error)
        elif command == "resume" and run.state != "incomplete":
            self.notify(
                self.tr("This run is {state}. Enter opens it.", state=_state(run, self.tr)[0]), markup=False
            )
        else:
            page = ["--out", as_argument(f"{run.folder.name}.html")] * (command == "report")
            self.app.exit([command, as_argument(str(run.folder)), *page])


def reusable_rows(runs: Sequence[PastRun], chosen: Collection[str], tr: Translator) -> list[Row]:
    rows = [row(None, not chosen, tr("none"))]
    for run in (each for each in runs if each.results):
        about = ", ".join(dict.fromkeys(name for each in run.results for name in (each.model, each.suite)))
        name = as_argument(str(run.folder))
        rows.append(row(name, name in chosen, run.folder.name, (f"{run.done:,} · {about}", MUTED)))
    return rows


def _state(run: PastRun, tr: Translator) -> tuple[str, str]:
    return {
        "complete": (tr("complete"), GOOD),
        "incomplete": (tr("incomplete"), WARNING),
        "unreadable": (tr("unreadable"), BAD),
    }.get(run.state, (tr("running"), "$text-accent"))


def _entry(run: PastRun, tr: Translator) -> Content:
    word, style = _state(run, tr)
    filled = _BAR * run.done // max(run.planned, 1)
    state = Content.styled(word, style)
    head = Content.assemble(
        ("━" * filled, style),
        ("─" * (_BAR - filled), MUTED),
        " ",
        state.pad_right(11 - state.cell_length),
        (one_line(run.folder.name), "bold"),
    )
    if run.error:
        return Content.assemble(head, "\n", (one_line(str(run.error)), MUTED))
    lines = [head]
    for result in run.results:
        count = f"{run.done:,}/{run.planned:,}" if len(lines) == 1 else ""
        doubt = wording.doubt_in_brief(result, tr)
        lines.append(
            Content.assemble(
                (f"{count:<{_BAR}} ", MUTED),
                (f"{wording.score(result):<11}", "bold"),
                (doubt and f"{doubt}  ", WARNING),
                (f"{one_line(result.model)} · {one_line(result.suite)}", MUTED),
            )
        )
    return Content("\n").join(lines)
