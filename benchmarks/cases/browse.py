"""How soon a large run opens in the dashboard, and its item list opens, filters and searches."""

import asyncio
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.cases.case import Case
from benchmarks.figures import SECONDS, Figure
from benchmarks.process import BadRunError
from fire_tui.core.plan import ModelSpec, Plan, SuiteSpec
from fire_tui.core.types import Item, Message, Outcome, Place, Reply, Verdict
from fire_tui.store.calls import Saved
from fire_tui.store.create import create_run
from fire_tui.store.database import FILE_NAME
from fire_tui.store.follow import StoredRun
from fire_tui.store.reader import RunReader

_MODEL, _SUITE = "m", "exam"
_ANALYSIS = "根据题意，逐项分析各选项是否符合监管规定。" * 8
_REASONING = "Weigh each option against the rule on capital, and then check the result. "
_WRONG_EVERY, _RARE_EVERY = 4, 1000
# A name, a text, whether the reasoning is searched too, and one item in how many holds it (0 for none).
_SEARCHES = (
    ("common Chinese", "监管规定", False, 1),
    ("common English", "ANSWER", False, 1),
    ("rare Chinese", "逆周期", False, _RARE_EVERY),
    ("rare English", "BASEL", False, _RARE_EVERY),
    ("absent Chinese", "偿付能力", False, 0),
    ("absent English", "solvency", False, 0),
    ("rare English, in the reasoning too", "Solvency", True, _RARE_EVERY),
    ("rare Chinese, in the reasoning too", "偿付能力", True, _RARE_EVERY),
)


def _finished_run(bench: Bench, count: int, reasoning_bytes: int) -> tuple[Path, int]:
    exam, folder = bench.exam(count), bench.new_folder()
    thought = _ANALYSIS + _REASONING * 7
    reasoning = thought * (reasoning_bytes // len(thought.encode()))
    items = (
        Item(
            row["id"],
            "choice",
            row["question"],
            "A",
            tuple(row["options"]),
            place=Place(exam=row["exam"]),
            messages=(Message("user", "\n".join([row["question"], *row["options"]])),),
        )
        for row in exam.rows()
    )

    def history(_: str, name: str) -> list[Saved]:
        wrong, rare = int(name) % _WRONG_EVERY == 0, int(name) % _RARE_EVERY == 0
        verdict = Verdict(Outcome.WRONG, 0) if wrong else Verdict(Outcome.CORRECT, 100)
        text = f"{_ANALYSIS}{'Basel 逆周期' * rare} Answer: {'AB'[wrong]}"
        return [Saved.of_reply(_MODEL, 0, Reply(text, reasoning + "solvency 偿付能力" * rare), verdict)]

    plan = Plan((ModelSpec(_MODEL, "vllm", _MODEL),), (SuiteSpec(_SUITE),))
    create_run(folder, plan, {_SUITE: items}, history).close()
    # A large file may have left the system's cache while it was written, and the disk would then be timed.
    with (folder / FILE_NAME).open("rb") as file:
        while file.read(1 << 20):
            pass
    return folder, exam.count


async def _browse(folder: Path, count: int) -> list[Figure]:
    from textual.widgets import Input

    from fire_tui.ui.dashboard.app import Dashboard
    from fire_tui.ui.items.list_screen import ItemsScreen

    figures: list[Figure] = []
    began = time.perf_counter()

    async def until(done: Callable[[], object]) -> None:
        """And until that has been drawn."""
        async with asyncio.timeout(300):
            while not done():
                await asyncio.sleep(0.005)
        drawn = asyncio.Event()
        app.screen.call_after_refresh(drawn.set)
        await drawn.wait()

    async def timed(name: str, done: Callable[[], object], since: float, at_most: float | None = 1) -> None:
        await until(done)
        figures.append(Figure(name, time.perf_counter() - since, SECONDS, at_most=at_most))

    with RunReader(folder) as store:
        view = StoredRun(store)
        app = Dashboard([view])
        async with app.run_test(size=(120, 40)):
            await timed("Open the run", lambda: True, began)
            screen, began = ItemsScreen(view, _MODEL, _SUITE, Place()), time.perf_counter()
            await app.push_screen(screen)
            await timed("Open its item list", lambda: len(screen.rows.keys) == count, began)
            began, wrong = time.perf_counter(), len(range(0, count, _WRONG_EVERY))
            screen.action_filter(-1)
            await timed("Filter by outcome", lambda: len(screen.rows.keys) == wrong, began)
            screen.action_filter(1)

            async def search(name: str, text: str, in_reasoning: bool, every: int) -> None:
                screen.query_one(Input).value = ""
                screen.action_reasoning(in_reasoning)
                await until(lambda: not screen.searched and len(screen.rows.keys) == count)
                before, began = screen.rows.keys, time.perf_counter()
                screen.query_one(Input).value = text
                if every:
                    await timed(
                        f"Search for {name}: first matches",
                        lambda: screen.rows.keys and screen.rows.keys is not before,
                        began,
                    )
                most = None if in_reasoning else 2
                await timed(f"Search for {name}: all", lambda: screen.searched == text, began, most)
                if len(screen.rows.keys) != (len(range(0, count, every)) if every else 0):
                    raise BadRunError(f"the search for {name} found {len(screen.rows.keys):,} items")

            for each in _SEARCHES:
                await search(*each)
    return figures


def browse(count: int, reasoning_bytes: int, bench: Bench) -> Iterator[Figure]:
    yield from asyncio.run(_browse(*_finished_run(bench, count, reasoning_bytes)))


CASES = [
    Case(
        f"browse-{count}{'-long' * bool(size)}",
        f"The dashboard on {count:,} items{' with 30 KB of reasoning each' * bool(size)}, imports aside",
        partial(browse, count, size),
    )
    for size in (0, 30_000)
    for count in (100, 14_000, 140_000)
]
