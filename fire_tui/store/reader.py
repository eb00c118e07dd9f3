"""Reading a run. Any number of readers may do so while it is being written."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from fire_tui.core import jsonio
from fire_tui.core.errors import InputError
from fire_tui.core.plan import Plan
from fire_tui.core.types import Item, Outcome, Place, Reply, Role, Verdict
from fire_tui.stats.cost import Spend
from fire_tui.store.calls import CALL_FIELDS, Call, ReplyKey, Saved, SavedGrade
from fire_tui.store.database import Database, Shape
from fire_tui.store.documents import stored_texts, with_documents
from fire_tui.store.filesystem import is_running
from fire_tui.store.log import require_log
from fire_tui.store.overflow import read_with_overflow
from fire_tui.store.reviews import Reviews, read_reviews, stored_verdicts
from fire_tui.store.spending import stored_spends


class _Prompt(msgspec.Struct):
    messages: msgspec.Raw = msgspec.Raw(b"[]")
    documents: msgspec.Raw = msgspec.Raw()
    turns: msgspec.Raw = msgspec.Raw()
    tools: msgspec.Raw = msgspec.Raw()


_ITEM = msgspec.json.Decoder(Item)
_PLACE = msgspec.json.Decoder(Place)
_PLAN = msgspec.json.Decoder(Plan)
_PROMPT = msgspec.json.Decoder(_Prompt)
_REPLY = msgspec.json.Decoder(Reply)
_VERDICT = msgspec.json.Decoder(Verdict)
_OUTCOMES = {outcome.value: outcome for outcome in Outcome}
# Long reads go a page at a time, so that they hold neither memory nor a lock.
_PAGE = 256
_PAGE_BYTES = 2 << 20
_COUNTED_AT_ONCE = 20_000
# The calls that are a model's replies. Where there are several turns, the last is the one that is scored.
REPLIES = "calls WHERE role = 'model' AND state = 'answered'"
EXCHANGES = "calls WHERE role IN ('model', 'tool') AND state = 'answered'"
GRADING_SAMPLE = "grading sample"  # the fact that holds its sizes
# SQLite writes whole numbers several times faster.
QUICK_SCORE = "iif(score = CAST(score AS INTEGER), CAST(score AS INTEGER), score)"
UNSCORED = "outcome IN ('failed', 'unjudged')"


class Stratum(NamedTuple):
    suite: str
    place: Place
    items: int


class StoredItem(NamedTuple):
    key: int
    stratum: int
    item: Item


class ReplyLengths(NamedTuple):
    """Of one model on one suite, in output tokens."""

    suite: str
    replies: int
    results: int
    tokens: float
    longest: int


class RunReader:
    def __init__(self, folder: Path) -> None:
        self.db = Database(folder)
        try:
            self._gather_files()
        except BaseException:
            self.db.connection.close()
            raise
        self._bytes_read = self._items_read = 0
        self._text_of = stored_texts(self.db)
        plan = self.fact("plan", Plan)
        if plan is None:
            raise InputError(f"The run in {folder} cannot be read: its settings are missing.")
        self._whole_strata = {
            key: Stratum(suite, self.db.decode(_PLACE, place), items)
            for key, suite, place, items in self.db.select("key, suite, place, items FROM strata")
        }
        # Stored, whether or not the sample has reached them.
        self.item_count = sum(stratum.items for stratum in self._whole_strata.values())
        self.adopt(plan)

    def _gather_files(self) -> None:
        require_log(self.db)
        read_with_overflow(self.db)

    @property
    def folder(self) -> Path:
        """A writer's changes when the run is moved."""
        return self.db.folder

    def is_running(self) -> bool:
        """A dashboard that is left open keeps the lock after its run has ended."""
        return is_running(self.folder) and not self.fact("ended", bool)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.connection.close()

    def freeze(self) -> None:
        """Read one state of the run until it is closed. That also spares each query its own locking."""
        self.db.connection.execute("BEGIN")

    # The plan and other facts

    def adopt(self, plan: Plan) -> None:
        """Sets `keys`, the items that count, and `strata`, which counts only those.

        They are those that the plan asks, `asked_keys`, less any that a review has excluded.
        """
        self.plan = plan
        self.reviews: Reviews = read_reviews(self.db)
        self.keys: Sequence[int] = range(self.item_count)
        self.strata = self._whole_strata
        room = {suite.name: suite.sample.size if suite.sample else self.item_count for suite in plan.suites}
        if any(suite.sample for suite in plan.suites):
            keys, counts = [], Counter[int]()
            for key, stratum in self.db.stream("key, stratum FROM items ORDER BY key"):
                if room[suite := self.strata[stratum].suite]:
                    room[suite] -= 1
                    counts[stratum] += 1
                    keys.append(key)
            self.keys = keys
            self.strata = {key: self.strata[key]._replace(items=count) for key, count in counts.items()}
        self.asked_keys = self.keys
        if excluded := self.reviews.excluded:
            self.keys, self.strata = [key for key in self.keys if key not in excluded], dict(self.strata)
            for key in excluded.keys() & self.asked_keys:
                stratum = self.item(key).stratum
                self.strata[stratum] = self.strata[stratum]._replace(items=self.strata[stratum].items - 1)

    def follow_reviews(self) -> None:
        """Takes in any that have been added since the run was opened."""
        if self.db.is_current and (self.db.select("max(id) FROM reviews")[0][0] or 0) != self.reviews.last:
            self.adopt(self.plan)

    def keys_of(self, model: str) -> Sequence[int]:
        """The items that this model is asked: fewer, if a race has stopped it."""
        stop = self.plan.stops.get(model)
        return self.keys if stop is None else self.keys[: bisect_left(self.keys, stop)]

    def counts_before(self, key: int) -> dict[tuple[str, Place], int]:
        """How many of the run's first items each suite and place has."""
        counted = f"key < ? AND key NOT IN ({', '.join(map(str, self.reviews.excluded))})"
        rows = self.db.select(f"stratum, count(*) FROM items WHERE {counted} GROUP BY stratum", key)
        return {(self.strata[stratum].suite, self.strata[stratum].place): count for stratum, count in rows}

    def fact(self, name: str, shape: type[Shape]) -> Shape | None:
        for (value,) in self.db.select("value FROM facts WHERE name = ? AND value != 'null'", name):
            return self.db.decode(msgspec.json.Decoder(shape), value)
        return None

    def server_facts(self) -> dict[str, object]:
        """What was really sent to each model and judge, and the weights that its server reported."""
        rows = self.db.select("name, value FROM facts WHERE name GLOB 'sent *' OR name GLOB 'weights *'")
        return {name: self.db.decode(msgspec.json.Decoder(), value) for name, value in rows}

    def starts(self) -> list[tuple[str, str]]:
        """When the run was started or resumed, and by which version."""
        return self.db.select("started, version FROM starts ORDER BY rowid")

    def plans_by_start(self) -> list[tuple[float, Plan]]:
        """The settings with which it was started or resumed, and when, in seconds since 1970."""
        rows = self.db.select("started, plan FROM starts ORDER BY rowid")
        return [(datetime.fromisoformat(at).timestamp(), self.db.decode(_PLAN, plan)) for at, plan in rows]

    def require_scores(self) -> None:
        if step := self.plan.step:
            raise InputError(
                f"{self.folder} is a step of the judge workshop ({step.name}), and holds no scores. "
                "`fire-tui view` shows its result."
            )

    # Items

    def items(self, keys: Sequence[int], *, corrected: bool = True) -> Iterator[StoredItem]:
        """The items with these keys, which must be in rising order, with the golds that reviews gave them."""
        for start in range(0, len(keys), _PAGE):
            left = keys[start : start + _PAGE]
            while page := self._page_of_items(left):
                left = left[bisect_right(left, page[-1][0]) :]
                for key, stratum, body in page:
                    item = self.db.decode(_ITEM, body)
                    self._bytes_read += len(body)
                    self._items_read += 1
                    if corrected and key in self.reviews.golds:
                        item = self.reviews.corrected(key, item)
                    yield StoredItem(key, stratum, self._whole(item) if item.documents else item)

    def _whole(self, stored: Item) -> Item:
        item = with_documents(stored, self._text_of)
        self._bytes_read += sum(len(document.text) for document in item.documents)
        return item

    def _page_of_items(self, keys: Sequence[int]) -> list[tuple[int, int, bytes]]:
        if not keys:
            return []
        page, size, marks = [], 0, ",".join("?" * len(keys))
        query = f"key, stratum, CAST(body AS BLOB) FROM items WHERE key IN ({marks}) ORDER BY key"
        with closing(self.db.stream(query, *keys)) as rows:
            for row in rows:
                page.append(row)
                if (size := size + len(row[2])) > _PAGE_BYTES:
                    break
        return page

    @property
    def item_bytes(self) -> int:
        """The mean size of the items read so far, with their documents."""
        return self._bytes_read // (self._items_read or 1)

    def item(self, key: int) -> StoredItem:
        return next(self.items([key]))

    def original_item(self, key: int) -> Item:
        return next(self.items([key], corrected=False)).item

    def suite_of(self, key: int) -> str:
        return self._whole_strata[self.db.select("stratum FROM items WHERE key = ?", key)[0][0]].suite

    def item_ids(self) -> Iterator[tuple[int, str, str]]:
        """The key, suite and id of each of `asked_keys`."""
        asked = set(self.asked_keys)
        for key, stratum, name in self.db.stream("key, stratum, json_extract(body, '$.id') FROM items"):
            if key in asked:
                yield key, self.strata[stratum].suite, name

    def item_as_asked(self, key: ReplyKey) -> Item:
        return self.plan.as_asked(self.item(key.item).item, key.model, key.repeat)

    def prompt_hashes(self) -> dict[str, str]:
        """By suite, over the prompts of the items asked. The order of asking does not change it."""
        digests, asked = defaultdict(list), set(self.asked_keys)
        for key, stratum, body in self.db.stream("key, stratum, CAST(body AS BLOB) FROM items"):
            if key in asked:
                prompt = self.db.decode(_PROMPT, body)
                sent: bytes | msgspec.Raw = prompt.messages
                if prompt.turns or prompt.tools:
                    sent = jsonio.encode(self.item(key).item.as_put)
                elif prompt.documents:
                    sent = jsonio.encode(self.item(key).item.messages)
                digests[self.strata[stratum].suite].append(sha256(sent).digest())
        return {suite: sha256(b"".join(sorted(each))).hexdigest() for suite, each in digests.items()}

    def clusters(self) -> dict[int, int]:
        """For each item key in a suite with clusters, the key of the first item in its cluster."""
        found: dict[int, int] = {}
        for suite in self.plan.suites:
            if suite.clustered or suite.generated:
                # Generated items of format 1 name their task only in a tag.
                path = "$.tags.task" if suite.generated else "$.cluster"
                query = "key, coalesce(json_extract(body, '$.cluster'), json_extract(body, ?)) FROM items"
                query += " WHERE stratum IN (SELECT key FROM strata WHERE suite = ?) ORDER BY key"
                firsts: dict[object, int] = {}
                for key, name in self.db.stream(query, path, suite.name):
                    found[key] = firsts.setdefault(name, key) if name else key
        return found

    # Calls

    def answered(self, key: ReplyKey) -> list[Call]:
        where = "item = ? AND model = ? AND repeat = ? AND state = 'answered'"
        return [call for _, call in self._calls(where, *key)]

    def reply(self, key: ReplyKey) -> Reply | None:
        return Saved(key.model, key.repeat, tuple(self.answered(key))).reply

    def all_calls(self) -> Iterator[tuple[ReplyKey, Call]]:
        """Those that were answered, even if they were then superseded, result by result."""
        columns = f"item, model, repeat, role, callee, CAST(body AS BLOB), {CALL_FIELDS}"
        query = f"{columns} FROM calls WHERE +state IN ('answered', 'superseded') ORDER BY 1, 2, 3, id"
        for item, model, repeat, role, callee, body, *fields in self.db.stream(query):
            yield ReplyKey(item, model, repeat), Call(role, callee, self.db.decode(_REPLY, body), *fields)

    def reply_lengths(self, role: Role, name: str) -> list[ReplyLengths]:
        rows = self.db.select(
            "suite, count(*), max(sum(turn = 0), 1), total(output_tokens), max(output_tokens) FROM calls"
            " JOIN items ON item = items.key JOIN strata ON stratum = strata.key"
            " WHERE role = ? AND callee = ? AND state = 'answered' AND output_tokens > 0 GROUP BY suite",
            role,
            name,
        )
        return list(map(ReplyLengths._make, rows))

    def times_and_names(self) -> dict[tuple[Role, str], tuple[list[float], list[str]]]:
        """By role and callee: how long each reply took, where that is known, and the names served."""
        # As one list of whole numbers, which is several times quicker than a row for each.
        rows = self.db.select(
            "role, callee, json_group_array(CAST(seconds * 1e6 + 0.5 AS INTEGER)) FILTER (WHERE seconds > 0),"
            " json_group_array(DISTINCT served_model) FILTER (WHERE served_model != '')"
            " FROM calls WHERE +state = 'answered' GROUP BY callee, role"
        )
        return {
            (role, callee): ([each / 1e6 for each in msgspec.json.decode(times)], msgspec.json.decode(names))
            for role, callee, times, names in rows
        }

    def has_answered(self, role: Role, name: str) -> bool:
        query = "1 FROM calls WHERE role = ? AND callee = ? AND +state = 'answered' LIMIT 1"
        return bool(self.db.select(query, role, name))

    def served_names(self, role: Role, name: str) -> dict[str, int]:
        """How many replies gave each name for the model behind them."""
        which = "role = ? AND callee = ? AND state = 'answered' AND served_model != ''"
        return dict(self.db.select(f"served_model, count(*) FROM calls WHERE {which} GROUP BY 1", role, name))

    def spending(self) -> list[Spend]:
        return stored_spends(self.db, self.plan, is_running=self.is_running())

    def _calls(self, where: str, *parameters: object) -> Iterator[tuple[tuple[str, int], Call]]:
        query = f"id, model, repeat, role, callee, CAST(body AS BLOB), {CALL_FIELDS} FROM calls WHERE {where}"
        for _, model, repeat, role, callee, body, *fields in sorted(self.db.select(query, *parameters)):
            yield (model, repeat), Call(role, callee, self.db.decode(_REPLY, body), *fields)

    # Verdicts

    def is_complete(self) -> bool:
        which = "1" if self.plan.count_failed_as_zero else f"NOT {UNSCORED}"
        count: int = self.db.select(f"count(*) FROM verdicts WHERE {which}")[0][0]
        return count == sum(len(self.keys_of(model)) for model in self.plan.subjects) * self.plan.repeats

    def scores(self, after: int = 0) -> Iterator[tuple[int, str, int, int, Outcome, float | None, bool]]:
        """Row number, model, stratum, item key, outcome, score and doubt of each verdict after a row."""
        query = "rowid, model, stratum, item, outcome, score, doubtful FROM verdicts WHERE rowid > ?"
        models, strata = set(self.plan.subjects), self._whole_strata
        for row, model, stratum, item, outcome, score, doubt in self.db.stream(
            f"{query} ORDER BY rowid", after
        ):
            if model not in models or stratum not in strata or outcome not in _OUTCOMES:
                raise self.db.damaged(f"verdict {row} has an unknown model, cell or outcome")
            yield row, model, stratum, item, _OUTCOMES[outcome], score, doubt

    def score_counts(self) -> list[tuple[Any, ...]] | None:
        """As `scores`, with a count for those that are alike. None if any needs a closer look."""
        last, counts = self.db.select("max(rowid) FROM verdicts")[0][0] or 0, Counter[tuple[Any, ...]]()
        # Counting here takes half the time of SQLite's GROUP BY, which sorts.
        columns = "model", "stratum", "outcome", QUICK_SCORE, "doubtful"
        for start in range(0, last, _COUNTED_AT_ONCE):
            page = "verdicts WHERE rowid > ? AND rowid <= ?", start, min(start + _COUNTED_AT_ONCE, last)
            counts.update(zip(*self.db.columns(columns, *page), strict=True))
        models = set(self.plan.subjects)
        if any(
            row[0] not in models or row[1] not in self.strata or row[2] not in _OUTCOMES for row in counts
        ):
            return None
        return [
            (last, model, stratum, _OUTCOMES[outcome], *rest, count)
            for (model, stratum, outcome, *rest), count in counts.items()
        ]

    def unscored_reasons(self) -> Iterator[tuple[str, str]]:
        """The model and the reason of each `failed` or `unjudged` verdict."""
        return self.db.stream(
            f"model, ifnull(json_extract(body, '$.reason'), '') FROM verdicts WHERE {UNSCORED}"
        )

    def answers_read(self, item: int, model: str) -> list[str]:
        """In the labels of the stored item, whatever order of options each repeat had."""
        query = "repeat, json_extract(body, '$.extracted') FROM verdicts WHERE item = ? AND model = ?"
        rows, stored = self.db.select(f"{query} ORDER BY repeat", item, model), self.item(item).item
        return [self.plan.in_first_order(stored, repeat, answer) for repeat, answer in rows if answer]

    def all_answers_read(self) -> Iterator[tuple[str, int, str]]:
        """The model, item key and answer as it was given, of each scored reply, repeat by repeat."""
        query = "model, item, ifnull(json_extract(body, '$.extracted'), '') FROM verdicts WHERE score NOTNULL"
        return self.db.stream(f"{query} ORDER BY item, model, repeat")

    def doubtful_scores(self, model: str) -> list[tuple[int, float]]:
        """The item key and the score of each doubtful verdict."""
        return self.db.select(
            "item, score FROM verdicts WHERE model = ? AND score NOTNULL AND doubtful", model
        )

    def judge_against_rule(self) -> dict[tuple[str, str], tuple[int, int]]:
        """By model and suite: the replies that both scored, and those on which they differ."""
        if not self.plan.judges:
            return {}
        rows = self.db.select(
            "model, suite, count(*), sum(score != json_extract(body, '$.by_rule.score'))"
            " FROM verdicts JOIN strata ON stratum = strata.key"
            " WHERE score + json_extract(body, '$.by_rule.score') IS NOT NULL GROUP BY model, suite"
        )
        return {(model, suite): (both, differing) for model, suite, both, differing in rows}

    def history(self, item: int, only: str | None = None) -> list[Saved]:
        """Every model's results for the item, or `only` this one's."""

        def verdicts(table: str) -> dict[tuple[str, int], Verdict]:
            rows = self.db.select(f"model, repeat, CAST(body AS BLOB) FROM {table} WHERE item = ?", item)
            return {(model, repeat): self.db.decode(_VERDICT, body) for model, repeat, body in rows}

        now, earlier = verdicts("verdicts"), verdicts("earlier_verdicts")
        if item in self.reviews.items:
            now = {each.key[1:]: each.verdict for each in stored_verdicts(self.db, item)}
        calls = defaultdict(list)
        for slot, call in self._calls("item = ? AND model = ifnull(?, model)", item, only):
            calls[slot].append(call)
        query = "model, repeat, attempt, grader, grade, reason FROM people_grades WHERE item = ?"
        graded = self.db.select(query, item)
        return [
            Saved(
                *slot,
                tuple(calls[slot]),
                now.get(slot),
                earlier.get(slot),
                tuple(SavedGrade(*row[2:]) for row in graded if row[:2] == slot),
            )
            for slot in sorted({*now, *calls})
            if only in (None, slot[0])
        ]
