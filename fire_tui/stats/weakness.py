"""Which categories score lower than the rest of their suite by more than chance explains.

Were categories equal, a category's items would be like any others of that number. So the test is the
permutation test, whose tail is found by a saddlepoint: the normal curve is far out for a few wrong answers.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from math import erfc, exp, isnan, log, log1p, nan, sinh, sqrt
from operator import itemgetter
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from fire_tui.stats.interval import cluster_sums, effective_share
from fire_tui.stats.paired import LEVEL

Category = TypeVar("Category", bound=Hashable)
Scores = Sequence[float | None]
# `shared`: hard for the models as a whole. `own`: this model falls further there than the others do.
# `model`: this model is weak there, and there is no other, or they may be too.
Cause = Literal["shared", "own", "model"]

LEAST_ITEMS = 3
_MOST_LEVELS = 60
# A finding that a stronger one overlaps must still reach this on its other items.
_STILL_WEAK = 0.01


class Finding(NamedTuple, Generic[Category]):
    category: Category
    cause: Cause
    models: tuple[int, ...]
    items: int
    score: float
    elsewhere: float
    p: float  # after the correction


class _Gap(NamedTuple):
    items: int
    score: float
    elsewhere: float
    p: float


def lower_tail(counts: Mapping[float, float], drawn: float, total: float) -> float:
    """The chance that so many items, drawn from those with these scores, add up to no more than `total`.

    It is Skovgaard's double saddlepoint, with the continuity correction. Counts need not be whole.
    """
    count = sum(counts.values())
    mean, share = sum(score * n for score, n in counts.items()) / count, drawn / count
    step = min((b - a for a, b in pairwise(sorted(counts))), default=0.0) / 100
    target = (total - drawn * mean) / 100 + step / 2
    if not step or target >= 0:
        return 1.0
    levels = [((score - mean) / 100, n) for score, n in counts.items()]
    log_odds, log_rest = log(share / (1 - share)), log1p(-share)

    def at(s: float, t: float) -> tuple[float, ...]:
        """What is minimised, with its two slopes and three curvatures."""
        value, by_s, by_t, ss, st, tt = -s * drawn - t * target, -drawn, -target, 0.0, 0.0, 0.0
        for x, n in levels:
            tilt = log_odds + s + t * x
            small = exp(-abs(tilt))  # so that nothing overflows
            chance, spread = (1 if tilt > 0 else small) / (1 + small), n * small / (1 + small) ** 2
            value += n * (log_rest + max(tilt, 0) + log1p(small))
            by_s, by_t = by_s + n * chance, by_t + n * chance * x
            ss, st, tt = ss + spread, st + spread * x, tt + spread * x * x
        return value, by_s, by_t, ss, st, tt

    s = t = 0.0
    value, by_s, by_t, ss, st, tt = at(s, t)
    for _ in range(60):
        if (curvature := ss * tt - st * st) < 1e-12:
            break
        ds, dt = (tt * by_s - st * by_t) / curvature, (ss * by_t - st * by_s) / curvature
        if ds * by_s + dt * by_t < 1e-9:
            root = sqrt(max(-2 * value, 1e-12))
            slope = 2 * sinh(min(-t * step / 2, 700)) / step * sqrt(curvature / (drawn * (1 - share)))
            z = root + log(slope / root) / root if root > 0.1 else 0.0
            return min(erfc(z / sqrt(2)) / 2, exp(value))
        # Where few items are wrong, a whole step would land far out on the flat, and never come back.
        too_far = max((abs(ds) + abs(dt)) / (2 + (abs(s) + abs(t)) / 4), 1)
        ds, dt = ds / too_far, dt / too_far
        for _ in range(40):
            if (nearer := at(s - ds, t - dt))[0] <= value:
                break
            ds, dt = ds / 2, dt / 2
        s, t, (value, by_s, by_t, ss, st, tt) = s - ds, t - dt, nearer
    return min(exp(value), 1.0)  # Chernoff's bound, which holds at any point


def _moments(counts: Mapping[float, int]) -> tuple[int, float, float]:
    """The count, the mean and the variance."""
    count = sum(counts.values())
    mean = sum(score * n for score, n in counts.items()) / count
    return count, mean, sum((score - mean) ** 2 * n for score, n in counts.items()) / count


def _counted(scores: Iterable[float | None]) -> dict[float, int]:
    return {score: n for score, n in Counter(scores).items() if score is not None}


class _Series:
    """A score for each item, or none."""

    def __init__(self, scores: Scores, clusters: Sequence[int], *, is_difference: bool = False) -> None:
        self.scores, self._clusters, self._is_difference = scores, clusters, is_difference
        self._counts = _counted(scores)
        self._tails: dict[tuple[int, float, float], float] = {}  # Small categories often score alike.
        self._count, self._mean, self._variance = _moments(self._counts) if self._counts else (0, 0.0, 0.0)

    def without(self, places: Iterable[int]) -> "_Series":
        scores = list(self.scores)
        for place in places:
            scores[place] = None
        return _Series(scores, self._clusters, is_difference=self._is_difference)

    def gap(self, places: Sequence[int], level: float) -> _Gap | None:
        """None unless these items are below the rest with a p-value under `level`."""
        scores = itemgetter(*places)(self.scores)
        if self._count == len(self.scores) and self._is_near(sum(scores) / len(scores), len(scores)):
            return None
        own = _counted(scores)
        if not LEAST_ITEMS <= sum(own.values()) <= self._count - LEAST_ITEMS:
            return None
        count, mean, variance = _moments(own)
        if self._is_near(mean, count):
            return None
        effect = self._cluster_effect(places, count)
        if not self._is_difference and 0 < mean < 100:
            # Right-or-wrong items among graded ones stray further than a draw from them all would.
            spreads = variance / (mean * (100 - mean)), self._variance / (self._mean * (100 - self._mean))
            effect *= max(spreads[0] / spreads[1], 1.0)
        if (p := self._tails.get((count, mean, effect))) is None:
            levels = {score: n / effect for score, n in self._levels.items()}
            p = self._tails[count, mean, effect] = lower_tail(levels, count / effect, count * mean / effect)
        elsewhere = (self._count * self._mean - count * mean) / (self._count - count)
        return _Gap(count, mean, elsewhere, p) if p < level else None

    def _is_near(self, mean: float, count: int) -> bool:
        """Most categories are so near the whole that they need no closer look."""
        return mean >= self._mean - 1e-9 - 1.6 * sqrt(self._variance * (1 / count - 1 / self._count))

    @cached_property
    def _levels(self) -> Mapping[float, float]:
        """Many distinct scores are shared between the two nearest even steps, which keeps their mean."""
        if len(self._counts) <= _MOST_LEVELS:
            return self._counts
        levels = defaultdict[float, float](float)
        for score, n in self._counts.items():
            below, part = divmod(score, 2)
            levels[2 * below] += n * (1 - part / 2)
            levels[2 * below + 2] += n * part / 2
        return {score: n for score, n in levels.items() if n}

    @cached_property
    def _bunching(self) -> tuple[dict[int, int], int, float]:
        """Each cluster's size, the sum of their squares, and how alike two items of one cluster score."""
        sums = cluster_sums(zip(self._clusters, self.scores, strict=True))
        sizes = {cluster: each[0] for cluster, each in sums.items()}
        squared = sum(size * size for size in sizes.values())
        if squared == self._count:
            return sizes, squared, 0.0
        return sizes, squared, min((1 / effective_share(sums.values()) - 1) / (squared / self._count - 1), 1)

    def _cluster_effect(self, places: Sequence[int], count: int) -> float:
        """How many times clusters multiply the variance of the gap between these items and the rest."""
        if not self._clusters:
            return 1.0
        (sizes, squared, alike), share = self._bunching, count / self._count
        inside = Counter(self._clusters[place] for place in places if self.scores[place] is not None)
        uneven = share**2 * squared + sum(n * (n - 2 * share * sizes[at]) for at, n in inside.items())
        return max(1 - alike + alike * uneven / (count * (1 - share)), 1.0)


def _mean_of(columns: Sequence[Scores]) -> Scores:
    """On the items that all have scored, so that no category gains by which models were asked it."""
    totals: Iterable[float] = map(sum, zip(*map(_or_nan, columns), strict=True))
    return [None if isnan(total) else round(total / len(columns), 6) for total in totals]


def _or_nan(scores: Scores) -> Sequence[Any]:
    return [nan if score is None else score for score in scores] if None in scores else scores


def weak_categories(
    columns: Sequence[Scores],
    clusters: Sequence[int],
    families: Sequence[Mapping[Category, Sequence[int]]],
    share: float = 1.0,
    *,
    drop_overlaps: bool = True,
) -> list[Finding[Category]]:
    """The surest first. `columns` are the models' scores, and a family is one tag's items by category.

    The chance of any false finding is at most `share` of the level. By Bonferroni's correction each family
    has an equal part of that, so a tag with hundreds of values takes nothing from one with five.
    """
    tested = [
        {name: places for name, places in family.items() if len(places) >= LEAST_ITEMS} for family in families
    ]
    tested = list(filter(None, tested))
    models = _Models(columns, clusters)
    found = [
        (finding, series, places)
        for family in tested
        for name, places in family.items()
        for finding, series in models.findings(name, places, share / len(tested) / len(family))
    ]
    found.sort(key=lambda each: (each[0].p, each[0].score))
    kept: list[tuple[Finding[Category], Sequence[int]]] = []
    for finding, series, places in found:
        # A weak product drags down the region that sells most of it.
        overlapping = [
            theirs
            for stronger, theirs in (kept if drop_overlaps else ())
            if stronger.category != finding.category
            and set(finding.models).issubset(stronger.models)
            and not set(places).isdisjoint(theirs)
        ]
        if not overlapping or series.without(set().union(*overlapping)).gap(places, _STILL_WEAK):
            kept.append((finding, places))
    return [finding for finding, _ in kept]


class _Models:
    def __init__(self, columns: Sequence[Scores], clusters: Sequence[int]) -> None:
        self._clusters = clusters
        self._each = {
            at: _Series(column, clusters)
            for at, column in enumerate(columns)
            if column.count(None) < len(column)
        }
        self._pools: dict[tuple[int, ...], _Series] = {}
        self._leads: dict[int, _Series] = {}

    def _pool(self, models: tuple[int, ...]) -> _Series:
        if models not in self._pools:
            self._pools[models] = _Series(_mean_of([self._each[at].scores for at in models]), self._clusters)
        return self._pools[models]

    def _lead(self, model: int) -> _Series:
        """Its score less the mean of all. What makes an item hard for every model cancels out."""
        if model not in self._leads:
            both = zip(self._each[model].scores, self._pool(tuple(self._each)).scores, strict=True)
            leads = [None if own is None or mean is None else round(own - mean, 6) for own, mean in both]
            self._leads[model] = _Series(leads, self._clusters, is_difference=True)
        return self._leads[model]

    def findings(
        self, category: Category, places: Sequence[int], share: float
    ) -> list[tuple[Finding[Category], _Series]]:
        """With several models, half of the share tests their mean, and half each alone."""
        everyone, count = tuple(self._each), len(self._each)
        each_share = share / (2 * count) if count > 1 else share

        def finding(cause: Cause, models: tuple[int, ...], gap: _Gap, part: float) -> Finding[Category]:
            return Finding(category, cause, models, gap.items, gap.score, gap.elsewhere, gap.p / part)

        weak = {at: gap for at, own in self._each.items() if (gap := own.gap(places, LEVEL * each_share))}
        if count < 2:
            return [(finding("model", (at,), gap, share), self._each[at]) for at, gap in weak.items()]
        is_hard = self._pool(everyone).gap(places, LEVEL * share / 2)
        # The mean of many may find what is one model's weakness, and too slight to show in its own test.
        suspects = {
            at: gap for at in everyone if is_hard and (gap := self._each[at].gap(places, LEVEL))
        } | weak
        own = [at for at in suspects if self._lead(at).gap(places, LEVEL / count / 2)]
        others = tuple(at for at in everyone if at not in own)
        if is_hard and own and not (others and self._pool(others).gap(places, LEVEL / 5)):
            p, is_hard = is_hard.p / count, None
            weak = {at: suspects[at]._replace(p=p) for at in own} | weak
        elif is_hard and len(weak) == 1 and not own:
            without = tuple(at for at in everyone if at not in weak)
            is_hard = is_hard if self._pool(without).gap(places, LEVEL) else None
        found = [
            (finding("own" if at in own else "model", (at,), gap, each_share), self._each[at])
            for at, gap in weak.items()
            if at in own or not is_hard
        ]
        if is_hard:
            found.append((finding("shared", everyone, is_hard, share / 2), self._pool(everyone)))
        return found
