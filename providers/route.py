"""Where requests go and how they carry the key, which is kept out of all that is stored or shown."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec
from fire_tui.core.text import one_line
from fire_tui.providers.hosts import Host, merged_headers

if TYPE_CHECKING:
    from fire_tui.providers.clouds.sign_in import SignIn
    from fire_tui.providers.failures import Complaint

# Shorter keys are placeholders such as EMPTY, which a reply may hold as an ordinary word.
_REAL_KEY_LENGTH = 12
_LONGEST_NAME = 500


def read_secret(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{variable} holds a character that cannot be part of a key. Paste it again.")
    return value


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets: list[str] = []
        self.add(secrets)

    def add(self, more: Iterable[str]) -> None:
        secrets = self._secrets = [*self._secrets, *filter(None, more)]
        self._real = [secret for secret in secrets if len(secret) >= _REAL_KEY_LENGTH]
        self._pattern = "|".join(pattern for secret in secrets for pattern in _echoes(secret))
        self._real_pattern = "|".join(pattern for secret in self._real for pattern in _echoes(secret))
        self._last_name = ("", "")

    def name(self, text: str) -> str:
        """A server's name for something, fit to store and to show."""
        if text != self._last_name[0]:
            hidden = re.sub(self._real_pattern, "[key]", text) if self._real else text
            self._last_name = text, one_line(hidden, _LONGEST_NAME)
        return self._last_name[1]

    def error(self, text: str) -> str:
        return re.sub(self._pattern, "[key]", text) if self._pattern else text

    def reply(self, text: str) -> str:
        for secret in self._real:
            text = text.replace(secret, "[key]")
        return text


def _echoes(secret: str) -> list[str]:
    """Patterns for the key as servers repeat it: plain, escaped, or cut short."""
    escaped = json.dumps(secret)[1:-1]
    forms = dict.fromkeys((secret, escaped, escaped.replace("/", r"\/"), quote(secret, safe="")))
    if len(secret) < _REAL_KEY_LENGTH:
        return [rf"(?<![\w-]){re.escape(form)}(?![\w-])" for form in forms]
    return [*map(re.escape, forms), re.escape(secret[:_REAL_KEY_LENGTH]) + r"[\w*.-]*"]


_VARIABLE = re.compile(r"\$\{(\w+)\}")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def sign_in_of(spec: ModelSpec, host: Host) -> "type[SignIn] | None":
    """How it gets credentials, where the user has given it no key in any way."""
    if not host.sign_in or spec.key_env != host.key_env:
        return None
    has_header = any(name.lower() in ("authorization", "api-key") for name in spec.headers)
    if has_header or any(os.environ.get(name, "").strip() for name in (host.key_env, host.token_env)):
        return None
    kind: type[SignIn] = resolve_name(host.sign_in)
    return kind if kind.is_set_up() else None


class Credentials:
    """Raises `InputError` for what is missing."""

    def __init__(self, spec: ModelSpec, host: Host) -> None:
        self._spec = spec
        self.secrets: list[str] = []
        self.key = self.token = ""
        self.headers = {name: self._header(name, value) for name, value in spec.headers.items()}
        headers_hold_secrets = bool(self.secrets)
        self.sign_in: SignIn | None = None
        if kind := sign_in_of(spec, host):
            self.sign_in = kind(spec)
            return
        if spec.key_env == host.key_env:
            self.key = self._read(host.key_env) or self._read(host.other_key_env)
            self.token = self._read(host.token_env)
        elif spec.key_env:
            self.key = self.required(spec.key_env, "its key")
        # A gateway at another address may need no key.
        at_provider = not host.self_hosted and (not host.url or host.url in spec.urls)
        if at_provider and host.key_env and not (self.key or self.token or headers_hold_secrets):
            other = ", or AZURE_TOKEN_CREDENTIALS to sign in" if spec.provider == "azure" else ""
            raise InputError(f"{spec.name} needs a key. Set {spec.key_env or host.key_env}{other}.")

    def _header(self, name: str, template: str) -> str:
        if not _HEADER_NAME.fullmatch(name) or not template.isprintable():
            raise InputError(
                f"The header {name!r} of {self._spec.name} holds a character that no header can."
            )
        return _VARIABLE.sub(lambda found: self.required(found[1], f"its header {name}"), template)

    def required(self, variable: str, purpose: str) -> str:
        if value := self._read(variable):
            return value
        raise InputError(f"{self._spec.name} reads {purpose} from {variable}, which is not set.")

    def _read(self, variable: str) -> str:
        if value := read_secret(variable) if variable else "":
            self.secrets.append(value)
        return value


class HiddenCredentials(Credentials):
    """For showing a request: each secret is its variable's name, and none need be set."""

    def _read(self, variable: str) -> str:
        is_used = variable and (variable in os.environ or variable == self._spec.key_env)
        return f"${{{variable}}}" if is_used else ""

    def required(self, variable: str, purpose: str) -> str:
        return f"${{{variable}}}"


class WireRequest(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: Any  # a JSON value; None for no body


class Route:
    """OpenAI's way. A subclass may raise `InputError` as it is made, for a setting that is missing."""

    # Added to an address that ends in no version, as the maker's own client does.
    version_path = ""

    def __init__(self, spec: ModelSpec, host: Host, url: str, credentials: Credentials) -> None:
        self.spec = spec
        self.host = host
        self.url = url
        self.credentials = credentials
        self.base = url if re.search(r"/v\d\w*$", url) else url + self.version_path

    def address(self, path: str) -> str:
        return f"{self.base}/{path}"

    def beside_api(self, path: str) -> str:
        """Self-hosted servers keep their other pages outside /v1."""
        return f"{self.base.removesuffix('/v1')}/{path}"

    def headers(self) -> dict[str, str]:
        secret = self.credentials.key or self.credentials.token
        return {"Authorization": f"Bearer {secret}"} if secret else {}

    def complaint(self, read: "Complaint", headers: Mapping[str, str]) -> "Complaint":
        """An error as it was read from the body, with what else this host says of it."""
        return read

    def all_headers(self, users: Mapping[str, str]) -> dict[str, str]:
        return merged_headers({"Content-Type": "application/json", **self.headers()}, users)
