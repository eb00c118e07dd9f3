"""The layouts of the five suites on which DianJin-R1 is measured."""

import math
import re
from decimal import Decimal
from hashlib import sha256

from msgspec.structs import replace

from fire_tui.core.text import lazy_pattern
from fire_tui.core.types import LABELS, Item, Message
from fire_tui.suites.formats.rows import Row, RowError, language_of, literal_of, required_text, shown, text_of
from fire_tui.suites.golds import read_letters, read_options
from fire_tui.suites.layout import Layout, read_place
from fire_tui.suites.prompter import Prompter

# By the task, not by the gold: 118 multi-select questions have one right letter.
_MULTI = {"单项选择题": False, "判断题": False, "多项选择题": True}
_PLAIN_OPTION = lazy_pattern(r"'([A-J])': '([^'\\]*)'")


def _read_cflue(row: Row, prompter: Prompter) -> Item:
    question = required_text(row.get("question"), "question")
    written = row.get("choices")
    options = read_options(_parse_choices(written) if isinstance(written, str) else written)
    if not options:
        raise RowError("there are no `choices`.")
    exam, task = text_of(row.get("名称"), "名称"), text_of(row.get("task"), "task")
    multi = _MULTI.get(task)
    return Item(
        id=text_of(row.get("id"), "id"),
        kind="choice",
        question=question,
        answer=read_letters(row.get("answer"), options, multi),
        options=options,
        multi=multi,
        place=read_place(exam),
        language="zh",
        tags={"名称": exam, "task": task},
    )


def _parse_choices(literal: str) -> object:
    """A Python dict literal. Nearly all are plain enough to skip the compiler, which is slow."""
    plain = dict(_PLAIN_OPTION.findall(literal))
    if repr(plain) == literal:
        return plain
    return literal_of(literal.strip())


CFLUE = Layout(recognises=lambda row: "choices" in row and ("名称" in row or "task" in row), read=_read_cflue)


def _read_finqa(row: Row, prompter: Prompter) -> Item:
    qa = row.get("qa")
    if not isinstance(qa, dict):
        raise RowError(f"`qa` must be an object with the question and its answer, not {shown(qa)}.")
    question = required_text(qa.get("question"), "qa.question")
    typed, computed = text_of(qa.get("answer"), "qa.answer"), text_of(qa.get("exe_ans"), "qa.exe_ans")
    answer, *others = finqa_golds(typed, computed)
    parts = (_prose(row, "pre_text"), markdown_table(row.get("table")), _prose(row, "post_text"))
    if not any(parts):
        raise RowError("there is no `pre_text`, `table` or `post_text` to answer from.")
    item_id = text_of(row.get("id"), "id")
    item = Item(
        id=item_id,
        kind="number",
        question=question,
        answer=answer,
        other_answers=tuple(others),
        prefers_judge=True,
        # An id is its page and a number, as in ETR/2016/page_23.pdf-2.
        cluster=text_of(row.get("filename"), "filename") or item_id.rpartition("-")[0],
        tags={"qa.answer": typed, "qa.exe_ans": computed},
    )
    return replace(item, messages=prompter.messages(item, lead="\n\n".join(filter(None, parts))))


def _prose(row: Row, field: str) -> str:
    # The publisher pads short pages with sentences that are only a full stop.
    return " ".join(sentence for sentence in _texts(row.get(field), field) if sentence not in ("", "."))


def markdown_table(rows: object) -> str:
    if not rows:
        return ""
    if not isinstance(rows, list):
        raise RowError(f"`table` must be a list of rows, not {shown(rows)}.")
    cells = [[" ".join(cell.split()).replace("|", r"\|") for cell in _texts(row, "table")] for row in rows]
    cells.insert(1, ["---"] * len(cells[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _texts(value: object, field: str) -> list[str]:
    return [text_of(each, field) for each in (value if isinstance(value, list) else [value])]


FINQA = Layout(recognises=lambda row: "qa" in row and ("table" in row or "pre_text" in row), read=_read_finqa)


_YES_NO = ("yes", "no")
_FIGURE = lazy_pattern(
    r"(-)?[\s$]{0,3}(\d[\d,]{0,30}(?:\.\d{1,30})?|\.\d{1,30})\s?(%|percent|thousand|million|billion)?"
)
_POWERS = {"": 0, "%": -2, "thousand": 3, "million": 6, "billion": 9}
_LEAST_DIGITS = 3


def finqa_golds(typed: str, computed: str) -> tuple[str, ...]:
    """One or two golds in one unit, the annotator's first.

    `answer` is what an annotator typed, and `exe_ans` is the result of their program, which has no unit.
    Either may be the wrong one, so both count. A bare 0.079 would also match 0.079%, so a unit that one
    of them shows is given to both.
    """
    typed, computed = typed.lower(), computed.lower()
    for gold in (typed.rstrip("."), computed):
        if gold in _YES_NO:
            return (gold,)  # Were both to count where they differ, no reply could be wrong.
    figures, result = _figures(typed), _result(computed)
    if result is None:
        if not figures:
            raise RowError(f"`qa.answer` and `qa.exe_ans` hold no number, yes or no: {shown(typed)}.")
        return (_written(*figures[0]),)
    if not figures:
        return (_written(_padded(result), ""),)

    readings = [reading for figure in figures for reading in _readings(*figure, result)]
    value, result, unit = min(readings, key=lambda reading: _distance(*reading[:2]))
    if value == result:
        return (_written(value, unit),)
    return _written(value, unit), _written(_padded(result), unit)


def _figures(typed: str) -> list[tuple[Decimal, str]]:
    if typed.startswith("(") and typed.rstrip(" %").endswith(")"):
        typed = "-" + re.sub(r"[()\s-]", "", typed)
    return [
        (Decimal(sign + digits.replace(",", "")), "%" if unit == "percent" else unit)
        for sign, digits, unit in _FIGURE.findall(typed)
    ]


def _result(computed: str) -> Decimal | None:
    try:
        number = float(computed)
    except ValueError:
        return None
    # A float holds 15 digits; any beyond them, like the 0 of 114.0, say nothing of precision.
    return Decimal(f"{number:.15g}").normalize() if math.isfinite(number) else None


def _readings(value: Decimal, unit: str, result: Decimal) -> list[tuple[Decimal, Decimal, str]]:
    """The ways to put both golds in one unit, the plainest first."""
    if unit:
        return [(value, result.scaleb(-_POWERS[unit]), unit), (value, result, unit)]
    # With no unit typed, a factor of about 100 between them is a percentage beside its fraction.
    percentages = [(value, result.scaleb(2), "%"), (value.scaleb(2), result, "%")]
    return [(value, result, ""), *(each for each in percentages if _distance(*each[:2]) < math.log(1.2))]


def _distance(one: Decimal, other: Decimal) -> float:
    return float(abs(abs(one / other).ln())) if one and other else math.inf


def _padded(result: Decimal) -> Decimal:
    """A computed 0.1 is exact, and must not pass 0.14 as a rounded gold would."""
    if len(result.as_tuple().digits) >= _LEAST_DIGITS:
        return result
    return result.quantize(Decimal(1).scaleb(result.adjusted() + 1 - _LEAST_DIGITS))


def _written(value: Decimal, unit: str) -> str:
    return f"{value:f}{unit}" if unit == "%" else f"{value:f} {unit}".rstrip()


def _read_ccc(row: Row, prompter: Prompter) -> Item:
    # Files in this common layout may keep the dialogue apart, in `input`.
    parts = (required_text(row.get("instruction"), "instruction"), text_of(row.get("input"), "input"))
    question = "\n\n".join(filter(None, parts))
    return Item(
        id=text_of(row.get("id"), "id"),
        kind="equivalence",
        question=question,
        answer=required_text(row.get("output"), "output"),
        language=language_of(question),
        private=True,
        messages=(Message("user", question),),
    )


CCC = Layout(
    recognises=lambda row: {"instruction", "output"} <= row.keys() and "question" not in row, read=_read_ccc
)


def _read_math_500(row: Row, prompter: Prompter) -> Item:
    problem = required_text(row.get("problem"), "problem")
    return Item(
        id=text_of(row.get("unique_id", row.get("id")), "unique_id"),
        kind="math",
        question=problem,
        answer=required_text(row.get("answer"), "answer"),
        language=language_of(problem),
        tags={field: row[field] for field in ("subject", "level") if field in row},
    )


MATH_500 = Layout(
    recognises=lambda row: {"problem", "answer"} <= row.keys() and "question" not in row, read=_read_math_500
)


# By exact name: the file also has "Pre-Revision Correct Answer" and other look-alikes.
_OPTIONS = ("Correct Answer", "Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3")


def _read_gpqa(row: Row, prompter: Prompter) -> Item:
    question = required_text(row.get("Question"), "Question")
    order = _shuffled(question)
    return Item(
        id=text_of(row.get("Record ID"), "Record ID"),
        kind="choice",
        question=question,
        # By position, as some questions repeat an option's text.
        answer=LABELS[order.index(0)],
        options=tuple(required_text(row.get(_OPTIONS[at]), _OPTIONS[at]) for at in order),
        multi=False,
        private=True,
        tags={field: row[field] for field in ("High-level domain", "Subdomain") if row.get(field)},
    )


def _shuffled(question: str) -> list[int]:
    """By hash, as `random.shuffle` may change between Pythons. Line ends do not change the seed."""
    seed = " ".join(question.split())
    return sorted(range(len(_OPTIONS)), key=lambda at: sha256(f"{at}:{seed}".encode()).digest())


GPQA = Layout(recognises=lambda row: {"Question", *_OPTIONS[:2]} <= row.keys(), read=_read_gpqa)
