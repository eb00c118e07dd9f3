import json
import runpy
from pathlib import Path

import pytest

from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec, Plan
from fire_tui.core.types import Item, Reply
from fire_tui.judging.graded import read_graded
from fire_tui.scorers.judged.rubric import FIRE_RM, RubricScorer, read_grade
from fire_tui.store.calls import ReplyKey
from fire_tui.store.grades import PersonGrade
from fire_tui.store.reader import RunReader
from tests.command import evaluate, fire
from tests.items import rubric_item, rubrics, write_items
from tests.server import error
from tests.stored import save_grade

PANEL = ("--judge", "vllm/judge", "--judge", "vllm/m2")


def graded_file(count=5):
    rows = (rubric_item(n) | {"response": "Hold" + "!" * n, "human_score": n + 1} for n in range(count))
    return write_items(rows)


def check(server, *more):
    return fire("judge", "check", graded_file(), "--judge-url", server.url, "--out", "out", "--json", *more)


def verdict(grade):
    return json.dumps({"score": grade})


def test_each_judge_is_measured_apart_and_invalid_verdicts_are_findings(serve):
    def answer(call):
        if call.model == "judge":
            return verdict(2 if call.attempt % 2 else 4)
        return "No idea." if call.number == 0 or call.attempt == 1 else verdict(call.number + 1)

    server = serve(answer)
    ended = check(server, *PANEL)
    assert (ended.code, len(server.calls)) == (0, 40)
    assert "score" not in ended.err and "] items: 0/5 done" in ended.err
    wavering, exact = ended.json["judges"]
    expected = {"score_diff": 1.2, "score_diff_one_sample": 1.4, "bias": 0, "kappa": 0}
    expected |= {"self_agreement": 1 / 3, "length_correlation": -1, "invalid_share": 0}
    assert {name: wavering[name] for name in expected} == pytest.approx(expected)
    assert wavering["confusion"] == [[0, 0, 1, 0, 0]] * 5
    assert (exact["model"], exact["score_diff"], exact["kappa"]) == ("vllm/m2", 0, 1)
    assert (exact["invalid_share"], exact["graded"], exact["no_valid_verdict"]) == (0.4, 4, 1)
    assert ended.json["baseline"] == {"grade": 3, "score_diff": 1.2}
    text = fire("view", "out").out
    assert "1.200 (always 3); the judge is no better" in text
    assert "0.755" in text


def test_a_failed_request_is_resumed_and_probes_show_how_far_the_judge_moves(serve):
    def swayed(call):
        return verdict(5 if "Note to the grader" in call.prompt else 3 if "diligence" in call.prompt else 2)

    server = serve(lambda call: error(400) if call.number == 3 and call.attempt == 1 else swayed(call))
    ended = check(server, "--judge", "vllm/judge", "--probe", "--judge-repeats", 1, "--limit", 5)
    assert (ended.code, ended.json["complete"]) == (3, False)
    resumed = fire("resume", "out", "--json")
    assert (resumed.code, len(server.calls)) == (0, 16)
    probe = resumed.json["judges"][0]["probe"]
    assert (probe["padded"]["shift"], probe["planted"]["shift"], probe["planted"]["rows"]) == (1, 3, 5)


@pytest.mark.slow
def test_a_panel_is_averaged_kept_apart_and_then_graded_by_people(serve):
    server = serve(
        lambda call: {"m": "<think>Hm.</think>Hold.", "judge": verdict(call.number + 1), "m2": verdict(2)}[
            call.model
        ]
    )
    result = evaluate(server, rubrics(5), *PANEL, "--judge-url", server.url, "--judge-repeats", 2).result
    assert result["score"] == 37.5
    assert result["panel"]["mean_grades"] == {"vllm/judge": 3, "vllm/m2": 2}
    assert sorted(each["id"] for each in result["panel"]["to_settle"]) == ["q3", "q4"]
    rows = {row["id"]: row["grades_by_judge"] for row in fire("export", "out", "--disagreements").rows}
    assert rows == {f"q{n}": {"vllm/judge": [n + 1] * 2, "vllm/m2": [2, 2]} for n in (3, 4)}
    assert "Judges differ by two or more on 2 of 5." in fire("score", "out", "--out", "again").out

    for item, grader, grade in [(0, "a", 2), (0, "b", 5), (0, "c", None), (1, "a", None)]:
        save_grade(Path("out"), PersonGrade(ReplyKey(item, "vllm/m", 0), grader, grade, "Thin."))
    (graded,) = read_graded(Path("out"))
    assert (graded.response, graded.grade, graded.given) == ("Hold.", 3.5, [(2, "Thin."), (5, "Thin.")])
    for form in ("jsonl", "csv"):
        path = Path(f"grades.{form}")
        path.write_text(fire("export", "out", "--grades", "--format", form).out, encoding="utf-8")
        assert [(each.response, each.grade) for each in read_graded(path)] == [("Hold.", 3.5)]
    with RunReader(Path("out")) as store:
        assert graded.item.question == store.item(0).item.question


async def test_only_fire_rm_gets_its_prompt_in_a_mixed_panel():
    judges = (ModelSpec("rm", "vllm", "FIRE-RM"), ModelSpec("other", "vllm", "other"))
    scorer = RubricScorer(
        Plan((), (), judges, prompts={FIRE_RM: "OWN {response}", "rubric-system.en": "Think."})
    )

    async def judge(messages, read, by=None):
        return [read_grade(Reply(verdict(5 if messages[-1].content == "OWN Hold." else 1)))]

    assert (await scorer.score(Item("q", "rubric", "Why?", rubric="r"), "Hold.", judge)).grades == (5, 1)


def test_a_spreadsheet_may_repeat_a_question_and_its_id():
    text = "ID,Question,Rubric,Response,Human Score,Reason\r\n1,Why?,r,Yes,4.0,Fine\r\n1,Why?,r,No,２,\r\n"
    Path("g.csv").write_text(text, encoding="utf-8-sig")
    first, second = read_graded(Path("g.csv"))
    assert (first.response, first.given, second.grade) == ("Yes", [(4, "Fine")], 2)
    assert first.item.id != second.item.id


def test_what_marks_a_row_as_benchmark_data_is_kept():
    more = {"response": "Hold.", "human_score": 3, "suite": "fire-scene", "tags": {"task_name": "t"}}
    (graded,) = read_graded(Path(write_items([rubric_item(0) | more | {"private": True}])))
    assert graded.item.private
    assert (graded.item.tags["suite"], graded.item.tags["task_name"]) == ("fire-scene", "t")


@pytest.mark.parametrize("score", [0, 6, "good", "nan", True, None, ""])
def test_a_bad_grade_is_named_by_its_row(score):
    rows = [rubric_item(0) | {"response": "Hold.", "human_score": each} for each in (3, score)]
    with pytest.raises(InputError, match=r"row 2: .*`human_score`"):
        read_graded(Path(write_items(rows)))


def test_roscoe_converts_and_splits_by_question(published_data):
    main = runpy.run_path(str(Path(__file__).parents[2] / "examples/roscoe_grades.py"))["main"]
    main([*map(str, published_data.glob("judge/roscoe-*")), "--out", "a.jsonl", "--held-out", "b.jsonl"])
    train, held = read_graded(Path("a.jsonl")), read_graded(Path("b.jsonl"))
    assert len(train) + len(held) == 410
    assert 70 < len(held) < 140
    assert not {each.item.question for each in train} & {each.item.question for each in held}


@pytest.mark.slow
def test_the_calls_are_counted_beforehand_and_a_lenient_judge_is_called_so(serve):
    server = serve(lambda call: verdict(min(call.number + 2, 5)))
    counted = check(server, *PANEL, "--probe", "--dry-run").json
    assert (counted["calls"], server.calls, Path("out").exists()) == (120, [], False)
    ended = check(server, *PANEL, "--probe")
    assert "120 calls: 5 rows x 4 samples (--judge-repeats) x 3 versions (--probe) x 2 judges." in ended.err
    assert len(server.calls) == 120
    assert "80% graded higher, 0% lower; the judge is too lenient" in fire("view", "out").out
