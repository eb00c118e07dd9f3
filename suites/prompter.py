"""From an item to the prompt that asks it."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from fire_tui.core.protocols import SuiteContext
from fire_tui.core.types import LABELS, Item, Language, Message
from fire_tui.prompts import fill
from fire_tui.suites.golds import outline
from fire_tui.suites.own.documents import Documents

_HOW_MANY = {False: "choice-single", True: "choice-multi"}


class Prompter:
    """A choice prompt depends on the question, its options and `multi`; never on the right letters."""

    def __init__(self, context: SuiteContext, item_file: Path = Path()) -> None:
        self.item_file = item_file
        self.documents = Documents(item_file)
        self.templates = context.templates
        self._shots = context.shots
        self._file_demos: Sequence[str] | None = None
        self._choice_formats: dict[tuple[Language, bool | None, int], str] = {}

    def file_demos(self, read: Callable[[Path], Sequence[str]]) -> Sequence[str]:
        """Read once, and only if they are wanted."""
        if self._file_demos is None:
            self._file_demos = read(self.item_file) if self._shots else ()
        return self._file_demos

    def messages(self, item: Item, lead: str = "", demos: Sequence[str] = ()) -> tuple[Message, ...]:
        """`lead` and the first `shots` of the `demos` go before the question."""
        text = item.question
        if demos and self._shots:
            examples = "\n\n".join(demos[: self._shots])
            text = f"{fill(self.templates[f'examples.{item.language}'], examples=examples)}\n\n{text}"
        if lead:
            text = f"{lead}\n\n{text}"
        if item.kind == "choice":
            shape = (item.language, item.multi, len(item.options))
            if (form := self._choice_formats.get(shape)) is None:
                form = self._choice_formats[shape] = self._choice_format(*shape)
            text = form.format(text, *item.options)
        elif item.kind == "json":
            text = fill(self.templates[f"json.{item.language}"], question=text, fields=outline(item.answer))
        elif item.kind in ("number", "math", "text", "date", "spans"):
            text = fill(self.templates[f"{item.kind}.{item.language}"], question=text)
        return (Message("user", text),)

    def _choice_format(self, language: Language, multi: bool | None, option_count: int) -> str:
        """The template as a `str.format` string that takes the question and then each option."""
        how_many = "" if multi is None else self.templates[f"{_HOW_MANY[multi]}.{language}"]
        slots = {
            "question": "{0}",
            "options": "\n".join(f"{label}. {{{n}}}" for n, label in enumerate(LABELS[:option_count], 1)),
            "how_many": _escaped(how_many),
        }
        template = self.templates[f"choice.{language}"]
        for name, value in slots.items():
            if not value:  # An empty slot takes its line with it.
                template = re.sub(rf"(?m)^\{{{name}\}}$\n*", "", template)
        pieces = re.split(r"\{(question|options|how_many)\}", template.strip())
        return "".join(slots[piece] if index % 2 else _escaped(piece) for index, piece in enumerate(pieces))


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
