"""Begins a run. All that can be wrong with the input is found here, before anything is spent."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.core.files import typed_path
from fire_tui.core.plan import HTTP, PYTHON, ModelSpec, Plan
from fire_tui.core.protocols import SuiteContext
from fire_tui.core.text import as_text
from fire_tui.core.types import Item, Progress
from fire_tui.prompts import FIRE_RM_SYSTEM
from fire_tui.providers.connect import check_ready, check_takes_tools
from fire_tui.runner.addresses import place_new
from fire_tui.runner.batches import require_batch_api
from fire_tui.runner.config import Config, config_for, suite_context
from fire_tui.runner.models import judge_specs, model_specs, with_run_limits
from fire_tui.runner.options import OF_PLAN, RunOptions, given
from fire_tui.scorers.scoring import Scoring, gold_problem
from fire_tui.store.create import Fill, create_run, refuse_existing_run
from fire_tui.store.reader import RunReader
from fire_tui.store.writer import RunWriter
from fire_tui.suites.builtin import JUDGE_NEEDED_FOR
from fire_tui.suites.catalog import OpenSuite, open_suites, select
from fire_tui.suites.published.downloads import fire_rm_prompt, fire_rm_system_prompt


def start_run(options: RunOptions, progress: Progress, by: Sequence[str] = ()) -> RunWriter:
    """`by` are the tags that its result is to be shown by, which its items must have."""
    plan, items = prepare(options, progress, check_ready)
    items = {suite: _with_calls_checked(each, suite, plan) for suite, each in items.items()}
    facts: dict[str, object] = {}
    items = with_pairs_and_tags(plan, items, by, facts)
    with ExitStack() as stack:
        fills = inherited_reviews((), errata_files(options, config_for(options)))
        if options.reuse:
            from fire_tui.runner.reuse import copying

            fills.append(stack.enter_context(copying(plan, options, progress)))
        if any(spec.provider == PYTHON for _, spec in plan.callees):
            from fire_tui.runner.applications import create_with_functions

            return create_with_functions(options.out, plan, items, facts, fills)
        return create_run(options.out, plan, items, facts=facts, fills=fills)


def with_pairs_and_tags(
    plan: Plan, items: dict[str, Iterator[Item]], by: Sequence[str], facts: dict[str, object]
) -> dict[str, Iterator[Item]]:
    """The same items, checked as they are read. A baseline's scores on them go into `facts`."""
    if by:
        from fire_tui.runner.item_options import with_tags_checked

        items = with_tags_checked(items, by)
    if plan.baseline:
        from fire_tui.runner.race import Baseline

        items = Baseline(plan).paired(items, facts)
    return items


def _with_calls_checked(items: Iterable[Item], suite: str, plan: Plan) -> Iterator[Item]:
    """Not in `prepare`, since a dry run starts no tools and so does not know them."""
    has_tools = bool(plan.offered_tools) or any(spec.provider in (HTTP, PYTHON) for spec in plan.models)
    for item in items:
        if item.is_episode or (has_tools and item.tags):
            from fire_tui.runner.item_options import check_expected_calls

            check_expected_calls(item, suite, plan)
        yield item


def errata_files(options: RunOptions, config: Config) -> list[Path]:
    """Those given outright replace those of fire.toml, which are relative to it. An empty name is none."""
    base, names = (Path(), options.errata) if options.errata else (config.path.parent, config.run.errata)
    return [typed_path(name, base) for name in names or () if name]


def inherited_reviews(runs: Sequence[RunReader], errata: Sequence[Path] = ()) -> list[Fill]:
    if not (errata or any(run.reviews.entries for run in runs)):
        return []
    from fire_tui.runner.errata import Inherited

    return [Inherited(runs, errata)]


def prepare(
    options: RunOptions, progress: Progress, check: Callable[[ModelSpec], None]
) -> tuple[Plan, dict[str, Iterator[Item]]]:
    """The plan and each suite's items. `check` sees every model and judge before any data is fetched."""
    if options.out:
        refuse_existing_run(options.out)
    config = config_for(options)
    # The file's judge joins only if an item needs it, so other runs need neither its key nor its server.
    plan = ready_plan(options, config, check, with_judges=bool(options.judges or options.judge_url))
    context = suite_context(options, config, progress)
    suites = located_suites(options.suites, context)
    if plan.as_published and not any(suite.spec.as_published for suite in suites):
        from fire_tui.suites.published.prompts import PUBLISHED

        raise InputError(
            f"--as-published needs a suite whose publisher's prompt is known: {', '.join(PUBLISHED)}. "
            "Give your own copy of one as NAME=FILE."
        )
    chosen: dict[str, Callable[[], Iterable[Item]]] = {suite.spec.name: suite.items for suite in suites}
    if options.where:
        from fire_tui.runner.item_options import subsets

        chosen = subsets(chosen, options.where)
    if config.run.judge and not plan.judges and _needs_judge(chosen.values(), plan):
        plan = ready_plan(options, config, check, with_judges=True)
    require_batch_api(plan)
    plan = with_judges_prompt(replace(plan, suites=tuple(suite.spec for suite in suites)), context)
    plan = replace(plan, **given(["tool_timeout"], config.run, options))
    plan = replace(plan, where=tuple(dict.fromkeys(options.where)))
    if (asked := given(["shuffle_options", "repeats"], config.run, options)).get("shuffle_options"):
        from fire_tui.runner.item_options import with_rotation

        plan = with_rotation(plan, chosen, asked.get("repeats"))
    if options.tools or options.mcp:
        from fire_tui.tools.named import describe

        progress("Loading tools", 0, None)
        plan = replace(plan, tool_sources=describe(options.tools, options.mcp))
    items = {
        name: scorable(chosen[name](), name, suite.path, plan)
        for name, suite in zip(chosen, suites, strict=True)
    }
    if any(spec.provider == HTTP for spec in plan.models):
        from fire_tui.runner.applications import askable

        items = {suite: askable(each, suite, plan) for suite, each in items.items()}
    return plan, items


def located_suites(names: Sequence[str], context: SuiteContext) -> list[OpenSuite]:
    """Opens them, and notes where the user's own data can be found again."""
    suites = open_suites(names, context)
    for index, (suite, chosen) in enumerate(zip(suites, select(names, context.data_dir), strict=True)):
        if chosen.path or suite.spec.custom:
            path = (chosen.definition or suite.path).absolute()
            argument = as_text(str(path) if chosen.own_file else f"{chosen.name}={path}")
            suites[index] = replace(suite, spec=replace(suite.spec, argument=argument))
    return suites


def new_plan(
    options: RunOptions, config: Config, *, with_judges: bool = True, with_reader: bool = False
) -> Plan:
    """The settings of a run, but for its suites and prompts."""
    if not (names := options.models or config.run.model):
        aliases = f" The aliases in {config.path} are {', '.join(config.models)}." if config.models else ""
        raise InputError(f"Name a model with -m, such as local or vllm/Qwen/Qwen3-32B.{aliases}")
    asking = given((name for name, option in OF_PLAN.items() if option.asks), config.run, options)
    # Only `prepare` samples so: a workshop step needs every item.
    for name in ("precision", "until_decided", "margin", "baseline", "where", "shuffle_options"):
        asking.pop(name, None)
    plan = Plan(model_specs(names, options, config), (), **asking)
    if with_judges:
        judges = judge_specs(options.judges or config.run.judge, options, config, plan.judge_repeats)
        plan = replace(plan, judges=judges)
    if with_reader and (reader := given(["reader"], config.run, options).get("reader")):
        plan = replace(plan, reader=judge_specs([reader], options, config, 1)[0])
    return with_run_limits(place_new(plan, options, config), options, config)


def with_new_reader(plan: Plan, name: str, options: RunOptions, config: Config) -> Plan:
    """Gives it to a plan whose models and judges have their addresses already. An empty name is no reader."""
    if not name:
        return replace(plan, reader=None)
    (reader,) = judge_specs([name], options, config, 1)
    akin = tuple(spec for spec in (*plan.models, *plan.judges) if spec.provider == reader.provider)
    placed = place_new(
        Plan(akin, (), reader=reader), RunOptions(reader_url=options.reader_url), config
    ).reader
    assert placed
    check_ready(placed)
    return replace(plan, reader=placed)


def ready_plan(
    options: RunOptions, config: Config, check: Callable[[ModelSpec], None], *, with_judges: bool
) -> Plan:
    plan = new_plan(options, config, with_judges=with_judges, with_reader=True)
    precision = given(["precision"], config.run, options).get("precision")
    if precision and plan.shard:
        raise InputError("--precision needs the whole sample in one run, so with --shard it can only be 0.")
    plan = replace(plan, precision=None if plan.shard else precision)
    if given(["until_decided", "margin", "baseline"], config.run, options):
        from fire_tui.runner.race import with_race

        plan = with_race(plan, options, config)
    for _, spec in plan.callees:
        check(spec)
    return plan


def _needs_judge(suites: Iterable[Callable[[], Iterable[Item]]], plan: Plan) -> bool:
    scoring = Scoring(plan)
    return any(item.prefers_judge or scoring.needs_judge(item) for items in suites for item in items())


def with_judges_prompt(plan: Plan, context: SuiteContext) -> Plan:
    prompts = dict(context.templates)
    if not plan.judges:
        return replace(plan, prompts=prompts)
    from fire_tui.scorers.judged.rubric import FIRE_RM, is_fire_rm

    if any(map(is_fire_rm, plan.judges)):
        prompts[FIRE_RM] = fire_rm_prompt(context)
        if missing := [name for name in FIRE_RM_SYSTEM if name not in prompts]:
            prompts |= dict.fromkeys(missing, fire_rm_system_prompt(context))
    return replace(plan, prompts=prompts)


def scorable(items: Iterable[Item], suite: str, path: Path, plan: Plan) -> Iterator[Item]:
    scoring, unchecked = Scoring(plan), [] if plan.scored_from else list(plan.models)
    for item in items:
        while unchecked and (item.tools or item.world or plan.tool_sources):
            check_takes_tools(unchecked.pop())
        if scoring.needs_judge(item) and not plan.judges:
            raise InputError(
                f"{suite} needs a judge: item {item.id} of {path} cannot be scored by rule. "
                f"{JUDGE_NEEDED_FOR.get(suite, '')}"
                "Add --judge MODEL."
            )
        # A publisher's odd gold must not bar the whole suite: that one item is left unjudged.
        if not item.prefers_judge and (problem := gold_problem(item)):
            raise InputError(f"{path}: item {item.id} cannot be scored: {problem}.")
        yield item
