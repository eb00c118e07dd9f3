"""How a model samples and reasons: its maker's advice, and each provider's switch for reasoning."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec import Struct

from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec, Reasoning, Sampling
from fire_tui.providers import local
from fire_tui.providers.hosts import Host, find_host, merged, read_table

ROOM_TO_REASON = 32768
# A base model does not reason at length, and may not know when to stop.
BASE_MODEL_LIMIT = 2048
# The fields of a request that reasoning.toml sets, those that limit its reply, and those that ask nothing.
_SWITCH_FIELDS = (
    *("reasoning_effort", "reasoning", "thinking", "output_config", "thinkingConfig"),
    *("enable_thinking", "thinking_budget", "chat_template_kwargs", "reasoningConfig"),
)
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens")
_NO_SETTING = ("model", "stream", "stream_options", "store", "anthropic_version")


class _Advice(Struct, frozen=True, forbid_unknown_fields=True):
    models: str = ""  # a pattern, searched for in the name in lower case
    providers: tuple[str, ...] = ()  # empty is any
    without_reasoning: bool = False  # only where reasoning is turned off
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    presence_penalty: float | None = None
    max_tokens: int = ROOM_TO_REASON


# The FIRE paper's rule for models whose makers give no advice.
_PAPER = _Advice(temperature=0.6, top_p=0.8)
# Anthropic's API takes no sampling values, whatever the model is called.
_NO_SAMPLING = {"anthropic": _Advice(max_tokens=32000)}


def has_advice(model: str) -> bool:
    return bool(_advice_on(model))


def default_sampling(provider: str, model: str, reasoning: Reasoning | None) -> Sampling:
    """`reasoning` is the user's choice: it is carried over, and is not among the `defaults`."""
    host = find_host(provider) or Host()
    fitting = (
        advice
        for advice in _advice_on(model)
        if provider in (advice.providers or [provider])
        and (reasoning == "off" or not advice.without_reasoning)
    )
    advice = next(fitting, _NO_SAMPLING.get(provider, _PAPER))
    limit = local.MAX_TOKENS if provider == "local" and not model else _limit(host, advice)
    extra: dict[str, float] = {"top_k": advice.top_k} if advice.top_k and host.takes_top_k else {}
    if advice.presence_penalty and not (host.dialect or host.families) and host.apis[0] != "responses":
        extra["presence_penalty"] = advice.presence_penalty
    values = {"temperature": advice.temperature, "top_p": advice.top_p, "max_tokens": limit, **extra}
    defaults = tuple(name for name, value in values.items() if value is not None)
    return Sampling(
        temperature=advice.temperature,
        top_p=advice.top_p,
        max_tokens=limit,
        reasoning=reasoning,
        extra=extra,
        defaults=defaults,
    )


def _limit(host: Host, advice: _Advice) -> int | None:
    if host.apis[0] == "completions":
        return BASE_MODEL_LIMIT
    # Room that is asked for and never used would cut the requests a minute many times over.
    return None if host.charges_limit else advice.max_tokens


def _advice_on(model: str) -> list[_Advice]:
    return [advice for advice in _table() if re.search(advice.models, model.lower())]


@cache
def _table() -> list[_Advice]:
    return read_table("advice.toml", dict[str, list[_Advice]])["advice"]


def switch_for(spec: ModelSpec, host: Host) -> dict[str, Any]:
    """Fields for the request. Raises rather than run under a setting that would have no effect."""
    level = spec.sampling.reasoning
    if level is None:
        return {}
    if spec.sampling.switch is not None:
        return spec.sampling.switch
    if host.api_of(spec) == "completions":
        raise InputError(f"{spec.name} uses plain completions, which have no switch for reasoning.")
    entry = _switch_entry(spec, host)
    if entry.get("unknown"):
        raise InputError(
            f"No switch for reasoning is known for {spec.name}. Leave out --reasoning, "
            "and put the model's own fields in its extra_body."
        )
    if level != "off":
        return merged(entry.get("on", {}), entry.get(level, {}))
    if entry.get("always"):
        raise InputError(f"{spec.name} always reasons, so reasoning cannot be turned off.")
    return dict(entry["off"])


def _switch_entry(spec: ModelSpec, host: Host) -> dict[str, Any]:
    *special, usual = _switches()[host.family(spec).switch if host.families else host.switch]
    return usual | next((entry for entry in special if re.search(entry["models"], spec.model.lower())), {})


@cache
def _switches() -> dict[str, list[dict[str, Any]]]:
    return read_table("reasoning.toml", dict[str, list[dict[str, Any]]])


def settings_in(body: Mapping[str, Any], spec: ModelSpec, host: Host) -> dict[str, Any]:
    """The sampling that a request's body holds, by `Sampling`'s fields. `reasoning` is the switch."""
    fields = dict(body)
    for table in ("generationConfig", "inferenceConfig", "additionalModelRequestFields"):
        fields |= fields.pop(table, {})
    match fields.get("reasoning"):
        case {"effort": effort} if host.api_of(spec) == "responses":
            fields["reasoning_effort"] = effort
            del fields["reasoning"]
    switch = {name: fields.pop(name) for name in _SWITCH_FIELDS if name in fields}
    limits = [fields.pop(name) for name in _LIMIT_FIELDS if name in fields]
    return {
        "temperature": fields.pop("temperature", None),
        "top_p": fields.pop("top_p", fields.pop("topP", None)),
        "max_tokens": limits,
        "reasoning": switch,
        "extra": {name: value for name, value in fields.items() if name not in _NO_SETTING},
    }


def settings_in_effect(body: Mapping[str, Any], spec: ModelSpec, host: Host) -> dict[str, Any]:
    """As `settings_in`, with a level of reasoning that the model lacks as the one that it acts on."""
    settings = settings_in(body, spec, host)
    effort = str(settings["reasoning"].get("reasoning_effort", "unset"))
    settings["reasoning"]["reasoning_effort"] = (
        _switch_entry(spec, host).get("acts_as", {}).get(effort, effort)
    )
    return settings
