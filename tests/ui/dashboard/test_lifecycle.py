"""However the dashboard ends, the run is never cut off."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from textual import events

import fire_tui
from fire_tui.core.types import ToolCall
from fire_tui.stats.status import Activity, RequestView, Status
from fire_tui.ui.dashboard import app as module
from tests.items import choices
from tests.report.runs import mixed_run
from tests.ui.screen import shown, until


@pytest.fixture
async def live(monkeypatch):
    """A run under `run_dashboard`, with the app and the task that awaits both."""
    apps = []

    class Headless(module.Dashboard):
        CSS_PATH = Path(module.__file__).with_name("dashboard.tcss")

        async def run_async(self):
            apps.append(self)
            await super().run_async(headless=True, size=(80, 24))

    monkeypatch.setattr(module, "Dashboard", Headless)
    run = mixed_run(finished=False)
    task = asyncio.create_task(module.run_dashboard(run))
    await until(lambda: apps and apps[0].screen_stack and "Banking" in shown(apps[0]))
    yield run, apps[0], task
    run.may_end.set()
    task.cancel()
    await asyncio.wait([task])


def press(app, key):
    app.post_message(events.Key(key, None))


async def test_quitting_warns_of_a_tool_that_is_running(live):
    run, app, _ = live
    running = RequestView("m", "model", "q0", 1.0, "", False, 1, ToolCall("pay", "{}"), runs_tool=True)
    run.activity = lambda: Activity(in_flight=(running,))
    press(app, "q")
    await until(lambda: "A tool is running" in shown(app))


async def test_quitting_waits_for_the_replies_in_flight(live):
    run, app, task = live
    press(app, "q")
    await until(lambda: "Stop the run?" in shown(app))
    assert run.stops == []
    press(app, "w")
    await until(lambda: "waiting for 3 replies in flight" in shown(app))
    assert (run.stops, task.done()) == ([False], False)

    run.may_end.set()
    await task
    assert run.ended


async def test_a_second_press_leaves_now(live):
    run, app, task = live
    press(app, "ctrl+c")
    press(app, "ctrl+c")
    await task
    assert run.stops == [False, True]


async def test_it_stays_open_after_the_run_and_says_what_stopped_it(live):
    run, app, task = live
    run.now = Status("running", notice="The key was refused.")
    run.may_end.set()
    await until(lambda: "Incomplete: The key was refused." in shown(app))
    assert not task.done()

    press(app, "q")
    await task
    assert run.stops == []


async def test_a_crash_of_the_dashboard_stops_the_run_gracefully(live):
    run, app, task = live
    app.call_later(lambda: 1 / 0)
    await until(lambda: run.stops)
    assert (run.stops, task.done()) == ([False], False)

    run.may_end.set()
    await task
    assert run.ended


async def test_cancelling_closes_the_dashboard_but_outlasts_the_run(live):
    run, app, task = live
    task.cancel()
    await until(lambda: len(run.stops) == 2)
    assert (any(run.stops), app.is_running, task.done()) == (False, False, False)

    run.may_end.set()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert run.ended


_IN_A_TERMINAL = """
import asyncio, sys
from fire_tui.stats.status import Status
from fire_tui.core.types import ToolCall
from fire_tui.stats.status import Activity, RequestView
from fire_tui.ui.dashboard import app, overview
from tests.report.runs import mixed_run
from tests.ui.screen import until

async def main():
    overview.TICK_SECONDS = 0.01
    run = mixed_run(False)
    task = asyncio.create_task(app.run_dashboard(run))
    await asyncio.to_thread(open(int(sys.argv[1])).read)
    seconds = []
    run.status = lambda: seconds.append(1) or Status("running", elapsed=len(seconds))
    await until(lambda: len(seconds) > 200 or run.stops)  # more frames than Textual will queue
    run.may_end.set()
    await until(lambda: run.ended)
    task.cancel()
    await asyncio.wait([task])
    sys.exit(7 if run.ended else 1)

asyncio.run(main())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.slow
def test_a_real_terminal_is_restored_and_a_closed_one_blocks_nothing(closed):
    ours, theirs = os.openpty()
    wait, go = os.pipe()
    child = subprocess.Popen(
        [sys.executable, "-c", _IN_A_TERMINAL, str(wait)],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"TERM": "xterm-256color"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        pass_fds=[wait],
    )
    os.close(theirs)
    os.close(wait)
    try:
        with os.fdopen(ours, "rb", buffering=0) as terminal:
            output = b""
            while b"Banking" not in output:
                output += terminal.read(65536)
            if closed:
                terminal.close()
            os.close(go)
            while not closed and b"\x1b[?1049l" not in output:
                output += terminal.read(65536)
            assert child.wait(120) == 7
    finally:
        child.kill()
        child.wait()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.slow
def test_view_ends_when_its_terminal_closes_without_a_signal(serve):
    fire_tui.evaluate(choices(2), "vllm/m", url=serve().url, out="run")
    ours, theirs = os.openpty()
    child = subprocess.Popen(
        [sys.executable, "-m", "fire_tui", "view", "run"],
        env=os.environ | {"TERM": "xterm-256color"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    os.close(theirs)
    try:
        with os.fdopen(ours, "rb", buffering=0) as terminal:
            output = b""
            while b"Quit" not in output:
                output += terminal.read(65536)
        assert child.wait(60) == 2  # It has nowhere to print its result.
    finally:
        child.kill()
        child.wait()
