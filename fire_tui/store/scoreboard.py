"""Several models' scores, costs and times, item by item, lined up across any number of runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from math import nan
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from fire_tui.core.fingerprints import question_and_gold, renamed_suites
from fire_tui.core.plan import Plan
from fire_tui.core.tags import Tags
from fire_tui.core.types import Item, Usage
from fire_tui.stats.cost import FREE, present_cost
from fire_tui.stats.totals import counted_score, item_mean
from fire_tui.store.folders import find_model, models_in, split_model
from fire_tui.store.follow import StoredRun
from fire_tui.store.reader import QUICK_SCORE, REPLIES, RunReader
from fire_tui.store.tags import stored_tags

Value = TypeVar("Value")
_USAGE = msgspec.json.Decoder(Usage)

# An identity holds its id's hash above these bits, so that two versions of one item are counted once.
_ID_SHIFT = 64


class Source(NamedTuple):
    folder: Path
    model: str


def sources_named(names: Iterable[str | Path]) -> list[Source]:
    """Each is RUN, for all its models, or RUN:MODEL. One that is named twice counts once."""
    found: dict[tuple[Path, str], Source] = {}
    for folder, wanted in (split_model(str(name)) for name in names):
        for model in [find_model(folder, wanted)] if wanted else models_in(folder):
            found.setdefault((folder.resolve(), model), Source(folder, model))
    return list(found.values())


class _Replies:
    """One model's, with a place for each item and repeat."""

    def __init__(self, slots: int) -> None:
        self.scores: list[float | None] = [None] * slots
        # Summed over an episode's turns. None with no reply, and NaN where it is not known.
        self.costs: list[float | None] = [None] * slots
        self.seconds: list[float | None] = [None] * slots
        self.doubtful: set[int] = set()


class RunScores:
    """One run's. `follow` reads only what is new, and no file stays open."""

    def __init__(self, folder: Path, *, with_calls: bool = True) -> None:
        """Without the calls it is quicker, and knows no costs or times."""
        self.folder, self._with_calls = folder, with_calls
        self.plan: Plan
        self.created = ""
        self.keys: dict[str, list[int]] = {}  # by suite: all that are stored, even if a sample is asked
        # The name of each of its suites here, by the name that it has on the scoreboard.
        self.suites: dict[str, str] = {}
        self.asked: dict[str, Sequence[int]] = {}  # by model
        self.clusters: dict[int, int] = {}
        self.replies: dict[str, _Replies] = {}
        self.before_review: dict[tuple[str, str], float | None] = {}  # by model and suite, if reviewed
        self._identities: list[int] = []
        self._tags: dict[str, Tags] = {}
        self._revision: object = None
        self._last_row = 0

    def follow(self) -> bool:
        """Whether anything has changed."""
        with RunReader(self.folder) as store:
            store.require_scores()
            store.freeze()
            revision = store.fact("revision", int), store.plan
            if revision != self._revision:
                self._start_over(store)
            last = store.db.select("max(rowid) FROM verdicts")[0][0] or 0
            try:
                if last != self._last_row:
                    self._read_verdicts(store)
                    if self._with_calls:
                        self._read_calls(store)
            except (LookupError, TypeError):
                raise store.db.damaged("a reply has an unknown model or item") from None
            if store.reviews.entries and (revision, last) != (self._revision, self._last_row):
                totals = StoredRun(store).totals
                self.before_review = {pair: totals.before_review(*pair) for pair in totals.reviewed}
        has_changed = (revision, last) != (self._revision, self._last_row)
        self._revision, self._last_row = revision, last
        return has_changed

    def _start_over(self, store: RunReader) -> None:
        self.plan, self.created, self._last_row = store.plan, store.fact("created", str) or "", 0
        self.asked = {model: store.keys_of(model) for model in store.plan.subjects}
        self.replies = {model: _Replies(store.item_count * store.plan.repeats) for model in self.asked}
        self.clusters, every = store.clusters(), range(store.item_count)
        for suite in store.plan.suites:
            source = "items WHERE stratum IN (SELECT key FROM strata WHERE suite = ?)"
            keys = store.db.columns(["key"], source, suite.name)[0] if len(store.plan.suites) > 1 else every
            self.keys[suite.name] = sorted(set(keys).difference(store.reviews.excluded))
        self._identities, self._tags = [], {}

    def _read_verdicts(self, store: RunReader) -> None:
        columns = ["model", f"item * {self.plan.repeats} + repeat", QUICK_SCORE, "doubtful"]
        models, slots, scores, doubts = store.db.columns(columns, "verdicts WHERE rowid > ?", self._last_row)
        missing, lists = (
            counted_score(None, self.plan),
            {name: of.scores for name, of in self.replies.items()},
        )
        for model, slot, each in zip(models, slots, scores, strict=True):
            lists[model][slot] = missing if each is None else each
        for model, slot in compress(zip(models, slots, strict=True), doubts):
            self.replies[model].doubtful.add(slot)

    def _read_calls(self, store: RunReader) -> None:
        """The models' own, with those that another run paid for, and without judges' or wasted ones."""
        source, place = REPLIES, f"item * {self.plan.repeats} + repeat"
        if self._last_row:
            source += f" AND item IN (SELECT item FROM verdicts WHERE rowid > {self._last_row})"
        prices = {spec.name: spec.price for spec in self.plan.models}
        columns = ["model", place, "CAST(cost * 1e12 + 0.5 AS INTEGER)", "CAST(seconds * 1e6 AS INTEGER)"]
        has_price = any(price not in (None, FREE) for price in prices.values())
        columns.append(f"iif(cost ISNULL AND {has_price} AND input_tokens NOTNULL, {_STORED_USAGE}, NULL)")
        rows = store.db.columns(columns, source)
        replies = self.replies
        for model, slot in zip(*rows[:2], strict=True) if self._last_row else ():
            replies[model].costs[slot] = replies[model].seconds[slot] = None
        unpriced = {model: 0.0 if price == FREE else nan for model, price in prices.items()}
        for model, slot, cost, seconds, usage in zip(*rows, strict=True):
            if cost is not None:
                cost /= 1e12
            elif usage and (price := prices[model]):
                cost = present_cost(store.db.decode(_USAGE, usage), price)
            else:
                cost = unpriced[model]
            of = replies[model]
            of.costs[slot] = cost + (of.costs[slot] or 0.0)
            of.seconds[slot] = (seconds / 1e6 if seconds else nan) + (of.seconds[slot] or 0.0)

    @property
    def tags(self) -> dict[str, Tags]:
        """By suite, of the items that count. They are read when first needed."""
        if not self._tags:
            with RunReader(self.folder) as store:
                self._tags = stored_tags(store)
        return self._tags

    def identities(self, known: dict[int, int]) -> list[int]:
        """By key, a number that items with one id, question and gold share. `known` spares decoding again."""

        def identity(item: Item) -> int:
            return (hash(item.id) << _ID_SHIFT) + hash(question_and_gold(item)) % (1 << _ID_SHIFT)

        if not self._identities:
            with RunReader(self.folder) as store, store.db.explaining_damage():
                bodies = store.db.connection.execute("SELECT CAST(body AS BLOB) FROM items ORDER BY key")
                digests = list(map(hash, bodies))
                new = [key for key, digest in enumerate(digests) if digest not in known]
                known |= {digests[key]: identity(item) for key, _, item in store.items(new, corrected=False)}
                found = list(map(known.__getitem__, digests))
                for key, _, item in store.items(sorted(store.reviews.golds)):
                    found[key] = identity(item)
            self._identities = found
        return self._identities


# As text, or the list would hold it as an object.
_STORED_USAGE = "'' || json_extract(body, '$.usage')"


class Sheet:
    """One model's replies to some items of one suite, in one run."""

    def __init__(
        self, run: RunScores, model: str, suite: str, keys: Sequence[int], clusters: Sequence[int]
    ) -> None:
        self.run, self.model, self.keys = run, model, keys
        replies, repeats = run.replies[model], run.plan.repeats
        slots = keys if repeats == 1 else [key * repeats + at for key in keys for at in range(repeats)]
        scores = _at(replies.scores, slots)
        asked = run.asked[model]
        is_whole = len(asked) * repeats == len(replies.scores)
        self.planned = repeats * (len(keys) if is_whole else len(set(asked).intersection(keys)))
        self.scored = len(scores) - scores.count(None)
        self.is_sample = self.planned < len(slots)
        self.doubtful = len(replies.doubtful.intersection(slots)) if replies.doubtful else 0
        self.costs = [cost for cost in _at(replies.costs, slots) if cost is not None]
        self.seconds = [seconds for seconds in _at(replies.seconds, slots) if seconds and seconds > 0]
        if repeats > 1:
            scores = [item_mean(scores[at : at + repeats]) for at in range(0, len(scores), repeats)]
        from fire_tui.stats.ranks import Column  # A run of one model is never ranked.

        self.column = Column(scores, clusters, repeats, stopped=model in run.plan.stops)
        suite = run.suites[suite]
        self.is_reviewed = (model, suite) in run.before_review
        self.before_review = self.column.mean
        if self.is_reviewed:  # It is known only for the whole suite.
            self.before_review = (
                run.before_review[model, suite] if len(keys) == len(run.keys[suite]) else None
            )

    @property
    def complete(self) -> bool:
        return self.scored >= self.planned


def _at(values: Sequence[Value], places: Iterable[int]) -> list[Value]:
    return list(map(values.__getitem__, places))


class SharedItems(msgspec.Struct):
    """The items of a suite that some runs all have, with the same question and gold."""

    suite: str
    keys: dict[RunScores, list[int]]  # in each run, in one order
    left_out: int = 0  # ids that only some of them have, or that have another question or gold in some
    apart: list[RunScores] = []  # runs that have the suite, and none of these items

    def __len__(self) -> int:
        return len(next(iter(self.keys.values())))

    def tags_in(self, run: RunScores) -> Tags:
        return run.tags[run.suites[self.suite]]

    def sheets(self, sources: Iterable[tuple[RunScores, str]]) -> Iterator[Sheet]:
        clusters = self._clusters()
        return (Sheet(run, model, self.suite, self.keys[run], clusters) for run, model in sources)

    def _clusters(self) -> list[int]:
        """As in `compare`: a generated suite's tasks are not clusters, and a run with none borrows them."""
        specs = (each for run in self.keys for each in run.plan.suites if each.name == run.suites[self.suite])
        if any(each.has_tasks for each in specs):
            return []
        for run, keys in self.keys.items():
            if keys and keys[0] in run.clusters:
                numbers: dict[int, int] = {}
                return [numbers.setdefault(run.clusters[key], len(numbers)) for key in keys]
        return []


class Scoreboard:
    """For one thread at a time."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = list(sources)
        self.runs = {folder: RunScores(folder) for folder in dict.fromkeys(each.folder for each in sources)}
        self._models = Counter(source.folder for source in sources)
        self._known: dict[int, int] = {}
        self.follow()
        runs = sorted(self.runs.values(), key=lambda run: run.created)
        self.renamed = renamed_suites(
            [run.plan.suites for run in runs],
            lambda at, suite: _at(runs[at].identities(self._known), runs[at].keys[suite]),
        )
        for run in runs:
            run.suites = {self.renamed.get(name, name): name for name in run.keys}

    def follow(self) -> bool:
        return sum(run.follow() for run in self.runs.values()) > 0

    @property
    def suites(self) -> list[str]:
        return list(dict.fromkeys(suite for run in self.runs.values() for suite in run.suites))

    def shared(self, suite: str, runs: Iterable[RunScores] | None = None) -> SharedItems:
        """Among these runs, or all. Where some have no item in common, those with the most models win."""
        having = {
            run: run.keys[run.suites[suite]] for run in runs or self.runs.values() if suite in run.suites
        }
        if len(having) == 1:
            return SharedItems(suite, having)
        # Runs mostly hold the same items in the same order, and those are lined up once.
        alike = defaultdict(list)
        for run, own in having.items():
            alike[tuple(_at(run.identities(self._known), own))].append(run)
        groups = sorted(alike.items(), key=lambda group: -sum(self._models[run.folder] for run in group[1]))
        if len(groups) == 1:
            return SharedItems(suite, having)
        common, every, joined, apart = set(groups[0][0]), set[int](), [], []
        for identities, group in groups:
            if common.isdisjoint(identities):
                apart += group
            else:
                common.intersection_update(identities)
                every.update(identities)
                joined.append((identities, group))
        order = list(filter(common.__contains__, groups[0][0]))
        keys: dict[RunScores, list[int]] = {}
        for identities, group in joined:
            place = {identity: at for at, identity in enumerate(identities)}
            places = list(map(place.__getitem__, order))
            keys |= {run: _at(having[run], places) for run in group}
        left_out = {identity >> _ID_SHIFT for identity in every - common}
        return SharedItems(suite, keys, len(left_out), apart)
