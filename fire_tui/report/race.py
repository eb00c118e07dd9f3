"""A race's decision, as `--json` gives it and in words."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from fire_tui.core.plan import Plan
from fire_tui.core.text import one_line
from fire_tui.report.language import ENGLISH, Translator
from fire_tui.report.wording import counted, listed
from fire_tui.stats.status import RunView
from fire_tui.stats.totals import Tally, first_size, next_size

if TYPE_CHECKING:
    from fire_tui.stats.race import BaselineRace, Dropped, Race

# The median that a gap of 3 points takes, where the two differ on 15% of the items: see docs/deciding.md.
_USUAL_ITEMS = 1400
_MOST_NAMED = 8


class Decision(Struct, frozen=True, kw_only=True):
    status: Literal["best", "tie", "open"]
    models: list[str]  # the best one, those that tie, or those still in; the leader first
    margin: float
    items: int  # that it rests on
    population: int
    dropped: "list[Dropped]"
    baseline: str | None
    gate: Literal["passed", "worse", "open"] | None  # with a baseline
    text: str

    def __str__(self) -> str:
        return self.text


def race_of(view: RunView) -> "Race | None":
    """Brought up to date."""
    if race := view.totals.race:
        race.advance()
    return race


def decision_of(view: RunView) -> Decision | None:
    if not (race := race_of(view)):
        return None
    from fire_tui.stats.race import BaselineRace

    status = race.ending if race.ending == "best" or race.ending == "tie" else "open"
    gate: Literal["passed", "worse", "open"] | None = None
    if isinstance(race, BaselineRace):
        gate = "open" if status == "open" else "passed" if race.model in race.remaining else "worse"
    return Decision(
        status=status,
        models=race.ranked(),
        margin=race.margin,
        items=race.items,
        population=race.population,
        dropped=list(race.dropped),
        baseline=view.plan.baseline or None,
        gate=gate,
        text=decision_in_words(race),
    )


def decision_in_words(race: "Race", tr: Translator = ENGLISH) -> str:
    from fire_tui.stats.race import BaselineRace

    progress = tr("{items:,} of {population:,} items", items=race.items, population=race.population)
    if race.ending == "unscored":
        return tr(
            "Not decided after {progress}: {count:,} replies have no score, and could change the outcome.",
            progress=progress,
            count=race.unscored(),
        )
    finding = _gate_finding(race, tr) if isinstance(race, BaselineRace) else _finding(race, tr)
    if race.ending in ("best", "tie"):
        return tr("Decided after {progress}: {finding}.", progress=progress, finding=finding)
    if race.ending:
        return tr("Not decided on all {items:,} items: {finding}.", items=race.items, finding=finding)
    return tr("Open after {progress}: {finding}.", progress=progress, finding=finding)


def _finding(race: "Race", tr: Translator) -> str:
    ranked, margin = race.ranked(), _points(race.margin, tr)
    leader, models = one_line(ranked[0]), listed(ranked, tr, most=_MOST_NAMED)
    if race.ending == "best":
        return tr("{model} is the best", model=leader)
    if race.ending == "tie":
        return tr("{models} tie, within {margin}", models=models, margin=margin)
    if race.ending and not race.margin:
        return tr("{models} are not surely apart", models=models)
    if race.ending:
        return tr(
            "{models} are neither surely apart nor surely within {margin}", models=models, margin=margin
        )
    if (gap := race.gap(*ranked[:2])) < 0.05:
        return tr("{models} are still in", models=models)
    return tr("{models} are still in, and {model} leads by {gap:.1f}", models=models, model=leader, gap=gap)


def _gate_finding(race: "BaselineRace", tr: Translator) -> str:
    names = {"model": one_line(race.model), "baseline": one_line(race.baseline)}
    margin = _points(race.margin, tr)
    if race.ending == "tie":
        return tr("{model} is at most {margin} behind the baseline {baseline}", margin=margin, **names)
    if race.ending == "best" and race.model in race.remaining:
        return tr("{model} is better than the baseline {baseline}", **names)
    gap = race.gap(race.model, race.baseline)
    if race.ending == "best":
        return tr("{model} is worse than the baseline {baseline}, by {gap:.1f} so far", gap=-gap, **names)
    return tr(
        "{model} is at {gap:+.1f} against the baseline {baseline}, "
        "neither surely worse nor surely within {margin}",
        gap=gap,
        margin=margin,
        **names,
    )


def dropped_in_words(dropped: "Dropped") -> str:
    return (
        f"{one_line(dropped.model)} was dropped after {dropped.items:,} items, "
        f"{dropped.behind:.1f} points behind {one_line(dropped.leader)}."
    )


def decision_lines(view: RunView) -> list[str]:
    """The decision's sentence, and what goes with it in a result. There are none without a race."""
    if not (race := race_of(view)):
        return []
    plan, overall = view.plan, view.totals.overall()
    lines = [decision_in_words(race), *([] if plan.baseline else map(dropped_in_words, race.dropped))]
    tallies = [view.totals.overall(model) for model in view.totals.models]
    if race.ending and any(
        tally.items > race.items_of(model) for model, tally in zip(view.totals.models, tallies, strict=True)
    ):
        lines.append("The models had asked ahead, so their scores are on more items than the decision is.")
    if len(plan.suites) > 1:
        lines.append(
            f"The score that is decided on is the mean over all items of the {len(plan.suites)} suites, so "
            "a larger suite counts for more. --limit N makes them count alike."
        )
    if race.unpaired:
        lines.append(
            f"Left out of the decision: {counted(race.unpaired, 'item')} on which the baseline has no score, "
            "or had another question or gold."
        )
    if race.ending in ("best", "tie") and overall.done > overall.scored:
        lines.append("The decision holds whatever the replies with no score would have scored.")
    whole = sum(round(each.population) * plan.repeats if each.stopped else each.planned for each in tallies)
    if race.ending and overall.planned < whole:
        lines.append(
            f"It took {overall.planned:,} replies, {overall.planned / whole:.1%} of the {whole:,} "
            "that asking every item takes."
        )
    return lines


def calls_and_rounds(plan: Plan, items_by_suite: Mapping[str, int]) -> list[str]:
    """What to expect of a run that stops by itself, before it starts. The counts are of whole suites."""
    lines = []
    if plan.until_decided:
        lines.append(
            "--until-decided stops each model as soon as it can, so it may need far fewer calls than these. "
            f"A gap of 3 points usually takes about {_USUAL_ITEMS:,} items, and one of 10 about 200."
        )
    return lines + ([rounds] if (rounds := rounds_to_expect(plan, items_by_suite)) else [])


def rounds_to_expect(plan: Plan, items_by_suite: Mapping[str, int]) -> str:
    """Empty unless the run goes in several batches, one after another."""
    if plan.batch and plan.until_decided:
        from fire_tui.stats.race import round_ends

        ends = round_ends(sum(items_by_suite.values()))
        usual = min(sum(end < _USUAL_ITEMS for end in ends) + 1, len(ends))
        return (
            f"Expect about {counted(usual, 'round')} of batches, and at most {len(ends)}. "
            f"They end after {listed([f'{end:,}' for end in ends], most=len(ends))} items."
        )
    if plan.batch and plan.precision and items_by_suite:
        rounds = max(_precision_rounds(count, plan.precision) for count in items_by_suite.values())
        return f"Expect about {counted(rounds, 'round')} of batches, as the sample grows."
    return ""


def rounds_ahead(view: RunView) -> str:
    """The same, as a run begins."""
    plan, race = view.plan, view.totals.race
    if plan.scored_from or view.totals.overall().done:
        return ""
    sizes = {suite.name: suite.sample.population for suite in plan.suites if suite.sample}
    return rounds_to_expect(plan, {"": race.population} if race else sizes)


def _precision_rounds(population: int, precision: float) -> int:
    """For a model that gets three items in four right."""
    size, rounds = first_size(population), 1
    while True:
        tally = Tally(items=size, item_sum=75.0 * size, item_squares=7500.0 * size)
        if (grown := next_size(tally, size, population, precision, in_batches=True)) == size:
            return rounds
        size, rounds = grown, rounds + 1


def _points(points: float, tr: Translator) -> str:
    return tr("1 point") if points == 1 else tr("{points:g} points", points=points)
