"""What an agent's loop costs: each episode calls a tool until its last turn, and each result is 1 KB."""

from collections.abc import Iterator

from benchmarks import ours
from benchmarks.bench import CONCURRENCY, Bench
from benchmarks.cases.case import Case
from benchmarks.contenders import Contender, Floor
from benchmarks.figures import MEGABYTES, RATIO, SECONDS, Figure
from benchmarks.items import RECORD, tool_items
from benchmarks.peers.inspect_ai import Inspect
from benchmarks.process import BadRunError, Ended
from benchmarks.server.control import Server
from benchmarks.server.settings import Behaviour

_EPISODES, _TURNS = 500, 8


def episodes(bench: Bench) -> Iterator[Figure]:
    us, floor = ours.FireTui(), Floor(stream=False)
    peers: list[Contender] = [peer for peer in bench.peers if isinstance(peer, Inspect)]
    items = tool_items(bench.new_folder(), bench.scaled(_EPISODES))
    file = bench.new_folder() / "records.py"
    file.write_text(f'def lookup(record: str) -> str:\n    """Reads a record."""\n    return {RECORD!r}\n')
    with_file = ours.FireTui(("--tools", str(file)))

    with Server(Behaviour(tool_calls=_TURNS - 1)) as server:

        def measure(who: Contender) -> Ended:
            before = server.counts().calls
            ended = bench.measure(who, bench.exam(_EPISODES) if who is with_file else items, server)
            if (calls := server.counts().calls - before) != items.count * _TURNS:
                raise BadRunError(f"{who.name} made {calls:,} calls in {items.count:,} episodes")
            return ended

        bench.warm_up(server, floor, with_file, *peers)
        everyone: list[Contender] = [us, floor, with_file, *peers]
        runs = {who: measure(who) for who in everyone}
    over_floor = {who: ended.cpu_seconds / runs[floor].cpu_seconds for who, ended in runs.items()}
    yield Figure("CPU over the floor's (we stream, it does not)", over_floor[us], RATIO, at_most=1.6)
    yield Figure(
        "The same with a Python file's tool, recorded before it runs",
        over_floor[with_file],
        RATIO,
        at_most=1.6,
    )
    for peer in peers:
        yield Figure(f"CPU of {peer.name} over the floor's", over_floor[peer], RATIO)
        yield Figure(f"Peak memory of {peer.name}", runs[peer].peak_megabytes, MEGABYTES)
    yield Figure("Peak memory", runs[us].peak_megabytes, MEGABYTES)
    yield Figure("CPU of the floor", runs[floor].cpu_seconds, SECONDS)


def long_episodes(bench: Bench) -> Iterator[Figure]:
    items = tool_items(bench.new_folder(), bench.scaled(_EPISODES // 5))

    def stored_bytes(turns: int) -> int:
        folder = bench.new_folder()
        with Server(Behaviour(tool_calls=turns - 1)) as server:
            arguments = ours.run_arguments(items, [server.url], CONCURRENCY)
            if ours.count_lost(ours.fire(folder, *arguments, "--max-turns", turns), items):
                raise BadRunError("some episodes have no score")
        return sum(file.stat().st_size for file in (folder / ours.RUN).iterdir())

    short, long = stored_bytes(_TURNS), stored_bytes(10 * _TURNS)
    # There are 79 results for 7, and their square would give about 110.
    yield Figure("The run's size over that with eight turns", long / short, RATIO, at_most=12)
    yield Figure("The run's size", long / 1e6, MEGABYTES)


CASES = [
    Case("episodes", "500 episodes of eight turns", episodes),
    Case("episodes-long", "100 episodes of 80 turns", long_episodes),
]
