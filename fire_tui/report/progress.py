"""Progress on stderr: bars in a terminal, plain lines in a log. Only the bars import rich."""

import asyncio
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic

from msgspec.structs import replace

from fire_tui.core.text import one_line
from fire_tui.core.types import Progress
from fire_tui.report import wording
from fire_tui.report.batches import BatchLog, batch_lines
from fire_tui.report.breakdown import pairs
from fire_tui.report.race import decision_in_words, dropped_in_words, race_of
from fire_tui.report.stream import BackgroundStream, in_background
from fire_tui.stats.status import RunView, Status

TICK_SECONDS = 0.25
# A log hears often at first, and less often as a run proves long.
FIRST_LOG_SECONDS = 5.0
LONGEST_LOG_SECONDS = 60.0


async def show_progress(view: RunView) -> None:
    """Runs until cancelled."""
    stream = in_background(sys.stderr)
    with ExitStack() as stack:
        # The bars show a score, and a workshop step has none.
        if stream.isatty() and not view.plan.step:
            from fire_tui.report.draw.progress import run_bars

            show = stack.enter_context(run_bars(view, stream))
        else:
            show = _RunLog(view, stream).show
        while True:
            if not stream.is_behind:
                show(view.status())
            await asyncio.sleep(TICK_SECONDS)


@contextmanager
def preparation_progress(*, then_prints: bool = False) -> Iterator[Progress]:
    """Reports downloads and conversion. It costs nothing unless it is called.

    Unless the caller `then_prints` its result, work follows, and that does not wait for a stopped terminal.
    """
    stream = in_background(sys.stderr)
    show: Progress | None = None

    def report(task: str, done: int, total: int | None) -> None:
        nonlocal show
        if show is None:
            if stream.isatty():
                from fire_tui.report.draw.progress import preparation_bars

                show = stack.enter_context(preparation_bars(stream))
            else:
                show = _PreparationLog(stream).show
        show(one_line(task), done, total)

    try:
        with _logging_to(stream), ExitStack() as stack:
            yield report
    except BaseException:
        then_prints = True
        raise
    finally:
        # Bars that were erased late would take the next lines with them.
        if then_prints and stream.isatty():
            stream.wait()
        stream.settle()


@contextmanager
def _logging_to(stream: BackgroundStream) -> Iterator[None]:
    """With no handler set up, Python would write our warnings to stderr itself, and wait for it."""
    logger, handler = logging.getLogger("fire_tui"), logging.StreamHandler(stream)
    if not logger.hasHandlers():
        logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _RunLog:
    def __init__(self, view: RunView, stream: BackgroundStream) -> None:
        self._view = view
        self._stream = stream
        self._notice = ""
        self._stopping = False
        self._dropped = 0  # models that the log has been told of
        self._batches = BatchLog()
        self._due = monotonic()
        self._gap = FIRST_LOG_SECONDS

    def show(self, status: Status) -> None:
        if status.notice != self._notice:
            self._notice = status.notice
            self._write(status, one_line(status.notice, 2000) or "No longer held up.")
        for line in self._batches.news(status.batches):
            self._write(status, line)
        if status.state == "stopping" and not self._stopping:
            self._stopping = True
            self._write(status, wording.stopping(status))
        if (race := race_of(self._view)) and not self._view.plan.baseline:
            for dropped in race.dropped[self._dropped :]:
                self._write(status, dropped_in_words(dropped))
            self._dropped = len(race.dropped)
        if monotonic() >= self._due:
            self._due = monotonic() + self._gap
            self._gap = min(self._gap * 1.5, LONGEST_LOG_SECONDS)
            self._write_progress(status)

    def _write_progress(self, status: Status) -> None:
        lines = []
        for model, suite in pairs(self._view):
            tally = self._view.totals.overall(model, suite)
            counts = wording.outcome_counts(tally)
            parts = [f"{tally.done:,}/{tally.planned:,} done"]
            parts += [] if self._view.plan.step else [wording.score_in_words(tally)]
            parts += [f"{counts[label]:,} {label}" for label in ("failed", "unjudged") if label in counts]
            name = " on ".join(map(one_line, filter(None, (model, suite))))  # A step may test no model.
            lines.append(f"{name}: {', '.join(parts)}")
        # Each line begins with the time elapsed already.
        if pace := ", ".join(wording.pace(replace(status, elapsed=0))):
            lines = [f"{lines[0]}; {pace}"] if len(lines) == 1 else [*lines, pace]
        if (race := race_of(self._view)) and race.items:
            lines.append(decision_in_words(race))
        for line in lines + batch_lines(status.batches):
            self._write(status, line)

    def _write(self, status: Status, line: str) -> None:
        self._stream.write(f"[{wording.duration(status.elapsed)}] {line}\n")


class _PreparationLog:
    def __init__(self, stream: BackgroundStream) -> None:
        self._stream = stream
        self._last: dict[str, tuple[float, str]] = {}

    def show(self, task: str, done: int, total: int | None) -> None:
        when, said = self._last.get(task, (None, ""))
        is_due = when is None or done == total or monotonic() - when >= FIRST_LOG_SECONDS
        if is_due and not self._stream.is_behind:
            line = f"{task}: {amount}" if (amount := wording.amount(done, total)) else task
            if line != said:
                self._last[task] = monotonic(), line
                self._stream.write(line + "\n")
