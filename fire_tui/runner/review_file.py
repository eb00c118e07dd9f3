"""Reviews from a spreadsheet. Every row is checked before any is applied."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from fire_tui.core.errors import InputError, did_you_mean
from fire_tui.core.text import printable
from fire_tui.runner.review import Review, entries_of, undoing
from fire_tui.store.reader import RunReader
from fire_tui.store.reviews import Action, Entry
from fire_tui.suites.formats.files import read_parts
from fire_tui.suites.formats.headers import plain_name
from fire_tui.suites.formats.rows import Row, RowError, is_blank, shown, text_of

_COLUMNS = {
    "id": "itemid questionid 编号 题号 题目编号",
    "action": "操作 处理",
    "value": "newvalue 值 新值",
    "suite": "题库",
    "model": "模型",
    "repeat": "",
    "turn": "",
    "reviewer": "复核人 审核人",
    "reason": "理由 原因",
}
_FIELD_OF = {name: field for field, others in _COLUMNS.items() for name in (field, *others.split())}
# To the reader of tables, these mark the header, and a `value` is spelt as an answer is.
_AS_ITEM_FIELDS = {
    name: field.replace("value", "answer")
    for name, field in _FIELD_OF.items()
    if field in ("action", "value")
}
_ACTIONS: dict[Action, str] = {
    "gold": "更正 标准答案",
    "exclude": "剔除 排除",
    "overrule": "改判",
    "note": "备注",
    "undo": "撤销",
}
_ACTION_OF = {name: action for action, others in _ACTIONS.items() for name in (action, *others.split())}
# What keeps a cell that we wrote from being a formula. Some spreadsheets save it as part of the text.
_TEXT_MARK = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")
_MOST_NAMED = 20


def read_review_file(store: RunReader, path: Path, reviewer: str) -> list[Entry]:
    """`reviewer` is for the rows that name none. A row with no action and no value is passed over."""
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    items = _Items(store)
    entries: dict[tuple[object, ...], tuple[int, Entry]] = {}
    problems: list[str] = []
    for label, number, row in _rows(path):
        try:
            if isinstance(row, RowError):
                raise row
            for entry in _entries(store, items, row, reviewer):
                first, other = entries.setdefault(entry.subject, (number, entry))
                if other.change != entry.change:
                    raise RowError(f"row {first} gives this item another `value`.")
        except RowError as error:
            problems.append(f"{label}, row {number}: {error}")
    if problems:
        more = [f"And {len(problems) - _MOST_NAMED:,} more."] * (len(problems) > _MOST_NAMED)
        raise InputError("\n".join(["Nothing was applied.", *problems[:_MOST_NAMED], *more]))
    return [entry for _, entry in entries.values()]


def _rows(path: Path) -> Iterator[tuple[str, int, Row | RowError]]:
    """Sheets that have no column `action` are the reviewer's own."""
    has_actions, names = False, dict[str, None]()
    for part in read_parts(path, _AS_ITEM_FIELDS):
        for number, row in part.rows:
            if isinstance(row, dict):
                names |= dict.fromkeys(row)
                row = {
                    field: _TEXT_MARK.sub("", cell) if isinstance(cell, str) else cell
                    for name, cell in row.items()
                    if (field := _FIELD_OF.get(plain_name(name)))
                }
                if "action" not in row and part.is_table:
                    break
            has_actions = has_actions or isinstance(row, RowError) or "action" in row
            yield part.label, number, row
    if names and not has_actions:
        raise InputError(f"{path} has no column `action`. Its columns are {shown(list(names))}.")


def _entries(store: RunReader, items: "_Items", row: Row, reviewer: str) -> list[Entry]:
    def text(field: str) -> str:
        return text_of(row.get(field), field)

    if not text("action"):
        if is_blank(row.get("value")):
            return []
        raise RowError("there is a `value` but no `action`.")
    if (action := _ACTION_OF.get(plain_name(text("action")))) is None:
        hint = did_you_mean(text("action").lower(), _ACTIONS)
        raise RowError(f"{shown(text('action'))} is no action.{hint} They are {', '.join(_ACTIONS)}.")
    reviewer = text("reviewer") or reviewer
    if action == "undo":
        return [undoing(store, _whole(text("value"), "value") or 0, reviewer, text("reason"))]
    if not text("id"):
        raise RowError("there is no `id`.")
    key = items.key_of(text("id"), text("suite"))
    repeat, turn = _whole(text("repeat"), "repeat"), _whole(text("turn"), "turn") or 0
    review = Review(key, action, row.get("value"), reviewer, text("reason"), text("model"), repeat, turn)
    return entries_of(store, review)


def _whole(text: str, field: str) -> int | None:
    if text and not (found := re.fullmatch(r"(\d{1,9})(?:[.,]0*)?", text)):
        raise RowError(f"`{field}` must be a whole number, not {shown(text)}.")
    return int(found[1]) if text and found else None


class _Items:
    def __init__(self, store: RunReader) -> None:
        self._suites = [suite.name for suite in store.plan.suites]
        self._exact: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._alike: defaultdict[str, list[str]] = defaultdict(list)
        for key, suite, name in store.item_ids():
            self._exact[name][suite] = key
        for name in self._exact:
            self._alike[_as_saved(name)].append(name)

    def key_of(self, typed: str, suite: str) -> int:
        if suite and suite not in self._suites:
            raise RowError(f"{shown(suite)} is no suite of this run. They are {', '.join(self._suites)}.")

        def held(names: list[str]) -> list[tuple[str, str, int]]:
            places = ((name, *each) for name in names for each in self._exact.get(name, {}).items())
            return [each for each in places if suite in ("", each[1])]

        found = held([typed]) or held(self._alike.get(_as_saved(typed), []))
        if not found:
            raise RowError(f"{suite or 'the run'} has no item {shown(typed)}.")
        if len({name for name, _, _ in found}) > 1:
            raise RowError(f"the id {shown(typed)} may be {' or '.join(shown(each[0]) for each in found)}.")
        if len(found) > 1:
            suites = " and ".join(each[1] for each in found)
            raise RowError(f"{suites} each have an item {shown(typed)}. Say which in a column `suite`.")
        return found[0][2]


def _as_saved(name: str) -> str:
    """A spreadsheet makes 7 of 007, a data frame makes 7.0, and our own sheet has no control characters."""
    found = re.fullmatch(r"(\d+)(?:[.,]0*)?", name)
    return (found[1].lstrip("0") or "0") if found else printable(name)
