"""Writing a run. A call costs money, and is committed before anything is waited for. A verdict can wait."""

import sqlite3
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, cast

import msgspec
from filelock import BaseFileLock

from fire_tui import __version__
from fire_tui.core import jsonio
from fire_tui.core.errors import InputError
from fire_tui.core.plan import Plan, Price
from fire_tui.core.types import Reply, Role, Verdict
from fire_tui.stats.cost import dearest
from fire_tui.store.calls import (
    ADD_CALL,
    ADD_VERDICT,
    REMOVE_CALL,
    SET_FACT,
    UNANSWERED,
    Call,
    ReplyKey,
    Row,
    call_row,
    insertion,
    verdict_row,
)
from fire_tui.store.database import transaction
from fire_tui.store.filesystem import lock_for_writing
from fire_tui.store.log import clear_mark, give_up_log, require_log
from fire_tui.store.reader import UNSCORED, RunReader
from fire_tui.store.reviews import Reviews, StoredVerdict, last_entry, write_verdicts
from fire_tui.store.saver import Saver

# Replies that have arrived together share a commit, when the last commit was this recent: so many at most.
_BURST_SECONDS, _MOST_IN_A_COMMIT = 0.002, 8
_ADD_EXCLUDED = ADD_VERDICT.replace("INSERT INTO verdicts", "REPLACE INTO excluded_verdicts")
_OF_RESULT = "item = ? AND model = ? AND repeat = ?"


class RunWriter(RunReader):
    def __init__(self, folder: Path, lock: BaseFileLock | None = None, *, without_log: bool = False) -> None:
        super().__init__(folder)
        self._verdicts: list[Row] = []
        # Runs a function before the event loop next waits. Without it, each call has its own commit.
        self.call_soon: Callable[[Callable[[], None]], object] | None = None
        self._calls_to_add: list[Row] = []
        self._calls_to_remove: list[Row] = []
        self._free_calls: list[Row] = []
        self._committed_at = 0.0
        self.reopened: list[ReplyKey] | None = None  # by the latest `reopen_unscored`, if any
        # Whether the user has just asked for its batches to be cancelled, and what is to follow.
        self.cancel_batches: Literal["", "and stop", "and go on"] = ""
        self._is_short_of_room = self._is_closed = False
        try:
            lock = lock or lock_for_writing(folder)
            if without_log:
                give_up_log(self.db)
            else:
                require_log(self.db, is_writer=True)
            self.saver = Saver(self.db, lock)
            self._write = self.saver.write
            self._take_over()
        except BaseException:
            super().close()
            if lock:
                lock.release()
            raise

    def _gather_files(self) -> None:
        """A writer does that once it has the lock."""

    def _take_over(self) -> None:
        # The writer that held the lock until now may have changed the plan since it was read.
        if (plan := self.fact("plan", Plan)) and plan != self.plan:
            self.adopt(plan)
        if unknown := list(_unknown_fields(self.fact("plan", dict), msgspec.to_builtins(self.plan))):
            raise InputError(
                f"The run in {self.folder} has settings that this version does not know "
                f"({', '.join(unknown)}), and so would not keep to. Upgrade fire-tui."
            )
        with self.saver.patiently():
            self.db.migrate()
            clear_mark(self.db)
        self._last_call: int = self.db.select("ifnull(max(id), 0) FROM calls")[0][0]

    def begin(self, plan: Plan) -> None:
        """Call it each time the run is started or resumed."""
        with self.saver.patiently():
            self.saver.choose_journal()
        # Whatever an earlier writer had in flight will never arrive.
        self._write((f"UPDATE calls SET state = 'wasted' WHERE {UNANSWERED} AND batch ISNULL", [()]))
        start = (datetime.now(UTC).isoformat(), __version__, jsonio.encode(plan))
        self._write((insertion("starts", "started, version, plan"), [start]))
        self.save_plan(plan)
        self.set_fact("notice", "")
        self.set_ended(False)

    def set_ended(self, has_ended: bool) -> None:
        self._write((SET_FACT, [("activity", "null"), ("ended", jsonio.encode(has_ended))]))

    def save_plan(self, plan: Plan) -> None:
        prices = {(role, spec.name): spec.price for role, spec in self.plan.callees}
        # A price that the user corrects holds for the calls so far as well, by their tokens.
        reprice = "UPDATE calls SET cost = NULL, most_cost = iif(input_tokens ISNULL, most_cost * ?, NULL)"
        for role, spec in plan.callees:
            if (old := prices.get((role, spec.name), spec.price)) != spec.price:
                row = (_most_rise(old, spec.price), role, spec.name)
                self._write((f"{reprice} WHERE role = ? AND callee = ? AND origin ISNULL", [row]))
        self.adopt(plan)
        self.set_fact("plan", plan)

    def make_room(self, replies: int) -> int:
        """Holds back room on the disk for so many replies in flight. Returns how many it has room for."""
        self._commit_calls()
        fitting = self.saver.cover(replies)
        self._is_short_of_room = fitting < replies
        return fitting

    @property
    def notice(self) -> str:
        few = "The disk is nearly full, so fewer requests are sent at a time" * self._is_short_of_room
        return self.saver.notice or few

    def set_fact(self, name: str, value: object) -> None:
        self._write((SET_FACT, [(name, jsonio.encode(value))]))

    def add_call(self, key: ReplyKey, call: Call, instead_of: Sequence[int] = ()) -> int:
        """Returns its id. The calls with the ids in `instead_of` go in the same commit."""
        self._last_call += 1
        self._calls_to_add.append(row := call_row(self._last_call, key, call))
        if instead_of:
            self._calls_to_remove += zip(instead_of)
        if call.state != "answered":
            self._commit_calls()
            return self._last_call
        self.saver.reserve.saw_reply(len(cast(bytes, row[-1])))
        if not self.call_soon or len(self._calls_to_add) >= _MOST_IN_A_COMMIT:
            self._commit_calls()
        elif len(self._calls_to_add) == 1:
            if time.monotonic() - self._committed_at < _BURST_SECONDS:
                self.call_soon(self._commit_calls)
            else:
                self._commit_calls()
        return self._last_call

    def add_call_soon(self, key: ReplyKey, call: Call) -> int:
        """Returns its id. It is committed, with any others, by the time the event loop has gone round."""
        self._last_call += 1
        self._calls_to_add.append(call_row(self._last_call, key, call))
        if self.call_soon:
            self.call_soon(self._commit_calls)
        else:
            self._commit_calls()
        return self._last_call

    def add_free_call(self, key: ReplyKey, call: Call) -> None:
        """One that costs nothing to make again. It waits for the next commit."""
        self._last_call += 1
        self._free_calls.append(call_row(self._last_call, key, call))

    def answered(self, key: ReplyKey) -> list[Call]:
        self._commit_calls()
        return super().answered(key)

    def new_call_id(self) -> int:
        self._last_call += 1
        return self._last_call

    def sync(self) -> None:
        """Raises unless all that was written is on the disk itself, where a loss of power leaves it."""
        self._save_all()
        self.saver.sync()

    def remove_calls(self, ids: Sequence[int]) -> None:
        """For submitted calls that turn out not to have been billed."""
        self._commit_calls()
        self._write((REMOVE_CALL, list(zip(ids))))

    def _commit_calls(self) -> None:
        if self._free_calls:
            self._calls_to_add[:0], self._free_calls = self._free_calls, []
        if added := self._calls_to_add:
            removed, self._calls_to_add, self._calls_to_remove = self._calls_to_remove, [], []
            writes = [(ADD_CALL, added), (REMOVE_CALL, removed)] if removed else [(ADD_CALL, added)]
            self._write(*writes, size=sum(len(cast(bytes, row[-1])) for row in added))
            self._committed_at = time.monotonic()

    def add_verdict(
        self, key: ReplyKey, stratum: int, verdict: Verdict, *, is_excluded: bool = False
    ) -> None:
        if is_excluded:
            self._commit_calls()
            self._write((_ADD_EXCLUDED, [verdict_row(key, stratum, verdict)]))
        else:
            self._verdicts.append(verdict_row(key, stratum, verdict))

    def last_review(self) -> int | None:
        """The number of the latest entry, which another program may have added. It never waits."""
        if self._is_closed or self.saver.is_held:
            return None
        try:
            return last_entry(self.db.connection)
        except sqlite3.Error:
            return None

    def save_reviewed(self, reviews: Reviews, changed: Sequence[tuple[StoredVerdict, Verdict]]) -> bool:
        """Not if there are newer entries."""
        with self.saver.patiently(), transaction(self.db.connection):
            if is_latest := last_entry(self.db.connection) == reviews.last:
                write_verdicts(self.db.connection, reviews, changed)
        return is_latest

    def flush(self) -> None:
        """Save the verdicts given so far, but never ahead of the replies that they are about."""
        self._commit_calls()
        if self._verdicts:
            verdicts, self._verdicts = self._verdicts, []
            self._write((ADD_VERDICT, verdicts))
        self.saver.flush()

    def reopen_unscored(self) -> list[ReplyKey]:
        """Forget `failed` and `unjudged` verdicts, so that they are tried again."""
        self.reopened = self._reopen("outcome = 'unjudged'" if self.plan.scored_from else UNSCORED)
        return self.reopened

    def reopen_doubtful(self) -> list[ReplyKey]:
        """Forget doubtful verdicts, so that they go to the reader."""
        return self._reopen("doubtful")

    def reopen_truncated(self, plan: Plan, *, ask_again: bool = True) -> None:
        """Forget `truncated` verdicts. With `ask_again`, replies that the token limit cut are set aside,
        to be asked for under the new plan. An episode's earlier turns stand."""
        cut = (
            "(item, model, repeat) IN (SELECT item, model, repeat FROM verdicts WHERE outcome = 'truncated')"
            " AND role != 'tool' AND (role != 'model' OR json_extract(body, '$.finish') = 'length')"
        )
        self._withdraw(
            plan,
            *[f"UPDATE calls SET state = 'superseded' WHERE state = 'answered' AND {cut}"] * ask_again,
            "DELETE FROM verdicts WHERE outcome = 'truncated'",
        )

    def supersede_from(self, key: ReplyKey, reply: int, tool_result: int) -> None:
        """An episode's calls from these turns on, which followed a reply that has been withdrawn."""
        self._commit_calls()
        later = "(role = 'model' AND turn >= ? OR role = 'tool' AND turn >= ?)"
        statement = (
            f"UPDATE calls SET state = 'superseded' WHERE {_OF_RESULT} AND state = 'answered' AND {later}"
        )
        self._write((statement, [(*key, reply, tool_result)]))

    def was_interrupted(self, key: ReplyKey, turn: int) -> bool:
        """Whether that tool call began, and left no result."""
        self._commit_calls()
        query = f"1 FROM calls WHERE {_OF_RESULT} AND role = 'tool' AND turn = ? AND +{UNANSWERED}"
        return bool(self.db.select(query, *key, turn))

    def withdraw_replies(
        self, role: Role, name: str, which: Callable[[Reply], bool], why: str, *, only_reused: bool = False
    ) -> dict[ReplyKey, bool]:
        """Make some replies wasted calls. Returns their results, and whether each has lost a verdict."""
        self._save_all()
        query = "id, item, model, repeat, CAST(body AS BLOB) FROM calls WHERE role = ? AND callee = ?"
        query += " AND origin NOTNULL" * only_reused
        decoder = msgspec.json.Decoder(Reply)
        keys = {
            number: ReplyKey(*key)
            for number, *key, body in self.db.stream(f"{query} AND state = 'answered'", role, name)
            if which(self.db.decode(decoder, body))
        }
        calls = f"id IN ({', '.join(map(str, keys))})"
        theirs = (
            f"verdicts WHERE (item, model, repeat) IN (SELECT item, model, repeat FROM calls WHERE {calls})"
        )
        scored = set(self.db.select(f"item, model, repeat FROM {theirs}"))
        body = f"json_set(body, '$.retries', json_array(CAST(x'{why.encode().hex()}' AS TEXT)))"
        waste = f"UPDATE calls SET state = 'wasted', body = {body} WHERE {calls}"
        # A judge's call of format 1 has no hash to show that it was about another reply.
        opinions = (
            "UPDATE calls SET state = 'superseded' WHERE state = 'answered' AND role IN ('judge', 'reader')"
            f" AND (item, model, repeat) IN (SELECT item, model, repeat FROM calls WHERE {calls})"
        )
        self._withdraw(self.plan, waste, f"DELETE FROM {theirs}", *[opinions] * (role == "model"))
        return {key: key in scored for key in keys.values()}

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self.saver.on_trouble = self.saver.on_trouble or (lambda _: None)
            self.saver.reserve.release()
            self.flush()
            self.saver.close()

    def _reopen(self, which: str) -> list[ReplyKey]:
        self._save_all()
        keys = [ReplyKey(*row) for row in self.db.select(f"item, model, repeat FROM verdicts WHERE {which}")]
        if keys:
            self._withdraw(self.plan, f"DELETE FROM verdicts WHERE {which}")
        return keys

    def _save_all(self) -> None:
        self.flush()
        self.saver.start_afresh()

    def _withdraw(self, plan: Plan, *statements: str) -> None:
        self.flush()
        connection = self.db.connection
        with self.saver.patiently(), transaction(connection):
            if sum(connection.execute(statement).rowcount for statement in statements):
                # The revision tells readers to count again.
                facts = {"revision": (self.fact("revision", int) or 0) + 1, "plan": plan}
                connection.executemany(SET_FACT, [(name, jsonio.encode(facts[name])) for name in facts])


def _most_rise(old: Price | None, new: Price | None) -> float | None:
    """The most by which a new price multiplies what a call could have cost. None is unknown."""
    if not (old and new and old.input and old.output):
        return None
    before, now = dearest(old, 0), dearest(new, sys.maxsize)
    return max(now.input / before.input, now.output / before.output)


def _unknown_fields(stored: Any, known: Any) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(known, dict):
        for name, value in stored.items():
            yield from _unknown_fields(value, known[name]) if name in known else [name]
    elif isinstance(stored, list) and isinstance(known, list | tuple):
        for pair in zip(stored, known, strict=False):
            yield from _unknown_fields(*pair)
