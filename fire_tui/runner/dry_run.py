"""What a run would ask and cost, worked out with no request, no folder and none of the user's code."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import product
from math import inf
from pathlib import Path
from typing import Literal, TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core.errors import InputError, SettingsError
from fire_tui.core.plan import ModelSpec, Plan
from fire_tui.core.types import Item, Progress, Reply, Request
from fire_tui.engine.ask import Ask
from fire_tui.engine.batches.client import LIVE_FIRST
from fire_tui.providers.batches import batch_price
from fire_tui.providers.connect import check_ready, shown_request
from fire_tui.providers.route import WireRequest
from fire_tui.runner.batches import lacking_batch_api
from fire_tui.runner.config import config_for
from fire_tui.runner.options import RunOptions
from fire_tui.runner.reuse import earlier_runs, gather
from fire_tui.runner.start import errata_files, prepare, with_pairs_and_tags
from fire_tui.runner.tokens import Callee, Prompts, SumsByCallee, calls_for, earlier_lengths, recent_runs
from fire_tui.solvers.episode import EpisodeSolver
from fire_tui.stats.cost import sum_of_costs
from fire_tui.stats.estimate import Calls, Lengths, cost_of_calls
from fire_tui.store.create import chosen_items
from fire_tui.store.reader import RunReader
from fire_tui.store.reusable import ScratchRun, Source

Value = TypeVar("Value")
Way = Literal["live", "batch", "reuse", "batch_and_reuse"]


class ExpectedReuse(Struct, frozen=True):
    runs: tuple[str, ...]
    is_chosen: bool  # else the runs were found here, and the figures are what --reuse would make them
    replies: int
    sources: list[Source]


class Estimate(Struct, frozen=True):
    plan: Plan
    items: dict[str, int]  # by suite
    calls: tuple[Calls, ...]  # that the command would buy, as it is typed
    prices: dict[Way, float | None]  # in each way that is open to it
    reuse: ExpectedReuse | None
    samples: dict[str, Item]  # the first that each suite would ask
    requests: dict[str, WireRequest]  # by model, for the first of those
    obstacles: tuple[str, ...]  # what would keep the run from starting, such as a missing key
    has_turns: bool
    has_tools: bool
    unseen_tools: bool  # some are declared by code, which was not started
    tools_from: str  # an earlier run that had tools of the same files and servers

    @property
    def cost(self) -> float | None:
        return cost_of_calls(self.calls)

    @property
    def most_cost(self) -> float | None:
        most = sum_of_costs([each.most_cost for each in self.calls])
        return most if self.plan.budget is None else min(self.plan.budget, inf if most is None else most)

    @property
    def stops_early(self) -> bool:
        return bool(self.plan.precision or self.plan.until_decided or self.plan.baseline)

    @property
    def chosen_way(self) -> Way:
        if self.reuse and self.reuse.is_chosen:
            return "batch_and_reuse" if self.plan.batch else "reuse"
        return "batch" if self.plan.batch else "live"


def estimate_run(
    options: RunOptions, progress: Progress, pulse: Callable[[], None] = lambda: None, by: Sequence[str] = ()
) -> Estimate:
    """`pulse` is called for each item, and can end the work by raising."""
    obstacles: list[str] = []

    def note_obstacle(spec: ModelSpec) -> None:
        try:
            check_ready(spec)
        except InputError as error:
            obstacles.append(str(error))

    with ExitStack() as stack:
        named = stack.enter_context(earlier_runs(options.reuse))
        built_in = tuple(name for name in options.tools if not name.lower().endswith(".py"))
        plan, by_suite = prepare(replace(options, tools=built_in, mcp=()), progress, note_obstacle)
        by_suite = with_pairs_and_tags(plan, by_suite, by, {})
        unseen_tools = bool(options.mcp) or built_in != options.tools
        folders = [*(store.folder for store in named), *recent_runs()]
        lengths = earlier_lengths(plan, folders, offers_tools=bool(options.tools or options.mcp))
        earlier = named or stack.enter_context(earlier_runs(_promising(plan, lengths)))
        tools_from = ""
        if unseen_tools:
            plan, tools_from = _with_earlier_tools(plan, options, earlier)
            # Nothing says that a run with other tools, or with none, was asked the same.
            earlier = earlier if tools_from else []
        items = chosen_items(plan, {suite: _pulsing(each, pulse) for suite, each in by_suite.items()})
        if errata := errata_files(options, config_for(options)):
            from fire_tui.runner.errata import Inherited

            items = Inherited((), errata).not_excluded(plan, items)
        scratch = None
        sources = [
            Source(str(store.folder), "model", spec.name, refusal="the tools differ")
            for store, spec in product([] if earlier else named, plan.models)
        ]
        if earlier:
            scratch = ScratchRun(stack.enter_context(closing(sqlite3.connect(""))), items)
            sources = _gather(
                scratch,
                plan,
                earlier,
                progress if named else lambda *_: pulse(),
                options,
                is_chosen=bool(named),
            )
            items = ((suite, item) for _, suite, item in scratch.items())
        prompts = Prompts(plan, has_tools=unseen_tools)
        asyncio.run(prompts.measure(_pulsing(items, pulse), scratch))
        reuse = None
        if named or prompts.reused:
            runs = tuple(str(store.folder) for store in named or earlier)
            reuse = ExpectedReuse(runs, bool(named), prompts.reused, sources)

    ways = _ways(plan, prompts, (prompts.new if scratch else prompts.all) if reuse else None, lengths)
    requests: dict[str, WireRequest] = {}
    for spec, item in product(plan.models, list(prompts.samples.values())[:1]):
        try:
            requests[spec.name] = shown_request(spec, _first_request(plan, spec.as_asked(item)))
        except (InputError, SettingsError) as error:
            obstacles.append(str(error))
    shapes = [shape for sums in prompts.all.values() for shape in sums]
    estimate = Estimate(
        plan,
        {suite.name: prompts.counts[suite.name] for suite in plan.suites},
        (),
        {way: cost_of_calls(calls) for way, calls in ways.items()},
        reuse,
        prompts.samples,
        requests,
        tuple(dict.fromkeys(obstacles)),
        has_turns=any(shape.turns > 1 for shape in shapes),
        has_tools=any(shape.has_tools for shape in shapes),
        unseen_tools=unseen_tools,
        tools_from=tools_from,
    )
    return replace(estimate, calls=ways[estimate.chosen_way])


def _ways(
    plan: Plan, prompts: Prompts, not_reused: SumsByCallee | None, lengths: Mapping[Callee, Lengths]
) -> dict[Way, tuple[Calls, ...]]:
    ways: dict[Way, tuple[Calls, ...]] = {"live": tuple(calls_for(plan, prompts.all, prompts.all, lengths))}
    if not_reused is not None:
        ways["reuse"] = tuple(calls_for(plan, not_reused, prompts.all, lengths))
    if not lacking_batch_api(plan):
        ways["batch"] = tuple(map(_in_batches, ways["live"]))
        if not_reused is not None:
            ways["batch_and_reuse"] = tuple(map(_in_batches, ways["reuse"]))
    return ways


class _FirstRequest(BaseException):
    """Stands in for `Ask`, and ends the solver with its first request."""

    conversation = "0" * 32
    is_application = True  # so that the request has all that any provider reads
    request: Request

    async def __call__(self, request: Request) -> Reply:
        self.request = request
        raise self


def _first_request(plan: Plan, item: Item) -> Request:
    ask = _FirstRequest()
    with suppress(_FirstRequest):
        asyncio.run(EpisodeSolver(plan, ())(item, cast(Ask, ask)))
    return ask.request


def _promising(plan: Plan, lengths: Mapping[Callee, Lengths]) -> list[str]:
    """The runs here that asked these models. Their suites may have had other names."""
    found = (lengths.get(("model", spec.name)) for spec in plan.models)
    return [str(each.run) for each in found if each]


def _with_earlier_tools(plan: Plan, options: RunOptions, earlier: Sequence[RunReader]) -> tuple[Plan, str]:
    from fire_tui.tools.mcp import label_of

    labels = [*(Path(name).name for name in options.tools), *map(label_of, options.mcp)]
    for store in earlier:
        if [source.label for source in store.plan.tool_sources] == list(dict.fromkeys(labels)):
            return replace(plan, tool_sources=store.plan.tool_sources), str(store.folder)
    return plan, ""


def _gather(
    scratch: ScratchRun,
    plan: Plan,
    earlier: Sequence[RunReader],
    progress: Progress,
    options: RunOptions,
    *,
    is_chosen: bool,
) -> list[Source]:
    try:
        vouched = bool(options.same_model)
        return gather(scratch.db, plan, scratch.items(), earlier, progress, vouched=vouched, unchanged=True)
    except InputError:
        if is_chosen:
            raise
        return []


def _pulsing(values: Iterable[Value], pulse: Callable[[], None]) -> Iterator[Value]:
    for value in values:
        pulse()
        yield value


def _in_batches(calls: Calls) -> Calls:
    """One with no batch API is asked live."""
    return replace(calls, in_batch=batch_price(calls.spec), live_calls=LIVE_FIRST)
