"""The 95% interval of a mean of scores from 0 to 100, and percentiles."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from math import ceil, exp, log, sqrt

Z = 1.959964
# It makes an interval that allows for a stop narrowest at about eight times as many items.
_MIXTURE_ITEMS = 30
# A cluster's items: how many, the sum of their scores, and the sum of the squares.
Sums = tuple[int, float, float]


@lru_cache(maxsize=1024)  # Thousands of small categories have only a few counts among them.
def score_interval(
    count: float, total: float, squares: float, sampled_share: float = 0.0, *, stopped: bool = False
) -> tuple[float, float]:
    """Wilson's interval with the continuity correction, from the count, sum and sum of squares of scores.

    It is exactly that where every score is 0 or 100. Grades and averaged repeats vary less, so the
    variance and the correction shrink by as much; the other terms keep the interval open at small
    counts and at 0 or 100. A sample that is a known share of its suite leaves less to chance, by
    the finite-population correction. If the scores themselves `stopped` the sample, it is widened so that it
    holds at every count at once.
    """
    mean = min(max(total / count / 100, 0.0), 1.0)
    binomial = mean * (1 - mean)
    spread = min(max(squares / count / 100**2 - mean**2, 0.0) / binomial, 1.0) if binomial > 1e-12 else 1.0
    # A few grades say little of their spread, so two made-up items pull it towards the widest.
    spread = (count * spread + 2) / (count + 2)
    unsampled = max(1 - sampled_share, 0.0)
    z = z_at_any_stop(count / unsampled) if stopped and unsampled else Z
    pull = z**2 * unsampled / count
    step = spread * sqrt(unsampled) / (2 * count)

    def ends(side: int) -> list[float]:
        """Towards the middle the spread may grow to the binomial's; towards 0 or 100 it keeps its share."""
        at = min(max(mean + side * step, 0.0), 1.0)
        variance = pull * spread * at * (1 - at)
        return [(at + by / 2 + side * sqrt(variance + by**2 / 4)) / (1 + by) for by in (pull, pull * spread)]

    return max(0.0, min(mean, *ends(-1))) * 100, min(1.0, max(mean, *ends(1))) * 100


def z_at_any_stop(count: float) -> float:
    """Robbins's normal mixture boundary at 95%. It is never under 3."""
    return sqrt((1 + _MIXTURE_ITEMS / count) * log((1 + count / _MIXTURE_ITEMS) / 0.05**2))


def p_at_any_stop(count: float, z: float) -> float:
    """The level at which that boundary is `z`."""
    return min(sqrt(1 + count / _MIXTURE_ITEMS) * exp(-(z**2) / 2 / (1 + _MIXTURE_ITEMS / count)), 1.0)


def cluster_sums(scores: Iterable[tuple[int, float | None]]) -> dict[int, Sums]:
    """From each item's cluster and its score, if it has one."""
    sums: dict[int, Sums] = {}
    for cluster, score in scores:
        if score is not None:
            size, total, squares = sums.get(cluster, (0, 0.0, 0.0))
            sums[cluster] = size + 1, total + score, squares + score * score
    return sums


def effective_share(clusters: Collection[Sums]) -> float:
    """What an item is worth beside an independent one, given how alike the items of each cluster score."""
    counts = Counter((size, points) for size, points, _ in clusters)
    return effective_share_of(counts, sum(squares for _, _, squares in clusters))


def effective_share_of(clusters: Mapping[tuple[int, float], int], squares: float) -> float:
    """The same, from how many clusters have each size and total, and the sum of all the squared scores.

    This is Korn and Graubard's effective sample size, with the jackknife's variance and Student's t. It is
    at most 1, and no less than is safe even if the items of each cluster always scored alike.
    """
    alike = [(size, points, n) for (size, points), n in clusters.items()]
    count, total = sum(n * size for size, _, n in alike), sum(n * points for _, points, n in alike)
    size_squares, largest = sum(n * size**2 for size, _, n in alike), max(clusters)[0]
    # One outsized cluster that goes the rare way moves the mean by more than its variance suggests.
    least = max(count / (size_squares + 3 * largest**2), 1 / largest)
    # A few large clusters decide the variance, however many small ones there are.
    freedom = size_squares**2 / sum(n * size**4 for size, _, n in alike) - 1
    if largest == 1 or freedom < 1:
        return least
    mean = total / count
    clustered = sum(n * ((points - size * mean) / (1 - size / count)) ** 2 for size, points, n in alike)
    # Few misses say little of how they bunch, so one made-up cluster lies 50 points out as a whole.
    usual_size, made_up = size_squares / count, 50**2
    ratio = (squares - total * mean + made_up * usual_size) / (clustered + made_up * usual_size**2)
    t = Z + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3  # Cornish and Fisher's series
    return min(max(ratio * (Z / t) ** 2, least), 1.0)


def percentile(rising: Sequence[float], share: float) -> float:
    """By nearest rank, so it is always one of the values."""
    return rising[max(ceil(share * len(rising)), 1) - 1]
