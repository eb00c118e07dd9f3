"""Killed at any point and resumed, a run ends as an unbroken one would."""

import random
import resource
import signal
from collections import Counter
from pathlib import Path

import pytest

from fire_tui.store.reader import RunReader
from tests.command import evaluate, finish, fire, run_arguments, start, wait_until
from tests.items import write_items
from tests.solvers.agents import BALANCE, scripted, stored

pytestmark = pytest.mark.slow

BANK = """
import time
from fire_tui import safe_to_repeat

def pay(reference: str):
    with open("paid", "a") as log:
        log.write(reference + "\\n")
    time.sleep(PAUSE)
    return "paid " + reference

@safe_to_repeat
def rate():
    time.sleep(0.01)
    return 1.5
"""
TURNS = 7


def prepare(serve, count, pause):
    Path("bank.py").write_text(BANK.replace("PAUSE", str(pause)))
    rows = [
        {
            "id": f"q{n}",
            "tools": [BALANCE],
            "turns": [{"question": f"Question {n}."}, {"question": "So?", "answer": "120"}],
        }
        for n in range(count)
    ]
    script = scripted(
        ("balance", {"account": "A-1"}),
        lambda call: [("rate", {}), ("pay", {"reference": f"r{call.number}"})],
        "Paid.",
        ("nothing", {}),
        ("rate", {}),
        ("calculator", {"expression": "80 * 1.5"}),
        lambda call: f"Answer: {call.results[-1]}",
    )
    return serve(script, latency=0.02), write_items(rows), ["--tools", "bank.py", "--concurrency", 8]


def stored_turns():
    with RunReader(Path("out")) as store:
        rows = store.db.select("item, turn FROM calls WHERE role = 'model' AND state = 'answered'")
        return {(int(store.item(item).item.id[1:]), turn) for item, turn in rows}


def turn_of(call):
    return call.number, sum(message["role"] == "assistant" for message in call.body["messages"])


@pytest.mark.parametrize("seed", range(2))
def test_kills(serve, seed):
    server, items, options = prepare(serve, 60, 0.002)
    assert evaluate(server, items, *options, "--tools", "calculator").code == 0
    unbroken = stored()
    Path("out").rename("unbroken"), Path("paid").unlink(), server.calls.clear()

    chance, arguments, had = (
        random.Random(seed),
        run_arguments(server, items, *options, "--tools", "calculator"),
        set(),
    )
    for _ in range(7):
        since, process = len(server.calls), start(*arguments)
        until = since + chance.randint(1, 50)
        wait_until(lambda until=until: len(server.calls) >= until)
        process.kill()
        finish(process)
        wait_until(lambda: not server.in_flight)
        assert not had & set(map(turn_of, server.calls[since:]))
        had, arguments = stored_turns(), ["resume", "out", *options]
    since = len(server.calls)
    fire(*arguments)
    assert not had & set(map(turn_of, server.calls[since:]))

    assert max(Counter(Path("paid").read_text().split()).values()) == 1
    caught = 0
    for name, (verdict, transcript) in stored().items():
        if verdict.outcome == "failed":
            caught += 1
            assert "pay was interrupted" in verdict.reason
            assert transcript == unbroken[name][1][: len(transcript)]
        else:
            assert (verdict, transcript) == unbroken[name]
    assert caught < 30


@pytest.mark.parametrize("room", [600_000, 1_500_000])
def test_a_full_disk_loses_no_turn_and_repeats_no_tool(serve, room):
    server, items, options = prepare(serve, 200, 0.002)
    small_disk = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}
    ended = evaluate(server, items, *options, "--tools", "calculator", **small_disk)
    assert ended.code == 3 and "cannot be written" in ended.err and server.calls
    assert fire("resume", "out", "--json", *options).result["score"] == 100
    assert sorted(Path("paid").read_text().split()) == sorted(f"r{n}" for n in range(200))
    assert len(server.calls) == 200 * TURNS


def test_stopping_waits_for_a_tool_that_is_running(serve):
    server, items, options = prepare(serve, 4, 1)
    process = start(*run_arguments(server, items, *options, "--tools", "calculator"))
    wait_until(Path("paid").exists)
    process.send_signal(signal.SIGINT)
    ended = finish(process)
    assert ended.code == 130 and "resume out --tools bank.py" in ended.err
    assert fire("resume", "out", *options).code == 0
    assert sorted(Path("paid").read_text().split()) == ["r0", "r1", "r2", "r3"]
    assert len(server.calls) == 4 * TURNS
