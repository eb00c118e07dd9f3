"""A comparison as text and as JSON."""

from collections.abc import Iterator
from typing import Any

import msgspec

from fire_tui.core.fingerprints import HOW_SUITES_PAIR
from fire_tui.core.taxonomy import EXAMS, PILLARS, SECTORS
from fire_tui.core.text import one_line
from fire_tui.core.types import Place
from fire_tui.report import wording
from fire_tui.report.pairing import Comparison, Doubt, SuiteComparison, kind_of
from fire_tui.report.wording import spot_name
from fire_tui.stats.paired import LEVEL, Paired

_KINDS = ("exams", "sectors", "pillars", "cells")
_FIGURES = ("pairs", "a", "b", "difference", "better", "worse")
_FIGURES_OF_THE_TEST = ("p", "interval", "p_holm", "interval_holm", "significant")
_FLIPS_SHOWN, _CATEGORIES_SHOWN = 10, 40
_NAME_WIDTH = 44


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    def figures(gap: Paired) -> dict[str, Any]:
        return {key: getattr(gap, key) for key in _FIGURES + _FIGURES_OF_THE_TEST}

    def overall(suite: SuiteComparison, whole: Paired) -> dict[str, Any]:
        fields = figures(whole)
        if tasks := suite.over_tasks:
            fields |= {"task_interval": tasks.interval, "task_p": tasks.p}
        return fields

    def doubt_json(suite: SuiteComparison, doubt: Doubt) -> dict[str, Any]:
        ends = doubt.worst.difference, doubt.best.difference
        return {"a": doubt.a, "b": doubt.b, "range": ends, "could_change_verdict": suite.hangs_on_doubt}

    def by_json(suite: SuiteComparison) -> list[dict[str, Any]]:
        return [
            {"tags": suite.named(values), "n": gap.pairs} | figures(gap)
            for values, gap in suite.categories.items()
        ]

    def suite_json(suite: SuiteComparison) -> dict[str, Any]:
        return {
            "suite": suite.name,
            "complete": suite.complete,
            "overall": suite.overall and overall(suite, suite.overall),
            "doubt": suite.doubt and doubt_json(suite, suite.doubt),
            **{
                kind: [msgspec.to_builtins(place) | figures(gap) for place, gap in _parts(suite, kind)]
                for kind in _KINDS
            },
            **({"by": by_json(suite)} if suite.tags else {}),
            "flips": [
                {"id": id_, "a": a, "b": b, **msgspec.to_builtins(at)} for id_, a, b, at in suite.flips
            ],
            "unlike_items": suite.differing_items,
        }

    return {
        "a": {"run": str(comparison.a.folder), "model": comparison.a.model},
        "b": {"run": str(comparison.b.folder), "model": comparison.b.model},
        "complete": not comparison.incomplete,
        "differences": comparison.differences,
        "incomplete": comparison.incomplete,
        "suites": list(map(suite_json, comparison.suites)),
    }


def comparison_lines(comparison: Comparison, *, details: bool = False) -> Iterator[str]:
    """The verdicts come first. Without `details`, a table has only the parts that differ significantly."""
    for letter, which in (("A", comparison.a), ("B", comparison.b)):
        yield one_line(f"{letter}: {which.model} in {which.folder}")
    for suite in comparison.suites:
        yield from (verdict(suite), *(f"  {line}" for line in cautions(suite)))
    if not comparison.suites:
        yield "There is nothing to compare: A and B share no suite."
        yield HOW_SUITES_PAIR
    yield from map(one_line, comparison.differences + comparison.incomplete)
    if paired := [(suite, suite.overall) for suite in comparison.suites if suite.overall]:
        for suite, overall in paired:
            yield from ("", *_table(suite, overall, details), *_flips(suite))
        yield ""
        yield "! significant at 5%. * provisional. Holm's correction allows for the many tests:"
        yield "it raises each p-value and widens its interval, so the two always agree."


def verdict(suite: SuiteComparison) -> str:
    gap, name = suite.overall, one_line(suite.name)
    if gap is None:
        return f"{name}: no item has a score on both sides."
    finding = f"B is significantly {'better' if gap.difference > 0 else 'worse'}"
    finding = finding if gap.significant else "no significant difference"
    return (
        f"{name}: {finding if suite.complete else 'provisional'}, {wording.signed(gap.difference)} points "
        f"(95% interval {wording.gap_interval(gap)}, p {_p(gap)}, {wording.counted(gap.pairs, 'pair')})."
    )


def cautions(suite: SuiteComparison) -> Iterator[str]:
    """What else a reader of the verdict must know."""
    if (gap := suite.overall) is None:
        return
    if gap.p < LEVEL and not gap.significant:
        yield f"Before Holm's correction for testing several suites, p was {wording.p_value(gap.p)}."
    if (tasks := suite.over_tasks) and (tasks.p, tasks.interval) != (gap.p, gap.interval):
        yield (
            f"That is for the same tasks with another seed. Over tasks, for other work like this: "
            f"{wording.gap_interval(tasks)}, p {_p(tasks)}."
        )
    if doubt := suite.doubt:
        low, high = (wording.signed(each.difference) for each in (doubt.worst, doubt.best))
        effect = (
            "could change the verdict: settle them with --reader"
            if suite.hangs_on_doubt
            else "cannot change the verdict"
        )
        yield (
            f"With {doubt.a:,} doubtful in A and {doubt.b:,} in B, the difference could be {low} to {high}. "
            f"They {effect}."
        )


def _p(gap: Paired) -> str:
    return wording.p_value(gap.p if gap.p_holm is None else gap.p_holm)


def _parts(suite: SuiteComparison, kind: str) -> list[tuple[Place, Paired]]:
    def order(place: Place) -> list[tuple[int, str]]:
        axes = ((place.exam, EXAMS), (place.sector, SECTORS), (place.pillar, PILLARS))
        return [([*known, key].index(key), key) for key, known in axes]

    places = [spot for spot in suite.spots if isinstance(spot, Place) and kind_of(spot) == kind]
    return [(place, suite.spots[place]) for place in sorted(places, key=order)]


def _table(suite: SuiteComparison, overall: Paired, details: bool) -> Iterator[str]:
    from rich.cells import cell_len, set_cell_size

    named = [
        (" ".join(dict.fromkeys((place.exam, spot_name(place)))).strip(), gap)
        for kind in _KINDS
        for place, gap in _parts(suite, kind)
    ]
    shown = [(name, gap) for name, gap in named if details or gap.significant]
    asked = [(suite.category_name(values), gap) for values, gap in suite.categories.items()]
    if not details and len(asked) > _CATEGORIES_SHOWN:
        asked.sort(key=lambda each: each[1].p)
    listed = asked[: None if details else _CATEGORIES_SHOWN]
    rows = [(suite.name, "Pairs", "A", "B", "B-A ", "95% interval", "p (Holm)")]
    for name, gap in [("Overall", overall), *listed, *shown]:
        figure = wording.aligned(wording.gap_figure(gap, complete=suite.complete))
        rows.append(
            (
                name,
                f"{gap.pairs:,}",
                f"{gap.a:.1f}",
                f"{gap.b:.1f}",
                figure,
                wording.gap_interval(gap),
                _p(gap),
            )
        )
    names = [one_line(row[0], _NAME_WIDTH) for row in rows]
    widths = [max(map(len, column)) + 2 for column in list(zip(*rows, strict=True))[1:]]
    name_width = max(map(cell_len, names))
    for name, row in zip(names, rows, strict=True):
        yield set_cell_size(name, name_width) + "".join(map(str.rjust, row[1:], widths))
    if more := len(asked) - len(listed):
        yield f"Those are the categories that differ most surely. --details lists the other {more:,}."
    if hidden := len(named) - len(shown):
        parts = wording.counted(hidden, "other part" if shown else "part")
        yield f"No significant difference in {parts} (--details lists them)."


def _flips(suite: SuiteComparison) -> Iterator[str]:
    worse = [flip for flip in suite.flips if flip.b < flip.a]
    better = sorted((flip for flip in suite.flips if flip.b > flip.a), key=lambda flip: flip.a - flip.b)
    for word, flips in (("worse", worse), ("better", better)):
        if flips:
            ids = ", ".join(one_line(flip.id, 40) for flip in flips[:_FLIPS_SHOWN])
            more = ", ... (--json lists all)" * (len(flips) > _FLIPS_SHOWN)
            yield f"B is {word} on {wording.counted(len(flips), 'item')}: {ids}{more}"
