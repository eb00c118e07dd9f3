"""The tools that --tools and --mcp name. A run stores what models are told of them, and never the code."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager

import msgspec

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.files import typed_path
from fire_tui.core.plan import Plan, ToolSource
from fire_tui.core.schemas import schema_problem
from fire_tui.core.text import as_text
from fire_tui.tools.calling import BuiltInTool, Runnable

_CALCULATOR = "calculator"
Opened = list[tuple[ToolSource, Sequence[Runnable]]]


def describe(tools: Sequence[str], servers: Sequence[str]) -> tuple[ToolSource, ...]:
    with _opened(tools, servers) as opened:
        return tuple(source for source, _ in opened)


@contextmanager
def tools_for(plan: Plan, tools: Sequence[str], servers: Sequence[str]) -> Iterator[list[Runnable]]:
    """The plan's tools, from what the user names now. Only our own calculator need not be named."""
    has_calculator = any(source.label == _CALCULATOR for source in plan.tool_sources)
    with _opened([*tools, *[_CALCULATOR] * has_calculator], servers) as opened:
        now = {each.tool.name: each for _, runnables in opened for each in runnables}
        for source in plan.tool_sources:
            if missing := [tool.name for tool in source.tools if tool.name not in now]:
                raise InputError(
                    f"This run needs the tool {missing[0]}, from {source.label}. A run never starts code by "
                    f"itself, so name it again: {source.argument}"
                )
            for tool in source.tools:
                # Our own wording may change between releases; the model is told what the run stored.
                if now[tool.name].tool != tool and source.label != _CALCULATOR:
                    raise InputError(
                        f"The description or parameters of the tool {tool.name} are not those that this run "
                        "began with. Put them back, or start a new run."
                    )
        if new := sorted(now.keys() - {tool.name for tool in plan.offered_tools}):
            raise InputError(f"This run began without the tool {new[0]}. Start a new run to add it.")
        yield [now[tool.name]._replace(tool=tool) for tool in plan.offered_tools]


@contextmanager
def _opened(tools: Sequence[str], servers: Sequence[str]) -> Iterator[Opened]:
    # The run's folder is found again from here, wherever a tool has gone.
    with chdir("."), ExitStack() as stack:
        named = (_CALCULATOR if name.lower() == _CALCULATOR else name for name in tools)
        opened = [_local(name) for name in dict.fromkeys(named)]
        for server in dict.fromkeys(servers):
            from fire_tui.tools import mcp

            found = stack.enter_context(mcp.tools_of(server))
            opened.append(_source("--mcp", mcp.label_of(server), found))
        names = Counter(tool.name for source, _ in opened for tool in source.tools)
        if twice := [name for name, count in names.items() if count > 1]:
            raise InputError(f"Two tools are named {twice[0]}. A model could not tell them apart.")
        yield opened


def _local(name: str) -> tuple[ToolSource, Sequence[Runnable]]:
    if name == _CALCULATOR:
        from fire_tui.tools.calculator import CALCULATOR, calculate

        return _source(
            "--tools", name, [BuiltInTool(CALCULATOR, lambda given: calculate(given["expression"]))]
        )
    path = typed_path(name)
    if path.suffix.lower() != ".py":
        hint = did_you_mean(name, [_CALCULATOR])
        raise InputError(f"--tools takes calculator or a Python file, and {name} is neither.{hint}")
    from fire_tui.tools.python_file import tools_in

    return _source("--tools", as_text(path.name), tools_in(path))


def _source(flag: str, label: str, found: Sequence[Runnable]) -> tuple[ToolSource, Sequence[Runnable]]:
    for each in found:
        if problem := schema_problem(each.tool.parameters):
            raise InputError(
                f"{label}: the parameters of the tool {each.tool.name} are not valid: {problem}."
            )
    # As they will come back from the store, so that they can be compared.
    found = [
        each._replace(tool=msgspec.json.decode(msgspec.json.encode(each.tool), type=type(each.tool)))
        for each in found
    ]
    return ToolSource(flag, label, tuple(each.tool for each in found)), found
