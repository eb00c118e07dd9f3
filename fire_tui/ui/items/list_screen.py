"""The list of the items behind a score, with its filters and search."""

from functools import lru_cache
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Static
from textual.worker import Worker

from fire_tui.core.errors import FireError
from fire_tui.core.text import one_line
from fire_tui.report.breakdown import Spot
from fire_tui.report.draw import palette
from fire_tui.report.language import Translator
from fire_tui.report.transcript import is_episode
from fire_tui.report.wording import spot_name
from fire_tui.stats.status import RunView
from fire_tui.store.search import ALL, BETTER, DOUBTFUL, FLIPPED, WORSE, Groups, ModelVerdicts
from fire_tui.ui.items import sections
from fire_tui.ui.items.item_screen import ItemScreen, first_repeat
from fire_tui.ui.items.rows import ItemList
from fire_tui.ui.items.sections import badge, colour_of, gold_of, name_of
from fire_tui.ui.items.source import ItemRecord, ItemSource
from fire_tui.ui.items.transcript import Folds, exchange
from fire_tui.ui.screen import FireScreen, KeyBar, Translated, title_bar
from fire_tui.ui.text_view import Block, Part, TextView

_OUTCOME_WIDTH = 13  # with the mark of doubt


def heading(source: ItemSource, width: int, tr: Translator) -> Text:
    outcomes = [source.model, source.baseline] if source.baseline else [tr("Outcome")]
    names = [Text(one_line(name)) for name in outcomes]
    return Text(" ") + _columns(names, tr("ID"), tr("Read"), tr("Gold"), tr("Question"), width)


def line(source: ItemSource, key: int, width: int, tr: Translator) -> Text:
    search, reader = source.search, source.readers[0]
    badges = [_outcome(search.ours, key, tr)]
    if theirs := search.theirs:
        partner = search.partners.get(key)
        absent = Text(tr("not in that run"), palette.MUTED)
        badges.append(absent if partner is None else _outcome(theirs, partner, tr))
    item = reader.item(key).item
    read = " ".join(reader.answers_read(key, source.model))
    gold = gold_of(item) or (tr("checks") if item.kind == "checks" else "")
    return _columns(badges, item.id, read, gold, item.question, width)


def _outcome(verdicts: ModelVerdicts, key: int, tr: Translator) -> Text:
    cell = badge(verdicts.outcomes(key), verdicts.score(key), tr)
    if key in verdicts.doubtful:
        cell.truncate(_OUTCOME_WIDTH - 1, pad=True)
        cell.append("?", f"bold {colour_of(DOUBTFUL)}")
    return cell


def _columns(outcomes: list[Text], name: str, read: str, gold: str, question: str, width: int) -> Text:
    name, name_width = one_line(name), 16 if width >= 100 else 10
    # Ids mostly differ at their ends.
    name = name if len(name) <= name_width else "…" + name[1 - name_width :]
    cells = [*((each, _OUTCOME_WIDTH) for each in outcomes), (Text(name, palette.MUTED), name_width)]
    if width - _OUTCOME_WIDTH * len(outcomes) >= 55:
        room = min(max((width - _OUTCOME_WIDTH * len(outcomes) - name_width - 20) // 3, 8), 24)
        cells += [(Text(one_line(each, 40)), room) for each in (read, gold)]
    for cell, room in cells:
        cell.truncate(room, overflow="ellipsis", pad=True)
    return Text(" ").join([*(cell for cell, _ in cells), Text(one_line(question))])


class FilterBar(Translated, Widget):
    class Chosen(Message):
        pass

    def __init__(self, chosen: str) -> None:
        super().__init__()
        self.chosen = chosen
        self._counts: dict[str, int] = {}

    def show(self, groups: Groups) -> None:
        always = (ALL, FLIPPED, BETTER, WORSE, self.chosen)
        self._counts = {name: len(keys) for name, keys in groups.items() if keys or name in always}
        # Laying out draws the whole screen again, and is needed only where the filters take several lines.
        self.refresh(layout=self.size.height != 1 or self.render().cell_len > self.size.width)

    def step(self, by: int) -> None:
        if names := list(self._counts):
            self._choose(names[(names.index(self.chosen) + by) % len(names)])

    def on_click(self, event: events.Click) -> None:
        if name := event.style.meta.get("filter"):
            self._choose(name)

    def render(self) -> Text:
        tabs = []
        for name, count in self._counts.items():
            style = f"{colour_of(name)} bold reverse" if name == self.chosen else colour_of(name)
            # No-break spaces, so that a narrow terminal wraps between the filters.
            tabs.append(Text(f" {name_of(name, self.tr)} {count:,} ".replace(" ", "\xa0"), style))
            tabs[-1].apply_meta({"filter": name})
        return Text(" ").join(tabs)

    def _choose(self, name: str) -> None:
        self.chosen = name
        self.post_message(self.Chosen())


_PREVIEW_FROM = 120


class ItemsScreen(FireScreen[None]):
    ABOUT = (
        "The items behind a score, in the order of asking. A search looks in ids, questions, documents, "
        "replies, sources and transcripts, and after Ctrl-R in the reasoning too. With repeats, an item is "
        "listed under each of its outcomes. Better and worse compare the first model's score with the "
        "second's. A ? marks a doubtful verdict: one that rests on a guess at what the reply says."
    )
    CSS_PATH = "items.tcss"
    AUTO_FOCUS = "ItemList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f,right", "filter(1)", "Filter", id="items.filter"),
        Binding("F,left", "filter(-1)", "Previous filter", show=False, id="items.filter-back"),
        # With priority the focus moves before the next key is routed, so no letter typed ahead is obeyed.
        Binding("slash", "search", "Search", priority=True, id="items.search"),
        Binding("ctrl+r", "reasoning(True)", "Search reasoning too", id="items.with-reasoning"),
        Binding("ctrl+r", "reasoning(False)", "Leave out reasoning", id="items.without-reasoning"),
        Binding("escape", "back", "Back", id="items.back"),
    ]

    def __init__(
        self,
        view: RunView,
        model: str,
        suite: str,
        spot: Spot,
        against: tuple[RunView, str] | None = None,
        category: tuple[str, list[int]] | None = None,
    ) -> None:
        """A `category` is a name, and the keys of its items."""
        super().__init__()
        self._arguments = (view, model, suite, spot, against, category[1] if category else None)
        self._category = category[0] if category else ""
        self._source: ItemSource | None = None
        self._groups: Groups = {}
        self._finding: Worker[None] | None = None
        self._line = lru_cache(512)(line)
        self.searched = ""  # the text of the last search that was finished
        self._listed = "", False  # the search that the rows answer to, perhaps so far only in part
        self._in_reasoning = False
        self._progress: float | None = None  # of a search that is under way
        self.rows = ItemList(self._line_of)
        self.filters = FilterBar(FLIPPED if against else ALL)
        self._search = Input(id="items-search", compact=True, max_length=500)
        self._title = Static(classes="title-bar")
        self._heading = Static(id="items-heading")
        self._list = Vertical(self._heading, self.rows, id="items-list", classes="pane")
        self._preview = TextView("items-preview")
        self._preview.can_focus = False
        self._previewed: tuple[int | None, ItemRecord | None, object] = None, None, None

    def compose(self) -> ComposeResult:
        yield from (self._title, self.filters, self._search, Horizontal(self._list, self._preview), KeyBar())

    def on_mount(self) -> None:
        self._preview.display = self.app.size.width >= _PREVIEW_FROM
        try:
            self._source = ItemSource(*self._arguments)
        except FireError as error:
            self.rows.when_empty = one_line(str(error))
        self.relabel()
        self._find()
        self.set_interval(1, self.follow)

    def on_unmount(self) -> None:
        if self._source:
            self._source.close()
            self._source = None

    def on_resize(self) -> None:
        self._preview.display = self.size.width >= _PREVIEW_FROM
        self.call_after_refresh(self.redraw)

    def relabel(self) -> None:
        super().relabel()
        _, model, suite, spot, _, _ = self._arguments
        self._search.placeholder = self.tr("Search ids, questions and replies")
        if source := self._source:
            model = (
                self.tr("{model} against {other}", model=model, other=source.baseline)
                if source.baseline
                else model
            )
            self.rows.when_empty = self._why_empty() if self._groups else self.tr("Reading the run…")
        self._title.update(title_bar(model, suite, self._category or spot_name(spot, self.tr)))
        self._list.border_title = self.tr("Items")
        self.filters.refresh(layout=True)
        self.rows.refresh()

    def redraw(self) -> None:
        if self._source:
            self._heading.update(heading(self._source, self.rows.size.width, self.tr), layout=False)
        self.on_item_list_moved()

    def follow(self) -> None:
        if self.is_active and self._finding and self._finding.is_finished:
            self._find()

    def action_filter(self, step: int) -> None:
        self.filters.step(step)

    def action_search(self) -> None:
        self._search.display = True
        self.set_focus(self._search)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "search":
            return self.focused is not self._search
        return action != "reasoning" or (self._search.display and parameters != (self._in_reasoning,))

    def action_reasoning(self, is_wanted: bool) -> None:
        self._in_reasoning = is_wanted
        self.refresh_bindings()
        self.on_input_changed()

    def action_back(self) -> None:
        if self._search.display:
            self._search.value, self._search.display = "", False
            self.set_focus(self.rows)
            self.refresh_bindings()
        else:
            self.dismiss()

    def on_input_changed(self) -> None:
        self._progress = 0.0
        self._show_position()
        self._find()

    def on_input_submitted(self) -> None:
        self._search.display = bool(self._search.value)
        self.rows.focus()

    def on_filter_bar_chosen(self) -> None:
        self._show_groups(keep_place=False)

    def on_item_list_opened(self) -> None:
        if self._source:
            self.app.push_screen(ItemScreen(self._source, self.rows, self.filters.chosen))

    def on_item_list_moved(self) -> None:
        self._show_position()
        if self._source and self._preview.display and self.is_active:
            # After the list, so that the cursor never waits for a long reply.
            self.call_after_refresh(self._show_preview)

    def on_screen_resume(self) -> None:
        self.on_item_list_moved()

    def _show_position(self) -> None:
        parts = [f"{self.rows.cursor + 1:,}/{len(self.rows.keys):,}"] if self.rows.keys else []
        if self._progress is not None:
            parts.insert(0, f"{self.tr('Searching…')} {self._progress:.0%}")
        if self._list.border_subtitle != (words := " · ".join(parts)):
            self._list.border_subtitle = words

    def _why_empty(self) -> str:
        if self._progress is not None:
            return self.tr("Searching…")
        if self._search.value and not self._in_reasoning:
            return self.tr("No item matches. Ctrl-R searches the reasoning too.")
        return self.tr("No item matches.")

    def _show_preview(self) -> None:
        key, (key_before, record_before, looks_before) = self.rows.key, self._previewed
        record, parts, looks = None, list[Part](), (self.tr, self.filters.chosen)
        if self._source and key is not None:
            try:
                record = self._source.record(key)
            except FireError as error:
                parts = [Block(str(error), palette.BAD)]
            else:
                if record is record_before and looks == looks_before:
                    return
                parts = self._summary(self._source, record)
        self._previewed = key, record, looks
        self._preview.border_title = Text(one_line(record.ours.items[0].id) if record else "")
        self._preview.show(parts, keep_place=key == key_before)

    def _summary(self, source: ItemSource, record: ItemRecord) -> list[Part]:
        saved = record.ours.repeats[first_repeat(record, self.filters.chosen)]
        item = record.ours.items[saved.repeat]
        blocks = exchange(item, saved, self.tr, Folds())
        if not is_episode(item, saved):
            blocks = sections.with_question(item, blocks, self.tr)
        return [*sections.verdict(saved, self.tr, plan=source.readers[0].plan), *blocks]

    def _line_of(self, key: int) -> Text:
        try:
            return self._line(self._source, key, self.rows.size.width, self.tr) if self._source else Text()
        except FireError as error:
            return Text(one_line(str(error)), palette.BAD)

    def _find(self) -> None:
        self._finding = self.run_worker(self._query, group="find", exclusive=True)

    async def _query(self) -> None:
        if self._source is None:
            return
        wanted = self._search.value.strip(), self._in_reasoning

        def show(groups: Groups, progress: float | None) -> None:
            self._progress, self.searched = progress, wanted[0] if progress is None else self.searched
            self.rows.when_empty = self._why_empty()
            if groups is self._groups:
                self.on_item_list_moved()
                return
            same_search, self._groups, self._listed = wanted == self._listed, groups, wanted
            self._line.cache_clear()
            self._show_groups(keep_place=same_search)

        try:
            show(await self._source.find(*wanted, show), None)
        except FireError as error:
            self.rows.when_empty = one_line(str(error))
            self._groups, self._progress = {}, None
            self.rows.show([], keep_place=False)

    def _show_groups(self, *, keep_place: bool) -> None:
        self.filters.show(self._groups)
        self.rows.show(self._groups.get(self.filters.chosen, []), keep_place=keep_place)
