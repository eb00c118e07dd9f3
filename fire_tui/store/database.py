"""A run's SQLite file: opening it in any released format, and saying what is wrong when a query fails."""

import sqlite3
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from fire_tui.core.errors import InputError
from fire_tui.store.filesystem import require_locks
from fire_tui.store.migrations import FORMAT_VERSION, format_of, migrate, show_as_current

FILE_NAME = "run.db"
APPLICATION_ID = 0x46495245  # "FIRE"
PATIENCE_SECONDS = 30.0

Shape = TypeVar("Shape")


class Database:
    def __init__(self, folder: Path) -> None:
        self._seconds = PATIENCE_SECONDS
        self._open(folder)

    def _open(self, folder: Path) -> None:
        path = folder / FILE_NAME
        if not path.is_file():
            raise InputError(f"{folder} holds no run. `fire-tui runs` lists the runs here.")
        require_locks(folder)
        self.folder, self.path = folder, path.resolve()
        with self.explaining_damage():
            self.connection = connect(self.path)
            self._version = 0
            try:
                if self.connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
                    raise InputError(f"{path} was not written by fire-tui.")
                self._follow_format()
            except BaseException:
                self.connection.close()
                raise

    @property
    def is_current(self) -> bool:
        """Whether the file was in the present format at the last query."""
        return self._version == FORMAT_VERSION

    def reopen(self, folder: Path) -> None:
        # First, or SQLite would go on knowing the log's index by its old path.
        self.connection.close()
        self._open(folder)

    def wait_at_most(self, seconds: float) -> None:
        """For another program's lock. Queries go on waiting as long as ever, since they have no other way."""
        self._seconds = seconds
        self.connection.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")

    @contextmanager
    def waiting(self, seconds: float = PATIENCE_SECONDS) -> Iterator[None]:
        before = self._seconds
        self.wait_at_most(seconds)
        try:
            yield
        finally:
            self.wait_at_most(before)

    def select(self, query: str, *parameters: object) -> list[Any]:
        return list(self.stream(query, *parameters))

    def columns(self, columns: Sequence[str], source: str, *parameters: object) -> list[list[Any]]:
        """A list for each column, which is several times quicker than a tuple for each row."""
        arrays = ", ".join(f"json_group_array({column})" for column in columns)
        return [msgspec.json.decode(each) for each in self.select(f"{arrays} FROM {source}", *parameters)[0]]

    def stream(self, query: str, *parameters: object) -> Generator[Any, None, None]:
        try:
            if self._version != FORMAT_VERSION:
                self._follow_format()  # A writer may have converted the file since the last query.
            try:
                rows = self.connection.execute(f"SELECT {query}", parameters)
            except sqlite3.Error as error:
                if not is_busy(error) or self._seconds == PATIENCE_SECONDS:
                    raise
                with self.waiting():
                    rows = self.connection.execute(f"SELECT {query}", parameters)
            yield from rows
        except Exception:  # Entered only now, since it costs as much as a small query.
            with self.explaining_damage():
                raise

    def decode(self, decoder: "msgspec.json.Decoder[Shape]", body: bytes | str) -> Shape:
        try:
            return decoder.decode(body)
        except ValueError as error:
            raise self.damaged(error) from None

    def damaged(self, cause: object) -> InputError:
        return InputError(f"The run in {self.folder} is damaged: {cause}.")

    def migrate(self) -> None:
        """Converts an older file, whole or not at all. Only the holder of the writer's lock may."""
        if self._version != FORMAT_VERSION:
            with transaction(self.connection):
                migrate(self.connection)
            self._version = FORMAT_VERSION

    def _follow_format(self) -> None:
        version = format_of(self.connection)
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.folder / FILE_NAME} is in format {version}, and this version reads up to "
                f"{FORMAT_VERSION}. Upgrade fire-tui."
            )
        if version < 1:
            raise self.damaged("it names no format")
        if version != self._version:
            show_as_current(self.connection, version)
            self._version = version

    @contextmanager
    def explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise InputError(f"The run in {self.folder} cannot be read: {error}.") from None
        except UnicodeDecodeError:  # SQLite's own message quotes the damaged bytes.
            raise self.damaged("it holds bytes that are not text") from None


def connect(path: Path, seconds: float = PATIENCE_SECONDS) -> sqlite3.Connection:
    # `rw` never creates a file, and falls back to reading where the file is read-only.
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode=rw", uri=True, isolation_level=None, timeout=seconds, check_same_thread=False
    )
    connection.execute("PRAGMA wal_autocheckpoint = 0")  # fire_tui.store.log says why.
    connection.execute("PRAGMA threads = 2")  # for the sorts behind a large run's totals
    return connection


def is_busy(error: object) -> bool:
    """Whether another connection's lock was in the way."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


@contextmanager
def transaction(connection: sqlite3.Connection, lock: str = "IMMEDIATE") -> Iterator[None]:
    connection.execute(f"BEGIN {lock}")
    with connection:
        yield
