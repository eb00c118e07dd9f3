"""What a server says of itself: its models, how busy it is, and the account's limits."""

import re
from collections import defaultdict
from collections.abc import Mapping
from math import isfinite

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.protocols import Quota, ServerLoad


class _Meta(Struct):
    n_ctx: int | None = None
    n_params: int | None = None
    size: int | None = None


class ListedModel(Struct):
    id: str
    owned_by: object = None
    created: object = None
    aliases: list[str] | None = None
    root: str | None = None  # vLLM: the weights behind the name
    max_model_len: int | None = None
    meta: _Meta | None = None  # llama.cpp

    @property
    def names(self) -> list[str]:
        # Ollama lists `name:latest`, and answers to `name`.
        return [self.id, self.id.removesuffix(":latest"), *(self.aliases or [])]

    @property
    def may_be_ollamas(self) -> bool:
        return self.owned_by == "library" or (":" in self.id and not (self.root or self.meta))

    @property
    def may_be_litellms(self) -> bool:
        """It gives every model the owner and the date of OpenAI's gpt-3.5-turbo."""
        return self.created == 1677610602

    @property
    def context(self) -> int | None:
        return self.max_model_len or (self.meta.n_ctx if self.meta else None)

    @property
    def weights(self) -> str:
        if self.meta and self.meta.n_params:
            return f"{self.meta.n_params} parameters in {self.meta.size} bytes"
        return (self.root or "").rstrip("/")


class _Listing(Struct):
    data: list[ListedModel]


_LISTING = msgspec.json.Decoder(_Listing)


def read_listing(body: bytes) -> list[ListedModel]:
    """Empty where the body is not a list of models."""
    try:
        return jsonio.decode(body, _LISTING).data
    except ValueError:
        return []


_RUNNING = ("vllm:num_requests_running", "sglang:num_running_reqs", "llamacpp:requests_processing")
_WAITING = ("vllm:num_requests_waiting", "sglang:num_queue_reqs", "llamacpp:requests_deferred")
# It starts with a line break, not `^`, so that a page of histograms is skipped through quickly.
_SAMPLE = re.compile(
    rf"\n({'|'.join(_RUNNING + _WAITING)})(?:\{{(.*)\}})? +(\d{{1,9}}(?:\.\d*)?(?:e\+?0?\d)?)\b"
)
_MODEL = re.compile(r'\bmodel_name="([^"]*)"')


def read_load(page: str, model: str) -> ServerLoad | None:
    by_model: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for name, labels, value in _SAMPLE.findall("\n" + page):
        label = _MODEL.search(labels)
        by_model[label[1] if label else ""][name in _WAITING] += float(value)
    # A server with one model counts it under its first name, which need not be the one that we use.
    counts = next(iter(by_model.values())) if len(by_model) == 1 else by_model.get(model)
    return ServerLoad(round(counts[0]), round(counts[1])) if counts else None


def _gateway(kind: str) -> list[str]:
    """LiteLLM announces a limit for the key, and for each group that the key belongs to."""
    return [f"x-ratelimit-{holder}-limit-{kind}" for holder in ("api_key", "user", "team")]


# For each field of `Quota`, the headers that announce it. The lowest holds.
_LIMITS = {
    "requests": [
        "x-ratelimit-limit-requests",
        "anthropic-ratelimit-requests-limit",
        "x-litellm-key-rpm-limit",
        *_gateway("requests"),
    ],
    "tokens": [
        "x-ratelimit-limit-tokens",
        "anthropic-ratelimit-tokens-limit",
        "x-litellm-key-tpm-limit",
        *_gateway("tokens"),
    ],
    "input_tokens": ["anthropic-ratelimit-input-tokens-limit"],
    "output_tokens": ["anthropic-ratelimit-output-tokens-limit"],
    "at_once": _gateway("max_parallel_requests"),
}
_HEADERS = {name for names in _LIMITS.values() for name in names}
_PERIODS = {
    f"x-ratelimit-limit-{kind}": f"x-ratelimit-renewalperiod-{kind}" for kind in ("requests", "tokens")
}


class QuotaReader:
    __slots__ = ("_at_once", "_quota", "_values")

    def __init__(self) -> None:
        self._values: tuple[str | None, ...] = ()
        self._quota: Quota | None = None
        self._at_once: int | None = None  # as a refusal stated it

    def read(self, headers: Mapping[str, str]) -> Quota | None:
        """The same object for as long as the limits stay the same."""
        if _HEADERS.isdisjoint(map(str.lower, headers)):
            return None
        values = tuple(map(headers.get, _HEADERS))
        if values != self._values:
            self._values = values
            rates = {field: _lowest(names, headers) for field, names in _LIMITS.items()}
            at_once = int(rates.pop("at_once") or 0) or self._at_once
            quota = Quota(at_once=at_once, **rates)
            self._quota = None if quota == Quota() else quota
        return self._quota

    def capped_at(self, at_once: int) -> Quota:
        """Streams announce no cap on requests in flight: only the words of a refusal give it."""
        self._at_once = at_once
        self._quota = replace(self._quota or Quota(), at_once=at_once)
        return self._quota


def _lowest(names: list[str], headers: Mapping[str, str]) -> float | None:
    limits = (_a_minute(_positive(headers.get(name)), headers.get(_PERIODS.get(name, ""))) for name in names)
    return min(filter(None, limits), default=None)


def _a_minute(limit: float | None, period: str | None) -> float | None:
    """Azure gives the period in seconds. A limit for a whole day says nothing of the pace."""
    seconds = _positive(period) or 60
    return limit * 60 / seconds if limit and seconds <= 60 else None


def _positive(text: str | None) -> float | None:
    try:
        number = float(text or "")
    except ValueError:
        return None
    return number if isfinite(number) and number > 0 else None


class _Weights(Struct):
    family: str = ""
    parameter_size: str = ""
    quantization_level: str = ""


class OllamaModel(Struct):
    name: str
    digest: str = ""
    details: _Weights | None = None
    context_length: int | None = None  # while it is loaded


class _OllamaModels(Struct):
    models: list[OllamaModel]


class _ModelInfo(Struct):
    model_path: str


_OLLAMA_MODELS, _MODEL_INFO = msgspec.json.Decoder(_OllamaModels), msgspec.json.Decoder(_ModelInfo)


def read_ollama_tag(body: bytes, model: str) -> OllamaModel | None:
    """From /api/tags."""
    names = model.lower(), f"{model.lower()}:latest"
    return next((each for each in _ollama_models(body) if each.name.lower() in names), None)


def read_ollama_context(body: bytes, tag: OllamaModel) -> int | None:
    """From /api/ps. Weights that several names share are listed under the one that loaded them."""
    loaded = _ollama_models(body)
    ours = [each for each in loaded if tag.digest and each.digest == tag.digest] or [
        each for each in loaded if each.name == tag.name or (tag.details and each.details == tag.details)
    ]
    return ours[0].context_length if ours else None


def _ollama_models(body: bytes) -> list[OllamaModel]:
    try:
        return jsonio.decode(body, _OLLAMA_MODELS).models
    except ValueError:
        return []


def read_model_path(body: bytes) -> str:
    """From SGLang's /model_info. Its list of models gives only their names."""
    try:
        return jsonio.decode(body, _MODEL_INFO).model_path.rstrip("/")
    except ValueError:
        return ""
