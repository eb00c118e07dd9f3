"""Conversations and agents: the model is asked until it has answered every turn, and its calls are run."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from fire_tui.core.errors import CallError, OverQuotaError, ToolError, TooLongError, ToolServerError
from fire_tui.core.plan import Plan
from fire_tui.core.protocols import World
from fire_tui.core.transcript import Entry, Episode, calls_to_run, returned, said
from fire_tui.core.types import Item, Message, Reply, Request, Tool, ToolCall, own_words
from fire_tui.engine.ask import Ask
from fire_tui.solvers import ask_once
from fire_tui.tools.calling import (
    Arguments,
    ExternalTool,
    Runnable,
    as_error,
    as_result,
    checked,
    of_item,
    of_world,
)

# Then the tool is down. To go on would buy replies for episodes that are bound to fail.
_TIMEOUTS_IN_A_ROW = 32


class EpisodeSolver:
    """`tools` are those of the whole run. Where only stored results are read, they need not be given."""

    def __init__(self, plan: Plan, tools: Sequence[Runnable]) -> None:
        self._plan = plan
        self._offered = plan.offered_tools
        self._tools = {each.tool.name: each for each in tools}
        self._timeouts = Counter[str]()  # of each tool, since its last result

    async def __call__(self, item: Item, ask: Ask) -> Reply | Episode:
        if not (self._offered or item.is_episode):
            return await ask_once(item, ask)
        world = _world_of(item)
        own = of_world(world) if world else of_item(item.tools)
        tools = self._tools | {each.tool.name: each for each in own}
        # An item's own tool stands in for the run's of the same name.
        offered = tuple({tool.name: tool for tool in (*self._offered, *(each.tool for each in own))}.values())
        episode = Episode([Entry(message, 0) for message in item.messages], bool(offered), world)
        episode.cut_short = await self._converse(item, ask, episode, offered, tools)
        return episode

    async def _converse(
        self, item: Item, ask: Ask, episode: Episode, offered: tuple[Tool, ...], tools: dict[str, Runnable]
    ) -> str:
        """Returns why it ended early, if it did."""
        turns, entries, messages = item.turns or (item,), episode.entries, list(item.messages)
        most = self._plan.most_replies(item)
        turn, words = 0, own_words(turns[0], messages[-1])
        for count in range(1, most + 1):
            goes_on = count < most and (bool(offered) or turn + 1 < len(turns))
            request = Request(
                tuple(messages), tools=offered, conversation=ask.conversation, goes_on=goes_on, question=words
            )
            try:
                reply = await ask(request)
            except TooLongError as error:
                if count == 1 or isinstance(error, OverQuotaError):
                    raise
                return f"The episode outgrew the model's context after {count - 1} replies."
            entries.append(entry := Entry(said(reply), turn, reply))
            calls = calls_to_run(reply) if offered else ()
            if not calls and turn + 1 == len(turns):
                return ""
            if reply.finish == "length":
                return f"The token limit cut reply {count}{', so its calls were not run' * bool(calls)}."
            if count == most:
                break
            if not calls:
                turn += 1
                messages += _as_words(entry.message), *turns[turn].messages
                entries += (Entry(message, turn) for message in turns[turn].messages)
                words = own_words(turns[turn], messages[-1])
                continue
            messages.append(entry.message)
            for call in calls:
                result = await self._result(call, ask, tools, episode.world is not None)
                messages.append(message := returned(call, result))
                entries.append(Entry(message, turn, result))
        return f"The episode had not ended after {most} replies (--max-turns)."

    async def _result(self, call: ToolCall, ask: Ask, tools: dict[str, Runnable], is_world: bool) -> Reply:
        stored = ask.stored_result()
        # A world is always played again, since its state follows from the calls.
        if stored and not is_world:
            return stored
        if isinstance(found := checked(call, tools), Reply):
            return stored or ask.keep_result(call, found)
        runnable, arguments = found
        if isinstance(runnable, ExternalTool):
            run = partial(self._run, runnable, arguments, ask.conversation)
            return stored or await ask.run_tool(call, run, safe_to_repeat=runnable.safe_to_repeat)
        result = runnable.result(arguments, self._plan.max_result)
        return stored or ask.keep_result(call, result)

    async def _run(self, runnable: ExternalTool, arguments: Arguments, conversation: str) -> Reply:
        plan, name = self._plan, runnable.tool.name
        try:
            async with asyncio.timeout(plan.tool_timeout):
                result = as_result(await runnable.run(arguments, conversation), plan.max_result)
        except ToolError as error:
            result = as_error(error, plan.max_result)
        except TimeoutError:
            # A slow tool is no fault of the model's, so the episode fails and is not scored.
            cause = f"tool {name} took more than {plan.tool_timeout:g} s (--tool-timeout)"
            self._timeouts[name] += 1
            if self._timeouts[name] >= _TIMEOUTS_IN_A_ROW:
                raise ToolServerError(f"The {cause} in {_TIMEOUTS_IN_A_ROW} calls in a row.") from None
            raise CallError(f"the {cause}") from None
        self._timeouts[name] = 0
        return result


def _world_of(item: Item) -> World | None:
    if not item.world:
        return None
    from fire_tui.suites.casework.world import open_world

    return open_world(item)


def _as_words(message: Message) -> Message:
    """APIs refuse an empty turn, and a call that has no result."""
    if message.content.strip() and not message.tool_calls:
        return message
    return replace(message, content=message.content.strip() or "(no reply)", tool_calls=(), native=None)
