"""Models' names and servers' addresses, from the forms in which people type them."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from pkgutil import resolve_name
from urllib.parse import SplitResult, urlsplit

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.files import typed_path
from fire_tui.core.plan import HTTP, LOCAL, PYTHON
from fire_tui.providers.hosts import Host, find_host, hosts
from fire_tui.providers.prices import provider_of


def host_of(provider: str) -> Host:
    if host := find_host(provider):
        return host
    raise InputError(f"Unknown provider {provider!r}.{did_you_mean(provider, hosts())} {_providers()}")


def split_name(name: str, aliases: Collection[str] = ()) -> tuple[str, str]:
    """The provider, and the model as the provider knows it. `aliases` serve the message only."""
    typed, _, model = name.partition("/")
    provider = typed.lower()
    host = find_host(provider)
    if provider in (LOCAL, HTTP) or (host and model):
        return provider, model
    meant = _with_provider(name)
    hint = (f" Did you mean {meant}?" if meant else "") or did_you_mean(name, aliases)
    if "://" in name:
        hint = " A server's address goes in --url, as in -m vllm/NAME --url ADDRESS."
    elif "," in name:
        hint = " For several models, repeat the option, as in -m A -m B."
    hint = hint or ("" if host else did_you_mean(provider, hosts()))
    named = f" The aliases are {', '.join(aliases)}." if aliases else ""
    raise InputError(
        f"Unknown model {name!r}.{hint} Name it as provider/name, such as vllm/Qwen/Qwen3-32B, "
        f"or as local.{named} {_providers()}"
    )


def _with_provider(name: str) -> str:
    """The whole name, where the provider was left out or joined otherwise, and can be told."""
    if ".py:" in name or name.endswith(".py"):
        return f"{PYTHON}/{name}" + ":FUNCTION" * name.endswith(".py")
    if name.lower().endswith(".gguf"):
        return f"{LOCAL}/{name}"
    provider, _, model = name.partition(":")
    if model and provider.lower() in hosts():
        return full_name(provider.lower(), model)
    return full_name(maker, name) if (maker := provider_of(name)) else ""


def full_name(provider: str, model: str) -> str:
    return f"{provider}/{model}" if model else provider


def anchored(name: str, folder: Path) -> str:
    """The name, with the path of a local model's weights, or of a function's file, read from `folder`."""
    provider, _, path = name.partition("/")
    if (provider.lower() == LOCAL and path) or (provider.lower() == PYTHON and ".py:" in path):
        return f"{provider.lower()}/{typed_path(path, folder).absolute()}"
    return name


def _providers() -> str:
    return f"The providers are {', '.join(sorted(hosts()))}."


_API_PATHS = ("/chat/completions", "/completions", "/responses", "/messages", "/models")


def base_url(typed: str, host: Host) -> str:
    """A server's address, with or without its scheme, version or API path, as a base URL."""
    text = typed.strip()
    if "$" in text:
        raise InputError("An address is stored with the run, so write it out, with no $VARIABLE.")
    if "://" not in text:
        text = f"{'http' if host.self_hosted or text.startswith(('localhost', '127.')) else 'https'}://{text}"
    try:
        parts = urlsplit(text)
        # These messages leave the address out, since it may hold a secret.
        if parts.username or parts.password or (parts.query and not host.whole_url):
            raise InputError("An address is stored with the run, so it may hold no password and no ?query.")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in text:
            raise ValueError
    except ValueError:
        raise InputError("That is not a server's address. Give one like http://localhost:8000/v1.") from None
    if host.whole_url:
        return _whole_url(parts)
    path = parts.path.rstrip("/")
    usual_path = path or urlsplit(host.url).path
    path = next((path.removesuffix(end) for end in _API_PATHS if path.endswith(end)), usual_path)
    return f"{parts.scheme}://{parts.netloc}{path}"


def _whole_url(parts: SplitResult) -> str:
    from fire_tui.runner.config_checks import refuse_secret_in_query

    if "{" in parts.netloc:
        raise InputError("A placeholder may stand in an address's path or query, but not in its host.")
    refuse_secret_in_query(parts.query)
    return parts._replace(fragment="").geturl()


def base_urls(typed: Sequence[str], host: Host) -> tuple[str, ...]:
    return tuple(dict.fromkeys(base_url(url, host) for url in typed))


def usual_urls(host: Host) -> tuple[str, ...]:
    if typed := os.environ.get(host.url_env):
        return (base_url(typed, host),)
    url = resolve_name(host.find_url)() if host.find_url else host.url
    return (url,) if url else ()
