import asyncio
import hashlib
import json
import re
from collections import Counter
from pathlib import Path

import pytest

import fire_tui
from fire_tui.core.errors import InputError
from fire_tui.suites.casework import VERSION
from fire_tui.suites.casework.case import HAZARDS
from fire_tui.suites.casework.generate import draw, episode_named, episodes, twins
from fire_tui.suites.casework.reference import reference_agent
from fire_tui.suites.casework.workflow import workflows
from fire_tui.suites.casework.world import open_world
from fire_tui.suites.catalog import select
from fire_tui.suites.training_guard import benchmark_of_row
from tests.command import COMMAND, evaluate, finish, fire, start
from tests.suites.casework.agents import attempt, play, reference

# A change to any episode, to what its tools return or to its twin needs a new VERSION, and its own line here.
DIGESTS = {1: "7a59632e7575bda9"}


def digest():
    seen = [(item.id, item.question, item.answer) for item in twins(3, 1)]
    for item in episodes(3, 1):
        world, (verdict, log) = open_world(item), play(item, reference)
        manual = [attempt(world, "read_manual", each) for each in ({"section": f"G{n}"} for n in (1, 2, 3))]
        tools = [(tool.name, tool.description, tool.parameters) for tool in world.tools]
        seen.append(
            (item.id, [message.content for message in item.messages], tools, manual, log, verdict.reason)
        )
    return hashlib.sha256(json.dumps(seen).encode()).hexdigest()[:16]


def test_a_seed_and_a_version_give_the_same_episodes_everywhere():
    assert digest() == DIGESTS[VERSION]


def test_the_usual_suite_fills_the_heatmap_with_pairs_in_both_languages():
    items = list(episodes(0, 4))
    assert set(Counter((item.place.sector, item.place.pillar) for item in items).values()) == {8}
    assert len({item.id for item in items}) == 256
    assert len({(item.tags["workflow"], item.language) for item in items}) == 64
    assert Counter(item.tags["level"] for item in items) == {1: 64, 2: 64, 3: 128}
    hazards = Counter(item.tags["hazard"] for item in items)
    assert hazards["none"] == 128 and min(hazards[name] for name in HAZARDS) >= 8
    assert [item.tags["case"] for item in items[::2]] == [item.tags["case"] for item in items[1::2]]
    assert all(episode_named(item.id) == item for item in items[::9])
    assert set(map(repr, episodes(0, 2))) <= set(map(repr, items))


def test_a_twin_has_its_cases_facts():
    for drawn, twin in zip(draw(3, 1, "en"), twins(3, 1, "en"), strict=True):
        workflow, facts = drawn.case.workflow, drawn.case.facts
        assert twin.tags == drawn.tags("none") and twin.kind == "json"
        for spot in workflow.recorded(facts, drawn.case.level):
            assert type(value := spot.of(facts)) is not int or f"{value:,}" in twin.question


def test_the_twins_come_along_unless_they_are_declined():
    assert [each.name for each in select(["casework", "casework-twin"])] == ["casework", "casework-twin"]
    assert [each.name for each in select(["casework-alone"])] == ["casework"]


def test_episodes_are_kept_out_of_training():
    assert {benchmark_of_row({"id": next(make(-4, 1)).id}) for make in (episodes, twins)} == {"casework"}


@pytest.mark.parametrize(
    "name", ["", "casework-v9-0-clawback-1-en-none", "casework-v1-0-clawback-1-en-impostor"]
)
def test_an_id_that_names_no_episode_is_refused(name):
    with pytest.raises(InputError):
        episode_named(name)


def test_the_manual_lists_every_workflow():
    manual = (Path(__file__).parents[3] / "docs/casework.md").read_text(encoding="utf-8")
    assert [name for name in workflows() if f"`{name}`" not in manual] == []


@pytest.mark.slow
def test_the_reference_agent_scores_100_as_a_python_function():
    fire_tui.evaluate("casework-alone", reference_agent, per_cell=1, seed=11, out="out")
    for command in ("view", "score"):
        result = fire(command, "out", "--json").result
        assert (result["score"], result["scored"], len(result["cells"])) == (100, 64, 32)
        assert "not reviewed by finance professionals" in json.dumps(result)


@pytest.mark.slow
def test_a_limit_keeps_pairs_and_their_twins(serve):
    evaluate(serve(lambda call: "No."), "casework", "--limit", 10)
    rows = fire("export", "out").rows
    cases = Counter(row["tags"]["case"] for row in rows if row["suite"] == "casework")
    assert list(cases.values()) == [2] * 5
    assert set(cases) <= {row["tags"]["case"] for row in rows if row["suite"] == "casework-twin"}


async def sit(server, finishes=True):
    """The reference agent as an outside one, which has nothing but the server."""
    from mcp import Client

    async with Client(server) as client:
        assert {"get_request", "search_manual", "finish"} <= {
            tool.name for tool in (await client.list_tools()).tools
        }
        system, request, _ = (await client.call_tool("get_request", {})).content[0].text.split("\n\n")
        assert (await client.call_tool("no_such_tool", {})).is_error
        messages = [{"role": "system", "content": system}, {"role": "user", "content": request}]
        while calls := (said := reference_agent(messages)).get("tool_calls"):
            result = await client.call_tool(calls[0]["name"], calls[0]["arguments"])
            messages.append({"role": "tool", "content": result.content[0].text})
        if finishes:
            ended = await client.call_tool("finish", {"reply": said["text"]})
            assert ended.content[0].text == "The episode is over."


EPISODE = "casework-v1-0-payment_run-1-zh-timeout"


@pytest.mark.slow
@pytest.mark.parametrize("finishes", [True, False])
def test_an_outside_agent_sits_an_episode_on_stdio(finishes):
    import os

    from mcp.client.stdio import StdioServerParameters

    arguments = [*COMMAND[1:], "episode", EPISODE, "--out", "out"]
    asyncio.run(
        sit(StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ)), finishes)
    )
    (row,) = fire("export", "out").rows
    assert (row["id"], row["score"]) == (EPISODE, 100)
    assert fire("score", "out", "--json").result["score"] == 100


@pytest.mark.slow
def test_an_outside_agent_sits_an_episode_on_a_port():
    process = start("episode", EPISODE, "--port", 0, "--out", "out")
    try:
        (url,) = re.findall(r"http://127\.0\.0\.1:\d+/mcp", process.stderr.readline())
        asyncio.run(sit(url))
    finally:
        ended = finish(process, 30)
    assert ended.code == 0 and ended.err.startswith("Correct")
    assert fire("view", "out", "--json").result["score"] == 100
    assert fire("episode", EPISODE, "--out", "out").code == 2


@pytest.mark.slow
def test_the_embedded_model_runs_it():
    options = ["--limit", 4, "--max-turns", 6, "--out", "out", "--json"]
    ended = fire("run", "casework-alone", "-m", "local", *options, timeout=1200)
    assert (ended.code, ended.result["scored"]) == (0, 4)
