"""fire-tui data"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fire_tui.cli.options import options

if TYPE_CHECKING:
    from fire_tui.suites.catalog import OpenSuite

_SUITES = click.argument("suites", nargs=-1, required=True, metavar="SUITE...")
_USE = {"no": "NOT FOR COMMERCIAL USE: ", "unknown": "Commercial use unclear: ", "yes": ""}


_place_options = options("data_dir", "config")
_item_options = options(
    "data_dir",
    "config",
    "per_cell",
    "language",
    "seed",
    "shots",
    "as_published",
    "prompts",
    "skip_unanswered",
)


@click.group(short_help="List, download, check and print suites.")
def data() -> None:
    """Work with suites and with your own files of items. No model is asked."""


@data.command("list", short_help="Show the suites, and which are on this machine.")
@_place_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON array.")
def list_(data_dir: Path | None, config: Path | None, as_json: bool) -> None:
    """Show what each suite is, whether it needs a judge, whether its data is here, and its terms."""
    from msgspec import to_builtins

    from fire_tui.runner.config import load_config
    from fire_tui.suites.builtin import GROUPS, list_suites

    listed = list_suites(data_dir or load_config(config).folder("data_dir"))
    if as_json:
        from fire_tui.cli.output import print_json

        print_json(to_builtins(listed, enc_hook=str))
        return
    rows = [("SUITE", "JUDGE", "DATA", "WHAT"), *((s.name, s.judge, s.data, s.about) for s in listed)]
    width = max(len(row[0]) for row in rows)
    _say(*(f"{name:{width}}  {judge:8}  {state:14}  {about}" for name, judge, state, about in rows), "")
    terms = [(s.name, f"{_USE[s.commercial_use]}{s.terms}") for s in listed]
    _say(*(f"{name:{width}}  {words}" for name, words in [("SUITE", "TERMS"), *terms]), "")
    _say(*(f"The group {name} is {', '.join(members)}." for name, members in GROUPS.items()))


@data.command(short_help="Download suites for later use.")
@_SUITES
@_place_options
def pull(**given: Any) -> None:
    """Download each suite that is not here yet, and print where its data is."""
    _say(*(f"{suite.spec.name}: {suite.path}" for suite in open_given(given)))


@data.command(short_help="Count a suite's items and list its problems.")
@_SUITES
@_item_options
def check(**given: Any) -> int:
    """Show counts by kind and cell, one prompt, and every problem with its row. Exits with 2 if any."""
    from fire_tui.core.errors import Exit
    from fire_tui.report.wording import counted
    from fire_tui.scorers.scoring import gold_problem
    from fire_tui.suites.check import Check, preview

    code = Exit.COMPLETE
    for suite in open_given(given):
        found = Check(suite, gold_problem)
        _say(f"{suite.spec.name}: {counted(found.kinds.total(), 'item')} in {suite.path}", *suite.spec.notes)
        if found.first:
            tables = {
                "By kind": found.kinds,
                "By cell": found.cells,
                "Turns, by kind": found.turns,
                "Tools, and the items that offer each": found.tools,
                "Documents, and their characters": found.documents,
            }
            for title, counts in tables.items():
                if counts:
                    _say("", title, *(f"{count:8,}  {name}" for name, count in sorted(counts.items())))
            lines = (f"  {line}".rstrip() for part in preview(found.first) for line in part.split("\n"))
            _say("", f"The prompt of item {found.first.id}", *lines)
        if found.warnings:
            _say("", counted(len(found.warnings), "warning"), *(f"  {each}" for each in found.warnings))
        _say("", counted(len(found.problems), "problem"), *(f"  {each}" for each in found.problems), "")
        if found.problems:
            code = Exit.BAD_INPUT
    return code


@data.command(short_help="Print a suite's items as JSONL.")
@_SUITES
@_item_options
def export(**given: Any) -> None:
    """Print items in UTF-8, as JSONL that `run` reads back to the same items, cells and prompts.

    With several suites, each id begins with its suite's name.
    """
    from msgspec.structs import replace

    from fire_tui.cli.output import print_jsonl
    from fire_tui.core.text import printable
    from fire_tui.prompts import load_templates
    from fire_tui.suites.own.items import as_row
    from fire_tui.suites.prompter import Prompter

    suites = open_given(given)
    for suite in suites:  # A bad row must not leave half a file that looks whole.
        for _ in suite.items():
            pass
    for suite in suites:
        prompter = Prompter(replace(suite.context, templates=load_templates(), shots=0))
        prefix = f"{suite.spec.name}/" if len(suites) > 1 else ""
        print_jsonl(as_row(replace(item, id=prefix + item.id), prompter) for item in suite.items())
        for note in suite.spec.notes:
            click.echo(printable(note), err=True)


def open_given(given: dict[str, Any]) -> "list[OpenSuite]":
    from fire_tui.report.progress import preparation_progress
    from fire_tui.runner.config import load_config, suite_context
    from fire_tui.runner.options import RunOptions
    from fire_tui.suites.catalog import open_suites

    chosen = RunOptions(**given)
    with preparation_progress(then_prints=True) as progress:
        return open_suites(chosen.suites, suite_context(chosen, load_config(chosen.config), progress))


def _say(*lines: str) -> None:
    from fire_tui.core.text import printable

    click.echo(printable("\n".join(lines)))
