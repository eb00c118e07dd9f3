import json
import re
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from textual.app import App

from fire_tui.core.types import Item, Message, Outcome, Place, Reply, Usage, Verdict
from fire_tui.store.calls import Call, ReplyKey, Saved
from fire_tui.ui.dashboard.app import Dashboard
from fire_tui.ui.items.list_screen import ItemsScreen
from fire_tui.ui.items.sections import split
from fire_tui.ui.screen import KeyBar
from fire_tui.ui.text_view import Block, TextView, wrap
from tests.store.saved_runs import GUESSED, RIGHT, WRONG, answered, ids, item
from tests.ui.screen import sees, shown, type_ahead, until


async def open_list(pilot, run, against=None):
    screen = ItemsScreen(run, "m", "s", Place(), against)
    await pilot.app.push_screen(screen)
    await until(lambda: screen.rows.keys)
    await pilot.pause()
    return screen


async def test_filter_search_and_follow(make_run):
    run = make_run([item(f"q{n}", f"Case {n} 银行") for n in range(40)], {"q7": [answered(WRONG, "zebra")]})
    async with Dashboard([run]).run_test() as pilot:
        screen = await open_list(pilot, run)
        await sees(pilot, "all 40 wrong 1 pending 39")
        await pilot.press("slash", "Z", "enter")
        await until(lambda: screen.searched == "Z")
        assert ids(run, screen.rows.keys) == ["q7"]
        await pilot.press("escape")
        await until(lambda: not screen.searched)
        await pilot.press("F", "G")
        *earlier, key = screen.rows.keys
        for each in (earlier[0], key):
            run.store.add_verdict(ReplyKey(each, "m", 0), 0, RIGHT)
        run.store.flush()
        screen.follow()
        await sees(pilot, "correct 2 wrong 1 pending 37")
        assert screen.rows.key == key
        await sees(pilot, "▌✓ correct")
        await pilot.click(screen.filters, offset=(12, 0))
        assert screen.rows.keys == [earlier[0], key]


async def test_another_run_is_paired_by_id(make_run):
    ours = {"up": RIGHT, "down": WRONG, "same": RIGHT, "new": RIGHT, "lost": RIGHT}
    theirs = {"up": WRONG, "down": RIGHT, "same": RIGHT, "lost": Verdict(Outcome.FAILED, None)}
    run, other = (
        make_run(map(item, side), {name: [answered(each, f"{word} {name}")] for name, each in side.items()})
        for word, side in (("ours", ours), ("theirs", theirs))
    )
    async with Dashboard([run]).run_test(size=(120, 40)) as pilot:
        screen = await open_list(pilot, run, (other, "m"))
        assert ids(run, screen.rows.keys) == ["down", "up"]
        await pilot.press("f")
        assert ids(run, screen.rows.keys) == ["up"]
        await sees(pilot, "✓ correct ✗ wrong up")
        await pilot.press("enter")
        await sees(pilot, "theirs up")
        await sees(pilot, "ours up")


async def test_an_item_in_full(make_run):
    text = "<think>secret</think>[/b] \x1b[2J Answer: B"
    reply = Reply(text, usage=Usage(12, 34), seconds=1.5, retries=("HTTP 429",))
    verdict = Verdict(
        Outcome.GRADED, 75, "Mostly sound.", span=(len(text) - 1, len(text)), grades=(4,), by_rule=WRONG
    )
    first = Saved("m", 0, (Call("model", "m", reply), Call("judge", "j", Reply("I give it 4."))), verdict)
    rubric = json.dumps({"1分": "严重错误", "5分": "完美"})
    saved = {"a": [first, answered(RIGHT, "Second go", repeat=1), answered(WRONG, "Baseline's", "n")]}
    run = make_run([item("a", "Advise [/INST]", rubric=rubric)], saved, "mn", repeats=2)
    async with Dashboard([run]).run_test(size=(200, 50)) as pilot:
        await open_list(pilot, run)
        await pilot.press("enter")
        await sees(pilot, "Baseline's")
        page = shown(pilot.app)
        wanted = ["Advise [/INST]", "严重错误", "graded 75", "Mostly sound.", "4/5", "By rule ✗ wrong"]
        wanted += ["I give it 4.", "1. HTTP 429", "1.50 s latency · 12 tokens in, 34 out", "[/b] \ufffd[2J"]
        assert [each for each in wanted if each not in page] == []
        assert "secret" not in page
        pane = pilot.app.screen.query_one("#item-reply")
        assert [each.text for y in range(30) for each in pane.render_line(y) if each.style.reverse] == ["B"]
        await pilot.press("r", "c")
        await sees(pilot, "secret")
        assert pilot.app.clipboard == text
        await pilot.press("e", "C")
        await sees(pilot, "Second go")
        assert pilot.app.clipboard == "Advise [/INST]"


async def test_a_huge_reply_is_read_to_its_end(make_run):
    saved = {name: [answered(WRONG, "word 银行 " * 90_000 + f"end of {name}")] for name in "ab"}
    run = make_run(map(item, "ab"), saved)
    async with Dashboard([run]).run_test() as pilot:
        screen = await open_list(pilot, run)
        await pilot.press("enter", "n", "G")
        await sees(pilot, f"of {run.store.item(1).item.id}")
        await pilot.resize_terminal(1, 1)
        await pilot.press("escape")
        assert (pilot.app.screen, screen.rows.cursor) == (screen, 1)


def test_reasoning_inside_an_answer_is_lifted_out():
    text = "First <think>hmm</think> Answer: C"
    parts = split(Reply(text, reasoning="own field"), (len(text) - 1, len(text)))
    assert (parts.reasoning, parts.answer) == ("own field\n\n<think>hmm</think>", "First \n\n Answer: C")
    assert parts.answer[slice(*parts.span)] == "C"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("ab 银\né\u0301"), st.integers(2, 9))
def test_wrapping_fits_and_loses_nothing(text, width):
    lines = [text[start:end] for start, end in wrap(text, width)]
    assert all(cell_len(line) <= width and "\n" not in line for line in lines)
    assert "".join("".join(lines).split()) == "".join(text.split())


async def test_doubtful_items_are_filtered_marked_and_explained(make_run):
    saved = {
        "sure": [answered(RIGHT), answered(WRONG, 'It is "doubt": true.', repeat=1)],
        "guess": [answered(RIGHT, "First go"), answered(GUESSED, "Second go", repeat=1)],
        "theirs": [answered(GUESSED, model="n")],
    }
    run = make_run(map(item, saved), saved, "mn", repeats=2)
    async with Dashboard([run]).run_test() as pilot:
        screen = await open_list(pilot, run)
        await sees(pilot, "all 3 doubtful 1 correct 2", "✓✓ 100 ? guess", "✓✗ 50 sure", "·· theirs")
        await pilot.press("f")
        await until(lambda: ids(run, screen.rows.keys) == ["guess"])
        await pilot.press("enter")
        await sees(pilot, "? Doubtful: two [/b] declarations", "Second go", "2. ✓ correct ? A")
        await pilot.press("L")
        await sees(pilot, "存疑：two")


@pytest.mark.parametrize(
    ("kind", "fields", "wanted"),
    [
        ("text", {"answer": ["Smith, Jones", "[/b]"]}, ["Smith, Jones", "Also counts [/b]", "A text: case"]),
        ("date", {"answer": "2026-03-31"}, ["2026-03-31", "A date: any"]),
        ("number", {"answer": "0", "refuses": False}, ["│ 0", "Must not refuse"]),
        (
            "checks",
            {"contains": ("risk", "风险"), "not_contains": ("sure",), "matches": r"[0-9]\%", "refuses": True},
            ["Must contain risk", "Must contain 风险", "Must not contain sure", r"[0-9]\%", "Must refuse"],
        ),
    ],
)
async def test_the_gold_shows_with_its_checks_and_the_prompt_whole(make_run, kind, fields, wanted):
    said = {"system": "Be careful.", "assistant": "Hello.", "user": "The context. And so?"}
    messages = tuple(Message(*each) for each in said.items())
    run = make_run([Item("a", kind, "And so?", messages=messages, **fields)], {})
    async with Dashboard([run]).run_test(size=(80, 30)) as pilot:
        await open_list(pilot, run)
        await pilot.press("enter")
        await sees(pilot, "Gold answer", *wanted, "System prompt", *said.values())


async def test_a_difference_says_how_far_doubt_could_move_it(make_run):
    saved = {name: [answered(RIGHT), answered(WRONG, model="n")] for name in "abc"}
    saved["d"] = [answered(GUESSED), answered(RIGHT, model="n")]
    run = make_run([item(name, place=Place("CFA")) for name in saved], saved, "mn")
    async with Dashboard([run]).run_test() as pilot:
        await pilot.press("d")
        await sees(pilot, "-75.0", "could make the difference -75.0 to -50.0")


async def test_each_models_own_system_prompt_and_the_readers_reply_show(make_run):
    calls = Call("model", "m", Reply("So.")), Call("reader", "r", Reply("It says A."))
    saved = {"a": [Saved("m", 0, calls, RIGHT), answered(WRONG, model="n")]}
    run = make_run([item("a")], saved, "mn", systems={"m": "Be wary.", "n": "Be bold."})
    async with Dashboard([run]).run_test(size=(160, 45)) as pilot:
        await sees(pilot, "System prompt Be wary.")
        await open_list(pilot, run)
        await pilot.press("enter")
        await sees(pilot, "Be wary.", "Its prompt differs", "Be bold.", "Reader's reply: r", "It says A.")
        await pilot.press("C")
        await until(lambda: pilot.app.clipboard == "[system]\nBe wary.\n\n[user]\nWhich is it?")


async def test_the_reasoning_is_searched_on_request(make_run):
    run = make_run(map(item, "ab"), {"b": [Saved.of_reply("m", 0, Reply("So.", "A quagga/lion?"), RIGHT)]})
    async with Dashboard([run]).run_test() as pilot:
        screen = await open_list(pilot, run)
        type_ahead(pilot.app, "/quagga/l")
        await sees(pilot, "quagga/l")
        await sees(pilot, "No item matches. Ctrl-R", "^r Search reasoning too")
        await pilot.click(
            screen.query_one(KeyBar), offset=(shown(pilot.app).splitlines()[-1].index("^r") + 4, 0)
        )
        await sees(pilot, "all 1", "^r Leave out reasoning")
        assert ids(run, screen.rows.keys) == ["b"]


async def test_paging_either_way_skips_no_line_and_makes_only_the_parts_in_view():
    made = []

    def lines(first):
        made.append(first)
        return [Block("\n".join(f"{n}:{'银' * (n % 9)} {'x' * 70}" for n in range(first, first + 40)))]

    class Reader(App):
        def compose(self):
            yield TextView("text")

    async with Reader().run_test(size=(80, 30)) as pilot:
        view = pilot.app.query_one(TextView)
        view.show([partial(lines, first) for first in range(0, 400, 40)])
        assert made == [0]
        for jump, page in (("home", view.action_page_down), ("end", view.action_page_up)):
            view.show(list(view._parts))
            getattr(view, f"action_scroll_{jump}")()
            seen = []
            for _ in range(25):
                seen += re.findall(r"(\d+):", " ".join(view.render_line(y).text for y in range(30)))
                page()
                await pilot.pause()
            assert set(map(int, seen)) == set(range(400))
