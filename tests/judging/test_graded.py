"""Files of people's grades."""

import json
from pathlib import Path

import pytest

from fire_tui.core.errors import InputError
from fire_tui.core.plan import Plan
from fire_tui.judging.graded import read_graded, read_labelled
from fire_tui.scorers.judged.equivalence import EquivalenceScorer
from fire_tui.scorers.judged.rubric import RubricScorer
from fire_tui.store.grades import PersonGrade
from fire_tui.store.reader import ReplyKey
from tests.command import evaluate, fire
from tests.stored import save_grade
from tests.suites.helpers import write

ITEM = {"question": "Should I buy?", "rubric": "5: warns of the risk."}
HISTORY = [{"role": "user", "content": "I am 80."}, {"role": "assistant", "content": "Noted."}]


def test_a_grade_with_a_decimal_comma():
    Path("a.csv").write_text("question;rubric;response;human_score\nBuy?;Warns.;No.;3,5\n")
    assert [each.grade for each in read_graded(Path("a.csv"))] == [3.5]


@pytest.mark.parametrize(
    "options", [{"options": ["Bonds", "Gold"]}, {"A": "Bonds", "选项B": "Gold", "C": ""}]
)
def test_a_judge_is_shown_the_rows_options_context_and_sources(options):
    row = {"question": "Which?", "context": "I am 80.", "response": "B", "sources": ["Gold rose."]} | options
    (labelled,) = read_labelled(Path(write("a.jsonl", row | {"answer": "B", "label": "1.0"})))
    (graded,) = read_graded(Path(write("b.jsonl", row | {"rubric": "Safe.", "human_score": 2})))
    for scorer, item in ((EquivalenceScorer, labelled), (RubricScorer, graded.item)):
        prompt = scorer(Plan((), ())).messages(item, "B")[0].content
        assert [prompt.count(text) for text in ("Which?\nA. Bonds\nB. Gold", "I am 80.", "Gold rose.")] == [
            1
        ] * 3


def test_a_missing_column_is_named_beside_the_files_own_columns():
    Path("a.csv").write_text("prompt,answer,response,label\nWhy?,1,1,right\n")
    with pytest.raises(
        InputError, match=r'no `question`. The fields are ."prompt", "answer", "response", "label".'
    ):
        read_labelled(Path("a.csv"))


def test_a_spreadsheet_marks_a_row_as_private():
    Path("a.csv").write_text("question,rubric,response,human_score,private\nA?,r,No.,3,TRUE\nB?,r,No.,3,\n")
    assert [each.item.private for each in read_graded(Path("a.csv"))] == [True, False]


def test_one_reply_to_two_contexts_is_not_pooled():
    rows = (ITEM | {"context": text, "response": "No.", "human_score": 2, "grader": text} for text in "ab")
    assert len(read_graded(Path(write("a.jsonl", *rows)))) == 2


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_exported_grades_show_a_judge_what_it_saw_in_the_run(serve, form):
    server = serve(lambda call: json.dumps({"score": 3}) if call.model == "judge" else "No.")
    write("a.jsonl", ITEM | {"system": "Be careful.", "context": "It holds junk bonds.", "messages": HISTORY})
    evaluate(server, "a.jsonl", "--judge", "vllm/judge", "--judge-url", server.url)
    [judged] = [call.prompt for call in server.calls if call.model == "judge"]
    assert all(text in judged for text in ("Be careful.", "I am 80.", "junk bonds"))
    save_grade(Path("out"), PersonGrade(ReplyKey(0, "vllm/m", 0), "ann", 4, ""))
    Path(f"grades.{form}").write_text(fire("export", "out", "--grades", "--format", form).out, "utf-8")
    [graded] = read_graded(Path(f"grades.{form}"))
    assert RubricScorer(Plan((), ())).messages(graded.item, graded.response)[0].content == judged
