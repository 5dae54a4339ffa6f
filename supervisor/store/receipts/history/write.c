#include "supervisor/store/receipts/history/write.h"

#include <stdlib.h>
#include <sys/param.h>

#include "protocol/system/fault.h"

#define HASH_SPACE (INT64_C(1) << HISTORY_HASH_BITS)
/* The sweep covers all hashes this many times while the history's outcomes are replaced once. The
 * small index then holds about a 32nd of the ids, and a page of the large one takes a dozen at a
 * time. */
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
insert_outcomes(struct history *history, const struct history_batch *batch,
    struct index_entry *entries, size_t *count, struct mg_error *error)
{
	uint8_t bytes[STORED_RECEIPT_SIZE];
	MG_AUTO_STATEMENT *insert = NULL, *tally = NULL;
	bool ok = history_prepare(
		      history, "INSERT OR IGNORE INTO outcomes VALUES (?, ?)", &insert, error) &&
	    history_prepare(history,
		"INSERT INTO shelves (tenant, kind, count) VALUES (?, ?, 1)"
		" ON CONFLICT DO UPDATE SET count = count + 1",
		&tally, error);

	for (size_t i = 0; ok && i < batch->count; i++) {
		const struct receipt_record *record = &batch->outcomes[i]->record;
		int64_t stamp = batch->outcomes[i]->stamp;
		size_t length = stored_receipt_encode(record, bytes);

		sqlite3_bind_int64(insert, 1, stamp);
		sqlite3_bind_blob(insert, 2, bytes, (int)length, SQLITE_STATIC);
		ok = history_run(history, insert, error);
		if (!ok || sqlite3_changes(history->db) == 0)
			continue;
		quota_bind(tally, record);
		ok = history_run(history, tally, error);
		entries[(*count)++] =
		    (struct index_entry){ history_hash(history, BY_QUERY_ID, &record->status.id),
			    stamp };
		if (receipt_has_key(record))
			entries[(*count)++] =
			    (struct index_entry){ history_hash(history, BY_KEY, &record->key),
				    stamp };
	}
	return ok;
}

/* In order, so that each page is written once however small the cache is. */
static bool
insert_entries(
    struct history *history, struct index_entry *entries, size_t count, struct mg_error *error)
{
	MG_AUTO_STATEMENT *insert = NULL;
	bool ok =
	    history_prepare(history, "INSERT OR IGNORE INTO new_ids VALUES (?, ?)", &insert, error);

	qsort(entries, count, sizeof *entries, compare_entries);
	for (size_t i = 0; ok && i < count; i++) {
		sqlite3_bind_int64(insert, 1, entries[i].hash);
		sqlite3_bind_int64(insert, 2, entries[i].stamp);
		ok = history_run(history, insert, error);
	}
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

/* Always changes the state, so that even a batch which the history had already ends in a sync. */
static bool
sweep(struct history *history, int64_t changed, int64_t used, struct mg_error *error)
{
	int64_t per_sweep = used / BYTES_PER_OUTCOME / SWEEPS_PER_TURNOVER + 2;
	int64_t step = HASH_SPACE / per_sweep * MIN(changed, per_sweep - 1);
	/* From, to; the stamp before which all outcomes are gone, and the one before which some
	 * are. */
	int64_t range[4] = { 0 }, next;

	if (!history_query(history,
		"SELECT sweep, sweep + ?, (SELECT min(stamp) FROM outcomes),"
		" max(since, (SELECT max(since) FROM shelves)) FROM state",
		&step, range, error))
		return false;
	next = range[1] < HASH_SPACE ? range[1] : 0;
	return history_query(history,
		   "INSERT OR IGNORE INTO old_ids SELECT * FROM new_ids WHERE hash >= ? AND hash < ?",
		   range, NULL, error) &&
	    history_query(
		history, "DELETE FROM new_ids WHERE hash >= ? AND hash < ?", range, NULL, error) &&
	    (range[3] == 0 ||
		history_query(history,
		    "DELETE FROM old_ids WHERE hash >= ?1 AND hash < ?2 AND stamp < ?4 AND (stamp < ?3"
		    " OR NOT EXISTS (SELECT 1 FROM outcomes WHERE stamp = old_ids.stamp))",
		    range, NULL, error)) &&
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
	int64_t changed;
	struct space space;

	if (!insert_batch(history, batch, error) || !measure(history, &space, error) ||
	    (batch->expiry.size_limit != 0 &&
		!history_expire(history, &batch->expiry, &batch->expired, error)))
		return false;
	changed = MAX((int64_t)batch->count, batch->expired.count);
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

/* The statement takes the tenant, and then two numbers. */
static bool
save_for_tenant(struct history *history, const char *sql, const struct mg_id *tenant, int64_t first,
    int64_t second, struct mg_error *error)
{
	MG_AUTO_STATEMENT *insert = NULL;

	if (!history_create(history, HISTORY_PATH, error) ||
	    !history_prepare(history, sql, &insert, error))
		return false;
	sqlite3_bind_blob(insert, 1, tenant->bytes, sizeof tenant->bytes, SQLITE_STATIC);
	sqlite3_bind_int64(insert, 2, first);
	sqlite3_bind_int64(insert, 3, second);
	return history_run(history, insert, error);
}

bool
history_save_restore(struct history *history, const struct mg_id *tenant, int64_t stamp,
    uint64_t kept_epoch, struct mg_error *error)
{
	return save_for_tenant(history, "INSERT OR IGNORE INTO restores VALUES (?, ?, ?)", tenant,
	    stamp, (int64_t)kept_epoch, error);
}

bool
history_save_forgotten(
    struct history *history, const struct mg_id *tenant, int64_t date_ms, struct mg_error *error)
{
	return save_for_tenant(history,
	    "INSERT INTO shelves (tenant, kind, forgotten_ms) VALUES (?1, ?2, ?3)"
	    " ON CONFLICT DO UPDATE SET forgotten_ms = max(forgotten_ms, ?3)",
	    tenant, QUOTA_COMMITS, date_ms, error);
}
