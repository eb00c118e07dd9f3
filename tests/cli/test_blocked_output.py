"""Nobody reads the output, or the terminal or the process is stopped: the replies are still stored."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

pytest.importorskip("termios")

from benchmarks.terminal import Terminal, full_pipe
from fire_tui.core.errors import InputError
from fire_tui.report.stream import BackgroundStream
from tests.command import COMMAND, finish, run_arguments, start, wait_until
from tests.engine.test_faults import stream_of
from tests.items import choice_item, choices, write_items
from tests.server import Gate, by_number, chunk, error
from tests.stored import count_calls


def wait_for_stored(count):
    def are_stored():
        time.sleep(0.02)
        with suppress(InputError):
            return count_calls("answered") == count

    wait_until(are_stored)


def read_all(number):
    with open(number, "rb", closefd=False) as file:
        return file.read().lstrip(b"\0").decode()


def test_a_run_ends_though_stderr_never_takes_a_byte(serve):
    # The extra column is named on stderr while the run is prepared.
    suite = write_items(choice_item(number) | {"desk": "rates"} for number in range(40))
    with full_pipe() as (_, writing):
        ended = finish(start(*run_arguments(serve(), suite), stderr=writing))
    assert (ended.code, ended.result["score"]) == (0, 75)


def test_so_does_one_from_python(serve):
    call = f"evaluate({choices(40)!r}, 'vllm/m', url={serve().url!r}, progress=True)"
    script = f"import fire_tui; print(fire_tui.{call}.score())"
    with full_pipe() as (_, writing):
        ended = subprocess.run(
            [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=writing, timeout=100
        )
    assert (ended.returncode, float(ended.stdout)) == (0, 75)


def test_the_result_and_an_error_wait_for_their_reader(serve):
    server = serve(lambda call: by_number(call) if len(server.calls) <= 20 else error(401, "Key revoked"))
    with full_pipe() as (reading, writing):
        arguments = run_arguments(server, choices(40), "--concurrency", 1)
        process = start(*arguments, stdout=writing, stderr=writing)
        wait_for_stored(20)
        writing.close()
        *_, result, said, advice = read_all(reading.fileno()).splitlines()
    assert finish(process).code == 4
    assert result.startswith('{"run": "out"') and result.endswith("}")
    assert said.startswith("Error: ") and "Key revoked" in said
    assert advice == "Put that right first. Resume with: fire-tui resume out"


def test_stale_output_does_not_pile_up():
    with full_pipe() as (reading, writing):
        stream = BackgroundStream(writing)
        stream.write("first\n")
        wait_until(lambda: stream.is_behind)
        for _ in range(5000):
            stream.write("x" * 10_000)
        stream.write_whole("last\n")
        closing = threading.Thread(target=lambda: (stream.wait(), writing.close()))
        closing.start()
        text = read_all(reading.fileno())
        closing.join()
    assert text.startswith("first\n") and text.endswith("last\n") and len(text) < 2_000_000


@pytest.mark.parametrize("options", [[], ["--no-tui"]], ids=["dashboard", "bars"])
@pytest.mark.slow
def test_a_stopped_terminal_holds_up_no_reply_and_then_shows_the_end(serve, options):
    server = serve(latency=0.05)
    arguments = ["run", choices(160), "-m", "vllm/m", "--url", server.url, "--concurrency", 4, "--out", "out"]
    with Terminal(Path.cwd(), *arguments, *options, stopped=True) as terminal:
        wait_for_stored(160)
        assert terminal.scrollback == ""
        terminal.restart_output()
        if not options:
            terminal.wait_for("● complete")
            terminal.press("q")
        assert terminal.finish() == 0
        assert "75.0" in terminal.scrollback.rpartition("\x1b[2K")[2]


@pytest.mark.slow
def test_time_spent_frozen_is_not_held_against_a_request(serve):
    server = serve(gate := Gate())
    process = start(*run_arguments(server, choices(4), "--timeout", 2))
    wait_until(lambda: server.in_flight == 4)
    process.send_signal(signal.SIGSTOP)
    time.sleep(2.5)
    process.send_signal(signal.SIGCONT)
    time.sleep(0.4)
    gate.open()
    assert (finish(process).result["score"], len(server.calls)) == (75, 4)


@pytest.mark.slow
def test_nor_is_a_stream_that_it_could_not_read_taken_for_stalled(serve):
    async def answer(call):
        response = await stream_of(call, chunk(reasoning="Let me see."))
        await response.write(chunk("stop", content=await gate(call)))
        return response

    gate, server = Gate(), serve(answer)
    script = "from fire_tui.cli import main; from fire_tui.engine import in_flight;"
    script += "in_flight._STALL_SECONDS = 4; main.main()"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen(
        [COMMAND[0], "-c", script, *run_arguments(server, choices(4))], text=True, **pipes
    )
    wait_until(lambda: gate.waiting == 4)
    time.sleep(1.2)  # Silence is counted from the first sweep that has seen the stream.
    process.send_signal(signal.SIGSTOP)
    time.sleep(4.5)
    process.send_signal(signal.SIGCONT)
    time.sleep(0.4)
    gate.open()
    assert (finish(process).result["score"], len(server.calls)) == (75, 4)


@pytest.mark.slow
def test_nor_does_it_count_as_an_outage(serve):
    server = serve(gate := Gate())
    process = start(*run_arguments(server, choices(4), "--outage-wait", 3))
    wait_until(lambda: server.in_flight == 4)
    server.down()
    gate.open()
    while "Waiting up to" not in process.stderr.readline():
        assert process.poll() is None
    process.send_signal(signal.SIGSTOP)
    time.sleep(3.2)
    server.up()
    process.send_signal(signal.SIGCONT)
    assert finish(process).code == 0


@pytest.mark.parametrize("has_terminal", [True, False])
def test_ctrl_c_under_tee_waits_for_the_replies(serve, has_terminal):
    server = serve(gate := Gate())
    impatient = "from fire_tui.cli import main, terminal; terminal._GRACE_SECONDS = 0.3; main.main()"
    ours, theirs = os.openpty()
    tee = subprocess.Popen(["tee", "log"], stdin=subprocess.PIPE, stdout=theirs)
    process = subprocess.Popen(
        [COMMAND[0], "-c", impatient, *map(str, run_arguments(server, choices(20), "--concurrency", 6))],
        stdin=theirs if has_terminal else subprocess.DEVNULL,
        stdout=tee.stdin,
        stderr=tee.stdin,
        start_new_session=True,
    )
    wait_until(lambda: server.in_flight == 6)
    tee.terminate()
    tee.communicate()
    process.send_signal(signal.SIGINT)
    time.sleep(1)
    gate.open()
    assert (finish(process).code, count_calls("answered"), len(server.calls)) == (130, 6, 6)
    if has_terminal:
        shown = b""
        os.write(theirs, b"$")
        while not shown.endswith(b"$"):
            shown += os.read(ours, 1 << 16)
        assert b"waiting for 6 replies in flight" in shown
        assert b"Resume with: fire-tui resume out" in shown
    os.close(ours)
    os.close(theirs)
