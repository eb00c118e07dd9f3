"""The ranks that paired evidence allows. Every two models are tested as `compare` tests them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from math import hypot
from operator import sub
from typing import NamedTuple

from fire_tui.stats.interval import effective_share_of, score_interval
from fire_tui.stats.paired import (
    LEVEL,
    MILLIONTHS,
    Paired,
    Scores,
    at_any_stop,
    holm,
    paired_in_clusters,
    weighted,
)

# With more distinct scores than this, going through the items is quicker than crossing their bit sets.
_MOST_LEVELS = 24
_BITS = bytes.maketrans(b"01", b"\0\1")


@dataclass(eq=False)
class Column:
    """One model's scores on some items of one suite. Columns that are compared list the same items."""

    scores: Sequence[float | None]  # each item's mean over its repeats
    clusters: Sequence[int] = ()  # each item's, numbered from 0; empty where every item stands alone
    repeats: int = 1
    stopped: bool = False  # a race chose where its scores end

    def __post_init__(self) -> None:
        self._cluster_sums: dict[int, tuple[list[int], list[int]]] = {}

    @cached_property
    def counts(self) -> dict[float, int]:
        """How many items have each score."""
        return {score: count for score, count in Counter(self.scores).items() if score is not None}

    @cached_property
    def items(self) -> int:
        return sum(self.counts.values())

    @cached_property
    def mean(self) -> float | None:
        total = sum(score * count for score, count in self.counts.items())
        return round(total / self.items, 9) if self.items else None

    @property
    def interval(self) -> tuple[float, float]:
        """As a result's 95% interval. There must be a score."""
        total, squares = (sum(score**power * n for score, n in self.counts.items()) for power in (1, 2))
        share = 1.0
        if self.clusters:
            sums = Counter(zip(*self.cluster_sums(self.scored), strict=True))
            share = effective_share_of({(n, at / MILLIONTHS): k for (n, at), k in sums.items()}, squares)
        return score_interval(self.items * share, total * share, squares * share, stopped=self.stopped)

    @cached_property
    def levels(self) -> dict[float, int] | None:
        """For each score, the items that have it as the bits of an integer. None if there are too many."""
        if len(self.counts) > _MOST_LEVELS:
            return None
        codes = {score: code for code, score in enumerate([None, *self.counts])}
        coded = bytes(map(codes.__getitem__, self.scores))
        return {
            score: int(coded.translate(b"0" * codes[score] + b"1" + b"0" * (255 - codes[score])), 2)
            for score in self.counts
        }

    @cached_property
    def scored(self) -> int:
        """The items that have a score, as bits."""
        if self.levels is None:
            return int("".join("0" if score is None else "1" for score in self.scores), 2)
        return sum(self.levels.values())

    @cached_property
    def _millionths(self) -> list[int]:
        whole: dict[float | None, int] = {score: round(score * MILLIONTHS) for score in self.counts}
        return list(map((whole | {None: 0}).__getitem__, self.scores))

    def cluster_sums(self, among: int) -> tuple[list[int], list[int]]:
        """The size and the total, in millionths, of each cluster that has any of these items."""
        if among not in self._cluster_sums:
            wanted = f"{among:0{len(self.scores)}b}".encode().translate(_BITS)
            count = max(self.clusters) + 1
            sizes, totals = [0] * count, [0] * count
            for cluster, score in compress(zip(self.clusters, self._millionths, strict=True), wanted):
                sizes[cluster] += 1
                totals[cluster] += score
            self._cluster_sums[among] = list(filter(None, sizes)), list(compress(totals, sizes))
        return self._cluster_sums[among]


def gap_between(a: Column, b: Column) -> Paired | None:
    """B minus A, on the items that both have scored; None if there are none."""
    if not (shared := a.scored & b.scored):
        return None
    scores: Scores = Counter()
    if a.levels and b.levels:
        for x, with_x in a.levels.items():
            for y, with_y in b.levels.items():
                if count := (with_x & with_y).bit_count():
                    scores[x, y, None] = count
    else:
        for (first, second), count in Counter(zip(a.scores, b.scores, strict=True)).items():
            if first is not None and second is not None:
                scores[first, second, None] = count
    clusters = Counter[tuple[int, int]]()
    if a.clusters:
        (sizes, of_a), (_, of_b) = a.cluster_sums(shared), b.cluster_sums(shared)
        clusters.update(zip(sizes, map(sub, of_b, of_a), strict=True))
    if clusters or not (a.levels and b.levels):
        gap = paired_in_clusters(scores, clusters, a.repeats == b.repeats)
    else:
        gap = _plain_gap(tuple(scores.items()), a.repeats == b.repeats)
    return at_any_stop(gap) if a.stopped or b.stopped else gap


@lru_cache(maxsize=1024)
def _plain_gap(counts: tuple[tuple[tuple[float, float, int | None], int], ...], same_repeats: bool) -> Paired:
    """Many models in many small categories give the same few counts again and again."""
    return paired_in_clusters(Counter(dict(counts)), Counter(), same_repeats)


class Estimate(NamedTuple):
    score: float
    interval: tuple[float, float]


def weighted_estimate(parts: Sequence[tuple[float, Estimate]]) -> Estimate:
    """Each end is as far out as the parts' own ends are, added as independent errors (Zou and Donner)."""
    score = round(sum(weight * each.score for weight, each in parts), 9)
    below, above = (
        hypot(*(weight * (each.interval[end] - each.score) for weight, each in parts)) for end in (0, 1)
    )
    return Estimate(score, (max(score - below, 0.0), min(score + above, 100.0)))


# For two models by their numbers, the lower first: the second minus the first. Some may have no pairs.
Gaps = Mapping[tuple[int, int], Paired]


def gaps_among(columns: Mapping[int, Column]) -> Gaps:
    both = ((a, b) for a in columns for b in columns if a < b)
    return {(a, b): gap for a, b in both if (gap := gap_between(columns[a], columns[b]))}


def weighted_gaps(parts: Sequence[tuple[float, Gaps]]) -> Gaps:
    """Of those models that have pairs in every part."""
    everywhere = [pair for pair in parts[0][1] if all(pair in gaps for _, gaps in parts)] if parts else []
    return {pair: weighted([(weight, gaps[pair]) for weight, gaps in parts]) for pair in everywhere}


class Position(NamedTuple):
    model: int
    rank: int  # equal models share one
    ranks: tuple[int, int]  # the best and the worst that it could be
    behind: float | None  # points behind the first, on the items that both have scored
    most_behind: float | None  # behind whichever is truly the best; None if that could be anything


def positions(scores: Mapping[int, float | None], gaps: Gaps) -> list[Position]:
    """The best first. With 95% confidence every model's true rank is in its range, all at once.

    A model is placed by how many it leads on shared items. With the same items for all that is the order of
    the scores, and otherwise no model gains by having had easier ones.
    """
    leads, beats, beaten = Counter[int](), Counter[int](), Counter[int]()
    for ((a, b), gap), p in zip(gaps.items(), holm([gap.p for gap in gaps.values()]), strict=True):
        # Thirds are rounded, so equal scores may be a trace apart.
        if abs(gap.difference) > 1 / MILLIONTHS:
            winner, loser = (b, a) if gap.difference > 0 else (a, b)
            leads[winner] += 1
            beats[winner] += p < LEVEL
            beaten[loser] += p < LEVEL

    def merit(model: int) -> tuple[int, float]:
        return leads[model], -1.0 if (score := scores[model]) is None else round(score, 6)

    def lead_of(rival: int, model: int) -> tuple[float, float] | None:
        # Only the comparisons with the true best need hold, as in Hsu's method: one for each other model.
        if (gap := gaps.get((min(rival, model), max(rival, model)))) is None:
            return None
        low, high = gap.interval_among(len(scores) - 1)
        return (gap.difference, high) if rival > model else (0.0 - gap.difference, -low)

    merits = {model: merit(model) for model in scores}
    order = sorted(scores, key=merits.__getitem__, reverse=True)
    found = []
    for model in order:
        rank = 1 + sum(other > merits[model] for other in merits.values())
        ranks = min(1 + beaten[model], rank), max(len(order) - beats[model], rank)
        rivals = {rival: lead_of(rival, model) for rival in order if rival != model}
        bounds = [lead[1] for lead in rivals.values() if lead]
        to_first = rivals.get(order[0], None if scores[model] is None else (0.0, 0.0))
        most = max([0.0, *bounds]) if to_first and len(bounds) == len(rivals) else None
        found.append(Position(model, rank, ranks, to_first[0] if to_first else None, most))
    return found
