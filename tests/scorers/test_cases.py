"""The replies in cases/, which are model-written and model-labelled."""

import json
from pathlib import Path

import pytest

from fire_tui.core.types import Item, Reply
from fire_tui.scorers.judged.equivalence import read_vote
from fire_tui.scorers.judged.rubric import read_grade
from fire_tui.scorers.scoring import Scoring
from tests.scorers.helpers import PLAN, ScriptedJudge


def cases(name):
    path = Path(__file__).with_name("cases") / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def item_of(row):
    options = row.get("options") or [f"option {n}" for n in range(row.get("option_count", 0))]
    gold = row["answer"] if isinstance(row["answer"], str | dict | list) else repr(row["answer"])
    return Item("q", row["kind"], row.get("question", "?"), gold, tuple(options), row.get("multi"))


@pytest.mark.parametrize(
    "name", ["scoring", "readings", "spellings", "prose", pytest.param("wordings", marks=pytest.mark.slow)]
)
async def test_verdicts(name):
    scoring, wrong = Scoring(PLAN), {}
    try:
        for row in cases(name):
            if row["kind"] != "judge_reply":
                reply = Reply(row["response"], finish=row.get("finish", "stop"))
                verdict = await scoring.verdict(item_of(row), reply, ScriptedJudge())
                # A reply that the rules are known to misread must be doubtful.
                if verdict.score != 100 * row["correct"] and not (row.get("misread") and verdict.doubt):
                    wrong[row["id"]] = verdict
    finally:
        await scoring.close()
    assert wrong == {}


def test_judges_grades():
    rows = [row for name in ("scoring", "readings", "judges") for row in cases(name) if "grade" in row]
    grades = {row["id"]: read_grade(Reply(row["response"]), row.get("under_test", "")) for row in rows}
    assert {key: grade and grade.value for key, grade in grades.items()} == {
        row["id"]: row["grade"] for row in rows
    }


def test_judges_votes():
    rows = [row for row in cases("judges") if "vote" in row]
    votes = {row["id"]: read_vote(Reply(row["response"]), row.get("under_test", "")) for row in rows}
    assert {key: vote and vote.outcome for key, vote in votes.items()} == {
        row["id"]: row["vote"] for row in rows
    }
