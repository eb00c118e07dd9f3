"""A provider over HTTP, in any dialect."""

import time
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple

import aiohttp
from msgspec import Struct
from msgspec.structs import replace
from yarl import URL

from fire_tui.core import jsonio
from fire_tui.core.errors import SettingsError, TransientError
from fire_tui.core.protocols import Attempt, Evidence, SendAgain, ServerInfo, ServerLoad
from fire_tui.core.text import one_line
from fire_tui.core.types import Finish, Reply, Request, ToolCall, Usage
from fire_tui.providers.connection import ERROR_BYTES, Connection
from fire_tui.providers.dialect import Dialect, Draft, ErrorInReply, Unfinished, stated_cost
from fire_tui.providers.failures import Failure
from fire_tui.providers.native import packed
from fire_tui.providers.probe import Probe
from fire_tui.providers.receive import if_credible, read_start, receive_stream, receive_whole
from fire_tui.providers.request import RequestBuilder
from fire_tui.providers.route import Route
from fire_tui.providers.server_info import QuotaReader
from fire_tui.providers.streaming import Streaming
from fire_tui.providers.tool_calls import MALFORMED, normalised_calls

if TYPE_CHECKING:
    from fire_tui.providers.clouds.sign_in import Grant

_MOST_PIECES = 32
_MOST_RENEWALS = 2
# An error that comes sooner has cost no work.
_WORK_SECONDS = 1.0


class _Resend(Struct, frozen=True):
    """What one attempt leaves for the next."""

    most_tokens: int | None = None  # what fits beside this prompt
    continuation: dict[str, Any] | None = None  # fields that ask for the rest of a reply
    pieces: int = 0
    renewals: int = 0  # of a credential that was refused


_FIRST = _Resend()


class Sent(NamedTuple):
    """How a request was put, for reading its reply or its error."""

    prompt_bytes: int
    limit: int | None
    revision: int  # of the settings


class HttpProvider:
    def __init__(self, dialect: Dialect, route: Route, always_limited: bool) -> None:
        self.url = route.url
        self._dialect = dialect
        self.route = route
        self._spec, self._host = route.spec, route.host
        self._address = URL(route.address(dialect.path))
        self._always_limited = always_limited
        self._requests = RequestBuilder(dialect, always_limited)
        self.connection = Connection(route)
        self._redactor = self.connection.redactor
        self._probe = Probe(self.connection)
        self._quota = QuotaReader()
        self._streaming = Streaming(self._spec.stream, self._probe)
        self._for_tools: HttpProvider | None = None  # where requests with tools must use another API

    @property
    def sent(self) -> Mapping[str, object]:
        return self._requests.sent

    async def describe(self) -> ServerInfo:
        return await self._probe.describe(self._dialect, self._requests)

    async def load(self) -> ServerLoad | None:
        return await self._probe.load()

    def most_output_tokens(self, request: Request) -> int | None:
        return self.for_request(request)._requests.most_output_tokens()

    def for_request(self, request: Request) -> "HttpProvider":
        return self._for_tools if request.tools and self._for_tools else self

    def _prompt_and_limit(self, request: Request) -> tuple[bytes, int | None]:
        resend: _Resend = request.resend or _FIRST
        prompt = jsonio.encode(self._dialect.body(request) | (resend.continuation or {}))
        return prompt, self._requests.limit_for(len(prompt), resend.most_tokens)

    async def complete(self, request: Request, attempt: Attempt) -> Reply:
        if request.tools and self._for_tools:
            return await self._for_tools.complete(request, attempt)
        grant = await self.connection.grant() if self.connection.sign_in else None
        if (stream := self._streaming.is_on) != self._dialect.spec.stream:
            self._speak(type(self._dialect)(replace(self._spec, stream=stream), self._host))
        (prompt, limit), revision = self._prompt_and_limit(request), self._requests.revision
        try:
            try:
                return await self._post(prompt, limit, request, attempt, grant)
            except Failure as failure:
                self._renew_if_expired(grant, failure, request)
                raise SendAgain(self._mended(request, failure, len(prompt), limit, revision)) from None
        except Failure as failure:
            return self._outcome(failure, request, attempt)
        except aiohttp.ClientError as error:
            raise self.connection.network_error(error) from None

    async def close(self) -> None:
        await self.connection.close()

    # For batches, which have the same bodies as live requests

    @property
    def path(self) -> str:
        return self._dialect.path

    def whole_body(self, request: Request) -> tuple[bytes, Sent]:
        """The request as a batch holds it: not streamed."""
        prompt, limit = self._prompt_and_limit(request)
        return self._requests.whole_body(prompt, limit), Sent(len(prompt), limit, self._requests.revision)

    def read_whole(self, body: bytes, sent: Sent, request: Request, attempt: Attempt) -> Reply:
        """Raises as `complete` does, or `ErrorInReply`. It needs none of the request's words."""
        draft = Draft(attempt, request)
        try:
            self._dialect.read_whole(body, draft)
        except Unfinished as unfinished:
            raise unfinished.as_error(self._redactor.name(unfinished.reason)) from None
        except ValueError as error:
            raise self._unreadable(error) from None
        finally:
            attempt.waste = reply = self._reply(draft, draft.finish or "length", sent.prompt_bytes, request)
        if draft.finish is None:
            raise self._unfinished(draft, request, streamed_well=False)
        attempt.evidence = Evidence(self._requests.in_force(sent.limit))
        return reply

    def read_error(self, status: int, body: bytes, sent: Sent, request: Request) -> Reply:
        """Raises as `complete` does, unless the error is an outcome."""
        try:
            failure = self.connection.failure(status, body, {}, self._address, request.messages)
            raise SendAgain(self._mended(request, failure, *sent))
        except Failure as failure:
            return self._outcome(failure, request, Attempt())

    # One live request

    def _renew_if_expired(self, grant: "Grant | None", failure: Failure, request: Request) -> None:
        resend: _Resend = request.resend or _FIRST
        status = failure.complaint.status
        has_expired = status == 401 or (status == 403 and failure.complaint.says("expired"))
        if grant and self.connection.sign_in and has_expired and resend.renewals < _MOST_RENEWALS:
            self.connection.sign_in.refused(grant)
            renewed = replace(request, resend=replace(resend, renewals=resend.renewals + 1))
            raise SendAgain(renewed, why="the credentials had expired") from None

    def _outcome(self, failure: Failure, request: Request, attempt: Attempt) -> Reply:
        """The reply that a filter's refusal or the like stands for. Any other failure is raised."""
        if at_once := failure.most_at_once:
            attempt.quota = self._quota.capped_at(at_once)
        is_malformed = failure.meaning == "malformed_call" and bool(request.tools)
        if failure.meaning not in ("refused", "cut") and not is_malformed:
            raise self.connection.error(failure) from None
        so_far, attempt.waste = attempt.waste or Reply(""), None
        if is_malformed:
            calls = normalised_calls([ToolCall(MALFORMED)], request)
            return replace(so_far, finish="stop", tool_calls=calls, native=None)
        if failure.meaning == "cut":
            return replace(so_far, finish="length")
        return replace(so_far, finish="refusal", refusal=self._redactor.error(failure.complaint.message))

    def _mended(
        self, request: Request, failure: Failure, prompt_bytes: int, limit: int | None, revision: int
    ) -> Request:
        """What to send in place of a refused request. Raises the failure if nothing would help."""
        if failure.complaint.status in (400, 422):
            if request.tools and failure.complaint.says("use v1 responses"):
                self._use_responses_for_tools(failure)
                return replace(request, resend=None)
            self._dialect.give_way(failure.complaint)
            if len(self._prompt_and_limit(request)[0]) != prompt_bytes:
                return request
        resend: _Resend = request.resend or _FIRST
        most_tokens = self._requests.mend(failure, limit, prompt_bytes, revision) or resend.most_tokens
        return replace(request, resend=replace(resend, most_tokens=most_tokens))

    def _use_responses_for_tools(self, failure: Failure) -> None:
        """OpenAI's newer models take no tools on the chat API while they reason. A name does not tell which
        they are, since a deployment or a gateway may have any."""
        if self._spec.api or "responses" not in self._host.apis or self._dialect.path == "responses":
            failure.meaning, failure.advice = "wrong_setting", 'Set api = "responses" for it in fire.toml'
            raise failure
        self.for_tools()

    def for_tools(self) -> "HttpProvider":
        from fire_tui.providers.dialects.openai_responses import OpenAIResponses

        if not self._for_tools:
            other = copy(self)
            other._requests = RequestBuilder(self._dialect, self._always_limited)
            other._streaming = Streaming(self._spec.stream, self._probe)
            other._speak(OpenAIResponses(self._spec, self._host))
            self._for_tools = other
        return self._for_tools

    async def _post(
        self, prompt: bytes, limit: int | None, request: Request, attempt: Attempt, grant: "Grant | None"
    ) -> Reply:
        draft, dialect, started = Draft(attempt, request), self._dialect, time.monotonic()
        resend: _Resend = request.resend or _FIRST
        body = self._requests.body(prompt, limit)
        try:
            async with self.connection.post(self._address, body, grant) as response:
                attempt.quota = self._quota.read(response.headers) or attempt.quota
                if response.status != 200:
                    said = await read_start(response, ERROR_BYTES)
                    raise self.connection.failure_of(response, said, request.messages)
                if dialect.spec.stream and self._streaming.must_drop(response.headers):
                    raise SendAgain(request, why="LiteLLM's streams do not show whether they are whole")
                ended_well = await self._receive(response, dialect, draft, request, attempt)
            if response.headers.get("x-dashscope-partialresponse") == "true":
                raise TransientError("the server ran out of time and sent part of the reply; try --stream")
            if draft.finish is None:
                raise self._unfinished(draft, request, streamed_well=ended_well and dialect.spec.stream)
            self._streaming.saw_finish_reason()
            fell_back = response.headers.get("x-litellm-attempted-fallbacks", "0") != "0"
            attempt.evidence = Evidence(self._requests.in_force(limit), fell_back, resend.pieces > 0)
            if self._streaming.is_forced and dialect.spec.stream:
                attempt.evidence = replace(attempt.evidence, unsure_end=True)
            if self._probe.is_ollama:
                await self._probe.ask_ollama(attempt)
            return self._reply(draft, draft.finish, len(prompt), request)
        except Unfinished as unfinished:
            attempt.waste = self._reply(draft, "length", len(prompt), request)
            raise unfinished.as_error(self._redactor.name(unfinished.reason)) from None
        except BaseException as error:
            if _may_be_billed(error, draft, seconds := time.monotonic() - started):
                if not (draft.finish or draft.continuation or isinstance(error, SendAgain | SettingsError)):
                    # Some servers count as they go, and had not done.
                    draft.usage = None
                attempt.waste = self._reply(draft, "length", len(prompt), request)
            if not dialect.spec.stream and self._streaming.is_forced_by(error, seconds):
                raise SendAgain(request, why="it cannot be answered without a stream") from None
            raise

    async def _receive(
        self,
        response: aiohttp.ClientResponse,
        dialect: Dialect,
        draft: Draft,
        request: Request,
        attempt: Attempt,
    ) -> bool:
        """Whether the response ended in good order."""
        headers = response.headers
        attempt.accepted()
        try:
            if dialect.spec.stream or (self._spec.stream and response.content_type == "text/event-stream"):
                return await receive_stream(response, dialect, draft, attempt)
            await receive_whole(response, dialect, draft)
            draft.usage = _with_gateway_cost(draft.usage, headers)
            return True
        except ErrorInReply as error:
            raise self.connection.failure_of(response, error.body, request.messages) from None
        except ValueError as error:
            raise self._unreadable(error) from None
        finally:
            if behind := headers.get("x-litellm-model-name"):
                draft.served_model = f"{behind} as {draft.served_model or self._spec.model}"

    def _unreadable(self, error: ValueError) -> TransientError:
        return TransientError(f"the reply cannot be read: {one_line(self._redactor.error(str(error)))}")

    def _unfinished(self, draft: Draft, request: Request, *, streamed_well: bool) -> Exception:
        resend: _Resend = request.resend or _FIRST
        if draft.continuation not in (None, resend.continuation) and resend.pieces < _MOST_PIECES:
            resend = replace(resend, continuation=draft.continuation, pieces=resend.pieces + 1)
            return SendAgain(replace(request, resend=resend), continues=True, why="the reply goes on")
        if streamed_well and (draft.text or draft.tool_calls) and not draft.continuation:
            self._streaming.saw_no_finish_reason()
            if not self._streaming.is_on:
                return SendAgain(request, why="the server's streams have no finish reason")
        return TransientError("the reply ended before its finish reason")

    def _speak(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._address = URL(self.route.address(self._dialect.path))
        self._requests.use(self._dialect)

    def _reply(self, draft: Draft, finish: Finish, prompt_bytes: int, request: Request) -> Reply:
        redact, name = self._redactor.reply, self._redactor.name
        text, reasoning = "".join(draft.text), "".join(draft.reasoning)
        if request.goes_on or request.tools or len(request.messages) > 2:
            # Signatures are no tokens, and templates leave out earlier reasoning.
            prompt_bytes = sum(len(message.content) for message in request.messages)
        native = draft.native or None
        if native:
            # The rest of a reply will follow its beginning, so offsets in it would be wrong.
            is_rest = request.resend and request.resend.pieces
            native = packed(
                native, "" if is_rest else redact(text), "" if is_rest else redact(reasoning), redact
            )
        # Ollama counts only what it has kept of a prompt.
        usage = if_credible(
            draft.usage, 0 if self._probe.is_ollama else prompt_bytes, len(text) + len(reasoning)
        )
        if usage and usage.service_tier not in ("", "default"):
            usage = replace(usage, service_tier=name(usage.service_tier))
        calls = [
            ToolCall(name(call.name), redact(call.arguments), redact(call.id)) for call in draft.tool_calls
        ]
        return Reply(
            text=redact(text),
            reasoning=redact(reasoning),
            finish=finish,
            refusal=redact(draft.refusal),
            usage=usage,
            served_model=name(draft.served_model),
            tool_calls=normalised_calls(calls, request) if calls else (),
            native=native,
        )


def _with_gateway_cost(usage: Usage | None, headers: Mapping[str, str]) -> Usage | None:
    """LiteLLM's header. That of a stream is sent before the cost is known."""
    if usage and not usage.stated_cost and (header := headers.get("x-litellm-response-cost")):
        with suppress(ValueError):
            return replace(usage, stated_cost=stated_cost(float(header)))
    return usage


def _may_be_billed(error: BaseException, draft: Draft, seconds: float) -> bool:
    if isinstance(error, Failure) and not (draft.text or draft.reasoning or draft.tool_calls):
        return error.may_be_billed(at_once=seconds < _WORK_SECONDS)
    return not isinstance(error, aiohttp.ClientConnectorError | aiohttp.ClientHttpProxyError)
