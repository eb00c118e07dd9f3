"""Whether an earlier run's model is this one, under the same settings. Where that is in doubt, it is not."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.options import declared
from fire_tui.core.plan import LOCAL, PYTHON, ModelSpec, Sampling
from fire_tui.core.text import one_line
from fire_tui.providers.hosts import Host, find_host
from fire_tui.providers.sampling import settings_in_effect
from fire_tui.store.reusable import ModelAsAsked, Source

_SAMPLING, _OF_MODEL = declared(Sampling), declared(ModelSpec)
_IF_SAME = "if the model is the same, start again with --same-model"
# All that llama.cpp tells, and as true of any fine-tune of the same model.
_SIZE = re.compile(r"\d+ parameters in \w+ bytes")
# These ask for more to be shown or kept, and change nothing in what the model writes.
_NO_EFFECT = ("summary", "display", "include")


def difference(source: Source, now: ModelAsAsked, *, has_replied: bool = False) -> str:
    """The first that rules the source's replies out, in words. Empty where there is none.

    Until the model `has_replied`, those of our defaults that gave way before are taken to do so again.
    """
    was = source.was
    assert was
    if (was.spec.provider, was.spec.model) != (now.spec.provider, now.spec.model):
        return f"{was.spec.name} was {was.spec.provider}/{was.spec.model} there"
    differences = (
        *_in_settings(was.spec, now.spec),
        *_in_identity(was, now, source.vouched),
        *_as_sent(source, was, now, has_replied),
    )
    return next(iter(differences), "")


def _in_settings(was: ModelSpec, now: ModelSpec) -> Iterator[str]:
    was, now = (replace(spec, api=_host(spec).api_of(spec)) for spec in (was, now))
    changes = [
        changed(option.key, getattr(before, name), getattr(after, name))
        for before, after, options in ((was.sampling, now.sampling, _SAMPLING), (was, now, _OF_MODEL))
        for name, option in options.items()
        # As JSON, in which `was` has been stored.
        if option.asks and _plain(getattr(before, name)) != _plain(getattr(after, name))
    ]
    if changes:
        yield "; ".join(changes)


def _plain(value: object) -> object:
    return json.loads(jsonio.encode(value))


def changed(name: str, was: object, now: object) -> str:
    """Only a number or a word is quoted: a prompt or a table may be long, and not for a report to publish."""
    if isinstance(was, dict) and isinstance(now, dict):
        keys = sorted(key for key in was.keys() | now.keys() if was.get(key) != now.get(key))
        return f"{name} differs in {', '.join(keys)}"
    values = ["not set" if value in (None, "") else str(value) for value in (was, now)]
    if name != "system" and all(re.fullmatch(r"not set|[\w.-]{1,24}", value) for value in values):
        return f"{name} was {values[0]} and is {values[1]}"
    return f"{name} differs"


def _in_identity(was: ModelAsAsked, now: ModelAsAsked, vouched: bool) -> Iterator[str]:
    is_where_it_was = now.spec.provider in (LOCAL, PYTHON) or _addresses(was) & _addresses(now)
    if now.spec.is_application:
        if not is_where_it_was:
            yield "its address differs"
        elif not vouched:
            yield f"an application's code and data can change unseen; {_IF_SAME}"
    if vouched:
        return
    if was.spec.same_model:
        yield f"it ran with --same-model, and so does not record which model replied; {_IF_SAME}"
    if now.weights is not None and (was.weights or "") != now.weights:
        weights = (one_line(each or "unknown") for each in (was.weights, now.weights))
        yield "the weights were {} and are {}; {}".format(*weights, _IF_SAME)
    if not was.weights or _SIZE.fullmatch(was.weights):
        if not is_where_it_was:
            yield f"its address differs, and nothing else tells which model it is; {_IF_SAME}"
        if _headers(was.spec) != _headers(now.spec):
            yield f"its headers differ, and a gateway may choose the model by them; {_IF_SAME}"


def _addresses(asked: ModelAsAsked) -> set[str]:
    """A run's addresses all serve one model, so it is enough that two runs share one."""
    return {url.rstrip("/") for url in asked.urls}


def _headers(spec: ModelSpec) -> dict[str, str]:
    return {name.lower(): value for name, value in spec.headers.items()}


def _as_sent(source: Source, was: ModelAsAsked, now: ModelAsAsked, has_replied: bool) -> Iterator[str]:
    if was.sent is None or now.sent is None or now.spec.is_application:
        return
    before, after = (settings_in_effect(sent, now.spec, _host(now.spec)) for sent in (was.sent, now.sent))
    old_limit, limit = (max(each.pop("max_tokens"), default=None) for each in (before, after))
    may_give_way = () if has_replied else now.spec.sampling.defaults
    old, new = dict(_fields(before)), dict(_fields(after))
    for path in sorted(old.keys() | new.keys()):
        name = "reasoning" if path[0] == "reasoning" else path[-1]
        if old.get(path) != new.get(path) and not (path not in old and name in may_give_way):
            yield f"as sent, {changed(name, old.get(path), new.get(path))}"
    # Our own limit follows the server's context and --budget. It is a setting only if a reply reached it.
    is_reached = source.was_cut or (limit is not None and source.longest_reply >= limit)
    will_be_halved = "max_tokens" in may_give_way and old_limit and limit and not limit % old_limit
    if now.weights is not None and old_limit != limit and is_reached and not will_be_halved:
        yield f"as sent, {changed('max_tokens', old_limit, limit)}, and some replies were that long"


def _fields(table: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _fields(value, (*path, name))
        elif value is not None and name not in _NO_EFFECT:
            yield (*path, name), _plain(value)


def _host(spec: ModelSpec) -> Host:
    return find_host(spec.provider) or Host()
