"""The dashboard, and how it shares the event loop with a run."""

import asyncio
import gc
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, ClassVar

from textual.binding import Binding, BindingType

from fire_tui.report.batches import left_lines
from fire_tui.report.language import chinese
from fire_tui.report.pairing import Comparison
from fire_tui.report.stream import ForgivingStream
from fire_tui.stats.status import RunControl, RunView
from fire_tui.store.follow import StoredRun
from fire_tui.ui.base import FireApp
from fire_tui.ui.dashboard.dialogs import Limits, LimitsDialog, QuitDialog, QuitMode
from fire_tui.ui.dashboard.live import LiveScreen
from fire_tui.ui.dashboard.overview import Overview
from fire_tui.ui.dashboard.ranking import RankingScreen, Wanted

_PRELOAD_AFTER_SECONDS = 0.5


async def run_dashboard(
    control: RunControl, nothing_to_show: Callable[[], bool] = lambda: False, by: Sequence[str] = ()
) -> None:
    """Returns once the run has ended and the dashboard has closed: by itself, if there is nothing to show.

    However the dashboard ends, the replies in flight are waited for. Cancelling this stops the run
    as the first Ctrl-C does, and cancelling it again as the second does.
    """
    app = Dashboard([control], control, nothing_to_show, ranked=Wanted.of([control]), by=by)
    app.start_run()
    try:
        await _show(app, on_cancel=control.stop)
    finally:
        assert app.run_task
        if not app.run_task.done():
            control.stop()
            ForgivingStream(sys.stderr).write("The dashboard has closed; waiting for replies in flight.\n")
            await _wait_through_cancel(app.run_task, on_cancel=lambda: control.stop(now=True))
    app.run_task.result()


async def view_dashboard(
    views: Sequence[RunView],
    opening: Comparison | None = None,
    ranked: Wanted | None = None,
    by: Sequence[str] = (),
) -> None:
    await _show(
        Dashboard(views, opening=opening, ranked=ranked or Wanted.of(views), by=by), on_cancel=lambda: None
    )


class Dashboard(FireApp[None]):
    # With those of the screens that it opens, since a style sheet that comes later restyles everything.
    CSS_PATH = ["dashboard.tcss", "../items/items.tcss", "../grading.tcss"]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "ranking", "Ranking", id="ranking"),
        Binding("l", "live", "Live", id="live"),
        Binding("p", "pause", "Pause", id="pause"),
        Binding("p", "unpause", "Continue", id="unpause"),
        Binding("P", "limits", "Limits", show=False, id="limits"),
        Binding("R", "retry", "Retry failed", show=False, id="retry"),
        Binding("ctrl+c", "interrupt", "Quit without asking", show=False, priority=True, id="interrupt"),
    ]

    def __init__(
        self,
        views: Sequence[RunView],
        control: RunControl | None = None,
        nothing_to_show: Callable[[], bool] = lambda: False,
        opening: Comparison | None = None,
        ranked: Wanted | None = None,
        by: Sequence[str] = (),
    ) -> None:
        """With `ranked` it opens on the ranking, unless it is to open on a comparison or `by` tags."""
        super().__init__()
        self.run_task: asyncio.Task[None] | None = None
        self._control = control
        self._nothing_to_show = nothing_to_show
        self._quitting = False
        self._stored = [view for view in views if isinstance(view, StoredRun)]
        for stored in self._stored:
            stored.waits_for_cost = False
        self.overview = Overview(views, controlled=control is not None, opening=opening, by=by)
        self.ranking = ranked and RankingScreen(
            views, ranked, self._open_model, lambda: self.overview.controlled
        )
        self._opens_on_ranking = opening is None and not by

    def get_default_screen(self) -> Overview:
        return self.overview

    def on_mount(self) -> None:
        if self.ranking:
            self.install_screen(self.ranking, "ranking")  # so that it keeps its figures while it is not shown
            if self._opens_on_ranking:
                self.action_ranking()

    def on_ready(self) -> None:
        self.run_worker(self._preload())

    async def _preload(self) -> None:
        """The other screens are not needed to start, but the key that opens one should not wait for it."""
        await asyncio.sleep(_PRELOAD_AFTER_SECONDS)
        for name in ("items.list_screen", "dashboard.episodes", "review.screen", "grading"):
            await asyncio.to_thread(import_module, f"fire_tui.ui.{name}")
        await asyncio.to_thread(chinese)
        gc.freeze()

    def on_unmount(self) -> None:
        for stored in self._stored:
            stored.waits_for_cost = True

    def action_ranking(self) -> None:
        self.push_screen("ranking")

    def _open_model(self, view: RunView, model: str, suite: str | None) -> None:
        self.overview.choose(view, model, suite)
        self.pop_screen()

    @property
    def _live_control(self) -> RunControl | None:
        return self._control if self.run_task and not self.run_task.done() else None

    def start_run(self) -> None:
        assert self._control
        # Not a worker, since the app cancels those when it exits.
        self.run_task = asyncio.create_task(self._control.run())
        self.run_task.add_done_callback(self._run_ended)
        self.overview.controlled = True

    def _run_ended(self, run_task: "asyncio.Task[None]") -> None:
        self.overview.controlled = False
        if self._quitting or run_task.cancelled() or run_task.exception() or self._nothing_to_show():
            self.exit()
        else:
            self.call_later(self._redraw_screens)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "ranking":
            return self.ranking is not None and self.screen is self.overview
        if action == "retry":
            return self._control is not None and not self._quitting
        if states := {"pause": ["running"], "unpause": ["paused"], "limits": ["running", "paused"]}.get(
            action
        ):
            return self._live_control is not None and self._live_control.status().state in states
        return True

    def action_live(self) -> None:
        if isinstance(self.screen, LiveScreen):
            self.pop_screen()
        else:
            self.push_screen(LiveScreen(self.overview.selection.view))

    def action_pause(self) -> None:
        if control := self._live_control:
            control.pause()
            self._redraw_screens()

    def action_unpause(self) -> None:
        if control := self._live_control:
            control.unpause()
            self._redraw_screens()

    def action_limits(self) -> None:
        if self._live_control and (activity := self._live_control.activity()):
            self.push_screen(LimitsDialog(activity.endpoints), self._set_limits)

    def _set_limits(self, changed: list[Limits] | None) -> None:
        if self._control and changed:
            for limits in changed:
                self._control.set_limits(*limits)
            self.notify(self.tr("The limits are changed."))

    def action_retry(self) -> None:
        assert self._control
        count = self._control.retry_failed()
        if count and not self._live_control:
            self.start_run()
        self.notify(
            self.tr("Trying {count} again.", count=f"{count:,}") if count else self.tr("Nothing to retry.")
        )
        # The run's state changes only once its task has had a turn.
        self.call_after_refresh(self._redraw_screens)

    async def action_quit(self) -> None:
        status = self._live_control.status() if self._live_control else None
        if status is None or self._quitting or (status.state == "paused" and not status.in_flight):
            self.action_interrupt()
        else:
            notes = [*left_lines(status.batches, self.tr), *self._note_on_tools()]
            self.push_screen(QuitDialog(status.in_flight, notes), self._quit)

    def _note_on_tools(self) -> list[str]:
        activity = self._live_control and self._live_control.activity()
        if not (activity and any(request.runs_tool for request in activity.in_flight)):
            return []
        return [self.tr("A tool is running. Leaving now fails its episode, unless it is safe to repeat.")]

    def action_interrupt(self) -> None:
        self._quit("now" if self._quitting else "wait")

    def _quit(self, how: QuitMode | None) -> None:
        if how is None:
            return
        if self._live_control is None:
            self.exit()
            return
        self._live_control.stop(now=how == "now")
        self._quitting = True
        self.call_later(self._show_overview)

    def _show_overview(self) -> None:
        while len(self.screen_stack) > 1 and self.screen is not self.ranking:
            self.pop_screen()
        self._redraw_screens()

    def _redraw_screens(self) -> None:
        for screen in self.screen_stack:
            screen.refresh_bindings()
            if isinstance(screen, Overview | LiveScreen | RankingScreen):
                screen.redraw()


async def _show(app: Dashboard, on_cancel: Callable[[], None]) -> None:
    """Textual swallows a cancellation, and may skip restoring the terminal: it is asked to exit instead."""

    def close() -> None:
        on_cancel()
        app.exit()

    showing = asyncio.create_task(app.run_async())
    try:
        await _wait_through_cancel(showing, on_cancel=close)
    finally:
        error = None if showing.cancelled() else showing.exception()
    # An OSError here is Textual's last word to a terminal that has gone.
    if error and not isinstance(error, OSError):
        raise error


async def _wait_through_cancel(task: "asyncio.Task[Any]", on_cancel: Callable[[], None]) -> None:
    """Waits for the task to end, and holds back any cancellation until it has."""
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
            on_cancel()
    if cancelled:
        raise cancelled
