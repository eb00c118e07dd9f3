"""Files of items that already have replies: the user's own, and other tools' results."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from unicodedata import normalize

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.errors import InputError
from fire_tui.core.protocols import SuiteContext
from fire_tui.core.types import Finish, Item, Outcome, Reply, Usage, Verdict
from fire_tui.suites.formats.files import data_files, read_parts, row_error
from fire_tui.suites.formats.headers import plain_name
from fire_tui.suites.formats.rows import Row, RowError, is_blank, literal_of, shown, structure_of, text_of
from fire_tui.suites.layout import Layout, no_fields
from fire_tui.suites.own.check_cells import check_spelling, field_meant
from fire_tui.suites.own.exported import Exchange, as_offered, item_fields, read_exchange
from fire_tui.suites.own.items import USER_ITEMS
from fire_tui.suites.prompter import Prompter
from fire_tui.suites.published.results import is_result, read_result
from fire_tui.suites.reading import read_items, recognise

# The first of these that a file has holds its replies.
_REPLY_FIELDS = ("response", "modelresponse", "modeloutput", "modelanswer", "reply", "completion")
_REPLY_FIELDS_TOO = ("模型回答", "模型输出", "模型回复", "回复", "回答", "output")
_OTHER_FIELDS = (
    "model",
    "suite",
    "repeat",
    "reasoning",
    "finish",
    "finishreason",
    "iscorrect",
    "outcome",
    "score",
    "sources",
)
# In our own export, these describe the reply and not the item.
_EXPORTED_FACTS = (
    *("cost", "transcript", "episode", "tools_offered", "tool_call_count"),
    *("bad_calls", "breaches", "false_claim", "wrong_step"),
    *("reused_from", "reused_replies", "reused_cost", "answered_at"),
    *("seconds", "served_model", "input_tokens", "output_tokens", "extracted", "reason", "doubt", "span"),
    *("grades", "grades_by_judge", "rule_outcome", "rule_extracted", "rule_reason"),
    *("earlier_score", "before_review"),
)
_FINISHES: dict[str, Finish] = {"length": "length", "refusal": "refusal", "content_filter": "refusal"}
_FIRE_SUITES = {"FIRE": "fire-exam", "FIRE_SCENE": "fire-scene"}
_EXACT_SUITES = ("fire-scene", "matrix", "starter")
_NOT_ONE_REPLY = (
    "a conversation, or an item's tool calls, cannot be scored from one saved reply. "
    "Give `score` the folder of the run that made them, or its `export`."
)
_MOST_REPEATS = 1000
_BOX = re.compile(r"\\boxed\{([^}]{0,2000})\}")


class Answered(Struct, frozen=True):
    suite: str
    model: str
    repeat: int
    item: Item
    reply: Reply | None  # None where the file holds none
    earlier: Verdict | None  # the other tool's
    cost: float | None = None
    exchange: Exchange | None = None  # for a conversation, or an item with tools


class _FireHeading(Struct):
    dataset_name: str = ""
    model_name: str = ""


def read_answered(path: Path, context: SuiteContext) -> Iterator[Answered]:
    rows = _AnsweredRows(path)
    copies: Counter[tuple[object, ...]] = Counter()
    layout = Layout(lambda _: True, rows.read)
    if rows.are_published:
        layout = Layout(is_result, rows.read_published, fields=no_fields)
    for item in read_items(path, context, layout):
        last = rows.last
        # Several models or repeats may answer one item, so copies are counted for each on its own.
        item_id = last.item.id or item.id.partition("-")[0]
        slot = (last.suite, last.model, last.repeat, item_id)
        copies[slot] += 1
        if copies[slot] > 1 and last.item.id:
            raise InputError(f"{path}: the id {shown(item_id)} is there twice for {last.model}.")
        if last.exchange:
            item = replace(item, messages=last.item.messages)
        yield replace(
            last, item=replace(item, id=f"{item_id}-{copies[slot]}" if copies[slot] > 1 else item_id)
        )


class _AnsweredRows:
    """Takes the reply out of each row, and reads the rest as an item."""

    last: Answered

    def __init__(self, path: Path) -> None:
        self._count = 0
        self._layout: Layout | None = None
        self._field, self.are_published, self._is_table = _reply_field(path)
        self._spellings: dict[tuple[str, str], str] = {}
        heading = _FireHeading()
        if self._field == "modelresponse" and path.suffix.lower() == ".json":
            with suppress(ValueError):
                heading = jsonio.decode(path.read_bytes(), msgspec.json.Decoder(_FireHeading))
        self._is_fires = bool(heading.dataset_name)
        self._suite = _FIRE_SUITES.get(heading.dataset_name.upper(), path.stem)
        self._model = heading.model_name or path.stem

    def read(self, row: Row, prompter: Prompter) -> Item:
        taken = (self._field, *_OTHER_FIELDS)
        ours = {plain_name(name): value for name, value in row.items() if plain_name(name) in taken}
        rest = {name: value for name, value in row.items() if plain_name(name) not in taken}
        facts = rest if "outcome" in ours and "served_model" in rest else {}
        has_transcript = not is_blank(structure_of(facts.get("transcript"), "transcript"))
        if facts:
            rest = {name: value for name, value in rest.items() if name not in _EXPORTED_FACTS}
        if has_transcript:
            rest |= item_fields(facts)
        is_dianjins = self._field == "output" and "instruction" in rest and "answer" in rest
        if is_dianjins and "question" not in rest:
            rest |= {"question": rest.pop("instruction"), "kind": "choice"}
        # An older `export` has no `exact`, which these suites' JSON golds need.
        if ours.get("suite") in _EXACT_SUITES:
            rest.setdefault("exact", True)
        self._layout = self._layout or recognise(rest)
        if self._layout is USER_ITEMS and not facts:
            check_spelling(rest, [(name, field) for name in rest if (field := field_meant(name))])
        item = self._layout.read(rest, prompter)
        if has_transcript:
            item = as_offered(item, facts)
        elif item.turns or item.must_call or item.must_not_call:
            raise RowError(_NOT_ONE_REPLY)
        reply = self._reply(ours)
        if reply and facts:
            reply = _with_exported(reply, facts)
        self.last = Answered(
            self._name(ours, "suite") or self._suite,
            self._name(ours, "model") or self._model,
            _repeat(ours.get("repeat")),
            item,
            reply,
            _by_dianjins_rule(reply, item) if is_dianjins else _stated_verdict(ours),
            _figure(facts, "cost"),
            read_exchange(row) if has_transcript else None,
        )
        return self._numbered(item)

    def read_published(self, row: Row, prompter: Prompter) -> Item:
        found = read_result(row, prompter.item_file, prompter)
        self.last = Answered(found.suite, found.model, 0, found.item, found.reply, found.verdict)
        return self._numbered(found.item)

    def _name(self, fields: Row, field: str) -> str:
        """As it was first spelt, since a name that is typed in every row is not always typed alike."""
        typed = text_of(fields.get(field), field)
        return self._spellings.setdefault((field, normalize("NFKC", typed).casefold().rstrip(".")), typed)

    def _numbered(self, item: Item) -> Item:
        self._count += 1
        return replace(item, id=f"row {self._count}") if item.id else item

    def _reply(self, fields: Row) -> Reply | None:
        value = fields.get(self._field)
        if isinstance(value, list):
            raise RowError(
                "the reply is a list. Give each reply its own row, with the same id and a `repeat`."
            )
        text = jsonio.encode(value).decode() if isinstance(value, dict) else text_of(value, "response")
        finish = text_of(fields.get("finish") or fields.get("finishreason"), "finish").lower()
        reasoning, sources = text_of(fields.get("reasoning"), "reasoning"), sources_of(fields.get("sources"))
        if self._is_table:
            # An empty cell is an empty reply only if another cell shows that one came.
            is_missing = not (text or finish or reasoning)
        else:
            # FIRE's harness writes a failed request as an empty reply.
            is_missing = value is None or (self._is_fires and not text)
        if is_missing:
            return None
        return Reply(text, reasoning, _FINISHES.get(finish, "stop"), sources=sources)


def _figure(facts: Row, name: str) -> float | None:
    with suppress(ValueError):
        if 0 <= (figure := float(str(facts.get(name)))) < 1e12:
            return figure
    return None


def _with_exported(reply: Reply, facts: Row) -> Reply:
    prompt, output = _figure(facts, "input_tokens"), _figure(facts, "output_tokens")
    return replace(
        reply,
        usage=None if prompt is None or output is None else Usage(int(prompt), int(output)),
        seconds=_figure(facts, "seconds") or 0.0,
        served_model=text_of(facts.get("served_model"), "served_model"),
    )


def sources_of(value: object) -> tuple[str, ...]:
    listed = literal_of(value) if isinstance(value, str) and value.startswith("[") else value
    return tuple(
        each if isinstance(each, str) else jsonio.encode(each).decode()
        for each in (listed if isinstance(listed, list) else [value])
        if not is_blank(each)
    )


def _reply_field(path: Path) -> tuple[str, bool, bool]:
    """And whether the rows are a publisher's results, and whether they are a table's."""
    for part in chain.from_iterable(map(read_parts, data_files(path))):
        for number, row in part.rows:
            if isinstance(row, RowError):
                raise row_error(part.label, number, row)
            names = set(map(plain_name, row))
            if field := next((name for name in (*_REPLY_FIELDS, *_REPLY_FIELDS_TOO) if name in names), None):
                return field, is_result(row), part.is_table
    raise InputError(f"{path} holds no replies. Put each in a field or column named `response`.")


def _repeat(value: object) -> int:
    text = text_of(value, "repeat") or "0"
    if not (text.isdecimal() and len(text) < 5 and int(text) <= _MOST_REPEATS):
        raise RowError(f"`repeat` must be a whole number up to {_MOST_REPEATS}, not {shown(value)}.")
    return int(text)


def _stated_verdict(fields: Row) -> Verdict | None:
    if "iscorrect" in fields:
        stated = fields["iscorrect"]
    elif "outcome" in fields:  # our own export
        stated = fields.get("score")
    else:
        return None
    word = str(stated).strip().lower()
    if word in ("true", "false", "1", "0", "yes", "no"):
        return _right_or_wrong(word in ("true", "1", "yes"))
    with suppress(ValueError):
        if 0 <= float(word) <= 100:
            return Verdict(Outcome.GRADED, float(word))
    if stated is not None and word:
        raise RowError(f"the other tool's verdict must be true, false or 0 to 100, not {shown(stated)}.")
    return Verdict(Outcome.UNJUDGED, None, "It gave no score, and left the item out of its mean.")


def _by_dianjins_rule(reply: Reply | None, item: Item) -> Verdict:
    """Its files hold no verdict. Its script takes every capital from A to G in the last box."""
    boxes = _BOX.findall(reply.text) if reply else []
    if not boxes:
        return _right_or_wrong(False, "Its script finds no \\boxed{}, and counts that as wrong.")
    letters = "".join(sorted(set(boxes[-1]) & set("ABCDEFG")))
    return _right_or_wrong(
        letters == item.answer, f"Its script reads {letters or 'no letter'} in the last box."
    )


def _right_or_wrong(right: bool, reason: str = "") -> Verdict:
    return Verdict(Outcome.CORRECT, 100.0, reason) if right else Verdict(Outcome.WRONG, 0.0, reason)
