import asyncio

import pytest
from aiohttp import ClientTimeout, web

from fire_tui.core.protocols import ServerLoad
from fire_tui.engine import health
from fire_tui.engine.endpoints import FIRST_LIMIT, next_limit
from fire_tui.runner.options import RunOptions
from fire_tui.runner.start import start_run
from fire_tui.runner.work import ready_to_work
from tests.command import evaluate, finish, fire, run_arguments, start, wait_until
from tests.items import choices
from tests.server import by_number, error


@pytest.mark.slow
def test_the_faster_replica_gets_more(serve):
    fast, slow = serve(latency=0.05), serve(latency=0.8)
    assert evaluate(fast, choices(160), "--url", slow.url, "--concurrency", 8).result["score"] == 75
    assert len(fast.calls) > 2 * len(slow.calls) > 0


@pytest.mark.slow
def test_a_dead_replica_is_taken_out_and_brought_back(serve):
    steady, mortal = serve(latency=0.05), serve(latency=0.05)
    process = start(*run_arguments(steady, choices(800), "--url", mortal.url, "--concurrency", 8))
    wait_until(lambda: len(mortal.calls) > 20)
    mortal.down()
    while "1 of 2 servers" not in process.stderr.readline():
        assert process.poll() is None
    before = len(mortal.calls)
    mortal.up()
    wait_until(lambda: len(mortal.calls) > before + 10)
    steady.latency = mortal.latency = 0
    assert finish(process).result["outcomes"] == {"correct": 600, "wrong": 200}


def test_a_replica_that_fails_quickly_does_not_draw_the_traffic(serve):
    steady, broken = serve(latency=0.02), serve(lambda call: error(500))
    assert evaluate(steady, choices(200), "--url", broken.url, "--concurrency", 8).result["score"] == 75
    assert len(broken.calls) < 40


@pytest.mark.slow
async def test_a_frozen_replica_gives_its_requests_back(serve, monkeypatch):
    monkeypatch.setattr(health, "_SILENCE_SECONDS", 0.0)
    steady, frozen = serve(), serve(latency=3600)
    # Its probes would take 10 s each to time out.
    monkeypatch.setattr("fire_tui.providers.probe._TIMEOUT", ClientTimeout(total=1))
    frozen.routes["/v1/models"] = lambda request: asyncio.sleep(3600 if frozen.calls else 0, error(404))
    options = RunOptions(suites=(choices(40),), models=("vllm/m",), url=(frozen.url, steady.url))
    with start_run(options, print) as store, ready_to_work(store, store.plan, print, retry=False) as make_run:
        run = make_run()
        await asyncio.wait_for(run.run(), 60)
    assert (run.totals.overall().mean, len(steady.calls), bool(frozen.calls)) == (75, 40, True)


@pytest.mark.parametrize("other", [{"id": "m2"}, {"id": "m", "root": "/weights/b"}])
def test_replicas_of_different_models_are_refused(serve, other):
    first, second = serve(), serve()
    first.models, second.models = [{"id": "m", "root": "/weights/a"}], [other]
    ended = evaluate(first, choices(8), "--url", second.url)
    assert (ended.code, "different models" in ended.err, first.calls + second.calls) == (2, True, [])


@pytest.mark.slow
def test_a_resume_against_other_weights_is_refused_unless_vouched_for(serve):
    server = serve(lambda call: by_number(call) if len(server.calls) < 4 else error(402))
    server.models = [{"id": "m", "root": "/weights/step-100"}]
    assert evaluate(server, choices(8)).code == 4
    server.answer, server.models = by_number, [{"id": "m", "root": "/weights/step-200"}]
    sent = len(server.calls)
    refused = fire("resume")
    assert (refused.code, "step-100" in refused.err, len(server.calls)) == (4, True, sent)
    assert fire("resume", "--same-model", "--json").result["score"] == 75


@pytest.mark.parametrize("slots", [1, 8, 48, 300])
def test_the_limit_settles_just_above_the_servers_slots(slots):
    limit, waiting = FIRST_LIMIT, 0
    for _ in range(12):
        load = ServerLoad(min(limit, slots), max(limit - slots, 0))
        limit, waiting = next_limit(limit, limit, load, waiting), load.waiting
    assert slots < limit <= slots * 1.25 + 4


@pytest.mark.slow
def test_a_server_with_room_is_filled_past_the_usual_limit(serve):
    async def answer(call):
        while server.most_in_flight < 200:
            await asyncio.sleep(0.1)
        return by_number(call)

    server = serve(answer)
    gauges = 'vllm:num_requests_running{{model_name="m"}} {}\nvllm:num_requests_waiting{{model_name="m"}} 0\n'
    server.routes["/metrics"] = lambda request: web.Response(text=gauges.format(server.in_flight))
    assert evaluate(server, choices(240), timeout=60).result["score"] == 75
