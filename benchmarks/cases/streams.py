"""What long streamed replies cost."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from benchmarks.bench import CONCURRENCY, Bench
from benchmarks.cases.case import Case
from benchmarks.contenders import Contender, Floor
from benchmarks.figures import COUNT, MEGABYTES, RATIO, SECONDS, SHARE, Figure, lost
from benchmarks.items import Items, exam_items
from benchmarks.ours import FireTui, count_lost, fire, run_arguments
from benchmarks.server.control import Server
from benchmarks.server.settings import Behaviour

_REPLICAS, _REPLIES_IN_A_ROW, _TOKENS_IN_A_REPLY, _TOKENS_A_SECOND = 4, 3, 500, 50


def bursts(bench: Bench) -> Iterator[Figure]:
    return _beside_the_floor(
        bench, bench.exam(1000), Behaviour(filler_chunks=1000), CONCURRENCY, most_ratio=1
    )


def paced(bench: Bench) -> Iterator[Figure]:
    behaviour = Behaviour(filler_chunks=bench.scaled(500), chunk_gap=0.02)
    return _beside_the_floor(bench, exam_items(bench.new_folder(), 512), behaviour, 512, most_ratio=None)


def from_replicas(streams: int, bench: Bench) -> Iterator[Figure]:
    """Each stream is followed by others, so that a client which falls behind asks late and ends late."""
    streams, tokens = bench.scaled(streams), bench.scaled(_TOKENS_IN_A_REPLY)
    items = exam_items(bench.new_folder(), streams * _REPLIES_IN_A_ROW)
    behaviour = Behaviour(filler_chunks=tokens, chunk_gap=1 / _TOKENS_A_SECOND)
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(behaviour)) for _ in range(_REPLICAS)]
        for server in servers:
            server.give_way()
        ended = fire(bench.new_folder(), *run_arguments(items, [each.url for each in servers], streams))
        seconds = time.monotonic() - min(filter(None, (each.counts().first_call_at for each in servers)))
    rate = items.count * tokens / seconds
    yield Figure("Tokens taken a second", rate, COUNT, at_least=100_000)
    yield Figure("Share of what the replicas offer", rate / (streams * _TOKENS_A_SECOND), SHARE)
    yield Figure("Peak memory", ended.peak_megabytes, MEGABYTES)
    yield lost(count_lost(ended, items))


def _beside_the_floor(
    bench: Bench, items: Items, behaviour: Behaviour, concurrency: int, most_ratio: float | None
) -> Iterator[Figure]:
    contenders: list[Contender] = [FireTui(), Floor(stream=True)]
    with Server(Behaviour()) as server:
        bench.warm_up(server, *contenders)
    with Server(behaviour) as server:
        ours, floors = runs = [bench.measure(who, items, server, concurrency) for who in contenders]
    yield Figure(
        "CPU over the streaming floor's", ours.cpu_seconds / floors.cpu_seconds, RATIO, at_most=most_ratio
    )
    millions = items.count * behaviour.filler_chunks / 1e6
    for who, ended in zip(contenders, runs, strict=True):
        yield Figure(f"CPU of {who.name}, a million chunks", ended.cpu_seconds / millions, SECONDS)
    yield Figure("Peak memory of fire-tui", ours.peak_megabytes, MEGABYTES)


CASES = [
    Case("chunks", "A million stream chunks, in bursts", bursts),
    Case("chunks-paced", "512 streams of 500 chunks, one every 20 ms", paced),
    *(
        Case(
            f"tokens-{streams}",
            f"{streams:,} streams from {_REPLICAS} replicas, each of {_TOKENS_A_SECOND} tokens a second",
            partial(from_replicas, streams),
        )
        for streams in (2500, 5000)
    ),
]
