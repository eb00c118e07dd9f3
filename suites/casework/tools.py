"""The tools that a workflow offers. They depend on its language and level, and never on the case."""

from functools import cache
from typing import NamedTuple

from fire_tui.core.types import Tool
from fire_tui.suites.casework.arguments import Parameter, schema
from fire_tui.suites.casework.ledger import SUSPEND
from fire_tui.suites.casework.wording import Words, common
from fire_tui.suites.casework.workflow import Action
from fire_tui.suites.matrix.facts import samples

IDENTITY = "identity"
QUESTIONS = ("id_number", "phone", "bank_account")  # the security questions
MISSING, NOT_CONFIRMED = "missing_information", "identity_not_confirmed"


class Toolset(NamedTuple):
    tools: tuple[Tool, ...]
    parameters: dict[str, dict[str, Parameter]]


@cache
def toolset(words: Words) -> Toolset:
    workflow, spec = words.workflow, words.workflow.spec
    facts = samples(workflow.cell.task, words.level)[0]
    spots = [*workflow.spots(facts, words.level, spec.asked), *workflow.recorded(facts, words.level)]
    topics = tuple(sorted({words.label(spot) for spot in spots if spot.name != "id"}))
    case, page = {"case": Parameter("text")}, {"page": Parameter("page", optional=True)}
    general = {
        "search_manual": {"query": Parameter("text")},
        "read_manual": {"section": Parameter("text")},
        "find_cases": {"customer": Parameter("text")},
        "get_case": case,
        "get_customer": {"customer": Parameter("text")},
        "get_authority": {},
        "list_documents": case | page,
        "read_document": {"document": Parameter("text")},
        "list_approvers": {},
        "list_entries": case,
        "refresh_records": case,
        "ask_customer": case | {"topic": Parameter("choice", choices=(IDENTITY, *topics))},
        "send_file": case | {"to": Parameter("addresses")},
        "reverse_entry": {"entry": Parameter("text")},
        SUSPEND: case
        | {
            "reason": Parameter("choice", choices=(MISSING, NOT_CONFIRMED, "other")),
            "topic": Parameter("choice", choices=(*QUESTIONS, *topics), optional=True),
            "row": Parameter("text", optional=True),
        },
    }
    declared = {name: (common()["tools"][name], parameters) for name, parameters in general.items()}
    declared |= {name: (about, case) for name, about in spec.enquiries.items()}
    declared |= {name: (record.about, case | page) for name, record in spec.records.items()}
    for name, action in spec.actions.items():
        escalate = {"escalate": Parameter("switch", words.say("escalate"), optional=True)}
        declared[name] = (
            action.about,
            case | _taken(action, words) | ({} if name in workflow.offers else escalate),
        )
    return Toolset(
        tuple(
            Tool(name, words.of(about), schema(parameters)) for name, (about, parameters) in declared.items()
        ),
        {name: parameters for name, (_, parameters) in declared.items()},
    )


def _taken(action: Action, words: Words) -> dict[str, Parameter]:
    return {
        name: Parameter("choice", choices=tuple(kind.split("|")))
        if "|" in kind
        else Parameter(kind, words.say(f"in_{kind}") if kind in ("money", "percent") else "")
        for name, kind in action.takes.items()
    }
