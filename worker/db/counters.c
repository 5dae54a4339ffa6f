#include "worker/db/counters.h"

#include "worker/run/cache.h"

struct mg_counters
counters_read(const struct worker *worker)
{
	const struct worker_counters *own = &worker->counters;
	int64_t changes = sqlite3_changes64(worker->db),
		total = sqlite3_total_changes64(worker->db);

	if (own->masked && changes == own->masked_changes && total == own->masked_total)
		changes = own->shown_changes;
	return (struct mg_counters){ changes, total - own->hidden_total,
		sqlite3_last_insert_rowid(worker->db) };
}

void
counters_write(struct worker *worker, struct mg_counters shown)
{
	struct worker_counters *own = &worker->counters;

	own->masked = true;
	own->masked_changes = sqlite3_changes64(worker->db);
	own->masked_total = sqlite3_total_changes64(worker->db);
	own->shown_changes = shown.changes;
	own->hidden_total = own->masked_total - shown.total;
	sqlite3_set_last_insert_rowid(worker->db, shown.rowid);
}

/* Correcting the shown value is not enough here: SQLite's own comes back once a trigger has run.
 * EXPLAIN of a DELETE sets SQLite's own count to 0, and takes no lock. */
bool
counters_zero(struct worker *worker)
{
	if (sqlite3_changes64(worker->db) != 0)
		cache_exec(worker, "EXPLAIN QUERY PLAN DELETE FROM main.sqlite_mg_state");
	counters_write(worker, (struct mg_counters){ 0 });
	return sqlite3_changes64(worker->db) == 0;
}

static void
changes(sqlite3_context *context, int count, sqlite3_value **values)
{
	(void)count;
	(void)values;
	sqlite3_result_int64(context, counters_read(sqlite3_user_data(context)).changes);
}

static void
total_changes(sqlite3_context *context, int count, sqlite3_value **values)
{
	(void)count;
	(void)values;
	sqlite3_result_int64(context, counters_read(sqlite3_user_data(context)).total);
}

static void
on_row(void *arg, int action, const char *database, const char *table, sqlite3_int64 rowid)
{
	struct worker_counters *own = arg;

	(void)database;
	(void)table;
	own->rowid_reused |= action == SQLITE_INSERT && rowid == own->rowid_before;
}

int
counters_install(struct worker *worker)
{
	const int flags = SQLITE_UTF8 | SQLITE_INNOCUOUS;
	int result =
	    sqlite3_create_function(worker->db, "changes", 0, flags, worker, changes, NULL, NULL);

	sqlite3_update_hook(worker->db, on_row, &worker->counters);
	if (result != SQLITE_OK)
		return result;
	return sqlite3_create_function(
	    worker->db, "total_changes", 0, flags, worker, total_changes, NULL, NULL);
}

void
counters_before_rows(struct worker *worker)
{
	worker->counters.rowid_before = sqlite3_last_insert_rowid(worker->db);
	worker->counters.rowid_reused = false;
}

bool
counters_after_rows(struct worker *worker)
{
	worker->counters.masked = false;
	return worker->counters.rowid_reused ||
	    sqlite3_last_insert_rowid(worker->db) != worker->counters.rowid_before;
}
