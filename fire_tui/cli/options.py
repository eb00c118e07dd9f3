"""Declared options as click's."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click
from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.core.options import Group, Option
from fire_tui.runner.options import OPTIONS, OUTPUT, options_of

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Command = TypeVar("Command", bound=Callable[..., Any])

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
RUN = click.Path(path_type=Path)


class Flag(click.Option):
    """An option that knows its heading in --help."""

    def __init__(self, *names: Any, group: Group, **more: Any) -> None:
        super().__init__(*names, **more)
        self.group = group


class Grouped(click.Command):
    """A command with so many options that --help lists them under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows: dict[Group, list[tuple[str, str]]] = {group: [] for group in Group}
        for param in self.params:
            if isinstance(param, click.Option) and (row := param.get_help_record(ctx)):
                rows[param.group if isinstance(param, Flag) else Group.MAIN].append(row)
        for group in filter(rows.get, Group):
            with formatter.section(group.value):
                formatter.write_dl(rows[group])


class _Value(click.ParamType[Any]):
    name = "value"

    def __init__(self, option: Option) -> None:
        self._option = replace(option, many=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._option.read(value, self._option.flag)
        except InputError as error:
            raise click.UsageError(str(error), ctx) from None

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> "list[CompletionItem]":
        like = {"DIRECTORY": FOLDER, "RUN": FOLDER, "FILE": FILE}.get(self._option.metavar)
        return (like or click.Choice(self._option.choices, False)).shell_complete(ctx, param, incomplete)


def flag(option: Option, **more: Any) -> Callable[[Command], Command]:
    """One that is not given comes as None, or empty, so that fire.toml can fill it in."""
    number = option.kind in (int, float)
    usual = option.usual or (f"{option.default:g}" if number and option.default is not None else "")
    notes = [usual and f"default: {usual}", option.range().removeprefix("of ")]
    text = f"{option.help}  [{'; '.join(filter(None, notes))}]".removesuffix("  []")
    if option.kind is bool:
        both_ways = option.default is True or option.has_opposite
        name = f"{option.flag}/--no-{option.flag[2:]}" if both_ways else option.flag
        more = {"is_flag": True, "default": False if option.field in OUTPUT else None} | more
    else:
        name, choices = option.flag, option.choices and f"[{'|'.join(option.choices)}]"
        metavar = option.metavar or choices or ("N" if option.kind is int else "NUMBER" if number else "TEXT")
        more = {"type": _Value(option), "metavar": metavar, "multiple": option.many or option.varies} | more
        if option.varies:
            more["callback"] = lambda _, __, values: values if len(values) > 1 else next(iter(values), None)
    names = filter(None, (option.short, name, option.field))
    return click.option(*names, cls=Flag, group=option.group, help=text, **more)


def options(*names: str, hidden: str = "", **changed: str | dict[str, Any]) -> Callable[[Command], Command]:
    """Declared options, by field. A keyword gives one another help for this command, or other changes."""

    def decorate(command: Command) -> Command:
        for name in reversed(dict.fromkeys((*names, *changed))):
            change = changed.get(name, {})
            option = replace(
                (OPTIONS | OUTPUT)[name], **{"help": change} if isinstance(change, str) else change
            )
            command = flag(option, hidden=name == hidden)(command)
        return command

    return decorate


# How fast and where models are asked. Every command that asks one takes these.
LIMITS = [
    name for name in options_of("score") if OPTIONS[name].is_for("resume") and OPTIONS[name].commands is None
]
PRINTING = ("no_tui", "as_json")
