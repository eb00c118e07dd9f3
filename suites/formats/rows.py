"""What every format shares: limits, rows and their problems, plain values, and text from bytes."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import msgspec
from msgspec import Struct

from fire_tui.core.errors import InputError
from fire_tui.core.jsonio import decode
from fire_tui.core.text import lazy_pattern, one_line
from fire_tui.core.types import Language
from fire_tui.suites.formats.headers import field_of

MB = 2**20

STREAMED_FILE_BYTES = 4096 * MB  # JSONL, CSV and TSV
WHOLE_FILE_BYTES = 512 * MB  # JSON and XLSX, the latter also once it is unzipped
SUITE_FILE_BYTES = MB
DOCUMENT_BYTES = 4 * MB
ROW_CHARACTERS = 16 * MB  # a line of JSONL, an element of JSON, or a field of CSV
SHEET_CELLS = 20_000_000  # in the rectangle from A1 to the last cell with a value
DEPTH = 20

JSON_VALUE = msgspec.json.Decoder()

_HALF_A_CHARACTER = lazy_pattern(r"\\(?:u|U0000)[dD][89a-fA-F][0-9a-fA-F]{2}")
_HAN = lazy_pattern("[\u4e00-\u9fff]")
_LATIN_WORD = lazy_pattern("[A-Za-z]{2,}")
_OPENS_STRUCTURE = lazy_pattern(r"""(?:\[\s*)?\{\s*(?:["'“‘]|\w+\s*:)|\[\s*["'“‘]""")
_YES = ("true", "yes", "y", "1", "是")
_GOLD_FIELDS = ("answer", "gold", "Correct Answer", "reward_model.ground_truth")
_NO = ("false", "no", "n", "0", "否")


class RowError(Exception):
    """What is wrong with one row. The reader adds the file and the row's number."""


class HeaderError(RowError):
    """The names of the row's fields are wrong."""


class UnansweredError(RowError):
    """The row has no gold. The user may choose to skip such rows."""


def missing(field: str) -> RowError:
    return (UnansweredError if field in _GOLD_FIELDS else RowError)(f"there is no `{field}`.")


def shown(value: object) -> str:
    """A value from the file, short and safe enough for a message."""
    return one_line(json.dumps(value, ensure_ascii=False, default=str), 80)


def text_of(value: object, field: str) -> str:
    """Empty where the field is absent or null."""
    if isinstance(value, str):
        return value.strip()
    if value is None:
        return ""
    if type(value) is int:
        return str(value)
    if isinstance(value, int | float):
        # Data frames write a column of whole numbers with gaps as 1.0, 2.0.
        return json.dumps(value).removesuffix(".0")
    raise RowError(f"`{field}` must be text, not {shown(value)}.")


def required_text(value: object, field: str) -> str:
    if text := text_of(value, field):
        return text
    raise missing(field)


def texts_of(value: object, field: str) -> tuple[str, ...]:
    """From a list, or from a cell that holds a list or one text a line."""
    if isinstance(value, str):
        listed = literal_of(value.strip()) if value.lstrip().startswith("[") else None
        value = listed if isinstance(listed, list) else value.splitlines()
    texts = (text_of(each, field) for each in (value if isinstance(value, list) else [value]))
    return tuple(dict.fromkeys(filter(None, texts)))


def literal_of(text: str) -> object:
    """The list or object that a cell holds, as JSON or as a data frame prints it. Else the text itself."""
    with suppress(ValueError):
        return decode(text, JSON_VALUE)
    import ast
    import warnings

    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of escapes such as \d.
        return ast.literal_eval(_HALF_A_CHARACTER.sub("\ufffd", text))
    return text


def is_blank(value: object) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def structure_of(value: object, field: str) -> object:
    """The list or object in a cell. Other text is left as it is, but broken JSON is an error."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if text.startswith(("[", "{")) and isinstance(parsed := literal_of(text), list | dict):
        return parsed
    if _OPENS_STRUCTURE.match(text):
        try:
            return decode(text, JSON_VALUE)
        except json.JSONDecodeError as error:
            advice = " Use straight quotes." if text[error.pos : error.pos + 1] in tuple("“”‘’") else ""
            where = f"{error.msg}, at character {error.pos + 1}"
            raise RowError(f"`{field}` is not valid JSON ({where}).{advice}") from None
        except ValueError:
            raise RowError(f"`{field}` is nested too deeply, or holds too long a number.") from None
    return text


def keep_printed_answers(turns: object, as_printed: Callable[[], Any]) -> None:
    """Gives each turn's 12.50 its zero back. `as_printed` reads the turns again, with floats as text."""
    rounded = [
        (at, turn, key)
        for at, turn in enumerate(turns if isinstance(turns, list) else ())
        if isinstance(turn, dict)
        for key, value in turn.items()
        if type(value) is float and field_of(str(key)) == "answer"
    ]
    with suppress(ValueError):  # A data frame's list is not JSON, and has lost the zeros already.
        printed = as_printed() if rounded else []
        for at, turn, key in rounded:
            turn[key] = printed[at][key]


def flag_of(value: object, field: str) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    word = text_of(value, field).lower()
    if word and word not in _YES + _NO:
        raise RowError(f"`{field}` must be true or false, not {shown(value)}.")
    return word in _YES if word else None


def language_of(text: str) -> Language:
    """Chinese where Chinese characters outnumber English words, so that names and tickers do not decide."""
    if text.isascii() or not _HAN.search(text):
        return "en"
    # A Chinese character takes three bytes, so most Chinese text is known with no counting.
    if len(text.encode()) > 2 * len(text):
        return "zh"
    return "zh" if len(_HAN.findall(text)) >= len(_LATIN_WORD.findall(text)) else "en"


Row = dict[str, Any]
Rows = Iterator[tuple[int, Row]]
# A row that cannot be read is given as its problem, so that the rows after it can still be checked.
RowsOrProblems = Iterator[tuple[int, Row | RowError]]


class Part(Struct, frozen=True):
    """Rows with their own header and numbering: a file, or one sheet of several."""

    path: Path
    rows: RowsOrProblems
    sheet: str = ""
    is_table: bool = False  # every row has the same fields

    @property
    def label(self) -> str:
        return f"{self.path}, sheet {self.sheet}" if self.sheet else str(self.path)


_ENCODINGS = ["utf_8", "utf_16", "gb18030", "big5", "cp1252"]
_SAMPLE_BYTES = 2**20


def open_text(path: Path) -> TextIO:
    """A stream, so the encoding is that of the file's start."""
    from charset_normalizer import from_bytes

    matches = from_bytes(_sample(path), cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    match = min(matches, key=lambda each: each.encoding != "utf_8", default=None)
    if match is None:
        raise not_text(path)
    return path.open(encoding=match.encoding.replace("utf_8", "utf_8_sig"))


def not_text(path: Path) -> InputError:
    return InputError(
        f"{path} cannot be read as text in one encoding (UTF-8, UTF-16, GBK, Big5 or Windows-1252). "
        "Save it as UTF-8, and retype any rows that were added in another encoding."
    )


def _sample(path: Path) -> bytes:
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
    if len(head) < _SAMPLE_BYTES:
        return head
    # In all of these encodings, an even length whose last byte is below "0" cuts no character.
    return head[: next((end for end in range(len(head), 0, -2) if head[end - 1] < ord("0")), 0)]
