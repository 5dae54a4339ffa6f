"""What calls return."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from .lib import native

Row = tuple[Any, ...]


class Receipt(NamedTuple):
    """What a query made durable. `committed` is None if unknown: only False proves no commit."""

    query_id: str | None
    committed: bool | None
    committed_statements: int | None
    last_commit_epoch: int | None
    first_commit_statement_index: int | None
    last_commit_statement_index: int | None
    completed_statements: int | None
    statement_index: int | None
    terminal: bool
    retryable: bool
    status: str | None
    server_state: str | None
    cancel_outcome: str | None
    cancellation_reason: str | None


class Status(NamedTuple):
    """Where a query stands, and its error's code if it has failed."""

    receipt: Receipt
    code: str | None


class Capabilities(NamedTuple):
    cancellation: bool
    idempotency: bool
    pagination: bool


def keys_of(columns: list[str]) -> list[str]:
    taken, repeats = set(columns), dict[str, int]()
    if len(taken) == len(columns):
        return columns
    keys: list[str] = []
    for name in columns:
        key = name
        while name in repeats and key in taken:
            repeats[name] += 1
            key = f"{name}:{repeats[name]}"
        repeats.setdefault(name, 0)
        taken.add(key)
        keys.append(key)
    return keys


@dataclass
class Table:
    """One statement's rows, as tuples. Iterating or indexing the table gives them too."""

    columns: list[str]
    column_types: list[str | None]
    rows: list[Row]
    rows_changed: int
    last_insert_rowid: int | None

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Row:
        return self.rows[index]

    def dicts(self) -> list[dict[str, Any]]:
        """The rows by column name. A repeated name gets a suffix: "id", "id:1"."""
        keys = keys_of(self.columns)
        return [dict(zip(keys, row)) for row in self.rows]  # noqa: B905 (strict is a third slower)


@dataclass
class Result(Table):
    """The last statement's table, and the request's receipt."""

    receipt: Receipt
    _tables: list[native.Table] = field(repr=False)
    replayed: bool
    """The idempotency key had run before, as `original_query_id`."""
    original_query_id: str | None
    expires_at_ms: int | None
    """When the idempotency key or the cursor ends, in Unix time."""

    @cached_property
    def tables(self) -> list[Table]:
        """Of a batch, one for each statement."""
        return [Table(*table) for table in self._tables]


@dataclass
class Page(Result):
    next_cursor: str | None
    offset: int
    total_rows: int


@dataclass
class Reply:
    status: int
    body: bytes
    _reply: native.Reply = field(repr=False)

    def json(self) -> Any:
        return json.loads(self.body)

    def header(self, name: str) -> str | None:
        return native.reply_header(self._reply, name)


class Body(bytes):
    """A result as the server encoded it."""

    receipt: Receipt


class JsonPage(Body):
    """A page's rows as the server's JSON."""

    next_cursor: str | None
    offset: int
    total_rows: int
    expires_at_ms: int | None


def as_status(outcome: native.Outcome) -> Status:
    _, code, _, _, receipt = outcome
    return Status(Receipt._make(receipt), code or None)


def as_result(raw: native.Result) -> Result:
    receipt, tables, _, _, _, _, expires_at_ms, replayed, original_id = raw
    last: native.Table = tables[-1] if tables else ([], [], [], 0, None)
    return Result(*last, Receipt._make(receipt), tables, replayed, original_id, expires_at_ms)


def as_dicts(raw: native.Result) -> list[dict[str, Any]]:
    """A query that is given this function makes its rows as dicts in the first place."""
    rows: list[Any] = raw[1][-1][2] if raw[1] else []
    return rows


def as_page(raw: native.Result) -> Page:
    _, _, _, cursor, offset, total, *_ = raw
    return Page(**vars(as_result(raw)), next_cursor=cursor, offset=offset, total_rows=total)


def as_body(raw: native.Result) -> Body:
    receipt, _, data, *_ = raw
    body = Body(data)
    body.receipt = Receipt._make(receipt)
    return body


def as_json_page(raw: native.Result) -> JsonPage:
    page = JsonPage(raw[2])
    page.receipt = as_receipt(raw)
    page.next_cursor, page.offset, page.total_rows, page.expires_at_ms = raw[3:7]
    return page


def as_receipt(raw: native.Result) -> Receipt:
    return Receipt._make(raw[0])
