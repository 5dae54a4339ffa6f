"""Lets Alembic rebuild a table that has children.

Batch mode copies a table and drops the old one, which needs foreign keys off, and they can be
switched only between transactions. Alembic's hooks for a dialect do not tell when a run ends, so
two of its methods are wrapped. On any other driver's connection they do what they did before.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from alembic.operations.batch import BatchOperationsImpl
from alembic.runtime.migration import MigrationContext

from .connection import Connection


def _connection(context: MigrationContext) -> Connection | None:
    if context.as_sql or context.connection is None:
        return None
    connection = context.connection.connection.dbapi_connection
    return connection if isinstance(connection, Connection) else None


@contextmanager
def _in_transaction(connection: Connection) -> Iterator[None]:
    if not connection.autocommit or connection.in_transaction:
        yield
        return
    connection.autocommit = False
    try:
        with connection:
            yield
    finally:
        connection.autocommit = True


def install() -> None:
    run_migrations, flush = MigrationContext.run_migrations, BatchOperationsImpl.flush

    @wraps(run_migrations)
    def run(self: MigrationContext, **arguments: Any) -> None:
        connection = _connection(self)
        if connection is None or self.opts.get("dont_mutate"):
            return run_migrations(self, **arguments)
        with connection.migration():
            run_migrations(self, **arguments)

    @wraps(flush)
    def rebuild(self: BatchOperationsImpl) -> None:
        connection = _connection(self.operations.migration_context)
        if connection is None:
            return flush(self)
        with _in_transaction(connection), connection.migration():
            flush(self)

    MigrationContext.run_migrations = run  # type: ignore[method-assign]
    BatchOperationsImpl.flush = rebuild  # type: ignore[method-assign]
