"""Reviews count in every score, follow a run into others, and buy nothing."""

import asyncio
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import fire_tui
from fire_tui.core.errors import InputError, StoreError
from fire_tui.runner.errata import errata_rows
from fire_tui.runner.review import open_for_review, save
from fire_tui.runner.review_file import read_review_file
from tests.command import evaluate, finish, fire, run_arguments, start, wait_until
from tests.items import choice_item, choices, rubrics, write_items
from tests.server import Gate, Say, by_number

HEADER = "id,action,value,model,reviewer,reason"
# The mock is wrong on q0, q4, q8 and so on, where it says B.
FIXES = (
    "q0,gold,B,,Ann,the key is wrong",
    "q4,exclude,,,Ann,ambiguous",
    "q1,overrule,wrong,,Bo,a lucky guess",
)


def apply(*rows, run="out", header=HEADER):
    Path("review.csv").write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")
    with open_for_review(Path(run)) as store:
        return asyncio.run(save(store, read_review_file(store, Path("review.csv"), "me")))


def ask(server, suite, **options):
    return fire_tui.evaluate(suite, "vllm/m", url=server.url, **{"out": "out"} | options)


def scores(run="out"):
    (score,) = fire_tui.open_run(run).scores
    return pytest.approx((score.score, score.before_review, score.n))


def rows(run="out"):
    return {row["id"]: row for row in fire_tui.open_run(run).rows()}


def write_errata(run="out"):
    with open_for_review(Path(run)) as store:
        return write_items(errata_rows(store), "errata.jsonl")


def test_scores_follow_reviews_and_their_undoing(serve):
    server = serve()
    ask(server, choices(12))
    plain = rows()
    assert len(apply(*FIXES)) == 3
    assert scores() == (100 * 9 / 11, 75, 11)
    result = fire_tui.open_run("out")
    assert result.complete
    assert result.summary["results"][0]["review"] == {"golds": 1, "excluded": 1, "overruled": 1}
    assert [rows()["q0"][name] for name in ("answer", "score", "before_review")] == ["B", 100, 0]
    assert rows()["q1"]["reason"] == "Overruled by Bo. a lucky guess"
    assert "q4" not in rows()
    assert apply(*FIXES) == []
    undo = [f",undo,{number},,," for number in (1, 2, 3)]
    assert (len(apply(*undo)), apply(*undo)) == (3, [])
    assert scores() == (75, None, 12)
    assert rows() == plain
    assert len(server.calls) == 12


def test_a_bad_row_applies_nothing_and_each_is_named(serve):
    ask(serve(), choices(4))
    bad = ("q9,exclude,,,,", "q1,gold,E,,,", "q2,gould,A,,,", "q0,gold,C,,,", "q3,overrule,7,,,", "q3,,B,,,")
    with pytest.raises(InputError) as raised:
        apply(FIXES[0], *bad)
    lines = str(raised.value).splitlines()
    causes = (
        'no item "q9"',
        "from A to D",
        "Did you mean gold",
        "row 2 gives",
        "correct or wrong",
        "no `action`",
    )
    for number, (line, cause) in enumerate(zip(lines[1:], causes, strict=True), 3):
        assert f"row {number}:" in line
        assert cause in line
    assert scores() == (75, None, 4)


def test_a_sheet_as_excel_saves_it(serve):
    items = [{"id": "007", "question": "Question 1. Yield?", "answer": "2.5"}]
    ask(serve(lambda call: "Answer: -12.5"), write_items(items))
    apply(
        "", "Reviewer;Ann;;", "ID ;Action*;Value;Remarks", "7;Gold;-12,5;mine", ";;;", header="\ufeffMarch;;;"
    )
    assert scores() == (100, 0, 1)


@pytest.mark.slow
def test_an_id_with_a_control_character_can_be_named(serve):
    ask(serve(), write_items([choice_item(0) | {"id": "q\x070"}, choice_item(1) | {"id": "q\x071"}]))
    assert len(apply("q\x070,exclude,,,Ann,", "q\ufffd1,note,,,Ann,as a sheet has it")) == 2


@pytest.mark.slow
def test_reviews_go_along_into_other_runs(serve):
    server = serve()
    for shard in (1, 2):
        ask(server, choices(12), shard=f"{shard}/2", out=f"s{shard}")
        apply(*(row for row in FIXES if row[:2] in rows(f"s{shard}")), run=f"s{shard}")
    assert fire("merge", "s1", "s2", "--out", "out").code == 0
    reviewed = (100 * 9 / 11, 75, 11)
    assert scores() == reviewed
    for command in (["score", "out", "--out", "again"], ["resume", "out"], ["view", "again"]):
        result = fire(*command, "--json").result
        assert (result["score"], result["before_review"], result["n"]) == pytest.approx(reviewed)
    assert "75.0 before review (golds corrected: 1, items" in fire("view", "out").out
    assert "75.0 before review" in fire("runs").out
    assert fire("view", "out", "--fail-under", 80).code == 0
    apply(*(f",undo,{number},,," for number in (1, 2, 3)), run="again")
    assert scores("again") == (75, None, 12)
    assert len(server.calls) == 12


@pytest.mark.slow
def test_a_corrected_file_replaces_a_reviewed_gold(serve):
    ask(serve(), choices(4))
    apply(FIXES[0])
    write_items([choice_item(0) | {"answer": "C"}, *map(choice_item, (1, 2, 3))])
    assert fire("score", "out", "--items", "items.jsonl", "--out", "again", "--json").result["score"] == 75
    assert rows("again")["q0"]["answer"] == "C"


@pytest.mark.slow
def test_errata_hold_only_for_the_item_that_they_were_made_for(serve):
    server = serve()
    ask(server, choices(12))
    apply(*FIXES, "q8,gold,B,,Ann,so is this")
    write_errata()
    Path("fire.toml").write_text('[run]\nerrata = "errata.jsonl"\n')
    write_items(
        [
            choice_item(n) | {"question": "Question 8. Another?"} if n == 8 else choice_item(n)
            for n in range(12)
        ]
    )
    server.calls.clear()
    result = evaluate(server, "items.jsonl", "--out", "later", "--reuse", "out").result
    assert (result["score"], result["before_review"]) == pytest.approx((100 * 10 / 11, 100 * 9 / 11))
    assert [call.number for call in server.calls] == [8]
    assert "With the errata in errata.jsonl" in result["notes"][0]
    assert "left out: 1 (q8)" in result["notes"][1]
    assert evaluate(server, "items.jsonl", "--out", "plain", "--errata", "").result["score"] == 75
    assert fire("score", "plain", "--out", "scored", "--json").result["score"] == result["score"]
    assert fire("score", "plain", "--errata", "review.csv", "--out", "none").code == 2
    assert not Path("none").exists()


@pytest.mark.slow
def test_an_erratum_does_not_pass_to_another_passage(serve):
    server = serve()
    ask(server, write_items([choice_item(0) | {"context": "The 2024 filing."}]))
    apply(FIXES[0])
    errata = write_errata()
    assert ask(server, "items.jsonl", errata=errata, system="Be brief.", out="same").score() == 100
    write_items([choice_item(0) | {"context": "The 2025 filing."}])
    assert ask(server, "items.jsonl", errata=errata, out="other").score() == 0


@pytest.mark.slow
def test_a_run_at_work_follows_reviews(serve):
    gate = Gate(lets_through=2)
    server = serve(gate)
    process = start(*run_arguments(server, choices(40), "--concurrency", 4))
    wait_until(lambda: gate.waiting == 4 and len(server.delivered) == 2)
    apply(*(f"q{n},gold,B,,," for n in range(0, 40, 4)), *(f"q{n},exclude,,,," for n in range(1, 40, 4)))
    gate.open()
    result = finish(process).result
    assert (result["score"], result["n"]) == (100, 30)
    assert scores() == (100, result["before_review"], 30)
    apply(*(f",undo,{number},,," for number in range(1, 21)))
    assert fire("resume", "out", "--json").result["score"] == 75
    assert len(server.calls) == 40


@pytest.mark.slow
def test_verdicts_that_a_killed_run_gave_before_it_knew_are_put_right(serve):
    ask(serve(), choices(12))
    with closing(sqlite3.connect("out/run.db", isolation_level=None)) as db:
        db.execute("CREATE TEMP TABLE own AS SELECT * FROM verdicts")
        apply(*FIXES)
        db.executescript("DELETE FROM excluded_verdicts; REPLACE INTO verdicts SELECT * FROM own")
    assert fire_tui.open_run("out").scores[0].n == 11
    assert fire("resume", "out").code == 0
    assert scores() == (100 * 9 / 11, 75, 11)


@pytest.mark.slow
def test_a_judged_item_is_rescored_by_rule_or_waits_for_its_judge(serve):
    def answer(call):
        if call.model == "judge":
            return json.dumps({"equivalent": "<gold>Rates fell" in call.prompt})
        return "Answer: 12.5"

    server = serve(answer)
    items = [
        {"id": f"q{n}", "question": f"Question {n}.", "kind": "equivalence", "answer": "9"} for n in (0, 1)
    ]
    ask(server, write_items(items), judge="vllm/judge", judge_url=server.url)
    apply("q0,gold,12.5,,,", "q1,gold,Rates fell; so bonds rose.,,,")
    assert [rows()[name]["outcome"] for name in ("q0", "q1")] == ["correct", "unjudged"]
    assert "by rule" in rows()["q0"]["doubt"]
    assert len(server.calls) == 4
    assert fire("resume", "out", "--json").result["score"] == 100
    apply("q1,overrule,wrong,,,", "q1,note,,,,see the filing")
    apply(",undo,3,,,")
    assert scores() == (100, 0, 2)
    apply(",undo,1,,,", ",undo,2,,,")
    assert scores() == (0, None, 2)
    assert len(server.calls) == 5


@pytest.mark.slow
def test_one_turn_of_a_conversation_is_corrected(serve):
    turns = [{"question": "Question 1. Price?", "answer": "5"}, {"question": "And now?", "answer": "6"}]
    ask(serve(lambda call: "Answer: 5"), write_items([{"id": "c", "turns": turns}]))
    with pytest.raises(InputError, match="turn 1 or 2"):
        apply("c,gold,5,,,")
    apply("c,gold,5,2", header="id,action,value,turn")
    assert scores() == (100, 0, 1)


@pytest.mark.slow
def test_a_grade_is_overruled_and_a_rubric_has_no_gold(serve):
    server = serve()
    ask(server, rubrics(2), judge="vllm/judge", judge_url=server.url, repeats=2)
    with pytest.raises(InputError, match="no gold to correct"):
        apply("q0,gold,5,,,")
    assert len(apply("q0,overrule,4,,,")) == 2
    assert scores() == (50, 12.5, 2)


@pytest.mark.slow
def test_an_overrule_does_not_pass_to_a_later_reply(serve):
    server = serve(lambda call: Say("Hm", "length") if call.attempt == 1 else by_number(call))
    ask(server, write_items([choice_item(1)]), max_tokens=10)
    apply("q1,overrule,wrong,,,")
    with sqlite3.connect("out/run.db") as db:
        db.executescript("UPDATE calls SET state = 'superseded'; DELETE FROM verdicts")
    db.close()
    assert fire("resume", "out").code == 0
    assert scores() == (100, None, 1)


@pytest.mark.slow
def test_a_race_goes_on_past_excluded_items(serve):
    server = serve(lambda call: by_number(call) if call.model == "m" else "Answer: A")
    ask(server, choices(200), limit=100)
    apply(*(f"{name},exclude,,,," for name in list(rows())[:30]))
    more = ("-m", "vllm/m2", "--until-decided", "--errata", write_errata(), "--out", "race")
    ended = evaluate(server, "items.jsonl", *more)
    assert (ended.code, ended.json["decision"]["status"]) == (0, "best")
    assert fire("view", "race", "--json").json["decision"] == ended.json["decision"]


@pytest.mark.slow
def test_a_read_only_run_says_so(serve):
    ask(serve(), choices(4))
    Path("review.csv").write_text(f"{HEADER}\n{FIXES[0]}\n")
    with open_for_review(Path("out")) as store:
        store.db.connection.execute("PRAGMA query_only = ON")
        with pytest.raises(StoreError, match="Review a copy"):
            asyncio.run(save(store, read_review_file(store, Path("review.csv"), "me")))
    assert scores() == (75, None, 4)
