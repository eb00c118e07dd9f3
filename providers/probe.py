"""Asks a server about itself: its models, its weights, its context and how busy it is."""

from contextlib import suppress

import aiohttp
from msgspec.structs import replace
from yarl import URL

from fire_tui.core.errors import SettingsError, TransientError
from fire_tui.core.protocols import Attempt, ServerInfo, ServerLoad
from fire_tui.providers.connection import Connection
from fire_tui.providers.dialect import VLLM_RESPONSES, Dialect
from fire_tui.providers.failures import Failure
from fire_tui.providers.receive import MOST_REPLY_BYTES, read_start
from fire_tui.providers.request import RequestBuilder
from fire_tui.providers.server_info import (
    ListedModel,
    OllamaModel,
    read_listing,
    read_load,
    read_model_path,
    read_ollama_context,
    read_ollama_tag,
)

_TIMEOUT = aiohttp.ClientTimeout(total=10)


class Probe:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._route, self._redactor = connection, connection.route, connection.redactor
        self._spec, self._host = self._route.spec, self._route.host
        self._may_have_metrics = self._host.self_hosted
        self.is_ollama = self._host.cuts_prompts
        self.is_litellm = False
        self._digest = ""
        self._cuts_at: int | None = None

    async def describe(self, dialect: Dialect, requests: RequestBuilder) -> ServerInfo:
        try:
            response, body = await self._get(self._route.address(self._host.probe))
            if not self._host.probe:  # Only that there are credentials and a server can be known.
                return ServerInfo()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._connection.network_error(error) from None
        if response.headers.get("Server") == "llama.cpp":
            # It offers to keep a connection, and closes it after a stream, under the next request.
            self._connection.stop_reusing()
        if response.status != 200:
            failure = self._connection.failure_of(response, body)
            if _ends_the_check(failure):
                raise self._connection.error(failure)
            return ServerInfo()
        listed = read_listing(body)
        self.is_litellm |= bool(listed) and all(model.may_be_litellms for model in listed)
        ours = next((model for model in listed if self._spec.model in model.names), None)
        requests.learn_context(ours.context if ours else None)
        if ours and ours.owned_by == "vllm" and dialect.path == "responses":
            raise SettingsError(VLLM_RESPONSES)
        if self._host.cuts_prompts or (listed and all(model.may_be_ollamas for model in listed)):
            await self._read_tag()
        # Hosted providers answer to aliases that they do not list.
        if not (listed and self._host.self_hosted):
            return ServerInfo(weights=self._digest)
        names = dict.fromkeys(self._redactor.name(name) for model in listed for name in model.names)
        if ours is None:
            return ServerInfo(tuple(names))
        return ServerInfo(tuple(names), self._digest or await self._weights(ours), ours.context)

    async def _weights(self, listed: ListedModel) -> str:
        path = ""
        if "sglang" in (listed.owned_by, self._spec.provider):
            path = read_model_path(await self._page("model_info") or await self._page("get_model_info"))
        return self._redactor.name(path or listed.weights)

    async def _read_tag(self) -> OllamaModel | None:
        if tag := read_ollama_tag(await self._page("api/tags"), self._spec.model):
            self.is_ollama, self._digest = True, self._redactor.name(tag.digest)
        return tag

    async def load(self) -> ServerLoad | None:
        if not self._may_have_metrics:
            return None
        try:
            response, body = await self._get(self._route.beside_api("metrics"))
        except (aiohttp.ClientError, TimeoutError):
            return None
        if response.status != 200:
            # llama.cpp answers 501 unless it was started with --metrics.
            self._may_have_metrics = response.status in (408, 429, 500, 502, 503, 504)
            return None
        return read_load(body.decode(errors="replace"), self._spec.model)

    async def ask_ollama(self, attempt: Attempt) -> None:
        """Only a model that is loaded has a context, so this comes after the reply."""
        with suppress(TransientError):
            tag = await self._read_tag() or OllamaModel(
                self._spec.model if ":" in self._spec.model else f"{self._spec.model}:latest"
            )
            self._cuts_at = read_ollama_context(await self._page("api/ps"), tag) or self._cuts_at
        attempt.evidence = replace(attempt.evidence, weights=self._digest, cuts_at=self._cuts_at)

    async def _page(self, path: str) -> bytes:
        """One that only some servers have. Empty where this one does not."""
        try:
            response, body = await self._get(self._route.beside_api(path))
        except (aiohttp.ClientError, TimeoutError) as error:
            raise TransientError(str(self._connection.network_error(error))) from None
        return body if response.status == 200 else b""

    async def _get(self, address: str) -> tuple[aiohttp.ClientResponse, bytes]:
        async with self._connection.open("GET", URL(address), None, {}, _TIMEOUT) as response:
            return response, await read_start(response, MOST_REPLY_BYTES)


def _ends_the_check(failure: Failure) -> bool:
    """A key may be allowed to ask a model and not to list them, and many gateways have no list."""
    status = failure.complaint.status
    if status == 401:
        return "scope" not in failure.complaint.words
    return status in (402, 407, 502, 503) or (failure.is_explained and failure.meaning == "stop")
