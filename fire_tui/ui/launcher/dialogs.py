"""Naming a provider's model, choosing the judge or a run to reuse, and naming a file."""

import asyncio
from collections.abc import Sequence
from glob import escape, iglob
from typing import ClassVar, TypeVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.suggester import Suggester
from textual.widgets import Input, Label, OptionList

from fire_tui.core.errors import InputError
from fire_tui.core.text import one_line
from fire_tui.runner.config import Config
from fire_tui.runner.preflight import ChosenModel, Preset, served_models, spec_of
from fire_tui.suites.catalog import select
from fire_tui.ui.launcher.lists import BAD, MUTED, Row, RowList, SearchList, chosen_value
from fire_tui.ui.screen import FireScreen, KeyBar

Result = TypeVar("Result")


class FormDialog(FireScreen[Result | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back", id="launcher.back")]

    def __init__(self, title: str) -> None:
        super().__init__(classes="launcher-dialog")
        self._heading = title

    def compose(self) -> ComposeResult:
        with Vertical(classes="pane") as box:
            box.border_title = Content(self._heading)
            yield from self.fields()
            yield Label(id="said")
        yield KeyBar()

    def fields(self) -> ComposeResult:
        raise NotImplementedError

    def say(self, text: str, style: str = MUTED) -> None:
        self.query_one("#said", Label).update(Content.styled(one_line(text, 600), style))


class ModelDialog(FormDialog[ChosenModel]):
    ABOUT = "Name a model. A server is asked for its models only when you press Enter in its address."
    # The name keeps the focus, so that typing narrows the list.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)", "Down", show=False, id="launcher.down"),
        Binding("up", "move(-1)", "Up", show=False, id="launcher.up"),
    ]

    def __init__(self, preset: Preset, config: Config, url: str = "") -> None:
        super().__init__(self.tr("A model of {name}", name=preset.name))
        self._preset, self._config = preset, config
        self._url = Input(url, placeholder=one_line(preset.url), id="url")
        self._model = Input(id="name")
        self._listed = RowList(id="listed")
        self._listed.can_focus = False
        self._names: list[str] = []

    def fields(self) -> ComposeResult:
        name = (Label(self.tr("The model's name")), self._model)
        if self._preset.self_hosted:
            yield from (Label(self.tr("Address (Enter lists its models)")), self._url, *name, self._listed)
        else:
            yield from (*name, Label(self.tr("Address (empty for the usual one)")), self._url)

    def on_mount(self) -> None:
        self._listed.display = False
        if self._preset.self_hosted:
            self.say(self.tr("If {key} is set, it is sent to this address.", key=self._preset.key_env))
        else:
            self.say(self.tr("The key is read from {key}.", key=self._preset.key_env))

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        if event.input is self._url and self._preset.self_hosted:
            self._list_models()
        elif self._listed.highlighted is not None:
            self._choose(str(self._listed.rows[self._listed.highlighted].value))
        else:
            self._choose(self._model.value.strip().removeprefix(f"{self._preset.name}/"))

    @on(Input.Changed, "#url")
    def _forget_models(self) -> None:
        self.workers.cancel_node(self)
        self._names = []
        self._filter()

    @on(Input.Changed, "#name")
    def _filter(self) -> None:
        typed = self._model.value.strip().removeprefix(f"{self._preset.name}/").casefold()
        names = [name for name in self._names if typed in name.casefold()]
        names = sorted(names, key=lambda name: name.casefold() != typed)[:200]
        self._listed.show(Row(name, Content(one_line(name))) for name in names)
        self._listed.highlighted = 0 if names else None
        self._listed.display = bool(names)

    def action_move(self, rows: int) -> None:
        if self._listed.highlighted is not None:
            self._listed.highlighted = (self._listed.highlighted + rows) % len(self._listed.rows)

    @on(OptionList.OptionSelected)
    def _selected(self, event: OptionList.OptionSelected) -> None:
        self._choose(str(chosen_value(event)))

    @work(exclusive=True)
    async def _list_models(self) -> None:
        self.say(self.tr("Asking the server…"))
        try:
            self._names = await served_models(self._preset.name, self._url.value.strip(), self._config)
        except InputError as error:
            self.say(str(error), BAD)
            return
        self.say(self.tr("Models on this server: {count}", count=len(self._names)))
        self._filter()
        self._model.focus()

    def _choose(self, model: str) -> None:
        if not model:
            self.say(self.tr("Type the model's name."), BAD)
            return
        pick = ChosenModel(f"{self._preset.name}/{model}", self._url.value.strip())
        try:
            spec_of(pick, self._config)
        except InputError as error:
            self.say(str(error), BAD)
        else:
            self.dismiss(pick)


class RowDialog(FormDialog[Row]):
    def __init__(self, title: str, rows: Sequence[Row]) -> None:
        super().__init__(title)
        self._rows = rows

    def fields(self) -> ComposeResult:
        yield SearchList()

    def on_mount(self) -> None:
        self.query_one(SearchList).offer(self._rows)
        self.say(self.tr(self.ABOUT))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self.query_one(SearchList).rows[event.option_index])


class JudgeDialog(RowDialog):
    ABOUT = "The judge grades open answers. Choose a strong model other than the one under test."


class ReuseDialog(RowDialog):
    ABOUT = "A run's replies are taken where the model, its settings and the prompt are the same."


class _Paths(Suggester):
    async def get_suggestion(self, value: str) -> str | None:
        found = await asyncio.to_thread(min, iglob(f"{escape(value)}*"), default="")  # noqa: PTH207
        return found if found and found.isprintable() else None


class FileDialog(FormDialog[str]):
    ABOUT = "A file or folder of items, a suite file (.toml), or NAME=FILE for your copy of a suite."

    def __init__(self) -> None:
        super().__init__(self.tr("Your file"))

    def fields(self) -> ComposeResult:
        yield Label(self.tr("Path (→ completes it)"))
        yield Input(suggester=_Paths(use_cache=False, case_sensitive=True))

    def on_mount(self) -> None:
        self.say(self.tr(self.ABOUT))

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        # A file dropped on a terminal often arrives in quotes.
        if typed := event.value.strip().strip("'\""):
            try:
                await asyncio.to_thread(select, [typed])
            except (InputError, OSError) as error:
                self.say(str(error), BAD)
            else:
                self.dismiss(typed)
