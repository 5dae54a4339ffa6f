from collections.abc import Callable
from typing import Any, Literal, NewType, TypeAlias, TypedDict

Handle = NewType("Handle", object)
Query = NewType("Query", object)
Reply = NewType("Reply", object)
Run = NewType("Run", object)

# The fields of mudguard.Receipt, and of mudguard.Table.
Receipt: TypeAlias = tuple[Any, ...]
Table: TypeAlias = tuple[list[str], list[str | None], list[tuple[Any, ...]], int, int | None]
# kind, code, message, HTTP status, receipt
Outcome: TypeAlias = tuple[str, str, str, int | None, Receipt]
# receipt, tables, body, next cursor, offset, total rows, expiry, replayed, original query id
Result: TypeAlias = tuple[
    Receipt, list[Table], bytes, str | None, int, int, int | None, bool, str | None
]
TransactionState: TypeAlias = Literal["none", "open", "aborted", "unknown"]

class Description(TypedDict):
    created: bool
    default_timeout_ms: int
    session_id: str
    transaction: TransactionState

class Event(TypedDict):
    kind: int
    finished: int
    failed: int
    total: int
    tenant: str | None
    json: str | None
    index: int
    first: int
    last: int
    session: Handle
    timeout_ms: int
    outcome: Outcome

VERSION: str
RUN: int
RUN_SCRIPT: int
NEXT_PAGE: int
PREPARE: int
EXECUTE: int
DEALLOCATE: int
CREATE_VIEW: int
REPLACE_VIEW: int
DROP_VIEW: int
CREATE_VIRTUAL_TABLE: int
DROP_VIRTUAL_TABLE: int
POST: int
BEGIN: int
BEGIN_DEFERRED: int
COMMIT: int
ROLLBACK: int
ROWS: int
JSON: int
ARROW: int
ARROW_STREAM: int
NO_TRANSFER: int
UPLOAD: int
DOWNLOAD: int
MIGRATE_UP: int
MIGRATE_STATUS: int
MIGRATE_BASELINE: int
MIGRATE_DOWN: int
MIGRATE_TENANT: int
MIGRATE_CALL: int
MIGRATE_DONE: int

def open(target: str, /, **options: object) -> Handle: ...
def is_url(target: str, /) -> bool: ...
def tenant(handle: Handle, name: str, /) -> Handle: ...
def session(handle: Handle, /) -> Handle: ...
def describe(handle: Handle, /) -> Description: ...
def set_default_timeout(handle: Handle, seconds: float | None, /) -> None: ...
def close(handle: Handle, /) -> bool: ...
def capabilities(handle: Handle, /) -> tuple[bool, bool, bool]: ...
def status(handle: Handle, query_id: str, /) -> Outcome: ...
def cancel(handle: Handle, query_id: str, /) -> Outcome: ...
def new_id() -> str: ...
def split(sql: str, /) -> list[tuple[str, list[str]]]: ...
def query(
    handle: Handle,
    blocking: bool,
    action: int,
    format: int,
    sql: str | None,
    params: object,
    /,
    **options: object,
) -> Query: ...
def query_run(query: Query, /) -> Result: ...
def query_result(query: Query, /) -> Result: ...
def query_rows(
    query: Query, table: int, rows: list[Any], keys: list[str] | None, budget: int, /
) -> int: ...
def query_check_wanted(query: Query, /) -> None: ...
def query_give_up(query: Query, /) -> None: ...
def query_start(query: Query, /) -> None: ...
def query_stream(query: Query, /) -> int: ...
def query_wait(query: Query, timeout_ms: int, /) -> Outcome | None: ...
def query_fd(query: Query, /) -> int: ...
def query_id(query: Query, /) -> str: ...
def query_interrupt(query: Query, /) -> None: ...
def query_cancel(query: Query, /) -> Outcome: ...
def query_status(query: Query, /) -> Outcome: ...
def call(
    handle: Handle,
    method: str,
    path: str,
    json: str | None,
    timeout: float | None,
    transfer: int,
    fd: int,
    progress: Callable[[int, int | None], object] | None,
    /,
) -> tuple[int, bytes, Reply]: ...
def reply_header(reply: Reply, name: str, /) -> str | None: ...
def migrate_start(handle: Handle | None, action: int, /, **options: object) -> Run: ...
def migrate_next(run: Run, timeout_ms: int, unanswered: list[Handle], /) -> Event | None: ...
def migrate_resume(session: Handle, failure: str | None, /) -> None: ...
def migrate_cancel(run: Run, /) -> None: ...
def migrate_fd(run: Run, /) -> int: ...
def migrate_total(run: Run, /) -> int: ...
def migrate_backfills(run: Run, /) -> list[tuple[str | None, str, int, float]]: ...
def migrate_new(directory: str, name: str, /) -> str: ...
