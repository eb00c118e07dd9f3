"""Each model's scores over runs, in the order of time, and which changes are more than chance."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from msgspec import Struct, to_builtins

from fire_tui.core.fingerprints import HOW_SUITES_PAIR
from fire_tui.core.text import one_line
from fire_tui.report import wording
from fire_tui.report.ranking import run_names, stored_settings, unlike_settings
from fire_tui.stats.paired import Paired, as_one_family
from fire_tui.stats.ranks import gap_between
from fire_tui.store.scoreboard import RunScores, Scoreboard, SharedItems, Sheet

# A run, and one of its models.
Step = tuple[RunScores, str]


class Change(Struct, frozen=True):
    """From an earlier run, on the items that both have scored."""

    since: str
    pairs: int
    difference: float
    interval: tuple[float, float]  # with `p`, after Holm's correction for all the changes that are tested
    p: float
    complete: bool
    significant: bool  # never while either side is incomplete


class Reading(Struct, kw_only=True):
    run: str
    name: str  # of the run, for a table
    created: str
    model: str
    score: float | None  # None until it is complete
    provisional: float | None
    interval: tuple[float, float] | None
    n: int
    complete: bool
    # On the items that all the runs of its series share, so that added or dropped items do not move it.
    shared_score: float | None
    shared_interval: tuple[float, float] | None
    change: Change | None = None  # from the last run with a score
    changed_settings: list[str] = []


class Series(Struct, kw_only=True):
    model: str
    suite: str
    points: list[Reading]
    shared_items: int
    since_first: Change | None = None  # with three runs or more, as small steps may add up

    def findings(self) -> list[str]:
        subject = f"{one_line(self.model)} on {one_line(self.suite)}"
        if len(self.points) == 1:
            return [f"{subject} has only one run."]
        lines = [
            f"{subject} {_moved(point.change)} in {one_line(point.name)} {_evidence(point.change)}."
            for point in self.points
            if point.change and point.change.significant
        ]
        whole = self.since_first or self.points[-1].change
        if whole and whole.significant and self.since_first:
            lines.append(f"{subject} {_moved(whole)} from its first run to its last {_evidence(whole)}.")
        if lines:
            return lines
        if whole is None:
            return [f"{subject}: its first and last runs have no scored item in common."]
        finding = "no change is more than chance" if whole.complete else "provisional"
        return [
            f"{subject}: {finding}. From first to last: {wording.signed(whole.difference)} points "
            f"{_evidence(whole)}."
        ]


def _moved(change: Change) -> str:
    return f"{'rose' if change.difference > 0 else 'fell'} by {abs(change.difference):.1f} points"


def _evidence(change: Change) -> str:
    return f"(95% interval {wording.signed_span(change.interval)}, p {wording.p_value(change.p)})"


def histories(board: Scoreboard) -> dict[str, list[Step]]:
    """By model, the earliest first. Runs of one model each, all named otherwise, are one model's versions."""
    steps = sorted(
        ((board.runs[folder], model) for folder, model in board.sources), key=lambda at: at[0].created
    )
    by_model = defaultdict(list)
    for step in steps:
        by_model[step[1]].append(step)
    if 1 < len(steps) == len(by_model) == len(board.runs):
        return {f"{steps[0][1]} to {steps[-1][1]}": steps}
    return by_model


def trend(board: Scoreboard) -> list[Series]:
    names = run_names(list(board.runs))
    found: list[Series] = []
    settings = cache(stored_settings)
    # Each test, with what holds its result and under which field.
    tests: list[tuple[Reading | Series, str, Step, Paired, bool]] = []
    for model, history in histories(board).items():
        for suite in board.suites:
            if not (steps := [step for step in history if suite in step[0].suites]):
                continue
            common = board.shared(suite, [run for run, _ in steps])
            points = [_reading(board, common, step, names[step[0].folder]) for step in steps]
            series = Series(
                model=model, suite=suite, points=points, shared_items=0 if common.apart else len(common)
            )
            found.append(series)
            scored = [(step, point) for step, point in zip(steps, points, strict=True) if point.n]
            pairs: list[tuple[Reading | Series, str, Step, Step]] = []
            for (before, _), (after, point) in pairwise(scored):
                point.changed_settings = unlike_settings([settings(*before), settings(*after)])
                pairs.append((point, "change", before, after))
            if len(scored) > 2:
                pairs.append((series, "since_first", scored[0][0], scored[-1][0]))
            for holder, field, before, after in pairs:
                shared = board.shared(suite, [before[0], after[0]])
                if not shared.apart:
                    a, b = shared.sheets([before, after])
                    if gap := gap_between(a.column, b.column):
                        tests.append((holder, field, before, gap, a.complete and b.complete))
    corrected = as_one_family([each[3] for each in tests])
    for (holder, field, (run, _), _, complete), gap in zip(tests, corrected, strict=True):
        ends, p = gap.interval_holm or gap.interval, gap.p_holm or gap.p
        change = Change(
            str(run.folder), gap.pairs, gap.difference, ends, p, complete, complete and gap.significant
        )
        setattr(holder, field, change)
    return found


def _reading(board: Scoreboard, common: SharedItems, step: Step, name: str) -> Reading:
    run, model = step
    (own,) = board.shared(common.suite, [run]).sheets([step])
    shared: Sheet | None = (
        own if not common.left_out else next(common.sheets([step])) if not common.apart else None
    )
    on_shared = shared.column if shared and shared.column.items and not common.apart else None
    return Reading(
        run=str(run.folder),
        name=name,
        created=run.created,
        model=model,
        score=own.column.mean if own.complete else None,
        provisional=own.column.mean,
        interval=own.column.interval if own.column.items else None,
        n=own.column.items,
        complete=own.complete,
        shared_score=on_shared.mean if on_shared else None,
        shared_interval=on_shared.interval if on_shared else None,
    )


def trend_fields(found: Sequence[Series]) -> dict[str, Any]:
    """What `trend --json` prints."""
    return {"trend": to_builtins(found), "findings": list(trend_findings(found))}


def trend_findings(found: Sequence[Series]) -> Iterator[str]:
    yield from (line for series in found for line in series.findings())
    if len({series.points[0].run for series in found}) > 1 and all(len(each.points) == 1 for each in found):
        yield HOW_SUITES_PAIR
