"""One exception for each way in which a call can end. Each carries the whole receipt."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from .results import Receipt

if TYPE_CHECKING:
    from .lib import native


class Error(Exception):
    """The class says what went wrong. Only `committed` says what is in the database."""

    kind: ClassVar[str]
    report: dict[str, Any] | None = None
    """Of a migration run that had begun."""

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

    def __init__(self, code: str, message: str, http_status: int | None, receipt: Receipt) -> None:
        super().__init__(code, message, http_status, receipt)
        self.code, self.message = code, message
        self.http_status, self.receipt = http_status, receipt
        vars(self).update(receipt._asdict())

    def __str__(self) -> str:
        return f"{self.message} ({self.code})"


class QueryCancelledError(Error):
    kind = "cancelled"


class QueryTimeoutError(Error):
    kind = "timeout"


class QueryIdConflictError(Error):
    kind = "id_conflict"


class TransactionAbortedError(Error):
    kind = "transaction_aborted"


class ResultLimitExceededError(Error):
    kind = "result_limit"


class SerializationError(Error):
    kind = "serialization"


class CommitOutcomeError(Error):
    kind = "commit_outcome"


class QueryOutcomeUnknownError(Error):
    kind = "outcome_unknown"


class CapabilityUnsupportedError(Error):
    kind = "unsupported"


class TransportError(Error):
    kind = "transport"


class SqlError(Error):
    kind = "sql"


class UsageError(Error):
    kind = "usage"


class AuthError(Error):
    kind = "auth"


class RefusedError(Error):
    kind = "refused"


class ResourceError(Error):
    kind = "system"


_BY_KIND = {error.kind: error for error in Error.__subclasses__()}


def error_for(outcome: native.Outcome) -> Error:
    kind, code, message, http_status, receipt = outcome
    return _BY_KIND[kind](code, message, http_status, Receipt._make(receipt))
