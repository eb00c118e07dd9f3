"""Credentials that expire. Each cloud's own library finds and renews them, in a thread."""

import asyncio
import logging
import os
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from concurrent.futures import Future
from importlib.util import find_spec
from math import inf
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from fire_tui.core.errors import InputError, RejectedError, UnreachableError, install_command
from fire_tui.core.plan import ModelSpec
from fire_tui.core.text import one_line

# A credential is renewed this long before its end, while requests go on with it; or at half its life.
_AHEAD_SECONDS = 240.0
# With less than this left, a request waits for the next one.
_LAST_SECONDS = 10.0
_SECONDS_BETWEEN_TRIES = 5.0
_SECONDS_TO_SIGN_IN = 90.0
# How often botocore is asked again. It keeps its own time, and renews ten minutes ahead or more.
_AWS_SECONDS = 300.0
_AWS_REGION = re.compile(r"\.([a-z]{2,4}(?:-[a-z]+)+-\d+)\.")


class Grant(NamedTuple):
    value: Any
    secrets: tuple[str, ...]
    seconds: float  # that it lasts


def require_library(module: str, extra: str, spec: ModelSpec) -> None:
    try:
        found = find_spec(module)
    except ModuleNotFoundError:
        found = None
    if not found:
        raise InputError(f"{spec.name} needs the {extra} extra: {install_command(extra)}")


class SignIn(ABC):
    what: str  # for messages
    library: tuple[str, str]  # a module, and the extra that has it

    def __init__(self, spec: ModelSpec) -> None:
        require_library(*self.library, spec)
        self._spec = spec
        self._grant: Grant | None = None
        self._renew_at = self._ends_at = 0.0
        self._fetching: Future[Grant] | None = None
        self._source: Any = None  # the library's object, which has a cache of its own

    @staticmethod
    def is_set_up() -> bool:
        return True

    async def grant(self) -> Grant:
        """Raises `RejectedError`, or `UnreachableError` where a later try may succeed."""
        if self._fetching and self._fetching.done():
            self._fetching = None
        now = time.time()
        if now >= self._renew_at and not self._fetching:
            self._fetching = Future()
            self._fetching.set_running_or_notify_cancel()  # so that no waiter can cancel it
            # Not a pool's thread, for which the interpreter would wait as it exits.
            threading.Thread(target=self._renew, args=[self._fetching], daemon=True).start()
        if self._grant and now < self._ends_at:
            return self._grant
        assert self._fetching
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._fetching), _SECONDS_TO_SIGN_IN)
        except TimeoutError:
            raise UnreachableError(f"signing in with {self.what} does not finish") from None

    def refused(self, grant: Grant) -> None:
        """The server takes it for expired, whatever the clock and the library's cache say."""
        if grant is self._grant:
            self._grant = self._source = None
            self._renew_at = 0.0

    def _renew(self, result: Future[Grant]) -> None:
        try:
            source = self._source = self._source or self._find()
            grant = self._fetch(source)
        except Exception as error:
            self._renew_at = min(time.time() + _SECONDS_BETWEEN_TRIES, self._ends_at if self._grant else 0)
            kind = UnreachableError if self._may_pass(error) else RejectedError
            result.set_exception(kind(f"signing in with {self.what} failed: {one_line(str(error), 240)}"))
            return
        ends, life = time.time() + grant.seconds, max(grant.seconds, 0)
        self._grant, self._ends_at = grant, ends - min(_LAST_SECONDS, life / 4)
        self._renew_at = ends - min(_AHEAD_SECONDS, life / 2)
        result.set_result(grant)

    def headers(
        self, grant: Grant, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> Mapping[str, str]:
        return {**grant.value, **headers}

    @abstractmethod
    def _find(self) -> Any: ...

    @abstractmethod
    def _fetch(self, source: Any) -> Grant: ...

    @abstractmethod
    def _may_pass(self, error: Exception) -> bool:
        """Whether it is a fault of the network or of the token's server."""


def aws_region() -> str:
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not region and find_spec("botocore"):
        from botocore.exceptions import BotoCoreError
        from botocore.session import Session

        try:
            region = Session().get_config_variable("region")
        except BotoCoreError as error:
            raise InputError(f"Your AWS settings cannot be read: {error}") from None
    return (region or "").strip()


class AwsSignIn(SignIn):
    what = "your AWS credentials"
    library = ("botocore", "bedrock")

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._regions: dict[str, str] = {}
        for host in {urlsplit(url).netloc for url in spec.urls}:
            self._regions[host] = found[1] if (found := _AWS_REGION.search(host)) else aws_region()
            if not self._regions[host]:
                raise InputError(f"{spec.name} needs AWS_REGION, since its address names no region.")

    def _find(self) -> Any:
        import botocore.auth  # noqa: F401 (slow to import, and needed on the loop)
        from botocore.session import Session

        if credentials := Session().get_credentials():
            return credentials
        raise LookupError("none were found. Set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK, or sign in to AWS")

    def _fetch(self, source: Any) -> Grant:
        frozen = source.get_frozen_credentials()
        return Grant(frozen, (frozen.secret_key, frozen.token or ""), _AWS_SECONDS)

    def _may_pass(self, error: Exception) -> bool:
        from botocore import exceptions

        if isinstance(error, exceptions.ClientError):
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            return bool(status == 429 or status >= 500)
        return isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)

    def headers(
        self, grant: Grant, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> Mapping[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        host = urlsplit(url).netloc
        service = "bedrock-mantle" if "bedrock-mantle" in host else "bedrock"
        region = self._regions.get(host) or next(iter(self._regions.values()))
        request = AWSRequest(method, url, dict(headers), body)
        SigV4Auth(grant.value, service, region).add_auth(request)
        return dict(request.headers)


class GoogleSignIn(SignIn):
    what = "your Google credentials"
    library = ("google.auth", "vertex")

    def _find(self) -> Any:
        import google.auth

        _keep_quiet("google")
        return google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])[0]

    def _fetch(self, source: Any) -> Grant:
        from datetime import UTC

        from google.auth.transport.requests import Request

        source.refresh(Request())
        headers = {"Authorization": f"Bearer {source.token}"}
        if source.quota_project_id:
            headers["x-goog-user-project"] = source.quota_project_id
        ends = source.expiry.replace(tzinfo=UTC).timestamp() if source.expiry else inf
        return Grant(headers, (source.token,), ends - time.time())

    def _may_pass(self, error: Exception) -> bool:
        from google.auth.exceptions import TransportError

        return isinstance(error, TransportError) or bool(getattr(error, "retryable", False))


class AzureSignIn(SignIn):
    what = "your Azure credentials"
    library = ("azure.identity", "azure")

    @staticmethod
    def is_set_up() -> bool:
        """Azure takes keys too, and one that is merely forgotten must not start a search for an identity."""
        return bool(os.environ.get("AZURE_TOKEN_CREDENTIALS") or os.environ.get("AZURE_CLIENT_ID"))

    def _find(self) -> Any:
        from azure.identity import DefaultAzureCredential

        _keep_quiet("azure")
        return DefaultAzureCredential()

    def _fetch(self, source: Any) -> Grant:
        suffix = next((end for end in ("us", "cn") if f".azure.{end}" in self._spec.urls[0]), "com")
        token = source.get_token(f"https://cognitiveservices.azure.{suffix}/.default")
        return Grant(
            {"Authorization": f"Bearer {token.token}"}, (token.token,), token.expires_on - time.time()
        )

    def _may_pass(self, error: Exception) -> bool:
        """The library wraps every cause in one error. One that has a code from Entra ID is its refusal."""
        return self._ends_at > 0 and "AADSTS" not in str(error)


def _keep_quiet(library: str) -> None:
    """Its warnings would be written over the dashboard, and repeat the error that follows."""
    if not (logger := logging.getLogger(library)).handlers:
        logger.addHandler(logging.NullHandler())
