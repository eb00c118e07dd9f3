"""A run's scores by any one or two tags, and its weak spots."""

from collections.abc import Mapping, Sequence
from math import fsum
from operator import mul
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import UNSET, Struct, UnsetType

from fire_tui.core.tags import Tag, Tags, Values, check_by, crossed
from fire_tui.core.text import one_line
from fire_tui.report.language import ENGLISH, Translator
from fire_tui.stats.interval import cluster_sums
from fire_tui.stats.paired import Paired, as_one_family
from fire_tui.stats.totals import Tally, item_mean
from fire_tui.stats.weakness import Cause, weak_categories
from fire_tui.store.reader import RunReader
from fire_tui.store.scoreboard import RunScores
from fire_tui.store.tags import stored_tags

if TYPE_CHECKING:
    from fire_tui.report.pairing import Comparison, SuiteComparison


class CategoryScore(Struct, kw_only=True, omit_defaults=True):
    """An entry of a result's `by`."""

    tags: dict[str, str]
    n: int
    score: float | None  # None until it is complete
    provisional: float | UnsetType | None = UNSET
    interval: tuple[float, float] | None
    weak: bool


def category_name(tags: Mapping[str, str], tr: Translator = ENGLISH) -> str:
    labels = {name: Tag(name, {}).label(value, tr.language) for name, value in tags.items()}
    return ", ".join(f"{one_line(name, 40)} = {label}" for name, label in labels.items())


class WeakSpot(Struct, frozen=True, kw_only=True):
    """A category that scores under the rest of its suite by more than chance explains."""

    suite: str
    tags: dict[str, str]
    cause: Cause
    models: list[str]  # one, unless it is `shared`
    n: int
    score: float  # of a shared one, the models' mean, like the next two
    elsewhere: float
    others: float | None  # the other models' mean in this category
    p: float  # corrected for all that was looked at
    complete: bool

    def name(self, tr: Translator = ENGLISH) -> str:
        return category_name(self.tags, tr)

    def words(self, tr: Translator = ENGLISH) -> str:
        if self.cause == "shared":
            words = tr(
                "{name} is hard for the models as a whole: {score} against {rest} elsewhere ({n} items)."
            )
        elif self.cause == "own":
            words = tr(
                "{name} is {model}'s own weakness: {score} against {rest} elsewhere ({n} items). "
                "The others score {others} there."
            )
        else:
            words = tr("{name} is weak for {model}: {score} against {rest} elsewhere ({n} items).")
        return words.format(
            name=self.name(tr),
            model=one_line(self.models[0]),
            score=f"{self.score:.1f}" + "*" * (not self.complete),
            rest=f"{self.elsewhere:.1f}",
            others=f"{self.others or 0:.1f}",
            n=f"{self.n:,}",
        )


class CategoryTable(Struct, frozen=True):
    """One suite by one or two tags. Two make a heatmap, whose margins are the tables of each alone."""

    suite: str
    tags: list[Tag]
    keys: dict[Values, list[int]]  # each category's items, in the order in which they are shown
    tallies: dict[str, dict[Values, Tally]]  # by model. They count no outcomes and no doubts.
    weak_spots: list[WeakSpot]  # corrected for this table's categories

    def is_weak(self, model: str, values: Values) -> bool:
        return any(model in spot.models and tuple(spot.tags.values()) == values for spot in self.weak_spots)

    def named(self, values: Values) -> dict[str, str]:
        return {tag.name: value for tag, value in zip(self.tags, values, strict=True)}

    def label(self, values: Values, tr: Translator = ENGLISH) -> str:
        return " · ".join(tag.label(value, tr.language) for tag, value in zip(self.tags, values, strict=True))

    def title(self, values: Values, tr: Translator = ENGLISH) -> str:
        return category_name(self.named(values), tr)

    @property
    def has_tags(self) -> bool:
        return any(map(any, self.keys))

    def scores(self, model: str) -> list[CategoryScore]:
        return [
            CategoryScore(
                tags=self.named(values),
                n=tally.items,
                score=tally.mean if tally.complete else None,
                provisional=UNSET if tally.complete else tally.mean,
                interval=(ends := tally.interval) and (round(ends[0], 6), round(ends[1], 6)),
                weak=self.is_weak(model, values),
            )
            for values, tally in self.tallies[model].items()
        ]


class RunCategories:
    """One run's. It makes no call, and keeps no file open. For one thread at a time."""

    def __init__(self, run: Path | RunScores) -> None:
        """A ranking's `RunScores` can be shared, and is then not read twice."""
        self.run = run if isinstance(run, RunScores) else RunScores(run, with_calls=False)
        self.follow()

    def follow(self) -> None:
        """Takes in what has been scored since."""
        self.run.follow()
        self.tags = self.run.tags  # by suite
        self._means: dict[str, Sequence[float | None]] = {}

    def by(self, names: Sequence[str]) -> list[CategoryTable]:
        """A table for each suite. In one that lacks a tag, every item is blank."""
        check_by(names, list(self.tags.values()))
        return [self.table(suite, names) for suite in self.tags]

    def table(self, suite: str, names: Sequence[str]) -> CategoryTable:
        tags = [self.tags[suite].get(name) for name in names]
        keys = crossed(tags)
        tallies = {model: self._tallies(model, suite, keys) for model in self.run.asked}
        weak = _weak(self._scores(suite), [tags], 1.0, drop_overlaps=False)
        return CategoryTable(suite, tags, keys, tallies, weak)

    def margins(self, suite: str, names: Sequence[str]) -> list[CategoryTable]:
        """Of a heatmap: the table of each tag alone. One tag has none."""
        return [self.table(suite, [name]) for name in names if len(names) > 1]

    def weak_spots(self) -> list[WeakSpot]:
        return find_weak_spots([self._scores(suite) for suite, tags in self.tags.items() if tags.useful()])

    def _scores(self, suite: str) -> "ItemScores":
        keys, clusters = self.tags[suite].keys, self.clusters(suite)
        columns = {model: list(map(self.item_scores(model).__getitem__, keys)) for model in self.run.asked}
        return ItemScores(suite, self.tags[suite], keys, columns, [clusters[key] for key in keys if clusters])

    def item_scores(self, model: str) -> Sequence[float | None]:
        """By key, each item's mean over its repeats."""
        if model not in self._means:
            scores, repeats = self.run.replies[model].scores, self.run.plan.repeats
            if repeats > 1:
                scores = [item_mean(scores[at : at + repeats]) for at in range(0, len(scores), repeats)]
            self._means[model] = scores
        return self._means[model]

    def clusters(self, suite: str) -> Mapping[int, int]:
        """As in a result's interval, a generated suite's tasks are not clusters."""
        (spec,) = (each for each in self.run.plan.suites if each.name == suite)
        keys = self.tags[suite].keys
        return self.run.clusters if keys and keys[0] in self.run.clusters and not spec.has_tasks else {}

    def _tallies(self, model: str, suite: str, groups: Mapping[Values, list[int]]) -> dict[Values, Tally]:
        plan, means, clusters = self.run.plan, self.item_scores(model), self.clusters(suite)
        scores, repeats = self.run.replies[model].scores, plan.repeats
        asked = set(self.run.asked[model]) if model in plan.stops else None
        tallies = {}
        for values, every in groups.items():
            if not (keys := every if asked is None else [key for key in every if key in asked]):
                continue
            tally = tallies[values] = Tally(planned=len(keys) * repeats, stopped=asked is not None)
            known = [mean for mean in map(means.__getitem__, keys) if mean is not None]
            tally.items, tally.item_sum, tally.item_squares = (
                len(known),
                fsum(known),
                fsum(map(mul, known, known)),
            )
            tally.scored, tally.points = tally.items, tally.item_sum
            if repeats > 1:
                own = [each for key in keys for each in scores[key * repeats : (key + 1) * repeats]]
                tally.scored, tally.points = len(own) - own.count(None), sum(filter(None, own))
            if clusters:
                tally.clusters = [cluster_sums((clusters[key], means[key]) for key in keys)]
        return tallies


class ItemScores(Struct):
    """Some models' scores on some items of one suite."""

    suite: str
    tags: Tags
    keys: Sequence[int]  # by which `tags` knows the items
    columns: Mapping[str, Sequence[float | None]]  # by model, a score or none for each key
    clusters: Sequence[int]  # each key's; empty where every item stands alone


def find_weak_spots(suites: Sequence[ItemScores]) -> list[WeakSpot]:
    """Over all suites, tags and models, the surest first. The chance of any false one is at most 5%."""
    found = []
    for scores in suites:
        useful = {tag.name: tag for tag in scores.tags.useful()}
        cells = [[useful["sector"], useful["pillar"]]] if useful.keys() >= {"sector", "pillar"} else []
        found += _weak(scores, [[tag] for tag in useful.values()] + cells, 1 / len(suites))
    return sorted(found, key=lambda spot: spot.p)


def _weak(
    scores: ItemScores, families: Sequence[Sequence[Tag]], share: float, *, drop_overlaps: bool = True
) -> list[WeakSpot]:
    models, columns = list(scores.columns), list(scores.columns.values())
    place = {key: at for at, key in enumerate(scores.keys)}
    groups = [
        {(at, values): [place[key] for key in keys if key in place] for values, keys in crossed(tags).items()}
        for at, tags in enumerate(families)
    ]
    spots = []
    for each in weak_categories(columns, scores.clusters, groups, share, drop_overlaps=drop_overlaps):
        at, values = each.category
        places = groups[at][each.category]
        others = item_mean(
            [own[n] for model, own in enumerate(columns) if model not in each.models for n in places]
        )
        spots.append(
            WeakSpot(
                suite=scores.suite,
                tags={tag.name: value for tag, value in zip(families[at], values, strict=True)},
                cause=each.cause,
                models=[models[model] for model in each.models],
                n=each.items,
                score=round(each.score, 6),
                elsewhere=round(each.elsewhere, 6),
                others=others and round(others, 6),
                p=float(f"{each.p:.3g}"),
                complete=each.items == len(places),
            )
        )
    return spots


def category_gaps(
    suites: "Sequence[tuple[SuiteComparison, Mapping[Values, Sequence[int]]]]",
) -> list[dict[Values, Paired]]:
    """B minus A in each category, given its items in B. Holm's correction takes them all as one family."""
    found = [
        {values: gap for values, keys in groups.items() if (gap := suite.among(keys))}
        for suite, groups in suites
    ]
    corrected = iter(as_one_family([gap for gaps in found for gap in gaps.values()]))
    return [{values: next(corrected) for values in gaps} for gaps in found]


def compare_by(comparison: "Comparison", names: Sequence[str]) -> None:
    """Gives each suite its categories. An item has the tags that B gives it."""
    with RunReader(comparison.b.folder) as store:
        tags = stored_tags(store)
    check_by(names, list(tags.values()))
    suites = [suite for suite in comparison.suites if any(map(tags[suite.name].find, names))]
    for suite in suites:
        suite.tags = list(map(tags[suite.name].get, names))
    for suite, gaps in zip(
        suites, category_gaps([(each, crossed(each.tags)) for each in suites]), strict=True
    ):
        suite.categories = gaps
