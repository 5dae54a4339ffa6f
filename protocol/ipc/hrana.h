/* protocol/ipc/hrana.h: a job of MG_OP_HRANA: the requests of one pipeline, or a cursor's batch.
 * Its items are any KEY, and then for each request a REQUEST followed by
 *
 *   execute              a step              step    CONDITIONs, STEP, a text, its arguments
 *   batch                any number of them  text    SQL or SQL_ID
 *   sequence, describe   a text
 *   store_sql            SQL_ID, SQL
 *   close_sql            SQL_ID
 *
 * Only the last request may be a close. STEP says whether rows are wanted. An argument is a PARAM,
 * after a NAME as the client gave it if it has one. The result is the array "results" of a
 * pipeline, or the lines of a cursor after its first. A statement's failure is part of that result,
 * and no failure of the job. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define MG_HRANA_REQUESTS(X) \
	X(CLOSE, "close") \
	X(EXECUTE, "execute") \
	X(BATCH, "batch") \
	X(SEQUENCE, "sequence") \
	X(DESCRIBE, "describe") \
	X(STORE_SQL, "store_sql") \
	X(CLOSE_SQL, "close_sql") \
	X(GET_AUTOCOMMIT, "get_autocommit")

#define MG_AS_HRANA_REQUEST(id, name) MG_HRANA_##id,
#define MG_AS_HRANA_NAME(id, name) (name),
enum mg_hrana_request {
	MG_HRANA_REQUESTS(MG_AS_HRANA_REQUEST) MG_HRANA_NREQUESTS
};

/* A condition stands before its operands. Its item is the kind, plus MG_NCONDITIONS times a number:
 * for OK and ERROR an earlier step, and otherwise how many operands follow. */
enum mg_condition {
	MG_IF_OK,
	MG_IF_ERROR,
	MG_IF_NOT,
	MG_IF_AND,
	MG_IF_OR,
	MG_IF_AUTOCOMMIT,
	MG_NCONDITIONS
};

/* What changes(), total_changes() and last_insert_rowid() give. */
struct mg_counters {
	int64_t changes, total, rowid;
};

struct mg_hrana_job {
	/* Of a stream that had no worker until now: what the baton has carried for it. */
	struct mg_counters counters;
	bool aborted;

	bool resumes; /* the stream has kept this worker since its last request */
	bool cursor;
};
