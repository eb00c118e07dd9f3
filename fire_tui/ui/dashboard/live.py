"""The live screen: endpoints above, requests in flight in the middle, and recent errors below."""

from collections.abc import Sequence
from time import monotonic
from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.events import Click, MouseScrollDown, MouseScrollUp
from textual.message import Message

from fire_tui.core.text import one_line, printable
from fire_tui.report import wording
from fire_tui.report.batches import status_lines
from fire_tui.report.draw import palette
from fire_tui.report.language import Translator
from fire_tui.report.transcript import call_text
from fire_tui.stats.status import Activity, EndpointView, ErrorGroup, RequestView, RunView, Status
from fire_tui.ui.dashboard.panes import CachedView, Pane, TopBar
from fire_tui.ui.screen import FireScreen, KeyBar, first_visible

_GAUGE = 10
_ONE_LINE_FROM = 180


def seconds(span: float) -> str:
    if span < 1:
        return f"{span * 1000:.0f}ms"
    return f"{span:.1f}s" if span < 60 else wording.duration(span)


def bottleneck(endpoint: EndpointView, unscored: int, tr: Translator) -> str:
    match endpoint.held_by:
        case "ceiling" if endpoint.limit < endpoint.ceiling:
            return tr(
                "Limited to {limit} at a time for now; the model's concurrency is {ceiling}",
                limit=endpoint.limit,
                ceiling=endpoint.ceiling,
            )
        case "ceiling":
            return tr("Limited by our concurrency of {ceiling}", ceiling=endpoint.ceiling)
        case "quota":
            return _quota(endpoint.rpm, endpoint.found_rpm, tr)
        case "budget":
            return tr("Limited by the budget, which must cover each request at its token limit")
        case "queue":
            return tr("Limited by the server's own queue: {count} waiting there", count=endpoint.server_queue)
        case "judge":
            return tr("Waiting for a judge or reader: {count} to score", count=f"{unscored:,}")
        case "outage":
            return tr("Not answering; it is tried again by itself")
        case "pause":
            return tr("Nothing new is being sent")
        case "replies":
            return tr("Not limited: waiting for its replies")
        case "idle":
            return tr("Nothing to send just now")


def _quota(ours: float | None, found: float | None, tr: Translator) -> str:
    if found and not (ours and ours <= found):
        return tr("Limited by the provider's quota: about {rate} requests a minute", rate=f"{found:,.0f}")
    if ours:
        return tr("Limited by our limit of {rate} requests a minute", rate=f"{ours:,g}")
    return tr("Limited by a quota on requests or tokens")


def endpoint_lines(endpoint: EndpointView, unscored: int, width: int, tr: Translator) -> list[Text]:
    colour = palette.GOOD if endpoint.up else palette.BAD
    who = Text.assemble(
        (f"● {tr('up') if endpoint.up else tr('down')} ", f"bold {colour}"),
        (wording.with_role(endpoint.model, endpoint.role, tr), "bold"),
        (f"  {one_line(endpoint.address)}", palette.MUTED),
    )
    filled = min(-(-_GAUGE * endpoint.in_flight // max(endpoint.limit, 1)), _GAUGE)
    load = Text.assemble(
        f" {endpoint.in_flight}/{endpoint.limit} ",
        ("━" * filled, palette.ACCENT),
        ("─" * (_GAUGE - filled), palette.MUTED),
    )
    latency = Text()
    for label, span in zip(("p50", "p95", "p99"), endpoint.latency or (None,) * 3, strict=True):
        latency.append(f" {label} ", palette.MUTED).append("-" if span is None else seconds(span))
    is_limited = endpoint.held_by in ("ceiling", "quota", "budget", "queue", "judge", "outage")
    why = Text.assemble("  ", (bottleneck(endpoint, unscored, tr), palette.WARNING if is_limited else ""))
    if width >= _ONE_LINE_FROM:
        return [_ends(_ends(who, load, 70) + why, latency, width)]
    if why.cell_len + latency.cell_len > width:
        return [_ends(who, load, width), why, Text(" ") + latency]
    return [_ends(who, load, width), _ends(why, latency, width)]


def request_line(request: RequestView, name_width: int, id_width: int, width: int, tr: Translator) -> Text:
    line = Text.assemble(
        (f"{seconds(request.seconds):>7}  ", palette.ACCENT),
        _fitted(wording.with_role(request.model, request.role, tr), name_width) + Text("  ")
        if name_width
        else "",
        _fitted(_end(one_line(request.item_id), id_width), id_width),
        "  ",
    )
    if request.turn:
        line.append(set_cell_size(tr("turn {number}", number=request.turn), 9), palette.MUTED)
    if request.turn and not request.text:
        line.append_text(_doing(request, tr))
    elif request.is_reasoning or not request.text:
        line.append(tr("thinking: ") if request.text else tr("no text yet"), f"italic {palette.MUTED}")
    room = max(width - line.cell_len, 1)
    latest = _end(one_line(request.text[-2 * room :], 2 * room), room)
    line.append(latest, palette.MUTED if request.is_reasoning else "")
    line.truncate(width, overflow="ellipsis", pad=True)
    return line


def _doing(request: RequestView, tr: Translator) -> Text:
    """What an episode waits for, and its latest call."""
    call = (one_line(call_text(request.call), 1000), palette.TOOL) if request.call else ""
    if request.runs_tool:
        return Text.assemble((tr("running "), f"bold {palette.TOOL}"), call)
    words = tr("awaits the model after ") if call else tr("awaits the model")
    return Text.assemble((words, f"italic {palette.MUTED}"), call)


def error_line(group: ErrorGroup, tr: Translator) -> Text:
    return Text.assemble(
        (f"{group.count:,}x ", f"bold {palette.BAD}"),
        (f"{one_line(group.model, 40)} · ", palette.MUTED),
        (tr("{time} ago", time=wording.duration(group.seconds_ago)) + "  ", palette.MUTED),
        one_line(group.words, 400),
    )


def _end(words: str, width: int) -> str:
    return words if cell_len(words) <= width else "…" + set_cell_size(words[::-1], width - 1)[::-1]


def _fitted(words: str, width: int) -> Text:
    text = Text(words)
    text.truncate(width, overflow="ellipsis", pad=True)
    return text


def _ends(left: Text, right: Text, width: int) -> Text:
    left.truncate(max(width - right.cell_len, 1), overflow="ellipsis", pad=True)
    return left + right


class ScrollPane(Pane, VerticalScroll):
    """As high as its lines, up to a share of the screen; then it scrolls."""

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._view = CachedView()

    def compose(self) -> ComposeResult:
        yield self._view

    def show(self, lines: Sequence[Text]) -> None:
        room = max(self.size.width, 1)
        self._view.draw(Text("\n").join(lines), shape=[line.cell_len // room for line in lines])
        # Tab stops here only if there is something to scroll.
        self.can_focus = self.max_scroll_y > 0


class RequestList(Pane, CachedView):
    """It follows the slowest request until the user picks one, and then stays with that one."""

    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.chosen: RequestView | None = None
        self.has_ended = False
        self._is_pinned = False
        self._requests: Sequence[RequestView] = ()
        self._row = self._top = 0

    def show(self, requests: Sequence[RequestView]) -> None:
        self._requests = requests
        self._find_chosen()
        width, height = self.size
        self._top = first_visible(self._top, self._row, len(requests), height)
        visible = requests[self._top : self._top + height]
        names = {wording.with_role(request.model, request.role, self.tr) for request in requests}
        name_width = min(max(map(cell_len, names)), width // 4) if len(names) > 1 else 0
        id_width = min(max((cell_len(request.item_id[:80]) for request in visible), default=0), width // 5)
        lines = [request_line(request, name_width, id_width, width, self.tr) for request in visible]
        if lines and not self.has_ended:
            lines[self._row - self._top].stylize("reverse", 0, 8)
            lines[self._row - self._top].stylize("bold")
        self.draw(Text("\n").join(lines or [Text(self.tr("No requests in flight"), palette.MUTED)]))

    def _find_chosen(self) -> None:
        rows = [
            row
            for row, request in enumerate(self._requests)
            if not self._is_pinned or (self.chosen and _identity(request) == _identity(self.chosen))
        ]
        self.has_ended = self._is_pinned and not rows
        # Repeats of an item share its id, and a request only ever moves up the list.
        self._row = max((row for row in rows if row <= self._row), default=rows[0]) if rows else 0
        if not self._is_pinned:
            self._row = 0
        if not self.has_ended:
            self.chosen = self._requests[self._row] if rows else None

    def move(self, rows: int) -> None:
        if self.has_ended or self._row + rows < 0:
            self._is_pinned = False
            self.post_message(self.Moved())
        else:
            self._pin(min(self._row + rows, len(self._requests) - 1))

    def _pin(self, row: int) -> None:
        if 0 <= row < len(self._requests):
            self._row, self.chosen, self._is_pinned = row, self._requests[row], True
            self.post_message(self.Moved())

    def on_click(self, click: Click) -> None:
        if offset := click.get_content_offset(self):
            self._pin(self._top + offset.y)

    def on_mouse_scroll_down(self, _: MouseScrollDown) -> None:
        self.move(1)

    def on_mouse_scroll_up(self, _: MouseScrollUp) -> None:
        self.move(-1)


class RequestText(Pane, CachedView):
    """The end of one request's text."""

    def show(self, request: RequestView | None, has_ended: bool) -> None:
        if request is None:
            self.caption(self.tr("Reply"))
            self.draw("")
            return
        kind = self.tr("Reasoning") if request.is_reasoning else self.tr("Reply")
        if request.turn:
            kind = self.tr("Tool") if request.runs_tool else kind
            kind += " · " + self.tr("turn {number}", number=request.turn)
        self.caption(
            f"{kind} · {request.item_id} · {wording.with_role(request.model, request.role, self.tr)}",
            self.tr("no longer in flight") if has_ended else seconds(request.seconds),
        )
        width, height = max(self.size.width, 2), max(self.size.height, 1)
        lines = Text(printable(request.text[-4000:]).rstrip()).wrap(self.app.console, width)
        if request.text:
            latest = [Text(f"→ {one_line(call_text(request.call))}", palette.TOOL)] if request.call else []
            for line in latest:
                line.truncate(width, overflow="ellipsis")
            self.draw(Text("\n").join([*latest, *lines[-max(height - len(latest), 1) :]]))
        else:
            self.draw(
                _doing(request, self.tr) if request.turn else Text(self.tr("no text yet"), palette.MUTED)
            )


def _identity(request: RequestView) -> tuple[str, str, str]:
    return request.model, request.role, request.item_id


_TICK_SECONDS = 0.25
_TALL, _WIDE = 32, 160


class LiveScreen(FireScreen[None]):
    ABOUT = (
        "Each endpoint shows its requests in flight out of the most it may now hold, how long recent "
        "replies took (p50, p95, p99), and what keeps it from going faster. The text pane follows the "
        "slowest request until you pick one; move above the first row to follow the slowest again. "
        "An episode shows its turn and its latest call, and whether it waits for the model or runs that tool."
    )
    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    LiveScreen { overflow: hidden hidden; }
    LiveScreen ScrollPane { height: auto; max-height: 34%; }
    LiveScreen ScrollPane CachedView { height: auto; }
    LiveScreen #errors { max-height: 25%; }
    LiveScreen #requests, LiveScreen RequestList, LiveScreen RequestText { height: 1fr; width: 1fr; }
    LiveScreen RequestList { text-wrap: nowrap; }
    LiveScreen.wide #requests { layout: horizontal; }
    LiveScreen #state { height: auto; padding: 0 1; color: $text-warning; background: $warning 15%; }
    LiveScreen #state.over { height: 1fr; content-align: center middle; text-align: center; }
    LiveScreen #state.over { color: $foreground; background: $background; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,l", "app.live", "Back", id="live-back"),
        Binding("enter", "read", "Text/list", id="live-read"),
        Binding("j,down", "move(1)", "Down", show=False, id="live-down"),
        Binding("k,up", "move(-1)", "Up", show=False, id="live-up"),
        Binding("P", "app.limits", "Limits", id="live-limits"),
        Binding("R", "app.retry", "Retry failed", id="live-retry"),
    ]

    def __init__(self, view: RunView) -> None:
        super().__init__()
        self._view = view
        self._reading = False
        self._shown: object = None
        self._top_bar = TopBar()
        self._endpoints, self._errors = ScrollPane("endpoints"), ScrollPane("errors")
        self._requests, self._text = RequestList(), RequestText()
        self._middle = Container(self._requests, self._text, id="requests")
        self._state = CachedView(id="state")

    def compose(self) -> ComposeResult:
        yield from (self._top_bar, self._endpoints, self._middle, self._state, self._errors)
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, self._tick)
        self.on_resize()

    def on_resize(self) -> None:
        self.redraw()
        # The panes cut their lines to sizes that are known only once they are laid out.
        self.call_after_refresh(self.redraw)

    def messages(self) -> list[str]:
        return [self._view.status().notice]

    def redraw(self) -> None:
        self._shown = None
        self._tick()

    def _tick(self) -> None:
        if not (self.is_running and self.is_current):
            return
        status = self._view.status()
        activity = self._view.activity() or Activity()
        # While only the clocks move, once a second is enough.
        doing = [(each.text, each.turn, each.runs_tool) for each in activity.in_flight]
        state = int(monotonic()), status.state, activity.endpoints, doing
        if state != self._shown:
            self._shown = state
            self._show(status, activity)

    def _show(self, status: Status, activity: Activity) -> None:
        over = status.state in ("complete", "incomplete")
        width, height = self.app.size
        self.set_class(width >= _WIDE, "wide")
        self._top_bar.show(self._view.folder, status, 0, 1)
        self._show_state(status, over)
        self._endpoints.display = self._middle.display = not over
        self._requests.display = not self._reading
        self._text.display = self._reading or height >= _TALL or width >= _WIDE
        if not over:
            self._show_endpoints(activity, width - 5)
            self._show_requests(activity, status.in_flight)
        self._errors.display = bool(activity.errors) or not over
        self._errors.caption(self.tr("Recent errors"))
        self._errors.show(
            [error_line(each, self.tr) for each in activity.errors] or [Text(self.tr("None"), palette.MUTED)]
        )

    def _show_state(self, status: Status, over: bool) -> None:
        said = {
            "complete": self.tr("This run has finished. Nothing is in flight."),
            "incomplete": self.tr(
                "This run has stopped before every item had a score. Nothing is in flight."
            ),
        }.get(status.state, "")
        batches = "\n".join(status_lines(status, self.tr))
        text = "\n\n".join(filter(None, (said, one_line(status.notice, 600 if over else 150), batches)))
        self._state.display = bool(text)
        self._state.set_class(over, "over")
        self._state.draw(Text(text), shape=len(text))

    def _show_endpoints(self, activity: Activity, width: int) -> None:
        self._endpoints.caption(
            self.tr("Endpoints"), self.tr("Requests sent: {count}", count=f"{activity.requests:,}")
        )
        self._endpoints.show(
            [
                line
                for endpoint in activity.endpoints
                for line in endpoint_lines(endpoint, activity.waiting_for_judge, width, self.tr)
            ]
        )

    def _show_requests(self, activity: Activity, in_flight: int) -> None:
        listed = len(activity.in_flight)
        self._requests.caption(
            self.tr("In flight: {count}, slowest first", count=f"{in_flight:,}"),
            self.tr("the slowest {count} are listed", count=listed) if 0 < listed < in_flight else "",
        )
        self._requests.show(activity.in_flight)
        if self._text.display:
            self._text.show(self._requests.chosen, self._requests.has_ended)

    def action_move(self, rows: int) -> None:
        if isinstance(self.focused, ScrollPane):
            self.focused.scroll_relative(y=rows, animate=False)
        else:
            self._requests.move(rows)

    def action_read(self) -> None:
        self._reading = not self._reading
        self.set_focus(None)
        self.on_resize()

    def on_request_list_moved(self) -> None:
        self.set_focus(None)
        self.redraw()
