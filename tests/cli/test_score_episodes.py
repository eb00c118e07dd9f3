"""An export of conversations and of episodes with tools is scored as the run was."""

import json
from pathlib import Path

import pytest

import fire_tui
from fire_tui.core.errors import InputError
from tests.formats.released import invoke, printed
from tests.items import choice_item, write_items
from tests.server import Say, by_number, error
from tests.solvers.agents import BALANCE, TRANSFER, tool_item

TALK = [
    {"question": "Question 1. What is 5% of 2,000?", "answer": "100"},
    "Thank you.",
    {"question": "And which is liquid?", "options": ["land", "cash"], "answer": "B"},
]
ITEMS = [
    choice_item(0),
    {"id": "q1", "system": "Be brief.", "turns": TALK},
    tool_item(2, tools=[BALANCE], must_call=[{"name": "balance", "arguments": {"account": "A-1"}}]),
    tool_item(3, tools=[BALANCE, TRANSFER], must_not_call=["transfer"]),
    tool_item(4, tools=[BALANCE]),  # never ends
    tool_item(5, tools=[BALANCE]),  # fails midway
    tool_item(6, tools=[BALANCE]),  # takes more replies than an episode usually may
    {"id": "q7", "turns": ["Question 7. Hello.", {"question": "Advise me.", "rubric": "5 is sound."}]},
]
OUTCOMES = ["wrong", "correct", "correct", "wrong", "truncated", "failed", "correct", "graded"]
SAME = ("outcome", "score", "reason", "transcript", "tool_call_count", "input_tokens", "cost", "breaches")


def answer(call):
    replies = sum(message["role"] == "assistant" for message in call.body["messages"])
    if call.model == "judge" or call.number in (0, 7):
        return by_number(call)
    if call.number == 1:
        return ["Answer: 100", "=Not at all.", "Answer: B"][replies]
    if call.number == 5 and replies:
        return error(400, "no")
    if replies >= {4: 99, 6: 42}.get(call.number, 1):
        return "Answer: 120"
    return Say(calls=[("transfer", {"amount": 5}) if call.number == 3 else ("balance", {"account": "A-1"})])


def figures(run):
    rows = map(json.loads, printed("export", run).splitlines())
    return {row["id"]: {name: row[name] for name in SAME} for row in rows}


def export(form="jsonl"):
    Path(f"rows.{form}").write_text(printed("export", "out", "--format", form), encoding="utf-8")
    return f"rows.{form}"


@pytest.mark.slow
@pytest.mark.parametrize("form", ["jsonl", "csv"])
@pytest.mark.parametrize("tools", [(), ("calculator",)])
def test_every_outcome_comes_back_and_no_model_is_asked(serve, form, tools):
    server = serve(answer)
    Path("fire.toml").write_text('[models."vllm/m"]\nprice = { input = 1, output = 2 }\n')
    options = {"url": server.url, "judge": "vllm/judge", "out": "out", "max_turns": 45, "tools": list(tools)}
    fire_tui.evaluate(write_items(ITEMS), "vllm/m", **options)
    before, asked = figures("out"), len(server.calls_to("m"))
    assert [before[f"q{number}"]["outcome"] for number in range(8)] == OUTCOMES
    invoke("score", export(form), "--judge", "vllm/judge", "--judge-url", server.url, "--out", "new")
    after = figures("new")
    for row in before.values():
        row["cost"] = pytest.approx(row["cost"])
    assert after == before
    assert len(server.calls_to("m")) == asked
    first, second = server.calls_to("judge")
    assert first.prompt == second.prompt


@pytest.mark.slow
def test_casework_is_played_again_from_its_export(serve):
    def look_and_stop(call):
        tools = [] if call.results else call.body.get("tools", [])
        return Say(calls=[(tools[0]["function"]["name"], {})]) if tools else "Done."

    fire_tui.evaluate("casework", "vllm/m", url=serve(look_and_stop).url, limit=4, out="out")
    invoke("score", export(), "--out", "new")
    assert figures("new") == figures("out")
    assert sum(row["tool_call_count"] or 0 for row in figures("new").values()) == 4


def test_a_gold_that_is_corrected_in_the_export_counts_and_a_damaged_row_is_named(serve):
    fire_tui.evaluate(write_items(ITEMS[2:3]), "vllm/m", url=serve(answer).url, out="out")
    row = json.loads(Path(export()).read_text(encoding="utf-8"))
    invoke("score", write_items([row | {"answer": "130"}], "rows.jsonl"), "--out", "new")
    assert figures("new")["q2"]["outcome"] == "wrong"
    with pytest.raises(InputError, match="row 1: `transcript` is not as `export` writes it"):
        invoke("score", write_items([row | {"transcript": [{"role": "tool"}]}], "rows.jsonl"))
