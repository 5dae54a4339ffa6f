"""DB-API 2.0 (PEP 249). A connection is a session."""

from __future__ import annotations

import datetime
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, Self, Unpack

from . import errors
from .database import Database, Session
from .options import OpenOptions, Path, checked
from .results import Receipt, Result, Row

apilevel = "2.0"
threadsafety = 1
paramstyle = "qmark"  # named ones work too

Parameters = Sequence[Any] | Mapping[str, Any]

_FIRST_WORD = re.compile(r"(?:[\s;]|--[^\n]*|/\*.*?\*/)*+(\w*)", re.DOTALL)
_WRITES = {"INSERT", "UPDATE", "DELETE", "REPLACE", "CREATE", "DROP", "ALTER"}
_BATCH_ROWS = 1000
_NOT_FOUND, _TOO_LARGE = 404, 413


class Warning(Exception):
    pass


class Error(Exception):
    """If the server was asked, its own error is the __cause__."""

    code: str | None = None
    receipt: Receipt | None = None


class InterfaceError(Error):
    pass


class DatabaseError(Error):
    pass


class DataError(DatabaseError):
    pass


class OperationalError(DatabaseError):
    pass


class IntegrityError(DatabaseError):
    pass


class InternalError(DatabaseError):
    pass


class ProgrammingError(DatabaseError):
    pass


class NotSupportedError(DatabaseError):
    pass


_BY_CODE_OR_KIND: dict[str, type[Error]] = {
    "CONSTRAINT_FAILED": IntegrityError,
    "SQL_ERROR": ProgrammingError,
    "CLOSED": InterfaceError,
    "usage": ProgrammingError,
    "result_limit": DataError,
    "transaction_aborted": InternalError,
    "unsupported": NotSupportedError,
}


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except errors.Error as cause:
        kind = _BY_CODE_OR_KIND.get(cause.code) or _BY_CODE_OR_KIND.get(cause.kind)
        error = (kind or OperationalError)(str(cause))
        error.code, error.receipt = cause.code, cause.receipt
        raise error from cause


Date, Time, Timestamp, Binary = datetime.date, datetime.time, datetime.datetime, bytes


def DateFromTicks(ticks: float) -> datetime.date:
    return Date(*time.localtime(ticks)[:3])


def TimeFromTicks(ticks: float) -> datetime.time:
    return Time(*time.localtime(ticks)[3:6])


def TimestampFromTicks(ticks: float) -> datetime.datetime:
    return Timestamp(*time.localtime(ticks)[:6])


class _TypeObject:
    """Equal to each declared type that holds one of these words."""

    def __init__(self, *words: str) -> None:
        self._words = words

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return any(word in other.upper() for word in self._words)
        return other is self

    __hash__ = object.__hash__


STRING = _TypeObject("CHAR", "CLOB", "TEXT")
BINARY = _TypeObject("BLOB")
NUMBER = _TypeObject("INT", "REAL", "FLOA", "DOUB", "NUMERIC", "DECIMAL")
DATETIME = _TypeObject("DATE", "TIME")
ROWID = _TypeObject("INTEGER")


def _adapt(value: Any) -> Any:
    """Dates and times become the text that SQLite's date functions read."""
    return str(value) if isinstance(value, datetime.date | datetime.time) else value


def _adapted(parameters: Parameters | None) -> Any:
    if isinstance(parameters, Mapping):
        return {name: _adapt(value) for name, value in parameters.items()}
    if isinstance(parameters, str | bytes):
        raise ProgrammingError("parameters are a list, a tuple or a dict")
    return None if parameters is None else [_adapt(value) for value in parameters]


class Connection:
    """A transaction begins with the first write, unless `autocommit` is set."""

    def __init__(self, database: Database, autocommit: bool = False) -> None:
        self.autocommit = autocommit
        self._database, self._owns_database, self._closed = database, False, False
        with _translated():
            self._session = database.session()

    @property
    def in_transaction(self) -> bool:
        return self._session.transaction_state != "none"

    def _check_open(self) -> None:
        if self._closed:
            raise InterfaceError("the connection is closed")

    def _request(self, send: Callable[[Session], Result]) -> Result:
        """The server ends an idle session. Between transactions, a new one takes its place."""
        in_transaction = self.in_transaction
        try:
            return send(self._session)
        except (TypeError, OverflowError) as error:
            kind = ProgrammingError if isinstance(error, TypeError) else DataError
            raise kind(str(error)) from error
        except errors.RefusedError as error:
            if in_transaction or error.http_status != _NOT_FOUND:
                raise
        self._session = self._database.session()
        return send(self._session)

    def _send(self, sql: str, params: Any = None, read_only: bool = False) -> Result:
        return self._request(lambda session: session.sql(sql, params, read_only=read_only))

    def _begin(self) -> None:
        if not self.autocommit and not self.in_transaction:
            self._send("BEGIN")

    def _execute(self, sql: str, params: Any) -> Result:
        match = _FIRST_WORD.match(sql)
        word = match[1].upper() if match else ""
        if word == "WITH" and not self.autocommit and not self.in_transaction:
            try:  # only the server can tell whether it writes
                return self._send(sql, params, read_only=True)
            except errors.SqlError as error:
                if error.code != "NOT_AUTHORIZED":
                    raise
            self._begin()
        elif word in _WRITES:
            self._begin()
        return self._send(sql, params)

    def _execute_batch(self, batch: Sequence[tuple[str, Any]]) -> int:
        try:
            result = self._request(lambda session: session.batch(batch))
            return sum(table.rows_changed for table in result.tables)
        except errors.RefusedError as error:
            if error.http_status != _TOO_LARGE or len(batch) == 1:
                raise
        half = len(batch) // 2
        return self._execute_batch(batch[:half]) + self._execute_batch(batch[half:])

    def cursor(self) -> Cursor:
        self._check_open()
        return Cursor(self)

    def execute(self, operation: str, parameters: Parameters | None = None) -> Cursor:
        return self.cursor().execute(operation, parameters)

    def executemany(self, operation: str, rows: Iterable[Parameters]) -> Cursor:
        return self.cursor().executemany(operation, rows)

    def commit(self) -> None:
        self._check_open()
        if self.in_transaction:
            with _translated():
                self._session.sql("COMMIT")

    def rollback(self) -> None:
        self._check_open()
        if self.in_transaction:
            with _translated():
                try:
                    self._session.sql("ROLLBACK")
                except errors.Error:  # ending the session rolls back too
                    self._session.close()
                    self._session = self._database.session()

    def close(self) -> None:
        """Rolls back what was not committed."""
        self._closed = True
        (self._database if self._owns_database else self._session).close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        """Commits, or rolls back after an exception. As with sqlite3, it stays open."""
        try:
            if failure is None:
                self.commit()
        finally:
            with suppress(Error):
                self.rollback()


class Cursor:
    def __init__(self, connection: Connection) -> None:
        self.connection, self.arraysize, self._closed = connection, 1, False
        self._reset()

    def _reset(self) -> None:
        self.description: list[tuple[str, str | None, None, None, None, None, None]] | None = None
        self.rowcount = -1
        self.lastrowid: int | None = None
        self._rows: Iterator[Row] = iter(())

    def _check_open(self) -> None:
        self.connection._check_open()
        if self._closed:
            raise InterfaceError("the cursor is closed")

    def execute(self, operation: str, parameters: Parameters | None = None) -> Self:
        self._check_open()
        self._reset()
        with _translated():
            result = self.connection._execute(operation, _adapted(parameters))
        columns = zip(result.columns, result.column_types, strict=True)
        self.description = [(n, t, None, None, None, None, None) for n, t in columns] or None
        self.rowcount = len(result.rows) if result.columns else result.rows_changed
        self.lastrowid, self._rows = result.last_insert_rowid, iter(result.rows)
        return self

    def executemany(self, operation: str, rows: Iterable[Parameters]) -> Self:
        self._check_open()
        self._reset()
        statements, changed = ((operation, _adapted(row)) for row in rows), 0
        with _translated():
            while batch := list(islice(statements, _BATCH_ROWS)):
                self.connection._begin()
                changed += self.connection._execute_batch(batch)
        self.rowcount = changed
        return self

    def __iter__(self) -> Iterator[Row]:
        self._check_open()
        return self._rows

    def fetchone(self) -> Row | None:
        return next(iter(self), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return list(islice(self, self.arraysize if size is None else size))

    def fetchall(self) -> list[Row]:
        return list(self)

    def setinputsizes(self, sizes: object) -> None:
        """Does nothing, as the standard allows."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Does nothing, as the standard allows."""

    def close(self) -> None:
        self._closed, self._rows = True, iter(())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(
    target: Path, *, autocommit: bool = False, **options: Unpack[OpenOptions]
) -> Connection:
    """Takes what Database takes. For a Database that is open already, use Connection(database)."""
    checked(options, OpenOptions, "autocommit")
    with _translated():
        connection = Connection(Database(target, **options), autocommit)
    connection._owns_database = True
    return connection
