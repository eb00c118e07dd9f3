"""From a file or a folder to numbered rows. A format is one entry in `READERS`."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from fire_tui.core.errors import InputError
from fire_tui.suites.formats.headers import NO_COLUMNS, Columns
from fire_tui.suites.formats.json_files import read_json, read_jsonl
from fire_tui.suites.formats.rows import (
    MB,
    STREAMED_FILE_BYTES,
    WHOLE_FILE_BYTES,
    Part,
    RowError,
    Rows,
    RowsOrProblems,
    not_text,
)


def read_rows(path: Path) -> Rows:
    """Each row with its number: its line in JSONL, and its row in a table, where the header counts too."""
    for file in data_files(path):
        for part in read_parts(file):
            for number, row in part.rows:
                if isinstance(row, RowError):
                    raise row_error(part.label, number, row)
                yield number, row


def data_files(path: Path, endings: Collection[str] = ()) -> list[Path]:
    """The file itself, or those under a folder but for hidden ones and Office's lock files."""
    if not path.is_dir():
        return [path]
    endings = endings or READERS
    files = [
        each
        for each in sorted(path.rglob("*"))
        # An old workbook is refused by name, since passing over it would lose items.
        if each.suffix.lower() in (*endings, ".xls")
        and not any(name.startswith((".", "~$", "__MACOSX")) for name in each.relative_to(path).parts)
        and each.is_file()
    ]
    if not files:
        raise InputError(f"{path} holds no file that ends in {', '.join(endings)}.")
    return files


def read_parts(path: Path, expected: Columns = NO_COLUMNS) -> Iterator[Part]:
    """`expected` columns mark a table's header, as the usual names do."""
    with explained(path):
        check_file(path)
        reader, _ = READERS[path.suffix.lower()]
        for part in reader(path, expected):
            yield replace(part, rows=_explained_rows(part))


def check_file(path: Path) -> None:
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path}: items are read from files that end in {', '.join(READERS)}.")
    check_size(path, READERS[path.suffix.lower()][1])


def check_size(path: Path, most_bytes: int) -> None:
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is over the limit of {most_bytes // MB:,} MB for its format.")


def row_error(path: Path | str, number: int, problem: object) -> InputError:
    return InputError(f"{path}, row {number}: {problem}")


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path} cannot be read: {error.strerror}.")


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise not_text(path) from None
    except OSError as error:
        raise unreadable(path, error) from None


def _explained_rows(part: Part) -> RowsOrProblems:
    with explained(part.path):
        yield from part.rows


def _read_delimited(path: Path, expected: Columns) -> Iterator[Part]:
    from fire_tui.suites.formats.tables import read_delimited

    return read_delimited(path, expected)


def _read_workbook(path: Path, expected: Columns) -> Iterator[Part]:
    from fire_tui.suites.formats.workbooks import read_workbook

    return read_workbook(path, expected)


READERS: dict[str, tuple[Callable[[Path, Columns], Iterator[Part]], int]] = {
    ".jsonl": (read_jsonl, STREAMED_FILE_BYTES),
    ".ndjson": (read_jsonl, STREAMED_FILE_BYTES),
    ".json": (read_json, WHOLE_FILE_BYTES),
    ".csv": (_read_delimited, STREAMED_FILE_BYTES),
    ".tsv": (_read_delimited, STREAMED_FILE_BYTES),
    ".xlsx": (_read_workbook, WHOLE_FILE_BYTES),
}


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
