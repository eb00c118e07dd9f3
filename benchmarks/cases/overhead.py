"""What the evaluator itself costs, against a server that answers at once."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.cases.case import Case
from benchmarks.contenders import Contender, Floor
from benchmarks.figures import COUNT, MEGABYTES, RATIO, SECONDS, Figure, exactly, lost
from benchmarks.ours import HEADLESS, RUN, FireTui, count_lost, fire
from benchmarks.server.control import Server
from benchmarks.server.settings import MODEL, Behaviour


def overhead(bench: Bench) -> Iterator[Figure]:
    us, us_whole = FireTui(), FireTui(("--no-stream",))
    floor, streaming_floor = Floor(stream=False), Floor(stream=True)
    everyone: list[Contender] = [us, floor, us_whole, streaming_floor, *bench.peers]
    items = bench.exam(14_000)
    with Server(Behaviour()) as server:
        bench.warm_up(server, *everyone)
        runs = {who: bench.measure(who, items, server) for who in everyone}
        server_cpu = server.counts().cpu_seconds / len(everyone)
    cpu = {who: ended.cpu_seconds for who, ended in runs.items()}
    yield Figure("CPU over the floor's (we stream, it does not)", cpu[us] / cpu[floor], RATIO, at_most=1.1)
    yield Figure("CPU over the floor's, both streaming", cpu[us] / cpu[streaming_floor], RATIO)
    yield Figure("CPU over the floor's, neither streaming", cpu[us_whole] / cpu[floor], RATIO)
    if bench.peers:
        best = min(cpu[peer] for peer in bench.peers)
        yield Figure("The best peer's CPU over ours", best / cpu[us], RATIO, at_least=4)
    for who in everyone:
        yield Figure(f"CPU of {who.name}", cpu[who], SECONDS)
    yield Figure("CPU of the server, a run", server_cpu, SECONDS)
    for who, ended in runs.items():
        most = 100 if who is us else None
        yield Figure(f"Peak memory of {who.name}", ended.peak_megabytes, MEGABYTES, at_most=most)


def growth(bench: Bench) -> Iterator[Figure]:
    us = FireTui()
    with Server(Behaviour()) as server:
        bench.warm_up(server, us)
        small, large = (bench.measure(us, bench.exam(count), server) for count in (14_000, 140_000))
    yield Figure("CPU over that of a tenth as many", large.cpu_seconds / small.cpu_seconds, RATIO, at_most=11)
    yield Figure("CPU", large.cpu_seconds, SECONDS)
    yield Figure("Peak memory", large.peak_megabytes, MEGABYTES, at_most=150)


def batches(bench: Bench) -> Iterator[Figure]:
    items = bench.exam(140_000)
    with Server(Behaviour()) as server:
        bench.warm_up(server, FireTui())
        before = server.counts()
        arguments = "run", items.path, "-m", f"openai/{MODEL}", "--url", server.url, "--batch", "--out", RUN
        ended = fire(bench.new_folder(), *arguments, *HEADLESS)
        after = server.counts()
    yield lost(count_lost(ended, items))
    yield exactly("Replies bought twice", after.replies - before.replies - items.count, 0)
    yield Figure("Requests asked live", after.calls - before.calls - after.batched, COUNT, at_most=3)
    yield Figure("CPU", ended.cpu_seconds, SECONDS)
    yield Figure("Peak memory", ended.peak_megabytes, MEGABYTES, at_most=150)


CASES = [
    Case("overhead", "14,000 items, no latency, 128 at a time", overhead),
    Case("growth", "140,000 items", growth),
    Case("batches", "140,000 items with --batch", batches),
]
