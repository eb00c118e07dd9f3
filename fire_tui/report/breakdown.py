"""A run's totals as they are shown: by exam, sector and pillar, and averaged over a group of suites."""

from dataclasses import dataclass
from typing import Any, Final, Literal, Self

from msgspec import UNSET, Struct, UnsetType

from fire_tui.core.plan import Plan
from fire_tui.core.taxonomy import EXAMS, GROUPS, PILLARS, SECTORS, Group
from fire_tui.core.types import Outcome, Place
from fire_tui.stats.status import RunView
from fire_tui.stats.totals import Tally, combined

# Where a figure stands in the tables. An empty field means "any", so `Place()` is the heatmap's corner.
Spot = Place | Literal["unassigned"]
UNASSIGNED: Final = "unassigned"
Ends = tuple[float, float]


class Score(Struct, kw_only=True, omit_defaults=True):
    """The fields are the keys of `--json`. The properties are a `Tally`'s, so that both are worded alike."""

    status: Literal["complete", "incomplete"]
    score: float | None  # None until complete, when the next three go
    provisional: float | UnsetType | None = UNSET
    worst: float | None = None
    best: float | None = None
    doubtful: int
    doubt_range: Ends | None
    before_review: float | None = None  # of a whole suite or an average, where people's reviews count

    @property
    def complete(self) -> bool:
        return self.status == "complete"

    @property
    def mean(self) -> float | None:
        return self.score if self.provisional is UNSET else self.provisional

    @property
    def bounds(self) -> Ends:
        return (
            (self.score or 0.0,) * 2 if self.worst is None or self.best is None else (self.worst, self.best)
        )

    @classmethod
    def at(cls, mean: float | None, bounds: Ends, complete: bool, /, **more: Any) -> Self:
        if complete:
            return cls(status="complete", score=mean, **more)
        worst, best = _rounded(bounds) or bounds
        return cls(status="incomplete", score=None, provisional=mean, worst=worst, best=best, **more)


class Figures(Score, kw_only=True):
    interval: Ends | None  # a sample's `suite_interval`, else the general one
    general_interval: Ends | None = None  # only on a sample, like the next
    suite_interval: Ends | None = None
    task_interval: Ends | None = None
    n: int  # items that have a score
    planned: int  # replies, like `scored`
    scored: int
    outcomes: dict[Outcome, int]
    # For a whole suite whose publisher reports one of these.
    f1: float | None = None
    subject_mean: float | None = None

    @classmethod
    def of(cls, tally: Tally, /, **more: Any) -> Self:
        general, suite = _rounded(tally.interval), _rounded(tally.suite_interval)
        return cls.at(
            tally.mean,
            tally.bounds,
            tally.complete,
            doubtful=tally.doubtful,
            doubt_range=_rounded(tally.doubt_range),
            interval=suite or general,
            general_interval=suite and general,
            suite_interval=suite,
            task_interval=_rounded(tally.task_interval),
            n=tally.items,
            planned=tally.planned,
            scored=tally.scored,
            outcomes={outcome: count for outcome in Outcome if (count := tally.outcomes.get(outcome))},
            **more,
        )


def _rounded(ends: Ends | None) -> Ends | None:
    # The last bits depend on the order in which replies arrived.
    return ends and (round(ends[0], 6), round(ends[1], 6))


class Matrix(Struct, frozen=True):
    """The cells that have items, and the margins. A margin is a mean over items, not over cells."""

    cells: dict[tuple[str, str], Tally]
    sectors: dict[str, Tally]
    pillars: dict[str, Tally]
    total: Tally
    # Items with a sector or a pillar but not both. They count in the margins only.
    half_placed: Tally
    lines: dict[tuple[str, str], Tally]  # by business line and pillar
    lineless: Tally  # items with a sector but no business line

    def at(self, place: Place) -> Tally | None:
        if place.line and place.pillar:
            return self.lines.get((place.line, place.pillar))
        if place.line:
            return combined(tally for (line, _), tally in self.lines.items() if line == place.line)
        if place.sector and place.pillar:
            return self.cells.get((place.sector, place.pillar))
        if place.sector:
            return self.sectors.get(place.sector)
        return self.pillars.get(place.pillar) if place.pillar else self.total


@dataclass(frozen=True)
class Breakdown:
    """A copy of the totals, so two that are equal draw the same. It never spans suites."""

    model: str
    suite: str
    repeats: int
    overall: Tally
    exams: dict[str, Tally]  # FIRE's in the paper's order, then the others by name
    matrix: Matrix | None
    unassigned: Tally

    def planned_items(self, tally: Tally) -> int:
        return tally.planned // self.repeats

    def at(self, spot: Spot) -> Tally | None:
        """None where there are no items."""
        if spot == UNASSIGNED:
            tally: Tally | None = self.unassigned
        elif spot.exam:
            tally = self.exams.get(spot.exam)
        else:
            tally = self.matrix.at(spot) if self.matrix else None
        return tally if tally and tally.planned else None


def pairs(view: RunView) -> list[tuple[str, str]]:
    """Every model and suite, in the order of the plan."""
    return [(model, suite) for model in view.totals.models for suite in view.totals.suites]


def breakdown(view: RunView, model: str, suite: str) -> Breakdown:
    totals = view.totals
    exams = totals.exams(model, suite)
    order = [key for key in EXAMS if key in exams] + sorted(exams.keys() - EXAMS.keys())
    return Breakdown(
        model,
        suite,
        view.plan.repeats,
        totals.overall(model, suite),
        {key: exams[key] for key in order},
        _matrix(totals.cells(model, suite), totals.grouped(_line_and_pillar, model, suite)),
        totals.unassigned(model, suite),
    )


def _line_and_pillar(place: Place) -> tuple[str, str] | None:
    return (place.line, place.pillar) if place.sector else None


def _matrix(placed: dict[tuple[str, str], Tally], lines: dict[tuple[str, str], Tally]) -> Matrix | None:
    if not placed:
        return None

    def margin(axis: int, keys: list[str]) -> dict[str, Tally]:
        sums = {key: combined(tally for at, tally in placed.items() if at[axis] == key) for key in keys}
        return {key: tally for key, tally in sums.items() if tally.planned}

    grid = [(sector, pillar) for sector in SECTORS for pillar in PILLARS]
    return Matrix(
        cells={at: placed[at] for at in grid if at in placed},
        sectors=margin(0, list(SECTORS)),
        pillars=margin(1, list(PILLARS)),
        total=combined(placed.values()),
        half_placed=combined(tally for at, tally in placed.items() if not all(at)),
        lines=lines,
        lineless=combined(tally for (line, _), tally in lines.items() if not line),
    )


class Average(Score):
    """The plain mean of a group's suites, whatever their sizes. It has no figure until each of them has."""

    model: str
    group: str
    suites: list[str]
    as_published: bool
    notes: list[str]


class GroupInRun(Struct, frozen=True):
    name: str
    suites: list[str]
    as_published: bool
    notes: list[str]


def groups_in(plan: Plan) -> list[GroupInRun]:
    """The averaged groups whose public suites are all in the run, however they were named."""
    names = {suite.name for suite in plan.suites}
    return [
        _in_run(name, group, plan)
        for name, group in GROUPS.items()
        if group.averaged and set(group.members) - set(group.private) <= names
    ]


def averages(view: RunView) -> list[Average]:
    return [_average(view, model, group) for group in groups_in(view.plan) for model in view.totals.models]


def _in_run(name: str, group: Group, plan: Plan) -> GroupInRun:
    specs = {suite.name: suite for suite in plan.suites}
    suites = [member for member in group.members if member in specs]
    departures = [f"{member} is left out" for member in group.members if member not in specs]
    if plan.limit is not None:
        departures.append(f"--limit {plan.limit} takes a sample")
    if plan.shard or plan.stops or plan.where or any(specs[member].sample for member in suites):
        departures.append("only some of the items were asked")
    departures += [
        f"{each} is a custom copy" for each in suites if specs[each].custom and each not in group.private
    ]
    if departures:
        return GroupInRun(
            name, suites, False, [f"The average is not the published one: {'; '.join(departures)}."]
        )
    # There is no published copy to check a private member against.
    note = "The average compares with the published one only if your {} file is the publisher's."
    return GroupInRun(name, suites, True, [note.format(each) for each in suites if each in group.private])


def _average(view: RunView, model: str, group: GroupInRun) -> Average:
    from statistics import fmean  # slow to import, and most runs have no average

    def mean_ends(ends: list[Ends]) -> Ends:
        return fmean(low for low, _ in ends), fmean(high for _, high in ends)

    tallies = [view.totals.overall(model, suite) for suite in group.suites]
    known = all(tally.items for tally in tallies)
    before = [view.totals.before_review(model, suite) for suite in group.suites]
    counts = [view.totals.reviewed.get((model, suite)) for suite in group.suites]
    reviewed = ["The average is not the published one: people's reviews count in it."] * any(counts)
    return Average.at(
        round(fmean(tally.mean or 0 for tally in tallies), 9) if known else None,
        mean_ends([tally.bounds for tally in tallies]),
        all(tally.complete for tally in tallies),
        model=model,
        group=group.name,
        suites=group.suites,
        as_published=group.as_published and not reviewed,
        notes=group.notes + reviewed,
        before_review=None if None in before else round(fmean(each or 0 for each in before), 9),
        doubtful=sum(tally.doubtful for tally in tallies),
        doubt_range=_rounded(mean_ends([each.doubt_range or (0, 0) for each in tallies])) if known else None,
    )
