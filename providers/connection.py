"""The way to one server: its session, its credentials as they expire, and its errors free of secrets."""

import errno
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, Any

import aiohttp
from yarl import URL

from fire_tui.core.errors import CallError, RejectedError, TransientError, UnreachableError
from fire_tui.core.types import Message
from fire_tui.net.session import open_session
from fire_tui.providers.failures import Failure, read_complaint
from fire_tui.providers.route import Redactor, Route

if TYPE_CHECKING:
    from fire_tui.providers.clouds.sign_in import Grant

ERROR_BYTES = 1 << 16


class Connection:
    """No redirect is followed: it would carry the key to an address that the user never named."""

    def __init__(self, route: Route) -> None:
        self.route = route
        self._spec = route.spec
        self.redactor = Redactor(route.credentials.secrets)
        self.sign_in = route.credentials.sign_in
        self._known_secrets: tuple[str, ...] = ()
        self._session = open_session(route.url, direct=self._spec.provider == "local")
        # Not the session's own headers, which aiohttp also sends to a proxy.
        self._headers = route.all_headers(route.credentials.headers)

    async def close(self) -> None:
        await self._session.close()

    def stop_reusing(self) -> None:
        """Each request gets a connection of its own from now on."""
        self._headers = {**self._headers, "Connection": "close"}

    def post(
        self, url: URL, body: bytes, grant: "Grant | None"
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        headers = self._signed(grant, "POST", url, body)
        return self._session.post(url, data=body, headers=headers, allow_redirects=False)

    @asynccontextmanager
    async def open(
        self, method: str, url: URL, data: Any, headers: Mapping[str, str], timeout: aiohttp.ClientTimeout
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Any other request under the same key."""
        headers = {**self._signed(await self.grant(), method, url, b""), **headers}
        async with self._session.request(
            method, url, data=data, headers=headers, allow_redirects=False, timeout=timeout
        ) as response:
            yield response

    async def grant(self) -> "Grant | None":
        grant = await self.sign_in.grant() if self.sign_in else None
        if grant and grant.secrets != self._known_secrets:
            self._known_secrets = grant.secrets
            self.redactor.add(grant.secrets)
        return grant

    def _signed(self, grant: "Grant | None", method: str, url: URL, body: bytes) -> Mapping[str, str]:
        if not (grant and self.sign_in):
            return self._headers
        return self.sign_in.headers(grant, method, str(url), self._headers, body)

    def failure_of(
        self, response: aiohttp.ClientResponse, body: bytes, prompt: Sequence[Message] = ()
    ) -> Failure:
        return self.failure(response.status, body, response.headers, response.url, prompt)

    def failure(
        self, status: int, body: bytes, headers: Mapping[str, str], url: URL, prompt: Sequence[Message] = ()
    ) -> Failure:
        complaint = self.route.complaint(read_complaint(status, body[:ERROR_BYTES], prompt), headers)
        # The embedded server's address is what keeps others out of it.
        address = "the embedded server" if self._spec.embedded else str(url.with_user(None).with_query(None))
        return Failure(self._spec, complaint, headers, self.redactor.name(address))

    def error(self, failure: Failure) -> CallError | RejectedError:
        return failure.as_error(self.redactor.error(failure.complaint.message))

    def network_error(self, error: aiohttp.ClientError | TimeoutError) -> CallError | RejectedError:
        return network_failure(error, self.redactor)


def network_failure(
    error: aiohttp.ClientError | TimeoutError, redactor: Redactor
) -> CallError | RejectedError:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return RejectedError(
            f"its certificate is not trusted ({error.certificate_error}). "
            "For a private authority, set SSL_CERT_FILE to its certificate"
        )
    if isinstance(error, aiohttp.ClientHttpProxyError):
        # The error's own text holds the proxy's address, password included.
        kind = RejectedError if error.status == 407 else UnreachableError
        return kind(f"the proxy answered HTTP {error.status}")
    if isinstance(error, aiohttp.ClientConnectorError):
        known = error.errno in errno.errorcode and not isinstance(error, aiohttp.ClientSSLError)
        cause = os.strerror(error.errno or 0) if known else error.strerror
        proxy = "the proxy " if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
        return UnreachableError(f"cannot connect to {proxy}{error.host}:{error.port} ({cause})")
    if isinstance(error, TimeoutError):
        return UnreachableError("the server does not answer")
    if isinstance(error, aiohttp.ClientResponseError):
        return TransientError(f"the response is not valid HTTP: {redactor.error(error.message)}")
    return TransientError("the connection was lost")
