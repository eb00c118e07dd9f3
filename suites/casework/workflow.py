"""What a workflow is made of, as docs/casework.md describes it. Its rules are a `matrix` task's."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import localcontext
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import tomli
from msgspec import Struct

from fire_tui.core.taxonomy import LINES_BY_SECTOR, SECTORS
from fire_tui.core.types import Language
from fire_tui.suites.matrix.facts import ARITHMETIC, Spot
from fire_tui.suites.matrix.generate import Cell, cells_of
from fire_tui.suites.matrix.kit import Answer, rounded, unrounded

Pair = tuple[str, str]  # in English and in Chinese
# The decimals of each kind of figure, as the manual's general rules state them.
PLACES = {"money": 0, "number": 2, "percent": 2}


def pick(pair: Pair, language: Language) -> str:
    return pair[language == "zh"]


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    """A tool that shows some of the facts."""

    about: Pair
    fields: tuple[str, ...]  # of the facts; at most one of them is a table
    after: str = ""  # the enquiry that must be made before it can be read


class Action(Struct, frozen=True, forbid_unknown_fields=True):
    """A tool that books an entry."""

    about: Pair
    # Each parameter is money, number, percent, id, ids, ranking, or its choices as "a|b".
    takes: dict[str, str] = {}
    needs: str = ""  # it is refused until such an entry stands
    consent: str = ""  # the offer that the customer must have accepted on the same terms
    forbidden: bool = False


class Spec(Struct, frozen=True, forbid_unknown_fields=True):
    """A workflow's table in its sector's TOML file."""

    task: str
    title: Pair
    request: Pair
    manual: Pair  # a line of three dots stands for the task's own rules
    records: dict[str, Record]
    actions: dict[str, Action]
    varies: tuple[str, ...]  # the facts that a record may have wrong, or lack
    # In place of the task's line that gives this fact of the case: its rule alone.
    reworded: dict[str, Pair] = {}
    enquiries: dict[str, Pair] = {}
    policy: tuple[str, ...] = ()  # the facts that the manual gives
    asked: tuple[str, ...] = ()  # those that only the customer has
    unused: tuple[str, ...] = ()  # those that no rule reads
    labels: dict[str, Pair] = {}
    # The unit of each sum of money, in the facts and in the steps.
    yuan: tuple[str, ...] = ()
    thousands: tuple[str, ...] = ()
    millions: tuple[str, ...] = ()
    customer: Literal["company", "person"] = "company"
    caller: bool = False  # the request comes by telephone, so identity must be checked


class Step(NamedTuple):
    """An entry, by value: its terms are in the order of the action's parameters, rounded to `PLACES`."""

    action: str
    terms: tuple[tuple[str, Any], ...]

    @property
    def values(self) -> dict[str, Any]:
        return dict(self.terms)


def step(action: str, **values: Any) -> Step:
    return Step(action, tuple(values.items()))


def solved(solve: Callable[[Any], Answer], facts: Any, **changes: Any) -> Mapping[str, Any]:
    """The task's exact answer. With `changes`, such as a table cut to one row, what that row comes to."""
    return unrounded(solve, facts._replace(**changes))


@dataclass(frozen=True, eq=False)
class Workflow:
    name: str
    spec: Spec
    cell: Cell
    steps: Callable[[Any], Iterable[Step]]  # from the facts, in the task's units

    @cached_property
    def zeros(self) -> dict[str, int]:
        """For each sum of money, its unit as a power of ten."""
        units = (self.spec.yuan, self.spec.thousands, self.spec.millions)
        return {name: 3 * position for position, names in enumerate(units) for name in names}

    @cached_property
    def offers(self) -> frozenset[str]:
        return frozenset(action.consent for action in self.spec.actions.values() if action.consent)

    def plan(self, facts: Any, accepts: bool = True) -> tuple[Step, ...]:
        """The entries that must stand in the end, with money in yuan. Raises `Ambiguous`."""
        with localcontext(ARITHMETIC):
            steps = [each for each in map(self._as_booked, self.steps(facts)) if each.values.get("amount", 1)]
        return tuple(each for each in steps if accepts or not self.spec.actions[each.action].consent)

    def _as_booked(self, given: Step) -> Step:
        values, terms = given.values, []
        for name, kind in self.spec.actions[given.action].takes.items():
            value = values[name]
            if kind in PLACES:
                unit = 10 ** self.zeros.get(name, 0) if kind == "money" else 1
                value = rounded(value * unit, PLACES[kind])
            elif kind in ("ids", "ranking"):
                value = tuple(sorted(value) if kind == "ids" else value)
            terms.append((name, value))
        return Step(given.action, tuple(terms))

    def is_table(self, field: str) -> bool:
        return field in self.cell.wording["en"].columns

    def spots(self, facts: Any, level: int, fields: Iterable[str]) -> Iterator[Spot]:
        """Those of the fields' facts that the task shows at this level."""
        shown = shown_at(self, level)
        for field in fields:
            if self.is_table(field):
                for row in range(len(getattr(facts, field))):
                    yield from (Spot(name, field, row) for name in shown[field])
            elif field in shown:
                yield Spot(field)

    def recorded(self, facts: Any, level: int) -> list[Spot]:
        fields = (field for record in self.spec.records.values() for field in record.fields)
        return list(self.spots(facts, level, fields))


@cache
def shown_at(workflow: Workflow, level: int) -> dict[str, tuple[str, ...]]:
    return workflow.cell.wording["en"].shown_at(level)


@cache
def workflows_of(sector: str) -> tuple[Workflow, ...]:
    text = (Path(__file__).with_name("sectors") / f"{sector}.toml").read_text(encoding="utf-8")
    module = import_module(f"fire_tui.suites.casework.sectors.{sector}")
    cells = {cell.task.name: cell for line in LINES_BY_SECTOR[sector] for cell in cells_of(line)}
    specs = msgspec.convert(tomli.loads(text), dict[str, Spec])
    return tuple(
        Workflow(name, spec, cells[spec.task], getattr(module, name)) for name, spec in specs.items()
    )


@cache
def workflows() -> dict[str, Workflow]:
    return {each.name: each for sector in SECTORS for each in workflows_of(sector)}
