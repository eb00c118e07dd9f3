import pytest

from fire_tui.judging.rubric_file import History, load, new_entry, read_questions, save
from tests.suites.helpers import prompt, write

PAGE, ASKED = "Revenue was 12.", "What was revenue?"


@pytest.mark.parametrize(
    "row",
    [
        {"financebench_id": "1", "question": ASKED, "answer": "12", "evidence": [{"evidence_text": PAGE}]},
        {"question_id": "1", "question": ASKED, "ground_truth": 12, "level": "easy", "context": PAGE}
        | {"python_solution": ""},
        {"id": "1", "pre_text": [PAGE], "table": [["a", "b"]], "qa": {"question": ASKED, "answer": "12"}},
        {"table": {"table": [["a", "b"]]}, "paragraphs": [{"text": PAGE}]}
        | {"questions": [{"uid": "1", "question": ASKED, "answer": 12}]},
    ],
)
def test_a_published_question_keeps_its_evidence_when_it_is_given_a_rubric(row, tmp_path):
    [item] = read_questions(tmp_path / write(tmp_path / "a.jsonl", row))
    assert (prompt(item).count(PAGE), prompt(item).endswith(ASKED)) == (1, True)
    save([new_entry(item, History(text="Be right."))], tmp_path / "rubrics.jsonl")
    [entry] = load(tmp_path / "rubrics.jsonl").values()
    assert entry.item.messages == item.messages
