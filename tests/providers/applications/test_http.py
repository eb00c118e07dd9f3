import asyncio
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

import fire_tui
from fire_tui.core.errors import CallError, InputError, RejectedError, SettingsError
from fire_tui.core.plan import ModelSpec
from fire_tui.core.types import Message, Request, ToolCall, Usage
from fire_tui.providers.applications.response import Paths, ResponseReader
from fire_tui.providers.connect import shown_request
from fire_tui.store.reader import RunReader
from tests.command import fire
from tests.items import choice_item, choices, write_items
from tests.server import error

EXAMPLE = Path(__file__).parents[3] / "examples" / "retrieval"
AWKWARD = 'Is "a\\"b" {prompt} {history} ${APP_KEY} \\1 \\g<0> \\n {{x}} {"k": 1} 100%25 &a=b/../ 银行\n\tok?'
KEY = "k3y-made-up-0123456789"
TOOL = {"name": "rate", "description": "A rate.", "parameters": {"type": "object"}, "returns": {"rate": 7}}


def configure(url, request='{ query = "{prompt}" }', more='reply = "data.answer"'):
    request = request and f"request = {request}"
    Path("fire.toml").write_text(f'[models.app]\nmodel = "http"\nurl = "{url}"\n{request}\n{more}\n')


def answering(text="Answer: A", **more):
    return lambda call: web.json_response({"data": {"answer": text, **more}})


def rows_of(run):
    return {row["id"]: row for row in run.rows()}


def stored_sources(folder):
    with RunReader(Path(folder)) as store:
        results = [saved for key in store.keys for saved in store.history(key)]
    return [source for saved in results if saved.reply for source in saved.reply.sources]


def test_a_question_reaches_the_service_unchanged(serve, monkeypatch):
    monkeypatch.setenv("APP_KEY", KEY)
    server = serve(answering(f"Answer: 7 {KEY}", docs=[{"t": "条款"}, KEY], used=[11, 3]))
    configure(
        f"{server.url}/{{conversation}}/messages/?q={{question}}&v=1",
        '{ q = "{question}", deep = [{ t = "<{question}>{history}" }, "{history}"], k = "${APP_KEY}" }',
        'reply = "data.answer"\nsources = "data.docs"\ninput_tokens = "data.used[0]"\n'
        'output_tokens = "data.used[1]"\nheaders = { X-Session = "{conversation}", X-Key = "${APP_KEY}" }',
    )
    run = fire_tui.evaluate(write_items([{"id": "q", "question": AWKWARD, "answer": "7"}]), "app", out="out")
    (call,) = server.calls
    assert call.body == {"q": AWKWARD, "deep": [{"t": f"<{AWKWARD}>[]"}], "k": KEY}
    assert dict(call.request.query) == {"q": AWKWARD, "v": "1"}
    session = call.request.headers["X-Session"]
    assert session and call.request.path == f"/v1/{session}/messages/"
    row = rows_of(run)["q"]
    assert (row["outcome"], row["input_tokens"], row["output_tokens"]) == ("correct", 11, 3)
    assert stored_sources("out") == ['{"t":"条款"}', "[key]"]
    assert not any(KEY.encode() in path.read_bytes() for path in Path("out").iterdir())


@settings(max_examples=30)
@given(
    st.lists(
        st.sampled_from(["{prompt}", "${K}", "{", "}", "\\", '"', "\\1", "é"]) | st.sampled_from(AWKWARD)
    ).map("".join)
)
def test_any_text_is_put_in_once(text):
    spec = ModelSpec("app", "http", "", ("http://127.0.0.1/",), request={"a": "({prompt}${K})"}, reply="a")
    assert shown_request(spec, Request((Message("user", text),))).body == {"a": f"({text}${{K}})"}


def read(body, content_type="application/json", size=1000, must_end=False, **paths):
    spec = ModelSpec("app", "http", "", **{"reply": "a"} | paths)
    reader, data = ResponseReader(Paths(spec), content_type, []), body.encode()
    for start in range(0, len(data), size):
        reader.feed(data[start : start + size])
    return reader.finish(Request((Message("user", "?"),)), must_end=must_end)


SSE, LINES = "text/event-stream", "application/x-ndjson"


@pytest.mark.parametrize(
    ("body", "content_type", "paths", "text"),
    [
        ('\ufeff{\n"a": "利率"\n}', "text/html", {}, "利率"),
        ('{"a": "x", "error": {"code": 0, "msg": "ok"}, "errors": []}', "application/json", {}, "x"),
        ('{"a": "x", "error": "none"}\n{"a": "y", "error": {"message": ""}}', LINES, {}, "xy"),
        ('{"d": {"a": "x", "status": "failed"}}', "application/json", {"reply": "d.a"}, "x"),
        ('{"a": {"error": 2}}', "application/json", {}, '{"error":2}'),
        ('{"a": "x", "error": "slow"}', "application/json", {"done": "error != 'fatal'"}, "x"),
        ('{"a": 0}', "application/json", {}, "0"),
        ('{"a": false}', "application/json", {}, "false"),
        ('{"a": {"b": 1}}', "application/json", {}, '{"b":1}'),
        ("12.50", "text/plain", {"reply": "@"}, "12.50"),
        (': hi\r\n\r\ndata: {"a": "利"}\r\n\r\ndata:{"b": 1}\n\ndata: {"a": "率"}', SSE, {}, "利率"),
        ('data: {"a": "x"}\n\ndata: {"a": "x"}\n\ndata: [DONE]\n\n', "text/plain", {}, "xx"),
        ('{"a": "x"}\n\n{"a": " y"}', LINES, {}, "x y"),
        ('{"a": "x"}\n{"a": " y"}\n', "application/json", {}, "x y"),
        ('{"a": "x"}\n{"a": "xy", "z": true}\n', LINES, {"cumulative": True, "done": "z"}, "xy"),
        ('{"e": "d", "a": "x"}\n{"e": "all", "a": "x"}\n', LINES, {"reply": "e == 'd' && a"}, "x"),
        ("data: It is\n\ndata:  1.50\n\nevent: end\ndata: ok\n\n", SSE, {"reply": "@"}, "It is 1.50"),
        ('event: metadata\ndata: {"run": 1}\n\ndata: "x"\n\nevent: end\n\n', SSE, {"reply": "@"}, "x"),
    ],
)
def test_responses_whole_and_streamed(body, content_type, paths, text):
    assert {read(body, content_type, size, **paths).text for size in (1, 7, 1000)} == {text}


@pytest.mark.parametrize(
    ("body", "content_type", "paths", "cause"),
    [
        (
            '{"b": "x", "c": 1}',
            "application/json",
            {},
            "nothing at a in the response, which has the keys b, c",
        ),
        ('{"a": null, "error": "index down"}', "application/json", {}, "index down"),
        ('{"a": "Sorry.", "error": "index down"}', "application/json", {}, "index down"),
        ('{"a": "x", "z": 1, "error": {"code": 503}}', "application/json", {"done": "z"}, "503"),
        ('{"d": [{"a": "x", "Error": true}]}', "application/json", {"reply": "d[0].a"}, "reports an error"),
        ('{"a": "x", "errors": [{"message": "partial"}]}', "application/json", {}, "partial"),
        ('{"a": "Busy.", "success": false}', "application/json", {}, "success"),
        ('{"a": "Busy.", "status": "failed"}', "application/json", {}, "failed"),
        ('{"error": "lost"}', "application/json", {"reply": "@"}, "lost"),
        ('{"a": []}', "application/json", {}, "nothing at a"),
        ("", "application/json", {}, "which is empty"),
        ("<html>Sign in</html>", "text/html", {"reply": "@"}, "not JSON: <html>Sign in"),
        ('{"a": 1}', "application/json", {"reply": "join('', a)"}, "does not fit"),
        ('data: {"a": "x"}\n\ndata: {"a": "y', SSE, {}, "is cut"),
        ('data: {"a": "x"}\n\n', SSE, {"done": "z"}, "before its last event"),
        ('data: {"a": "x"}\n\n', SSE, {"must_end": True}, "before its last event"),
        ('data: {"a": "x"}\n\nevent: error\ndata: overloaded\n\n', SSE, {}, "overloaded"),
        ('{"a": "x"}\n{"type": "error", "message": "lost"}\n', LINES, {}, "lost"),
        (
            '{"c": [{"name": "pay", "with": {"to": 1}}]}',
            "application/json",
            {"tool_calls": "c"},
            "needs a name",
        ),
    ],
)
def test_what_is_no_whole_reply(body, content_type, paths, cause):
    with pytest.raises(CallError, match=cause):
        read(body, content_type, **paths)


def test_a_stream_gathers_sources_counts_and_calls_in_pieces():
    events = [
        {
            "s": ["one"],
            "i": 9,
            "c": [{"index": 0, "id": "x", "function": {"name": "f", "arguments": '{"a"'}}],
        },
        {"s": ["one", "two"], "c": [{"index": 0, "function": {"arguments": ": 1}"}}]},
        {"o": "4", "c": {"name": "g", "args": {"b": 2}, "id": "y"}},
        {"c": {"name": "g", "args": {"b": 2}, "id": "y"}},
    ]
    paths = {"sources": "s", "tool_calls": "c", "input_tokens": "i", "output_tokens": "o"}
    reply = read("\n".join(map(json.dumps, events)), LINES, **paths)
    assert reply.tool_calls == (ToolCall("f", '{"a": 1}', "x"), ToolCall("g", '{"b":2}', "y"))
    assert (reply.sources, reply.usage) == (("one", "two"), Usage(9, 4))


@pytest.mark.parametrize(
    ("settings", "item", "words"),
    [
        ({"request": '{ q = "{promt}" }'}, {}, "{promt} in its request"),
        ({"request": '{ q = "Ask {{prompt}}" }'}, {}, "{{prompt}} in its request"),
        ({"request": '{ q = "hello" }'}, {}, "would not be sent the question"),
        ({"request": '{ q = "{prompt}", api_key = "abc" }'}, {}, "looks like a key"),
        ({"request": '{ q = "{prompt}", k = "${UNSET_KEY}" }'}, {}, "UNSET_KEY, which is not set"),
        ({"url": "http://127.0.0.1:1/ask?code=aB3dE5fG7hI9kL1mN2"}, {}, "looks like a key"),
        ({"more": ""}, {}, "needs the path of the answer"),
        ({"more": 'reply = "data.final-answer"'}, {}, "not a JMESPath"),
        ({"more": 'reply = "a"\ntemperature = 0'}, {}, "not sent to an application"),
        ({}, {"system": "Be brief."}, "would not be sent the system prompt"),
        (
            {},
            {"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]},
            "earlier",
        ),
        ({}, {"tools": [TOOL]}, "cannot use the tools"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(serve, settings, item, words):
    server = serve()
    configure(**{"url": server.url} | settings)
    with pytest.raises(InputError) as refused:
        fire_tui.evaluate(write_items([choice_item(0) | item]), "app", out="out")
    assert words in str(refused.value)
    assert not (server.requests or Path("out").exists())


@pytest.mark.slow
def test_faults_are_retried_or_failed_and_resume_asks_only_for_those(serve):
    seen, mended = set(), []

    def answer(call):
        number = int(call.body["query"].split("Question ")[1].split(".")[0])
        is_new, _ = number not in seen, seen.add(number)
        faults = {
            1: is_new and error(429, headers={"retry-after": "0"}),
            2: is_new and error(500),
            3: web.json_response({"data": {}}),
            4: error(400, "Insufficient balance, credit balance is too low", code="insufficient_quota"),
        }
        fault = faults.get(number, False)
        right = web.json_response(
            {"data": {"answer": f"so I would say it is {'abcd'[number % 4]}"}}, status=201
        )
        return right if mended or fault is False else fault

    server = serve(answer)
    configure(server.url)
    rows = rows_of(fire_tui.evaluate(choices(8), "app", out="out"))
    assert {key for key, row in rows.items() if row["outcome"] == "failed"} == {"q3", "q4"}
    assert "nothing at data.answer" in rows["q3"]["reason"]
    mended.append(len(server.calls))
    assert fire_tui.resume("out").complete
    assert len(server.calls) - mended[0] == 2


@pytest.mark.slow
@pytest.mark.slow
def test_a_stream_that_has_ended_is_kept_and_an_endless_one_is_not(serve, monkeypatch):
    monkeypatch.setattr("fire_tui.providers.applications.http._SECONDS_AFTER_END", 0.05)

    async def answer(call):
        response = web.StreamResponse(headers={"Content-Type": SSE})
        await response.prepare(call.request)
        while "Question 2" in call.body["query"]:
            await response.write(b"x" * 100_000)
        await response.write(b'data: {"a": "Answer: A"}\n\ndata: [DONE]\n\n')
        if "Question 1" in call.body["query"]:
            call.request.transport.close()
        await asyncio.Event().wait()

    configure((server := serve(answer)).url, more='reply = "a"')
    rows = rows_of(fire_tui.evaluate(choices(3), "app"))
    assert [rows[f"q{n}"]["outcome"] for n in range(3)] == ["correct", "wrong", "failed"]
    assert "16 MB" in rows["q2"]["reason"] and len(server.calls) == 3


def test_a_service_that_takes_get_and_answers_in_gbk(serve):
    server, body = serve(), '{"data": {"answer": "答案：国债"}}'.encode("gbk")
    server.routes["/v1"] = lambda request: web.Response(
        body=body, content_type="application/json", charset="gbk"
    )
    configure(f"{server.url}?q={{question}}", request="")
    run = fire_tui.evaluate(write_items([{"question": "买什么？", "answer": "国债", "kind": "text"}]), "app")
    assert (run.score(), [request.query["q"] for request in server.requests]) == (100, ["买什么？"])


@pytest.mark.slow
def test_a_wrong_path_or_key_stops_the_run_early(serve):
    server = serve(answering())
    configure(server.url, more='reply = "answer"')
    with pytest.raises(SettingsError, match="first 32 calls to app all failed: there is nothing at answer"):
        fire_tui.evaluate(choices(500), "app")
    assert len(server.calls) < 200
    configure(serve(lambda call: error(401)).url)
    with pytest.raises(RejectedError, match="HTTP 401"):
        fire_tui.evaluate(choices(3), "app")


@pytest.mark.slow
def test_someone_elses_run_is_sent_no_secret_until_its_address_is_given(serve, monkeypatch):
    monkeypatch.setenv("APP_KEY", KEY)
    monkeypatch.setenv("FIRE_TUI_CACHE", "theirs")
    server = serve(answering(""))
    configure(server.url, more='reply = "data.answer"\nheaders = { X-Key = "${APP_KEY}" }')
    fire_tui.evaluate(choices(1), "app", out="out")
    fire_tui.resume("out")
    assert len(server.calls) == 2
    monkeypatch.setenv("FIRE_TUI_CACHE", "mine")
    with pytest.raises(InputError, match=f"would send APP_KEY to {server.url}"):
        fire_tui.resume("out")
    assert len(server.calls) == 2
    server.answer = answering()
    assert fire_tui.resume("out", url=server.url).complete


@pytest.mark.slow
def test_an_outside_agent_gets_the_tools_and_their_results(serve):
    def agent(call):
        last = call.body["input"][-1]
        if last["role"] == "tool":
            return web.json_response({"text": f"Answer: {json.loads(last['content'])['rate']}"})
        return web.json_response({"calls": [{"name": call.body["tools"][0]["function"]["name"]}]})

    server = serve(agent)
    configure(
        server.url, '{ input = "{messages}", tools = "{tools}" }', 'reply = "text"\ntool_calls = "calls"'
    )
    item = {"id": "q", "question": "Rate?", "answer": "7", "tools": [TOOL], "must_call": [{"name": "rate"}]}
    assert rows_of(fire_tui.evaluate(write_items([item]), "app"))["q"]["outcome"] == "correct"
    _, called, result = server.calls[1].body["input"]
    assert called["tool_calls"][0]["id"] == result["tool_call_id"]


@pytest.mark.slow
def test_a_conversation_carries_its_history_and_its_id(serve):
    server = serve(answering("Noted."))
    item = {"id": "q", "turns": [{"question": "I am 80."}, {"question": "Advise.", "contains": ["Noted"]}]}
    configure(server.url)
    with pytest.raises(InputError, match="earlier turns"):
        fire_tui.evaluate(write_items([item]), "app")
    configure(server.url, '{ query = "{question}", history = "{history}", session = "{conversation}" }')
    fire_tui.evaluate(write_items([item]), "app", repeats=2)
    later = [call.body for call in server.calls if call.body["history"]]
    history = [{"role": "user", "content": "I am 80."}, {"role": "assistant", "content": "Noted."}]
    assert [(body["query"], body["history"]) for body in later] == [("Advise.", history)] * 2
    assert (
        len({call.body["session"] for call in server.calls}) == len({body["session"] for body in later}) == 2
    )


@pytest.mark.slow
def test_a_dry_run_shows_the_request_that_is_then_sent_less_its_secrets(serve, monkeypatch):
    monkeypatch.setenv("APP_KEY", KEY)
    server = serve(answering())
    configure(
        server.url, '{ q = "{question}", m = "{messages}" }', 'reply = "data.answer"\nkey_env = "APP_KEY"'
    )
    ended = fire("run", choices(1), "-m", "app", "--dry-run", "--json")
    (shown,) = ended.json["requests"]
    assert (shown["headers"]["Authorization"], KEY in ended.out, server.requests) == (
        "Bearer ${APP_KEY}",
        False,
        [],
    )
    fire_tui.evaluate("items.jsonl", "app")
    assert (shown["url"], shown["body"]) == (server.url, server.calls[0].body)
    assert "gold" in shown["body"]["q"]


@pytest.mark.slow
def test_the_retrieval_example(serve):
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    judge = serve(
        lambda call: json.dumps({"score": 5 if '<source number="1">\nClosing' in call.prompt else 3})
    )
    with subprocess.Popen([sys.executable, "service.py", "0"], stdout=subprocess.PIPE, text=True) as service:
        try:
            at = ("-m", "assistant", "--url", service.stdout.readline().strip(), "--json")
            by_rule = fire("run", "questions.jsonl", *at)
            judged = fire("run", "supported.jsonl", *at, "--judge", "vllm/judge", "--judge-url", judge.url)
        finally:
            service.kill()
    assert (by_rule.code, by_rule.result["score"]) == (0, 80)
    assert (judged.code, judged.result["score"]) == (0, 75)
    assert all("supported by its evidence" in call.prompt for call in judge.calls)
