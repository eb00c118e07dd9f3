"""Models in order on one suite or overall: the rows, the plot's points, and what they say in words."""

from collections.abc import Sequence
from math import ceil
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec import field as key

from fire_tui.core.text import one_line
from fire_tui.report.language import ENGLISH, Translator
from fire_tui.report.wording import listed
from fire_tui.stats.cost import dollars

Axis = Literal["cost", "seconds"]
AXES: tuple[Axis, Axis] = "cost", "seconds"
# A model is offered as a saving only if it takes at most this share of the leader's money or time.
_MOST_SHARE = 0.9
_CLOSE_POINTS = 2.0
_LEAST_SECONDS = 0.05  # under this, the time is mostly ours


class Ranked(Struct, frozen=True, kw_only=True):
    model: str
    label: str  # the model, with its run where another of that name is ranked too
    runs: list[str]
    rank: int
    ranks: tuple[int, int]  # the best and the worst that it could be
    score: float | None  # None until it is complete
    mean: float | None = key(name="provisional")
    interval: tuple[float, float] | None
    behind: float | None  # points behind the first, on the items that both have scored
    most_behind: float | None  # the most that it could be behind the true best
    cost: float | None  # US dollars, for its own replies to these items; None is unknown
    cost_per_1000: float | None  # replies, or whole episodes
    seconds: float | None  # the median for a reply, or for the model's turns of an episode
    n: int
    complete: bool
    sample: bool
    doubtful: int
    reviewed: bool  # people's reviews have changed its score
    before_review: float | None  # the score without them, where that is known for these items

    def along(self, axis: Axis) -> float | None:
        return self.cost_per_1000 if axis == "cost" else self.seconds


class Point(NamedTuple):
    """Of the plot."""

    number: int  # its row, from 1
    label: str
    x: float  # dollars for 1,000 replies, which may be 0; or seconds
    score: float
    interval: tuple[float, float]
    on_frontier: bool  # no other is both as good and as cheap, or as fast


class Standings(Struct, frozen=True, kw_only=True):
    """The models in order, on one suite or overall."""

    suite: str | None  # None overall
    items: int
    weight: float  # its share of the overall score
    rows: list[Ranked] = key(name="ranking")

    @property
    def complete(self) -> bool:
        return all(row.complete for row in self.rows)

    def points(self, axis: Axis) -> list[Point]:
        """A model whose cost or time is unknown has none."""
        known = [
            Point(number, row.label, x, row.mean, row.interval, True)
            for number, row in enumerate(self.rows, 1)
            if (x := row.along(axis)) is not None and row.mean is not None and row.interval
        ]

        def is_beaten(own: Point) -> bool:
            return any(
                each.x <= own.x and each.score >= own.score and (each.x, each.score) != (own.x, own.score)
                for each in known
            )

        return [point._replace(on_frontier=not is_beaten(point)) for point in known]

    def findings(self, tr: Translator = ENGLISH) -> list[str]:
        """Who is the best, and what a cheaper or a faster model would give up."""
        rows = [row for row in self.rows if row.mean is not None]
        if len(rows) < 2:
            return []
        cheaper, faster = (_saving(rows, axis) for axis in AXES)
        lines = [_best_in_words(self.rows, tr)]
        ours, theirs = (row.cost_per_1000 for row in rows[:2])
        if ours is not None and theirs and ours <= theirs * _MOST_SHARE:
            lines.append(_leaders_saving_in_words(rows[0], rows[1], tr))
            cheaper = cheaper if cheaper and _is_near(cheaper) else None
        if cheaper:
            lines.append(_saving_in_words(rows[0], cheaper, True, cheaper is faster, tr))
        elif len(lines) == 1 and _is_cheapest(rows):
            lines.append(tr("No other model is much cheaper."))
        if faster and faster is not cheaper:
            lines.append(_saving_in_words(rows[0], faster, False, True, tr))
        unknown = [row.label for row in rows if row.cost is None]
        if unknown and len(unknown) < len(rows):
            lines.append(tr("The cost of {models} is unknown.", models=listed(unknown, tr)))
        if not self.complete:
            lines[0] = tr("Provisional: {finding}", finding=lines[0])
        return lines


# In words


def legend(tr: Translator = ENGLISH) -> str:
    return tr(
        "Could be: its best and worst rank, with 95% confidence for all models at once. "
        "At most: how far it could be behind the true best."
    )


def _best_in_words(rows: Sequence[Ranked], tr: Translator) -> str:
    first, *others = rows
    model, score = one_line(first.label), f"{first.mean or 0:.1f}"
    could_be_best = [row for row in others if row.ranks[0] == 1]
    if not could_be_best:
        if first.ranks[1] == 1:
            return tr("{model} is the best, at {score}.", model=model, score=score)
        return tr("{model} leads, at {score}, and no other could be the best.", model=model, score=score)
    if not (rivals := [row.label for row in could_be_best if row.mean is not None]):
        return tr("{model} leads those that are ranked, at {score}.", model=model, score=score)
    if level := [row.label for row in others if row.rank == 1]:
        return tr("{models} are level, at {score}.", models=listed([model, *level], tr), score=score)
    return tr(
        "{model} leads, at {score}, but is not surely ahead of {models}.",
        model=model,
        score=score,
        models=listed(rivals, tr),
    )


def _is_near(row: Ranked) -> bool:
    """More is allowed to a model that could be the best."""
    return (row.behind or 0) <= _CLOSE_POINTS * (2 if row.ranks[0] == 1 else 1)


def _saving(rows: Sequence[Ranked], axis: Axis) -> Ranked | None:
    """The cheapest or the fastest of those near the leader, or else the best that is cheaper or faster."""
    first, *others = rows
    if not (theirs := first.along(axis)) or (axis == "seconds" and theirs < _LEAST_SECONDS):
        return None
    less = [
        row
        for row in others
        if (own := row.along(axis)) is not None and own <= theirs * _MOST_SHARE and row.behind is not None
    ]
    near = list(filter(_is_near, less))
    return min(near, key=lambda row: row.along(axis) or 0) if near else next(iter(less), None)


def _is_cheapest(rows: Sequence[Ranked]) -> bool:
    costs = [row.cost_per_1000 for row in rows]
    return None not in costs and len(set(costs)) > 1 and all(row.behind is not None for row in rows)


def _share(row: Ranked, of: Ranked, axis: Axis) -> str:
    part = (row.along(axis) or 0) / (of.along(axis) or 1)
    return f"{part:.0%}" if part >= 0.0095 or not part else f"{max(part, 0.0001):.2%}"


def _leaders_saving_in_words(first: Ranked, second: Ranked, tr: Translator) -> str:
    words = tr(
        "{model} costs {share} as much as the next, {other}.",
        model=one_line(first.label),
        share=_share(first, second, "cost"),
        other=one_line(second.label),
    )
    if not first.most_behind:
        return words
    return tr(
        "{finding} It could be up to {most} points worse than the best.", finding=words, most=at_most(first)
    )


def _saving_in_words(first: Ranked, row: Ranked, cheaper: bool, faster: bool, tr: Translator) -> str:
    cost, time = _share(row, first, "cost"), _share(row, first, "seconds")
    names = {"model": one_line(row.label), "best": one_line(first.label)}
    if (behind := row.behind or 0) >= 0.05:
        gap = tr("{model} is {points:.1f} points behind {best}", points=behind, **names)
    else:
        gap = tr("{model} is not behind {best} on these items", **names)
    if cheaper and faster:
        saving = tr("at {cost} of its cost and {time} of its time", cost=cost, time=time)
    elif cheaper:
        saving = tr("at {cost} of its cost", cost=cost)
    else:
        saving = tr("in {time} of its time", time=time)
    if row.most_behind is None:
        return tr("{gap}, {saving}. How much worse it could be is not known.", gap=gap, saving=saving)
    words = tr("{gap}, {saving}. It could be up to {most} points worse than the best.")
    return words.format(gap=gap, saving=saving, most=at_most(row))


# The table's cells, the same wherever it is drawn


def score_text(row: Ranked) -> str:
    return "-" if row.mean is None else f"{row.mean:.1f}" + "*" * (not row.complete)


def ranks_text(row: Ranked) -> str:
    best, worst = row.ranks
    return str(best) if best == worst else f"{best}-{worst}"


def at_most(row: Ranked) -> str:
    """A bound is rounded up."""
    return "-" if row.most_behind is None else f"{ceil(round(row.most_behind * 10, 6)) / 10:.1f}"


def cost_text(per_1000: float | None, tr: Translator = ENGLISH) -> str:
    return tr("unknown") if per_1000 is None else dollars(per_1000)


def seconds_text(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds:.{0 if seconds >= 100 else 1 if seconds >= 10 else 2}f}s"
