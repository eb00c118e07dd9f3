import asyncio
import itertools
import os
import shutil
import signal
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

import fire_tui
from fire_tui.core.errors import InputError, RejectedError
from fire_tui.core.plan import Plan
from fire_tui.judging.graded import read_graded
from fire_tui.providers.applications.caller import words_of
from fire_tui.scorers.judged.rubric import RubricScorer
from fire_tui.store.calls import ReplyKey
from fire_tui.store.grades import PersonGrade
from tests.command import finish, fire, start, wait_until
from tests.items import choices, rubrics, write_items
from tests.providers.applications.test_http import AWKWARD, TOOL, rows_of, stored_sources
from tests.stored import save_grade

EXAMPLE = Path(__file__).parents[3] / "examples" / "function"
BOT = "python/bot.py:answer"
NUMBER = (
    "def number(messages):\n    return int(messages[-1]['content'].split('Question ')[1].split('.')[0])\n"
)
RIGHT = "return 'Answer: ' + 'ABCD'[number(messages) % 4]"


def number(messages):
    return int(messages[-1]["content"].split("Question ")[1].split(".")[0])


def right(messages):
    return f"Answer: {'ABCD'[number(messages) % 4]}"


def write_bot(*lines, top="", path="bot.py", kind="def"):
    body = "".join(f"    {line}\n" for line in (*lines, RIGHT))
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"import os, sys, time\n{NUMBER}{top}\n{kind} answer(messages):\n{body}")


def run_bot(count, *more):
    return fire("run", choices(count), "-m", BOT, "--out", "out", "--json", *more)


def test_what_a_function_returns_and_raises():
    def answer(messages):
        used = SimpleNamespace(prompt_tokens=9, completion_tokens=2)
        outcomes = [
            lambda: {"text": "Answer: A", "sources": ("one", {"page": 2}), "usage": used},
            lambda: {}["rate"],
            lambda: sys.exit(3),
            lambda: None,
            lambda: {"answer": "A"},
            lambda: " ",
        ]
        return outcomes[number(messages)]()

    rows = rows_of(fire_tui.evaluate(choices(6), answer, out="out"))
    first = rows.pop("q0")
    assert (first["model"], first["outcome"], first["input_tokens"]) == ("python/answer", "correct", 9)
    assert stored_sources("out") == ["one", '{"page":2}']
    causes = ["KeyError: 'rate' (test_python.py, line", "SystemExit: 3", "None", "keys answer", "no text"]
    for key, cause in zip(sorted(rows), causes, strict=True):
        assert (rows[key]["outcome"], cause in rows[key]["reason"]) == ("failed", True)


async def test_functions_by_name_beside_a_model_and_on_the_callers_loop(serve):
    loop, asked = asyncio.get_running_loop(), []

    async def on_loop(messages, *, conversation, tools):
        asked.append((messages, tools, bool(conversation), asyncio.get_running_loop() is loop))
        return "Answer: 7"

    suite = write_items([{"question": AWKWARD, "answer": "7"}])
    models = {"new": on_loop, "old": lambda messages: "Answer: 8", "bare": "vllm/m"}
    run = await fire_tui.evaluate_async(suite, models, url=serve(lambda call: "Answer: 7").url)
    assert {row["model"]: row["score"] for row in run.rows()} == {"new": 100, "old": 0, "bare": 100}
    ((messages, *rest),) = asked
    assert (AWKWARD in messages[0]["content"], messages[0]["role"], *rest) == (True, "user", [], True, True)


@pytest.mark.slow
def test_text_may_come_in_pieces():
    def pieces(messages):
        yield from right(messages)

    async def later(messages):
        for piece in right(messages):
            yield piece

    assert {row["response"] for row in fire_tui.evaluate(choices(1), [pieces, later]).rows()} == {"Answer: A"}


@pytest.mark.slow
def test_blocking_calls_run_side_by_side_up_to_the_concurrency():
    together, at_work, most = threading.Barrier(3, timeout=30), set(), []

    def answer(messages):
        at_work.add(number(messages))
        most.append(len(at_work))
        together.wait()
        at_work.remove(number(messages))
        return right(messages)

    assert fire_tui.evaluate(choices(12), answer, concurrency=3).complete
    assert max(most) == 3


@pytest.mark.slow
def test_a_function_as_the_judge_and_one_whose_model_is_busy():
    class BusyError(Exception):
        status_code = 503

    tried = []

    def answer(messages):
        if tried.append(1) or len(tried) == 1:
            raise BusyError
        return {"text": "Hold.", "sources": ["Policy 9"]}

    async def grade(messages):
        return f'{{"score": {5 if "Policy 9" in messages[-1]["content"] else 1}}}'

    assert [row["score"] for row in fire_tui.evaluate(rubrics(1), answer, judge=grade, out="out").rows()] == [
        100
    ]
    scored = fire("score", "out")
    assert (scored.code, "--judge python/FILE.py:grade" in scored.err) == (2, True)


@pytest.mark.slow
def test_sources_go_with_a_persons_grades_to_a_judge_that_is_checked():
    def answer(messages):
        return {"text": "Hold.", "sources": ["Policy 9"]}

    fire_tui.evaluate(rubrics(1), answer, judge=lambda messages: '{"score": 3}', out="out")
    save_grade("out", PersonGrade(ReplyKey(0, "python/answer", 0), "ann", 4, ""))
    Path("grades.jsonl").write_text(fire("export", "out", "--grades").out)
    for source in ("out", "grades.jsonl"):
        (graded,) = read_graded(Path(source))
        assert "Policy 9" in RubricScorer(Plan((), ())).messages(graded.item, graded.response)[0].content


@pytest.mark.slow
def test_a_given_function_is_given_again_to_resume():
    broken = [True]

    def answer(messages):
        return 1 / 0 if broken else right(messages)

    with pytest.raises(RejectedError, match="first 32 calls to python/answer all failed: ZeroDivisionError"):
        fire_tui.evaluate(choices(300), answer, out="out")
    with pytest.raises(InputError, match="pass the function again"):
        fire_tui.resume("out")
    with pytest.raises(InputError, match="fixed when a run starts"):
        fire_tui.resume("out", right)
    broken.clear()
    assert fire_tui.resume("out", answer).complete


@pytest.mark.slow
def test_one_function_never_stands_in_for_its_namesake():
    models = {"old": lambda messages: None, "new": lambda messages: None}
    fire_tui.evaluate(choices(1), models, out="out")
    with pytest.raises(InputError, match=r"model=\{'old': <lambda>\}"):
        fire_tui.resume("out", lambda messages: "Answer: A")
    run = fire_tui.resume("out", {"old": lambda messages: "Answer: B", "new": lambda messages: "Answer: A"})
    assert (run.score(model="old"), run.score(model="new")) == (0, 100)


@pytest.mark.slow
def test_a_function_that_is_not_told_the_tools_is_said_not_to_be():
    def answer(messages):
        return {"text": "Answer: 7", "tool_calls": [{"name": "rate", "arguments": {}}]}

    item = {"question": "Rate?", "answer": "7", "tools": [TOOL], "must_call": [{"name": "rate"}]}
    run = fire_tui.evaluate(write_items([item]), answer, out="out")
    assert [row["outcome"] for row in run.rows()] == ["correct"]
    assert "not told which tools" in fire("view", "out", "--json").out


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["def", "async def"])
def test_prints_and_a_call_that_never_ends_spoil_nothing(kind):
    hang = "time.sleep(600)" if kind == "def" else "await asyncio.sleep(600)"
    top = "import asyncio, atexit, threading\nprint('importing')\natexit.register(print, 'leaving')\n"
    top += "threading.Thread(target=time.sleep, args=[600]).start()"
    lines = ["print('\\x1b[2Jthinking')", "os.write(1, b'raw\\n')", f"if number(messages) == 1: {hang}"]
    write_bot(*lines, top=top, kind=kind)
    ended = run_bot(4, "--timeout", 2)
    assert (ended.code, ended.result["outcomes"]["correct"], ended.result["outcomes"]["failed"]) == (3, 3, 1)
    assert "thinking" in ended.err
    assert "\x1b" not in ended.err
    assert f"fire-tui resume out -m {BOT}" in ended.err


@pytest.mark.slow
def test_a_call_that_ends_its_process_fails_alone():
    write_bot("if number(messages) == 2: os._exit(9)")
    run_bot(5, "--concurrency", 1)
    failed = [(row["id"], row["reason"]) for row in fire("export", "out").rows if row["outcome"] != "correct"]
    assert failed == [("q2", "the function ended its process, with the exit code 9 (3 attempts)")]


@pytest.mark.slow
def test_two_versions_each_import_their_own_neighbours():
    for version, letter in (("old", "B"), ("new", "A")):
        write_bot("return 'Answer: ' + words.LETTER", top="import words", path=f"{version}/bot.py")
        Path(version, "words.py").write_text(f"LETTER = {letter!r}")
    write_bot("return 'Answer: ' + LETTER", top="from . import LETTER", path="desk/bot.py")
    Path("desk/__init__.py").write_text("LETTER = 'A'")
    names = [f"python/{folder}/bot.py:answer" for folder in ("old", "new", "desk")]
    scores = {row["model"]: row["score"] for row in fire_tui.evaluate(choices(1), names).rows()}
    assert scores == dict(zip(names, (0, 100, 100), strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "name", "words"),
    [
        ("", "python/bot:answer", "as python/bot.py:answer"),
        ("", "python/other.py:answer", "does not exist"),
        ("def ask(messages): ...", BOT, "is not in that file, which has ask"),
        ("def answer(question, user): ...", BOT, "must take the messages"),
        ("answer = 3", BOT, "is int, and not a function"),
        ("\nimport no_such_thing", BOT, "No module named 'no_such_thing' (bot.py, line 2)"),
        ("def answer(:", BOT, "SyntaxError"),
        ("import os; os._exit(4)", BOT, "exit code 4"),
    ],
)
def test_a_function_that_cannot_be_used_leaves_no_run(source, name, words):
    Path("bot.py").write_text(source)
    with pytest.raises(InputError) as refused:
        fire_tui.evaluate(choices(1), name, out="out")
    assert words in str(refused.value)
    assert not Path("out").exists()


@pytest.mark.slow
def test_looking_at_a_run_starts_no_code_and_resume_must_name_it():
    lines = ["open('asked', 'a').write('x')", "if number(messages) == 1 and os.path.exists('down'): 1 / 0"]
    write_bot(*lines, top="import helper\nopen('imported', 'w')")
    Path("helper.py").write_text("RATE = 1")
    Path("down").touch()
    assert run_bot(4).code == 3
    Path("imported").unlink()
    Path("down").unlink()
    for command in ("view out --json", "export out", "report out", "score out --out again", "runs"):
        assert fire(*command.split()).code in (0, 3), command
    fire("compare", "out", "again")
    assert fire("run", "items.jsonl", "-m", BOT, "--dry-run").code == 0
    refused = fire("resume", "out")
    assert (refused.code, f"add -m {BOT}" in refused.err) == (2, True)
    assert not Path("imported").exists()

    Path("helper.py").write_text("RATE = 20")
    changed = fire("resume", "out", "-m", BOT)
    assert (changed.code, "has changed" in changed.err) == (2, True)
    Path("helper.py").write_text("RATE = 1")
    Path("moved").mkdir()
    for file in ("bot.py", "helper.py"):
        Path(file).rename(f"moved/{file}")
    resumed = fire("resume", "out", "-m", "python/moved/bot.py:answer", "--json")
    assert (resumed.code, resumed.result["score"], Path("asked").read_text()) == (0, 100, "x" * 5)


@pytest.mark.slow
def test_shards_of_one_function_merge_and_those_of_two_versions_do_not():
    for folder, shard, top in (("a", "1/2", ""), ("b", "2/2", ""), ("c", "2/2", "CHANGED = 1")):
        write_bot(top=top)
        fire_tui.evaluate(choices(4), BOT, shard=shard, out=folder)
    assert fire("merge", "a", "b", "--json").result["score"] == 100
    assert fire("merge", "a", "c").code == 2


@pytest.mark.slow
def test_ctrl_c_keeps_the_calls_in_flight_and_a_kill_leaves_no_process():
    lines = ["open(f'pid{os.getpid()}', 'w')", "while not os.path.exists('go'): time.sleep(0.01)"]
    write_bot(*lines)
    arguments = ("run", choices(9), "-m", BOT, "--json", "--concurrency", 1)
    process = start(*arguments, start_new_session=True)
    wait_until(lambda: any(Path().glob("pid*")))
    os.killpg(process.pid, signal.SIGINT)
    Path("go").touch()
    ended = finish(process)
    assert ended.result["outcomes"]["correct"] >= 1
    assert not ended.result["outcomes"].get("failed")

    write_bot(
        "import fcntl; fcntl.flock(held := open('held', 'w'), fcntl.LOCK_EX)",
        "open('in', 'w')",
        "time.sleep(600)",
    )
    process = start(*arguments)
    wait_until(Path("in").exists)
    process.kill()
    finish(process)
    FileLock("held", timeout=30).acquire()


@pytest.mark.slow
def test_the_function_example():
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    ended = fire("run", "questions.jsonl", "-m", BOT, "--json")
    assert (ended.code, ended.result["score"]) == (0, 75)


def test_an_answer_is_kept_though_what_stands_beside_it_is_no_json():
    def answer(messages):
        return {"text": right(messages), "sources": [{(1, 2): 3}], "usage": {(): 1}, "raw": {object(): 1}}

    result = fire_tui.evaluate(choices(1), answer, out="out")
    assert [(row["score"], row["sources"]) for row in result.rows()] == [(100, ["{(1, 2): 3}"])]


@pytest.mark.parametrize(
    ("words", "stored"),
    [
        ("refused from-the/environment", "refused [key]"),
        ("GET /?x=from-the%2Fenvironment", "GET /?x=[key]"),
        ("'held-in-a-variable' is wrong", "'[key]' is wrong"),
        ("postgres://ann:p@ss@db/bank is down", "postgres://[key]@db/bank is down"),
        ("{'Authorization': 'Bearer abc123def'}", "{'Authorization': 'Bearer [key]'}"),
        ("{'x-api-key': 'abcdefghij'}", "{'x-api-key': '[key]'}"),
        ("https://a.example/?key=abc&q=1 Pwd=x;", "https://a.example/?key=[key]&q=1 Pwd=[key];"),
        ("Incorrect key sk-proj-0123456789abcdef", "Incorrect key [key]"),
        ("Basic interest, bad token: USDT, no key CH-1001-2002", None),
    ],
)
def test_an_exceptions_words_are_free_of_secrets(monkeypatch, words, stored):
    monkeypatch.setenv("DESK_KEY", "from-the/environment")

    def sign_in(password="held-in-a-variable", key="CH-1001-2002"):
        raise OSError(words)

    with pytest.raises(OSError) as raised:
        sign_in()
    assert words_of(raised.value) == f"OSError: {stored or words}"


@pytest.mark.slow
def test_a_secret_that_the_function_itself_loads_is_not_stored():
    write_bot(
        "raise OSError('x' * 280 + os.environ['DESK_TOKEN'])", top="os.environ['DESK_TOKEN'] = 'hunter2' * 9"
    )
    assert run_bot(1).code == 3
    stored = Path("out/run.db").read_bytes()
    assert b"x[key]" in stored and b"hunter2" not in stored


@pytest.mark.slow
def test_endless_text_fails_its_item_and_endless_sources_do_not():
    def answer(messages):
        endless = itertools.repeat("word " * 999)
        return {"text": right(messages), "sources": endless} if number(messages) else endless

    rows = rows_of(fire_tui.evaluate(choices(2), answer))
    assert ("16 MB" in rows["q0"]["reason"], rows["q1"]["outcome"]) == (True, "correct")
