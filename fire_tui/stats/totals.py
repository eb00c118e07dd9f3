"""Running totals. Verdicts are folded in one at a time, and front ends read them on a timer."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct, field

from fire_tui.core.plan import Plan
from fire_tui.core.types import Outcome, Place
from fire_tui.stats.interval import Sums, effective_share, score_interval

if TYPE_CHECKING:
    from fire_tui.stats.race import Race

Group = TypeVar("Group", bound=Hashable)
ItemCounts = Mapping[tuple[str, Place], int]  # by suite and place


def counted_score(score: float | None, plan: Plan) -> float | None:
    """What a verdict's score counts as: a failed or unjudged reply has none, unless the plan says 0."""
    return 0.0 if score is None and plan.count_failed_as_zero else score


def item_mean(scores: Sequence[float | None]) -> float | None:
    """An item's score: the mean over those of its repeats that have one."""
    known = [score for score in scores if score is not None]
    return sum(known) / len(known) if known else None


class Tally(Struct):
    """The results of some set of items. A reply is one repeat of one item."""

    planned: int = 0  # replies
    scored: int = 0  # replies that have a score
    points: float = 0.0  # summed over those replies
    outcomes: defaultdict[Outcome, int] = field(default_factory=partial(defaultdict, int))
    items: int = 0  # items with at least one scored reply
    item_sum: float = 0.0  # of each item's mean over its repeats
    item_squares: float = 0.0
    doubtful: int = 0  # scored replies whose verdict rests on a guess
    doubtful_points: float = 0.0
    population: float = 0.0  # the items that these are a sample of; 0 where all are asked
    stopped: bool = False  # a race chose where the sample ends, so its intervals allow for that
    # Each place's sums by cluster. They are shared, and joined only for an interval, to keep `absorb` quick.
    clusters: list[dict[int, Sums]] = field(default_factory=list)
    generated: bool = False  # its clusters are tasks, which another seed would ask again

    @property
    def done(self) -> int:
        """Replies that have an outcome, with or without a score."""
        return sum(self.outcomes.values())

    @property
    def complete(self) -> bool:
        return self.scored + self.outcomes.get(Outcome.DONE, 0) == self.planned

    @property
    def mean(self) -> float | None:
        """The score so far: provisional until `complete`."""
        # Rounding hides the order in which replies arrived from the last bits of the sum.
        return round(self.item_sum / self.items, 9) if self.items else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """For other questions of the same kind; on a generated suite, for another seed."""
        return self._interval(clustered=not self.generated)

    @property
    def task_interval(self) -> tuple[float, float] | None:
        """On a generated suite: for other tasks of the same kind."""
        return self._interval(clustered=True) if self.generated else None

    @property
    def suite_interval(self) -> tuple[float, float] | None:
        """On a sample: for the score of the whole suite. Items are drawn singly, whatever their clusters."""
        if not (self.items and self.population):
            return None
        share = self.items / self.population
        return score_interval(self.items, self.item_sum, self.item_squares, share, stopped=self.stopped)

    def _interval(self, *, clustered: bool) -> tuple[float, float] | None:
        if not self.items:
            return None
        joined: dict[int, Sums] = {}
        for place in self.clusters if clustered else ():
            for cluster, own in place.items():
                joined[cluster] = _plus(joined[cluster], *own) if cluster in joined else own
        share = effective_share(joined.values()) if joined else 1
        sums = self.items * share, self.item_sum * share, self.item_squares * share
        return score_interval(*sums, stopped=self.stopped)

    @property
    def bounds(self) -> tuple[float, float]:
        """The worst and the best score that the replies still without one could lead to."""
        planned = self.planned or 1
        return self.points / planned, (self.points + 100 * (self.planned - self.scored)) / planned

    @property
    def doubt_range(self) -> tuple[float, float] | None:
        """The score so far if every doubtful reply were wrong, and if every one were right."""
        if self.mean is None:
            return None
        low = self.mean - self.doubtful_points / self.scored
        return max(low, 0.0), min(low + 100 * self.doubtful / self.scored, 100.0)

    def absorb(self, other: "Tally") -> None:
        self.planned += other.planned
        self.scored += other.scored
        self.points += other.points
        self.doubtful += other.doubtful
        self.doubtful_points += other.doubtful_points
        self.items += other.items
        self.population += other.population
        self.item_sum += other.item_sum
        self.item_squares += other.item_squares
        self.clusters += other.clusters
        self.generated |= other.generated
        self.stopped |= other.stopped
        for outcome, count in other.outcomes.items():
            self.outcomes[outcome] += count


def _plus(sums: Sums, items: int, total: float, squares: float) -> Sums:
    return sums[0] + items, sums[1] + total, sums[2] + squares


class ReviewCounts(Struct):
    """What people's reviews have changed in one model's result on one suite."""

    golds: int = 0  # items whose gold was corrected
    excluded: int = 0  # items
    overruled: int = 0  # replies


class Totals:
    """One tally for each model, suite and place; every figure shown is a sum of those."""

    def __init__(
        self,
        plan: Plan,
        item_counts: ItemCounts,
        clusters: Mapping[int, int] | None = None,
    ) -> None:
        """`clusters` numbers the cluster of each item key, in the suites that have any."""
        self.models = plan.subjects
        self.suites = [suite.name for suite in plan.suites]
        self.race: Race | None = None  # it is told of every verdict
        # Where there are reviews: the scores without them, and their counts by model and suite.
        self.unreviewed: Totals | None = None
        self.reviewed: dict[tuple[str, str], ReviewCounts] = {}
        self._plan = plan
        self._clusters = clusters or {}
        self._is_one_each = plan.repeats == 1 and not clusters  # an item is its one reply, and stands alone
        self._tallies: dict[str, dict[tuple[str, Place], Tally]] = {model: {} for model in self.models}
        self.replan(plan, item_counts)
        # The scores so far of items that still wait for a repeat.
        self._open_items: dict[tuple[str, int], list[float]] = {}

    def replan(self, plan: Plan, item_counts: ItemCounts, stopped: Mapping[str, ItemCounts] = {}) -> None:
        """`stopped` counts what is asked of each model that a race has stopped."""
        if self.unreviewed:
            self.unreviewed.replan(plan, item_counts, stopped)
        scale = {each.name: each.sample.population / each.sample.size for each in plan.suites if each.sample}
        generated = {each.name for each in plan.suites if each.has_tasks}
        for model in self.models:
            for (suite, place), count in item_counts.items():
                tally = self._tallies[model].setdefault((suite, place), Tally(generated=suite in generated))
                tally.planned, tally.population = count * plan.repeats, count * scale.get(suite, 0)
                tally.stopped = model in stopped
                if tally.stopped:
                    tally.planned, tally.population = (
                        stopped[model].get((suite, place), 0) * plan.repeats,
                        count,
                    )

    def add(
        self,
        model: str,
        suite: str,
        place: Place,
        item_key: int,
        outcome: Outcome,
        score: float | None,
        doubtful: bool = False,
    ) -> None:
        tally = self._tallies[model][suite, place]
        tally.outcomes[outcome] += 1
        if self.race:
            is_final = outcome is Outcome.FAILED and bool(self._plan.scored_from)
            self.race.add(model, item_key, counted_score(score, self._plan), is_final=is_final)
        if score is None and (outcome is Outcome.DONE or (score := counted_score(score, self._plan)) is None):
            return
        tally.scored += 1
        tally.points += score
        if doubtful:
            tally.doubtful += 1
            tally.doubtful_points += score
        if self._is_one_each:
            tally.items += 1
            tally.item_sum += score
            tally.item_squares += score * score
            return
        scores = self._open_items.pop((model, item_key), [])
        is_new, before = not scores, (item_mean(scores) or 0.0) if scores else 0.0
        scores.append(score)
        after = score if is_new else item_mean(scores) or 0.0
        gain, squares = after - before, after * after - before * before
        tally.items += is_new
        tally.item_sum += gain
        tally.item_squares += squares
        if (cluster := self._clusters.get(item_key)) is not None:
            tally.clusters = tally.clusters or [{}]
            (sums,) = tally.clusters
            sums[cluster] = _plus(sums.get(cluster, (0, 0, 0)), is_new, gain, squares)
        if len(scores) < self._plan.repeats:
            self._open_items[model, item_key] = scores

    @property
    def needs_items(self) -> bool:
        """Whether it matters which item a verdict is on."""
        return bool(self.race or self._clusters or self.unreviewed or self._plan.repeats > 1)

    def add_alike(
        self,
        model: str,
        suite: str,
        place: Place,
        outcome: Outcome,
        score: float | None,
        doubtful: bool,
        count: int,
    ) -> None:
        """So many verdicts at once. Not where it `needs_items`."""
        tally = self._tallies[model][suite, place]
        tally.outcomes[outcome] += count
        if outcome is not Outcome.DONE and (score := counted_score(score, self._plan)) is not None:
            doubts = count * doubtful
            own = Tally(scored=count, points=score * count, doubtful=doubts, doubtful_points=score * doubts)
            own.items, own.item_sum, own.item_squares = count, score * count, score * score * count
            tally.absorb(own)

    def forget_all(self) -> None:
        for own in self._tallies.values():
            for key, tally in own.items():
                own[key] = Tally(
                    planned=tally.planned,
                    population=tally.population,
                    generated=tally.generated,
                    stopped=tally.stopped,
                )
        if self.race:
            self.race.forget_all()
        self._open_items.clear()

    def forget_unscored(self, *, only_unjudged: bool) -> None:
        for _, tally in self._of(None, None):
            for outcome in (Outcome.UNJUDGED,) if only_unjudged else (Outcome.UNJUDGED, Outcome.FAILED):
                tally.outcomes.pop(outcome, None)
        if self.race:
            self.race.forget_unscored()

    def overall(self, model: str | None = None, suite: str | None = None) -> Tally:
        """Everything, or one model's or one suite's share of it."""
        return combined(tally for _, tally in self._of(model, suite))

    def before_review(self, model: str, suite: str) -> float | None:
        """The score without people's reviews. None where they have changed nothing in the run."""
        return self.unreviewed.overall(model, suite).mean if self.unreviewed and self.reviewed else None

    def exams(self, model: str, suite: str | None = None) -> dict[str, Tally]:
        return _asked(self.grouped(lambda place: place.exam or None, model, suite))

    def cells(self, model: str, suite: str | None = None) -> dict[tuple[str, str], Tally]:
        """By sector and pillar. An empty name marks what could be placed on one axis only."""
        return _asked(
            self.grouped(
                lambda place: (place.sector, place.pillar) if place.sector or place.pillar else None,
                model,
                suite,
            )
        )

    def unassigned(self, model: str, suite: str | None = None) -> Tally:
        return self.grouped(lambda place: place.is_unassigned, model, suite).get(True, Tally())

    def grouped(
        self, group_of: Callable[[Place], Group | None], model: str | None = None, suite: str | None = None
    ) -> dict[Group, Tally]:
        """Sums by any property of the place. A group of None is left out."""
        groups: defaultdict[Group, Tally] = defaultdict(Tally)
        for place, tally in self._of(model, suite):
            if (group := group_of(place)) is not None:
                groups[group].absorb(tally)
        return dict(groups)

    def _of(self, model: str | None, suite: str | None) -> Iterator[tuple[Place, Tally]]:
        for name in self.models if model is None else [model]:
            for (its_suite, place), tally in self._tallies.get(name, {}).items():
                if suite is None or suite == its_suite:
                    yield place, tally


def _asked(groups: dict[Group, Tally]) -> dict[Group, Tally]:
    """A model that a race has stopped may have no item of some place."""
    return {group: tally for group, tally in groups.items() if tally.planned}


def combined(tallies: Iterable[Tally]) -> Tally:
    total = Tally()
    for tally in tallies:
        total.absorb(tally)
    return total


_FIRST_STAGE = 50
_MOST_GROWTH = 4


def first_size(population: int) -> int:
    return min(population, _FIRST_STAGE)


def next_size(tally: Tally, size: int, population: int, precision: float, *, in_batches: bool = False) -> int:
    """`size` itself where the interval is already within `precision` points on either side."""
    if not precision:
        return population
    if not tally.items:
        return size
    mean, squares = tally.item_sum / tally.items, tally.item_squares / tally.items

    def is_enough(count: int) -> bool:
        low, high = score_interval(count, mean * count, squares * count, count / population)
        return max(mean - low, high - mean) <= precision

    # Items with no score leave the run incomplete; they are no reason to buy more.
    if is_enough(size):
        return size
    needed = size
    while needed < population and not is_enough(needed):
        needed = min(population, needed + max(1, needed // 200))
    if in_batches:  # A round may take a day, so it aims well past the estimate, and goes further at once.
        return min(int(needed * 1.15) + 1, size * _MOST_GROWTH**2, population)
    # An early estimate is rough, so a long step stops short, and a short one leaves a margin.
    step = int(needed * 0.8) if needed > 2 * size else int(needed * 1.02) + 1
    return min(step, size * _MOST_GROWTH, population)
