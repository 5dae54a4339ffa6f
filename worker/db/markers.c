#include "worker/db/markers.h"

#include "worker/db/counters.h"
#include "worker/db/limits.h"
#include "worker/db/sql.h"
#include "worker/db/tables.h"
#include "worker/job.h"

#define FORMAT_VERSION 2
#define STATE_ROW 1

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as they lie");

/* As stored, with no padding. */
struct stored_header {
	uint32_t version, count;
	uint64_t epoch, key_count, key_bytes;
	struct mg_id nonce;
	uint8_t needs_strings, gap[3];
	uint32_t sqlite_version;
	uint8_t unused[8];
};

struct stored_marker {
	struct mg_id intent;
	uint8_t receipt[28]; /* a struct mg_receipt, without its padding */
	uint32_t final;
};

_Static_assert(offsetof(struct mg_receipt, statement_index) == 24 &&
	sizeof(struct stored_header) + MG_MARKERS * sizeof(struct stored_marker) == MARKERS_BYTES,
    "the layout is part of every tenant's file");

/* With a read lock already held, SQLite returns SQLITE_BUSY without calling the busy handler. */
static int
open_blob(struct worker *worker, bool write, sqlite3_blob **out)
{
	int result, attempt = 0;

	do
		result = sqlite3_blob_open(
		    worker->db, "main", "sqlite_mg_state", "state", STATE_ROW, write, out);
	while (result == SQLITE_BUSY && worker->busy && job_pause(worker, attempt++));
	return result;
}

static bool
check(struct worker *worker, int result)
{
	return result == SQLITE_OK || sql_fail(worker, worker->db, result);
}

static bool
fail_damaged(struct worker *worker)
{
	return mg_fail(&worker->error, MG_QUERY_FAILED,
	    "table sqlite_mg_state is not as Mudguard wrote it; stop mgd and delete the table's row, "
	    "and it will be made again");
}

static bool
read_header(struct worker *worker, struct markers *markers)
{
	struct stored_header header = { 0 };
	int size = sqlite3_blob_bytes(markers->blob);

	if (!check(worker,
		sqlite3_blob_read(markers->blob, &header,
		    size < (int)sizeof header ? size : (int)sizeof header, 0)))
		return false;
	if (header.version > FORMAT_VERSION)
		return mg_fail(&worker->error, MG_QUERY_FAILED,
		    "the database's sqlite_mg_ tables have format version %u, and this Mudguard reads up to "
		    "%d; upgrade it",
		    header.version, FORMAT_VERSION);
	if (size != MARKERS_BYTES)
		return fail_damaged(worker);
	markers->epoch = header.epoch;
	markers->key_count = (int64_t)header.key_count;
	markers->key_bytes = (int64_t)header.key_bytes;
	markers->nonce = header.nonce;
	markers->needs_strings = header.needs_strings != 0;
	markers->sqlite_version = (int)header.sqlite_version;
	return true;
}

bool
markers_peek(struct worker *worker, struct markers *out)
{
	int result;
	bool ok;

	*out = (struct markers){ 0 };
	result = open_blob(worker, false, &out->blob);
	out->missing = result == SQLITE_ERROR;
	ok = out->missing || (check(worker, result) && read_header(worker, out));
	markers_close(out);
	return ok;
}

/* The table or its row may exist already, if another worker made it since this one last looked. */
static bool
create_row(struct worker *worker, bool *created)
{
	struct mg_counters counters = counters_read(worker);
	bool exempt = worker->space.exempt;
	sqlite3_stmt *insert = NULL;
	bool ok;

	if (limits_lift(worker) &&
	    tables_create(worker, "sqlite_mg_state",
		"CREATE TABLE main.sqlite_mg_state(id INTEGER PRIMARY KEY, state BLOB NOT NULL)"))
		insert = sql_prepare(
		    worker, "INSERT OR IGNORE INTO main.sqlite_mg_state VALUES (?, zeroblob(?))");
	if (insert != NULL) {
		sqlite3_bind_int(insert, 1, STATE_ROW);
		sqlite3_bind_int(insert, 2, MARKERS_BYTES);
	}
	ok = sql_finish(worker, insert);
	*created = sqlite3_changes64(worker->db) > 0;
	counters_write(worker, counters);
	return ok && (exempt || limits_restore(worker));
}

bool
markers_open(struct worker *worker, struct markers *out)
{
	int result;

	*out = (struct markers){ 0 };
	result = open_blob(worker, true, &out->blob);
	if (result == SQLITE_ERROR) {
		if (!create_row(worker, &out->missing))
			return false;
		out->sqlite_version = SQLITE_VERSION_NUMBER;
		result = open_blob(worker, true, &out->blob);
	}
	if (result == SQLITE_ERROR)
		return fail_damaged(worker);
	return check(worker, result) &&
	    (out->missing ? markers_write_header(worker, out) : read_header(worker, out));
}

bool
markers_write_header(struct worker *worker, const struct markers *markers)
{
	struct stored_header header = { .version = FORMAT_VERSION,
		.count = MG_MARKERS,
		.epoch = markers->epoch,
		.key_count = (uint64_t)markers->key_count,
		.key_bytes = (uint64_t)markers->key_bytes,
		.nonce = markers->nonce,
		.needs_strings = markers->needs_strings,
		.sqlite_version = (uint32_t)markers->sqlite_version };

	return check(worker, sqlite3_blob_write(markers->blob, &header, sizeof header, 0));
}

static int
marker_offset(uint32_t number)
{
	return (int)(sizeof(struct stored_header) + number * sizeof(struct stored_marker));
}

bool
markers_write(struct worker *worker, const struct markers *markers, uint32_t number,
    const struct mg_marker *marker)
{
	struct stored_marker stored = { .intent = marker->intent, .final = marker->final };

	memcpy(stored.receipt, &marker->receipt, sizeof stored.receipt);
	return check(worker,
	    sqlite3_blob_write(markers->blob, &stored, sizeof stored, marker_offset(number)));
}

bool
markers_read(struct worker *worker, const struct markers *markers, struct mg_marker out[MG_MARKERS])
{
	struct stored_marker stored[MG_MARKERS];

	if (!check(
		worker, sqlite3_blob_read(markers->blob, stored, sizeof stored, marker_offset(0))))
		return false;
	memset(out, 0, MG_MARKERS * sizeof *out);
	for (size_t i = 0; i < MG_MARKERS; i++) {
		out[i].intent = stored[i].intent;
		out[i].final = stored[i].final != 0;
		memcpy(&out[i].receipt, stored[i].receipt, sizeof stored[i].receipt);
	}
	return true;
}

void
markers_close(struct markers *markers)
{
	sqlite3_blob_close(markers->blob);
	markers->blob = NULL;
}
