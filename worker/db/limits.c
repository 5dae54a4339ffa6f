#include "worker/db/limits.h"

#include "protocol/text/units.h"
#include "worker/db/disk.h"
#include "worker/db/space.h"
#include "worker/db/sql.h"

#define MOST_PAGES INT64_C(4294967294) /* SQLite's own limit */
#define BOOKKEEPING_BYTES (INT64_C(32) << 10) /* what a commit adds to the tenant's pages */

/* SQLite raises a limit below the present size to that size. */
static bool
set_page_limit(struct worker *worker, int64_t pages)
{
	if (pages == worker->limits.applied_page_limit)
		return true;
	worker->limits.applied_page_limit = -1;
	if (!sql_set(
		worker, "max_page_count", pages > 0 && pages < MOST_PAGES ? pages : MOST_PAGES))
		return false;
	worker->limits.applied_page_limit = pages;
	return true;
}

static void
set_exempt(struct worker *worker, bool exempt)
{
	worker->space.exempt = worker->heap.exempt = exempt;
	sqlite3_hard_heap_limit64(exempt ? 0 : worker->open.max_memory);
}

bool
limits_lift(struct worker *worker)
{
	set_exempt(worker, true);
	return set_page_limit(worker, 0);
}

bool
limits_restore(struct worker *worker)
{
	bool ok = set_page_limit(worker, worker->limits.page_limit);

	set_exempt(worker, false);
	return ok;
}

void
limits_lift_temp(struct worker *worker)
{
	worker->open.max_temp_size = INT64_MAX;
	worker->spent = true;
}

/* By default this build of SQLite zeroes every freed page, so dropping a table would write as much
 * WAL as the table had, even on a full disk. secure_delete = FAST avoids that. */
bool
limits_tune(struct worker *worker)
{
	worker->limits.tuned = worker->limits.tuned ||
	    (sql_set(worker, "journal_size_limit", DISK_WAL_KEPT_BYTES) &&
		sql_exec(worker, "PRAGMA secure_delete = FAST"));
	return worker->limits.tuned;
}

bool
limits_apply(struct worker *worker, int64_t bookkeeping_bytes)
{
	struct worker_limits *limits = &worker->limits;
	int64_t page_size;

	if (!sql_integer(worker, "PRAGMA page_count", &worker->disk.old_pages))
		return false;
	limits->page_limit = 0;
	if (worker->open.max_db_size > 0) {
		if (!sql_integer(worker, "PRAGMA page_size", &page_size))
			return false;
		limits->page_limit =
		    worker->open.max_db_size / page_size + (bookkeeping_bytes - 1) / page_size + 1;
	}
	return set_page_limit(worker, limits->page_limit);
}

/* The size of the cache bounds its changed pages, which SQLite does not count. If the lease may be
 * too small for them, they are written now, one by one, while each can still be refused. */
bool
limits_cover_commit(struct worker *worker)
{
	int cached = 0, result;

	sqlite3_db_status(worker->db, SQLITE_DBSTATUS_CACHE_USED, &cached, &(int){ 0 }, false);
	if (cached >= 0 &&
	    space_covers(worker, MG_SPACE_DATA, 2 * (int64_t)cached + BOOKKEEPING_BYTES))
		return true;
	if ((result = sqlite3_db_cacheflush(worker->db)) != SQLITE_OK)
		return sql_fail(worker, NULL, result);
	return space_reserve(worker, MG_SPACE_REWRITE, BOOKKEEPING_BYTES) || space_fail(worker);
}

bool
limits_apply_to_copy(struct worker *worker)
{
	worker->disk.old_pages = 0;
	return limits_tune(worker) && set_page_limit(worker, 0);
}

void
limits_update(struct worker *worker, const struct mg_open *settings)
{
	struct mg_open *own = &worker->open;

	own->max_memory = settings->max_memory;
	own->max_temp_size = settings->max_temp_size;
	own->max_db_size = settings->max_db_size;
	own->min_free_space = settings->min_free_space;
	own->idempotency_retention_ms = settings->idempotency_retention_ms;
	set_exempt(worker, false);
}

void
limits_reset(struct worker *worker)
{
	set_exempt(worker, false);
	if (worker->transaction.owner == TRANSACTION_NONE)
		worker->limits.page_limit = 0;
}

bool
limits_fail_full(struct worker *worker)
{
	if (worker->space.refusal != SPACE_NO_REFUSAL)
		return space_fail(worker);
	if (worker->limits.applied_page_limit > 0 && !worker->space.exempt)
		return mg_fail(&worker->error, MG_STORAGE_LIMIT_EXCEEDED,
		    "the database would grow beyond max_db_size (%s), which the server's admin can "
		    "raise; reads and deletes still work",
		    mg_size_format(worker->open.max_db_size).text);
	return mg_fail(&worker->error, MG_STORAGE_LIMIT_EXCEEDED, "database or disk is full");
}
