"""Whatever a server, a model or a file holds, a parser gives a result or one of its own errors."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

from fire_tui.cli.main import fire_tui
from fire_tui.core.errors import CallError, FireError, RejectedError
from fire_tui.core.types import Item, Reply
from tests.items import choice_item, rubric_item
from tests.providers import replies
from tests.providers.asking import KEY, complete, connected, spec_for
from tests.scorers.helpers import ScriptedJudge, choice, score
from tests.stress.mutation import chances, mutated_bytes, mutated_json

DIALECTS = {
    "vllm/m": replies.chat,
    "openai/m": replies.responses,
    "anthropic/m": replies.anthropic,
    "gemini/m": replies.gemini,
}


def mutated_reply(whole, events, stream, chance):
    if chance.random() < 0.3:
        return mutated_bytes(b"".join(events) if stream else replies.bare(whole), chance)
    if not stream:
        return replies.bare(mutated_json(whole, chance))
    at = chance.randrange(len(events) - 1)
    head, _, data = events[at].partition(b"data: ")
    changed = head + b"data: " + json.dumps(mutated_json(json.loads(data), chance)).encode() + b"\n\n"
    return b"".join([*events[:at], changed, *events[at + 1 :]])


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("name", DIALECTS)
async def test_a_mangled_reply_is_one_that_can_be_stored_or_a_failed_call(serve, monkeypatch, name, stream):
    monkeypatch.setenv(f"{name.partition('/')[0].upper()}_API_KEY", KEY)
    server = serve(lambda _: replies.sse([body]))
    read, api = 0, "responses" if name == "openai/m" else ""
    async with connected(spec_for(name, server.url, stream=stream, api=api)) as provider:
        for chance in chances(40):
            body = mutated_reply(*DIALECTS[name](), stream, chance)
            with suppress(CallError, RejectedError):
                reply = await complete(provider)
                (reply.text + reply.reasoning + reply.refusal + reply.served_model).encode()
                if usage := reply.usage:
                    assert all(0 <= count < 2**63 for count in usage.counts), body
                read += 1
    assert read


ITEMS = [
    choice(),
    choice("AC", multi=True),
    Item("q", "number", "?", "12.5%"),
    Item("q", "number", "?", "yes"),
    Item("q", "json", "?", {"a": [1, "x"]}),
    Item("q", "rubric", "?", rubric="Be right."),
]
WORDS = r"""
Answer: 答案是 答： A B C (A) 、 , . 。 ** ` ```json \boxed{ \frac{ \text{ { } [ ] ( ) " ' : <think> </think>
not and or 12.5 0 9 1e999 1e-999 / % $ 亿 - − ² ½ ٣ ① İ ß yes "a": "score": null NaN \ ^ = 可转换债券
""".split() + [" "] * 9 + ["\n"] * 3  # noqa: SIM905  # fmt: skip


def test_no_reply_breaks_a_scorer():
    for chance in chances(150):
        text = "".join(chance.choices(WORDS, k=chance.randint(1, 14)))
        for item in ITEMS:
            reply = Reply(text, finish=chance.choice(["stop", "length"]))
            verdict = score(item, reply, ScriptedJudge(text))
            assert "scorer failed" not in verdict.reason, text
            assert not verdict.span or 0 <= verdict.span[0] <= verdict.span[1] <= len(text), text


ROWS = [
    choice_item(1) | {"multi": False, "exam": "CFA", "language": "en", "tags": {"a": 1}},
    rubric_item(2) | {"rubric": list("abcde"), "reference": "x", "kind": "rubric"},
    {"question": "LTV?", "answer": "85.0%", "tolerance": 0.01, "line": "retail"},
    {"question": "Default?", "answer": {"default": [True]}},
    {"turns": ["Hi", {"question": "LTV?", "answer": 85.0, "must_call": ["get"]}], "not_contains": ["x"]},
    {
        "question": "Balance?",
        "matches": "[0-9]+",
        "tools": [{"name": "get", "cases": [{"when": {}, "returns": 1}], "parameters": {"type": "object"}}],
        "must_call": [{"name": "get", "arguments": {}}],
    },
    {"question": "Which?", "options": {"A": "x", "B": "y"}, "answer": ["A"]},
    {
        "id": "e",
        "kind": "number",
        "question": "?",
        "answer": "1",
        "messages": [{"role": "user", "content": "?"}],
    },
]
TABLE = 'id,题目,A,B,answer,tolerance\r\n1,"Which, then?",x,y,B,\r\n2,How much?,,,"1,234.5",1%\r\n'


def mutated_file(chance):
    return chance.choice(
        [
            ("a.jsonl", "\n".join(json.dumps(mutated_json(row, chance)) for row in ROWS).encode()),
            ("a.jsonl", mutated_bytes("\n".join(map(json.dumps, ROWS)).encode(), chance)),
            ("a.json", mutated_bytes(json.dumps({"rows": ROWS}).encode(), chance)),
            ("a.csv", mutated_bytes(TABLE.encode(chance.choice(["utf-8", "gbk", "utf-16"])), chance)),
        ]
    )


def test_no_item_file_breaks_its_reader():
    codes = set()
    for chance in chances(60):
        name, content = mutated_file(chance)
        Path(name).write_bytes(content)
        with suppress(FireError):
            codes.add(fire_tui.main(["data", "check", name], standalone_mode=False))
    assert 2 in codes
