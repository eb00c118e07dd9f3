"""From a model's name, fire.toml and the options to its settings: sampling, limits and price."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, product
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.core.plan import PYTHON, ModelSpec, Plan, Reasoning, Sampling
from fire_tui.core.text import as_text, lazy_pattern
from fire_tui.providers import local
from fire_tui.providers.connect import first_request
from fire_tui.providers.hosts import merged_headers
from fire_tui.providers.prices import list_price
from fire_tui.providers.sampling import (
    BASE_MODEL_LIMIT,
    default_sampling,
    has_advice,
    settings_in,
    settings_in_effect,
)
from fire_tui.runner.config import Config, Table
from fire_tui.runner.names import anchored, full_name, host_of, split_name, usual_urls
from fire_tui.runner.options import (
    OF_MODEL,
    OF_PLAN,
    SAMPLING,
    RunOptions,
    given,
    shown,
)

# FIRE's own settings call it irm-32b.
_FIRE_RM_NAME = lazy_pattern(r"fire[-_ ]?rm|(?<![a-z])irm(?![a-z])", re.IGNORECASE)
_FIRE_RM_SAMPLING = Sampling(
    temperature=0.0,
    top_p=0.7,
    max_tokens=2048,
    extra={"repetition_penalty": 1.05},
    defaults=("repetition_penalty",),
)
# The deadline also covers the wait for the one slot, behind a prompt that can take 30 minutes.
_EMBEDDED_LIMITS: dict[str, Any] = {"concurrency": local.SLOTS, "timeout": 4 * 3600.0}
# An application is seldom built for the load that a model's server takes.
_APPLICATION_CONCURRENCY = 16
# How fast, with which key and at what price. These alone can change when a run is resumed.
_LIMITS = [name for name, option in OF_MODEL.items() if not option.asks]
_ASKING = {name: option for name, option in (SAMPLING | OF_MODEL).items() if option.asks}


def model_specs(names: Sequence[str], options: RunOptions, config: Config) -> tuple[ModelSpec, ...]:
    specs = tuple(
        _completed(variant, asked, options, config, None)
        for spec in _named(names, config)
        for variant, asked in _variants(
            spec, asked_in_file(spec, config, judge=False) | given(_ASKING, options)
        )
    )
    _refuse_namesakes(specs)
    if all(spec.is_application for spec in specs) and (sampling := given(SAMPLING, options)):
        flag = SAMPLING[next(iter(sampling))].flag
        raise InputError(f"{flag} would have no effect, since an application has its own sampling.")
    for one, other in combinations(specs, 2):
        _refuse_if_asked_alike(one, other)
    return specs


def _variants(spec: ModelSpec, asked: dict[str, Any]) -> Iterator[tuple[ModelSpec, dict[str, Any]]]:
    """One for each system prompt and level of reasoning, where there are several."""
    varied = {name: values for name, values in asked.items() if isinstance(values, tuple)}
    if spec.is_application:
        varied.pop("reasoning", None)
    for name, values in varied.items():
        if len(set(values)) < len(values):
            raise InputError(f"{spec.name} is given the same {name} twice. To ask again, use --repeats.")
    prompts = list(filter(None, varied.get("system", ())))
    for values in product(*varied.values()):
        own = dict(zip(varied, values, strict=True))
        marks = [own["reasoning"]] if "reasoning" in own else []
        if "system" in own:
            marks.append(f"sys{prompts.index(own['system']) + 1}" if own["system"] else "nosys")
        yield replace(spec, name="+".join([spec.name, *marks])), asked | own


def _refuse_if_asked_alike(one: ModelSpec, other: ModelSpec) -> None:
    """Else the run would pay twice for one thing, and chance would pass for the effect of a setting."""
    if len({(spec.provider, spec.model, spec.api, spec.system) for spec in (one, other)}) > 1:
        return
    values = {name: [getattr(spec.sampling, name) for spec in (one, other)] for name in SAMPLING}
    if not (unlike := [name for name, (a, b) in values.items() if a != b]):
        return
    a, b = (settings_in_effect(first_request(spec), spec, host_of(spec.provider)) for spec in (one, other))
    if a == b:
        said = "; ".join(f"{SAMPLING[name].key} {' and '.join(map(shown, values[name]))}" for name in unlike)
        raise InputError(
            f"{one.name} and {other.name} would be asked alike, although their settings differ ({said}): "
            f"for {full_name(one.provider, one.model)} they come to the same. "
            "Choose settings that it tells apart, or leave one of the two out."
        )


def with_switch_as_sent(spec: ModelSpec, sent: object) -> ModelSpec:
    """A run goes on with the level of reasoning that it began with, though a later version sends another."""
    if spec.sampling.reasoning is None or not isinstance(sent, dict):
        return spec
    host = host_of(spec.provider)
    switch = settings_in(sent, spec, host)["reasoning"]
    with suppress(InputError):
        if switch == settings_in(first_request(spec), spec, host)["reasoning"]:
            return spec
    return replace(spec, sampling=replace(spec.sampling, switch=switch))


def judge_specs(
    names: Sequence[str], options: RunOptions, config: Config, repeats: int
) -> tuple[ModelSpec, ...]:
    asked = [(spec, asked_in_file(spec, config, judge=True)) for spec in _named(names, config)]
    for spec, own in asked:
        if isinstance(own.get("reasoning"), tuple):
            raise InputError(f"{spec.name} has several levels of reasoning, and a judge or reader needs one.")
    return tuple(_completed(spec, own, options, config, repeats) for spec, own in asked)


def _completed(
    spec: ModelSpec, asked: dict[str, Any], options: RunOptions, config: Config, judge_repeats: int | None
) -> ModelSpec:
    judge = judge_repeats is not None
    spec = replace(spec, **{name: asked.pop(name) for name in OF_MODEL if name in asked})
    if spec.is_application:
        return with_limits(spec, options, config, judge=judge)
    usual = _advised(spec, asked.get("reasoning"))
    if judge and spec.fire_rm is None and _FIRE_RM_NAME.search(spec.model):
        spec = replace(spec, fire_rm=True)
    if judge and spec.fire_rm:
        usual = _FIRE_RM_SAMPLING
    # One grade should be the likeliest one; repeats are of use only if they can differ.
    elif judge_repeats == 1 and not has_advice(spec.model) and usual.temperature is not None:
        defaults = tuple(name for name in usual.defaults if name != "top_p")
        usual = replace(usual, temperature=0.0, top_p=None, defaults=defaults)
    extra = asked.pop("extra")
    defaults = tuple(name for name in usual.defaults if name not in asked and name not in extra)
    spec = replace(spec, sampling=replace(usual, **asked, extra=usual.extra | extra, defaults=defaults))
    spec = with_limits(spec, options, config, judge=judge)
    return replace(spec, price=spec.price or list_price(spec))


def _advised(spec: ModelSpec, reasoning: Reasoning | None) -> Sampling:
    usual = default_sampling(spec.provider, spec.model, reasoning)
    if spec.api == "completions":
        defaults = tuple(dict.fromkeys((*usual.defaults, "max_tokens")))
        limit = min(usual.max_tokens or BASE_MODEL_LIMIT, BASE_MODEL_LIMIT)
        return replace(usual, max_tokens=limit, defaults=defaults)
    return usual


def asked_in_file(spec: ModelSpec, config: Config, *, judge: bool) -> dict[str, Any]:
    """What the file says of how to ask it, by field. A judge takes nothing of this from [run]."""
    shared, own = config.tables(spec.name, spec.provider)
    names = [name for name, option in _ASKING.items() if option.for_judges or not judge]
    names = [name for name in names if not (spec.is_application and name in SAMPLING)]
    extra = (shared.extra_body or {}) | (own.extra_body or {})
    return given(names, None if judge else config.run, shared, own) | {"extra": extra}


def with_limits(spec: ModelSpec, options: RunOptions, config: Config, *, judge: bool) -> ModelSpec:
    """The spec with all that says how fast, where and at what price, but for --url."""

    def for_role(source: Table | RunOptions) -> dict[str, Any]:
        values = given(_LIMITS, source) | ({"concurrency": source.judge_concurrency} if judge else {})
        return {name: value for name, value in values.items() if value is not None}

    shared, own = config.tables(spec.name, spec.provider)
    # What [run] says of servers in general would only queue requests at the embedded one.
    changes = {
        name: value
        for name, value in for_role(config.run).items()
        if not (spec.embedded and name in _EMBEDDED_LIMITS)
    }
    changes |= given(_LIMITS, shared, own) | for_role(options)
    if urls := own.url or shared.url:
        # A stored run's key and headers were meant for its old address, so they do not come along.
        changes = {"urls": urls, "key_env": host_of(spec.provider).key_env, "headers": {}} | changes
    if headers := merged_headers(shared.headers or {}, own.headers or {}):
        changes["headers"] = headers
    return replace(spec, **changes)


def with_run_limits(plan: Plan, options: RunOptions, config: Config) -> Plan:
    """The plan with the options of the whole run that leave its questions alone, such as the budget."""
    limits = (name for name, option in OF_PLAN.items() if not option.asks)
    plan = replace(plan, **given(limits, config.run, options))
    if count_failed := options.count_failed or config.run.count_failed:
        plan = replace(plan, count_failed_as_zero=count_failed == "zero")
    for _, spec in plan.callees if plan.budget else ():
        if spec.price is None:
            raise InputError(
                f"{'--budget' if options.budget else 'The budget'} needs the price of {spec.name}, which is "
                f'unknown. In fire.toml, under [models."{spec.name}"], write '
                "price = { input = …, output = … } in dollars for a million tokens."
            )
    return plan


def _named(names: Sequence[str], config: Config) -> Sequence[ModelSpec]:
    return _refuse_namesakes([named_spec(name, config) for name in names])


def _refuse_namesakes(specs: Sequence[ModelSpec]) -> Sequence[ModelSpec]:
    for index, spec in enumerate(specs):
        if any(other.name == spec.name for other in specs[:index]):
            raise InputError(f"{spec.name} is named twice. To ask each question again, use --repeats.")
    return specs


def named_spec(typed: str, config: Config) -> ModelSpec:
    """What the name alone says of it."""
    typed = typed.strip()
    alias = config.alias(as_text(typed))
    provider, model = split_name(
        config.models[alias].model if alias else anchored(typed, Path()), config.models
    )
    host = host_of(provider)
    spec = ModelSpec(
        alias or as_text(full_name(provider, model)), provider, as_text(model), usual_urls(host), host.key_env
    )
    if spec.embedded:  # Its model is a path, which is shown as it was typed.
        return replace(
            spec, name=alias or (as_text(typed) if model else spec.name), model=model, **_EMBEDDED_LIMITS
        )
    if provider == PYTHON:
        from fire_tui.providers.applications.functions import locate

        function, address = locate(model)
        name = alias or as_text(typed if ":" in function else full_name(provider, function))
        spec = replace(spec, name=name, model=as_text(function), urls=(address,))
    return replace(spec, concurrency=_APPLICATION_CONCURRENCY) if spec.is_application else spec
