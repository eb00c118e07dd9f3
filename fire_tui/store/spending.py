"""What a run has paid for, summed from its calls: so not the replies that it took from elsewhere."""

from collections.abc import Sequence
from typing import Any

from fire_tui.core.plan import BATCH_TIER, Plan
from fire_tui.core.types import Usage
from fire_tui.stats.cost import Spend, Sums, spend_of
from fire_tui.store.calls import UNANSWERED
from fire_tui.store.database import Database

_NOTHING = Sums._make([0, 0, 0.0, 0, 0.0, Usage(), 0, Usage(), Usage()])
_FROM_THE_BODY = (
    "json_extract(body, '$.usage.cache_written') AS written,"
    " json_extract(body, '$.usage.service_tier') AS tier"
)


def stored_spends(db: Database, plan: Plan, *, is_running: bool) -> list[Spend]:
    # What was in flight when the run was killed will never arrive.
    lost = "state = 'wasted'" if is_running else "batch ISNULL"
    answered = _sums(db, plan, "state IN ('answered', 'superseded')")
    wasted = _sums(db, plan, f"{UNANSWERED} AND {lost}")
    return [
        spend_of(
            role, spec, answered.get((role, spec.name), _NOTHING), wasted.get((role, spec.name), _NOTHING)
        )
        for role, spec in plan.callees
    ]


def _sums(db: Database, plan: Plan, which: str) -> dict[tuple[str, str], Sums]:
    """By role and callee."""
    tokens = [f"total({name}_tokens)" for name in ("input", "output", "cached")]
    counts = "count(*), count(input_tokens), total(cost), count(most_cost), total(most_cost)"
    unpriced = "cost ISNULL AND input_tokens NOTNULL"
    sums = {
        callee: Sums._make([*row[:5], _usage(*row[5:8]), row[8], Usage(), Usage()])
        for callee, row in _grouped(db, plan, [counts, *tokens, f"sum({unpriced})"], which)
    }
    # Calls that were stored with no cost take the present price, which needs more of their usage.
    if any(spec.price and sums.get((role, spec.name), _NOTHING).unpriced for role, spec in plan.callees):
        usage = [*tokens, "total(written)"]
        columns = [*usage, *(f"{each} FILTER (WHERE tier = '{BATCH_TIER}')" for each in usage)]
        for callee, row in _grouped(db, plan, columns, f"{which} AND {unpriced}", _FROM_THE_BODY):
            sums[callee] = sums.get(callee, _NOTHING)._replace(
                unpriced_usage=_usage(*row[:4]), unpriced_in_batches=_usage(*row[4:])
            )
    return sums


def _usage(prompt: float, output: float, cached: float, written: float = 0) -> Usage:
    return Usage(int(prompt), int(output), int(cached), cache_written=int(written))


def _grouped(
    db: Database, plan: Plan, columns: Sequence[str], which: str, more: str = ""
) -> list[tuple[tuple[str, str], Sequence[Any]]]:
    source = f"calls WHERE {which} AND origin ISNULL"
    if more:  # The LIMIT keeps it a query of its own, so that no body is copied when the rows are sorted.
        kept = "role, callee, input_tokens, output_tokens, cached_tokens"
        source = f"(SELECT {kept}, {more} FROM {source} LIMIT -1) WHERE 1"
    query = f"role, callee, {', '.join(columns)} FROM {source}"
    if len(plan.callees) == 1:  # Grouping sorts, which takes longer than the sums do.
        ((role, spec),) = plan.callees
        rows = db.select(f"{query} AND role = ? AND callee = ?", role, spec.name)
    else:
        rows = db.select(f"{query} GROUP BY callee, role")
    return [((role, callee), row) for role, callee, *row in rows if role]
