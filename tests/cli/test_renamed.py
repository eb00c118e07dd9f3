"""Runs of the same questions pair, though the file was renamed between them."""

from pathlib import Path

import pytest

from fire_tui.core.fingerprints import renamed_suites
from fire_tui.core.plan import SuiteSpec
from tests.command import evaluate, fire
from tests.items import choices
from tests.scored import right, scored_run


def own_run(folder, suites, **more):
    return scored_run(folder, suites, own=True, **more)


def tagged(number):
    return {"tags": {"desk": "fx" if number % 2 else "loans"}}


@pytest.mark.parametrize(
    ("runs", "renamed"),
    [
        ([{"a": "123"}, {"b": "1245"}], {"a": "b"}),
        ([{"a": "1234"}, {"b": "1256"}], {}),
        ([{"a": "123"}, {"b": "234"}, {"c": "345"}], {"a": "c", "b": "c"}),
        ([{"a": "12"}, {"a": "12", "b": "12"}, {"b": "12"}], {}),
        ([{"a": "123", "b": "1234"}, {"c": "1234"}], {"b": "c"}),
        ([{"a": "12", "b": "34"}, {"c": "34", "d": "12"}], {"a": "d", "b": "c"}),
        ([{"a": ""}, {"b": ""}], {}),
    ],
)
def test_the_rule(runs, renamed):
    specs = [[SuiteSpec(name, argument=name) for name in run] for run in runs]
    assert renamed_suites(specs, lambda at, name: runs[at][name]) == renamed


def test_every_command_pairs_them(command):
    own_run("a", {"bank": {"m": right(38, 40)}}, fields=tagged)
    own_run("b", {"bank_v2": {"m": right(17, 42)}}, fields=tagged)
    for line in ("compare a b", "compare a b --by desk", "trend a b", "trend a b --by desk --fail-under 9"):
        ended = command(f"{line} --fail-on-regression")
        assert (ended.code, "Gate not passed" in ended.err) == (5, False), line
    assert "A has the suite bank_v2 under the name bank." in command("compare a b").out
    back = command("compare b a --fail-on-regression")
    assert (back.code, "only 40 of A's 42 items in bank." in back.err) == (3, True)
    ranked = command("rank a b --by desk --json").json
    assert [(row["score"], row["ranks"]) for row in ranked["ranking"]] == [(95, [1, 1]), (42.5, [2, 2])]
    assert "bank counts as bank_v2, since they share most of their items." in ranked["notes"]
    assert command("report a b --by desk --out report.md").code == 0
    assert "significantly worse" in Path("report.md").read_text("utf-8")


def test_other_questions_stay_apart_and_the_remedy_is_named(command):
    own_run("a", {"bank": {"x": right(38, 40), "y": right(5, 40)}})
    own_run("b", {"fund": {"x": right(17, 40), "z": right(17, 40)}}, first=30)
    for line in ("compare a:x b:x --fail-on-regression", "rank a b", "trend a b"):
        assert "lasting name" in " ".join(command(line).out.split()), line
    assert command("rank a b --json").json["findings"][0] == "x leads those that are ranked, at 95.0."


@pytest.mark.slow
def test_a_baseline_a_sample_and_reuse_follow_a_renamed_file(serve):
    server = serve(lambda _: "A")
    assert evaluate(server, choices(60), "--limit", 40).code == 0
    Path("out").rename("old")
    options = "--limit", 40, "--reuse", "old", "--baseline", "old", "--margin", 40
    ended = evaluate(server, choices(60, "v2.jsonl"), *options)
    assert (ended.code, "Gate passed" in ended.err, len(server.calls)) == (0, True, 40), ended.err
    assert fire("compare", "old", "out", "--json").json["suites"][0]["overall"]["difference"] == 0
