"""The queries that a database, a session and a migration's callback all offer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Unpack

from .forms import Params, Request, Sender, awaited, blocking, started
from .lib import native
from .options import Control, PageOptions, SqlOptions, checked
from .query import Stream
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

Statement = str | tuple[str, Params]
PAGE_ROWS = 1000


class Statements(Sender):
    """A `start_` form returns at once. Cancelling an `_async` form cancels its query."""

    @blocking
    def sql(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Request[Result]:
        """Runs statements, which commit one by one, and returns the last one's rows."""
        return as_result, native.RUN, native.ROWS, sql, params, checked(options, SqlOptions)

    start_sql, sql_async = started(sql), awaited(sql)

    @blocking
    def sql_rows(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Request[list[dict[str, Any]]]:
        """The rows as dicts."""
        return as_dicts, native.RUN, native.ROWS, sql, params, checked(options, SqlOptions)

    start_sql_rows, sql_rows_async = started(sql_rows), awaited(sql_rows)

    @blocking
    def sql_arrow(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Request[Body]:
        """The rows as an Arrow IPC file."""
        return as_body, native.RUN, native.ARROW, sql, params, checked(options, SqlOptions)

    start_sql_arrow, sql_arrow_async = started(sql_arrow), awaited(sql_arrow)

    @blocking
    def sql_json(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Request[Body]:
        """The rows as the server's JSON."""
        return as_body, native.RUN, native.JSON, sql, params, checked(options, SqlOptions)

    start_sql_json, sql_json_async = started(sql_json), awaited(sql_json)

    @blocking
    def batch(
        self, statements: Iterable[Statement], **options: Unpack[SqlOptions]
    ) -> Request[Result]:
        """One request of statements, each with its own parameters and its own table."""
        given = dict(checked(options, SqlOptions), batch=statements)
        return as_result, native.RUN, native.ROWS, None, None, given

    start_batch, batch_async = started(batch), awaited(batch)

    def stream_arrow(
        self, sql: str, params: Params = None, **options: Unpack[SqlOptions]
    ) -> Stream:
        request = (
            as_receipt,
            native.RUN,
            native.ARROW_STREAM,
            sql,
            params,
            checked(options, SqlOptions),
        )
        return Stream(self._new(False, request))

    @blocking
    def run_script(
        self,
        script: str,
        params: Params = None,
        immutable: bool = False,
        *,
        timeout: float | None = None,
        **options: Unpack[SqlOptions],
    ) -> Request[Result]:
        """Runs statements that commit together or not at all. The timeout is in seconds."""
        checked(options, SqlOptions, "immutable", "timeout")
        if timeout is not None:
            if options.get("timeout_ms") is not None:
                raise TypeError("give timeout or timeout_ms, but not both")
            options["timeout_ms"] = timeout * 1000
        if immutable:
            options["read_only"] = True
        return as_result, native.RUN_SCRIPT, native.ROWS, script, params, options

    run_script_async = awaited(run_script)

    @blocking
    def execute_idempotent_sql(
        self, sql: str, params: Params = None, *, idempotency_key: str, **options: Unpack[Control]
    ) -> Request[Result]:
        """Runs a write at most once under this key. A repeat returns the first receipt."""
        if idempotency_key is None:
            raise TypeError("the idempotency key is None")
        given = dict(checked(options, SqlOptions), idempotency_key=idempotency_key)
        return as_result, native.RUN, native.ROWS, sql, params, given

    execute_idempotent_sql_async = awaited(execute_idempotent_sql)

    @blocking
    def sql_page(
        self, sql: str, params: Params = None, **options: Unpack[PageOptions]
    ) -> Request[Page]:
        """The first page of a read whose result the server keeps."""
        return as_page, native.RUN, native.ROWS, sql, params, _first_page(options)

    @blocking
    def continue_sql_page(self, cursor: str, **options: Unpack[Control]) -> Request[Page]:
        return as_page, native.NEXT_PAGE, native.ROWS, None, None, _next_page(cursor, options)

    sql_page_async, continue_sql_page_async = awaited(sql_page), awaited(continue_sql_page)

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

    @blocking
    def sql_json_page(
        self, sql: str, params: Params = None, **options: Unpack[PageOptions]
    ) -> Request[JsonPage]:
        """As sql_page(), in the server's JSON. It needs a projection."""
        return as_json_page, native.RUN, native.JSON, sql, params, _first_page(options)

    @blocking
    def continue_sql_json_page(self, cursor: str, **options: Unpack[Control]) -> Request[JsonPage]:
        return as_json_page, native.NEXT_PAGE, native.JSON, None, None, _next_page(cursor, options)

    sql_json_page_async = awaited(sql_json_page)
    continue_sql_json_page_async = awaited(continue_sql_json_page)

    @blocking
    def create_view(
        self, name: str, select: str, **options: Unpack[SqlOptions]
    ) -> Request[Receipt]:
        return _schema(native.CREATE_VIEW, select, options, name=name)

    @blocking
    def replace_view(
        self, name: str, select: str, **options: Unpack[SqlOptions]
    ) -> Request[Receipt]:
        """If this fails, the old view stays."""
        return _schema(native.REPLACE_VIEW, select, options, name=name)

    @blocking
    def drop_view(self, name: str, **options: Unpack[SqlOptions]) -> Request[Receipt]:
        return _schema(native.DROP_VIEW, None, options, name=name)

    @blocking
    def create_virtual_table(
        self, name: str, module: str, arguments: Sequence[str] = (), **options: Unpack[SqlOptions]
    ) -> Request[Receipt]:
        """The arguments are SQL text, passed as they are."""
        action = native.CREATE_VIRTUAL_TABLE
        return _schema(action, None, options, name=name, module=module, arguments=arguments)

    @blocking
    def drop_virtual_table(self, name: str, **options: Unpack[SqlOptions]) -> Request[Receipt]:
        return _schema(native.DROP_VIRTUAL_TABLE, None, options, name=name)

    create_view_async = awaited(create_view)
    replace_view_async = awaited(replace_view)
    drop_view_async = awaited(drop_view)
    create_virtual_table_async = awaited(create_virtual_table)
    drop_virtual_table_async = awaited(drop_virtual_table)


def _schema(action: int, sql: str | None, options: SqlOptions, **own: object) -> Request[Receipt]:
    return as_receipt, action, native.ROWS, sql, None, {**checked(options, SqlOptions), **own}


def _first_page(options: PageOptions) -> Mapping[str, object]:
    return {"page_rows": PAGE_ROWS, **checked(options, PageOptions)}


def _next_page(cursor: str, options: Control) -> Mapping[str, object]:
    return dict(checked(options, Control), cursor=cursor)
