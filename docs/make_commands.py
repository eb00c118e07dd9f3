"""Writes docs/commands.md from the commands' own help: python docs/make_commands.py"""

from collections.abc import Iterator
from pathlib import Path

import click

from fire_tui.cli.main import fire_tui

PAGE = Path(__file__).with_name("commands.md")


def page() -> str:
    root = click.Context(fire_tui, info_name="fire-tui", terminal_width=100, help_option_names=[])
    commands = list(_commands(root))
    lines = [
        "# Commands",
        "",
        "Look up any command's options here, or with `fire-tui COMMAND --help`, which prints the same text.",
        "If you are new, start with [the tutorial](tutorial.md).",
        "",
        "<!-- Written by docs/make_commands.py. A test fails while it is stale. -->",
        "",
        "| Command | Does |",
        "|---|---|",
    ]
    for name, ctx in commands:
        lines.append(f"| [`{name}`](#{name.replace(' ', '-')}) | {ctx.command.get_short_help_str(100)} |")
    for name, ctx in commands:
        lines += ["", f"## {name}", "", "```text", ctx.get_help(), "```"]
    return "\n".join(lines) + "\n"


def _commands(parent: click.Context) -> Iterator[tuple[str, click.Context]]:
    assert isinstance(parent.command, click.Group)
    for name, command in parent.command.commands.items():
        ctx = click.Context(command, parent, name)
        if isinstance(command, click.Group):
            yield from _commands(ctx)
        else:
            yield ctx.command_path.removeprefix("fire-tui "), ctx


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
