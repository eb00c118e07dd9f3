"""What the review screens read from a run, and write to it."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fire_tui.core.types import Item
from fire_tui.report.language import Translator
from fire_tui.report.review import ReviewEntry, review_log
from fire_tui.report.suspects import Suspect, suspects
from fire_tui.runner.review import (
    Review,
    entries_of,
    open_for_review,
    save,
    undoing,
)
from fire_tui.stats.totals import Totals
from fire_tui.store.calls import ReplyKey, Saved
from fire_tui.store.follow import stored_totals
from fire_tui.store.reviews import Entry
from fire_tui.ui.background import StoreThread


class ReviewState(NamedTuple):
    queue: list[Suspect]
    log: list[tuple[int, ReviewEntry]]  # each with its item's key
    totals: Totals


class UnderReview(NamedTuple):
    """An item with its replies, one of which is shown."""

    suspect: Suspect
    item: Item
    replies: list[Saved]
    at: int

    @property
    def shown(self) -> Saved | None:
        return self.replies[self.at] if self.replies else None

    @property
    def score(self) -> float | None:
        return self.shown.verdict.score if self.shown and self.shown.verdict else None


class ReviewSource:
    """The file is touched only from one thread, off the event loop."""

    def __init__(self, folder: Path, reviewer: str) -> None:
        self.reviewer = reviewer
        self._store = open_for_review(folder)
        self.plan = self._store.plan
        self._thread = StoreThread(self._store.close)

    async def state(self, tr: Translator) -> ReviewState:
        def read() -> ReviewState:
            store = self._store
            store.adopt(store.fact("plan", type(store.plan)) or store.plan)
            log = zip((entry.item for entry in store.reviews.entries), review_log(store), strict=True)
            return ReviewState(suspects(store, tr), list(log), stored_totals(store, store.plan))

        return await self._thread.run(read)

    async def chosen(self, key: ReplyKey) -> Suspect:
        store = self._store
        suite, name = await self._thread.run(lambda: (store.suite_of(key.item), store.item(key.item).item.id))
        return Suspect(key.item, suite, name, "chosen", "", model=key.model, repeat=key.repeat)

    async def record(self, key: int) -> tuple[Item, list[Saved]]:
        store = self._store
        return await self._thread.run(lambda: (store.item(key).item, store.history(key)))

    async def add(self, review: Review) -> None:
        await self._save(lambda: entries_of(self._store, review))

    async def undo(self, number: int, reason: str) -> None:
        await self._save(lambda: [undoing(self._store, number, self.reviewer, reason)])

    def close(self) -> None:
        self._thread.close()

    async def _save(self, entries: Callable[[], list[Entry]]) -> None:
        await asyncio.shield(self._thread.run(lambda: asyncio.run(save(self._store, entries()))))
