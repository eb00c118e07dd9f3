import re

import click
import pytest

from fire_tui.cli.main import fire_tui
from fire_tui.core.errors import install_command


def commands(group=fire_tui):
    for command in group.commands.values():
        yield from commands(command) if isinstance(command, click.Group) else [command]


def sections(command):
    """The flags under each heading."""
    parts = re.split(r"(?m)^(\w[\w ]+):$", command.get_help(click.Context(command)))
    flags = [re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", part) for part in parts[2::2]]
    return dict(zip(parts[1::2], flags, strict=True))


def test_the_help_of_run_opens_with_five_options():
    assert next(iter(sections(fire_tui.commands["run"]).values())) == [
        *("--model", "--url", "--judge", "--limit", "--out")
    ]


@pytest.mark.parametrize("command", [*commands()], ids=lambda command: command.name)
def test_help_lists_every_option_once_and_in_short_lists(command):
    found = sections(command).values()
    listed = [flag for flags in found for flag in flags if flag != "--help"]
    options = [each for each in command.params if isinstance(each, click.Option) and not each.hidden]
    assert sorted(listed) == sorted(max(each.opts, key=len) for each in options)
    assert max(map(len, found)) <= 13


def test_advice_on_an_extra_names_its_packages_and_never_ours():
    assert re.fullmatch(r'pip install "gguf[^"]*" "numpy[^"]*" "xllamacpp[^"]*"', install_command("local"))
