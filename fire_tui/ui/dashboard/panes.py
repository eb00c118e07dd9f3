"""The overview's panes. Each redraws only when what it shows has changed."""

from dataclasses import dataclass
from pathlib import Path

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Digits

from fire_tui.core.plan import Plan
from fire_tui.core.text import one_line
from fire_tui.report import wording
from fire_tui.report.batches import status_lines
from fire_tui.report.breakdown import Average
from fire_tui.report.draw import palette
from fire_tui.report.draw.canvas import BOLD, MUTED, Canvas, with_line_ends
from fire_tui.report.draw.outcomes import LossBars, loss_line, losses
from fire_tui.report.draw.progress import ProgressRow, ProgressTable, Throughput, latest, sparkline
from fire_tui.report.draw.race import RaceTable, standings
from fire_tui.report.language import Translator
from fire_tui.report.race import decision_in_words, race_of
from fire_tui.stats.cost import dollars
from fire_tui.stats.status import RunView, Status
from fire_tui.stats.totals import Tally
from fire_tui.ui.screen import Translated, first_visible


class CachedView(Translated, Widget):
    ALLOW_SELECT = False

    _drawn: RenderableType = ""
    _shape: object = None

    def draw(self, renderable: RenderableType, shape: object = None) -> None:
        """`shape` is anything that changes when the height may: only then is the screen laid out again."""
        shape = shape, self.tr
        if renderable != self._drawn or shape != self._shape:
            self._drawn = renderable
            self.refresh(layout=shape != self._shape)
            self._shape = shape

    def render(self) -> RenderableType:
        return self._drawn


class Pane(Translated, Widget):
    """A pane with a border, whose captions may hold other people's text."""

    DEFAULT_CLASSES = "pane"

    _captions = ("", "")

    def caption(self, title: str, subtitle: str = "") -> None:
        if (title, subtitle) != self._captions:
            self._captions = title, subtitle
            self.border_title = Text(one_line(title))
            self.border_subtitle = Text(one_line(subtitle)) if subtitle else None


_STATE_COLOURS = {
    "running": palette.ACCENT,
    "paused": palette.WARNING,
    "stopping": palette.WARNING,
    "complete": palette.GOOD,
    "incomplete": palette.BAD,
}


class TopBar(CachedView):
    def show(self, folder: Path, status: Status, run: int, runs: int) -> None:
        name = one_line(folder.name or str(folder))
        pace = wording.pace(status, self.tr) if status.state in wording.LIVE_STATES else []
        if not pace:
            pace = [dollars(status.cost)] if status.cost else []
            pace += [wording.reused(status, self.tr)] if status.reused else []
        self.draw(_Bar(f"{run + 1}/{runs} {name}" if runs > 1 else name, status.state, pace, self.tr))


@dataclass(frozen=True)
class _Bar:
    name: str
    state: str
    pace: list[str]
    tr: Translator

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        left = Text.assemble(
            (" fire-tui ", f"bold #11141b on {palette.ACCENT}"),
            (f" ● {self.tr(self.state)} ", f"bold {_STATE_COLOURS[self.state]}"),
        )
        room = options.max_width - left.cell_len
        pace = self.pace
        while pace and cell_len(" · ".join(pace)) + 12 > room:
            pace = pace[:-1]
        right = Text(" " + " · ".join(pace) + " ")
        name = Text(" " + self.name, palette.MUTED)
        name.truncate(max(room - right.cell_len, 1), overflow="ellipsis", pad=True)
        yield Text.assemble(left, name, right, no_wrap=True)


class ProgressPane(Pane):
    @dataclass
    class Chosen(Message):
        row: int

    def __init__(self) -> None:
        super().__init__()
        self._table, self._outcomes = CachedView(id="rows"), CachedView(id="outcome-line")
        self._doubt, self._averages = CachedView(id="doubt-line"), CachedView(id="averages")
        self._first = 0

    def compose(self) -> ComposeResult:
        yield from (self._table, self._outcomes, self._doubt, self._averages)

    def show(
        self, rows: list[ProgressRow], selected: int, *, most: int, with_result: bool, pace: str
    ) -> None:
        """Shows at most `most` rows, with the selected one among them."""
        self._first = first_visible(self._first, selected, len(rows), most)
        shown = rows[self._first : self._first + most]
        self._table.draw(ProgressTable(shown, selected - self._first, self.tr), shape=len(shown))

        title = self.tr("Progress")
        if len(shown) < len(rows):
            done, planned = sum(row.tally.done for row in rows), sum(row.tally.planned for row in rows)
            title += f" {done:,}/{planned:,}"
            if not pace:
                title += " · " + self.tr("row {row} of {rows}", row=selected + 1, rows=len(rows))
        if pace:
            title += f" · {pace}"
        tally = rows[selected].tally
        self.caption(title, wording.score_in_words(tally, self.tr) if with_result else "")
        self._outcomes.display = with_result
        if with_result:
            self._outcomes.draw(loss_line(tally, self.tr))
        doubt = wording.doubt_in_words(tally, self.tr)
        self._doubt.display = bool(doubt)
        self._doubt.draw(Text(doubt, palette.WARNING))

    def show_averages(self, averages: list[Average]) -> None:
        self._averages.display = bool(averages)
        words = "\n".join(wording.average_in_words(each, self.tr) for each in averages)
        self._averages.draw(Text(words), shape=len(words))

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._table:
            self.post_message(self.Chosen(self._first + event.screen_y - self._table.region.y))


class RacePane(Pane):
    DEFAULT_CSS = """
    RacePane, RacePane CachedView { height: auto; }
    RacePane #decision { padding-left: 2; max-height: 3; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._table, self._decision = CachedView(), CachedView(id="decision")

    def compose(self) -> ComposeResult:
        yield from (self._table, self._decision)

    def show(self, view: RunView, most: int) -> None:
        """Shows the first `most` models and, once the race is over, its decision."""
        race = race_of(view)
        self.display = race is not None
        if race is None:
            return
        rows = standings(race, self.tr)
        title = self.tr(
            "Race: {items:,} of {population:,} items",
            items=race.items,
            population=race.population,
        )
        hidden = len(rows) - len(shown := rows[:most])
        self.caption(title, self.tr("{count} more", count=hidden) if hidden else "")
        self._table.draw(RaceTable(shown), shape=len(shown))
        self._decision.display = race.ending is not None
        if race.ending:
            words = decision_in_words(race, self.tr)
            self._decision.draw(Text(words, "bold"), shape=words)


class ScorePane(Pane):
    def __init__(self) -> None:
        super().__init__()
        self._digits, self._words = Digits(), CachedView()

    def compose(self) -> ComposeResult:
        yield self._digits
        yield self._words

    def show(self, tally: Tally) -> None:
        self.caption(
            self.tr("Score") if tally.complete else self.tr("Provisional score"),
            wording.doubt_in_brief(tally, self.tr),
        )
        self.set_class(tally.complete, "final")
        figure = "-" if tally.mean is None else f"{tally.mean:.1f}"
        if figure != self._digits.value:
            self._digits.update(figure)
        interval = (self.tr("95% CI"), wording.span(tally.interval))
        if tally.complete:
            facts = [
                (
                    self.tr("Sample") if tally.stopped else self.tr("Final"),
                    wording.items(tally.items, self.tr),
                ),
                interval,
            ]
        else:
            worst, best = tally.bounds
            facts = [(self.tr("Worst"), f"{worst:.1f}"), (self.tr("Best"), f"{best:.1f}"), interval]
        lines = [Text.assemble((set_cell_size(name, 8), palette.MUTED), value) for name, value in facts]
        lines += map(Text, wording.other_intervals(tally, self.tr) if tally.complete else ())
        self._words.draw(Text("\n").join(lines), shape=len(lines))


class ReliabilityPane(Pane, CachedView):
    def show(self, lines: list[str]) -> None:
        self.display = bool(lines)
        self.caption(self.tr("Reliability"), self.tr("E for more"))
        self.draw(Text("\n".join(lines)), shape=lines)


class LossesPane(Pane, CachedView):
    def show(self, tally: Tally) -> None:
        self.caption(self.tr("Where the points went"), self.tr("points of 100 (replies)"))
        self.draw(LossBars(tally, self.tr), shape=len(losses(tally, self.tr)))


_LABEL_WIDTH = 11


class ThroughputPane(Pane, CachedView):
    def show(self, rates: Throughput | None, status: Status, height: int) -> None:
        """`height` is that of each sparkline, and at least 2."""
        self.display = rates is not None
        if rates is not None:
            self.caption(self.tr("Throughput"), wording.time_left(status, self.tr))
            self.draw(_Charts(tuple(rates.requests), tuple(rates.tokens), height, self.tr), shape=height)


def throughput_line(rates: Throughput, tr: Translator) -> str:
    """For a screen with no room for the pane."""
    both = (rates.requests, tr("requests/s")), (rates.tokens, tr("tokens/s"))
    return " · ".join(f"{sparkline(each, 6)[0]} {latest(each)} {unit}" for each, unit in both)


@dataclass(frozen=True)
class _Charts:
    requests: tuple[float, ...]
    tokens: tuple[float, ...]
    height: int
    tr: Translator

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        canvas = Canvas.of(console, options)
        for rates, unit, colour in (
            (self.requests, self.tr("requests/s"), palette.ACCENT),
            (self.tokens, self.tr("tokens/s"), palette.OUTCOMES["graded"]),
        ):
            labels = [("", MUTED)] * (self.height - 2) + [(latest(rates), BOLD), (unit, MUTED)]
            chart = sparkline(rates, options.max_width - _LABEL_WIDTH, self.height)
            yield from with_line_ends(
                [Segment(canvas.fit(text, _LABEL_WIDTH), style), Segment(blocks, Style(color=colour))]
                for (text, style), blocks in zip(labels, chart, strict=True)
            )


class SettingsPane(Pane):
    def __init__(self) -> None:
        super().__init__()
        self._table = CachedView()
        self._facts: dict[str, object] = {}

    def compose(self) -> ComposeResult:
        yield self._table

    def show(self, plan: Plan | None, model: str, suite: str) -> None:
        self.display = plan is not None
        if plan is None or (facts := _facts(plan, model, suite, self.tr)) == self._facts:
            return
        self._facts = facts
        table = Table.grid(padding=(0, 2))
        table.add_column(style=palette.MUTED, no_wrap=True)
        table.add_column(overflow="fold")
        for name, value in facts.items():
            if value is not None and value != "":
                table.add_row(Text(name), Text(one_line(str(value))))
        self.caption(self.tr("Settings"))
        self._table.draw(table, shape=facts)


def _facts(plan: Plan, model_name: str, suite_name: str, tr: Translator) -> dict[str, object]:
    model = next(model for model in plan.models if model.name == model_name)
    suite = next(suite for suite in plan.suites if suite.name == suite_name)
    return {
        tr("Model"): model.name,
        tr("System prompt"): one_line(model.system, 80),
        tr("Reasoning"): model.sampling.reasoning,
        tr("Temperature"): model.sampling.temperature,
        tr("Top-p"): model.sampling.top_p,
        tr("Max tokens"): model.sampling.max_tokens,
        tr("Concurrency"): model.concurrency,
        tr("Requests/min"): model.rpm and f"{model.rpm:g}",
        tr("Judge"): ", ".join(judge.name for judge in plan.judges),
        tr("Judge repeats"): plan.judge_repeats if plan.judges else None,
        tr("Reader"): plan.reader and plan.reader.name,
        tr("Suite"): suite.name,
        tr("File"): suite.source,
        tr("SHA-256"): suite.sha256[:12],
        tr("Limit"): plan.limit,
        tr("Subset"): ", ".join(plan.where),
        tr("Repeats"): plan.repeats,
        tr("Shots"): plan.shots,
        tr("Seed"): plan.seed,
    }


class _Message(CachedView):
    def say(self, text: str, lines: int) -> None:
        self.display = bool(text)
        self.draw(_Clipped(text, lines, self.tr("… ? for more")), shape=(len(text), lines))


class Notes(_Message):
    def show(self, notes: list[str], lines: int) -> None:
        if self.border_title != self.tr("Notes"):
            self.border_title = self.tr("Notes")
        self.say(("\n" if lines > len(notes) else " ").join(notes), lines)


class Notice(_Message):
    def show(self, status: Status, *, controlled: bool, lines: int) -> None:
        words = [one_line(status.notice, 1000)]
        if status.state == "stopping":
            words[:0] = [
                wording.stopping(status, self.tr),
                self.tr("Press q again to leave now.") if controlled else "",
            ]
        elif status.state == "paused" and not status.notice:
            words = [
                self.tr("Paused: nothing new is sent."),
                self.tr("Press p to continue.") if controlled else "",
            ]
        elif status.state == "incomplete":
            words.insert(
                0,
                self.tr("Incomplete:")
                if status.notice
                else self.tr("Incomplete: figures marked * are provisional."),
            )
        self.set_class(status.state == "incomplete", "ended")
        self.say(
            "\n".join(filter(None, [" ".join(filter(None, words)), *status_lines(status, self.tr)])), lines
        )


@dataclass(frozen=True)
class _Clipped:
    """Text that keeps to a few lines, and says where the rest is."""

    text: str
    lines: int
    more: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = list(Text(self.text).wrap(console, options.max_width))
        if len(lines) > self.lines:
            last = lines[self.lines - 1]
            last.rstrip()
            last.truncate(max(options.max_width - cell_len(self.more), 0))
            last.append(self.more)
        yield from lines[: self.lines]
