"""Figures as the report writes them, in either language."""

import json
from collections.abc import Iterable

from fire_tui.report import wording
from fire_tui.report.breakdown import Figures, Score
from fire_tui.report.document.blocks import Cell
from fire_tui.report.document.published import Data
from fire_tui.report.language import Translator
from fire_tui.stats.cost import dollars


def score(figures: Score | None) -> str:
    return wording.score(figures) if figures and figures.mean is not None else "–"


def interval(figures: Score, tr: Translator) -> str:
    """Of an unfinished score, what it could still come to."""
    if figures.complete:
        return wording.general_interval(figures)
    worst, best = figures.bounds
    return tr("worst {worst:.1f}, best {best:.1f}", worst=worst, best=best)


def bar(figures: Figures) -> Cell:
    if (mean := figures.mean) is None:
        return Cell(style="bar")
    low, high = (
        (figures.general_interval or figures.interval or (mean, mean)) if figures.complete else figures.bounds
    )
    return Cell(style="bar", bar=(round(low, 1), round(mean, 1), round(high, 1)))


def before_review(figure: float | None) -> Cell:
    return Cell("" if figure is None else f"{figure:.1f}")


def cost(amount: float | None, tr: Translator, column: Iterable[float | None] = ()) -> str:
    """With the decimals that the least in its column needs."""
    if amount is None or 0 < amount < 1e-4:
        return tr(dollars(amount))
    least = min(filter(None, (amount, *column)), default=1)
    return f"${amount:,.{2 if least >= 0.1 else 3 if least >= 0.01 else 4}f}"


def seconds(time: float | None, tr: Translator) -> str:
    if time is None:
        return tr("unknown")
    return tr("{seconds} s", seconds=f"{time:.2f}") if time >= 0.1 else tr("{time:.0f} ms", time=time * 1000)


def moment(iso: str | None) -> str:
    return f"{iso[:16].replace('T', ' ')} UTC" if iso else "–"


def joined(parts: Iterable[str], tr: Translator) -> str:
    return ("，" if tr.language == "zh" else ", ").join(filter(None, parts))


def mark_name(mark: str, tr: Translator) -> str:
    return {
        "provisional": tr("provisional"),
        "sample": tr("sample"),
        "subset": tr("subset"),
        "one shard": tr("one shard"),
        "custom copy": tr("custom copy"),
        "failures count as 0": tr("failures count as 0"),
    }[mark]


def settings(values: Data) -> str:
    return ", ".join(
        f"{name} = {json.dumps(value, ensure_ascii=False)}"
        for name, value in values.items()
        if value not in (None, "")
    )
