"""The launcher. It runs nothing itself: it ends with the arguments of a `fire-tui` command."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, TypeVar

from msgspec.structs import replace
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.events import DescendantFocus
from textual.widgets import Button, Input, Label, OptionList, Static

from fire_tui.core.plan import LOCAL
from fire_tui.core.text import one_line, printable
from fire_tui.core.types import Language
from fire_tui.report.language import Translator
from fire_tui.runner.options import given
from fire_tui.runner.preflight import Available, Choices, ChosenModel, Finding, Preflight, Preset, find_offers
from fire_tui.ui.base import FireApp
from fire_tui.ui.launcher.dialogs import FileDialog, JudgeDialog, ModelDialog, ReuseDialog
from fire_tui.ui.launcher.lists import (
    BAD,
    MARKS,
    MUTED,
    RowList,
    SearchList,
    checklist,
    chosen_value,
    model_rows,
    row,
    sentence,
    suite_rows,
)
from fire_tui.ui.launcher.past_runs import PastRuns, reusable_rows
from fire_tui.ui.launcher.price import PricePane
from fire_tui.ui.screen import FireScreen, KeyBar

Value = TypeVar("Value")

_WIDE = 120  # from here on, a suite's row has room to say what it is
_FORM_ACTIONS = (
    *("start", "choose_models", "enter_limit", "add_file", "choose_judge", "copy"),
    *("toggle_saving", "choose_reuse"),
)


@dataclass
class FormState:
    """All that the user has entered. It outlives the screen, so a refused command loses none of it."""

    choices: Choices
    language: Language
    theme: str
    picks: list[ChosenModel] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    models_touched: bool = False
    suites_touched: bool = False
    error: str = ""  # why the last command was refused


class LauncherForm(FireScreen[None]):
    ABOUT = (
        "Choose models and suites with Space or a click; Tab moves between the panes. Start runs the "
        "command shown. Keys are read from the environment, so set them before you open fire-tui."
    )
    AUTO_FOCUS = "#start"
    VERTICAL_BREAKPOINTS = [(0, "short"), (36, "tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "start", "Start", id="launcher.start"),
        Binding("m", "choose_models", "Models", show=False, id="launcher.models"),
        Binding("f", "add_file", "Your file", show=False, id="launcher.file"),
        Binding("J", "choose_judge", "Judge", id="launcher.judge"),
        Binding("n", "enter_limit", "Sample", id="launcher.sample"),
        Binding("B", "toggle_saving('batch')", "Batch", show=False, id="launcher.batch"),
        Binding("D", "toggle_saving('until_decided')", "Until decided", show=False, id="launcher.decided"),
        Binding("R", "choose_reuse", "Reuse", show=False, id="launcher.reuse"),
        Binding("c", "copy", "Copy", id="launcher.copy"),
        Binding("r", "past_runs", "Past runs", id="launcher.past"),
        Binding("f5", "look_again", "Check again", show=False, id="launcher.again"),
        Binding("escape", "back", "Back", show=False, id="launcher.form"),
        Binding("right,down,j", "app.focus_next", "Next pane", show=False, id="launcher.next"),
        Binding("left,up,k", "app.focus_previous", "Previous pane", show=False, id="launcher.previous"),
    ]

    def __init__(self, state: FormState, offers: Available, command_line: Callable[..., str]) -> None:
        super().__init__()
        self.state, self._offers, self._command_line = state, offers, command_line
        self._preflight = Preflight()
        self._checking = asyncio.Lock()
        self.findings: list[Finding] | None = None  # None while the present choices are being checked

    def compose(self) -> ComposeResult:
        yield Static(id="heading")
        with Vertical(id="form"):
            with Horizontal(id="lists"):
                yield SearchList(id="models", classes="pane")
                yield RowList(id="suites", classes="pane")
            with Horizontal(classes="extras"):
                yield Label(id="judge-label")
                yield Button(id="judge", compact=True, action="screen.choose_judge")
                yield Label(id="limit-label")
                limit = str(self.state.choices.limit or "")
                yield Input(limit, id="limit", restrict=r"([1-9][0-9]{0,8})?", compact=True)
            with Horizontal(id="savings", classes="extras"):
                for name in ("batch", "until_decided"):
                    yield Button(id=name, compact=True, action=f"screen.toggle_saving('{name}')")
                yield Button(id="reuse", compact=True, action="screen.choose_reuse")
            yield PricePane()
            with VerticalScroll(id="checks", classes="pane"):
                yield Static(id="findings")
            with Horizontal(id="launch", classes="pane"):
                yield Static(id="command")
                yield Button(id="start", compact=True, action="screen.start")
        yield PastRuns()
        yield KeyBar()

    def on_mount(self) -> None:
        self.relabel()
        self._recheck()
        self.query_one(PastRuns).load()

    def relabel(self) -> None:
        super().relabel()
        for name, title in (
            ("models", self.tr("Models")),
            ("suites", self.tr("Suites")),
            ("launch", self.tr("Command")),
        ):
            self.query_one(f"#{name}").border_title = title
        self.query_one("#judge-label", Label).update(self.tr("Judge"))
        self.query_one("#limit-label", Label).update(self.tr("Items from each suite"))
        self.query_one("#limit", Input).placeholder = str(self._offers.config.run.limit or self.tr("all"))
        self.query_one("#start", Button).label = f"▶ {self.tr('Start')}"
        self.query_one(PastRuns).relabel()
        self.query_one(PricePane).relabel()
        self._show_choices()
        self._show_findings()
        self._show_heading()

    def on_resize(self) -> None:
        self._show_choices()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # Among the past runs the form may be hidden, and nothing unseen must start.
        return not (isinstance(self.focused, PastRuns) and action in _FORM_ACTIONS)

    @on(OptionList.OptionHighlighted)
    @on(DescendantFocus)
    def _show_heading(self) -> None:
        pane, about = self.focused, ""
        if isinstance(pane, RowList) and pane.highlighted is not None:
            about = pane.rows[pane.highlighted].about
        brand = (" fire-tui ", "bold #11141b on $accent")
        text = one_line(about) or self.tr("How good is a model at finance?")
        self.query_one("#heading", Static).update(
            Content.assemble(brand, "  ", (text, "" if about else MUTED))
        )

    def messages(self) -> list[str]:
        findings = (sentence(each, self.tr) for each in self.findings or ())
        return [self.state.error, *findings, self.command, *self.query_one(PricePane).notes()]

    @property
    def command(self) -> str:
        return printable(self._command_line(*self.state.choices.arguments()))

    @property
    def _picks(self) -> list[ChosenModel]:
        return list(dict.fromkeys([*self._offers.models, *self._offers.remembered, *self.state.picks]))

    def _show_choices(self) -> None:
        choices, wide = self.state.choices, self.app.size.width >= _WIDE
        self.query_one(SearchList).offer(
            model_rows(self._offers, self._picks, choices.models, self.tr),
            self.tr("{count} chosen", count=len(choices.models)),
        )
        suites = self.query_one("#suites", RowList)
        suites.show(suite_rows(self._offers, self.state.files, choices.suites, self.tr, wide=wide))
        suites.border_subtitle = self.tr("{count} chosen", count=len(choices.suites))
        judge = choices.judges[0].name if choices.judges else self._no_judge
        self.query_one("#judge", Button).label = Content(f"{one_line(judge, 60)} ▾")
        reused = ", ".join(Path(run).name for run in choices.reuse)
        for name, key, words, is_on in (
            ("batch", "B", self.tr("Batch"), self._is_on("batch")),
            ("until_decided", "D", self.tr("Until decided"), self._is_on("until_decided")),
            ("reuse", "R", f"{self.tr('Reuse')} {one_line(reused)}".strip(), bool(reused)),
        ):
            label = Content.assemble((f"{key} ", "bold $text-accent"), MARKS[is_on], words)
            self.query_one(f"#{name}", Button).label = label
        self.query_one("#command", Static).update(Content(self.command))

    def _is_on(self, option: str) -> bool:
        return bool(given([option], self._offers.config.run, self.state.choices).get(option))

    @property
    def _no_judge(self) -> str:
        usual = ", ".join(self._offers.config.run.judge)
        return self.tr("{name}, if needed", name=usual) if usual else self.tr("none")

    def _show_findings(self) -> None:
        pane = self.query_one("#checks")
        if self.findings is None:
            pane.border_title = self.tr("Checking…")
            return
        blocked = any(finding.blocks for finding in self.findings)
        pane.border_title = self.tr("Not ready") if blocked else self.tr("Ready: press s to start")
        self.set_class(blocked, "blocked")
        text = checklist(self.findings, self.tr)
        if self.state.error:
            pane.border_title = self.tr("The command was refused")
            text = Content.assemble((f"✗ {one_line(self.state.error, 1000)}\n", BAD), text)
        self.query_one("#findings", Static).update(text)

    def _change(self, **changes: object) -> None:
        choices = replace(self.state.choices, **changes)
        if choices != self.state.choices:
            self.state.choices, self.state.error = choices, ""
            self._show_choices()
            self.query_one(PricePane).forget()
            self._recheck()

    def _recheck(self, *, then_start: bool = False) -> None:
        self.findings = None
        self._show_findings()
        self._check(self.state.choices, then_start)

    @work(group="preflight")
    async def _check(self, choices: Choices, then_start: bool) -> None:
        # One at a time, since a thread that is reading a large file cannot be cancelled.
        async with self._checking:
            if choices is not self.state.choices:
                return
            findings = await asyncio.to_thread(self._preflight.check, choices)
        if choices is not self.state.choices:
            return
        self.findings = findings
        self._show_findings()
        if then_start and findings[0].blocks:
            self.notify(
                sentence(findings[0], self.tr), title=self.tr("Not ready"), severity="warning", markup=False
            )
        elif then_start:
            self.app.exit(choices.arguments())
            return
        self.query_one(PricePane).work_out(choices, findings)

    @on(OptionList.OptionSelected, "#models")
    @work
    async def _model_selected(self, event: OptionList.OptionSelected) -> None:
        value = chosen_value(event)
        self.query_one(SearchList).stop_finding()
        if (pick := await self._as_pick(value)) is None:
            return
        models = self.state.choices.models
        # The embedded model was only a suggestion, so the user's first own choice takes its place.
        if not self.state.models_touched and models == (ChosenModel(LOCAL),) and pick not in models:
            models = ()
        self.state.models_touched = True
        if isinstance(value, Preset):
            models = tuple(each for each in models if each.name != pick.name)
        self._change(models=_toggled(models, pick))

    async def _as_pick(self, value: object) -> ChosenModel | None:
        if not isinstance(value, Preset):
            return value if isinstance(value, ChosenModel) else None
        known = (*reversed(self.state.picks), *self._offers.remembered)
        earlier = (each.url for each in known if each.name.startswith(f"{value.name}/"))
        pick = await self.app.push_screen_wait(ModelDialog(value, self._offers.config, next(earlier, "")))
        if pick:
            self.state.picks.append(pick)
        return pick

    @on(OptionList.OptionSelected, "#suites")
    def _suite_selected(self, event: OptionList.OptionSelected) -> None:
        if isinstance(name := chosen_value(event), str):
            self._change(suites=_toggled(self._suites_beside(name), name))
        else:
            self.action_add_file()

    def _suites_beside(self, name: str) -> tuple[str, ...]:
        """`starter` was only a suggestion too."""
        suites, was_touched = self.state.choices.suites, self.state.suites_touched
        self.state.suites_touched = True
        return suites if was_touched or name in suites else ()

    @on(Input.Changed, "#limit")
    def _limit_changed(self, event: Input.Changed) -> None:
        self._change(limit=int(event.value or 0) or None)

    @on(Input.Submitted, "#limit")
    def action_back(self) -> None:
        self.remove_class("past")
        self.query_one("#start").focus()

    @work
    async def action_add_file(self) -> None:
        if typed := await self.app.push_screen_wait(FileDialog()):
            if typed not in [each.value for each in self.query_one("#suites", RowList).rows]:
                self.state.files.append(typed)
            self._change(suites=tuple(dict.fromkeys((*self._suites_beside(typed), typed))))

    @work
    async def action_choose_judge(self) -> None:
        judges = self.state.choices.judges
        rows = [
            row(None, not judges, self._no_judge),
            *model_rows(self._offers, self._picks, judges, self.tr),
        ]
        chosen = await self.app.push_screen_wait(JudgeDialog(self.tr("Judge"), rows))
        if chosen and chosen.value is None:
            self._change(judges=())
        elif chosen and (pick := await self._as_pick(chosen.value)):
            self._change(judges=(pick,))

    def action_toggle_saving(self, option: str) -> None:
        # The command says only what fire.toml does not.
        wanted = not self._is_on(option)
        self._change(**{option: None if wanted == bool(getattr(self._offers.config.run, option)) else wanted})

    @work
    async def action_choose_reuse(self) -> None:
        runs = self.state.choices.reuse
        rows = reusable_rows(self.query_one(PastRuns).runs, runs, self.tr)
        if chosen := await self.app.push_screen_wait(ReuseDialog(self.tr("Reuse"), rows)):
            self._change(reuse=_toggled(runs, chosen.value) if chosen.value else ())

    def action_choose_models(self) -> None:
        self.query_one("#models").focus()

    def action_enter_limit(self) -> None:
        self.query_one("#limit").focus()

    def action_start(self) -> None:
        # Checked anew: a file may have been mended since.
        self._recheck(then_start=True)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.command)
        self.notify(self.tr("Copied the command."), timeout=2)

    def action_past_runs(self) -> None:
        if self.query_one(PastRuns).has_focus:
            self.action_back()
        else:
            self.add_class("past")
            self.query_one(PastRuns).focus()

    async def action_look_again(self) -> None:
        self._offers = await asyncio.to_thread(find_offers)
        self.state.error = ""
        self.query_one(PricePane).forget()
        self.on_mount()


def _toggled(values: tuple[Value, ...], value: Value) -> tuple[Value, ...]:
    return tuple(each for each in values if each != value) if value in values else (*values, value)


class Launcher(FireApp[list[str]]):
    CSS_PATH = "launcher.tcss"

    def __init__(self, command_line: Callable[..., str], state: FormState | None = None) -> None:
        super().__init__()
        offers = find_offers()
        self.state = state or FormState(offers.usual_choices(), self.tr.language, self.theme)
        self.theme = self.state.theme
        self.tr = Translator(self.state.language)
        self.form = LauncherForm(self.state, offers, command_line)

    def get_default_screen(self) -> LauncherForm:
        return self.form

    def action_toggle_theme(self) -> None:
        super().action_toggle_theme()
        self.state.theme = self.theme

    def action_toggle_language(self) -> None:
        super().action_toggle_language()
        self.state.language = self.tr.language
