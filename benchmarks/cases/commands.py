"""How long each command takes, in units of the time that the floor needs for 14,000 items."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks import ours
from benchmarks.bench import CONCURRENCY, Bench
from benchmarks.cases.case import Case
from benchmarks.contenders import Floor
from benchmarks.figures import SECONDS, Figure
from benchmarks.process import ROOT, BadRunError, environment
from benchmarks.server.control import Server
from benchmarks.server.settings import MODEL, Behaviour

_UNIT = "{:.3f}"
_RUN = ours.RUN
# Each with its target on 14,000 items with short replies.
_COMMANDS: list[tuple[list[str], float | None]] = [
    (["--help"], 0.07),
    (["resume", _RUN, "--json"], 0.25),
    (["runs"], None),
    (["view", _RUN, "--no-tui"], None),
    (["export", _RUN], 0.35),
    (["export", _RUN, "--format", "csv"], 0.35),
    (["report", _RUN, "--format", "html"], 0.7),
    (["score", _RUN, "--out", "again", "--json"], None),
    (["compare", _RUN, "again", "--json"], 0.35),
]
_PYTHON = {
    "open_run": "open_run('python')",
    "rows": "sum(1 for _ in open_run('python').rows())",
    "rank": f"rank('python', {_RUN!r})",
}


def commands(count: int, reasoning_bytes: int, bench: Bench) -> Iterator[Figure]:
    has_targets = (count, reasoning_bytes) == (14_000, 0)
    folder, items = bench.new_folder(), bench.exam(count)

    def timed(arguments: list[object], how: Sequence[str] = ("-m", "fire_tui")) -> tuple[float, float]:
        """When it began, and how long it took."""
        began = time.monotonic()
        ended = subprocess.run(
            [sys.executable, *how, *map(str, arguments)],
            cwd=folder,
            env=environment({"PYTHONPATH": str(ROOT)}),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        if ended.returncode:
            raise BadRunError(f"{arguments[0]} ended with exit code {ended.returncode}\n{ended.stderr}")
        return began, time.monotonic() - began

    def in_python(code: str) -> float:
        return timed([f"from fire_tui import *; {code}"], ["-c"])[1]

    with Server(Behaviour()) as server:
        bench.warm_up(server, ours.FireTui(), Floor(stream=False))
        floors_items, began = bench.exam(14_000), time.monotonic()
        bench.measure(Floor(stream=False), floors_items, server)
        unit = time.monotonic() - began
    yield Figure("The floor, 14,000 items", unit, SECONDS)
    with Server(Behaviour(reasoning_bytes=reasoning_bytes)) as server:
        began, seconds = timed(ours.run_arguments(items, [server.url], CONCURRENCY))
        first = server.counts().first_call_at - began
        options = f"url={server.url!r}, concurrency={CONCURRENCY}, out='python'"
        evaluating = in_python(f"evaluate({str(items.path)!r}, 'vllm/{MODEL}', {options}).score()")
    yield Figure("`run`, to its first request", first / unit, _UNIT, at_most=0.25 if has_targets else None)
    yield Figure("`run`", seconds / unit, _UNIT)
    for arguments, target in [(["data", "check", str(items.path)], None), *_COMMANDS]:
        name = " ".join(
            word for word in arguments if word in ("--help", "check", "csv", "html", arguments[0])
        )
        yield Figure(
            f"`{name}`", timed([*arguments])[1] / unit, _UNIT, at_most=target if has_targets else None
        )
    yield Figure("Python: `evaluate`", evaluating / unit, _UNIT)
    for name, code in _PYTHON.items():
        yield Figure(f"Python: `{name}`", in_python(code) / unit, _UNIT)
    shutil.rmtree(folder)


CASES = [
    Case(
        f"commands-{count}{'-long' * bool(size)}",
        f"Each command on {count:,} items{' with 30 KB of reasoning each' * bool(size)}",
        partial(commands, count, size),
    )
    for size in (0, 30_000)
    for count in (100, 14_000, 140_000)
]
