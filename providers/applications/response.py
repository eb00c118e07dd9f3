"""Reads the response of `model = "http"`, whole or streamed, by the user's JMESPath expressions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError

from fire_tui.core import jsonio
from fire_tui.core.errors import CallError, InputError, TransientError, UnusableError
from fire_tui.core.plan import ModelSpec
from fire_tui.core.text import one_line
from fire_tui.core.types import Reply, Request, ToolCall
from fire_tui.providers.applications.exchange import (
    keys_of,
    listed,
    read_call,
    read_usage,
    text_of,
    whole_reply,
)
from fire_tui.providers.receive import EventParser

_ANY = msgspec.json.Decoder()
_PATHS = ("reply", "sources", "tool_calls", "input_tokens", "output_tokens", "done")
_WHOLE = "@"
_END = b"[DONE]"
_EVENTS = "text/event-stream"
_JSON_LINES = ("ndjson", "jsonl", "json-lines", "stream+json")
# What APIs write under `error` when there is none.
_NO_ERROR = ("0", "200", "false", "none", "null", "ok", "success")


class Paths:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self._compiled = {}
        if not spec.reply:
            raise InputError(
                f'{spec.name} needs the path of the answer in its response, such as reply = "data.answer".'
            )
        for name in _PATHS:
            if expression := getattr(spec, name):
                try:
                    self._compiled[name] = jmespath.compile(expression)
                except JMESPathError:
                    raise InputError(
                        f"The {name} of {spec.name} is not a JMESPath expression, such as "
                        'data.answers[0].text. A key such as "final-answer" or "答案" goes in double quotes.'
                    ) from None

    def find(self, name: str, value: object) -> Any:
        if name not in self._compiled:
            return None
        try:
            return self._compiled[name].search(value)
        except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
            raise CallError(f"the path of {name} does not fit the response: {one_line(str(error))}") from None

    def last_found(self, body: object) -> tuple[str, object]:
        """The longest start of the reply's path that leads to something, and what that is."""
        path = self.spec.reply
        for step in reversed(list(re.finditer(r"[.\[|]", path))):
            with suppress(ValueError, TypeError, ArithmeticError, RecursionError):
                if found := jmespath.search(start := path[: step.start()].strip(), body):
                    return start, found
        return "", body

    def error_in(self, body: object) -> object:
        """What the body, or an object in it that holds the answer, says has gone wrong."""
        spec = self.spec
        # A key that the user's own paths look at is left to them.
        own = re.findall(r"\w+", f"{spec.reply} {spec.done}")
        for depth, step in enumerate(re.findall(r"[^\W\d][\w-]*", spec.reply) or [""]):
            if not isinstance(body, dict):
                break
            for key, value in body.items():
                if key not in own and _reports_error(key.lower(), value, is_at_top=not depth):
                    return {key: value}
            body = body.get(step)
            body = body[0] if isinstance(body, list) and body else body
        return None


def _reports_error(key: str, value: object, *, is_at_top: bool) -> bool:
    """Further in, a status may be that of the payment which the answer is about."""
    if key in ("error", "errors"):
        return _is_error(value)
    if key in ("success", "ok"):
        return is_at_top and value is False
    return is_at_top and key == "status" and value in ("error", "fail", "failed", "ERROR", "FAILED")


def _is_error(value: object) -> bool:
    if isinstance(value, dict):
        return str(value.get("code")).lower() not in ("0", "200", "ok") and any(value.values())
    return bool(value) and str(value).lower() not in _NO_ERROR


class ResponseReader:
    """Fed the body as it arrives. A stream is server-sent events or JSON lines, and each path is looked up
    in every event."""

    def __init__(self, paths: Paths, content_type: str, text: list[str]) -> None:
        """`text` is filled as the reply grows."""
        self._paths, self._spec, self._content_type, self._text = paths, paths.spec, content_type, text
        self._is_stream = content_type == _EVENTS or content_type.endswith(_JSON_LINES)
        self._has_events = content_type == _EVENTS
        self._lines = EventParser()
        self._body = bytearray()
        self._data: list[bytes] = []
        self._event_name = b""
        self._sources: list[object] = []
        self._calls: dict[object, ToolCall] = {}
        self._latest: dict[str, object] = {}  # the key of the last call at each index
        self._counts: dict[str, object] = {"input_tokens": None, "output_tokens": None}
        self._last: object = None
        self.events = 0
        # Whether the stream has said that it is whole.
        self.has_ended = False

    def feed(self, chunk: bytes) -> None:
        if not self._is_stream:
            self._body += chunk
            return
        for data in self._event_data(chunk):
            self._read_event(data)

    def finish(self, request: Request, *, must_end: bool) -> Reply:
        """With `must_end`, a stream that does not say that it is whole was cut."""
        if not self._is_stream:
            self._read_body(bytes(self._body))
        if self._is_stream:
            self.feed(b"\r\r")
            if not self.has_ended and (must_end or self._spec.done):
                raise UnusableError("the stream ended before its last event")
        elif error := self._paths.error_in(self._last):
            raise CallError(f"the response reports an error: {one_line(text_of(error), 200)}")
        elif self._spec.done and not self._paths.find("done", self._last):
            raise CallError(f"the response is not whole: {self._spec.done} is not true in it")
        text = "".join(self._text)
        if not (text.strip() or self._calls):
            raise CallError(f"there is nothing at {self._spec.reply} in the response, {self._described()}")
        usage = read_usage(*self._counts.values())
        return whole_reply(request, text, self._sources, self._calls.values(), usage)

    def _described(self) -> str:
        path, last = self._paths.last_found(self._last)
        if path:
            return f"{'in whose last event' if self._is_stream else 'where'} {path} {_shape(last)}"
        if isinstance(last, dict):
            return f"{'whose last event' if self._is_stream else 'which'} has {keys_of(last)}"
        return "which is empty" if last is None else f"which is {one_line(text_of(last), 120)}"

    def _read_body(self, body: bytes) -> None:
        """Many servers call a stream JSON or plain text."""
        start = body.removeprefix(b"\xef\xbb\xbf").lstrip()
        self._has_events = start.startswith((b"data:", b"event:"))
        if self._spec.reply == _WHOLE and self._content_type == "text/plain" and not self._has_events:
            self._read(body.decode("utf-8-sig", errors="replace"))
            return
        try:
            value = jsonio.decode(start or b"null", _ANY)
        except ValueError:
            self._is_stream = self._has_events or start.partition(b"\n")[0].rstrip().endswith(b"}")
            if not self._is_stream:
                words = one_line(body.decode(errors="replace"), 120)
                raise UnusableError(f"the response is not JSON: {words}") from None
            self.feed(start)
        else:
            self._read(value)

    def _event_data(self, chunk: bytes) -> Iterator[bytes]:
        for line in self._lines.whole_lines(chunk):
            if not self._has_events:
                yield from filter(None, [line.strip()])
                continue
            field, _, value = line.partition(b":")
            if field == b"data":
                self._data.append(value.removeprefix(b" "))
            elif field == b"event":
                self._event_name = value.strip()
            elif line.startswith(b"{"):  # a bare error, or JSON lines under the wrong type
                yield line
            elif not line:
                if self._data or self._event_name:
                    yield b"\n".join(self._data)
                self._data, self._event_name = [], b""

    def _read_event(self, data: bytes) -> None:
        if self._event_name == b"error":
            raise _error_event(data.decode(errors="replace"))
        if data.strip() == _END or self._event_name in (b"done", b"end"):
            self.has_ended |= not self._spec.done or data.strip() == _END
        if data.strip() == _END or not data or self._event_name == b"ping":
            return
        value = self._parsed(data)
        if isinstance(value, dict) and (
            _is_error(value.get("error")) or "error" in map(value.get, ("type", "event"))
        ):
            raise _error_event(text_of(value.get("error") or value))
        self.events += 1
        self._read(value)
        self.has_ended |= bool(self._paths.find("done", value))

    def _parsed(self, data: bytes) -> object:
        """With the path `@`, events may be bare text, in which 42 and true are words like any other."""
        is_text = self._spec.reply == _WHOLE and self._has_events
        if self._event_name in (b"done", b"end") and not data.startswith(b"{"):
            return None
        try:
            value = jsonio.decode(data, _ANY)
        except ValueError:
            if not is_text:
                words = one_line(data.decode(errors="replace"), 120)
                raise TransientError(f"an event of the stream is cut, or is not JSON: {words}") from None
            value = None
        return data.decode(errors="replace") if is_text and not isinstance(value, str | dict) else value

    def _read(self, value: object) -> None:
        find = self._paths.find
        self._last = self._last if value is None else value
        if piece := self._piece(find("reply", value)):
            if self._spec.cumulative:
                self._text.clear()
            self._text.append(piece)
        self._sources += listed(find("sources", value))
        calls = listed(find("tool_calls", value))
        if calls and self._spec.cumulative:
            self._calls.clear()
        for call in calls:
            self._add_call(call)
        for name, count in self._counts.items():
            self._counts[name] = find(name, value) or count

    def _piece(self, found: object) -> str:
        if isinstance(found, list) and all(isinstance(part, str) for part in found):
            return ("" if self._is_stream else "\n").join(found)
        # In a stream, a condition gives false for the events that do not meet it, and `@` gives any event.
        skipped = found is False or (isinstance(found, dict) and self._spec.reply == _WHOLE)
        return "" if found in (None, {}) or (self._is_stream and skipped) else text_of(found)

    def _add_call(self, value: object) -> None:
        """A stream may give a call's arguments in pieces with its `index`, or give a whole call twice."""
        call = read_call(value)
        index = value.get("index") if isinstance(value, dict) else None
        if not self._is_stream:
            self._calls[object()] = call
            return
        key = call.id or (self._latest.get(str(index)) if not call.name else None) or object()
        if index is not None and (begun := self._calls.get(key)):
            call = ToolCall(begun.name, begun.arguments + call.arguments, begun.id)
        self._calls[key], self._latest[str(index)] = call, key


def _shape(value: object) -> str:
    """With nothing of its content, so that one fault reads the same for every item."""
    if isinstance(value, dict):
        return f"has {keys_of(value)}"
    if isinstance(value, list):
        return "is a list" + (f", whose first entry {_shape(value[0])}" if value else "")
    return "is text" if isinstance(value, str) else "is a single value"


def _error_event(words: str) -> UnusableError:
    return UnusableError(f"the stream ended in an error: {one_line(words, 200)}")
