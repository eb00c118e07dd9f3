import csv
import io
import json

import pytest
from msgspec.structs import replace

from fire_tui.core.types import Place, ToolCall
from fire_tui.report.document import build
from fire_tui.report.document.render import render
from fire_tui.report.export import column_names, export_rows, write_csv
from fire_tui.report.language import ENGLISH
from fire_tui.report.pairing import fingerprint, item_differences
from fire_tui.report.transcript import call_text, result_text
from fire_tui.store.search import ItemSearch, ModelVerdicts
from fire_tui.ui.items.sections import attempts
from fire_tui.ui.items.transcript import Folds, exchange
from tests.store.saved_episodes import agent, agent_saved, conversation, conversation_saved
from tests.store.saved_runs import RIGHT, answered, ids, item


@pytest.fixture
def run(make_run):
    saved = {"agent": [agent_saved()], "chat": [conversation_saved()], "plain": [answered(RIGHT)]}
    return make_run([agent(), conversation(), item("plain")], saved)


def test_a_row_covers_its_whole_episode(run):
    rows = {row["id"]: row for row in export_rows(run.store)}
    figures = ("response", "input_tokens", "output_tokens", "seconds", "cost", "tool_call_count", "bad_calls")
    assert [rows["agent"][name] for name in figures] == ["It is 99.", 200, 14, 3.5, 0.5, 2, 1]
    _, calling, found, unknown, last = rows["agent"]["transcript"]
    assert [call["id"] for call in calling["tool_calls"]] == [found["tool_call_id"], unknown["tool_call_id"]]
    assert (found["name"], found["error"], unknown["error"]) == ("lookup", None, "unknown_tool")
    assert last["sources"] == rows["agent"]["sources"] == ("Ledger p. 4",)
    assert [tool["name"] for tool in rows["agent"]["tools_offered"]] == ["lookup"]
    chat = [
        (each["turn"], each["content"], each.get("verdict", {}).get("score"))
        for each in rows["chat"]["transcript"]
    ]
    assert chat[1::2] == [(0, "So 1", 100), (1, "Gladly.", None), (2, "So 4", 0)]
    assert not rows["plain"]["transcript"]
    write_csv(column_names(), rows.values(), file := io.BytesIO())
    cells = {row["id"]: row for row in csv.DictReader(io.StringIO(file.getvalue().decode("utf-8-sig")))}
    assert json.loads(cells["chat"]["transcript"])[4]["content"] == "And the walrus?"
    assert b"NATIVE" not in file.getvalue()


@pytest.mark.parametrize("form", ["html", "md", "json"])
def test_a_report_shows_transcripts_as_text_unless_they_are_private(form, make_run):
    saved = {"agent": [agent_saved(100)], "chat": [conversation_saved()]}
    text = render(build.document([make_run([agent(), conversation()], saved).folder]), form)
    for part in ("last entry", "Ledger p. 4", "And the walrus?", "Not 3.", "unknown tool"):
        assert part in text
    assert form == "json" or ("张三" in text and "<script>x" not in text and "100 tokens in, 7 out" in text)
    assert form != "md" or "- Assistant (1.50 s · 100 tokens in, 7 out): Looking.\n" in text
    assert not any(part in text for part in ("NATIVE", "\x1b"))
    hidden = make_run([replace(each, private=True) for each in (agent(), conversation())], saved)
    for report in (
        build.document([hidden.folder]),
        build.document([hidden.folder.with_name("run0")], text=False),
    ):
        assert not any(
            part in render(report, form) for part in ("entry", "Ledger", "walrus", "lookup", "Not 3")
        )


def test_transcripts_beyond_a_reports_room_are_left_out_whole(make_run, monkeypatch):
    monkeypatch.setattr(build, "MOST_OF_TRANSCRIPTS", 100)
    run = make_run([agent("a"), agent("b")], {name: [agent_saved()] for name in "ab"})
    first, second = build.document([run.folder])["results"][0].misses
    assert len(first["transcript"]) == 5
    assert ("transcript" in second, second["reply"], "export" in second["left_out"]) == (
        False,
        "It is 99.",
        True,
    )


@pytest.mark.parametrize(
    ("text", "found"),
    [
        *(
            (text, ["agent"])
            for text in ("LOOKING", "last entry", "张三", '"holder": "', "ledger p", "lookup")
        ),
        *((text, ["chat"]) for text in ("walrus", "gladly")),
        *((text, []) for text in ("NATIVE", "arguments", "c2", "user")),
    ],
)
def test_search_looks_in_all_that_a_transcript_shows(run, text, found):
    verdicts = ModelVerdicts(run.folder, "m")
    with verdicts.store:
        assert ids(run, ItemSearch(verdicts, None, "s", lambda _: True).find(text)["all"]) == found


def test_arguments_show_letters_but_keep_other_escapes():
    call = ToolCall("f", r'{"a": "\u5f20\ud83d\ude00 \\u5f20 \u0022\u001b"}')
    assert call_text(call) == 'f {"a": "张😀 ' + r'\\u5f20 \u0022\u001b"}'


def test_a_json_result_reads_as_an_outline_with_its_figures_untouched():
    result = r'{"rate": 0.10, "memo": "", "text": "a\nb", "rows": [{"id": 1e3, "paid": null}, '
    result += '{"id": "张"}], "x": []}'
    lines = [
        "rate: 0.10",
        'memo: ""',
        "text:",
        "  a",
        "  b",
        "rows:",
        "  - id: 1e3 · paid: null",
        "  - id: 张",
        "x: []",
    ]
    assert result_text(result).splitlines() == lines
    for text in ('{"cut": [1, ', "[" * 5000 + "]" * 5000, "[1] of 2", ""):
        assert result_text(text) == text


def test_compare_notices_a_change_in_a_later_turn_or_a_tool():
    chat, last = conversation(), conversation().turns[-1]
    changed = {
        "gold": replace(chat, turns=(*chat.turns[:-1], replace(last, answer="4"))),
        "prompt": replace(chat, tools=agent().tools),
        "place": replace(chat, place=Place(exam="CFA")),
    }
    before = dict.fromkeys(changed, fingerprint(chat))
    after = {name: fingerprint(each) for name, each in changed.items()}
    assert item_differences(before, after) == {f"with_another_{name}": [name] for name in changed}


def test_reused_replies_are_marked_and_cost_this_run_nothing(make_run):
    whole = agent_saved()
    taken = {"origin": "/home/ann/runs/first", "at": 86_400.0}
    calls = tuple(call if call.turn else replace(call, **taken) for call in whole.calls)
    episode, plain = replace(whole, calls=calls), answered(RIGHT)
    plain = replace(plain, calls=(replace(plain.calls[0], **taken),))
    run = make_run([agent(), item("plain")], {"agent": [episode], "plain": [plain]})
    columns = ("cost", "reused_from", "reused_replies", "reused_cost", "answered_at")
    assert {row["id"]: [row[name] for name in columns] for row in export_rows(run.store)} == {
        "agent": [0.25, taken["origin"], 1, 0.25, None],
        "plain": [0, taken["origin"], 1, None, "1970-01-02T00:00:00Z"],
    }
    reused = "Reused from /home/ann/runs/first · "
    assert f"{reused}1970-01-02 00:00 UTC" in [block.text for block in attempts(plain, ENGLISH)]
    shown = [part.text for part in exchange(agent(), episode, ENGLISH, Folds()) if not callable(part)]
    assert f"{reused}1 of 2 replies · 1970-01-02 00:00 UTC · it cost $0.25 there" in shown
    for form in ("html", "md"):
        text = render(build.document([run.folder]), form)
        assert "Replies reused from first: " in text
        assert "/home/ann" not in text
