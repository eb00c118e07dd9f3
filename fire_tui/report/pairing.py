"""Two results, paired by suite and item id. Every difference that is shown comes from here."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fire_tui.core.fingerprints import (
    Fingerprint,
    fingerprint,
    item_differences,
    renamed_suites,
    same_question_and_gold,
)
from fire_tui.core.types import Place
from fire_tui.providers.hosts import Host, hosts
from fire_tui.providers.sampling import settings_in_effect
from fire_tui.report.breakdown import UNASSIGNED, Spot
from fire_tui.report.wording import counted
from fire_tui.runner.options import SAMPLING, Setting, defining_settings, shown
from fire_tui.stats.paired import Paired, Scores, after_a_stop, as_one_family, paired
from fire_tui.store.reader import RunReader
from fire_tui.store.search import ModelVerdicts

if TYPE_CHECKING:
    from fire_tui.core.tags import Tag, Values

# A default among these may have given way to the server.
_SENT_AS_THEY_ARE = ("temperature", "top_p")


def settings_of(store: RunReader, model: str) -> dict[Setting, object]:
    """All but which model it is, which is meant to differ, and the suites, whose items are compared."""
    facts = store.server_facts()
    settings = defining_settings(store.plan, facts)
    for role, specs in store.plan.by_role.items():
        for spec in specs:
            if isinstance(body := facts.get(f"sent {role} {spec.name}"), dict):
                # Not `find_host`, which would import a plugin that the run names.
                sent = settings_in_effect(body, spec, hosts().get(spec.provider, Host()))
                settings |= {Setting(f"sent {name}", role, spec.name): sent[name] for name in SAMPLING}
                if spec.provider in hosts():
                    settings |= {Setting(name, role, spec.name): sent[name] for name in _SENT_AS_THEY_ARE}
    # An application is sent no sampling, so it cannot differ from a model in that.
    is_application = any(spec.is_application for spec in store.plan.models if spec.name == model)
    left_out = {"identity", "weights", "api", *(SAMPLING if is_application else ())}
    return {
        setting._replace(of="") if setting.role == "model" else setting: value
        for setting, value in settings.items()
        if setting.name not in ("model", "suites", "data")
        and (setting.role != "model" or (setting.of == model and setting.name not in left_out))
    }


def differing_settings(a: Mapping[Setting, object], b: Mapping[Setting, object]) -> list[Setting]:
    """A setting that came to the same in both requests is no difference."""

    def differs(name: Setting) -> bool:
        sent = name._replace(name=f"sent {name.name}")
        return a[name] != b[name] and not (sent in a and sent in b and a[sent] == b[sent])

    return [name for name in a if name in b and not name.name.startswith("sent ") and differs(name)]


def setting_differences(a: Mapping[Setting, object], b: Mapping[Setting, object]) -> list[str]:
    return [
        f"The prompt template {name.of} differs."
        if name.role == "template"
        else f"The {name} differs."
        if name.is_prose
        else f"Different {name}: {shown(a[name])} in A, {shown(b[name])} in B."
        for name in differing_settings(a, b)
    ]


_SIDES = {"only_in_a": "only in A", "only_in_b": "only in B"}
# Each run's items by key, which never change. A caller that compares again can keep this.
Catalogue = dict[Path, list[tuple[str, int, Fingerprint]]]


class ModelRun(NamedTuple):
    folder: Path
    model: str


class Flip(NamedTuple):
    id: str
    a: float
    b: float
    place: Place


class Doubt(NamedTuple):
    a: int  # doubtful replies among the pairs
    b: int
    # The comparison if they all went against B, and if they all went for it.
    worst: Paired
    best: Paired


@dataclass
class SuiteComparison:
    name: str
    complete: bool  # on both sides
    overall: Paired | None  # None with no pairs
    spots: dict[Spot, Paired]
    flips: list[Flip]
    differing_items: dict[str, list[str]]  # the ids of the items that differ, by how
    over_tasks: Paired | None = None  # on a generated suite
    doubt: Doubt | None = None
    # The comparison on some of B's items, by their rising keys. None if they have no pairs.
    among: Callable[[Sequence[int]], Paired | None] = field(default=lambda _: None, compare=False)
    tags: "list[Tag]" = field(default_factory=list)  # those of --by, like the next
    categories: "dict[Values, Paired]" = field(default_factory=dict)

    def named(self, values: "Values") -> dict[str, str]:
        return {tag.name: value for tag, value in zip(self.tags, values, strict=True)}

    def category_name(self, values: "Values") -> str:
        return " · ".join(tag.label(value) for tag, value in zip(self.tags, values, strict=True))

    @property
    def hangs_on_doubt(self) -> bool:
        """Whether settling the doubtful replies could change the verdict."""
        cases = (self.overall, self.doubt.worst, self.doubt.best) if self.overall and self.doubt else ()
        return len({gap.significant and (1 if gap.difference > 0 else -1) for gap in cases}) > 1


@dataclass
class Comparison:
    a: ModelRun
    b: ModelRun
    suites: list[SuiteComparison] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)  # B's names for A's suites, where they differ


class _Result:
    def __init__(self, which: ModelRun, catalogue: Catalogue) -> None:
        verdicts = ModelVerdicts(*which)
        with closing(verdicts.store) as store:
            verdicts.follow()
            if which.folder not in catalogue:
                catalogue[which.folder] = _items_of(store)
            self.settings = settings_of(store, which.model)
            self.clusters = store.clusters()
            self.doubtful = defaultdict(list)  # the scores of an item's doubtful replies, by its key
            for key, doubted in store.doubtful_scores(which.model):
                self.doubtful[key].append(doubted)
        self.suites = store.plan.suites
        self.generated = {suite.name for suite in store.plan.suites if suite.has_tasks}
        self.repeats = verdicts.repeats
        self.raced_on = store.item_count if which.model in store.plan.stops else 0  # items, if it was stopped
        self.prints: dict[str, dict[str, Fingerprint]] = {suite.name: {} for suite in store.plan.suites}
        self.scores: defaultdict[str, dict[str, tuple[float, int, int]]] = defaultdict(dict)
        self.places = {key: stratum.place for key, stratum in store.strata.items()}
        self.unfinished = Counter[str]()
        items = catalogue[which.folder]
        for key in store.keys_of(which.model):
            name, stratum, print_ = items[key]
            suite = store.strata[stratum].suite
            self.prints[suite][name] = print_
            if (score := verdicts.score(key)) is not None:
                self.scores[suite][name] = score, stratum, key
            if score is None or (self.repeats > 1 and not verdicts.is_scored(key)):
                self.unfinished[suite] += 1

    def rename(self, names: Mapping[str, str]) -> None:
        self.generated = {names.get(suite, suite) for suite in self.generated}
        self.prints = {names.get(suite, suite): each for suite, each in self.prints.items()}
        self.scores = defaultdict(
            dict, {names.get(suite, suite): each for suite, each in self.scores.items()}
        )
        self.unfinished = Counter({names.get(suite, suite): each for suite, each in self.unfinished.items()})

    def settled(self, key: int, score: float, outcome: float) -> float:
        """An item's score if each of its doubtful replies got `outcome`."""
        return score + sum(outcome - each for each in self.doubtful.get(key, ())) / self.repeats


def _items_of(store: RunReader) -> list[tuple[str, int, Fingerprint]]:
    return [
        (item.id, stratum, fingerprint(item)) for _, stratum, item in store.items(range(store.item_count))
    ]


def compare(
    a: ModelRun,
    b: ModelRun,
    catalogue: Catalogue | None = None,
    by: Sequence[str] = (),
    *,
    unchanged_only: bool = False,
    renamed: dict[str, str] | None = None,
) -> Comparison:
    """B minus A, over the items that both have scored. An item counts where B places it.

    `unchanged_only` pairs none whose question or gold differs. `renamed` is for a caller that has
    matched the suites already.
    """
    catalogue = {} if catalogue is None else catalogue
    first, second = _Result(a, catalogue), _Result(b, catalogue)
    if renamed is None:
        renamed = renamed_suites(
            [first.suites, second.suites],
            lambda at, suite: ((name, each[:2]) for name, each in (first, second)[at].prints[suite].items()),
        )
    first.rename(renamed)
    comparison = Comparison(a, b, renamed=renamed)
    comparison.differences += [f"A has the suite {new} under the name {old}." for old, new in renamed.items()]
    for letter, result, other in (("A", first, second), ("B", second, first)):
        comparison.differences += [
            f"Only {letter} has the suite {suite}." for suite in result.prints if suite not in other.prints
        ]
        comparison.incomplete += [
            f"{letter} is incomplete on {suite}: a score is missing for {counted(count, 'item')}."
            for suite, count in result.unfinished.items()
        ]
    comparison.suites = [
        _pair(suite, first, second, unchanged_only) for suite in second.prints if suite in first.prints
    ]
    for suite in comparison.suites:
        comparison.differences += [
            f"In {suite.name}, items {_SIDES.get(how) or how.replace('_', ' ')}: "
            f"{len(ids):,} ({', '.join(ids[:3])}{', ...' * (len(ids) > 3)})."
            for how, ids in suite.differing_items.items()
        ]
    if first.raced_on or second.raced_on:
        comparison.differences.append("A race chose where the pairs end, and the tests allow for that.")
    comparison.differences += setting_differences(first.settings, second.settings)
    correct(comparison.suites)
    if by:
        from fire_tui.report.categories import compare_by

        compare_by(comparison, by)
    return comparison


def _pair(suite: str, a: _Result, b: _Result, unchanged_only: bool) -> SuiteComparison:
    ours, theirs = b.scores[suite], a.scores[suite]
    # A run made before its file had clusters borrows the other's.
    b_has_clusters = any(key in b.clusters for _, _, key in islice(ours.values(), 1))
    by_stratum: defaultdict[int, Scores] = defaultdict(Counter)
    flips, doubted, by_key = [], [], {}
    for name, (score, stratum, key) in ours.items():
        if name in theirs and (
            not unchanged_only or same_question_and_gold(a.prints[suite][name], b.prints[suite][name])
        ):
            before, _, a_key = theirs[name]
            cluster = b.clusters[key] if b_has_clusters else a.clusters.get(a_key)
            by_key[key] = pair = before, score, cluster
            by_stratum[stratum][pair] += 1
            if abs(score - before) > 1e-6:
                flips.append(Flip(name, before, score, b.places[stratum]))
            if a_key in a.doubtful or key in b.doubtful:
                doubted.append((a_key, key, before, score, cluster))
    asked_in_order = flips.copy()
    flips.sort(key=lambda flip: (flip.b - flip.a, len(flip.id), flip.id))
    whole, parts = by_spot({b.places[stratum]: scores for stratum, scores in by_stratum.items()})
    generated = suite in a.generated | b.generated
    test = partial(paired, same_repeats=a.repeats == b.repeats, clustered=not generated)

    def if_settled(a_gets: float, b_gets: float) -> Paired:
        scores = whole.copy()
        for a_key, key, before, score, cluster in doubted:
            scores[before, score, cluster] -= 1
            scores[a.settled(a_key, before, a_gets), b.settled(key, score, b_gets), cluster] += 1
        return test(+scores)

    population = b.raced_on or a.raced_on

    def among(keys: Sequence[int]) -> Paired | None:
        if not (own := [by_key[key] for key in keys if key in by_key]):
            return None
        gap = test(Counter(own))
        return after_a_stop(gap, (y - x for x, y, _ in own), population) if population else gap

    found = SuiteComparison(
        suite,
        complete=not (a.unfinished[suite] or b.unfinished[suite]),
        overall=test(whole) if whole else None,
        spots={spot: test(scores) for spot, scores in parts.items()},
        flips=flips,
        among=among,
        differing_items=item_differences(a.prints[suite], b.prints[suite]),
        over_tasks=test(whole, clustered=True) if whole and generated else None,
    )
    if doubted:
        in_a = sum(len(a.doubtful.get(a_key, ())) for a_key, *_ in doubted)
        in_b = sum(len(b.doubtful.get(key, ())) for _, key, *_ in doubted)
        found.doubt = Doubt(in_a, in_b, worst=if_settled(100, 0), best=if_settled(0, 100))
    if found.overall and population:
        _allow_for_the_stop(found, found.overall, asked_in_order, population)
    return found


def _allow_for_the_stop(suite: SuiteComparison, overall: Paired, flips: list[Flip], population: int) -> None:
    gaps: defaultdict[Spot, list[float]] = defaultdict(list)
    for flip in flips:
        for spot in set(_spots_of(flip.place)):
            gaps[spot].append(flip.b - flip.a)
    suite.spots = {spot: after_a_stop(gap, gaps[spot], population) for spot, gap in suite.spots.items()}
    whole = partial(after_a_stop, gaps=[flip.b - flip.a for flip in flips], population=population)
    suite.overall, suite.over_tasks = whole(overall), suite.over_tasks and whole(suite.over_tasks)
    if doubt := suite.doubt:
        suite.doubt = doubt._replace(worst=whole(doubt.worst), best=whole(doubt.best))


def by_spot(by_place: Mapping[Place, Scores]) -> tuple[Scores, dict[Spot, Scores]]:
    """The whole, and each spot of the tables."""
    whole: Scores = Counter()
    parts: defaultdict[Spot, Scores] = defaultdict(Counter)
    for place, scores in by_place.items():
        whole.update(scores)
        for spot in set(_spots_of(place)):
            parts[spot].update(scores)
    return whole, parts


def _spots_of(place: Place) -> Iterator[Spot]:
    if place.exam:
        yield Place(exam=place.exam)
    elif place.is_unassigned:
        yield UNASSIGNED
    if place.sector or place.pillar:
        for sector, line in (("", ""), (place.sector, ""), (place.sector, place.line)):
            yield from (Place(sector=sector, line=line, pillar=pillar) for pillar in ("", place.pillar))


def kind_of(spot: Spot) -> str | None:
    """None for what is only shown: business lines, the unassigned, and the heatmap's corner."""
    if spot == UNASSIGNED or spot.line:
        return None
    if spot.exam:
        return "exams"
    return ("cells" if spot.pillar else "sectors") if spot.sector else "pillars" if spot.pillar else None


def correct(suites: list[SuiteComparison]) -> None:
    """Holm's correction, in two families: the suites, and all their exams, sectors, pillars and cells."""
    parts = [(suite, spot) for suite in suites for spot in suite.spots if kind_of(spot)]
    for (suite, spot), gap in zip(
        parts, as_one_family([suite.spots[at] for suite, at in parts]), strict=True
    ):
        suite.spots[spot] = gap
    wholes = [(suite, suite.overall) for suite in suites if suite.overall]
    family = [whole for _, whole in wholes]

    def in_place_of(at: int, gap: Paired) -> Paired:
        return as_one_family([*family[:at], gap, *family[at + 1 :]])[at]

    for at, (suite, whole) in enumerate(wholes):
        suite.overall = in_place_of(at, whole)
        if doubt := suite.doubt:
            suite.doubt = doubt._replace(worst=in_place_of(at, doubt.worst), best=in_place_of(at, doubt.best))
        for spot, part in suite.spots.items():
            if not kind_of(spot) and part.pairs == whole.pairs:
                suite.spots[spot] = suite.overall
