"""The Mudguard client: a data directory or a URL, through one interface."""

from .database import Database, RemoteDatabase, Session
from .errors import (
    AuthError,
    CapabilityUnsupportedError,
    CommitOutcomeError,
    Error,
    QueryCancelledError,
    QueryIdConflictError,
    QueryOutcomeUnknownError,
    QueryTimeoutError,
    RefusedError,
    ResourceError,
    ResultLimitExceededError,
    SerializationError,
    SqlError,
    TransactionAbortedError,
    TransportError,
    UsageError,
)
from .forms import Params, Value
from .lib import native as _native
from .migrations import (
    Backfill,
    MigrateOptions,
    Migration,
    MigrationContext,
    MigrationProgress,
    TenantDone,
    check_migrations,
    new_migration,
)
from .options import Control, OpenOptions, PageOptions, SqlOptions
from .query import Query, Stream
from .results import Body, Capabilities, JsonPage, Page, Receipt, Reply, Result, Status, Table

__version__ = _native.VERSION
__all__ = [
    "AuthError",
    "Body",
    "Capabilities",
    "CapabilityUnsupportedError",
    "CommitOutcomeError",
    "Control",
    "Database",
    "Error",
    "JsonPage",
    "Backfill",
    "MigrateOptions",
    "Migration",
    "MigrationContext",
    "MigrationProgress",
    "OpenOptions",
    "Page",
    "PageOptions",
    "Params",
    "Query",
    "QueryCancelledError",
    "QueryIdConflictError",
    "QueryOutcomeUnknownError",
    "QueryTimeoutError",
    "Receipt",
    "RefusedError",
    "RemoteDatabase",
    "Reply",
    "ResourceError",
    "Result",
    "ResultLimitExceededError",
    "SerializationError",
    "Session",
    "SqlError",
    "SqlOptions",
    "Status",
    "Stream",
    "Table",
    "TenantDone",
    "TransactionAbortedError",
    "TransportError",
    "UsageError",
    "Value",
    "check_migrations",
    "new_migration",
    "new_query_id",
]


def new_query_id() -> str:
    """A random id, to store before the query is sent."""
    return _native.new_id()
