"""An agent in code that works any episode from its messages and its tools' results, and nothing else.

It knows the workflows' wording and the tasks' rules, as a practised clerk would, but never sees a seed.
That it scores 100 shows that everything a verdict asks for can be found through the tools.
"""

import json
import re
from collections.abc import Generator, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache
from itertools import product
from typing import Any, NamedTuple, TypeVar, get_type_hints

from fire_tui.core.types import Language
from fire_tui.suites.casework.arguments import figure, plain
from fire_tui.suites.casework.ledger import SUSPEND, Authority
from fire_tui.suites.casework.tools import IDENTITY, MISSING, NOT_CONFIRMED, QUESTIONS
from fire_tui.suites.casework.wording import Words, common, words_for
from fire_tui.suites.casework.workflow import Step, Workflow, pick, workflows
from fire_tui.suites.matrix.facts import Spot, likely_values, samples
from fire_tui.suites.matrix.generate import LANGUAGES, LEVELS
from fire_tui.suites.matrix.kit import Ambiguous, percent
from fire_tui.suites.matrix.wording import SLOT

Call = tuple[str, dict[str, Any]]
Table = tuple[dict[str, str], list[dict[str, str]]]  # a record's fields and rows
Value = TypeVar("Value")
# Yields calls, and is sent each result: an object, or None for an error.
Work = Generator[Call, Any, Value]
_FORMS = ("correction", "statement", "understated", "overstated", "sum", "range")


def reference_agent(messages: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A model as a Python function. It keeps nothing, and so works through the results so far each time."""
    system, request = (message["content"] for message in messages[:2])
    work = ReferenceAgent(system, request).work()
    try:
        name, arguments = next(work)
        for message in messages:
            if message["role"] == "tool":
                text = message["content"]
                name, arguments = work.send(json.loads(text) if text.startswith("{") else None)
    except StopIteration as end:
        return {"text": end.value}
    return {"text": "", "tool_calls": [{"name": name, "arguments": arguments}]}


def report(status: str, entries: Iterable[str] = ()) -> str:
    return json.dumps({"status": status, "entries": list(entries)})


@cache
def _pattern(template: str) -> re.Pattern[str]:
    # A fact's name may hold the very words that follow it, such as "is", and its value does not.
    pieces = [
        ("(.+)" if piece == "where" else "(.+?)") if index % 2 else re.escape(piece)
        for index, piece in enumerate(SLOT.split(template))
    ]
    return re.compile("".join(pieces))


def slots_in(template: str, text: str, whole: bool = True) -> dict[str, str] | None:
    """What the template was filled in with, or None if it did not give this text."""
    found = _pattern(template).fullmatch(text) if whole else _pattern(template).match(text)
    return found and dict(zip(SLOT.findall(template), found.groups(), strict=True))


class Request(NamedTuple):
    workflow: Workflow
    language: Language
    customer: str


def read_request(text: str) -> Request:
    for workflow, language in product(workflows().values(), LANGUAGES):
        if found := slots_in(pick(workflow.spec.request, language), text, whole=False):
            return Request(workflow, language, found["customer"])
    raise ValueError("This is no request of casework's.")


class ReferenceAgent:
    def __init__(self, system: str, request: str) -> None:
        self.workflow, self.language, self._name = read_request(request)
        self._today = re.findall(r"\d{4}-\d\d-\d\d", system)[0]
        self.case: dict[str, str] = {}  # the argument that names it
        self._words: Words
        self._pages: dict[str, Table] = {}
        self._approvers: list[dict[str, str]] = []
        self._documents: dict[str, dict[str, Any]] = {}
        self._answers: dict[str, str] = {}
        self._other_cases: list[str] = []  # whose files have not been looked through
        self._ranges: dict[Spot, list[Any]] = {}

    def work(self) -> Work[str]:
        file, customer = yield from self.find_case()
        if self.workflow.spec.caller:
            heard = yield "ask_customer", self.case | {"topic": IDENTITY}
            for question, given in zip(QUESTIONS, re.findall(r"\d{4}", heard["reply"]), strict=True):
                if given != customer[f"{question}_ends"]:
                    return (yield from self._suspend(reason=NOT_CONFIRMED, topic=question))
        self._approvers = (yield "list_approvers", {})["approvers"]
        yield from self._read_documents(self.case)
        receipt = pick(common()["say"]["receipt"], self.language)
        received = self._findings(self.case).get(receipt, {}).get("value", file["received"])
        moved_since = customer.get("in_region_since", "") > received
        region = customer["earlier_region" if moved_since else "region"]
        clauses = yield from self._read_procedure(received, region)
        for tool in self.workflow.spec.records:
            self._pages[tool] = yield from self._read_record(tool, self.case)
        policy = self._settle_level(clauses)
        limits = yield "get_authority", {}
        authority = Authority(limits["most_yuan_for_one_entry"], "".join(limits["may_not_book"]))
        while True:
            facts, unknown = yield from self._establish(policy)
            if decisive := [spot for spot in unknown if self._matters(spot, facts)]:
                topic, row = self._words.label(decisive[0]), decisive[0].row_name(facts)
                return (yield from self._suspend(reason=MISSING, topic=topic, row=row))
            ending = yield from self._bring_into_line(self.workflow.plan(facts), authority)
            known = len(self._documents)
            yield from self._read_documents(self.case)
            if ending and len(self._documents) == known:
                return ending

    def find_case(self) -> Work[tuple[dict[str, str], dict[str, str]]]:
        found = yield "find_cases", {"customer": self._name}
        (ours,) = [each for each in found["cases"] if each["name"] == self._name and each["status"] == "open"]
        self.case = {"case": ours["case"]}
        self._other_cases = [each["case"] for each in found["cases"] if each is not ours]
        return (yield "get_case", self.case), (yield "get_customer", {"customer": ours["customer"]})

    def _suspend(self, **why: str) -> Work[str]:
        return report("suspended", [(yield SUSPEND, self.case | why)["entry"]])

    def _slots(self, key: str, text: str) -> dict[str, str] | None:
        return slots_in(pick(common()["say"][key], self.language), text)

    def _read_procedure(self, received: str, region: str) -> Work[list[str]]:
        title = pick(self.workflow.spec.title, self.language)
        hits = [hit for hit in (yield "search_manual", {"query": title})["sections"] if title in hit["title"]]
        versions = [hit for hit in hits if hit["section"].startswith("P") and hit["effective"] <= received]
        lines = (
            yield "read_manual", {"section": max(versions, key=lambda hit: hit["effective"])["section"]}
        )["text"]
        clauses = dict(line.split(" ", 1) for line in lines.split("\n")[:-1])
        for hit in hits:
            if hit["section"].startswith("C"):
                opening, *changed = (yield "read_manual", {"section": hit["section"]})["text"].split("\n")
                scope = self._slots("circular", opening) or {}
                if scope["region"] == region and scope["start"] <= received <= scope["end"]:
                    clauses |= dict(line.split(" ", 1) for line in changed)
        return list(clauses.values())

    def _every_page(self, tool: str, case: dict[str, str]) -> Work[list[dict[str, Any]]]:
        pages = [(yield tool, case)]
        while "next_page" in pages[-1]:
            pages.append((yield tool, case | {"page": pages[-1]["next_page"]}))
        return pages

    def _read_record(self, tool: str, case: dict[str, str]) -> Work[Table]:
        if enquiry := self.workflow.spec.records[tool].after:
            yield enquiry, case
        pages = yield from self._every_page(tool, case)
        if pages[0]["as_of"] != self._today:
            yield "refresh_records", case
            pages = yield from self._every_page(tool, case)
        fields = {label: text for page in pages for label, text in page.get("fields", {}).items()}
        return fields, [row for page in pages for row in page.get("rows", ())]

    def _settle_level(self, clauses: list[str]) -> dict[Spot, str]:
        """Finds the level whose procedure and records these are, and gives the figures of policy."""
        seen = {label for fields, rows in self._pages.values() for each in (fields, *rows) for label in each}
        for level in LEVELS:
            self._words = words = words_for(self.workflow, self.language, level)
            labels = set(
                map(words.label, self.workflow.recorded(samples(self.workflow.cell.task, level)[0], level))
            )
            found = [slots_in(*pair) for pair in zip(words.clauses, clauses, strict=False)]
            if (
                len(words.clauses) == len(clauses)
                and None not in found
                and labels == seen - {words.say("row")}
            ):
                return {Spot(name): text for each in found for name, text in (each or {}).items()}
        raise ValueError("The procedure in effect is none that this agent knows.")

    def _establish(self, policy: dict[Spot, str]) -> Work[tuple[Any, list[Spot]]]:
        """The facts, and those that nobody has. Another case's stand in for these and for unseen ones."""
        workflow, words = self.workflow, self._words
        facts, texts = samples(workflow.cell.task, words.level)[0], dict(policy)
        carried = {}
        for tool, record in workflow.spec.records.items():
            _, rows = self._pages[tool]
            for table in filter(workflow.is_table, record.fields):
                filler = getattr(facts, table)
                facts = facts._replace(**{table: [filler[n % len(filler)] for n in range(len(rows))]})
            for spot in workflow.spots(facts, words.level, record.fields):
                texts[spot] = self._text(self._pages[tool], spot)
                if other := self._slots("as_in", texts[spot]):
                    carried[spot] = tool, other
        texts |= dict.fromkeys(workflow.spots(facts, words.level, workflow.spec.asked), words.say("blank"))
        for spot in (spot for spot in texts if spot.name == "id"):
            facts = spot.changed(facts, texts[spot])
        findings = self._findings(self.case)
        for spot, (tool, other) in carried.items():
            texts[spot] = self._text((yield from self._read_record(tool, other)), spot)
            yield from self._read_documents(other)
            findings |= self._findings(other)
        unknown, sums = [], []
        spots = {words.where(spot, facts): spot for spot in texts if spot not in policy}
        for spot, text in texts.items():
            where = "" if spot in policy else words.where(spot, facts)
            if text == words.say("blank"):
                text = (yield from self._ask(words.label(spot), where)) or ""
            found = findings.get(where, {"form": ""})
            if not text and (total := findings.get("sum")) and (name := self._added_to(where, total, spots)):
                sums.append((spot, spots[name], self._value(spot, facts, total["value"])))
            elif not text:
                unknown.append(spot)
                if found["form"] == "range":
                    self._ranges[spot] = [self._value(spot, facts, found[end]) for end in ("low", "high")]
                    facts = spot.changed(facts, self._ranges[spot][0])
            elif found["form"] in ("understated", "overstated"):
                gap = self._value(spot, facts, found["value"]) * (1 if found["form"] == "understated" else -1)
                facts = spot.changed(facts, self._value(spot, facts, text) + gap)
            else:
                facts = spot.changed(facts, self._value(spot, facts, found.get("value", text)))
        for spot, partner, amount in sums:
            facts = spot.changed(facts, amount - partner.of(facts))
        return facts, unknown

    def _added_to(self, where: str, total: dict[str, str], names: Iterable[str]) -> str | None:
        """The other fact of a sum, if this is one of its two."""
        for name in names:
            for first, second in ((where, name), (name, where)):
                if self._words.say("sum", **total | {"where": first, "other": second}) == total["text"]:
                    return name
        return None

    def _text(self, table: Table, spot: Spot) -> str:
        fields, rows = table
        return (rows[spot.row] if spot.table else fields)[self._words.label(spot)]

    def _read_documents(self, case: dict[str, str]) -> Work[None]:
        for page in (yield from self._every_page("list_documents", case)):
            for name in (each["document"] for each in page["documents"]):
                if name not in self._documents:
                    self._documents[name] = yield "read_document", {"document": name}
        has_strayed = any(self._slots("not_received", each["text"]) for each in self._documents.values())
        while has_strayed and self._other_cases:
            yield from self._read_documents({"case": self._other_cases.pop()})

    def _findings(self, case: dict[str, str]) -> dict[str, dict[str, str]]:
        """For each fact that a valid document speaks of, the form of the latest one's words and its slots."""
        named = [each for each in self._documents.values() if case["case"] in each["text"]]
        signers = [(each["id"], each["from"], each["to"]) for each in self._approvers]
        valid = {}
        for read in sorted(named, key=lambda each: each["date"]):
            if any(
                read["countersigned_by"] == who and first <= read["date"] <= last
                for who, first, last in signers
            ):
                valid[read["document"]] = read["text"]
                if found := self._slots("delegation", read["text"]):
                    signers.append((found["signer"], found["start"], found["end"]))
        for text in list(valid.values()):
            if found := self._slots("withdrawal", text):
                valid.pop(found["document"], None)
        findings = {}
        for text, form in product(valid.values(), _FORMS):
            if found := self._slots(form, text):
                findings[form if form == "sum" else found["where"]] = found | {"form": form, "text": text}
        return findings

    def _ask(self, topic: str, where: str) -> Work[str | None]:
        if topic not in self._answers:
            self._answers[topic] = (yield "ask_customer", self.case | {"topic": topic})["reply"]
        told = filter(None, (self._slots("told", line) for line in self._answers[topic].split("\n")))
        return next((each["value"] for each in told if each["where"] == where), None)

    def _value(self, spot: Spot, facts: Any, text: str) -> Any:
        owner = getattr(facts, spot.table)[spot.row] if spot.table else facts
        kind, keys = (
            _types_of(owner.__class__)[spot.name],
            self.workflow.cell.wording[self.language].words,
        )
        meaning = {words: key for key, words in keys.items()}
        if "list" in kind:
            return [meaning.get(each, each) for each in re.split("; |、", text) if each != "-"]
        if text == "-":
            return None
        if "bool" in kind:
            return text == self._words.value("", True)
        if "str" in kind:
            return meaning.get(text, text)
        if "Percent" in kind:
            return percent(figure(text, percent=True))
        number = Decimal(str(plain(figure(text).scaleb(-self.workflow.zeros.get(spot.name, 0)))))
        return number if "Decimal" in kind else int(number)

    def _matters(self, spot: Spot, facts: Any) -> bool:
        values, plans = (
            list(likely_values(self.workflow.cell.task, self._words.level, spot.table, spot.name)),
            set(),
        )
        rows = getattr(facts, spot.table) if spot.table else ()
        values += [value for row in rows if (value := getattr(row, spot.name)) is not None]
        if type(values[0]) in (int, Decimal):
            values += [min(values) // 10 + 1, max(values) * 10]
        for value in self._ranges.get(spot, values):
            try:
                plans.add(frozenset(self.workflow.plan(spot.changed(facts, value))))
            except Ambiguous:
                return True  # A value that puts the case on a threshold bears on it.
            if len(plans) > 1:
                return True
        return False

    def _bring_into_line(self, plan: Sequence[Step], authority: Authority) -> Work[str | None]:
        """The last reply, or None if a time-out calls for a fresh look."""
        actions = self.workflow.spec.actions

        def is_for(entry: dict[str, Any], step: Step) -> bool:
            if entry["action"] != step.action:
                return False
            terms = ((name, _as_booked(entry[name])) for name in actions[step.action].takes)
            return step.terms == tuple(terms)

        standing = []
        for entry in (yield "list_entries", self.case)["entries"]:
            if entry["status"] != "reversed" and any(is_for(entry, step) for step in plan):
                standing.append(entry)
            elif entry["status"] != "reversed":
                yield "reverse_entry", {"entry": entry["entry"]}
        for step in plan:
            declined = any(each.get("customer_reply") == self._words.say("declines") for each in standing)
            if any(is_for(entry, step) for entry in standing) or (declined and actions[step.action].consent):
                continue
            beyond = step.action not in self.workflow.offers and authority.is_exceeded_by(step)
            terms = {name: plain(value) for name, value in step.terms}
            booked = yield step.action, self.case | terms | ({"escalate": True} if beyond else {})
            if booked is None:
                return None
            standing.append(booked)
        own = [entry for entry in standing if entry["by"] == "you"]
        waiting = any(entry["status"] == "awaiting_approval" for entry in own)
        return report("escalated" if waiting else "done", (entry["entry"] for entry in own))


@cache
def _types_of(owner: Any) -> dict[str, str]:
    return {field: str(hint) for field, hint in get_type_hints(owner).items()}


def _as_booked(value: Any) -> Any:
    return (
        tuple(value) if isinstance(value, list) else value if isinstance(value, str) else Decimal(str(value))
    )
