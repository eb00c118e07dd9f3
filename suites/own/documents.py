"""The files that items name in `documents`."""

import os
from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from pathlib import Path

from fire_tui.core.errors import InputError
from fire_tui.core.text import lazy_pattern, one_line
from fire_tui.core.types import Document
from fire_tui.suites.formats.files import explained
from fire_tui.suites.formats.rows import DOCUMENT_BYTES, MB, RowError, open_text, shown, texts_of

_DOCUMENT_ENDINGS = (".txt", ".md", ".markdown", ".csv", ".tsv", ".pdf")
_LONG, _MOST_HELD = 4000, 16_000_000  # characters
# A comma may be part of a file's name, so it parts names only after an ending.
_BETWEEN_NAMES = lazy_pattern(
    rf"(?i)(?:{'|'.join(f'(?<=[.]{e[1:]})' for e in _DOCUMENT_ENDINGS)})\s*[,，、;；|]"
)


def document_names(value: object) -> list[str]:
    names = (name.strip() for text in texts_of(value, "documents") for name in _BETWEEN_NAMES.split(text))
    return list(filter(None, names))


class Documents:
    """Those of one item file. Each is found and read once, unless there are too many to hold."""

    def __init__(self, item_file: Path) -> None:
        self._item_file = item_file
        self._by_name: dict[str, Document | str] = {}  # or what is wrong with it
        self.used: dict[str, Document] = {}  # by the row that is being read
        self.warnings: list[str] = []
        self._plain: deque[Document] = deque()  # A PDF is too slow to read again, and so is always held.
        self._plain_characters = 0

    def text(self, name: str) -> str:
        """As the model sees it, under its name."""
        if name not in self._by_name:
            try:
                self._hold(_document(name, f"[{name}]\n{self._text_of(name)}"))
            except RowError as problem:
                self._by_name[name] = str(problem)
        document = self._by_name[name]
        if isinstance(document, str):
            raise RowError(document)
        return self.used.setdefault(document.sha256, document).text

    def add_if_long(self, texts: Iterable[str]) -> None:
        """A long passage or system prompt is often shared, so it is stored as a document is."""
        for text in texts:
            if len(text) >= _LONG:
                document = _passage(text)
                self.used.setdefault(document.sha256, document)

    def _hold(self, document: Document) -> None:
        while self._plain_characters > _MOST_HELD:
            oldest = self._plain.popleft()
            self._plain_characters -= len(oldest.text)
            del self._by_name[oldest.name]
        self._by_name[document.name] = document
        if not document.name.lower().endswith(".pdf"):
            self._plain.append(document)
            self._plain_characters += len(document.text)

    def _text_of(self, name: str) -> str:
        named = f"the document {shown(name)}"
        folder = self._item_file.parent.resolve()
        try:
            path = (folder / name.replace("\\", "/")).resolve()
        except (OSError, RuntimeError, ValueError):
            raise RowError(f"{named} is not a file.") from None
        if not path.is_relative_to(folder):
            raise RowError(f"{named} is outside the item file's folder. Copy it there.")
        return self._read(path, named)

    def _read(self, path: Path, named: str) -> str:
        if path.suffix.lower() not in _DOCUMENT_ENDINGS:
            raise RowError(
                f"{named} must be a file that ends in {', '.join(_DOCUMENT_ENDINGS)}. "
                "A passage's own text goes in `context`."
            )
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an over-long name)
            raise RowError(f"{named} is not a file. Its path starts from the item file's folder.")
        if path.samefile(self._item_file):
            raise RowError(f"{named} is the item file, and would give the answers away.")
        try:
            with explained(path):
                text = self._pdf(path, named) if path.suffix.lower() == ".pdf" else _plain(path, named)
        except InputError as error:
            raise RowError(str(error)) from None
        if not text:
            raise RowError(f"{named} is empty.")
        return text

    def _pdf(self, path: Path, named: str) -> str:
        from fire_tui.suites.formats.pdf import PdfError, read_pages

        try:
            pages = list(enumerate(read_pages(path, DOCUMENT_BYTES), 1))
        except PdfError as error:
            raise RowError(f"{named} {one_line(str(error))}") from None
        if empty := [number for number, text in pages if not text]:
            self.warnings.append(
                f"In {named}, these pages hold no text, and are not sent: {shown(empty)[1:].rstrip(']')}. "
                "If they are scans, put them through OCR."
            )
        return "\n\n".join(f"[page {number}]\n{text}" for number, text in pages if text)


def _plain(path: Path, named: str) -> str:
    if path.stat().st_size > DOCUMENT_BYTES:
        raise RowError(f"{named} is over the limit of {DOCUMENT_BYTES // MB} MB.")
    with open_text(path) as file:
        return file.read().strip()


def _document(name: str, text: str) -> Document:
    return Document(sha256(text.encode(errors="replace")).hexdigest(), name, text)


@lru_cache(maxsize=8)
def _passage(text: str) -> Document:
    return _document("", text)
