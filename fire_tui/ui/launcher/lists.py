"""The lists of models and suites, and the checklist of what the chosen ones still lack."""

from collections.abc import Collection, Iterable, Sequence
from typing import ClassVar, NamedTuple

from msgspec.structs import replace
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.events import Key
from textual.widgets import OptionList

from fire_tui.core.plan import LOCAL
from fire_tui.core.taxonomy import GROUPS
from fire_tui.core.text import one_line
from fire_tui.report.language import Translator
from fire_tui.runner.preflight import Available, ChosenModel, Finding, Preset
from fire_tui.suites.builtin import Listed
from fire_tui.ui.screen import Translated

GOOD, WARNING, BAD, MUTED = "$text-success", "$text-warning", "$text-error", "$foreground 60%"
MARKS = {True: ("[x] ", "bold $text-accent"), False: ("[ ] ", MUTED), None: (" +  ", "$text-accent")}


class Row(NamedTuple):
    value: object
    text: Content
    about: str = ""


class RowList(OptionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "cursor_down", "Down", show=False, id="launcher.down"),
        Binding("k", "cursor_up", "Up", show=False, id="launcher.up"),
        Binding("space", "select", "Choose", show=False, id="launcher.choose"),
    ]
    rows: tuple[Row, ...] = ()

    def show(self, rows: Iterable[Row]) -> None:
        """The cursor stays where it is."""
        before, self.rows = self.rows, tuple(rows)
        if len(before) == len(self.rows):
            for index, row in enumerate(self.rows):
                self.replace_option_prompt_at_index(index, row.text)
            return
        at = self.highlighted or 0
        self.set_options(row.text for row in self.rows)
        self.highlighted = min(at, len(self.rows) - 1) if self.rows else None


class SearchList(Translated, RowList):
    """Typing narrows it. That begins with `/`, or with any letter that has no other use."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("slash", "find", "Find", show=False, id="launcher.find")]
    _all: tuple[Row, ...] = ()
    _typed: str | None = None
    _note = ""

    def offer(self, rows: Iterable[Row], note: str = "") -> None:
        self._all, self._note = tuple(rows), note
        typed = (self._typed or "").casefold()
        self.show(row for row in self._all if typed in row.text.plain.casefold())
        hint = " · ".join(filter(None, (self.tr("/ finds"), note)))
        self.border_subtitle = Content(hint if self._typed is None else f"/{self._typed}▏")

    def action_find(self) -> None:
        self._type("")

    def on_key(self, key: Key) -> None:
        typed = self._typed
        if typed is None:
            # Its own binding would come too late for letters that are typed ahead.
            if key.key == "slash":
                self._type("")
            elif key.is_printable and key.key not in self.screen.active_bindings:
                self._type(key.character)
            else:
                return
        elif key.key == "escape" or (key.key == "backspace" and not typed):
            self._type(None)
        elif key.key == "backspace":
            self._type(typed[:-1])
        elif key.is_printable and key.key != "space":
            self._type(f"{typed}{key.character}")
        else:
            return
        key.stop()
        key.prevent_default()

    def stop_finding(self) -> None:
        """The cursor stays on its row."""
        if self._typed is not None:
            row = None if self.highlighted is None else self.rows[self.highlighted]
            self._type(None)
            self.highlighted = self.rows.index(row) if row in self.rows else 0

    def on_blur(self) -> None:
        self.stop_finding()

    def _type(self, typed: str | None) -> None:
        self._typed = typed
        self.offer(self._all, self._note)
        self.highlighted = 0 if self.rows else None


def chosen_value(event: OptionList.OptionSelected) -> object:
    assert isinstance(event.option_list, RowList)
    return event.option_list.rows[event.option_index].value


def row(value: object, chosen: bool | None, name: str, *notes: tuple[str, str]) -> Row:
    """With `chosen` None, the row opens a dialog."""
    label = Content.styled(one_line(name), "bold" if chosen else "")
    label = label.pad_right(max(12 - label.cell_length, 0))
    rest = ((f" {one_line(text)}", style) for text, style in notes if text)
    return Row(value, Content.assemble(MARKS[chosen], label, *rest))


def model_rows(
    offers: Available, picks: Iterable[ChosenModel], chosen: Collection[ChosenModel], tr: Translator
) -> list[Row]:
    rows = [row(pick, pick in chosen, pick.name, *_model_notes(pick, offers, tr)) for pick in picks]
    own = next(preset for preset in offers.presets if preset.name == "vllm")
    rows.append(row(own, None, tr("Your server"), (tr("by its URL"), MUTED)))
    return rows + [row(each, None, each.name, _preset_note(each, tr)) for each in offers.presets]


def _model_notes(pick: ChosenModel, offers: Available, tr: Translator) -> list[tuple[str, str]]:
    alias = offers.config.models.get(pick.name)
    about = tr("embedded, no key") if pick.name == LOCAL else alias.model if alias else pick.url
    lacking = tr("needs an extra") if pick.name == LOCAL else tr("not ready")
    return [("" if offers.models.get(pick, True) else f"✗ {lacking}", WARNING), (about, MUTED)]


def _preset_note(preset: Preset, tr: Translator) -> tuple[str, str]:
    if preset.self_hosted:
        return preset.url.partition("://")[2], MUTED
    return (f"✓ {tr('ready')}", GOOD) if preset.ready else (f"✗ {preset.key_env}", MUTED)


def suite_rows(
    offers: Available, files: Iterable[str], chosen: Collection[str], tr: Translator, *, wide: bool
) -> list[Row]:
    def described(value: str | None, name: str, about: str, *notes: tuple[str, str]) -> Row:
        mark = value in chosen if value else None
        if wide:
            notes = (*notes, (about and f"· {about}", MUTED))
        return row(value, mark, name, *notes)._replace(about=about)

    rows = [described(name, name, "") for name in files]
    rows += [
        described(each.name, each.name, tr(each.about), *_suite_notes(each, tr)) for each in offers.suites
    ]
    for name, group in GROUPS.items():
        rows.append(described(name, name, " + ".join(group.members), (tr("group"), MUTED)))
    return [*rows, described(None, tr("Your file"), "JSONL, CSV, XLSX, TOML")]


def _suite_notes(suite: Listed, tr: Translator) -> list[tuple[str, str]]:
    data = {
        "here": (f"✓ {tr('ready')}", GOOD),
        "to download": (f"↓ {tr('download')}", MUTED),
        "bring your own": (f"✗ {tr('your copy')}", WARNING),
        "unknown": ("", MUTED),
    }[suite.data]
    return [data, (tr("judge") if suite.judge == "yes" else "", WARNING)]


def checklist(findings: Sequence[Finding], tr: Translator) -> Content:
    """Downloads share a line, and so do the models at one address."""
    alike: dict[object, list[Finding]] = {}
    for each in findings:
        alike.setdefault((each.kind, each.place) if each.kind in ("download", "at") else each, []).append(
            each
        )
    shown = [replace(some[0], subject=", ".join(each.subject for each in some)) for some in alike.values()]
    return Content("\n").join(_line(each, tr) for each in shown)


def _line(finding: Finding, tr: Translator) -> Content:
    mark = ("✓ ", GOOD) if finding.kind in ("at", "embedded") else ("! ", WARNING)
    return Content.assemble(("✗ ", BAD) if finding.blocks else mark, sentence(finding, tr))


def sentence(finding: Finding, tr: Translator) -> str:
    name = one_line(finding.subject, 1000)
    gated = tr(" For gpqa-diamond, accept its terms and set HF_TOKEN.") if "gpqa-diamond" in name else ""
    return {
        "error": name,
        "no model": tr("Choose a model."),
        "no suite": tr("Choose a suite."),
        "no judge": tr("{name} needs a judge. Press J to choose one.", name=name),
        "one url": tr("One command takes one server's address. Give each model its url in fire.toml."),
        "private": tr("{name} is not published. Press f and give your copy as {name}=FILE.", name=name),
        "download": tr("Will be downloaded at the start: {name}.", name=name) + gated,
        "by rule": tr("{name} will be scored by rule. Its publisher uses a judge: press J.", name=name),
        "embedded": tr("{name} runs on this machine, and is downloaded if it is not here.", name=name),
        "at": tr("{name} will be asked at {place}", name=name, place=one_line(finding.place)),
    }[finding.kind]
