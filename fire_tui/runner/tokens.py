"""The calls and tokens that a run's items come to, for an estimate. Nothing is asked."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from math import inf, isfinite
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from fire_tui.core.errors import InputError, NoVerdictError
from fire_tui.core.plan import ModelSpec, Plan
from fire_tui.core.protocols import Reading, Scorer
from fire_tui.core.types import Item, Message, Reply, Role, Tool, Usage
from fire_tui.engine.ask import ASKS_FOR_A_VALID_VERDICT
from fire_tui.engine.budget import most_input_tokens
from fire_tui.engine.rate_limit import BYTES_A_TOKEN, prompt_bytes
from fire_tui.scorers.registry import make_scorer
from fire_tui.scorers.scoring import Scoring
from fire_tui.stats.estimate import (
    ASSUMED_REPLIES_A_CASE,
    ASSUMED_REPLIES_A_TURN,
    ASSUMED_REPLY_TOKENS,
    ASSUMED_RESULT_TOKENS,
    Calls,
    Lengths,
    Load,
)
from fire_tui.store.folders import find_runs
from fire_tui.store.reader import RunReader
from fire_tui.store.reusable import ScratchRun

Callee = tuple[Role, str]
_MOST_BYTES_A_CHARACTER = 4
# Of the earlier runs in which the length of a reply is looked up.
_MOST_RUNS, _ENOUGH_REPLIES = 30, 20


class _Shape(NamedTuple):
    """Prompts that grow alike."""

    suite: str
    model: str  # under test
    turns: int
    has_tools: bool
    most_replies: int
    assumed_replies: int  # for a turn, if it has tools


class _Sums:
    """The size of some prompts in tokens, less any replies and tools' results that they will hold."""

    __slots__ = ("count", "later", "likely", "longest", "most")

    def __init__(self) -> None:
        self.count = self.likely = self.most = self.longest = 0.0
        self.later = 0.0  # of each later turn, times the turns that it is there for

    def add(
        self,
        first: Sequence[Message],
        later: Sequence[Sequence[Message]],
        tools: Sequence[Tool],
        times: float,
    ) -> None:
        most = most_input_tokens([*first, *(message for turn in later for message in turn)], tools)
        self.count += times
        self.likely += times * (prompt_bytes(first, tools) // BYTES_A_TOKEN)
        self.most += times * most
        self.longest = max(self.longest, most)
        for remaining, turn in enumerate(reversed(later), 1):
            self.later += times * remaining * (prompt_bytes(turn) // BYTES_A_TOKEN)


SumsByCallee = Mapping[Callee, Mapping[_Shape, _Sums]]


class Prompts:
    """All that a run would send, and what is left of that with reuse."""

    def __init__(self, plan: Plan, has_tools: bool) -> None:
        self._plan, self._has_tools = plan, has_tools
        self._scoring = Scoring(plan)
        self._scorer: Callable[[str], Scorer] = cache(partial(make_scorer, plan=plan))
        self.counts, self.reused = Counter[str](), 0
        self.samples: dict[str, Item] = {}
        self.all: defaultdict[Callee, defaultdict[_Shape, _Sums]] = defaultdict(lambda: defaultdict(_Sums))
        self.new: defaultdict[Callee, defaultdict[_Shape, _Sums]] = defaultdict(lambda: defaultdict(_Sums))

    async def measure(self, items: Iterable[tuple[str, Item]], scratch: ScratchRun | None) -> None:
        reusable = scratch.counts() if scratch else None
        for suite, item in items:
            by_model = next(reusable) if reusable else None
            self.counts[suite] += 1
            self.samples.setdefault(suite, item)
            tools = (*self._plan.offered_tools, *_own_tools(item))
            turns, has_tools = len(item.turns) or 1, bool(tools) or self._has_tools
            assumed = ASSUMED_REPLIES_A_CASE if item.world else ASSUMED_REPLIES_A_TURN
            for spec in self._plan.models:
                shape = _Shape(suite, spec.name, turns, has_tools, self._plan.most_replies(item), assumed)
                held = None if by_model is None else by_model.get(spec.name, {})
                await self._measure(spec.as_asked(item), tools, shape, held)

    async def _measure(
        self,
        item: Item,
        tools: Sequence[Tool],
        shape: _Shape,
        held: Mapping[Callee, tuple[int, int]] | None,
    ) -> None:
        """`held` gives each callee's replies that would be reused, and how many results they are of."""
        plan, later = self._plan, [turn.messages for turn in item.turns[1:]]

        def add(callee: Callee, prompts: Sequence[Sequence[Message]], times: int, new: float) -> None:
            for prompt in prompts:
                turns, offered = (later, tools) if callee[0] == "model" else ([], ())
                self.all[callee][shape].add(prompt, turns, offered, times)
                if held is not None and new > 0:
                    self.new[callee][shape].add(prompt, turns, offered, new)

        def taken(callee: Callee) -> tuple[int, int]:
            return held.get(callee, (0, 0)) if held else (0, 0)

        model: Callee = "model", shape.model
        new_results = plan.repeats - taken(model)[1]
        add(model, [item.messages], plan.repeats, new_results)
        if plan.judges and (prompts := await self._judges_prompts(item)):
            for judge in plan.judges:
                times = plan.repeats * plan.judge_repeats
                add(
                    ("judge", judge.name),
                    prompts,
                    times,
                    times - taken(("judge", judge.name))[0] / len(prompts),
                )
        if plan.reader:
            instruction = Message("user", plan.prompts[f"reader.{item.language}"])
            prompts = [(instruction, *item.messages)] * shape.turns
            add(("reader", plan.reader.name), prompts, plan.repeats, plan.repeats)
        self.reused += sum(replies for replies, _ in (held or {}).values())

    async def _judges_prompts(self, item: Item) -> list[Sequence[Message]]:
        prompts: list[Sequence[Message]] = []

        async def judge(
            messages: Sequence[Message],
            read: Callable[[Reply], Reading | None],
            by: str | None = None,
            samples: int | None = None,
        ) -> list[Reading]:
            prompts.append(messages)
            raise NoVerdictError

        so_far = item.messages
        for turn in item.turns or (item,):
            so_far += turn.messages if item.turns else ()
            if turn.kind and not item.world and self._scoring.needs_judge(turn):
                kind = turn.kind if self._scorer(turn.kind).judged else "equivalence"
                with suppress(NoVerdictError):
                    await self._scorer(kind).score(replace(turn, messages=so_far), "…", judge)
        return prompts


def _own_tools(item: Item) -> Iterable[Tool]:
    if not item.world:
        return [each.tool for each in item.tools]
    from fire_tui.suites.casework.world import open_world

    return open_world(item).tools


class _Exchange(NamedTuple):
    """How one model's results of one shape are likely to go, and how long they can get."""

    replies: float
    most_replies: int
    reply: float  # tokens
    most_reply: float
    # What a reply and the result of its call add to the next prompt.
    step: float
    most_step: float


def calls_for(
    plan: Plan, sums: SumsByCallee, whole: SumsByCallee, lengths: Mapping[Callee, Lengths]
) -> Iterator[Calls]:
    specs = {spec.name: spec for spec in plan.models}

    def exchange(shape: _Shape) -> _Exchange:
        callee: Callee = "model", shape.model
        return _exchange(plan, specs[shape.model], shape, whole[callee], lengths.get(callee))

    for role, spec in plan.callees:
        load, known = Load(), lengths.get((role, spec.name))
        for shape, prompts in sums.get((role, spec.name), {}).items():
            if role == "model":
                load = load.plus(_models_load(prompts, shape, exchange(shape)))
            else:
                own = _reply_tokens(spec, known, shape.suite), spec.sampling.max_tokens or inf
                load = load.plus(_judges_load(prompts, exchange(shape), *own))
        is_limited = isfinite(load.most_input + load.most_output)
        yield Calls(
            spec,
            role,
            round(load.calls),
            0 if role == "reader" else load.least_count,
            load.most_count,
            # Which replies will be doubtful is unknown. They count as none here, and as all at most.
            Usage() if role == "reader" else Usage(round(load.input), round(load.output)),
            Usage(round(load.most_input), round(load.most_output)) if is_limited else None,
            round(load.longest_prompt) if is_limited else 0,
            round(load.output / load.calls if load.calls else _reply_tokens(spec, known, "")),
            known,
        )


def _reply_tokens(spec: ModelSpec, known: Lengths | None, suite: str) -> float:
    tokens = known.tokens.get(suite, known.tokens[""]) if known else ASSUMED_REPLY_TOKENS
    return min(tokens, spec.sampling.max_tokens or inf)


def _exchange(
    plan: Plan, spec: ModelSpec, shape: _Shape, all_shapes: Mapping[_Shape, _Sums], known: Lengths | None
) -> _Exchange:
    reply, limit = _reply_tokens(spec, known, shape.suite), spec.sampling.max_tokens or inf
    most = shape.most_replies
    if not shape.has_tools:
        return _Exchange(min(shape.turns, most), min(shape.turns, most), reply, limit, reply, limit)
    a_turn: float = shape.assumed_replies
    if known and shape.suite in known.replies_a_result:
        # Whatever replies the suite took beyond one for each turn were those that called tools.
        suite = [(each, sums.count) for each, sums in all_shapes.items() if each.suite == shape.suite]
        beyond = sum(count * (known.replies_a_result[shape.suite] - each.turns) for each, count in suite)
        a_turn = 1 + max(beyond, 0) / sum(count * each.turns for each, count in suite if each.has_tools)
    step = reply + ASSUMED_RESULT_TOKENS * (a_turn - 1) / a_turn
    most_step = limit + plan.max_result * _MOST_BYTES_A_CHARACTER
    return _Exchange(min(a_turn * shape.turns, most), most, reply, limit, step, most_step)


def _models_load(prompts: _Sums, shape: _Shape, each: _Exchange) -> Load:
    """Each request holds all that came before it."""
    count, replies, most = prompts.count, each.replies, each.most_replies
    history = each.step * replies * (replies - 1) / 2
    most_history = each.most_step * (most - 1) if most > 1 else 0
    return Load(
        count * replies,
        prompts.likely * replies + prompts.later * replies / shape.turns + count * history,
        count * replies * each.reply,
        round(count * min(shape.turns, most)),
        round(count * most),
        most * (prompts.most + count * most_history / 2),
        count * most * each.most_reply,
        prompts.longest + most_history,
    )


def _judges_load(prompts: _Sums, each: _Exchange, reply: float, limit: float) -> Load:
    """Each such prompt also holds the reply that it is about, and the exchange that led to that."""
    count, asks = prompts.count, ASKS_FOR_A_VALID_VERDICT
    most_seen = each.most_reply + (each.most_step * (each.most_replies - 1) if each.most_replies > 1 else 0)
    return Load(
        count,
        prompts.likely + count * (each.reply + each.step * (each.replies - 1)),
        count * reply,
        round(count),
        round(count),
        asks * (prompts.most + count * most_seen),
        asks * count * limit,
        prompts.longest + most_seen,
    )


def recent_runs() -> list[Path]:
    return find_runs()[:_MOST_RUNS]


def earlier_lengths(plan: Plan, folders: Sequence[Path], *, offers_tools: bool) -> dict[Callee, Lengths]:
    """For each model, from the run that shares most suites with the plan. Of equals, the first."""
    suites = {suite.name for suite in plan.suites}
    found: dict[Callee, Lengths] = {}

    def worth(lengths: Lengths) -> tuple[int, bool]:
        return len(suites & lengths.tokens.keys()), lengths.replies >= _ENOUGH_REPLIES

    for folder in folders:
        wanting = [
            (role, spec)
            for role, spec in plan.callees
            if (role, spec.name) not in found or worth(found[role, spec.name]) < (len(suites), True)
        ]
        if not wanting:
            break
        # A run that cannot be read is no reason to give no estimate.
        with suppress(InputError, OSError), RunReader(folder) as store:
            for role, spec in () if store.plan.step else wanting:
                lengths, best = _lengths_in(store, role, spec, suites), found.get((role, spec.name))
                if lengths and (best is None or worth(lengths) > worth(best)):
                    # A run without tools does not show how many replies a result takes with them.
                    is_alike = bool(store.plan.tool_sources) == offers_tools
                    found[role, spec.name] = lengths if is_alike else lengths._replace(replies_a_result={})
    return found


def _lengths_in(store: RunReader, role: Role, spec: ModelSpec, suites: Collection[str]) -> Lengths | None:
    alike = [old for old in store.plan.by_role[role] if _writes_alike(old, spec)]
    for old in sorted(alike, key=lambda old: (old.system != spec.system, old.name != spec.name)):
        if not (rows := store.reply_lengths(role, old.name)):
            continue
        # Replies that a lower limit has cut do not show how long they would be now.
        limit = old.sampling.max_tokens
        if limit and limit < (spec.sampling.max_tokens or inf) and max(row.longest for row in rows) >= limit:
            continue
        replies = sum(row.replies for row in rows)
        tokens = {row.suite: row.tokens / row.replies for row in rows if row.suite in suites}
        tokens[""] = sum(row.tokens for row in rows) / replies
        a_result = {row.suite: row.replies / row.results for row in rows if row.suite in suites}
        return Lengths(store.folder, replies, tokens, a_result)
    return None


def _writes_alike(one: ModelSpec, other: ModelSpec) -> bool:
    """Reasoning changes the length many times over, and is also switched through `extra_body`."""
    a, b = (
        (spec.provider, spec.model, spec.sampling.reasoning, spec.sampling.extra, spec.model or spec.urls)
        for spec in (one, other)
    )
    return a == b
