"""The queries that a database, a session and a migration's callback all offer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, Unpack

from .lib import native
from .options import Control, PageOptions, SqlOptions, checked
from .query import Convert, Query, Stream, run
from .results import (
    Body,
    JsonPage,
    Page,
    Receipt,
    Result,
    as_body,
    as_dicts,
    as_json_page,
    as_page,
    as_receipt,
    as_result,
)

T = TypeVar("T")
Value = int | float | str | bytes | bytearray | memoryview | None
Params = Sequence[Value] | Mapping[str, Value] | None
Statement = str | tuple[str, Params]
Request = tuple[int, int, str | None, Params, Mapping[str, object]]  # as _new() takes it
PAGE_ROWS = 1000


class Statements:
    """A `start_` form returns at once. Cancelling an `_async` form cancels its query."""

    def __init__(self, handle: native.Handle) -> None:
        self._handle = handle

    def _new(
        self,
        blocking: bool,
        action: int,
        form: int,
        sql: str | None,
        params: Params,
        options: Mapping[str, object],
    ) -> native.Query:
        return native.query(self._handle, blocking, action, form, sql, params, **options)

    def _run(self, convert: Convert[T], *request: Any) -> T:
        return run(self._new(True, *request), convert)

    def _start(self, convert: Convert[T], *request: Any) -> Query[T]:
        query = self._new(False, *request)
        native.query_start(query)
        return Query(query, convert)

    def sql(self, sql: str, params: Params = None, **options: Unpack[SqlOptions]) -> Result:
        """Runs statements, which commit one by one, and returns the last one's rows."""
        return self._run(as_result, *_plain(native.ROWS, sql, params, options))

    def start_sql(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Query[Result]:
        return self._start(as_result, *_plain(native.ROWS, sql, params, options))

    async def sql_async(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Result:
        return await self.start_sql(sql, params, **options)

    def sql_rows(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> list[dict[str, Any]]:
        """The rows as dicts."""
        return self._run(as_dicts, *_plain(native.ROWS, sql, params, options))

    def start_sql_rows(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Query[list[dict[str, Any]]]:
        return self._start(as_dicts, *_plain(native.ROWS, sql, params, options))

    async def sql_rows_async(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> list[dict[str, Any]]:
        return await self.start_sql_rows(sql, params, **options)

    def sql_arrow(self, sql: str, params: Params = None, **options: Unpack[SqlOptions]) -> Body:
        """The rows as an Arrow IPC file."""
        return self._run(as_body, *_plain(native.ARROW, sql, params, options))

    def start_sql_arrow(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Query[Body]:
        return self._start(as_body, *_plain(native.ARROW, sql, params, options))

    async def sql_arrow_async(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Body:
        return await self.start_sql_arrow(sql, params, **options)

    def batch(self, statements: Iterable[Statement], **options: Unpack[SqlOptions]) -> Result:
        """One request of statements, each with its own parameters and its own table."""
        return self._run(as_result, *_batch(statements, options))

    def start_batch(
        self, statements: Iterable[Statement], **options: Unpack[SqlOptions]
    ) -> Query[Result]:
        return self._start(as_result, *_batch(statements, options))

    async def batch_async(
        self, statements: Iterable[Statement], **options: Unpack[SqlOptions]
    ) -> Result:
        return await self.start_batch(statements, **options)

    def sql_json(self, sql: str, params: Params = None, **options: Unpack[SqlOptions]) -> Body:
        """The rows as the server's JSON."""
        return self._run(as_body, *_plain(native.JSON, sql, params, options))

    def start_sql_json(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Query[Body]:
        return self._start(as_body, *_plain(native.JSON, sql, params, options))

    async def sql_json_async(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Body:
        return await self.start_sql_json(sql, params, **options)

    def stream_arrow(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Stream:
        return Stream(self._new(False, *_plain(native.ARROW_STREAM, sql, params, options)))

    def run_script(
        self,
        script: str,
        params: Params = None,
        immutable: bool = False,
        *,
        timeout: float | None = None,
        **options: Unpack[SqlOptions],
    ) -> Result:
        """Runs statements that commit together or not at all. The timeout is in seconds."""
        return self._run(as_result, *_script(script, params, immutable, timeout, options))

    async def run_script_async(
        self,
        script: str,
        params: Params = None,
        immutable: bool = False,
        *,
        timeout: float | None = None,
        **options: Unpack[SqlOptions],
    ) -> Result:
        return await self._start(as_result, *_script(script, params, immutable, timeout, options))

    def execute_idempotent_sql(
        self, sql: str, params: Params = None, *, idempotency_key: str, **options: Unpack[Control]
    ) -> Result:
        """Runs a write at most once under this key. A repeat returns the first receipt."""
        return self._run(as_result, *_keyed(sql, params, idempotency_key, options))

    async def execute_idempotent_sql_async(
        self, sql: str, params: Params = None, *, idempotency_key: str, **options: Unpack[Control]
    ) -> Result:
        return await self._start(as_result, *_keyed(sql, params, idempotency_key, options))

    def sql_page(self, sql: str, params: Params = None, **options: Unpack[PageOptions]) -> Page:
        """The first page of a read whose result the server keeps."""
        return self._run(as_page, *_first_page(sql, params, options))

    async def sql_page_async(
        self, sql: str, params: Params = None, **options: Unpack[PageOptions]
    ) -> Page:
        return await self._start(as_page, *_first_page(sql, params, options))

    def continue_sql_page(self, cursor: str, **options: Unpack[Control]) -> Page:
        return self._run(as_page, *_next_page(cursor, options))

    async def continue_sql_page_async(self, cursor: str, **options: Unpack[Control]) -> Page:
        return await self._start(as_page, *_next_page(cursor, options))

    def sql_pages(
        self, sql: str, params: Params = None, **options: Unpack[PageOptions]
    ) -> Iterator[Page]:
        """Every page. The timeouts apply to each."""
        yield (page := self.sql_page(sql, params, **options))
        while page.next_cursor is not None:
            page = self.continue_sql_page(
                page.next_cursor,
                timeout_ms=options.get("timeout_ms"),
                transport_timeout=options.get("transport_timeout"),
            )
            yield page

    def sql_json_page(
        self, sql: str, params: Params = None, **options: Unpack[PageOptions]
    ) -> JsonPage:
        """As sql_page(), in the server's JSON. It needs a projection."""
        return self._run(as_json_page, *_first_page(sql, params, options, native.JSON))

    async def sql_json_page_async(
        self, sql: str, params: Params = None, **options: Unpack[PageOptions]
    ) -> JsonPage:
        return await self._start(as_json_page, *_first_page(sql, params, options, native.JSON))

    def continue_sql_json_page(self, cursor: str, **options: Unpack[Control]) -> JsonPage:
        return self._run(as_json_page, *_next_page(cursor, options, native.JSON))

    async def continue_sql_json_page_async(
        self, cursor: str, **options: Unpack[Control]
    ) -> JsonPage:
        return await self._start(as_json_page, *_next_page(cursor, options, native.JSON))

    def create_view(self, name: str, select: str, **options: Unpack[SqlOptions]) -> Receipt:
        return self._run(as_receipt, *_named(native.CREATE_VIEW, name, select, options))

    async def create_view_async(
        self, name: str, select: str, **options: Unpack[SqlOptions]
    ) -> Receipt:
        return await self._start(as_receipt, *_named(native.CREATE_VIEW, name, select, options))

    def replace_view(self, name: str, select: str, **options: Unpack[SqlOptions]) -> Receipt:
        """If this fails, the old view stays."""
        return self._run(as_receipt, *_named(native.REPLACE_VIEW, name, select, options))

    async def replace_view_async(
        self, name: str, select: str, **options: Unpack[SqlOptions]
    ) -> Receipt:
        return await self._start(as_receipt, *_named(native.REPLACE_VIEW, name, select, options))

    def drop_view(self, name: str, **options: Unpack[SqlOptions]) -> Receipt:
        return self._run(as_receipt, *_named(native.DROP_VIEW, name, None, options))

    async def drop_view_async(self, name: str, **options: Unpack[SqlOptions]) -> Receipt:
        return await self._start(as_receipt, *_named(native.DROP_VIEW, name, None, options))

    def create_virtual_table(
        self, name: str, module: str, arguments: Sequence[str] = (), **options: Unpack[SqlOptions]
    ) -> Receipt:
        """The arguments are SQL text, passed as they are."""
        return self._run(as_receipt, *_virtual_table(name, module, arguments, options))

    async def create_virtual_table_async(
        self, name: str, module: str, arguments: Sequence[str] = (), **options: Unpack[SqlOptions]
    ) -> Receipt:
        return await self._start(as_receipt, *_virtual_table(name, module, arguments, options))

    def drop_virtual_table(self, name: str, **options: Unpack[SqlOptions]) -> Receipt:
        return self._run(as_receipt, *_named(native.DROP_VIRTUAL_TABLE, name, None, options))

    async def drop_virtual_table_async(self, name: str, **options: Unpack[SqlOptions]) -> Receipt:
        return await self._start(
            as_receipt, *_named(native.DROP_VIRTUAL_TABLE, name, None, options)
        )


def _plain(form: int, sql: str, params: Params, options: Mapping[str, object]) -> Request:
    return native.RUN, form, sql, params, checked(options, SqlOptions)


def _named(action: int, name: str, sql: str | None, options: SqlOptions, **own: object) -> Request:
    return action, native.ROWS, sql, None, {**checked(options, SqlOptions), "name": name, **own}


def _virtual_table(name: str, module: str, words: Sequence[str], options: SqlOptions) -> Request:
    return _named(native.CREATE_VIRTUAL_TABLE, name, None, options, module=module, arguments=words)


def _batch(statements: Iterable[Statement], options: SqlOptions) -> Request:
    given: dict[str, object] = {**checked(options, SqlOptions), "batch": statements}
    return native.RUN, native.ROWS, None, None, given


def _script(
    script: str, params: Params, immutable: bool, timeout: float | None, options: SqlOptions
) -> Request:
    checked(options, SqlOptions, "immutable", "timeout")
    if timeout is not None:
        if options.get("timeout_ms") is not None:
            raise TypeError("give timeout or timeout_ms, but not both")
        options["timeout_ms"] = timeout * 1000
    if immutable:
        options["read_only"] = True
    return native.RUN_SCRIPT, native.ROWS, script, params, options


def _keyed(sql: str, params: Params, key: str, options: Control) -> Request:
    if key is None:
        raise TypeError("the idempotency key is None")
    return _plain(native.ROWS, sql, params, {**options, "idempotency_key": key})


def _first_page(sql: str, params: Params, options: PageOptions, form: int = native.ROWS) -> Request:
    return native.RUN, form, sql, params, {"page_rows": PAGE_ROWS, **checked(options, PageOptions)}


def _next_page(cursor: str, options: Control, form: int = native.ROWS) -> Request:
    return native.NEXT_PAGE, form, None, None, {**checked(options, Control), "cursor": cursor}
