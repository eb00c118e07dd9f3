"""The three things that can be added to fire-tui: a provider, a scorer and a suite."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, Protocol, TypeVar

from msgspec import Struct

from fire_tui.core.errors import NoVerdictError
from fire_tui.core.types import Item, Language, Message, Progress, Reply, Request, Tool, Verdict


class Quota(Struct, frozen=True, gc=False):
    """An account's limits, most of them a minute, as a response's headers announce them."""

    requests: float | None = None
    tokens: float | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    at_once: int | None = None  # requests in flight


class Evidence(Struct, frozen=True, gc=False):
    """What the provider knows, besides the reply itself, of whether it is whole and who gave it."""

    limit: int | None = None  # the token limit that was sent
    fell_back: bool = False  # a gateway says that its first choice of model did not answer
    is_rest: bool = False  # it finishes a reply that earlier requests began
    weights: str = ""  # as in `ServerInfo`, where they can change with no restart
    cuts_at: int | None = None  # the context of a server that cuts longer prompts and does not say so
    unsure_end: bool = False  # a gateway would have given this finish reason to half a reply too


_NO_EVIDENCE = Evidence()


class Attempt:
    """One request on its way. The provider adds text as it arrives; the engine and the dashboard watch it."""

    __slots__ = (
        "accepted",
        "events",
        "evidence",
        "label",
        "quota",
        "reasoning",
        "started",
        "text",
        "turn",
        "waste",
    )

    def __init__(self, label: str = "", started: float = 0.0, accepted: Callable[[], None] = lambda: None):
        self.label = label
        self.turn = 0  # of its result's calls in this role
        self.started = started
        # The provider calls this once the server has taken the request.
        self.accepted = accepted
        # Counts what has arrived, keep-alive messages aside; a stream whose count stands still has stalled.
        self.events = 0
        # Set by the provider from any response that announces one, a refusal included.
        self.quota: Quota | None = None
        self.text: list[str] = []
        self.reasoning: list[str] = []
        # Where it ends with no whole reply and may still have been billed: what had arrived, with any usage.
        self.waste: Reply | None = None
        self.evidence = _NO_EVIDENCE


class SendAgain(Exception):
    """No fault: the provider wants a further request, with a setting changed or for the rest of a reply."""

    def __init__(self, request: Request, *, continues: bool = False, why: str = "sent again") -> None:
        super().__init__(why)
        self.request = request
        # Whether the attempt's `waste` is the beginning of the reply that the further request will finish.
        self.continues = continues


Reading = TypeVar("Reading")


class ServerInfo(Struct, frozen=True):
    # Every name that the server answers to; None where it has no list, or only part of one.
    models: tuple[str, ...] | None = None
    # What stands behind our model's name, such as the path of its weights.
    weights: str = ""
    context: int | None = None  # tokens of prompt and reply together


class ServerLoad(Struct, frozen=True):
    running: int
    waiting: int


class Provider(Protocol):
    """One model at one address."""

    url: str

    @property
    def sent(self) -> Mapping[str, object]:
        """The settings in its requests, as they now stand, for the run's record."""

    async def describe(self) -> ServerInfo:
        """Check the address and the key without spending anything. Raises as `complete` does."""

    async def load(self) -> ServerLoad | None:
        """What the server is working on, from anyone. None where it does not say or cannot be reached."""

    def most_output_tokens(self, request: Request) -> int | None:
        """The most that the request would allow, if it were sent now. None is no limit."""

    async def complete(self, request: Request, attempt: Attempt) -> Reply:
        """Send one request. Raise `CallError`, `RejectedError` or `SendAgain` unless the reply is whole."""

    async def close(self) -> None: ...


class Judge(Protocol):
    """How a scorer asks a model. Limits, repeats, retries and storage are the engine's work."""

    async def __call__(
        self,
        messages: Sequence[Message],
        read: Callable[[Reply], Reading | None],
        by: str | None = None,
        samples: int | None = None,
    ) -> list[Reading]:
        """One reading for each judge and repeat, in that order, or `NoVerdictError`.

        `by` names the one judge to ask, and `samples` replaces the run's number of repeats.
        `read` gives None for a reply with no valid verdict, which is then asked for again.
        """


async def side_by_side(*calls: Awaitable[Reading]) -> list[Reading]:
    """A failure cancels no other call, since each is being paid for. What stops the run is raised first."""
    from asyncio import gather  # Slow to import, and commands that only read files come here too.

    results = await gather(*calls, return_exceptions=True)
    if errors := [result for result in results if isinstance(result, BaseException)]:
        raise min(errors, key=lambda error: isinstance(error, NoVerdictError))
    return [result for result in results if not isinstance(result, BaseException)]


async def no_judge(*arguments: object, **options: object) -> NoReturn:
    """A `Judge` for scoring by rule alone."""
    raise NoVerdictError("there is no judge")


class Scorer(Protocol):
    """Scores the items of one kind."""

    # Whether `score` calls the judge. Such items wait for the judge's workers.
    judged: bool

    async def score(self, item: Item, answer: str, judge: Judge) -> Verdict:
        """`answer` is the reply without its reasoning, and the verdict's span points into it."""


class World(Protocol):
    """The state that one episode's tools read and change. It follows from its item and the calls alone."""

    @property
    def tools(self) -> tuple[Tool, ...]: ...

    def call(self, name: str, arguments: Mapping[str, Any]) -> object:
        """A JSON value, or `ToolError`. The name is one of its tools', and it checks the arguments itself."""

    def verdict(self, answer: str) -> Verdict:
        """Of the state and the conduct so far. `answer` is the last reply, without its reasoning."""


class SuiteContext(Struct, frozen=True):
    """What the user's options mean for a suite."""

    templates: Mapping[str, str]
    progress: Progress
    data_dir: Path | None = None
    shots: int = 0
    # For suites that generate their items. No language is both, and no size is the suite's own.
    seed: int = 0
    per_cell: int | None = None
    language: Language | None = None
    skip_unanswered: bool = False
    as_published: bool = False


class Suite(Protocol):
    """A named source of items."""

    def locate(self, context: SuiteContext) -> Path:
        """The suite's data on this machine, downloaded if need be."""

    def items(self, path: Path, context: SuiteContext) -> Iterator[Item]:
        """Items with unique ids and their prompts filled in. Bad data raises `InputError`."""
