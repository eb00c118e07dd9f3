"""The screen on which a person edits, accepts or rejects drafted rubrics."""

import asyncio
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, OptionList, Static, TextArea

from fire_tui.core.errors import FireError
from fire_tui.core.text import one_line, printable
from fire_tui.judging import rubric_file
from fire_tui.judging.rubric_file import Entry
from fire_tui.report.language import Translator
from fire_tui.ui.base import FireApp
from fire_tui.ui.screen import FireScreen, KeyBar, show_error
from fire_tui.ui.text_view import HEADING, Block, TextView


class RubricEditor(FireScreen[str | None]):
    ABOUT = "Saving a change makes the rubric a person's, and accepts it."
    AUTO_FOCUS = "#text"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s,f2", "save", "Save and accept", key_display="^s/F2", priority=True, id="rubric.save"),
        Binding("escape", "cancel", "Discard the edit", priority=True, id="rubric.discard"),
    ]

    def __init__(self, entry: Entry, text: str) -> None:
        super().__init__()
        self._entry, self._text = entry, printable(text)
        self._warned_of = self._text

    def compose(self) -> ComposeResult:
        yield TextView("asked")
        yield TextArea(self._text, id="text", classes="pane")
        yield KeyBar()

    def on_mount(self) -> None:
        self.query_one(TextView).show([Block(self._entry.item.question)])
        self.relabel()

    def relabel(self) -> None:
        super().relabel()
        self.query_one(TextView).border_title = self.tr("Question")
        self.query_one(TextArea).border_title = self.tr("Rubric")

    def action_save(self) -> None:
        text, before = self.query_one(TextArea).text, self._entry.history.text
        if text.strip():
            self.dismiss(before if text == printable(before) else text)
        else:
            self.notify(self.tr("A rubric cannot be empty."), severity="warning")

    def action_cancel(self) -> None:
        if (text := self.query_one(TextArea).text) in (self._text, self._warned_of):
            self.dismiss(None)
        else:
            self._warned_of = text
            self.notify(self.tr("Press Esc again to discard your changes."), severity="warning")


_MARKS = {"flagged": "!", "draft": "·", "accepted": "✓", "rejected": "✗"}  # in the order of the queue


def _status(status: str, tr: Translator) -> str:
    names = {"flagged": tr("flagged"), "draft": tr("to review"), "accepted": tr("accepted")}
    return names.get(status) or tr("rejected")


def _levels(text: str) -> list[Block]:
    return [Block(line, marks=((0, 2, "bold"),) if line[:1].isdigit() else ()) for line in text.split("\n")]


class RubricScreen(FireScreen[None]):
    ABOUT = "Flagged rubrics come first. Each action is saved at once, and another action replaces it."
    AUTO_FOCUS = "#queue"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "accept", "Accept", id="rubric.accept"),
        Binding("e", "edit", "Edit", id="rubric.edit"),
        Binding("x", "reject", "Reject", id="rubric.reject"),
        Binding("slash", "search", "Search", key_display="/", priority=True, id="rubric.search"),
        Binding("escape", "back", "Back", show=False, id="rubric.back"),
        Binding("j", "move(1)", "Next rubric", show=False, id="rubric.next"),
        Binding("k", "move(-1)", "Previous rubric", show=False, id="rubric.previous"),
    ]

    def __init__(self, path: Path, entries: dict[str, Entry]) -> None:
        super().__init__()
        self._path, self._entries = path, entries
        # Fixed while the screen is open, so that no row moves under the cursor.
        self._order = sorted(entries, key=lambda key: list(_MARKS).index(entries[key].history.status))
        self._listed = self._order
        self._queue = OptionList(id="queue", classes="pane")

    def compose(self) -> ComposeResult:
        yield Static(id="tally", classes="title-bar")
        with Horizontal(id="body"):
            yield self._queue
            with Vertical():
                yield TextView("question")
                with Horizontal(id="rubrics"):
                    yield TextView("draft")
                    yield TextView("candidates")
        yield Input(id="search")
        yield KeyBar()

    def on_mount(self) -> None:
        self._list(self._order)
        self.relabel()

    def relabel(self) -> None:
        super().relabel()
        self._queue.border_title = self.tr("Rubrics")
        self.query_one("#question").border_title = self.tr("Question")
        self.query_one("#candidates").border_title = self.tr("Candidates")
        self._show()

    @property
    def _entry(self) -> Entry | None:
        at = self._queue.highlighted
        return None if at is None else self._entries[self._listed[at]]

    def _list(self, keys: list[str]) -> None:
        self._listed = keys
        self._queue.set_options(map(self._label, keys))
        self._queue.highlighted = 0 if keys else None
        self._show()

    def _label(self, key: str) -> Text:
        entry = self._entries[key]
        return Text.assemble((_MARKS[entry.history.status], HEADING), " ", one_line(entry.item.question, 60))

    def _show(self) -> None:
        counts = Counter[str](entry.history.status for entry in self._entries.values())
        tally = "  ".join(
            f"{mark} {counts[status]:,} {_status(status, self.tr)}" for status, mark in _MARKS.items()
        )
        self.query_one("#tally", Static).update(
            Text.assemble((one_line(self._path.name, 22), HEADING), "  ", tally)
        )
        question, draft, candidates = self.query(TextView)
        if (entry := self._entry) is None:
            for view in (question, draft, candidates):
                view.show([])
            return
        item, history = entry.item, entry.history
        reference = [Block(), Block(self.tr("Reference answer"), HEADING), Block(item.reference)]
        question.show([Block(item.question), *(reference if item.reference else ())])
        question.border_subtitle = Text(one_line(item.id, 40))
        flags = [block for flag in history.flags for block in (Block(f"! {flag}", HEADING), Block())]
        draft.show([*flags, *_levels(history.text)])
        draft.border_title = f"{self.tr('Rubric')} · {_status(history.status, self.tr)}"
        shapers = {"model": self.tr("shaped by a model"), "person": self.tr("shaped by a person")}
        draft.border_subtitle = shapers.get(history.shaped_by, "")
        candidates.show(
            [
                block
                for name, text in history.candidates.items()
                for block in (Block(name, HEADING), *_levels(text), Block())
            ]
        )

    def on_option_list_option_highlighted(self) -> None:
        self._show()

    def on_option_list_option_selected(self) -> None:
        self.query_one("#draft").focus()

    def on_input_changed(self, changed: Input.Changed) -> None:
        def searched(key: str) -> str:
            return f"{key} {self._entries[key].item.question} {self._entries[key].history.text}".casefold()

        self._list([key for key in self._order if changed.value.casefold() in searched(key)])

    def on_input_submitted(self) -> None:
        self._queue.focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "search" or not isinstance(self.focused, Input)

    def action_search(self) -> None:
        search = self.query_one(Input)
        search.display = True
        self.set_focus(search)

    def action_back(self) -> None:
        if not isinstance(self.focused, TextView):
            search = self.query_one(Input)
            search.value, search.display = "", False
        self._queue.focus()

    def action_move(self, step: int) -> None:
        if self._queue.highlighted is not None:
            self._queue.highlighted = max(0, min(self._queue.highlighted + step, len(self._listed) - 1))

    async def action_accept(self) -> None:
        await self._apply(Entry.accepted)

    async def action_reject(self) -> None:
        await self._apply(Entry.rejected)

    def action_edit(self, unsaved: str = "") -> None:
        async def save(text: str | None) -> None:
            if text and not await self._apply(lambda entry: entry.edited(text)):
                self.action_edit(text)

        if entry := self._entry:
            self.app.push_screen(RubricEditor(entry, unsaved or entry.history.text), save)

    async def _apply(self, action: Callable[[Entry], Entry]) -> bool:
        if (seen := self._entry) is None:
            return True
        key = seen.item.id

        def save() -> bool:
            with rubric_file.changing(self._path) as entries:
                # Nobody accepts, or writes over, a text that they have not seen.
                unchanged = entries.setdefault(key, seen).history.text == seen.history.text
                if unchanged:
                    entries[key] = action(entries[key])
            self._entries[key] = entries[key]
            return unchanged

        try:
            saved = await asyncio.to_thread(save)
            problem = "" if saved else self.tr("The file has a newer rubric. Read it, then try again.")
        except (FireError, OSError) as error:
            problem = str(error)
        self._queue.replace_option_prompt_at_index(self._listed.index(key), self._label(key))
        if problem:
            show_error(self.app, problem)
        elif self._entry and self._entry.item.id == key:
            self.action_move(1)
        self._show()
        return not problem


class RubricApp(FireApp[None]):
    CSS_PATH = "rubrics.tcss"

    def __init__(self, path: Path, entries: dict[str, Entry]) -> None:
        super().__init__()
        self._rubrics = RubricScreen(path, entries)

    def get_default_screen(self) -> RubricScreen:
        return self._rubrics
