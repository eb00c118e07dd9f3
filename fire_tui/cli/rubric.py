"""fire-tui rubric"""

from pathlib import Path
from typing import Any

import click

from fire_tui.cli.options import FILE, LIMITS, PRINTING, Grouped, options
from fire_tui.core.errors import Exit, InputError

_PRODUCT = click.Path(dir_okay=False, path_type=Path)
_step_options = options("out", "prompts", *LIMITS, *PRINTING, out={"key": "run_dir"})


@click.group()
def rubric() -> None:
    """Make a five-level rubric for each of your questions: draft, then review, then validate."""


@rubric.command(cls=Grouped, short_help="Have models propose and merge rubrics.")
@click.argument("questions", type=click.Path(exists=True, path_type=Path))
@options(models="A proposer. Repeat it.")
@click.option("--synthesizer", metavar="MODEL", help="Merges the proposals.  [default: the first -m]")
@click.option(
    "--out", "product", type=_PRODUCT, default="rubrics.jsonl", show_default=True, help="The file of rubrics."
)
@_step_options
def draft(
    questions: Path, synthesizer: str | None, product: Path, no_tui: bool, as_json: bool, **given: Any
) -> int:
    """Have each model propose a rubric for each question, and the synthesizer merge them.

    --url is the proposers' address and --judge-url the synthesizer's. A rubric that is already in
    --out stays as it is, and is not paid for again.
    """
    from fire_tui.cli.endings import print_draft
    from fire_tui.cli.work import work_on
    from fire_tui.judging.rubric_steps import DraftResult, start_drafting
    from fire_tui.report.progress import preparation_progress
    from fire_tui.runner.options import RunOptions

    with preparation_progress() as progress:
        store = start_drafting(questions, product, synthesizer, RunOptions(suites=(), **given), progress)
    if store is None:
        click.echo("Every question has its rubric already. Delete a row to have it drafted again.", err=True)
        print_draft(DraftResult(str(product)), None, as_json)
        return Exit.COMPLETE
    return work_on(store, store.plan, retry=False, no_tui=no_tui, as_json=as_json)


@rubric.command(short_help="Edit, accept or reject each rubric.")
@click.argument("file", type=FILE)
def review(file: Path) -> None:
    """Edit, accept or reject each rubric, flagged ones first. Every action is saved to FILE at once."""
    from fire_tui.cli.terminal import is_interactive
    from fire_tui.judging import rubric_file

    entries = rubric_file.load(file)
    if not is_interactive():
        raise InputError("Review needs a terminal. An edit to `rubric` in the file counts as a person's too.")
    from fire_tui.cli.screens import show_app
    from fire_tui.ui.rubrics import RubricApp

    show_app(RubricApp(file, entries))


@rubric.command(cls=Grouped, short_help="Try rubrics on sampled replies.")
@click.argument("file", type=FILE)
@options(
    "models",
    "judges",
    "judge_repeats",
    models="A model to sample. Repeat it.",
    repeats="Replies from each model.",
    max_tokens="The limit on a sampled reply.",
)
@click.option("--only-new", is_flag=True, help="Leave out the rubrics that have passed already.")
@click.option("--out", "product", type=_PRODUCT, help="The items file.  [default: FILE.validated.jsonl]")
@_step_options
def validate(
    file: Path, product: Path | None, only_new: bool, no_tui: bool, as_json: bool, **given: Any
) -> int:
    """Sample replies, have judges or people grade them, and write the rubrics that pass to --out.

    A rubric is flagged in FILE, for review, if a grader cannot apply it, if two graders are 2 or more
    apart on a reply, or if its best and worst replies are less than 1 apart. With no --judge, people grade.
    """
    from fire_tui.cli.work import work_on
    from fire_tui.judging.rubric_steps import start_validating
    from fire_tui.report.progress import preparation_progress
    from fire_tui.runner.options import RunOptions

    product = product or file.with_suffix(".validated.jsonl")
    with preparation_progress() as progress:
        store = start_validating(file, product, only_new, RunOptions(suites=(), **given), progress)
    return work_on(store, store.plan, retry=False, no_tui=no_tui, as_json=as_json)
