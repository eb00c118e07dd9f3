"""Reads a response, whole or as server-sent events, into a draft, within a cap on its size."""

import asyncio
from codecs import BOM_UTF8
from contextlib import suppress
from typing import Protocol

import aiohttp

from fire_tui.core.errors import CallError
from fire_tui.core.protocols import Attempt
from fire_tui.core.types import Usage
from fire_tui.providers.dialect import Dialect, Draft, Unfinished

_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")


class _Parser(Protocol):
    stray: list[bytes]
    held_bytes: int

    def feed(self, chunk: bytes) -> list[bytes]: ...

    def finish(self) -> list[bytes]: ...


class EventParser:
    """Gives the data of each event, undecoded: a read can end inside a character."""

    __slots__ = ("_after_cr", "_at_start", "_data", "_unfinished", "held_bytes", "stray")

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._data: list[bytes] = []
        self._after_cr = False
        self._at_start = True
        # Lines that are no part of any event: a bare JSON error, or a whole reply that was not streamed.
        self.stray: list[bytes] = []
        # Bytes read since the last whole event.
        self.held_bytes = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        data = self._data
        if chunk[:6] == b"data: " and chunk[-2:] == b"\n\n" and not (data or self._unfinished):
            # Nearly every read is of whole events with one line each.
            events = chunk[6:-2].split(b"\n\ndata: ")
            if chunk.count(b"\n") == 2 * len(events) and b"\r" not in chunk:
                self._after_cr = self._at_start = False
                self.held_bytes = 0
                return events
        events = []
        for line in self.whole_lines(chunk):
            if not line:
                if data:
                    events.append(b"\n".join(data))
                    data.clear()
            elif line.startswith(b"data:"):
                data.append(line[6:] if line.startswith(b"data: ") else line[5:])
            elif not line.startswith(_OTHER_FIELDS):
                self.stray.append(line)
        self.held_bytes = 0 if events else self.held_bytes + len(chunk)
        return events

    def finish(self) -> list[bytes]:
        """The event that the body ended in, if any. It may be whole or cut."""
        return self.feed(b"\r\r") if self._unfinished or self._data else []

    def whole_lines(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        rest_of_crlf = self._after_cr and chunk.startswith(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        tail = None if chunk.endswith((b"\n", b"\r")) else lines.pop()
        if rest_of_crlf:
            del lines[0]
        if lines and self._unfinished:
            lines[0] = b"".join([*self._unfinished, lines[0]])
            self._unfinished.clear()
        if lines and self._at_start:
            lines[0] = lines[0].removeprefix(BOM_UTF8)
            self._at_start = False
        if tail:
            self._unfinished.append(tail)
        return lines


MOST_REPLY_BYTES = 16 << 20
# A stream wraps each token in a few hundred bytes.
MOST_STREAM_BYTES = 512 << 20
# How long a whole reply waits for its token counts and the end of the body.
_TRAILER_SECONDS = 3.0
# A token a string takes ten times the memory of its text, so pieces are joined as they pile up.
_LOOSE_PIECES = 512


async def read_start(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    """The body, or a little more than `most_bytes` of it."""
    body = bytearray()
    while len(body) <= most_bytes and (chunk := await response.content.readany()):
        body += chunk
    return bytes(body)


async def receive_whole(response: aiohttp.ClientResponse, dialect: Dialect, draft: Draft) -> None:
    body = await read_start(response, MOST_REPLY_BYTES)
    if len(body) > MOST_REPLY_BYTES:
        raise too_large()
    dialect.read_whole(body, draft)


async def receive_stream(
    response: aiohttp.ClientResponse, dialect: Dialect, draft: Draft, attempt: Attempt
) -> bool:
    """Whether the server closed the stream in good order."""
    content, stream = response.content, _Stream(_parser_for(response), dialect, draft, attempt)
    # A connection lost after the finish reason costs only the token counts. Before it, `finish` is unset.
    try:
        while draft.finish is None and stream.unfinished is None and (chunk := await content.readany()):
            stream.feed(chunk)
        if not content.at_eof():
            with suppress(TimeoutError):
                async with asyncio.timeout(_TRAILER_SECONDS):
                    while chunk := await content.readany():
                        stream.feed(chunk)
    except aiohttp.ClientError:
        pass
    stream.read_rest()
    if stream.unfinished:
        raise stream.unfinished
    return content.at_eof() and not content.exception()


def _parser_for(response: aiohttp.ClientResponse) -> _Parser:
    if "amazon.eventstream" in response.headers.get("Content-Type", ""):
        from fire_tui.providers.clouds.bedrock import EventStreamParser

        return EventStreamParser()
    return EventParser()


class _Stream:
    __slots__ = (
        "_attempt",
        "_bytes",
        "_dialect",
        "_draft",
        "_parser",
        "_unmeasured_bytes",
        "unfinished",
    )

    def __init__(self, parser: _Parser, dialect: Dialect, draft: Draft, attempt: Attempt) -> None:
        self._dialect = dialect
        self._draft = draft
        self._attempt = attempt
        self._parser = parser
        self._bytes = 0
        self._unmeasured_bytes = 0
        # Raised only after the token counts, which come last.
        self.unfinished: Unfinished | None = None

    def feed(self, chunk: bytes) -> None:
        draft, read_event = self._draft, self._dialect.read_event
        pieces = len(draft.text) + len(draft.reasoning) + draft.call_pieces
        for data in self._parser.feed(chunk):
            try:
                if data:
                    read_event(data, draft)
            except Unfinished as unfinished:
                self.unfinished = unfinished
        now_pieces = len(draft.text) + len(draft.reasoning)
        self._attempt.events += now_pieces + draft.call_pieces - pieces
        self._unmeasured_bytes += len(chunk)
        if now_pieces > _LOOSE_PIECES or self._unmeasured_bytes > 1 << 20:
            self._compact_and_measure()

    def read_rest(self) -> None:
        # The last event may have been cut; if it was needed, the draft stays unfinished.
        for data in self._parser.finish():
            with suppress(ValueError):
                self._dialect.read_event(data, self._draft)
        if self._parser.stray and self._draft.finish is None and not self.unfinished:
            self._dialect.read_whole(b"\n".join(self._parser.stray), self._draft)

    def _compact_and_measure(self) -> None:
        self._bytes += self._unmeasured_bytes
        self._unmeasured_bytes = 0
        size = self._parser.held_bytes + sum(map(len, self._parser.stray))
        size += sum(len(call.arguments) for call in self._draft.tool_calls)
        for pieces in (self._draft.text, self._draft.reasoning):
            pieces[:] = ["".join(pieces)]
            size += len(pieces[0])
        if size > MOST_REPLY_BYTES or self._bytes > MOST_STREAM_BYTES:
            raise too_large()


_MOST_TOKENS = 1 << 31
# Far beyond what any tokenizer packs into a token of ordinary text. Prompts may hold padded tables.
_MOST_CHARACTERS_A_TOKEN, _MOST_PROMPT_BYTES_A_TOKEN = 20, 100
_SPARE_TOKENS = 20


def if_credible(usage: Usage | None, prompt_bytes: int, characters: int) -> Usage | None:
    """Servers write 0, -1 or a fixed number for a count that they lack. Billed so, a reply would be free."""
    if usage is None or not usage.input or (characters and not usage.output):
        return None
    counts = usage.counts
    credible = (
        min(counts) >= 0
        and max(counts) <= _MOST_TOKENS
        and characters <= (usage.output + _SPARE_TOKENS) * _MOST_CHARACTERS_A_TOKEN
        and prompt_bytes <= (usage.input + _SPARE_TOKENS) * _MOST_PROMPT_BYTES_A_TOKEN
    )
    return usage if credible else None


def too_large() -> CallError:
    return CallError(f"the reply passed the limit of {MOST_REPLY_BYTES >> 20} MB")
