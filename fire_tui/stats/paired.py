"""Whether two models differ on the same items. An item's score is the mean of its repeats."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import erfc, exp, hypot, lgamma, log, sqrt

from msgspec import Struct
from msgspec.structs import replace

from fire_tui.stats.betting import Evidence
from fire_tui.stats.interval import Z, effective_share_of, p_at_any_stop, z_at_any_stop

LEVEL = 0.05
# Beyond these the exact test is slow, and the normal curve is close to it.
_MOST_EXACT_ITEMS, _MOST_EXACT_SUMS = 30, 1024
MILLIONTHS = 10**6
_LEAST_P = 1e-300  # so that the normal curve can be read back from it
# How many items have each score of A's, score of B's and cluster. Either all have a cluster or none has.
Scores = Counter[tuple[float, float, int | None]]


@lru_cache(maxsize=64)
def _z_of(tail: float) -> float:
    """How far out on the normal curve so much is left."""
    from statistics import NormalDist  # slow to import, and a run of one model compares nothing

    return -NormalDist().inv_cdf(tail)


class Paired(Struct, frozen=True):
    pairs: int
    a: float
    b: float
    difference: float  # B minus A
    better: int  # items on which B is ahead
    worse: int
    p: float
    # Bonett and Price's estimate, its standard error, and the continuity correction.
    estimate: tuple[float, float, float]
    p_holm: float | None = None  # None where it is in no family of tests, and so is never significant

    @property
    def significant(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL

    @property
    def interval(self) -> tuple[float, float]:
        """It leaves out 0 exactly when `p` is under the level."""
        return self._not_rejected(self.p)

    @property
    def interval_holm(self) -> tuple[float, float] | None:
        """Widened as `p_holm` is raised, so it leaves out 0 exactly when the difference is significant."""
        return None if self.p_holm is None else self._not_rejected(self.p_holm)

    @lru_cache(maxsize=1024)  # noqa: B019 - small categories have the same few gaps again and again
    def interval_among(self, tests: int) -> tuple[float, float]:
        """Widened so that so many of them all hold at once, by Bonferroni's correction."""
        return self._not_rejected(self.p * tests)

    @property
    def z(self) -> float:
        """How far out on the normal curve `p` lies."""
        return _z_of(self.p / 2)

    def _not_rejected(self, p: float) -> tuple[float, float]:
        """The differences that a z-test would not reject, at a level made stricter by `p / self.p`.

        As in Wilson's interval, the error depends on the difference under test. It is Bonett and Price's at
        the one observed, and goes in a straight line to the error at 0 that gives the exact test's p-value.
        """
        centre, error, step = self.estimate
        sign, size = -1 if self.difference < 0 else 1, abs(self.difference)
        z = _z_of(LEVEL * self.p / p / 2)
        near, far = abs(centre) - z * error - step, max(abs(centre) + z * error + step, size)
        # Where the near end would be with the error at 0 throughout.
        margin = size * (1 - z / max(self.z, 1))
        if p < LEVEL:
            margin = max(margin, 1e-9)
            near = size * margin / (margin + size - near)
        else:
            near = min(near, margin, 0.0)
        low, high = sorted((sign * max(near, -100.0), sign * min(far, 100.0)))
        return low, high


def paired(scores: Scores, *, same_repeats: bool = True, clustered: bool = True) -> Paired:
    """There must be at least one pair. Unless `clustered`, each item is taken to stand alone."""
    sizes, totals = Counter[int](), Counter[int]()
    for (a, b, cluster), items in scores.items():
        if clustered and cluster is not None:
            sizes[cluster] += items
            totals[cluster] += items * round((b - a) * MILLIONTHS)
    return paired_in_clusters(
        scores, Counter(zip(sizes.values(), totals.values(), strict=True)), same_repeats
    )


def paired_in_clusters(scores: Scores, clusters: Counter[tuple[int, int]], same_repeats: bool) -> Paired:
    """`clusters` counts those of each size and total gap, in millionths of a point. It may be empty."""
    count = scores.total()
    # Whole numbers, so that equal gaps are equal and the order of items leaves no trace.
    gaps = Counter[int]()
    for (a, b, _), items in scores.items():
        gaps[round((b - a) * MILLIONTHS)] += items
    total, squares = _sums(gaps)
    p, share = _sign_flip_p(gaps), 1.0
    if clusters:
        # A cluster's gaps could only have gone the other way together.
        together = Counter[int]()
        for (_, gap), alike in clusters.items():
            together[gap] += alike
        p = max(p, _sign_flip_p(together))
        in_points = {(size, gap / MILLIONTHS): alike for (size, gap), alike in clusters.items()}
        share = effective_share_of(in_points, squares / MILLIONTHS**2)

    # Bonett and Price: one made-up flip each way keeps the interval open where few items differ.
    draws = count * share + 2
    centre = total * share / MILLIONTHS / draws
    error = sqrt(((squares * share / MILLIONTHS**2 + 2 * 100**2) / draws - centre**2) / draws)
    step = min(filter(None, map(abs, gaps)), default=0) / MILLIONTHS / (2 * count)
    if not same_repeats:
        # Equal models then give lopsided gaps, which flipping signs would take for a difference.
        p = max(p, erfc(abs(centre) / error / sqrt(2)))
    return Paired(
        pairs=count,
        a=round(sum(a * items for (a, _, _), items in scores.items()) / count, 9),
        b=round(sum(b * items for (_, b, _), items in scores.items()) / count, 9),
        difference=total / count / MILLIONTHS,
        better=sum(items for gap, items in gaps.items() if gap > 0),
        worse=sum(items for gap, items in gaps.items() if gap < 0),
        p=max(p, _LEAST_P),
        estimate=(centre, error, step),
    )


def after_a_stop(gap: Paired, gaps: Iterable[float], population: int) -> Paired:
    """Allows for a race having chosen where the pairs end. `gaps` are theirs, in the order of asking.

    The p-value is the race's own test's, at the point where that was surest.
    """
    evidence, surest, sign = Evidence(population), 0.0, -1 if gap.difference < 0 else 1
    for each in filter(None, gaps):
        evidence.add({sign * each / 100: 1})
        surest = max(surest, evidence.log_wealth)
    return at_any_stop(gap, min(2 * exp(-surest), 1.0))


def at_any_stop(gap: Paired, p: float | None = None) -> Paired:
    """Widened to hold wherever the pairs end. Without a `p` that allows for that, Robbins's is taken."""
    centre, error, step = gap.estimate
    estimate = centre, error * z_at_any_stop(gap.pairs) / Z, step
    return replace(gap, p=max(gap.p, p_at_any_stop(gap.pairs, gap.z) if p is None else p), estimate=estimate)


def weighted(parts: Sequence[tuple[float, Paired]]) -> Paired:
    """The mean of independent differences, with weights that add up to 1."""
    if len(parts) == 1:
        return parts[0][1]
    centre = sum(weight * gap.estimate[0] for weight, gap in parts)
    # A part's own test may be less sure than its standard error is, as with few flips or few clusters.
    errors = (weight * max(gap.estimate[1], abs(gap.difference) / max(gap.z, 1)) for weight, gap in parts)
    error, step = hypot(*errors), max(weight * gap.estimate[2] for weight, gap in parts)
    difference = round(sum(weight * gap.difference for weight, gap in parts), 9)
    size = min(abs(centre), abs(difference)) if centre * difference > 0 else 0.0
    return Paired(
        pairs=sum(gap.pairs for _, gap in parts),
        a=round(sum(weight * gap.a for weight, gap in parts), 9),
        b=round(sum(weight * gap.b for weight, gap in parts), 9),
        difference=difference,
        better=sum(gap.better for _, gap in parts),
        worse=sum(gap.worse for _, gap in parts),
        p=max(erfc(max(size - step, 0) / error / sqrt(2)), _LEAST_P),
        estimate=(difference, error, step),
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them is at most the level."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[at] = highest = min(max(highest, (len(p_values) - rank) * p_values[at]), 1.0)
    return adjusted


def as_one_family(gaps: Sequence[Paired]) -> list[Paired]:
    """Each with its p-value after Holm's correction for them all."""
    return [replace(gap, p_holm=p) for gap, p in zip(gaps, holm([gap.p for gap in gaps]), strict=True)]


def _sums(gaps: Counter[int]) -> tuple[int, int]:
    """Of the gaps, and of their squares."""
    return sum(gap * n for gap, n in gaps.items()), sum(gap * gap * n for gap, n in gaps.items())


def _sign_flip_p(gaps: Counter[int]) -> float:
    """The chance of a total so far from 0, were each gap as likely to have gone the other way."""
    total, squares = _sums(gaps)
    if not total:
        return 1.0
    gaps = Counter({gap: items for gap, items in gaps.items() if gap})
    sizes, count = set(map(abs, gaps)), gaps.total()
    if len(sizes) == 1:
        return _mcnemar_p(count - max(gaps.values()), count)
    if count <= _MOST_EXACT_ITEMS and (sums := _signed_sums(list(gaps.elements()))):
        # Each gap was rounded, so totals that tie may differ by as many units.
        return sum(ways for value, ways in sums.items() if abs(value) >= abs(total) - count) / (1 << count)
    return erfc(max(abs(total) - min(sizes), 0) / sqrt(2 * squares))


def _mcnemar_p(fewer: int, count: int) -> float:
    term = exp(lgamma(count + 1) - lgamma(fewer + 1) - lgamma(count - fewer + 1) - count * log(2))
    tail = 0.0
    for flips in range(fewer, -1, -1):
        tail += term
        term *= flips / (count - flips + 1)
    return min(2 * tail, 1.0)


def _signed_sums(gaps: list[int]) -> Counter[int] | None:
    """In how many ways each total can arise; None where there are too many totals."""
    sums = Counter({0: 1})
    for gap in gaps:
        sums, before = Counter(), sums
        for value, ways in before.items():
            sums[value + gap] += ways
            sums[value - gap] += ways
        if len(sums) > _MOST_EXACT_SUMS:
            return None
    return sums
