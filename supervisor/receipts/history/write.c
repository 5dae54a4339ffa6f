#include "supervisor/receipts/history/write.h"

#include <stdlib.h>
#include <sys/param.h>

#include "protocol/ipc/fault.h"
#include "shm/clock.h"

/* Clients ask after a lost reply within seconds, and read a forgotten id as "not committed". */
#define LEAST_RETENTION_US (INT64_C(600) * 1000000)
#define MOST_EXPIRED_AT_ONCE 32768
#define BYTES_PER_OUTCOME 160
#define HASH_SPACE (INT64_C(1) << HISTORY_HASH_BITS)
/* The sweep goes round this often while the history is replaced once. The small index then holds
 * about a 32nd of the ids, and a page of the large one takes a dozen at a time. */
#define SWEEPS_PER_TURNOVER 16

struct index_entry {
	int64_t hash, stamp;
};

static int
compare_entries(const void *left, const void *right)
{
	const struct index_entry *a = left, *b = right;

	return (a->hash > b->hash) - (a->hash < b->hash);
}

static bool
run(struct history *history, sqlite3_stmt *statement, struct mg_error *error)
{
	bool ok = sqlite3_step(statement) == SQLITE_DONE || history_fail(history, error);

	sqlite3_reset(statement);
	return ok;
}

static bool
prepare(struct history *history, const char *sql, sqlite3_stmt **out, struct mg_error *error)
{
	return sqlite3_prepare_v2(history->db, sql, -1, out, NULL) == SQLITE_OK ||
	    history_fail(history, error);
}

static bool
insert_outcomes(struct history *history, const struct history_batch *batch,
    struct index_entry *entries, size_t *count, struct mg_error *error)
{
	uint8_t bytes[STORED_RECEIPT_SIZE];
	sqlite3_stmt *insert;
	bool ok = prepare(history, "INSERT OR IGNORE INTO outcomes VALUES (?, ?)", &insert, error);

	for (size_t i = 0; ok && i < batch->count; i++) {
		const struct receipt_record *record = &batch->outcomes[i]->record;
		int64_t stamp = batch->outcomes[i]->stamp;
		size_t length = stored_receipt_encode(record, bytes);

		sqlite3_bind_int64(insert, 1, stamp);
		sqlite3_bind_blob(insert, 2, bytes, (int)length, SQLITE_STATIC);
		ok = run(history, insert, error);
		if (sqlite3_changes(history->db) == 0)
			continue;
		entries[(*count)++] =
		    (struct index_entry){ history_hash(history, BY_QUERY_ID, &record->status.id),
			    stamp };
		if (!mg_id_is_zero(&record->key))
			entries[(*count)++] =
			    (struct index_entry){ history_hash(history, BY_KEY, &record->key),
				    stamp };
	}
	sqlite3_finalize(insert);
	return ok;
}

/* In order, so that each page is written once however small the cache is. */
static bool
insert_entries(
    struct history *history, struct index_entry *entries, size_t count, struct mg_error *error)
{
	sqlite3_stmt *insert;
	bool ok = prepare(history, "INSERT OR IGNORE INTO new_ids VALUES (?, ?)", &insert, error);

	qsort(entries, count, sizeof *entries, compare_entries);
	for (size_t i = 0; ok && i < count; i++) {
		sqlite3_bind_int64(insert, 1, entries[i].hash);
		sqlite3_bind_int64(insert, 2, entries[i].stamp);
		ok = run(history, insert, error);
	}
	sqlite3_finalize(insert);
	return ok;
}

static bool
insert_batch(struct history *history, const struct history_batch *batch, struct mg_error *error)
{
	struct index_entry *entries;
	size_t count = 0;
	bool ok;

	if (batch->count == 0)
		return true;
	if ((entries = calloc(2 * batch->count, sizeof *entries)) == NULL)
		return mg_fail_errno(error, "could not add to " HISTORY_PATH);
	ok = insert_outcomes(history, batch, entries, &count, error) &&
	    insert_entries(history, entries, count, error) &&
	    history_query(history,
		"UPDATE state SET moved = max(moved, (SELECT max(stamp) FROM outcomes))", NULL,
		NULL, error);
	free(entries);
	return ok;
}

struct space {
	int64_t used, spare; /* bytes */
};

static bool
measure(struct history *history, struct space *out, struct mg_error *error)
{
	int64_t pages = 0, spare = 0, page_size = 0;
	bool ok = history_query(history, "PRAGMA page_count", NULL, &pages, error) &&
	    history_query(history, "PRAGMA freelist_count", NULL, &spare, error) &&
	    history_query(history, "PRAGMA page_size", NULL, &page_size, error);

	*out = (struct space){ (pages - spare) * page_size, spare * page_size };
	return ok;
}

/* The stamp that has this many outcomes before it. */
static bool
stamp_after(struct history *history, int64_t count, int64_t *stamp, struct mg_error *error)
{
	*stamp = INT64_MAX;
	return history_query(history, "SELECT stamp FROM outcomes ORDER BY 1 LIMIT 1 OFFSET ?",
	    &count, stamp, error);
}

static bool
expire(struct history *history, const struct history_batch *batch, int64_t used, int64_t *expired,
    struct mg_error *error)
{
	int64_t now = mg_unix_us(), excess = used - batch->size_limit;
	int64_t surplus = MIN(howmany(excess, BYTES_PER_OUTCOME), MOST_EXPIRED_AT_ONCE);
	int64_t by_age = now - batch->retention_ms * 1000, by_size = 0, most, cutoff;

	if ((excess > 0 && !stamp_after(history, surplus, &by_size, error)) ||
	    !stamp_after(history, MOST_EXPIRED_AT_ONCE, &most, error))
		return false;
	cutoff = MIN(MAX(by_age, by_size), MIN(now - LEAST_RETENTION_US, most));
	if (!history_query(history, "DELETE FROM outcomes WHERE stamp < ?", &cutoff, NULL, error))
		return false;
	*expired = sqlite3_changes(history->db);
	return *expired == 0 ||
	    (history_query(
		 history, "UPDATE state SET since = max(since, ?)", &cutoff, NULL, error) &&
		history_query(
		    history, "DELETE FROM restores WHERE stamp < ?", &cutoff, NULL, error));
}

/* Always changes the state, so that even a batch which the history had already ends in a sync. */
static bool
sweep(struct history *history, int64_t changed, int64_t used, struct mg_error *error)
{
	int64_t per_sweep = used / BYTES_PER_OUTCOME / SWEEPS_PER_TURNOVER + 2;
	int64_t step = HASH_SPACE / per_sweep * MIN(changed, per_sweep - 1);
	int64_t range[3] = { 0 }, next; /* from, to, and the oldest stamp that is kept */

	if (!history_query(
		history, "SELECT sweep, sweep + ?, since FROM state", &step, range, error))
		return false;
	next = range[1] < HASH_SPACE ? range[1] : 0;
	return history_query(history,
		   "INSERT OR IGNORE INTO old_ids SELECT * FROM new_ids WHERE hash >= ? AND hash < ?",
		   range, NULL, error) &&
	    history_query(
		history, "DELETE FROM new_ids WHERE hash >= ? AND hash < ?", range, NULL, error) &&
	    (range[2] == 0 ||
		history_query(history,
		    "DELETE FROM old_ids WHERE hash >= ? AND hash < ? AND stamp < ?", range, NULL,
		    error)) &&
	    history_query(history, "UPDATE state SET sweep = ?", &next, NULL, error);
}

/* A busy history uses its spare pages again. One that has shrunk gives them back. */
static bool
shrink(struct history *history, struct mg_error *error)
{
	struct space space;

	return measure(history, &space, error) &&
	    (space.spare <= space.used / 8 ||
		history_exec(history, "PRAGMA incremental_vacuum(4096)", error));
}

static bool
write_batch(struct history *history, struct history_batch *batch, struct mg_error *error)
{
	int64_t expired = 0, changed;
	struct space space;

	if (!insert_batch(history, batch, error) || !measure(history, &space, error) ||
	    (batch->size_limit != 0 && !expire(history, batch, space.used, &expired, error)))
		return false;
	changed = MAX((int64_t)batch->count, expired);
	batch->more_to_expire = expired == MOST_EXPIRED_AT_ONCE ||
	    (expired > 0 && space.used - batch->size_limit > 2 * expired * BYTES_PER_OUTCOME);
	if (mg_fault("history-batch"))
		return mg_fail(
		    error, MG_QUERY_FAILED, "could not use " HISTORY_PATH ": disk I/O error");
	return (changed == 0 || sweep(history, changed, space.used, error)) &&
	    shrink(history, error);
}

bool
history_save(struct history *history, struct history_batch *batch, struct mg_error *error)
{
	bool ok = history_create(history, HISTORY_PATH, error) &&
	    history_exec(history, "BEGIN IMMEDIATE", error) && write_batch(history, batch, error) &&
	    history_exec(history, "COMMIT", error);

	history_end(history);
	mg_fault("after-history-batch");
	return ok;
}

bool
history_save_restore(struct history *history, const struct mg_id *tenant, int64_t stamp,
    uint64_t kept_epoch, struct mg_error *error)
{
	sqlite3_stmt *insert;
	bool ok;

	if (!history_create(history, HISTORY_PATH, error) ||
	    !prepare(history, "INSERT OR IGNORE INTO restores VALUES (?, ?, ?)", &insert, error))
		return false;
	sqlite3_bind_blob(insert, 1, tenant->bytes, sizeof tenant->bytes, SQLITE_STATIC);
	sqlite3_bind_int64(insert, 2, stamp);
	sqlite3_bind_int64(insert, 3, (int64_t)kept_epoch);
	ok = run(history, insert, error);
	sqlite3_finalize(insert);
	return ok;
}
