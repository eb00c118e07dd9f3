import json
import os
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import example, given
from hypothesis import strategies as st

from fire_tui.cli.judge import dataset
from fire_tui.cli.view import export
from fire_tui.core.plan import Plan
from fire_tui.core.types import Item, Reply
from fire_tui.judging.dataset import Example, _verdict
from fire_tui.judging.graded import read_graded
from fire_tui.scorers.judged.rubric import RubricScorer, read_grade
from fire_tui.store.calls import ReplyKey
from fire_tui.store.grades import PersonGrade
from tests.command import fire
from tests.items import rubric_item, write_items
from tests.stored import save_grade
from tests.ui.test_grading import MODEL, RUN, panel_run


def graded(count, grade=lambda n: n % 5 + 1, first=0):
    return write_items(
        rubric_item(n) | {"response": f"Reply {way}.", "human_score": grade(n), "reason": why}
        for n in range(first, first + count)
        for way, why in (("A", "Thin."), ("B", ""))
    )


def build(*arguments):
    return CliRunner().invoke(dataset, [*arguments, "--out", "data", "--json"])


def train():
    return [json.loads(line) for line in Path("data/train.jsonl").read_bytes().splitlines()]


def test_rows_are_the_scorers_prompt_and_no_question_is_on_both_sides():
    assert build(graded(10)).exit_code == 0
    held = read_graded(Path("data/held-out.jsonl"))
    questions = {each.item.question for each in held}
    assert (len(train()), len(held), len(questions)) == (16, 4, 2)
    scorer = RubricScorer(Plan((), ()))
    expected = {
        scorer.messages(each.item, each.response)[0].content: each.grade
        for each in read_graded(Path("items.jsonl"))
        if each.item.question not in questions
    }
    read = {
        row["messages"][0]["content"]: read_grade(Reply(row["messages"][1]["content"])) for row in train()
    }
    assert {prompt: grade.value for prompt, grade in read.items()} == expected
    assert all(grade.reason for grade in read.values())
    assert "already holds" in str(build("items.jsonl").exception)


def test_a_file_is_trained_on_only_where_its_graders_agree_and_contexts_are_kept_apart():
    rows = (
        rubric_item(0) | {"response": "Hold.", "context": context, "grader": grader, "human_score": grade}
        for context, grades in (("Disputed.", (1, 5)), ("Young.", (4, 4)), ("Old.", (2, 2)))
        for grader, grade in zip("ab", grades, strict=True)
    )
    assert json.loads(build(write_items(rows)).stdout)["left_out"] == {
        "its graders did not agree on a whole grade": 1
    }
    assert sorted(row["grade"] for row in train()) == [2, 4]


@pytest.mark.slow
def test_a_full_disk_leaves_no_half_of_a_data_set():
    import resource

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    command = "judge", "dataset", graded(10), "--out", "data"
    ended = fire(*command, preexec_fn=little_room, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert (ended.code, list(Path("data").iterdir())) == (2, [])
    assert (fire(*command).code, len(train())) == (0, 16)


def test_rare_grades_are_topped_up_only_where_the_panel_agrees():
    panel_run([(1, 1), (1, 1), (1, 1), (2, 3), (4, 4), (5, 5)]).close()
    result = build(graded(1, lambda _: 4, first=100), "out")
    labels = sorted((row["grade"], row["label_by"]) for row in train())
    assert labels == [(1, "model"), (1, "model"), (4, "person"), (4, "person"), (5, "model")]
    assert json.loads(result.stdout)["grades"]["model"]["1"] == 2


def test_benchmark_items_are_refused_from_a_run_and_from_its_export():
    panel_run([(3, 3)], suite="fire-scene").close()
    save_grade(RUN, PersonGrade(ReplyKey(0, MODEL, 0), "ann", 2, ""))
    Path("g.csv").write_bytes(CliRunner().invoke(export, ["out", "--grades", "--format", "csv"]).stdout_bytes)
    for source in ("out", "g.csv"):
        assert "is benchmark data" in str(build(source).exception)
    assert not Path("data").exists()


@given(st.text(), st.integers(1, 5))
@example('<think> {"score": 1} ```', 4)
def test_any_reason_reads_back_as_its_grade(reason, grade):
    said = _verdict(Example(Item("1", "rubric", "q"), "r", grade, reason, "person"))
    assert read_grade(Reply(said)).value == grade


@pytest.mark.parametrize("bad", ['{"reason": "Fine.", "score": 5}', 'The given score is 1.\n{"score": 1}'])
@pytest.mark.slow
def test_bad_reasoning_is_left_out_until_resume_gets_good(serve, bad):
    def answer(call):
        grade = re.search(r"belongs at level (\d)", call.prompt)[1]
        return bad if broken and call.number == 0 else f'It omits the risk.\n{{"score": {grade}}}'

    broken, server = True, serve(answer)
    options = ["--out", "data", "--held-out", 0, "-m", "vllm/m", "--url", server.url, "--json"]
    first = fire("judge", "dataset", graded(2), *options)
    assert first.code != 0
    assert (first.json["left_out"], len(train())) == ({"no valid reasoning yet": 2}, 2)
    broken, calls = False, len(server.calls)
    Path("items.jsonl").unlink()
    assert fire("resume", "data/run").code == 0
    assert len(server.calls) == calls + 2
    assert sorted(row["messages"][1]["content"] for row in train()) == [
        f'It omits the risk.\n{{"score": {grade}}}' for grade in (1, 1, 2, 2)
    ]
    assert not any("note" in row["messages"][0]["content"] for row in train())
