#include "worker/db/limits.h"

#include "protocol/text/units.h"
#include "worker/db/disk.h"
#include "worker/db/sql.h"

#define MOST_PAGES INT64_C(4294967294) /* SQLite's own limit */
#define USUAL_WAL_FRAMES 2000 /* twice the length at which a checkpoint is due */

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
	worker->disk.exempt = exempt;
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

/* Rewriting pages is allowed on a low disk, so that a tenant can delete. But while a reader holds
 * up checkpoints each rewrite lengthens the WAL, so it gets room for one copy of the database. */
static bool
check_wal_room(struct worker *worker)
{
	int64_t frames = disk_wal_frames(worker);

	if (frames <= worker->disk.old_pages + USUAL_WAL_FRAMES)
		return true;
	disk_report_wal(worker, frames);
	return mg_fail(&worker->error, MG_STORAGE_LIMIT_EXCEEDED,
	    "the disk is at or near min_free_space (%s), and the WAL has outgrown the database; "
	    "end any long read or transaction, so that it can be emptied, and try again",
	    mg_size_format(worker->open.min_free_space).text);
}

bool
limits_apply(struct worker *worker, int64_t bookkeeping_bytes)
{
	struct worker_limits *limits = &worker->limits;
	int64_t page_size;

	if (!sql_integer(worker, "PRAGMA page_count", &worker->disk.old_pages))
		return false;
	limits->disk_low = !disk_has_room(worker);
	if (limits->disk_low && !check_wal_room(worker))
		return false;
	limits->page_limit = limits->disk_low ? 1 : 0;
	if (!limits->disk_low && worker->open.max_db_size > 0) {
		if (!sql_integer(worker, "PRAGMA page_size", &page_size))
			return false;
		limits->page_limit =
		    worker->open.max_db_size / page_size + (bookkeeping_bytes - 1) / page_size + 1;
	}
	return set_page_limit(worker, limits->page_limit);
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
	if (worker->transaction.owner != TRANSACTION_NONE)
		return;
	worker->limits.page_limit = 0;
	worker->limits.disk_low = false;
}

bool
limits_fail_full(struct worker *worker)
{
	enum disk_refusal refusal = worker->disk.refusal;
	const struct mg_open *settings = &worker->open;

	worker->disk.refusal = DISK_NO_REFUSAL;
	if (refusal == DISK_TEMP_FULL)
		return mg_fail(&worker->error, MG_STORAGE_LIMIT_EXCEEDED,
		    "the query needs more temporary space than max_temp_size (%s)",
		    mg_size_format(settings->max_temp_size).text);
	if (refusal == DISK_LOW || worker->limits.disk_low)
		return mg_fail(&worker->error, MG_STORAGE_LIMIT_EXCEEDED,
		    "the disk is at or near min_free_space (%s), so this tenant may not grow; reads "
		    "and deletes still work",
		    mg_size_format(settings->min_free_space).text);
	if (worker->limits.applied_page_limit > 0 && !worker->disk.exempt)
		return mg_fail(&worker->error, MG_STORAGE_LIMIT_EXCEEDED,
		    "the database would grow beyond max_db_size (%s); reads and deletes still work",
		    mg_size_format(settings->max_db_size).text);
	return mg_fail(&worker->error, MG_STORAGE_LIMIT_EXCEEDED, "database or disk is full");
}
