"""What is known about each provider, from hosts.toml or another package."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomli
from msgspec import Struct

from fire_tui.core import plugins
from fire_tui.core.plan import ModelSpec

Shape = TypeVar("Shape")


def read_table(name: str, shape: type[Shape]) -> Shape:
    return msgspec.convert(tomli.loads(Path(__file__).with_name(name).read_text(encoding="utf-8")), shape)


def merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for name, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(result.get(name), dict)
        result[name] = merged(result[name], value) if both_tables else value
    return result


def merged_headers(base: Mapping[str, str], over: Mapping[str, str]) -> dict[str, str]:
    """A header's name is the same in any case."""
    return dict({name.lower(): (name, value) for name, value in (*base.items(), *over.items())}.values())


class Family(Struct, frozen=True, forbid_unknown_fields=True):
    """The models of a cloud that are asked in one way."""

    api: str
    dialect: str
    switch: str
    models: str = ""  # a pattern, searched for in the name in lower case


class Host(Struct, frozen=True, forbid_unknown_fields=True):
    url: str = ""
    url_env: str = ""  # the variable in which the maker's own tools look for another address
    # A function, as `module:name`, that makes the address from a region, and the variables that it needs.
    find_url: str = ""
    url_needs: str = ""
    key_env: str = ""
    other_key_env: str = ""  # read where `key_env` is unset
    token_env: str = ""  # holds a bearer token that can stand in for a key
    sign_in: str = ""  # the class that gets credentials where there is neither
    # Needs no key, lists exactly the models that it serves, and may answer to any other name too.
    self_hosted: bool = False
    # What `ModelSpec.api` may be. The first is the usual one.
    apis: tuple[str, ...] = ("chat",)
    # Classes, as `module:name`, where its chat API or its addresses are not like OpenAI's.
    dialect: str = ""
    route: str = ""
    batches: str = ""  # the class, likewise, that speaks its batch API, if it has one
    whole_url: bool = False  # its address is where requests go, and not a base for paths
    probe: str = "models"  # a path that checks the key for free, if it has one
    limit_field: str = "max_tokens"
    # The requested limit counts against the token quota, and no limit means the model's own.
    charges_limit: bool = False
    switch: str = "effort"  # how reasoning is turned on and off: a table of reasoning.toml
    price_list: str = ""  # its name in genai-prices
    dear_on_weekdays: bool = False  # its dearer hours, which that list gives for every day
    states_cost: bool = False  # every reply says what it cost, so 0 means free
    takes_top_k: bool = False
    cuts_prompts: bool = False  # shortens a prompt that is too long, and does not say so
    # Where the model decides the dialect and the switch. The first that fits is taken.
    families: tuple[Family, ...] = ()

    def api_of(self, spec: ModelSpec) -> str:
        return spec.api or self.apis[0]

    def family(self, spec: ModelSpec) -> Family:
        """Where `api` is given, its last family also takes a name that tells nothing."""
        offered = [each for each in self.families if spec.api in ("", each.api)] or self.families
        return next((each for each in offered if re.search(each.models, spec.model.lower())), offered[-1])


@cache
def hosts() -> dict[str, Host]:
    """The built-in ones."""
    return read_table("hosts.toml", dict[str, Host])


@cache
def find_host(name: str) -> Host | None:
    if name in hosts() or name not in plugins.installed("provider"):
        return hosts().get(name)
    return plugins.load("provider", name, _as_host)


def _as_host(loaded: object) -> Host:
    if not isinstance(loaded, Host):
        raise TypeError("it must be a Host")
    return loaded
