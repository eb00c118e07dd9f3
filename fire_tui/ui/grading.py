"""Grading by hand, one reply at a time. Nothing here names the model or shows another's grade."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Button, Input, Static

from fire_tui.core.errors import FireError, StoreError
from fire_tui.core.types import Item, Outcome, Verdict
from fire_tui.report.disagreements import is_split
from fire_tui.report.draw import palette
from fire_tui.report.transcript import is_episode, steps, tools_offered
from fire_tui.scorers.reading.reasoning import without_reasoning
from fire_tui.store.calls import ReplyKey, Saved
from fire_tui.store.create import lot
from fire_tui.store.grades import (
    Gradable,
    PersonGrade,
    gradable,
    graded_turn,
    grader_name,
    people_grades,
    reply_to_grade,
    save_grade,
)
from fire_tui.store.grading_sample import USUAL_SIZE, draw_sample, sample_sizes, sampled_keys
from fire_tui.store.reader import RunReader
from fire_tui.ui.background import StoreThread
from fire_tui.ui.base import FireApp
from fire_tui.ui.items import sections
from fire_tui.ui.items.transcript import LONG_TEXTS, Folds, blind, tools, transcript
from fire_tui.ui.screen import FireScreen, KeyBar, show_error, title_bar
from fire_tui.ui.text_view import Block, Part, TextView


class GradingQueue:
    """One grader's replies. The file is touched only from one thread, off the event loop."""

    def __init__(self, folder: Path, grader: str) -> None:
        self.grader = grader_name(grader)
        self._store = RunReader(folder)
        self.plan = self._store.plan
        self._thread = StoreThread(self._store.close)
        self.sample: dict[ReplyKey, int] = {}  # as `sampled_keys` gives it
        self.graded: set[ReplyKey] = set()  # by anyone

    async def replies(self, *, disputed_first: bool) -> tuple[list[Gradable], dict[Gradable, PersonGrade]]:
        """The replies in this grader's order, and the grades that this grader has given them."""

        def read() -> tuple[list[Gradable], dict[Gradable, PersonGrade]]:
            if self.plan.judges and not sample_sizes(self._store):
                with suppress(StoreError):  # A grade will say that the run cannot be written to.
                    draw_sample(self._store, USUAL_SIZE)
            given = people_grades(self._store)
            self.sample, self.graded = sampled_keys(self._store), {each.key for each in given}
            replies = [each._replace(grades=()) for each in sorted(gradable(self._store), key=rank)]
            own = {each.key: each for each in given if each.grader == self.grader}
            return replies, {each: own[each.key] for each in replies if each.key in own}

        def rank(each: Gradable) -> tuple[bool, bool, bool, int, int]:
            verdict = Verdict(Outcome.GRADED, None, grades=each.grades)
            disputed = disputed_first and is_split(verdict, self._store.plan)
            # Graders share the sample's work, and then come to what another has graded.
            size, own_lot = (
                self.sample.get(each.key, 0),
                lot(self.plan.seed, f"{self.grader}/{tuple(each.key)}"),
            )
            return not disputed, not size, bool(size) and each.key in self.graded, size, own_lot

        return await self._thread.run(read)

    async def read(self, each: Gradable) -> tuple[Item, Saved]:
        return await self._thread.run(lambda: reply_to_grade(self._store, each))

    def save(self, each: Gradable, grade: PersonGrade) -> "asyncio.Future[None]":
        """Queued at once, and carried out even if the screen closes."""
        return asyncio.shield(self._thread.run(lambda: save_grade(self._store, grade, each.attempt)))

    def close(self) -> None:
        self._thread.close()


_GRADES = (1, 2, 3, 4, 5, None)


class GradingScreen(FireScreen[None]):
    ABOUT = (
        "Grade the reply against its rubric: press 1 to 5, or u if it cannot be scored, then type a reason "
        "and press Enter. Each grade is saved at once. The order is shuffled, and the model's name and all "
        "other grades are hidden. Tab moves between the panes."
    )
    CSS_PATH = "grading.tcss"
    AUTO_FOCUS = "#grading-reply"
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority the focus moves before the next key is routed, so a reason typed ahead is kept.
        Binding("1", "grade(1)", "Grade", key_display="1-5", priority=True, id="grading.1"),
        *(
            Binding(str(n), f"grade({n})", f"Grade {n}", show=False, priority=True, id=f"grading.{n}")
            for n in range(2, 6)
        ),
        Binding("u", "grade(None)", "Unscorable", priority=True, id="grading.unscorable"),
        Binding("enter", "reason", "Change the reason", show=False, id="grading.reason"),
        Binding("n,right", "step(1)", "Next", id="grading.next"),
        Binding("N,left", "step(-1)", "Previous", id="grading.previous"),
        Binding("f", "ungraded", "Next ungraded", show=False, id="grading.ungraded"),
        Binding("o", "open_texts", "Long texts", id="grading.long-texts"),
        Binding("d", "disputed", "Disputed first", id="grading.disputed"),
        Binding("escape", "back", "Back", id="grading.back"),
    ]

    def __init__(self, queue: GradingQueue, *, disputed_first: bool = False) -> None:
        super().__init__()
        self._queue, self._disputed_first = queue, disputed_first
        self._replies: list[Gradable] = []
        self._given: dict[Gradable, PersonGrade] = {}
        self._at = 0
        self._shown: tuple[Item, Saved] | None = None
        self._is_loaded = False
        self._folds = Folds()
        self._title = Static(classes="title-bar")
        self._task_pane, self._reply_pane = TextView("grading-task"), TextView("grading-reply")
        self._buttons = {grade: Button(str(grade), name=str(grade), compact=True) for grade in _GRADES}
        for button in self._buttons.values():
            button.can_focus = False
        self._reason = Input(id="grading-reason", compact=True, select_on_focus=False)
        self._form = Vertical(
            Horizontal(*self._buttons.values()), self._reason, id="grading-form", classes="pane"
        )

    def compose(self) -> ComposeResult:
        yield self._title
        yield Horizontal(self._task_pane, self._reply_pane, id="grading-panes")
        yield self._form
        yield KeyBar()

    def on_mount(self) -> None:
        self.redraw()
        self.call_later(self.action_ungraded)
        self.set_interval(3, self._look_for_more)

    def on_unmount(self) -> None:
        if changed := self._with_typed_reason():
            self._queue.save(self._replies[self._at], changed)
        self._queue.close()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "open_texts":
            return bool(self._shown and is_episode(*self._shown))
        return action != "disputed" or len(self._queue.plan.judges) > 1

    def action_open_texts(self) -> None:
        self.on_text_view_fold_clicked(TextView.FoldClicked(LONG_TEXTS))

    def on_text_view_fold_clicked(self, clicked: TextView.FoldClicked) -> None:
        self._folds = self._folds.toggle(clicked.fold)
        self.redraw()

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        await self.action_grade(next(grade for grade in _GRADES if self._buttons[grade] is event.button))

    async def action_grade(self, grade: int | None) -> None:
        if self._shown and self._shown[1].reply:
            self._reason.disabled = False
            self.set_focus(self._reason)
            key = self._replies[self._at].key
            if not await self._save(PersonGrade(key, self._queue.grader, grade, self._reason.value)):
                self.set_focus(self._reply_pane)

    def action_reason(self) -> None:
        if self._own:
            self.set_focus(self._reason)

    async def on_input_submitted(self) -> None:
        await self.action_ungraded()

    async def action_back(self) -> None:
        typing = self.focused is self._reason
        if not await self._keep_reason() and typing:
            self._reason.value = self._own.reason if self._own else ""
        if typing:
            self.set_focus(self._reply_pane)
        else:
            self.dismiss()

    async def action_step(self, step: int) -> None:
        if await self._keep_reason() and 0 <= self._at + step < len(self._replies):
            await self._show(self._at + step)

    async def action_ungraded(self) -> None:
        if not await self._keep_reason():
            return
        order = [*range(self._at + 1, len(self._replies)), *range(min(self._at + 1, len(self._replies)))]
        waiting = next((at for at in order if self._replies[at] not in self._given), None)
        if waiting is None or waiting == self._at:
            await self._reload()
        else:
            await self._show(waiting)

    async def action_disputed(self) -> None:
        if await self._keep_reason():
            self._disputed_first = not self._disputed_first
            await self._reload(reorder=True)

    @property
    def _own(self) -> PersonGrade | None:
        return self._given.get(self._replies[self._at]) if self._replies else None

    async def _look_for_more(self) -> None:
        if self.is_active and not self._replies:
            await self._reload()

    async def _reload(self, *, reorder: bool = False) -> None:
        """Replies that are new go to the end, so that going back retraces the grader's steps."""
        try:
            replies, self._given = await self._queue.replies(disputed_first=self._disputed_first)
        except FireError as error:
            show_error(self.app, error)
            return
        places = {} if reorder else {each: at for at, each in enumerate(self._replies)}
        self._replies, self._is_loaded = sorted(replies, key=lambda each: places.get(each, len(places))), True
        ungraded = (at for at, each in enumerate(self._replies) if each not in self._given)
        await self._show(next(ungraded, max(min(self._at, len(replies) - 1), 0)))

    async def _show(self, at: int) -> None:
        self._at, self._shown, self._folds = at, None, self._folds.for_another_item()
        self._reason.value = self._own.reason if self._own else ""
        self._reason.cursor_position = len(self._reason.value)
        self.set_focus(self._reply_pane)
        try:
            self._shown = await self._queue.read(self._replies[at]) if self._replies else None
        except FireError as error:
            show_error(self.app, error)
        self.redraw(keep_place=False)
        self.refresh_bindings()

    def _with_typed_reason(self) -> PersonGrade | None:
        own, typed = self._own, self._reason.value
        return own._replace(reason=typed) if own and own.reason != typed else None

    async def _keep_reason(self) -> bool:
        changed = self._with_typed_reason()
        return changed is None or await self._save(changed)

    async def _save(self, grade: PersonGrade) -> bool:
        each = self._replies[self._at]
        try:
            await self._queue.save(each, grade)
        except FireError as error:
            show_error(self.app, error)
            return False
        self._given[each] = grade
        self._queue.graded.add(each.key)
        self.redraw()
        return True

    def redraw(self, *, keep_place: bool = True) -> None:
        own, done, count = self._own, len(self._given), len(self._replies)
        parts = [self.tr("{done} of {count} graded", done=f"{done:,}", count=f"{count:,}")]
        if sample := self._queue.sample:
            graded = len(sample.keys() & self._queue.graded)
            parts.append(self.tr("random sample {done:,}/{count:,}", done=graded, count=len(sample)))
        if count and done == count:
            parts.append(self.tr("all done"))
        if self._disputed_first:
            parts.append(self.tr("Disputed first"))
        self._title.update(title_bar(self.tr("Grading as {name}", name=self._queue.grader), *parts))
        self._task_pane.border_title = Text(self.tr("Question"))
        self._reply_pane.border_title = Text(
            self.tr("Reply") + (f" {self._at + 1:,}/{count:,}" if count else "")
        )
        self._task_pane.show(self._task_blocks(*self._shown) if self._shown else [], keep_place=keep_place)
        self._reply_pane.show(self._reply(), keep_place=keep_place)
        self._form.border_title = Text(self.tr("Your grade"))
        self._form.border_subtitle = Text(self.tr("grade saved") if own else "")
        for grade, button in self._buttons.items():
            chosen = own is not None and own.grade == grade
            button.label = f"{'●' if chosen else '○'} {grade or self.tr('Unscorable')}"
            button.set_class(chosen, "chosen")
        self._reason.disabled = own is None
        self._reason.placeholder = (
            self.tr("Why, in one line. Enter goes on.")
            if own
            else self.tr("Press 1 (worst) to 5 (best), or u.")
        )

    def _reply(self) -> Sequence[Part]:
        if self._shown is None:
            words = (
                self.tr("No reply to an item with a rubric yet.")
                if self._is_loaded
                else self.tr("Reading the run…")
            )
            return [Block(words, palette.MUTED)]
        item, saved = self._shown
        if (reply := saved.reply) is None:
            return [Block(self.tr("This reply has been withdrawn, to be asked for again."), palette.WARNING)]
        if is_episode(item, saved):
            graded = [step for step in steps(item, saved) if step.turn <= graded_turn(item)]
            return transcript(item, blind(graded), self.tr, self._folds)
        # The judge sees no reasoning either, and its style would tell which model it is.
        text = without_reasoning(reply).text
        blocks = [Block(text) if text else Block(self.tr("(empty)"), palette.MUTED)]
        if reply.finish == "length":
            blocks += [Block(), Block(self.tr("The token limit cut this reply short."), palette.WARNING)]
        return [*blocks, *sections.sources(reply, self.tr)]

    def _task_blocks(self, item: Item, saved: Saved) -> list[Block]:
        graded = item.turns[graded_turn(item)] if item.turns else item
        # An episode's prompt is in its transcript.
        asked = (
            (Block(graded.question), Block()) if is_episode(item, saved) else sections.prompt(item, self.tr)
        )
        return [
            *asked,
            *sections.gold(graded, self.tr),
            *tools(tools_offered(item, self._queue.plan), self.tr),
        ]


class GradingApp(FireApp[None]):
    def __init__(self, queue: GradingQueue, *, disputed_first: bool = False) -> None:
        super().__init__()
        self._queue, self._disputed_first = queue, disputed_first

    def on_mount(self) -> None:
        self.push_screen(
            GradingScreen(self._queue, disputed_first=self._disputed_first), lambda _: self.exit()
        )
