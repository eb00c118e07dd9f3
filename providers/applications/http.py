"""`model = "http"`: any JSON API, as a provider."""

import asyncio
import codecs
from collections.abc import AsyncIterator, Mapping

import aiohttp
from msgspec.structs import replace
from yarl import URL

from fire_tui.core import jsonio
from fire_tui.core.errors import CallError, RejectedError, SettingsError, UnreachableError
from fire_tui.core.plan import ModelSpec
from fire_tui.core.protocols import Attempt, ServerInfo
from fire_tui.core.types import Reply, Request, ToolCall
from fire_tui.net.session import open_session, proxy_for
from fire_tui.providers.applications.response import Paths, ResponseReader
from fire_tui.providers.applications.template import Template, filled, filled_address, variables_in
from fire_tui.providers.connection import ERROR_BYTES, network_failure
from fire_tui.providers.failures import Failure, read_complaint
from fire_tui.providers.hosts import Host
from fire_tui.providers.receive import MOST_REPLY_BYTES, MOST_STREAM_BYTES, read_start, too_large
from fire_tui.providers.route import Credentials, Redactor, Route, WireRequest

_CONNECT_SECONDS = 10
# Sources and token counts may still follow.
_SECONDS_AFTER_END = 3.0


class Requests:
    """Raises `InputError` for what is wrong or missing in the settings."""

    def __init__(self, spec: ModelSpec, url: str, credentials: type[Credentials] = Credentials) -> None:
        self._spec, self._url = spec, url
        self.template = Template(spec)
        self.template.check()
        self.paths = Paths(spec)
        self.credentials = credentials(spec, Host())
        self._route = Route(spec, Host(), url, self.credentials)
        self._secrets = {
            name: self.credentials.required(name, "a part of its request")
            for name in sorted(variables_in(spec.request, spec.headers))
        }

    def wire(self, request: Request) -> WireRequest:
        spec, values = self._spec, self.template.values(request)
        headers = self._route.all_headers(filled(spec.headers, values, self._secrets))
        address = filled_address(self._url, values)
        if not spec.request:
            headers.pop("Content-Type", None)
            return WireRequest("GET", address, headers, None)
        return WireRequest("POST", address, headers, filled(spec.request, values, self._secrets))


class HttpApplication:
    """No redirect is followed: it would carry the key to an address that the user never named."""

    sent: Mapping[str, object] = {}

    def __init__(self, spec: ModelSpec, url: str) -> None:
        self.url = url
        self._spec = spec
        self._requests = Requests(spec, url)
        self._redactor = Redactor(self._requests.credentials.secrets)
        self._origin = URL(url).origin()
        self._session = open_session(url)
        self._has_answered = self._streams_say_their_end = False

    async def describe(self) -> ServerInfo:
        """Any request might cost money or act on something, so this only sees whether anything listens."""
        origin = self._origin
        if not proxy_for(origin):
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    _, writer = await asyncio.open_connection(origin.host, origin.port)
            except OSError as error:
                cause = "it does not answer" if isinstance(error, TimeoutError) else type(error).__name__
                raise UnreachableError(f"cannot connect to {origin.host}:{origin.port} ({cause})") from None
            writer.close()
        return ServerInfo()

    async def load(self) -> None:
        return None

    def most_output_tokens(self, request: Request) -> None:
        return None

    async def complete(self, request: Request, attempt: Attempt) -> Reply:
        roles = {message.role for message in request.messages}
        # Items are checked before the run. A judge's prompt and the run's own tools are first seen here.
        if lack := self._requests.template.lacks(
            system="system" in roles, history=False, turns=False, tools=bool(request.tools)
        ):
            raise SettingsError(lack)
        try:
            reply = await self._send(request, attempt)
        except aiohttp.ClientError as error:
            if isinstance(error, aiohttp.ClientConnectorError):
                attempt.waste = None
            raise network_failure(error, self._redactor) from None
        except CallError as error:
            error.args = (self._redactor.error(str(error)),)
            raise
        attempt.waste, self._has_answered = None, True
        return self._redacted(reply)

    async def close(self) -> None:
        await self._session.close()

    async def _send(self, request: Request, attempt: Attempt) -> Reply:
        wire = self._requests.wire(request)
        # An application that has a price may charge for a request that gives no reply.
        attempt.waste = Reply("") if self._spec.price else None
        async with self._session.request(
            wire.method,
            self._origin.join(URL(wire.url, encoded=True).relative()),
            data=None if wire.body is None else jsonio.encode(wire.body),
            headers=wire.headers,
            allow_redirects=False,
        ) as response:
            if not 200 <= response.status < 300:
                attempt.waste = attempt.waste if response.status >= 500 else None
                raise self._error(response, await read_start(response, ERROR_BYTES))
            attempt.accepted()
            reader = ResponseReader(self._requests.paths, response.content_type, attempt.text)
            await _read_to_end(response, reader, attempt)
        reply = reader.finish(request, must_end=self._streams_say_their_end)
        if len(reply.text) > MOST_REPLY_BYTES:
            raise too_large()
        self._streams_say_their_end |= reader.has_ended
        return reply

    def _error(self, response: aiohttp.ClientResponse, body: bytes) -> CallError | RejectedError:
        """Only the status counts: in a bank's API, "insufficient balance" is not about our account."""
        complaint = read_complaint(response.status, body[:ERROR_BYTES])
        complaint = replace(complaint, codes=frozenset(), words="", parameter="")
        failure = Failure(self._spec, complaint, response.headers, self.url)
        if response.status == 404 and self._has_answered:
            failure.meaning = "give_up"
        return failure.as_error(self._redactor.error(complaint.message))

    def _redacted(self, reply: Reply) -> Reply:
        hide = self._redactor.reply
        calls = (ToolCall(hide(call.name), hide(call.arguments), hide(call.id)) for call in reply.tool_calls)
        sources = tuple(map(hide, reply.sources))
        return replace(reply, text=hide(reply.text), sources=sources, tool_calls=tuple(calls))


async def _read_to_end(response: aiohttp.ClientResponse, reader: ResponseReader, attempt: Attempt) -> None:
    """A stream that has said that it is whole is kept, even if the server then drops it or holds it open."""
    size = since_event = 0
    try:
        async with asyncio.timeout(None) as deadline:
            async for chunk in _as_utf8(response):
                reader.feed(chunk)
                size += len(chunk)
                since_event = len(chunk) + (since_event if reader.events == attempt.events else 0)
                attempt.events = reader.events
                if since_event > MOST_REPLY_BYTES or size > MOST_STREAM_BYTES:
                    raise too_large()
                if reader.has_ended and deadline.when() is None:
                    deadline.reschedule(asyncio.get_running_loop().time() + _SECONDS_AFTER_END)
    except (aiohttp.ClientError, TimeoutError):
        if not reader.has_ended:
            raise


async def _as_utf8(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """Chinese services often answer in GBK. Other charsets are mostly a framework's default, and untrue."""
    is_gbk = (response.charset or "").lower().startswith("gb")
    decode = codecs.getincrementaldecoder("gb18030")("replace").decode if is_gbk else None
    async for chunk in response.content.iter_any():
        yield decode(chunk).encode() if decode else chunk
