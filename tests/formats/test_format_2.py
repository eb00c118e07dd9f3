"""Runs that format 2 first wrote still open, resume and report. `make_format_2.py` says what each holds.

No command here goes to a stored address: each resume names a mock of its own.
"""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

import fire_tui
from tests.engine.batches.conftest import provider  # noqa: F401
from tests.formats.make_format_2 import ARCHIVE, agent, restore_batch
from tests.formats.released import invoke, printed

# As the mocks bill a reply, at the stored price: 20 tokens in and 5 out.
REPLY = 0.004
# The scores so far.
STORED = {"episodes": [100], "batch": [0, 100, 100], "reviewed": [0, 100, 100, 100, 100], "reusing": []}


@pytest.fixture
def enter(tmp_path, monkeypatch):
    def unpack(name):
        with tarfile.open(ARCHIVE) as archive:
            members = [each for each in archive if each.name.startswith(f"{name}/")]
            archive.extractall(tmp_path, members, filter="data")
        monkeypatch.chdir(tmp_path / name)

    return unpack


def summary(*command):
    return json.loads(invoke(*command, "--json")[1])


def outcomes():
    return {row["id"]: (row["outcome"], row["score"]) for row in fire_tui.open_run("run").rows()}


def reported():
    """In Markdown, once the other forms have been made too."""
    for form in ("html", "json"):
        assert "desk" in printed("report", "run", "--format", form)
    return printed("report", "run", "--format", "md")


@pytest.mark.parametrize("name", STORED)
def test_it_opens_as_it_was_left(enter, name):
    enter(name)
    with closing(sqlite3.connect("run/run.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)
    assert not fire_tui.open_run("run").complete
    assert sorted(score for _, score in outcomes().values() if score is not None) == STORED[name]
    assert "desk" in printed("report", "run", "--format", "md")


def test_episodes_go_on_from_the_turn_that_a_kill_cut(enter, serve):
    enter("episodes")
    assert outcomes() == {"q0": ("correct", 100), "q1": ("pending", None), "q2": ("pending", None)}
    server = serve(agent)
    result = fire_tui.resume("run", url=server.url)
    asked = sorted((call.number, len(call.body["messages"])) for call in server.calls)
    assert asked == [(1, 3), (1, 5), (2, 3)]
    assert outcomes() == {"q0": ("correct", 100), "q1": ("correct", 100), "q2": ("wrong", 0)}
    (usage,) = result.summary["usage"]
    assert (result.cost, usage["wasted_calls"]) == (pytest.approx(8 * REPLY), 2)
    transcript = next(row["transcript"] for row in result.rows() if row["id"] == "q1")
    said = [step["content"] for step in transcript[1:]]
    assert said == ["", '{"balance":120}', "", "done", "Answer: 120"]
    assert "66.7" in reported()


def test_a_batch_in_flight_is_collected_and_not_bought_again(enter, provider):  # noqa: F811
    enter("batch")
    (out,) = summary("view", "run")["batches"]
    assert (out["id"], out["state"], out["requests"], out["finished"]) == ("batch_2", "running", 9, 0)
    restore_batch(provider)
    result = fire_tui.resume("run", url=provider.address("openai"))
    assert (result.complete, result.score(), result.cost) == (True, 75, pytest.approx((3 + 9 / 2) * REPLY))
    assert (provider.live, provider.created, provider.leftovers) == ([], [], [])
    assert sorted(provider.billed.values()) == [1] * 9
    assert "75.0" in reported()


def test_reviews_hold_and_reach_the_reply_that_comes_later(enter, serve):
    enter("reviewed")
    entries = [(each["id"], each["action"], each["reviewer"]) for each in summary("review", "run")["entries"]]
    assert entries == [
        *(("q0", "gold", "first"), ("q1", "exclude", "first"), ("q2", "overrule", "second")),
        *(("q3", "exclude", "second"), ("q3", "note", "second"), ("q4", "gold", "first")),
        *(("q6", "overrule", "second"), ("q3", "undo", "second")),
    ]
    server = serve()
    (score,) = fire_tui.resume("run", url=server.url, judge_url=server.url).scores
    assert [(call.model, call.number) for call in server.calls] == [("m", 4)]
    assert (score.score, score.before_review, score.n) == pytest.approx((500 / 6, 425 / 7, 6))
    assert outcomes() == {
        **dict.fromkeys(("q0", "q3", "q4", "q5"), ("correct", 100)),
        "q2": ("wrong", 0),
        "q6": ("graded", 100),
    }
    report = reported()
    assert ("83.3" in report, "60.7" in report, "The key is wrong" in report) == (True, True, True)
    invoke("review", "run", "--undo", "2")
    assert fire_tui.open_run("run").score() == pytest.approx(600 / 7)


def test_replies_that_wait_to_be_reused_are_taken(enter, serve):
    enter("reusing")
    assert not Path("earlier").exists()
    server = serve()
    result = fire_tui.resume("run", url=server.url)
    assert sorted(call.number for call in server.calls) == [4, 5]
    assert (result.score(), result.cost) == pytest.approx((400 / 6, 2 * REPLY))
    assert (result.summary["reused"], result.summary["reused_cost"]) == (4, pytest.approx(4 * REPLY))
    assert "66.7" in reported()
