"""Whatever an application, a model's calls or a schema hold, the readers give a result or their own error."""

import json
from contextlib import suppress

import pytest

from fire_tui.core import jsonio
from fire_tui.core.errors import CallError, RejectedError
from fire_tui.core.plan import ModelSpec
from fire_tui.core.protocols import Attempt
from fire_tui.core.schemas import arguments_problem, schema_problem
from fire_tui.core.transcript import returned, said
from fire_tui.core.types import Reply, Request
from fire_tui.providers.applications.response import Paths, ResponseReader
from fire_tui.providers.clouds.converse import Converse
from fire_tui.providers.dialect import Draft, ErrorInReply, Unfinished
from fire_tui.providers.dialects.anthropic import Anthropic
from fire_tui.providers.dialects.gemini import Gemini
from fire_tui.providers.dialects.openai_chat import OpenAIChat
from fire_tui.providers.dialects.openai_responses import OpenAIResponses
from fire_tui.providers.hosts import Host
from fire_tui.providers.native import packed
from fire_tui.providers.tool_calls import normalised_calls
from tests.providers import tool_replies
from tests.stress.mutation import chances, mutated_bytes, mutated_json
from tests.tools.test_schemas import schema_of, value_of

REQUEST = Request(tool_replies.OPENING, tools=(tool_replies.PRICE,), goes_on=True)


def mutated(value, chance):
    if chance.random() < 0.2:
        return mutated_bytes(json.dumps(value).encode(), chance)
    return json.dumps(mutated_json(value, chance)).encode()


def mutated_events(events, chance):
    """One is damaged, and others may be lost, repeated or out of order."""
    data = [json.dumps(event).encode() for event in events]
    at = chance.randrange(len(data))
    data[at] = mutated(events[at], chance)
    for _ in range(chance.randrange(3)):
        at = chance.randrange(len(data))
        data[at : at + chance.randrange(2)] = chance.sample(data, chance.randrange(2))
    return data


def converse():
    use = {"toolUseId": "a", "name": "get_price"}
    signed = {"text": "Look it up.", "signature": "c2ln"}
    blocks = [
        {"reasoningContent": {"reasoningText": signed}},
        {"text": "Wait."},
        {"toolUse": use | {"input": {}}},
    ]
    deltas = [{"reasoningContent": signed}, {"text": "Wait."}, {"toolUse": {"input": "{}"}}]
    events = [{"contentBlockDelta": {"contentBlockIndex": n, "delta": each}} for n, each in enumerate(deltas)]
    events.insert(2, {"contentBlockStart": {"contentBlockIndex": 2, "start": {"toolUse": use}}})
    end = {"stopReason": "tool_use", "usage": {"inputTokens": 9, "outputTokens": 9}}
    return {"output": {"message": {"content": blocks}}} | end, [*events, {"messageStop": end}]


def as_values(whole, events):
    data = (event.partition(b"data: ")[2].strip() for event in events)
    return whole, [json.loads(each) for each in data if each != b"[DONE]"]


DETAILS = [{"type": "reasoning.text", "text": tool_replies.THOUGHT, "index": 0, "$text": "x"}]
DIALECTS = {
    OpenAIChat: lambda: as_values(*tool_replies.chat(reasoning_details=DETAILS)),
    OpenAIResponses: lambda: as_values(*tool_replies.responses()),
    Anthropic: lambda: as_values(*tool_replies.anthropic()),
    Gemini: lambda: as_values(*tool_replies.gemini()),
    Converse: converse,
}


@pytest.mark.parametrize("kind", DIALECTS)
def test_calls_that_could_be_read_can_be_sent_back(kind):
    dialect, (whole, events), sent = kind(ModelSpec("m", "vllm", "m"), Host()), DIALECTS[kind](), 0
    for chance in chances(100):
        draft = Draft(Attempt(), REQUEST)
        try:
            if chance.random() < 0.4:
                dialect.read_whole(mutated(whole, chance), draft)
            else:
                for data in mutated_events(events, chance):
                    dialect.read_event(data, draft)
        except (ValueError, ErrorInReply, Unfinished, RejectedError):
            continue
        if draft.finish:
            text, reasoning = "".join(draft.text), "".join(draft.reasoning)
            calls, native = (
                normalised_calls(draft.tool_calls, REQUEST),
                packed(draft.native, text, reasoning, str),
            )
            reply = said(Reply(text, reasoning, tool_calls=calls, native=native or None))
            results = (returned(call, Reply("1")) for call in calls)
            assert len({call.id for call in calls}) == len(calls)
            jsonio.encode(dialect.body(Request((*REQUEST.messages, reply, *results), tools=REQUEST.tools)))
            sent += 1
    assert sent > 10


def test_no_response_breaks_an_applications_reader():
    call = {"index": 0, "id": "a", "function": {"name": "f", "arguments": "{}"}}
    body = {
        "d": {"a": "x", "s": [{"t": "y", "n": 1}], "c": [call], "u": [3, 4]},
        "error": {"code": 0},
        "z": 1,
    }
    paths = {"sources": "sort_by(d.s, &n)[].t", "tool_calls": "d.c", "input_tokens": "ceil(sum(d.u))"}
    read = 0
    for chance in chances(300):
        options = {"reply": chance.choice(["d.a", "@", "d.*"]), "done": chance.choice(["", "z"])}
        spec = ModelSpec("app", "http", "", cumulative=chance.random() < 0.3, **paths, **options)
        kind, form, count = chance.choice(
            [("text/plain", b"%b", 1), ("text/event-stream", b"data: %b\n\n", 3), ("a/ndjson", b"%b\n", 3)]
        )
        reader = ResponseReader(Paths(spec), kind, [])
        with suppress(CallError):
            for data in mutated_events([body] * count, chance) if count > 1 else [mutated(body, chance)]:
                reader.feed(form % data)
            reply = reader.finish(REQUEST, must_end=False)
            assert reply.text.strip() or reply.tool_calls
            "".join([reply.text, *reply.sources]).encode()
            read += 1
    assert read > 30


def test_a_schema_that_is_accepted_can_check_any_arguments():
    checked = 0
    for chance in chances(300):
        schema = {"properties": {"a": schema_of(chance, 2)}, "$defs": {"text": {"type": "string"}}}
        schema = mutated_json(schema, chance)
        if schema_problem(schema) is None:
            for _ in range(6):
                arguments = mutated_json({"a": value_of(chance, 2)}, chance)
                assert isinstance(arguments_problem(schema, arguments), str | None)
            checked += 1
    assert checked > 30
