"""--until-decided, through the command and a server whose models have known scores."""

import asyncio
import json
import random
import shutil
import tarfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from aiohttp import web
from msgspec import structs

import fire_tui
from fire_tui.store.writer import RunWriter
from tests.command import finish, fire, start, wait_until
from tests.formats.make_format_1 import ITEMS
from tests.formats.released import STORED
from tests.items import choice_item, choices, rubric_item, write_items
from tests.server import Gate, error


def is_right(model, number):
    """A model is named for its score, with any letter after it. Hard items are hard for all."""
    own = random.Random(f"{model} {number}")
    draw = own.random() if own.random() < 0.3 else random.Random(number).random()
    return draw * 100 < int(model[:2])


def by_score(call):
    """A rubric item is answered with the grade that the judge is to give it."""
    if call.model == "judge":
        return f'{{"score": {5 if "[good]" in call.prompt else 2}}}'
    if "Advise" in call.prompt:
        return "[good]" if is_right(call.model, call.number) else "[poor]"
    return f"Answer: {'ABCD'[(call.number + (not is_right(call.model, call.number))) % 4]}"


@pytest.fixture
def racing(serve):
    def start(answer=by_score):
        server = serve(answer)
        server.models = [{"id": f"{score}{letter}"} for score in range(10, 100) for letter in ("", "b")]
        server.models.append({"id": "judge"})
        return server

    return start


def race_arguments(server, suite, models, *more, out="out"):
    named = [word for model in models.split() for word in ("-m", f"vllm/{model}")]
    return ["run", suite, *named, "--url", server.url, "--until-decided", "--out", out, "--json", *more]


def race(*arguments, **options):
    return fire(*race_arguments(*arguments, **options))


def asked(server):
    return Counter(call.model for call in server.calls)


def assert_nothing_bought_twice_or_lost(server, ended):
    assert max(Counter((call.model, call.number) for call in server.calls).values()) == 1
    assert {each["model"][5:]: each["scored"] for each in ended.json["results"]} == asked(server)
    assert ended.json["status"] == "complete"


def test_worse_models_are_dropped_and_the_best_is_named(racing):
    server = racing()
    ended = race(server, choices(1500), "30 90 70")
    decision = ended.json["decision"]
    assert (ended.code, ended.json["status"]) == (0, "complete")
    assert (decision["status"], decision["models"]) == ("best", ["vllm/90"])
    assert [each["model"] for each in decision["dropped"]] == ["vllm/30", "vllm/70"]
    assert asked(server)["30"] < asked(server)["90"] < 300
    assert_nothing_bought_twice_or_lost(server, ended)
    for result in ended.json["results"]:
        name, (low, high) = result["model"][5:], result["interval"]
        assert result["sample"] == {"size": asked(server)[name], "population": 1500}
        assert low < sum(is_right(name, number) for number in range(1500)) / 15 < high
    text = fire("view", "out").out
    assert f"Decided after {decision['items']} of 1,500 items: vllm/90 is the best." in text
    assert "Scored on a sample: vllm/90, " in text
    assert fire("view", "out", "--details").out.count("(sample)") == 3


@pytest.mark.slow
def test_a_slow_model_changes_no_decision_and_the_fast_one_waits_for_it(racing):
    async def one_is_slow(call):
        if call.model == "88":
            await asyncio.sleep(random.uniform(0, 0.05))
        counts = asked(slow)
        leads.append(counts["78"] - counts["88"])
        return by_score(call)

    leads, slow, suite = [], racing(one_is_slow), choices(3000)
    decision = race(slow, suite, "88 78", "--concurrency", 8).json["decision"]
    assert decision == race(racing(), suite, "78 88", out="quick").json["decision"]
    assert (decision["models"], 16 < max(leads) < 60) == (["vllm/88"], True)


@pytest.mark.slow
def test_an_item_that_always_fails_does_not_block_the_race(racing):
    server = racing(
        lambda call: error(400) if (call.model, call.number % 50) == ("90", 7) else by_score(call)
    )
    ended = race(server, choices(3000), "90 78")
    assert (ended.code, ended.json["decision"]["models"]) == (3, ["vllm/90"])
    assert len(server.calls) < 1500
    server.answer = by_score
    resumed = fire("resume", "--json")
    assert (resumed.code, resumed.json["decision"]["models"]) == (0, ["vllm/90"])
    assert resumed.json["decision"] == race(racing(), "items.jsonl", "90 78", out="clean").json["decision"]


@pytest.mark.slow
def test_many_failures_stop_the_race_open_and_one_resume_finishes_it(racing):
    server = racing(
        lambda call: error(400) if call.model == "84" and call.number % 4 == 0 else by_score(call)
    )
    ended = race(server, choices(3000), "84 78")
    assert (ended.code, ended.json["decision"]["status"], len(server.calls) < 700) == (3, "open", True)
    assert "replies have no score, and could change the outcome" in ended.json["decision"]["text"]
    server.answer = by_score
    resumed = fire("resume", "--json").json
    assert (resumed["status"], resumed["decision"]["models"]) == ("complete", ["vllm/84"])
    assert resumed["decision"]["items"] > ended.json["decision"]["items"]


@pytest.mark.slow
def test_a_kill_changes_no_decision(racing):
    suite, server = choices(3000), racing(gate := Gate(by_score, lets_through=150))
    process = start(*race_arguments(server, suite, "88 78 40"))
    wait_until(lambda: gate.waiting and sum(server.delivered.values()) == 150)
    process.kill()
    finish(process)
    assert fire("view", "out", "--json").json["decision"]["status"] == "open"
    gate.open()
    resumed = fire("resume", "--json")
    assert (resumed.code, resumed.json["decision"]) == (0, fire("view", "out", "--json").json["decision"])
    assert resumed.json["decision"] == race(racing(), suite, "88 78 40", out="whole").json["decision"]
    calls = len(server.calls)
    assert (fire("resume", "out").code, len(server.calls)) == (0, calls)


@pytest.mark.slow
def test_resume_goes_on_with_a_smaller_margin_and_then_to_the_end(racing):
    server = racing()
    tie = race(server, choices(1200), "80 80b 30", "--margin", 15).json["decision"]
    assert (tie["status"], sorted(tie["models"])) == ("tie", ["vllm/80", "vllm/80b"])
    dropped = asked(server)["30"]
    server.models.remove({"id": "30"})  # Its server is no longer needed.
    closer = fire("resume", "--margin", 7, "--json")
    assert (closer.json["decision"]["status"], asked(server)["30"]) == ("tie", dropped)
    assert closer.json["decision"]["items"] > tie["items"]
    assert_nothing_bought_twice_or_lost(server, closer)
    server.models.append({"id": "30"})
    whole = fire("resume", "--no-until-decided", "--json")
    assert_nothing_bought_twice_or_lost(server, whole)
    assert (len(server.calls), "decision" in whole.json, "sample" in whole.json["results"][2]) == (
        3600,
        False,
        False,
    )


@pytest.mark.slow
def test_a_smaller_margin_brings_back_a_model_that_had_gone_further_than_the_other(racing):
    server = racing()
    race(server, choices(1200), "80 80b", "--margin", 15)
    with RunWriter(Path("out")) as store:
        stops = store.plan.stops | {"vllm/80b": max(store.plan.stops.values()) + 60}
        store.save_plan(structs.replace(store.plan, stops=stops))
    assert fire("resume", "out").code == 0
    closer = fire("resume", "out", "--margin", 7, "--json")
    assert closer.json["decision"]["status"] == "tie"
    assert closer.json["decision"]["items"] > stops["vllm/80b"]
    assert_nothing_bought_twice_or_lost(server, closer)


@pytest.mark.slow
def test_grades_repeats_clusters_and_several_suites(racing):
    server = racing()
    advice = write_items((rubric_item(n) | {"cluster": f"c{n // 4}"} for n in range(800)), "advice.jsonl")
    tiny = write_items(map(choice_item, range(5000, 5002)), "tiny.jsonl")
    exam = write_items(map(choice_item, range(1000, 2600)), "exam.jsonl")
    ended = race(server, advice, "85 65 10", tiny, exam, "--judge", "vllm/judge", "--repeats", 2)
    assert (ended.code, ended.json["decision"]["models"]) == (0, ["vllm/85"])
    sizes = {each["suite"]: each["n"] for each in ended.json["results"] if each["model"] == "vllm/85"}
    assert abs(sizes["exam"] - 2 * sizes["advice"]) <= 2
    assert (
        sum(each["scored"] for each in ended.json["results"])
        == len(server.calls) - asked(server)["judge"]
        < 1200
    )
    assert "the mean over all items of the 3 suites" in " ".join(fire("view", "out").out.split())
    for form in ("md", "html"):
        assert "vllm/85 is the best" in fire("report", "out", "--format", form).out


@pytest.mark.slow
def test_a_race_of_a_sample_can_be_scored_again_compared_and_exported(racing):
    server = racing()
    ended = race(server, choices(3000), "88 76", "--limit", 1111)
    again = fire("score", "out", "--out", "again", "--json")
    assert (again.code, again.json["decision"]) == (0, ended.json["decision"])
    assert [each["score"] for each in again.json["results"]] == [
        each["score"] for each in ended.json["results"]
    ]
    assert len(fire("export", "out").rows) == len(server.calls)
    compared = fire("compare", "out", "--json").json
    overall = compared["suites"][0]["overall"]
    assert (compared["complete"], overall["significant"], overall["interval"][1] < 0) == (True, True, True)
    assert overall["p"] > 0.0005  # McNemar's test would claim far more.


@pytest.mark.slow
def test_a_lost_model_leaves_the_race_open_and_the_others_do_not_run_on(racing):
    def dies(call):
        return error(503) if call.model == "81" and asked(server)["81"] > 60 else by_score(call)

    server = racing(dies)
    server.routes["/v1/models"] = lambda _: (
        error(503) if asked(server)["81"] > 60 else web.json_response({"data": server.models})
    )
    ended = race(server, choices(3000), "80 81", "--outage-wait", 1)
    assert (ended.code, ended.json["decision"]["status"]) == (3, "open")
    assert asked(server)["80"] < 150


@pytest.mark.slow
def test_a_budget_ends_it_open_and_fail_under_holds_only_the_winner_and_only_when_sure(racing):
    server, price = racing(), "price = {input = 0, output = 1000}"
    Path("fire.toml").write_text("".join(f'[models."vllm/{name}"]\n{price}\n' for name in (88, 76)))
    ended = race(server, choices(3000), "88 76", "--budget", 0.2, "--max-tokens", 8)
    assert (ended.code, ended.json["decision"]["status"], len(server.calls) <= 40) == (3, "open", True)
    assert fire("resume", "--budget", 100).code == 0
    assert [fire("view", "out", "--fail-under", least).code for least in (70, 88, 99)] == [0, 3, 5]


@pytest.mark.slow
def test_a_gate_stops_once_a_checkpoint_of_the_same_name_is_surely_worse_or_within_the_margin(racing):
    def gate(behaves_as, *more):
        server = racing(lambda call: by_score(replace(call, body=call.body | {"model": behaves_as})))
        shutil.rmtree("out", ignore_errors=True)
        ended = race(server, suite, "80", "--baseline", "release", *more)
        return ended.code, ended.json["decision"]["gate"], len(server.calls) < 750

    suite = choices(1500)
    assert fire("run", suite, "-m", "vllm/80", "--url", racing().url, "--out", "release").code == 0
    assert gate("80b", "--margin", 10) == gate("90") == (0, "passed", True)
    assert gate("80b", "--limit", 100) == (3, "open", True)
    assert gate("65") == (5, "worse", True)
    shutil.rmtree("release")
    resumed = fire("resume", "out")
    assert (resumed.code, "vllm/80 is worse than the baseline release:vllm/80" in resumed.err) == (5, True)


@pytest.mark.slow
def test_a_baseline_is_paired_only_where_the_question_and_the_gold_are_the_same(racing):
    server = racing()
    assert fire("run", choices(400), "-m", "vllm/90", "--url", server.url, "--out", "release").code == 0
    # The model gives the old gold, so these would all count against it.
    write_items(choice_item(n) | ({"answer": "ABCD"[(n + 2) % 4]} if n % 3 == 0 else {}) for n in range(450))
    ended = race(server, "items.jsonl", "90", "--baseline", "release", "--margin", 5)
    assert (ended.code, ended.json["decision"]["gate"]) == (0, "passed")
    assert "Left out of the decision" in fire("view", "out").out
    unrelated = write_items(map(choice_item, range(500, 509)), "other.jsonl")
    other = race(server, unrelated, "90", "--baseline", "release", out="other")
    assert (other.code, "has no suite other" in other.err, Path("other").exists()) == (2, True, False)


@pytest.mark.slow
def test_a_run_of_format_1_can_be_the_baseline(racing):
    with tarfile.open(STORED / "format-1.tar.xz") as archive:
        archive.extractall(filter="data")
    suite = write_items(ITEMS, "desk.jsonl")
    server = racing(lambda call: '{"score": 3}' if call.model == "judge" else "Answer: A")
    ended = race(server, suite, "80", "--baseline", "finished/run:m2", "--judge", "vllm/judge")
    decision = ended.json["decision"]
    assert (decision["baseline"], decision["items"]) == ("finished/run:vllm/m2", len(ITEMS))
    assert "Left out" not in fire("view", "out").out


@pytest.mark.parametrize(
    ("models", "options", "words"),
    [
        (1, {"until_decided": True}, "two models or more"),
        (2, {"until_decided": True, "precision": 2}, "Give only one"),
        (2, {"until_decided": True, "shard": "1/2"}, "cannot go with shard"),
        (2, {"margin": 2}, "needs until_decided=True"),
        (1, {"baseline": Path("nowhere")}, "nowhere"),
    ],
)
def test_what_cannot_be_raced_is_refused_before_anything_is_asked(racing, models, options, words):
    server = racing()
    with pytest.raises(fire_tui.FireError, match=words):
        fire_tui.evaluate(choices(9), ["vllm/80", "vllm/70"][:models], url=server.url, **options)
    assert not server.requests


def test_python_gets_the_decision_and_fire_toml_may_ask_for_it(racing):
    Path("fire.toml").write_text("[run]\nuntil_decided = true\nmargin = 3\n")
    url, suite = racing().url, choices(200)
    result = fire_tui.evaluate(suite, ["vllm/20", "vllm/95"], url=url)
    assert (result.decision.models, result.decision.margin) == (["vllm/95"], 3)
    assert str(result.decision).endswith("vllm/95 is the best.")
    assert [each.is_sample for each in result.scores] == [True, True]
    assert fire_tui.evaluate(suite, "vllm/20", url=url, limit=3).decision is None


@pytest.mark.slow
def test_a_new_model_races_against_reused_replies_and_only_it_is_paid_for(racing):
    suite, server = choices(600), racing()
    assert fire("run", suite, "-m", "vllm/90", "--url", server.url, "--out", "old").code == 0
    server.calls.clear()
    ended = race(server, suite, "90 60", "--reuse", "old")
    assert (ended.code, ended.json["decision"]["models"], set(asked(server))) == (0, ["vllm/90"], {"60"})
    assert [each["scored"] < 200 for each in ended.json["results"]] == [True, True]


@pytest.mark.slow
def test_a_race_that_reused_replies_decide_buys_nothing(racing):
    suite, server = choices(400), racing()
    first = race(server, suite, "90 40", "--concurrency", 1, out="old")
    server.calls.clear()
    again = race(server, suite, "90 40", "--reuse", "old")
    assert (again.json["decision"], server.calls) == (first.json["decision"], [])
    closer = race(server, suite, "90 90b", "--margin", 10, "--reuse", "old", out="closer")
    assert (closer.json["decision"]["status"], set(asked(server))) == ("tie", {"90", "90b"})


@pytest.mark.slow
def test_a_baseline_is_paired_by_the_golds_that_errata_give(racing):
    def unpaired(out):
        race(server, suite, "90", "--baseline", "release", "--errata", "errata.jsonl", out=out)
        return "Left out of the decision" in fire("view", out).out

    suite, server = choices(30), racing()
    assert fire("run", suite, "-m", "vllm/90", "--url", server.url, "--out", "release").code == 0
    shutil.copytree("release", "reviewed")
    rows = [
        {"id": f"q{n}", "action": "gold", "value": "B", "reviewer": "model", "reason": "no"}
        for n in (0, 4, 8)
    ]
    write_items(rows, "review.jsonl")
    assert fire("review", "reviewed", "--apply", "review.jsonl").code == 0
    assert fire("review", "reviewed", "--errata", "errata.jsonl").code == 0
    assert unpaired("by-other-golds")
    assert fire("review", "release", "--apply", "review.jsonl").code == 0
    assert not unpaired("by-the-same")


@pytest.mark.slow
def test_a_report_names_the_baseline_by_its_run_and_model_and_never_by_its_path(racing):
    server, suite, stored = racing(), choices(12), Path("confidential/release").absolute()
    fire("run", suite, "-m", "vllm/90", "--url", server.url, "--out", stored)
    race(server, suite, "80", "--baseline", stored)
    text = fire("report", "out", "--format", "json").out
    report = json.loads(text)
    assert "confidential" not in text
    assert report["runs"][0]["settings"]["baseline"] == "release:vllm/90"
    assert "the baseline release:vllm/90" in report["decisions"][0]["lines"][0]
