"""From a model's settings to a provider for each of its addresses."""

import json
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

from fire_tui.core import jsonio
from fire_tui.core.errors import InputError
from fire_tui.core.plan import HTTP, PYTHON, ModelSpec
from fire_tui.core.protocols import Provider
from fire_tui.core.types import Request
from fire_tui.providers.hosts import Host, find_host, hosts, merged
from fire_tui.providers.route import Credentials, HiddenCredentials, Route, WireRequest
from fire_tui.providers.sampling import switch_for

if TYPE_CHECKING:
    from fire_tui.providers.dialect import Dialect

# By name, so that a run loads only the one that it speaks.
_DIALECTS = {
    "chat": "fire_tui.providers.dialects.openai_chat:OpenAIChat",
    "responses": "fire_tui.providers.dialects.openai_responses:OpenAIResponses",
    "completions": "fire_tui.providers.dialects.openai_chat:Completions",
}


def check_ready(spec: ModelSpec) -> None:
    """Raises for what is missing on this machine or cannot be asked, before a run is made."""
    host = _host(spec)
    if spec.provider == PYTHON:
        from fire_tui.providers.applications.functions import check_file

        check_file(spec)
        return
    if spec.provider == "local":
        from fire_tui.providers.local.server import check_servable

        check_servable(spec.model)
    elif not spec.urls:
        variable = f"Set {host.url_needs or host.url_env}, or give" if host.url_env else "Give"
        raise InputError(f"{spec.name} needs an address. {variable} one with --url or in fire.toml.")
    if spec.provider == HTTP:
        from fire_tui.providers.applications.http import Requests

        Requests(spec, spec.urls[0])
        return
    switch_for(spec, host)
    if spec.provider in hosts():
        _dialect_name(spec, host)
    else:
        _dialect(spec, host)
    _routes(spec, host)


def check_takes_tools(spec: ModelSpec) -> None:
    if not spec.is_application and not (dialect := _dialect(spec, _host(spec))).takes_tools:
        raise InputError(dialect.why_no_tools)


def connect(spec: ModelSpec, *, always_limited: bool = False) -> list[Provider]:
    """Call it on the running loop. With `always_limited`, no request goes out without a token limit."""
    if spec.provider == PYTHON:
        from fire_tui.providers.applications.python import PythonApplication

        return [PythonApplication(spec)]
    if spec.provider == HTTP:
        from fire_tui.providers.applications.http import HttpApplication

        return [HttpApplication(spec, url) for url in spec.urls]
    from fire_tui.providers.http import HttpProvider

    host = _host(spec)
    dialect = _dialect(spec, host)
    return [HttpProvider(dialect, route, always_limited) for route in _routes(spec, host)]


def first_request(spec: ModelSpec) -> dict[str, Any]:
    """Its body less the prompt, before any default gives way to the server."""
    host = _host(spec)
    dialect = _dialect(spec, host)
    return merged(dialect.settings(spec.sampling, switch_for(spec, host)), spec.sampling.extra)


def shown_request(spec: ModelSpec, request: Request) -> WireRequest:
    """What would be sent first, with each secret as `${NAME}`. Nothing is contacted, imported or started.

    For a function, the method is `call`, and the body holds its arguments.
    """
    if spec.provider == PYTHON:
        from fire_tui.providers.applications.python import arguments_for

        return WireRequest("call", spec.model, {}, arguments_for(request))
    url = spec.urls[0] if spec.urls else "http://127.0.0.1/v1" if spec.embedded else "https://…"
    if spec.provider == HTTP:
        from fire_tui.providers.applications.http import Requests

        return Requests(spec, url, HiddenCredentials).wire(request)
    from fire_tui.providers.request import RequestBuilder

    host = _host(spec)
    dialect, credentials = _dialect(spec, host), HiddenCredentials(spec, host)
    route, builder = _route(spec, host)(spec, host, url, credentials), RequestBuilder(dialect, False)
    prompt = jsonio.encode(dialect.body(request))
    body = json.loads(builder.body(prompt, builder.limit_for(len(prompt))))
    signed = {"Authorization": f"(from {credentials.sign_in.what})"} if credentials.sign_in else {}
    headers = route.all_headers(credentials.headers) | signed
    return WireRequest("POST", route.address(dialect.path), headers, body)


def _host(spec: ModelSpec) -> Host:
    if host := find_host(spec.provider):
        return host
    raise InputError(f"{spec.name} needs the provider {spec.provider}. Install the package that adds it.")


def _dialect_name(spec: ModelSpec, host: Host) -> str:
    api = host.api_of(spec)
    if api not in host.apis:
        raise InputError(f"{spec.name} cannot use the API {api!r}, only {', '.join(host.apis)}.")
    if host.families:
        return host.family(spec).dialect
    return host.dialect if host.dialect and api == host.apis[0] else _DIALECTS[api]


def _dialect(spec: ModelSpec, host: Host) -> "Dialect":
    from fire_tui.providers.dialect import Dialect

    name = _dialect_name(spec, host)
    kind = _class(spec, name, Dialect)
    lacking = sorted(kind.__abstractmethods__)
    if not lacking and hasattr(dialect := kind(spec, host), "path"):
        return cast(Dialect, dialect)
    raise InputError(
        f"The provider {spec.provider} cannot be used: {name} does not define {', '.join(lacking) or 'path'}."
    )


def _class(spec: ModelSpec, name: str, base: type) -> Any:
    """It may be another package's, and any failure is then that package's."""
    try:
        kind = resolve_name(name)
    except Exception as error:
        raise InputError(f"The provider {spec.provider} cannot load {name}: {error}") from error
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise InputError(f"The provider {spec.provider} cannot be used: {name} is no {base.__name__}.")
    return kind


def _routes(spec: ModelSpec, host: Host) -> list[Route]:
    credentials = Credentials(spec, host)
    return [_route(spec, host)(spec, host, url, credentials) for url in spec.urls]


def _route(spec: ModelSpec, host: Host) -> type[Route]:
    return cast(type[Route], _class(spec, host.route, Route)) if host.route else Route
