"""What every app shares: themes, language, help, the command palette, and a terminal that may fail."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar, TextIO, TypeVar

from rich.cells import cell_len
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.command import CommandPalette
from textual.driver import Driver
from textual.screen import Screen
from textual.theme import Theme

from fire_tui.report.draw import palette
from fire_tui.report.language import Translator, preferred_language
from fire_tui.report.stream import BackgroundStream, ForgivingStream, as_file, in_background
from fire_tui.ui.screen import FireScreen, Help, available_keys


def _theme(name: str, background: str, panel: str, foreground: str, frame: str, *, dark: bool) -> Theme:
    return Theme(
        name,
        primary=palette.ACCENT,
        accent=palette.ACCENT,
        success=palette.GOOD,
        warning=palette.WARNING,
        error=palette.BAD,
        background=background,
        surface=background,
        panel=panel,
        foreground=foreground,
        dark=dark,
        variables={"border-blurred": frame, "scrollbar": frame, "blank": panel},
    )


DARK = _theme("fire-dark", "#11141b", "#1c212c", "#dfe3ea", "#394152", dark=True)
LIGHT = _theme("fire-light", "#fbfaf7", "#ece9e2", "#23272f", "#bcb9b0", dark=False)


_ASCII = str.maketrans("─━╍│┃╭╮╰╯╱░▄▸·…●▏↓■", "-=x||++++/: >.>*|v#")


_POLL_SECONDS = 0.02
_THREAD_TURN_SECONDS = 0.0005


class _TerminalStream(ForgivingStream):
    def __init__(self, stream: BackgroundStream) -> None:
        super().__init__(as_file(stream))
        self.background = stream

    def write(self, text: str) -> int:
        if not self.encoding.lower().startswith("utf"):
            text = "".join(map(self._replacement, text.translate(_ASCII)))
        self.background.write_whole(text)
        return len(text)

    def _replacement(self, character: str) -> str:
        """As wide as the character, since an escape would push the rest of the line aside."""
        return character if character.encode(self.encoding, "ignore") else "?" * cell_len(character)


def forgiving(driver: type[Driver]) -> type[Driver]:
    class ForgivingDriver(driver):  # type: ignore[valid-type, misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            file: TextIO | None = getattr(self, "_file", None)
            if file is not None:
                self._file = _TerminalStream(in_background(file))

    return ForgivingDriver


async def _until_drained(terminal: BackgroundStream) -> None:
    while not terminal.is_drained:
        await asyncio.sleep(_POLL_SECONDS)


Result = TypeVar("Result")


class FireApp(App[Result]):
    TITLE = "fire-tui"
    CSS = """
    .pane {
        border: round $border-blurred;
        border-title-color: $accent;
        border-title-style: bold;
        border-subtitle-color: $foreground;
        background: $background;
        padding: 0 1;
        scrollbar-size-vertical: 1;
        scrollbar-background: $background;
    }
    .pane:focus { border: round $accent; background-tint: transparent; }
    TextView.pane { padding: 0 0 0 1; }
    .title-bar { height: 1; padding: 0 1; background: $panel; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark,f1", "help", "Help", key_display="?", id="help"),
        Binding("q", "quit", "Quit", id="quit"),
        Binding("ctrl+c", "quit", "Quit", show=False, priority=True, id="interrupt"),
        Binding("t", "toggle_theme", "Light/dark", show=False, id="theme"),
        Binding("L", "toggle_language", "中文/English", show=False, id="language"),
        Binding("ctrl+p", "command_palette", "Commands", show=False, priority=True, id="palette"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.tr = Translator(preferred_language())
        self._is_catching_up = False
        self._has_terminal = sys.platform != "win32" and os.isatty(0)
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name

    def get_driver_class(self) -> type[Driver]:
        return forgiving(super().get_driver_class())

    @property
    def _terminal(self) -> BackgroundStream | None:
        file = getattr(self._driver, "_file", None)
        return file.background if isinstance(file, _TerminalStream) else None

    def post_display_hook(self) -> None:
        if (terminal := self._terminal) and terminal.is_behind and not self._is_catching_up:
            self._is_catching_up = True
            self.run_worker(self._catch_up(terminal), group="terminal")

    async def _catch_up(self, terminal: BackgroundStream) -> None:
        """Draws nothing until the terminal has taken what it was sent, and then the screen as it is now."""
        with self.batch_update():
            await _until_drained(terminal)
        self._is_catching_up = False
        self.screen.refresh(layout=True)

    async def run_async(self, **options: Any) -> Result | None:
        try:
            return await super().run_async(**options)
        finally:
            # What is printed next belongs on the ordinary screen.
            if terminal := self._terminal:
                await _until_drained(terminal)

    def on_load(self) -> None:
        # Textual makes every task on the loop start eagerly. The engine must run as it does headless,
        # and on Python 3.13.0 uvloop cannot make such tasks at all.
        asyncio.get_running_loop().set_task_factory(None)

    def on_ready(self) -> None:
        gc.freeze()  # What is loaded stays for good, and walking it would hold up a key press.
        # While a thread works out figures, the loop waits this long after each query or write of its own.
        sys.setswitchinterval(_THREAD_TURN_SECONDS)
        # Under nohup the user wants the run to outlive the terminal.
        if self._has_terminal and not self.is_headless and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            self.set_interval(1, self._exit_if_closed)

    def _exit_if_closed(self) -> None:
        """A terminal can close with no signal to us, and Textual would then read it for ever."""
        if not os.isatty(0):
            self.exit()

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        for key_help in available_keys(screen):
            if key_help.action != "command_palette":
                yield SystemCommand(
                    self.tr(key_help.description),
                    key_help.keys,
                    partial(self.run_action, key_help.action, key_help.node),
                )

    def action_command_palette(self) -> None:
        if not self.screen.is_modal:
            self.push_screen(
                CommandPalette(placeholder=self.tr("Search for a command…"), id="--command-palette")
            )

    def action_help(self) -> None:
        self.push_screen(Help(self.screen))

    def action_toggle_theme(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name

    def action_toggle_language(self) -> None:
        self.tr = Translator("zh" if self.tr.language == "en" else "en")
        for screen in self.screen_stack:
            if isinstance(screen, FireScreen):
                screen.relabel()
