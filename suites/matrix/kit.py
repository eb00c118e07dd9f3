"""What tasks are made with. A task draws the facts of a case, and solves them."""

import random
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_HALF_UP, Decimal
from typing import Any, TypeVar

Member = TypeVar("Member")
Number = Decimal | int
# A decision is a key of the task's words, or a record's id. The order of a list does not count.
Answer = Mapping[str, Number | bool | str | Sequence[str]]

ZERO = Decimal(0)
NO_LIMIT = 10**9
_NEAR_TIE = Decimal("0.04")  # of the last place
_NEAR_THRESHOLD = Decimal("0.004")  # of the threshold
_ROUNDS = ContextVar("rounds", default=True)


class Ambiguous(Exception):
    """Two answers to these facts could be defended, so others are drawn."""


@dataclass(frozen=True, eq=False)
class Task:
    name: str  # of its table in the line's TOML file
    pillar: str
    # Takes the level, 1 to 3. The facts are a NamedTuple, whose fields the wording shows.
    draw: "Callable[[Dice, int], Any]"
    solve: Callable[[Any], Answer]
    # For each rule that level 3 adds, a fact and the value that turns the rule off. In place of a value,
    # a function of the case or the row that holds the fact.
    level_3: Mapping[str, Any]
    # The range of the fact `background`, which no rule reads. For tasks whose every other fact may matter.
    background: tuple[int, int] | None = None
    # Facts that are never left out: a reader could work them out from the others.
    always_given: tuple[str, ...] = ()
    # Whether facts agree with each other, where another value for one of them might not.
    is_possible: Callable[[Any], bool] = lambda _: True


class Percent(Decimal):
    """A rate that calculates as a fraction and reads as a percentage: `percent("7.5")` is 0.075."""


def percent(points: Number | str) -> Percent:
    return Percent(Decimal(points).scaleb(-2))


def rounded(value: Number, places: int = 0) -> Decimal:
    """Away from ties, where the order of a solver's steps could decide the last digit."""
    if not _ROUNDS.get():
        return Decimal(value)
    scaled = Decimal(value).scaleb(places)
    if abs(abs(scaled) % 1 - Decimal("0.5")) < _NEAR_TIE:
        raise Ambiguous
    return scaled.quantize(ZERO, ROUND_HALF_UP).scaleb(-places) + ZERO


def unrounded(solve: Callable[[Any], Answer], facts: Any) -> Answer:
    """The answer with every figure exact, for `casework`, whose manual has its own rule for rounding."""
    token = _ROUNDS.set(False)
    try:
        return solve(facts)
    finally:
        _ROUNDS.reset(token)


def rounded_up(value: Number, places: int = 0) -> Decimal:
    """For a least amount. Away from a step, unless it is exactly on one."""
    scaled = Decimal(value).scaleb(places)
    if 0 < min(scaled % 1, 1 - scaled % 1) < _NEAR_TIE:
        raise Ambiguous
    return scaled.quantize(ZERO, ROUND_CEILING).scaleb(-places)


def exceeds(value: Number, threshold: Number) -> bool:
    """For calculated figures, which must be clearly on one side. Counts and days need only `>`."""
    if abs(Decimal(value - threshold)) <= abs(Decimal(threshold)) * _NEAR_THRESHOLD:
        raise Ambiguous
    return value > threshold


def best(scores: Mapping[Member, Number]) -> Member:
    """The key with the highest score, by a clear margin. Negate the scores for the lowest."""
    require(scores)
    first, *others = sorted(scores, key=scores.__getitem__, reverse=True)
    if others:
        exceeds(scores[first], scores[others[0]])
    return first


def require(condition: object) -> None:
    if not condition:
        raise Ambiguous


class Dice:
    """Uses only `random()`, the one method whose sequence Python promises to keep."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random

    def whole(self, low: int, high: int, step: int = 1) -> int:
        """Both ends included."""
        return low + int(self._random() * ((high - low) // step + 1)) * step

    def amount(self, low: Number | str, high: Number | str, step: Number | str = 1) -> Decimal:
        start, size = Decimal(low), Decimal(step)
        return start + self.whole(0, int((Decimal(high) - start) / size)) * size

    def percent(self, low: Number | str, high: Number | str, step: Number | str = 1) -> Percent:
        return percent(self.amount(low, high, step))

    def chance(self, share: float) -> bool:
        return self._random() < share

    def pick(self, members: Sequence[Member]) -> Member:
        return members[self.whole(0, len(members) - 1)]

    def shuffled(self, members: Sequence[Member]) -> list[Member]:
        return sorted(members, key=lambda _: self._random())

    def sample(self, members: Sequence[Member], count: int) -> list[Member]:
        return self.shuffled(members)[:count]


def ids(prefix: str, count: int) -> list[str]:
    """Plainly generic names: T1, T2, …"""
    return [f"{prefix}{number}" for number in range(1, count + 1)]
