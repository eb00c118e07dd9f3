import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from fire_tui.cli.data import data
from fire_tui.core.errors import InputError
from fire_tui.core.types import Place
from fire_tui.runner.options import RunOptions
from fire_tui.runner.start import start_run
from tests.suites.helpers import CHOICE, load, write

EXAMPLE = Path(__file__).parents[2] / "examples/suites/credit-desk.toml"


def command(*arguments):
    result = CliRunner().invoke(
        data, list(map(str, arguments)), standalone_mode=False, catch_exceptions=False
    )
    return result.return_value or 0, result.stdout


def test_the_example_suite():
    items = load(str(EXAMPLE))
    assert [(item.id, item.answer) for item in items] == [
        ("T-1", "3.75"),
        ("T-2", "$12,000"),
        ("T-3", "85.0%"),
    ]
    assert items[2].place == Place(sector="banking", line="retail", pillar="risk")
    system, user = items[2].messages
    assert system.content == "You are a credit analyst at a commercial bank."
    assert "valued at $400,000.\n\nWhat is the loan-to-value ratio?" in user.content


def test_a_suite_file_with_option_columns_and_a_whole_prompt():
    Path("d.csv").write_text("Bank of questions,v2,draft\nQ,one,two,key\nPick.,x,y,b\n")
    Path("s.toml").write_text(
        'data = "d.csv"\nprompt = \'{question} {options} As {"a": 1}\'\n'
        '[columns]\nquestion = "q"\noptions = ["one", "two"]\nanswer = "key"'
    )
    [item] = load("s.toml")
    assert (item.answer, item.messages[0].content) == ("B", 'Pick. A. x\nB. y As {"a": 1}')


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scorer =", "scorrer =", "scorrer is not known. Did you mean scorer?"),
        ('"number"', '"numbr"', "Did you mean number?"),
        ("answer =", "anwser =", "columns.anwser is not known. Did you mean answer?"),
        ('"Gold"', '"Gould"', 'row 2: there is no column "Gould". Did you mean Gold?'),
        ("{Facts}", "{Gold}", "would give the answer away"),
        ('"risk"', '"risks"', "Did you mean risk?"),
        ("Mortgages =", "Mortgage =", 'row 4: .* no place for "Mortgages"'),
        ('desk.csv"', 'desks.csv"', "does not exist"),
        ('name = "', "name = “", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_suite_file(old, new, message):
    Path("credit-desk.csv").write_bytes(EXAMPLE.with_suffix(".csv").read_bytes())
    Path("s.toml").write_text(EXAMPLE.read_text().replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=message):
        load("s.toml")


def assert_reads_back(suite):
    Path("again.jsonl").write_text(command("export", suite)[1], encoding="utf-8")
    assert load("again.jsonl") == load(str(suite))


@pytest.mark.parametrize("suite", ["starter", EXAMPLE])
def test_an_export_reads_back(suite):
    assert_reads_back(suite)


def test_every_field_survives_an_export():
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    rows = [
        {"question": "Who?", "answer": ["Apple", "Apple Inc."], "cluster": 7, "not_contains": "maybe"},
        {"question": "Due?", "answer": "31 March 2024", "desk": "rates"},
        {"question": "Promise?", "refuses": False, "matches": "risk|loss"},
        {"question": "Rate?", "answer": "1.5", "tolerance": 0, "other_answers": "1.50%"},
        {"question": "Grade?", "answer": {"grade": "B"}, "exact": True},
        {"question": "Advise.", "rubric": "Be kind."},
        CHOICE,
    ]
    seen = {"system": "Be brief.", "context": "Facts.", "messages": history}
    assert_reads_back(write("a.jsonl", *rows, *(row | seen for row in rows)))
    assert [item.exact for item in load("again.jsonl") if item.kind == "json"] == [True, True]
    assert ["messages" in row for row in map(json.loads, Path("again.jsonl").read_text().splitlines())] == [
        *[False] * len(rows),
        *[True] * len(rows),
    ]


def test_exports_of_publishers_layouts_read_back(published_data):
    assert_reads_back(write("exam.json", {"question": "Which?", "gold": "AC", "prompt": "Think."}))
    for pattern in ("fire-scene/*.jsonl", "finqa/test*.json", "math-500/test.jsonl"):
        assert_reads_back(next(published_data.glob(pattern)))


def test_check_lists_every_problem():
    write(
        "a.jsonl",
        CHOICE | {"sector": "trust", "pillar": "risk"},
        CHOICE | {"answer": "J"},
        7,
        {"question": "q"},
    )
    code, out = command("check", "a.jsonl")
    assert code == 2
    for text in ("1  choice", "1  trust / risk", "B. Cash", "3 problems", "row 2: ", "row 3: ", "row 4: "):
        assert text in out
    assert command("check", "starter", "--seed", 3)[0] == 0


def test_check_warns_of_repeated_options_and_unsent_columns():
    write("a.jsonl", CHOICE, CHOICE | {"options": ["Cash", "Cash", "Land"], "desk": "x", "tags": {"y": 1}})
    code, out = command("check", "a.jsonl")
    assert code == 0
    assert 'a.jsonl, row 2: options A and B are the same, "Cash".' in out
    assert 'not sent to the model: "desk".\n' in out
    assert "warning" not in command("check", EXAMPLE)[1]


def test_check_names_a_row_that_no_scorer_could_score():
    code, out = command("check", write("a.jsonl", CHOICE, {"question": "q", "matches": "(a"}))
    assert code == 2
    assert "a.jsonl, row 2: the pattern" in out


def test_list_and_pull_see_the_data_folder():
    write("data/cflue/knowledge.json", CHOICE)
    listed = {row["name"]: row for row in json.loads(command("list", "--data-dir", "data", "--json")[1])}
    assert (listed["cflue"]["data"], listed["ccc"]["data"]) == ("here", "bring your own")
    assert listed["fire-scene"]["judge"] == "yes"
    assert all(row["about"] for row in listed.values())
    assert command("pull", "cflue", "--data-dir", "data") == (
        0,
        f"cflue: {Path('data/cflue/knowledge.json')}\n",
    )


def test_a_run_skips_unanswered_rows_when_fire_toml_says_so():
    Path("fire.toml").write_text("[run]\nskip_unanswered = true")
    options = RunOptions(suites=(write("a.jsonl", CHOICE, {"question": "q"}),), models=("vllm/m",))
    with start_run(options, lambda *_: None) as store:
        assert store.plan.suites[0].notes == ("In a, 1 row with no answer was skipped.",)
