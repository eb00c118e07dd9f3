"""Every option, and which of them define a run.

An option that a run stores is declared on its field in `core/plan.py`. The others are declared here.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from msgspec import Struct, defstruct

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.options import SERVER, Group, Option, as_list, declared
from fire_tui.core.plan import ModelSpec, Plan, Sampling

_ALL = ("run", "resume", "score")
_NEW_RUN = ("run", "score")
_SCORE = ("score",)

SAMPLING, OF_MODEL, OF_PLAN = declared(Sampling), declared(ModelSpec), declared(Plan)
_STORED = SAMPLING | OF_PLAN | OF_MODEL

if TYPE_CHECKING:

    class _Stored(Struct, frozen=True):
        def __getattr__(self, name: str) -> Any: ...

else:
    _Stored = defstruct(
        "_Stored",
        [(name, Any, () if each.many else None) for name, each in _STORED.items() if each.commands != ()],
        frozen=True,
    )


class RunOptions(_Stored, frozen=True, kw_only=True):
    """What the user gave: these, and the stored options by their fields' names. None is "not given"."""

    suites: tuple[str, ...] = ()
    aliases: tuple[tuple[str, str], ...] = ()  # for `models` that Python gives as a dictionary
    models: Annotated[
        tuple[str, ...],
        Option(
            "The model to ask. Repeat it for more.",
            "MODEL",
            key="model",
            short="-m",
            asks=True,
            commands=("run", "resume"),
        ),
    ] = ()
    url: Annotated[
        tuple[str, ...], Option("The model's address. Repeat it for replicas.", "URL", tables=SERVER)
    ] = ()
    judges: Annotated[
        tuple[str, ...],
        Option("The model that grades open answers.", "MODEL", key="judge", asks=True, commands=_ALL),
    ] = ()
    judge_url: Annotated[
        tuple[str, ...],
        Option("The judge's address. Repeat it for replicas.", "URL", group=Group.SCORING, tables=()),
    ] = ()
    reader: Annotated[
        str | None,
        Option(
            "A model that rereads the doubtful replies, blind to the gold.",
            "MODEL",
            group=Group.SCORING,
            asks=True,
            commands=_ALL,
        ),
    ] = None
    reader_url: Annotated[
        tuple[str, ...],
        Option(
            "The reader's address. Repeat it for replicas.",
            "URL",
            group=Group.SCORING,
            tables=(),
            commands=_ALL,
        ),
    ] = ()
    # Not from fire.toml: one that lies in the folder must not start a program.
    tools: Annotated[
        tuple[str, ...],
        Option(
            "Tools for every item: calculator, or a Python file's functions. Repeat it for more.",
            "calculator|FILE.py",
            group=Group.TOOLS,
            asks=True,
            tables=(),
            commands=("run", "resume"),
            parse=os.fsdecode,
        ),
    ] = ()
    mcp: Annotated[
        tuple[str, ...],
        Option(
            "An MCP server whose tools every item gets. Repeat it for more.",
            "COMMAND-or-URL",
            group=Group.TOOLS,
            asks=True,
            tables=(),
            commands=("run", "resume"),
        ),
    ] = ()
    # Not from fire.toml, so that it is never a cache that nobody asked for.
    reuse: Annotated[
        tuple[str, ...],
        Option(
            "Take its replies where the model, settings and request are the same. Repeat it for more.",
            "RUN",
            group=Group.COST,
            tables=(),
            commands=("run",),
            parse=os.fsdecode,
            expects="a run's folder, or a list of them",
        ),
    ] = ()
    errata: Annotated[
        tuple[str, ...],
        Option(
            "Corrected golds and exclusions, as `review --errata` writes them. Repeat it for more.",
            "FILE",
            group=Group.ITEMS,
            commands=_NEW_RUN,
            parse=os.fsdecode,
            expects="a file, or a list of them",
        ),
    ] = ()
    judge_concurrency: Annotated[
        int | None,
        Option(
            "Most requests at a time for a judge or the reader.", group=Group.SERVERS, least=1, most=10_000
        ),
    ] = None
    count_failed: Annotated[
        Literal["zero", "never"] | None,
        Option(
            "With zero, failed and unjudged items score 0 and the run can close.",
            group=Group.SCORING,
            usual="never",
        ),
    ] = None
    skip_unanswered: Annotated[
        bool | None, Option("Leave out rows with no answer.", group=Group.ITEMS, asks=True)
    ] = None
    per_cell: Annotated[
        int | None,
        Option(
            "Cases for each task of a generated suite.",
            group=Group.ITEMS,
            least=1,
            most=10_000,
            asks=True,
            usual="15 for matrix, 4 for casework",
        ),
    ] = None
    language: Annotated[
        Literal["en", "zh"] | None,
        Option("The language of matrix and casework.", group=Group.ITEMS, asks=True, usual="both"),
    ] = None
    data_dir: Annotated[
        Path | None,
        Option(
            "Look in DIRECTORY/<suite>/ before any download.",
            "DIRECTORY",
            group=Group.ITEMS,
            asks=True,
            commands=_NEW_RUN,
        ),
    ] = None
    prompts: Annotated[
        Path | None,
        Option(
            "A folder of templates to use in place of ours.",
            "DIRECTORY",
            group=Group.ASKING,
            asks=True,
            commands=_NEW_RUN,
        ),
    ] = None
    out: Annotated[
        Path | None,
        Option(
            "The run's folder.", "DIRECTORY", written=True, tables=(), commands=_NEW_RUN, usual="under runs/"
        ),
    ] = None
    config: Annotated[
        Path | None,
        Option(
            "The file of aliases and defaults.", "FILE", group=Group.SERVERS, tables=(), usual="./fire.toml"
        ),
    ] = None
    retry: Annotated[
        Literal["truncated"] | None,
        Option(
            "Ask again for the replies that the token limit cut. It needs --max-tokens.",
            tables=(),
            commands=("resume",),
        ),
    ] = None
    cancel_batches: Annotated[
        bool | None,
        Option(
            "Cancel its batches, keep what they finished, and stop. With --no-batch, go on live.",
            tables=(),
            commands=("resume",),
        ),
    ] = None
    without_log: Annotated[
        bool | None,
        Option(
            "Go on with a run.db whose log is lost, and ask again for the replies that were in it.",
            tables=(),
            commands=("resume",),
        ),
    ] = None
    items: Annotated[
        tuple[str, ...],
        Option(
            "A corrected file of items. Its golds, kinds and checks count wherever the prompt is unchanged.",
            "SUITE",
            tables=(),
            commands=_SCORE,
        ),
    ] = ()
    scorer: Annotated[
        Literal["number", "math", "equivalence"] | None,
        Option("Score every number, math and equivalence item this way.", tables=(), commands=_SCORE),
    ] = None
    tolerance: Annotated[
        float | None,
        Option(
            "A relative tolerance for every number item, such as 0.01. With 0 they must match exactly.",
            least=0,
            tables=(),
            commands=_SCORE,
        ),
    ] = None

    if TYPE_CHECKING:

        def __init__(self, **given: Any) -> None: ...


class _Output(Struct):
    """What a command prints and how it exits. Python has no keyword for these."""

    dry_run: Annotated[
        bool,
        Option("Show the items, calls, a prompt and the cost; ask nothing.", group=Group.COST, tables=()),
    ] = False
    fail_under: Annotated[
        float | None,
        Option(
            "Exit 5 if a complete result is below this, such as 90 or 90%.",
            "SCORE",
            group=Group.GATES,
            least=0,
            most=100,
            tables=(),
        ),
    ] = None
    by: Annotated[
        tuple[str, ...],
        Option(
            "Scores by this tag, such as a column of your own. Give two for a heatmap.",
            "TAG",
            group=Group.OUTPUT,
            tables=(),
        ),
    ] = ()
    no_tui: Annotated[
        bool, Option("Show plain progress in place of the dashboard.", group=Group.OUTPUT, tables=())
    ] = False
    as_json: Annotated[
        bool, Option("Print the result as one JSON object.", group=Group.OUTPUT, key="json", tables=())
    ] = False


OPTIONS = _STORED | declared(RunOptions)
OUTPUT = declared(_Output)
# For `with_keywords`.
KEYWORDS = dict(pair for option in OPTIONS.values() for pair in option.keywords())


def options_of(command: str) -> dict[str, Option]:
    """Those of run, resume or score: the models first, then what changes the questions, then the rest."""
    # A resumed run keeps its token limit, but for the replies that --retry asks again.
    taken = [
        each
        for each in OPTIONS.values()
        if each.is_for(command) or (command, each.field) == ("resume", "max_tokens")
    ]
    taken.sort(key=lambda each: 0 if each.metavar in ("MODEL", "URL") else 1 if each.asks else 2)
    return {each.field: each for each in taken}


def from_keywords(command: str, keywords: Mapping[str, object]) -> RunOptions:
    known = {each.key: each for each in options_of(command).values()}
    for key in keywords:
        if key not in known:
            fixed = any(each.key == key for each in options_of("run").values())
            raise (
                fixed_error(key)
                if fixed
                else InputError(f"{key} is not an option of {command}.{did_you_mean(key, known)}")
            )
    return RunOptions(
        **{
            known[key].field: known[key].read(value, key)
            for key, value in keywords.items()
            if value is not None
        }
    )


def fixed_error(name: str) -> InputError:
    return InputError(
        f"{name} is fixed when a run starts, so that all its replies can be compared. "
        "Start a new run to change it."
    )


def as_arguments(options: RunOptions) -> Iterator[str]:
    """The flags of `fire-tui run` that say the same."""
    known = options_of("run")
    for name, value in given(known, options).items():
        flag = known[name].short or known[name].flag
        if value is False and (known[name].default is True or known[name].has_opposite):
            yield f"--no-{flag[2:]}"
        elif isinstance(value, bool):
            yield from [flag] * value
        else:
            for each in as_list(value) if known[name].many or known[name].varies else [shown(value)]:
                yield from (flag, str(each))


def given(names: Iterable[str], *sources: object) -> dict[str, Any]:
    """The values that are set under these names, in options or tables of fire.toml. A later source wins."""
    return {
        name: value
        for name in names
        for source in sources
        if (value := getattr(source, name, None)) is not None
    }


class ReportOptions(Struct, frozen=True, kw_only=True):
    """Those of `report` that fire.toml's [report] table may give."""

    title: Annotated[str, Option("The report's title.", usual="Model evaluation")] = ""
    purpose: Annotated[str, Option("What the evaluation is for, in a sentence or two.")] = ""
    author: Annotated[str, Option("Who prepared it.", "NAME")] = ""
    signers: Annotated[
        tuple[str, ...],
        Option(
            "A line to sign on, after the author's. Repeat it for more.",
            "ROLE",
            key="signer",
            usual="Reviewed by, Approved by",
        ),
    ] = ()
    language: Annotated[Literal["en", "zh"], Option("The report's language.", usual="en")] = "en"
    by: Annotated[tuple[str, ...], Option("Also give scores by this tag; with two, a heatmap.", "TAG")] = ()
    paper: Annotated[
        bool | None,
        Option(
            "Show the FIRE paper's tables.", has_opposite=True, usual="where a run is comparable with them"
        ),
    ] = None


OF_REPORT = declared(ReportOptions)


class Setting(NamedTuple):
    name: str  # an option's field, where it is one
    role: str = ""  # what it belongs to: a model, judge, reader, suite, tool or template; empty for the run
    of: str = ""  # which one

    def __str__(self) -> str:
        option = OPTIONS.get(self.name)
        if self.role:
            words = "system prompt" if self.name == "system" else option.key if option else self.name
            return f"{words} of the {self.role} {self.of}".strip()
        return option.flag if option else self.name

    @property
    def is_prose(self) -> bool:
        """Too long to quote in a message, and perhaps not for a report to publish."""
        return self.role in ("template", "tool") or (
            self.name in OPTIONS and OPTIONS[self.name].metavar == "TEXT"
        )


def defining_settings(plan: Plan, facts: Mapping[str, object] | None = None) -> dict[Setting, object]:
    """All that makes two runs the same experiment. `facts` are what the run recorded of its servers."""
    settings = {Setting(name): getattr(plan, name) for name, option in OF_PLAN.items() if option.asks}
    settings[Setting("precision")] = plan.precision or None
    settings[Setting("where")] = ", ".join(sorted(plan.where)) or None
    settings[Setting("count_failed")] = "zero" if plan.count_failed_as_zero else "never"
    settings[Setting("suites")] = ", ".join(sorted(suite.name for suite in plan.suites))
    if not plan.has_episodes:
        del settings[Setting("max_turns")], settings[Setting("max_result")]
    settings[Setting("tools")] = ", ".join(tool.name for tool in plan.offered_tools) or None
    settings |= {Setting("wording", "tool", tool.name): tool for tool in plan.offered_tools}
    for suite in plan.suites:
        settings[Setting("data", "suite", suite.name)] = suite.generated or suite.sha256
    for role, specs in plan.by_role.items():
        settings[Setting(role)] = ", ".join(sorted(spec.name for spec in specs)) or None
        for spec in specs:
            own: dict[str, object] = {"identity": f"{spec.provider}/{spec.model}"}
            for holder, options in ((spec.sampling, SAMPLING), (spec, OF_MODEL)):
                asking = (name for name, option in options.items() if option.asks)
                own |= {
                    name: None if (value := getattr(holder, name)) in ("", {}) else value for name in asking
                }
            if weights := (facts or {}).get(f"weights {role} {spec.name}"):
                own["weights"] = weights
            settings |= {Setting(name, role, spec.name): value for name, value in own.items()}
    return settings | {Setting("wording", "template", name): text for name, text in plan.prompts.items()}


def shown(value: object) -> str:
    return (
        "not set" if value is None else "/".join(map(str, value)) if isinstance(value, tuple) else str(value)
    )
