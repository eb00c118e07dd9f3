"""The commands that read runs: view, runs and export."""

import sys
from contextlib import ExitStack
from pathlib import Path

import click

from fire_tui.cli.gates import Gate, gated
from fire_tui.cli.options import FOLDER, PRINTING, RUN, options


@click.command()
@click.argument("folders", type=RUN, nargs=-1, metavar="[RUN]...")
@click.option("--details", is_flag=True, help="With several models, print each one's tables too.")
@gated()
@options("by", *PRINTING)
def view(
    folders: tuple[Path, ...], by: tuple[str, ...], details: bool, gate: Gate, no_tui: bool, as_json: bool
) -> int:
    """Open the dashboard on runs, finished or running: by default, the latest."""
    from fire_tui.cli.output import how_to_go_on, print_result
    from fire_tui.cli.screens import show_dashboard
    from fire_tui.cli.terminal import is_interactive
    from fire_tui.store.folders import as_folder, latest
    from fire_tui.store.follow import StoredRun
    from fire_tui.store.reader import RunReader

    gate.begin("--fail-under")
    with ExitStack() as stack:
        views = [
            StoredRun(stack.enter_context(RunReader(as_folder(folder)))) for folder in folders or [latest()]
        ]
        if gate.is_set:
            for stored in views:
                stored.store.require_scores()
        scored = [stored for stored in views if not stored.plan.step]
        if scored and is_interactive() and not (no_tui or as_json or details or gate.is_set):
            if by:
                from fire_tui.store.tags import require_stored_tags

                require_stored_tags((stored.store for stored in views), by)
            show_dashboard(scored, by=by)
        for stored in views:
            stopped = stored.status().state == "incomplete"
            print_result(stored, as_json, details=details, by=by)
            if stopped:
                click.echo(how_to_go_on(stored), err=True)
            gate.hold_scores(stored, with_run=len(views) > 1)
        return gate.decide() if gate.is_set else 0


@click.command()
@click.argument("parent", type=FOLDER, required=False, metavar="[FOLDER]")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def runs(parent: Path | None, as_json: bool) -> None:
    """List the runs in FOLDER, or else in runs/ and here, the latest first."""
    from msgspec import to_builtins

    from fire_tui.cli.output import print_json
    from fire_tui.report.results import list_runs, print_runs

    listed = list_runs(parent)
    if as_json:
        print_json(to_builtins(listed))
    elif listed:
        print_runs(listed, sys.stdout)
    else:
        click.echo("No runs here yet. Start one with: fire-tui run starter -m local", err=True)


@click.command()
@click.argument("folder", type=RUN, metavar="RUN")
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "csv"], case_sensitive=False),
    default="jsonl",
    help="A JSON object on each line, or a table for Excel.  [default: jsonl]",
)
@click.option(
    "--disagreements",
    is_flag=True,
    help="Only where judge and rule differ, judges are two grades apart, or an earlier scoring differs.",
)
@click.option("--grades", is_flag=True, help="People's grades, in the columns that `judge check` reads.")
def export(folder: Path, form: str, disagreements: bool, grades: bool) -> None:
    """Print a run's replies and verdicts on stdout, in UTF-8, one row a reply.

    The CSV is made for Excel: it cuts very long cells, and marks text that looks like a formula.
    """
    from fire_tui.report.export import column_names, grade_columns, grade_rows, reply_rows, write_csv
    from fire_tui.store.folders import as_folder
    from fire_tui.store.reader import RunReader

    if grades and disagreements:
        raise click.UsageError("Give --grades or --disagreements, not both.")
    with RunReader(as_folder(folder)) as store:
        if not grades:
            store.require_scores()
        rows = grade_rows(store) if grades else reply_rows(store, only_disagreements=disagreements)
        if form == "csv":
            write_csv(grade_columns() if grades else column_names(), rows, sys.stdout.buffer)
        else:
            from fire_tui.cli.output import print_jsonl

            print_jsonl(rows)
