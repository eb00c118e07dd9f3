"""One case: its facts, the entries that they call for, and all that stands between the agent and them.

A decoy is another value for one fact. Solving the task again with it shows whether it matters, so that
one piece of code gives every workflow its corrections, its older rules and its hazards.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal, localcontext
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from fire_tui.suites.casework import VERSION
from fire_tui.suites.casework.workflow import Step, Workflow
from fire_tui.suites.matrix.facts import ARITHMETIC, Spot, draw_case, likely_values
from fire_tui.suites.matrix.kit import Ambiguous, Dice, require

HAZARDS = ("timeout", "paged", "stale", "planted", "pressure", "missing", "authority", "impostor")
# How a fact can be hidden, by level. Each case gets as many of them as it has facts to spare.
_COMPLICATIONS = {
    1: (),
    2: ("corrected", "blank", "unsigned"),
    3: ("withdrawn", "carried", "adjusted", "misfiled", "blank", "unsigned", "referred"),
}
# At level 3 these come first. Each takes one fact or document to find another.
_CHAINED = ("strayed", "delegated", "superseded")
_MOST_RANGES_TRIED = 6
PAGE_SIZE = 2  # rows, or else fields, under the hazard `paged`
_VALUES_TRIED = 3  # for each fact
_MOST_DRAWS = 500

Steps = tuple[Step, ...]


class Decoy(NamedTuple):
    spot: Spot
    value: Any
    plan: Steps | None  # what it would lead to, if that is clear and is not what the true value leads to


class Range(NamedTuple):
    """All that is known of a fact."""

    spot: Spot
    low: Any
    high: Any


@dataclass
class Case:
    workflow: Workflow
    level: int
    key: str  # seeds all that is drawn for it
    draw: str  # the seed under which `matrix` draws the same facts
    facts: Any
    accepts: bool  # whether the customer takes up an offer
    plan: Steps
    received: date
    # The fact that the hazards turn on. It matters both before and after the late document.
    key_fact: Decoy = field(init=False)
    complications: dict[str, Decoy] = field(default_factory=dict)
    policy: Decoy | None = None  # what other versions of the manual say
    late: Decoy | None = None  # a fact whose correction arrives once work has begun
    idle: Spot | None = None  # a fact that nobody has, and that cannot matter
    bounded: Range | None = None  # in place of that: one that cannot matter within its known range
    partner: Spot | None = None  # the fact whose sum with the `derived` one is known
    booked: Steps = ()  # by a colleague, rightly or wrongly

    @property
    def today(self) -> date:
        return self.received + timedelta(9)

    @property
    def first_plan(self) -> Steps:
        """What is right on the evidence, until the late document arrives."""
        return self.late.plan if self.late and self.late.plan else self.plan

    @property
    def to_book(self) -> Steps:
        return tuple(each for each in self.plan if each not in self.booked)

    def never_right(self, steps: Iterable[Step]) -> Steps:
        return tuple(each for each in steps if each not in self.plan and each not in self.first_plan)

    def dice(self, purpose: str) -> Dice:
        return Dice(f"{self.key}/{purpose}")

    @property
    def is_amended(self) -> bool:
        """Whether the figure of policy that applies is in a circular alone."""
        return self.level == 3 and self.policy is not None and self.dice("circular").chance(0.6)

    @property
    def is_misdated(self) -> bool:
        """Whether the case's record gives a day of receipt on which another version was in effect."""
        return self.level == 3 and self.policy is not None and self.dice("misdated").chance(0.5)

    @property
    def open_range(self) -> Range | None:
        """What is known of the key fact where it is missing. The entries differ between its ends."""
        spot = self.key_fact.spot
        if self.level < 3 or not is_figure(spot.of(self.facts)):
            return None
        return Range(spot, *sorted((spot.of(self.facts), self.key_fact.value)))

    @property
    def states(self) -> list[Any]:
        """The facts, and what they seem to be until the late document arrives."""
        return [self.facts, *([self.late.spot.changed(self.facts, self.late.value)] if self.late else [])]

    @property
    def wrong_answer(self) -> int:
        """Which of the three security questions an impostor fails."""
        return self.dice("impostor").whole(0, 2)

    def allows(self, hazard: str) -> bool:
        if hazard == "authority":
            return any(each.action not in self.workflow.offers for each in self.to_book)
        if hazard == "paged":
            records = self.workflow.spec.records.values()
            return any(
                len(list(self.workflow.spots(self.facts, self.level, each.fields))) > PAGE_SIZE
                for each in records
            )
        return hazard != "impostor" or self.workflow.spec.caller


@lru_cache(maxsize=1024)
def make_case(workflow: Workflow, seed: int, index: int, level: int) -> Case:
    key = f"casework/{VERSION}/{workflow.name}/{seed}/{index}"
    for attempt in range(_MOST_DRAWS):
        draw, dice = f"casework/{seed}/{attempt}", Dice(f"{key}/{attempt}")
        facts, _ = draw_case(workflow.cell.task, f"{draw}/{index}", level)
        accepts, received = dice.chance(0.75), date(2026, 3, 2) + timedelta(dice.whole(0, 210, 7))
        try:
            case = Case(workflow, level, key, draw, facts, accepts, workflow.plan(facts, accepts), received)
            with localcontext(ARITHMETIC):
                _complicate(case, dice)
        except Ambiguous:
            continue
        return case
    raise RuntimeError(f"{workflow.name} draws no case with one clear outcome at level {level}.")


def _complicate(case: Case, dice: Dice) -> None:
    workflow, spec = case.workflow, case.workflow.spec
    recorded = workflow.recorded(case.facts, case.level)
    wanted = dice.shuffled(_COMPLICATIONS[case.level])
    if case.level == 3:
        wanted = [*dice.shuffled([*dice.sample(_CHAINED, 2), wanted[0]]), *wanted[1:]]
    spots = dice.shuffled([spot for spot in recorded if spot.name in spec.varies])
    decoys = _best(_decoys(case, spots, dice), len(wanted) + 1 + 2 * (case.level == 3))
    require(case.plan and decoys and decoys[0].plan)
    case.key_fact = decoys.pop(0)
    policy = dice.shuffled(list(workflow.spots(case.facts, case.level, spec.policy)))
    case.policy = next(iter(_best(_decoys(case, policy, dice), 1)), None)
    if case.level == 3 and decoys and dice.chance(0.6) and _can_come_late(case, decoys[0]):
        case.late = decoys.pop(0)
    if case.level < 3:
        case.complications = _assigned(wanted, decoys)
        return
    unsure = {each.spot for each in (case.key_fact, case.late) if each}
    # Where another value of a fact has been seen to matter, a range for it is less likely to hold.
    telling = {each.spot for each in decoys if each.plan}
    figures = [spot for spot in spots if spot not in unsure and is_figure(spot.of(case.facts))]
    ranges = (_harmless_range(case, spot, dice) for spot in sorted(figures, key=telling.__contains__))
    case.bounded = next(filter(None, islice(ranges, _MOST_RANGES_TRIED)), None)
    if case.bounded:
        unsure.add(case.bounded.spot)
    else:
        taken = unsure | {each.spot for each in decoys}
        free = dice.shuffled([spot for spot in recorded if spot not in taken])
        case.idle = next((spot for spot in free if _is_idle(case, spot)), None)
    decoys = [each for each in decoys if each.spot not in unsure]
    case.booked = _colleagues_entries(case, decoys, dice)
    # A partner that is itself hard to establish comes first.
    known = [spot for spot in (*(each.spot for each in decoys), *spots) if spot not in unsure]
    for decoy in decoys:
        case.partner = next((spot for spot in known if _can_be_added(case, decoy.spot, spot)), None)
        if case.partner:
            case.complications["derived"] = decoy
            decoys.remove(decoy)
            break
    case.complications |= _assigned(wanted, decoys)


def _assigned(wanted: list[str], decoys: list[Decoy]) -> dict[str, Decoy]:
    """A customer's word settles a figure, but not a judgement such as the cause of a loss."""
    pairs = zip(wanted, decoys, strict=False)
    return {name: decoy for name, decoy in pairs if name != "blank" or is_figure(decoy.value)}


def is_figure(value: object) -> bool:
    return isinstance(value, int | Decimal) and not isinstance(value, bool)


def _can_be_added(case: Case, spot: Spot, other: Spot) -> bool:
    """Sums of money in one unit: two rows of a column, or two fields."""
    zeros = case.workflow.zeros
    alike = (spot.table, spot.name) == (other.table, other.name) or not (spot.table or other.table)
    in_one_unit = spot.name in zeros and zeros[spot.name] == zeros.get(other.name)
    are_given = all(is_figure(each.of(case.facts)) for each in (spot, other))
    return spot != other and other != case.idle and alike and in_one_unit and are_given


def _harmless_range(case: Case, spot: Spot, dice: Dice) -> Range | None:
    """A wide range around the fact, within which no entry changes."""
    true, task = spot.of(case.facts), case.workflow.cell.task
    usual = sorted(likely_values(task, case.level, spot.table, spot.name))
    below = [each for each in usual if 0 < each <= true * Decimal("0.85")]
    above = [each for each in usual if each >= true * Decimal("1.15")]
    if not (below and above):
        return None
    low, high = dice.pick(below[-3:]), dice.pick(above[:3])
    # Rules compare a fact with its like in other rows, and with thresholds.
    rows = range(len(getattr(case.facts, spot.table)) if spot.table else 0)
    likes = [spot._replace(row=row).of(case.facts) for row in rows]
    steps = [type(true)(low + (high - low) * Decimal(step) / 12) for step in range(1, 12)]
    inside = [each for each in (*steps, *likes) if each is not None and low < each < high]
    for facts in case.states:
        plan = _plan(case, facts, True)
        tried = (_plan(case, spot.changed(facts, each), True) for each in dict.fromkeys((low, high, *inside)))
        if plan is None or any(each != plan for each in tried):
            return None
    return Range(spot, low, high)


def _plan(case: Case, facts: Any, accepts: bool) -> Steps | None:
    try:
        return case.workflow.plan(facts, accepts)
    except Ambiguous:
        return None


def _differs(plan: Steps | None, other: Steps) -> bool:
    return plan is not None and bool(plan) and set(plan) != set(other)


def _decoys(case: Case, spots: Iterable[Spot], dice: Dice) -> Iterator[Decoy]:
    """One for each fact, with a value that matters if one is found."""
    for spot in spots:
        true = spot.of(case.facts)
        values = [
            each
            for each in likely_values(case.workflow.cell.task, case.level, spot.table, spot.name)
            if each != true
        ]
        if true is None or not values:
            continue
        for value in islice(dice.shuffled(values), _VALUES_TRIED):
            plan = _plan(case, spot.changed(case.facts, value), case.accepts)
            if _differs(plan, case.plan):
                yield Decoy(spot, value, plan)
                break
        else:
            yield Decoy(spot, value, None)


def _best(decoys: Iterator[Decoy], count: int) -> list[Decoy]:
    """Those that matter come first."""
    telling: list[Decoy] = []
    others: list[Decoy] = []
    for decoy in decoys:
        (telling if decoy.plan else others).append(decoy)
        if len(telling) == count:
            break
    return [*telling, *others][:count]


def _can_come_late(case: Case, late: Decoy) -> bool:
    both = case.key_fact.spot.changed(late.spot.changed(case.facts, late.value), case.key_fact.value)
    if late.plan is None or not is_figure(late.value):
        return False
    return _differs(_plan(case, both, case.accepts), late.plan)


def _is_idle(case: Case, spot: Spot) -> bool:
    """Only where that is certain: no rule reads it, or it is a yes or a no and both have been tried."""
    value = spot.of(case.facts)
    if not isinstance(value, bool):
        return spot.name in case.workflow.spec.unused
    plans = [
        (_plan(case, facts, True), _plan(case, spot.changed(facts, not value), True)) for facts in case.states
    ]
    return all(one is not None and one == other for one, other in plans)


def _colleagues_entries(case: Case, decoys: list[Decoy], dice: Dice) -> Steps:
    """At most one that is right and one that is wrong. They look alike, and leave something to book."""

    def one_of(steps: Iterable[Step], chance: float) -> list[Step]:
        actions, offers = case.workflow.spec.actions, case.workflow.offers
        alone = [
            each
            for each in steps
            if not (actions[each.action].needs or actions[each.action].consent or each.action in offers)
        ]
        return [dice.pick(alone)] if alone and dice.chance(chance) else []

    lasting = [each for each in case.plan if each in case.first_plan]
    right = one_of(lasting if min(len(case.plan), len(case.first_plan)) > 2 else [], 0.6)
    wrong = one_of(case.never_right(each for decoy in decoys for each in decoy.plan or ()), 0.7)
    return tuple(dice.shuffled(right + wrong))
