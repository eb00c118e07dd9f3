"""The appendix: the replies that missed, and episodes that went right, each with its transcript."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from fire_tui.core.text import one_line
from fire_tui.report import wording
from fire_tui.report.document.blocks import Block, Heading, Text
from fire_tui.report.document.build import ReportedResult
from fire_tui.report.document.published import Data
from fire_tui.report.document.review import review_appendix
from fire_tui.report.document.words import seconds
from fire_tui.report.language import Translator

# Longer texts than these are folded.
_LONG_RESULT, _LONG_PROMPT, _PREVIEW = 400, 1200, 160


class Message(Struct):
    turn: str  # the heading before it, where a turn begins
    role: str
    name: str
    error: str
    spent: str
    text: str
    preview: str
    calls: Sequence[str]
    facts: list[tuple[str, str]]


class Entry(Struct):
    id: str
    outcome: str
    marks: list[str]  # the first is the outcome in words
    place: str
    preview: str
    answers: str  # for its one line in print
    facts: list[tuple[str, str]]
    messages: list[Message]


class Filters(Struct):
    search: str
    every_result: str
    every_outcome: str
    outcomes: dict[str, str]


class Entries(Block):
    """For each model and suite, its name and what is listed."""

    lists: list[tuple[str, list[Entry]]]
    filters: Filters | None


def appendix(report: Data, tr: Translator) -> Iterator[Block]:
    if not (results := report["results"]):
        return
    yield Heading(2, tr("Appendix"), "appendix")
    yield from review_appendix(report, tr)
    yield Heading(3, tr("Misses"), "misses")
    words = tr(
        "Replies short of full marks: {count:,}, of which {listed:,} are listed: at most the first {most:,} "
        "for each model and suite. fire-tui export has them all."
    )
    count, shown = sum(each.miss_count for each in results), sum(len(each.misses) for each in results)
    yield Text(words.format(count=count, listed=shown, most=report["limits"]["misses_per_result"]), "note")
    if shown:
        cut, left_out = (
            tr("Long texts are cut in the middle."),
            tr("Questions, replies, answers and reasons are left out."),
        )
        yield Text(cut if report["text"] else left_out, "note")
        outcomes = dict.fromkeys(miss["outcome"] for each in results for miss in each.misses)
        names = {key: wording.key_name(key, tr) for key in outcomes}
        filters = Filters(tr("Search the misses"), tr("Every model and suite"), tr("Every outcome"), names)
        yield _entries(results, "misses", filters, tr)
    if any(each.examples for each in results):
        yield Heading(3, tr("Episodes that went right"), "examples")
        yield Text(tr("The first episodes that earned full marks."), "note")
        yield _entries(results, "examples", None, tr)


def _entries(
    results: Sequence[ReportedResult], which: str, filters: Filters | None, tr: Translator
) -> Entries:
    labels = {
        "question": tr("Question"),
        "gold": tr("Expected"),
        "extracted": tr("Read as"),
        "reason": tr("Reason"),
        "doubt": tr("Doubt"),
        "reply": tr("Reply"),
        "sources": tr("Sources"),
        "tools": tr("Tools offered"),
        "left_out": tr("Transcript"),
    }
    lists = [
        (f"{each.model} · {each.suite}", [_entry(row, labels, tr) for row in rows])
        for each in results
        if (rows := getattr(each, which))
    ]
    return Entries(lists, filters)


def _entry(row: Data, labels: dict[str, str], tr: Translator) -> Entry:
    outcome = wording.key_name(row["outcome"], tr)
    marks = [f"{outcome} {row['score']:.1f}" if row["score"] and row["outcome"] != "correct" else outcome]
    marks += [tr("doubtful")] * row["doubtful"]
    if step := row.get("wrong_step"):
        marks.append(tr("wrong step: {step}", step=step))
    marks += [tr("breach: {rule}", rule=rule) for rule in row.get("breaches", ())]
    marks += [tr("false claim")] * row.get("false_claim", False) + [tr("not to be republished")] * row[
        "private"
    ]
    repeat = tr("repeat {number}", number=row["repeat"] + 1) if row["repeat"] else ""
    messages, turn = [], 0
    for each in row.get("transcript", ()):
        heading = tr("Turn {number}", number=each["turn"]) if each["turn"] else tr("Transcript")
        messages.append(_message(each, heading * (each["turn"] != turn), labels, tr))
        turn = each["turn"]
    return Entry(
        row["id"],
        row["outcome"],
        marks,
        " · ".join(filter(None, (row["place"], repeat))),
        row.get("question", "")[:120],
        " · ".join(
            f"{labels[key]} {one_line(row[key], 24)}" for key in ("gold", "extracted") if row.get(key)
        ),
        [(label, row[key]) for key, label in labels.items() if row.get(key)],
        messages,
    )


def _message(step: Data, turn: str, labels: dict[str, str], tr: Translator) -> Message:
    role, text = step["role"], step["text"]
    roles = {"system": tr("System prompt"), "user": tr("User"), "assistant": tr("Assistant"), "gap": "…"}
    spent = [seconds(step["seconds"], tr)] if step.get("seconds") else []
    if tokens := step.get("tokens"):
        spent.append(tr("{input} tokens in, {output} out", input=f"{tokens[0]:,}", output=f"{tokens[1]:,}"))
    preview = ""
    if role == "tool" and len(text) > _LONG_RESULT:
        preview = text[:_PREVIEW]
    elif role != "assistant" and len(text) > _LONG_PROMPT:
        preview = f"… {text[-_PREVIEW:]}"
    facts = [(labels["sources"], step["sources"])] if step.get("sources") else []
    if verdict := step.get("verdict"):
        facts.append((tr("Verdict"), wording.key_name(verdict["outcome"], tr)))
        facts += [(label, verdict[key]) for key, label in labels.items() if verdict.get(key)]
    name = roles.get(role) or tr("Result of {name}", name=step.get("name", ""))
    return Message(
        turn,
        role,
        name,
        step.get("error", ""),
        " · ".join(spent),
        text,
        preview,
        step.get("calls", ()),
        facts,
    )
