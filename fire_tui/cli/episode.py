"""fire-tui episode"""

from pathlib import Path
from typing import Any

import click

from fire_tui.cli.options import options


@click.command()
@click.argument("name", metavar="[ID]", required=False)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Serve on this port of 127.0.0.1, and not on stdio. 0 takes a free one.",
)
@click.option("--list", "only_list", is_flag=True, help="Print the ids of the suite's episodes.")
@options("out", "per_cell", "language", seed="The seed of the episodes that --list prints.")
def episode(name: str | None, port: int | None, only_list: bool, out: Path | None, **given: Any) -> None:
    """Serve the tools of the episode ID. The agent reads its task with get_request, and ends with finish.

    The verdict goes to stderr, and the episode is kept as a run that `view`, `export` and `score` take.
    """
    from importlib.util import find_spec

    from fire_tui.core.errors import InputError, install_command
    from fire_tui.core.text import printable
    from fire_tui.core.types import Verdict
    from fire_tui.suites.casework.generate import episode_named

    if only_list == bool(name):
        raise InputError("Give an episode's id, or --list to print the ids.")
    if not name:
        from fire_tui.cli.data import open_given

        (suite,) = open_given({"suites": ("casework-alone",), **given})
        click.echo("\n".join(item.id for item in suite.items()))
        return
    if any(value is not None for value in given.values()):
        raise InputError("--seed, --per-cell and --language go with --list. An id holds its own.")
    item = episode_named(name)
    if find_spec("mcp") is None:
        raise InputError(f"This needs the MCP SDK. Run: {install_command('mcp')}")

    from fire_tui.runner.served_episode import ServedEpisode, serve

    def tell(verdict: Verdict, folder: Path) -> None:
        words = f"{verdict.outcome.capitalize()}: {verdict.reason}.\nThe run is in {folder}."
        caveat = "The episode is model-written, and not reviewed by finance professionals."
        click.echo(printable(f"{words} {caveat}"), err=True)

    serve(ServedEpisode(item, out, tell), port, lambda url: click.echo(f"Serving {name} at {url}", err=True))
