"""What each run was made with, how its models differed, and what it cost: as data, and as sections."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path

import msgspec

from fire_tui.core import jsonio
from fire_tui.core.plan import ModelSpec, Plan
from fire_tui.core.text import one_line
from fire_tui.prompts import load_templates
from fire_tui.report import wording
from fire_tui.report.document.blocks import Block, Cell, Facts, Heading, Table, Text, bullets, headings
from fire_tui.report.document.published import Data
from fire_tui.report.document.redaction import redacted
from fire_tui.report.document.translation import translated
from fire_tui.report.document.words import cost, joined, moment, seconds, settings
from fire_tui.report.language import Translator
from fire_tui.report.results import usage_fields
from fire_tui.report.reuse import reuse_lines
from fire_tui.report.variants import differences, prefix_length
from fire_tui.runner.options import OF_MODEL, OF_PLAN, Setting, defining_settings
from fire_tui.stats.cost import Spend
from fire_tui.stats.interval import percentile
from fire_tui.store.reader import RunReader

_SHARES = {"median": 0.5, "p95": 0.95, "slowest": 1}
_LONGEST_SETTING, _CONTEXT, _SHORT_LINES = 500, 40, 80  # characters


def provenance(
    store: RunReader, spends: Sequence[Spend], labels: dict[str, str], text: bool, tr: Translator
) -> Data:
    plan, facts, hashes = store.plan, store.server_facts(), store.prompt_hashes()
    spent = {(each["role"], each["model"]): each for each in usage_fields(spends)["usage"]}
    defining = defining_settings(plan)
    callers, replies = [], store.times_and_names()
    for role, specs in plan.by_role.items():
        for spec in (each for each in specs if role != "model" or each.name in labels):
            times, names = replies.get((role, spec.name), ([], []))
            callers.append(
                {
                    "model": labels[spec.name] if role == "model" else one_line(redacted(spec.name)),
                    "role": role,
                    "alias_of": _behind_alias(spec),
                    # None where the replies were paid for by another run.
                    "usage": redacted(spent.get((role, spec.name))),
                    "seconds": _latency(times),
                    "served_as": redacted(sorted(names)[:20]),
                    "sent": redacted(facts.get(f"sent {role} {spec.name}")),
                    "settings": _own_settings(defining, role, spec.name, text),
                    "weights": redacted(facts.get(f"weights {role} {spec.name}")),
                }
            )
    data = [
        {"suite": redacted(each.name), "sha256": each.sha256 or None, "prompts_sha256": hashes.get(each.name)}
        for each in plan.suites
    ]
    ours = load_templates()
    return {
        "created": store.fact("created", str),
        "notes": [translated(redacted(note), tr) for note in wording.notes(plan)],
        "settings": {each.name: value for each, value in defining.items() if each.name in OF_PLAN}
        | {"count_failed_as_zero": plan.count_failed_as_zero, "baseline": baseline_name(plan)},
        "scored_from": one_line(Path(plan.scored_from).name) or None,
        "sittings": [{"started": started, "version": version} for started, version in store.starts()],
        "reuse": [translated(redacted(line.strip()), tr) for line in reuse_lines(store, names_only=True)],
        "data": data,
        "templates": {name: digest(each) for name, each in plan.prompts.items()},
        "other_templates": [name for name, each in plan.prompts.items() if each != ours.get(name)],
        "models": callers,
    }


def _behind_alias(spec: ModelSpec) -> str | None:
    """The model itself, where its name in the run does not say which it is."""
    if spec.is_application or not spec.model or spec.model in spec.name:
        return None
    return one_line(redacted(f"{spec.provider}/{spec.model}"))


def baseline_name(plan: Plan) -> str:
    """RUN:MODEL, with the run's name in place of its path."""
    return str(redacted(re.sub(r"^([A-Za-z]:)?[^:]*[/\\]", "", plan.baseline)))


def digest(value: object) -> str:
    return sha256(str(value).encode(errors="replace")).hexdigest()


def _own_settings(defining: dict[Setting, object], role: str, model: str, text: bool) -> Data:
    """What defines a model beyond the sampling that was sent. Without `text`, prose is only its hash."""
    return {
        each.name: redacted(value) if text or not each.is_prose else f"SHA-256 {digest(value)}"
        for each, value in defining.items()
        if (each.role, each.of) == (role, model) and each.name in OF_MODEL and value is not None
    }


def _latency(times: list[float]) -> dict[str, float] | None:
    times.sort()
    return {name: percentile(times, at) for name, at in _SHARES.items()} if times else None


def variant_settings(
    models: Sequence[tuple[Plan, str]], labels: Sequence[str], text: bool, tr: Translator
) -> list[Data]:
    """The settings that differ between these models. There are none if only the model itself does."""

    def shown(value: str, is_prose: bool) -> object:
        if value and is_prose and not text:
            return f"SHA-256 {digest(value)}"
        is_table = value.startswith("{") and not is_prose
        return jsonio.encode(redacted(msgspec.json.decode(value))).decode() if is_table else redacted(value)

    found = differences(models)
    return [
        {
            "setting": each.setting,
            "label": each.label(tr),
            "values": {
                label: shown(value, each.is_prose) for label, value in zip(labels, each.values, strict=True)
            },
        }
        for each in found
        if {each.setting for each in found} != {"model"}
    ]


def variants_section(report: Data, tr: Translator) -> Iterator[Block]:
    if not (found := report["variants"]):
        return
    yield Heading(2, tr("What differed between the models"), "variants")
    columns = [_where_they_differ(each["values"]) for each in found]
    rows = [
        [Cell(model), *(Cell(each[model] or tr("not set"), style="words") for each in columns)]
        for model in columns[0]
    ]
    yield Table(
        headings("", *(each["label"] for each in found), words=range(len(found) + 1)), rows, style="variants"
    )


def _where_they_differ(values: dict[str, str]) -> dict[str, str]:
    """Long prompts often begin and end alike, and those parts give way."""
    given = list(filter(None, set(values.values())))
    start = end = 0
    if len(given) > 1 and max(map(len, given)) > _LONGEST_SETTING:
        start = max(prefix_length(given) - _CONTEXT, 0)
        end = max(prefix_length([each[start + _CONTEXT :][::-1] for each in given]) - _CONTEXT, 0)
    return {
        model: value
        and "…" * bool(start) + one_line(value[start : len(value) - end], _LONGEST_SETTING) + "…" * bool(end)
        for model, value in values.items()
    }


def cost_section(report: Data, tr: Translator) -> Iterator[Block]:
    runs = report["runs"]
    yield Heading(2, tr("Cost and time"), "cost")
    rows, costs = [], [each["usage"]["cost"] for run in runs for each in run["models"] if each["usage"]]
    for run in runs:
        for each in run["models"]:
            name = Cell(wording.with_role(each["model"], each["role"], tr), run["run"] * (len(runs) > 1))
            spent = [Cell("–")] * 3 + [Cell(tr("not asked in this run"))]
            if usage := each["usage"]:
                uncounted = usage["replies_without_usage"]
                spent = [
                    Cell(
                        f"{usage['replies']:,}", tr("{count:,} uncounted", count=uncounted) * bool(uncounted)
                    ),
                    Cell(f"{usage['input_tokens']:,}"),
                    Cell(f"{usage['output_tokens']:,}"),
                    Cell(cost(usage["cost"], tr, costs), style="main"),
                ]
            times = (Cell(seconds((each["seconds"] or {}).get(key), tr)) for key in _SHARES)
            rows.append([name, *spent, *times])
    names = tr("Model"), tr("Replies"), tr("Tokens in"), tr("Tokens out"), tr("Cost")
    yield Table(headings(*names, tr("Median time"), tr("95th percentile"), tr("Slowest")), rows)
    words = tr(
        "Cost is in US dollars, from the tokens that each server reported. "
        "It is unknown where a price or a count is missing."
    )
    yield Text(words, "note")
    yield from bullets(
        (f"{run['run']}: " * (len(runs) > 1) + each for run in runs for each in run["reuse"]), "note"
    )


def provenance_section(report: Data, tr: Translator) -> Iterator[Block]:
    yield Heading(2, tr("Provenance"), "provenance")
    for run in report["runs"]:
        yield Heading(3, tr("Run {run}", run=run["run"]))
        yield Facts(list(_facts(run, tr)), "technical")
    yield Text(tr("Written by fire-tui {version}.", version=report["version"]), "note")


def _facts(run: Data, tr: Translator) -> Iterator[tuple[str, str]]:
    source = run["scored_from"] and tr("from the replies of {run}", run=run["scored_from"])
    yield tr("Created"), joined([moment(run["created"]), source], tr)
    for at, each in enumerate(run["sittings"]):
        yield tr("Resumed") if at else tr("Started"), f"{moment(each['started'])}, fire-tui {each['version']}"
    yield tr("Settings"), settings(run["settings"])
    models = {wording.with_role(each["model"], each["role"], tr): each for each in run["models"]}

    def sent(model: Data) -> str:
        if model["sent"] is None:
            return tr("not recorded")
        return settings(model["sent"] | {"model": None}) or tr("no settings")

    def defined(model: Data) -> str:
        """Two that are cut short must not pass for the same."""
        whole = settings(model["settings"])
        return whole if len(whole) <= _LONGEST_SETTING else f"{one_line(whole, 120)} SHA-256 {digest(whole)}"

    for label, value in (
        (tr("Asked for"), lambda model: str((model["sent"] or {}).get("model", ""))),
        (tr("Served as"), lambda model: ", ".join(model["served_as"]) or tr("not reported")),
        (tr("Weights"), lambda model: str(model["weights"] or "")),
        (tr("Settings sent"), sent),
        (tr("Defined by"), defined),
    ):
        lines = _grouped((name, value(model)) for name, model in models.items())
        if sum(map(len, lines)) < _SHORT_LINES:
            lines = ["; ".join(lines)] * bool(lines)
        yield from (("" if at else label, line) for at, line in enumerate(lines))
    for each in run["data"]:
        yield (
            tr("SHA-256 of {suite}", suite=each["suite"]),
            f"{tr('data')} {each['sha256'] or tr('not recorded')}",
        )
        if each["prompts_sha256"]:
            yield "", f"{tr('prompts')} {each['prompts_sha256']}"
    if templates := run["templates"]:
        yield tr("SHA-256 of the templates"), f"{tr('as a set')} {digest(sorted(templates.items()))}"
        yield from (("", f"{name} {templates[name]}") for name in run["other_templates"])


def _grouped(values: Iterable[tuple[str, str]]) -> list[str]:
    """A value that several models have is given once, and with no name if they all have it."""
    having = defaultdict(list)
    for name, value in values:
        having[value].append(name)
    return [f"{', '.join(names)}: " * (len(having) > 1) + value for value, names in having.items() if value]
