from pathlib import Path

import pytest

from fire_tui.core.errors import InputError
from fire_tui.suites.own.answered import read_answered
from tests.suites.helpers import context, write


def test_an_export_with_no_exact_column_keeps_the_exact_match_where_a_suite_needs_it():
    row = {"id": "a", "kind": "json", "question": "Grade?", "answer": {"grade": "B"}, "response": "{}"}
    name = write("a.jsonl", *(row | {"suite": suite} for suite in ("fire-scene", "matrix", "desk")))
    assert [each.item.exact for each in read_answered(Path(name), context())] == [True, True, False]


def test_a_misspelt_check_is_refused_as_in_a_file_of_items():
    rows = "question,answer,response,{}\nWhat is 1+1?,2,A guaranteed 2,guaranteed\n"
    Path("a.csv").write_text(rows.format("not_contain"), "utf-8")
    with pytest.raises(InputError, match="Did you mean not_contains"):
        list(read_answered(Path("a.csv"), context()))
    Path("a.csv").write_text(rows.format("not_contains"), "utf-8")
    assert [row.item.not_contains for row in read_answered(Path("a.csv"), context())] == [("guaranteed",)]
