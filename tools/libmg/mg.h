/* mg.h: libmg, the Mudguard client library. docs/clients.md is its manual.
 *
 * Every function may be called from any thread. None prints, exits or raises a signal. What a
 * call is given is copied or used before it returns, except callbacks and their arguments. In the
 * structs that a caller fills in, zero means "not given". Text is UTF-8. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

const char *mgc_version(void);

/* ---- Outcomes ---- */

/* How a call ended. A kind never says whether something was committed: the receipt does. */
enum mgc_kind {
	MGC_OK,
	MGC_CANCELLED,
	MGC_TIMEOUT, /* the query's deadline passed */
	MGC_ID_CONFLICT,
	MGC_TRANSACTION_ABORTED,
	MGC_RESULT_LIMIT,
	MGC_SERIALIZATION, /* the rows could not be encoded, or were lost on the way */
	MGC_COMMIT_OUTCOME, /* it committed, and then something went wrong or the reply was lost */
	MGC_OUTCOME_UNKNOWN,
	MGC_UNSUPPORTED, /* the server lacks a capability */
	MGC_TRANSPORT, /* no contact, or no valid reply; from a query, only if it never ran */
	MGC_SQL, /* any other failure of a query; the code says which */
	MGC_USAGE, /* a bad argument or a closed handle; nothing was sent */
	MGC_AUTH, /* the credential is wrong, or may not use the route */
	MGC_REFUSED, /* any other refusal: no such tenant, session, query, statement or route */
	MGC_SYSTEM, /* no memory, thread or descriptor; a file or a data directory is unusable */
};

/* "ok", "cancelled", "id_conflict" and so on. */
const char *mgc_kind_name(enum mgc_kind);

enum mgc_committed {
	MGC_COMMITTED_UNKNOWN,
	MGC_COMMITTED_NO, /* once the query has ended, a promise */
	MGC_COMMITTED_YES,
};

#define MGC_ID_SIZE 33
#define MGC_WORD_SIZE 32
#define MGC_CODE_SIZE 64
#define MGC_MESSAGE_SIZE 1024

/* What a query made durable. A number that has no value is -1, and such a text is empty. */
struct mgc_receipt {
	uint64_t last_commit_epoch; /* 0 unless committed */
	int64_t committed_statements;
	int64_t first_commit_statement_index, last_commit_statement_index;
	int64_t completed_statements, statement_index;
	enum mgc_committed committed;
	bool terminal; /* the query has ended */
	bool retryable;
	char query_id[MGC_ID_SIZE];
	char status[MGC_WORD_SIZE], server_state[MGC_WORD_SIZE];
	char cancel_outcome[MGC_WORD_SIZE], cancellation_reason[MGC_WORD_SIZE];
};

struct mgc_outcome {
	enum mgc_kind kind;
	int http_status; /* 0 without a reply */
	struct mgc_receipt receipt;
	char code[MGC_CODE_SIZE]; /* such as DEADLINE_EXCEEDED; empty after success */
	char message[MGC_MESSAGE_SIZE]; /* may quote SQL or data: escape it for a terminal */
};

/* ---- Handles ----
 * A function that takes an outcome always fills it in, and returns false or NULL on failure. */

struct mgc_db;

struct mgc_options {
	const char *tenant;
	const char *token; /* Bearer */
	const char *user, *password; /* Basic */
	const char *ca_file; /* PEM certificates to trust in place of the system's */
	const char *mgd_path; /* else $MG_MGD, ../bin/mgd from the library or program, or $PATH */
	int64_t default_timeout_ms; /* see mgc_set_default_timeout() */
	int64_t transport_timeout_ms; /* for requests that give none */
	bool create; /* make a missing data directory */
	bool no_start; /* fail, rather than start a private mgd */
};

/* The target is an http(s):// URL, which is not contacted yet, or a data directory. There it uses
 * the running mgd, or starts a private one that exits with its last client. Options may be NULL. */
struct mgc_db *mgc_open(const char *target, const struct mgc_options *, struct mgc_outcome *);
/* Whether a target is a URL. */
bool mgc_is_url(const char *target);
/* The mgd that mgc_open() runs unless told otherwise: a path, or a name to look up in $PATH. It may
 * lie in the room, which should have PATH_MAX bytes. */
const char *mgc_find_mgd(char *room, size_t size);
/* Whether mgc_open() made the data directory. */
bool mgc_created(const struct mgc_db *);

/* Derived handles. Each shares its parent's connections, is bound by its parent's default timeout,
 * is closed with its parent, and is freed by the caller, before or after the parent. */
struct mgc_db *mgc_tenant(struct mgc_db *, const char *name, struct mgc_outcome *);
/* Its queries share transactions, temporary tables and prepared statements. */
struct mgc_db *mgc_session(struct mgc_db *, struct mgc_outcome *);

enum mgc_transaction {
	MGC_TRANSACTION_NONE,
	MGC_TRANSACTION_OPEN,
	MGC_TRANSACTION_FAILED, /* only ROLLBACK is accepted */
	MGC_TRANSACTION_UNKNOWN, /* the last reply was lost */
};

/* A session's transaction, as of the last reply. */
enum mgc_transaction mgc_transaction_state(const struct mgc_db *);
/* Empty unless the handle is a session. */
const char *mgc_session_id(const struct mgc_db *);

/* The timeout of queries that give none, and the most that any can have. 0 removes it. */
void mgc_set_default_timeout(struct mgc_db *, int64_t timeout_ms);
int64_t mgc_default_timeout(const struct mgc_db *);

/* Cancels the handle's running queries, waits until each has its outcome, and ends its session or
 * lets its private mgd go. Safe beside any other call but mgc_free(), and more than once; later
 * calls fail with the code CLOSED. Not from a callback. */
void mgc_close(struct mgc_db *);
/* Closes it, and gives up the pointer. Its queries and their results stay valid. NULL is ignored.
 */
void mgc_free(struct mgc_db *);

struct mgc_features {
	bool cancellation, idempotency, pagination;
};

/* The server's capabilities. Queries check them by themselves; the answer is cached. */
bool mgc_capabilities(struct mgc_db *, struct mgc_features *, struct mgc_outcome *);

/* A new query id: a UUIDv7, whose age the server can tell. Use it soon. */
void mgc_id_new(char id[MGC_ID_SIZE]);
/* Checks for exactly 32 hex digits, and writes them in lower case. */
bool mgc_id_parse(const char *text, char id[MGC_ID_SIZE]);

/* Any query's status, in the receipt. The kind is MGC_OK even if that query failed, and the code
 * is then its error's. An id that the server does not know fails with QUERY_NOT_FOUND. */
bool mgc_status(struct mgc_db *, const char *query_id, struct mgc_outcome *);
/* Cancels any query, without waiting for it to stop. The answer is receipt.cancel_outcome. */
bool mgc_cancel(struct mgc_db *, const char *query_id, struct mgc_outcome *);

/* ---- Requests ---- */

enum mgc_type {
	MGC_NULL,
	MGC_INTEGER,
	MGC_REAL,
	MGC_TEXT, /* may hold NUL, and bytes that are not UTF-8 */
	MGC_BLOB,
};

/* 16 bytes. In a result, a NUL follows the bytes of a text. As a parameter, NaN is refused. */
struct mgc_value {
	enum mgc_type type;
	uint32_t length; /* of the bytes */
	union {
		int64_t integer;
		double real;
		const char *bytes;
	};
};

struct mgc_statement {
	const char *sql;
	size_t sql_length; /* 0: up to the first NUL */
	const struct mgc_value *params;
	const char *const *param_names; /* one each, without the : @ or $; NULL if by position */
	size_t param_count;
};

/* What to do, and which fields of the request say with what. */
enum mgc_action {
	MGC_RUN, /* statement, or batch; statements commit one by one unless atomic */
	MGC_RUN_SCRIPT, /* the same, always atomic */
	MGC_NEXT_PAGE, /* cursor; format as for the first page */
	MGC_PREPARE, /* in a session: name, statement.sql; arguments are type names, if any */
	MGC_EXECUTE, /* in a session: name, statement.params */
	MGC_DEALLOCATE, /* in a session: name */
	MGC_CREATE_VIEW, /* name; statement.sql is its one SELECT */
	MGC_REPLACE_VIEW, /* the same; if it fails, the old view stays */
	MGC_DROP_VIEW, /* name; a missing one is no error */
	MGC_CREATE_VIRTUAL_TABLE, /* name, module; arguments are SQL text, passed as they are */
	MGC_DROP_VIRTUAL_TABLE, /* name; a missing one is no error */
	/* Another route that registers a query. The name is its path, and statement.sql a JSON
	 * object, to which query_id and timeout_ms are added. The answer is the result's body; its
	 * "outcome" member, or else the query's status, gives the receipt. */
	MGC_POST,
	/* In a session; see "Transactions" below. They take a name, an id and timeouts. */
	MGC_BEGIN, /* a transaction; or inside one, a savepoint, if it has a name */
	MGC_BEGIN_IMMEDIATE, /* these two are never savepoints */
	MGC_BEGIN_DEFERRED,
	MGC_COMMIT,
	MGC_ROLLBACK,
};

/* Transactions. Give each block of work a name that no open block of the session has: up to 63
 * letters, digits and _, with no digit first. Begin it, commit it if all went well, and otherwise
 * roll it back, whichever step failed. Ending a block ends those inside it. Without a name, a step
 * is about the session's whole transaction, whoever began it.
 *   - A begin that fails leaves nothing begun, even if it was cancelled or its reply was lost.
 *   - A commit that fails rolls back, unless its receipt says that it committed.
 *   - A rollback cannot be cancelled, and succeeds at once if its block is not open.
 * If a savepoint's step is cancelled or lost, the transaction around it may be aborted. If the
 * server cannot be brought to confirm that a step is over, the session is closed. */

enum mgc_format {
	MGC_ROWS, /* lossless values, in the result's tables */
	MGC_JSON, /* the server's bytes, in the result's body */
	MGC_ARROW, /* an Arrow IPC file, likewise */
	MGC_ARROW_STREAM, /* an Arrow IPC stream: likewise, or see mgc_query_stream() */
};

struct mgc_request {
	enum mgc_action action;
	enum mgc_format format;
	struct mgc_statement statement;
	const struct mgc_statement *batch; /* one statement each */
	size_t batch_count;

	const char *query_id; /* if not given, a new one, dated by the server's clock */
	int64_t timeout_ms; /* the deadline, from sending to the last converted row */
	/* When to take contact for lost, cancel, and read the status. If neither the request nor
	 * the handle gives one: 5 s after the deadline, or never if only the server knows that. */
	int64_t transport_timeout_ms;
	int64_t max_rows, max_bytes;
	const char *idempotency_key;
	bool read_only, atomic;

	/* Any of these asks for pages. MGC_JSON needs a projection. */
	int64_t page_rows, page_bytes, page_tokens;
	const char *const *projection;
	size_t projection_count;
	const char *cursor;

	const char *name, *module;
	const char *const *arguments;
	size_t argument_count;

	/* Called on the thread that runs the query, before each wait of at most 50 ms, which a
	 * signal cuts short, and for each 64 KiB converted. Returning true cancels the query; it is
	 * then not called again. */
	bool (*interrupted)(void *arg);
	/* After mgc_query_start() or _stream(): called once, on any thread, when the result is
	 * ready. It may free the query. */
	void (*done)(void *arg);
	void *arg;
};

/* ---- Results ---- */

struct mgc_column {
	const char *name;
	const char *type; /* as declared, or NULL */
};

struct mgc_table {
	const struct mgc_column *columns;
	const struct mgc_value *values; /* row r, column c is values[r * column_count + c] */
	size_t column_count, row_count;
	int64_t rows_changed;
	int64_t last_insert_rowid; /* if inserted */
	bool inserted;
};

struct mgc_result {
	/* MGC_ROWS, after success: the last statement's table, or one for each of a batch. */
	const struct mgc_table *tables;
	size_t table_count;
	/* The other formats and MGC_POST, after success. A NUL follows. For a page, its rows. */
	const char *body;
	size_t body_length;
	/* Pages. The cursor is NULL on the last one. */
	const char *next_cursor;
	int64_t page_offset, total_rows;
	/* A cursor's or an idempotency key's end, in Unix time. */
	int64_t expires_at_ms;
	/* A keyed write: whether it had run before, and the query that ran it. */
	bool replayed;
	char original_query_id[MGC_ID_SIZE];
	struct mgc_outcome outcome;
};

/* ---- Queries ---- */

struct mgc_query;

/* Checks and copies the request, and sends nothing. Every failure, a bad request too, shows in the
 * result once the query is run. Without memory it returns NULL, which the functions below accept
 * as a query that failed for that reason. Follow it with one of run, start and stream. */
struct mgc_query *mgc_query_new(struct mgc_db *, const struct mgc_request *);
/* Runs it on this thread. The result lasts until the query is freed. */
const struct mgc_result *mgc_query_run(struct mgc_query *);
/* Runs it on a thread of its own. */
void mgc_query_start(struct mgc_query *);
/* Starts an MGC_ARROW_STREAM query. Returns a socket, the caller's to close, from which to read
 * the stream as it arrives; or -1. Closing it early cancels the query. A stream that failed also
 * just ends, so check the result afterwards. */
int mgc_query_stream(struct mgc_query *);
/* With these two, which never wait, an event loop can finish a quick query without a thread.
 * The first sends it, if it is small, asks for MGC_ROWS and finds a kept connection. It returns a
 * socket that is readable once the reply begins, or -1 if there is nothing to wait for. Then, or
 * after a few milliseconds, stop watching the socket and call the second. If that gives NULL, run
 * or start the query. Until then a query that was sent is not cancelled by an interrupt, and
 * closing its handle waits. */
int mgc_query_send(struct mgc_query *);
const struct mgc_result *mgc_query_try(struct mgc_query *);
/* The result, or NULL if it is not ready within timeout_ms. -1 waits for as long as it takes. */
const struct mgc_result *mgc_query_wait(struct mgc_query *, int64_t timeout_ms);
/* A descriptor that is readable once the result is ready, or -1. It is the query's own. */
int mgc_query_fd(struct mgc_query *);
/* Empty if the request's id was malformed. The receipt has another if a keyed write was sent again,
 * or if this was the handle's first contact and showed the local clock to be far off. */
const char *mgc_query_id(const struct mgc_query *);

/* Asks for it to be cancelled, and returns at once; safe in a signal handler. A query that has not
 * been sent never will be. Only the result says what became of it. */
void mgc_query_interrupt(struct mgc_query *);
/* The same, but waits for the server's answer, which is receipt.cancel_outcome. */
bool mgc_query_cancel(struct mgc_query *, struct mgc_outcome *);
/* mgc_status() of this query. */
bool mgc_query_status(struct mgc_query *, struct mgc_outcome *);
/* For one who goes on to convert a successful result. False, with the failure to report in its
 * place, once the query has been interrupted or its deadline has passed. Like any cancel, that
 * aborts a session's transaction. */
bool mgc_query_wanted(struct mgc_query *, struct mgc_outcome *);
/* For one who could not convert a successful result, and says why. Writes the failure to report
 * in its place, and aborts a session's transaction, which must not commit what its caller takes
 * for failed. */
void mgc_query_give_up(struct mgc_query *, const char *why, struct mgc_outcome *);
/* Gives up the pointer and the result, and interrupts a started query that still runs. It never
 * blocks, and must not overlap another call on the same query. */
void mgc_query_free(struct mgc_query *);

/* ---- Other routes ---- */

enum mgc_transfer {
	MGC_NO_TRANSFER,
	MGC_UPLOAD, /* the request's body is read from fd, to its end */
	MGC_DOWNLOAD, /* the body of a 2xx reply is written to fd */
};

struct mgc_call {
	const char *method; /* GET if not given */
	const char *path; /* such as "/admin/tenants", escaped; under the handle's tenant, if any */
	const char *json; /* the request's body */
	int64_t timeout_ms; /* else the handle's transport timeout, or none */
	enum mgc_transfer transfer;
	int fd;
	/* Called as bytes move, and every 50 ms. The total is -1 if not known. False gives up. */
	bool (*progress)(void *arg, int64_t bytes, int64_t total);
	void *arg;
};

struct mgc_reply {
	char *body; /* a NUL follows */
	size_t body_length;
	char *headers; /* read them with mgc_reply_header() */
};

/* One HTTP exchange, never repeated. It fails unless the status is 2xx; the message is then the
 * "error" of the body. The reply, if not NULL, is filled in either way and must be freed. */
bool mgc_call(struct mgc_db *, const struct mgc_call *, struct mgc_reply *, struct mgc_outcome *);
/* A header's value, or NULL. It lasts as long as the reply. */
const char *mgc_reply_header(const struct mgc_reply *, const char *name);
void mgc_reply_free(struct mgc_reply *);

/* ---- Migrations ----
 * docs/migrations.md describes the directories, the markers and the report. */

/* One migration given in code. Without SQL, the caller runs it: see MGC_MIGRATE_CALL. */
struct mgc_migration {
	const char *version; /* numbers, such as "7" or "1.2" */
	const char *name;
	const char *sql; /* as in a file, markers included */
};

/* MGC_BATCH "orders", in place of the SQL: the caller runs it once for each range of that table's
 * rowids. docs/live-migrations.md describes backfills. */
#define MGC_BATCH "mg:batch "

enum mgc_migrate_action {
	MGC_MIGRATE_UP,
	MGC_MIGRATE_STATUS,
	MGC_MIGRATE_BASELINE, /* adopt at version "to", or else from another tool's ledger */
	MGC_MIGRATE_DOWN, /* undo the versions after "to" */
};

struct mgc_migrate_options {
	enum mgc_migrate_action action;
	const char *directory; /* or else the list, in any order */
	const struct mgc_migration *migrations;
	size_t migration_count;

	const char *const *tenants; /* names and globs; "*" is all; none is the handle's own */
	size_t tenant_count;
	const char *const *placeholders; /* each is "NAME=VALUE" */
	size_t placeholder_count;
	const char *const *accept_changed; /* versions whose text may differ from what was run */
	size_t accept_changed_count;

	const char *to; /* the last version to apply or keep; for a baseline or down also "none" */
	const char *from; /* baseline: the tool whose ledger to read; else whichever has one */
	int64_t timeout_ms; /* for each statement that has none of its own; else 10 minutes */
	int64_t jobs; /* tenants at once; else 4 */
	int64_t canary; /* migrate this many first, and stop if one fails */
	int64_t max_failures; /* start no further tenant after this many have failed */
	bool dry_run; /* on a copy of each tenant */
	bool allow_out_of_order; /* apply a version older than one that is applied */
	bool allow_missing; /* go on although an applied version is not among these */
};

enum mgc_migrate_event_kind {
	MGC_MIGRATE_TENANT, /* a tenant is finished; json is its entry in the report */
	/* Run migrations[index] now, with queries on the session, and then answer with
	 * mgc_migrate_resume(). They commit together with its ledger row, and cannot commit sooner.
	 * Calls for several tenants can be open at once. */
	MGC_MIGRATE_CALL,
	/* The last event. With json, the report, and the kind is MGC_OK, MGC_CANCELLED, or else
	 * MGC_SQL with the code MIGRATION_FAILED. Without, no tenant was touched. */
	MGC_MIGRATE_DONE,
};

/* It lasts, with all that it points to, until the run is freed; the session until the answer. */
struct mgc_migrate_event {
	enum mgc_migrate_event_kind kind;
	int64_t finished, failed, total; /* tenants so far */
	const char *tenant; /* NULL for the handle's own, and with DONE */
	const char *json;
	size_t index; /* CALL */
	struct mgc_db *session; /* CALL: borrowed; do not close or free it */
	int64_t timeout_ms; /* CALL: give it to each query that has no timeout of its own */
	const struct mgc_outcome *outcome; /* DONE; and TENANT, with the failed query's receipt */
	int64_t first, last; /* CALL of a backfill: the rowids to work on, both included */
};

/* A backfill that is under way. The texts last until the run is freed. */
struct mgc_backfill {
	const char *tenant; /* NULL for the handle's own */
	const char *file;
	int64_t rows; /* about how many are in the ranges that are committed */
	double share; /* of the span of the table's rowids, from 0 to 1 */
};

#define MGC_MAX_JOBS 256

struct mgc_migrate;

/* Reads and checks the migrations, then starts the run on threads of its own. The handle must
 * outlast the run. */
struct mgc_migrate *mgc_migrate_start(
    struct mgc_db *, const struct mgc_migrate_options *, struct mgc_outcome *);
/* The next event, or NULL if there is none within timeout_ms. -1 waits for as long as it takes.
 * Once DONE has been returned, it is returned again. */
const struct mgc_migrate_event *mgc_migrate_next(struct mgc_migrate *, int64_t timeout_ms);
/* A descriptor that is readable while there is an event. It is the run's own. */
int mgc_migrate_fd(struct mgc_migrate *);
/* How many tenants the run has chosen so far; events carry it too. */
int64_t mgc_migrate_total(struct mgc_migrate *);
/* Fills in up to that many of the backfills that are under way, and returns how many it did. There
 * is at most one for each job. */
size_t mgc_migrate_backfills(struct mgc_migrate *, struct mgc_backfill *out, size_t room);
/* Answers a CALL, once, when its queries have ended. NULL commits; a message rolls back, and fails
 * that tenant with it. Every CALL needs its answer, also after a cancel. */
void mgc_migrate_resume(
    struct mgc_migrate *, const struct mgc_migrate_event *, const char *failure);
/* Takes events until DONE, which it returns. The handler gets the others on this thread, and what
 * it returns answers a CALL. It may be NULL if every migration has SQL. */
const struct mgc_migrate_event *mgc_migrate_wait(struct mgc_migrate *,
    const char *(*handler)(void *arg, const struct mgc_migrate_event *), void *arg);
/* Stops the files that are running and starts no more. Returns at once; safe in a signal handler.
 * The report says where each tenant stands. */
void mgc_migrate_cancel(struct mgc_migrate *);
/* Cancels the run if it has not ended, fails its open calls, and waits for its threads. */
void mgc_migrate_free(struct mgc_migrate *);

/* Reads and checks the migrations as mgc_migrate_start() does, with no server. */
bool mgc_migrate_check(const struct mgc_migrate_options *, struct mgc_outcome *);
/* Makes the next migration in the directory's own layout, and the directory if it is missing.
 * Writes the path of the file to edit. */
bool mgc_migrate_new(
    const char *directory, const char *name, char *path, size_t path_size, struct mgc_outcome *);

/* ---- End of migrations ---- */

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
