/* worker/worker.h: all that one worker knows. There is one of these in the process.
 * An op is a function in the table of worker/ops.c. It gets the worker with its job filled in and,
 * unless open.unopened, with db open. It returns true, perhaps after job_return(), or false with
 * the error set, as every bool function of the worker does. Whatever it leaves behind (an open
 * transaction, the turn, lifted limits) is undone before DONE is sent.
 * The current directory is the tenant's, and nothing outside it can be opened. */
#pragma once
#include <sqlite3.h>

#include "protocol/ipc/message.h"
#include "protocol/sqlite/rows.h"
#include "shm/block.h"

struct cache;
struct encoder;
struct scope;
struct statement;
struct stored;

/* The groups below belong to the modules that they are named for. Each is zero at first. */

/* For one job. */
struct worker_reply {
	struct mg_done done;
	struct mg_buffer bytes; /* the result, unless it is in a file */
	int fd;
	bool in_file;
};

struct worker_turn {
	bool held;
	bool has_intent; /* grant is this request's */
	bool stop_pending; /* STOP came during the job, and is owed its answer */
	struct mg_grant grant;
};

enum transaction_owner {
	TRANSACTION_NONE,
	TRANSACTION_CALLER, /* opened by the tenant's BEGIN or SAVEPOINT */
	TRANSACTION_OURS, /* opened by transaction_begin() */
};

struct worker_transaction {
	enum transaction_owner owner;
	/* Set and cleared by an op, in a session: ours outlives the job, and the tenant's SQL can
	 * neither end it nor, if it is aborted, leave that state. */
	bool pinned;
	bool read_only; /* opened by BEGIN READONLY */
	bool wrote; /* a statement that writes to the tenant's file has run in it */
	int64_t total_before; /* total_changes() before that statement */
	bool changed_schema;
	bool wants_no_keys; /* see worker/run/cascades.h */
	bool aborted; /* the session accepts only ROLLBACK */
	bool by_savepoint; /* releasing the first savepoint commits */
	bool nested; /* an atomic request is running inside the caller's transaction */
	bool may_commit; /* otherwise the commit hook vetoes a commit to the tenant's file */
	struct savepoint *savepoints; /* the tenant's, newest first */
	struct savepoint *floor; /* if nested, the newest one from before that request */
};

struct worker_guard {
	bool trusted; /* the SQL being planned or run is Mudguard's own */
	bool dry; /* plan pragmas as if they did nothing */
	bool running; /* the statement is past its first planning */
	bool used_temp, changed_setting; /* so the connection is no longer as good as new */
	bool shadow_triggers; /* the schema loads only with defensive mode off: see shadows.h */
	bool may_have_rtree; /* open on this connection */
	sqlite3_stmt *stepping; /* the tenant's or our own, during sqlite3_step() */
	struct statement *statement; /* the tenant's, while it is planned or run */
	char refusal[MG_MESSAGE_SIZE / 4]; /* why the authorizer last said no */
};

struct worker_counters {
	int64_t hidden_total; /* rows that the tenant's total_changes() leaves out */
	/* While SQLite's two counters stay at these values, changes() is shown_changes. */
	int64_t masked_changes, masked_total, shown_changes;
	bool masked;
	int64_t rowid_before;
	bool rowid_reused; /* the statement inserted a row whose id is rowid_before */
};

/* The first SQL text of a job. */
struct worker_shape {
	uint64_t generation, fingerprint;
	const char *text;
	size_t length;
};

struct worker_tally {
	bool counting; /* a tenant's statement is being stepped */
	bool planned_slowly, owes_plan; /* of that statement; the second once it may read */
	struct mg_rows shown; /* SQLite's counts, as far as the tally has them */
	uint64_t written; /* by all of the tenant's statements in this worker, committed or not */
};

struct worker_limits {
	bool tuned; /* the settings that only a writer needs are made */
	int64_t page_limit, applied_page_limit; /* wanted, and last given to SQLite; 0 for none */
};

struct worker_disk {
	sqlite3_file *database,
	    *wal; /* the tenant's; the second once the connection has opened it */
	bool frozen; /* a commit that should write nothing is under way */
	bool changed; /* one of the two, since mgd was last told their sizes for good */
	bool sized; /* the sizes below are right: nobody else has had the turn since they were taken
	             */
	int64_t wal_bytes, database_bytes; /* the second as a checkpoint would leave it */
	int64_t old_pages; /* writing a page beyond these is growth */
};

enum space_refusal {
	SPACE_NO_REFUSAL,
	SPACE_TEMP_FULL,
	SPACE_NO_BUDGET,
};

struct worker_space {
	bool exempt; /* from max_temp_size and the disk budget */
	struct mg_lease lease; /* what is left of it */
	int64_t overdrawn; /* by rollbacks, since there was last room for temporary tables */
	int64_t temp_bytes, spool_bytes;
	enum space_refusal refusal; /* the cause of the last SQLITE_FULL, if it was ours */
	enum mg_space_kind refused_kind;
};

struct worker_heap {
	int64_t allowed; /* by mgd, for heap and stack together */
	int64_t unmeasured; /* how much may be allocated before they are measured again */
	int64_t holes; /* free memory inside the heap that has been given back */
	int64_t stack; /* its greatest depth since then */
	uintptr_t stack_top;
	uint32_t question; /* the last that it asked */
	bool exempt, refused, rested;
};

/* For one job. */
struct worker_key {
	struct mg_value text; /* of type MG_NULL if the job has no key */
	struct mg_id binding;
};

struct worker {
	struct mg_open open;
	int socket;
	struct mg_block *block; /* its job's */
	struct mg_block *own_block; /* while it runs fed jobs, which bring theirs; else NULL */
	sqlite3 *db;

	/* For one job. */
	struct mg_job job;
	struct mg_items items;
	struct mg_error error;
	int sqlite_result; /* the extended code of SQLite's latest failure */
	struct mg_receipt receipt; /* as last published */
	struct worker_reply reply;
	struct worker_key key;
	enum mg_state phase; /* as last set; MG_COMMIT_CRITICAL inside the fence */
	int64_t phase_since_ns;
	struct encoder *encoding; /* the rows of the statement that is being stepped go here */
	bool stopped; /* a check has failed, and so will every later one */
	bool unstoppable; /* rolling back, which must not be interrupted */

	bool outdated; /* when it was opened, the database needed worker/db/upgrade.h */
	bool busy; /* with a job */
	bool spent; /* it must exit after this job, even if it is a session's */
	struct worker_turn turn;
	struct worker_transaction transaction;
	struct worker_guard guard;
	struct worker_counters counters;
	struct worker_tally tally;
	struct worker_shape shape;
	struct worker_limits limits;
	struct worker_disk disk;
	struct worker_space space;
	struct worker_heap heap;
	struct cache *cache;
	struct scope *scope; /* NULL unless the job's credential has rules */
	struct stored *stored; /* a Hrana stream's SQL texts; NULL if it has none */
};

bool ops_run(struct worker *);
