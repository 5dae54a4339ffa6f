/* Restoring a tenant from a file or from the archive. The functions below are its steps, last
 * first:
 *   1. a worker checks the file, or the archive gives one, while the tenant carries on
 *   2. the tenant is closed, which settles every intent
 *   3. a worker reads the old database's last epoch, and the new one is given the time of the
 *      restore; if the clock is not past that epoch, the new one's is raised beyond it
 *   4. a row in "restores" commits: from here on the restore will happen, if need be at next start
 *   5. the folders are swapped
 *   6. a remote archive gets the new database
 *   7. the receipts are told, the row is deleted, and the tenant is reopened
 * If 5, 6 or 7 fails, the caller is told so, and all three are tried again until they work. */
#include <bsd/string.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "protocol/api/admin.h"
#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "protocol/text/units.h"
#include "supervisor/base/log.h"
#include "supervisor/engine/history/cause.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/engine/tenant/absent.h"
#include "supervisor/service/archive/rebuild.h"
#include "supervisor/service/tenants/jobs.h"
#include "supervisor/service/tenants/upkeep.h"
#include "supervisor/store/catalog/recover.h"
#include "supervisor/store/catalog/row.h"
#include "supervisor/store/catalog/trash.h"

#define RETRY_DELAY_MS 500

struct restore {
	bool needs_strings;
	bool retrying; /* the caller has had its answer */
	struct event retry;
};

static void swap(struct admin_job *);

EVENT_CALLBACK(on_retry, job)
{
	swap(job);
}

/* The tenant stays closed: the next start would undo whatever it committed meanwhile. */
static void
try_again(struct admin_job *job, const char *lead, const struct mg_error *error)
{
	struct restore *restore = job->state;
	char undo[64] = "";

	if (!restore->retrying) {
		if (job->undo_epoch != 0)
			snprintf(undo, sizeof undo, " (undo_epoch=%" PRIu64 ")", job->undo_epoch);
		audit(&job->caller, "restore-unfinished", "tenant=%s %s", job->tenant->name,
		    error->message);
		/* The cause comes last, since a long one is cut short. */
		mg_fail(&job->error, MG_QUERY_FAILED,
		    "%sthe tenant is closed until mgd has finished the restore%s, which it keeps trying: %s",
		    lead, undo,
		    archive_cause(&job->caller, error->message, ARCHIVE_OR_DISK_UNWRITABLE));
	}
	job_answer(job);
	restore->retrying = true;
	evtimer_assign(&restore->retry, job->admin->engine->base, on_retry, job);
	timer_after_ms(&restore->retry, RETRY_DELAY_MS);
}

static void
finish(void *arg, const struct mg_error *error)
{
	struct admin_job *job = arg;
	const struct restore *restore = job->state;

	if (error != NULL) {
		try_again(job, "", error);
		return;
	}
	job->tenant->schema_changes++;
	if (!principal_runs_server(&job->caller))
		job_discard_kept(job);
	if (restore->retrying)
		log_event("tenant-recovered", "tenant=%s finished=restore kept=%s",
		    job->tenant->name, job->kept.text);
	else
		audit(&job->caller, "tenant-restored",
		    "tenant=%s last_kept_epoch=%" PRIu64 " undo_epoch=%" PRIu64 " kept=%s",
		    job->tenant->name, job->kept_epoch, job->undo_epoch,
		    job->kept.text[0] != '\0' ? job->kept.text : "none");
	job_end(job);
}

static void
tell_receipts(struct replicate_waiter *stored, const struct mg_error *error)
{
	struct admin_job *job = CONTAINER_OF(stored, struct admin_job, stored);
	const struct restore *restore = job->state;

	if (error != NULL) {
		try_again(job, MG_DONE_UNSTORED ": ", error);
		return;
	}
	if (restore->needs_strings && admin_keep_strings(job->admin, job->tenant))
		json_array_append_new(job->warnings, json_string(STRINGS_KEPT));
	recover_end_restore(job->admin->catalog, &job->tenant->id, job->kept_epoch, finish, job);
}

static void
store_remotely(struct change *change)
{
	struct admin_job *job = job_of(change);

	if (change->error.code != MG_OK) {
		try_again(job, "", &change->error);
		return;
	}
	absent_check(job->tenant);
	job->stored.done = tell_receipts;
	replicate_wait(job->admin->engine, job->tenant, &job->stored);
}

/* It changes no row, but is a change so that no other one writes a label while folders move. */
static bool
swap_folders(struct change *change, sqlite3 *db)
{
	const struct admin_job *job = job_of(change);
	const struct restore *restore = job->state;

	(void)db;
	if (!trash_replace(job->tenant->name, job->staged.text, job->kept.text, &change->error))
		return false;
	mg_fault("restore-after-moves");
	/* An earlier try may have made a move that it could neither sync nor undo. */
	return !restore->retrying ||
	    (folder_sync(TRASH_DIRECTORY, &change->error) &&
		folder_sync(MG_DIR_TENANTS, &change->error));
}

static void
swap(struct admin_job *job)
{
	job->change = (struct change){ .apply = swap_folders, .done = store_remotely };
	catalog_submit(job->admin->catalog, &job->change);
}

/* The new database's first base will have a later one. */
static uint64_t
last_position(const struct tenant *tenant)
{
	struct archive_source source = archive_in_folder(MG_DIR_ARCHIVE, &tenant->id);
	ARCHIVE_AUTO_FILES files = { 0 };

	return source.list(&source, &files, &(struct mg_error){ 0 }) && files.count > 0
	    ? files.all[files.count - 1].position
	    : (uint64_t)mg_unix_us();
}

static bool
insert_row(struct change *change, sqlite3 *db)
{
	const struct admin_job *job = job_of(change);
	struct mg_error *error = &change->error;

	return catalog_exec(db, error, "REPLACE INTO restores VALUES(%Q, %Q, %Q, %lld, %lld)",
		   mg_id_format(&job->tenant->id).text, job->staged.text, job->kept.text,
		   (long long)job->kept_epoch, (long long)last_position(job->tenant)) &&
	    row_copy_to_label(&job->tenant->id, job->staged.text, false, db, error) &&
	    folder_sync(MG_DIR_STAGING, error) && folder_sync(".", error);
}

/* The epoch is logged first, since the next start may finish the restore, and does not know it. */
static void
decide(struct admin_job *job)
{
	audit(&job->caller, "restore-begun", "tenant=%s undo_epoch=%" PRIu64, job->tenant->name,
	    job->undo_epoch);
	job->kept = trash_for_replaced(job->tenant->name);
	job_commit(job, insert_row, swap);
}

static void
advance_epoch(struct admin_job *job)
{
	if (history_root(job->admin->engine) != NULL)
		job->undo_epoch = MAX(job->facts.last_epoch, (uint64_t)mg_unix_us());
	job->upkeep = (struct mg_upkeep){ MG_UPKEEP_ADVANCE,
		.epoch = MAX(job->facts.last_epoch + 1, (uint64_t)mg_unix_us()) };
	upkeep_run_in(job, job->staged.text, decide);
}

static void
retire_old(struct admin_job *job)
{
	job->upkeep = (struct mg_upkeep){ .action = MG_UPKEEP_RETIRE };
	if (folder_exists(job->tenant->directory))
		upkeep_run_in(job, job->tenant->directory, advance_epoch);
	else
		decide(job);
}

/* A move or a suspension may have begun while the file was checked. */
static void
close_tenant(struct admin_job *job)
{
	struct restore *restore = job->state;

	job->kept_epoch = job->facts.last_epoch;
	restore->needs_strings = job->facts.needs_strings;
	if (job_permit(job, ACCESS_TENANT_ADMIN,
		TENANT_MAY_CHANGE |
		    (principal_runs_server(&job->caller) ? 0 : TENANT_MAY_ASK_UPKEEP)))
		job_close_tenant(job, retire_old);
}

void
admin_restore(struct admin_job *job, const struct database_file *file)
{
	job->upkeep.refuse_empty = true;
	if (job_permit(job, ACCESS_SERVER_ADMIN, TENANT_MAY_CHANGE) &&
	    job_state(job, sizeof(struct restore), NULL) != NULL)
		upkeep_stage(job, job->tenant->name, file, close_tenant);
}

static bool
note_replaced(void *engine, sqlite3_stmt *row, struct mg_error *error)
{
	struct mg_id id = catalog_id(row, 0);
	struct tenant *tenant = tenant_find_id(engine, &id);

	(void)error;
	if (tenant != NULL)
		history_note_replaced(tenant);
	return true;
}

bool
restores_tell_histories(const struct admin *admin, struct mg_error *error)
{
	return catalog_each(catalog_connection(admin->catalog), note_replaced, admin->engine, error,
	    "SELECT tenant FROM restores");
}

static int resuming; /* restores that have neither ended nor failed since the start */

static void
count_answer(struct admin_job *job)
{
	(void)job;
	resuming--;
}

static bool
resume(void *arg, sqlite3_stmt *row, struct mg_error *error)
{
	const struct admin *admin = arg;
	struct mg_id id = catalog_id(row, 0);
	struct admin_job *job = admin_job_new(
	    admin, &server_itself, tenant_find_id(admin->engine, &id), count_answer, NULL);
	struct restore *restore = job != NULL ? job_state(job, sizeof *restore, NULL) : NULL;

	if (restore == NULL)
		return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	resuming++;
	restore->retrying = true;
	strlcpy(job->staged.text, catalog_text(row, 1), sizeof job->staged.text);
	strlcpy(job->kept.text, catalog_text(row, 2), sizeof job->kept.text);
	job->kept_epoch = (uint64_t)sqlite3_column_int64(row, 3);
	job_close_tenant(job, swap);
	return true;
}

bool
restores_resume(const struct admin *admin, bool embedded, struct mg_error *error)
{
	struct event_base *base = admin->engine->base;

	if (!catalog_each(catalog_connection(admin->catalog), resume, (void *)admin, error,
		"SELECT tenant, staged, kept, kept_epoch FROM restores"))
		return false;
	while (embedded && resuming > 0 && !event_base_got_break(base))
		event_base_loop(base, EVLOOP_ONCE);
	return true;
}

static void
check_size(struct admin_job *job)
{
	int64_t most = job->tenant->settings.max_db_size;

	if (most != 0 && job->facts.size > most && !principal_runs_server(&job->caller))
		job_fail(job, MG_STORAGE_LIMIT_EXCEEDED,
		    "the database had %" PRId64 " bytes then, and max_db_size is %s",
		    job->facts.size, mg_size_format(most).text);
	else
		close_tenant(job);
}

void
admin_rewind(struct admin_job *job, const struct moment *moment)
{
	if (job_state(job, sizeof(struct restore), NULL) != NULL)
		rebuild_stage(job, moment, check_size);
}
