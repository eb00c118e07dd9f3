"""The `review` command."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from fire_tui.cli.options import RUN

if TYPE_CHECKING:
    from fire_tui.store.reader import RunReader

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command()
@click.argument("folder", type=RUN, metavar="RUN")
@click.option("--list", "show_list", is_flag=True, help="Print the queue, the most suspect first.")
@click.option("--sheet", type=_FILE, help="Write the queue as a CSV file to fill in.")
@click.option("--apply", "to_apply", type=_FILE, help="Apply a spreadsheet's rows: all of them, or none.")
@click.option(
    "--undo", type=int, multiple=True, metavar="ENTRY", help="Take an entry back. Repeat it for more."
)
@click.option("--log", is_flag=True, help="Print every entry, with who, when and why.")
@click.option("--errata", type=_FILE, help="Write corrected golds and exclusions for later runs, as JSONL.")
@click.option("--reviewer", metavar="NAME", help="For entries that name none.  [default: your login name]")
@click.option("--reason", default="", metavar="TEXT", help="Why, for --undo.")
@click.option("--json", "as_json", is_flag=True, help="Print the result, `suspects` and `entries` as JSON.")
def review(
    folder: Path,
    show_list: bool,
    sheet: Path | None,
    to_apply: Path | None,
    undo: tuple[int, ...],
    log: bool,
    errata: Path | None,
    reviewer: str | None,
    reason: str,
    as_json: bool,
) -> None:
    """Open one queue of suspect golds, doubtful verdicts and judges' disputes.

    Scores follow each entry at once, and no model is asked. The run may still be running.
    """
    from fire_tui.cli.terminal import is_interactive
    from fire_tui.runner.review import open_for_review
    from fire_tui.store.folders import as_folder
    from fire_tui.store.grades import default_grader

    if sheet and sheet.suffix.lower() != ".csv":
        raise click.UsageError("End --sheet in .csv. Once it is filled in, --apply also reads it as .xlsx.")
    if sheet and sheet.exists():
        raise click.UsageError(f"{click.format_filename(sheet)} exists, and may hold a review. Name another.")
    if errata and errata.suffix.lower() != ".jsonl":
        raise click.UsageError("End --errata in .jsonl.")
    reviewer = default_grader() if reviewer is None else reviewer
    if not reviewer.strip():
        raise click.UsageError("--reviewer needs a name.")
    is_plain = not (show_list or sheet or to_apply or undo or log or errata or as_json)
    with open_for_review(as_folder(folder)) as store:
        last = store.reviews.last
        if is_plain and is_interactive():
            from fire_tui.cli.screens import show_app
            from fire_tui.ui.review.screen import ReviewApp

            show_app(ReviewApp(store.folder, reviewer))
            store.follow_reviews()
        elif is_plain:
            show_list = True
        if to_apply or undo:
            _save(store, to_apply, undo, reviewer, reason)
        _write_files(store, sheet, errata)
        if as_json:
            _print_json(store)
            return
        if to_apply or undo or store.reviews.last != last:
            _print_scores(store)
        if show_list:
            _print_queue(store)
        if log:
            from fire_tui.report.review import entry_in_words, review_log

            print("\n".join(map(entry_in_words, review_log(store))) or "Nobody has reviewed this run.")


def _save(store: "RunReader", path: Path | None, undo: tuple[int, ...], reviewer: str, reason: str) -> None:
    from fire_tui.cli.terminal import run_loop
    from fire_tui.core.errors import InputError
    from fire_tui.runner.review import save, undoing
    from fire_tui.runner.review_file import read_review_file
    from fire_tui.suites.formats.rows import RowError

    try:
        entries = [undoing(store, number, reviewer, reason) for number in dict.fromkeys(undo)]
    except RowError as error:
        raise InputError(f"Nothing was undone: {error}") from None
    entries += read_review_file(store, path, reviewer) if path else []
    added = run_loop(save(store, entries))
    known = f" In force already: {len(entries) - len(added):,}." * (len(added) < len(entries))
    click.echo(f"Entries added: {len(added):,}.{known}", err=True)


def _write_files(store: "RunReader", sheet: Path | None, errata: Path | None) -> None:
    from fire_tui.cli.terminal import command_line
    from fire_tui.core.files import replacing
    from fire_tui.core.text import printable
    from fire_tui.report.export import write_csv
    from fire_tui.report.suspects import SHEET_COLUMNS, sheet_rows, suspects
    from fire_tui.runner.errata import write_errata

    if sheet:
        queue = suspects(store)
        with replacing(sheet) as draft, draft.open("wb") as file:
            write_csv(SHEET_COLUMNS, sheet_rows(store, queue), file)
        command = command_line("review", store.folder, "--apply", sheet)
        click.echo(
            printable(f"Rows: {len(queue):,}. Fill in `action` and `value`, then: {command}"), err=True
        )
    if errata:
        count = write_errata(store, errata)
        click.echo(printable(f"Errata: {count:,}. Give a later run: --errata {errata}"), err=True)


def _print_json(store: "RunReader") -> None:
    from msgspec import to_builtins

    from fire_tui.cli.output import print_json
    from fire_tui.report.results import result_fields
    from fire_tui.report.review import review_log
    from fire_tui.report.suspects import suspect_fields, suspects
    from fire_tui.store.follow import StoredRun

    queue = list(map(suspect_fields, suspects(store)))
    print_json(
        result_fields(StoredRun(store)) | {"suspects": queue, "entries": to_builtins(review_log(store))}
    )


def _print_scores(store: "RunReader") -> None:
    from fire_tui.core.text import one_line
    from fire_tui.report.breakdown import pairs
    from fire_tui.report.review import review_log
    from fire_tui.report.wording import review_in_words, score_in_words
    from fire_tui.store.follow import StoredRun

    totals = (run := StoredRun(store)).totals
    reviewed = {entry.suite for entry in review_log(store)}
    for model, suite in (pair for pair in pairs(run) if pair[1] in reviewed):
        print(f"{one_line(model)} on {one_line(suite)}: {score_in_words(totals.overall(model, suite))}")
        if counts := totals.reviewed.get((model, suite)):
            print(f"  {review_in_words(totals.before_review(model, suite), counts)}")


def _print_queue(store: "RunReader") -> None:
    from fire_tui.report.suspects import suspect_lines, suspects

    print("\n".join(suspect_lines(suspects(store), store.plan)) or "Nothing is waiting for review.")
    if len(store.plan.models) * store.plan.repeats == 1:
        click.echo(
            "Golds are found suspect where replies agree, which takes more models or --repeats.", err=True
        )
