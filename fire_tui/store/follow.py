"""A stored run as the front ends see it, kept up to date if another process is writing it."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from pathlib import Path
from threading import Thread

from msgspec import Struct

from fire_tui.core.errors import FireError
from fire_tui.core.plan import Plan
from fire_tui.core.types import Outcome, Place
from fire_tui.stats.cost import Spend, total_cost
from fire_tui.stats.status import Activity, Speedometer, Status
from fire_tui.stats.totals import ReviewCounts, Totals
from fire_tui.store.batches import batch_views
from fire_tui.store.reader import RunReader
from fire_tui.store.reusable import reused_count
from fire_tui.store.reviews import score_before

_BRIEF_SECONDS = 0.02  # enough to sum the cost of a small run


def item_counts(store: RunReader) -> dict[tuple[str, Place], int]:
    return {(suite, place): items for suite, place, items in store.strata.values()}


def stored_totals(store: RunReader, plan: Plan) -> Totals:
    totals = _empty_totals(store, plan)
    fold_verdicts(store, totals)
    return totals


def _empty_totals(store: RunReader, plan: Plan) -> Totals:
    totals = Totals(plan, item_counts(store), clusters := store.clusters())
    if plan.until_decided:
        from fire_tui.store.races import new_race

        totals.race = new_race(store, plan, clusters)
    if store.plan.stops:
        replan(store, totals)
    return totals


def replan(store: RunReader, totals: Totals) -> None:
    """Call it when the plan has come to ask other items."""
    stopped = {model: store.counts_before(stop) for model, stop in store.plan.stops.items()}
    totals.replan(store.plan, item_counts(store), stopped)


def fold_verdicts(store: RunReader, totals: Totals, after: int = 0) -> int:
    """Add the verdicts after a row number to the totals, and return the last row's number."""
    last = after
    if not after and store.reviews.items:
        _begin_reviewed(store, totals)
    if not (after or totals.needs_items) and (counts := store.score_counts()):
        for _, model, stratum, outcome, score, doubtful, count in counts:
            totals.add_alike(model, *store.strata[stratum][:2], outcome, score, doubtful, count)
        return max(int(each[0]) for each in counts)
    unreviewed, reviewed, excluded = totals.unreviewed, store.reviews.items, store.reviews.excluded
    for row, model, stratum, item, outcome, score, doubtful in store.scores(after):
        if stratum not in store.strata:
            break  # The sample has just been widened, and the next look starts over.
        suite, place, _ = store.strata[stratum]
        if item not in excluded:  # A run at work may have given a verdict before it knew.
            totals.add(model, suite, place, item, outcome, score, doubtful)
        if unreviewed:
            if item in reviewed:
                ((score,),) = store.db.select(f"{_BEFORE} FROM verdicts WHERE rowid = ?", row) or [(score,)]
            unreviewed.add(model, suite, place, item, outcome, score)
        last = row
    return last


_BEFORE = "iif(json_type(body, '$.before_review') ISNULL, score, json_extract(body, '$.before_review.score'))"


def _begin_reviewed(store: RunReader, totals: Totals) -> None:
    reviews = store.reviews
    totals.unreviewed = Totals(store.plan, item_counts(store))
    query = f"model, stratum, item, outcome, {_BEFORE} FROM excluded_verdicts"
    for model, stratum, item, outcome, score in store.db.select(query):
        totals.unreviewed.add(model, *store.strata[stratum][:2], item, Outcome(outcome), score)
    if totals.race:
        totals.race.exclude(reviews.excluded)
    totals.reviewed = {}

    def count(key: int, models: Iterable[str], field: str) -> None:
        for pair in product(models, [store.suite_of(key)]):
            counts = totals.reviewed.setdefault(pair, ReviewCounts())
            setattr(counts, field, getattr(counts, field) + 1)

    for key in reviews.items.intersection(store.asked_keys):
        if key in reviews.excluded:
            count(key, totals.models, "excluded")
        elif key in reviews.golds and store.item(key).item != store.original_item(key):
            count(key, totals.models, "golds")
    for reply, entry in reviews.overrules.items():
        only_confirms = reply.item not in reviews.golds and entry.change.score == score_before(
            store.db, reply
        )
        counts = not only_confirms and reply.item not in reviews.excluded
        if counts and reviews.overrule_of(reply, store.answered(reply)):
            count(reply.item, [reply.model], "overruled")


def recount(store: RunReader, totals: Totals) -> None:
    """Call it when verdicts have been withdrawn or reviewed."""
    store.adopt(store.plan)
    replan(store, totals)
    totals.forget_all()
    fold_verdicts(store, totals)


class _Live(Struct, array_like=True):
    """What the writer says of itself, once a second."""

    status: Status
    activity: Activity


class _Sum(Struct):
    """What a run that is not at work has spent and reused, up to a verdict's row."""

    row: int
    reused: int
    spent: list[Spend] | None = None

    def read(self, folder: Path) -> None:
        with suppress(FireError), RunReader(folder) as store:
            self.spent = store.spending()


class StoredRun:
    def __init__(self, store: RunReader) -> None:
        self.store = store
        self.folder: Path = store.folder
        self._revision: tuple[int | None, Plan]
        self._last_row: int
        # Summing the cost reads a page of every call. A screen opens without it, and shows it once known.
        self.waits_for_cost = True
        self._sum: _Sum | None
        self._live: _Live | None = None
        self.totals: Totals
        self._start_over()

    def status(self) -> Status:
        running = self.store.is_running()
        if self._revision != self._read_revision():
            self._start_over()
        self._last_row = fold_verdicts(self.store, self.totals, self._last_row)
        self._live = self.store.fact("activity", _Live) if running else None
        if self._live:
            return self._live.status
        if running:
            rate, seconds_left = self._speedometer.read()
            return Status(
                "running", self._speedometer.elapsed, seconds_left, rate, of_episodes=self.plan.has_episodes
            )
        is_complete, summed = self.totals.overall().complete, self._summed(waits=self.waits_for_cost)
        return Status(
            "complete" if is_complete else "incomplete",
            notice="" if is_complete else self.store.fact("notice", str) or "",
            cost=None if summed.spent is None else total_cost(summed.spent),
            batches=batch_views(self.store),
            reused=summed.reused,
        )

    def spending(self) -> list[Spend]:
        spent = None if self.store.is_running() else self._summed(waits=True).spent
        return self.store.spending() if spent is None else spent

    def _summed(self, *, waits: bool) -> _Sum:
        if self._sum is None or self._sum.row != self._last_row:
            self._sum = _Sum(self._last_row, reused_count(self.store))
            if not waits:
                thread = Thread(target=self._sum.read, args=[self.folder], daemon=True)
                thread.start()
                thread.join(_BRIEF_SECONDS)
        if self._sum.spent is None and waits:
            self._sum.spent = self.store.spending()
        return self._sum

    def activity(self) -> Activity | None:
        return self._live.activity if self._live else None

    def _start_over(self) -> None:
        self._revision = self._read_revision()
        self.plan = self._revision[1]
        self.store.adopt(self.plan)
        self.totals = _empty_totals(self.store, self.plan)
        self._last_row = fold_verdicts(self.store, self.totals)
        self._sum = None
        self._speedometer = Speedometer(self.totals)

    def _read_revision(self) -> tuple[int | None, Plan]:
        """Changes when verdicts are withdrawn or the settings change."""
        return self.store.fact("revision", int), self.store.fact("plan", Plan) or self.store.plan
