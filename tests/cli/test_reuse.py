"""--reuse, through whole runs. Each reply is numbered, so that it shows where a reply came from."""

import hashlib
import json
import os
import shutil
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from aiohttp import web
from msgspec.structs import replace

import fire_tui
from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec, Plan, Sampling, SuiteSpec
from fire_tui.engine.sameness import difference
from fire_tui.runner.options import OF_MODEL, OPTIONS, SAMPLING
from fire_tui.runner.reuse import earlier_runs, gather
from fire_tui.store.create import create_run
from fire_tui.store.migrations import create_tables
from fire_tui.store.reusable import ModelAsAsked, Source
from tests.command import finish, fire, run_arguments, start, wait_until
from tests.engine.batches.conftest import provider  # noqa: F401
from tests.engine.batches.runs import assert_bought_once, sizes
from tests.engine.batches.runs import evaluate as batched
from tests.formats.released import invoke, printed
from tests.items import choice_item, choices, rubric_item, rubrics, write_items
from tests.server import Gate, Say, by_number, error

slow = pytest.mark.slow


@pytest.fixture
def server(serve):
    numbers = count()
    server = serve(lambda call: f"Draw {next(numbers)}.\n{by_number(call)}")
    server.models += [{"id": f"m{n}"} for n in (3, 4, 5)]
    return server


@pytest.fixture
def run(server):
    """Afterwards `server.calls` are this run's."""

    def evaluate(suite, out, model="vllm/m", **options):
        server.calls.clear()
        if "judge" in options:
            options.setdefault("judge_url", server.url)
        return fire_tui.evaluate(suite, model, out=out, **{"url": server.url} | options)

    return evaluate


def replies(result):
    return {(row["model"], row["id"], row["repeat"]): row["response"] for row in result.rows()}


def why(result):
    return " | ".join(each["why"] for model in result.summary["reuse"] for each in model["not_reused"])


def configure(text):
    Path("fire.toml").write_text(text)


def stored_calls(folder, columns="at, cost, seconds, origin"):
    with closing(sqlite3.connect(f"{folder}/run.db")) as db:
        return db.execute(f"SELECT {columns} FROM calls WHERE state = 'answered' ORDER BY at").fetchall()


def named(model, text):
    message = {"message": {"content": text}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 20, "completion_tokens": 5}
    return web.json_response({"model": model, "choices": [message], "usage": usage})


@pytest.mark.parametrize("weekly", [8, pytest.param(500, marks=slow)])
def test_ten_new_questions_for_five_models_cost_fifty_calls(run, server, weekly):
    models = [f"vllm/{name}" for name in ("m", "m2", "m3", "m4", "m5")]
    first = run(choices(weekly), "a", models)
    second = run(choices(weekly + 10), "b", models, reuse="a")
    assert sorted(Counter(call.number for call in server.calls).items()) == [
        (weekly + n, 5) for n in range(10)
    ]
    assert (first.summary["reused"], second.summary["reused"], second.complete) == (0, 5 * weekly, True)
    assert replies(first).items() <= replies(second).items()
    assert f"it did not ask 10 of the {weekly + 10} items" in why(second)


def test_a_reply_keeps_its_origin_time_latency_and_cost_and_is_not_charged(run, server):
    configure('[models."vllm/m"]\nprice = { input = 1000, output = 1000 }')
    first = run(choices(4), "a", max_tokens=10)
    configure('[models."vllm/m"]\nprice = { input = 2000, output = 2000 }')
    second = run(choices(4), "b", max_tokens=10, reuse=Path("a"), budget=0.0001)
    third = run(choices(5), "c", max_tokens=10, reuse=second)
    assert (second.complete, second.cost, second.summary["reused_cost"]) == (True, 0, first.cost)
    assert third.cost == pytest.approx(0.05) and third.summary["usage"][0]["replies"] == 1
    configure('[models."vllm/m"]\nprice = { input = 4000, output = 4000 }')
    assert fire_tui.resume("c", config="fire.toml").cost == pytest.approx(0.1)
    assert stored_calls("c")[:4] == [(*row[:3], "a") for row in stored_calls("a")]
    assert "Replies reused from a: 4. They cost $0.10 there" in printed("view", "c", "--no-tui")


def changed_value(option):
    """A value that differs from the default, for any option."""
    special = {"api": "completions", "extra": {"top_k": 3}}
    if option.field in special or option.choices:
        return special.get(option.field) or option.choices[0]
    return {bool: True, int: 77, float: 0.37, str: "other"}.get(option.kind) or {"other": 1}


ASKING = [option for option in (SAMPLING | OF_MODEL).values() if option.asks]


@pytest.mark.parametrize("option", ASKING, ids=lambda option: option.key)
def test_every_setting_of_a_model_is_compared(option):
    spec, change = ModelSpec("m", "vllm", "m"), {option.field: changed_value(option)}
    other = (
        replace(spec, sampling=Sampling(**change)) if option.field in SAMPLING else replace(spec, **change)
    )
    source = Source("a", "model", "m", ModelAsAsked(spec, ("u",)), vouched=True)
    assert difference(source, ModelAsAsked(spec, ("u",))) == ""
    assert option.key in difference(source, ModelAsAsked(other, ("u",)))


@slow
@pytest.mark.parametrize("option", ASKING, ids=lambda option: option.key)
def test_any_change_of_setting_reuses_nothing(run, server, option):
    def answer(call):
        if "prompt" in call.body:
            return web.json_response({"choices": [{"text": "Answer: A", "finish_reason": "stop"}]})
        return by_number(call)

    server.answer, value = answer, changed_value(option)
    options = {"judge": "vllm/judge", "stream": False}
    run(rubrics(3), "a", **options)
    written = "{ top_k = 3 }" if isinstance(value, dict) else json.dumps(value)
    configure(f'[models."vllm/m"]\n{option.key} = {written}')
    try:
        second = run(rubrics(3), "b", reuse="a", **options)
    except InputError as refusal:
        assert option.key in str(refusal) and "http" in str(refusal)  # It is for applications alone.
        return
    assert (second.summary["reused"], len(server.calls_to("m"))) == (0, 3)
    assert option.key in why(second)


# These name whom to ask or where things are, or need a published suite.
NAMING = ("models", "judges", "reader", "data_dir", "baseline", "mcp", "as_published")
VALUES = {
    "repeats": 2,
    "shots": 1,
    "limit": 3,
    "precision": 50,
    "shard": "1/2",
    "margin": 2,
    "max_result": 500,
}
VALUES |= {"prompts": "wording", "tools": "calculator", "where": "sector=banking"}
OF_RUN = [name for name, each in OPTIONS.items() if each.asks and name not in (*NAMING, *SAMPLING, *OF_MODEL)]


@slow
@pytest.mark.parametrize("name", OF_RUN)
def test_under_any_other_option_a_run_buys_just_the_requests_that_are_new(run, server, name):
    def asked():
        return Counter(json.dumps(call.body, sort_keys=True) for call in server.calls)

    Path("wording").mkdir()
    Path("wording/choice.en.txt").write_text("{question}\n{options}\n{how_many}\nEnd with `Answer: X`.")
    suite, models, change = (
        choices(8),
        ["vllm/m", "vllm/m2"],
        {name: VALUES.get(name) or changed_value(OPTIONS[name])},
    )
    if name == "shots":
        exam = {"gold": "A", "benchmark": "CFA", "demo": ["Which? A. cash B. gold\nAnswer: A"]}
        write_items(exam | {"question": f"Question {n}. Which?\nA. cash\nB. gold"} for n in range(8))
    if name == "margin":
        change["until_decided"] = True
    run(suite, "a", models)
    before = asked()
    run(suite, "plain", models, **change)
    wanted = asked()
    second = run(suite, "b", models, reuse="a", **change)
    assert (asked(), second.summary["reused"]) == (wanted - before, (wanted & before).total())
    if name in ("shots", "prompts", "tools"):
        assert not wanted & before and "differ" in why(second)


def test_replies_follow_the_prompt_and_each_goes_to_one_result(run, server):
    twin = choice_item(1)
    first = run(write_items([choice_item(0), twin, twin | {"id": "twin"}], "old.jsonl"), "a", repeats=2)
    rows = [choice_item(0) | {"id": "renamed"}, choice_item(2) | {"id": "q0"}]
    rows += [twin | {"id": name} for name in ("third", "twin", "q1")]
    configure('[models.x]\nmodel = "vllm/m"\n[models.y]\nmodel = "vllm/m"')
    run(write_items(rows, "new.jsonl"), "b", "y", reuse="a", seed=9)
    last = run("new.jsonl", "c", ["x", "y"], reuse=["a", "b", "./a"], repeats=3, seed=4)
    old, new = replies(first), replies(last)
    assert len(set(new.values())) == len(new) == 30
    for was, now in (("q0", "renamed"), ("twin", "twin"), ("q1", "q1")):
        assert [new["x", now, repeat] for repeat in (0, 1)] == [old["vllm/m", was, r] for r in (0, 1)]
    assert (last.summary["reused"], len(server.calls)) == (8, 22)


def test_an_alias_is_not_the_model(run, server):
    configure('[models.best]\nmodel = "vllm/m"')
    run(choices(2), "a", "best")
    configure('[models.best]\nmodel = "vllm/m2"')
    second = run(choices(2), "b", ["best", "vllm/m"], reuse="a")
    assert {call.model for call in server.calls} == {"m2"} and len(server.calls) == 2
    assert "best was vllm/m there" in why(second)


@slow
@pytest.mark.parametrize(
    ("was", "now", "moves", "reason"),
    [
        ({"root": "/step-100"}, {"root": "/step-200"}, False, "weights were /step-100 and are /step-200"),
        ({"root": "/step-100"}, {}, False, "and are unknown"),
        ({}, {"root": "/step-200"}, False, "were unknown"),
        ({"root": "/step-100"}, {"root": "/step-100"}, True, ""),
        ({}, {}, True, "address differs"),
        (*[{"meta": {"n_params": 7, "size": 9}}] * 2, True, "address differs"),
    ],
)
def test_a_model_is_known_by_its_weights_and_else_by_its_address(run, server, serve, was, now, moves, reason):
    server.models = [{"id": "m"} | was]
    run(choices(3), "a")
    later = serve() if moves else server
    later.models = [{"id": "m"} | now]
    second = run(choices(3), "b", reuse="a", url=later.url)
    assert second.summary["reused"] == (0 if reason else 3) and reason in why(second)
    assert run(choices(3), "c", reuse="a", url=later.url, same_model=True).summary["reused"] == 3
    # What is the same only on the user's word does not pass for known in the next run.
    assert run(choices(3), "d", reuse="c", url=later.url).summary["reused"] == 0


@slow
def test_a_chain_keeps_the_weights_though_it_buys_nothing(run, server):
    server.models = [{"id": "m", "root": "/step-100"}]
    run(choices(3), "a")
    run(choices(3), "b", reuse="a")
    assert run(choices(3), "c", reuse="b").summary["reused"] == 3
    server.models = [{"id": "m", "root": "/step-200"}]
    run(choices(2), "newer")
    mixed = run(choices(3), "d", reuse=["c", "newer"])
    assert mixed.summary["reuse"][0]["origins"] == {"newer": 2} and len(server.calls) == 1


@slow
@pytest.mark.parametrize(("first_live", "kept"), [("m-2027-02-02", 0), ("fallback", 6)])
def test_a_new_snapshot_sets_the_reused_replies_aside_but_a_fallback_does_not(run, server, first_live, kept):
    server.answer = lambda call: named("m-2026-01-01", "Old. Answer: A")
    run(choices(6), "a", stream=False)
    later = "m-2026-01-01" if kept else first_live
    server.answer = lambda call: named(first_live if len(server.calls) == 1 else later, "New. Answer: A")
    second = run(choices(7), "b", reuse="a", stream=False)
    assert second.complete and second.summary["reused"] == kept
    assert sum("Old" in text for text in replies(second).values()) == kept
    assert kept or "6 were taken and then set aside" in why(second)


@slow
def test_settings_count_as_they_were_really_sent(run, server):
    def picky(call):
        refused = "temperature" in call.body
        return error(400, "Unsupported parameter: 'temperature'") if refused else by_number(call)

    server.answer = picky
    run(choices(4), "a")
    assert run(choices(5), "b", reuse="a").summary["reused"] == 4
    assert run(choices(4), "c", reuse="b").summary["reused"] == 4
    assert run(choices(4), "d", reuse="c").summary["reused"] == 4
    server.answer = by_number
    asked_for = run(choices(4), "e", reuse="d", temperature=0.6)
    assert asked_for.summary["reused"] == 0 and "temperature was not set and is 0.6" in why(asked_for)
    now_taken = run(choices(5), "f", reuse="a")
    assert (now_taken.complete, now_taken.summary["reused"], len(server.calls)) == (True, 0, 5)


@slow
@pytest.mark.parametrize(("finish", "reused"), [("stop", 3), ("length", 0)])
def test_our_own_limit_matters_only_if_a_reply_reached_it(run, server, finish, reused):
    server.models = [{"id": "m", "max_model_len": 4096}]
    server.answer = lambda call: Say("Answer: A", finish if call.number == 1 else "stop")
    run(choices(3), "a")
    assert run(choices(3), "same", reuse="a").summary["reused"] == 3
    server.models = [{"id": "m", "max_model_len": 20000}]
    assert run(choices(3), "b", reuse="a").summary["reused"] == reused


@slow
def test_only_the_replies_after_a_retry_have_its_limit(run, server):
    def cut_when_short(call):
        limit = call.body["max_tokens"]
        return Say("Well", "length") if call.number < 2 and limit == 100 else f"Under {limit}. Answer: A"

    server.answer = cut_when_short
    run(choices(5), "a", max_tokens=100)
    fire_tui.resume("a", retry="truncated", max_tokens=200)
    longer = run(choices(5), "b", reuse="a", max_tokens=200)
    assert longer.summary["reused"] == 2 and "3 of its replies may be from before" in why(longer)
    assert all("Under 200" in text for text in replies(longer).values())
    assert run(choices(5), "c", reuse="a", max_tokens=100).summary["reused"] == 0
    printed("score", "a", "--out", "scored")
    assert run(choices(5), "d", reuse="scored", max_tokens=200).summary["reused"] == 0


@slow
def test_a_reused_reply_that_was_cut_is_bought_on_a_retry(run, server):
    server.answer = lambda call: Say("Well", "length") if call.body["max_tokens"] == 100 else by_number(call)
    run(choices(3), "a", max_tokens=100)
    assert run(choices(3), "b", reuse="a", max_tokens=100).summary["reused"] == 3
    retried = fire_tui.resume("b", retry="truncated", max_tokens=200)
    assert (len(server.calls), retried.summary["reused"], retried.score() > 0) == (3, 0, True)


def test_a_judge_is_asked_again_only_where_its_prompt_or_its_settings_differ(run, server):
    rows = [*map(rubric_item, range(3)), choice_item(4)]
    run(write_items(rows), "a", judge="vllm/judge")
    rows[1]["rubric"], rows[3]["answer"] = "5 is brief.", "B"
    second = run(write_items(rows), "b", judge="vllm/judge", reuse="a")
    assert [(call.model, call.number) for call in server.calls] == [("judge", 1)]
    assert [each["reused"] for each in second.summary["reuse"]] == [4, 2]
    assert next(row["outcome"] for row in second.rows() if row["id"] == "q4") == "correct"
    configure('[models."vllm/judge"]\ntemperature = 0.2')
    third = run("items.jsonl", "c", judge="vllm/judge", reuse="b")
    assert len(server.calls_to("judge")) == len(server.calls) == 3
    assert "temperature was 0.0 and is 0.2" in why(third)


@slow
def test_an_invalid_verdict_is_not_reused_and_a_panels_twins_stay_two_draws(run, server):
    configure('[models.j1]\nmodel = "vllm/judge"\n[models.j2]\nmodel = "vllm/judge"')
    server.answer = lambda call: "No idea." if (call.model, call.number) == ("judge", 0) else by_number(call)
    assert not run(rubrics(2), "a", judge="j1").complete
    server.answer = by_number
    assert run(rubrics(2), "b", judge="j2", reuse="a").complete and len(server.calls) == 1
    run(rubrics(2), "c", judge=["j1", "j2"], reuse=["a", "b"])
    assert sorted(call.number for call in server.calls) == [0, 1]


@slow
def test_the_readers_replies_are_reused_even_those_of_no_use(run, server):
    server.answer = lambda call: (
        "I cannot tell." if call.model == "judge" else "It is A, or maybe B. Perhaps C."
    )
    options = {"reader": "vllm/judge", "reader_url": server.url}
    run(choices(2), "a", **options)
    bought = len(server.calls)
    assert len(server.calls_to("judge")) == 6
    assert (run(choices(2), "b", reuse="a", **options).summary["reused"], server.calls) == (bought, [])


@slow
def test_runs_made_by_score_and_merge(run, server):
    for index in (1, 2):
        run(rubrics(4), f"shard{index}", shard=f"{index}/2", judge="vllm/judge")
    printed("merge", "shard1", "shard2", "--out", "merged")
    server.answer = lambda call: '{"score": 3}'
    printed("score", "merged", "--judge", "vllm/m2", "--judge-url", server.url, "--out", "scored")
    for sources, judge in (
        (["shard1", "shard2"], "judge"),
        ("merged", "judge"),
        (["merged", "scored"], "m2"),
    ):
        result = run(rubrics(4), None, judge=f"vllm/{judge}", reuse=sources)
        assert (result.summary["reused"], server.calls) == (8, [])
    write_items([choice_item(1) | {"response": "Answer: B", "model": "vllm/m"}], "answered.jsonl")
    printed("score", "answered.jsonl", "--out", "imported")
    assert "came from a file" in why(run(choices(2), None, reuse="imported")) and len(server.calls) == 2


@slow
def test_the_source_is_left_as_it_is_and_may_be_gone_by_the_resume(run, server):
    first = run(rubrics(6), "a", judge="vllm/judge")
    kept, content = replies(first), hashlib.sha256(Path("a/run.db").read_bytes()).digest()
    for path in (Path("a/run.db"), Path("a")):
        path.chmod(0o555)
    names = set(Path("a").iterdir())
    server.down()
    assert not run(rubrics(7), "b", judge="vllm/judge", reuse="a", outage_wait=0).complete
    assert (hashlib.sha256(Path("a/run.db").read_bytes()).digest(), set(Path("a").iterdir())) == (
        content,
        names,
    )
    Path("a").chmod(0o755)
    shutil.rmtree("a")
    server.up()
    resumed = fire_tui.resume("b")
    assert (resumed.summary["reused"], len(server.calls)) == (12, 2)
    assert kept.items() <= replies(resumed).items()


@slow
def test_a_run_that_is_still_running_gives_what_it_has(run, server):
    server.answer = gate = Gate(lets_through=4)
    process = start(*run_arguments(server, choices(10)))
    try:
        wait_until(lambda: gate.waiting == 6 and fire_tui.open_run("out").scores[0].n == 4)
        server.answer = by_number
        second = run("items.jsonl", "b", reuse="out")
        assert (second.summary["reused"], len(server.calls)) == (4, 6)
        assert "no reply to take for 6" in why(second)
    finally:
        gate.open()
        assert finish(process).code == 0


@slow
def test_kills_lose_no_reusable_reply_and_count_none_twice(run, server):
    run(choices(1500), "a", repeats=2)
    server.calls.clear()
    arguments = run_arguments(server, choices(1503), "--reuse", "a", "--repeats", 2)
    for taken in (1, 1000):
        process = start(*arguments)
        wait_until(lambda: Path("out/run.db").exists() and len(stored_calls("out", "id")) >= taken)  # noqa: B023
        process.kill()
        finish(process)
        arguments = ["resume", "out", "--json"]
    ended = fire(*arguments)
    assert (ended.code, ended.json["reused"], len(stored_calls("out"))) == (0, 3000, 3006)
    assert {call.number for call in server.calls} == {1500, 1501, 1502}


def test_all_that_is_free_is_taken_before_the_budget_stops_the_run(run, server):
    configure('[models."vllm/m"]\nprice = { input = 1, output = 1 }')
    run(choices(6), "a")
    second = run(choices(12), "b", reuse="a", budget=0.0001, concurrency=1)
    assert (second.complete, second.summary["reused"], server.calls) == (False, 6, [])


@slow
@pytest.mark.parametrize("stopping", [{"precision": 8}, {"until_decided": True}])
def test_a_run_that_stops_early_takes_only_what_it_would_have_asked(run, server, stopping):
    server.answer = lambda call: by_number(call) if call.model == "m" else "Answer: A"
    models = ["vllm/m", "vllm/m2"]
    run(choices(600), "a", models)
    second = run(choices(600), "b", models, reuse="a", **stopping)
    assert second.complete and not server.calls
    assert 0 < second.summary["reused"] == sum(score.n for score in second.scores) < 600


@slow
def test_a_conversation_is_reused_while_its_requests_stay_the_same(run, server):
    def talk(*numbers):
        turns = [{key: choice_item(n)[key] for key in ("question", "options", "answer")} for n in numbers]
        return write_items([{"id": "talk", "turns": turns}])

    run(talk(1, 2, 3), "a")
    assert (run(talk(1, 2, 3), "b", reuse="a").summary["reused"], server.calls) == (3, [])
    third = run(talk(1, 5, 3), "c", reuse="a")
    assert [len(call.body["messages"]) for call in server.calls] == [3, 5]
    assert third.summary["reused"] == 1 and "the request differed for 2" in why(third)


TOOLS = '''
from pathlib import Path

def book(amount: int) -> str:
    """Books it."""
    with open("booked", "a") as file:
        file.write("x")
    return Path("rate").read_text()
'''


@slow
def test_a_tool_is_run_again_and_its_result_decides_what_is_reused(run, server):
    server.answer = lambda call: "Answer: B" if call.results else Say(calls=[("book", {"amount": 1})])
    Path("tools.py").write_text(TOOLS)
    for folder, rate, reused in (("a", "5%", 0), ("b", "5%", 2), ("c", "6%", 1)):
        Path("rate").write_text(rate)
        result = run(choices(1), folder, tools="tools.py", reuse=["a"] * (folder != "a"))
        assert (result.summary["reused"], len(server.calls)) == (reused, 2 - reused)
    assert server.calls[0].results == ["6%"] and Path("booked").read_text() == "xxx"


@pytest.mark.parametrize("source", ["nowhere", "items.jsonl", "broken"])
def test_a_source_that_is_no_run_is_refused_before_anything_is_made(run, server, source):
    Path("broken").mkdir()
    Path("broken/run.db").write_text("not a database")
    with pytest.raises(InputError, match=source):
        run(choices(1), "b", reuse=source)
    assert not (Path("b").exists() or server.requests)


def test_reuse_is_never_silent():
    configure('[run]\nreuse = "a"')
    with pytest.raises(InputError, match="reuse"):
        invoke("run", choices(1), "-m", "vllm/m", "--dry-run")


@slow
def test_a_batch_and_its_live_trial_hold_only_what_is_new(provider):  # noqa: F811
    batched(provider, choices(20), out="a", batch=False)
    provider.billed.clear()
    second = batched(provider, choices(30), out="b", reuse="a")
    assert (second.complete, second.summary["reused"], sizes(provider)) == (True, 20, [7])
    assert batched(provider, choices(30), out="c", reuse="b").summary["reused"] == 30
    assert_bought_once(provider, 10)


@slow
def test_an_application_is_reused_only_on_the_users_word_and_never_in_a_conversation():
    asked = []

    def bot(messages):
        asked.append(len(messages))
        return "Answer: A"

    turns = [{key: choice_item(n)[key] for key in ("question", "options", "answer")} for n in (1, 2)]
    suite = write_items([choice_item(0), {"id": "talk", "turns": turns}])
    fire_tui.evaluate(suite, bot, out="a")
    unvouched = fire_tui.evaluate(suite, bot, out="b", reuse="a")
    assert (unvouched.summary["reused"], len(asked)) == (0, 6) and "can change unseen" in why(unvouched)
    asked.clear()
    vouched = fire_tui.evaluate(suite, bot, out="c", reuse="a", same_model=True)
    assert (vouched.summary["reused"], asked) == (1, [1, 3])


@slow
def test_a_changed_document_is_another_request(run, server):
    rows = [choice_item(n) | {"documents": [f"{n}.txt"]} for n in range(2)]
    for n in range(2):
        Path(f"{n}.txt").write_text("The rate is 5%. " * 200)
    run(write_items(rows), "a")
    Path("1.txt").write_text("The rate is 6%. " * 200)
    assert run("items.jsonl", "b", reuse="a").summary["reused"] == 1
    assert [call.number for call in server.calls] == [1]


def test_an_embedded_models_file_must_not_have_been_written_since():
    def refusal():
        plan = Plan((ModelSpec("tuned", "local", str(Path("tuned.gguf").absolute())),), (SuiteSpec("s"),))
        if not Path("a").exists():
            create_run(Path("a"), plan, {"s": []}).close()
        with earlier_runs(["a"]) as earlier, closing(sqlite3.connect("")) as db:
            create_tables(db)
            return gather(db, plan, [], earlier, lambda *_: None, vouched=False)[0].refusal

    Path("tuned.gguf").write_text("step 100")
    assert refusal() == ""
    os.utime("tuned.gguf", (time.time() + 1,) * 2)
    assert "its file has been written since" in refusal()


@slow
def test_a_run_says_at_once_why_it_reuses_nothing(run, server):
    source = os.fsdecode(b"caf\xe9") if sys.platform == "linux" else "a"
    run(choices(2), source)
    assert run(choices(2), "b", reuse=source).summary["reused"] == 2
    server.answer = gate = Gate()
    process = start(*run_arguments(server, "items.jsonl", "--reuse", source, "--top-p", 0.5))
    try:
        wait_until(lambda: gate.waiting and "top_p was 0.8 and is 0.5" in fire_tui.open_run("out").notice)
    finally:
        gate.open()
        assert finish(process).json["reused"] == 0


def test_a_reply_to_an_item_that_a_review_excluded_is_not_bought_again(run, server):
    run(choices(4), "a")
    write_items([{"id": "q1", "action": "exclude", "reviewer": "model", "reason": "unclear"}], "review.jsonl")
    assert invoke("review", "a", "--apply", "review.jsonl")[0] == 0
    assert (run("items.jsonl", "b", reuse="a").summary["reused"], server.calls) == (4, [])
