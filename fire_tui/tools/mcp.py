"""Tools from an MCP server, through the official SDK. It has a thread and a loop of its own."""

import asyncio
import codecs
import logging
import os
import shlex
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from encodings import utf_8
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import urlsplit

from fire_tui.core.errors import InputError, ToolError, ToolServerError, install_command
from fire_tui.core.text import one_line
from fire_tui.core.types import Tool
from fire_tui.providers.applications.caller import hide_secrets
from fire_tui.tools.calling import Arguments, ExternalTool

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import Client
    from mcp.types import CallToolResult

TOKEN_VARIABLE = "MCP_TOKEN"
_SECONDS_TO_START = 120
_MOST_TOOLS = 512
# The SDK would refuse an event of over 1 MB, and read any other message until the memory is full.
_MOST_BYTES = 64 << 20
_TOO_LARGE = f"a message passed the limit of {_MOST_BYTES >> 20} MB"
_BOUNDED_UTF8 = "fire_tui_bounded_lines"
# JSON-RPC's codes. The last three are about the message and not the tool.
_INVALID_PARAMS, _OF_THE_PROTOCOL = -32602, (-32700, -32600, -32601)
# With these, a request was turned away before any tool saw it.
_TURNED_AWAY = (401, 403, 404, 407, 429)
# The HTTP errors that the call at hand has met. The SDK passes them on as it does a tool's own error.
_STATUSES: ContextVar[list[int]] = ContextVar("statuses")


def label_of(server: str) -> str:
    """What a run stores of it. The rest of a command or an address may hold a secret."""
    if _is_url(server):
        parts = urlsplit(server)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
    program, *rest = _words(server)
    return " ".join(Path(word).name for word in (program, *filter(os.path.isfile, rest[:1])))


@contextmanager
def tools_of(server: str) -> Iterator[list[ExternalTool]]:
    """Starts a command, or connects to an address, for as long as the tools are needed."""
    try:
        import mcp  # noqa: F401
        from anyio.from_thread import start_blocking_portal
    except ImportError:
        raise InputError(f"--mcp needs the MCP SDK. Run: {install_command('mcp')}") from None
    # It would print tracebacks over the dashboard. Its errors reach us as exceptions too.
    for name in ("mcp", "client"):
        logging.getLogger(name).addHandler(logging.NullHandler())
        logging.getLogger(name).propagate = False
    label = label_of(server)
    with TemporaryFile("w+", errors="replace") as log, start_blocking_portal() as portal:
        connection, statuses = ExitStack(), list[int]()
        try:
            try:
                client, listed = connection.enter_context(
                    portal.wrap_async_context_manager(_connected(server, log, statuses))
                )
            except Exception as error:
                cause = _cause(error, server, log, statuses)
                raise InputError(f"The MCP server {label} cannot be used: {cause}") from None
            if not listed:
                raise InputError(f"The MCP server {label} has no tools.")
            yield [_tool(each, client, portal, server, log) for each in listed]
        finally:
            with suppress(Exception):  # A server that has died was reported when it was called.
                connection.close()
            portal.call(portal.stop, True)


@asynccontextmanager
async def _connected(server: str, log: IO[str], statuses: list[int]) -> Any:
    import anyio
    from mcp import Client

    _STATUSES.set(statuses)
    with anyio.fail_after(_SECONDS_TO_START) as starting:
        async with Client(_transport(server, log), validate_tool_results=False) as client:
            page = await client.list_tools()
            listed = list(page.tools)
            while page.next_cursor and page.tools and len(listed) <= _MOST_TOOLS:
                page = await client.list_tools(cursor=page.next_cursor)
                listed += page.tools
            if len(listed) > _MOST_TOOLS:
                raise ValueError(f"it has more than {_MOST_TOOLS} tools")
            starting.deadline = float("inf")
            yield client, listed


@asynccontextmanager
async def _transport(server: str, log: Any) -> Any:
    if not _is_url(server):
        from mcp.client.stdio import StdioServerParameters, stdio_client

        program, *arguments = _words(server)
        # As a shell would start it, since it is the user's own command.
        command = StdioServerParameters(
            command=program, args=arguments, env=dict(os.environ), encoding=_BOUNDED_UTF8
        )
        async with stdio_client(command, log) as streams:
            yield streams
        return
    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    limits, timeout = httpx2.Limits(max_connections=None), httpx2.Timeout(None, connect=30)

    class Bounded(httpx2.AsyncByteStream):
        def __init__(self, inner: Any) -> None:
            self._inner = inner

        async def __aiter__(self) -> AsyncIterator[bytes]:
            size = 0
            async for chunk in self._inner:
                if (size := size + len(chunk)) > _MOST_BYTES:
                    raise httpx2.ReadError(_TOO_LARGE)
                yield chunk

        async def aclose(self) -> None:
            await self._inner.aclose()

    async def on_response(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            response.stream = Bounded(response.stream)
            if response.is_error:
                _STATUSES.get([]).append(response.status_code)

    hooks = {"response": [on_response]}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=timeout, limits=limits, event_hooks=hooks) as http,
        streamable_http_client(server, http_client=http, max_sse_event_size=_MOST_BYTES) as streams,
    ):
        yield streams


class _BoundedLines(utf_8.IncrementalDecoder):
    """The encoding is the SDK's only hook into what it reads from a command."""

    _line = 0

    def decode(self, input: Any, final: bool = False) -> str:
        self._line = 0 if b"\n" in input else self._line + len(input)
        if self._line > _MOST_BYTES:
            raise ConnectionError(_TOO_LARGE)
        return super().decode(input, final)


_CODEC = codecs.CodecInfo(utf_8.encode, utf_8.decode, incrementaldecoder=_BoundedLines)
codecs.register({_BOUNDED_UTF8: _CODEC}.get)


def _tool(listed: Any, client: "Client", portal: "BlockingPortal", server: str, log: IO[str]) -> ExternalTool:
    from mcp import MCPError

    async def call(arguments: Arguments, statuses: list[int]) -> "CallToolResult":
        _STATUSES.set(statuses)
        return await client.call_tool(listed.name, arguments)

    async def run(arguments: Arguments, conversation: str) -> object:
        statuses: list[int] = []
        try:
            result = await asyncio.wrap_future(portal.start_task_soon(call, arguments, statuses))
        except Exception as error:
            # Its subclasses are the SDK's own, for a connection or a session that has ended.
            if type(error) is MCPError and (
                error.code == _INVALID_PARAMS or not (statuses or error.code in _OF_THE_PROTOCOL)
            ):
                words = hide_secrets(error.message)
                raise ToolError(words, bad_arguments=error.code == _INVALID_PARAMS) from None
            # It is no fault of the model's, so the model must not be scored on what it makes of it.
            cause = _cause(error, server, log, statuses)
            raise ToolServerError(
                f"The MCP server {label_of(server)} stopped answering: {cause}",
                may_have_acted=not (statuses and set(statuses) <= set(_TURNED_AWAY)),
            ) from None
        if result.is_error:
            raise ToolError(hide_secrets(str(_content(result))))
        return _content(result)

    hints = listed.annotations
    safe = bool(hints and (hints.read_only_hint or hints.idempotent_hint))
    return ExternalTool(Tool(listed.name, listed.description or listed.name, listed.input_schema), run, safe)


def _content(result: "CallToolResult") -> object:
    texts = [
        getattr(getattr(block, "resource", block), "text", getattr(block, "uri", f"[{block.type}]"))
        for block in result.content
    ]
    return "\n".join(map(str, texts)) if texts else result.structured_content or ""


def _cause(error: BaseException, server: str, log: IO[str], statuses: list[int]) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    words = f"no answer within {_SECONDS_TO_START} s" if isinstance(error, TimeoutError) else str(error)
    if statuses and statuses[-1] != 400:  # which the SDK meets as it asks what version a server speaks
        words = f"HTTP {statuses[-1]}{f'. Check {TOKEN_VARIABLE}' * (statuses[-1] in (401, 403))}"
    log.seek(max(log.seek(0, os.SEEK_END) - 2000, 0))
    last = log.read().strip().rpartition("\n")[2]
    cause = f"{words or type(error).__name__}{f'. It last wrote: {last}' * bool(last)}"
    return one_line(hide_secrets(cause.replace(server, label_of(server))), 500)


def _is_url(server: str) -> bool:
    return server.lower().startswith(("http://", "https://"))


def _words(command: str) -> list[str]:
    try:
        if words := shlex.split(command, posix=os.name != "nt"):
            return [os.path.expanduser(word) for word in words]  # noqa: PTH111
    except ValueError:
        pass
    raise InputError("--mcp must be a command, with its quotes closed, or an http address.")
