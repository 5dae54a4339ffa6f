#include "worker/db/connection.h"

#include "protocol/system/datadir.h"
#include "shm/clock.h"
#include "worker/db/authorizer.h"
#include "worker/db/counters.h"
#include "worker/db/disk.h"
#include "worker/db/limits.h"
#include "worker/db/opens.h"
#include "worker/db/shadows.h"
#include "worker/db/sql.h"
#include "worker/db/upgrade.h"
#include "worker/encode/encode.h"
#include "worker/insight/tally.h"
#include "worker/job.h"
#include "worker/migrate/backfill.h"
#include "worker/process/probe.h"
#include "worker/process/template.h"
#include "worker/run/cache.h"
#include "worker/run/transaction.h"

#define STEPS_PER_CHECK 4096

bool
connection_init_library(struct worker *worker)
{
	/* The page cache would otherwise touch 20 pages of memory before it has read one. */
	if (sqlite3_config(SQLITE_CONFIG_SINGLETHREAD) == SQLITE_OK &&
	    sqlite3_config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0) == SQLITE_OK &&
	    sqlite3_config(SQLITE_CONFIG_URI, 0) == SQLITE_OK &&
	    sqlite3_initialize() == SQLITE_OK && disk_register(worker) == SQLITE_OK)
		return true;
	return mg_fail(&worker->error, MG_QUERY_FAILED, "could not set up SQLite");
}

static int
on_progress(void *arg)
{
	struct worker *worker = arg;
	struct mg_progress *progress = &worker->block->progress;

	if (!worker->busy)
		return 0;
	atomic_store_explicit(
	    &progress->steps, progress->steps + STEPS_PER_CHECK, memory_order_relaxed);
	atomic_store_explicit(&progress->memory, sqlite3_memory_used(), memory_order_relaxed);
	tally_show_rows(worker);
	return !job_check(worker) || (worker->encoding != NULL && !encoder_pause(worker->encoding));
}

static int
on_busy(void *worker, int attempt)
{
	return job_pause(worker, attempt);
}

static int
on_commit(void *arg)
{
	const struct worker *worker = arg;

	return !worker->transaction.may_commit &&
	    sqlite3_txn_state(worker->db, "main") == SQLITE_TXN_WRITE;
}

/* This takes the place of the automatic checkpoint. */
static int
on_wal(void *arg, sqlite3 *db, const char *name, int frames)
{
	struct worker *worker = arg;

	(void)db;
	(void)name;
	disk_report_wal(worker, frames);
	template_note_commit(worker);
	worker->reply.done.report.unrecorded |= worker->phase != MG_COMMIT_CRITICAL;
	return SQLITE_OK;
}

void
connection_watch(struct worker *worker, sqlite3 *db)
{
	sqlite3_progress_handler(db, STEPS_PER_CHECK, on_progress, worker);
	sqlite3_busy_handler(db, on_busy, worker);
}

void
connection_allow_strings(struct worker *worker, bool allow)
{
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_DQS_DML, allow, NULL);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_DQS_DDL, allow, NULL);
}

void
connection_allow_stored_strings(struct worker *worker, bool allow)
{
	int everywhere;

	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_DQS_DML, -1, &everywhere);
	sqlite3_db_config(worker->db, SQLITE_DBCONFIG_DQS_DDL, allow || everywhere, NULL);
}

void
connection_update(struct worker *worker, const struct mg_open *settings)
{
	limits_update(worker, settings);
	worker->open.double_quoted_strings = settings->double_quoted_strings;
	if (worker->db != NULL)
		connection_allow_strings(worker, settings->double_quoted_strings);
}

static bool
configure(struct worker *worker)
{
	const struct {
		int option, value;
	} options[] = {
		{ SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1 },
		{ SQLITE_DBCONFIG_DEFENSIVE, 1 },
		{ SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0 },
		{ SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0 },
		{ SQLITE_DBCONFIG_ENABLE_FKEY, worker->open.foreign_keys },
	};
	sqlite3 *db = worker->db;
	int result = SQLITE_OK;

	disk_guard(worker);
	connection_watch(worker, db);
	sql_keep_digits(worker);
	connection_allow_strings(worker, worker->open.double_quoted_strings);
	sqlite3_wal_hook(db, on_wal, worker);
	sqlite3_limit(db, SQLITE_LIMIT_ATTACHED, 0);
	for (size_t i = 0; result == SQLITE_OK && i < sizeof options / sizeof *options; i++)
		result = sqlite3_db_config(db, options[i].option, options[i].value, NULL);
	if (result == SQLITE_OK)
		result = authorizer_install(worker);
	if (result == SQLITE_OK)
		result = counters_install(worker);
	if (result == SQLITE_OK)
		result = opens_install(worker);
	if (result == SQLITE_OK)
		result = probe_register(worker);
	return result == SQLITE_OK || sql_fail(worker, db, result);
}

/* This is the one write made without the turn: SQLite's exclusive lock orders it, and it changes
 * no data. Its rollback journal undoes a first page that did not reach the disk. EXTRA syncs the
 * journal's removal, so no power cut leaves a WAL beside a file that rolls back to nothing. */
static bool
switch_to_wal(struct worker *worker)
{
	int64_t pages;
	bool exempt = worker->space.exempt, ok;

	worker->space.exempt = true;
	ok = sql_exec(worker, "PRAGMA synchronous = EXTRA") &&
	    sql_exec(worker, "PRAGMA journal_mode = WAL") &&
	    sql_integer(worker, "PRAGMA page_count", &pages);
	worker->space.exempt = exempt;
	return ok &&
	    (worker->disk.wal != NULL ||
		mg_fail(&worker->error, MG_QUERY_FAILED, "could not put the database in WAL mode"));
}

bool
connection_open(struct worker *worker)
{
	int result;

	if (worker->db != NULL)
		return true;
	if (mg_database_is_lost("."))
		return mg_fail(&worker->error, MG_QUERY_FAILED, MG_DATABASE_LOST);
	result = sqlite3_open_v2(
	    MG_FILE_DATABASE, &worker->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_EXRESCODE, NULL);
	/* Reading the schema opens the WAL, if the file is in that mode. */
	if ((result == SQLITE_OK || sql_fail(worker, worker->db, result)) && configure(worker) &&
	    shadows_read_schema(worker) && (worker->disk.wal != NULL || switch_to_wal(worker)) &&
	    sql_exec(worker, "PRAGMA synchronous = FULL") && upgrade_look(worker)) {
		sqlite3_commit_hook(worker->db, on_commit, worker);
		return true;
	}
	connection_close(worker);
	return false;
}

bool
connection_in_place(struct worker *worker)
{
	if (!template_file_is_lost(worker))
		return true;
	worker->spent = true;
	return mg_fail(&worker->error, MG_QUERY_FAILED, MG_DATABASE_LOST);
}

void
connection_close(struct worker *worker)
{
	transaction_rollback(worker);
	cache_free(worker);
	sqlite3_close_v2(worker->db);
	worker->db = NULL;
	worker->limits = (struct worker_limits){ 0 };
	worker->counters = (struct worker_counters){ 0 };
	worker->guard = (struct worker_guard){ 0 };
}

bool
connection_renew(struct worker *worker)
{
	return worker->db != NULL && !worker->guard.used_temp && !worker->guard.changed_setting &&
	    !sql_temp_is_open(worker) && sqlite3_get_autocommit(worker->db) &&
	    sqlite3_txn_state(worker->db, NULL) == SQLITE_TXN_NONE && counters_zero(worker);
}

bool
connection_vacuum(struct worker *worker)
{
	bool ok;

	if (!limits_apply_to_copy(worker) || !turn_take(worker, false) ||
	    !connection_in_place(worker) || !backfill_allows_vacuum(worker))
		return false;
	sqlite3_limit(worker->db, SQLITE_LIMIT_ATTACHED, 1);
	connection_allow_stored_strings(worker, true);
	ok = sql_exec(worker, "VACUUM main");
	connection_allow_stored_strings(worker, false);
	sqlite3_limit(worker->db, SQLITE_LIMIT_ATTACHED, 0);
	return ok;
}

/* This retries by itself. SQLite's busy handler would wait on one read lock, which a stream of
 * newer readers can keep taken for ever although they do not stand in the checkpoint's way. */
bool
connection_checkpoint(struct worker *worker, int64_t wait_ms, bool truncate)
{
	int mode, result, frames = -1, attempt = 0;
	int64_t began_ns;

	if (!connection_open(worker) || !turn_take_for_checkpoint(worker) ||
	    !connection_in_place(worker))
		return false;
	mode = truncate || disk_wal_is_long(worker) ? SQLITE_CHECKPOINT_TRUNCATE
						    : SQLITE_CHECKPOINT_RESTART;
	worker->disk.changed = true; /* perhaps by a writer that died before it could tell */
	began_ns = mg_now_ns();
	sqlite3_busy_handler(worker->db, NULL, NULL);
	do
		result = sqlite3_wal_checkpoint_v2(worker->db, "main", mode, &frames, NULL);
	while ((result & 0xff) == SQLITE_BUSY && !worker->turn.grant.readers_stay &&
	    (mg_now_ns() - began_ns) / MG_NS_PER_MS < wait_ms && job_pause(worker, attempt++));
	connection_watch(worker, worker->db);
	if (result == SQLITE_OK || frames >= 0)
		disk_report_wal(worker, result == SQLITE_OK ? 0 : frames);
	if ((result & 0xff) == SQLITE_BUSY && !worker->stopped)
		return mg_fail(&worker->error, MG_QUERY_FAILED,
		    "could not finish the checkpoint: the WAL is still being read");
	return result == SQLITE_OK || sql_fail(worker, worker->db, result);
}
