"""A run's result: what `--json` prints, and what every other output is worded from."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TextIO

from msgspec import UNSET, Struct, UnsetType, to_builtins
from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.core.plan import Plan, Sample, SuiteSpec
from fire_tui.core.text import error_kind, one_line, printable
from fire_tui.core.types import Outcome
from fire_tui.report import wording
from fire_tui.report.batches import batch_lines, left_lines
from fire_tui.report.breakdown import Average, Breakdown, Figures, Score, averages, breakdown, pairs
from fire_tui.report.disagreements import (
    Earlier,
    JudgeAndRule,
    Panel,
    against_earlier,
    earlier_lines,
    panel_lines,
    panels,
)
from fire_tui.report.episodes import EpisodeFigures, FigureReader
from fire_tui.report.race import Decision, decision_of
from fire_tui.report.reuse import ModelReuse, reuse_of
from fire_tui.report.variants import PositionBias, order_figures, variants
from fire_tui.stats.cost import Spend, dollars, sum_of_costs, total_cost
from fire_tui.stats.status import BatchView, RunView
from fire_tui.stats.totals import ReviewCounts
from fire_tui.store.episodes import mean_f1
from fire_tui.store.folders import find_runs
from fire_tui.store.follow import StoredRun
from fire_tui.store.grades import people_grades
from fire_tui.store.reader import RunReader

if TYPE_CHECKING:
    from fire_tui.report.categories import CategoryTable
    from fire_tui.report.people import JudgeAndPeople
    from fire_tui.report.ranking import Ranking

_MOST_CAUSES = 5


class Part(Figures):
    """An exam, a sector, a pillar or a cell."""

    exam: str = ""
    sector: str = ""
    pillar: str = ""


class SuiteResult(EpisodeFigures):
    """One model on one suite."""

    model: str
    suite: str
    cells: list[Part]
    sectors: list[Part]
    pillars: list[Part]
    exams: list[Part]
    unassigned: Figures | None
    notes: list[str]
    custom: bool
    as_published: bool  # whether the prompts were in the publisher's words
    sha256: str | None
    scored_by: Literal["judge", "rule"] | None = None  # where the published method has a judge
    sample: Sample | None = None
    generated: dict[str, int | str] | None = None
    judge_and_rule: JudgeAndRule | None = None
    panel: Panel | None = None
    earlier: Earlier | None = None
    review: ReviewCounts | None = None
    judge_and_people: "JudgeAndPeople | None" = None
    by: list[Any] | UnsetType = UNSET  # with --by; each is a `CategoryScore`
    # With --shuffle-options, as in `OrderFigures`.
    consistency: float | None = None
    rotated_items: int = 0
    position_bias: PositionBias | None = None


class Cause(Struct):
    """Why some of a model's items are `failed` or `unjudged`."""

    model: str
    count: int
    reason: str  # one item's, for all that differ only in ids and numbers


class RunResult(Struct, kw_only=True, omit_defaults=True):
    run: str
    status: str  # "complete" or "incomplete"; in a list of runs also a live state, or "unreadable"
    notice: str = ""
    causes: list[Cause] = []  # the commonest first
    step: str = ""
    count_failed: Literal["zero"] | None = None
    shard: tuple[int, int] | None = None
    results: list[SuiteResult]
    groups: list[Average] = []
    decision: Decision | None = None
    ranking: list[Any] = []  # with several models; each is a `Ranked`, whose module one model need not load
    weak_spots: list[Any] | UnsetType = UNSET  # each is a `WeakSpot`
    variants: dict[str, dict[str, str]] = {}  # by model, what tells it from its other variants
    batches: tuple[BatchView, ...] = ()  # that are out, or whose files are still at the provider
    created: str | UnsetType | None = UNSET
    cost: float | UnsetType | None = UNSET
    usage: list[dict[str, Any]] | UnsetType = UNSET
    reused: int | UnsetType = UNSET
    reused_cost: float | UnsetType | None = UNSET  # what earlier runs paid for them
    reuse: list[ModelReuse] = []

    @property
    def batch_lines(self) -> list[str]:
        return (batch_lines if self.status in wording.LIVE_STATES else left_lines)(self.batches)


def summary(view: RunView) -> RunResult:
    """All that the running totals hold, so it reads nothing from the disk."""
    now, plan = view.status(), view.plan
    status = "complete" if view.totals.overall().complete else "incomplete"
    result = RunResult(run=str(view.folder), status=status, notice=printable(now.notice), results=[])
    result.batches = now.batches
    if plan.step:
        result.step = plan.step.name
        return result
    suites = {suite.name: suite for suite in plan.suites}
    result.count_failed, result.shard = "zero" if plan.count_failed_as_zero else None, plan.shard
    result.results = [_result(breakdown(view, *pair), suites[pair[1]], plan) for pair in pairs(view)]
    for each in result.results:
        each.before_review = view.totals.before_review(each.model, each.suite)
        each.review = view.totals.reviewed.get((each.model, each.suite))
    result.variants = variants(plan)
    result.groups, result.decision = averages(view), decision_of(view)
    return result


def run_result(view: RunView, by: Sequence[str] = ()) -> RunResult:
    """The summary, with all that must be read from the disk."""
    with RunReader(view.folder) as store:
        result = with_disagreements(with_episodes(summary(view), store), store)
        tables = {table.suite: table for table, _ in add_analysis(result, view, by).tables}
        for each in result.results if by else ():
            each.by = tables[each.suite].scores(each.model) if each.suite in tables else []
        result.reuse = reuse_of(store)
        result.reused = sum(each.reused for each in result.reuse)
        if result.reuse:
            result.reused_cost = sum_of_costs([each.cost for each in result.reuse])
        return replace(result, causes=commonest_causes(view), **usage_fields(spending(view, store)))


def spending(view: RunView, store: RunReader) -> list[Spend]:
    return (view if isinstance(view, StoredRun) else store).spending()


class Analysis(NamedTuple):
    ranking: "Ranking | None" = None  # None with one model
    # With --by, each suite's table, and a heatmap's margins.
    tables: "Sequence[tuple[CategoryTable, Sequence[CategoryTable]]]" = ()


def add_analysis(result: RunResult, view: RunView, by: Sequence[str] = ()) -> Analysis:
    """Adds what takes every item's score, which is read once: the ranking and the weak spots."""
    if view.plan.step:
        return Analysis()
    from fire_tui.report.categories import RunCategories

    ranking = None
    if len(view.plan.models) > 1:
        from fire_tui.report.ranking import rank
        from fire_tui.store.scoreboard import Scoreboard, Source

        board = Scoreboard([Source(view.folder, model) for model in view.plan.subjects])
        ranking, categories = rank(board), RunCategories(board.runs[view.folder])
        result.ranking = ranking.overall.rows
    else:
        categories = RunCategories(view.folder)
    result.weak_spots = categories.weak_spots()
    tables = categories.by(by) if by else ()
    return Analysis(ranking, [(each, categories.margins(each.suite, by)) for each in tables if each.has_tags])


def commonest_causes(view: RunView) -> list[Cause]:
    outcomes = view.totals.overall().outcomes
    if not (outcomes.get(Outcome.FAILED) or outcomes.get(Outcome.UNJUDGED)):
        return []
    causes: dict[tuple[str, str], Cause] = {}
    with RunReader(view.folder) as store:
        for model, reason in store.unscored_reasons():
            causes.setdefault((model, error_kind(reason)), Cause(model, 0, one_line(reason))).count += 1
    return sorted(causes.values(), key=lambda cause: (-cause.count, cause.model))[:_MOST_CAUSES]


def cause_lines(view: RunView) -> list[str]:
    causes = commonest_causes(view)
    lines = [f"  {each.count:,} of {one_line(each.model) or 'the items'}: {each.reason}" for each in causes]
    return lines and ["The commonest causes of failed and unjudged items:", *lines]


def with_episodes(result: RunResult, store: RunReader) -> RunResult:
    reader = FigureReader(store)
    result.results = [replace(each, **reader.fields(each.model, each.suite)) for each in result.results]
    orders = order_figures(store) if store.plan.shuffle_options else {}
    for each in result.results:
        if figures := orders.get((each.model, each.suite)):
            each.consistency, each.rotated_items, each.position_bias = figures
    with_f1 = {suite.name for suite in store.plan.suites if suite.has_f1}
    for each in result.results:
        each.f1 = mean_f1(store, each.model, each.suite) if each.suite in with_f1 else None
    return result


def with_disagreements(result: RunResult, store: RunReader) -> RunResult:
    rules, by_panel, earlier = store.judge_against_rule(), panels(store), against_earlier(store)
    people = {}
    if people_grades(store):
        from fire_tui.report.people import judge_and_people

        people = judge_and_people(store)
    for each in result.results:
        pair = each.model, each.suite
        each.judge_and_rule = JudgeAndRule(*rules[pair]) if pair in rules else None
        each.panel, each.earlier = by_panel.get(pair), earlier.get(pair)
        each.judge_and_people = people.get(pair)
    return result


def result_fields(view: RunView, by: Sequence[str] = ()) -> dict[str, Any]:
    """What `--json` prints."""
    fields: dict[str, Any] = to_builtins(run_result(view, by))
    return fields


def _result(result: Breakdown, suite: SuiteSpec, plan: Plan) -> SuiteResult:
    matrix = result.matrix
    cells, sectors, pillars = (matrix.cells, matrix.sectors, matrix.pillars) if matrix else ({}, {}, {})
    return SuiteResult.of(
        result.overall,
        model=result.model,
        suite=result.suite,
        cells=[Part.of(tally, sector=sector, pillar=pillar) for (sector, pillar), tally in cells.items()],
        sectors=[Part.of(tally, sector=sector) for sector, tally in sectors.items()],
        pillars=[Part.of(tally, pillar=pillar) for pillar, tally in pillars.items()],
        exams=[Part.of(tally, exam=exam) for exam, tally in result.exams.items()],
        unassigned=Figures.of(result.unassigned) if result.unassigned.planned else None,
        notes=wording.suite_notes(plan, suite, result.model),
        custom=suite.custom,
        as_published=suite.as_published,
        subject_mean=_subject_mean(result) if suite.by_subject else None,
        sha256=suite.sha256 or None,
        scored_by=("judge" if plan.judges else "rule") if suite.prefers_judge else None,
        sample=suite.sample or _stopped_sample(result),
        generated=suite.generated or None,
    )


def _subject_mean(result: Breakdown) -> float | None:
    means = [tally.mean for tally in result.exams.values() if tally.mean is not None]
    return round(sum(means) / len(means), 9) if len(means) == len(result.exams) > 1 else None


def _stopped_sample(result: Breakdown) -> Sample | None:
    tally = result.overall
    return Sample(result.planned_items(tally), round(tally.population)) if tally.stopped else None


def disagreement_lines(result: RunResult, list_command: str) -> Iterator[str]:
    for each in result.results:
        name = f"{one_line(each.model)} on {one_line(each.suite)}"
        if rule := each.judge_and_rule:
            hint = f" List them with: {list_command}" if rule.differ else ""
            yield f"{name}: judge and rule differ on {rule.differ:,} of {rule.compared:,}.{hint}"
        if each.panel:
            yield from panel_lines(name, each.panel, list_command)
        if each.earlier:
            yield from earlier_lines(name, each.earlier)


def usage_fields(spends: Sequence[Spend]) -> dict[str, Any]:
    usage = [
        {
            "model": spend.model,
            "role": spend.role,
            "replies": spend.replies,
            "input_tokens": spend.usage.input,
            "cached_tokens": spend.usage.cached,
            "output_tokens": spend.usage.output,
            "replies_without_usage": spend.uncounted,
            "cost": spend.cost,
            "wasted_calls": spend.wasted,
            "most_wasted_cost": spend.most_wasted,
        }
        for spend in spends
    ]
    return {"cost": total_cost(spends), "usage": usage}


def usage_lines(spends: Sequence[Spend]) -> list[str]:
    lines = []
    for spend in (each for each in spends if each.replies or each.wasted):
        name = wording.callee_name(spend.model, spend.role)
        tokens = f"{spend.usage.input:,} tokens in, {spend.usage.output:,} out"
        if spend.uncounted == spend.replies > 0 and not (spend.usage.input or spend.usage.output):
            tokens = "no tokens reported"
        elif spend.uncounted:
            tokens += f", {wording.counted(spend.uncounted, 'reply', 'replies')} uncounted"
        lines.append(f"{name}: {tokens}; cost {dollars(spend.cost)}")
        if spend.wasted:
            most = f", for at most {dollars(spend.most_wasted)}" if spend.most_wasted else ""
            lines.append(f"  Requests that gave no reply and may have been billed: {spend.wasted:,}{most}")
    return lines


def list_runs(parent: Path | None = None) -> list[RunResult]:
    """Each run's summary. One that cannot be read is listed with the reason."""
    return [_listed(folder) for folder in find_runs(parent)]


def _listed(folder: Path) -> RunResult:
    try:
        with RunReader(folder) as store:
            run = StoredRun(store)
            return replace(summary(run), status=run.status().state, created=store.fact("created", str))
    except InputError as error:
        return RunResult(run=str(folder), status="unreadable", notice=str(error), results=[])


def print_runs(listed: list[RunResult], file: TextIO) -> None:
    def print_line(model: str, subject: str, *words: str) -> None:
        print(f"    {one_line(model)} on {one_line(subject)}: {', '.join(filter(None, words))}", file=file)

    # Not a table: a folder's name is there to be copied, so it must never be cut or wrapped.
    for run in listed:
        print(f"{printable(run.run)}  ({run.status})", file=file)
        for each in run.results:
            scored = f"{each.scored:,}/{each.planned:,} scored"
            scored += " by rule, with no judge" * (each.scored_by == "rule")
            scored += ", a sample" * bool(each.sample)
            reviewed = wording.review_in_words(each.before_review, each.review)
            print_line(each.model, each.suite, _figure(each), scored, wording.doubt_in_words(each), reviewed)
        for group in run.groups:
            name = wording.average_name(group.group, len(group.suites))
            print_line(
                group.model,
                name,
                _figure(group) or "no score",
                "not the published one" * (not group.as_published),
            )
        for line in filter(None, (run.step, str(run.decision or ""), *run.batch_lines, run.notice)):
            print(f"    {one_line(line)}", file=file)


def _figure(score: Score) -> str:
    if score.mean is None:
        return ""
    return wording.score(score) if score.complete else wording.provisional_in_words(score)
