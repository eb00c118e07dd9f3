"""The replies that a report lists, with their texts cut to a size that a browser and a reader can take."""

from collections.abc import Iterable

from fire_tui.core import jsonio
from fire_tui.core.plan import Plan
from fire_tui.core.text import one_line, printable
from fire_tui.core.types import Item, labelled_options
from fire_tui.report.document.published import Data
from fire_tui.report.document.redaction import redacted
from fire_tui.report.document.translation import translated
from fire_tui.report.language import Translator
from fire_tui.report.transcript import (
    Step,
    call_text,
    expected_call_text,
    is_episode,
    numbered,
    result_text,
    steps,
    tools_offered,
)
from fire_tui.report.wording import key_name, spot_name
from fire_tui.scorers.reading.reasoning import without_reasoning
from fire_tui.store.records import Record

# In a whole report.
MOST_MISSES, MOST_OF_TRANSCRIPTS = 600, 6_000_000  # the second in characters
LONGEST_TEXT = 1_500
_STEP_MARKUP = 250  # characters
_MOST_STEPS = 400  # of one transcript


def listed(records: Iterable[Record], plan: Plan, room: int, tr: Translator, *, text: bool) -> list[Data]:
    """Transcripts are given until they have taken up `room` characters."""
    rows = []
    for record in records:
        rows.append(row := _row(record, tr, text=text))
        if "question" in row and is_episode(record.item, record):
            if room > 0:
                row["transcript"] = _transcript(record, tr)
                row["tools"] = one_line(
                    ", ".join(tool.name for tool in tools_offered(record.item, plan)), 2000
                )
                row["reply"] = row["sources"] = ""
                room -= sum(_STEP_MARKUP + len(str(step)) for step in row["transcript"])
            else:
                row["left_out"] = tr("The report has no room for this transcript. fire-tui export has it.")
    return rows


def _transcript(record: Record, tr: Translator) -> list[Data]:
    """A very long one keeps both its ends."""
    every, half = steps(record.item, record.saved), _MOST_STEPS // 2
    over = len(every) - _MOST_STEPS
    rows = [_step(step, record.item, tr) for step in (every[:half] + every[-half:] if over > 0 else every)]
    if over > 0:
        words = tr("{count:,} messages are left out here. fire-tui export has them.", count=over)
        rows.insert(half, {"role": "gap", "turn": rows[half - 1]["turn"], "text": words})
    return rows


def _row(record: Record, tr: Translator, *, text: bool) -> Data:
    item, verdict = record.item, record.verdict
    place = item.place
    fields = {
        "id": one_line(item.id),
        "repeat": record.key.repeat,
        "place": one_line(spot_name(place, tr)) if place.exam or place.sector or place.pillar else "",
        "outcome": verdict.outcome.value if verdict else "pending",
        "score": verdict.score if verdict else None,
        "doubtful": bool(verdict and verdict.doubt),
        "private": item.private,
    }
    if verdict and (facts := verdict.episode):
        fields |= {
            "wrong_step": key_name(facts.wrong_step, tr),
            "breaches": [key_name(rule, tr) for rule in facts.breaches],
            "false_claim": facts.false_claim,
        }
    if not text or item.private or verdict is None:
        return fields
    texts = {
        "question": "\n".join([item.question, *labelled_options(item)]),
        "reply": record.reply.text if record.reply else "",
        "sources": numbered(record.reply.sources if record.reply else ()),
        "gold": _expected(item, tr),
        "extracted": verdict.extracted or "",
        "doubt": translated(verdict.doubt or "", tr),
        # Why a call failed is told in the server's words, with its address.
        "reason": "" if verdict.score is None else translated(verdict.reason, tr),
    }
    return fields | {name: _shortened(each, tr) for name, each in texts.items()}


def _expected(item: Item, tr: Translator) -> str:
    gold = item.reference if item.answer is None else item.answer
    lines = [gold if isinstance(gold, str) else jsonio.encode(gold).decode()]
    lines += [f"{tr('Must call')} {expected_call_text(call)}" for call in item.must_call]
    lines += [f"{tr('Must not call')} {expected_call_text(call)}" for call in item.must_not_call]
    return "\n".join(filter(None, lines))


def _step(step: Step, item: Item, tr: Translator) -> Data:
    message, turn, reply, verdict = step
    fields: Data = {"role": message.role, "turn": turn + 1 if item.turns else None}
    text = message.content
    if reply and (call := message.answers):
        fields |= {
            "name": one_line(call.name, 80),
            "error": key_name(reply.fault, tr),
            "seconds": reply.seconds,
        }
        # A tool's error may name the machine's folders and addresses.
        text = redacted(text) if reply.fault == "error" else result_text(text)
    elif reply:
        text = without_reasoning(reply).text
        fields |= {
            "calls": [_shortened(call_text(call), tr) for call in reply.tool_calls],
            "sources": _shortened(numbered(reply.sources), tr),
            "tokens": reply.usage and (reply.usage.input, reply.usage.output),
            "seconds": reply.seconds,
        }
    if verdict:
        fields["verdict"] = {
            "outcome": verdict.outcome.value,
            "reason": "" if verdict.score is None else _shortened(translated(verdict.reason, tr), tr),
            "doubt": _shortened(translated(verdict.doubt or "", tr), tr),
            "gold": _shortened(_expected(item.turns[turn], tr), tr),
        }
    return fields | {"text": _shortened(text, tr)}


def _shortened(text: str, tr: Translator) -> str:
    """Both ends stay, as the answer is usually last."""
    if (over := len(text) - LONGEST_TEXT) > 0:
        half = LONGEST_TEXT // 2
        gap = tr("[… {count:,} characters left out …]", count=over)
        text = f"{text[:half]}\n{gap}\n{text[-half:]}"
    return printable(text)
