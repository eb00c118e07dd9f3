"""Opens the screens of stored runs and files. A signal closes one, and restores the terminal."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fire_tui.cli.terminal import on_signals, run_loop
from fire_tui.core.errors import Exit
from fire_tui.store.follow import StoredRun
from fire_tui.store.reader import RunReader

if TYPE_CHECKING:
    from fire_tui.report.pairing import Comparison
    from fire_tui.ui.base import FireApp
    from fire_tui.ui.dashboard.ranking import Wanted


def show_app(app: "FireApp[None]") -> None:
    async def show() -> None:
        with on_signals(lambda _: app.exit()):
            await app.run_async()

    run_loop(show())


def show_dashboard(
    runs: Iterable[Path | StoredRun],
    opening: "Comparison | None" = None,
    ranked: "Wanted | None" = None,
    by: Sequence[str] = (),
) -> None:
    from fire_tui.ui.dashboard.app import view_dashboard

    async def show() -> None:
        showing = asyncio.create_task(view_dashboard(views, opening, ranked, by))
        with on_signals(lambda _: showing.cancel()):
            await asyncio.wait([showing])
        if showing.cancelled():
            raise click.exceptions.Exit(Exit.INTERRUPTED)
        showing.result()

    with ExitStack() as stack:
        views = [
            StoredRun(stack.enter_context(RunReader(run))) if isinstance(run, Path) else run for run in runs
        ]
        run_loop(show())
