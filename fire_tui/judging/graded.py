"""Replies that people have graded from 1 to 5, in a file or a run, or have labelled right or wrong."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.errors import InputError
from fire_tui.core.transcript import with_evidence
from fire_tui.core.types import Item, Reply, labelled_options
from fire_tui.judging.rubric_file import one_question, read_each_row
from fire_tui.scorers.reading.reasoning import without_reasoning
from fire_tui.solvers.workshop import RESPONSE
from fire_tui.store.calls import ReplyKey
from fire_tui.store.database import FILE_NAME
from fire_tui.store.folders import as_folder
from fire_tui.store.grades import graded_reply, people_grades
from fire_tui.store.reader import RunReader
from fire_tui.suites.formats.files import read_rows
from fire_tui.suites.formats.headers import AGENT_FIELDS, OPTION_FIELDS, field_of, plain_name
from fire_tui.suites.formats.rows import (
    HeaderError,
    Row,
    RowError,
    flag_of,
    is_blank,
    required_text,
    shown,
    text_of,
)
from fire_tui.suites.golds import read_options
from fire_tui.suites.own.answered import sources_of
from fire_tui.suites.own.items import USER_ITEMS
from fire_tui.suites.prompter import Prompter
from fire_tui.suites.published.results import FINANCEBENCH_LABELS, is_result, read_result

# The tag that holds people's grade of a reply, and the one for their label: 1 for right and 0 for wrong.
GRADE, LABEL = "human_score", "human_label"
# By `plain_name`. The first that a row has is taken.
_NAMES = {
    "response": ("response", "modelresponse", "reply", "模型回答", "模型回复", "回复", "回答", "modelanswer"),
    "human_score": ("humanscore", "humangrade", "人工评分", "人工打分"),
    "reason": ("humanreason", "reason", "评分理由", "理由"),
    "sources": ("sources",),
}
_NOT_TAGS = {name for names in _NAMES.values() for name in names}
_LABEL_NAMES = ("humanlabel", "label", "iscorrect", "correct", "人工标注", "是否正确")
_GOLD_NAMES = ("goldanswer", "gold")
_LABELS = {
    **FINANCEBENCH_LABELS,
    **dict.fromkeys(("correct", "right", "pass", "正确", "对"), True),
    **dict.fromkeys(("incorrect", "wrong", "fail", "refused", "错误", "错", "拒答"), False),
}
# Not the id, since it often names the question and so recurs.
_ITEM_FIELDS = ("question", "messages", "reference", "answer", "other_answers", "language", *AGENT_FIELDS)
_RUBRIC_FIELDS = ("rubric", "sector", "line", "pillar")


class Graded(Struct, frozen=True):
    item: Item  # its id is unique to this reply, and its question may recur
    response: str  # without reasoning, as a judge sees it
    given: Sequence[tuple[float, str]]  # each person's grade and reason

    @property
    def grade(self) -> float:
        return fmean(grade for grade, _ in self.given)


def is_run(source: Path) -> bool:
    return (as_folder(source) / FILE_NAME).exists()


def read_graded(source: Path) -> list[Graded]:
    if is_run(source):
        graded = list(_from_run(as_folder(source)))
    elif source.exists():
        graded = list(_from_file(source))
    else:
        raise InputError(f"{source} is neither a run nor a file of graded replies.")
    if not graded:
        raise InputError(f"{source} holds no reply to a rubric item that a person has graded.")
    return graded


def _from_run(folder: Path) -> Iterator[Graded]:
    given: defaultdict[ReplyKey, list[tuple[int, str]]] = defaultdict(list)
    with RunReader(folder) as store:
        for each in people_grades(store):
            if each.grade is not None:
                given[each.key].append((each.grade, each.reason))
        for key, grades in sorted(given.items()):
            item, reply = graded_reply(store, key)
            if reply and item.rubric:
                suite = store.strata[store.item(key.item).stratum].suite
                yield Graded(
                    replace(item, id=f"{suite}/{item.id}/{key.model}/{key.repeat}"),
                    without_reasoning(reply).text,
                    grades,
                )


def _from_file(path: Path) -> Iterator[Graded]:
    replies: dict[tuple[object, ...], tuple[Item, str, list[tuple[float, str]]]] = {}
    copies: Counter[tuple[object, ...]] = Counter()
    for item in read_each_row(path, _read_graded_row):
        tags = dict(item.tags)
        response, grade, reason, grader = tags.pop("graded")
        # Several graders' rows for one reply are pooled. A second row by the same grader is another reply.
        reply = (item.messages, item.rubric, item.reference, response, str(tags.get("model")))
        copies[reply, grader] += 1
        first: tuple[Item, str, list[tuple[float, str]]] = (replace(item, tags=tags), response, [])
        _, _, grades = replies.setdefault((reply, copies[reply, grader]), first)
        if grade is not None:
            grades.append((grade, reason))
    for item, response, grades in replies.values():
        if grades:
            yield Graded(item, response, grades)


def _read_graded_row(row: Row, prompter: Prompter) -> Item:
    score = _cell(row, _NAMES["human_score"], "human_score")
    tags = {name: row[name] for name in row if not field_of(name) and plain_name(name) not in _NOT_TAGS}
    fields = {name: value for name, value in row.items() if field_of(name) in _RUBRIC_FIELDS}
    item = _item(row, fields | tags | {"kind": "rubric"}, prompter)
    grade = None if flag_of(_cell(row, ("unscorable",)), "unscorable") else _grade(score)
    reason = text_of(_cell(row, _NAMES["reason"]), "reason")
    graded = (_response(row), grade, reason, text_of(_cell(row, ("grader",)), "grader"))
    return replace(item, tags=item.tags | {"graded": graded})


def _grade(value: object) -> float:
    text = unicodedata.normalize("NFKC", required_text(value, "human_score"))
    with suppress(ValueError):
        if 1 <= (grade := float(text.removesuffix("分").replace(",", "."))) <= 5:
            return grade
    raise RowError(f"`human_score` must be a number from 1 to 5, not {shown(value)}.")


def has_labels(source: Path) -> bool:
    """Whether it is a file, or a folder of files, with right-or-wrong labels and no grades."""
    if is_run(source) or not source.exists():
        return False
    _, first = next(read_rows(source), (0, {}))
    names = set(map(plain_name, first))
    return names.isdisjoint(_NAMES["human_score"]) and not names.isdisjoint(_LABEL_NAMES)


def read_labelled(source: Path) -> list[Item]:
    """Each has its reply and its label among its tags."""
    return read_each_row(source, _read_labelled_row)


def _read_labelled_row(row: Row, prompter: Prompter) -> Item:
    tags = {RESPONSE: _response(row), LABEL: int(_is_right(_cell(row, _LABEL_NAMES, "label")))}
    if is_result(row):
        item = read_result(row, prompter.item_file, prompter).item
    elif is_blank(gold := _cell(row, _GOLD_NAMES)):
        item = _item(row, {"kind": "equivalence"}, prompter)
    else:
        # Beside a `gold`, an `answer` may be what was read from the reply.
        rest = {name: value for name, value in row.items() if field_of(name) != "answer"}
        item = _item(rest, {"kind": "equivalence", "answer": gold}, prompter)
    return replace(item, id="", kind="equivalence", prefers_judge=False, tags=tags)


def _is_right(label: object) -> bool:
    word = unicodedata.normalize("NFKC", required_text(label, "label")).lower().removesuffix(".0")
    with suppress(RowError):
        if (is_right := _LABELS[word] if word in _LABELS else flag_of(word, "label")) is not None:
            return is_right
    raise RowError(f"`label` must be right, wrong or refused, or true or false, not {shown(label)}.")


def _cell(row: Row, names: Sequence[str], required: str = "") -> object:
    """The value under the first of the names that the row has. `required` names the field in an error."""
    cells = {plain_name(name): value for name, value in row.items()}
    if required and cells.keys().isdisjoint(names):
        raise _no_column(required, row)
    return next((cells[name] for name in names if name in cells), None)


def _no_column(field: str, row: Row) -> HeaderError:
    return HeaderError(f"there is no `{field}`. The fields are {shown(list(row))}.")


def _response(row: Row) -> str:
    value = _cell(row, _NAMES["response"], "response")
    text = jsonio.encode(value).decode() if isinstance(value, dict) else text_of(value, "response")
    return without_reasoning(Reply(text)).text


def _item(row: Row, more: Row, prompter: Prompter) -> Item:
    """The question as a judge is to see it: with its options, and the sources of the row's reply."""
    asked = {name: value for name, value in row.items() if field_of(name) in _ITEM_FIELDS}
    fields = {field_of(name): value for name, value in row.items()}
    if fields.keys().isdisjoint(("question", "messages", "turns")):
        raise _no_column("question", row)
    item = one_question(USER_ITEMS.read(asked | more, prompter))
    lettered = {letter: fields[letter] for letter in OPTION_FIELDS if letter in fields}
    listed = fields.get("options") or (lettered if {"a", "b"} <= lettered.keys() else None)
    options = labelled_options(replace(item, options=read_options(listed)))
    is_private = str(_cell(row, ("private",))).lower() in ("true", "1")
    item = replace(item, question="\n".join((item.question, *options)), private=is_private)
    return with_evidence(item, Reply("", sources=sources_of(_cell(row, _NAMES["sources"]))))
