"""A dialect is the shape of one API's requests and replies. It does no I/O."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import astuple

from fire_tui.core.errors import AbandonedError, SettingsError, TransientError
from fire_tui.core.plan import ModelSpec, Sampling
from fire_tui.core.protocols import Attempt
from fire_tui.core.types import Finish, Message, Request, Tool, ToolCall, Usage
from fire_tui.providers.caching import MARKS, Caching, caching_of, marked_blocks, may_be_cached
from fire_tui.providers.failures import Complaint
from fire_tui.providers.hosts import Host
from fire_tui.providers.tool_calls import MALFORMED, sendable

# No one call costs more.
_MOST_DOLLARS = 10_000
# Finish reasons that say nothing of the prompt, so that another try is as good as the first.
_SERVER_FAULTS = (
    "abort",
    "aborted",
    "error",
    "insufficient_system_resource",
    "network_error",
    "none",
    "server_interrupted",
)
# Gemini's words for a call that it could not read, which gateways pass on.
_MALFORMED_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL")
_NO_CALL = ToolCall("")
# Stands in the history for a reply with no text, which several APIs refuse.
NO_TEXT = "(no reply)"
VLLM_RESPONSES = (
    "vLLM's Responses API calls an aborted reply `completed`, so its replies cannot be trusted. "
    "Use its chat API, which is the usual one for vllm/"
)


class Draft:
    """A reply as it is pieced together. It is whole once `finish` is set."""

    __slots__ = (
        "call_pieces",
        "continuation",
        "finish",
        "has_tools",
        "is_sent_back",
        "native",
        "notes",
        "reasoning",
        "refusal",
        "served_model",
        "text",
        "tool_calls",
        "usage",
    )

    def __init__(self, attempt: Attempt, request: Request | None = None) -> None:
        self.has_tools = bool(request and request.tools)
        # Signatures are long, and of use only to a later turn.
        self.is_sent_back = self.has_tools or bool(request and request.goes_on)
        self.text = attempt.text
        self.reasoning = attempt.reasoning
        self.finish: Finish | None = None
        self.refusal = ""
        self.usage: Usage | None = None
        self.served_model = ""
        self.tool_calls: list[ToolCall] = []
        self.call_pieces = 0  # a stream that brings only these has not stalled
        self.native: Any = None  # as in `Reply`, and set only if it `is_sent_back`
        # What the dialect must remember from one event to the next.
        self.notes: Any = None
        # Fields to add to the request, where the server wants it sent again for the rest of the reply.
        self.continuation: dict[str, Any] | None = None

    def add_arguments(self, piece: str, index: int = -1) -> None:
        """A stream gives a tool's name first, and then its arguments in pieces."""
        name, arguments, key = astuple(self.tool_calls[index])
        self.tool_calls[index] = _NO_CALL  # as in `extend_text`
        arguments += piece
        self.tool_calls[index] = ToolCall(name, arguments, key)
        self.call_pieces += bool(piece)

    def ends_by_a_call(self, reason: str, said: str = "") -> bool:
        """Ends the reply, if the reason is a fault of the model's in calling the tools that it was given."""
        reason = reason.upper()
        if self.has_tools and any(words in reason for words in _MALFORMED_CALLS):
            self.tool_calls = self.tool_calls or [ToolCall(MALFORMED, said)]
            self.finish = "stop"
        elif self.has_tools and "TOO_MANY_TOOL_CALLS" in reason:
            self.finish = "length"
        else:
            return False
        return True


class Unfinished(Exception):
    """The reply ended for a reason that does not make it whole. Its token counts may still follow."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def as_error(self, reason: str) -> TransientError:
        """`reason` is the server's, free of secrets."""
        kind = TransientError if self.reason in _SERVER_FAULTS else AbandonedError
        return kind(f"the server gave up on the reply (finish reason {reason})")


class ErrorInReply(Exception):
    """An error body that came under HTTP 200."""

    def __init__(self, body: bytes) -> None:
        self.body = body


class Dialect(ABC):
    # Where requests go, below the base URL.
    path: str
    # Whether a request without a token limit gets too few tokens, or none.
    needs_limit = False
    # Fields of its own that are left out for a server that objects to them.
    spare_fields: tuple[str, ...] = ()
    # Whether it defines `tools`, and its `prompt` reads more of a message than the role and the content.
    takes_tools = False

    def __init__(self, spec: ModelSpec, host: Host) -> None:
        self.spec = spec
        self.host = host

    @abstractmethod
    def settings(self, sampling: Sampling, switch: dict[str, Any]) -> dict[str, Any]:
        """The request's body, less the prompt. `switch` holds the fields that set reasoning."""

    @abstractmethod
    def prompt(self, messages: Sequence[Message]) -> dict[str, Any]:
        """The rest of the body."""

    def tools(self, tools: Sequence[Tool]) -> dict[str, Any]:
        """The fields that offer them."""
        raise SettingsError(self.why_no_tools)

    @property
    def why_no_tools(self) -> str:
        return f"The provider {self.spec.provider} cannot offer tools to {self.spec.name}."

    def body(self, request: Request) -> dict[str, Any]:
        """All of the body but the settings."""
        messages: Sequence[Message] = request.messages
        if not self.takes_tools:
            messages = [Message(message.role, message.content) for message in messages]
        elif len(messages) > 2:
            messages = sendable(request.messages)
        fields = self.prompt(messages)
        if request.tools:
            fields |= self.tools(request.tools)
        if self.caching == "prompt_cache_breakpoint" and may_be_cached(request):
            # Else the whole prompt is written to the cache, at a price, though it may never come again.
            fields["prompt_cache_options"] = {"mode": "explicit"}
        return fields

    @cached_property
    def caching(self) -> Caching:
        return caching_of(self.spec) if self.takes_tools else ""

    def content(self, message: Message, kind: str = "text") -> str | list[dict[str, Any]]:
        """Its text, in blocks of this `kind` where it is marked for the cache."""
        if message.cache_at and self.caching in MARKS and message.content.strip():
            return marked_blocks(message.content, message.cache_at, kind, self.caching)
        return message.content

    def give_way(self, complaint: Complaint) -> None:
        """From now on, `body` leaves out or adds what the server has asked it to."""
        said = f"{complaint.words} {complaint.parameter}"
        if "cache_control" in said or "prompt_cache" in said:
            self.caching = "automatic"

    @abstractmethod
    def read_whole(self, body: bytes, draft: Draft) -> None:
        """May raise `ErrorInReply`, `TransientError`, or `ValueError` for what it cannot parse."""

    @abstractmethod
    def read_event(self, data: bytes, draft: Draft) -> None:
        """As `read_whole`, for one event of a stream."""


def extend_text(block: dict[str, Any], field: str, piece: str) -> None:
    """A text that nothing else refers to grows in place. Else each piece of a stream would copy all of it."""
    text, block[field] = block[field], ""
    text += piece
    block[field] = text


def finish_for(reason: str, known: Mapping[str, Finish]) -> Finish:
    """A reason that is not known to end a reply leaves it unfinished."""
    if reason not in known:
        raise Unfinished(reason)
    return known[reason]


def from_total(prompt: int | None, output: int | None, total: int | None) -> tuple[int, int]:
    """Input and output tokens. Some servers leave one out, and xAI counts reasoning only in the total."""
    if total and prompt:
        return prompt, max(output or 0, total - prompt)
    return prompt or (total - output if total and output else 0), output or 0


def stated_cost(said: object) -> float | None:
    """Servers put all sorts of things under `cost`, and none may spoil the reply."""
    return float(said) if isinstance(said, int | float) and 0 <= said <= _MOST_DOLLARS else None


def is_plain(message: Message) -> bool:
    """Whether it is only a role and a text, and so is encoded as most APIs want it."""
    return message.role in ("system", "user") and not message.cache_at


def split_system(messages: Sequence[Message]) -> tuple[str, list[Message]]:
    """The instructions, for APIs that take them apart, and the turns."""
    system = "\n\n".join(message.content for message in messages if message.role == "system")
    return system, [message for message in messages if message.role != "system"]


def without_unset(**fields: object) -> dict[str, Any]:
    """Providers reject nulls for fields that they would accept as absent."""
    return {name: value for name, value in fields.items() if value is not None}
