/* supervisor/store/receipts/history/read.c: searching the history. */
#include "supervisor/store/receipts/history/history.h"

#define IN_INDEX(table) \
	"SELECT i.stamp, receipt FROM " table " AS i CROSS JOIN outcomes USING (stamp)" \
	" WHERE hash = ?3 AND i.stamp < ?1 AND i.stamp >= ?2"

static const char by_hash[] =
    IN_INDEX("new_ids") " UNION ALL " IN_INDEX("old_ids") " ORDER BY 1 DESC";
static const char by_time[] =
    "SELECT stamp, receipt FROM outcomes WHERE stamp < ?1 AND stamp >= ?2 ORDER BY 1 DESC";

static bool
visit_rows(
    struct history *history, sqlite3_stmt *rows, struct history_walk *walk, struct mg_error *error)
{
	int code;

	sqlite3_bind_int64(rows, 1, walk->before);
	sqlite3_bind_int64(rows, 2, walk->since);
	while ((code = sqlite3_step(rows)) == SQLITE_ROW) {
		const uint8_t *bytes = sqlite3_column_blob(rows, 1);
		int64_t stamp = sqlite3_column_int64(rows, 0);
		struct receipt_record record;

		if (stamp >= walk->before)
			return history_damaged(history, "its outcomes are out of order", error);
		if (!stored_receipt_decode(bytes, (size_t)sqlite3_column_bytes(rows, 1), &record))
			return history_damaged(history, "an outcome fails its checksum", error);
		walk->before = stamp;
		if (!walk->visit(walk->arg, stamp, &record))
			return true;
	}
	walk->finished = code == SQLITE_DONE;
	return walk->finished || history_fail(history, error);
}

bool
history_walk(struct history *history, struct history_walk *walk, struct mg_error *error)
{
	sqlite3_stmt *once = NULL, **rows = walk->index == BY_TIME ? &once : &history->by_hash;
	bool ok;

	if (!history_connect(history, error) ||
	    (*rows == NULL &&
		!history_prepare(history, walk->index == BY_TIME ? by_time : by_hash, rows, error)))
		return false;
	if (walk->index != BY_TIME)
		sqlite3_bind_int64(*rows, 3, history_hash(history, walk->index, &walk->id));
	ok = visit_rows(history, *rows, walk, error);
	sqlite3_reset(*rows);
	sqlite3_finalize(once);
	return ok;
}

static bool
consider(void *arg, int64_t stamp, const struct receipt_record *record)
{
	(void)stamp;
	search_consider(arg, record, true);
	return true;
}

bool
history_find(struct history *history, struct receipt_search *search, struct mg_error *error)
{
	struct history_walk walk = { .index = BY_QUERY_ID,
		.id = search->scope.id,
		.before = INT64_MAX,
		.visit = consider,
		.arg = search };

	return history_walk(history, &walk, error);
}

#define FORGOTTEN "SELECT max(forgotten_ms), max(since) FROM shelves"

/* Keeps the statement in *row for the next call. The tenant, if any, is its one parameter. */
static bool
read_forgotten(struct history *history, sqlite3_stmt **row, const char *sql,
    const struct mg_id *tenant, struct forgotten *out, struct mg_error *error)
{
	bool ok;

	if (!history_connect(history, error) ||
	    (*row == NULL && !history_prepare(history, sql, row, error)))
		return false;
	if (tenant != NULL)
		sqlite3_bind_blob(*row, 1, tenant->bytes, sizeof tenant->bytes, SQLITE_TRANSIENT);
	ok = sqlite3_step(*row) == SQLITE_ROW || history_fail(history, error);
	*out = (struct forgotten){ sqlite3_column_int64(*row, 0), sqlite3_column_int64(*row, 1) };
	sqlite3_reset(*row);
	return ok;
}

bool
history_forgotten(struct history *history, const struct mg_id *tenant, struct forgotten *out,
    struct mg_error *error)
{
	MG_AUTO_STATEMENT *once = NULL;

	if (tenant != NULL)
		return read_forgotten(history, &history->forgotten,
		    FORGOTTEN " WHERE tenant IN (?, zeroblob(16))", tenant, out, error);
	return read_forgotten(history, &once, FORGOTTEN, NULL, out, error);
}

bool
history_check_age(struct history *history, struct receipt_search *search, struct mg_error *error)
{
	const struct id_scope *scope = &search->scope;
	int64_t date_ms = mg_id_date(&scope->id);
	struct forgotten forgotten = { 0 };
	bool ok;

	if (date_ms == 0)
		return true;
	/* With a single max(), SQLite reads one entry of the index and not every tenant's rows. */
	ok = scope->anywhere
	    ? read_forgotten(history, &history->forgotten_anywhere,
		  "SELECT max(forgotten_ms), 0 FROM shelves", NULL, &forgotten, error)
	    : history_forgotten(history, &scope->tenant, &forgotten, error);
	search->too_old = date_ms <= forgotten.date_ms;
	return ok;
}

bool
history_each_pre_cancel(struct history *history,
    void (*visit)(void *arg, const struct mg_id *tenant, const struct mg_id *id), void *arg,
    struct mg_error *error)
{
	MG_AUTO_STATEMENT *rows = NULL;
	int code;

	if (!history_prepare(history,
		"SELECT substr(receipt, 1, 32) FROM outcomes INDEXED BY pre_cancels"
		" WHERE " IS_PRE_CANCEL,
		&rows, error))
		return false;
	while ((code = sqlite3_step(rows)) == SQLITE_ROW) {
		const struct mg_id *ids = sqlite3_column_blob(rows, 0);

		if (sqlite3_column_bytes(rows, 0) == 2 * sizeof *ids)
			visit(arg, &ids[1], &ids[0]);
	}
	return code == SQLITE_DONE || history_fail(history, error);
}

bool
history_undone(struct history *history, int64_t stamp, const struct receipt_record *record,
    bool *undone, struct mg_error *error)
{
	uint64_t horizon = UINT64_MAX;
	MG_AUTO_STATEMENT *restores = NULL;
	int code = SQLITE_DONE;

	*undone = false;
	if (!mg_status_committed(&record->status))
		return true;
	if (!history_prepare(history,
		"SELECT stamp, kept_epoch FROM restores WHERE tenant = ? AND stamp > ?"
		" ORDER BY stamp DESC",
		&restores, error))
		return false;
	sqlite3_bind_blob(restores, 1, record->tenant.bytes, sizeof record->tenant, SQLITE_STATIC);
	sqlite3_bind_int64(restores, 2, stamp);
	while (!*undone && (code = sqlite3_step(restores)) == SQLITE_ROW) {
		/* Epochs and stamps are both Unix microseconds. A restore to an epoch also undoes
		 * every restore whose stamp is later than that epoch. */
		if ((uint64_t)sqlite3_column_int64(restores, 0) > horizon)
			continue;
		horizon = (uint64_t)sqlite3_column_int64(restores, 1);
		*undone = record->status.receipt.epoch > horizon;
	}
	return *undone || code == SQLITE_DONE || history_fail(history, error);
}
