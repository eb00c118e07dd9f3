import tarfile
from pathlib import Path

import pytest

import fire_tui
from fire_tui.core.plan import Price
from tests.command import evaluate, fire
from tests.formats.released import STORED
from tests.items import choices
from tests.scored import PENDING, right, scored_run

THREE = {"small": right(40, 100), "big": right(90, 100), "cheap": right(89, 100, skip=3)}


def column(ended, key):
    return [row[key] for row in ended.json["ranking"]]


def test_the_cheap_model_is_named_with_how_much_worse_it_could_be(command):
    scored_run("r", {"s": THREE}, {"big": 0.006, "cheap": 0.001}, {"big": 2, "cheap": 3})
    ended = command("rank r --json")
    assert column(ended, "model") == ["big", "cheap", "small"]
    assert column(ended, "ranks") == [[1, 2], [1, 2], [3, 3]]
    assert (column(ended, "cost"), column(ended, "seconds")) == ([0.6, 0.1, None], [2, 3, None])
    assert 5 < (most := column(ended, "most_behind")[1]) < 8
    assert ended.json["findings"] == [
        "big leads, at 90.0, but is not surely ahead of cheap.",
        "cheap is 1.0 points behind big, at 17% of its cost. "
        f"It could be up to {most + 0.05:.1f} points worse than the best.",
        "The cost of small is unknown.",
    ]
    run = command("view r --json").json
    assert run["ranking"] == ended.json["ranking"]
    own = {each["model"]: each["interval"] for each in run["results"]}
    assert all(row["interval"] == pytest.approx(own[row["model"]], abs=1e-5) for row in run["ranking"])
    text = command("view r").out.splitlines()
    assert (text[0], text[2].split()[:3], len(text) < 24) == (
        "Ranking on s, 100 items",
        ["1", "big", "90.0"],
        True,
    )
    assert (
        str(fire_tui.rank(fire_tui.open_run("r"))).splitlines()[:5] == command("rank r").out.splitlines()[:5]
    )


def test_weak_spots_are_named_over_the_items_that_the_runs_share(command):
    def fields(number):
        return {"tags": {"product": "fx" if number < 40 else "cards"}}

    for name, scores in {"sound": right(200, 200), "shaky": right(160, 200, skip=40)}.items():
        scored_run(name, {"desk": {name: scores}}, fields=fields)
    (spot,) = command("rank sound shaky --json").json["weak_spots"]
    assert (spot["tags"], spot["cause"], spot["models"]) == ({"product": "fx"}, "own", ["shaky"])
    assert "product = fx is shaky's own weakness: 0.0 against 100.0" in command("rank sound shaky").out


def test_weights_decide_the_overall_order(command):
    suites = {
        "wide": {"a": right(70, 100), "b": right(50, 100)},
        "own": {"a": right(4, 10), "b": right(10, 10)},
    }
    scored_run("r", suites)
    assert column(command("rank r --json"), "score") == [75, 55]
    assert column(command("rank r --json --weight wide=9"), "score") == [67, 55]
    assert column(command("rank r --json --weight items"), "score") == pytest.approx([7400 / 110, 6000 / 110])
    assert [row.model for row in fire_tui.rank("r", weights={"own": 0}).overall.rows] == ["a", "b"]
    for bad in ("wid=2", "wide=-1", "wide=nan", "wide", "wide=0 --weight own=0", "wide=1 --weight wide=2"):
        assert command(f"rank r --weight {bad}").code == 2


def test_runs_are_ranked_on_the_items_that_they_share(command):
    # The old run's extra items are all right, and would put it first. q30 has another gold in it.
    scored_run(
        "old", {"s": {"m": right(35, 40)}}, fields=lambda n: {"answer": "B"} if n == 30 else {}, seed=1
    )
    scored_run("new", {"s": {"m": right(17, 20)}, "t": {"m": right(1, 2)}}, first=20, seed=2)
    ended = command("rank old new old:m --json")
    assert column(ended, "label") == ["m (new)", "m (old)"]
    assert column(ended, "score") == pytest.approx([1600 / 19, 1400 / 19])
    notes = " ".join(ended.json["notes"])
    assert "leaves out t, which not every model has" in notes
    assert "19 items that the runs share" in notes
    assert "another question or gold: 21." in notes  # q0 to q19, and q30 once


def test_one_name_on_other_suites_is_one_model_and_one_with_nothing_shared_is_not_ranked(command):
    scored_run("s", {"s": {"a": right(9, 10), "b": right(5, 10)}})
    scored_run("t", {"t": {"a": right(7, 10), "b": right(5, 10)}})
    scored_run("other", {"s": {"c": right(10, 10)}}, first=100)
    ended = command("rank s t other --json")
    assert (column(ended, "label"), column(ended, "score")) == (["a", "b", "c"], [80, 50, None])
    assert column(ended, "runs")[0] == ["s", "t"]
    assert command("rank s:a other").code == 3


def test_an_incomplete_model_is_provisional_and_repeats_are_averaged(command):
    scores = {"a": [(100, 0)] * 4, "b": [(100, 100), (100, None), (25, PENDING), (PENDING, PENDING)]}
    scored_run("r", {"s": scores}, repeats=2, prices={"a": Price(10, 100)})
    ended = command("rank r --json")
    assert (column(ended, "score"), column(ended, "provisional")) == ([None, 50], [75, 50])
    assert column(ended, "cost") == [None, pytest.approx(8 * 0.002)]
    assert ended.json["findings"][0].startswith("Provisional")


@pytest.mark.slow
def test_runs_of_the_first_format_are_ranked(command):
    with tarfile.open(STORED / "format-1.tar.xz") as archive:
        archive.extractall("old", filter="data")
    ranked = 0
    for folder in (each.parent for each in Path("old").rglob("run.db")):
        if command(f"view {folder} --fail-under 0").code != 2:  # else it is a step of the workshop
            run = command(f"view {folder} --json").json
            suites = command(f"rank {folder} --json").json["suites"]
            found = {
                (row["model"], each["suite"]): row["score"] for each in suites for row in each["ranking"]
            }
            assert found == {(each["model"], each["suite"]): each["score"] for each in run["results"]}
            ranked += 1
    assert ranked > 10


def test_a_trend_is_in_time_order_and_paired(command):
    scored_run("z", {"s": {"m": right(80, 100)}})
    scored_run("y", {"s": {"m": right(81, 100) + [0] * 50}})  # harder items are added
    scored_run("x", {"s": {"m": right(60, 100) + [0] * 50}})
    (series,) = command("trend x y z --json").json["trend"]
    points = series["points"]
    assert [(each["run"], each["score"], each["shared_score"]) for each in points] == [
        ("z", 80, 80),
        ("y", 54, 81),
        ("x", 40, 60),
    ]
    changes = [each["change"] for each in points[1:]] + [series["since_first"]]
    assert [(each["difference"], each["pairs"], each["significant"]) for each in changes] == [
        (1, 100, False),
        (-14, 150, True),
        (-20, 100, True),
    ]
    text = command("trend x y z").out
    assert "m on s fell by 14.0 points in x" in text
    assert "▼" in text
    assert [command(f"trend {runs} --fail-on-regression").code for runs in ("x y z", "y z", "z")] == [5, 0, 3]
    assert [command(f"trend y z --fail-under {least}").code for least in (54, 55)] == [0, 5]


def test_checkpoints_with_other_names_make_one_trend(command):
    scored_run("a", {"s": {"step-1": right(5, 20)}})
    scored_run("b", {"s": {"step-2": right(18, 20)}})
    assert "step-1 to step-2 on s rose by 65.0 points in b" in command("trend a b").out


@pytest.mark.slow
def test_a_ranking_says_that_only_a_part_of_the_suite_was_asked(serve):
    note = "items: A sample of 4 of its 10 items (--limit)."
    evaluate(serve(), choices(10), "-m", "vllm/m2", "--limit", 4)
    assert fire("view", "out").out.count(note) == 1
    assert note in fire("rank", "out", "--json").json["notes"]
    assert note in fire("rank", "out", "--by", "sector").out
    evaluate(serve(), choices(10), "-m", "vllm/m2", "--limit", 10, "--out", "whole")
    assert "sample" not in fire("rank", "whole").out


def test_a_trend_says_why_its_gate_has_another_interval(command):
    for name, count in (("a", 80), ("b", 80), ("c", 50)):
        scored_run(name, {"s": {"m": right(count, 100)}})
    assert "only the latest change" in command("trend a b c --fail-on-regression").out
    assert "only the latest change" not in command("trend b c --fail-on-regression").out


def test_corrected_golds_hide_no_fall_from_a_trends_gate(command):
    # Ten golds were wrong, and so were its right answers to them. It has since got ten others wrong.
    scored_run("a", {"s": {"m": right(90, 100, skip=10)}}, fields=lambda n: {"answer": "B"} if n < 10 else {})
    scored_run("b", {"s": {"m": right(90, 100)}})
    ended = command("trend a b --fail-on-regression")
    assert (ended.code, "-11.1 points" in ended.err, "90 pairs" in ended.err) == (5, True, True)
