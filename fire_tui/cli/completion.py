"""fire-tui completion, and the answers that a shell gets when Tab is pressed."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# click's scripts set this to ask for completions.
VARIABLE = "_FIRE_TUI_COMPLETE"


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script with which Tab completes commands, options, suites, models and runs.

    \b
    In ~/.bashrc:  eval "$(fire-tui completion bash)"
    In ~/.zshrc:   eval "$(fire-tui completion zsh)"    (after compinit)
    For fish:      fire-tui completion fish > ~/.config/fish/completions/fire-tui.fish
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    script = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    click.echo(script(ctx.find_root().command, {}, "fire-tui", VARIABLE).source())


def add_completers(command: click.Command) -> None:
    """Goes by the word that --help shows for a value, so a new command is completed with no more code."""
    for param in command.params:
        word = (param.metavar or "").strip("[].").partition("[")[0]
        if completer := _BY_NAME.get(param.name or "") or _BY_METAVAR.get(word):
            param.shell_complete = completer  # type: ignore[method-assign, assignment]
    for each in getattr(command, "commands", {}).values():
        add_completers(each)


def _suites(ctx: click.Context, typed: str) -> "list[CompletionItem]":
    from fire_tui.core.plugins import installed
    from fire_tui.suites.builtin import BUILT_IN, GROUPS

    names = [name for name in (*BUILT_IN, *GROUPS, *installed("suite")) if name.startswith(typed)]
    # A shell takes either our words or its own file names, so files that rival a name are listed here.
    files = sorted(path.name for path in Path().glob("[!.]*")) if names else []
    return _matching([*names, *files], typed) or _files(ctx, typed)


def _models(ctx: click.Context, typed: str) -> "list[CompletionItem]":
    from fire_tui.core.errors import InputError
    from fire_tui.core.plan import LOCAL
    from fire_tui.core.plugins import installed
    from fire_tui.providers.hosts import hosts
    from fire_tui.runner.config import load_config

    try:
        aliases = list(load_config(ctx.params.get("config")).models)
    except InputError:
        aliases = []  # The command itself says what is wrong with the file.
    providers = {*hosts(), *installed("provider")} - {LOCAL}
    found = _matching([*aliases, LOCAL, *(f"{name}/" for name in sorted(providers))], typed)
    if len(found) == 1 and (only := found[0].value).endswith("/"):
        # A second match keeps the shell from adding a space where the model's name goes.
        return _matching([only, f"{only}NAME"], typed)
    return found


def _runs(ctx: click.Context, typed: str) -> "list[CompletionItem]":
    from click.shell_completion import CompletionItem

    from fire_tui.store.folders import find_runs

    folders = [str(folder) for folder in find_runs() if str(folder).startswith(typed)]
    found = _matching(folders, typed)
    # The shell itself quotes unusual names, and finds runs that are kept elsewhere.
    return found if found and len(found) == len(folders) else [CompletionItem(typed, type="dir")]


def _files(ctx: click.Context, typed: str) -> "list[CompletionItem]":
    from click.shell_completion import CompletionItem

    return [CompletionItem(typed, type="file")]


def _matching(words: Iterable[str], typed: str) -> "list[CompletionItem]":
    """bash puts a word on the command line unquoted, so only those that need no quotes are offered."""
    from click.shell_completion import CompletionItem

    plain = (word for word in dict.fromkeys(words) if re.fullmatch(r"[\w@%+=:,./-]+", word))
    return [CompletionItem(word) for word in plain if word.startswith(typed)]


_Completer = Callable[[click.Context, str], "list[CompletionItem]"]
_BY_METAVAR: dict[str, _Completer] = {
    "SUITE": _suites,
    "MODEL": _models,
    "RUN": _runs,
    "A": _runs,
    "B": _runs,
    "DATA": _files,
}
# `train --base` is a folder of weights, not a provider's model.
_BY_NAME: dict[str, _Completer] = {"base": _files}
