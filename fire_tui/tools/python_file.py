"""Tools from a Python file: its public functions, described by their signatures and docstrings."""

import asyncio
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Annotated, Any, NoReturn, get_args, get_origin, get_type_hints

import msgspec
import msgspec.inspect

from fire_tui.core import jsonio
from fire_tui.core.errors import InputError, ToolError
from fire_tui.core.text import one_line
from fire_tui.core.types import Tool
from fire_tui.providers.applications.caller import Job, Threads, plain, words_of
from fire_tui.tools.calling import Arguments, ExternalTool

# A parameter of this name gets the episode's id, and the model is not told of it.
_CONVERSATION = "conversation"
_SHAPE = "FireTuiArguments"  # A function's own name may be Chinese, or that of a type.
_THREADS = Threads()


def tools_in(path: Path) -> list[ExternalTool]:
    module = _module(path)
    names = getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and name != "main" and getattr(value, "__module__", "") == module.__name__
    ]
    if wrong := [name for name in names if not (isinstance(name, str) and hasattr(module, name))]:
        raise InputError(f"{path}: __all__ must list names that the file defines, and has {wrong[0]!r}.")
    functions = {name: getattr(module, name) for name in names}
    tools = [
        _tool(path, name, function)
        for name, function in functions.items()
        if callable(function) and not isinstance(function, type)
    ]
    if not tools:
        raise InputError(f"{path} defines no public function, so it has no tools.")
    return tools


def _module(path: Path) -> ModuleType:
    whole = path.resolve()
    try:
        return _run_file(whole, path.read_bytes())
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(whole)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{where} cannot be loaded: {one_line(words_of(error))}") from None


@lru_cache(16)
def _run_file(path: Path, source: bytes) -> ModuleType:
    """Once for each version of it, with its folder on the path, as for a script."""
    module = ModuleType(f"fire_tui_tools_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    here = Path.cwd()
    with redirect_stdout(sys.stderr):
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    if Path.cwd() != here:
        raise OSError("it changes the working folder, which it shares with the run. Find files from __file__")
    return module


async def _call(work: Callable[[], object], *, is_async: bool) -> str:
    """None of the tool runs on the engine's loop, so it can neither stall the run nor outlast a time-out."""
    loop = asyncio.get_running_loop()
    ended: asyncio.Future[str | ToolError] = loop.create_future()

    def set_result(outcome: str | ToolError) -> None:
        if not ended.done():
            ended.set_result(outcome)

    def on_end(result: str | BaseException) -> None:
        outcome = result if isinstance(result, str) else ToolError(words_of(result))
        with suppress(RuntimeError):  # The run has ended.
            loop.call_soon_threadsafe(set_result, outcome)

    job = Job(work, _as_text, on_end)
    # After the other episodes that are ready now, so that one thread is woken for all their calls.
    loop.call_soon(job.run if is_async else partial(_THREADS.run, job.run))
    try:
        result = await ended
    except asyncio.CancelledError:
        job.cancel()
        raise
    if isinstance(result, ToolError):
        raise result
    return result


def _as_text(result: object) -> str:
    if isinstance(result, str | bytes):
        return result if isinstance(result, str) else result.decode(errors="replace")
    try:
        return jsonio.encode(msgspec.to_builtins(result, enc_hook=plain)).decode()
    except (TypeError, ValueError, OverflowError):  # such as keys that JSON cannot have
        return str(result)


def _whole(value: Any) -> Any:
    """To JSON Schema 5.0 is an integer, and some APIs write every number so."""
    if isinstance(value, dict):
        return {key: _whole(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _is_finite(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, Decimal) or value.is_finite()


def _tool(path: Path, name: str, function: Callable[..., object]) -> ExternalTool:
    try:
        parameters = inspect.signature(function).parameters
        shape = msgspec.defstruct(_SHAPE, list(_fields(function)), kw_only=True, forbid_unknown_fields=True)
        definitions = msgspec.json.schema(shape, schema_hook=_refuse)["$defs"]
    except Exception as error:  # An annotation is the user's code.
        raise InputError(
            f"{path}: the parameters of {name} cannot be described to a model: {str(error).rstrip('.')}. "
            "Use dataclasses and types that JSON can hold, or begin its name with _ if it is no tool."
        ) from None
    takes_decimals = "DecimalType" in repr(msgspec.inspect.type_info(shape))
    schema = definitions.pop(_SHAPE)
    del schema["title"]
    is_async = inspect.iscoroutinefunction(function)

    async def run(arguments: Arguments, conversation: str) -> object:
        try:
            given = msgspec.structs.asdict(converted := msgspec.convert(_whole(arguments), shape))
            # "NaN" is a valid Decimal, and no sum of money.
            if takes_decimals and not _is_finite(
                msgspec.to_builtins(converted, builtin_types=[Decimal], enc_hook=str)
            ):
                raise msgspec.ValidationError("A decimal must be a finite number")
        except Exception as error:  # A dataclass's own checks may raise anything.
            words = error if isinstance(error, msgspec.ValidationError) else words_of(error)
            raise ToolError(f"Bad arguments: {words}.", bad_arguments=True) from None
        given = {key: value for key, value in given.items() if key in arguments}
        if _CONVERSATION in parameters:
            given[_CONVERSATION] = conversation
        return await _call(partial(function, **given), is_async=is_async)

    tool = Tool(
        name,
        inspect.getdoc(_inner(function)) or name,
        schema | ({"$defs": definitions} if definitions else {}),
    )
    return ExternalTool(tool, run, getattr(function, "safe_to_repeat", False) is True, checks_arguments=True)


def _refuse(kind: type) -> NoReturn:
    raise TypeError(f"one has the type {kind.__name__}")


def _inner(function: Callable[..., object]) -> Callable[..., object]:
    return function.func if isinstance(function, partial) else function


def _fields(function: Callable[..., object]) -> Iterator[Any]:
    names = getattr(inspect.unwrap(_inner(function)), "__globals__", {})
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise TypeError(f"{name} cannot be given by name")
        if name == _CONVERSATION or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        # One at a time: the result's annotation may name what is imported only for a type checker.
        written = {} if parameter.annotation is parameter.empty else {name: parameter.annotation}
        hints = get_type_hints(SimpleNamespace(__annotations__=written), names, include_extras=True)
        kind = hints.get(name, Any)
        if get_origin(kind) is Annotated and isinstance(words := get_args(kind)[1], str):
            kind = Annotated[kind, msgspec.Meta(description=words)]
        default = parameter.default
        if default is parameter.empty:
            yield name, kind
        else:
            # The function fills in its own default. The model is told only of a plain one.
            yield name, kind, default if isinstance(default, str | int | float | None) else msgspec.UNSET
