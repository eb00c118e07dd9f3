"""Goes on with a stored run. Only how fast, where and at what price it is asked can change."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.core.plan import PYTHON, ModelSpec, Plan, base_name
from fire_tui.core.types import Outcome
from fire_tui.runner.addresses import place_resumed
from fire_tui.runner.batches import requests_out, require_batch_api
from fire_tui.runner.config import Config, load_config
from fire_tui.runner.models import (
    asked_in_file,
    with_limits,
    with_run_limits,
    with_switch_as_sent,
)
from fire_tui.runner.names import full_name, host_of
from fire_tui.runner.options import (
    OF_MODEL,
    OPTIONS,
    SAMPLING,
    RunOptions,
    Setting,
    defining_settings,
    given,
)
from fire_tui.runner.start import with_new_reader
from fire_tui.store.folders import as_folder, latest, latest_unfinished
from fire_tui.store.follow import stored_totals
from fire_tui.store.writer import RunWriter


class Resumed(NamedTuple):
    store: RunWriter
    plan: Plan
    retry: bool  # whether failed and unjudged items are tried again
    notes: list[str]


def resume_run(folder: Path | None, options: RunOptions) -> Resumed:
    """With no folder: the latest unfinished run, or the latest of all if the options give it more to do."""
    if bool(options.retry) != bool(options.max_tokens):
        raise InputError("--retry truncated and --max-tokens go together: other replies keep their limit.")
    extends = options.retry or options.reader or options.max_turns or options.precision is not None
    extends = extends or options.until_decided is not None or options.margin is not None
    folder = as_folder(folder) if folder else latest() if extends else latest_unfinished()
    store = RunWriter(folder, without_log=bool(options.without_log))
    try:
        stored = _as_sent(store.plan, store.server_facts())
        if options.reader is None or (store.plan.reader and _is_named(store.plan.reader, options.reader)):
            plan, notes = resumed_plan(stored, options)
        else:
            plan, notes = _with_another_reader(store, stored, options)
        if options.until_decided is not None or options.margin is not None:
            from fire_tui.runner.race import with_resumed_race

            plan = with_resumed_race(plan, options)
        if options.models or options.judges or any(spec.provider == PYTHON for _, spec in plan.callees):
            from fire_tui.runner.applications import with_functions_named

            plan = with_functions_named(store, plan, options)
        if options.cancel_batches:
            if not requests_out(store) and options.batch is None:
                raise InputError(f"{folder} has no batch to cancel.")
            store.cancel_batches = "and stop" if options.batch is None else "and go on"
        require_batch_api(plan)
        if options.retry:
            plan = _retry_truncated(store, plan, options.max_tokens)
        if options.max_turns and options.max_turns != plan.max_turns:
            plan = _with_more_turns(store, plan, options.max_turns)
        if options.reader:
            store.reopen_doubtful()
    except BaseException:
        # A notebook keeps the last traceback, which would keep the run locked.
        store.close()
        raise
    return Resumed(store, plan, options.count_failed != "zero", notes)


def _is_named(spec: ModelSpec, typed: str) -> bool:
    return spec.name.casefold() == typed.casefold()


def _with_another_reader(store: RunWriter, stored: Plan, options: RunOptions) -> tuple[Plan, list[str]]:
    store.require_scores()
    if (reader := store.plan.reader) and any(
        each.role == "reader" and each.replies for each in store.spending()
    ):
        raise InputError(
            f"{reader.name} has reread some of this run's replies, so it stays the reader. "
            "To try another, give it to `fire-tui score`."
        )
    plan, notes = resumed_plan(replace(stored, reader=None), replace(options, reader_url=()))
    # The reader is new to the run, so its alias, address and price are looked up as `run` would.
    plan = with_new_reader(plan, options.reader or "", options, load_config(options.config))
    return with_run_limits(plan, options, Config()), notes


def _as_sent(plan: Plan, facts: dict[str, object]) -> Plan:
    def kept(role: str, specs: tuple[ModelSpec, ...]) -> tuple[ModelSpec, ...]:
        return tuple(with_switch_as_sent(spec, facts.get(f"sent {role} {spec.name}")) for spec in specs)

    models = plan.models if plan.scored_from else kept("model", plan.models)
    return replace(plan, models=models, judges=kept("judge", plan.judges))


def resumed_plan(stored: Plan, options: RunOptions) -> tuple[Plan, list[str]]:
    """The plan to go on with, and a note for the user on each part of --config that it does not take."""
    if stored.scored_from and stored.models:
        judging, notes = resumed_plan(replace(stored, models=()), options)
        return replace(judging, models=stored.models), notes
    config = load_config(options.config) if options.config else Config()
    limited = {
        role: tuple(
            with_limits(replace(spec, same_model=False), options, config, judge=role != "model")
            for spec in specs
        )
        for role, specs in stored.by_role.items()
    }
    plan = replace(stored.with_roles(limited), **given(["tool_timeout"], config.run, options))
    if stored.precision is not None and not stored.scored_from:
        plan = replace(plan, **given(["precision"], config.run, options))
    elif options.precision is not None:
        raise InputError("--precision extends a run that began with it. This one did not.")
    notes = list(_not_taken(plan, config)) if options.config else []
    placed = place_resumed(stored, plan, options, config).by_role
    plan = plan.with_roles(
        {
            role: tuple(map(_vouched_where_it_was, specs, placed[role]))
            for role, specs in stored.by_role.items()
        }
    )
    return with_run_limits(plan, options, config), notes


def _vouched_where_it_was(old: ModelSpec, new: ModelSpec) -> ModelSpec:
    """--same-model spoke of the servers of its day, not of any that come later."""
    return replace(new, same_model=True) if old.same_model and set(new.urls) <= set(old.urls) else new


def _not_taken(plan: Plan, config: Config) -> Iterator[str]:
    kept = defining_settings(plan)
    of_run = (each.key for name, each in OPTIONS.items() if each.asks and name not in SAMPLING | OF_MODEL)
    wanted = {
        key: ", ".join(sorted(value)) if isinstance(value, tuple) else value
        for key, value in given(of_run, config.run).items()
        if value != () and (key != "precision" or (value and plan.precision is None))
    }
    if fixed := [key for key, value in wanted.items() if kept.get(Setting(key)) != value]:
        yield f"The run keeps the {', '.join(fixed)} that it began with, whatever {config.path} says."
    for role, specs in plan.by_role.items():
        for spec in specs:
            own = {each.name: value for each, value in kept.items() if each[1:] == (role, spec.name)}
            yield from _not_taken_for(spec, own, config, role != "model")


def _not_taken_for(spec: ModelSpec, kept: dict[str, object], config: Config, judge: bool) -> Iterator[str]:
    shared, own = config.tables(spec.name, spec.provider)
    model = full_name(spec.provider, spec.model)
    if own.model not in (None, model) and spec.provider != PYTHON:
        raise InputError(
            f"{config.path}: models.{spec.name}.model is {own.model}, but this run asks {model}. "
            "Put it back, or start a new run."
        )
    if (
        not own.model
        and model not in (spec.name, base_name(spec.name))
        and not (spec.embedded or spec.provider == PYTHON)
    ):
        # The provider's table may name another address or key than the alias had.
        if shared.url or shared.key_env or shared.headers:
            raise InputError(f"{config.path} has no [models.{spec.name}] to say where that model is. Add it.")
        yield f"{config.path} has no [models.{spec.name}]."
    asked = asked_in_file(spec, config, judge=judge)
    extra = asked.pop("extra")
    # Only a note, since an option may have overridden the file when the run began.
    fixed = _differing(asked, kept | {"api": host_of(spec.provider).api_of(spec)})
    fixed += [f"extra_body.{name}" for name in _differing(extra, spec.sampling.extra)]
    if fixed:
        yield f"{spec.name} keeps the {', '.join(fixed)} that it began with, whatever {config.path} says."
        yield "To use the new settings, start a new run."


def _differing(wanted: dict[str, Any], kept: dict[str, Any]) -> list[str]:
    allowed = {name: value if isinstance(value, tuple) else (value,) for name, value in wanted.items()}
    return [
        name
        for name in wanted
        if kept.get(name) not in (None if each == "" else each for each in allowed[name])
    ]


def _retry_truncated(store: RunWriter, plan: Plan, max_tokens: int) -> Plan:
    """Reopens them, and returns the plan that records it."""
    if plan.scored_from:
        raise InputError(f"This run only scores the replies of {plan.scored_from}. Retry them there.")
    totals = stored_totals(store, plan)

    def truncated(model: str | None = None, suite: str | None = None) -> int:
        return totals.overall(model, suite).outcomes.get(Outcome.TRUNCATED, 0)

    def noted(suite: str) -> tuple[str, ...]:
        note = (
            f"Truncated replies ({truncated(suite=suite):,}) were asked again with --max-tokens {max_tokens}."
        )
        return (note,) if truncated(suite=suite) else ()

    plan = replace(
        plan,
        models=tuple(_with_limit(spec, max_tokens) if truncated(spec.name) else spec for spec in plan.models),
        suites=tuple(replace(suite, notes=suite.notes + noted(suite.name)) for suite in plan.suites),
    )
    store.reopen_truncated(plan)
    return plan


def _with_more_turns(store: RunWriter, plan: Plan, most: int) -> Plan:
    """Episodes that reached the old bound go on from where they stood."""
    if plan.scored_from or not plan.has_episodes:
        raise InputError("--max-turns lets a run's episodes go on, and this run asks none.")
    if most < (was := max(plan.most_replies(stored.item) for stored in store.items(store.keys))):
        raise InputError(f"--max-turns can only be raised, and this run allows {was}.")
    plan = replace(plan, max_turns=most)
    store.reopen_truncated(plan, ask_again=False)
    return plan


def _with_limit(spec: ModelSpec, max_tokens: int) -> ModelSpec:
    sampling = spec.sampling
    if "max_tokens" not in sampling.defaults and max_tokens <= (sampling.max_tokens or 0):
        raise InputError(f"{spec.name} already had {sampling.max_tokens} tokens. Give a higher --max-tokens.")
    defaults = tuple(name for name in sampling.defaults if name != "max_tokens")
    return replace(spec, sampling=replace(sampling, max_tokens=max_tokens, defaults=defaults))
