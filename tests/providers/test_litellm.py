"""LiteLLM makes half a stream look whole, so it is streamed only where nothing else works."""

import pytest
from aiohttp import web

import fire_tui
from tests.items import choices
from tests.server import Say, error

HEADERS = {"x-litellm-version": "1.108.22"}
HALF = Say("The answer is B. But on reflec", headers=HEADERS)


def right(call):
    return Say(f"Answer: {'ABCD'[call.number % 4]}", headers=HEADERS)


def streamed(server, *, is_listed=True):
    """For each request of a run that is all right."""
    server.models = [{"id": "m", "created": 1677610602 if is_listed else 1}]
    assert fire_tui.evaluate(choices(3), "vllm/m", url=server.url, concurrency=1).score() == 100
    return [bool(call.body.get("stream")) for call in server.calls]


@pytest.mark.parametrize("is_listed", [True, False])
def test_it_is_known_by_its_list_or_else_by_its_first_response(serve, is_listed):
    server = serve(lambda call: HALF if call.body.get("stream") else right(call))
    assert streamed(server, is_listed=is_listed) == [True] * (not is_listed) + [False] * 3


def dropped(call):
    call.request.transport.close()
    return web.Response()


@pytest.mark.parametrize("refusal", [lambda _: error(504), dropped])
def test_it_is_streamed_once_a_proxy_has_timed_out(serve, monkeypatch, refusal):
    monkeypatch.setattr("fire_tui.providers.streaming._SHORTEST_TIMEOUT", 0)

    def answer(call):
        if not call.body.get("stream"):
            return refusal(call)
        return HALF if len(server.calls) == 2 else right(call)

    server = serve(answer)
    assert streamed(server) == [False] + [True] * 4


def test_a_quick_error_is_no_reason_to_stream(serve):
    server = serve(lambda call: error(504) if len(server.calls) == 1 else right(call))
    assert streamed(server) == [False] * 4
