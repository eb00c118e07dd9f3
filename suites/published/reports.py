"""The layouts of FinanceReasoning, FinanceBench and TAT-QA, whose questions are asked on a passage."""

import re
from hashlib import blake2b

from msgspec.structs import replace

from fire_tui.core.text import lazy_pattern
from fire_tui.core.types import Item, Place
from fire_tui.suites.formats.rows import Row, RowError, missing, required_text, shown, text_of
from fire_tui.suites.layout import Layout, no_fields
from fire_tui.suites.prompter import Prompter
from fire_tui.suites.published.dianjin import markdown_table

_TOLERANCE = 0.002


def _read_finance_reasoning(row: Row, prompter: Prompter) -> Item:
    # An empty context is written in either way.
    context = "" if row.get("context") in ("[]", []) else text_of(row.get("context"), "context")
    if not (gold := text_of(row.get("ground_truth"), "ground_truth")):
        raise missing("ground_truth")
    level = text_of(row.get("level"), "level")
    item = Item(
        id=text_of(row.get("question_id"), "question_id"),
        kind="number",
        question=required_text(row.get("question"), "question"),
        answer=gold,
        tolerance=_TOLERANCE,
        # The publisher reports each level apart.
        place=Place(exam=level),
        cluster=context and blake2b(context.encode(), digest_size=8).hexdigest(),
        tags={"finance_reasoning_level": level, "source": text_of(row.get("source"), "source")},
    )
    return replace(item, messages=prompter.messages(item, lead=context))


FINANCE_REASONING = Layout(
    recognises=lambda row: (
        {"question_id", "ground_truth", "level"} <= row.keys()
        and not {"python_solution", "completion_tokens"}.isdisjoint(row)
    ),
    read=_read_finance_reasoning,
    fields=no_fields,
    ids_span_files=True,
)


_ONE_FIGURE = lazy_pattern(r"-?\$?-?\d[\d,]*(?:\.\d+)?%?")


def _read_financebench(row: Row, prompter: Prompter) -> Item:
    item = financebench_question(row, "answer")
    pages = [_page(each, item.cluster) for each in _objects(row, "evidence")]
    return replace(item, messages=prompter.messages(item, lead="\n\n".join(dict.fromkeys(pages))))


def financebench_question(row: Row, gold_field: str) -> Item:
    """With no evidence and no prompt."""
    gold = required_text(row.get(gold_field), gold_field)
    is_figure = bool(_ONE_FIGURE.fullmatch(gold))
    # Amounts are padded to cents whatever their precision: $8.70 billion stands for 8.738.
    unpadded = re.sub(r"\.?0+\Z", "", gold) if is_figure and gold[0] == "$" and "." in gold else gold
    tags = {name: text_of(row.get(name), name) for name in ("financebench_id", "company", "question_type")}
    return Item(
        id=tags["financebench_id"],
        kind="number" if is_figure else "equivalence",
        question=required_text(row.get("question"), "question"),
        answer=gold,
        other_answers=(unpadded,) if unpadded != gold else (),
        prefers_judge=is_figure,
        cluster=text_of(row.get("doc_name"), "doc_name"),
        tags={name: text for name, text in tags.items() if text},
    )


def _page(evidence: Row, filing: str) -> str:
    whole = evidence.get("evidence_text_full_page")
    text = required_text(whole or evidence.get("evidence_text"), "evidence.evidence_text_full_page")
    name = text_of(evidence.get("doc_name"), "evidence.doc_name") or filing
    return f"[{name}]\n{text}" if name else text


def _objects(row: Row, field: str) -> list[Row]:
    listed = row.get(field)
    if not (listed and isinstance(listed, list) and all(isinstance(each, dict) for each in listed)):
        raise RowError(f"`{field}` must be a list of one or more objects, not {shown(listed)}.")
    return listed


FINANCEBENCH = Layout(
    recognises=lambda row: {"financebench_id", "evidence"} <= row.keys(),
    read=_read_financebench,
    fields=no_fields,
)


_SCALES = ("", "thousand", "million", "billion", "percent")


def _split_tat_qa(entry: Row) -> list[Row]:
    table = entry.get("table")
    if not (isinstance(table, dict) and table.get("table")):
        raise RowError(f"`table` must be an object that holds the rows under `table`, not {shown(table)}.")
    paragraphs = _objects(entry, "paragraphs") if entry.get("paragraphs") else []
    texts = (text_of(each.get("text"), "paragraphs.text") for each in paragraphs)
    passage = "\n\n".join(filter(None, (markdown_table(table["table"]), *texts)))
    shared = {"passage": passage, "table": text_of(table.get("uid"), "table.uid") or passage}
    return [question | shared for question in _objects(entry, "questions")]


def _read_tat_qa(row: Row, prompter: Prompter) -> Item:
    written = row.get("answer")
    spans = [required_text(each, "answer") for each in (written if isinstance(written, list) else [written])]
    if not spans:
        raise missing("answer")
    if (scale := text_of(row.get("scale"), "scale")) not in _SCALES:
        raise RowError(f"`scale` must be empty or one of {', '.join(_SCALES[1:])}, not {shown(scale)}.")
    item = Item(
        id=text_of(row.get("uid"), "uid"),
        kind="spans",
        question=required_text(row.get("question"), "question"),
        answer=" | ".join(spans) + (f" [{scale}]" if scale else ""),
        cluster=row.get("table", ""),
        tags={name: text_of(row.get(name), name) for name in ("answer_type", "answer_from")},
    )
    return replace(item, messages=prompter.messages(item, lead=row.get("passage", "")))


TAT_QA = Layout(
    recognises=lambda row: {"table", "paragraphs", "questions"} <= row.keys(),
    read=_read_tat_qa,
    fields=no_fields,
    split=_split_tat_qa,
)
