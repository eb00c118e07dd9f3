"""How far grades from 1 to 5 agree. A figure that the data leaves undefined is None."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from math import hypot
from random import Random
from statistics import correlation, fmean, median_low, quantiles

from fire_tui.stats.interval import Z

GRADES = range(1, 6)
_DRAWS = 2000
_FEWEST_GROUPS, _MOST_DRAWN = 10, 500


def mean_of(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None


def best_constant(grades: Sequence[float]) -> tuple[float, float]:
    """The one grade with the least mean absolute difference from these, and that difference."""
    guess = median_low(grades)
    return guess, fmean(abs(grade - guess) for grade in grades)


def confusion(pairs: Iterable[tuple[float, float]]) -> list[list[int]]:
    """Counts by the first grade (rows) and the second (columns). Halves round up."""
    counts = [[0 for _ in GRADES] for _ in GRADES]
    for first, second in pairs:
        counts[int(first - 0.5)][int(second - 0.5)] += 1
    return counts


def weighted_kappa(counts: Sequence[Sequence[int]]) -> float | None:
    """Cohen's kappa with quadratic weights."""
    rows, columns = [sum(row) for row in counts], [sum(column) for column in zip(*counts, strict=True)]
    cells = [(i, j) for i in range(len(rows)) for j in range(len(columns))]
    observed = sum((i - j) ** 2 * counts[i][j] for i, j in cells)
    by_chance = sum((i - j) ** 2 * rows[i] * columns[j] for i, j in cells)
    return 1 - observed * sum(rows) / by_chance if by_chance else None


def self_agreement(samples: Iterable[Sequence[float]]) -> float | None:
    """The share of pairs of a row's samples that are equal, averaged over the rows that have a pair."""
    return mean_of(fmean(a == b for a, b in combinations(row, 2)) for row in samples if len(row) > 1)


def pearson(xs: Sequence[float], ys: Sequence[float]) -> float | None:
    # Rounded, so that the last bits of equal means do not pass for variation.
    varies = all(len({round(value, 9) for value in values}) > 1 for values in (xs, ys))
    return correlation(xs, ys) if varies else None


def mean_interval(values: Sequence[float], groups: Sequence[str]) -> tuple[float, float] | None:
    """A 95% percentile bootstrap. Values of one group are drawn together, unless the groups are few."""
    if len(values) < 2:
        return None
    grouped: defaultdict[str, list[float]] = defaultdict(list)
    for value, group in zip(values, groups, strict=True):
        grouped[group].append(value)
    units = list(grouped.values()) if len(grouped) >= _FEWEST_GROUPS else [[value] for value in values]
    totals = sorted((sum(unit), len(unit)) for unit in units)
    if len(totals) > _MOST_DRAWN:  # The bootstrap is slow here, and its limit is the normal interval.
        mean = fmean(values)
        reach = Z * hypot(*(total - mean * size for total, size in totals)) / len(values)
        return max(mean - reach, min(values)), min(mean + reach, max(values))
    random = Random(0)
    draws = (zip(*random.choices(totals, k=len(totals)), strict=True) for _ in range(_DRAWS))
    cuts = quantiles((sum(sums) / sum(sizes) for sums, sizes in draws), n=40, method="inclusive")
    return cuts[0], cuts[-1]
