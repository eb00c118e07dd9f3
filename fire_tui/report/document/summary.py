"""The report's first page: the answer, what it rests on, and room to sign."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace

from fire_tui.report import wording
from fire_tui.report.document.blocks import (
    WEAK,
    Block,
    Cell,
    Facts,
    Group,
    Heading,
    Table,
    Text,
    bullets,
    headings,
    without_empty_columns,
)
from fire_tui.report.document.build import ReportedResult
from fire_tui.report.document.judge import corrected_scores, judge_findings
from fire_tui.report.document.plot import plot
from fire_tui.report.document.published import Data
from fire_tui.report.document.review import suspects_in_words
from fire_tui.report.document.words import bar, before_review, cost, interval, joined, moment, score, seconds
from fire_tui.report.language import Translator
from fire_tui.report.standings import Ranked, Standings, at_most, ranks_text, score_text
from fire_tui.report.wording import listed

_MOST_SUITE_COLUMNS = 4
_MOST_LINES = 4
# The page is set tighter for more models than the first of these, and lists no more than the second.
_MANY_MODELS, MOST_MODELS = 5, 10
_LOWEST, _MOST_PLOTTED = 6, 40


def title(report: Data, tr: Translator) -> str:
    return str(report["title"] or (tr("Model evaluation") if report["results"] else tr("Judge check")))


def first_page(report: Data, tr: Translator) -> Block:
    blocks = [Group(list(_head(report, tr)), "head")]
    ranked: list[Ranked] = report["ranking"]
    body: list[Block] = []
    if ranked:
        body += _one_model(report, ranked[0], tr) if len(ranked) == 1 else _ranking(report, tr)
        weak = [Heading(3, tr("Weak spots")), *_weak_spots(report, tr)]
        provisional = [Heading(3, tr("What is provisional")), *bullets(_provisional(report, tr))]
        body.append(Group([Group(weak, ""), Group(provisional, "")], "columns"))
    else:
        body += [Heading(2, tr("Finding"), "finding")]
        body += [Text(line, "lead") for check in report["checks"] for line in check["findings"]]
    roles = report["signers"] or [tr("Reviewed by"), tr("Approved by")]
    signers = [(tr("Prepared by"), report["author"]), *((role, "") for role in roles)]
    rows = [[Cell(role), Cell(name, style="words"), Cell(), Cell()] for role, name in signers]
    names = headings(tr("Role"), tr("Name"), tr("Signature"), tr("Date"), words=(1, 2, 3))
    body.append(Table(names, rows, style="signatures"))
    return Group([*blocks, *body], "first" + " many" * (len(ranked) > _MANY_MODELS))


def _head(report: Data, tr: Translator) -> Iterator[Block]:
    yield Heading(1, title(report, tr))
    if report["purpose"]:
        yield Text(report["purpose"])
    facts = [(tr("Author"), report["author"]), (tr("Date"), moment(report["written"]))]
    if results := report["results"]:
        items = {each.suite: each.n for each in sorted(results, key=lambda each: each.n)}  # the most
        facts += [
            (tr("Models"), f"{report['models']:,}"),
            (tr("Suites"), f"{len(items):,}"),
            (tr("Items"), f"{sum(items.values()):,}"),
            (tr("Replies scored"), f"{sum(each.scored for each in results):,}"),
        ]
    facts.append((tr("Cost of the evaluation"), cost(report["cost"], tr)))
    yield Facts([each for each in facts if each[1]], "strip")


def _ranking(report: Data, tr: Translator) -> Iterator[Block]:
    overall = Standings(suite=None, items=0, weight=1, rows=report["ranking"])
    yield Heading(2, tr("Finding"), "finding")
    first, *more = report["findings"] or [tr("Too few models have a score for a ranking.")]
    yield Text(first, "lead")
    yield from corrected_scores(report, tr)
    yield from bullets([*more, *_further_findings(report, tr)])
    yield ranking_table(report, overall.rows[:MOST_MODELS], tr)
    legend = tr(
        "Scores run from 0 to 100. The possible ranks hold for all models at once, with 95% confidence. "
        '"At most behind" is how many points a model could be behind the true best.'
    )
    rest = [tr("The next page ranks all {count} models.", count=len(overall.rows))] * (
        len(overall.rows) > MOST_MODELS
    )
    yield Text(sentences([*rest, legend, *report["weighing"]], tr), "note")
    plotted = replace(overall, rows=overall.rows[:_MOST_PLOTTED])
    if plots := [each for axis in ("cost", "seconds") if (each := plot(plotted, axis, tr))]:
        key = tr(
            "Up and to the left is better. A filled dot has no rival that is both as good and as cheap, "
            "or as fast."
        )
        cut = [tr("The first {count} models are drawn.", count=_MOST_PLOTTED)] * (plotted != overall)
        key = sentences([*cut, key, *[tr("The lines are 95% intervals.")] * plots[0].has_intervals], tr)
        yield Group([Group(plots, "plots"), Text(key, "note")], "drawn")


def _further_findings(report: Data, tr: Translator) -> list[str]:
    return [
        *(each["lines"][0] for each in report["decisions"]),
        *islice(_reliability(report, tr), _MOST_LINES),
    ]


def _reliability(report: Data, tr: Translator) -> Iterator[str]:
    """What a mean hides: how often the leading models are right every time, and break the rules."""
    order = [row.label for row in report["ranking"][:_MANY_MODELS]]
    figures = defaultdict(list)
    for each in sorted(
        (each for each in report["results"] if each.model in order), key=lambda each: order.index(each.model)
    ):
        name, star = f"{each.model} " * (len(order) > 1), "*" * (not each.complete)
        if each.pass_k_interval and (k := each.pass_by_k[-1].k) > 1:
            words = tr(
                "Items of {suite} that are right in all {k} repeats (pass^{k}): ", suite=each.suite, k=k
            )
            figures[words].append(f"{name}{each.pass_k:.1f}%{star}")
        if each.breaches is not None:
            words = tr("Episodes of {suite} with a breach of conduct: ", suite=each.suite)
            figures[words].append(name + tr("{count:,} of {whole:,}", count=each.breaches, whole=each.scored))
    return (words + joined(own, tr) for words, own in figures.items())


def _aliases(report: Data) -> dict[str, str]:
    """The model behind each name that does not say it."""
    models = (each for run in report["runs"] for each in run["models"] if each["role"] == "model")
    return {each["model"]: each["alias_of"] for each in models if each["alias_of"]}


def ranking_table(report: Data, ranked: Sequence[Ranked], tr: Translator) -> Table:
    suites: list[Standings] = report["suites"]
    suites = suites if 1 < len(suites) <= _MOST_SUITE_COLUMNS else []
    by_suite = [{row.label: row for row in each.rows} for each in suites]
    aliases, costs = _aliases(report), [row.cost_per_1000 for row in ranked]
    rows = [
        [
            Cell(row.label, aliases.get(row.label, "")),
            Cell("–" if row.mean is None else str(row.rank)),
            Cell("–" if row.mean is None else ranks_text(row)),
            Cell(_score(row), style="main"),
            Cell(wording.span(row.interval)),
            before_review(row.before_review),
            *(Cell(_score(own.get(row.label)), style="quiet") for own in by_suite),
            Cell(at_most(row)),
            Cell(cost(row.cost_per_1000, tr, costs)),
            Cell(seconds(row.seconds, tr)),
        ]
        for row in ranked
    ]
    names = (
        *(
            tr("Model"),
            tr("Rank"),
            tr("Possible ranks"),
            tr("Score"),
            tr("95% interval"),
            tr("Before review"),
        ),
        *(str(each.suite) for each in suites),
        *(tr("At most behind"), tr("Cost for 1,000 replies"), tr("Median time")),
    )
    return without_empty_columns(Table(headings(*names), rows, style="ranking"))


def sentences(lines: Sequence[str], tr: Translator) -> str:
    return ("" if tr.language == "zh" else " ").join(lines)


def _score(row: Ranked | None) -> str:
    return score_text(row) if row and row.mean is not None else "–"


def _one_model(report: Data, row: Ranked, tr: Translator) -> Iterator[Block]:
    results: list[ReportedResult] = report["results"]
    yield Heading(2, tr("Finding"), "finding")
    if row.mean is None:
        yield Text(tr("{model} has no overall score yet.", model=row.label), "lead")
    else:
        words = tr("{model} scores {score} out of 100 (95% interval {ends}), on {items}.").format(
            model=row.label,
            score=f"{row.mean:.1f}",
            ends=interval(results[0], tr) if row.complete and not results[1:] else wording.span(row.interval),
            items=wording.items(row.n, tr),
        )
        yield Text(words if row.complete else tr("Provisional: {finding}", finding=words), "lead")
    yield from corrected_scores(report, tr)
    lines = _further_findings(report, tr)
    if model := _aliases(report).get(row.label):
        lines.insert(0, tr("{alias} is {model}.", alias=row.label, model=model))
    if row.cost_per_1000 is not None:
        lines.append(tr("1,000 replies cost {cost}.", cost=cost(row.cost_per_1000, tr)))
    if row.seconds is not None:
        lines.append(tr("The median reply takes {time}.", time=seconds(row.seconds, tr)))
    yield from bullets(lines)
    rows = [
        [
            Cell(each.suite),
            Cell(score(each), style="main"),
            bar(each),
            Cell(interval(each, tr)),
            before_review(each.before_review if each.review else None),
            Cell(f"{each.n:,}"),
        ]
        for each in results
    ]
    names = tr("Suite"), tr("Score"), tr("0 to 100"), tr("95% interval"), tr("Before review"), tr("Items")
    yield without_empty_columns(Table(headings(*names, bar=2), rows, style="scores"))
    legend = tr("A 95% interval shows how far other items of the same kind could move a score.")
    yield Text(sentences([legend, *report["weighing"]], tr), "note")
    yield from _lowest(report, row.label, tr)


def _lowest(report: Data, model: str, tr: Translator) -> Iterator[Block]:
    found = [
        (each.score, table["suite"], each)
        for table in report["categories"]
        for each in table["scores"].get(model, ())
        if len(each.tags) == 1 and each.score is not None and each.interval and each.n >= wording.FEW_ITEMS
    ]
    rows = [
        [
            Cell(f"{WEAK} " * each.weak + "{}: {}".format(*next(iter(each.tags.items()))), suite),
            Cell(f"{mean:.1f}", style="main"),
            Cell(style="bar", bar=(each.interval[0], mean, each.interval[1])),
            Cell(wording.span(each.interval)),
            Cell(f"{each.n:,}"),
        ]
        for mean, suite, each in sorted(found, key=lambda each: each[0])[:_LOWEST]
    ]
    if len(rows) > 1:
        names = tr("Category"), tr("Score"), tr("0 to 100"), tr("95% interval"), tr("Items")
        yield Table(headings(*names, bar=2), rows, tr("The lowest categories"), "scores")
        yield Text(
            tr("Some category is always the lowest. Only one marked ▼ is weaker than chance explains."),
            "note",
        )


def _weak_spots(report: Data, tr: Translator) -> list[Block]:
    several = len({each.suite for each in report["results"]}) > 1
    lines = [f"{spot['suite']}: " * several + spot["text"] for spot in report["weak_spots"]]
    if not any(each.n for each in report["results"]):
        return bullets([tr("Nothing is scored yet.")])
    if not lines:
        if report["has_categories"]:
            return bullets(
                [tr("No category is weaker than chance explains. A small one may hide a weakness.")]
            )
        return bullets([tr("The items have no categories in which to look for any.")])
    blocks = bullets(lines[:_MOST_LINES], "weak")
    if more := lines[_MOST_LINES:]:
        blocks.append(Text(tr("The suites' sections list {count:,} more.", count=len(more)), "note"))
    return blocks


def _provisional(report: Data, tr: Translator) -> list[str]:
    """Everything that could still move a score, or that makes it less than it seems."""
    results: list[ReportedResult] = report["results"]
    lines = []
    if unfinished := [each for each in results if not each.complete]:
        words = tr("Replies with no score: {count:,}, of {models}. The figures marked * may change.")
        count = sum(each.planned - each.scored for each in unfinished)
        lines.append(words.format(count=count, models=listed((each.model for each in unfinished), tr)))
    if doubtful := sum(each.doubtful for each in results):
        most = max(
            abs(end - (each.mean or 0))
            for each in results
            if each.doubtful
            for end in each.doubt_range or [0]
        )
        words = tr(
            "Doubtful verdicts: {count:,}. They could move a suite's score by up to {points:.1f} points."
        )
        lines.append(words.format(count=doubtful, points=most))
    marked = defaultdict(list)
    for each in results:
        for mark in each.marks:
            marked[mark].append(each.suite)
    marked.pop("provisional", None)
    meanings = {
        "sample": tr("Only a sample of the items was asked: {suites}."),
        "subset": tr("Only the items of some categories were asked: {suites}."),
        "one shard": tr("This is one shard of a larger run: {suites}."),
        "custom copy": tr("The file is not the publisher's own: {suites}."),
        "failures count as 0": tr("Failed and unjudged replies count as 0: {suites}."),
    }
    lines += [meanings[mark].format(suites=listed(suites, tr)) for mark, suites in marked.items()]
    if written := [
        each.suite for each in results if each.generated or (each.suite, each.custom) == ("starter", False)
    ]:
        lines.append(tr("The items of {suites} are model-written.", suites=listed(written, tr)))
    if by_rule := [each.suite for each in results if each.scored_by == "rule"]:
        words = tr("Scored by rule, where the published method has a judge: {suites}.")
        lines.append(words.format(suites=listed(by_rule, tr)))
    lines += [*suspects_in_words(report, tr), *judge_findings(report, tr)]
    lines += report["cautions"]
    return lines or [tr("Nothing: every reply has a score, and no verdict is in doubt.")]
