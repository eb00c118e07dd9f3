"""Key presses on every screen of stored runs, on a 120x40 pseudo-terminal."""

import json
import statistics
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.cases.case import Case
from benchmarks.cases.ranking import write_run
from benchmarks.figures import Figure
from benchmarks.terminal import Terminal
from fire_tui.core.plan import ModelSpec, Plan, SuiteSpec
from fire_tui.core.types import EpisodeFacts, Item, Message, Outcome, Reply, ToolCall, Verdict
from fire_tui.store.calls import Call, Saved
from fire_tui.store.create import create_run

_MILLISECONDS = "{:.0f} ms"
_ENTER, _BACK = "\r", "\x1b[27u"  # Escape by itself would be timed with the wait for a longer sequence.
_QUIET_SECONDS = 0.3
_MODELS = ("first", "second", "third")


class Press(NamedTuple):
    key: str
    shows: str = ""  # with none, the wait ends when anything is drawn
    # What then comes from a thread. It is waited for, and not timed.
    later: str = ""


def _write(folder: Path, calls: Sequence[Call], verdict: Verdict, **fields: str) -> None:
    """Every model gives the same replies to each of four items."""
    asked = (Message("user", "Reconcile the ledger."),)
    items = [Item(f"q{n}", "number", asked[0].content, "1", messages=asked, **fields) for n in range(4)]  # type: ignore[arg-type]
    specs = tuple(ModelSpec(name, "vllm", name) for name in _MODELS)
    plan = Plan(specs, (SuiteSpec("s"),), (ModelSpec("judge", "vllm", "j"),), repeats=2)
    history = [Saved(name, repeat, tuple(calls), verdict) for name in _MODELS for repeat in range(2)]
    create_run(folder, plan, {"s": items}, lambda *_: history).close()


def write_huge(folder: Path, lines: int) -> None:
    line = "The ledger balances after this entry. 本笔分录之后，账簿借贷平衡，不需要调整。 " * 2 + "\n"
    reply = Reply(f"{line * lines}Finis", f"Pondering\n{line * lines}")
    verdict = Verdict(Outcome.WRONG, 0, extracted="2", doubt="two declarations")
    _write(folder, [Call("model", "m", reply)], verdict, rubric="5 if it balances.")


def write_episodes(folder: Path, turns: int) -> None:
    result = Reply(json.dumps([{"account": n, "memo": "transfer", "amount": n / 4} for n in range(200)]))
    calls = []
    for turn in range(turns):
        reply = Reply(
            "Checking.", "Pondering " * 100, tool_calls=(ToolCall("ledger", f'{{"page": {turn}}}'),)
        )
        calls += [Call("model", "m", reply, turn), Call("tool", "ledger", result, turn)]
    calls.append(Call("model", "m", Reply("Finis"), turns))
    facts = EpisodeFacts(turns + 1, turns)
    verdict = Verdict(Outcome.WRONG, 0, extracted="2", doubt="two declarations", episode=facts)
    _write(folder, calls, verdict, rubric="5 if it balances.")


ON_MANY_MODELS = [
    *map(Press, "jjGg"),
    Press("?", "Help"),
    Press("?", "Ranking"),
    Press(_ENTER, "Progress", "By "),
    *map(Press, "jmMbBj"),
    Press("d", later="Overall"),
    Press("L"),
    Press("L"),
    Press("t"),
    Press("i", "Items", "flipped"),
]
ON_LONG_REPLIES = [
    Press(_ENTER, "Progress"),
    Press("E", "Reliability"),
    Press(_BACK, "Progress"),
    Press("i", "Outcome", "wrong"),
    *map(Press, "jkf"),
    Press(_ENTER, "Gold answer"),
    Press("n", "2/4"),
    Press("r", "Pondering"),
    Press(" "),
    Press("o"),
    Press("G", "Repeats"),
    Press("g", "Doubtful"),
    Press("e"),
    Press(_BACK, "Outcome"),
    Press(_BACK, "Progress"),
    Press("v", "Queue", "Answers"),
    *map(Press, "jm"),
    Press("x", "Exclude"),
    Press(_BACK),
    Press(_BACK, "Progress"),
    Press("a", "Your grade", "balances"),
    Press("n", "2/"),
    Press("G", "Finis"),
]


def waits(folder: Path, presses: Sequence[Press]) -> Iterator[float]:
    with Terminal(folder, "view", folder) as terminal:
        terminal.wait_for("Behind")
        for press in presses:
            terminal.wait_for_quiet(_QUIET_SECONDS)
            pressed = time.monotonic()
            terminal.press(press.key)
            terminal.wait_for(press.shows or "\x1b")
            yield 1000 * (time.monotonic() - pressed)
            terminal.wait_for(press.later)


def keys(bench: Bench) -> Iterator[Figure]:
    ranked, huge, episodes = (bench.new_folder() for _ in range(3))
    write_run(ranked, range(bench.scaled(20, least=2)))
    write_huge(huge, bench.scaled(5000, least=100))
    write_episodes(episodes, bench.scaled(200, least=20))
    for name, folder, presses in (
        ("Ranking and tags, 20 models by 14,000 items", ranked, ON_MANY_MODELS),
        (
            "Items, review and grading, replies of 2 MB",
            huge,
            [each for each in ON_LONG_REPLIES if each.key != "o"],
        ),
        ("The same, episodes of 200 calls with 10 KB results", episodes, ON_LONG_REPLIES),
    ):
        measured = list(waits(folder, presses))
        yield Figure(f"{name}: median", statistics.median(measured), _MILLISECONDS, at_most=100)
        yield Figure(f"{name}: slowest", max(measured), _MILLISECONDS, at_most=100)


CASES = [Case("screens", "Key presses on every screen of stored runs", keys)]
