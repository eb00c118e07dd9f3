"""What the batch APIs have in common. Each method is one step of a batch's life, and none tries twice."""

import os
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import IO, Any, Literal, NamedTuple, TypeVar

import aiohttp
import msgspec
from msgspec import Struct
from yarl import URL

from fire_tui.core import jsonio
from fire_tui.core.errors import CallError, RejectedError, TransientError
from fire_tui.core.text import one_line
from fire_tui.providers.failures import Complaint
from fire_tui.providers.http import HttpProvider
from fire_tui.providers.receive import MOST_REPLY_BYTES, read_start

Shape = TypeVar("Shape")

# The longest silence that is waited out, and the deadline of a small request. --timeout may lower them.
_PATIENCE_SECONDS = 300.0
# An upload that stalls reads nothing, so only an overall deadline ends it.
_UPLOAD_TIMEOUT = aiohttp.ClientTimeout(total=2 * 3600, sock_connect=30, sock_read=900)
_CHUNK_BYTES = 1 << 18
_ABSENT = (404, 405, 410, 501)


class BatchApiError(Exception):
    """A step failed. `status` is 0 where no answer came."""

    def __init__(self, cause: Exception, status: int = 0, *, is_full: bool = False) -> None:
        super().__init__(one_line(str(cause), 500))
        self.status = status
        # The provider takes no batch of this size now, and may take a smaller or a later one.
        self.is_full = (is_full or status == 413) and not isinstance(cause, RejectedError)
        self.is_transient = isinstance(cause, TransientError) and status not in _ABSENT
        self.retry_after = (cause.retry_after or 0.0) if isinstance(cause, TransientError) else 0.0

    @property
    def is_absent(self) -> bool:
        return self.status in _ABSENT

    @property
    def did_nothing(self) -> bool:
        """Otherwise the provider may have done what it was asked, and only its answer was lost."""
        return 400 <= self.status < 500 and self.status not in (408, 409, 499)


class Unconfirmed(Exception):
    """A batch that may be ours has not ended, and only its results will tell."""


JobState = Literal["queued", "running", "cancelling", "completed", "expired", "cancelled", "failed"]


class Job(Struct, frozen=True):
    """A batch as its provider sees it."""

    id: str
    state: JobState
    answered: int = 0  # requests with a reply, which are billed
    failed: int = 0
    files: tuple[str, ...] = ()  # of results
    error: BatchApiError | None = None  # why it failed as a whole

    @property
    def has_ended(self) -> bool:
        return self.state not in ("queued", "running", "cancelling")


class Result(NamedTuple):
    """One line of the results, as the response that a live request would have got."""

    id: str
    status: int  # `NOT_RUN`, or as in HTTP
    body: Any = None


NOT_RUN = 0  # the batch ended before it came to this request


class BatchApi(ABC):
    """It speaks for one model at one address, through that provider's session and key.

    A `token` is ours, and marks all that we make there. A `handle` is what `prepare` gave.
    """

    most_requests: int
    most_bytes: int
    most_line_bytes = MOST_REPLY_BYTES

    def __init__(self, provider: HttpProvider) -> None:
        self.provider = provider
        self._route = provider.route
        self._headers: dict[str, str] = {}
        self._patience = min(self._route.spec.timeout, _PATIENCE_SECONDS)

    @abstractmethod
    def line(self, request_id: str, body: bytes) -> bytes:
        """A request as the batch's file holds it."""

    @abstractmethod
    async def check(self) -> None:
        """Asks the API something free, to see that it is there."""

    @abstractmethod
    async def prepare(self, token: str, lines: IO[bytes]) -> str:
        """All that comes before the batch is bought, such as an upload."""

    @abstractmethod
    async def create(self, token: str, handle: str, lines: IO[bytes]) -> Job:
        """Buys the batch. No API knows a repeated call from a new one, so never call it twice."""

    @abstractmethod
    async def find(self, token: str, handle: str, requests: int) -> Job | None:
        """The batch that `create` made, if its answer was lost. May raise `Unconfirmed`."""

    @abstractmethod
    async def poll(self, job_id: str) -> Job: ...

    @abstractmethod
    def results(self, job: Job) -> AsyncIterator[Result]:
        """In any order. A line that cannot be read is left out."""

    @abstractmethod
    async def cancel(self, job_id: str) -> None: ...

    @abstractmethod
    async def remove(self, token: str, handle: str, job_id: str, files: Sequence[str]) -> None:
        """Deletes our requests and their results. With no `handle`, `prepare` may have been cut short."""

    def addressed(self, body: bytes, served_live: str) -> bytes:
        """The body, with the model as a batch must name it. `served_live` is from a live reply."""
        return body

    def may_take_batches(self, error: CallError) -> bool:
        """Whether a model that refused a live request so may be one that takes nothing but batches."""
        return False

    def _is_full(self, complaint: Complaint) -> bool:
        return "token_limit_exceeded" in complaint.codes or complaint.says("enqueued")

    def _address(self, path: str, **query: str | int) -> URL:
        return URL(self._route.address(path)).update_query({k: v for k, v in query.items() if v})

    def _refusal(self, status: int, body: bytes, headers: Mapping[str, str], url: URL) -> BatchApiError:
        failure = self.provider.connection.failure(status, body, headers, url)
        return BatchApiError(
            self.provider.connection.error(failure), status, is_full=self._is_full(failure.complaint)
        )

    def _failed(self, body: object, status: int = 400) -> BatchApiError:
        """For a batch that was taken, and then failed as a whole."""
        return self._refusal(status, jsonio.encode(body), {}, URL(self._route.base))

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        url: URL,
        data: Any = None,
        headers: Mapping[str, str] | None = None,
        *,
        is_download: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        timeout = _UPLOAD_TIMEOUT
        if isinstance(data, bytes | None):
            total = None if is_download else self._patience
            timeout = aiohttp.ClientTimeout(total=total, sock_connect=30, sock_read=self._patience)
        try:
            async with self.provider.connection.open(
                method, url, data, {**self._headers, **(headers or {})}, timeout
            ) as got:
                if got.status >= 400 or (got.status >= 300 and not _moved_within_host(got)):
                    raise self._refusal(got.status, await read_start(got, 1 << 16), got.headers, url)
                yield got
        except (aiohttp.ClientError, TimeoutError) as error:
            raise BatchApiError(self.provider.connection.network_error(error)) from None
        except TransientError as error:
            raise BatchApiError(error) from None

    async def _call(
        self,
        method: str,
        url: URL,
        shape: type[Shape],
        data: Any = None,
        headers: Mapping[str, str] | None = None,
    ) -> Shape:
        async with self._open(method, url, data, headers) as response:
            try:
                return jsonio.decode(await read_start(response, MOST_REPLY_BYTES) or b"{}", _decoder(shape))
            except ValueError as error:
                raise TransientError(f"the batch API's answer cannot be read: {error}") from None

    async def _post(self, url: URL, shape: type[Shape], body: object) -> Shape:
        return await self._call("POST", url, shape, jsonio.encode(body))

    async def _upload(
        self,
        url: URL,
        shape: type[Shape],
        lines: IO[bytes],
        headers: Mapping[str, str],
        around: tuple[bytes, bytes] = (b"", b""),
        skip: int = 0,
    ) -> Shape:
        """Sends the file a piece at a time, between the two texts and without its first `skip` bytes."""

        async def pieces() -> AsyncIterator[bytes]:
            yield around[0]
            lines.seek(skip)
            while piece := lines.read(_CHUNK_BYTES):
                yield piece
            yield around[1]

        length = size_of(lines) - skip + sum(map(len, around))
        return await self._call("POST", url, shape, pieces(), {**headers, "Content-Length": str(length)})

    async def _download(
        self, url: URL, shape: type[Shape], read: Callable[[Shape], Result], hops: int = 3
    ) -> AsyncGenerator[Result, None]:
        decoder = _decoder(shape)
        async with self._open("GET", url, is_download=True) as response:
            if not (moved := _moved_within_host(response)):
                async for line in _lines(response):
                    try:
                        result = read(jsonio.decode(line, decoder))
                    except ValueError:
                        continue
                    yield result
                return
        if not hops:
            raise BatchApiError(TransientError("the results are redirected again and again"))
        async for result in self._download(moved, shape, read, hops - 1):
            yield result

    async def _delete(self, urls: Iterable[URL]) -> None:
        """One that cannot be deleted does not keep the others there. One that is gone is no error."""
        errors = []
        for url in urls:
            try:
                async with self._open("DELETE", url):
                    pass
            except BatchApiError as error:
                errors += [error] * (error.status != 404)
        if errors:
            raise max(errors, key=lambda error: error.is_transient)


def size_of(file: IO[bytes]) -> int:
    return file.seek(0, os.SEEK_END)


def _decoder(shape: type[Shape]) -> "msgspec.json.Decoder[Shape]":
    return msgspec.json.Decoder(shape, strict=False)  # Google writes counts as text.


def _moved_within_host(response: aiohttp.ClientResponse) -> URL | None:
    """Where a download has moved to. Any other redirect would carry the key to another host."""
    if response.method != "GET" or not 300 <= response.status < 400:
        return None
    try:
        target = response.url.join(URL(response.headers["Location"]))
    except (KeyError, ValueError):
        return None
    return target if target.origin() == response.url.origin() else None


async def _lines(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    start = bytearray()
    async for chunk in response.content.iter_chunked(_CHUNK_BYTES):
        *whole, rest = chunk.split(b"\n")
        for line in whole:
            yield bytes(start) + line
            start.clear()
        if len(start) <= MOST_REPLY_BYTES:
            start += rest
    yield bytes(start)
