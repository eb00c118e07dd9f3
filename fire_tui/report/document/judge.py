"""The judge against people: from a run's own grades, and from a judge's check."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fire_tui.core.text import one_line
from fire_tui.report import people, wording
from fire_tui.report.document.blocks import (
    Block,
    Cell,
    Group,
    Heading,
    Table,
    Text,
    bullets,
    headings,
)
from fire_tui.report.document.published import Data
from fire_tui.report.document.redaction import redacted
from fire_tui.report.document.words import score
from fire_tui.report.language import Translator
from fire_tui.store.reader import RunReader

_MOST_FINDINGS = 2


def is_check(store: RunReader) -> bool:
    if not (step := store.plan.step):
        return False
    from fire_tui.solvers.workshop import CHECK

    return step.name == CHECK


def judge_check(store: RunReader, tr: Translator) -> Data:
    from fire_tui.judging.check import findings

    found = findings(store)
    del found["run"]
    found["source"] = one_line(Path(found["source"]).name)
    for judge in found["judges"]:
        judge["model"] = one_line(redacted(judge["model"]))
    lines = [_check_in_words(judge, tr) for judge in found["judges"]]
    return found | {
        "findings": [
            each if found["complete"] else tr("Provisional: {finding}", finding=each) for each in lines
        ]
    }


def _check_in_words(judge: Data, tr: Translator) -> str:
    from fire_tui.judging.check import standing

    if not judge["graded"]:
        return tr("{model} gave no valid grade.", model=judge["model"])
    if "agreement" in judge:
        words = tr(
            "{model} agrees with people on {agreement:.1%} of {graded:,} replies. "
            "The best constant guess agrees on {guess:.1%}."
        )
        return words.format(guess=judge["baseline"]["agreement"], **judge)
    words = tr(
        "{model} differs from people by {score_diff:.2f} of a grade on average, over {graded:,} replies, "
        "with a bias of {bias:+.2f}. The best constant guess differs by {guess:.2f}, so {standing}."
    )
    return words.format(guess=judge["baseline"]["score_diff"], standing=tr(standing(judge)), **judge)


def _has_judge(report: Data) -> bool:
    return any(each["role"] == "judge" for run in report["runs"] for each in run["models"])


def _graded(report: Data, *, corrected: bool) -> list[Any]:
    results = (each for each in report["results"] if each.judge_and_people)
    return [each for each in results if bool(each.judge_and_people.corrected) == corrected]


def _more(graded: Sequence[Any], tr: Translator) -> list[str]:
    count = len(graded) - _MOST_FINDINGS
    return [tr("The section on the judge has {count:,} more.", count=count)] * (count > 0)


def corrected_scores(report: Data, tr: Translator) -> Iterator[Block]:
    """They lead the first page too, since they may be far from the judge's own score."""
    graded = _graded(report, corrected=True)
    for each in graded[:_MOST_FINDINGS]:
        found = each.judge_and_people.corrected
        words = tr(
            "Corrected by people's grades of {count:,} random replies, {model} scores {score:.1f} on {suite} "
            "(95% interval {ends}).",
            count=found.n,
            model=each.model,
            score=found.score,
            suite=each.suite,
            ends=wording.span(found.interval),
        )
        yield Text(words, "lead")
    yield from (Text(line, "note") for line in _more(graded, tr))


def judge_findings(report: Data, tr: Translator) -> Iterator[str]:
    """For the first page: how far a judged score can be trusted."""
    graded = _graded(report, corrected=False)
    for each in graded[:_MOST_FINDINGS]:
        yield f"{each.model} · {each.suite}: {people.corrected_in_words(each.judge_and_people, tr)}"
    yield from _more(graded, tr)
    yield from [line for check in report["checks"] for line in check["findings"]][:_MOST_FINDINGS]
    if _has_judge(report) and not (graded or _graded(report, corrected=True) or report["checks"]):
        yield tr("The judge's grades have not been compared with people's.")


def judge_section(report: Data, tr: Translator) -> Iterator[Block]:
    graded = [each for each in report["results"] if each.judge_and_people]
    if not (graded or _has_judge(report)):
        return
    yield Heading(2, tr("The judge against people"), "judge")
    if graded:
        yield from _against_grades(graded, tr)
    for check in report["checks"]:
        yield from _check(check, bool(report["results"]), tr)
    if not (graded or report["checks"]):
        yield Text(tr("The judge's grades have not been compared with people's."))


def _number(value: float | None, form: str = ".3f", ends: Sequence[float] | None = None) -> Cell:
    small = f"[{ends[0]:{form}}, {ends[1]:{form}}]" if ends else ""
    return Cell("–" if value is None else format(value, form), small)


def _against_grades(results: Sequence[Any], tr: Translator) -> Iterator[Block]:
    rows, lines = [], []
    for each in results:
        own: people.JudgeAndPeople = each.judge_and_people
        corrected = [Cell("–")] * 3
        if found := own.corrected:
            figure = Cell(f"{found.score:.1f}", wording.span(found.interval), style="main")
            corrected = [figure, Cell(wording.signed(found.bias)), Cell(f"{found.n:,}")]
        agreement = _number(own.score_diff, ".2f"), _number(own.bias, "+.2f"), _number(own.kappa, ".2f")
        rows.append(
            [Cell(each.model, each.suite), Cell(score(each)), *corrected, Cell(f"{own.graded:,}"), *agreement]
        )
        more = [people.corrected_in_words(own, tr)] * (not found) + people.agreement_lines(own, tr)[1:]
        lines += [f"{each.model} · {each.suite}: {line}" for line in more]
    names = tr("Model"), tr("Score"), tr("Corrected by people"), tr("Bias, in points"), tr("Random sample")
    yield Table(
        headings(
            *names, tr("Replies graded"), tr("Grades apart"), tr("Bias, in grades"), tr("Weighted kappa")
        ),
        rows,
    )
    yield from bullets(
        [*people.explanations((each.judge_and_people for each in results), tr), *lines], "note"
    )
    yield _confusion(
        {f"{each.model} · {each.suite}": each.judge_and_people.confusion for each in results}, tr
    )


def _check(check: Data, with_findings: bool, tr: Translator) -> Iterator[Block]:
    judges, is_labels = check["judges"], "agreement" in check["judges"][0]
    yield Heading(3, tr("The check on {source}", source=check["source"]))
    yield from bullets(check["findings"] * with_findings)
    key, form = ("agreement", ".1%") if is_labels else ("score_diff", ".3f")
    first = tr("Agrees with people") if is_labels else tr("Mean difference from people (ScoreDiff)")
    guesses = (_number((each["baseline"] or {}).get(key), form) for each in judges)
    rows = [
        [Cell(first), *(_number(each[key], form, each["interval"]) for each in judges)],
        [Cell(tr("The same, for the best constant guess")), *guesses],
    ]
    measures = [
        (tr("The same, with one sample"), f"{key}_one_sample", form),
        (tr("Bias (above 0 is more lenient than people)"), "bias", "+.3f"),
        (tr("Wrong replies passed"), "wrong_passed", ".1%"),
        (tr("Right replies failed"), "right_failed", ".1%"),
        (tr("Weighted kappa"), "kappa", ".3f"),
        (tr("Agrees with itself"), "self_agreement", ".1%"),
        (tr("Correlation of error with length"), "length_correlation", "+.3f"),
        (tr("Invalid verdicts"), "invalid_share", ".1%"),
        (tr("Replies graded"), "graded", ","),
    ]
    rows += [
        [Cell(name), *(_number(each[key], form) for each in judges)]
        for name, key, form in measures
        if key in judges[0]
    ]
    for probe in judges[0].get("probe", ()):
        shifts = (each["probe"][probe] for each in judges)
        name = Cell(tr("Shift when {probe}", probe=wording.key_name(probe, tr)))
        rows.append([name, *(_number(each["shift"], "+.3f", each["interval"]) for each in shifts)])
    yield Table(
        headings(
            tr("Right or wrong") if is_labels else tr("Grades from 1 to 5"),
            *(each["model"] for each in judges),
        ),
        rows,
    )
    words = tr("Grades of each reply: {count:,}. Brackets hold 95% intervals.", count=check["samples"])
    yield Text(words, "note")
    yield _confusion({each["model"]: each["confusion"] for each in judges if each["graded"]}, tr)


def _confusion(by_judge: dict[str, Sequence[Sequence[int]]], tr: Translator) -> Block:
    tables = []
    for judge, counts in by_judge.items():
        grades = [tr("correct"), tr("wrong")] if len(counts) == 2 else list("12345")
        rows = [
            [Cell(grades[at]), *(Cell(f"{n:,}", style="same" * (at == own)) for own, n in enumerate(row))]
            for at, row in enumerate(counts)
        ]
        tables.append(Table(headings(tr("People"), *grades), rows, judge, "heat map"))
    caption = tr("Replies by people's grade (down) and the judge's (across)")
    return Group(tables, "maps across3", caption * bool(tables))
