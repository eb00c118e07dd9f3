"""Options that must be held against a new run's items: --where, --shuffle-options, --by and its tools."""

import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.plan import CONDITION, HTTP, PYTHON, Plan
from fire_tui.core.rotation import movable
from fire_tui.core.tags import Tags, check_by, day_in, listed, number_in, require_tags, tags_of
from fire_tui.core.text import one_line
from fire_tui.core.types import Item
from fire_tui.suites.formats.headers import CALL_FIELDS, field_of
from fire_tui.suites.formats.rows import RowError, is_blank, shown

Items = Callable[[], Iterable[Item]]
_BOUNDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def subsets(suites: Mapping[str, Items], conditions: Sequence[str]) -> dict[str, Items]:
    """Values of one tag are alternatives, and every other condition must hold as well."""
    tags = {
        suite: Tags(
            (tags_of(each.tags, each.place, each.language, each.kind), [at])
            for at, each in enumerate(items())
        )
        for suite, items in suites.items()
    }
    parsed = [found.groups() for each in conditions if (found := CONDITION.fullmatch(each))]
    require_tags([name for name, _, _ in parsed], list(tags.values()))
    for name, sign, value in parsed:
        if not any(_meeting(own, name, "=" if sign == "!=" else sign, value) for own in tags.values()):
            raise _no_match(list(tags.values()), name, sign, value)
    chosen: dict[str, Items] = {}
    for suite, own in tags.items():
        sets: dict[object, set[int]] = {}
        for at, (name, sign, value) in enumerate(parsed):
            sets.setdefault(own.get(name).name if sign == "=" else at, set()).update(
                _meeting(own, name, sign, value)
            )
        if not (wanted := set.intersection(*sets.values())):
            there = "; ".join(
                f"its {one_line(tag.name)} is {listed(list(tag.groups))}"
                if (tag := own.find(name))
                else f"it has no {name}"
                for name in dict.fromkeys(name for name, _, _ in parsed)
            )
            raise InputError(f"No item of {suite} has {one_line(' and '.join(conditions))}: {there}.")
        chosen[suite] = partial(_only, suites[suite], wanted)
    return chosen


def _only(items: Items, wanted: set[int]) -> Iterator[Item]:
    return (item for at, item in enumerate(items()) if at in wanted)


def _meeting(tags: Tags, name: str, sign: str, value: str) -> set[int]:
    if sign not in _BOUNDS:
        equal = set(tags.where(name, value))
        return equal if sign == "=" else set(tags.keys) - equal
    typed, value = value, tags.in_standard_form(name, value)
    if "." in typed and number_in(typed) not in (None, number_in(value)):
        raise InputError(
            f"--where {one_line(name)}{sign}{typed} is unclear, since that column has decimal commas. "
            f"Write {value} or {typed.replace('.', ',')}."
        )
    read: Callable[[str], Any] = day_in if day_in(value) else number_in
    if (bound := read(value)) is None:
        raise InputError(f"--where {one_line(name)}{sign} needs a number, or a date such as 2025-03-31.")
    groups = tags.get(f"{name}:each").groups
    return {
        key
        for each in groups
        if (own := read(each)) is not None and _BOUNDS[sign](own, bound)
        for key in groups[each]
    }


def _no_match(among: Sequence[Tags], name: str, sign: str, value: str) -> InputError:
    values = list(dict.fromkeys(each for tags in among if (tag := tags.find(name)) for each in tag.groups))
    hint = did_you_mean(value, filter(None, values)) * (sign not in _BOUNDS)
    said = f"No item has {name}{sign.lstrip('!')}{value}.{hint}"
    return InputError(f"{one_line(said)} The values are {listed(values)}.")


def with_rotation(plan: Plan, suites: Mapping[str, Items], repeats: int | None) -> Plan:
    """Unless they are given, the repeats are as many as show most items' options once in each place."""
    if repeats == 1:
        raise InputError("--shuffle-options needs at least 2 repeats. Without --repeats it chooses how many.")
    counts = Counter(filter(None, (movable(item) for items in suites.values() for item in items())))
    if not counts:
        raise InputError("--shuffle-options has nothing to do: no item here has options that can be moved.")
    usual = max(counts, key=lambda count: (counts[count], count))
    return replace(plan, shuffle_options=True, repeats=repeats or usual)


def with_tags_checked(
    suites: Mapping[str, Iterable[Item]], names: Sequence[str]
) -> dict[str, Iterator[Item]]:
    """The same items. Once all have gone by, a name that is none of their tags is an error."""
    seen: dict[str, list[tuple[dict[str, Any], list[int]]]] = {}

    def passing(suite: str) -> Iterator[Item]:
        own = []
        for at, item in enumerate(suites[suite]):
            own.append((tags_of(item.tags, item.place, item.language, item.kind), [at]))
            yield item
        seen[suite] = own
        if len(seen) == len(suites):
            check_by(names, list(map(Tags, seen.values())))

    return {suite: passing(suite) for suite in suites}


def check_expected_calls(item: Item, suite: str, plan: Plan) -> None:
    """Holds `must_call` and `must_not_call` against the tools that the run offers.

    A rule that nobody could keep, or nobody could break, would give a score that means nothing.
    """
    if problem := next(_call_problems(item, plan), None):
        raise InputError(f"Item {item.id} of {suite} ({shown(item.question)}): {problem}")


def _calls_kept_as_tags(item: Item) -> Iterator[str]:
    """Where tools can be called, a `must_call` that was taken for the user's own note may be a rule."""
    for column, value in item.tags.items():
        if (field := field_of(column)) in CALL_FIELDS and not is_blank(value):
            names = re.split(r"\s*[,;，、；\n]\s*", value.strip()) if isinstance(value, str) else ["get_rate"]
            yield (
                f"`{field}` is {shown(value)}, which may name a tool or be a note of your own. "
                f"For a tool, write {shown(names)}. For a note, rename the column."
            )


def _call_problems(item: Item, plan: Plan) -> Iterator[str]:
    if plan.offered_tools or item.tools or any(spec.provider in (HTTP, PYTHON) for spec in plan.models):
        yield from _calls_kept_as_tags(item)
    parts = (item, *item.turns)
    if not any(part.must_call or part.must_not_call for part in parts):
        return
    from fire_tui.suites.own.tools import check_calls

    offered = [*plan.offered_tools, *(fixed.tool for fixed in item.tools)]
    # Where none is offered, an application reports the calls of its own tools.
    if not offered and all(spec.provider in (HTTP, PYTHON) for spec in plan.models):
        return
    names = [tool.name for tool in offered]
    advice = f"The tools are {listed(names)}." if names else "Give the item `tools`, or add --tools or --mcp."
    for part in parts:
        try:
            check_calls(part, item, plan.offered_tools)
        except RowError as problem:
            yield str(problem)
        for field, end in (("must_call", "pass"), ("must_not_call", "fail")):
            for call in getattr(part, field):
                if call.name not in names:
                    fault = f"`{field}` names {call.name}, and the model is offered no such tool"
                    yield f"{fault}, so that check could not {end}. {advice}"
