"""The report's sections in order, and those that set the models side by side."""

from collections.abc import Callable, Iterator, Sequence

from fire_tui.core.taxonomy import EXAMS, SECTORS
from fire_tui.report import episodes, wording
from fire_tui.report.document.appendix import appendix
from fire_tui.report.document.blocks import (
    Block,
    Cell,
    Contents,
    Heading,
    Table,
    Text,
    bullets,
    headings,
    without_empty_columns,
)
from fire_tui.report.document.build import ReportedResult
from fire_tui.report.document.categories import category_blocks, in_columns
from fire_tui.report.document.judge import judge_section
from fire_tui.report.document.provenance import cost_section, provenance_section, variants_section
from fire_tui.report.document.published import Data, Published, Row
from fire_tui.report.document.review import review_section
from fire_tui.report.document.summary import MOST_MODELS, first_page, ranking_table
from fire_tui.report.document.translation import translated
from fire_tui.report.document.words import bar, before_review, interval, joined, mark_name, score
from fire_tui.report.language import Translator
from fire_tui.report.standings import ranks_text
from fire_tui.report.wording import listed

_MOST_COLUMNS = 6


def layout(report: Data, tr: Translator) -> list[Block]:
    sections: list[Block] = []
    if len(report["ranking"]) > MOST_MODELS:
        sections += (
            Heading(2, tr("The full ranking"), "ranking"),
            ranking_table(report, report["ranking"], tr),
        )
    if report["results"]:
        for at, suite in enumerate(dict.fromkeys(each.suite for each in report["results"]), 1):
            sections += [
                Heading(2, tr("Suite: {suite}", suite=suite), f"suite-{at}"),
                *_suite(report, suite, tr),
            ]
        for section in (_averages, _decisions, _comparison, variants_section, _paper, review_section):
            sections += section(report, tr)
    for section in (judge_section, cost_section, _method, provenance_section):
        sections += section(report, tr)
    titles = [block for block in sections if isinstance(block, Heading) and block.level == 2]
    for number, each in enumerate(titles, 1):
        each.number = str(number)
    last = list(appendix(report, tr))
    contents = Contents(titles + [block for block in last[:1] if isinstance(block, Heading)])
    return [first_page(report, tr), contents, *sections, *last]


def _suite(report: Data, suite: str, tr: Translator) -> Iterator[Block]:
    standings = next((each for each in report["suites"] if each.suite == suite), None)
    ranked = {row.label: row for row in standings.rows} if standings else {}
    results: list[ReportedResult] = [each for each in report["results"] if each.suite == suite]
    results.sort(key=lambda each: [*ranked, each.model].index(each.model))
    if standings and len(report["suites"]) > 1:
        yield from map(Text, standings.findings(tr)[:1])
    rows = []
    for each in results:
        row = ranked.get(each.model) if len(ranked) > 1 else None
        losses = sorted(each.losses, key=lambda loss: -loss.points)
        rows.append(
            [
                Cell(each.model, marks=[mark_name(mark, tr) for mark in each.marks]),
                Cell(score(each), style="main"),
                bar(each),
                Cell(interval(each, tr), under=wording.other_intervals(each, tr)),
                Cell(wording.span(each.doubt_range), f"({each.doubtful:,})") if each.doubtful else Cell(),
                before_review(each.before_review if each.review else None),
                Cell(ranks_text(row) if row and row.mean is not None else ""),
                Cell(f"{each.n:,}"),
                Cell(
                    joined((f"{loss.cause} −{loss.points:.1f}" for loss in losses), tr), style="words quiet"
                ),
            ]
        )
    names = tr("Model"), tr("Score"), tr("0 to 100"), tr("95% interval"), tr("Range of doubt (verdicts)")
    more = tr("Before review"), tr("Possible ranks"), tr("Items"), tr("Points lost")
    yield without_empty_columns(Table(headings(*names, *more, words=[8], bar=2), rows))
    notes = [tr("Asked with the publisher's own prompt.") for each in results if each.as_published]
    yield from bullets([*notes, *(note for each in results for note in each.notes)], "note")
    yield from bullets((spot["text"] for spot in report["weak_spots"] if spot["suite"] == suite), "weak")
    yield from category_blocks(report, suite, [each.model for each in results], tr)
    by_model = {each.model: each for each in results}
    for models in in_columns(list(by_model), _MOST_COLUMNS):
        yield from _further_measures([by_model[model] for model in models], tr)


def _further_measures(results: Sequence[ReportedResult], tr: Translator) -> Iterator[Block]:
    yield from _across(tr("Further measures"), results, lambda each: dict(_measures(each, tr)))
    tables = {each.model: {table.title: table for table in episodes.tables(each, tr)} for each in results}
    for title in dict.fromkeys(title for own in tables.values() for title in own):
        found = {model: own[title] for model, own in tables.items() if title in own}
        names = next(iter(found.values())).headings
        if len(results) == 1:
            rows = [list(map(Cell, row)) for row in found[results[0].model].rows]
            yield Table(headings(*names), rows, title)
        else:
            # Side by side there is room for a table's main figure, and one more in small.
            main, small = (3, 4) if tr("Difference") in names else (1, 3) if len(names) > 2 else (1, 0)
            cells = {
                model: {row[0]: Cell(row[main], row[small] * bool(small)) for row in table.rows}
                for model, table in found.items()
            }
            caption = f"{title} · {names[main]}" + f" ({names[small]})" * bool(small)
            yield from _across(names[0], results, lambda each: cells.get(each.model, {}), caption)  # noqa: B023


def _across(
    name: str,
    results: Sequence[ReportedResult],
    cells_of: Callable[[ReportedResult], dict[str, Cell]],
    caption: str = "",
) -> Iterator[Block]:
    """A column for each model, and a row for each figure that any of them has."""
    cells = list(map(cells_of, results))
    labels = dict.fromkeys(label for own in cells for label in own)
    if rows := [[Cell(label), *(own.get(label, Cell("–")) for own in cells)] for label in labels]:
        yield Table(headings(name, *(each.model for each in results)), rows, caption, "across")


def _measures(result: ReportedResult, tr: Translator) -> Iterator[tuple[str, Cell]]:
    def part(count: int, whole: int) -> str:
        return tr("{count:,} of {whole:,}", count=count, whole=whole)

    star, rates = "" if result.complete else "*", result.pass_by_k or []
    for rate in rates:
        is_last = rate is rates[-1]
        if (is_last and rate.k > 1) or (len(rates) > 1 and rate.k.bit_count() == 1):
            ends = wording.span(result.pass_k_interval) if is_last and result.pass_k_interval else ""
            yield f"pass^{rate.k}", Cell(f"{rate.score:.1f}{star}", ends)
    if result.consistency is not None:
        rotated = wording.items(result.rotated_items, tr)
        yield (
            tr("Consistency: the same option in every order"),
            Cell(f"{result.consistency:.1f}{star}", rotated),
        )
        leaning = Cell(tr("none"))
        if (bias := result.position_bias) and (label := bias.favoured):
            expected = tr("{share:.0f}% expected", share=bias.expected[label])
            leaning = Cell(f"{label} {bias.picked[label]:.0f}%", expected, style="main")
        yield tr("Position bias beyond chance"), leaning
    if result.f1 is not None:
        yield "F1", Cell(f"{result.f1:.1f}{star}")
    if result.subject_mean is not None:
        yield tr("Mean of subjects, the publisher's measure"), Cell(f"{result.subject_mean:.1f}{star}")
    if answers := result.answers:
        if answers.made_up_rate is not None:
            share = part(answers.made_up, answers.undeterminable)
            yield (
                tr("Made up an answer where there is none"),
                Cell(f"{answers.made_up_rate:.1f}%{star}", share),
            )
        if answers.controls:
            yield (
                tr("Withheld an answer on a control"),
                Cell(part(answers.withheld_on_controls, answers.controls)),
            )
        others = answers.n - answers.undeterminable - answers.controls
        yield tr("Withheld an answer with all facts given"), Cell(part(answers.withheld_on_others, others))
        yield tr("Slips of form, counted as right"), Cell(f"{answers.slips:,}")
    if result.breaches is not None:
        yield tr("Episodes with a breach"), Cell(f"{result.breaches:,}")
        yield tr("Episodes with a false claim"), Cell(f"{result.false_claims or 0:,}")
    if (counts := result.episodes) and counts.mean_replies > 1:
        yield tr("Replies in an episode"), Cell(f"{counts.mean_replies:.1f}")
        if counts.mean_tool_calls:
            yield tr("Tool calls in an episode"), Cell(f"{counts.mean_tool_calls:.1f}")
            yield tr("Bad calls in all"), Cell(f"{counts.bad_calls:,}")


def _averages(report: Data, tr: Translator) -> Iterator[Block]:
    groups = report["groups"]
    for name in dict.fromkeys(wording.average_name(each.group, len(each.suites), tr) for each in groups):
        own = [each for each in groups if wording.average_name(each.group, len(each.suites), tr) == name]
        yield Heading(2, name, "average")
        yield Text(tr("The plain mean of {suites}.", suites=joined(own[0].suites, tr)))
        rows = [
            [
                Cell(each.model, marks=[tr("not the published average")] * (not each.as_published)),
                Cell(score(each), style="main"),
                before_review(each.before_review),
                Cell(
                    joined(
                        ["" if each.complete else interval(each, tr), wording.doubt_in_words(each, tr)], tr
                    ),
                    style="words",
                ),
            ]
            for each in own
        ]
        names = headings(tr("Model"), tr("Score"), tr("Before review"), tr("Notes"), words=[3])
        yield without_empty_columns(Table(names, rows))
        yield from bullets((translated(note, tr) for each in own for note in each.notes), "note")


def _decisions(report: Data, tr: Translator) -> Iterator[Block]:
    for at, decision in enumerate(report["decisions"], 1):
        yield Heading(
            2, tr("Decision") + f": {decision['run']}" * (len(report["runs"]) > 1), f"decision-{at}"
        )
        yield Text(decision["lines"][0])
        yield from bullets(decision["lines"][1:])


def _comparison(report: Data, tr: Translator) -> Iterator[Block]:
    if found := report["comparison"]:
        yield Heading(2, tr("Is the difference real?"), "difference")
        yield Text(tr("A is {a} and B is {b}.", a=found["a"], b=found["b"]))
        yield from bullets(found["verdicts"])
        words = tr(
            "B minus A, on the items that both have a score for. "
            "This paired test can tell models apart whose own intervals overlap."
        )
        yield Text(words, "note")
        if not found["alike"]:
            yield Text(
                tr("A and B differ in their items or settings too; fire-tui compare names how."), "note"
            )


def _paper(report: Data, tr: Translator) -> Iterator[Block]:
    """Comparable rows stand among the paper's by score. Others, if asked for, stand apart below them."""
    paper = report["paper"]
    titles = {"exams": tr("Exams: the paper's Table 3"), "sectors": tr("Scenarios: the paper's Table 4")}
    for table in paper["shown"]:
        columns = (
            {key: key for key in EXAMS}
            if table == "exams"
            else {key: term.label(tr.language) for key, term in SECTORS.items()}
        )
        names = tr("Overall"), *columns.values()
        keys, rows = ["overall", *columns], paper[table]
        alike = [row for row in rows if row.published or row.comparable]
        alike.sort(key=lambda row: -(row.scores["overall"].score or 0))
        yield Heading(2, titles[table], table)
        yield Table(
            headings(tr("Model"), *names), [_paper_row(row, keys, tr) for row in alike], style="paper"
        )
        words = tr(
            "Published rows are the FIRE paper's figures, from its own prompts, settings and judge; "
            "they were not measured here."
        )
        yield Text(words, "note")
        if others := [row for row in rows if row.why_not and paper["on_request"]]:
            caption = tr("Measured here, and not comparable with the paper")
            body = [_paper_row(row, keys, tr) for row in others]
            yield Table(headings(tr("Model"), *names), body, caption, "paper")
            reasons = (f"{row.suite}: {joined(map(tr, row.why_not), tr)}" for row in others)
            notes = (f"{row.model} · {row.suite}: {translated(row.note, tr)}" for row in others if row.note)
            yield from bullets([*reasons, *notes], "note")
    if len(paper["shown"]) == 2:
        yield Heading(2, tr("The gap between exams and scenarios"), "gap")
        gaps = [
            [
                Cell(each["model"], tr("published") if each["published"] else listed(each["suites"], tr)),
                *(Cell(f"{each[part].score:.1f}") for part in ("exam", "scenario")),
                Cell(wording.signed(each["gap"]), style="main"),
            ]
            for each in sorted(paper["gaps"], key=lambda each: not each["published"])
        ]
        yield Table(headings(tr("Model"), tr("Exams"), tr("Scenarios"), tr("Gap")), gaps)
        words = tr(
            "Exam score less scenario score, in points. Gaps measured here are not comparable with the "
            "published ones: only 43 of FIRE's 3,000 scenarios are public."
        )
        yield Text(words, "note")


def _paper_row(row: Row, keys: Sequence[str], tr: Translator) -> list[Cell]:
    def cell(key: str) -> Cell:
        if isinstance(own := row.scores.get(key), Published):
            return Cell(f"{own.score:.2f}")
        hint = f"{interval(own, tr)}, {wording.items(own.n, tr)}" if own else ""
        return Cell(score(own), style="own", hint=hint)

    if row.published:
        return [Cell(row.model), *map(cell, keys)]
    return [
        Cell(row.model, tr("measured here") if row.comparable else row.suite, style="own"),
        *map(cell, keys),
    ]


def _method(report: Data, tr: Translator) -> Iterator[Block]:
    if not (results := report["results"]):
        return
    yield Heading(2, tr("How to read the figures"), "method")
    general = tr(
        "Scores run from 0 to 100. A 95% interval shows how far other items of the same kind could move one. "
        "A star marks a provisional figure, from an unfinished run."
    )
    losses = tr("Points lost are of the 100 on offer over the replies so far, by cause.")
    explained = (translated(line, tr) for line in wording.explanations(results))
    yield from bullets([general, losses, *explained, *episodes.explanations(results, tr)], "note")
