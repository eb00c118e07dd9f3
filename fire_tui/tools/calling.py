"""From a model's call to the result that it reads. A mistake of the model's is a result too."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from fire_tui.core import jsonio
from fire_tui.core.errors import ToolError, did_you_mean
from fire_tui.core.protocols import World
from fire_tui.core.schemas import arguments_problem
from fire_tui.core.text import one_line
from fire_tui.core.transcript import arguments_of
from fire_tui.core.types import FixedTool, Reply, Tool, ToolCall

Arguments = dict[str, Any]
# Deeper arguments would break what carries them to a tool, and that would pass for the tool's fault.
_MOST_DEPTH = 64


class BuiltInTool(NamedTuple):
    """One of ours. It returns at once and touches nothing outside its episode, so it can be run again."""

    tool: Tool
    run: Callable[[Arguments], object]
    checks_arguments: bool = False  # itself, and more kindly than its schema would

    def result(self, arguments: Arguments, most_characters: int) -> Reply:
        try:
            return as_result(self.run(arguments), most_characters)
        except ToolError as error:
            return as_error(error, most_characters)


class ExternalTool(NamedTuple):
    """The user's code or server. `run` also takes the conversation's id."""

    tool: Tool
    run: Callable[[Arguments, str], Awaitable[object]]
    safe_to_repeat: bool
    checks_arguments: bool = False


Runnable = BuiltInTool | ExternalTool


def of_item(tools: Iterable[FixedTool]) -> list[BuiltInTool]:
    return [BuiltInTool(each.tool, partial(_fixed_result, each)) for each in tools]


def of_world(world: World) -> list[BuiltInTool]:
    return [BuiltInTool(tool, partial(world.call, tool.name), checks_arguments=True) for tool in world.tools]


def _fixed_result(fixed: FixedTool, arguments: Arguments) -> object:
    if not fixed.cases:
        return fixed.returns
    from fire_tui.scorers.json.scorer import has_values

    # A case that fits to the letter comes before one that fits in another spelling.
    for exact in (True, False):
        for case in fixed.cases:
            if has_values(case.when, arguments, exact=exact):
                return case.returns
    if fixed.returns is None:
        raise ToolError("Nothing was found for these arguments.")
    return fixed.returns


def checked(call: ToolCall, tools: Mapping[str, Runnable]) -> tuple[Runnable, Arguments] | Reply:
    """What to run, or else the error for the model."""
    if (runnable := tools.get(call.name)) is None:
        name = one_line(call.name, 80)
        words = f"There is no tool named {name}. The tools are {', '.join(tools)}.{did_you_mean(name, tools)}"
        return Reply(f"Error: {words}", fault="unknown_tool")
    if (arguments := arguments_of(call)) is None:
        return as_error(ToolError("The arguments must be one valid JSON object.", bad_arguments=True))
    if len(call.arguments) > 2 * _MOST_DEPTH and jsonio.is_deeper(arguments, _MOST_DEPTH):
        return as_error(ToolError("The arguments are nested too deeply.", bad_arguments=True))
    if not runnable.checks_arguments and (problem := arguments_problem(runnable.tool.parameters, arguments)):
        return as_error(ToolError(f"Bad arguments: {problem}.", bad_arguments=True))
    return runnable, arguments


def as_error(error: ToolError, most_characters: int = 2000) -> Reply:
    text = _cut(f"Error: {error}", most_characters)
    return Reply(text, fault="bad_arguments" if error.bad_arguments else "error")


def as_result(value: object, most_characters: int) -> Reply:
    """Text stays as it is, and anything else becomes JSON."""
    text = value if isinstance(value, str) else jsonio.encode(value).decode()
    # Some APIs refuse an empty result.
    return Reply(_cut(text, most_characters) or '""')


def _cut(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[:most]}\n[The result is cut here, after {most:,} of {len(text):,} characters.]"
