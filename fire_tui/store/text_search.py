"""Finding a text in a run's questions and replies.

Rows are searched as the bytes that are stored, and decoded only where a match is in doubt. A large run is
searched in batches by worker processes, which run this module: threads would share Python's lock with the
screen and the engine.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from queue import Empty, SimpleQueue

import msgspec
import regex

from fire_tui.core import jsonio
from fire_tui.core.types import Item, Reply, own_words
from fire_tui.store.database import Database, transaction
from fire_tui.store.documents import with_documents
from fire_tui.store.overflow import OVERFLOW, read_with_overflow

_ITEM, _REPLY = msgspec.json.Decoder(Item), msgspec.json.Decoder(Reply)
# A stored reply begins with its text, and any reasoning comes next. Inside a JSON string every quote is
# escaped, so a comma and a quote together show that the string has ended.
_TEXT, _REASONING, _NEXT_FIELD = b'{"text":"', b',"reasoning":"', b',"'
_QUESTION = b',"question":"'
_HEADS = (1 << 11, 1 << 13)  # bytes that are read, one after the other, in search of the text's end
_LONGEST_ESCAPE = 6
_BATCH_BYTES, _BATCH_ITEMS, _MOST_WORKERS = 32 << 20, 1000, 8


class Query(msgspec.Struct, frozen=True):
    text: str
    model: str
    questions: bool = True
    reasoning: bool = False  # what a server sent apart from the reply's text
    # Whether replies may have calls and sources, which are stored after the reasoning.
    tools: bool = False


def _pattern(text: str) -> "regex.Pattern[bytes]":
    """The text's UTF-8, in either case."""

    def either_case(letter: str) -> bytes:
        if letter.isascii() or letter.lower() == letter.upper():
            return bytes(regex.escape(letter.encode()))
        forms = {form for form in (letter, letter.lower(), letter.upper()) if len(form) == 1}
        return b"(?:%s)" % b"|".join(form.encode() for form in forms)

    has_case = any(letter.isascii() and letter.isalpha() for letter in text)
    return regex.compile(b"".join(map(either_case, text)), regex.IGNORECASE if has_case else 0)


def _escaped(text: str) -> str:
    return jsonio.encode(text).decode()[1:-1]


class _Matcher:
    def __init__(self, query: Query) -> None:
        self._query, text = query, query.text
        # Arguments and results are mostly JSON, in which the text may be escaped.
        spellings = dict.fromkeys([text, _escaped(text), json.dumps(text)[1:-1]] if query.tools else [text])
        self._plain = [_pattern(each) for each in spellings]
        self._stored = [_pattern(_escaped(each)) for each in spellings]
        self._documents: dict[str, bool] = {}  # by SHA-256

    def keys(self, db: Database, keys: Sequence[int]) -> list[int]:
        found: set[int] = set()
        with db.explaining_damage(), transaction(db.connection, "DEFERRED"):
            for key, body in self._replies(db, keys):
                if key not in found and self._in_reply(db, body):
                    found.add(key)
            # Second, since a word of our instruction or of a field's name has every item decoded.
            if self._query.questions:
                left = _listed([key for key in keys if key not in found])
                rows = db.stream(f"key, CAST(body AS BLOB) FROM items WHERE key IN {left}")
                found.update(key for key, body in rows if self._in_item(db, body))
        return sorted(found)

    def _in_item(self, db: Database, body: bytes) -> bool:
        match = self._stored[0].search(body)
        if match and _is_within(body, _QUESTION, body.find(_QUESTION), match):
            return True
        if not match and b'"documents":' not in body:
            return False
        item = db.decode(_ITEM, body)
        if self._plain[0].search(f"{item.id}\n{item.question}".encode()):
            return True
        if item.documents:
            if any(self._in_document(db, each.sha256) for each in item.documents):
                return True
            item = with_documents(item, lambda _: "")
        texts = [each.name for each in item.documents]
        if item.is_episode:  # Its transcript shows every message.
            texts += (message.content for part in (item, *item.turns) for message in part.messages)
        elif item.messages:  # Without the instruction on the answer's form, which every item would match.
            texts += (*(each.content for each in item.messages[:-1]), own_words(item, item.messages[-1]))
        return bool(self._plain[0].search("\n".join(texts).encode()))

    def _in_document(self, db: Database, sha256: str) -> bool:
        if sha256 not in self._documents:
            rows = db.select("CAST(text AS BLOB) FROM documents WHERE sha256 = ?", sha256)
            self._documents[sha256] = any(self._plain[0].search(text) for (text,) in rows)
        return self._documents[sha256]

    def _replies(self, db: Database, keys: Sequence[int]) -> Iterator[tuple[int, bytes]]:
        query = self._query
        which = f"item IN {_listed(keys)} AND model = ? AND role IN ('model', 'tool') AND +state = 'answered'"
        # Only a real table's rows can be read in part, and older runs and overflows are seen through views.
        if query.reasoning or query.tools or not db.is_current or db.path.with_name(OVERFLOW).exists():
            yield from db.stream(f"item, CAST(body AS BLOB) FROM calls WHERE {which}", query.model)
            return
        for key, row in db.stream(f"item, id FROM calls WHERE {which}", query.model):
            with db.connection.blobopen("calls", "body", row, readonly=True) as blob:
                yield key, _before_reasoning(blob.read)

    def _in_reply(self, db: Database, body: bytes) -> bool:
        match = self._stored[0].search(body)
        if match and _is_within(body, _TEXT, 0, match):
            return True
        if match and self._query.reasoning and _is_within(body, _REASONING, body.find(_NEXT_FIELD), match):
            return True
        if not match and not any(each.search(body) for each in self._stored[1:]):
            return False
        reply = db.decode(_REPLY, body)
        calls = (part for call in reply.tool_calls for part in (call.name, call.arguments))
        shown = "\n".join([reply.text, reply.reasoning * self._query.reasoning, *calls, *reply.sources])
        return any(each.search(shown.encode()) for each in self._plain)


def _is_within(body: bytes, opening: bytes, at: int, match: "regex.Match[bytes]") -> bool:
    """Whether the match is surely whole characters of the JSON string that has this opening at this place."""
    start, end = match.span()
    return (
        body.startswith(opening, at)
        and at + len(opening) <= start
        and end < len(body) - 1
        and body.find(_NEXT_FIELD, at + len(opening), end + 1) < 0
        and b"\\" not in body[start - _LONGEST_ESCAPE : start]
    )


def _before_reasoning(read: Callable[[int], bytes]) -> bytes:
    """A stored reply with only its text, which spares reading the rest. Else all of it."""
    body = b""
    for size in _HEADS:
        body += read(size)
        if (end := body.find(_NEXT_FIELD)) >= 0:
            # With no text, it may have called a tool although it was offered none.
            if body.startswith(_REASONING, end) and end > len(_TEXT) + 1:
                return body[:end] + b"}"
            break
    return body + read(-1)


def _listed(keys: Sequence[int]) -> str:
    return f"({','.join(map(str, keys))})"


_matcher = lru_cache(2)(_Matcher)


class TextSearch:
    """For one thread at a time. Its workers start when first needed, and stay until it is closed."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_WORKERS), "search")
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def matches(
        self, db: Database, query: Query, keys: Sequence[int], item_count: int
    ) -> Generator[tuple[int, list[int]], None, None]:
        """Batch by batch, in order: how many keys it had, and those that match."""
        query = msgspec.json.decode(jsonio.encode(query), type=Query)  # Surrogates are as in stored text.
        stored = db.select("page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0]
        size = max(min(_BATCH_BYTES * item_count // stored, _BATCH_ITEMS), 1)
        batches = [keys[start : start + size] for start in range(0, len(keys), size)]
        # The first is searched here, while the workers start.
        later = [self._threads.submit(self._ask_worker, db.folder, query, batch) for batch in batches[1:]]
        try:
            for batch, asked in zip(batches, [None, *later], strict=False):
                found = asked.result() if asked else None
                yield len(batch), _matcher(query).keys(db, batch) if found is None else found
        finally:
            for each in later:
                each.cancel()

    def _ask_worker(self, folder: Path, query: Query, keys: Sequence[int]) -> list[int] | None:
        """None if it fails. The caller then searches the batch, and so meets any fault of the run itself."""
        try:
            worker = self._idle.get_nowait()
        except Empty:
            try:
                worker = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],  # -P: it imports nothing from the user's folder.
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                )
            except OSError:
                return None
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(msgspec.json.encode((os.fsencode(folder), query, keys)) + b"\n")
            worker.stdin.flush()
            found = msgspec.json.decode(worker.stdout.readline(), type=list[int])
        except (OSError, ValueError):
            _end(worker)
            return None
        self._idle.put(worker)
        return found

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            _end(self._idle.get())


def _end(worker: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), worker:
        worker.kill()


def _serve() -> None:
    """It ends with its input, and so with the process that started it."""
    for line in sys.stdin.buffer:
        folder, query, keys = msgspec.json.decode(line, type=tuple[bytes, Query, list[int]])
        db = Database(Path(os.fsdecode(folder)))
        with closing(db.connection):
            read_with_overflow(db)
            db.connection.execute("PRAGMA cache_size = 64")  # No page is read twice.
            print(_matcher(query).keys(db, keys), flush=True)


if __name__ == "__main__":
    _serve()
