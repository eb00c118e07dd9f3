"""The LiteLLM proxy, in front of a loopback server whose faults each test scripts."""

import asyncio
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from aiohttp import web

from tests.items import choices, write_items
from tests.providers import replies, tool_replies
from tests.real_servers.process import ServerProcess, installed, outcomes, resume, run
from tests.server import Server, chunk, error, event

pytestmark = pytest.mark.slow

# What it would otherwise download as it starts.
BUNDLED = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "AUTOROUTER_PRESETS", "POLICY_TEMPLATES")


class LiteLlm(ServerProcess):
    ready_path = "/health/liveliness"

    def __init__(self, folder, backend):
        super().__init__(folder)
        self.backend = backend
        shutil.copy(Path(__file__).with_name("gateway_keys.py"), folder)
        address = {"api_base": backend.url, "api_key": "none"}
        settings = {
            "model_list": [
                {"model_name": name, "litellm_params": {"model": f"hosted_vllm/{model}", **address}}
                for name, model in {"alone": "big", "backed-up": "big", "spare": "small"}.items()
            ],
            "router_settings": {
                "num_retries": 0,
                "disable_cooldowns": True,
                "fallbacks": [{"backed-up": ["spare"]}],
            },
            "litellm_settings": {"enable_post_custom_auth_checks": True, "telemetry": False},
            "general_settings": {
                "master_key": "sk-made-up",
                "custom_auth": "gateway_keys.check",
                "custom_auth_run_common_checks": True,
            },
        }
        for model in ("anthropic/claude-opus-5", "gemini/gemini-3-pro"):
            behind = address | {"model": model, "api_base": backend.url.removesuffix("/v1")}
            settings["model_list"].append({"model_name": model.partition("/")[2], "litellm_params": behind})
        (folder / "litellm.yaml").write_text(json.dumps(settings))

    def command(self):
        options = f"--config litellm.yaml --host 127.0.0.1 --port {self.port}"
        return [installed("litellm") / "bin/litellm", *options.split()]

    def environment(self):
        return {f"LITELLM_LOCAL_{name}": "True" for name in BUNDLED} | {"HF_HUB_OFFLINE": "1"}


def right_if_big(call):
    return f"Answer: {'ABCD'[(call.number + (call.model != 'big')) % 4]}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    installed("litellm")
    backend = Server()
    try:
        with LiteLlm(tmp_path_factory.mktemp("litellm"), backend) as server:
            server.start()
            yield server
    finally:
        backend.close()


@pytest.fixture
def gateway(server, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "sk-plain-key")
    server.backend.answer = right_if_big
    server.backend.calls.clear()
    server.forget_log()
    return server


def asked(gateway):
    return Counter(call.number for call in gateway.backend.calls_to("big"))


def assert_all_correct(ended, count):
    assert ended.code == 0, ended.err
    assert (ended.result["score"], outcomes(ended)) == (100, {"correct": count})


def big_is_down_for_two_items(call):
    return error(500, "overloaded") if call.model == "big" and call.number in (3, 8) else right_if_big(call)


def test_a_plain_run(gateway):
    assert_all_correct(run("vllm/backed-up", [gateway], choices(20)), 20)
    assert asked(gateway) == Counter(range(20))


def test_a_fallback_to_another_model_is_not_scored(gateway):
    gateway.backend.answer = big_is_down_for_two_items
    ended = run("vllm/backed-up", [gateway], choices(20))
    assert (ended.code, outcomes(ended)) == (3, {"correct": 18, "failed": 2})
    assert "--same-model" in ended.err
    assert {call.number for call in gateway.backend.calls_to("small")} == {3, 8}

    gateway.backend.answer = right_if_big
    gateway.backend.calls.clear()
    assert_all_correct(resume(), 20)
    assert asked(gateway) == Counter([3, 8])


def test_a_fallback_is_scored_with_same_model(gateway):
    gateway.backend.answer = big_is_down_for_two_items
    ended = run("vllm/backed-up", [gateway], choices(20), "--same-model")
    assert (ended.code, ended.result["score"], outcomes(ended)) == (0, 90, {"correct": 18, "wrong": 2})
    assert len(gateway.backend.calls_to("small")) == 2


def test_a_key_limited_to_three_at_a_time_settles_at_three(gateway, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "sk-three-at-a-time")
    at_a_time = []

    async def slowly(call):
        at_a_time.append(gateway.backend.in_flight)
        # How many are refused before it has settled depends on how soon the first answer comes.
        if len(at_a_time) == 10:
            gateway.forget_log()
        await asyncio.sleep(1)
        return right_if_big(call)

    gateway.backend.answer = slowly
    assert_all_correct(run("vllm/alone", [gateway], choices(40)), 40)
    assert asked(gateway) == Counter(range(40))
    assert max(at_a_time[20:]) == 3
    assert gateway.logged(r'completions HTTP/1.1" 429') <= 3


def test_a_spent_key_budget_stops_the_run_with_its_words(gateway, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "sk-ten-requests")
    ended = run("vllm/alone", [gateway], choices(60), "--concurrency", 4)
    assert ended.code == 4 and "Budget has been exceeded" in ended.err
    assert outcomes(ended) == {"correct": 10}
    assert 1 <= gateway.logged(r'completions HTTP/1.1" 422') <= 8

    monkeypatch.setenv("VLLM_API_KEY", "sk-plain-key")
    assert_all_correct(resume(), 60)
    assert asked(gateway) == Counter(range(60))


async def begun(call, start):
    kind = "text/event-stream" if call.body.get("stream") else "application/json"
    response = web.StreamResponse(headers={"Content-Type": kind})
    await response.prepare(call.request)
    await response.write(start)
    return response


HALF = "At first sight the answer is A. But on reflec"
DONE = b"data: [DONE]\n\n"
LAST_WORDS = {
    "reset": None,
    "error": event({"error": {"message": "The server had an error.", "code": 500}}) + DONE,
    "abort": chunk("abort") + DONE,
    "closed": b"",
}


@pytest.mark.parametrize("death", LAST_WORDS)
def test_a_reply_that_its_backend_died_in_is_asked_again(gateway, death):
    async def dies_once_for_two_items(call):
        if call.number not in (3, 6) or asked(gateway)[call.number] > 1:
            return right_if_big(call)
        unstreamed = b'{"choices": [{"message": {"content": "' + HALF.encode()
        response = await begun(call, chunk(content=HALF) if call.body.get("stream") else unstreamed)
        if LAST_WORDS[death] is None:
            call.request.transport.close()
        else:
            await response.write_eof(LAST_WORDS[death])
        return response

    gateway.backend.answer = dies_once_for_two_items
    assert_all_correct(run("vllm/alone", [gateway], choices(20)), 20)
    assert asked(gateway) == Counter([*range(20), 3, 6])


def test_a_model_that_only_streams_is_streamed_and_half_a_sentence_is_asked_again(gateway):
    async def only_streams(call):
        if not call.body.get("stream"):
            return error(400, "This model only support stream mode, please enable the stream parameter.")
        if call.number == 3 and not halves:
            halves.append(call)
            return await begun(call, chunk(content=HALF))
        return right_if_big(call)

    gateway.backend.answer, halves = only_streams, []
    assert_all_correct(run("vllm/alone", [gateway], choices(8)), 8)
    assert halves


def test_it_leaves_no_trace_of_a_stream_that_its_backend_closed_early(gateway):
    """Why LiteLLM is not streamed. If a newer one fails this, it can be."""

    def passed_on(ending):
        gateway.backend.answer = lambda call: begun(call, chunk(content=HALF) + ending)
        body = {"model": "alone", "messages": [{"role": "user", "content": "Hello"}], "stream": True}
        body["stream_options"] = {"include_usage": True}
        events = gateway.fetch("/v1/chat/completions", body, Authorization="Bearer sk-plain-key")
        return re.sub(r'"id":"[^"]*"|\d+', "", events)

    usage = event({"choices": [], "usage": {"prompt_tokens": 8, "completion_tokens": 12, "total_tokens": 20}})
    whole = passed_on(chunk("stop") + usage + DONE)
    assert HALF in whole and passed_on(b"") == whole


@pytest.mark.parametrize(("api", "model"), [("anthropic", "claude-opus-5"), ("gemini", "gemini-3-pro")])
def test_signed_reasoning_reaches_the_model_behind_it(gateway, monkeypatch, api, model):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-plain-key")
    turns = (replies.answering(*getattr(module, api)()) for module in (tool_replies, replies))
    gateway.backend.answer = tool_replies.in_turn(*turns)
    tool = {"name": "get_price", "description": "A price.", "parameters": tool_replies.SCHEMA, "returns": 5}
    items = write_items([{"question": "Which is dearer?", "answer": "B", "kind": "text", "tools": [tool]}])
    ended = run(f"openai/{model}", [gateway], items, "--same-model")
    assert ended.code == 0, ended.err
    second = gateway.backend.calls[-1].body
    if api == "gemini":
        calls = [
            part
            for part in second["contents"][1]["parts"]
            if "function_call" in part or "functionCall" in part
        ]
        assert (len(calls), calls[0]["thoughtSignature"]) == (2, tool_replies.SIGNATURE)
    else:
        said, results = (message["content"] for message in second["messages"][1:])
        assert said[:2] == tool_replies.anthropic()[0]["content"][:2]
        assert "cache_control" in json.dumps(results[-1])
