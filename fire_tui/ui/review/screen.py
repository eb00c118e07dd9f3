"""The queue for review, with the item under the cursor and its replies."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from fire_tui.core.errors import FireError
from fire_tui.core.text import one_line
from fire_tui.core.types import labelled_options
from fire_tui.report import wording
from fire_tui.report.draw import palette
from fire_tui.report.review import ReviewEntry, change_in_words, entry_in_words
from fire_tui.report.suspects import Suspect, place_in_words
from fire_tui.report.transcript import is_episode
from fire_tui.scorers.verdicts import has_gold
from fire_tui.store.calls import ReplyKey, Saved
from fire_tui.store.grades import default_grader
from fire_tui.ui.base import FireApp
from fire_tui.ui.items import sections
from fire_tui.ui.items.rows import ItemList
from fire_tui.ui.items.transcript import Folds, exchange
from fire_tui.ui.review.forms import Forms, ReviewForm
from fire_tui.ui.review.source import ReviewSource, ReviewState, UnderReview
from fire_tui.ui.screen import FireScreen, KeyBar, show_error, title_bar
from fire_tui.ui.text_view import HEADING, Block, Part, TextView

_TWO_PANES_FROM = 100


class ReviewScreen(FireScreen[None]):
    ABOUT = (
        "Suspect golds come first, then judges' disputes and doubtful verdicts. Each entry is saved at once "
        "with your name, the time and your reason, and the scores follow with no new call. Undoing an entry "
        "adds another, so nothing is overwritten. Tab moves between the panes."
    )
    AUTO_FOCUS = "ItemList"
    DEFAULT_CSS = """
    ReviewScreen { overflow: hidden hidden; }
    ReviewScreen ItemList { height: 25%; min-height: 6; overflow: hidden auto; padding: 0; }
    ReviewScreen ItemList > .rows--cursor { background: $accent 25%; }
    ReviewScreen Horizontal { height: 1fr; }
    ReviewScreen #review-score { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("g", "gold", "New gold", priority=True, id="review.gold"),
        Binding("x", "exclude", "Exclude", priority=True, id="review.exclude"),
        Binding("o", "overrule", "Overrule", priority=True, id="review.overrule"),
        Binding("y", "keep", "Keep", priority=True, id="review.keep"),
        Binding("n", "note", "Note", priority=True, id="review.note"),
        Binding("u", "undo", "Undo", priority=True, id="review.undo"),
        Binding("enter", "read", "Read the reply", show=False, priority=True, id="review.read"),
        Binding("m", "reply(1)", "Reply", id="review.next-reply"),
        Binding("M", "reply(-1)", "Previous reply", show=False, id="review.previous-reply"),
        Binding("h", "swap", "Log", id="review.log"),
        Binding("escape", "dismiss", "Back", show=False, id="review.back"),
    ]

    def __init__(self, source: ReviewSource, chosen: ReplyKey | None = None) -> None:
        super().__init__()
        self._source, self._chosen = source, chosen
        self._state: ReviewState | None = None
        # What has been settled here stays listed, so that the cursor never moves under the reviewer.
        self._queue: list[Suspect] = []
        self._open: set[tuple[object, ...]] = set()
        self._shows_log = False
        self._record: UnderReview | None = None
        self._folds = Folds()
        self._title, self._score = Static(classes="title-bar"), Static(id="review-score")
        self._rows = ItemList(self._line)
        self._rows.add_class("pane")
        self._item_pane, self._reply_pane = TextView("review-item"), TextView("review-reply")

    def compose(self) -> ComposeResult:
        yield from (self._title, self._rows, Horizontal(self._item_pane, self._reply_pane), self._score)
        yield KeyBar()

    def on_mount(self) -> None:
        self.redraw()
        self.call_later(self._reload)

    def on_unmount(self) -> None:
        self._source.close()

    def on_resize(self) -> None:
        self.redraw()

    def relabel(self) -> None:
        super().relabel()
        self.call_later(self._reload)

    def on_text_view_fold_clicked(self, clicked: TextView.FoldClicked) -> None:
        self._folds = self._folds.toggle(clicked.fold)
        self.redraw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in ("gold", "exclude", "overrule", "keep", "note", "undo", "reply"):
            return True
        if self._record is None:
            return False
        suspect, item, saved, _ = record = self._record
        return {
            "gold": any(map(has_gold, (item, *item.turns))),
            "overrule": bool(record.shown and record.shown.reply),
            "keep": not self._shows_log and (suspect.kind == "gold" or record.score is not None),
            "undo": self._to_undo() is not None,
            "reply": len(saved) > 1,
        }.get(action, True)

    # What a reviewer does

    def action_gold(self) -> None:
        self._ask(Forms.gold)

    def action_exclude(self) -> None:
        self._ask(Forms.exclude)

    def action_note(self) -> None:
        self._ask(Forms.note)

    def action_overrule(self) -> None:
        self._ask(Forms.overrule)

    def action_keep(self) -> None:
        self._ask(Forms.keep)

    def action_undo(self) -> None:
        if entry := self._to_undo():
            self._ask(lambda forms: forms.undo(entry))

    def action_reply(self, step: int) -> None:
        record = self._record
        assert record
        self._record = record._replace(at=(record.at + step) % len(record.replies))
        self.redraw()
        self.refresh_bindings()

    def action_swap(self) -> None:
        self._shows_log = not self._shows_log
        self._list(0)

    def _ask(self, form: Callable[[Forms], ReviewForm]) -> None:
        async def closed(is_saved: bool | None) -> None:
            if is_saved:
                await self._reload(go_on=True)

        if self._record:
            self.app.push_screen(form(Forms(self._source, self._record, self.tr)), closed)

    def _entries(self, key: int) -> list[ReviewEntry]:
        return [entry for item, entry in self._state.log if item == key] if self._state else []

    def _to_undo(self) -> ReviewEntry | None:
        """In the log, the entry under the cursor. In the queue, the item's latest."""
        if not (self._record and self._state and self._rows.key is not None):
            return None
        entries = (
            [self._state.log[self._rows.key][1]]
            if self._shows_log
            else self._entries(self._record.suspect.item)
        )
        return next(
            (each for each in entries[::-1] if each.action != "undo" and each.state != "undone"), None
        )

    # Reading and drawing

    async def _reload(self, *, go_on: bool = False) -> None:
        try:
            state = await self._source.state(self.tr)
            if self._chosen and not self._state:
                self._queue = [await self._source.chosen(self._chosen)]
        except FireError as error:
            show_error(self.app, error)
            return
        at, was_open = self._rows.cursor, self._open
        self._queue = list({_name(each): each for each in (*self._queue, *state.queue)}.values())
        self._state, self._open = state, set(map(_name, state.queue))
        if go_on and not self._shows_log and _name(self._queue[at]) in was_open - self._open:
            later = range(at, len(self._queue))
            at = next((row for row in later if _name(self._queue[row]) in self._open), at)
        self._list(at)

    def _list(self, at: int) -> None:
        count = len(self._state.log if self._shows_log else self._queue) if self._state else 0
        empty = (
            self.tr("Nobody has reviewed this run.")
            if self._shows_log
            else self.tr("Nothing is waiting for review.")
        )
        self._rows.when_empty = empty
        self._rows.show(list(range(count)), keep_place=count >= len(self._rows.keys))
        self._rows.action_move(at - self._rows.cursor)

    async def on_item_list_moved(self) -> None:
        if (row := self._rows.key) is None or self._state is None:
            self._record = None
        else:
            if self._shows_log:
                key, entry = self._state.log[row]
                suspect = Suspect(
                    key, entry.suite, entry.id, "chosen", "", model=entry.model or "", repeat=entry.repeat
                )
            else:
                suspect = self._queue[row]
            try:
                item, saved = await self._source.record(suspect.item)
            except FireError as error:
                show_error(self.app, error)
                return
            if (was := self._record) and _name(was.suspect) == _name(suspect) and was.at < len(saved):
                at = was.at
            else:
                at, self._folds = _first_reply(suspect, saved), self._folds.for_another_item()
            self._record = UnderReview(suspect, item, saved, at)
        self.redraw(keep_place=False)
        self.refresh_bindings()

    def action_read(self) -> None:
        self.set_focus(self._reply_pane)

    def _line(self, row: int) -> Text:
        assert self._state
        if self._shows_log:
            entry = self._state.log[row][1]
            return Text(entry_in_words(entry, self.tr), "" if entry.state == "in force" else palette.MUTED)
        each = self._queue[row]
        place = (f"{place_in_words(each, self._source.plan)}  ", "bold")
        if _name(each) in self._open:
            sign = {"gold": "!", "dispute": "≠"}.get(each.kind, "?")
            return Text.assemble((f"{sign} ", palette.WARNING), place, each.why)
        standing = [
            entry
            for entry in self._entries(each.item)
            if entry.state == "in force" and entry.action != "undo"
        ]
        if not standing:
            return Text.assemble("  ", place, (each.why, palette.MUTED))
        return Text.assemble(
            ("✓ ", palette.GOOD), place, (change_in_words(standing[-1], self.tr), palette.MUTED)
        )

    def redraw(self, *, keep_place: bool = True) -> None:
        tr, state = self.tr, self._state
        counts = (
            [tr("{count:,} waiting", count=len(self._open)), tr("entries: {count:,}", count=len(state.log))]
            if state
            else [tr("Reading the run…")]
        )
        self._title.update(title_bar(tr("Reviewing as {name}", name=self._source.reviewer), *counts))
        self._rows.border_title = tr("Log") if self._shows_log else tr("Queue")
        is_wide = self.app.size.width >= _TWO_PANES_FROM
        about, reply = (list(self._about()), list(self._reply_blocks())) if self._record else ([], [])
        self._item_pane.display = is_wide
        self._item_pane.show(about if is_wide else [], keep_place=keep_place)
        self._reply_pane.show(reply if is_wide else [*about, *reply], keep_place=keep_place)
        name = Text(
            one_line(f"{self._record.suspect.suite} · {self._record.suspect.id}") if self._record else ""
        )
        self._item_pane.border_title = name
        self._reply_pane.border_title = Text(tr("Reply")) if is_wide else name
        self._score.update(Text(self._score_in_words()))

    def _score_in_words(self) -> str:
        if not (self._state and self._record and (shown := self._record.shown)):
            return ""
        totals, pair = self._state.totals, (shown.model, self._record.suspect.suite)
        before = wording.review_in_words(totals.before_review(*pair), totals.reviewed.get(pair), self.tr)
        return one_line(" · ".join(filter(None, (pair[0], wording.score(totals.overall(*pair)), before))))

    def _about(self) -> Iterator[Block]:
        assert self._record
        (suspect, item, saved, shown_at), tr = self._record, self.tr
        if entries := self._entries(suspect.item):
            yield from (*(Block(entry_in_words(each, tr), palette.GOOD) for each in entries), Block())
        asked = item.turns[suspect.turn - 1] if suspect.turn else item
        answers = [Block(tr("Answers"), HEADING)]
        for at, each in enumerate(saved):
            verdict = each.verdict
            if verdict and suspect.turn and verdict.episode and verdict.episode.turns:
                verdict = verdict.episode.turns[suspect.turn - 1]
            read = (verdict and verdict.extracted) or ""
            read = one_line(self._source.plan.in_first_order(item, each.repeat, read), 60)
            words = f"{sections.outcome_words(verdict, tr)}{' ?' * bool(verdict and verdict.doubt)}  {read}"
            style = sections.colour_of(verdict.outcome if verdict else "pending")
            answers.append(Block(f"{'▸' if at == shown_at else ' '} {self._who(each)}  {words}", style))
        yield Block("\n".join([asked.question, *labelled_options(asked), ""]))
        yield from (*sections.gold(asked, tr), *answers, Block())

    def _reply_blocks(self) -> Iterator[Part]:
        assert self._record
        if shown := self._record.shown:
            yield from sections.verdict(shown, self.tr, self._who(shown))
            item = self._source.plan.as_asked(self._record.item, shown.model, shown.repeat)
            yield from exchange(item, shown, self.tr, self._folds)
            yield from sections.judging(shown, self.tr, unfolded=self._folds.is_open(sections.REASONING))
            if not is_episode(item, shown):  # A transcript holds the prompt.
                yield from (Block(self.tr("Prompt"), HEADING), *sections.prompt(item, self.tr))

    def _who(self, saved: Saved) -> str:
        return one_line(saved.model) + f" #{saved.repeat}" * (self._source.plan.repeats > 1)


def _name(suspect: Suspect) -> tuple[object, ...]:
    return suspect.item, suspect.turn, suspect.model, suspect.repeat


def _first_reply(suspect: Suspect, saved: list[Saved]) -> int:
    """The one that is in doubt, or else the first that went against the gold."""
    named = (
        at for at, each in enumerate(saved) if (each.model, each.repeat) == (suspect.model, suspect.repeat)
    )
    wrong = (at for at, each in enumerate(saved) if each.verdict and each.verdict.score == 0)
    return next(named, next(wrong, 0))


def open_review(app: App[Any], folder: Path, chosen: ReplyKey | None = None) -> None:
    """From a screen of the dashboard."""
    try:
        app.push_screen(ReviewScreen(ReviewSource(folder, default_grader()), chosen))
    except FireError as error:
        show_error(app, error)


class ReviewApp(FireApp[None]):
    def __init__(self, folder: Path, reviewer: str) -> None:
        super().__init__()
        self._source = ReviewSource(folder, reviewer)

    def on_mount(self) -> None:
        self.push_screen(ReviewScreen(self._source), lambda _: self.exit())
