"""Making a run: every item is read and checked first, and the run then appears whole or not at all."""

import sqlite3
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from hashlib import blake2b
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.errors import InputError
from fire_tui.core.files import replacing
from fire_tui.core.plan import Plan, Sample, SuiteSpec
from fire_tui.core.types import Item, Place
from fire_tui.stats.totals import first_size
from fire_tui.store.calls import SET_FACT, History, insert_saved, insertion
from fire_tui.store.database import APPLICATION_ID, FILE_NAME, transaction
from fire_tui.store.documents import with_documents, without_documents
from fire_tui.store.filesystem import file_mode, lock_for_writing, make_folder
from fire_tui.store.folders import RUNS, new_folder
from fire_tui.store.log import CHECKPOINTING
from fire_tui.store.migrations import FORMAT_VERSION, create_tables
from fire_tui.store.overflow import OVERFLOW
from fire_tui.store.shared_prompts import SHARED_PROMPTS, fingerprints, groups_of
from fire_tui.store.tags import TAG_INDEX, TagIndexer
from fire_tui.store.writer import RunWriter

# Enough for the 14,000 exam questions of FIRE.
_SPOOL_IN_MEMORY = 32 << 20


# Adds to a run before it appears, given each item's key, its suite and the item.
Fill = Callable[[sqlite3.Connection, Iterator[tuple[int, str, Item]]], None]


class _Named(msgspec.Struct):
    id: str


def create_run(
    folder: Path | None,
    plan: Plan,
    items_by_suite: Mapping[str, Iterable[Item]],
    history: History | None = None,
    facts: Mapping[str, object] | None = None,
    position: Callable[[str, str], int] | None = None,
    fills: Sequence[Fill] = (),
) -> RunWriter:
    """With no `folder` it goes under ./runs. `history` is what it starts with, asked after the items.

    `position` gives each suite and id its place in the order of asking, where an earlier run's must be kept.
    """
    try:
        with closing(_Spool(plan.seed)) as spool:
            orders = {suite: spool.add_suite(suite, items) for suite, items in items_by_suite.items()}
            # Items that come with their history have been chosen already.
            if history is None:
                whole = (each.with_documents(spool.files[each.name]) for each in plan.suites)
                plan, orders = choose(replace(plan, suites=tuple(whole)), orders)
            suites = (
                replace(
                    each,
                    prefers_judge=each.name in spool.prefer_judge,
                    has_f1=each.name in spool.with_spans,
                    clustered=each.name in spool.clustered,
                    has_episodes=each.name in spool.with_episodes,
                    asks_determinable=each.name in spool.ask_determinable,
                )
                for each in plan.suites
            )
            plan = replace(plan, suites=tuple(suites))
            order = interleave((lot(plan.seed, suite), numbers) for suite, numbers in orders.items())
            if position:
                places = [position(*spool.name(stratum, body)) for _, stratum, body in spool.rows(order)]
                order = [number for _, number in sorted(zip(places, order, strict=True))]
            folder = folder or new_folder(plan)
            folder.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                make_folder(folder)
            lock = lock_for_writing(folder)
            try:
                refuse_existing_run(folder)
                _write_run(folder, {**(facts or {}), "plan": plan}, spool, order, history, fills)
            except BaseException:
                lock.release()
                raise
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"The run cannot be written to {folder or RUNS}: {error}") from None
    return RunWriter(folder, lock)


def chosen_items(plan: Plan, items_by_suite: Mapping[str, Iterable[Item]]) -> Iterator[tuple[str, Item]]:
    """What such a run would hold, with none made: suite by suite, in the order of asking."""
    with closing(_Spool(plan.seed)) as spool:
        orders = {suite: spool.add_suite(suite, items) for suite, items in items_by_suite.items()}
        for order in choose(plan, orders)[1].values():
            yield from ((suite, item) for _, suite, item in spool.items(order))


def refuse_existing_run(folder: Path) -> None:
    if (folder / FILE_NAME).exists():
        raise InputError(
            f"{folder} already holds a run. Go on with `fire-tui resume {folder}`, or choose another --out."
        )


class _Spool:
    """Items wait here, numbered and out of memory, until their order is known."""

    def __init__(self, seed: int) -> None:
        self._file, self._texts = (SpooledTemporaryFile(_SPOOL_IN_MEMORY) for _ in range(2))  # noqa: SIM115
        self._seed = seed
        self._offsets = array("Q", [0])
        self._lots = array("Q")
        self.strata: list[tuple[str, Place]] = []
        self.stratum_of: dict[int, int] = {}
        self.prefer_judge: set[str] = set()  # the suites with such an item
        self.with_spans: set[str] = set()
        self.clustered: set[str] = set()
        self.files: defaultdict[str, set[str]] = defaultdict(set)  # by suite, its documents' SHA-256
        self._documents: dict[str, tuple[str, int, int]] = {}  # by SHA-256: its name, offset and size
        self._documents_of: dict[int, list[str]] = {}
        self.with_episodes: set[str] = set()
        self.ask_determinable: set[str] = set()
        self.fingerprints: dict[int, Sequence[int]] = {}  # of long prompts
        self.tags = TagIndexer()

    def close(self) -> None:
        self._file.close()
        self._texts.close()

    def add_suite(self, suite: str, items: Iterable[Item]) -> list[int]:
        """The suite's item numbers, in the order of asking."""
        by_place: defaultdict[Place, list[int]] = defaultdict(list)
        # The later episodes of a case follow its first, so that --limit and a sample keep them together.
        firsts: dict[str, int] = {}
        followers: defaultdict[int, list[int]] = defaultdict(list)
        for item in items:
            number, drawn_as = len(self._lots), item.tags.get("case", item.id) if item.world else item.id
            if item.world and (first := firsts.setdefault(drawn_as, number)) != number:
                followers[first].append(number)
            else:
                by_place[item.place].append(number)
            if item.prefers_judge:
                self.prefer_judge.add(suite)
            if item.field_rules and "determinable" in item.field_rules.values():
                self.ask_determinable.add(suite)
            if item.kind == "spans":
                self.with_spans.add(suite)
            if item.cluster:
                self.clustered.add(suite)
            if item.is_episode:
                self.with_episodes.add(suite)
            self.tags.add(item)
            if prints := fingerprints(item):
                self.fingerprints[number] = prints
            body = jsonio.encode(self._set_documents_aside(suite, item) if item.documents else item)
            self._lots.append(lot(self._seed, drawn_as))
            self._offsets.append(self._offsets[-1] + self._file.write(body))
        groups = []
        for place, numbers in by_place.items():
            self.stratum_of |= dict.fromkeys(numbers, len(self.strata))
            self.strata.append((suite, place))
            name = f"{place.exam}/{place.sector}/{place.line}/{place.pillar}"
            groups.append((lot(self._seed, name), sorted(numbers, key=self._lots.__getitem__)))
        for first, numbers in followers.items():
            self.stratum_of |= dict.fromkeys(numbers, self.stratum_of[first])
        order = interleave(groups)
        return (
            [each for first in order for each in (first, *followers.get(first, ()))] if followers else order
        )

    def name(self, stratum: int, body: bytes) -> tuple[str, str]:
        """A row's suite and id."""
        return self.strata[stratum][0], msgspec.json.decode(body, type=_Named).id

    def _set_documents_aside(self, suite: str, item: Item) -> Item:
        for each in item.documents:
            if each.sha256 not in self._documents:
                place = self._texts.tell(), self._texts.write(each.text.encode(errors="replace"))
                self._documents[each.sha256] = each.name, *place
            if each.name:
                self.files[suite].add(each.sha256)
        self._documents_of[len(self._lots)] = [each.sha256 for each in item.documents]
        return without_documents(item)

    def text_of(self, sha256: str) -> str:
        _, start, size = self._documents[sha256]
        self._texts.seek(start)
        return self._texts.read(size).decode()

    def documents(self, order: list[int]) -> Iterator[tuple[str, str, str]]:
        """Only those of the items that were chosen."""
        used = (self._documents_of.get(number, ()) for number in order if self._documents)
        for sha256 in dict.fromkeys(chain.from_iterable(used)):
            yield sha256, self._documents[sha256][0], self.text_of(sha256)

    def items(self, order: list[int]) -> Iterator[tuple[int, str, Item]]:
        for key, stratum, body in self.rows(order):
            item = msgspec.json.decode(body, type=Item)
            yield key, self.strata[stratum][0], with_documents(item, self.text_of) if item.documents else item

    def rows(self, order: list[int]) -> Iterator[tuple[int, int, bytes]]:
        for key, number in enumerate(order):
            start = self._file.seek(self._offsets[number])
            yield key, self.stratum_of[number], self._file.read(self._offsets[number + 1] - start)


def _write_run(
    folder: Path,
    facts: dict[str, object],
    spool: _Spool,
    order: list[int],
    history: History | None,
    fills: Sequence[Fill],
) -> None:
    # A log left by a run that was deleted would be replayed into the new one.
    for leftover in (
        *folder.glob(f".{FILE_NAME}.*.draft"),
        *(folder / f"{FILE_NAME}-{end}" for end in ("wal", "shm", "journal")),
        *(folder / name for name in (OVERFLOW, f"{OVERFLOW}-journal", CHECKPOINTING)),
    ):
        leftover.unlink(missing_ok=True)
    sizes = Counter(map(spool.stratum_of.__getitem__, order))
    if long := spool.fingerprints:
        prints = {key: long[number] for key, number in enumerate(order) if number in long}
        facts[SHARED_PROMPTS] = list(groups_of(prints, prints))
    facts[TAG_INDEX] = spool.tags.index(order, spool.stratum_of)
    facts["created"] = datetime.now(UTC).isoformat()
    with (
        replacing(folder / FILE_NAME, file_mode(folder)) as draft,
        closing(sqlite3.connect(draft, isolation_level=None)) as db,
    ):
        db.executescript(
            f"""PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
            PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"""
        )
        with transaction(db):
            create_tables(db)
            db.executemany(SET_FACT, [(name, jsonio.encode(value)) for name, value in facts.items()])
            db.executemany(
                insertion("strata", "key, suite, items, place"),
                [
                    (key, suite, sizes[key], jsonio.encode(place))
                    for key, (suite, place) in enumerate(spool.strata)
                    if sizes[key]
                ],
            )
            db.executemany(insertion("items", "key, stratum, body"), spool.rows(order))
            db.executemany(insertion("documents", "sha256, name, text"), spool.documents(order))
            if history:
                for key, stratum, body in spool.rows(order):
                    for saved in history(*spool.name(stratum, body)):
                        insert_saved(db, key, stratum, saved)
            for fill in fills:
                fill(db, spool.items(order))


Member = TypeVar("Member")


def lot(seed: int, name: str) -> int:
    """A 64-bit draw that is the same on every platform and does not depend on a file's order."""
    return int.from_bytes(blake2b(f"{seed}:{name}".encode(errors="replace"), digest_size=8).digest())


def interleave(groups: Iterable[tuple[int, Sequence[Member]]]) -> list[Member]:
    """Spread each group evenly over the whole. Its lot decides where in each stretch it falls."""
    members: list[Member] = []
    positions: list[float] = []
    for group_lot, group in groups:
        offset, size = group_lot / 2**64, len(group)
        members += group
        positions += [(index + offset) / size for index in range(size)]
    return [members[index] for index in sorted(range(len(members)), key=positions.__getitem__)]


def choose(plan: Plan, orders: dict[str, list[int]]) -> tuple[Plan, dict[str, list[int]]]:
    """Each suite's items under --limit and --shard, and the plan with the first stage of any sample."""
    available = {suite: len(order) * bool(plan.limit) for suite, order in orders.items()}
    orders = {suite: order[: plan.limit] for suite, order in orders.items()}
    if plan.shard:
        index, count = plan.shard
        for suite, order in orders.items():
            if len(order) < count:
                raise InputError(f"{suite} has {len(order)} items, too few for {count} shards.")
        orders = {suite: order[index - 1 :: count] for suite, order in orders.items()}

    def sampled(suite: SuiteSpec) -> SuiteSpec:
        population = len(orders[suite.name])
        size = first_size(population) if plan.precision else population
        sample = Sample(size, population) if size < population else None
        return replace(suite, sample=sample, available=available[suite.name])

    return replace(plan, suites=tuple(map(sampled, plan.suites))), orders
