"""Which items a list holds: by place, outcome, doubt, text, and change against another model."""

import time
from bisect import bisect_left
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import compress, filterfalse
from pathlib import Path
from typing import Any, NamedTuple

from fire_tui.core.errors import InputError
from fire_tui.core.types import Outcome, Place
from fire_tui.stats.totals import counted_score, item_mean
from fire_tui.store.reader import RunReader
from fire_tui.store.text_search import Query, TextSearch

_STEPS_BETWEEN_CHECKS = 50_000
_SECONDS_BETWEEN_REPORTS = 0.2

Groups = dict[str, list[int]]  # the rising keys under each filter


class SearchReader(RunReader):
    def interrupt_when(self, superseded: Callable[[], bool]) -> None:
        self.db.connection.set_progress_handler(superseded, _STEPS_BETWEEN_CHECKS)

    def revision(self) -> int:
        """Rises when replies or verdicts are withdrawn, after which row numbers are used again."""
        return self.fact("revision", int) or 0

    def last_verdict(self) -> int:
        return self.db.select("max(rowid) FROM verdicts")[0][0] or 0

    def last_call(self) -> int:
        return self.db.select("max(id) FROM calls")[0][0] or 0

    def item_state(self, key: int) -> object:
        """Changes with an item's calls, verdicts and reviews. It reads none of their text."""
        self.follow_reviews()
        calls = self.db.select("count(*), total(state = 'answered') FROM calls WHERE item = ?", key)
        verdicts = self.db.select("outcome, score FROM verdicts WHERE item = ?", key)
        return self.revision(), self.reviews.last, calls, verdicts

    def keys_in(self, suite: str, covers: Callable[[Place], bool]) -> list[int]:
        strata = self._strata(suite, covers)
        if len(strata) == len(self.strata):
            return list(self.keys)
        found = sorted(self.db.columns(["key"], f"items WHERE {_among(strata)}")[0])
        return found if len(self.keys) == self.item_count else sorted(set(found) & set(self.keys))

    def keys_by_id(self, suite: str) -> dict[str, int]:
        among = _among(self._strata(suite, lambda _: True))
        ids, keys = self.db.columns(["json_extract(body, '$.id')", "key"], f"items WHERE {among}")
        return dict(zip(ids, keys, strict=True))

    def verdicts_between(self, model: str, after: int, last: int) -> list[list[Any]]:
        """The items, repeats, outcomes and scores in these rows, and whether each is doubtful."""
        source = "verdicts WHERE rowid > ? AND rowid <= ? AND model = ?"
        return self.db.columns(["item", "repeat", "outcome", "score", "doubtful"], source, after, last, model)

    def keys_with_calls_after(self, row: int) -> set[int]:
        return set(self.db.columns(["item"], "calls WHERE id > ?", row)[0])

    def query(self, text: str, model: str, *, questions: bool, reasoning: bool) -> Query:
        plan = self.plan
        is_application = any(spec.is_application for spec in plan.models if spec.name == model)
        tools = plan.has_episodes or is_application or bool(plan.scored_from)
        return Query(text, model, questions, reasoning, tools)

    def _strata(self, suite: str, covers: Callable[[Place], bool]) -> list[int]:
        return [key for key, each in self.strata.items() if each.suite == suite and covers(each.place)]


def _among(strata: list[int]) -> str:
    return f"stratum IN ({','.join(map(str, strata))})"


ALL, FLIPPED, BETTER, WORSE, PENDING, DOUBTFUL = "all", "flipped", "better", "worse", "pending", "doubtful"
_NAMES = {outcome.value: outcome.value for outcome in Outcome}


class ModelVerdicts:
    """One model's verdicts in one run, kept up to date."""

    def __init__(self, folder: Path, model: str) -> None:
        self.store = SearchReader(folder)
        self.model = model
        self.repeats = self.store.plan.repeats
        self.revision = -1
        self._last_row = 0
        self._outcomes: list[str] = []
        self._scores: list[float | None] = []
        self.doubtful: set[int] = set()  # the items with such a verdict on any repeat

    def follow(self) -> bool:
        """Whether anything has changed."""
        revision, last = self.store.revision(), self.store.last_verdict()
        anew = revision != self.revision
        if not anew and last == self._last_row:
            return False
        if anew:
            self.store.adopt(self.store.plan)  # with any new reviews
        *columns, doubts = self.store.verdicts_between(self.model, 0 if anew else self._last_row, last)
        slots = self.store.item_count * self.repeats
        outcomes, scores = self._outcomes, self._scores
        if anew:
            outcomes, scores = [PENDING] * slots, [None] * slots
        missing = counted_score(None, self.store.plan)
        repeats = self.repeats
        try:
            for item, repeat, outcome, score in zip(*columns, strict=True):
                slot = item * repeats + repeat
                outcomes[slot], scores[slot] = _NAMES[outcome], missing if score is None else score
        except (LookupError, TypeError):
            raise self.store.db.damaged("a verdict has an unknown item or outcome") from None
        self.doubtful = set(compress(columns[0], doubts)).union(() if anew else self.doubtful)
        self._outcomes, self._scores, self.revision, self._last_row = outcomes, scores, revision, last
        return True

    def outcomes(self, key: int) -> list[str]:
        return self._outcomes[key * self.repeats : (key + 1) * self.repeats]

    def score(self, key: int) -> float | None:
        """The mean over the repeats that have a score."""
        if self.repeats == 1:
            return self._scores[key]
        return item_mean(self._scores[key * self.repeats : (key + 1) * self.repeats])

    def is_scored(self, key: int) -> bool:
        return None not in self._scores[key * self.repeats : (key + 1) * self.repeats]

    def by_outcome(self, keys: Sequence[int]) -> Groups:
        """An item is listed under the outcome of each of its repeats."""
        groups: Groups = {name: [] for name in (*_NAMES, PENDING)}
        if self.repeats == 1:
            for key in keys:
                groups[self._outcomes[key]].append(key)
            return groups
        for key in keys:
            for outcome in set(self.outcomes(key)):
                groups[outcome].append(key)
        return groups


class _TextMatches(NamedTuple):
    text: str
    reasoning: bool
    revisions: tuple[int, ...]
    last_rows: tuple[int, ...]
    keys: set[int]


_NO_SEARCH = _TextMatches("", False, (), (), set())


class ItemSearch:
    """For one thread at a time. A query that is given up raises `InputError` and leaves it sound."""

    def __init__(
        self,
        ours: ModelVerdicts,
        theirs: ModelVerdicts | None,
        suite: str,
        covers: Callable[[Place], bool],
        only: list[int] | None = None,
    ) -> None:
        """`only` narrows it to these keys, such as a category's."""
        self._only = only
        self.ours, self.theirs = ours, theirs
        self.both = [ours, theirs] if theirs else [ours]
        self._suite, self._covers = suite, covers
        self._search = _NO_SEARCH
        self._texts = TextSearch()
        self._groups: Groups | None = None
        self._last_review = 0

    @cached_property
    def keys(self) -> list[int]:
        store = self.ours.store
        keys = store.keys_in(self._suite, self._covers)
        keys = keys if self._only is None else sorted(set(self._only).intersection(keys))
        return keys[: bisect_left(keys, store.plan.stops.get(self.ours.model, store.item_count))]

    @cached_property
    def partners(self) -> dict[int, int]:
        """For each of our keys, that of the same suite and id on the other side."""
        if self.theirs is None:
            return {}
        if self.theirs.store.folder == self.ours.store.folder:
            return {key: key for key in self.keys}
        ours, theirs = (verdicts.store.keys_by_id(self._suite) for verdicts in self.both)
        return {key: theirs[name] for name, key in ours.items() if name in theirs}

    def find(
        self,
        text: str,
        superseded: Callable[[], bool] = lambda: False,
        *,
        reasoning: bool = False,
        on_progress: Callable[[Groups, float], None] = lambda *_: None,
    ) -> Groups:
        """The same object comes back for as long as nothing changes.

        A long search tells `on_progress` what it has found so far, and the share of its work that is done.
        """
        for verdicts in self.both:
            verdicts.store.interrupt_when(superseded)
            if verdicts.follow():
                self._groups = None
        if self._last_review != (last := self.ours.store.reviews.last):
            self._last_review = last
            vars(self).pop("keys", None)
            vars(self).pop("partners", None)
            self._search = _NO_SEARCH  # An item may have come back that it never looked at.
        revisions = tuple(verdicts.revision for verdicts in self.both)
        last_rows = tuple(verdicts.store.last_call() for verdicts in self.both)
        known = self._search
        wanted = _TextMatches(text, reasoning, revisions, last_rows, set()) if text else _NO_SEARCH
        if wanted[:4] != known[:4]:
            earlier = known if wanted[:3] == known[:3] else None
            wanted.keys.update(earlier.keys if earlier else ())
            report_at = 0.0
            with closing(self._matches(wanted, earlier)) as batches:
                for done, found in batches:
                    if superseded():
                        raise InputError("The search was interrupted.")
                    wanted.keys.update(found)
                    if not earlier and done < 1 and time.monotonic() >= report_at:
                        on_progress(self._grouped(wanted), done)
                        report_at = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            self._search, self._groups = wanted, None
        if self._groups is None:
            self._groups = self._grouped(self._search)
        return self._groups

    def close(self) -> None:
        self._texts.close()
        for verdicts in self.both:
            verdicts.store.close()

    def _matches(
        self, wanted: _TextMatches, earlier: _TextMatches | None
    ) -> Generator[tuple[float, list[int]], None, None]:
        """The share that is done, and our keys that match. After `earlier`, only new replies are searched."""
        for side, verdicts in enumerate(self.both if wanted.text else ()):
            store, keys = verdicts.store, list(filterfalse(wanted.keys.__contains__, self.keys))
            ours = {}
            if side:
                ours = {self.partners[key]: key for key in keys if key in self.partners}
                keys = sorted(ours)
            if earlier:
                keys = list(filter(store.keys_with_calls_after(earlier.last_rows[side]).__contains__, keys))
            query = store.query(
                wanted.text, verdicts.model, questions=not (side or earlier), reasoning=wanted.reasoning
            )
            done = 0
            with closing(self._texts.matches(store.db, query, keys, store.item_count)) as batches:
                for count, found in batches:
                    done += count
                    yield (side + done / len(keys)) / len(self.both), [ours.get(key, key) for key in found]

    def _grouped(self, search: _TextMatches) -> Groups:
        keys = list(filter(search.keys.__contains__, self.keys)) if search.text else self.keys
        doubtful = list(filter(self.ours.doubtful.__contains__, keys)) if self.ours.doubtful else []
        return {ALL: keys, **self._changes(keys), DOUBTFUL: doubtful} | self.ours.by_outcome(keys)

    def _changes(self, keys: list[int]) -> Groups:
        """An item that either side has not scored is neither better nor worse."""
        if self.theirs is None:
            return {}
        groups: Groups = {FLIPPED: [], BETTER: [], WORSE: []}
        for key in filter(self.partners.__contains__, keys):
            ours, theirs = self.ours.score(key), self.theirs.score(self.partners[key])
            if ours is not None and theirs is not None and abs(ours - theirs) > 1e-9:
                groups[FLIPPED].append(key)
                groups[BETTER if ours > theirs else WORSE].append(key)
        return groups
