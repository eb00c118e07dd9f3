"""What every screen and dialog shares, and the help dialog."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

from rich.cells import cell_len, set_cell_size
from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalScroll
from textual.dom import DOMNode
from textual.events import Click
from textual.message_pump import MessagePump
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Static

from fire_tui.core.text import one_line
from fire_tui.report.draw import palette
from fire_tui.report.language import Translator

if TYPE_CHECKING:
    from fire_tui.ui.base import FireApp

Result = TypeVar("Result")

_ALWAYS_SHOWN = ("help", "quit", "pause", "unpause")


def title_bar(first: str, *rest: str) -> Text:
    return Text(" · ").join(
        [Text(one_line(first), f"bold {palette.ACCENT}"), *map(Text, map(one_line, rest))]
    )


def first_visible(first: int, cursor: int, rows: int, room: int) -> int:
    """The row that a list begins with, moved no further than it takes to show the cursor."""
    return max(min(first, cursor, rows - room), cursor - room + 1, 0)


def show_error(app: App[Any], error: object) -> None:
    app.notify(one_line(str(error), 1000), severity="error", markup=False)


class Translated(MessagePump):
    """For a screen or a widget, which speaks its app's language."""

    @property
    def tr(self) -> Translator:
        return cast("FireApp[Any]", self.app).tr


class FireScreen(Translated, Screen[Result]):
    # What the screen shows and how to read it, for `?`. Its keys are listed from its bindings.
    ABOUT: ClassVar[str] = ""

    def relabel(self) -> None:
        """The language has changed. A screen with labels that `redraw` does not set extends this."""
        self.refresh_bindings()
        self.redraw()

    def redraw(self) -> None:
        """Shows what the screen holds now."""

    def messages(self) -> list[str]:
        """In full, for `?`, the notices and notes that the screen may have to cut."""
        return []


class KeyBar(Translated, Widget):
    """The main keys that fit. Textual's `Footer` is slow: at each change it makes a widget for each key."""

    ALLOW_SELECT = False
    DEFAULT_CSS = (
        "KeyBar { dock: bottom; height: 1; padding-left: 1; background: $panel; text-wrap: nowrap; }"
    )

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def on_click(self, click: Click) -> None:
        if key := click.style.meta.get("key"):
            self.app.simulate_key(key)

    def render(self) -> Text:
        labels: dict[str, Text] = {}  # by action
        for _, binding, _, _ in self.screen.active_bindings.values():
            if binding.show and binding.action not in labels:
                key = self.app.get_key_display(binding), f"bold {palette.ACCENT}"
                label = Text.assemble(key, f" {self.tr(binding.description)}", meta={"key": binding.key})
                labels[binding.action] = label

        def fits(gap: int) -> bool:
            return sum(each.cell_len + gap for each in labels.values()) - gap <= self.size.width

        spare = [action for action in labels if action not in _ALWAYS_SHOWN]
        while spare and not fits(1):
            del labels[spare.pop()]
        return Text("  " if fits(2) else " ").join(labels.values())


class Dialog(Translated, ModalScreen[Result]):
    DEFAULT_CSS = """
    Dialog { align: center middle; }
    Dialog > VerticalScroll { width: 68; max-width: 100%; height: auto; max-height: 100%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", "Close", id="close")]

    def box(self, title: str, hint: str) -> VerticalScroll:
        box = VerticalScroll(classes="pane")
        box.border_title, box.border_subtitle = title, hint
        box.styles.padding = (1, 2, 0, 2)
        return box

    def action_close(self) -> None:
        if self.is_active:
            self.dismiss()

    def on_click(self, click: Click) -> None:
        if click.widget is self:
            self.action_close()


@dataclass(frozen=True)
class KeyHelp:
    keys: str
    description: str
    action: str
    node: DOMNode


def available_keys(screen: Screen[Any]) -> list[KeyHelp]:
    """Each action that can be taken now, with all its keys. Textual's own bindings have no id."""
    groups: dict[tuple[DOMNode, str], list[Binding]] = {}
    for node, binding, enabled, _ in screen.active_bindings.values():
        if enabled and binding.id and binding.description:
            groups.setdefault((node, binding.action), []).append(binding)
    return [
        KeyHelp(
            " ".join(dict.fromkeys(map(screen.app.get_key_display, same))), same[0].description, action, node
        )
        for (node, action), same in groups.items()
    ]


class Help(Dialog[None]):
    DEFAULT_CSS = """
    /* Opaque, since tinting the whole screen below is slow. */
    Help { background: $background; }
    Help > VerticalScroll { width: 96; }
    Help > VerticalScroll > * { margin-bottom: 1; }
    Help HorizontalGroup Static { width: 1fr; }
    Help HorizontalGroup Static:first-child { margin-right: 3; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark,f1,q", "close", "Close", id="close-help"),
        Binding("j", "scroll(1)", "Down", id="help-down"),
        Binding("k", "scroll(-1)", "Up", id="help-up"),
    ]

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__()
        self._about = self.tr(screen.ABOUT) if isinstance(screen, FireScreen) else ""
        self._messages = screen.messages() if isinstance(screen, FireScreen) else []
        self._keys = available_keys(screen)

    def compose(self) -> ComposeResult:
        half = (len(self._keys) + 1) // 2
        with self.box(self.tr("Help"), self.tr("Esc closes")):
            for message in filter(None, self._messages):
                yield Static(Text(one_line(message, 4000)))
            yield HorizontalGroup(
                Static(_listing(self._keys[:half], self.tr)), Static(_listing(self._keys[half:], self.tr))
            )
            if self._about:
                yield Static(Text(self._about))

    def action_scroll(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)


def _listing(keys: Sequence[KeyHelp], tr: Translator) -> Text:
    width = max((cell_len(key_help.keys) for key_help in keys), default=0) + 2
    return Text("\n").join(
        Text.assemble(
            (set_cell_size(key_help.keys, width), f"bold {palette.ACCENT}"), tr(key_help.description)
        )
        for key_help in keys
    )
