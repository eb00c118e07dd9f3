"""Makes people's reviews into entries, and saves them together with the verdicts that follow from them."""

import sqlite3
import time
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from fire_tui.core.errors import InputError, StoreError, did_you_mean
from fire_tui.core.text import one_line
from fire_tui.core.types import LABELS, Item
from fire_tui.engine.reviewing import Rescorer
from fire_tui.scorers.scoring import Scoring, gold_problem
from fire_tui.scorers.verdicts import has_gold
from fire_tui.store.calls import ReplyKey
from fire_tui.store.database import transaction
from fire_tui.store.migrations import create_tables
from fire_tui.store.reader import RunReader
from fire_tui.store.reviews import (
    Action,
    Change,
    Entry,
    last_entry,
    read_reviews,
    reply_digest,
    with_gold,
    write_entries,
    write_verdicts,
)
from fire_tui.store.writer import RunWriter
from fire_tui.suites.formats.rows import Row, RowError, is_blank, shown, text_of
from fire_tui.suites.golds import count_inline_options, yes_or_no
from fire_tui.suites.own.kinds import KINDS

_LONGEST_REASON = 4000
_RIGHT = ("correct", "right", "pass", "passed", "通过")
_WRONG = ("wrong", "incorrect", "fail", "failed", "不通过")


class Review(NamedTuple):
    """What a person asks for, as typed."""

    item: int
    action: Action
    value: object = ""
    reviewer: str = ""
    reason: str = ""
    model: str = ""
    repeat: int | None = None
    turn: int = 0  # from 1


def entries_of(store: RunReader, review: Review) -> list[Entry]:
    """One, or one for each repeat that is overruled. Raises `RowError`."""
    reviewer, reason = one_line(review.reviewer, 100), one_line(review.reason, _LONGEST_REASON)
    if not reviewer:
        raise RowError("there is no `reviewer`.")
    entry = Entry(0, review.item, None, None, review.action, Change(), reviewer, reason, time.time())
    if review.action == "gold":
        return [replace(entry, change=read_gold(store.original_item(review.item), review.value, review.turn))]
    if review.action == "overrule":
        return list(_overrules(store, review, entry))
    if review.action == "note":
        note = one_line(f"{text_of(review.value, 'value')} {reason}", _LONGEST_REASON)
        if not note:
            raise RowError("a note needs its text, in `reason`.")
        return [replace(entry, reason=note, model=_model(store, review.model) if review.model else None)]
    return [entry]


def undoing(store: RunReader, number: int, reviewer: str, reason: str = "") -> Entry:
    """Raises `RowError`."""
    entries = store.reviews.entries
    at = bisect_left(entries, number, key=lambda each: each.id)
    if at == len(entries) or (entry := entries[at]).id != number:
        raise RowError(f"there is no entry {number}. `fire-tui review RUN --log` lists them.")
    if entry.action == "undo":
        raise RowError(f"entry {number} undid another. To bring that one back, make it again.")
    (undo,) = entries_of(store, Review(entry.item, "undo", "", reviewer, reason))
    return replace(undo, model=entry.model, repeat=entry.repeat, undoes=number)


def gold_as_typed(gold: Item | Change) -> Any:
    return [gold.answer, *gold.other_answers] if gold.other_answers else gold.answer


def read_gold(item: Item, value: object, turn: int = 0) -> Change:
    """It is read as an item file's `answer` is, and must fit the prompt that was sent."""
    turns = [number for number, each in enumerate(item.turns, 1) if has_gold(each)]
    if turns and turn not in turns:
        if turn or len(turns) > 1:
            raise RowError(f"say in `turn` which gold is meant: that of turn {' or '.join(map(str, turns))}.")
        turn = turns[0]
    turn = turn if turns else 0
    asked = item.turns[turn - 1] if turn else item
    if not has_gold(asked):
        raise RowError(f"a {item.kind} item has no gold to correct. Overrule its verdicts, or exclude it.")
    if value == gold_as_typed(asked):  # A publisher's gold may be in no form that a user's file takes.
        return Change(asked.answer, asked.other_answers, turn)
    if is_blank(value):
        raise RowError("there is no `value`, which must hold the right answer.")
    try:
        read = KINDS.get(asked.kind)
        row: Row = {"answer": value, "multi": asked.multi}
        # A publisher's question may label its options in a way that we do not count.
        is_uncounted = asked.kind == "choice" and count_inline_options(asked.question) < 2
        question = " ".join(LABELS) if is_uncounted else asked.question
        fields = read(row, question, asked.options) if read else row
    except RowError as error:
        raise RowError(str(error).replace("`answer`", "the gold")) from None
    change = Change(fields["answer"], fields.get("other_answers", ()))
    if asked.kind == "json" and (unasked := change.answer.keys() - asked.answer.keys()):
        raise RowError(f"the models were not asked for the fields {shown(sorted(unasked))}.")
    if problem := gold_problem(with_gold(asked, change)):
        raise RowError(f"the gold cannot be scored: {problem}.")
    return replace(change, turn=turn)


def _overrules(store: RunReader, review: Review, entry: Entry) -> Iterator[Entry]:
    model, repeats = _model(store, review.model), range(store.plan.repeats)
    if review.repeat is not None and review.repeat not in repeats:
        raise RowError(f"`repeat` is {review.repeat}, and this run's are numbered from 0 to {repeats[-1]}.")
    score = _read_score(text_of(review.value, "value"), store.original_item(review.item))
    saved = {
        each.repeat: each
        for each in store.history(review.item)
        if each.model == model and each.reply and review.repeat in (None, each.repeat)
    }
    if not saved:
        raise RowError(f"{one_line(model)} has no reply to this item, so there is no verdict to overrule.")
    for repeat, each in saved.items():
        change = Change(score=score, reply=reply_digest(store.answered(ReplyKey(review.item, model, repeat))))
        yield replace(entry, model=each.model, repeat=repeat, change=change)


def _model(store: RunReader, typed: str) -> str:
    names = store.plan.subjects
    found = (
        [typed] if typed in names else [name for name in names if typed.casefold() in ("", name.casefold())]
    )
    if len(found) != 1:
        problem = f"{shown(typed)} is no model of this run.{did_you_mean(typed, names)}"
        raise RowError(f"{problem if typed else 'there is no `model`.'} The models are {', '.join(names)}.")
    return found[0]


def is_graded(item: Item) -> bool:
    return any(each.kind == "rubric" for each in (item, *item.turns))


def _read_score(typed: str, item: Item) -> float:
    word = unicodedata.normalize("NFKC", typed).strip().lower()
    if word in _RIGHT or yes_or_no(word) in ("yes", "是"):
        return 100.0
    if word in _WRONG or yes_or_no(word):
        return 0.0
    with suppress(ValueError):
        number = float(word.replace(",", ".").removesuffix("%"))
        if is_graded(item) and 1 <= number <= 5 and "%" not in word:
            return (number - 1) * 25
        if number in (0, 100) or (number == 1 and "%" not in word):
            return 100.0 * bool(number)
    wanted = "a grade from 1 to 5" if is_graded(item) else "correct or wrong"
    raise RowError(f"to overrule, `value` must be {wanted}, not {shown(typed)}.")


def open_for_review(folder: Path) -> RunReader:
    store = RunReader(folder)
    try:
        store.require_scores()
    except InputError:
        store.close()
        raise
    return store


async def save(store: RunReader, entries: Sequence[Entry]) -> list[Entry]:
    """All or none. Returns those that were new: one that is in force already is not added again.

    It needs no lock on the run, which may be at work, and others may be reviewing it too.
    """
    scoring = Scoring(store.plan)
    try:
        while (added := await _try_to_save(store, Rescorer(store, scoring), entries)) is None:
            pass
    except sqlite3.Error as error:
        advice = " Review a copy of its folder." * ("readonly" in str(error))
        raise StoreError(f"The review cannot be saved to {store.folder}: {error}.{advice}") from None
    finally:
        await scoring.close()
    store.adopt(store.plan)
    return added


async def _try_to_save(store: RunReader, rescorer: Rescorer, entries: Sequence[Entry]) -> list[Entry] | None:
    """None where the run changed while the verdicts were being worked out."""
    db, before = store.db, read_reviews(store.db)
    new = {entry.subject: entry for entry in entries if _is_new(entry, before.in_force, before.undone)}
    if not new:
        return []
    if not db.is_current:
        RunWriter(store.folder).close()  # which converts it
        db.select("1")
    if not before.entries:
        create_tables(db.connection)
    after = before.adding(new.values())
    items = sorted({entry.item for entry in new.values()} & after.items)
    counting = f"count(*) FROM verdicts WHERE item IN ({', '.join(map(str, items))})"
    count, changed = db.select(counting), await rescorer.changes(after, items)
    with transaction(db.connection):
        if last_entry(db.connection) != before.last or db.select(counting) != count:
            return None
        write_entries(db.connection, added := after.entries[len(before.entries) :])
        write_verdicts(db.connection, after, changed)
    return added


def _is_new(entry: Entry, in_force: dict[tuple[object, ...], Entry], undone: set[int]) -> bool:
    if entry.undoes:
        return entry.undoes not in undone
    held = in_force.get(entry.subject)
    # An item is excluded once, so that one undo brings it back.
    return not held or (entry.action != "exclude" and replace(held, id=0, at=entry.at) != entry)
