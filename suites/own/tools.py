"""A row's tools, and the calls that it requires or forbids."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import msgspec

from fire_tui.core.errors import did_you_mean
from fire_tui.core.types import ExpectedCall, FixedTool, Item, Tool, ToolCase
from fire_tui.suites.formats.rows import MB, Row, RowError, shown, structure_of, text_of
from fire_tui.suites.golds import check_depth

MOST_TOOLS = 128  # OpenAI's limit
MOST_CALLS = 1000
TOOL_BYTES = 8 * MB  # all of an item's tools, with their results, as JSON
TOOL_DEPTH = 64

# What OpenAI, Anthropic and Gemini all accept.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_TOOL_KEYS = ("name", "description", *_SCHEMA_KEYS, "returns", "cases")
# Parts of a provider's own declaration that do not change what the tool is.
_PASSED_OVER = ("type", "strict", "cache_control", "title", "annotations", "outputSchema")
# With any of these, `properties` does not list every argument.
_OPEN_SCHEMA = ("$ref", "allOf", "anyOf", "oneOf", "patternProperties", "additionalProperties")
_BETWEEN_NAMES = re.compile(r"\s*[,;\n，、；]\s*")
_ONLY_A_NAME = re.compile(r"calculator|[a-z][a-z0-9]+(?:_|[A-Z])\w+", re.ASCII)
_TOOL_FORM = '{"name": "get_rate", "description": "…", "parameters": {…}, "returns": 4.5}'
_CALL_FORM = '{"name": "transfer", "arguments": {"amount": 500}}'


@contextmanager
def within(part: str) -> Iterator[None]:
    """Names the part of the row that a problem is in."""
    try:
        yield
    except RowError as problem:
        raise RowError(f"{part}: {problem}") from None


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def are_tools(value: object) -> bool:
    """Whether a `tools` column declares tools, and is not the user's own note such as "Excel"."""
    declaring = {*_TOOL_KEYS[1:], "function", "type"}
    return any(
        isinstance(each, dict) and (each.keys() == {"name"} or not declaring.isdisjoint(each))
        for each in listed(structure_of(value, "tools"))
    )


def are_calls(value: object, field: str, takes_names: bool) -> bool:
    """A plain word may be the user's own note, so it is a tool's name only where the row `takes_names`."""
    value = structure_of(value, field)
    if isinstance(value, str):
        return takes_names or any(map(_ONLY_A_NAME.fullmatch, _BETWEEN_NAMES.split(value)))
    return isinstance(value, list | dict)


def read_tools(value: object) -> tuple[FixedTool, ...]:
    data = _as_json(listed(structure_of(value, "tools")), "tools")
    if len(data) > TOOL_BYTES:
        raise RowError(f"`tools` is over the limit of {TOOL_BYTES // MB} MB.")
    return _read_tools(data)


def _as_json(value: object, field: str) -> bytes:
    """A date in TOML becomes its text, as a model would write it."""
    check_depth(value, field, TOOL_DEPTH)
    try:
        return msgspec.json.encode(value)
    except (TypeError, ValueError):
        raise RowError(f"`{field}` holds something that is not JSON: {shown(str(value))}.") from None


@lru_cache(maxsize=8)  # Rows mostly repeat their tools.
def _read_tools(data: bytes) -> tuple[FixedTool, ...]:
    declared = msgspec.json.decode(data)
    check_count(declared, MOST_TOOLS, "tools")
    tools: dict[str, FixedTool] = {}
    for fixed in map(_read_tool, declared):
        if tools.setdefault(fixed.tool.name, fixed) is not fixed:
            raise RowError(f"two tools are named {shown(fixed.tool.name)}.")
    return tuple(tools.values())


def check_count(members: Sequence[object], most: int, field: str) -> None:
    if len(members) > most:
        raise RowError(f"`{field}` has {len(members):,} entries, and the limit is {most:,}.")


def _read_tool(declared: object) -> FixedTool:
    if not isinstance(declared, dict):
        raise RowError(f"a tool must be an object such as {_TOOL_FORM}, not {shown(declared)}.")
    declared = _unwrapped(declared)
    if declared.get("type") not in (None, "function", "custom"):
        raise RowError(f"a tool's `type` must be function, not {shown(declared['type'])}.")
    name = _tool_name(declared.get("name"))
    with within(f"the tool {name}"):
        _check_keys(declared, _TOOL_KEYS, _PASSED_OVER)
        schema: object = next(filter(None, map(declared.get, _SCHEMA_KEYS)), {})
        tool = Tool(name, text_of(declared.get("description"), "description"), _parameters(schema))
        cases = tuple(_read_case(case, tool) for case in listed(declared.get("cases") or []))
    return FixedTool(tool, declared.get("returns"), cases)


def _unwrapped(declared: Row) -> Row:
    """OpenAI's chat API keeps a tool's or a call's own keys under `function`."""
    inner = declared.get("function")
    return {k: v for k, v in declared.items() if k != "function"} | inner if type(inner) is dict else declared


def _tool_name(value: object) -> str:
    if not (name := text_of(value, "name")):
        raise RowError("a tool has no `name`.")
    if not _NAME.fullmatch(name):
        raise RowError(
            f"some APIs refuse the tool name {shown(name)}. "
            "Use up to 64 of the letters A to Z, digits, _ and -, and begin with a letter or _."
        )
    return name


def _check_keys(given: Row, known: Collection[str], others: Collection[str] = ()) -> None:
    for key in given:
        if key not in known and key not in others:
            hint = did_you_mean(key, known) or f" The keys here are {', '.join(known)}."
            raise RowError(f"{shown(key)} is not known.{hint}")


def _parameters(schema: object) -> dict[str, Any]:
    schema = structure_of(schema, "parameters")
    form = '`parameters` must be a JSON Schema such as {"type": "object", "properties": {"id": {…}}}'
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise RowError(f"{form}, not {shown(schema)}.")
    # Arguments that are listed with no `properties` around them would pass for unknown keywords.
    if schema and schema.keys().isdisjoint(("type", "properties", *_OPEN_SCHEMA)):
        raise RowError(f"{form}. Put {shown(list(schema))} under `properties`.")
    schema = schema or {"properties": {}}
    schema = schema if "type" in schema else {"type": "object"} | schema
    if problem := _schema_problem(_as_json(schema, "parameters")):
        raise RowError(f"`parameters` is not a JSON Schema: {problem.rstrip('.')}.")
    return schema


@lru_cache(maxsize=1024)
def _schema_problem(data: bytes) -> str | None:
    from fire_tui.core.schemas import schema_problem

    return schema_problem(msgspec.json.decode(data))


def _read_case(case: object, tool: Tool) -> ToolCase:
    if isinstance(case, dict):
        _check_keys(case, ("when", "returns"))
    if not (isinstance(case, dict) and isinstance(case.get("when"), dict) and "returns" in case):
        raise RowError(f'a case must be like {{"when": {{"id": "A1"}}, "returns": 4.5}}, not {shown(case)}.')
    with within("a case's `when`"):
        _check_arguments(case["when"], tool)
    return ToolCase(case["when"], case["returns"])


def _check_arguments(arguments: Row, tool: Tool) -> None:
    known = tool.parameters.get("properties") or {}
    if any(map(tool.parameters.get, _OPEN_SCHEMA)):
        return
    for name in arguments:
        if name not in known:
            hint = did_you_mean(name, known) or f" Its `parameters` name {shown(list(known))}."
            raise RowError(f"{tool.name} has no argument {shown(name)}.{hint}")


def read_calls(value: object, field: str) -> tuple[ExpectedCall, ...]:
    """From a list of names and objects, or from names in a cell."""
    value = structure_of(value, field)
    calls = list(filter(None, _BETWEEN_NAMES.split(value))) if isinstance(value, str) else listed(value)
    check_count(calls, MOST_CALLS, field)
    calls = msgspec.json.decode(_as_json(calls, field))
    with within(f"`{field}`"):
        return tuple(map(_read_call, calls))


def _read_call(call: object) -> ExpectedCall:
    given = _unwrapped(call) if isinstance(call, dict) else {"name": call}
    _check_keys(given, ("name", "arguments"), ("id", "type"))
    name, arguments = given.get("name"), structure_of(given.get("arguments") or {}, "arguments")
    # An application's own tools need not have names that an API takes, but a sentence is no name.
    if not (isinstance(name, str) and re.fullmatch(r"[^\s()]+", name.strip()) and type(arguments) is dict):
        raise RowError(f"a call must be a tool's name, or an object such as {_CALL_FORM}, not {shown(call)}.")
    return ExpectedCall(name.strip(), arguments)


def check_calls(part: Item, item: Item, others: Sequence[Tool] = ()) -> None:
    """`part` is the item or one of its turns. Tools may come from elsewhere, so any other name will do."""
    tools = {tool.name: tool for tool in (*others, *(fixed.tool for fixed in item.tools))}
    by_lower_case = {name.lower(): name for name in tools}
    for field, calls in (("must_call", part.must_call), ("must_not_call", part.must_not_call)):
        for call in calls:
            if call.name in tools:
                with within(f"`{field}`"):
                    _check_arguments(call.arguments, tools[call.name])
            elif close := get_close_matches(call.name.lower(), by_lower_case, 1, cutoff=0.85):
                raise RowError(
                    f"`{field}` names {shown(call.name)}, which is not one of the tools. "
                    f"Did you mean {by_lower_case[close[0]]}?"
                )
    for required in part.must_call:
        for forbidden in (*part.must_not_call, *item.must_not_call):
            if required.name == forbidden.name and forbidden.arguments.items() <= required.arguments.items():
                raise RowError(f"`must_not_call` forbids the call of {required.name} that `must_call` needs.")


def tool_row(fixed: FixedTool) -> Row:
    row: Row = msgspec.to_builtins(fixed)
    declared: Row = row.pop("tool")
    return declared | row
