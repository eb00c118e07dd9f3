import json
import shlex
from pathlib import Path

import pytest

from tests.command import evaluate, fire
from tests.items import choice_item, choices, rubric_item, rubrics, write_items
from tests.server import Say, by_number
from tests.stored import count_calls


def score(source, *more):
    return fire("score", source, "--out", "new", "--json", *more)


def test_a_run_is_scored_by_another_judge_with_no_generation(serve):
    server = serve()
    evaluate(server, rubrics(5), "--judge", "vllm/judge")
    other = serve(lambda call: '{"score": 5}')
    ended = score("out", "--judge", "vllm/m2", "--judge-url", other.url)
    assert (ended.code, ended.result["score"], ended.result["earlier"]["score"]) == (0, 100, 50)
    assert {each["id"] for each in ended.result["earlier"]["differences"]} == {"q0", "q1", "q2", "q3"}
    assert (len(server.calls), len(other.calls)) == (10, 5)
    assert fire("view", "out", "--json").result["score"] == 50


def test_with_no_other_judge_the_stored_grades_are_read_again(serve):
    server = serve()
    evaluate(server, rubrics(5), "--judge", "vllm/judge")
    server.down()
    ended = score("out")
    assert (ended.code, ended.result["score"], ended.result["earlier"]["differences"]) == (0, 50, [])


def test_a_file_with_several_models_and_a_missing_reply():
    rows = [choice_item(n) | {"Model": model, "Response": "答：B"} for n in range(4) for model in "ab"]
    ended = score(write_items(rows[:-1]))
    assert [(each["model"], each["score"], each["outcomes"]) for each in ended.json["results"]] == [
        ("a", 25, {"correct": 1, "wrong": 3}),
        ("b", None, {"correct": 1, "wrong": 2, "failed": 1}),
    ]
    assert ended.code == fire("resume", "new").code == 3
    assert fire("resume", "new", "--count-failed", "zero").code == 0


def test_an_export_scores_to_the_same_result(serve):
    first = evaluate(serve(), choices(12), "--repeats", 2).result
    Path("rows.jsonl").write_text(fire("export", "out").out, encoding="utf-8")
    again = score("rows.jsonl").result
    assert again["earlier"]["differences"] == []
    assert all(again[field] == first[field] for field in ("model", "suite", "score", "cells", "planned"))


def test_an_exported_gold_keeps_its_rules_and_other_forms():
    optional = {"answer": {"a": 1, "b": ""}, "field_rules": {"b": "optional"}, "response": '{"a": 1}'}
    twofold = {"kind": "number", "answer": "12", "other_answers": ["34"], "response": "Answer: 34"}
    assert score(write_items({"question": "?"} | row for row in (optional, twofold))).result["score"] == 100


def test_fires_own_results_show_where_its_harness_misread():
    def row(number, response, is_correct):
        asked = {
            "question": f"问题{number}\nA. 甲\nB. 乙",
            "gold": "B",
            "benchmark": "CFA",
            "filled_prompt": "…",
        }
        return asked | {"model_response": response, "is_correct": is_correct}

    rows = [row(1, "答：B", True), row(2, "Answer: B", False), row(3, "不知道", True), row(4, "答：B", True)]
    results = {"dataset_name": "FIRE", "model_name": "x", "metrics": {}, "data": rows}
    Path("x_FIRE.json").write_text(json.dumps(results))
    ended = score("x_FIRE.json")
    assert [ended.result[field] for field in ("model", "suite", "score")] == ["x", "fire-exam", 75]
    differences = ended.result["earlier"]["differences"]
    assert {(each["outcome"], each["earlier_score"]) for each in differences} == {
        ("correct", 0),
        ("no_answer", 100),
    }
    assert len(fire("export", "new", "--disagreements").rows) == 2
    assert "Verdicts that differ: 2" in fire("view", "new").out


def test_dianjins_results_are_compared_with_its_rule():
    outputs = ["\\boxed{B}", "<answer>答案是B</answer>", "\\boxed{\\text{Answer: B}}", "\\boxed{A}"]
    rows = [
        {"instruction": f"问{n}\nA. 甲\nB. 乙", "answer": "B", "output": out} for n, out in enumerate(outputs)
    ]
    Path("result.json").write_text(json.dumps(rows))
    result = score("result.json").result
    assert (result["score"], result["earlier"]["score"]) == (75, 25)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([choice_item(1)], "`response`"),
        ([choice_item(1) | {"response": "B"}] * 2, "twice"),
        ([{"question": "Why?", "rubric": "5 is sound", "response": "Because."}], "--judge"),
    ],
)
def test_what_cannot_be_scored_is_named(rows, words):
    ended = score(write_items(rows))
    assert (ended.code, words in ended.err, Path("new/run.db").exists()) == (2, True, False)


@pytest.mark.slow
def test_only_truncated_replies_are_asked_for_again(serve):
    def answer(call):
        return (
            Say("", "length") if call.number in (1, 2) and call.body["max_tokens"] < 200 else by_number(call)
        )

    server = serve(answer)
    assert evaluate(server, choices(4), "--max-tokens", 100).result["score"] == 25
    assert fire("resume", "out", "--max-tokens", 300).code == 2
    assert fire("resume", "--retry", "truncated", "--max-tokens", 100).code == 2
    ended = fire("resume", "--retry", "truncated", "--max-tokens", 300, "--json")
    assert (ended.result["score"], sorted(call.number for call in server.calls[4:])) == (75, [1, 2])
    assert "--max-tokens 300" in ended.result["notes"][-1]
    assert count_calls("superseded") == 2


@pytest.mark.slow
def test_a_corrected_gold_is_noticed_and_the_advice_works(serve, tmp_path):
    server = serve()
    evaluate(server, choices(8), "--seed", 3)
    assert "has changed" not in fire("score", "out").err
    rows = [choice_item(number) for number in range(9)]
    rows[0]["answer"] = "B"
    rows[4] |= {"answer": "B", "question": "Question 4. Reworded?"}
    write_items(rows[:7] + rows[8:])
    stale = fire("score", "out", "--json")
    assert (stale.result["score"], "items.jsonl has changed" in stale.err) == (75, True)
    ended = fire(*shlex.split(stale.err.rpartition("fire-tui ")[2]), "--out", "new", "--json")
    assert (ended.result["score"], len(server.calls), "has changed" in ended.err) == (87.5, 8, False)
    assert [each["id"] for each in ended.result["earlier"]["differences"]] == ["q0"]
    (note,) = ended.result["notes"]
    assert "differ: 1 of 6" in note and "another prompt: 2 " in note
    for form in ("json", "html"):
        assert str(tmp_path) not in fire("report", "out", "new", "--format", form).out
    other = write_items([choice_item(20)], "other.jsonl")
    assert "No item of other.jsonl" in fire("score", "out", "--items", other).err


def test_a_corrected_rubric_is_the_only_one_judged_again(serve):
    server = serve()
    evaluate(server, rubrics(4), "--judge", "vllm/judge")
    write_items([rubric_item(0) | {"rubric": "5 is brief."}, *map(rubric_item, (1, 2, 3))], "mended.jsonl")
    assert score("out", "--items", "mended.jsonl").code == 0
    assert ["5 is brief." in call.prompt for call in server.calls[8:]] == [True]


def test_no_tolerance_means_an_exact_match():
    rows = [
        {"id": n, "question": "Rate?", "answer": "3.14", "response": f"Answer: {n}"}
        for n in ("3.14", "3.141")
    ]
    assert fire("score", write_items(rows), "--json").result["score"] == 100
    assert score("items.jsonl", "--tolerance", 0).result["score"] == 50


def test_a_mistyped_tag_leaves_no_run_in_the_way_of_the_next_try(serve):
    evaluate(serve(), choices(2))
    ended = score("out", "--by", "knd")
    assert ended.code == 2 and "no tag 'knd'" in ended.err
    assert score("out", "--by", "kind").code == 0


def test_a_sheet_with_an_empty_cell_and_a_name_that_is_typed_in_two_ways():
    rows = ["1,What is 2+2?,4,alpha,4,", "2,What is 2+3?,5,ＡＬＰＨＡ,,", "3,What is 2+4?,6,Alpha,,length"]
    Path("sheet.csv").write_text("\n".join(["id,question,answer,model,response,finish", *rows]), "utf-8")
    assert score("sheet.csv").result["model"] == "alpha"
    outcomes = {row["id"]: row["outcome"] for row in fire("export", "new").rows}
    assert outcomes == {"1": "correct", "2": "failed", "3": "truncated"}
