"""Where verdicts differ: ours from an earlier scoring, a judge's from its rule's, or within a panel."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from math import fsum

from msgspec import Struct

from fire_tui.core.plan import Plan
from fire_tui.core.text import one_line
from fire_tui.core.types import Outcome, Verdict
from fire_tui.store.reader import RunReader
from fire_tui.store.records import Record, all_records

_FAR_APART = 2 - 1e-9  # two grades, less what means lose to rounding
_MOST_LISTED = 10


class JudgeAndRule(Struct):
    compared: int
    differ: int


class Split(Struct):
    id: str
    repeat: int
    question: str
    grades: dict[str, float]


class Panel(Struct):
    graded: int
    mean_grades: dict[str, float]
    to_settle: list[Split]


class Change(Struct):
    id: str
    repeat: int
    question: str
    score: float | None
    outcome: Outcome
    extracted: str | None
    reason: str
    earlier_score: float | None
    earlier_reason: str


class Earlier(Struct):
    source: str
    score: float
    scored: int
    differences: list[Change]


def _mean(values: Collection[float]) -> float:
    return fsum(values) / len(values)  # Every result loads this module, and `statistics` is slow to import.


def grades_by_judge(verdict: Verdict | None, plan: Plan) -> dict[str, tuple[float, ...]]:
    each = plan.judge_repeats
    if verdict is None or len(verdict.grades) != each * len(plan.judges):
        return {}
    return {spec.name: verdict.grades[n * each : (n + 1) * each] for n, spec in enumerate(plan.judges)}


def mean_grades(verdict: Verdict | None, plan: Plan) -> dict[str, float]:
    return {name: _mean(grades) for name, grades in grades_by_judge(verdict, plan).items()}


def is_split(verdict: Verdict | None, plan: Plan) -> bool:
    """Each judge's samples are averaged first: a judge that differs from itself is no split panel."""
    return far_apart(mean_grades(verdict, plan).values())


def far_apart(grades: Collection[float]) -> bool:
    return bool(grades) and max(grades) - min(grades) >= _FAR_APART


def differs(ours: Verdict | None, other: Verdict | None) -> bool:
    if ours is None or other is None:
        return False
    if ours.score is None or other.score is None:
        return ours.score != other.score
    return abs(ours.score - other.score) > 1e-6


def has_disagreement(record: Record, plan: Plan) -> bool:
    verdict = record.verdict
    by_rule = verdict.by_rule if verdict else None
    return differs(verdict, record.earlier) or differs(verdict, by_rule) or is_split(verdict, plan)


def panels(store: RunReader) -> dict[tuple[str, str], Panel]:
    """For each model and suite that several judges graded."""
    plan = store.plan
    means: defaultdict[tuple[str, str], list[dict[str, float]]] = defaultdict(list)
    splits = defaultdict(list)
    for record in all_records(store) if len(plan.judges) > 1 else ():
        if by_judge := mean_grades(record.verdict, plan):
            pair = record.key.model, record.suite
            means[pair].append(by_judge)
            if is_split(record.verdict, plan):
                splits[pair].append(Split(*_named(record), by_judge))
    return {
        pair: Panel(len(rows), {name: _mean([row[name] for row in rows]) for name in rows[0]}, splits[pair])
        for pair, rows in means.items()
    }


def against_earlier(store: RunReader) -> dict[tuple[str, str], Earlier]:
    """For each model and suite of a run that scores another's replies again."""
    source, scores, changes = store.plan.scored_from, defaultdict(list), defaultdict(list)
    for record in all_records(store) if source else ():
        pair, ours, theirs = (record.key.model, record.suite), record.verdict, record.earlier
        if theirs and theirs.score is not None:
            scores[pair].append(theirs.score)
        if ours and theirs and differs(ours, theirs):
            change = Change(
                *_named(record),
                ours.score,
                ours.outcome,
                ours.extracted,
                ours.reason,
                theirs.score,
                theirs.reason,
            )
            changes[pair].append(change)
    return {pair: Earlier(source, _mean(given), len(given), changes[pair]) for pair, given in scores.items()}


def _named(record: Record) -> tuple[str, int, str]:
    return record.item.id, record.key.repeat, one_line(record.item.question, 60)


def panel_lines(name: str, panel: Panel, list_command: str) -> Iterator[str]:
    def listed(grades: dict[str, float]) -> str:
        return ", ".join(f"{one_line(judge)} {grade:.3g}" for judge, grade in grades.items())

    yield f"\n{name}, mean grade by judge: {listed(panel.mean_grades)}"
    yield f"Judges differ by two or more on {len(panel.to_settle):,} of {panel.graded:,}."
    for each in panel.to_settle[:_MOST_LISTED]:
        yield f"  {one_line(each.id)}  {each.question}  {listed(each.grades)}"
    if panel.to_settle:
        yield f"List them all for a person to settle with: {list_command}"


def earlier_lines(name: str, earlier: Earlier) -> Iterator[str]:
    def points(score: float | None) -> str:
        return "  -" if score is None else f"{score:3.0f}"

    yield (
        f"\n{name} scored {earlier.score:.1f} in {one_line(earlier.source)}, over "
        f"{earlier.scored:,} replies. Verdicts that differ: {len(earlier.differences):,}"
    )
    for each in earlier.differences:
        yield f"  {one_line(each.id)}  {each.question}"
        yield f"    there {points(each.earlier_score)}  {one_line(each.earlier_reason)}"
        yield f"    here  {points(each.score)}  {each.outcome}: {one_line(each.reason)}"
