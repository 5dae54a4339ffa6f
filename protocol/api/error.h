/* protocol/api/error.h: the error codes. A new error is one new row, at the end: the receipt file
 * and its history store a code as its position here. */
#pragma once
#include <stdbool.h>

/* Name on the wire, HTTP status, category, whether clients may retry. */
#define MG_CODES(X) \
	X(OK, 200, "execution", false) \
	X(QUERY_CANCELLED, 499, "cancellation", false) \
	X(QUERY_CANCELLED_AFTER_COMMIT, 409, "cancellation", false) \
	X(DEADLINE_EXCEEDED, 504, "deadline", false) \
	X(DEADLINE_AFTER_COMMIT, 409, "deadline", false) \
	X(RESULT_LIMIT_EXCEEDED, 413, "result_limit", false) \
	X(SERIALIZATION_FAILED, 500, "serialization", false) \
	X(SERIALIZATION_FAILED_AFTER_COMMIT, 500, "serialization", false) \
	X(COMMIT_OUTCOME, 409, "execution", false) \
	X(QUERY_OUTCOME_UNKNOWN, 409, "execution", false) \
	X(QUERY_FAILED, 500, "execution", false) \
	X(TRANSACTION_ABORTED, 409, "execution", false) \
	X(NO_SQL_TRANSACTION, 409, "execution", false) \
	X(SAVEPOINT_NOT_FOUND, 409, "execution", false) \
	X(INVALID_QUERY_OPTIONS, 400, "execution", false) \
	X(QUERY_ID_CONFLICT, 409, "execution", false) \
	X(QUERY_REGISTRY_FULL, 503, "execution", true) \
	X(INCOMPATIBLE_SQL_CONTROLS, 400, "execution", false) \
	X(INVALID_IDEMPOTENCY_KEY, 400, "execution", false) \
	X(IDEMPOTENCY_REQUIRES_SINGLE_WRITE, 400, "execution", false) \
	X(IDEMPOTENCY_REQUIRES_JSON, 400, "execution", false) \
	X(IDEMPOTENCY_UNSUPPORTED_IN_TRANSACTION, 409, "execution", false) \
	X(IDEMPOTENCY_KEY_REUSE_MISMATCH, 409, "execution", false) \
	X(IDEMPOTENCY_STORE_FULL, 503, "execution", true) \
	X(IDEMPOTENCY_STORE_UNAVAILABLE, 503, "execution", true) \
	X(PAGINATION_REQUIRES_JSON, 400, "execution", false) \
	X(PAGINATION_REQUIRES_SINGLE_READ_QUERY, 400, "execution", false) \
	X(INVALID_PAGINATION_OPTIONS, 400, "execution", false) \
	X(INVALID_SQL_PROJECTION, 400, "execution", false) \
	X(SQL_PAGE_STORE_FULL, 503, "execution", false) \
	X(INVALID_SQL_CURSOR, 400, "execution", false) \
	X(SQL_CURSOR_NOT_FOUND, 404, "execution", false) \
	X(SQL_CURSOR_EXPIRED, 410, "execution", false) \
	X(QUERY_NOT_FOUND, 404, "execution", false) \
	X(CANCEL_TOO_LATE, 409, "execution", false) \
	X(QUERY_ALREADY_FINISHED, 200, "execution", false) \
	X(REQUEST_BODY_TOO_LARGE, 413, "execution", false) \
	X(PREPARED_PARAMETER_MISMATCH, 400, "execution", false) \
	X(SCHEMA_VERSION_MISMATCH, 409, "execution", false) \
	X(SQL_ERROR, 400, "execution", false) \
	X(CONSTRAINT_FAILED, 409, "execution", false) \
	X(TRANSACTION_CONFLICT, 409, "execution", false) \
	X(NOT_AUTHORIZED, 403, "execution", false) \
	X(MEMORY_LIMIT_EXCEEDED, 413, "execution", false) \
	X(STORAGE_LIMIT_EXCEEDED, 507, "execution", false) \
	X(WORKER_CRASHED, 500, "execution", false) \
	X(SERVER_RESTARTED, 500, "execution", false) \
	X(SESSION_LOST, 410, "execution", false) \
	X(TENANT_SUSPENDED, 423, "execution", false) \
	X(MIGRATION_REFUSED, 409, "execution", false)

#define MG_AS_CODE(name, ...) MG_##name,
enum mg_code {
	MG_CODES(MG_AS_CODE) MG_NCODES,

	/* Causes that stay inside mgd. They are never stored or sent, and have no row in mg_codes:
	 * each front end maps them to its own codes. */
	MG_DRAINING,
	MG_QUEUE_FULL,
	MG_TOO_MANY, /* of something else that is limited, such as sessions */
	MG_OUT_OF_MEMORY,
	MG_UNAVAILABLE, /* for now, as when the receipts cannot be read */
	MG_UNAUTHENTICATED, /* the credential has been revoked, or has expired */
	MG_FORBIDDEN,
	MG_NOT_FOUND,
	MG_EXISTS,
	MG_BUSY, /* other work on the same thing is in the way */
	MG_INVALID,
};

struct mg_code_info {
	const char *name;
	unsigned http;
	const char *category;
	bool retryable;
};
extern const struct mg_code_info mg_codes[MG_NCODES];

#define MG_MESSAGE_SIZE 1024

/* The message names the cause and, where there is one, the remedy. It may quote a tenant's
 * bytes, so it goes through protocol/text/text.h on its way to JSON, a log or a terminal. */
struct mg_error {
	enum mg_code code;
	char message[MG_MESSAGE_SIZE];
};

/* Fills in the error and returns false, for "return mg_fail(...)". */
bool mg_fail(struct mg_error *, enum mg_code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The same, with ": " and errno's text appended, and the code that fits errno. */
bool mg_fail_errno(struct mg_error *, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
