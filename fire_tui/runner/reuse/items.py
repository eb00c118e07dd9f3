"""Which of an earlier run's items are the new run's. It is done in SQLite, so that memory does not grow."""

import sqlite3
from array import array
from collections.abc import Iterable, Iterator
from functools import partial
from hashlib import blake2b
from itertools import starmap
from typing import NamedTuple

from fire_tui.core import jsonio
from fire_tui.core.plan import Plan
from fire_tui.core.types import Item, Request
from fire_tui.engine.ask import request_hash
from fire_tui.engine.sameness import changed
from fire_tui.scorers.judged.rubric import FIRE_RM
from fire_tui.store.calls import Row
from fire_tui.store.reader import RunReader

# An item's key in the new run, its suite, and the item.
Items = Iterable[tuple[int, str, Item]]

_ITEM_COLUMNS = "key INTEGER PRIMARY KEY, suite, id, prompt, sequel, judged, is_plain"
# Among items with one prompt, each is matched to its own earlier self where that can be told.
_LIKENESSES = ("prompt, suite, id", "prompt, id", "prompt, sequel", "prompt")


class Likeness(NamedTuple):
    """Of a pair of items, which have the same prompt."""

    prompt: bytes  # its hash
    goes_on_alike: bool  # the later turns and the tools are the same
    is_judged_alike: bool  # so is all that a judge sees


class ItemPairs:
    """The new run's items are `wanted`, and those of one earlier run at a time are `held`."""

    def __init__(self, scratch: sqlite3.Connection, plan: Plan, items: Items) -> None:
        self._scratch, self._plan = scratch, plan
        self._list("wanted", items)

    def pair_with(self, store: RunReader) -> None:
        """A review there changes neither what was asked nor what was paid for, and so plays no part."""
        scratch, self._theirs = self._scratch, store.plan
        self._same_templates = _judges_templates(self._plan) == _judges_templates(store.plan)
        self._has_same_tools = self._plan.offered_tools == store.plan.offered_tools
        theirs = store.items(store.asked_keys, corrected=False)
        self._list("held", ((key, store.strata[stratum].suite, item) for key, stratum, item in theirs))
        scratch.execute("DROP TABLE IF EXISTS pairs")
        scratch.execute("CREATE TABLE pairs (held INTEGER PRIMARY KEY, wanted INTEGER UNIQUE)")
        for likeness in _LIKENESSES:
            held, wanted = (
                f"(SELECT key, {likeness}, row_number() OVER (PARTITION BY {likeness} ORDER BY key) AS nth"
                f" FROM {table} WHERE key NOT IN (SELECT {table} FROM pairs))"
                for table in ("held", "wanted")
            )
            scratch.execute(
                f"INSERT INTO pairs SELECT a.key, b.key FROM {held} a JOIN {wanted} b USING ({likeness}, nth)"
            )
        # By an item's key there, its key here, or -1.
        self.new_keys = array("q", [-1]) * store.item_count
        for old, new in scratch.execute("SELECT held, wanted FROM pairs"):
            self.new_keys[old] = new

    def __len__(self) -> int:
        return self._count("pairs")

    def is_plain(self, wanted: int) -> bool:
        """Whether it has one turn."""
        return bool(
            self._scratch.execute("SELECT is_plain FROM wanted WHERE key = ?", [wanted]).fetchone()[0]
        )

    def likeness(self, held: int) -> Likeness:
        query = "SELECT a.prompt, a.sequel = b.sequel, a.judged = b.judged FROM held a, wanted b"
        prompt, sequel, judged = self._scratch.execute(
            f"{query} WHERE a.key = ? AND b.key = ?", [held, self.new_keys[held]]
        ).fetchone()
        return Likeness(prompt, sequel and self._has_same_tools, judged and self._same_templates)

    def differences(self) -> Iterator[str]:
        """Why the earlier run has no reply for some items."""
        count, ours, theirs = self._count, self._plan, self._theirs
        unpaired = "wanted WHERE key NOT IN (SELECT wanted FROM pairs)"
        left = "SELECT id FROM held WHERE key NOT IN (SELECT held FROM pairs)"
        wanted, paired, reworded = count("wanted"), count("pairs"), count(f"{unpaired} AND id IN ({left})")
        if reworded:
            causes = "; ".join(_prompt_changes(theirs, ours))
            causes = causes and f" ({causes})"
            yield f"the prompt differs for {reworded:,} of the {wanted:,} items{causes}"
        if new := wanted - paired - reworded:
            yield f"it did not ask {new:,} of the {wanted:,} items"
        if not self._has_same_tools:
            yield "the tools differ"
        paired_items = "pairs JOIN held ON held.key = pairs.held JOIN wanted ON wanted.key = pairs.wanted"
        if altered := count(f"{paired_items} WHERE held.sequel != wanted.sequel"):
            yield f"the later turns or the tools differ for {altered:,} of the {wanted:,} items"

    def _count(self, rows: str) -> int:
        number: int = self._scratch.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]
        return number

    def _list(self, table: str, items: Items) -> None:
        self._scratch.execute(f"DROP TABLE IF EXISTS {table}")
        self._scratch.execute(f"CREATE TABLE {table} ({_ITEM_COLUMNS})")
        rows = starmap(partial(_row, bool(self._plan.judges)), items)
        self._scratch.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def _row(has_judges: bool, key: int, suite: str, item: Item) -> Row:
    prompt, sequel = request_hash(Request(item.messages)), _digest(item.as_put) if item.is_episode else b""
    return key, suite, item.id, prompt, sequel, _as_judged(item) if has_judges else b"", not item.turns


def _as_judged(item: Item) -> bytes:
    turns = item, *item.turns
    asked = [(each.kind, each.language, each.question, each.options) for each in turns]
    return _digest(asked, [(each.answer, each.other_answers, each.rubric, each.reference) for each in turns])


def _digest(*values: object) -> bytes:
    return blake2b(jsonio.encode(values), digest_size=12).digest()


def _judges_templates(plan: Plan) -> dict[str, str]:
    purposes = ("rubric", "equivalence", *((FIRE_RM, "rubric-system") if FIRE_RM in plan.prompts else ()))
    return {name: text for name, text in plan.prompts.items() if name.partition(".")[0] in purposes}


def _prompt_changes(was: Plan, now: Plan) -> Iterator[str]:
    if was.shots != now.shots:
        yield changed("shots", was.shots, now.shots)
    if was.seed != now.seed and (now.shots or any(suite.generated for suite in now.suites)):
        yield changed("seed", was.seed, now.seed)
    for name, text in now.prompts.items():
        if was.prompts.get(name, text) != text:
            yield f"the template {name} differs"
