"""Batches as a run stores them: a row for each, and a submitted call for each request that is still out."""

import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec
from msgspec import Struct

from fire_tui.core import jsonio
from fire_tui.core.types import Role
from fire_tui.stats.status import BatchView
from fire_tui.store.calls import REMOVE_CALL, UNANSWERED, ReplyKey, Row, insertion
from fire_tui.store.reader import RunReader

if TYPE_CHECKING:
    from fire_tui.store.writer import RunWriter

# Each is saved before the work that it names begins, so after a crash it says what may have happened.
BatchState = Literal[
    "filling",  # nothing has left this machine
    "uploading",  # its file may be at the provider, and nothing is bought
    "creating",  # it may be bought
    "open",  # it is bought, and its id is known
    "collected",  # none of its requests is out, and its files may still be there
    "closed",
]
_PAGE = 512
_SAVE = insertion("batches", "id, role, callee, token, state, at, body").replace("INSERT", "REPLACE")
# An overflow file may be merged twice.
_ADD_REQUEST = insertion(
    "calls",
    "id, item, model, repeat, role, callee, turn, sample, state, request_hash, at, most_cost, batch, body",
).replace("INSERT", "INSERT OR IGNORE")
_COLUMNS = "id, item, model, repeat, turn, sample, request_hash, most_cost, CAST(body AS BLOB)"


class Batch(Struct):
    id: int
    role: Role
    callee: str
    token: str
    url: str
    at: float
    for_tools: bool = False  # it is in the other API that the provider wants for tools
    state: BatchState = "filling"
    requests: int = 0
    size: int = 0  # of its requests, in bytes
    handle: str = ""  # what the provider gave for its file
    job_id: str = ""
    files: tuple[str, ...] = ()  # of results
    # As last heard, while it is open.
    progress: str = "queued"
    finished: int = 0
    was_missing: bool = False  # the user has been told that it cannot be collected
    trouble: str = ""  # why its files were not deleted

    @property
    def view(self) -> BatchView:
        state = self.progress if self.state == "open" else self.state
        age = time.time() - self.at
        return BatchView(
            self.callee, self.role, state, self.requests, self.finished, age, self.job_id, self.trouble
        )


class RequestOutline(Struct, frozen=True, omit_defaults=True, gc=False):
    """What reading a reply needs to know of its request. It is the body of the submitted call."""

    text: str  # empty, so that this also reads as the `Reply` that any call's body is
    most_input: int  # tokens
    prompt_bytes: int
    limit: int | None = None
    revision: int = 0  # of the settings
    messages: int = 1
    tools: tuple[str, ...] = ()
    goes_on: bool = False
    has_called: bool = False  # whether its history holds a call to a tool
    marks: tuple[tuple[int, int], ...] = ()  # for the provider's cache


class Submitted(NamedTuple):
    id: int
    key: ReplyKey
    turn: int
    sample: int
    request_hash: bytes
    most_cost: float
    outline: RequestOutline


_BATCH, _OUTLINE = msgspec.json.Decoder(Batch), msgspec.json.Decoder(RequestOutline)


def unclosed_batches(store: RunReader) -> list[Batch]:
    if not store.db.select("1 FROM main.sqlite_master WHERE name = 'batches'"):  # format 1
        return []
    rows = store.db.select("body FROM batches WHERE state != 'closed' ORDER BY id")
    return [store.db.decode(_BATCH, body) for (body,) in rows]


def batch_views(store: RunReader) -> tuple[BatchView, ...]:
    return tuple(batch.view for batch in unclosed_batches(store))


class BatchRows:
    def __init__(self, store: "RunWriter") -> None:
        self._store = store
        self._unsaved: list[Row] = []

    def new(self, role: Role, callee: str, token: str, url: str, for_tools: bool) -> Batch:
        last = self._store.db.select("ifnull(max(id), 0) FROM batches")[0][0]
        batch = Batch(last + 1, role, callee, token, url, time.time(), for_tools)
        self.save(batch)
        return batch

    def add(self, batch: Batch, call: Submitted) -> None:
        """It is saved with the batch, or sooner."""
        who = batch.role, batch.callee, call.turn, call.sample
        about = call.request_hash, batch.at, call.most_cost or None, batch.id, jsonio.encode(call.outline)
        self._unsaved.append((call.id, *call.key, *who, "submitted", *about))
        if len(self._unsaved) >= _PAGE:
            self.save(batch)

    def save(self, batch: Batch, state: BatchState | None = None) -> None:
        batch.state = state or batch.state
        row = batch.id, batch.role, batch.callee, batch.token, batch.state, batch.at, jsonio.encode(batch)
        calls, self._unsaved = self._unsaved, []
        self._store.saver.write((_SAVE, [row]), *[(_ADD_REQUEST, calls)] * bool(calls))

    def request(self, batch: Batch, number: int) -> Submitted | None:
        """None once its result is stored."""
        query = f"{_COLUMNS} FROM calls WHERE id = ? AND batch = ? AND state = 'submitted'"
        return next(map(self._read, self._store.db.select(query, number, batch.id)), None)

    def pages(self, batch: Batch) -> Iterator[list[Submitted]]:
        """The requests that are still out."""
        self.save(batch)
        self._store.flush()
        query = f"id FROM calls WHERE {UNANSWERED} AND state = 'submitted' AND batch = ?"
        (ids,) = self._store.db.select(f"json_group_array(id) FROM (SELECT {query})", batch.id)[0]
        ids = sorted(msgspec.json.decode(ids))
        for start in range(0, len(ids), _PAGE):
            page = ",".join(map(str, ids[start : start + _PAGE]))
            yield list(map(self._read, self._store.db.select(f"{_COLUMNS} FROM calls WHERE id IN ({page})")))

    def remove(self, calls: Sequence[Submitted]) -> None:
        if calls:
            self._store.saver.write((REMOVE_CALL, [(call.id,) for call in calls]))

    def _read(self, row: Sequence[Any]) -> Submitted:
        number, item, model, repeat, turn, sample, digest, most, body = row
        outline = self._store.db.decode(_OUTLINE, body)
        return Submitted(number, ReplyKey(item, model, repeat), turn, sample, digest, most or 0.0, outline)
