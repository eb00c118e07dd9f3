"""One `casework` episode, served over MCP to an outside agent, and kept as an ordinary run."""

import asyncio
import json
import signal
import socket
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from fire_tui import __version__
from fire_tui.core.errors import FireError, InputError, ToolError
from fire_tui.core.types import Item, Reply, Tool, ToolCall, Verdict
from fire_tui.engine.run import Run
from fire_tui.providers.applications import functions
from fire_tui.providers.connect import check_ready
from fire_tui.providers.tool_calls import MALFORMED
from fire_tui.runner.options import RunOptions
from fire_tui.runner.start import prepare
from fire_tui.runner.work import work
from fire_tui.store.create import create_run
from fire_tui.suites.casework.world import open_world
from fire_tui.tools.calling import as_error, checked, of_world

if TYPE_CHECKING:
    from mcp.server.lowlevel import Server

_LOOPBACK = "127.0.0.1"
_MOST_CHARACTERS = 100_000  # of a result; far more than any has
_NO_REPLY = "(The agent gave no last reply.)"
_GET_REQUEST = Tool(
    "get_request",
    "Gives your instructions and the request. Call it first.",
    {"type": "object", "properties": {}},
)
_FINISH = Tool(
    "finish",
    "Hands in your last reply, with its report, and ends the episode.",
    {"type": "object", "properties": {"reply": {"type": "string"}}, "required": ["reply"]},
)


class ServedEpisode:
    """The agent never sees the verdict. `tell` is given it, with the run's folder."""

    def __init__(self, item: Item, out: Path | None, tell: Callable[[Verdict, Path], None]) -> None:
        self._item, self._tell = item, tell
        self._world = open_world(item)
        self._tools = {each.tool.name: each for each in of_world(self._world)}
        self._calls: list[ToolCall] = []
        self._reply: str | None = None
        self._not_kept: FireError | None = None
        self._lock = threading.Lock()  # A signal may end the episode in the middle of a call.
        self._model = functions.given(self.outside_agent, None)
        world = item.world
        self._options = RunOptions(
            suites=("casework-alone",),
            models=(self._model,),
            seed=world["seed"],
            language=world["language"],
            repeats=1,
            out=out,
        )
        # Whatever is wrong with --out or fire.toml shows now, before the agent has worked.
        self._plan = prepare(self._options, lambda *_: None, check_ready)[0]
        self.request = "\n\n".join(message.content for message in item.messages)
        self.tools = (_GET_REQUEST, *self._world.tools, _FINISH)

    @property
    def is_over(self) -> bool:
        return self._reply is not None

    def call(self, name: str, arguments: dict[str, Any]) -> Reply:
        with self._lock:
            return self._call(name or MALFORMED, arguments)

    def _call(self, name: str, arguments: dict[str, Any]) -> Reply:
        if self.is_over:
            return as_error(ToolError("The episode is over."))
        if name == _GET_REQUEST.name:
            return Reply(f"{self.request}\n\nHand in your last reply by calling {_FINISH.name}.")
        if name == _FINISH.name:
            if not isinstance(reply := arguments.get("reply"), str):
                return as_error(ToolError("reply must be text.", bad_arguments=True))
            try:
                self._finish(reply)
            except FireError as error:
                self._not_kept = error  # for the user, where the agent could do nothing about it
            return Reply("The episode is over.")
        self._calls.append(call := ToolCall(name, json.dumps(arguments)))
        if isinstance(found := checked(call, self._tools), Reply):
            return found
        return self._tools[name].result(found[1], _MOST_CHARACTERS)

    def close(self) -> None:
        """Keeps the work of an agent that left without finishing. One that only listed the tools did none."""
        with self._lock:
            if self._calls and not self.is_over:
                self._finish("")
        functions.forget(self._model)
        if self._not_kept:
            raise self._not_kept

    def outside_agent(self, messages: Sequence[dict[str, Any]], tools: object) -> dict[str, Any]:
        """The run's model: it says again what the agent said, so the engine stores and scores it as usual."""
        done = sum(message["role"] == "tool" for message in messages)
        if done == len(self._calls):
            return {"text": self._reply}
        return {"tool_calls": [{"name": self._calls[done].name, "arguments": self._calls[done].arguments}]}

    def _finish(self, reply: str) -> None:
        async def to_the_end(run: Run) -> None:
            await run.run()

        self._reply = reply.strip() or _NO_REPLY
        plan = replace(self._plan, max_turns=len(self._calls) + 1)
        store = create_run(self._options.out, plan, {"casework": [self._item]})
        ended = work(
            store, store.plan, nullcontext(lambda *_: None), to_the_end, retry=False, named=self._options
        )
        if ended.error:
            raise ended.error
        self._tell(self._world.verdict(self._reply), store.folder)


def serve(episode: ServedEpisode, port: int | None, announce: Callable[[str], None]) -> None:
    """On stdio until the agent closes it, or on a port of this machine until the agent has finished."""
    ended = Future[None]()

    def listen() -> None:
        try:
            asyncio.run(_on_stdio(episode) if port is None else _on_port(episode, port, announce))
            ended.set_result(None)
        except BaseException as error:
            ended.set_exception(error)

    # Clients stop their servers with a signal, and a loop that is reading stdin cannot be cancelled.
    _on_signals(signal.default_int_handler)
    threading.Thread(target=listen, daemon=True).start()
    try:
        ended.result()
    finally:
        _on_signals(signal.SIG_IGN)
        episode.close()


def _on_signals(handler: Any) -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), handler)


def _server(episode: ServedEpisode, after_call: Callable[[], None] = lambda: None) -> "Server[Any]":
    from mcp import types
    from mcp.server.lowlevel import Server

    one_at_a_time = asyncio.Lock()

    async def list_tools(*_: object) -> types.ListToolsResult:
        listed = [
            types.Tool(name=each.name, description=each.description, input_schema=each.parameters)
            for each in episode.tools
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        async with one_at_a_time:
            # In a thread, since the run that `finish` makes has a loop of its own.
            result = await asyncio.to_thread(episode.call, call.name, call.arguments or {})
        after_call()
        content = types.TextContent(type="text", text=result.text)
        return types.CallToolResult(content=[content], is_error=bool(result.fault))

    return Server(
        "fire-tui",
        version=__version__,
        instructions=episode.request,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _on_stdio(episode: ServedEpisode) -> None:
    from mcp.server.stdio import stdio_server

    server = _server(episode)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


async def _on_port(episode: ServedEpisode, port: int, announce: Callable[[str], None]) -> None:
    import uvicorn

    def stop_when_over() -> None:
        web.should_exit |= episode.is_over

    app = _server(episode, stop_when_over).streamable_http_app(json_response=True, stateless_http=True)
    web = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=2))
    try:
        listening = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}.") from None
    with listening:
        announce(f"http://{_LOOPBACK}:{listening.getsockname()[1]}/mcp")
        await web.serve([listening])
