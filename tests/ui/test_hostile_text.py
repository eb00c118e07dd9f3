"""Other people's text, in every field that a screen shows, must stay text."""

import re

import pytest
from msgspec.structs import replace

from fire_tui.core.plan import ModelSpec, Plan, SuiteSpec
from fire_tui.core.types import (
    EpisodeFacts,
    ExpectedCall,
    FixedTool,
    Item,
    Message,
    Outcome,
    Place,
    Reply,
    Tool,
    ToolCall,
    Verdict,
)
from fire_tui.runner.review import Review, entries_of, open_for_review, save
from fire_tui.store.calls import Call, Saved
from fire_tui.store.create import create_run
from fire_tui.store.follow import StoredRun
from fire_tui.store.reader import RunReader
from fire_tui.ui.dashboard.app import Dashboard
from fire_tui.ui.dashboard.ranking import Wanted
from tests.ui.screen import sees

BAD = "[/b]\x1b[2J\x9b\0\u202e{0}[@click=app.quit]\r\n\t\x07"
OBEYED = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
MODELS = f"m{BAD}", f"n{BAD}"


async def write_run(folder):
    def item(number):
        tool = FixedTool(Tool(BAD, BAD, {"properties": {BAD: {}}}))
        tags = {f"tag{BAD}": f"{number % 2}{BAD}", f"other{BAD}": f"{number % 3}{BAD}"}
        fields = {"tools": (tool,), "must_call": (ExpectedCall(BAD, {BAD: BAD}),), "contains": (BAD,)}
        fields |= {"rubric": BAD, "tags": tags, "place": Place(exam=BAD), "messages": (Message("user", BAD),)}
        return Item(f"{number}{BAD}", "text", f"{BAD}\ud800", BAD, **fields)

    def history(_, name):
        calling = Reply(BAD, BAD, served_model=BAD, retries=(BAD,), tool_calls=(ToolCall(BAD, BAD),))
        last = replace(calling, tool_calls=(), sources=(BAD,), refusal=BAD)
        result = Reply('{"\\u001b[2J": "\\ud800\\u202e"}')
        facts = EpisodeFacts(2, 1, wrong_step=BAD, breaches=(BAD,))
        verdict = Verdict(Outcome.WRONG, 0, BAD, f"x{BAD}", doubt=BAD, episode=facts)
        if int(name.partition("[")[0]) % 2:
            verdict = Verdict(Outcome.CORRECT, 100, episode=facts)
        for model in MODELS:
            calls = Call("model", model, calling, origin=BAD), Call("tool", BAD, result)
            yield Saved(model, 0, (*calls, Call("model", model, last, 1), Call("judge", BAD, last)), verdict)

    specs = tuple(ModelSpec(name, "vllm", name, system=name) for name in MODELS)
    plan = Plan(specs, (SuiteSpec(BAD, source=BAD),), (ModelSpec(BAD, "vllm", BAD),), where=(BAD,))
    create_run(folder, plan, {BAD: map(item, range(60))}, history).close()
    with open_for_review(folder) as store:
        for key, action, value in ((0, "gold", f"y{BAD}"), (1, "note", ""), (2, "exclude", "")):
            await save(store, entries_of(store, Review(key, action, value, "[/b]ann", BAD)))


# Each key, and what shows once its screen has been read.
TOUR = [
    ("question_mark", "Help"),
    ("escape", "Could be"),
    ("enter", "Progress"),
    ("b", "By "),
    ("B", "×"),
    ("w", ""),
    ("question_mark", "Help"),
    ("escape", ""),
    ("d", "Overall"),
    ("i", "flipped"),
    ("F", ""),
    ("enter", "Gold answer"),
    *((key, "") for key in ("r", "o", "space", "space", "G", "escape", "escape")),
    ("E", "Reliability"),
    ("escape", ""),
    ("v", "waiting"),
    *((key, "") for key in ("g", "escape", "o", "escape", "h", "j", "u", "escape", "escape")),
    ("a", "Transcript"),
]


@pytest.mark.slow
@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_no_screen_obeys_what_a_run_holds(tmp_path, size):
    await write_run(folder := tmp_path / "[b]run\x1b")
    with RunReader(folder) as store:
        view, obeyed = StoredRun(store), {}
        async with Dashboard([view], ranked=Wanted.of([view])).run_test(size=size) as pilot:
            await sees(pilot, "Could be", "m[/b]")
            for key, words in TOUR:
                await pilot.press(key)
                await sees(pilot, words)
                with pilot.app._context():
                    strips = pilot.app.screen._compositor.render_strips()
                for strip in strips:
                    if OBEYED.search(strip.text) or any(
                        "app.quit" in str(each.style and each.style.meta) for each in strip
                    ):
                        obeyed[strip.text] = key
    assert obeyed == {}
