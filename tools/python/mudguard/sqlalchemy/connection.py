"""The DB-API's connection, with the two further kinds of transaction that the dialect needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import dbapi, errors
from ..database import Database, Session
from ..lib import native
from ..results import Result

_ORPHANS = 'SELECT count(*), "table", parent FROM pragma_foreign_key_check GROUP BY 2, 3'


class Connection(dbapi.Connection):
    """Unless `serializable` is set, a transaction begins only with its first write."""

    __slots__ = ("serializable", "_migrating", "_unenforced")

    def __init__(self, database: Database) -> None:
        self.serializable = False
        self._migrating = False
        self._unenforced = False  # foreign keys are off until this transaction ends
        super().__init__(database)
        self._owns_database = True

    def take_write_turn(self) -> None:
        """Nobody else writes from here to the end of the transaction."""
        if not self.autocommit and not self.in_transaction:
            self.execute("BEGIN")

    @contextmanager
    def migration(self) -> Iterator[None]:
        """Each transaction that begins in the block holds the write turn, and can rebuild a parent
        table: its foreign keys are not enforced, but checked when it commits."""
        if self.in_transaction and not self._wrote:
            self.rollback()
        outer, self._migrating = self._migrating, True
        try:
            yield
        finally:
            self._migrating = outer

    def _attempt(self, send: Callable[[Session], Result], writes: bool, begins: bool) -> Result:
        if begins and self._migrating and not self.autocommit and not self.in_transaction:
            # A new session is not given this pragma, so it cannot outlast a lost transaction.
            if self._session.sql("PRAGMA foreign_keys")[0][0]:
                self._unenforced = True
                self._session.sql("PRAGMA foreign_keys = OFF")
            self._session._step(native.BEGIN)
            self._wrote = True
        return super()._attempt(send, writes, begins and (writes or self.serializable))

    def _execute(self, sql: str, params: Any) -> Result | None:
        if self._migrating and not self.autocommit:
            # Migrations written for SQLite do by hand what the next statement does anyway.
            kinds = [dbapi._kind(tokens) for _, tokens in native.split(sql)]
            if kinds in (["SET FOREIGN_KEYS"], ["BEGIN"]):
                return None
        return super()._execute(sql, params)

    def _check_orphans(self) -> None:
        """This holds the write turn, so a query outside the session sees what it began with."""
        after = self._session.sql(_ORPHANS, read_only=True).rows
        before = self._database.sql(_ORPHANS, read_only=True).rows if after else []
        if _total(after) > _total(before):
            new = (
                f"{n} in {child!r} of {to!r}"
                for n, child, to in after
                if (n, child, to) not in before
            )
            error = dbapi.IntegrityError(
                f"the migration leaves rows without their parent: {', '.join(new)}; ON DELETE and "
                "ON UPDATE actions do not run in a migration (CONSTRAINT_FAILED)"
            )
            error.code = "CONSTRAINT_FAILED"
            raise error

    def commit(self) -> None:
        if not self._unenforced:
            return super().commit()
        try:
            with dbapi._translated():
                self._check_orphans()
            super().commit()
        finally:
            self.rollback()

    def rollback(self) -> None:
        super().rollback()
        if self._unenforced:
            try:
                self._session.sql("PRAGMA foreign_keys = ON")
            except errors.Error:  # the next statement opens a new session
                self._session.close()
            self._unenforced = False


def _total(orphans: list[Any]) -> int:
    return sum(count for count, _, _ in orphans)
