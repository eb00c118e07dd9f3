"""Works on a stored run, for the commands and the Python API alike."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from fire_tui.core.errors import FireError, InputError, StoreError
from fire_tui.core.plan import PYTHON, ModelSpec, Plan
from fire_tui.core.types import Progress, Role
from fire_tui.engine.pipeline import widen_samples
from fire_tui.engine.run import Run
from fire_tui.providers import local
from fire_tui.runner.approvals import approve
from fire_tui.runner.options import RunOptions
from fire_tui.solvers import ask_once, solver_for
from fire_tui.store.backlog import backlog
from fire_tui.store.batches import unclosed_batches
from fire_tui.store.follow import stored_totals
from fire_tui.store.reader import RunReader
from fire_tui.store.writer import RunWriter

if TYPE_CHECKING:
    from fire_tui.tools.calling import Runnable


def work(
    store: RunWriter,
    plan: Plan,
    preparing: AbstractContextManager[Progress],
    front_end: Callable[[Run], Awaitable[object]],
    *,
    retry: bool,
    named: RunOptions | None = None,
    run_loop: Callable[[Coroutine[Any, Any, Run]], Run] = asyncio.run,
) -> Run:
    """Readies the run, has the front end take it to its end, and closes the store."""
    with store, ExitStack() as stack:
        with preparing as progress:
            make_run = stack.enter_context(ready_to_work(store, plan, progress, retry=retry, named=named))

        async def main() -> Run:
            await front_end(run := make_run())
            return run

        run = run_loop(main())
    if isinstance(run.error, StoreError):  # Closing may have saved more.
        with suppress(InputError), RunReader(store.folder) as stored:
            run.totals = stored_totals(stored, stored.plan)
    if run.error and not isinstance(run.error, FireError):
        raise run.error
    return run


@contextmanager
def ready_to_work(
    store: RunWriter, plan: Plan, progress: Progress, *, retry: bool, named: RunOptions | None = None
) -> Iterator[Callable[[], Run]]:
    """Yields what makes the `Run`, to be called on the loop. With `retry`, unscored items are reopened.

    `named` is what the user gave just now. No code is run but what it names.
    """
    store.begin(plan)
    if retry:
        store.reopen_unscored()
    totals = stored_totals(store, plan)
    widen_samples(store, totals)
    racing: Sequence[str] = ()
    if totals.race and not plan.scored_from:
        from fire_tui.engine.race import save_stops

        save_stops(store, totals, totals.race)
        if not totals.race.ending:  # One that is at its stop is asked again once the others catch up.
            racing = totals.race.remaining
    unfinished = {name for name in plan.subjects if (tally := totals.overall(name)).done < tally.planned}

    def has_unasked(model: str) -> bool:
        first = next(backlog(store, model)[1], None)
        return first is not None and first[0].key < store.plan.stops.get(model, store.item_count)

    in_batches = {(batch.role, batch.callee) for batch in unclosed_batches(store)}

    def is_needed(role: Role, spec: ModelSpec) -> bool:
        if (role, spec.name) in in_batches:
            return True
        if role != "model" or plan.precision is not None or spec.name in racing:
            return bool(unfinished)
        # A model that has given all its replies may be gone by now; only the judge is then needed.
        has_later_turns = solver is not ask_once and plan.step is None
        return spec.name in unfinished and (has_later_turns or has_unasked(spec.name))

    with ExitStack() as servers:
        tools: Sequence[Runnable] = ()
        if plan.tool_sources and unfinished and not plan.scored_from:
            from fire_tui.tools.named import tools_for

            named = named or RunOptions()
            tools = servers.enter_context(tools_for(plan, named.tools, named.mcp))
        solver = solver_for(plan, tools)
        urls: dict[str, str] = {}

        def reachable(spec: ModelSpec) -> ModelSpec:
            if not spec.embedded:
                return spec
            from fire_tui.providers.local.server import serve

            if spec.model not in urls:
                urls[spec.model] = servers.enter_context(serve(spec.model, progress))
            alias = Path(spec.model).stem or local.DEFAULT_MODEL
            return replace(spec, urls=(urls[spec.model],), model=alias)

        callees = [(role, reachable(spec)) for role, spec in plan.callees if is_needed(role, spec)]
        for _, spec in callees:
            approve(spec)
        if functions := [spec for _, spec in plan.callees if spec.provider == PYTHON]:
            from fire_tui.runner.applications import functions_at_work

            servers.enter_context(functions_at_work(functions, [spec for _, spec in callees]))
        yield lambda: Run(store, totals, callees, solver)
