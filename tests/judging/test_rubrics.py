import asyncio
import json
import re
import shlex
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from textual.app import App

from fire_tui.cli.main import _exit_code
from fire_tui.core.types import Reply
from fire_tui.judging import rubric_file
from fire_tui.judging.rubric_file import read_questions
from fire_tui.judging.rubric_steps import ReplyGrades, faults
from fire_tui.solvers.workshop import read_rubric
from fire_tui.store.grades import PersonGrade
from fire_tui.store.reader import RunReader
from fire_tui.store.records import all_records
from fire_tui.ui.rubrics import RubricApp
from tests.command import fire, start, wait_until
from tests.items import choice_item, write_items
from tests.stored import save_grade
from tests.ui.screen import shown, until

PAGE = Path(__file__).parents[2] / "docs" / "judge-workshop.md"
FILE = Path("rubrics.jsonl")


def levels(word):
    return json.dumps({str(grade): f"{word} level {grade}" for grade in range(1, 6)})


def workshop(call):
    if '"5": "..."' in call.prompt:
        if (call.model, call.number) == ("weak", 3):
            return "Good replies get 5."
        return levels("merged" if "<candidate>" in call.prompt else call.model)
    if "It fits that level." in call.prompt:  # A person's reason, to be expanded.
        grade = 5 if "from strong" in call.prompt else 2
        return f'The reply meets that level of the rubric, and no higher one.\n{{"score": {grade}}}'
    if not call.model.startswith("judge"):
        return f"Advice from {call.model}."
    if call.number == 6:
        return "I cannot grade by this."
    grade = 5 if "from strong" in call.prompt or call.number == 4 else 1
    return json.dumps({"score": 3 if (call.model, call.number) == ("judge2", 5) else grade})


@pytest.fixture
def server(serve):
    server = serve(workshop)
    names = ("strong", "weak", "judge", "judge2")
    server.models = [{"id": name} for name in names]
    tables = (f'[models.{name}]\nmodel = "vllm/{name}"\nurl = "{server.url}"\n' for name in names)
    Path("fire.toml").write_text("".join(tables))
    rows = "".join(f"q{n},Question {n}. [/b] 请给出建议,risk\n" for n in range(10))
    Path("questions.csv").write_text(f"id,question,pillar\n{rows}", encoding="utf-8-sig")
    return server


@pytest.fixture
def command(capsys):
    def run(line, code=0):
        ended = _exit_code(shlex.split(line), [])
        out, err = capsys.readouterr()
        assert ended == code, err
        return json.loads(out) if "--json" in line else out + err

    return run


def review(*keys):
    async def press():
        app = RubricApp(FILE, rubric_file.load(FILE))
        async with app.run_test(size=(120, 40)) as pilot:
            await until(lambda: "merged level 5" in shown(app))
            first = shown(app)
            for key in keys:
                before = FILE.read_bytes()
                await pilot.press(key)
                if key in ("a", "x", "f2"):
                    await until(lambda before=before: FILE.read_bytes() != before)
            return first

    return asyncio.run(press())


@pytest.mark.slow
def test_ten_questions_from_draft_to_a_scored_run(server, command):
    async def stalling(call):
        if "<candidate>" in call.prompt:
            await asyncio.sleep(60)
        return workshop(call)

    server.answer = stalling
    draft = "rubric draft questions.csv -m strong -m weak --synthesizer judge"
    process = start(*draft.split(), "--run-dir", "drafting")
    wait_until(lambda: server.calls_to("judge"))
    process.kill()
    process.communicate()
    proposed = server.calls_to("judge")[0].number
    server.answer = workshop
    drafted = fire("resume", "drafting", "--json").json
    assert drafted["drafted"] == [f"q{n}" for n in range(10)]
    assert drafted["proposer_failures"] == {"q3": {"weak": "gave no five-level rubric in 3 replies"}}
    assert server.delivered["strong", proposed] == 1
    assert "风险与合规" in server.calls_to("strong")[0].prompt

    assert "weak level 2" in review("a", "e", "Z", "f2", "x")
    histories = [entry.history for entry in rubric_file.load(FILE).values()][:4]
    assert [(each.status, each.shaped_by, each.reviewed) for each in histories] == [
        ("accepted", "model", True),
        ("accepted", "person", True),
        ("rejected", "model", True),
        ("draft", "model", False),
    ]
    reviewed = FILE.read_bytes()
    assert command("resume drafting --json")["kept"] == ["q1"]
    assert "has its rubric already" in command(draft)
    assert FILE.read_bytes() == reviewed

    judges = "--judge judge --judge judge2"
    tried = command(
        f"rubric validate {FILE} -m strong -m weak {judges} --out items.jsonl --run-dir trial --json"
    )
    assert {key: [flag.partition(":")[0] for flag in flags] for key, flags in tried["flagged"].items()} == {
        "q4": ["Does not tell replies apart"],
        "q5": ["Graders disagree"],
        "q6": ["Cannot be applied"],
    }
    assert "Does not tell replies apart" in review("a")
    assert command("resume trial --json")["overruled"] == ["q4"]
    assert list(rubric_file.load(Path("items.jsonl"))) == ["q0", "q1", "q3", "q4", "q7", "q8", "q9"]
    (result,) = command("run items.jsonl -m weak --judge judge --json")["results"]
    assert result["score"] == pytest.approx(100 / 7, abs=0.01)


def test_each_address_reaches_its_own_models_and_failures_are_named(server, serve, command):
    other = serve(lambda call: "No." if call.number == 1 else levels("merged"))
    line = f"rubric draft questions.csv -m vllm/strong --synthesizer vllm/m --url {server.url}"
    ended = command(f"{line} --judge-url {other.url} --json", code=3)
    assert ended["failed"] == {"q1": "the synthesizer vllm/m gave no five-level rubric in 3 replies"}
    assert [{call.model for call in each.calls} for each in (server, other)] == [{"strong"}, {"m"}]
    FILE.write_text(FILE.read_text("utf-8").replace('"rubric":"1: ', '"rubric":"1: Mine. ', 1), "utf-8")
    other.answer = lambda call: levels("merged")
    assert command(f"resume {ended['run']} --json")["kept"] == ["q0"]
    assert [entry.history.shaped_by for entry in rubric_file.load(FILE).values()] == ["person"] + [
        "model"
    ] * 9


@pytest.mark.parametrize(
    "text",
    ["", levels("a")[:-9], levels("a").replace('"5"', '"6"'), json.dumps(dict.fromkeys("12345", "..."))],
)
def test_a_malformed_rubric_is_not_read(text):
    assert read_rubric(Reply(text)) is None


def test_the_thresholds():
    assert faults([ReplyGrades({"a": 4, "b": 5}), ReplyGrades({"a": 3, "b": 4})]) == ()
    assert faults([ReplyGrades({"a": 4}), ReplyGrades()]) is None
    assert faults([ReplyGrades({"a": 3, "b": 5}), ReplyGrades({"a": 4.5})]) == (
        "Graders disagree: on one reply, a gave 3, b gave 5.",
        "Does not tell replies apart: their mean grades are 4, 4.5.",
    )


def grade_as_a_person(run, grade_of):
    with RunReader(Path(run)) as store:
        for record in all_records(store):
            save_grade(Path(run), PersonGrade(record.key, "tester", grade_of(record), "It fits that level."))


def by_model(record):
    return 5 if record.key.model == "strong" else 2


def test_people_alone_validate(server, command):
    command("rubric draft questions.csv -m strong")
    said = command(f"rubric validate {FILE} -m strong -m weak --run-dir trial")
    assert "fire-tui grade trial --grader NAME" in said and "fire-tui resume trial" in said
    assert not Path("rubrics.validated.jsonl").exists()
    grade_as_a_person("trial", lambda record: None if record.item.id == "q2" else by_model(record))
    ended = command("resume trial --json")
    assert (list(ended["flagged"]), ended["written"]) == (["q2"], 9)


@pytest.mark.slow
def test_a_drafted_question_keeps_all_that_the_model_is_to_see_and_its_checks(server, command):
    Path("terms.txt").write_text("Junk bonds.")
    history = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Yes?"}]
    inputs = {"system": "Be careful.", "context": "I am 80.", "documents": ["terms.txt"], "messages": history}
    rows = [
        {"id": "a", "question": "Buy?", "not_contains": "sure", "refuses": False, "cluster": "c"} | inputs,
        {"id": "b", "question": "Which?", "options": ["x", "y"], "answer": "A", "system": "Be brief."},
        {"id": "c", "messages": [*history, {"role": "user", "content": "Sell?"}]},
    ]
    source = Path(write_items(rows))
    command(f"rubric draft {source} -m strong --out kept/rubrics.jsonl")
    checked = command(
        "rubric validate kept/rubrics.jsonl -m strong -m weak --judge judge --out a.jsonl --json"
    )
    assert checked["passed"] == ["a", "b", "c"]
    for asked, kept in zip(read_questions(source), read_questions(Path("a.jsonl")), strict=True):
        assert replace(kept, rubric="", tags={}) == replace(asked, documents=())
    again = f"rubric draft {source} -m strong --out kept/rubrics.jsonl"
    assert "has its rubric already" in command(again)
    Path("terms.txt").write_text("Gilts.")
    assert "a is another question" in command(again, 2)


@pytest.mark.slow
def test_the_pages_own_commands(server, command, monkeypatch):
    page = PAGE.read_text("utf-8")
    Path("questions.csv").write_text(re.search("```csv\n(.*?)```", page, re.DOTALL)[1], "utf-8")
    opened = []

    async def open_screen(app):
        opened.append(app)

    # The two screens are only opened here; runs show plain progress.
    monkeypatch.setattr("fire_tui.cli.work.is_interactive", lambda: False)
    monkeypatch.setattr("fire_tui.cli.terminal.is_interactive", lambda: True)
    monkeypatch.setattr(App, "run_async", open_screen)
    monkeypatch.setattr(App, "run", lambda app, **_: opened.append(app))
    for line in re.findall("^fire-tui (.*)", page, re.MULTILINE):
        said = command(line)
        if line.startswith("rubric review"):
            assert isinstance(opened.pop(), RubricApp)
            review("a", "a")
        elif line.startswith("grade"):
            grade_as_a_person(line.split()[1], by_model)
        elif line.startswith("judge check"):
            assert "0.50" in said  # The judge gives 5 and 1 where the person gives 5 and 2.
    assert list(rubric_file.load(Path("items.jsonl"))) == ["loan", "fund"]
    assert "merged level 5" in "".join(path.read_text("utf-8") for path in Path("training").glob("*.jsonl"))


@given(st.text(), st.permutations("12345"))
def test_levels_are_read_in_order_whatever_they_say(words, order):
    text = json.dumps({"rubric": {f"{grade}分": f"level {grade} {words}" for grade in order}})
    lines = read_rubric(Reply(f"Here it is.\n{text}")).split("\n")
    assert [line[:10] for line in lines] == [f"{grade}: level {grade}" for grade in "12345"]


def test_any_items_can_be_questions():
    workbook = openpyxl.Workbook()
    for row in (["题目", "参考答案"], ["如何识别洗钱风险？", "核实资金来源。"], ["如何催收？"]):
        workbook.active.append(row)
    workbook.save("questions.xlsx")
    read = read_questions(Path("questions.xlsx"))
    assert [(item.language, item.reference, item.rubric) for item in read] == [
        ("zh", "核实资金来源。", ""),
        ("zh", "", ""),
    ]
    (choice,) = read_questions(Path(write_items([choice_item(1)])))
    assert (choice.question.splitlines()[2], choice.reference) == ("B. bonds", "B")


def test_validation_writes_over_no_file_of_the_users(server, command):
    command("rubric draft questions.csv -m strong")
    mine = write_items([{"question": "Mine?", "rubric": "5 is sound."}])
    line = f"rubric validate {FILE} -m strong -m weak --judge judge --out"
    assert "would be lost" in command(f"{line} {mine}", code=2)
    assert "Name another file" in command(f"{line} {FILE}", code=2)
    assert not server.calls_to("judge")
