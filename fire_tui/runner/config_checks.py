"""What a well-typed table of fire.toml can still get wrong. It may hold no key: runs store its settings."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time
from math import isfinite
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.plan import HTTP, LOCAL, PYTHON
from fire_tui.core.text import lazy_pattern
from fire_tui.runner.names import base_urls, host_of
from fire_tui.runner.options import OF_MODEL, SAMPLING

Entries = TypeVar("Entries", bound=dict[str, Any])

_HEADER_NAME = lazy_pattern(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
# In extra_body these would silently beat the options, or change the question itself.
_HAVE_OWN_KEYS = ("model", "stream", *(name for name, each in SAMPLING.items() if each.kind in (int, float)))
_PROMPT_FIELDS = ("messages", "prompt", "input", "contents")
_OF_HTTP = [name for name, each in OF_MODEL.items() if each.help.startswith('For model = "http"')]
_OF_SERVERS = ("url", "key_env", "headers")


@contextmanager
def located(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def checked(table: Entries, provider: str, where: str) -> Entries:
    """The table with its address, key variable and API in their plain forms."""
    host = host_of(provider)
    _refuse_without_effect(table, provider, where)
    if "url" in table:
        if provider == LOCAL:
            raise InputError(f"{where}.url cannot be set for local. Name a server's model as vllm/NAME.")
        with located(f"{where}.url"):
            table["url"] = base_urls(table["url"], host)
    if "key_env" in table:
        table["key_env"] = variable_name(table["key_env"], f"{where}.key_env")
    if "api" in table:
        table["api"] = table["api"].lower()
        if table["api"] not in host.apis:
            hint = did_you_mean(table["api"], host.apis)
            raise InputError(f"{where}.api must be one that {provider} has: {', '.join(host.apis)}.{hint}")
    for name, value in table.get("headers", {}).items():
        _check_header(name, value, f"{where}.headers")
    for name in table.get("extra_body", {}):
        if name in _HAVE_OWN_KEYS:
            raise InputError(f"{where}.extra_body.{name} is a setting of its own. Move it out of extra_body.")
        if name in _PROMPT_FIELDS:
            raise InputError(f"{where}.extra_body.{name} would replace the question. See --prompts.")
    _check_body("", table.get("extra_body", {}), f"{where}.extra_body")
    _check_body("", table.get("request", {}), f"{where}.request", is_template=True)
    return table


def _refuse_without_effect(table: dict[str, Any], provider: str, where: str) -> None:
    for key in table:
        if key in _OF_HTTP and provider != HTTP:
            raise InputError(f'{where}.{key} is only for model = "http".')
        of_sampling = key == "api" or any(key == each.key for each in SAMPLING.values())
        if provider == HTTP and of_sampling:
            raise InputError(f"{where}.{key} is not sent to an application. Put what it takes in request.")
        if provider == PYTHON and (of_sampling or key in _OF_SERVERS):
            raise InputError(f"{where}.{key} means nothing to a Python function.")


def _check_header(name: str, value: str, where: str) -> None:
    if not _HEADER_NAME.fullmatch(name):
        raise InputError(f'{where} has a name that HTTP does not allow. Write each as X-Team = "risk".')
    refuse_secret(name, value, f"{where}.{name}", header=True)
    if not value.isprintable():
        raise InputError(f"{where}.{name} must be one line of text.")


def _check_body(name: str, value: object, where: str, *, is_template: bool = False) -> None:
    if isinstance(value, dict):
        for key, inner in value.items():
            _check_body(key, inner, f"{where}.{key}", is_template=is_template)
    elif isinstance(value, list):
        for inner in value:
            _check_body(name, inner, where, is_template=is_template)
    elif isinstance(value, str) and is_template:
        literal = _SLOT.sub("", value)
        refuse_secret(name if literal == value else "", literal, where, header=False)
    elif isinstance(value, str):
        refuse_secret(name, value, where, header=False)
    elif isinstance(value, date | time) or (isinstance(value, float) and not isfinite(value)):
        raise InputError(f"{where} has no form in JSON. Put it in quotes.")


_REFERENCE = lazy_pattern(r"\$\{\w+\}")
_SLOT = lazy_pattern(r"\$?\{\w+\}")
_STORED = "holds what looks like a key, and settings are stored with the run."
# Names are matched without their case and punctuation.
_SECRET_FIELD = lazy_pattern(
    r"^(key|token|auth)$|(api|access|app|private|subscription)key$|(api|access|auth|bearer|session)token$"
    r"|secret|passw|authorization|credential"
)
_SECRET_HEADER = lazy_pattern(rf"{_SECRET_FIELD.pattern}|(key|token|auth|cookie|signature|jwt)$")
_SECRET_VALUE = lazy_pattern(r"^(?i:bearer) +\S+$|\b(sk-|AIza|eyJ)[\w.-]{16,}")
# A long word with a digit, or in both cases, is more likely a key than a variable's name.
_RANDOM_WORD = lazy_pattern(r"(?=[^\W_]*(\d|[a-z][A-Z]))[^\W_]{16,}")


def refuse_key_setting(key: str, where: str) -> None:
    if _SECRET_FIELD.search(_letters(key)):
        raise InputError(
            f"{where} cannot be set here, since settings are stored with the run. "
            'Put the key in an environment variable, and name that: key_env = "MY_API_KEY".'
        )


def variable_name(typed: str, where: str) -> str:
    name = typed.removeprefix("$").strip("{}")
    if name and name not in os.environ and (not name.isidentifier() or _RANDOM_WORD.search(name)):
        raise InputError(f'{where} {_STORED} Give the name of the variable that holds it, as "MY_API_KEY".')
    return name


def refuse_secret(name: str, value: str, where: str, *, header: bool) -> None:
    literal = _REFERENCE.sub("", value)
    if literal != value and not header:
        raise InputError(f"{where} would be sent as it is written: variables are read only in headers.")
    named = (_SECRET_HEADER if header else _SECRET_FIELD).search(_letters(name))
    if _SECRET_VALUE.search(literal) or (
        named and value and (literal == value or _RANDOM_WORD.search(literal))
    ):
        fix = 'write "${NAME}" for it' if header else "send it through key_env or a header"
        raise InputError(f"{where} {_STORED} Put it in an environment variable, and {fix}.")


def refuse_secret_in_query(query: str) -> None:
    for name, value in parse_qsl(query):
        if _RANDOM_WORD.search(value) or (_SECRET_FIELD.search(_letters(name)) and not _SLOT.search(value)):
            raise InputError(f"The address's {name} {_STORED} Send it through key_env or a header.")


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
