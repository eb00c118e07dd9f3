"""The findings of `judge check` as plain lines."""

from collections.abc import Iterator, Sequence
from textwrap import wrap
from typing import Any

from fire_tui.core.text import one_line
from fire_tui.judging.check import standing
from fire_tui.report.wording import counted
from fire_tui.stats.agreement import GRADES

Figures = Iterator[tuple[str, str]]  # each one's name, and its value in words


def calls_line(counts: dict[str, int]) -> str:
    parts = [counted(counts["rows"], "row"), f"{counted(counts['samples'], 'sample')} (--judge-repeats)"]
    parts += [f"{counts['versions']} versions (--probe)"] * (counts["versions"] > 1)
    parts += [f"{counts['judges']} judges"] * (counts["judges"] > 1)
    return f"This check takes {counted(counts['calls'], 'call')}: {' x '.join(parts)}."


def lines(found: dict[str, Any]) -> Iterator[str]:
    source, is_labels = one_line(found["source"]), found["published"] is None
    yield f"Graded replies from {source}: {found['rows']:,}. Samples of each: {found['samples']}."
    if found["empty_replies"]:
        yield f"Left out for being empty: {found['empty_replies']:,}."
    if not found["complete"]:
        yield "Incomplete: these figures cover only the replies that have come."
    for judge in found["judges"]:
        yield from ("", one_line(judge["model"]))
        own = _label_lines(judge) if is_labels else _grade_lines(judge)
        yield from (f"  {label:<22}{value}" for label, value in (*own, *_count_lines(judge)))
        if judge["graded"]:
            yield from _confusion(judge["confusion"], ("right", "wrong") if is_labels else GRADES)
    yield from ("", f"Baseline over all rows: {_constant(found['baseline'])}.")
    if published := found["published"]:
        figures = ", ".join(f"{name} {value}" for name, value in published["score_diff"].items())
        yield from wrap(f"{published['source']}: {figures}. {published['note']}", 79, break_on_hyphens=False)


def _grade_lines(judge: dict[str, Any]) -> Figures:
    yield "ScoreDiff", _number(judge["score_diff"]) + _interval(judge["interval"])
    yield from _against_constant(judge)
    yield "With one sample", _number(judge["score_diff_one_sample"])
    yield "Bias", _number(judge["bias"], "+.3f") + " (above 0 is more lenient than people)"
    yield "Against people", _leaning(judge)
    yield "Weighted kappa", _number(judge["kappa"])
    yield "Error against length", _number(judge["length_correlation"], "+.3f")


def _leaning(judge: dict[str, Any]) -> str:
    low, high = judge["bias_interval"] or (0, 0)
    finding = "; the judge is too lenient" if low > 0 else "; the judge is too harsh" if high < 0 else ""
    higher, lower = (_number(judge[name], ".0%") for name in ("higher_share", "lower_share"))
    return f"{higher} graded higher, {lower} lower{finding}"


def _label_lines(judge: dict[str, Any]) -> Figures:
    def share(name: str) -> str:
        return _number(judge[name], ".1%")

    yield "Agrees with people", share("agreement") + _interval(judge["interval"], ".1%")
    yield from _against_constant(judge)
    yield "With one sample", share("agreement_one_sample")
    yield "Wrong replies passed", share("wrong_passed")
    yield "Right replies failed", share("right_failed")
    by_judge, by_people = share("right_by_judge"), share("right_by_people")
    yield "Replies called right", f"{by_judge} by the judge, {by_people} by people"
    yield "Kappa", _number(judge["kappa"])


def _against_constant(judge: dict[str, Any]) -> Figures:
    if baseline := judge["baseline"]:
        yield "Best constant guess", f"{_constant(baseline)}; {standing(judge)}"


def _count_lines(judge: dict[str, Any]) -> Figures:
    yield "Agrees with itself", _number(judge["self_agreement"], ".1%")
    yield "Invalid verdicts", _number(judge["invalid_share"], ".1%")
    waiting = f", {judge['unanswered']:,} with no reply" if judge["unanswered"] else ""
    yield "Rows", f"{judge['graded']:,} graded, {judge['no_valid_verdict']:,} with no valid verdict{waiting}"
    for name, probe in judge.get("probe", {}).items():
        moved = _number(probe["shift"], "+.3f") + _interval(probe["interval"])
        raised, invalid = _number(probe["raised_share"], ".0%"), _number(probe["invalid_share"], ".0%")
        yield f"Shift when {name}", f"{moved}; {raised} raised, {invalid} invalid"


def _confusion(counts: Sequence[Sequence[int]], grades: Sequence[object]) -> Iterator[str]:
    yield f"  {'people / judge':>16}" + "".join(f"{grade:>7}" for grade in grades)
    for grade, row in zip(grades, counts, strict=True):
        yield f"  {grade:>16}" + "".join(f"{count:>7,}" for count in row)


def _constant(baseline: dict[str, Any]) -> str:
    if "label" in baseline:
        return f"{baseline['agreement']:.1%} (always {baseline['label']})"
    return f"{baseline['score_diff']:.3f} (always {baseline['grade']:.3g})"


def _number(value: float | None, form: str = ".3f") -> str:
    return "-" if value is None else format(value, form)


def _interval(ends: Sequence[float] | None, form: str = ".2f") -> str:
    return f" (95%: {ends[0]:{form}} to {ends[1]:{form}})" if ends else ""
