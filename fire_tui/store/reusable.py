"""The replies that `--reuse` copied from earlier runs. They wait in the run until it asks the same again."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from fire_tui.core import jsonio
from fire_tui.core.plan import ModelSpec
from fire_tui.core.types import Item, Reply, Role
from fire_tui.store.calls import Call, ReplyKey, Row, Slot, insertion
from fire_tui.store.migrations import create_tables
from fire_tui.store.reader import RunReader

SOURCES = "reuse"  # the fact that lists them
_COLUMNS = "item, model, repeat, role, callee, turn, sample, source, root, request_hash, at, cost, origin"
_ADD = insertion("reusable", f"{_COLUMNS}, body")
REMOVE = "DELETE FROM reusable WHERE rowid = ?"
_CANDIDATES = "item, repeat, rowid, source, root, CAST(body AS BLOB), request_hash, at, cost, origin"
_PAGE = 32  # items
_ITEM, _REPLY = msgspec.json.Decoder(Item), msgspec.json.Decoder(Reply)


class ModelAsAsked(Struct, frozen=True):
    """All that is known of which model answers, and under which settings."""

    spec: ModelSpec
    urls: tuple[str, ...]
    weights: str | None = None  # None until its server has been asked; empty where that does not say
    sent: dict[str, Any] | None = None  # a request's body, less the prompt


class Source(Struct):
    """What one earlier run has for one of this run's models, judges or reader."""

    run: str
    role: Role
    callee: str
    was: ModelAsAsked | None = None  # None where nothing was copied
    vouched: bool = False  # by --same-model
    longest_reply: int = 0  # in tokens
    was_cut: bool = False  # whether its token limit ended some reply
    refusal: str = ""  # why none of its replies are taken
    is_new: bool = False  # the earlier run did not ask it at all
    gaps: list[str] = []  # why it has none for some results


class Candidate(NamedTuple):
    row: int
    source: int  # its place in the list of sources
    root: bytes
    call: Call


class Reused(NamedTuple):
    """The replies that one model, judge or reader has from one run."""

    role: Role
    callee: str
    origin: str
    replies: int
    cost: float | None  # what they cost there


def fingerprint(call: Call) -> bytes:
    """Tells one draw from another, and is the same for each copy of it."""
    return blake2b(jsonio.encode((call.request_hash, call.at, call.reply)), digest_size=12).digest()


def candidate_row(key: ReplyKey, source: int, root: bytes, call: Call) -> Row:
    slot = call.role, call.callee, call.turn, call.sample
    kept = call.request_hash, call.at, call.cost, call.origin
    return (*key, *slot, source, root, *kept, jsonio.encode(call.reply))


def add_candidates(db: sqlite3.Connection, rows: Iterable[Row]) -> None:
    db.executemany(_ADD, rows)


def sources_of(store: RunReader) -> list[Source]:
    return store.fact(SOURCES, list[Source]) or []


class Candidates:
    """Looks up the replies that wait. While a model's items come in order, it reads a page at a time."""

    def __init__(self, store: RunReader) -> None:
        self._db = store.db
        self._last_item: dict[str, int] = {}  # by model, as are the pages
        self._pages: dict[str, dict[tuple[object, ...], list[Any]]] = {}

    def __call__(self, key: ReplyKey, slot: Slot) -> list[Candidate]:
        """Those of the run that was named first come first."""
        role, callee, turn, sample = slot
        rows = self._from_page(key) if (role, turn) == ("model", 0) else None
        if rows is None:
            which = "(item, model, repeat, role, callee, turn, sample) = (?, ?, ?, ?, ?, ?, ?)"
            rows = self._db.select(_query(which), *key, *slot)
        found = []
        for _, _, row, source, root, body, digest, at, cost, origin in rows:
            reply = self._db.decode(_REPLY, body)
            call = Call(role, callee, reply, turn, sample, "answered", digest, at, cost, None, origin)
            found.append(Candidate(row, source, root, call))
        return found

    def _from_page(self, key: ReplyKey) -> list[Any] | None:
        """A result's first reply, once: by a second time, it may have been taken."""
        item, model, repeat = key
        follows, self._last_item[model] = self._last_item.get(model) == item - 1, item
        page = self._pages.get(model, {})
        if follows and not page:
            page = self._pages[model] = {}
            which = "item BETWEEN ? AND ? AND model = ? AND role = 'model' AND turn = 0"
            for row in self._db.select(_query(which), item, item + _PAGE, model):
                page.setdefault(row[:2], []).append(row)
        if (rows := page.pop((item, repeat), None)) is None:
            page.clear()
        return rows


def _query(which: str) -> str:
    return f"{_CANDIDATES} FROM reusable WHERE {which} ORDER BY rowid"


def reused(store: RunReader) -> list[Reused]:
    query = "role, callee, origin, count(*), iif(count(cost) = count(*), total(cost), NULL) FROM calls"
    rows = store.db.select(f"{query} WHERE origin NOTNULL AND state = 'answered' GROUP BY 1, 2, 3")
    return list(map(Reused._make, rows))


def reused_count(store: RunReader) -> int:
    return sum(each.replies for each in reused(store))


def results_with_replies(store: RunReader, model: str) -> bytearray:
    """A byte for each item and repeat: 1 where a reply waits."""
    repeats = store.plan.repeats
    marks = bytearray(store.item_count * repeats)
    for item, repeat in store.db.stream("item, repeat FROM reusable WHERE model = ?", model):
        marks[item * repeats + repeat] = 1
    return marks


def end_of_reusable(store: RunReader, model: str) -> int:
    """The length of the shortest prefix of the items that holds every reply that waits."""
    return int(store.db.select("ifnull(max(item) + 1, 0) FROM reusable WHERE model = ?", model)[0][0])


def names_only_reused(store: RunReader, role: Role, callee: str) -> set[str]:
    """The served names that no reply of this run's own has given."""
    query = "served_model FROM calls WHERE role = ? AND callee = ? AND state = 'answered' GROUP BY 1"
    return {name for (name,) in store.db.select(f"{query} HAVING count(origin) = count(*)", role, callee)}


def withdrawn(store: RunReader) -> list[tuple[Role, str, str, int]]:
    """The role, the callee, the cause and the count of reused replies that were then set aside."""
    query = "role, callee, json_extract(body, '$.retries[0]'), count(*) FROM calls"
    return store.db.select(f"{query} WHERE origin NOTNULL AND state = 'wasted' GROUP BY 1, 2, 3")


def asked_otherwise(store: RunReader, sources: Collection[int]) -> list[tuple[Role, str, int]]:
    """By role and callee, the calls that were bought since their request was not the earlier run's."""
    return store.db.select(
        "role, callee, count(DISTINCT id) FROM reusable"
        " JOIN calls USING (item, model, repeat, role, callee, turn, sample)"
        " WHERE state = 'answered' AND calls.origin ISNULL AND calls.request_hash != reusable.request_hash"
        f" AND source IN ({', '.join(map(str, sources))}) GROUP BY 1, 2"
    )


class ScratchRun:
    """For a dry run: the items and the candidates that a run would hold, in a database of their own."""

    def __init__(self, db: sqlite3.Connection, items: Iterable[tuple[str, Item]]) -> None:
        self.db = db
        create_tables(db)
        db.execute("CREATE TABLE chosen (key INTEGER PRIMARY KEY, suite TEXT, body BLOB)")
        rows = ((key, suite, jsonio.encode(item)) for key, (suite, item) in enumerate(items))
        db.executemany("INSERT INTO chosen VALUES (?, ?, ?)", rows)

    def items(self) -> Iterator[tuple[int, str, Item]]:
        for key, suite, body in self.db.execute("SELECT key, suite, body FROM chosen ORDER BY key"):
            yield key, suite, _ITEM.decode(body)

    def counts(self) -> Iterator[dict[str, dict[tuple[Role, str], tuple[int, int]]]]:
        """For each item, by model, role and callee: the replies that wait, and for how many repeats."""
        rows = self.db.execute(
            "SELECT key, model, role, callee, count(DISTINCT repeat || ' ' || turn || ' ' || sample),"
            " count(DISTINCT repeat) FROM chosen LEFT JOIN reusable ON item = key"
            " GROUP BY 1, 2, 3, 4 ORDER BY 1"
        )
        for _, of_item in groupby(rows, itemgetter(0)):
            counts: dict[str, dict[tuple[Role, str], tuple[int, int]]] = {}
            for _, model, role, callee, replies, repeats in of_item:
                counts.setdefault(model, {})[role, callee] = replies, repeats
            yield counts
