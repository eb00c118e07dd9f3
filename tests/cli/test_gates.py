import runpy
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.command import evaluate
from tests.items import choices
from tests.scored import right, scored_run


def cases(path="gate.xml"):
    """Each case's model, name and result. The counts must agree with them."""
    root = ElementTree.parse(path).getroot()
    found = [(case.get("classname"), case.get("name"), case[0].tag) for case in root.iter("testcase")]
    tags = [each[2] for each in found]
    counts = [int(root.get(name)) for name in ("tests", "failures", "errors")]
    assert counts == [len(found), tags.count("failure"), tags.count("error")]
    return found


def test_each_model_is_a_case_whatever_its_name(command):
    odd = 'a<b>&"\x1b[0m\uffff]]>|@x'
    scored_run("r", {"s": {odd: right(9, 10), "low": right(5, 10), "open": [100] * 9 + [None]}})
    assert command("view r --fail-under 80 --junit out/gate.xml --markdown gate.md").code == 5
    assert [each[2] for each in cases("out/gate.xml")] == ["system-out", "failure", "error"]
    title, _, counts, _, _, _, *rows = Path("gate.md").read_text(encoding="utf-8").splitlines()
    assert (title, counts) == ("## Gate not met", "1 passed, 1 failed, 1 undecided.")
    assert "low on s scored 50.0, under 80." in rows[0]
    assert {row.replace("\\|", "").count("|") for row in rows} == {6}
    assert [command(f"rank {runs} --fail-under 50").code for runs in ("r", "r:low")] == [3, 0]


def test_a_margin_passes_only_on_proof(command):
    scored_run("a", {"s": {"m": right(240, 300)}})
    scored_run("same", {"s": {"m": right(240, 300, skip=10)}})
    scored_run("slightly", {"s": {"m": right(232, 300)}})
    scored_run("worse", {"s": {"m": right(200, 300)}})
    asked = [("same", 5), ("same", 1), ("slightly", 8), ("slightly", 1), ("worse", 5)]
    assert [command(f"compare a {run} --margin {margin}").code for run, margin in asked] == [0, 3, 0, 5, 5]
    assert command("compare a same --margin 1 --junit gate.xml").code == 3
    assert cases() == [("m", "regression: s", "error")]


def test_several_models_are_each_held_to_their_namesake(command):
    scored_run("a", {"s": {"x": right(30, 40), "y": right(30, 40), "gone": right(1, 40)}})
    scored_run("b", {"s": {"y": right(10, 40), "x": right(31, 40)}})
    ended = command("compare a b --fail-on-regression --junit gate.xml --json")
    assert (ended.code, len(ended.json["comparisons"])) == (5, 2)
    assert {each[::2] for each in cases()} == {("gone", "error"), ("y", "failure"), ("x", "system-out")}
    assert command("compare a:gone b --fail-on-regression").code == 0


def test_a_good_average_does_not_hide_a_bad_category(command):
    def product(number):
        return {"tags": {"product": "fx" if number < 20 else "loan"}}

    scored_run("a", {"s": {"m": right(88, 100)}}, fields=product)
    scored_run("b", {"s": {"m": right(88, 100, skip=12)}}, fields=product)
    for line in (
        "view b --fail-under 70",
        "compare a b --fail-on-regression",
        "trend a b --fail-on-regression",
    ):
        assert command(line).code == 0
        assert command(f"{line} --by product --junit gate.xml").code == 5
        failed = [name.partition(": ")[2] for _, name, result in cases() if result != "system-out"]
        assert (len(cases()), failed) == (3, ["s (product = fx)"])
    assert command("compare a b --fail-on-regression --by prodct").code == 2


def test_a_file_never_keeps_an_earlier_pass(command):
    scored_run("r", {"s": {"m": right(9, 10)}})
    assert command("view r --fail-under 80 --junit gate.xml").code == 0
    assert command("view missing --fail-under 80 --junit gate.xml").code == 2
    assert [each[2] for each in cases()] == ["error"]
    assert "needs --fail-under" in command("view r --junit gate.xml").err
    assert command("view r --fail-under 80 --junit r/run.db").code == 2
    assert command("view r --fail-under 80").code == 0


@pytest.mark.slow
def test_a_run_writes_its_gate_and_checks_the_file_before_it_pays(serve):
    server, items = serve(), choices(8)
    Path("file").touch()
    assert evaluate(server, items, "--fail-under", 1, "--junit", "file/gate.xml").code == 2
    assert not server.calls
    assert evaluate(server, items, "--fail-under", 0, "--junit", "gate.xml").code == 0
    assert cases() == [("vllm/m", "fail-under: items", "system-out")]


@pytest.mark.slow
def test_the_example_logs_to_mlflow(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path.cwd()}/mlflow.db")
    mlflow = pytest.importorskip("mlflow")
    pytest.importorskip("alembic")
    scored_run("r", {"信贷 (2027)": {"a": right(9, 10), "b": right(5, 10)}}, {"a": 0.5})
    monkeypatch.setattr("sys.argv", ["log_to_mlflow.py", "r", "--step", "7"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/log_to_mlflow.py"), run_name="__main__")
    runs = mlflow.search_runs(experiment_names=["fire-tui"], output_format="list")
    logged = {run.data.params["model"]: run.data.metrics for run in runs}
    assert (logged["a"]["score"], logged["a"]["cost"], logged["b"]["信贷_2027_/score"]) == (90, 5, 50)
    assert "cost" not in logged["b"]
    assert mlflow.artifacts.load_dict(f"{runs[0].info.artifact_uri}/result.json")["status"] == "complete"


def test_a_score_may_be_a_percentage_and_a_fraction_never_passes_wrongly(command):
    scored_run("r", {"s": {"m": right(17, 40)}})
    bars = {"90%": 5, "40%": 0, "0.9": 3, ".9": 3, "1.0": 3, "0.4": 0, "0.9%": 0, "1": 0, "0": 0, "101%": 2}
    assert {bar: command(f"view r --fail-under {bar}").code for bar in bars} == bars
    assert "unclear: write 90, or 0.9% if you mean that" in command("view r --fail-under 0.9").err
    assert command("view r --fail-under 0.4").err == "Gate passed: m on s scored 42.5, at least 40.\n"
    assert "Gate passed: s: B is surely less than 30 behind" in command("compare r r --margin 30%").err


def test_the_commands_offered_for_three_models_work(command):
    scored_run("r", {"s": {name: right(5, 10) for name in "xyz"}})
    offered = [line.partition(": fire-tui ")[2] for line in command("compare r").err.splitlines()[1:]]
    assert offered == ["compare r:x r:y", "rank r"]
    assert [command(line).code for line in offered] == [0, 0]
