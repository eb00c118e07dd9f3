"""Works on a run under a front end, then says how it ended and how to go on."""

import asyncio
import gc
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stderr, redirect_stdout, suppress
from functools import partial

from fire_tui.cli.gates import Gate
from fire_tui.cli.output import (
    how_to_go_on,
    how_to_race_on,
    print_result,
    resume_command,
)
from fire_tui.cli.terminal import (
    command_line,
    is_interactive,
    run_loop,
    stdout_as_stderr,
    stopping_on_signals,
)
from fire_tui.core.errors import Exit, FireError, InputError, RejectedError, StoreError
from fire_tui.core.plan import Plan
from fire_tui.core.text import printable
from fire_tui.engine.run import Run
from fire_tui.report.batches import are_bought, left_lines, opening_lines
from fire_tui.report.progress import preparation_progress, show_progress
from fire_tui.report.race import rounds_ahead
from fire_tui.report.stream import (
    BackgroundStream,
    ForgivingStream,
    as_file,
    in_background,
    is_same_file,
    is_terminal,
)
from fire_tui.runner.options import RunOptions
from fire_tui.runner.work import work
from fire_tui.store.writer import RunWriter


def work_on(
    store: RunWriter,
    plan: Plan,
    *,
    retry: bool,
    no_tui: bool,
    as_json: bool,
    gate: Gate | None = None,
    named: RunOptions | None = None,
) -> Exit:
    stderr = in_background(sys.stderr)
    began_in, advice, code = store.folder, f"Resume with: {resume_command(store.folder, plan)}", None
    try:
        dashboard = is_interactive() and not (no_tui or as_json or plan.step)
        by = gate.by if gate else ()
        front_end = partial(_show, store=store, by=by, dashboard=dashboard, stderr=stderr)
        # Plugins and libraries write there too, and what a user's tools print must not spoil the result.
        printed = as_file(stderr) if plan.tool_sources else sys.stdout
        of_programs = stdout_as_stderr() if plan.tool_sources and not dashboard else nullcontext()
        with of_programs, redirect_stderr(as_file(stderr)), redirect_stdout(printed):
            run = work(
                store, plan, preparation_progress(), front_end, retry=retry, named=named, run_loop=run_loop
            )
        advice = "" if run.exit_code == Exit.COMPLETE else how_to_go_on(run, run.error)
        _print_ending(run, as_json, by, stderr)
        if are_bought(run.status()):
            cancel = resume_command(run.folder, plan, "--cancel-batches")
            advice += f"\nTo cancel the batches, and keep what they have finished: {cancel}"
        if store.folder != began_in and not isinstance(run.error, StoreError):
            stderr.write_whole(printable(f"The run was moved, and is saved in {store.folder}\n"))
        if store.saver.is_held:
            stderr.write_whole(
                "Another program still holds run.db, so some replies are in a file beside it.\n"
            )
        if not (advice or as_json or plan.scored_from):
            advice = how_to_race_on(run)
        if not (advice or as_json or plan.step or plan.until_decided) and len(plan.models) == 2:
            advice = f"See whether they really differ: {printable(command_line('compare', store.folder))}"
        code = run.exit_code
        if gate and (gate.is_set or plan.baseline) and code in (Exit.COMPLETE, Exit.INCOMPLETE):
            stderr.settle()
            gate.hold_run(run)
            code = gate.decide()
        return code
    finally:
        if advice:
            stderr.write_whole(f"{advice}\n")
        # What went wrong is said however long that takes. Mere progress does not keep the process alive.
        if code not in (Exit.COMPLETE, Exit.INTERRUPTED):
            stderr.wait()
        stderr.settle()


async def _show(
    run: Run, store: RunWriter, by: Sequence[str], dashboard: bool, stderr: BackgroundStream
) -> None:
    # Said first as well, for a run that is killed before it can say anything more.
    stderr.write(printable(f"Saving to {run.folder}\n"))
    if run.plan.batch and run.plan.callees and not (store.cancel_batches or run.totals.overall().complete):
        for line in filter(None, (*opening_lines(run.plan), rounds_ahead(run))):
            stderr.write(f"{line}\n")
    # What is loaded by now stays for good, and a request's objects die young without the collector.
    gc.freeze()
    if dashboard:
        from fire_tui.ui.dashboard.app import run_dashboard

        gc.freeze()  # Textual too: a collection that walked it would hold up a key press.
        done_before = run.totals.overall().done

        def nothing_to_show() -> bool:
            if isinstance(run.error, RejectedError):
                return run.totals.overall().done == done_before
            return not isinstance(run.error, FireError | None)

        signalled = asyncio.Event()
        with stopping_on_signals(run, signalled.set):
            showing = asyncio.create_task(run_dashboard(run, nothing_to_show, by))
            closing = asyncio.create_task(signalled.wait())
            closing.add_done_callback(lambda _: showing.cancel())
            saving = asyncio.create_task(_keep_saving(store))
            with suppress(asyncio.CancelledError):
                await showing
            closing.cancel()
            saving.cancel()
    else:
        with stopping_on_signals(run, lambda: None):
            showing = asyncio.create_task(show_progress(run))
            await run.run()
            showing.cancel()
            await asyncio.wait([showing])


async def _keep_saving(store: RunWriter) -> None:
    """A dashboard stays open after its run has ended, when the run may yet be let go of, or moved."""
    while True:
        await asyncio.sleep(1)
        store.flush()


def _print_ending(run: Run, as_json: bool, by: Sequence[str], stderr: BackgroundStream) -> None:
    if is_same_file(sys.stdout, sys.stderr):
        stderr.wait()
    # A run that was refused at the door has no figures, and its one line says all.
    printed = as_json or not run.error or run.totals.overall().done
    try:
        if printed:
            print_result(run, as_json, by=by)
    except OSError:
        # The terminal that was closed is no reason to change the exit code.
        if run.exit_code != Exit.INTERRUPTED:
            raise
        ForgivingStream(sys.stdout).flush()
    except InputError:
        # A run that is gone has no result to read, and its error says why.
        if not isinstance(run.error, StoreError):
            raise
        printed = False
    if as_json or run.plan.step or not (printed and is_terminal(sys.stdout)):
        for line in left_lines(run.status().batches):
            stderr.write_whole(f"{line}\n")
    # The tables end with the error too; a terminal need not show it twice.
    if run.error and not (printed and is_terminal(sys.stdout) and not as_json):
        stderr.write_whole(f"Error: {printable(str(run.error))}\n")
