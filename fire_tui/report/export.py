"""A run's replies, or people's grades, as rows, and rows as a CSV file in which no text is a formula."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from msgspec.structs import asdict

from fire_tui.core import jsonio
from fire_tui.core.plan import Plan
from fire_tui.core.text import printable
from fire_tui.core.types import Item, Reply, Usage
from fire_tui.report.disagreements import grades_by_judge, has_disagreement
from fire_tui.report.transcript import is_episode, message_rows, tools_offered, total_seconds, total_usage
from fire_tui.scorers.judged.prompting import conversation, sources_shown
from fire_tui.stats.cost import FREE, present_cost, sum_of_costs
from fire_tui.stats.totals import counted_score
from fire_tui.store.calls import Call, ReplyKey
from fire_tui.store.grades import PersonGrade, graded_reply, people_grades
from fire_tui.store.reader import RunReader
from fire_tui.store.records import Record, all_records

_NO_REPLY = Reply("")


def export_rows(store: RunReader, *, only_disagreements: bool = False) -> Iterator[dict[str, Any]]:
    records = (
        each for each in all_records(store) if not only_disagreements or has_disagreement(each, store.plan)
    )
    return (_row(record, store.plan) for record in records)


def column_names() -> list[str]:
    return list(_row(Record(ReplyKey(0, "", 0), "", Item("", "", ""), None, None), Plan((), ())))


def _row(record: Record, plan: Plan) -> dict[str, Any]:
    item, verdict, calls = record.item, record.verdict, record.calls
    reply = record.reply or _NO_REPLY
    is_long = is_episode(item, record)
    usage = total_usage(calls) if is_long else reply.usage
    reused = [call for call in calls if call.origin and call.role == "model"]
    at = calls[-1].at if record.reply else None
    facts = verdict.episode if verdict else None
    by_rule = verdict.by_rule if verdict else None
    return {
        "model": record.key.model,
        "suite": record.suite,
        "id": item.id,
        "repeat": record.key.repeat,
        "kind": item.kind,
        "question": item.question,
        "options": item.options,
        "multi": item.multi,
        "answer": item.answer,
        "other_answers": item.other_answers,
        "tolerance": item.tolerance,
        "field_rules": item.field_rules,
        "rubric": item.rubric,
        "reference": item.reference,
        "response": reply.text if record.reply else None,
        "extracted": verdict.extracted if verdict else None,
        "outcome": verdict.outcome if verdict else "pending",
        "score": counted_score(verdict.score, plan) if verdict else None,
        "reason": verdict.reason if verdict else "",
        "doubt": verdict.doubt if verdict else None,
        "span": verdict.span if verdict else None,
        "grades": verdict.grades if verdict else (),
        "grades_by_judge": grades_by_judge(verdict, plan),
        "rule_outcome": by_rule.outcome if by_rule else None,
        "rule_extracted": by_rule.extracted if by_rule else None,
        "rule_reason": by_rule.reason if by_rule else None,
        "earlier_score": record.earlier.score if record.earlier else None,
        "reasoning": reply.reasoning,
        "finish": reply.finish if record.reply else None,
        "exam": item.place.exam,
        "sector": item.place.sector,
        "line": item.place.line,
        "pillar": item.place.pillar,
        "input_tokens": usage.input if usage else None,
        "output_tokens": usage.output if usage else None,
        "seconds": (total_seconds(calls) if is_long else reply.seconds) if record.reply else None,
        "served_model": reply.served_model,
        "tags": item.tags,
        "exact": item.exact,
        "contains": item.contains,
        "not_contains": item.not_contains,
        "matches": item.matches,
        "refuses": item.refuses,
        "cluster": item.cluster,
        "messages": conversation(item) if item.kind in ("rubric", "equivalence") else (),
        "cost": _cost(calls, plan),
        "reused_from": reused[0].origin if reused else None,
        "reused_replies": len(reused),
        "reused_cost": sum_of_costs([call.cost for call in reused]) if reused else None,
        "answered_at": at and time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at)),
        "sources": reply.sources,
        "transcript": message_rows(item, record.saved) if is_long else (),
        "tools_offered": [asdict(tool) for tool in tools_offered(item, plan)] if is_long else (),
        "tool_call_count": facts.tool_calls if facts else None,
        "bad_calls": facts.bad_calls if facts else None,
        "breaches": facts.breaches if facts else (),
        "false_claim": facts.false_claim if facts and item.world else None,
        "wrong_step": facts.wrong_step if facts else "",
        "before_review": verdict.before_review.score if verdict and verdict.before_review else None,
        "episode": _episode(item) if is_long else None,
    }


def _episode(item: Item) -> dict[str, Any]:
    from fire_tui.suites.own.exported import episode_column

    return episode_column(item)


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


CELL_LIMIT = 32_767  # Excel's, in UTF-16 units
_FORMULA = re.compile(r"[\s\ufeff\u200b]*[=+\-@＝＋－＠]|[\t\n]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?%?")


def write_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]], file: IO[bytes]) -> None:
    # Without the mark, Excel reads the file in the system's code page.
    file.write(f"\ufeff{','.join(columns)}\r\n".encode())
    for row in rows:
        # Not `csv.writer`, which copies a character at a time and is far slower on long replies.
        cells = [_cell(value) if value or value == 0 else "" for value in row.values()]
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
