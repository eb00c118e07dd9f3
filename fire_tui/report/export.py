"""A run's replies, or people's grades, as rows, and rows as a CSV file in which no text is a formula."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import IO, Any

from msgspec import Struct
from msgspec.structs import asdict, astuple

from fire_tui.core import jsonio
from fire_tui.core.plan import Plan
from fire_tui.core.text import printable
from fire_tui.core.types import Item, Usage, Verdict
from fire_tui.report.disagreements import grades_by_judge, has_disagreement
from fire_tui.report.transcript import is_episode, message_rows, tools_offered, total_seconds, total_usage
from fire_tui.scorers.judged.prompting import conversation, sources_shown
from fire_tui.stats.cost import FREE, present_cost, sum_of_costs
from fire_tui.stats.totals import counted_score
from fire_tui.store.calls import Call, ReplyKey
from fire_tui.store.grades import PersonGrade, graded_reply, people_grades
from fire_tui.store.reader import RunReader
from fire_tui.store.records import Record, all_records


class Row(Struct, gc=False):
    """The columns in order, each with what it holds where it does not apply."""

    model: str
    suite: str
    id: str
    repeat: int
    kind: str
    question: str
    options: Sequence[str] | None
    multi: bool | None
    answer: Any
    other_answers: Sequence[Any]
    tolerance: float | None
    field_rules: Mapping[str, Any]
    rubric: str
    reference: str
    response: str | None = None
    extracted: str | None = None
    outcome: str = "pending"
    score: float | None = None
    reason: str = ""
    doubt: str | None = None
    span: tuple[int, int] | None = None
    grades: Sequence[float] = ()
    grades_by_judge: dict[str, tuple[float, ...]] = {}
    rule_outcome: str | None = None
    rule_extracted: str | None = None
    rule_reason: str | None = None
    earlier_score: float | None = None
    reasoning: str = ""
    finish: str | None = None
    exam: str = ""
    sector: str = ""
    line: str = ""
    pillar: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None
    served_model: str = ""
    tags: Any = None
    exact: bool = False
    contains: Sequence[str] = ()
    not_contains: Sequence[str] = ()
    matches: str = ""
    refuses: bool | None = None
    cluster: str = ""
    messages: Sequence[Any] = ()
    cost: float | None = None
    reused_from: str | None = None
    reused_replies: int = 0
    reused_cost: float | None = None
    answered_at: str | None = None
    sources: Sequence[str] = ()
    transcript: Sequence[dict[str, Any]] = ()
    tools_offered: Sequence[dict[str, Any]] = ()
    tool_call_count: int | None = None
    bad_calls: int | None = None
    breaches: Sequence[str] = ()
    false_claim: bool | None = None
    wrong_step: str = ""
    before_review: float | None = None
    episode: dict[str, Any] | None = None


def reply_rows(store: RunReader, *, only_disagreements: bool = False) -> Iterator[Row]:
    for record in all_records(store):
        if not only_disagreements or has_disagreement(record, store.plan):
            yield _row(record, store.plan)


def export_rows(store: RunReader) -> Iterator[dict[str, Any]]:
    return map(asdict, reply_rows(store))


def column_names() -> list[str]:
    return list(Row.__struct_fields__)


def _row(record: Record, plan: Plan) -> Row:
    (_, model, repeat), suite, item, reply, verdict, earlier, calls = record
    row = Row(
        model,
        suite,
        item.id,
        repeat,
        item.kind,
        item.question,
        item.options,
        item.multi,
        item.answer,
        item.other_answers,
        item.tolerance,
        item.field_rules,
        item.rubric,
        item.reference,
    )
    place, row.tags, row.cluster = item.place, item.tags, item.cluster
    row.exam, row.sector, row.line, row.pillar = place.exam, place.sector, place.line, place.pillar
    row.exact, row.contains, row.not_contains = item.exact, item.contains, item.not_contains
    row.matches, row.refuses = item.matches, item.refuses
    if item.kind in ("rubric", "equivalence"):
        row.messages = conversation(item)
    row.earlier_score, row.cost, usage = earlier.score if earlier else None, _cost(calls, plan), None
    if reply:
        row.response, row.reasoning, row.finish, usage = (
            reply.text,
            reply.reasoning,
            reply.finish,
            reply.usage,
        )
        row.seconds, row.served_model, row.sources = reply.seconds, reply.served_model, reply.sources
        row.answered_at = _moment(int(at)) if (at := calls[-1].at) else None
    if verdict:
        _add_verdict(row, verdict, item, plan)
    if reused := [call for call in calls if call.origin and call.role == "model"]:
        row.reused_from, row.reused_replies = reused[0].origin, len(reused)
        row.reused_cost = sum_of_costs([call.cost for call in reused])
    if is_episode(item, record):
        from fire_tui.suites.own.exported import episode_column

        usage, row.seconds = total_usage(calls), total_seconds(calls) if reply else None
        row.transcript, row.episode = message_rows(item, record.saved), episode_column(item)
        row.tools_offered = list(map(asdict, tools_offered(item, plan)))
    if usage:
        row.input_tokens, row.output_tokens = usage.input, usage.output
    return row


def _add_verdict(row: Row, verdict: Verdict, item: Item, plan: Plan) -> None:
    row.extracted, row.outcome, row.reason = verdict.extracted, verdict.outcome, verdict.reason
    row.score, row.doubt, row.span = counted_score(verdict.score, plan), verdict.doubt, verdict.span
    if verdict.grades:
        row.grades, row.grades_by_judge = verdict.grades, grades_by_judge(verdict, plan)
    if rule := verdict.by_rule:
        row.rule_outcome, row.rule_extracted, row.rule_reason = rule.outcome, rule.extracted, rule.reason
    if facts := verdict.episode:
        row.tool_call_count, row.bad_calls, row.breaches = facts.tool_calls, facts.bad_calls, facts.breaches
        row.false_claim, row.wrong_step = facts.false_claim if item.world else None, facts.wrong_step
    if verdict.before_review:
        row.before_review = verdict.before_review.score


@lru_cache(maxsize=256)
def _moment(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _cost(calls: Sequence[Call], plan: Plan) -> float | None:
    """Of the model's replies, but for those that were reused. None is unknown."""
    total = 0.0
    for call in calls:
        if call.role == "model" and not call.origin:
            cost = call.cost
            if cost is None:
                price = next((spec.price for spec in plan.models if spec.name == call.callee), None)
                if price is None or not (call.reply.usage or price == FREE):
                    return None
                cost = present_cost(call.reply.usage or Usage(), price)
            total += cost
    return total if calls else None


def grade_rows(store: RunReader) -> Iterator[dict[str, Any]]:
    for each in people_grades(store):
        item, reply = graded_reply(store, each.key)
        if reply:
            yield _grade_row(each, store.strata[store.item(each.key.item).stratum].suite, item, reply.text)


def grade_columns() -> list[str]:
    return list(_grade_row(PersonGrade(ReplyKey(0, "", 0), "", None, ""), "", Item("", "", ""), ""))


def _grade_row(grade: PersonGrade, suite: str, item: Item, response: str) -> dict[str, Any]:
    from fire_tui.suites.training_guard import benchmark_of_item

    return {
        "model": grade.key.model,
        "suite": suite,
        "id": item.id,
        "repeat": grade.key.repeat,
        "question": item.question,
        "rubric": item.rubric,
        "reference": item.reference,
        "language": item.language,
        "response": response,
        "grader": grade.grader,
        "human_score": grade.grade,
        "unscorable": grade.grade is None,
        "reason": grade.reason,
        "benchmark": benchmark_of_item(item, suite) is not None,
        "messages": conversation(item),
        "sources": sources_shown(item),
    }


_SHORT = 60  # characters
_EMPTY_CELLS: dict[type, str] = {bool: "FALSE", int: "0", float: "0.0"}
CELL_LIMIT = 32_767  # Excel's, in UTF-16 units
_FORMULA = re.compile(r"[\s\ufeff\u200b]*[=+\-@＝＋－＠]|[\t\n]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?%?")


def write_csv(columns: Sequence[str], rows: Iterable[Row | Mapping[str, Any]], file: IO[bytes]) -> None:
    # Without the mark, Excel reads the file in the system's code page.
    file.write(f"\ufeff{','.join(columns)}\r\n".encode())
    for row in rows:
        # Not `csv.writer`, which copies a character at a time and is far slower on long replies.
        cells = [
            (_short_cell(value) if type(value) is str and len(value) < _SHORT else _cell(value))
            if value
            else _EMPTY_CELLS.get(type(value), "")
            for value in (astuple(row) if isinstance(row, Row) else row.values())
        ]
        file.write(f"{','.join(cells)}\r\n".encode())


def _cell(value: object) -> str:
    if isinstance(value, str):
        text = value
    elif isinstance(value, int | float):
        return str(value).upper()
    else:
        text = jsonio.encode(value).decode()
    if not text.isprintable():
        text = printable(text.replace("\r\n", "\n"))
    if _FORMULA.match(text) and not (len(text) < 40 and _NEGATIVE_NUMBER.fullmatch(text)):
        text = "'" + text
    if len(text) > CELL_LIMIT // 2 and len(units := text.encode("utf-16-le")) > 2 * CELL_LIMIT:
        mark = f" [cut from {len(text):,} characters; --format jsonl has them all]"
        text = units[: 2 * (CELL_LIMIT - len(mark))].decode("utf-16-le", "ignore") + mark
    return '"' + text.replace('"', '""') + '"'


# Most short cells are names and outcomes, which come again and again.
_short_cell = lru_cache(maxsize=512)(_cell)
