#include "worker/db/markers.h"

#include "worker/db/counters.h"
#include "worker/db/limits.h"
#include "worker/db/sql.h"
#include "worker/db/tables.h"
#include "worker/job.h"

#define FORMAT_VERSION 3
#define STATE_ROW 1
#define SHORT_MARKERS 60 /* up to format 2 */

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as they lie");

/* As stored, with no padding. */
struct stored_header {
	uint32_t version, count;
	uint64_t epoch, key_count, key_bytes;
	struct mg_id nonce;
	uint8_t needs_strings, gap[3];
	uint32_t sqlite_version;
	uint64_t restored;
};

struct stored_marker {
	struct mg_writer writer;
	struct mg_receipt receipt;
	uint64_t fingerprint;
	uint32_t final, unused;
};

struct short_marker {
	struct mg_id intent;
	uint8_t receipt[28]; /* the start of a struct mg_receipt */
	uint32_t final;
};

#define SHORT_BYTES (sizeof(struct stored_header) + SHORT_MARKERS * sizeof(struct short_marker))

_Static_assert(offsetof(struct mg_receipt, statement_index) == 24 && SHORT_BYTES == 2944 &&
	sizeof(struct stored_header) + MG_ROW_MARKERS * sizeof(struct stored_marker) ==
	    MARKERS_BYTES,
    "the layout is part of every tenant's file");

/* With a read lock already held, SQLite returns SQLITE_BUSY without calling the busy handler. */
static int
open_blob(struct worker *worker, int row, bool write, sqlite3_blob **out)
{
	int result, attempt = 0;

	do
		result = sqlite3_blob_open(
		    worker->db, "main", "sqlite_mg_state", "state", row, write, out);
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
	if (size != (header.version < FORMAT_VERSION ? (int)SHORT_BYTES : MARKERS_BYTES))
		return fail_damaged(worker);
	markers->epoch = header.epoch;
	markers->restored = header.restored;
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
	result = open_blob(worker, STATE_ROW, false, &out->blob);
	out->missing = result == SQLITE_ERROR;
	ok = out->missing || (check(worker, result) && read_header(worker, out));
	markers_close(out);
	return ok;
}

/* Makes a row of zeroes. The table or the row may exist already, if another worker made it since
 * this one last looked. */
static bool
create_row(struct worker *worker, int row, bool replace, bool *created)
{
	struct mg_counters counters = counters_read(worker);
	bool exempt = worker->space.exempt;
	sqlite3_stmt *insert = NULL;
	bool ok;

	if (limits_lift(worker) &&
	    tables_create(worker, "sqlite_mg_state",
		"CREATE TABLE main.sqlite_mg_state(id INTEGER PRIMARY KEY, state BLOB NOT NULL)"))
		insert = sql_prepare(worker,
		    "INSERT INTO main.sqlite_mg_state VALUES (?, zeroblob(?)) "
		    "ON CONFLICT DO UPDATE SET state = excluded.state WHERE ?");
	if (insert != NULL) {
		sqlite3_bind_int(insert, 1, row);
		sqlite3_bind_int(insert, 2, MARKERS_BYTES);
		sqlite3_bind_int(insert, 3, replace);
	}
	ok = sql_finish(worker, insert);
	*created = sqlite3_changes64(worker->db) > 0;
	counters_write(worker, counters);
	return ok && (exempt || limits_restore(worker));
}

static bool
open_row(struct worker *worker, int row, sqlite3_blob **out, bool *created)
{
	int result = open_blob(worker, row, true, out);

	if (result == SQLITE_ERROR) {
		if (!create_row(worker, row, false, created))
			return false;
		result = open_blob(worker, row, true, out);
	}
	return result == SQLITE_ERROR ? fail_damaged(worker) : check(worker, result);
}

/* An intent from before the upgrade may still need its marker. */
static bool
lengthen_markers(struct worker *worker, struct markers *markers)
{
	struct short_marker old[SHORT_MARKERS];
	bool created,
	    ok = check(worker,
		sqlite3_blob_read(markers->blob, old, sizeof old, sizeof(struct stored_header)));

	markers_close(markers);
	ok = ok && create_row(worker, STATE_ROW, true, &created) &&
	    open_row(worker, STATE_ROW, &markers->blob, &created) &&
	    markers_write_header(worker, markers);
	for (uint32_t i = 0; ok && i < SHORT_MARKERS; i++) {
		struct mg_marker marker = { .writer.intent = old[i].intent,
			.final = old[i].final != 0 };

		memcpy(&marker.receipt, old[i].receipt, sizeof old[i].receipt);
		ok = mg_id_is_zero(&old[i].intent) || markers_write(worker, markers, i, &marker);
	}
	return ok;
}

bool
markers_open(struct worker *worker, struct markers *out)
{
	*out = (struct markers){ .sqlite_version = SQLITE_VERSION_NUMBER };
	if (!open_row(worker, STATE_ROW, &out->blob, &out->missing))
		return false;
	if (out->missing)
		return markers_write_header(worker, out);
	return read_header(worker, out) &&
	    (sqlite3_blob_bytes(out->blob) == MARKERS_BYTES || lengthen_markers(worker, out));
}

bool
markers_write_header(struct worker *worker, const struct markers *markers)
{
	struct stored_header header = { .version = FORMAT_VERSION,
		.count = MG_ROW_MARKERS,
		.epoch = markers->epoch,
		.restored = markers->restored,
		.key_count = (uint64_t)markers->key_count,
		.key_bytes = (uint64_t)markers->key_bytes,
		.nonce = markers->nonce,
		.needs_strings = markers->needs_strings,
		.sqlite_version = (uint32_t)markers->sqlite_version };

	return check(worker, sqlite3_blob_write(markers->blob, &header, sizeof header, 0));
}

static int
row_of(uint32_t number)
{
	return STATE_ROW + (int)(number / MG_ROW_MARKERS);
}

static int
offset_of(uint32_t number)
{
	return (int)(sizeof(struct stored_header) +
	    number % MG_ROW_MARKERS * sizeof(struct stored_marker));
}

bool
markers_write(struct worker *worker, const struct markers *markers, uint32_t number,
    const struct mg_marker *marker)
{
	struct stored_marker stored = { marker->writer, marker->receipt, marker->fingerprint,
		marker->final, 0 };
	sqlite3_blob *further = NULL;
	bool first = row_of(number) == STATE_ROW, created;
	bool ok = (first || open_row(worker, row_of(number), &further, &created)) &&
	    check(worker,
		sqlite3_blob_write(
		    first ? markers->blob : further, &stored, sizeof stored, offset_of(number)));

	sqlite3_blob_close(further);
	return ok;
}

/* A row that no write has needed is missing. */
static bool
read_row(struct worker *worker, int row, struct mg_marker out[MG_ROW_MARKERS])
{
	struct stored_marker stored[MG_ROW_MARKERS] = { 0 };
	sqlite3_blob *blob;
	int result = open_blob(worker, row, false, &blob);
	bool ok = (result == SQLITE_ERROR && row != STATE_ROW) ||
	    (check(worker, result) &&
		check(worker, sqlite3_blob_read(blob, stored, sizeof stored, offset_of(0))));

	sqlite3_blob_close(blob);
	memset(out, 0, MG_ROW_MARKERS * sizeof *out);
	for (size_t i = 0; i < MG_ROW_MARKERS; i++) {
		out[i].writer = stored[i].writer;
		out[i].receipt = stored[i].receipt;
		out[i].fingerprint = stored[i].fingerprint;
		out[i].final = stored[i].final != 0;
	}
	return ok;
}

bool
markers_read(struct worker *worker, struct mg_marker out[MG_MARKERS])
{
	for (uint32_t first = 0; first < MG_MARKERS; first += MG_ROW_MARKERS)
		if (!read_row(worker, row_of(first), out + first))
			return false;
	return true;
}

void
markers_close(struct markers *markers)
{
	sqlite3_blob_close(markers->blob);
	markers->blob = NULL;
}
