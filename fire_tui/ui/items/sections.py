"""An item, its replies and their verdicts, as blocks of text."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from rich.text import Text

from fire_tui.core.plan import Plan
from fire_tui.core.text import one_line
from fire_tui.core.types import Item, Message, Reply, Role, Verdict
from fire_tui.report.disagreements import grades_by_judge
from fire_tui.report.draw import palette
from fire_tui.report.language import Translator
from fire_tui.report.transcript import expected_call_text, numbered
from fire_tui.scorers.reading.reasoning import without_reasoning
from fire_tui.scorers.verdicts import golds_of
from fire_tui.stats.cost import dollars, sum_of_costs
from fire_tui.store.calls import Call, Saved
from fire_tui.ui.text_view import HEADING, Block, Part

_SIGNS = {"correct": "✓", "wrong": "✗", "graded": "◆", "pending": "·", "better": "▲", "worse": "▼"}
_COLOURS = palette.OUTCOMES | {
    "better": palette.GOOD,
    "worse": palette.OUTCOMES["wrong"],
    "doubtful": palette.WARNING,
}


def name_of(outcome: str, tr: Translator) -> str:
    return tr(outcome.replace("_", " "))


def colour_of(outcome: str) -> str:
    return _COLOURS.get(outcome.replace("_", " "), palette.ACCENT)


def sign_of(outcome: str) -> str:
    return _SIGNS.get(outcome, "!")


def badge(outcomes: list[str], score: float | None, tr: Translator) -> Text:
    """One outcome in words, or a sign for each of several repeats and their mean."""
    figure = "" if score is None else f" {score:.0f}"
    if len(outcomes) > 1:
        return Text.assemble(*((sign_of(each), colour_of(each)) for each in outcomes[:8]), figure)
    outcome = outcomes[0]
    words = f"{sign_of(outcome)} {name_of(outcome, tr)}{figure if outcome == 'graded' else ''}"
    return Text(words, colour_of(outcome))


def gold_of(item: Item) -> str:
    return "" if item.answer is None else next(iter(golds_of(item)), "")


# What the scorers leave in place of reasoning inside an answer: no tag is shorter.
_BLANKED = re.compile(r"\n{7,}")


class SplitReply(NamedTuple):
    reasoning: str
    answer: str
    span: tuple[int, int] | None  # in `answer`


def split(reply: Reply, span: tuple[int, int] | None = None) -> SplitReply:
    answer = without_reasoning(reply)
    start, end = answer.offset, answer.offset + len(answer.text)
    gaps = [found.span() for found in _BLANKED.finditer(answer.text)] if answer.past_reasoning else []
    inside = [reply.text[start + first : start + last] for first, last in gaps]
    thoughts = (reply.reasoning, reply.text[:start], *inside, reply.text[end:])

    def moved(offset: int) -> int:
        offset -= start
        return offset - sum(last - first - 2 for first, last in gaps if last <= offset)

    return SplitReply(
        "\n\n".join(filter(None, map(str.strip, thoughts))),
        _BLANKED.sub("\n\n", answer.text) if gaps else answer.text,
        (moved(span[0]), moved(span[1])) if span else None,
    )


REASONING = "reasoning"  # names its fold
_SHORT_PROMPT = 500


def prompt_text(item: Item) -> str:
    if len(item.messages) > 1:
        return "\n\n".join(f"[{message.role}]\n{message.content}" for message in item.messages)
    return item.messages[0].content if item.messages else item.question


def with_question(item: Item, blocks: list[Part], tr: Translator) -> list[Part]:
    """A long prompt goes last, where it does not bury the reply and the gold."""
    asked = [Block(tr("Prompt"), HEADING), *prompt(item, tr)]
    if len(prompt_text(item)) > _SHORT_PROMPT:
        return [*blocks, *gold(item, tr), *asked]
    return [*asked, *gold(item, tr), *blocks]


def prompt(item: Item, tr: Translator) -> Iterator[Block]:
    """All that the model saw, with each message under its role where there are several."""
    yield from _messages(item.messages, tr) if len(item.messages) > 1 else [Block(prompt_text(item))]
    yield Block()


def prompt_difference(theirs: Item, ours: Item, tr: Translator) -> Iterator[Block]:
    """What another model saw that ours did not, such as a system prompt of its own."""
    if theirs.messages != ours.messages:
        yield Block(tr("Its prompt differs"), HEADING)
        yield from _messages([each for each in theirs.messages if each not in ours.messages], tr)
        yield Block()


def role_name(role: str, tr: Translator) -> str:
    return {"system": tr("System prompt"), "user": tr("User"), "assistant": tr("Assistant")}.get(role, role)


def _messages(messages: Sequence[Message], tr: Translator) -> Iterator[Block]:
    for message in messages:
        yield Block(role_name(message.role, tr), f"bold {palette.MUTED}")
        yield Block(message.content, indent=2)


def gold(item: Item, tr: Translator) -> Iterator[Block]:
    if blocks := [*_gold_answer(item, tr), *checks(item, tr)]:
        yield from (Block(tr("Gold answer"), HEADING), *blocks, Block())
    if item.rubric:
        yield from (Block(tr("Rubric"), HEADING), *_rubric(item.rubric), Block())
    if item.reference:
        yield from (Block(tr("Reference answer"), HEADING), Block(item.reference), Block())


def _gold_answer(item: Item, tr: Translator) -> Iterator[Block]:
    if not (answer := gold_of(item)):
        return
    yield Block(answer, "bold")
    if item.kind == "choice":
        options = zip(ascii_uppercase, item.options, strict=False)
        yield from (Block(f"{letter}. {option}") for letter, option in options if letter in answer)
    yield from (field(tr("Also counts"), other) for other in golds_of(item)[1:])
    if item.tolerance is not None:
        yield field(tr("Tolerance"), f"{item.tolerance * 100:g}%")
    if item.kind == "text":
        yield Block(tr("A text: case, width and punctuation do not count."), palette.MUTED)
    if item.kind == "date":
        yield Block(tr("A date: any plain spelling of that day counts."), palette.MUTED)


def checks(item: Item, tr: Translator) -> Iterator[Block]:
    yield from (field(tr("Must contain"), text) for text in item.contains)
    yield from (field(tr("Must not contain"), text) for text in item.not_contains)
    if item.matches:
        yield field(tr("Must match"), item.matches)
    if item.refuses is not None:
        yield Block(tr("Must refuse") if item.refuses else tr("Must not refuse"))
    yield from (field(tr("Must call"), expected_call_text(call)) for call in item.must_call)
    yield from (field(tr("Must not call"), expected_call_text(call)) for call in item.must_not_call)


def _rubric(rubric: str) -> list[Block]:
    try:
        levels = json.loads(rubric, strict=False)
        return list(_levels(levels, 0)) if levels and isinstance(levels, dict | list) else [Block(rubric)]
    except (ValueError, RecursionError):
        return [Block(rubric)]


def _levels(value: object, indent: int) -> Iterator[Block]:
    if isinstance(value, dict):
        for level, meaning in value.items():
            yield Block(level, "bold", indent)
            yield from _levels(meaning, min(indent + 2, 12))
    elif isinstance(value, list):
        for each in value:
            yield from _levels(each, indent)
    else:
        yield Block(value if isinstance(value, str) else json.dumps(value), indent=indent)


def outcome_words(verdict: Verdict | None, tr: Translator) -> str:
    return (badge([verdict.outcome], verdict.score, tr) if verdict else badge(["pending"], None, tr)).plain


def verdict(saved: Saved, tr: Translator, title: str = "", plan: Plan | None = None) -> Iterator[Block]:
    """With the `plan`, each judge is named beside its grades."""
    given = saved.verdict
    style = f"bold {colour_of(given.outcome if given else 'pending')}"
    marks = ((0, len(title), "underline"),) if title else ()
    yield Block("  ".join(filter(None, (title, outcome_words(given, tr)))), style, marks=marks)
    if given is None:
        yield Block(tr("Waiting for its verdict.") if saved.reply else tr("No reply yet."), palette.MUTED)
    else:
        if given.extracted is not None:
            yield field(tr("Answer read"), given.extracted)
        if given.reason:
            yield Block(given.reason)
        yield from doubt(given, tr)
        by_judge = grades_by_judge(given, plan) if plan else {}
        for judge, grades in (by_judge or {"": given.grades}).items() if given.grades else ():
            listed = ", ".join(f"{grade:g}/5" for grade in grades)
            yield field(tr("Judge's grades"), f"{listed}  {one_line(judge)}".rstrip())
        for label, other in (
            (tr("By rule"), given.by_rule),
            (tr("Before review"), given.before_review),
            (tr("Earlier verdict"), saved.earlier),
        ):
            if other:
                yield field(label, f"{outcome_words(other, tr)}  {other.reason}")
    yield Block()


def doubt(given: Verdict, tr: Translator) -> Iterator[Block]:
    if given.doubt:
        yield Block(f"? {tr('Doubtful: {reason}', reason=given.doubt)}", colour_of("doubtful"))


def reply(saved: Saved, tr: Translator, *, unfolded: bool) -> Iterator[Block]:
    if saved.reply:
        yield from reply_text(saved.reply, saved.verdict, tr, unfolded=unfolded, heading=tr("Reply"))
        yield from sources(saved.reply, tr)
        yield Block()


def reply_text(
    reply: Reply, given: Verdict | None, tr: Translator, *, unfolded: bool, heading: str = ""
) -> Iterator[Block]:
    span = given and (given.span or (given.by_rule and given.by_rule.span))
    parts = split(reply, span or None)
    yield from _reasoning(parts.reasoning, unfolded, tr)
    if heading:
        yield Block(heading, HEADING)
    marks = ((*parts.span, f"bold reverse {colour_of(given.outcome)}"),) if parts.span and given else ()
    if parts.answer:
        yield Block(parts.answer, marks=marks)
    elif not reply.tool_calls:
        yield Block(tr("(empty)"), palette.MUTED)
    if reply.refusal:
        yield field(tr("Declined"), reply.refusal)
    if reply.finish == "length":
        yield Block(tr("Cut off at the token limit."), palette.WARNING)


def sources(reply: Reply, tr: Translator) -> Iterator[Block]:
    if reply.sources:
        yield from (Block(), Block(tr("Sources"), HEADING), Block(numbered(reply.sources)))


def judging(saved: Saved, tr: Translator, *, unfolded: bool) -> Iterator[Block]:
    headings: dict[Role, str] = {"judge": tr("Judge's reply: {name}"), "reader": tr("Reader's reply: {name}")}
    for role, heading in headings.items():
        calls = saved.answered(role)
        for number, call in enumerate(calls, 1):
            parts = split(call.reply)
            count = f" ({number}/{len(calls)})" if len(calls) > 1 else ""
            yield Block(heading.format(name=call.callee) + count, HEADING)
            yield from _reasoning(parts.reasoning, unfolded, tr)
            yield from (Block(parts.answer), Block(cost(call.reply, tr), palette.MUTED))
            yield from (*reuse([call], tr), Block())


def attempts(saved: Saved, tr: Translator) -> Iterator[Block]:
    if saved.reply is None:
        return
    yield Block(tr("Attempts"), HEADING)
    earlier = [call.reply for call in saved.calls if (call.role, call.state) == ("model", "superseded")]
    cut, replaced = tr("Cut off at the token limit."), tr("Asked for again.")
    tried = [Block(f"{cut if each.finish == 'length' else replaced} {cost(each, tr)}") for each in earlier]
    tried += [Block(why, palette.WARNING) for why in saved.reply.retries]
    for number, block in enumerate([*tried, Block(cost(saved.reply, tr))], 1):
        yield block._replace(text=f"{number}. {block.text}")
    yield from (*reuse(saved.answered("model"), tr), Block())


def reuse(calls: Sequence[Call], tr: Translator) -> Iterator[Block]:
    """Where those of these calls came from that another run paid for."""
    if reused := [call for call in calls if call.origin]:
        parts = [tr("Reused from {run}", run=reused[0].origin)]
        if len(calls) > 1:
            parts.append(tr("{count} of {replies} replies", count=len(reused), replies=len(calls)))
        if at := reused[-1].at:
            parts.append(time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at)))
        if paid := sum_of_costs([call.cost for call in reused]):
            parts.append(tr("it cost {cost} there", cost=dollars(paid)))
        yield Block(" · ".join(parts), palette.MUTED)


def repeats(every: list[Saved], shown: int, tr: Translator) -> Iterator[Block]:
    if len(every) > 1:
        yield Block(tr("Repeats"), HEADING)
        for saved in every:
            read = (saved.verdict and saved.verdict.extracted) or ""
            pointer = "▸" if saved.repeat == shown else " "
            words = f"{pointer} {saved.repeat + 1}. {outcome_words(saved.verdict, tr)}"
            doubt = " ?" if saved.verdict and saved.verdict.doubt else ""
            yield Block(
                f"{words}{doubt}  {read}", colour_of(saved.verdict.outcome if saved.verdict else "pending")
            )
        yield Block()


def _reasoning(text: str, unfolded: bool, tr: Translator) -> Iterator[Block]:
    if text:
        words = tr("Reasoning, {count} characters", count=f"{len(text):,}")
        yield Block(f"{'▾' if unfolded else '▸'} {words}", f"bold {palette.MUTED}", fold=REASONING)
        if unfolded:
            yield Block(text, palette.MUTED, indent=2)
        yield Block()


def cost(reply: Reply, tr: Translator) -> str:
    parts = [tr("{seconds} s latency", seconds=f"{reply.seconds:.2f}")]
    if usage := reply.usage:
        parts.append(
            tr("{input} tokens in, {output} out", input=f"{usage.input:,}", output=f"{usage.output:,}")
        )
        if usage.reasoning:
            parts.append(tr("{count} of reasoning", count=f"{usage.reasoning:,}"))
        if usage.cached:
            parts.append(tr("{count} cached", count=f"{usage.cached:,}"))
    return " · ".join(filter(None, [*parts, reply.served_model]))


def field(label: str, value: str) -> Block:
    return Block(f"{label}  {value}", marks=((0, len(label), palette.MUTED),))
