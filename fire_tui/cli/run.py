"""The commands that make a run or go on with one: run, resume, score and merge."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from fire_tui.cli.gates import Gate, gated
from fire_tui.cli.options import PRINTING, RUN, Grouped, options
from fire_tui.core.errors import Exit
from fire_tui.core.options import Group
from fire_tui.core.text import printable
from fire_tui.runner.options import RunOptions, fixed_error, options_of


@click.command(
    cls=Grouped,
    epilog="Options win over fire.toml, and that over the maker's advice for the model. With none of them, "
    "temperature is 0.6 and top-p 0.8. The sampling options never apply to the judge.",
)
@click.argument("suites", nargs=-1, required=True, metavar="SUITE...")
@options(*options_of("run"), "dry_run")
@gated()
@options("by", *PRINTING)
def run(dry_run: bool, by: tuple[str, ...], no_tui: bool, as_json: bool, gate: Gate, **given: Any) -> int:
    """Ask each model the questions of each suite, score the replies, and save it all as a run.

    \b
      fire-tui run starter -m local
      fire-tui run questions.xlsx -m openai/gpt-5.2 --limit 50 --out runs/first
      fire-tui run matrix -m vllm/Qwen/Qwen3-32B --url http://gpu-1:8000

    SUITE is a file or folder of your own items, or a name that `fire-tui data list` shows, such as
    starter, matrix or fire-exam. It may also be the group fire or dianjin, a suite file (.toml), or
    NAME=FILE for your own copy of a published suite.

    MODEL is provider/name (openai/gpt-5.2, anthropic/claude-sonnet-5-6, vllm/Qwen/Qwen3-32B), an
    alias from fire.toml, local for the embedded model, local/FILE.gguf, or python/FILE.py:FUNCTION.
    """
    if dry_run:
        return _dry_run(RunOptions(**given), by, as_json)
    from fire_tui.cli.work import work_on
    from fire_tui.report.progress import preparation_progress
    from fire_tui.runner.start import start_run

    gate.begin("--fail-under or --baseline", has_other=bool(given["baseline"]))
    with preparation_progress() as progress:
        store = start_run(named := RunOptions(**given), progress, by)
    return work_on(store, store.plan, retry=False, no_tui=no_tui, as_json=as_json, gate=gate, named=named)


def _dry_run(given: RunOptions, by: tuple[str, ...], as_json: bool) -> int:
    from fire_tui.cli.output import print_json
    from fire_tui.report.estimate import estimate_fields, estimate_lines
    from fire_tui.report.progress import preparation_progress
    from fire_tui.runner.dry_run import estimate_run

    with preparation_progress(then_prints=True) as progress:
        estimate = estimate_run(given, progress, by=by)
    if as_json:
        print_json(estimate_fields(estimate))
    else:
        print(*estimate_lines(estimate), sep="\n")
    return 0


class _ResumeCommand(Grouped):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if any(error.option_name in option.opts for option in run.params):
                raise fixed_error(error.option_name) from None
            raise


@click.command(cls=_ResumeCommand)
@click.argument("folder", type=RUN, required=False, metavar="[RUN]")
@options(
    *options_of("resume"),
    models="Name a Python function of the run again, so that it may be run.",
    judges="Name a judge that is a Python function again.",
    max_tokens={"help": "The new limit, for --retry truncated.", "group": Group.MAIN},
    config={"help": "Take addresses, keys' variables, limits and prices from this file.", "usual": ""},
)
@gated()
@options("by", *PRINTING)
def resume(
    folder: Path | None, by: tuple[str, ...], no_tui: bool, as_json: bool, gate: Gate, **given: Any
) -> int:
    """Go on with a run: by default, the latest unfinished one.

    No stored reply is asked for again. Failed and unjudged items are tried again, unless
    --count-failed zero closes them. The run keeps its settings: no fire.toml is read without --config,
    except to look up a new --reader.
    """
    from fire_tui.cli.work import work_on
    from fire_tui.report.stream import in_background
    from fire_tui.runner.resume import resume_run

    store, plan, retry, notes = resume_run(folder, named := RunOptions(**given))
    with ExitStack() as on_error:
        on_error.callback(store.close)
        gate.begin("--fail-under", has_other=bool(plan.baseline))
        if by:
            from fire_tui.store.tags import require_stored_tags

            require_stored_tags([store], by)
        on_error.pop_all()
    for note in notes:
        in_background(sys.stderr).write(f"{printable(note)}\n")
    return work_on(store, plan, retry=retry, no_tui=no_tui, as_json=as_json, gate=gate, named=named)


@click.command(cls=Grouped)
@click.argument("source", type=RUN, metavar="RUN-or-FILE")
@options(*options_of("score"), hidden="url")
@gated()
@options("by", *PRINTING)
def score(source: Path, by: tuple[str, ...], no_tui: bool, as_json: bool, gate: Gate, **given: Any) -> int:
    """Score saved replies into a new run, with no generation.

    The source is a run, a file of items with a `response` field, or a result file of FIRE's own
    harness or DianJin's CFLUE script. Where it has verdicts, each one that differs is listed.
    """
    from fire_tui.cli.terminal import command_line
    from fire_tui.cli.work import work_on
    from fire_tui.report.progress import preparation_progress
    from fire_tui.runner.rescore import changed_suites, start_rescoring

    gate.begin("--fail-under")
    with preparation_progress() as progress:
        store = start_rescoring(source, RunOptions(**given), progress, by)
    # With no model to ask it is over in moments, and what matters is the list that it prints.
    no_tui = no_tui or not store.plan.callees
    code = work_on(store, store.plan, retry=False, no_tui=no_tui, as_json=as_json, gate=gate)
    if changed := list(changed_suites(store.plan)):
        names = ", ".join(suite.source for suite in changed)
        items = [word for suite in changed for word in ("--items", suite.argument)]
        advice = (
            f"{names} {'has' if len(changed) == 1 else 'have'} changed since the run, which keeps its own "
            f"copy of the items. To score by the new golds: {command_line('score', source, *items)}"
        )
        click.echo(printable(advice), err=True)
    return code


@click.command()
@click.argument("folders", type=RUN, nargs=-1, required=True, metavar="RUN...")
@options("out", *PRINTING)
def merge(folders: tuple[Path, ...], out: Path | None, no_tui: bool, as_json: bool) -> Exit:
    """Join the runs that --shard made into one new run.

    Every shard must be there once, and all must have asked alike. What a shard left unfinished can
    be resumed in the new run.
    """
    from fire_tui.cli.output import print_result, resume_command
    from fire_tui.runner.merge import merge_runs
    from fire_tui.store.follow import StoredRun
    from fire_tui.store.reader import RunReader

    with RunReader(merge_runs(folders, out)) as store:
        click.echo(printable(f"Saved to {store.folder}"), err=True)
        print_result(StoredRun(store), as_json)
        if store.is_complete():
            return Exit.COMPLETE
        click.echo(f"Resume with: {resume_command(store.folder, store.plan)}", err=True)
        return Exit.INCOMPLETE
