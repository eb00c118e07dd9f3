import csv
import io
import json
import re
from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from fire_tui.core.errors import InputError
from fire_tui.core.jsonio import encode
from fire_tui.suites.catalog import open_suites
from fire_tui.suites.formats.files import read_rows
from fire_tui.suites.formats.rows import WHOLE_FILE_BYTES
from fire_tui.suites.formats.workbooks import cell_text
from tests.suites.helpers import CHOICE, context, load, one, write

HEADER = "question,A,B,C,answer\n"
BODY = '下列哪些属于流动资产？,现金,土地,存货,"A,C"\n哪项是负债？,商誉,应付账款,股本,B\n'
CLEAN = HEADER + BODY
SEMICOLONS = CLEAN.replace(",", ";").replace('"A;C"', "A,C")


def saved(name, text, encoding="utf-8"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return name


def workbook(name, **sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return book


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((CLEAN, encoding) for encoding in ("utf-8-sig", "gbk", "utf-16")),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (SEMICOLONS, "gbk"),
        ("sep=;\n" + SEMICOLONS, "utf-8-sig"),
        (SEMICOLONS.replace(";", "\t"), "utf-16"),
        ("题库，2024,,,,\nBy: risk, credit\n\n" + HEADER + ",,,,\n" + BODY + "\n,,,,\n", "utf-8"),
        ("题干,选项A,选项 B,选项C,正确答案\n" + BODY.replace('"A,C"', "a、c"), "gbk"),
        ("问题,A,B,C,参考答案\n" + BODY, "utf-8"),
        (",QUESTION ,a,b,c,Answer,\n" + "".join(f"7,{line},\n" for line in BODY.splitlines()), "utf-8"),
        (HEADER + BODY.replace("\n", "\n" + HEADER), "utf-8"),
    ],
)
def test_a_table_as_people_save_it(text, encoding):
    items = load(saved("a.csv", text, encoding))
    assert items == load(saved("clean.csv", CLEAN))
    assert [item.answer for item in items] == ["AC", "B"]
    assert items[0].options == ("现金", "土地", "存货")


@pytest.mark.parametrize(
    ("question", "encoding"),
    [
        ("现金？", "gbk"),
        ("现金？", "utf-16"),
        ("现金？", "utf-8"),
        ("What’s the firm’s P/E at €5 or £4?", "cp1252"),
        ("Is the firm’s P/E high?", "cp1252"),
        ("§±×÷ \\frac{≤}{≥} ∑∏√ ①②", "utf-8"),
    ],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_encodings_of_json(name, question, encoding):
    [item] = load(saved(name, json.dumps(CHOICE | {"question": question}, ensure_ascii=False), encoding))
    assert item.question == question


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_a_file_longer_than_the_sample(encoding):
    question = "下列哪些属于流动资产？" * 1000
    rows = list(read_rows(Path(saved("a.csv", "question,answer\n" + f"{question},1\n" * 60, encoding))))
    assert [row["question"] for _, row in rows] == [question] * 60


@given(st.lists(st.text(' ab,;\t"\n[]现', max_size=8), min_size=2, max_size=2), st.sampled_from(",;\t"))
def test_cells_reach_the_layout_unaltered(cells, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["id", "Question", "Note"], ["1", *cells]])
    assert list(read_rows(Path(saved("a.csv", text.getvalue())))) == [
        (2, {"id": "1", "Question": cells[0], "Note": cells[1]})
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Which, if any?,x,y,z,A\n", "row 4: there is text to the right of the last header"),
        (CLEAN + '"Which?,x,y,z,A\n', "row 4: a quoted field is not closed"),
        ("question,answer,answer\nq,1,2\n", 'row 1: two columns are named "answer"'),
        ("question,answer\nq,#DIV/0!\n", "row 2: `answer` holds the formula error"),
        ('question;answer\nq;"1,234"\n', "Write 1234 or 1.234"),
        ('question,answer\nq,"12,5"\n', "with a decimal point"),
        ("question,answer,tolerance\nq,3,5\n", "such as 0.01 or 1%"),
        ("question,kind,answer\nq,number,2024-03-04\n", "must be a number"),
        ("question,answer\n", "holds no items"),
        (
            "question,answer\na,\nb,1\nc, \nd\n",
            "3 rows have no answer: a.csv, rows 2, 4-5. .*--skip-unanswered",
        ),
    ],
)
def test_a_bad_table_is_named(text, message):
    with pytest.raises(InputError, match=message):
        load(saved("a.csv", text))


def test_skipped_rows_are_counted_in_the_notes():
    [suite] = open_suites([saved("a.csv", "question,answer\na,\nb,1\nc,\n")], context(skip_unanswered=True))
    assert [item.question for item in suite.items()] == ["b"]
    assert suite.spec.notes == ("In a, 2 rows with no answer were skipped.",)


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        *((text, "number") for text in ("12.50%", "(1,234)", "$4.2 million", "-3.0亿元", "25 bps", "1e-3")),
        *((text, "math") for text in (r"\frac{1}{2}", "x^2 + 1")),
    ],
)
def test_a_plain_answer_gives_the_kind_and_is_kept_as_written(answer, kind):
    item = one({"question": "How much?", "answer": answer})
    assert (item.kind, item.answer) == (kind, answer)
    assert item.messages[0].content != "How much?"


def test_a_json_number_keeps_its_printed_precision():
    [item] = load(saved("a.jsonl", '{"question": "q", "answer": 12.50, "tolerance": "0.2%", "n": 1.50}'))
    assert (item.answer, item.tolerance, item.tags) == ("12.50", 0.002, {"n": 1.5})


def test_a_decimal_comma_beside_semicolons():
    [item] = load(saved("a.csv", "question;answer;tolerance\nq;12,50%;0,01\n"))
    assert (item.answer, item.tolerance) == ("12.50%", 0.01)
    saved("b.csv", "question;Gold\nq;12,50%\n")
    assert load(saved("s.toml", 'data = "b.csv"\ncolumns.answer = "Gold"'))[0].answer == "12.50%"


@pytest.mark.parametrize("cell", ['["x", "y"]', "['x', 'y']", "A. x\nB. y", '{"A": "x", "B": "y"}'])
def test_options_in_one_cell(cell):
    assert one(CHOICE | {"options": cell}).options == ("x", "y")


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (3.0, "General", "3"),
        (0.1 + 0.2, "", "0.3"),
        (1e-7, "", "0.0000001"),
        (0.125, "0.00%", "12.50%"),
        (0.07879, "0.0%", "7.9%"),
        (-1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "-$1,234.50"),
        (3.2, '0.0"亿元"', "3.2亿元"),
        (12.5, "0.##", "12.5"),
        (12.5, '0.0"%"', "12.5%"),
        (12.5, "0.0\\%", "12.5%"),
        (12.5, '0.0" %";-0.0" %"', "12.5 %"),
        (0.125, '0.0%" a year"', "12.5% a year"),
        (datetime(2024, 3, 31), "", "2024-03-31"),
    ],
)
def test_a_cell_reads_as_it_is_shown(value, number_format, text):
    assert cell_text(value, number_format) == text


@pytest.mark.parametrize(
    ("value", "number_format", "golds"),
    [
        (0.0004, "0%", ["0.04%", "0%"]),
        (0.07879, "0.0%", ["7.9%", "7.879%"]),
        (-1234.567, '"$"#,##0', ["-$1,235", "-$1,234.567"]),
        (0.125, "0.00%", ["12.50%"]),
        (12.5, '0.0"%"', ["12.5%"]),
        (12.54, "0.0\\%", ["12.5%", "12.54%"]),
    ],
)
@pytest.mark.parametrize("column", ["answer", "参考答案", "Gold"])
def test_a_rounded_gold_counts_as_shown_and_as_held(value, number_format, golds, column):
    book = workbook("a.xlsx", S=[["question", column, "tolerance", "note"], ["q", value, 0.004, 0.004]])
    for cell, code in {"B2": number_format, "C2": "0%", "D2": "0%"}.items():
        book["S"][cell].number_format = code
    book.save("a.xlsx")
    [item] = load(
        saved("s.toml", 'data = "a.xlsx"\ncolumns.answer = "Gold"') if column == "Gold" else "a.xlsx"
    )
    assert [item.answer, *item.other_answers] == golds
    assert (item.tolerance, encode(item.tags)) == (0.004, b'{"note":"0%"}')


def test_a_date_cell_is_a_date():
    workbook("a.xlsx", S=[["question", "answer"], ["Due?", datetime(2024, 2, 1)]])
    assert [(item.kind, item.answer) for item in load("a.xlsx")] == [("date", "2024-02-01")]


@pytest.mark.parametrize("encoding", ["big5", "gbk"])
def test_traditional_chinese(encoding):
    questions = ["銀行的資本適足率應不低於多少？", "這檔基金的年化報酬率為何？", "股票的本益比如何計算？"]
    items = load(saved("a.csv", "question,answer\n" + "".join(f"{each},8\n" for each in questions), encoding))
    assert [item.question for item in items] == questions


@pytest.mark.parametrize(
    ("odd", "encoding"), [("哪项是负债？", "gbk"), ("Is the firm’s café open?", "cp1252")]
)
@pytest.mark.parametrize("usual", ["下列哪些属于流动资产", "What’s the firm’s P/E at €5"])
@pytest.mark.parametrize("at", [0, 150, 300])
def test_one_row_in_another_encoding_is_refused(odd, encoding, usual, at):
    rows = [f"{usual} {n}?,{n}\n".encode() for n in range(300)]
    rows.insert(at, f"{odd},1\n".encode(encoding))
    Path("a.csv").write_bytes(b"question,answer\n" + b"".join(rows))
    with pytest.raises(InputError, match="added in another encoding"):
        load("a.csv")


def test_a_workbook():
    head = ["id", "Question", "Answer", "sector"]
    book = workbook(
        "a.xlsx",
        Notes=[["Read me"]],
        Rates=[["Rates desk"], [], head, [1, "Yield?", 0.125, "banking"], [2, "Spread?", 40]],
        Old=[head, [1, "Gone?", 1]],
        Funds=[["id", "题目", "A", "B", "答案"], [1, "When?", datetime(2024, 3, 31), 2025, "A"]],
    )
    book["Rates"]["C4"].number_format = "0.00%"
    book["Rates"].merge_cells("D4:D5")
    book["Old"].sheet_state = "hidden"
    book.save("a.xlsx")
    assert [(item.id, item.answer, item.options, item.place.sector) for item in load("a.xlsx")] == [
        ("Rates/1", "12.50%", (), "banking"),
        ("Rates/2", "40", (), "banking"),
        ("Funds/1", "A", ("2024-03-31", "2025"), ""),
    ]


def test_a_sheet_with_a_mistyped_header_is_not_lost():
    workbook("a.xlsx", One=[["question", "answer"], ["q", 1]], Two=[["qestion", "answer"], ["q", 1]])
    with pytest.raises(InputError, match="sheet Two, row 2: there is no `question`"):
        load("a.xlsx")


def test_full_width_labels():
    item = one(
        {"question": "q", "answer": 1, "kind": "ｍａｔｈ", "sector": "ｔｒｕｓｔ", "tolerance": "0,01"}
    )
    assert (item.kind, item.place.sector) == ("math", "trust")


def test_a_folder():
    saved("bank/b.csv", "id,question,answer\n0,q,1\n")
    write("bank/2024/a.jsonl", CHOICE | {"id": 0})
    for litter in ("~$b.xlsx", "._b.csv", "README.md"):
        saved(f"bank/{litter}", "\0")
    assert [item.id for item in load("bank")] == ["2024/a.jsonl/0", "b.csv/0"]
    before = open_suites(["bank"], context())[0].spec
    saved("bank/b.csv", "id,question,answer\n0,q,2\n")
    assert open_suites(["bank"], context())[0].spec.sha256 != before.sha256


def test_limits(monkeypatch):
    book = workbook("far.xlsx", S=[["question", "answer"]])
    book["S"]["XFD1048576"] = 1
    book.save("far.xlsx")
    with Path("big.json").open("wb") as file:
        file.truncate(WHOLE_FILE_BYTES + 1)
    with ZipFile("packed.xlsx", "w", ZIP_DEFLATED) as packed:
        packed.writestr("xl/sharedStrings.xml", " " * 2**21)
    monkeypatch.setattr("fire_tui.suites.formats.workbooks.WHOLE_FILE_BYTES", 2**20)
    for module in ("tables", "json_files"):
        monkeypatch.setattr(f"fire_tui.suites.formats.{module}.ROW_CHARACTERS", 1000)
    for name, message in {
        "far.xlsx": "over the limit of 20,000,000 cells",
        "big.json": "over the limit of 512 MB",
        "packed.xlsx": "unzips to more than",
        saved("text.xlsx", CLEAN): "cannot be opened as a workbook",
        saved("a.csv", f"question,answer\n{'x' * 1001},1"): "is over the limit of 1,000 characters",
        write("a.jsonl", {"question": "x" * 1001}): "row 1: the row is over the limit",
        write("b.jsonl", CHOICE | {"t": json.loads("[" * 21 + "]" * 21)}): "more than 20 deep",
    }.items():
        with pytest.raises(InputError, match=re.escape(message)):
            load(name)


def test_published_exam_tables(published_data):
    folder = str(published_data / "exam-csv")
    with pytest.raises(InputError, match=r"76 rows have no answer: .*fineva_.*rows 73-148\."):
        load(folder)
    items = load(folder, skip_unanswered=True)
    assert len({item.tags["file"] for item in items}) == 4
    assert next(item.answer for item in items if item.id.endswith("strategy_val.csv/1")) == "ACD"


def test_every_accepted_figure_keeps_its_printed_precision():
    [item] = load(saved("a.jsonl", '{"question": "q", "answer": [12.50, 3], "other_answers": [0.10]}'))
    assert (item.answer, item.other_answers) == ("12.50", ("3", "0.10"))


@pytest.mark.parametrize("cell", [r'"[""a\ud800""]"', r"['a\ud800']"])
def test_half_a_character_in_a_cells_list_is_replaced(cell):
    [item] = load(saved("a.csv", f"question,context,contains\nq,{cell},{cell}\n"))
    assert (item.contains, item.messages[0].content) == (("a\ufffd",), "a\ufffd\n\nq")


def test_a_number_too_long_for_a_suite_file_is_an_error():
    with pytest.raises(InputError, match="not valid TOML"):
        load(saved("a.toml", "tolerance = " + "9" * 5000))
