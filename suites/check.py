"""What `data check` prints: a suite's counts, its problems, and one item as the model sees it."""

from collections import Counter
from collections.abc import Callable, Iterator

from fire_tui.core.errors import InputError
from fire_tui.core.types import LABELS, FixedTool, Item, Message
from fire_tui.suites.builtin import FileSuite
from fire_tui.suites.catalog import OpenSuite
from fire_tui.suites.formats.headers import CHECK_FIELDS
from fire_tui.suites.formats.rows import shown
from fire_tui.suites.reading import ItemReader

_LONGEST_DOCUMENT = 2000
_CHECKS = ("answer", "other_answers", "rubric", *CHECK_FIELDS)


class Check:
    """What a suite holds and what is wrong with it. `gold_problem` is the scorers' word on an item."""

    def __init__(self, opened: OpenSuite, gold_problem: Callable[[Item], str | None]) -> None:
        self.kinds: Counter[str] = Counter()
        self.cells: Counter[str] = Counter()
        self.turns: Counter[str] = Counter()  # by kind
        self.tools: Counter[str] = Counter()  # the items that offer each
        self.documents: dict[str, int] = {}  # their characters
        self._named: set[str] = set()  # tools that have had their warning
        self.first: Item | None = None
        self.problems: list[str] = []
        self.warnings: list[str] = []  # which do not stop a run
        self._gold_problem = gold_problem
        try:
            self._read(opened)
        except InputError as error:
            self.problems.append(str(error))
        if not self.first and not self.problems:
            self.problems.append(f"{opened.path} holds no item with an answer.")

    def _read(self, opened: OpenSuite) -> None:
        if not isinstance(opened.suite, FileSuite):
            for item in opened.items():
                self._add(item, f"item {item.id}")
            return
        reader = ItemReader(opened.path, opened.context, opened.suite.layout)
        for found in reader:
            if isinstance(found, Item):
                self._add(found, "{}, row {}".format(*reader.at))
            elif not (found.unanswered and opened.context.skip_unanswered):
                self.problems.append(found.message)
        self.warnings += reader.notices()

    def _add(self, item: Item, where: str) -> None:
        # The example to print: one with turns or tools shows most.
        if not self.first or (item.is_episode and not self.first.is_episode):
            self.first = item
        if item.turns:
            self.turns.update(turn.kind or "not checked" for turn in item.turns)
        if item.is_episode:
            self.tools.update(fixed.tool.name for fixed in item.tools)
            self._note_calls(item, where)
        self.documents |= {each.name: len(each.text) for each in item.documents if each.name}
        self.kinds[item.kind] += 1
        self.cells[_cell(item)] += 1
        if not item.prefers_judge and (problem := self._gold_problem(item)):
            self.problems.append(f"{where}: {problem}.")
        if len(set(item.options)) == len(item.options):
            return
        for text in dict.fromkeys(text for text in item.options if item.options.count(text) > 1):
            labels = " and ".join(LABELS[at] for at, option in enumerate(item.options) if option == text)
            self.warnings.append(
                f"{where}: options {labels} are the same, {shown(text)}. Either letter counts."
            )

    def _note_calls(self, item: Item, where: str) -> None:
        own = {fixed.tool.name for fixed in item.tools}
        for part in (item, *item.turns):
            for call in (*part.must_call, *part.must_not_call):
                if call.name not in own and call.name not in self._named:
                    self._named.add(call.name)
                    self.warnings.append(
                        f"{where}: {shown(call.name)} is not one of the item's tools, so it must come from "
                        "--tools or --mcp, or be reported by an application."
                    )


def _cell(item: Item) -> str:
    place = item.place
    cell = (
        f"{place.sector or 'unassigned'} / {place.pillar or 'unassigned'}"
        if place.sector or place.pillar
        else ""
    )
    return ", ".join(filter(None, (cell, place.exam and f"exam {place.exam}"))) or "unassigned"


def preview(item: Item) -> Iterator[str]:
    if item.tools:
        yield "[tools]"
        yield from map(_tool, item.tools)
    for message in item.messages:
        yield from _message(message, item)
    for number, turn in enumerate(item.turns, 1):
        for message in turn.messages:
            yield from _message(message, item)
        stated = ((name, getattr(turn, name)) for name in _CHECKS)
        checks = [f"{name} {shown(value)}" for name, value in stated if value not in (None, "", ())]
        yield f"[the model's reply {number}: {'; '.join([*checks, *_calls(turn)]) or 'not checked'}]"
    if calls := _calls(item):
        yield f"[over the whole item: {'; '.join(calls)}]"


def _message(message: Message, item: Item) -> Iterator[str]:
    yield f"[{message.role}]"
    content = message.content
    for text in (each.text for each in item.documents if each.name and len(each.text) > _LONGEST_DOCUMENT):
        rest = f"[and {len(text) - _LONGEST_DOCUMENT:,} more characters]"
        content = content.replace(text, f"{text[:_LONGEST_DOCUMENT]}… {rest}")
    if content or not message.tool_calls:
        yield content
    yield from (f"calls {call.name} {call.arguments}" for call in message.tool_calls)


def _tool(fixed: FixedTool) -> str:
    tool, count = fixed.tool, len(fixed.cases)
    result = "no result" if fixed.returns is None else shown(fixed.returns)
    cases = f"{count:,} case{'s' * (count > 1)}, else " if count else ""
    return f"{tool.name}({', '.join(tool.parameters.get('properties') or ())}) gives {cases}{result}"


def _calls(part: Item) -> list[str]:
    return [
        f"{rule} {call.name} {shown(call.arguments) if call.arguments else ''}".rstrip()
        for rule, calls in (("must call", part.must_call), ("must not call", part.must_not_call))
        for call in calls
    ]
