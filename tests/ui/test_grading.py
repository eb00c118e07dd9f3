import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from fire_tui.cli.view import export
from fire_tui.core.errors import InputError
from fire_tui.core.plan import ModelSpec, Plan, SuiteSpec
from fire_tui.core.types import Item, Message, Outcome, Reply, Verdict
from fire_tui.judging.graded import read_graded
from fire_tui.runner.merge import merge_runs
from fire_tui.runner.options import RunOptions
from fire_tui.runner.rescore import start_rescoring
from fire_tui.store.calls import Call, ReplyKey, Saved
from fire_tui.store.create import create_run
from fire_tui.store.follow import StoredRun
from fire_tui.store.grades import PersonGrade
from fire_tui.store.reader import RunReader
from fire_tui.ui.dashboard.app import Dashboard
from fire_tui.ui.grading import GradingApp, GradingQueue
from tests.stored import people_grades, save_grade
from tests.ui.screen import sees, shown, until

MODEL, RUN = "secret-model", Path("out")


def panel_run(grades, folder=RUN, suite="desk", outcome=Outcome.GRADED, messages=(), system="", **settings):
    """One reply for each pair of judges' grades. The writer is left open."""
    judges = tuple(ModelSpec(name, "vllm", name, ("http://judge.invalid/v1",)) for name in ("j1", "j2"))
    plan = Plan((ModelSpec(MODEL, "vllm", "m", system=system),), (SuiteSpec(suite),), judges, **settings)
    items = [
        Item(str(n), "rubric", f"Question {n}. 请建议", rubric="5 is sound.", messages=messages)
        for n in range(len(grades))
    ]

    def history(_, name):
        verdict = Verdict(outcome, 50.0, "judge-says", grades=grades[int(name)])
        return [Saved.of_reply(MODEL, 0, Reply(f"<think>hidden</think>Advice {name} [/b]\x1b[2J"), verdict)]

    return create_run(folder, plan, {suite: items}, history)


def given():
    return sorted((each.grader, each.grade or 0, each.reason) for each in people_grades(RUN))


async def test_grading_blind_beside_the_writer_and_going_back():
    with panel_run([(3, 3), (1, 4), (4, 5)]) as writer:
        writer.begin(writer.plan)
        app = GradingApp(GradingQueue(RUN, "ann"), disputed_first=True)
        async with app.run_test() as pilot:
            await sees(pilot, "Advice 1 [/b]")
            assert not any(secret in shown(app) for secret in (MODEL, "judge-says", "hidden"))
            await pilot.press("4")
            await until(lambda: given() == [("ann", 4, "")])
            await pilot.press("q", "1", "enter")
            await sees(pilot, "Reply 2/3")
            save_grade(RUN, people_grades(RUN)[0]._replace(grader="bo", grade=1, reason="no"))
            await pilot.press("u", "escape", "N")
            await sees(pilot, "● 4")
            await pilot.press("2", "x")
        await until(lambda: given() == [("ann", 0, ""), ("ann", 2, "q1x"), ("bo", 1, "no")])


async def test_one_key_on_the_overview_opens_grading(monkeypatch):
    monkeypatch.setenv("FIRE_TUI_GRADER", "cy")
    panel_run([(3, 3)]).close()
    with RunReader(RUN) as store:
        app = Dashboard([StoredRun(store)])
        async with app.run_test() as pilot:
            await pilot.press("a")
            await sees(pilot, "Advice 0")
            await pilot.click("Button")
            await pilot.press("enter")
            await sees(pilot, "all done")
            await pilot.press("escape")
            assert app.screen is app.overview
    assert given() == [("cy", 1, "")]


def test_a_grade_does_not_pass_to_the_reply_that_supersedes_its_own():
    grade = PersonGrade(ReplyKey(0, MODEL, 0), "ann", 2, "cut")
    with panel_run([()], outcome=Outcome.TRUNCATED) as writer:
        save_grade(RUN, grade)
        writer.reopen_truncated(writer.plan)
        writer.add_call(grade.key, Call("model", MODEL, Reply("Whole.")))
        assert given() == []
        with pytest.raises(InputError, match="no longer holds"):
            save_grade(RUN, grade, attempt=0)
        save_grade(RUN, grade._replace(grade=5, reason="whole"))
    assert given() == [("ann", 5, "whole")]


def test_grades_survive_merge_and_score():
    panel_run([(3, 3)], shard=(1, 1)).close()
    grade = PersonGrade(ReplyKey(0, MODEL, 0), "ann", 2, "thin")
    save_grade(RUN, grade)
    merged = merge_runs([RUN], Path("merged"))
    start_rescoring(merged, RunOptions(suites=(), out=Path("again")), lambda *_: None).close()
    assert people_grades(Path("again")) == [grade]


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_the_export_is_what_judge_check_reads(form):
    panel_run([(3, 3), (3, 3)]).close()
    save_grade(RUN, PersonGrade(ReplyKey(0, MODEL, 0), "ann", 2, "太简略"))
    save_grade(RUN, PersonGrade(ReplyKey(1, MODEL, 0), "ann", None, "off topic"))
    printed = CliRunner().invoke(export, ["out", "--grades", "--format", form]).stdout_bytes
    (path := Path(f"grades.{form}")).write_bytes(printed)
    assert [each.given for each in read_graded(path)] == [[(2, "太简略")]]
    if form == "jsonl":
        assert [json.loads(line)["unscorable"] for line in printed.splitlines()] == [False, True]


async def test_a_grader_sees_all_that_the_model_saw():
    said = [("system", "Be brief."), ("user", "I am 70."), ("assistant", "Noted."), ("user", "Rates are 5%.")]
    panel_run([(3, 3)], messages=tuple(Message(*each) for each in said), system="Be wary.").close()
    async with GradingApp(GradingQueue(RUN, "ann")).run_test() as pilot:
        await sees(pilot, *(text for _, text in said), "5 is sound.", "Advice 0")
        assert (shown(pilot.app).count("Be wary."), MODEL in shown(pilot.app)) == (1, False)
