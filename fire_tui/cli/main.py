"""The `fire-tui` command. A command is imported when it is named, and what it needs when it runs."""

import gc
import io
import os
import sys
from collections import UserDict
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import click

from fire_tui import __version__
from fire_tui.cli.completion import VARIABLE, add_completers
from fire_tui.core.errors import Exit, FireError, InputError
from fire_tui.core.text import printable

_CLOSED_PIPE = 141
# Under each heading of --help, each command's module and its line.
_SECTIONS = {
    "Run an evaluation": {
        "run": ("run", "Evaluate models on suites."),
        "resume": ("run", "Go on with a run."),
        "data": ("data", "List, download, check and print suites."),
        "score": ("run", "Score saved replies again."),
        "merge": ("run", "Join shards into one run."),
    },
    "Read the results": {
        "view": ("view", "Look at finished or running runs."),
        "report": ("report", "Write a report in HTML, Markdown or JSON."),
        "rank": ("rank", "Rank models by quality, against cost and speed."),
        "compare": ("compare", "Say whether one model really differs from another."),
        "trend": ("rank", "Show each model's scores over runs."),
        "runs": ("view", "List runs."),
        "export": ("view", "Print one row a reply."),
        "review": ("review", "Correct golds, exclude items and overrule verdicts."),
    },
    "Work with judges": {
        "rubric": ("rubric", "Draft, review and validate rubrics."),
        "grade": ("judge", "Grade a run's replies yourself."),
        "judge": ("judge", "Check a judge against people, or build data to train one."),
    },
    "Other commands": {
        "episode": ("episode", "Serve one casework episode to an outside agent, over MCP."),
        "train": ("train", "Train a judge or a finance model."),
        "completion": ("completion", "Print a shell's completion script."),
    },
}
COMMANDS = {name: entry for section in _SECTIONS.values() for name, entry in section.items()}


def _after_closed_pipe() -> int:
    # Python flushes stdout once more as it exits.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return _CLOSED_PIPE


class _Imported(UserDict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        module, line = self.data[name]
        command = getattr(import_module(f"fire_tui.cli.{module}"), name)
        command.short_help = line
        return command


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, section in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(10), line) for name, (_, line) in section.items()])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # Click would exit with 1, as a crash does.
            return _after_closed_pipe()


@click.group(
    cls=_Commands,
    commands=_Imported(COMMANDS),
    epilog="`fire-tui COMMAND --help` lists a command's options.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="fire-tui")
def fire_tui() -> None:
    """Measure how good a language model, or an application built on one, is at finance.

    \b
      fire-tui run starter -m local             Try it, with no key and no data
      fire-tui data check desk.xlsx             Check a file of your questions
      fire-tui run desk.xlsx -m openai/gpt-5.2  Put them to a model
      fire-tui report --out report.html         Report on the latest run

    With no command, it opens a launcher in which you choose the suite and the model.
    """


def main() -> None:
    gc.set_threshold(20_000)  # Items and replies hold no cycles, so collecting often only walks them.
    # Started with one of these closed, we would give its number to the next file or socket.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if VARIABLE in os.environ:
        add_completers(fire_tui)
    elif not sys.argv[1:]:
        from fire_tui.cli.terminal import is_interactive

        if is_interactive():
            sys.exit(launch(_exit_code))
    code = _exit_code(None, [])
    if "fire_tui.tools.python_file" in sys.modules:
        from fire_tui.providers.applications.caller import exit_soon

        exit_soon(code)
    sys.exit(code)


def _exit_code(arguments: Sequence[str] | None, errors: list[str]) -> int:
    """An error is printed, and added to `errors` for the launcher to show again."""
    try:
        code: int | None = fire_tui.main(arguments, prog_name="fire-tui", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        _add_hint(arguments, error.format_message())
        errors.append(error.format_message())
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return Exit.INTERRUPTED
    except BrokenPipeError:
        return _after_closed_pipe()
    except (FireError, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        if isinstance(error, InputError):
            _add_hint(arguments, str(error))
        errors.append(str(error))
        return error.exit_code if isinstance(error, FireError) else Exit.BAD_INPUT
    return code or Exit.COMPLETE


def _add_hint(arguments: Sequence[str] | None, error: str) -> None:
    from fire_tui.cli.hints import hint_for

    if hint := hint_for(sys.argv[1:] if arguments is None else arguments, error):
        click.echo(printable(hint), err=True)


# Runs the arguments as the command line does, and adds the message of any error to the list.
Execute = Callable[[Sequence[str], list[str]], int]


def launch(execute: Execute) -> int:
    """Comes back to the launcher after a look at a run, and after a command that was refused."""
    from fire_tui.cli.terminal import command_line, run_loop
    from fire_tui.ui.launcher.app import Launcher

    state = None
    code: int = Exit.COMPLETE
    while True:
        launcher = Launcher(command_line, state)
        arguments, state = run_loop(launcher.run_async()), launcher.state
        if not arguments:
            return launcher.return_code or code
        click.echo(f"$ {printable(command_line(*arguments))}", err=True)
        errors: list[str] = []
        code = execute(arguments, errors)
        if code != Exit.BAD_INPUT and (arguments[0], code) != ("view", Exit.COMPLETE):
            return code
        state.error = " ".join(errors)
