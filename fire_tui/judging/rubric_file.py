"""The file of rubrics: an items file whose rows also say, under `workshop`, how each rubric came to be."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from filelock import FileLock
from msgspec import Struct
from msgspec.structs import asdict, replace

from fire_tui.core import jsonio
from fire_tui.core.errors import InputError
from fire_tui.core.files import replacing
from fire_tui.core.protocols import SuiteContext
from fire_tui.core.types import Item, Message, labelled_options
from fire_tui.prompts import load_templates
from fire_tui.scorers.judged.prompting import conversation
from fire_tui.suites.formats.files import read_rows, row_error
from fire_tui.suites.formats.headers import field_of
from fire_tui.suites.formats.rows import Row, RowError
from fire_tui.suites.layout import Layout
from fire_tui.suites.own.items import USER_ITEMS
from fire_tui.suites.prompter import Prompter
from fire_tui.suites.reading import read_items, recognise

FIELD = "workshop"
# What a question keeps when it is given a rubric.
_KEPT = ("contains", "not_contains", "matches", "refuses", "cluster", "private")
Status = Literal["flagged", "draft", "accepted", "rejected"]


class History(Struct, frozen=True):
    status: Status = "draft"
    shaped_by: Literal["model", "person", "unknown"] = "unknown"
    reviewed: bool = False  # a person has accepted, edited or rejected it
    validated: bool = False
    flags: tuple[str, ...] = ()
    synthesizer: str = ""
    candidates: dict[str, str] = {}
    # The rubric as it was last saved, which shows an edit made in a text editor and keeps a rejected one.
    text: str = ""


class Entry(Struct, frozen=True):
    item: Item
    history: History
    row: dict[str, Any]  # as it was read, so that no field of the user's is lost

    def changed(self, **changes: Any) -> "Entry":
        return replace(self, history=replace(self.history, **changes))

    def accepted(self) -> "Entry":
        if not self.history.text:
            raise InputError(f"{self.item.id} has no rubric to accept. Write one first.")
        return self.changed(status="accepted", reviewed=True)

    def rejected(self) -> "Entry":
        return self.changed(status="rejected", reviewed=True)

    def edited(self, text: str) -> "Entry":
        if text.strip() == self.history.text:
            return self.accepted()
        return self.changed(text=text.strip(), shaped_by="person", flags=(), validated=False).accepted()

    def saved_row(self) -> dict[str, Any]:
        # With no rubric, `run` cannot score by a rejected one.
        rubric = "" if self.history.status == "rejected" else self.history.text
        rest = {key: value for key, value in self.row.items() if field_of(key) not in ("id", "rubric")}
        return {"id": self.item.id, **rest, "rubric": rubric, FIELD: self.history}


def new_entry(item: Item, history: History) -> Entry:
    """Its row gives a model the same prompt, with the text of any documents in `context`."""
    earlier = conversation(item)[:-1]
    context = earlier.pop()["content"] if earlier and earlier[-1]["role"] == "user" else ""
    tags = {key: value for key, value in item.tags.items() if key != FIELD}
    row = {name: getattr(item, name) for name in ("question", "reference", "language", *_KEPT)}
    row |= {"messages": earlier, "context": context, "tags": tags, **asdict(item.place)}
    # That a reply must not refuse is a check too.
    given = {key: value for key, value in row.items() if value or (key, value) == ("refuses", False)}
    return Entry(item, history, given)


def check_name(path: Path) -> None:
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"{path}: rubrics are kept in a file that ends in .jsonl, as `rubric draft` writes.")


def load(path: Path) -> dict[str, Entry]:
    check_name(path)
    entries = {}
    for item, (number, row) in zip(read_questions(path), read_rows(path), strict=True):
        try:
            history = msgspec.convert(row.get(FIELD, {"text": item.rubric}), History)
        except msgspec.ValidationError as error:
            raise row_error(path, number, f"`{FIELD}` is damaged: {error}.") from None
        entry = Entry(item, history, row)
        if item.rubric and item.rubric != history.text:
            entry = entry.edited(item.rubric)
        elif history.text and not item.rubric:
            entry = entry.rejected()
        entries[item.id] = entry
    return entries


def load_if_any(path: Path) -> dict[str, Entry]:
    return load(path) if path.exists() and path.stat().st_size else {}


@contextmanager
def changing(path: Path) -> Iterator[dict[str, Entry]]:
    """The file as it now stands, saved afterwards. A review and a run's ending may both be at work on it."""
    real = path.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(real.with_name(f".{real.name}.lock")):
        entries = load_if_any(path)
        yield entries
        if entries:
            save(entries.values(), real)


def save(entries: Iterable[Entry], path: Path) -> None:
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            file.writelines(jsonio.encode(entry.saved_row()) + b"\n" for entry in entries)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def read_questions(path: Path) -> list[Item]:
    """Any file of items as open questions, which need have neither an answer nor a rubric."""
    layout = Layout(
        recognises=lambda _: True,
        read=lambda row, prompter: one_question(_read_as_open(row, prompter)),
        fields=lambda keys: recognise(dict.fromkeys(keys, "")).fields(keys),
        split=_questions_of,
    )
    return _read(path, layout)


def read_each_row(path: Path, read: Callable[[Row, Prompter], Item]) -> list[Item]:
    """Whatever the file's layout. Each item also gets the prompt that a run would give it."""
    return _read(path, Layout(lambda _: True, read))


def _read(path: Path, layout: Layout) -> list[Item]:
    return list(read_items(path, SuiteContext(load_templates(), lambda *_: None), layout))


def _questions_of(row: Row) -> list[Row]:
    """Each keeps the fields by which its layout is recognised."""
    split = recognise(row).split
    return [row | each for each in split(row)] if split else [row]


def one_question(item: Item) -> Item:
    if item.is_episode:
        raise RowError(
            "the judge workshop takes one question and one reply, and this item has turns, tools or calls. "
            "Move it to another file. The replies to it can be graded in its run, with `fire-tui grade`."
        )
    return item


def _read_as_open(row: Row, prompter: Prompter) -> Item:
    layout = recognise(row)
    if layout is not USER_ITEMS or any(field_of(key) == "rubric" and row[key] for key in row):
        return _as_open(layout.read(row, prompter))
    with suppress(RowError):
        if (item := layout.read(row, prompter)).options or item.is_episode:
            return _as_open(item)
    rest = {key: value for key, value in row.items() if field_of(key) not in ("kind", "rubric")}
    return replace(layout.read(rest | {"kind": "rubric", "rubric": "-"}, prompter), rubric="")


def _as_open(item: Item) -> Item:
    if item.kind == "rubric" or item.is_episode:
        return item
    gold = item.answer if isinstance(item.answer, str) else jsonio.encode(item.answer).decode()
    question = "\n".join((item.question, *labelled_options(item)))
    kept = {name: getattr(item, name) for name in ("rubric", "place", "language", "tags", *_KEPT)}
    messages = _prompt_with(question, item)
    return Item(item.id, "rubric", question, reference=item.reference or gold, messages=messages, **kept)


def _prompt_with(question: str, item: Item) -> tuple[Message, ...]:
    """Keeps what a published layout puts before the question, and drops our instruction after it."""
    if not item.messages:
        return ()
    *earlier, last = item.messages
    lead, found, _ = last.content.rpartition(item.question)
    if not found:
        return ()  # The question is the prompt's messages, joined.
    return (*earlier, Message("user", f"{lead.strip()}\n\n{question}".lstrip()))
