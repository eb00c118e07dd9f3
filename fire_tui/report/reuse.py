"""What a run took from earlier runs, what that had cost, and why it took no more."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from msgspec import Struct

from fire_tui.core.text import one_line
from fire_tui.core.types import Role
from fire_tui.report.wording import callee_name
from fire_tui.stats.cost import dollars, sum_of_costs
from fire_tui.store.reader import RunReader
from fire_tui.store.reusable import Source, asked_otherwise, reused, sources_of, withdrawn


class Reason(Struct, frozen=True):
    run: str | None  # the earlier run that it is true of, if only of one
    why: str


class ModelReuse(Struct):
    """Of one model, judge or reader."""

    model: str
    role: Role
    reused: int = 0
    cost: float | None = 0.0  # to the runs that paid for them
    origins: dict[str, int] = {}
    not_reused: list[Reason] = []


def reuse_of(store: RunReader) -> list[ModelReuse]:
    """Empty for a run that has nothing to do with --reuse."""
    sources, taken = sources_of(store), reused(store)
    if not (sources or taken):
        return []
    found = {
        (role, spec.name): ModelReuse(spec.name, role)
        for role, specs in store.plan.by_role.items()
        for spec in specs
    }

    def of(role: Role, name: str) -> ModelReuse:
        return found.setdefault((role, name), ModelReuse(name, role))

    for role, name, origin, count, cost in taken:
        each = of(role, name)
        each.reused, each.cost = each.reused + count, sum_of_costs([each.cost, cost])
        each.origins[origin] = count
    bought = {(spend.role, spend.model) for spend in store.spending() if spend.replies}
    is_complete = store.is_complete()
    for source in sources:
        # One run's gaps are of no interest where others have filled them all.
        if (source.role, source.callee) in bought or not is_complete:
            of(source.role, source.callee).not_reused += reasons(source)
    for role, name, cause, count in withdrawn(store):
        of(role, name).not_reused.append(Reason(None, f"{count:,} were taken and then set aside: {cause}"))
    if usable := [number for number, source in enumerate(sources) if not source.refusal]:
        for role, name, count in asked_otherwise(store, usable):
            of(role, name).not_reused.append(Reason(None, f"the request differed for {count:,} of the calls"))
    return list(found.values())


def reasons(source: Source) -> list[Reason]:
    return [Reason(source.run, why) for why in ([source.refusal] if source.refusal else source.gaps)]


def reuse_lines(store: RunReader, *, names_only: bool = False) -> list[str]:
    """With `names_only`, for a page that may be shared, a run goes by its folder's name and not its path."""
    if not (found := reuse_of(store)):
        return []
    count, cost = sum(each.reused for each in found), sum_of_costs([each.cost for each in found])
    runs = dict.fromkeys(_run_name(origin, names_only) for each in found for origin in each.origins)
    lines = ["No reply was reused."]
    if count:
        paid = f"They cost {dollars(cost)} there, and" if cost else "They"
        lines = [f"Replies reused from {', '.join(runs)}: {count:,}. {paid} are not in this run's cost."]
        if len(found) > 1:
            lines.append(
                "  " + "; ".join(f"{callee_name(each.model, each.role)}: {each.reused:,}" for each in found)
            )
    return [*lines, *reason_lines(found, names_only=names_only)]


def reason_lines(found: Sequence[ModelReuse], *, names_only: bool = False) -> Iterator[str]:
    """A reason that holds for several models is given once."""
    whose: defaultdict[Reason, list[ModelReuse]] = defaultdict(list)
    for each in found:
        for reason in each.not_reused:
            whose[reason].append(each)
    models = [each for each in found if each.role == "model"]
    for reason, some in whose.items():
        run = f" from {_run_name(reason.run, names_only)}" if reason.run else ""
        names = (
            "" if some == models else f" for {', '.join(callee_name(each.model, each.role) for each in some)}"
        )
        yield f"  Not reused{run}{names}: {one_line(reason.why, 500)}."


def _run_name(run: str, names_only: bool) -> str:
    return one_line(PurePath(run).name if names_only else run, 500)
