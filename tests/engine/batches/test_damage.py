"""A batch service that stalls, or whose results are cut, garbled or huge."""

import asyncio
import json
from contextlib import suppress

import pytest
from aiohttp import web

import fire_tui
from fire_tui.core.errors import FireError
from fire_tui.providers.batches import api
from tests import batch_server
from tests.engine.batches.runs import assert_bought_once, evaluate, sizes
from tests.engine.batches.test_batches import stopped
from tests.items import choices
from tests.stress.mutation import chances, mutated_bytes, mutated_json

pytestmark = pytest.mark.slow
SHAPES = ["openai", "anthropic", "gemini"]


def damage_downloads(provider, change):
    """Returns what mends them."""
    whole = provider._download

    async def download(*arguments):
        return web.Response(body=change((await whole(*arguments)).body))

    provider._download = download
    return lambda: delattr(provider, "_download")


@pytest.mark.parametrize("shape", SHAPES)
def test_results_that_are_cut_on_the_way_stay_at_the_provider(provider, shape):
    mend = damage_downloads(provider, lambda body: body[: len(body) // 2 + 5])
    assert "of its 40 results are missing or cannot be read" in stopped(provider, choices(43), shape)
    assert "delete" not in provider.steps
    mend()
    assert fire_tui.resume("out").complete
    assert sizes(provider) == [40]
    assert_bought_once(provider, 43)


def test_results_that_stay_cut_can_be_given_up(provider):
    damage_downloads(provider, lambda body: b"".join(body.splitlines(True)[:30]))
    stopped(provider, choices(43))
    assert fire_tui.resume("out", cancel_batches=True, batch=False).complete
    assert (len(provider.live), sizes(provider)) == (3 + 10, [40])


def test_a_line_that_is_too_long_costs_only_its_own_request(provider, monkeypatch):
    monkeypatch.setattr(api, "MOST_REPLY_BYTES", 1 << 20)
    damage_downloads(provider, lambda body: b" " * (8 << 20) + b"x" + body if body.count(b"\n") > 1 else body)
    assert evaluate(provider, choices(12)).score() == 75
    assert sizes(provider) == [9, 1]


@pytest.mark.parametrize("step", ["poll", "download"])
def test_a_service_that_stalls_is_waited_for_as_long_as_the_user_says(provider, step):
    async def stall(name):
        if name == step:
            await asyncio.Event().wait()

    provider.before = stall
    assert "Gave up on the batches" in stopped(provider, choices(12), timeout=1, outage_wait=0)
    provider.before = lambda _: None
    assert fire_tui.resume("out", timeout=60).score() == 75
    assert_bought_once(provider, 12)


@pytest.mark.parametrize("shape", SHAPES)
def test_no_result_breaks_the_run(provider, shape, monkeypatch):
    """Each line is damaged in its own way, and the next batch is sound."""
    seeds, jsonl = chances(10**6), batch_server._jsonl

    def damaged(rows):
        if provider.created[-1].lines[100:]:
            rows = [json.dumps(mutated_json(row, next(seeds))).encode() for row in rows]
            return b"\n".join(
                mutated_bytes(row, next(seeds)) if at % 3 else row for at, row in enumerate(rows)
            )
        return jsonl(rows)

    monkeypatch.setattr(batch_server, "_jsonl", damaged)
    with suppress(FireError):
        evaluate(provider, choices(400), shape, same_model=True)
    assert fire_tui.resume("out", cancel_batches=True, batch=False).complete
