"""The commands that set judges beside people: judge check, judge dataset and grade."""

from pathlib import Path
from typing import Any

import click

from fire_tui.cli.options import (
    LIMITS,
    PRINTING,
    RUN,
    Grouped,
    flag,
    options,
)
from fire_tui.core.options import Group, Option

_HELD_OUT = Option(
    "The share of questions kept for `judge check`.",
    "SHARE",
    least=0,
    below=1,
    key="held_out",
    field="held_out",
    kind=float,
    default=0.2,
)


@click.group()
def judge() -> None:
    """Check a judge against people's grades, or build data to train one."""


@judge.command(cls=Grouped, short_help="Measure how far judges agree with people.")
@click.argument("source", type=click.Path(path_type=Path), metavar="FILE-or-RUN")
@click.option(
    "--probe",
    is_flag=True,
    help="Also grade each reply padded, and with a verdict planted in it. It triples the calls.",
)
@options(
    "judges",
    "judge_repeats",
    "limit",
    "seed",
    "data_dir",
    "prompts",
    "out",
    *LIMITS,
    *PRINTING,
    hidden="url",
    dry_run="Count the calls, and ask nothing.",
    judge_repeats={"usual": "4"},
    limit="Check a random sample of this many rows.",
    seed={"help": "Seeds that sample.", "group": Group.MAIN},
)
def check(source: Path, probe: bool, dry_run: bool, no_tui: bool, as_json: bool, **given: Any) -> int:
    """Have each judge grade replies that people have graded, and compare.

    The source is a run that people have graded, or a file whose rows have `question`, `rubric`,
    `response`, `human_score` (1 to 5) and optionally `reference`. For right-or-wrong labels, the rows
    have `question`, `answer`, `response` and `label`, or are FinanceBench's results. Each judge grades
    each row four times, unless --judge-repeats says otherwise.
    """
    from fire_tui.cli.output import print_json
    from fire_tui.cli.work import work_on
    from fire_tui.judging.check import calls_of, prepare_check
    from fire_tui.judging.check_text import calls_line
    from fire_tui.report.progress import preparation_progress
    from fire_tui.runner.options import RunOptions
    from fire_tui.runner.steps import start_step, step_plan

    if given["url"]:
        raise click.UsageError("A check asks no model but the judge. Its address goes in --judge-url.")
    step, items, asked = prepare_check(source, probe, RunOptions(suites=(), **given))
    with preparation_progress() as progress:
        store = None if dry_run else start_step(step, items, asked, progress)
        counts = calls_of(store.plan if store else step_plan(step, asked, progress), len(items), probe)
    if dry_run and as_json:
        print_json(counts)
    else:
        click.echo(calls_line(counts), err=not dry_run)
    if store is None:
        return 0
    return work_on(store, store.plan, retry=False, no_tui=no_tui, as_json=as_json)


@judge.command(cls=Grouped, short_help="Build training data for a judge.")
@click.argument("sources", type=click.Path(path_type=Path), nargs=-1, required=True, metavar="SOURCE...")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), required=True, help="The folder for the files."
)
@click.option("-m", "--model", metavar="MODEL", help="Expands each reason. Without it no call is made.")
@flag(_HELD_OUT, default=_HELD_OUT.default)
@click.option("--seed", type=int, default=0, help="Decides the split and the top-up.  [default: 0]")
@options("prompts", *LIMITS, *PRINTING)
def dataset(
    sources: tuple[Path, ...],
    out: Path,
    model: str | None,
    held_out: float,
    seed: int,
    no_tui: bool,
    as_json: bool,
    **given: Any,
) -> int:
    """Turn graded replies into chat JSONL for training a judge, and hold some out to check it.

    A source is a run, or a file that `judge check` reads. Runs with several judges top up rare grades.
    """
    from fire_tui.cli.endings import print_dataset
    from fire_tui.cli.work import work_on
    from fire_tui.core.errors import InputError
    from fire_tui.judging.dataset import (
        HELD_OUT,
        RUN,
        TRAIN,
        as_step,
        read_examples,
        split_examples,
        write_plain,
    )
    from fire_tui.prompts import load_templates
    from fire_tui.report.progress import preparation_progress
    from fire_tui.runner.config import load_config
    from fire_tui.runner.options import RunOptions
    from fire_tui.runner.steps import start_step
    from fire_tui.store.create import refuse_existing_run

    refuse_existing_run(out / RUN)
    if (out / TRAIN).exists() or (out / HELD_OUT).exists():
        raise InputError(f"{out} already holds a data set. Choose another --out.")
    split = split_examples([each for source in sources for each in read_examples(source)], held_out, seed)
    if model is None:
        templates = load_templates(given["prompts"] or load_config(given["config"]).folder("prompts"))
        print_dataset(write_plain(split, templates, out), None, as_json)
        return 0
    # The engine asks this model as it asks a judge.
    given["judge_url"] += given.pop("url")
    given["judge_concurrency"] = given["judge_concurrency"] or given["concurrency"]
    options = RunOptions(suites=(), judges=(model,), judge_repeats=1, out=out / RUN, **given)
    step, items = as_step(split, sources[0])
    with preparation_progress() as progress:
        store = start_step(step, items, options, progress)
    return work_on(store, store.plan, retry=False, no_tui=no_tui, as_json=as_json)


@click.command()
@click.argument("folder", type=RUN, metavar="RUN")
@click.option("--grader", metavar="NAME", help="Whose grades these are.  [default: your login name]")
@click.option("--disputed-first", is_flag=True, help="Begin where a panel's judges differ by two or more.")
@click.option(
    "--sample",
    type=click.IntRange(min=10),
    metavar="N",
    help="Replies of each model and suite to draw at random, to correct the judge's bias.  [default: 30]",
)
def grade(folder: Path, grader: str | None, disputed_first: bool, sample: int | None) -> None:
    """Grade replies from 1 to 5 against their rubrics, with the model and the judge's grade hidden.

    Each grade is saved at once in the run, which may still be running.
    """
    from fire_tui.cli.screens import show_app
    from fire_tui.cli.terminal import command_line, is_interactive
    from fire_tui.core.errors import InputError
    from fire_tui.core.text import printable
    from fire_tui.store.folders import as_folder
    from fire_tui.store.grades import default_grader, gradable, people_grades
    from fire_tui.store.grading_sample import draw_sample, sampled_keys
    from fire_tui.store.reader import RunReader
    from fire_tui.ui.grading import GradingApp, GradingQueue

    folder = as_folder(folder)
    with RunReader(folder) as store:
        if not (gradable(store) or store.is_running()):
            raise InputError(f"{folder} has no reply to an item with a rubric, so there is nothing to grade.")
        if disputed_first and len(store.plan.judges) < 2:
            raise InputError(f"--disputed-first needs a run with several judges, and {folder} is not one.")
        if not is_interactive():
            raise InputError("Grading needs a terminal.")
        if sample:
            draw_sample(store, sample)
        queue = GradingQueue(folder, default_grader() if grader is None else grader)
        show_app(GradingApp(queue, disputed_first=disputed_first))
        given = people_grades(store)
        done = sum(each.grader == queue.grader for each in given)
        click.echo(f"{queue.grader} has graded {done:,} of {len(gradable(store)):,} replies.")
        if drawn := sampled_keys(store):
            left = len(drawn.keys() - {each.key for each in given})
            view = printable(command_line("view", folder, "--no-tui"))
            click.echo(
                f"The random sample needs {left:,} more." if left else f"For the corrected score: {view}"
            )
    click.echo(printable(f"To export the grades: {command_line('export', folder, '--grades')}"), err=True)
