"""From a file's rows to items with unique ids and prompts."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from fire_tui.core import jsonio
from fire_tui.core.errors import InputError
from fire_tui.core.protocols import SuiteContext
from fire_tui.core.text import as_text
from fire_tui.core.types import Item
from fire_tui.suites.formats.files import data_files, read_parts, read_rows, row_error
from fire_tui.suites.formats.headers import AGENT_FIELDS, CHECK_FIELDS, INPUT_FIELDS, NO_COLUMNS, field_of
from fire_tui.suites.formats.rows import (
    HeaderError,
    Part,
    Row,
    RowError,
    RowsOrProblems,
    UnansweredError,
    shown,
)
from fire_tui.suites.layout import Layout
from fire_tui.suites.own.inputs import is_exported, read_inputs
from fire_tui.suites.own.items import USER_ITEMS
from fire_tui.suites.own.plain_golds import AmbiguousDateError, is_day_first, read_day
from fire_tui.suites.prompter import Prompter
from fire_tui.suites.published.dianjin import CCC, CFLUE, FINQA, GPQA, MATH_500
from fire_tui.suites.published.fire import FIRE_EXAM, FIRE_SCENE
from fire_tui.suites.published.reports import FINANCE_REASONING, FINANCEBENCH, TAT_QA

_MOST_NAMED = 100
_PASSAGE = 100  # bytes: a longer cell is no label
_LIST_FIELDS = ("contains", "not_contains", "other_answers")
_NOTHING: Sequence[str] = ()
_GOLD_COLUMNS = ("answer", "rubric", "reference", *CHECK_FIELDS, "must_call")
_FORMS = {
    "turns": """A conversation's turns are a list such as [{"question": "…"}].""",
    "tools": 'Tools to call are a list such as [{"name": "…", "returns": "…"}].',
    "must_call": 'Required calls are a list such as ["get_rate"].',
    "must_not_call": 'Forbidden calls are a list such as ["transfer"].',
}


class Problem(Struct, frozen=True):
    message: str  # with the file and the row
    # Where the row lacks only its answer: its file or sheet, and its number.
    unanswered: tuple[str, int] | None = None


def read_items(path: Path, context: SuiteContext, layout: Layout | None = None) -> Iterator[Item]:
    return ItemReader(path, context, layout).items()


class ItemReader:
    """One pass over a file or a folder. With no `layout`, each file's fields say which it has."""

    def __init__(self, path: Path, context: SuiteContext, layout: Layout | None = None) -> None:
        self._path, self._context, self._layout = path, context, layout
        self._columns = layout.columns if layout else NO_COLUMNS
        self._ids = _Ids()
        self._day_first: dict[tuple[str, str], bool | None] = {}
        self._tag_columns: dict[str, None] = {}
        self._passage_column = ""
        self._warnings: list[str] = []
        self.at = ("", 0)  # the file or sheet, and the row, that was read last

    def items(self) -> Iterator[Item]:
        """Streams the items. A bad row raises `InputError` when it is reached."""
        unanswered: list[Problem] = []
        count = 0
        for found in self:
            if isinstance(found, Item):
                count += 1
                yield found
            elif found.unanswered:
                unanswered.append(found)
            else:
                raise InputError(found.message)
        if unanswered and not (self._context.skip_unanswered and count):
            raise _unanswered_error(unanswered, can_skip=count > 0)

    def notices(self) -> list[str]:
        """Of what has been read so far and is not sent."""
        return [*self._warnings, *filter(None, [self._tag_notice()])]

    def _tag_notice(self) -> str:
        """Names the columns that neither reach the model nor count in a score, with advice only if apt."""
        if not (names := list(self._tag_columns)):
            return ""
        listed = ", ".join(map(shown, names[:_MOST_NAMED])) + (" and more" * (len(names) > _MOST_NAMED))
        advice = "".join(f" {_FORMS[field]}" for field in _FORMS if field in map(field_of, names))
        if self._passage_column:
            advice += f" If the model should read {shown(self._passage_column)}, name it context."
        return f"{as_text(self._path.name)}: kept as tags, not sent to the model: {listed}.{advice}"

    def _note_tags(self, row: Row, fields: dict[str, str]) -> list[tuple[str, str]]:
        """Gives each tag that seems to be meant for a field, with that field."""
        if not (tags := [key for key, field in fields.items() if not field]):
            return []
        from fire_tui.suites.own.check_cells import field_meant

        self._tag_columns |= dict.fromkeys(tags)
        passages = (key for key in tags if isinstance(row[key], str) and len(row[key].encode()) > _PASSAGE)
        self._passage_column = self._passage_column or next(passages, "")
        return [(key, field) for key in tags if (field := field_meant(key))]

    def __iter__(self) -> Iterator[Item | Problem]:
        """Every item and every problem, in order. A file that cannot be read further ends in a problem."""
        for file in data_files(self._path):
            empty, prompter = True, Prompter(self._context, file)
            try:
                for part in read_parts(file, self._columns):
                    for found in self._read_part(part, prompter):
                        empty = False
                        yield found
                if empty:
                    yield Problem(f"{file} holds no items.")
            except InputError as error:
                yield Problem(str(error))
            self._warnings += (f"{file}: {warning}" for warning in prompter.documents.warnings)

    def _read_part(self, part: Part, prompter: Prompter) -> Iterator[Item | Problem]:
        origin = {"sheet": part.sheet} if part.sheet else {}
        if part.path != self._path:
            origin = {"file": as_text(part.path.relative_to(self._path).as_posix())} | origin
        rows = iter(part.rows)
        leading = list(_up_to_a_row(rows))
        layout = self._layout or next(
            (recognise(row) for _, row in leading if isinstance(row, dict)), USER_ITEMS
        )
        label = part.label
        keys: tuple[str, ...] | None = None
        used = prompter.documents.used
        for number, row in _one_item_each(chain(leading, rows), layout):
            self.at = label, number
            if used:
                used.clear()
            try:
                if isinstance(row, RowError):
                    raise row
                if keys != tuple(row):
                    fields = layout.fields(tuple(row))
                    keys = tuple(row)
                    sent = [(key, field) for key, field in fields.items() if field in INPUT_FIELDS]
                    misspelt = self._note_tags(row, fields)
                    lists = [each for each in fields.items() if part.is_table and each[1] in _LIST_FIELDS]
                    either = [key for key, field in fields.items() if field in AGENT_FIELDS]
                if misspelt or lists:
                    row = _as_meant(row, misspelt, lists)
                try:
                    item = layout.read(row, prompter)
                except AmbiguousDateError as error:
                    item = layout.read(self._with_date_settled(row, fields, part, error), prompter)
                if either:
                    tagged = set(map(field_of, item.tags))
                    self._tag_columns |= dict.fromkeys(key for key in either if fields[key] in tagged)
                for turn in item.turns:
                    self._tag_columns |= {f"turns.{key}": None for key in turn.tags}
                inputs, seen = layout.inputs, _NOTHING
                if cells := sent and [(field, row[key]) for key, field in sent if row[key] not in ("", None)]:
                    own = read_inputs(cells)
                    inputs, seen = own.over(inputs), own.texts()
                if inputs:
                    messages = inputs.prompt(item, prompter, bool(cells) and is_exported(row))
                else:
                    messages = item.messages or prompter.messages(item)
                if used:
                    item = replace(item, documents=tuple(used.values()))
                # Each file or sheet numbers its own rows, so its ids take its name.
                if origin and not layout.ids_span_files:
                    own_id = item.id and "/".join((*origin.values(), item.id))
                    item = replace(item, id=own_id, tags=origin | item.tags)
                yield replace(item, id=self._ids.claim(item, seen, number), messages=messages)
            except RowError as problem:
                place = self.at if isinstance(problem, UnansweredError) else None
                hint = _missing_column(row) if place and part.is_table and not self._columns else ""
                yield Problem(f"{row_error(label, number, problem)}{hint}", place)
                if isinstance(problem, HeaderError) and part.is_table:  # Every other row would say the same.
                    return

    def _with_date_settled(
        self, row: Row, fields: dict[str, str], part: Part, error: AmbiguousDateError
    ) -> Row:
        """The column is read again, once, since the date that settles its order may come later."""
        column = next((key for key, field in fields.items() if field == "answer"), "")
        if (part.label, column) not in self._day_first:
            self._day_first[part.label, column] = is_day_first(
                each.get(column)
                for again in read_parts(part.path, self._columns)
                if again.sheet == part.sheet
                for _, each in again.rows
                if isinstance(each, dict)
            )
        if str(row.get(column)).strip() != error.text:
            raise error
        return row | {column: read_day(error.text, self._day_first[part.label, column])}


def _as_meant(row: Row, misspelt: list[tuple[str, str]], lists: list[tuple[str, str]]) -> Row:
    from fire_tui.suites.own.check_cells import check_spelling, with_cells_split

    check_spelling(row, misspelt)
    return with_cells_split(row, lists)


def _up_to_a_row(rows: RowsOrProblems) -> RowsOrProblems:
    for number, row in rows:
        yield number, row
        if isinstance(row, dict):
            return


def _one_item_each(rows: RowsOrProblems, layout: Layout) -> RowsOrProblems:
    def parts(row: Row | RowError) -> Sequence[Row | RowError]:
        try:
            return layout.split(row) if layout.split and isinstance(row, dict) else [row]
        except RowError as problem:
            return [problem]

    return ((number, each) for number, row in rows for each in parts(row)) if layout.split else rows


def _missing_column(row: Row | RowError) -> str:
    """The answers may all be there, under a header that we do not know."""
    if isinstance(row, RowError) or any(field_of(name) in _GOLD_COLUMNS for name in row):
        return ""
    return f" No column has that name: rename one of {shown(tuple(row))}."


def _unanswered_error(problems: list[Problem], can_skip: bool) -> InputError:
    runs: dict[str, list[list[int]]] = {}
    for label, number in filter(None, (problem.unanswered for problem in problems)):
        own = runs.setdefault(label, [])
        if own and own[-1][1] == number - 1:
            own[-1][1] = number
        else:
            own.append([number, number])
    places = "; ".join(f"{label}, rows {_named(own)}" for label, own in runs.items())
    others = f" {len(problems):,} rows have no answer: {places}." if len(problems) > 1 else ""
    advice = " Fill in what is missing, or add --skip-unanswered." if can_skip else ""
    return InputError(f"{problems[0].message}{others}{advice}")


def _named(runs: list[list[int]]) -> str:
    names = [str(first) if first == last else f"{first}-{last}" for first, last in runs[:_MOST_NAMED]]
    return ", ".join(names) + (" and more (`data check` lists all)" if len(runs) > len(names) else "")


def count_demos(path: Path, wanted: int, layout: Layout | None = None) -> int:
    """The most worked examples that a row has, up to `wanted`."""
    if layout and layout.file_demos:
        return min(wanted, *map(len, map(layout.file_demos, data_files(path))))
    most = 0
    for number, row in read_rows(path):
        layout = layout or recognise(row)
        if layout.demos is None or most >= wanted:
            break
        try:
            most = max(most, len(layout.demos(row)))
        except RowError as problem:
            raise row_error(path, number, problem) from None
    return min(most, wanted)


def recognise(row: Row) -> Layout:
    return next(layout for layout in LAYOUTS if layout.recognises(row))


class _Ids:
    """The ids of one file."""

    def __init__(self) -> None:
        self.rows: dict[str, int] = {}
        self._copies: dict[str, int] = {}

    def claim(self, item: Item, seen: Sequence[str], number: int) -> str:
        """`seen` is what else the row has the model see."""
        if not item.id and (item.turns or item.tools):
            later = [(turn.question, turn.options) for turn in item.turns]
            results = [(fixed.tool.name, fixed.returns, fixed.cases) for fixed in item.tools]
            seen = [*seen, jsonio.encode((later, results)).decode()]
        unique = item.id or self._derive("\0".join((item.question, *item.options, *seen)))
        if unique in self.rows:
            raise RowError(f"duplicate id {shown(unique)}: row {self.rows[unique]} has it too.")
        self.rows[unique] = number
        return unique

    def _derive(self, asked: str) -> str:
        """From what is asked, so that sorting the file or correcting a gold changes no id."""
        digest = blake2b(asked.encode(), digest_size=8).hexdigest()
        if digest not in self.rows:
            return digest
        # Exam banks repeat questions, and published scores count every copy.
        copy = self._copies[digest] = self._copies.get(digest, 1) + 1
        return f"{digest}-{copy}"


# The first that recognises a file's first row reads the whole file.
LAYOUTS = (
    FIRE_EXAM,
    FIRE_SCENE,
    CFLUE,
    FINQA,
    MATH_500,
    GPQA,
    CCC,
    FINANCE_REASONING,
    FINANCEBENCH,
    TAT_QA,
    USER_ITEMS,
)
