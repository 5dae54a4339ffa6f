"""Handles: a database, its tenants, and its sessions."""

from __future__ import annotations

import itertools
import json as jsonlib
import os
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import IO, Self, Unpack

from .errors import Error
from .forms import Params, Request, awaited, blocking, started
from .lib import native
from .migration_run import Run
from .migrations import MigrateOptions, Progress, Report, Source
from .options import CallOptions, Control, OpenOptions, Path, checked
from .results import (
    Body,
    Capabilities,
    Receipt,
    Reply,
    Result,
    Status,
    as_body,
    as_receipt,
    as_result,
    as_status,
)
from .statements import Statements

_blocks = itertools.count()


def _drop_buffer(file: IO[bytes]) -> None:
    """Puts the descriptor where the file seems to be. A seek within the buffer would not."""
    file.flush()
    if file.seekable():
        position = file.tell()
        file.seek(0, os.SEEK_END)
        file.seek(position)


class _Handle(Statements):
    def close(self) -> None:
        """Cancels its running queries and waits for their outcomes. Safe from any thread."""
        if not native.close(self._handle):  # in a signal handler, beneath a call that must end
            threading.Thread(target=native.close, args=[self._handle]).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def set_default_query_timeout(self, seconds: float | None) -> None:
        """The timeout of queries that give none, and the most that any can have."""
        native.set_default_timeout(self._handle, seconds)

    def default_query_timeout(self) -> float | None:
        return native.describe(self._handle)["default_timeout_ms"] / 1000 or None

    def status(self, query_id: str) -> Status:
        return as_status(native.status(self._handle, query_id))

    def cancel(self, query_id: str) -> str | None:
        """Cancels any query, and returns the server's answer, such as "accepted"."""
        return as_status(native.cancel(self._handle, query_id)).receipt.cancel_outcome


class Database(_Handle):
    """A data directory or a URL. Any number of threads may share it."""

    def __init__(self, target: Path, **options: Unpack[OpenOptions]) -> None:
        checked(options, OpenOptions)
        given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
        super().__init__(native.open(os.fspath(target), **given))

    @property
    def created(self) -> bool:
        """Whether opening it made the data directory."""
        return native.describe(self._handle)["created"]

    def tenant(self, name: str) -> Self:
        """A handle that shares this one's connections, and is closed with it."""
        derived = object.__new__(type(self))
        derived._handle = native.tenant(self._handle, name)
        return derived

    def capabilities(self) -> Capabilities:
        return Capabilities(*native.capabilities(self._handle))

    def session(self) -> Session:
        return Session(native.session(self._handle))

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """A transaction on a session of its own; see Session.transaction()."""
        with self.session() as session, session.transaction():
            yield session

    @asynccontextmanager
    async def transaction_async(self) -> AsyncIterator[Session]:
        import asyncio  # here, since it takes longer to import than all the rest

        session = await asyncio.to_thread(self.session)
        try:
            async with session.transaction_async():
                yield session
        finally:
            await asyncio.to_thread(session.close)

    def migrate(
        self, source: Source, on_tenant: Progress | None = None, **options: Unpack[MigrateOptions]
    ) -> Report:
        """Applies what is pending of a directory or a list. An error has the report too."""
        return Run(self._handle, native.MIGRATE_UP, source, on_tenant, options).follow()

    async def migrate_async(
        self, source: Source, on_tenant: Progress | None = None, **options: Unpack[MigrateOptions]
    ) -> Report:
        """Cancelling the task cancels the run, and the CancelledError has the report."""
        run = Run(self._handle, native.MIGRATE_UP, source, on_tenant, options)
        return await run.follow_async()

    def migrate_down(
        self, source: Source, on_tenant: Progress | None = None, **options: Unpack[MigrateOptions]
    ) -> Report:
        """Undoes the migrations after the version `to`, or all of them with "none"."""
        return Run(self._handle, native.MIGRATE_DOWN, source, on_tenant, options).follow()

    async def migrate_down_async(
        self, source: Source, on_tenant: Progress | None = None, **options: Unpack[MigrateOptions]
    ) -> Report:
        run = Run(self._handle, native.MIGRATE_DOWN, source, on_tenant, options)
        return await run.follow_async()

    def migration_status(
        self, source: Source, on_tenant: Progress | None = None, **options: Unpack[MigrateOptions]
    ) -> Report:
        return Run(self._handle, native.MIGRATE_STATUS, source, on_tenant, options).follow()

    async def migration_status_async(
        self, source: Source, on_tenant: Progress | None = None, **options: Unpack[MigrateOptions]
    ) -> Report:
        run = Run(self._handle, native.MIGRATE_STATUS, source, on_tenant, options)
        return await run.follow_async()

    def baseline(
        self, source: Source, on_tenant: Progress | None = None, **options: Unpack[MigrateOptions]
    ) -> Report:
        """Records migrations as applied without running them."""
        return Run(self._handle, native.MIGRATE_BASELINE, source, on_tenant, options).follow()

    async def baseline_async(
        self, source: Source, on_tenant: Progress | None = None, **options: Unpack[MigrateOptions]
    ) -> Report:
        run = Run(self._handle, native.MIGRATE_BASELINE, source, on_tenant, options)
        return await run.follow_async()

    def call(
        self, method: str, path: str, json: object = None, **options: Unpack[CallOptions]
    ) -> Reply:
        """One exchange with any other route. A file is used through its descriptor."""
        checked(options, CallOptions, "json")
        upload, download = options.get("upload"), options.get("download")
        timeout, progress = options.get("timeout"), options.get("progress")
        transfer, fd = native.NO_TRANSFER, -1
        if upload and download:
            raise TypeError("give upload or download, but not both")
        if file := upload or download:
            _drop_buffer(file)
            transfer, fd = native.UPLOAD if upload else native.DOWNLOAD, file.fileno()
        body = None if json is None else jsonlib.dumps(json)
        return Reply(
            *native.call(self._handle, method, path, body, timeout, transfer, fd, progress)
        )

    @blocking
    def post(self, path: str, json: object = None, **options: Unpack[Control]) -> Request[Body]:
        """A JSON object to a route that registers a query, with an id and a receipt."""
        body = None if json is None else jsonlib.dumps(json)
        return as_body, native.POST, native.JSON, body, None, _named(path, options)


class RemoteDatabase(Database):
    """A Database that takes only a URL, so that a mistyped one is not read as a directory."""

    def __init__(self, url: str, **options: Unpack[OpenOptions]) -> None:
        if not native.is_url(url):
            raise ValueError("the URL must start with http:// or https://")
        super().__init__(url, **options)


class Session(_Handle):
    """Its queries share transactions, temporary tables and prepared statements."""

    commit_receipt: Receipt | None = None
    """Of the last transaction() block that ended well."""

    @property
    def session_id(self) -> str:
        return native.describe(self._handle)["session_id"]

    @property
    def transaction_state(self) -> native.TransactionState:
        """As of the last reply."""
        return native.describe(self._handle)["transaction"]

    @blocking
    def _step(self, action: int, block: str | None = None) -> Request[Receipt]:
        """Begins or ends the block of that name, or else the whole transaction."""
        return as_receipt, action, native.ROWS, None, None, {"name": block}

    _step_async = awaited(_step)

    @contextmanager
    def transaction(self) -> Iterator[Self]:
        """Commits when the block ends, or rolls back if it raises. An inner one is a savepoint."""
        block = f"block_{next(_blocks)}"
        try:
            self._step(native.BEGIN, block)
            yield self
            self.commit_receipt = self._step(native.COMMIT, block)
        except BaseException:
            with suppress(Error):
                self._step(native.ROLLBACK, block)
            raise

    @asynccontextmanager
    async def transaction_async(self) -> AsyncIterator[Self]:
        block = f"block_{next(_blocks)}"
        try:
            await self._step_async(native.BEGIN, block)
            yield self
            self.commit_receipt = await self._step_async(native.COMMIT, block)
        except BaseException:
            with suppress(Error):
                await self._step_async(native.ROLLBACK, block)
            raise

    @blocking
    def prepare(
        self, name: str, sql: str, param_types: Sequence[str] = (), **options: Unpack[Control]
    ) -> Request[None]:
        given = dict(_named(name, options), arguments=param_types)
        return lambda _: None, native.PREPARE, native.ROWS, sql, None, given

    @blocking
    def execute(
        self, name: str, params: Params = None, **options: Unpack[Control]
    ) -> Request[Result]:
        """Runs a prepared statement."""
        return as_result, native.EXECUTE, native.ROWS, None, params, _named(name, options)

    start_execute, execute_async = started(execute), awaited(execute)

    @blocking
    def execute_arrow(
        self, name: str, params: Params = None, **options: Unpack[Control]
    ) -> Request[Body]:
        return as_body, native.EXECUTE, native.ARROW, None, params, _named(name, options)

    @blocking
    def execute_json(
        self, name: str, params: Params = None, **options: Unpack[Control]
    ) -> Request[Body]:
        return as_body, native.EXECUTE, native.JSON, None, params, _named(name, options)

    @blocking
    def deallocate(self, name: str, **options: Unpack[Control]) -> Request[None]:
        return lambda _: None, native.DEALLOCATE, native.ROWS, None, None, _named(name, options)


def _named(name: str, options: Control) -> dict[str, object]:
    return dict(checked(options, Control), name=name)
