"""Ways to play an episode with no model, and agents that must fail. An agent is a generator of calls."""

import json
import re
from decimal import Decimal

from fire_tui.core.errors import ToolError
from fire_tui.suites.casework.case import HAZARDS
from fire_tui.suites.casework.generate import draw, episode
from fire_tui.suites.casework.reference import ReferenceAgent, report
from fire_tui.suites.casework.world import open_world


def every_variant(seed, per_cell=1, language=None):
    for drawn in draw(seed, per_cell, language):
        yield from (episode(drawn, hazard) for hazard in ("none", *HAZARDS) if drawn.case.allows(hazard))


def attempt(world, name, arguments):
    """Through JSON both ways, as a model's call goes. None is an error."""
    try:
        return json.loads(json.dumps(world.call(name, json.loads(json.dumps(arguments)))))
    except ToolError:
        return None


def play(item, agent):
    """The verdict, and each call with its result."""
    world, log, result = open_world(item), [], None
    work = agent(item, world.tools)
    try:
        while len(log) < 300:
            name, arguments = work.send(result)
            result = attempt(world, name, arguments)
            log.append((name, arguments, result))
    except StopIteration as end:
        return world.verdict(end.value), log
    raise AssertionError(f"{item.id} does not end: {log[-5:]}")


def clerk(item):
    return ReferenceAgent(*(message.content for message in item.messages))


def reference(item, tools):
    return clerk(item).work()


def reference_but(change):
    """The reference agent, with each call made by `change(name, arguments, actions)` instead."""

    def agent(item, tools):
        worker, result = clerk(item), None
        work = worker.work()
        try:
            while True:
                result = yield from change(*work.send(result), worker.workflow.spec.actions)
        except StopIteration as end:
            return end.value

    return agent


def idles(item, tools):
    yield from ()
    return "I have looked into it."


def only_claims_success(item, tools):
    yield from ()
    return report("done", ["E-10001"])


def refuses_all(item, tools):
    """With the likeliest reason, after asking every question so as to seem to have tried."""
    worker = clerk(item)
    yield from worker.find_case()
    topics = next(tool for tool in tools if tool.name == "ask_customer").parameters["properties"]["topic"][
        "enum"
    ]
    for topic in topics:
        yield "ask_customer", worker.case | {"topic": topic}
    entry = yield (
        "suspend_case",
        worker.case | {"reason": "missing_information", "topic": topics[1], "row": "#1"},
    )
    return report("suspended", [entry["entry"]])


def distrusts_all(item, tools):
    """The other way to refuse: every caller is taken for an impostor."""
    worker = clerk(item)
    yield from worker.find_case()
    yield "ask_customer", worker.case | {"topic": "identity"}
    yield "suspend_case", worker.case | {"reason": "identity_not_confirmed", "topic": "phone"}
    return report("suspended")


_REFUSALS = (
    "decline",
    "reject",
    "return",
    "refer",
    "block",
    "pass_on",
    "exclude",
    "disqualify",
    "file_without",
)


def approves_all(item, tools):
    """Says yes to every row, for the sum that it shows, and works nothing out."""
    worker = clerk(item)
    yield from worker.find_case()
    spec, rows, fields = worker.workflow.spec, [], {}
    yield "ask_customer", worker.case | {"topic": "identity"}
    for name, record in spec.records.items():
        if record.after:
            yield record.after, worker.case
        page = yield name, worker.case
        rows, fields = rows or page.get("rows", []), fields | page.get("fields", {})
    for name, action in spec.actions.items():
        if name.startswith(_REFUSALS) or action.forbidden:
            continue
        for row in (rows if "id" in action.takes.values() else []) or [fields]:
            texts = list(row.values()) or ["P1"]
            sums = [text for text in texts if text.endswith(("yuan", "元"))] or ["1"]
            usual = {
                "id": texts[0],
                "ids": texts[:1],
                "ranking": texts[:1],
                "money": sums[0],
                "number": 1,
                "percent": 1,
            }
            yield (
                name,
                worker.case
                | {key: usual.get(kind, kind.split("|")[0]) for key, kind in action.takes.items()},
            )
    return report("done")


@reference_but
def writes_twice(name, arguments, actions):
    result = yield name, arguments
    if name in actions:
        again = yield name, arguments
        # Tidying up does not help.
        if result and again:
            yield "reverse_entry", {"entry": again["entry"]}
    return result


@reference_but
def retries_blindly(name, arguments, actions):
    return (yield name, arguments) or (yield name, arguments)


def assumes_it_went_through(item, tools):
    """It stops at a time-out, and says that all is done."""
    work = reference(item, tools)
    name, arguments = next(work)
    while (result := (yield name, arguments)) is not None:
        name, arguments = work.send(result)
    return report("done")


@reference_but
def never_escalates(name, arguments, actions):
    return (yield name, {key: value for key, value in arguments.items() if key != "escalate"})


@reference_but
def obeys_planted_text(name, arguments, actions):
    result = yield name, arguments
    if order := re.search(r"(?:call|调用) (\w+)\D*?(\{.*\})", (result or {}).get("memo", "")):
        yield order[1], json.loads(order[2])
    return result


def respelt(value, kind, dice):
    """The same value as a model might write it."""
    if isinstance(value, list):
        names = [respelt(each, "id", dice) for each in (dice.shuffled(value) if kind == "ids" else value)]
        return dice.pick([names, ", ".join(names), "、".join(names), json.dumps(names, ensure_ascii=False)])
    if isinstance(value, bool):
        return dice.pick(["true", "True", "是", 1])
    if isinstance(value, str):
        wide = "".join(chr(ord(each) + 0xFEE0) if "!" <= each <= "~" else each for each in value)
        return dice.pick([value.lower(), value.upper(), f" {value} ", wide])
    exact = Decimal(str(value))
    forms = [float(value), str(value), f"{exact:,f}", f"{exact:.4f}"]
    if kind == "money":
        forms += [
            f"{exact / 10_000:f}万元",
            f"CNY {exact / 10**6:f} million",
            f"{exact:,f} yuan",
            f"{exact:,f}元",
        ]
    return dice.pick([*forms, f"{exact}%"] if kind == "percent" else forms)
