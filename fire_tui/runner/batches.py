"""Which runs can use --batch, and what can be done with one that has batches out."""

from collections.abc import Container

from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec, Plan
from fire_tui.providers.batches import has_batch_api
from fire_tui.providers.hosts import find_host, hosts
from fire_tui.store.batches import unclosed_batches
from fire_tui.store.reader import RunReader


def lacking_batch_api(plan: Plan) -> ModelSpec | None:
    """The first that keeps the run from using --batch.

    A judge with no batch API is asked live, and so is a self-hosted model whose judge has one.
    """
    lacking = [(role, spec) for role, spec in plan.callees if not has_batch_api(spec)]
    if len(lacking) < len(plan.callees):
        judges_batch = any(role != "model" and has_batch_api(spec) for role, spec in plan.callees)
        lacking = [
            each for each in lacking if each[0] == "model" and not (judges_batch and _is_self_hosted(each[1]))
        ]
    return lacking[0][1] if lacking else None


def require_batch_api(plan: Plan) -> None:
    if plan.batch and (spec := lacking_batch_api(plan)):
        able = [name for name, host in hosts().items() if host.batches]
        raise InputError(
            f"{spec.name} cannot be asked with --batch: the provider {spec.provider} has no batch API that "
            f"fire-tui speaks. These have one: {', '.join(able)}. Use --no-batch, or run it apart."
        )


def _is_self_hosted(spec: ModelSpec) -> bool:
    return bool((host := find_host(spec.provider)) and host.self_hosted)


def requests_out(store: RunReader, callees: Container[tuple[str, str]] | None = None) -> int:
    """`callees` are roles and names, where only some count."""
    out = (batch for batch in unclosed_batches(store) if batch.state != "collected")
    return sum(batch.requests for batch in out if callees is None or (batch.role, batch.callee) in callees)


def require_collected(store: RunReader, callees: Container[tuple[str, str]] | None = None) -> None:
    """A run that is made from this one could not collect its batches, and would buy their replies again."""
    if count := requests_out(store, callees):
        raise InputError(
            f"{store.folder} has {count:,} of its requests in batches. Collect them first with "
            f"`fire-tui resume {store.folder}`, or add --cancel-batches to keep only what has finished."
        )
