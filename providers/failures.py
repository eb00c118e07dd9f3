"""What an error from a server means: try again, this item only, or stop the run."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from fnmatch import fnmatchcase
from functools import cache
from math import isfinite
from typing import Any, Literal

import msgspec
from msgspec import Struct

from fire_tui.core import jsonio
from fire_tui.core.errors import (
    CallError,
    ConcurrencyError,
    ForbiddenError,
    OverQuotaError,
    RateLimitError,
    RejectedError,
    SettingsError,
    TooLongError,
    TransientError,
    UnavailableError,
)
from fire_tui.core.plan import ModelSpec
from fire_tui.core.text import one_line
from fire_tui.core.types import Message
from fire_tui.providers.hosts import read_table

_ANY = msgspec.json.Decoder()
_CODE_FIELDS = ("code", "type", "status", "error_code", "reason", "quotaId", "error_type", "limit_source")
_NESTING_FIELDS = ("innererror", "inner_error", "details", "violations", "metadata")
_PROMPT_FIELDS = ("messages", "input", "prompt", "contents")
# A field of the request, repeated as part of an object: {"temperature": 0.6, …
_ECHOED_FIELD = re.compile(r"""[{,]\s*\\?["']\w+\\?["']\s*:""")
_ECHO_WORDS = 3
# A gateway that gave up waiting may have left the model at work.
_TIMED_OUT = (408, 499, 504, 524)
_CAP = re.compile(
    r"\b(?:max_parallel_requests(?: current limit)?|concurrency(?: limit)?(?: of| is)?) ([1-9]\d{0,5})\b"
)


class Complaint(Struct, frozen=True):
    status: int
    message: str  # as the server wrote it, so it may hold a key
    codes: frozenset[str]  # in lower case
    # The message in lower case, without punctuation and without what it repeats of the request.
    words: str
    parameter: str = ""
    retry_delay: str = ""

    def says(self, phrase: str) -> bool:
        return f" {phrase} " in f" {self.words} "

    def names(self, field: str) -> bool:
        """Whether it blames this field of the request, in any spelling: top_p, topP."""
        blamed = _words(self.parameter)
        if blamed and blamed[0] in _PROMPT_FIELDS:
            return False
        # Short names, such as `stop` and `stream`, are ordinary words too.
        if "_" in field or len(field) > 6 or not field.islower() or self._quotes(field):
            blamed += self.words.split()
        return field.lower().replace("_", "") in {word.replace("_", "") for word in blamed}

    def _quotes(self, field: str) -> bool:
        return any(f"{mark}{field}{mark}" in self.message for mark in "`'\"")


def read_complaint(status: int, body: bytes, prompt: Sequence[Message] = ()) -> Complaint:
    error = _error_object(body)
    code = error.get("code")
    if status == 200 and isinstance(code, int) and 400 <= code < 600:
        status = code
    tables = list(_tables(error))
    message = _message(error) or body.decode(errors="replace").strip()
    # OpenRouter passes on the words of the host behind it.
    message = ": ".join([message, *(str(table["raw"]) for table in tables if table.get("raw"))])
    return Complaint(
        status,
        message,
        frozenset(str(table[name]).lower() for table in tables for name in _CODE_FIELDS if table.get(name)),
        _own_words(message, prompt),
        str(error.get("param") or ""),
        next((str(table["retryDelay"]) for table in tables if "retryDelay" in table), ""),
    )


def _error_object(body: bytes) -> dict[str, Any]:
    try:
        parsed = jsonio.decode(body, _ANY)
    except ValueError:
        return {}
    if isinstance(parsed, list) and parsed:
        parsed = parsed[0]
    if not isinstance(parsed, dict):
        return {}
    inner = parsed.get("error") or parsed
    return inner if isinstance(inner, dict) else parsed | {"message": parsed.get("message") or inner}


def _message(error: dict[str, Any]) -> str:
    message = error.get("message") or error.get("detail") or ""
    if isinstance(message, list) and all(isinstance(fault, dict) for fault in message):
        # FastAPI's list of faults, each with a copy of its input.
        return "; ".join(f"{fault.get('loc')} {fault.get('msg')}" for fault in message)
    return str(message).strip()


def _tables(value: object) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for element in value:
            yield from _tables(element)
    elif isinstance(value, dict):
        yield value
        for name in _NESTING_FIELDS:
            yield from _tables(value.get(name))


def _own_words(message: str, prompt: Sequence[Message]) -> str:
    words = _words(_ECHOED_FIELD.sub(" ", message))
    echoed: set[int] = set()
    for turn in prompt:
        asked = _words(_ECHOED_FIELD.sub(" ", turn.content))
        size, text = min(_ECHO_WORDS, len(asked)), f" {' '.join(asked)} "
        for start in range(len(words) - size + 1):
            if f" {' '.join(words[start : start + size])} " in text:
                echoed.update(range(start, start + size))
    return " ".join("…" if index in echoed else word for index, word in enumerate(words))


def _words(text: str) -> list[str]:
    # Escapes count as spaces, and so do other scripts, which an echo may or may not have escaped.
    return re.findall(r"\w+", re.sub(r"\\+(u[0-9a-f]{4}|[nrt])", " ", text.lower()), re.ASCII)


Meaning = Literal[
    "stop",
    "wrong_setting",  # one that a run cannot change, such as the model's name
    "cut",  # by the token limit, which is an outcome and no failure
    "slow_down",
    "too_many_at_once",
    "retry",
    "unavailable",
    "refused",  # by a filter, which is an outcome and no failure
    "malformed_call",  # the server could not read the model's tool call, which is the model's fault
    "too_long",  # the prompt alone
    "no_room",  # the prompt and the token limit together, or perhaps the prompt alone
    "over_quota",  # more than a whole minute's tokens
    "bad_request",  # this prompt, or one of the settings
    "give_up",
]
_TRANSIENT: dict[Meaning, type[TransientError]] = {
    "slow_down": RateLimitError,
    "too_many_at_once": ConcurrencyError,
    "retry": TransientError,
    "malformed_call": TransientError,  # where no tools were offered
    "unavailable": UnavailableError,
}


class _Rule(Struct, frozen=True, forbid_unknown_fields=True):
    means: Meaning
    providers: tuple[str, ...] = ()  # empty is any, as for statuses
    statuses: tuple[int, ...] = ()
    # One code (a glob, in lower case) or one phrase (as in `Complaint.words`) is enough.
    codes: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()
    # A pattern that the words or the model's name must hold too: it tells who is behind a gateway.
    mentions: str = ""
    advice: str = ""

    def fits(self, spec: ModelSpec, complaint: Complaint) -> bool:
        if self.providers and spec.provider not in self.providers:
            return False
        if self.mentions and not re.search(self.mentions, f"{spec.model.lower()} {complaint.words}"):
            return False
        if self.statuses and complaint.status not in self.statuses:
            return False
        return (
            not (self.codes or self.phrases)
            or any(fnmatchcase(code, pattern) for code in complaint.codes for pattern in self.codes)
            or any(map(complaint.says, self.phrases))
        )


class Failure(Exception):
    """A server's error, before the provider has decided what to do about it."""

    def __init__(
        self, spec: ModelSpec, complaint: Complaint, headers: Mapping[str, str], address: str
    ) -> None:
        self._address = address
        self.complaint = complaint
        self._headers = headers
        rule = next((rule for rule in _rules() if rule.fits(spec, complaint)), None)
        self.advice = rule.advice if rule else ""
        self.is_explained = rule is not None
        self.meaning: Meaning = rule.means if rule else _by_status(complaint, headers)

    @property
    def most_at_once(self) -> int | None:
        """The cap on requests in flight, where the complaint gives it."""
        stated = self.meaning == "too_many_at_once" and _CAP.search(self.complaint.words)
        return int(stated[1]) if stated else None

    @property
    def may_be_a_timeout(self) -> bool:
        """Some load balancers say 502 or 503. From LiteLLM itself, those are its backend's."""
        status = self.complaint.status
        return status in _TIMED_OUT or (status in (502, 503) and "x-litellm-call-id" not in self._headers)

    def may_be_billed(self, *, at_once: bool) -> bool:
        """For an error that came before any of the reply. `at_once` is too soon for any work."""
        status = self.complaint.status
        if status in _TIMED_OUT:
            return True
        if self.meaning == "malformed_call":
            return True
        is_busy = status in (503, 529) or (status != 200 and self.is_explained and self.meaning != "retry")
        return not at_once and not is_busy and (status == 200 or status >= 500)

    def as_error(self, words: str) -> CallError | RejectedError:
        """`words` is the complaint's message, free of secrets."""
        status = self.complaint.status
        if 300 <= status < 400:
            words = "a redirect, which is never followed. Give the final address"
        message = f"HTTP {status}: {words}" if status != 200 else f"an error inside the reply: {words}"
        if status == 404:
            message = f"HTTP 404 from {self._address}: {words}"
            if self.meaning == "stop" and not self.advice:
                self.advice = "Check the address, and give the right one with --url"
        if self.advice:
            message = f"{one_line(message, 200).rstrip('.')}. {self.advice}"
        if self.meaning == "wrong_setting":
            return SettingsError(message)
        if kind := _TRANSIENT.get(self.meaning):
            return kind(message, self._retry_after())
        if self.meaning in ("too_long", "no_room", "over_quota"):
            is_of_account = self.meaning == "over_quota" or (status == 413 and not self.is_explained)
            return OverQuotaError(message) if is_of_account else TooLongError(message)
        if self.meaning != "stop":
            return CallError(message)
        return ForbiddenError(message) if status == 403 and not self.is_explained else RejectedError(message)

    def _retry_after(self) -> float | None:
        if self.meaning == "too_many_at_once":
            # LiteLLM says a minute, though there is room as soon as any request ends.
            return None
        for value, unit in (
            (self._headers.get("retry-after-ms", ""), 0.001),
            (self._headers.get("retry-after", ""), 1.0),
            (self.complaint.retry_delay.removesuffix("s"), 1.0),
        ):
            with suppress(ValueError):
                return max(float(value) * unit, 0.0) if isfinite(float(value)) else None
            with suppress(ValueError):
                return max(parsedate_to_datetime(value).timestamp() - time.time(), 0.0)
        return None


def _by_status(complaint: Complaint, headers: Mapping[str, str]) -> Meaning:
    status, should_retry = complaint.status, headers.get("x-should-retry")
    if status == 429:
        if headers.get("rate_limit_type") == "max_parallel_requests":
            return "too_many_at_once"
        return "stop" if should_retry == "false" else "slow_down"
    if status in (200, 408, 409) or status >= 500:
        if should_retry == "false":
            return "give_up"
        return "unavailable" if status in (502, 503, 529) else "retry"
    if should_retry == "true":
        return "retry"
    if complaint.parameter == "model" and status in (400, 404, 422):
        return "wrong_setting"
    if status in (401, 402, 403, 404, 405, 407) or 300 <= status < 400:
        return "stop"
    return "too_long" if status == 413 else "bad_request"


@cache
def _rules() -> list[_Rule]:
    return read_table("failures.toml", dict[str, list[_Rule]])["rule"]
