"""A run's settings. They are stored in full with the run, which is how it resumes from its folder alone.

A field with an `Option` is an option too: see `core/options.py`.
"""

import os
import re
from collections.abc import Collection
from typing import Annotated, Any, Literal, get_args

from msgspec import Struct, convert
from msgspec.structs import replace

from fire_tui.core.options import ANY_TABLE, RUN_OR_MODEL, SERVER, Group, Option, as_list
from fire_tui.core.text import lazy_pattern
from fire_tui.core.types import Item, Message, Role, Tool

LOCAL = "local"  # the provider whose server fire-tui runs itself
HTTP, PYTHON = "http", "python"  # the providers of applications: any JSON API, and a function
BATCH_TIER = "batch"  # the tier of service of a reply that came in a batch
# The usual bounds on an episode: for each of the user's turns, and for a case that is worked in a `World`.
_REPLIES_A_TURN, _REPLIES_A_CASE = 40, 150

# One of --where: a tag, a sign and a value.
CONDITION = lazy_pattern(r"\s*([^=<>!\s][^=<>]*?)\s*(!=|<=|>=|=|<|>)\s*(.*?)\s*", re.DOTALL)

Reasoning = Literal["off", "on", "low", "medium", "high", "max"]


def _sampling(help: str, **more: Any) -> Option:
    return Option(help, group=Group.ASKING, asks=True, tables=RUN_OR_MODEL, **more)


def _limit(help: str, metavar: str = "", **more: Any) -> Option:
    return Option(help, metavar, group=Group.SERVERS, tables=ANY_TABLE, **more)


def _in_file(help: str, example: str = "", tables: tuple[str, ...] = SERVER, **more: Any) -> Option:
    return Option(help, tables=tables, commands=(), expects=example and f"a table, such as {example}", **more)


def _of_api(help: str, example: str = "") -> Option:
    return _in_file(f'For model = "http": {help}', example, ("models",), asks=True)


def _shard(typed: object) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", "/".join(map(str, as_list(typed))))
    if not found or not int(found[1]) <= int(found[2]) > 0:
        raise ValueError
    # Schedulers that count from 0 can use their index as it is: 0 stands for the last.
    return int(found[1]) or int(found[2]), int(found[2])


def base_name(name: str) -> str:
    """A model's name without the marks that a variant adds, such as +high or +sys2."""
    return re.sub(rf"(\+({'|'.join(get_args(Reasoning))}))?(\+(sys\d+|nosys))?$", "", name, count=1)


def _condition(typed: str) -> str:
    if not (found := CONDITION.fullmatch(typed)):
        raise ValueError
    return "".join(found.groups())


class Price(Struct, frozen=True, omit_defaults=True):
    """US dollars for a million tokens."""

    input: Annotated[float, Option("For the prompt.", least=0)]
    output: Annotated[float, Option("For the reply, reasoning included.", least=0)]
    cached: Annotated[float | None, Option("For input that was cached; by default, as any.", least=0)] = None
    cache_write: Annotated[
        float | None, Option("For input that is written to the cache; by default, as any.", least=0)
    ] = None
    cache_write_hour: float | None = None  # where it is kept for an hour
    # It is the provider's list price and not the user's own, so a cost that the server states comes first.
    listed: bool = False
    service_tier: str = ""  # the one that requests ask for
    special: tuple["SpecialPrice", ...] = ()  # the last that applies to a call replaces the rates above

    @property
    def in_batch(self) -> "Price":
        """The rates that are listed for batches, and else half."""
        if listed := [replace(s, service_tier="") for s in self.special if s.service_tier == BATCH_TIER]:
            return replace(listed[0].price, listed=self.listed, special=tuple(listed[1:]))
        rates = ("input", "output", "cached", "cache_write", "cache_write_hour")
        halves = {name: rate / 2 for name in rates if (rate := getattr(self, name))}
        special = (replace(each, price=each.price.in_batch) for each in self.special if not each.service_tier)
        return replace(self, **halves, service_tier="", special=tuple(special))


class SpecialPrice(Struct, frozen=True, omit_defaults=True):
    """The rates for a long prompt, for some hours of the day, or for a tier of service."""

    price: Price
    above: int = 0  # tokens in the prompt
    minutes: tuple[int, int] | None = None  # from and until, after midnight UTC
    weekdays_only: bool = False
    service_tier: str = ""


class Sampling(Struct, frozen=True, kw_only=True):
    """None leaves a value to the provider."""

    temperature: Annotated[float | None, _sampling("Sampling temperature.", least=0)] = None
    top_p: Annotated[float | None, _sampling("Nucleus sampling.", above=0, most=1)] = None
    max_tokens: Annotated[int | None, _sampling("Most tokens in a reply, reasoning included.", least=1)] = (
        None
    )
    reasoning: Annotated[
        Reasoning | None,
        _sampling("How hard the model thinks. Repeat it to compare levels.", usual="its own", varies=True),
    ] = None
    extra: Annotated[
        dict[str, Any],
        _in_file("Further fields for the request's body.", "{ top_k = 20 }", key="extra_body", asks=True),
    ] = {}
    # Which of these the user did not ask for. They give way where the provider rejects them.
    defaults: tuple[str, ...] = ()
    # The fields with which a resumed run began to ask for `reasoning`, where those of today are others.
    switch: dict[str, Any] | None = None


class ModelSpec(Struct, frozen=True):
    """One model or judge. It names the variable that holds a key, never the key."""

    name: str  # as results show it
    provider: str
    model: str  # as the provider knows it
    urls: tuple[str, ...] = ()
    key_env: Annotated[str, _in_file("The variable that holds the key.")] = ""
    api: Annotated[str, _in_file("Which of the provider's APIs to use, if not its usual one.", asks=True)] = (
        ""
    )
    headers: Annotated[
        dict[str, str],
        _in_file(
            "Further headers. ${NAME} is read from the environment, and kept secret.",
            '{ X-Team = "risk" }',
            parse=lambda table: {
                name: str(value) for name, value in convert(table, dict[str, str | int]).items()
            },
        ),
    ] = {}
    price: Annotated[
        Price | None,
        _in_file("US dollars for a million tokens.", "{ input = 1.25, output = 10 }", ("models",)),
    ] = None
    sampling: Sampling = Sampling()
    stream: Annotated[bool, _limit("Whether replies are streamed.", usual="stream")] = True
    # Over all its addresses; None leaves it to the engine.
    concurrency: Annotated[
        int | None, _limit("Most requests at a time for each model.", least=1, most=10_000)
    ] = None
    rpm: Annotated[float | None, _limit("Most requests a minute on each account.", above=0)] = None
    tpm: Annotated[float | None, _limit("Most tokens a minute on each account.", above=0)] = None
    timeout: Annotated[float, _limit("Deadline of one request.", "SECONDS", above=0)] = 3600.0
    outage_wait: Annotated[
        float | None,
        _limit(
            "How long to wait for servers that are down.",
            "SECONDS",
            least=0,
            usual="120; 10 if they never answered",
        ),
    ] = None
    same_model: Annotated[
        bool, _limit("Vouch that the servers hold the same weights, whatever they report.")
    ] = False
    system: Annotated[
        str,
        Option(
            "A system prompt for every model. Repeat it to compare prompts.",
            "TEXT",
            group=Group.ASKING,
            asks=True,
            tables=RUN_OR_MODEL,
            for_judges=False,
            varies=True,
        ),
    ] = ""
    fire_rm: Annotated[
        bool | None,
        _in_file("Whether this judge is FIRE-RM, whatever it is called.", tables=("models",), asks=True),
    ] = None
    request: Annotated[dict[str, Any], _of_api("the body, with placeholders.", '{ query = "{prompt}" }')] = {}
    reply: Annotated[str, _of_api("the path of the answer in the response.")] = ""
    sources: Annotated[str, _of_api("the path of what the answer drew on.")] = ""
    tool_calls: Annotated[str, _of_api("the path of its calls to tools.")] = ""
    input_tokens: Annotated[str, _of_api("the path of the prompt's token count.")] = ""
    output_tokens: Annotated[str, _of_api("the path of the reply's token count.")] = ""
    done: Annotated[str, _of_api("what is true of the event that ends a whole stream.")] = ""
    cumulative: Annotated[bool | None, _of_api("whether each event holds all of the reply so far.")] = None

    @property
    def embedded(self) -> bool:
        return self.provider == LOCAL

    @property
    def is_application(self) -> bool:
        return self.provider in (HTTP, PYTHON)

    def as_asked(self, item: Item) -> Item:
        """The item as this model is asked it, which is also what its judges and graders see."""
        if not self.system:
            return item
        # One message for both, since many chat templates take no second system prompt.
        own = [first.content for first in item.messages[:1] if first.role == "system"]
        system = Message("system", "\n\n".join([self.system, *own]))
        return replace(item, messages=(system, *item.messages[len(own) :]))


class Sample(Struct, frozen=True):
    """The first `size` of a suite's items, in asking order."""

    size: int
    population: int


class SuiteSpec(Struct, frozen=True):
    name: str
    sha256: str = ""  # of the file that the items came from
    source: str = ""  # that file's name
    custom: bool = False  # a named suite read from a file that is not the publisher's
    # What a reader of the score must know; every front end shows these.
    notes: tuple[str, ...] = ()
    # Its published method has a judge, though a rule can stand in: some item has `prefers_judge`.
    prefers_judge: bool = False
    clustered: bool = False  # some item has a `cluster`
    has_episodes: bool = False  # some item `is_episode`
    asks_determinable: bool = False  # some item has that among its `field_rules`
    # For a suite that is generated: its version, seed and options.
    generated: dict[str, int | str] = {}
    sample: Sample | None = None  # None where every item is asked
    # For the user's own data, what `run` would take to read it again. No report shows it.
    argument: str = ""
    available: int = 0  # with --limit, the items that it chose from
    has_documents: bool = False  # and `sha256` covers them
    as_published: bool = False  # its prompts are in its publisher's words, and not in ours
    by_subject: bool = False  # its publisher reports the mean of its exams' scores
    has_f1: bool = False  # some item is of the kind `spans`

    def with_documents(self, hashes: Collection[str]) -> "SuiteSpec":
        """Takes the SHA-256 of each. Which documents a file names is known only once it has been read."""
        if not hashes or not self.sha256:
            return self
        from hashlib import sha256

        whole = sha256("\n".join((self.sha256, *sorted(hashes))).encode()).hexdigest()
        return replace(self, sha256=whole, has_documents=True)

    @property
    def has_tasks(self) -> bool:
        """Whether another seed would keep its clusters. Generated episodes' clusters are cases, made anew."""
        return bool(self.generated) and not self.has_episodes


class ToolSource(Struct, frozen=True):
    """Where some of a run's tools came from. It is never enough to start them."""

    flag: str  # --tools or --mcp
    label: str
    tools: tuple[Tool, ...]

    @property
    def argument(self) -> str:
        """For advice on how to name it again."""
        return (
            f"--mcp COMMAND-or-URL (it was {self.label})" if self.flag == "--mcp" else f"--tools {self.label}"
        )


class Step(Struct, frozen=True):
    """A step of the judge workshop. Its run measures no model, and ends in files or findings."""

    name: str
    source: str = ""  # the file or run that it works on
    settings: dict[str, Any] = {}


class Plan(Struct, frozen=True):
    models: tuple[ModelSpec, ...]
    suites: tuple[SuiteSpec, ...]
    judges: tuple[ModelSpec, ...] = ()
    reader: ModelSpec | None = None  # rereads the replies whose verdicts are doubtful
    repeats: Annotated[
        int, Option("Times that each item is asked.", group=Group.ASKING, least=1, most=1000, asks=True)
    ] = 1
    judge_repeats: Annotated[
        int,
        Option(
            "Grades to average for each reply.",
            group=Group.SCORING,
            least=1,
            most=1000,
            asks=True,
            commands=("run", "score"),
        ),
    ] = 1
    shots: Annotated[
        int, Option("Worked examples in each prompt.", group=Group.ASKING, least=0, asks=True)
    ] = 0
    as_published: Annotated[
        bool,
        Option(
            "Use the publisher's own system prompt and instruction, for fire-exam and dianjin.",
            group=Group.ASKING,
            asks=True,
            has_opposite=True,
        ),
    ] = False
    seed: Annotated[
        int, Option("Seeds the order, and generated suites.", group=Group.ITEMS, least=0, asks=True)
    ] = 0
    limit: Annotated[
        int | None, Option("Ask a fair sample of this many items from each suite.", least=1, asks=True)
    ] = None
    where: Annotated[
        tuple[str, ...],
        Option(
            "Ask only the items with this tag, sector, line, pillar or exam. Repeat it for more.",
            "TAG=VALUE",
            group=Group.ITEMS,
            asks=True,
            tables=(),
            parse=_condition,
            expects="TAG=VALUE, such as product=mortgage, or the same with !=, <, <=, > or >=",
        ),
    ] = ()
    shuffle_options: Annotated[
        bool,
        Option(
            "Rotate the options over the repeats, for consistency and position bias.",
            group=Group.ASKING,
            asks=True,
            has_opposite=True,
        ),
    ] = False
    tool_sources: tuple[ToolSource, ...] = ()
    max_turns: Annotated[
        int | None,
        Option(
            "Most replies in one episode. One that needs more is truncated.",
            group=Group.TOOLS,
            least=1,
            most=1000,
            asks=True,
            commands=("run", "resume"),
            usual=f"{_REPLIES_A_TURN} for each of the user's turns; {_REPLIES_A_CASE} in casework",
        ),
    ] = None
    max_result: Annotated[
        int,
        Option("Most characters of a tool's result.", group=Group.TOOLS, least=1, most=10_000_000, asks=True),
    ] = 50_000
    tool_timeout: Annotated[
        float,
        Option(
            "Deadline of one tool call.", "SECONDS", group=Group.TOOLS, above=0, commands=("run", "resume")
        ),
    ] = 120.0
    # Every prompt template by name, so that later verdicts use the wording of the first.
    prompts: dict[str, str] = {}
    # Whether `failed` and `unjudged` replies count as 0.
    count_failed_as_zero: bool = False
    # The run or file whose replies this run scores again. Such a run asks no model but its judge.
    scored_from: str = ""
    step: Step | None = None
    precision: Annotated[
        float | None,
        Option(
            "Ask a sample of each suite, until its 95% interval is within this either way. 0 asks all.",
            "POINTS",
            group=Group.COST,
            least=0,
            most=50,
            asks=True,
            commands=("run", "resume"),
        ),
    ] = None
    until_decided: Annotated[
        bool,
        Option(
            "Drop each model once it is surely not the best, and stop at a winner or a tie.",
            group=Group.COST,
            asks=True,
            commands=("run", "resume"),
            has_opposite=True,
        ),
    ] = False
    margin: Annotated[
        float,
        Option(
            "With --until-decided: models that are surely this close tie.",
            "POINTS",
            group=Group.COST,
            least=0,
            most=50,
            asks=True,
            commands=("run", "resume"),
        ),
    ] = 1.0
    baseline: Annotated[
        str,
        Option(
            "Stop once the model is surely worse than this stored run (exit 5), or within --margin of it.",
            "RUN[:MODEL]",
            group=Group.GATES,
            asks=True,
            tables=(),
            parse=os.fsdecode,
            expects="a run's folder",
        ),
    ] = ""
    # For each model that a race has stopped: how many of the run's first items it is asked.
    stops: dict[str, int] = {}
    budget: Annotated[
        float | None, Option("Stop before the whole run costs more.", "DOLLARS", group=Group.COST, above=0)
    ] = None
    batch: Annotated[
        bool,
        Option(
            "Ask through the provider's batch API: about half the price, and up to a day's wait.",
            group=Group.COST,
            commands=("run", "resume", "score"),
            has_opposite=True,
        ),
    ] = False
    shard: Annotated[
        tuple[int, int] | None,
        Option(
            "Ask the Ith of N equal parts; `merge` joins them.",
            "I/N",
            group=Group.ITEMS,
            asks=True,
            tables=(),
            parse=_shard,
            expects="I/N, such as 2/4, with I no more than N",
        ),
    ] = None

    @property
    def subjects(self) -> list[str]:
        """The names under which results are kept. In a step that tests no model, that is the empty one."""
        return [spec.name for spec in self.models] or [""]

    @property
    def offered_tools(self) -> tuple[Tool, ...]:
        """To every item."""
        return tuple(tool for source in self.tool_sources for tool in source.tools)

    @property
    def has_episodes(self) -> bool:
        return bool(self.tool_sources) or any(suite.has_episodes for suite in self.suites)

    def has_episodes_in(self, suite: str) -> bool:
        return bool(self.tool_sources) or any(each.has_episodes for each in self.suites if each.name == suite)

    def most_replies(self, item: Item) -> int:
        return self.max_turns or (_REPLIES_A_CASE if item.world else _REPLIES_A_TURN * (len(item.turns) or 1))

    def as_asked(self, item: Item, model: str, repeat: int = 0) -> Item:
        """With this repeat's order of options, and this model's system prompt."""
        if repeat and self.shuffle_options:
            from fire_tui.core.rotation import rotated

            item = rotated(item, repeat)
        for spec in self.models:
            if spec.name == model:
                return spec.as_asked(item)
        return item

    def in_first_order(self, item: Item, repeat: int, answer: str) -> str:
        """What was read in a repeat's reply, in the labels of the stored item and its gold."""
        if not (repeat and self.shuffle_options):
            return answer
        from fire_tui.core.rotation import movable, moved

        return moved(answer, -repeat, among) if (among := movable(item)) else answer

    @property
    def by_role(self) -> dict[Role, tuple[ModelSpec, ...]]:
        return {"model": self.models, "judge": self.judges, "reader": (self.reader,) if self.reader else ()}

    def with_roles(self, specs: dict[Role, tuple[ModelSpec, ...]]) -> "Plan":
        return replace(
            self, models=specs["model"], judges=specs["judge"], reader=next(iter(specs["reader"]), None)
        )

    @property
    def callees(self) -> list[tuple[Role, ModelSpec]]:
        """Every model that this run may call, and so pays for."""
        called = self.by_role
        if self.scored_from:
            del called["model"]
        return [(role, spec) for role, specs in called.items() for spec in specs]
