/* protocol/ipc/job.h: one piece of work for a worker: a fixed part, and a list of items. */
#pragma once
#include "protocol/api/id.h"
#include "protocol/api/value.h"
#include "protocol/ipc/hrana.h"
#include "protocol/text/buffer.h"

enum mg_op {
	MG_OP_SQL,
	MG_OP_PREPARE, /* plan the one statement, and run nothing */
	MG_OP_CHECKPOINT,
	MG_OP_RECONCILE,
	MG_OP_UPKEEP, /* an operator's action on the whole database; arguments say which */
	MG_OP_MIGRATE,
	MG_OP_HRANA, /* see protocol/ipc/hrana.h */
	MG_OP_DUMP, /* the result is SQL text that makes the database anew */
};

/* The result that a worker sends for each:
 *   json, arrow    the whole body
 *   arrow-stream   through a pipe, all but the end marker, which mgd adds after success
 *   typed          members without braces, "columns":...,"last_insert_rowid":... or "results":...,
 *                  to which mgd adds the id and the outcome. A keyed write always sends this.
 *   any, paged     chunks, each a struct mg_chunk and its bytes: first the "columns" array (empty
 *                  for json), then the "rows" array of each page, of which there is at least one */
#define MG_FORMATS(X) \
	X(MG_FORMAT_JSON, "json", "application/json") \
	X(MG_FORMAT_TYPED, "typed", "application/json") \
	X(MG_FORMAT_ARROW, "arrow", "application/vnd.apache.arrow.file") \
	X(MG_FORMAT_ARROW_STREAM, "arrow-stream", "application/vnd.apache.arrow.stream")

#define MG_AS_FORMAT(id, ...) id,
enum mg_format {
	MG_FORMATS(MG_AS_FORMAT) MG_NFORMATS
};

struct mg_chunk {
	uint32_t rows, bytes;
};

struct mg_job {
	uint64_t generation; /* of the worker's block, for this job */
	struct mg_id query_id;
	enum mg_op op;
	enum mg_format format;
	int64_t max_rows, max_bytes;
	int64_t page_rows, page_bytes; /* 0 unless paged; the token limit is folded into bytes */
	int64_t wait_ms; /* CHECKPOINT: how long to wait for readers */
	/* For idempotency keys, by mgd's clock, which knows of jumps: what to add to the monotonic
	 * clock for Unix time, and the latest expiry that has really passed. */
	int64_t unix_offset_ms, expired_ms;
	int64_t key_lifetime_ms; /* if not 0, in place of idempotency_retention */
	/* The last so many bytes of the message's payload are the credential's rules, with a NUL;
	 * 0 if it has none. They name tables and columns as these were called at that Unix time. */
	uint32_t rules_size;
	int64_t rules_since_ms;
	struct mg_hrana_job hrana;
	bool truncate; /* CHECKPOINT: the tenant is going idle, so leave an empty WAL */
	bool read_only, atomic;
	bool page_has_columns; /* their names count towards page_bytes */
	bool rows_only; /* of the tenant's file, it may change nothing else */
	bool follows_copies; /* some credential of the tenant has rules; see worker/scope/lineage.h
	                      */
	/* Atomic and typed SQL that only changes things, and whose result has
	 * worker/run/effects.h's report. It may have RETURNING even with a key. A rehearsal is then
	 * rolled back. */
	bool effects, rehearsal;
	bool batch; /* each SQL item is one statement, with parameters of its own */
	bool prepared; /* the SQL was planned before, in this session */
	bool session; /* transactions, settings and temporary objects outlive the job */
	bool keep; /* stay for another job, if the connection is as good as new */
};

/* Items stand in this order: a key, projected columns, arguments, then each SQL text followed by
 * its parameters. A named parameter is a NAME, without its sigil, followed by a PARAM. */
enum mg_item_kind {
	MG_ITEM_KEY,
	MG_ITEM_COLUMN,
	MG_ITEM_ARGUMENT,
	MG_ITEM_SQL, /* holds no NUL */
	MG_ITEM_NAME,
	MG_ITEM_PARAM,
	/* Only for MG_OP_HRANA. Each is an integer. */
	MG_ITEM_REQUEST,
	MG_ITEM_CONDITION,
	MG_ITEM_STEP,
	MG_ITEM_SQL_ID,
};

/* A reading position. Copy it to come back. */
struct mg_items {
	const char *next, *end;
};

void mg_items_add(struct mg_buffer *, enum mg_item_kind, const struct mg_value *);
void mg_items_add_text(struct mg_buffer *, enum mg_item_kind, const char *, size_t length);
/* Takes the next item if it is of this kind. Its bytes lie in the list, and a NUL follows them. */
bool mg_items_take(struct mg_items *, enum mg_item_kind, struct mg_value *out);
/* The same, passing over items of other kinds. */
bool mg_items_find(struct mg_items *, enum mg_item_kind, struct mg_value *out);
