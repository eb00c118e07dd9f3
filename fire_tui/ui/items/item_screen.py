"""One item in full."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from fire_tui.core.errors import FireError
from fire_tui.core.text import one_line
from fire_tui.core.types import Item, Place
from fire_tui.report.draw import palette
from fire_tui.report.transcript import is_episode, tools_offered
from fire_tui.report.wording import spot_name
from fire_tui.store.calls import ReplyKey
from fire_tui.store.search import DOUBTFUL
from fire_tui.ui.items import sections
from fire_tui.ui.items.rows import ItemList
from fire_tui.ui.items.source import ItemRecord, ItemSource, ModelReplies
from fire_tui.ui.items.transcript import LONG_TEXTS, Folds, exchange, tools
from fire_tui.ui.screen import FireScreen, KeyBar, title_bar
from fire_tui.ui.text_view import Block, Part, TextView

_TWO_PANES_FROM, _THREE_PANES_FROM = 100, 160


def first_repeat(record: ItemRecord, chosen: str) -> int:
    """The repeat that put the item under a filter."""
    for each in record.ours.repeats:
        if each.verdict and (each.verdict.doubt if chosen == DOUBTFUL else each.verdict.outcome == chosen):
            return each.repeat
    return 0


class ItemScreen(FireScreen[None]):
    ABOUT = (
        "One item: the prompt as it was sent, the reply with the answer that was read marked in it, and why "
        "it got its score. A conversation or an agent's episode shows its whole transcript: → is a call to a "
        "tool, and ← its result. A click on ▸ opens a long text. Tab moves between the panes."
    )
    CSS_PATH = "items.tcss"
    AUTO_FOCUS = "#item-reply"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n,right", "step(1)", "Next item", id="item.next"),
        Binding("N,left", "step(-1)", "Previous item", show=False, id="item.previous"),
        Binding("r", "fold", "Reasoning", id="item.reasoning"),
        Binding("o", "open_texts", "Long texts", id="item.long-texts"),
        Binding("e", "repeat", "Next repeat", id="item.repeat"),
        Binding("v", "review", "Review", id="item.review"),
        Binding("c", "copy_reply", "Copy reply", id="item.copy-reply"),
        Binding("C", "copy_prompt", "Copy prompt", show=False, id="item.copy-prompt"),
        Binding("escape", "dismiss", "Back", id="item.back"),
    ]

    def __init__(self, source: ItemSource, rows: ItemList, chosen: str) -> None:
        super().__init__()
        self._source, self._rows, self._filter = source, rows, chosen
        self._record: ItemRecord | None = None
        self._repeat = self._drawn_for = 0
        self._folds = Folds()
        self._title = Static(classes="title-bar")
        self._panes = [TextView(f"item-{name}") for name in ("question", "reply", "others")]

    def compose(self) -> ComposeResult:
        yield from (self._title, Horizontal(*self._panes), KeyBar())

    def on_mount(self) -> None:
        self._read(anew=True)
        self.set_interval(1, self.follow)

    def on_resize(self) -> None:
        if self.app.size.width != self._drawn_for:
            self.redraw()

    def follow(self) -> None:
        if self.is_active:
            self._read(anew=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "open_texts":
            return self.has_class("episode")
        return action != "repeat" or self._source.search.ours.repeats > 1

    def action_step(self, step: int) -> None:
        if 0 <= self._rows.cursor + step < len(self._rows.keys):
            self._rows.action_move(step)
            self._read(anew=True)

    def action_fold(self) -> None:
        self._toggle(sections.REASONING)

    def action_open_texts(self) -> None:
        self._toggle(LONG_TEXTS)

    def on_text_view_fold_clicked(self, clicked: TextView.FoldClicked) -> None:
        self._toggle(clicked.fold)

    def _toggle(self, fold: str) -> None:
        self._folds = self._folds.toggle(fold)
        self.redraw()

    def action_repeat(self) -> None:
        self._repeat = (self._repeat + 1) % self._source.search.ours.repeats
        self.redraw()

    def action_review(self) -> None:
        from fire_tui.ui.review.screen import open_review

        if (key := self._rows.key) is not None:
            open_review(
                self.app, self._source.readers[0].folder, ReplyKey(key, self._source.model, self._repeat)
            )

    def action_copy_reply(self) -> None:
        if self._record and (reply := self._record.ours.repeats[self._repeat].reply):
            self._copy(reply.text)
        else:
            self.notify(self.tr("No reply yet."))

    def action_copy_prompt(self) -> None:
        if self._record:
            self._copy(sections.prompt_text(self._record.ours.items[self._repeat]))

    def _copy(self, text: str) -> None:
        self.app.copy_to_clipboard(text)
        self.notify(self.tr("Sent {count} characters to the terminal's clipboard.", count=f"{len(text):,}"))

    def _read(self, *, anew: bool) -> None:
        if (key := self._rows.key) is None:
            return
        try:
            record = self._source.record(key)
        except FireError as error:
            self._record = None
            for pane in self._panes:
                pane.show([Block(str(error), palette.BAD)])
            return
        if anew:
            self._repeat, self._folds = first_repeat(record, self._filter), self._folds.for_another_item()
        if anew or record is not self._record:
            self._record = record
            self.redraw(keep_place=not anew)
            self.refresh_bindings()

    def _other_model(self, read: Callable[[], ModelReplies], ours: Item) -> list[Part]:
        try:
            other = read()
        except FireError as error:
            return [Block(str(error), palette.BAD)]
        plan, repeat = self._source.readers[0].plan, min(self._repeat, len(other.repeats) - 1)
        saved, item = other.repeats[repeat], other.items[repeat]
        return [
            *sections.verdict(saved, self.tr, other.name, plan if other.name in plan.subjects else None),
            *sections.prompt_difference(item, ours, self.tr),
            *exchange(item, saved, self.tr, self._folds),
        ]

    def redraw(self, *, keep_place: bool = True) -> None:
        if self._record is None:
            return
        ours, other_models = self._record
        item = ours.items[self._repeat]
        saved, folds, width = ours.repeats[self._repeat], self._folds, self.app.size.width
        episode, plan = is_episode(item, saved), self._source.readers[0].plan
        reply: list[Part] = [
            *exchange(item, saved, self.tr, folds),
            *sections.judging(saved, self.tr, unfolded=folds.is_open(sections.REASONING)),
            *(() if episode else sections.attempts(saved, self.tr)),
            *sections.repeats(ours.repeats, self._repeat, self.tr),
        ]
        others: list[Part] = [partial(self._other_model, read, item) for read in other_models]
        offered: list[Part] = list(tools(tools_offered(item, plan), self.tr))
        # A transcript holds the prompt, so there may be nothing left to put beside it.
        gold: list[Part] = list(sections.gold(item, self.tr))
        question = (gold if episode else sections.with_question(item, [], self.tr)) + offered
        if width < (_THREE_PANES_FROM if others else _TWO_PANES_FROM):
            reply = gold + reply if episode else sections.with_question(item, reply, self.tr)
            question, reply = [], reply + offered
        if width < _TWO_PANES_FROM:
            others, reply = [], reply + others
        self._drawn_for = width
        self.set_class(episode, "episode")
        contents = (question, [*sections.verdict(saved, self.tr, plan=plan), *reply], others)
        titles = (self.tr("Task") if episode else self.tr("Question"), ours.name, self.tr("Other models"))
        for pane, blocks, name in zip(self._panes, contents, titles, strict=True):
            pane.display, pane.border_title = bool(blocks), Text(one_line(name))
            pane.show(blocks, keep_place=keep_place)
        place = f"{self._rows.cursor + 1:,}/{len(self._rows.keys):,}"
        spots = Place(exam=item.place.exam), replace(item.place, exam="")
        names = (spot_name(spot, self.tr) for spot in spots if spot != Place())
        self._title.update(title_bar(item.id, place, *names))
