"""What the server bills never passes the budget, whatever it does and however the run is ended."""

import asyncio
import multiprocessing
import random
import signal
from pathlib import Path

import pytest
from aiohttp import web

import fire_tui
from fire_tui.engine import retries
from tests.command import evaluate, finish, fire, run_arguments, start, wait_until
from tests.engine.test_faults import stream_of
from tests.items import choice_item, choices, rubric_item, write_items
from tests.server import Say, by_number, chunk, error, event

INPUT, OUTPUT = 2, 10  # dollars for a million tokens
PRICES = "".join(
    f'[models."vllm/{name}"]\nprice = {{input = {INPUT}, output = {OUTPUT}}}\n' for name in ("m", "judge")
)
FAULTS = ("loop", "cut", "504", "zeros", "no usage", "only a total", "reasoning apart", "500")


class Billing:
    """A provider that bills each request as it takes it, whether or not the reply arrives."""

    def __init__(self, seeded, faults, share):
        self.dollars = 0.0
        self._seeded, self._faults, self._share = seeded, faults, share

    async def __call__(self, call):
        seeded, limit = self._seeded, call.body["max_tokens"]
        fault = seeded.choice(self._faults) if seeded.random() < self._share else ""
        if fault == "500":
            return error(500)
        read, written = len(call.prompt) // 3, seeded.randint(limit // 20, limit // 4)
        written = limit if fault in ("loop", "cut", "504") else written
        self.dollars += (read * INPUT + written * OUTPUT) / 1e6
        await asyncio.sleep(seeded.random() / 50)
        usage = {
            "zeros": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
            "no usage": None,
            "only a total": {"total_tokens": read + written},
            "reasoning apart": {
                "prompt_tokens": read,
                "completion_tokens": 9,
                "total_tokens": read + written,
            },
        }
        if fault in usage:
            body = chunk(content=by_number(call)) + chunk("stop") + event({"usage": usage[fault]})
            return web.Response(body=body, content_type="text/event-stream")
        if fault == "cut":
            return await stream_of(call, chunk(role="assistant"), drop=True)
        if fault == "504":
            return error(504)
        return Say(by_number(call), "length" if fault == "loop" else "stop", tokens=(read, written))


def work_until(server, calls, budget, suite):
    """Starts or resumes the run in a process, which is killed once the server has had so many more calls."""

    def work():
        retries._FIRST_WAIT_SECONDS = 0.002
        if Path("out/run.db").exists():
            fire_tui.resume("out", budget=budget, outage_wait=0)
        else:
            urls = {"url": server.url, "judge_url": server.url}
            fire_tui.evaluate(
                suite, "vllm/m", judge="vllm/judge", budget=budget, outage_wait=0, out="out", **urls
            )

    point = len(server.calls) + calls
    process = multiprocessing.get_context("fork").Process(target=work)
    process.start()
    wait_until(lambda: len(server.calls) >= point or not process.is_alive())
    process.kill()
    process.join()
    wait_until(lambda: not server.in_flight)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("seed", [pytest.param(n, marks=[pytest.mark.slow] * (n >= 6)) for n in range(200)])
@pytest.mark.slow
def test_the_bill_never_passes_the_budget(serve, seed):
    seeded = random.Random(seed)
    billing = Billing(
        random.Random(seed), seeded.sample(FAULTS, seeded.randint(1, 8)), seeded.uniform(0.02, 0.5)
    )
    server, limit = serve(billing), seeded.choice([2000, 8000, None])
    at_the_limit = (limit or 32768) * OUTPUT / 1e6
    budget = seeded.uniform(4, 20) * at_the_limit
    settings = f"[run]\nconcurrency = {seeded.choice([2, 8, 64])}\n" + (
        f"max_tokens = {limit}\n" if limit else ""
    )
    judges_limit = f"max_tokens = {limit}\n" if limit else ""
    Path("fire.toml").write_text(PRICES + judges_limit + settings)
    suite = write_items(seeded.choice([choice_item, choice_item, rubric_item])(n) for n in range(400))
    assert fire_tui.evaluate  # Loaded once, and not in each process.
    for kill_after in (*(seeded.randint(1, 60) for _ in range(seeded.randint(0, 3))), 10_000):
        work_until(server, kill_after, budget, suite)
        assert 0 < billing.dollars <= budget
        budget += seeded.choice([0, 5 * at_the_limit])
    assert not fire_tui.open_run("out").complete, "the budget was needed"


@pytest.mark.parametrize("fault", FAULTS)
async def test_each_fault_alone_stays_within_the_budget(serve, fault, monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_WAIT_SECONDS", 0.002)
    Path("fire.toml").write_text(PRICES)
    billing = Billing(random.Random(0), [fault], 0.6)
    result = await fire_tui.evaluate_async(choices(200), "vllm/m", url=serve(billing).url, budget=3)
    assert ("budget" in result.notice, 0 < billing.dollars <= 3) == (True, True)


@pytest.mark.parametrize("limit", [[], ["--max-tokens", 4000]])
def test_a_run_with_no_faults_uses_nine_tenths_of_its_budget(serve, limit):
    Path("fire.toml").write_text(PRICES)
    billing = Billing(random.Random(0), (), 0)
    budget = 20 * ((limit and limit[1]) or 32768) * OUTPUT / 1e6
    ended = evaluate(serve(billing), choices(400), "--budget", budget, *limit)
    assert (ended.code, 0.9 * budget <= billing.dollars <= budget) == (3, True)
    assert ended.json["cost"] == pytest.approx(billing.dollars)


def test_what_a_kill_wastes_is_stored_and_shown_apart(serve):
    Path("fire.toml").write_text(PRICES)
    server = serve(latency=3600)
    process = start(*run_arguments(server, choices(3), "--max-tokens", 1000))
    wait_until(lambda: server.in_flight == 3)
    process.kill()
    finish(process)
    server.latency = 0
    for ended in (fire("view", "out", "--json"), fire("resume", "out", "--json")):
        (usage,) = ended.json["usage"]
        assert (usage["wasted_calls"], 0.03 < usage["most_wasted_cost"] < 0.035) == (3, True)
    assert ended.json["cost"] == pytest.approx(3 * (20 * INPUT + 5 * OUTPUT) / 1e6)
    assert "may have been billed: 3, for at most $0.03" in fire("view", "out").out


@pytest.mark.slow
def test_what_sigterm_wastes_counts_against_the_budget_of_each_resume(serve):
    Path("fire.toml").write_text(PRICES)
    server = serve(latency=3600)
    first = run_arguments(server, choices(3), "--max-tokens", 1000, "--budget", 0.025)
    for calls, arguments in enumerate([first, ["resume", "out"]], 1):
        process = start(*arguments)
        wait_until(lambda calls=calls: len(server.calls) == calls)
        process.send_signal(signal.SIGTERM)
        while "stopping" not in process.stderr.readline().lower():
            assert process.poll() is None
        process.send_signal(signal.SIGTERM)
        assert finish(process).code == 130

    ended = fire("resume", "out", "--json")
    (usage,) = ended.json["usage"]
    assert (ended.code, "Stopped by the budget" in ended.err, len(server.calls)) == (3, True, 2)
    assert (usage["wasted_calls"], 0.02 < usage["most_wasted_cost"] < 0.025) == (2, True)


def test_it_says_when_the_budget_holds_requests_back_and_when_it_covers_none(serve):
    Path("fire.toml").write_text(PRICES)
    server = serve(latency=3600)
    refused = evaluate(server, choices(9), "--budget", 0.1, "--out", "small")
    assert (refused.code, "lower --max-tokens" in refused.err, server.calls) == (3, True, [])
    process = start(*run_arguments(server, choices(9), "--budget", 1))
    while "The budget holds requests to 1 at a time" not in process.stderr.readline():
        assert process.poll() is None
    process.kill()
    finish(process)


def test_a_limit_is_sent_even_where_the_server_would_find_the_room(serve):
    Path("fire.toml").write_text(PRICES)
    server = serve()
    server.models = [{"id": "m", "max_model_len": 4096}]
    assert evaluate(server, choices(2), "--budget", 0.1).code == 0
    assert all(3000 < call.body["max_tokens"] <= 4096 for call in server.calls)


def test_a_resume_still_allows_for_a_prompt_that_the_server_adds(serve):
    Path("fire.toml").write_text(PRICES)
    server = serve(lambda call: Say(by_number(call), tokens=(20_000, 5)))  # four cents
    assert evaluate(server, choices(9), "--budget", 0.1, "--max-tokens", 100, "--concurrency", 1).code == 3
    assert (fire("resume").code, len(server.calls)) == (3, 2)


@pytest.mark.slow
@pytest.mark.parametrize("long_prompts", [0, 1])
def test_a_large_prompt_that_the_server_adds_does_not_pass_the_budget(serve, long_prompts):
    """It hides in the reply to a long question, whose own worst case is far above its tokens."""
    Path("fire.toml").write_text(PRICES)
    billed = []

    def answer(call):
        billed.append((tokens := 50_000 + len(call.prompt) // 4) * INPUT + 5 * OUTPUT)
        return Say(by_number(call), tokens=(tokens, 5))

    server, rows = serve(answer, latency=0.05), list(map(choice_item, range(200)))
    if long_prompts:
        first = fire_tui.evaluate(write_items(rows), "vllm/m", url=serve().url, limit=1).rows()
        rows[int(next(iter(first))["id"][1:])]["context"] = "word " * 20_000
    options = {
        "url": server.url,
        "budget": 0.4 if long_prompts else 0.25,
        "max_tokens": 50,
        "concurrency": 64,
    }
    assert not fire_tui.evaluate(write_items(rows), "vllm/m", **options).complete
    assert options["budget"] / 2 < sum(billed) / 1e6 <= options["budget"]


def test_a_corrected_price_rescales_what_wasted_calls_may_have_cost(serve):
    Path("fire.toml").write_text(PRICES)
    server = serve(lambda call: error(504) if call.attempt == 1 else by_number(call))
    (before,) = evaluate(server, choices(2), "--max-tokens", 100).json["usage"]
    Path("fire.toml").write_text('[models."vllm/m"]\nprice = {input = 4, output = 20}\n')
    (after,) = fire("resume", "out", "--config", "fire.toml", "--json").json["usage"]
    assert after["most_wasted_cost"] == pytest.approx(2 * before["most_wasted_cost"])


def test_no_request_to_a_free_model_counts_as_billed(serve):
    Path("fire.toml").write_text('[models."vllm/m"]\nprice = { input = 0, output = 0 }')
    server = serve(lambda call: error(504, "late") if len(server.calls) == 1 else "Answer: A")
    ended = evaluate(server, choices(2))
    assert (len(server.calls), ended.json["usage"][0]["wasted_calls"]) == (3, 0)
