"""DB-API 2.0 (PEP 249). A connection is a session."""

from __future__ import annotations

import datetime
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, Self, Unpack

from . import errors
from .database import Database, Session
from .lib import native
from .options import OpenOptions, Path, checked
from .results import Receipt, Result, Row

apilevel = "2.0"
threadsafety = 1
paramstyle = "qmark"  # named ones work too

Parameters = Sequence[Any] | Mapping[str, Any]

_MAY_ONLY_READ = {"SELECT", "VALUES", "WITH", "EXPLAIN", "PRAGMA"}
_SAVEPOINTS = {"SAVEPOINT", "RELEASE", "ROLLBACK TO"}
_ENDS = {"COMMIT", "END", "ROLLBACK"}
# The pragmas that belong to the connection, and so to no transaction.
_SETTINGS = {
    *("ANALYSIS_LIMIT", "AUTOMATIC_INDEX", "CACHE_SIZE", "CASE_SENSITIVE_LIKE", "CELL_SIZE_CHECK"),
    *("FOREIGN_KEYS", "IGNORE_CHECK_CONSTRAINTS", "JOURNAL_MODE", "LEGACY_ALTER_TABLE"),
    *("RECURSIVE_TRIGGERS", "REVERSE_UNORDERED_SELECTS", "TRUSTED_SCHEMA"),
}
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
    except TypeError as cause:
        raise ProgrammingError(str(cause)) from cause
    except (OverflowError, UnicodeError) as cause:
        raise DataError(str(cause)) from cause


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
NUMBER = _TypeObject("INT", "REAL", "FLOA", "DOUB", "NUM", "DEC", "BOOL")
DATETIME = _TypeObject("DATE", "TIME")
ROWID = _TypeObject("INTEGER")
_TYPE_OF_VALUE = {int: "INTEGER", float: "REAL", str: "TEXT", bytes: "BLOB"}


def _type_code(result: Result, column: int) -> str:
    """The declared type; or, if no type object equals that, the type of the first value."""
    if (declared := result.column_types[column]) and declared in (STRING, BINARY, NUMBER, DATETIME):
        return declared
    values = (row[column] for row in result.rows if row[column] is not None)
    return _TYPE_OF_VALUE[type(next(values, b""))]


def _adapt(value: Any) -> Any:
    """Dates and times become the text that SQLite's date functions read."""
    return str(value) if isinstance(value, datetime.date | datetime.time) else value


def _adapted(parameters: Parameters | None) -> Any:
    if isinstance(parameters, Mapping):
        return {name: _adapt(value) for name, value in parameters.items()}
    if isinstance(parameters, str | bytes | bytearray | Set):
        raise ProgrammingError("parameters are a list, a tuple or a dict")
    return None if parameters is None else [_adapt(value) for value in parameters]


def _kind(tokens: list[str]) -> str:
    """A statement's first word; or "ROLLBACK TO"; or "GET" or "SET", and the name of a setting."""
    word, *rest = (token.upper().strip("\"'`[]") for token in tokens)
    if word == "PRAGMA":
        name, sign, *_ = *rest[2 if rest[1:2] == ["."] else 0 :], ";", ";"
        if name in _SETTINGS:
            return f"{'GET' if sign == ';' else 'SET'} {name}"
    return "ROLLBACK TO" if word == "ROLLBACK" and "TO" in rest else word


def _is_gone(error: errors.Error) -> bool:
    return error.code in ("CLOSED", "SESSION_LOST") or error.http_status == _NOT_FOUND


class Connection:
    """Unless `autocommit` is set, a transaction runs from a statement to commit() or rollback()."""

    # So that setting an attribute of some other module's connections fails.
    __slots__ = (
        *("_autocommit", "_closed", "_database", "_lapsed", "_owns_database", "_session"),
        *("_commits", "_settings", "_wrote", "__weakref__"),
    )

    def __init__(self, database: Database, autocommit: bool = False) -> None:
        self._database, self._owns_database, self._closed = database, False, False
        self._settings: dict[str, str] = {}  # the pragmas that a new session must be given
        self._wrote = False  # or it was begun by SQL: either way, no other can take its place
        self._commits = 0
        self._lapsed = False  # the server ended a transaction that had only read
        with _translated():
            self._session = database.session()
        self._autocommit = False
        self.autocommit = autocommit

    @property
    def autocommit(self) -> bool:
        return self._autocommit

    @autocommit.setter
    def autocommit(self, on: bool) -> None:
        if on not in (False, True):
            raise ProgrammingError(f"autocommit is True or False, not {on!r}")
        if on and not self._autocommit:
            if self._wrote:
                raise ProgrammingError("call commit() or rollback() before you set autocommit")
            self.rollback()
        self._autocommit = bool(on)

    @property
    def in_transaction(self) -> bool:
        return self._lapsed or self._session.transaction_state != "none"

    def _check_open(self) -> None:
        if self._closed:
            raise InterfaceError("the connection is closed")

    def _attempt(self, send: Callable[[Session], Result], writes: bool, begins: bool) -> Result:
        if writes and self._lapsed:
            error = OperationalError(
                "the server ended this transaction after it had read, as when it is left idle, so "
                "it cannot write; roll back and run it again (TRANSACTION_CONFLICT)"
            )
            error.code = "TRANSACTION_CONFLICT"
            raise error
        if begins and not self._autocommit:
            if self._session.transaction_state == "unknown":  # a reply was lost; any other will say
                self._session.sql("SELECT 1", read_only=True)
            if self._session.transaction_state == "none":
                self._session._step(native.BEGIN if writes else native.BEGIN_DEFERRED)
        was_open = self.in_transaction
        self._wrote |= writes and was_open
        try:
            result = send(self._session)
        except BaseException:  # it may have taken the session with it
            if was_open and not (self.in_transaction or self._wrote or self._autocommit):
                self._lapsed = True
            raise
        finally:
            self._wrote |= writes and self.in_transaction
        self._wrote &= self.in_transaction
        self._commits += result.receipt.committed_statements or 0
        return result

    def _request(self, send: Callable[[Session], Result], writes: bool, begins: bool) -> Result:
        """The server ends idle transactions and sessions. If no write is lost, this goes on."""
        wrote, was_open = self._wrote, self.in_transaction
        try:
            return self._attempt(send, writes, begins)
        except errors.Error as error:
            gone = _is_gone(error)
            ended = gone or (was_open and error.code == "TRANSACTION_ABORTED")
            if wrote or not ended or (writes and error.committed is not False):
                raise
        self.rollback()
        self._lapsed = was_open and not self._autocommit
        if gone:
            self._session.close()
            session = self._database.session()
            for pragma in self._settings.values():
                session.sql(pragma)
            self._session = session
        return self._attempt(send, writes, begins)

    def _execute(self, sql: str, params: Any) -> Result | None:
        kinds = [_kind(tokens) for _, tokens in native.split(sql)]
        first, alone = kinds[0] if kinds else "", len(kinds) == 1
        if not alone and any(kind.startswith("SET ") for kind in kinds):
            raise ProgrammingError("run a PRAGMA that sets something alone, or use executescript()")
        if not alone and first == "VACUUM" and not self._autocommit:
            raise ProgrammingError("run VACUUM alone, or use executescript()")
        if not self._autocommit and not _ENDS.isdisjoint(kinds[:-1]):
            raise ProgrammingError("no SQL may follow a COMMIT or ROLLBACK; use executescript()")
        if first == "SET FOREIGN_KEYS" and self.in_transaction:
            raise ProgrammingError(
                "PRAGMA foreign_keys has no effect in a transaction; commit or roll back first"
            )
        if alone and first in _ENDS and not self._autocommit:
            (self.rollback if first == "ROLLBACK" else self.commit)()
            return None
        send = partial(Session.sql, sql=sql, params=params)
        if alone and first.startswith(("GET ", "SET ")):
            result = self._request(send, writes=False, begins=False)
            if first.startswith("SET "):
                self._settings[first] = sql
            return result
        reads = _MAY_ONLY_READ.issuperset(kinds) or (alone and first in _SAVEPOINTS)
        wrote, was_open = self._wrote, self.in_transaction
        try:
            if reads and not wrote and not self._autocommit:
                try:  # only the server can tell for sure
                    return self._request(partial(send, read_only=True), writes=False, begins=True)
                except errors.SqlError as error:
                    if error.code != "NOT_AUTHORIZED":
                        raise
                if not was_open:  # to wait for the write turn before it reads anything
                    self.rollback()
            return self._request(send, writes=True, begins=first not in ("BEGIN", "VACUUM"))
        except errors.SqlError as error:
            if alone and error.code in ("SQL_ERROR", "NOT_AUTHORIZED"):  # it has changed nothing
                self._wrote = wrote
                if not was_open:
                    self.rollback()
            raise

    @contextmanager
    def _in_parts(self) -> Iterator[None]:
        """For a call of several requests, whose error must tell of the commits of them all."""
        before = self._commits
        try:
            yield
        except Error as error:
            receipt, commits = error.receipt, self._commits - before
            if commits and receipt:
                total = receipt.committed_statements
                total = None if total is None else total + commits
                error.receipt = receipt._replace(committed=True, committed_statements=total)
            if commits or (receipt and receipt.committed):
                error.args = (f"{error}; this call has already COMMITTED writes, which stand",)
            raise

    def _execute_batch(self, batch: Sequence[tuple[str, Any]]) -> int:
        try:
            result = self._request(lambda session: session.batch(batch), writes=True, begins=True)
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

    def executescript(self, script: str) -> Cursor:
        return self.cursor().executescript(script)

    def commit(self) -> None:
        """If it fails, the transaction is over all the same."""
        if not self._wrote:
            return self.rollback()
        self._check_open()
        try:
            with _translated():
                self._commits += self._session._step(native.COMMIT).committed_statements or 0
        finally:
            self._wrote = self.in_transaction

    def rollback(self) -> None:
        self._check_open()
        if self._session.transaction_state != "none":
            try:
                self._session._step(native.ROLLBACK)
            except errors.Error:  # ending the session rolls back too
                self._session.close()
        self._wrote = self._lapsed = False

    def close(self) -> None:
        """Rolls back what was not committed."""
        self._closed, self._lapsed = True, False
        (self._database if self._owns_database else self._session).close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        """Commits, or rolls back after an exception. As with sqlite3, it stays open."""
        if failure is None:
            self.commit()
        elif not self._closed:
            self.rollback()


class Cursor:
    def __init__(self, connection: Connection) -> None:
        self.connection, self.arraysize, self._closed = connection, 1, False
        self._reset()

    def _reset(self) -> None:
        self._check_open()
        self.description: list[tuple[str, str, None, None, None, None, None]] | None = None
        self.rowcount = -1
        self.lastrowid: int | None = None
        self._rows: Iterator[Row] = iter(())

    def _check_open(self) -> None:
        self.connection._check_open()
        if self._closed:
            raise InterfaceError("the cursor is closed")

    def execute(self, operation: str, parameters: Parameters | None = None) -> Self:
        self._reset()
        with _translated():
            result = self.connection._execute(operation, _adapted(parameters))
        if result is not None:
            columns = ((name, _type_code(result, i)) for i, name in enumerate(result.columns))
            self.description = [
                (*column, None, None, None, None, None) for column in columns
            ] or None
            self.rowcount = len(result.rows) if result.columns else result.rows_changed
            self.lastrowid, self._rows = result.last_insert_rowid, iter(result.rows)
        return self

    def executemany(self, operation: str, rows: Iterable[Parameters]) -> Self:
        self._reset()
        statements, changed = ((operation, _adapted(row)) for row in rows), 0
        with self.connection._in_parts(), _translated():
            for _, tokens in native.split(operation):
                if tokens[0].upper() in ("PRAGMA", "BEGIN", *_ENDS):
                    raise ProgrammingError(f"executemany() cannot run {tokens[0]}; use execute()")
            while batch := list(islice(statements, _BATCH_ROWS)):
                changed += self.connection._execute_batch(batch)
        self.rowcount = changed
        return self

    def executescript(self, script: str) -> Self:
        """As execute() of each statement in turn, so it commits nothing of its own accord."""
        self._reset()
        with _translated():
            statements = native.split(script)
        with self.connection._in_parts():
            for sql, _ in statements:
                self.execute(sql)
        return self

    def _unfetched(self) -> Iterator[Row]:
        self._check_open()
        if self.description is None:
            raise ProgrammingError("there is nothing to fetch: no statement has given a result")
        return self._rows

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        return next(self._unfetched())

    def fetchone(self) -> Row | None:
        return next(self, None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return list(islice(self._unfetched(), self.arraysize if size is None else size))

    def fetchall(self) -> list[Row]:
        return list(self._unfetched())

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
