"""Whole runs with --batch, against a provider that ends each batch as the test says."""

import json
import sqlite3
from pathlib import Path

import pytest
from aiohttp import web

import fire_tui
from fire_tui.core.errors import FireError, InputError, RejectedError
from fire_tui.engine.batches.jobs import poll_gap
from fire_tui.providers.batches.openai import OpenAIBatches
from tests.batch_server import SHAPES
from tests.engine.batches.runs import assert_bought_once, evaluate, sizes
from tests.items import choice_item, choices, rubrics, write_items
from tests.server import Say, by_number, error
from tests.solvers.agents import BALANCE, tool_item
from tests.stored import count_calls

slow = pytest.mark.slow
THREE_SHAPES = ["openai", pytest.param("anthropic", marks=slow), pytest.param("gemini", marks=slow)]
PRICES = '[models."openai/m"]\nprice = {{ input = {0}, output = {0} }}\n'


def stopped(*arguments, **options):
    """The message that a run ends with, whether it is raised or not."""
    try:
        result = evaluate(*arguments, **options)
    except FireError as raised:
        return str(raised)
    assert not result.complete
    return result.notice


def in_turn(*endings):
    """For the first batches; later ones complete."""
    left = list(endings)
    return lambda batch: left.pop(0) if left else ("completed", len(batch.lines))


@pytest.mark.parametrize(
    "shape", [pytest.param(s, marks=[slow] * (s in ("dashscope", "zhipu"))) for s in SHAPES]
)
def test_a_few_go_live_and_the_rest_in_one_batch(provider, shape):
    provider.add_foreign(shape, 9)
    assert evaluate(provider, choices(12), shape).score() == 75
    assert (len(provider.live), sizes(provider)) == (3, [9])
    assert_bought_once(provider, 12)
    assert [path.name for path in Path("out").iterdir() if not path.name.startswith(("run.", "."))] == []


@slow
@pytest.mark.parametrize("limit", [{"most_requests": 4}, {"most_bytes": 2000}], ids=str)
def test_batches_are_split_at_the_limits(provider, monkeypatch, limit):
    monkeypatch.setattr(OpenAIBatches, *limit.popitem())
    uploaded = []
    provider.after = lambda step: uploaded.extend(
        f["bytes"] for f in provider.files.values() if "fire" in f["filename"]
    )
    assert evaluate(provider, choices(16)).score() == 75
    assert (sum(sizes(provider)), max(sizes(provider)) <= OpenAIBatches.most_requests) == (13, True)
    assert (3 <= len(provider.created) <= 5, max(uploaded) <= OpenAIBatches.most_bytes) == (True, True)
    assert_bought_once(provider, 16)


def test_a_bad_setting_stops_the_run_before_any_batch(provider):
    provider.answer = lambda call: error(400, "Unsupported value: 'temperature'", param="temperature")
    with pytest.raises(RejectedError, match="temperature"):
        evaluate(provider, choices(50), temperature=0.2)
    assert (provider.created, provider.files) == ([], {})


@slow
@pytest.mark.parametrize("shape", ["openai", "azure"])
def test_our_own_defaults_give_way_whether_or_not_anything_is_answered_live(provider, shape):
    def answer(call):
        if shape == "azure" and not call.batch:
            return error(
                400, "The operation does not work with the specified model", code="OperationNotSupported"
            )
        return (
            error(400, "Unsupported value: 'temperature'") if "temperature" in call.body else by_number(call)
        )

    provider.answer = answer
    assert evaluate(provider, choices(12), shape).score() == 75
    assert sizes(provider) == ([12, 12] if shape == "azure" else [9])
    assert_bought_once(provider, 12)


@pytest.mark.parametrize("ending", ["expired", pytest.param("cancelled", marks=slow)])
@pytest.mark.parametrize("shape", THREE_SHAPES)
def test_what_an_unfinished_batch_did_is_kept(provider, shape, ending):
    gives_nothing = (shape, ending) == ("gemini", "expired")
    provider.ending = in_turn((ending, 0 if gives_nothing else 5))
    assert evaluate(provider, choices(12), shape).score() == 75
    assert sizes(provider) == [9, 9 if gives_nothing else 4]
    assert_bought_once(provider, 12)


@slow
def test_batches_that_give_nothing_are_not_submitted_for_ever(provider):
    provider.ending = lambda batch: ("expired", 0)
    assert "--no-batch" in stopped(provider, choices(12)).replace("batch=False", "--no-batch")
    assert (sizes(provider), provider.leftovers) == ([9, 9], [])
    assert fire_tui.resume("out", batch=False).score() == 75
    assert_bought_once(provider, 12)


@slow
@pytest.mark.parametrize("shape", THREE_SHAPES)
def test_errors_on_single_lines_have_the_outcomes_of_live_ones(provider, shape):
    def answer(call):
        faults = {
            1: error(500) if call.attempt < 3 else None,
            2: error(400, "prompt is too long"),
            3: error(400, "Output blocked by content filtering policy"),
            5: Say("Answer:", finish="length"),
            6: Say("", tokens=(20, 0)),
            7: error(400, "an odd prompt"),
        }
        fault = faults.get(call.number)
        return by_number(call) if fault is None else fault

    provider.answer = answer

    def outcomes(out, **options):
        provider._attempts.clear()
        rows = evaluate(provider, choices(24), shape, out=out, stream=False, **options).rows()
        return {row["id"]: row["outcome"] for row in rows}, count_calls("wasted", out)

    in_batches = outcomes("out")
    assert in_batches == outcomes("live", batch=False)
    assert [in_batches[0][f"q{number}"] for number in (1, 2, 3, 5, 6, 7)] == (
        ["correct", "failed", "refused", "truncated", "failed", "failed"]
    )
    assert not provider.leftovers


@slow
def test_an_empty_account_stops_the_run_after_the_other_replies_are_stored(provider):
    broke = error(429, "You exceeded your quota", code="insufficient_quota")
    provider.answer = lambda call: broke if call.batch and call.number % 2 else by_number(call)
    assert "exceeded your quota" in stopped(provider, choices(20))
    assert count_calls("answered") == len(provider.billed) > 3
    provider.answer = by_number
    assert fire_tui.resume("out").score() == 75
    assert_bought_once(provider, 20)


@slow
def test_replies_from_another_model_stay_at_the_provider_until_the_user_decides(provider):
    def rename(step):
        for file in provider.files.values():
            file["content"] = file["content"].replace(b"served-m", b"other")

    provider.before = rename
    assert "Another model now answers" in stopped(provider, choices(40))
    assert fire_tui.resume("out", same_model=True).score() == 75
    assert_bought_once(provider, 40)


@slow
@pytest.mark.parametrize("when", ["at once", "later"])
def test_a_full_queue_is_fed_in_parts(provider, when):
    fault = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}

    def ending(batch):
        batch.error = fault if len(batch.lines) > 10 else None
        return ("failed", 0) if batch.error else ("completed", len(batch.lines))

    def refuse(step):
        if step == "create" and max(file["content"].count(b"\n") for file in provider.files.values()) > 10:
            return web.json_response({"error": fault}, status=400)
        return None

    provider.ending, provider.before = ending, refuse if when == "at once" else provider.before
    assert evaluate(provider, choices(40)).score() == 75
    assert_bought_once(provider, 40)


@slow
def test_a_batch_that_is_refused_says_why_and_leaves_nothing(provider):
    def ending(batch):
        batch.error = {"code": "model_not_found", "message": "m is not supported by the Batch API"}
        return "failed", 0

    provider.ending = ending
    assert "not supported by the Batch API" in stopped(provider, choices(12))
    assert (sizes(provider), provider.leftovers, count_calls("submitted")) == ([9], [], 0)


@slow
@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("shape", ["openai", "anthropic", "gemini"])
def test_each_step_may_fail_with_or_without_being_done(provider, shape, moment):
    failed = []

    def fail_once(step):
        if step not in failed:
            failed.append(step)
            return error(502, "bad gateway")
        return None

    for _ in range(3):
        provider.add_foreign(shape, 9, "completed")
    setattr(provider, moment, fail_once)
    assert evaluate(provider, choices(12), shape).score() == 75
    assert ({"create", "poll", "download", "delete"} <= set(failed), sizes(provider)) == (True, [9])
    assert_bought_once(provider, 12)


@slow
def test_results_that_are_damaged_repeated_or_not_ours(provider):
    def damage(step):
        for file in provider.files.values():
            if file["filename"] == "results.jsonl" and len(provider.created) == 1 and "seen" not in file:
                first, second, *rest = file["content"].splitlines()
                alien = json.dumps(json.loads(second) | {"custom_id": "other-1"}).encode()
                file |= {"seen": 1, "content": b"\r\n".join([first[:40], second, second, alien, b"", *rest])}

    provider.before = damage
    assert evaluate(provider, choices(12)).score() == 75
    assert (sizes(provider), count_calls("answered"), count_calls("wasted")) == ([9, 1], 12, 1)


@slow
def test_results_that_cannot_be_had_are_neither_deleted_nor_bought_again(provider):
    provider.before = lambda step: web.Response(text="<html>Sign in</html>") if step == "download" else None
    assert "cannot be collected" in stopped(provider, choices(12))
    provider.before = lambda step: error(404) if step == "poll" else None
    with pytest.raises(RejectedError, match="same key"):
        fire_tui.resume("out")
    provider.before = lambda step: None
    assert fire_tui.resume("out").score() == 75
    assert_bought_once(provider, 12)


@slow
def test_a_batch_that_is_gone_is_given_up_only_when_the_user_knows(provider):
    provider.before = lambda step: error(500) if step == "poll" else None
    assert "Gave up on the batches" in stopped(provider, choices(12), outage_wait=0)
    provider.before = lambda step: error(404) if step == "poll" else None
    with pytest.raises(RejectedError, match="same key"):
        fire_tui.resume("out", cancel_batches=True)
    assert count_calls("submitted") == 9
    assert fire_tui.resume("out", cancel_batches=True, batch=False).score() == 75
    assert (count_calls("wasted"), sizes(provider)) == (9, [9])


@slow
def test_a_run_that_another_program_holds_goes_on(provider):
    holder = []

    def hold(step):
        if step == "upload" and not holder:
            holder.append(sqlite3.connect("out/run.db", isolation_level=None, check_same_thread=False))
            holder[0].execute("BEGIN IMMEDIATE")
        if step == "delete" and len(provider.created) == 2:
            holder[0].close()

    provider.before, provider.ending = hold, in_turn(("expired", 5))
    assert evaluate(provider, choices(12)).score() == 75
    assert (count_calls("answered"), count_calls("submitted")) == (12, 0)
    assert "batches" not in fire_tui.open_run("out").summary
    assert_bought_once(provider, 12)


@slow
def test_the_key_follows_no_redirect_to_another_host(provider, serve):
    other = serve()
    moved = web.Response(status=302, headers={"Location": f"{other.url}/results"})
    provider.before = lambda step: moved if step == "download" else None
    assert "redirect" in stopped(provider, choices(12))
    assert other.requests == []


@slow
def test_files_that_cannot_be_deleted_are_named_and_tried_again(provider):
    provider.before = lambda step: error(403, "this key may not delete") if step == "delete" else None
    result = evaluate(provider, choices(12))
    assert (result.score(), "may not delete" in result.summary["batches"][0]["trouble"]) == (75, True)
    provider.before = lambda step: None
    assert "batches" not in fire_tui.resume("out").summary
    assert_bought_once(provider, 12)


def test_judges_are_batched_and_one_with_no_verdict_is_asked_three_times(provider):
    provider.answer = lambda call: "Hm." if (call.model, call.number) == ("judge", 7) else by_number(call)
    judge = {"judge": "openai/judge", "judge_url": provider.url, "judge_repeats": 2}
    rows = list(evaluate(provider, rubrics(10), **judge).rows())
    assert [row["id"] for row in rows if row["outcome"] != "graded"] == ["q7"]
    assert provider.billed == {(m, n): {"m": 1}.get(m, 6 if n == 7 else 2) for m, n in provider.billed}
    assert (len(provider.billed), len(provider.live), len(provider.created) <= 5) == (20, 6, True)


@slow
@pytest.mark.parametrize("live", ["judge", "gateway's judge", "model"])
def test_one_side_with_no_batch_api_is_asked_live(provider, serve, live):
    plain = serve()
    options = {
        "judge": {"judge": "vllm/judge", "judge_url": plain.url},
        "gateway's judge": {"judge": "openai/judge", "judge_url": plain.url},
        "model": {"model": "vllm/m", "url": plain.url, "judge": "openai/judge", "judge_url": provider.url},
    }[live]
    assert evaluate(provider, rubrics(10), **options).score() == 50
    assert (len(plain.calls), sizes(provider)) == (10, [7])


def test_a_provider_or_a_server_with_no_batch_api_is_refused_at_the_start(provider, serve):
    plain = serve()
    with pytest.raises(InputError, match="deepseek has no batch API"):
        evaluate(provider, choices(4), model="deepseek/m", url=plain.url)
    assert (Path("out").exists(), plain.requests) == (False, [])
    assert "no batch API at its address" in stopped(provider, choices(4), url=plain.url)
    assert plain.calls == []


@slow
@pytest.mark.parametrize("shape", ["openai", "responses", "anthropic", "gemini"])
def test_an_episode_takes_a_batch_a_turn_and_runs_each_tool_once(provider, shape):
    Path("tools.py").write_text(
        "def note(number: int) -> str:\n"
        '    """Notes a number."""\n'
        "    with open('noted', 'a') as file:\n"
        "        print(number, file=file)\n"
        "    return 'noted'\n"
    )

    def answer(call):
        if "noted" not in call.prompt:
            return Say(calls=[("note", {"number": call.number})])
        return "Answer: 120" if "120" in call.prompt else Say(calls=[("balance", {"account": "A-1"})])

    provider.answer = answer
    suite = write_items(tool_item(number, tools=[BALANCE]) for number in range(10))
    assert evaluate(provider, suite, shape, tools="tools.py").score() == 100
    assert sorted(map(int, Path("noted").read_text().split())) == list(range(10))
    assert (sizes(provider), set(provider.billed.values())) == ([10, 10, 7], {3})


@slow
def test_tools_that_need_the_responses_api_are_batched_there(provider):
    def answer(call):
        if call.body.get("tools") and "chat" in call.path:
            return error(400, "Function tools are not supported here. Please use /v1/responses instead.")
        return "Answer: 120"

    provider.answer = answer
    suite = write_items(
        tool_item(number, **{"tools": [BALANCE]} if number % 2 else {}) for number in range(20)
    )
    assert evaluate(provider, suite).score() == 100
    assert {batch.path for batch in provider.created} == {"/v1/chat/completions", "/v1/responses"}
    assert_bought_once(provider, 20)


def test_costs_are_at_batch_prices_also_when_a_price_is_corrected(provider):
    Path("fire.toml").write_text(PRICES.format(1000))
    assert evaluate(provider, choices(12)).cost == pytest.approx(0.025 * (3 + 9 / 2))
    Path("fire.toml").write_text(PRICES.format(2000))
    result = fire_tui.resume("out", config="fire.toml")
    assert result.cost == pytest.approx(0.05 * (3 + 9 / 2))
    assert sum(row["cost"] for row in result.rows()) == pytest.approx(result.cost)


@slow
def test_the_budget_covers_the_worst_case_of_all_that_is_out(provider):
    Path("fire.toml").write_text('[models."openai/m"]\nprice = { input = 0, output = 1000 }\n')
    provider.answer = lambda call: Say(by_number(call), tokens=(20, 99 if len(provider.calls) > 25 else 10))
    assert "budget" in stopped(provider, choices(100), budget=1.01, max_tokens=100)
    # Each could cost 5 cents, and the three live ones cost 1 each.
    assert sizes(provider)[0] == 19
    assert 0.95 < fire_tui.open_run("out").cost <= 1.01
    assert fire_tui.resume("out", budget=10).score() == 75
    assert_bought_once(provider, 100)


@slow
def test_a_budget_that_would_take_weeks_of_batches_stops_before_the_first(provider):
    Path("fire.toml").write_text('[models."openai/m"]\nprice = { input = 0, output = 10 }\n')
    # Each could cost 10 cents, and costs a 400th of a cent.
    notice = stopped(provider, choices(203), budget=0.55, max_tokens=20_000)
    assert "only 5 of the 200 that are left" in notice
    assert "about $0.005" in notice
    assert (len(provider.live), sizes(provider)) == (3, [])
    assert fire_tui.resume("out", budget=5.05).complete
    assert sizes(provider) == [50, 50, 50, 49]  # and one live
    assert_bought_once(provider, 203)


@slow
def test_precision_takes_few_growing_rounds(provider):
    result = evaluate(provider, choices(3000), precision=3)
    low, high = result.scores[0].interval
    assert (result.complete, high - low <= 6, len(provider.created) <= 4) == (True, True, True)
    assert_bought_once(provider, result.scores[0].n)


@slow
def test_only_what_is_shared_is_marked_for_the_cache(provider):
    def item(number):
        whose = "all" if number % 2 else number
        return choice_item(number) | {"context": f"A filing for {whose}. " * 2000}

    provider.answer = lambda call: error(400, "an odd prompt") if call.number == 7 else by_number(call)
    rows = evaluate(provider, write_items(map(item, range(30))), "anthropic").rows()
    assert [row["id"] for row in rows if row["outcome"] == "failed"] == ["q7"]
    batched = [call for call in provider.calls if call.batch]
    assert all(("cache_control" in call.prompt) == bool(call.number % 2) for call in batched)
    assert (len(provider.created), len(batched) >= 26) == (1, True)


@slow
@pytest.mark.parametrize("shape", ["openai", "azure"])
def test_batched_replies_can_be_reused(provider, shape):
    only_batches = error(400, "The operation does not work with the specified model")
    provider.answer = lambda call: only_batches if shape == "azure" and not call.batch else by_number(call)
    evaluate(provider, choices(12), shape, out="first")
    assert evaluate(provider, choices(24), shape, reuse="first").summary["reused"] == 12
    assert_bought_once(provider, 24)


def test_polls_begin_within_seconds_and_slow_to_a_minute():
    assert [poll_gap(age) for age in (0, 40, 240, 86_400)] == [1, 10, 60, 60]
