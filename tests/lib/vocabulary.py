"""The closed sets of the wire protocol, written down apart from the server's own tables."""

MAX_SAFE = 2**53 - 1

COMMIT_FIELDS = frozenset(
    """committed committed_statements last_commit_epoch last_commit_epoch_text
    first_commit_statement_index last_commit_statement_index completed_statements
    statement_index""".split()
)
COMMON_KEYS = COMMIT_FIELDS | set(
    """query_id status terminal_state server_state outcome cancel_outcome cancellation_reason
    retryable""".split()
)
RECEIPT_KEYS = COMMON_KEYS | set(
    """original_query_id terminal_error idempotency_replayed idempotency_persisted
    idempotency_expires_at_ms""".split()
)
STATUS_OPTIONAL = {"operation", "started_ms_ago", "deadline_ms_remaining", "session_id", "trace"}
TRACE_DURATIONS = {f"{p}_duration_us" for p in ("queue", "planning", "execution", "serialization")}
TRACE_PHASES = {"cancel_requested_phase", "cancel_observed_phase"}
PAGE_KEYS = set(
    """offset row_count total_rows byte_count estimated_tokens limits projection expires_at_ms
    snapshot token_estimate""".split()
)
TYPED_RESULT_KEYS = {"columns", "rows", "rows_changed", "last_insert_rowid"}

LIVE = set("queued planning executing streaming serializing commit_critical cancelling".split())
STATES = LIVE | {"completed", "failed", "cancelled", "pre_cancelled"}
CANCEL_REASONS = {"client_request", "client_disconnected", "session_closed", "server_shutdown"}
SERIALIZATION = {"not_started", "in_progress", "succeeded", "failed", "unknown"}

# A terminal status: its state, committed, error code and reasons.
ANY_FAILURE = "a failure code"
TERMINAL = {
    "completed": ("completed", False, None, {"none"}),
    "committed": ("completed", True, None, {"none"}),
    "failed_before_commit": ("failed", False, ANY_FAILURE, {"none"}),
    "committed_with_error": ("failed", True, ANY_FAILURE, {"none"}),
    "partially_committed": ("failed", True, ANY_FAILURE, {"none"}),
    "outcome_unknown": ("failed", None, "QUERY_OUTCOME_UNKNOWN", {"none"}),
    "cancelled_before_start": ("pre_cancelled", False, "QUERY_CANCELLED", CANCEL_REASONS),
    "cancelled_before_commit": ("cancelled", False, "QUERY_CANCELLED", CANCEL_REASONS),
    "cancelled_after_commit": ("cancelled", True, "QUERY_CANCELLED_AFTER_COMMIT", CANCEL_REASONS),
    "deadline_before_commit": ("cancelled", False, "DEADLINE_EXCEEDED", {"deadline"}),
    "deadline_after_commit": ("cancelled", True, "DEADLINE_AFTER_COMMIT", {"deadline"}),
}
RESERVED_CODES = {row[2] for row in TERMINAL.values()} - {None, ANY_FAILURE}

CANCEL_OUTCOME_OF_STATE = {
    "cancelling": "accepted",
    "commit_critical": "too_late",
    "completed": "already_finished",
    "failed": "already_finished",
    "cancelled": "already_finished",
    "pre_cancelled": "pre_cancelled",
}
# The answer to a cancel: HTTP status, "state", the one extra key allowed.
CANCEL_ANSWERS = {
    "accepted": (202, "cancellation_requested", None),
    "already_cancelling": (200, "cancelling", None),
    "too_late": (409, "commit_critical", "error"),
    "already_finished": (200, "finished", "code"),
    "pre_cancelled": (202, "pre_cancelled", "terminal_error"),
}

CODES_BY_HTTP_STATUS = {
    400: """INVALID_QUERY_OPTIONS INCOMPATIBLE_SQL_CONTROLS INVALID_IDEMPOTENCY_KEY
        IDEMPOTENCY_REQUIRES_SINGLE_WRITE IDEMPOTENCY_REQUIRES_JSON PAGINATION_REQUIRES_JSON
        PAGINATION_REQUIRES_SINGLE_READ_QUERY INVALID_PAGINATION_OPTIONS INVALID_SQL_PROJECTION
        INVALID_SQL_CURSOR PREPARED_PARAMETER_MISMATCH SQL_ERROR""",
    403: "NOT_AUTHORIZED",
    404: "SQL_CURSOR_NOT_FOUND",
    409: """QUERY_CANCELLED_AFTER_COMMIT DEADLINE_AFTER_COMMIT COMMIT_OUTCOME QUERY_OUTCOME_UNKNOWN
        TRANSACTION_ABORTED NO_SQL_TRANSACTION SAVEPOINT_NOT_FOUND QUERY_ID_CONFLICT
        IDEMPOTENCY_UNSUPPORTED_IN_TRANSACTION IDEMPOTENCY_KEY_REUSE_MISMATCH SQL_CURSOR_EXPIRED
        SCHEMA_VERSION_MISMATCH CONSTRAINT_FAILED TRANSACTION_CONFLICT MIGRATION_REFUSED""",
    410: "SQL_CURSOR_EXPIRED SESSION_LOST",
    413: "RESULT_LIMIT_EXCEEDED MEMORY_LIMIT_EXCEEDED REQUEST_BODY_TOO_LARGE",
    423: "TENANT_SUSPENDED",
    429: "QUERY_REGISTRY_FULL",
    499: "QUERY_CANCELLED",
    500: """SERIALIZATION_FAILED SERIALIZATION_FAILED_AFTER_COMMIT QUERY_FAILED WORKER_CRASHED
        SERVER_RESTARTED""",
    503: """QUERY_REGISTRY_FULL IDEMPOTENCY_STORE_FULL IDEMPOTENCY_STORE_UNAVAILABLE
        SQL_PAGE_STORE_FULL""",
    504: "DEADLINE_EXCEEDED",
    507: "STORAGE_LIMIT_EXCEEDED",
}
CODES = set(" ".join(CODES_BY_HTTP_STATUS.values()).split())
RETRYABLE = {"QUERY_REGISTRY_FULL", "IDEMPOTENCY_STORE_FULL", "IDEMPOTENCY_STORE_UNAVAILABLE"}
NEVER_IN_A_STATUS = {"QUERY_ID_CONFLICT", "QUERY_REGISTRY_FULL", "REQUEST_BODY_TOO_LARGE"}
CODE_NEEDS_COMMITTED = {
    "SERIALIZATION_FAILED": False,
    "SERIALIZATION_FAILED_AFTER_COMMIT": True,
    "COMMIT_OUTCOME": True,
}
CATEGORIES = {
    "QUERY_CANCELLED": "cancellation",
    "QUERY_CANCELLED_AFTER_COMMIT": "cancellation",
    "DEADLINE_EXCEEDED": "deadline",
    "DEADLINE_AFTER_COMMIT": "deadline",
    "RESULT_LIMIT_EXCEEDED": "result_limit",
    "SERIALIZATION_FAILED": "serialization",
    "SERIALIZATION_FAILED_AFTER_COMMIT": "serialization",
}

CAPABILITIES = {
    "sql_cancellation": {
        "version": 2,
        "client_query_ids": True,
        "cancel_endpoint": True,
        "query_status": True,
        "pre_registration_cancel": True,
        "stream_disconnect_cancels": True,
    },
    "sql_idempotency": {
        "version": 1,
        "durable_pre_execution_intent": True,
        "replay_committed_receipt": True,
        "indeterminate_never_reexecutes": True,
    },
    "sql_pagination": {
        "version": 1,
        "continuation_endpoint": "/sql/continue",
        "retained_snapshot": True,
        "projection_required": True,
        "byte_and_token_hints": True,
    },
}
