"""The command that writes a report."""

import sys
from pathlib import Path
from typing import Any

import click

from fire_tui.cli.options import flag, options
from fire_tui.cli.rank import WEIGHTS, read_weights
from fire_tui.runner.options import OF_REPORT

_FORMATS = {".html": "html", ".htm": "html", ".md": "md", ".markdown": "md", ".json": "json"}


@click.command()
@click.argument("names", nargs=-1, metavar="[RUN[:MODEL]]...")
@click.option(
    "--format",
    "form",
    type=click.Choice(["html", "md", "json"], case_sensitive=False),
    help="By default, as the extension of --out says; on stdout, md.",
)
@click.option("--out", type=click.Path(path_type=Path, dir_okay=False), help="The file to write, not stdout.")
@click.option("--no-text", is_flag=True, help="Leave out questions, replies, answers and reasons.")
@flag(OF_REPORT["title"])
@flag(OF_REPORT["purpose"])
@flag(OF_REPORT["author"])
@flag(OF_REPORT["signers"])
@flag(OF_REPORT["language"])
@flag(OF_REPORT["by"])
@WEIGHTS
@flag(OF_REPORT["paper"])
@options(config="The file whose [report] table fills in these options.")
def report(
    names: tuple[str, ...],
    form: str | None,
    out: Path | None,
    no_text: bool,
    weights: tuple[str, ...],
    config: Path | None,
    **given: Any,
) -> None:
    """Write one report on these runs: by default, the latest. The HTML is one file that works offline.

    Its first page has the ranking, the weak spots and room to sign. A judge's check may be among the runs.
    """
    from fire_tui.report.document.build import document
    from fire_tui.report.document.render import check_destination, render, save
    from fire_tui.runner.config import report_table
    from fire_tui.runner.options import ReportOptions
    from fire_tui.store.folders import latest

    if out:
        check_destination(out)
    form = form or (_FORMATS.get(out.suffix.lower()) if out else "md")
    if form is None:
        raise click.UsageError("End --out in .html, .md or .json, or give --format.")
    chosen = report_table(config) | {name: value for name, value in given.items() if value not in (None, ())}
    whole = document(names or [latest()], ReportOptions(**chosen), read_weights(weights), text=not no_text)
    content = render(whole, form).encode(errors="replace")
    if out:
        save(content, out)
        click.echo(f"Wrote {click.format_filename(out)}", err=True)
    else:
        sys.stdout.buffer.write(content)
