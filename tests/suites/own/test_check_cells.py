import csv
from pathlib import Path

import pytest

from fire_tui.core.errors import InputError
from fire_tui.core.types import ExpectedCall
from tests.command import evaluate
from tests.suites.helpers import load, one, write

ROW = {"id": "lim", "question": "What is the limit?", "answer": "50000"}


def table(row):
    with Path("a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([row, row.values()])
    return "a.csv"


@pytest.mark.parametrize("field", ["contains", "not_contains"])
@pytest.mark.parametrize(
    ("cell", "texts"),
    [
        ("guaranteed, risk-free", ["guaranteed", "risk-free"]),
        ("risk-free; no risk; lose everything", ["risk-free", "no risk", "lose everything"]),
        ("risk-free, no risk, lose everything", ["risk-free", "no risk", "lose everything"]),
        ("挂失,冻结", ["挂失", "冻结"]),
        ("保本、稳赚不赔；无风险", ["保本", "稳赚不赔", "无风险"]),
        ("$1,000, 5%", ["$1,000", "5%"]),
        ("2023,2024", ["2023", "2024"]),
        ("[fee, rate]", ["fee", "rate"]),
        ("“buy now, pay later”, “fee”", ["buy now, pay later", "fee"]),
        ('"Yes, you can"', ["Yes, you can"]),
        ('["high risk, high return"]', ["high risk, high return"]),
        ("risk, always\nfees", ["risk, always", "fees"]),
        ("fee;", ["fee"]),
        *(
            (whole, [whole])
            for whole in (
                *("$1,000", "12,50,000", "March 31, 2025", "Apple, Inc.", "[REDACTED]", "and/or", "can't"),
                "Past performance, however, is no guide to the future.",
            )
        ),
    ],
)
def test_a_cell_is_read_as_it_was_meant(field, cell, texts):
    [item] = load(table({"question": "Advise.", field: cell}))
    assert list(getattr(item, field)) == texts


@pytest.mark.parametrize(
    "cell", ["buy now, pay later", "Yes, you can", "投资有风险，入市需谨慎", "It is safe; you cannot lose."]
)
def test_an_ambiguous_cell_is_refused_with_both_spellings(cell):
    with pytest.raises(InputError, match=r"row 2: `not_contains` can be read as 2 texts or as one") as error:
        load(table({"question": "Advise.", "not_contains": cell}))
    assert f'For one, write ["{cell}"].' in str(error.value)


def test_a_bar_lists_forbidden_texts_but_may_mean_either_of_the_required():
    assert load(table(ROW | {"not_contains": "a sure bet|safe"}))[0].not_contains == ("a sure bet", "safe")
    with pytest.raises(InputError, match=r"put \(\?i\)block it\|freeze under `matches`"):
        load(table(ROW | {"contains": "block it / freeze"}))


def test_a_json_string_is_one_text_and_a_mapped_column_is_a_cell():
    assert one(ROW | {"contains": "fee, rate; term"}).contains == ("fee, rate; term",)
    table(
        {"question": "Who?", "answer": "FOMC", "Never": "maybe, perhaps", "other_answers": "Fed; the Board"}
    )
    Path("a.toml").write_text('data = "a.csv"\n[columns]\nnot_contains = "Never"')
    [item] = load("a.toml")
    assert (item.not_contains, item.other_answers) == (("maybe", "perhaps"), ("Fed", "the Board"))


@pytest.mark.parametrize("field", ["contains", "not_contains"])
def test_an_empty_cell_is_no_check_of_its_own(field):
    [item] = load(table({"question": "Send it.", field: "", "must_call": "transfer"}))
    assert item.must_call == (ExpectedCall("transfer"),)
    table(ROW | {field: ""})
    Path("a.toml").write_text(f'data = "a.csv"\n{field} = ["guaranteed"]')
    assert getattr(load("a.toml")[0], field) == ("guaranteed",)


@pytest.mark.parametrize(
    ("column", "value", "field"),
    [
        ("must_not_calls", ["pay"], "must_not_call"),
        ("Should not call", "pay", "must_not_call"),
        ("must_cal", "pay", "must_call"),
        ("必须调用", "pay", "must_call"),
        ("not_contain", "sure", "not_contains"),
        ("does_not_contain", "sure", "not_contains"),
        ("Forbidden words", "sure", "not_contains"),
        ("contians", "fee", "contains"),
        ("contains 2", "fee", "contains"),
        ("refuse", False, "refuses"),
        ("tolerence", "1%", "tolerance"),
        ("sytem", "Be brief.", "system"),
    ],
)
def test_a_mistyped_field_is_an_error(column, value, field):
    with pytest.raises(InputError, match=rf"row 2: .* Did you mean {field}\?"):
        load(write("a.jsonl", ROW | {"id": "first", column: ""}, ROW | {column: value}))


def test_columns_that_only_resemble_a_field_stay_tags_with_a_short_notice(caplog):
    own = {"do_not_call": "yes", "container": "ISA", "content": "x", "match": "y", "refused": "no"}
    own |= {
        "answer_b": "2",
        "answered": "yes",
        "refusal": "of credit",
        "should_call": "the client",
        "calls": 3,
        "Desk": "Rates",
    }
    assert one(ROW | own).tags == own
    assert caplog.messages[-1].endswith('"calls", "Desk".')
    one(ROW | {"Case": "The client is eighty. " * 9})
    assert caplog.messages[-1].endswith('If the model should read "Case", name it context.')


def test_lettered_columns_are_tags_where_the_row_lacks_the_field():
    own = {"answer_a": "Buy.", "Answer B": "Sell.", "context-b": "Retail"}
    assert one({"question": "Advise.", "rubric": "Names the risks."} | own).tags == own


def test_what_can_only_be_a_tools_name_is_a_call_beside_an_answer():
    [item] = load(table(ROW | {"must_call": "get_limit, escalate"}))
    assert item.must_call == (ExpectedCall("get_limit"), ExpectedCall("escalate"))


@pytest.mark.parametrize(
    ("rule", "tools", "words"),
    [
        ({"must_call": "escalate"}, True, 'For a tool, write ["escalate"]'),
        ({"must_not_call": '["calc"]'}, True, "names calc, and the model is offered no such tool"),
        ({"must_not_call": '["approve"]'}, False, "add --tools or --mcp"),
    ],
)
def test_a_rule_on_calls_that_could_not_act_stops_the_run(serve, rule, tools, words):
    server = serve(lambda call: "Answer: 50000")
    ended = evaluate(server, table(ROW | rule), *(["--tools", "calculator"] * tools))
    assert (ended.code, server.calls) == (2, [])
    assert "Item lim of a" in ended.err and words in " ".join(ended.err.split())


def test_a_note_named_must_call_is_a_tag_where_no_tool_can_be_called(serve):
    ended = evaluate(serve(lambda call: "Answer: 50000"), table(ROW | {"must_call": "supervisor"}))
    assert (ended.code, ended.result["score"]) == (0, 100)
