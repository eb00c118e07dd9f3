"""What the list and the item screen read: slow queries in a thread, and single items at once."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from threading import Event
from typing import NamedTuple

from fire_tui.core.types import Item, Place
from fire_tui.report.breakdown import UNASSIGNED, Spot
from fire_tui.stats.status import RunView
from fire_tui.store.calls import Saved
from fire_tui.store.search import Groups, ItemSearch, ModelVerdicts, SearchReader
from fire_tui.ui.background import StoreThread


def covers(spot: Spot, place: Place) -> bool:
    """Whether an item at this place counts in that figure of the tables."""
    if spot == UNASSIGNED:
        return place.is_unassigned
    return all(getattr(spot, name) in ("", getattr(place, name)) for name in Place.__struct_fields__)


class ModelReplies(NamedTuple):
    """Every repeat of one item by one model."""

    name: str
    items: list[Item]  # as this model was asked it in each repeat
    repeats: list[Saved]


class ItemRecord(NamedTuple):
    ours: ModelReplies
    others: list[Callable[[], ModelReplies]]  # Each is read when it is first shown.


class ItemSource:
    def __init__(
        self,
        view: RunView,
        model: str,
        suite: str,
        spot: Spot,
        against: tuple[RunView, str] | None,
        only: list[int] | None = None,
    ) -> None:
        self.model = model
        self._same_run = against is None or against[0].folder == view.folder
        self.baseline = ""
        if against:
            self.baseline = against[1] if self._same_run else f"{against[0].folder.name}: {against[1]}"
        theirs = ModelVerdicts(against[0].folder, against[1]) if against else None
        self.search = ItemSearch(
            ModelVerdicts(view.folder, model), theirs, suite, partial(covers, spot), only
        )
        # Readers of their own, since a connection that is searching would keep the screen waiting.
        self.readers = [SearchReader(verdicts.store.folder) for verdicts in self.search.both]
        self._thread = StoreThread(self.search.close)
        self._last: tuple[object, ItemRecord] | None = None

    async def find(self, text: str, reasoning: bool, on_progress: Callable[[Groups, float], None]) -> Groups:
        """Cancelling this ends the query too, and its reports of progress."""
        loop, ended = asyncio.get_running_loop(), Event()

        def report(groups: Groups, done: float) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(lambda: None if ended.is_set() else on_progress(groups, done))

        try:
            return await self._thread.run(
                lambda: self.search.find(text, ended.is_set, reasoning=reasoning, on_progress=report)
            )
        finally:
            ended.set()

    def record(self, key: int) -> ItemRecord:
        """The same object comes back for as long as the item is the same, and nothing is added to it."""
        keys = key, self.search.partners.get(key, key) if self.search.theirs else key
        state = keys, [reader.item_state(each) for reader, each in zip(self.readers, keys, strict=False)]
        if self._last is None or self._last[0] != state:
            self._last = state, self._read(key)
        return self._last[1]

    def _read(self, key: int) -> ItemRecord:
        reader = self.readers[0]
        item = reader.item(key).item
        names = sorted(reader.plan.subjects, key=lambda name: name != self.baseline)
        others = [partial(_replies, reader, key, item, name, name) for name in names if name != self.model]
        if self.search.theirs and not self._same_run and key in self.search.partners:
            other, partner, model = self.readers[1], self.search.partners[key], self.search.theirs.model
            others.insert(
                0, partial(_replies, other, partner, other.item(partner).item, model, self.baseline)
            )
        return ItemRecord(
            _replies(reader, key, item, self.model, self.model), [cache(each) for each in others]
        )

    def close(self) -> None:
        for reader in self.readers:
            reader.close()
        self._thread.close()


def _replies(reader: SearchReader, key: int, item: Item, model: str, name: str) -> ModelReplies:
    begun, repeats = {saved.repeat: saved for saved in reader.history(key, model)}, range(reader.plan.repeats)
    return ModelReplies(
        name,
        [reader.plan.as_asked(item, model, repeat) for repeat in repeats],
        [begun.get(repeat) or Saved(model, repeat) for repeat in repeats],
    )
