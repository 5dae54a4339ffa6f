/* Restoring a tenant from an uploaded file. The functions below are its steps, last first:
 *   1. a worker admits the upload, while the tenant carries on
 *   2. the tenant is closed, which settles every intent
 *   3. a worker reads the old database's last epoch; if the clock is not past it, the new one's is
 *      raised to it
 *   4. a row in "restores" commits: from here on the restore will happen, if need be at next start
 *   5. the folders are swapped
 *   6. the receipts are told, the row is deleted, and the tenant is reopened
 * If 5 or 6 fails, the caller is told so, and both are tried again until they work. */
#include <inttypes.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "shm/clock.h"
#include "supervisor/base/log.h"
#include "supervisor/base/timer.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/server.h"
#include "supervisor/service/tenants/job.h"
#include "supervisor/store/catalog/move.h"
#include "supervisor/store/catalog/record.h"
#include "supervisor/store/catalog/recover.h"
#include "supervisor/store/catalog/trash.h"

#define RETRY_DELAY_MS 500

struct restore {
	struct stage stage;
	struct change change;
	struct tenant *tenant;
	struct path kept;
	uint64_t kept_epoch;
	bool needs_strings, closed, decided;
	bool overdue; /* the request has had its answer, and is gone */
	struct event retry;
};

static void swap(struct change *);

static void
restore_free(struct restore *restore)
{
	tenant_unref(restore->tenant);
	json_decref(restore->stage.job.report);
	free(restore);
}

EVENT_CALLBACK(on_retry, arg)
{
	struct restore *restore = arg;

	restore->change.error.code = MG_OK;
	swap(&restore->change);
}

/* The tenant stays closed: the next start would undo whatever it committed meanwhile. */
static void
try_again(struct restore *restore, const struct mg_error *error)
{
	struct request *request = restore->stage.job.request;

	if (!restore->overdue) {
		audit(request, "restore-unfinished", "tenant=%s %s", restore->tenant->name,
		    error->message);
		reply_problem(request, 500,
		    "%s; the tenant is closed until mgd has finished the restore, which it keeps trying",
		    error->message);
	}
	restore->overdue = true;
	evtimer_assign(&restore->retry, server_of(restore->tenant)->base, on_retry, restore);
	timer_after_ms(&restore->retry, RETRY_DELAY_MS);
}

static void
give_up(struct restore *restore, const struct mg_error *error)
{
	struct request *request = restore->stage.job.request;

	if (restore->decided) {
		try_again(restore, error);
		return;
	}
	if (restore->closed)
		tenant_reopen(restore->tenant);
	stage_discard(&restore->stage, request->server);
	audit_refuse(request, error);
	restore_free(restore);
}

static json_t *
describe(const struct restore *restore)
{
	json_t *body = admin_describe_kept(restore->tenant->name, restore->kept.text);
	uint64_t epoch = restore->kept_epoch;
	json_t *epochs = json_pack("{s:o, s:o}", "last_kept_epoch",
	    epoch != 0 && epoch <= MG_JSON_MAX_SAFE ? json_integer((json_int_t)epoch) : json_null(),
	    "last_kept_epoch_text", epoch != 0 ? json_sprintf("%" PRIu64, epoch) : json_null());

	if (json_object_update_new(body, epochs) == 0)
		return body;
	json_decref(body);
	return NULL;
}

static void
reopen(void *arg, const struct mg_error *error)
{
	struct restore *restore = arg;
	struct request *request = restore->stage.job.request;

	if (error != NULL) {
		give_up(restore, error);
		return;
	}
	restore->tenant->schema_changes++;
	tenant_reopen(restore->tenant);
	if (restore->overdue) {
		log_event("tenant-recovered", "tenant=%s finished=restore kept=%s",
		    restore->tenant->name, restore->kept.text);
	} else {
		audit(request, "tenant-restored", "tenant=%s last_kept_epoch=%" PRIu64 " kept=%s",
		    restore->tenant->name, restore->kept_epoch, restore->kept.text);
		reply_json(request, 200, stage_add_warnings(&restore->stage, describe(restore)));
	}
	restore_free(restore);
}

static void
tell_receipts(struct change *change)
{
	struct restore *restore = CONTAINER_OF(change, struct restore, change);

	if (change->error.code != MG_OK) {
		give_up(restore, &change->error);
		return;
	}
	if (restore->needs_strings && admin_keep_strings(restore->tenant))
		json_array_append_new(restore->stage.job.report, json_string(STRINGS_KEPT));
	recover_end_restore(
	    server_of(restore->tenant), &restore->tenant->id, restore->kept_epoch, reopen, restore);
}

/* It changes no row, but is a change so that no other one writes a label while folders move. */
static bool
swap_folders(struct change *change, sqlite3 *db)
{
	const struct restore *restore = CONTAINER_OF(change, struct restore, change);

	(void)db;
	if (!trash_replace(restore->tenant->name, restore->stage.directory.text, restore->kept.text,
		&change->error))
		return false;
	mg_fault("restore-after-moves");
	/* An earlier try may have made a move that it could neither sync nor undo. */
	return !restore->overdue ||
	    (folder_sync(TRASH_DIRECTORY, &change->error) &&
		folder_sync(MG_DIR_TENANTS, &change->error));
}

static void
swap(struct change *change)
{
	struct restore *restore = CONTAINER_OF(change, struct restore, change);

	if (change->error.code != MG_OK) {
		give_up(restore, &change->error);
		return;
	}
	restore->decided = true;
	*change = (struct change){ .apply = swap_folders, .done = tell_receipts };
	catalog_submit(server_of(restore->tenant)->catalog, change);
}

static bool
insert_row(struct change *change, sqlite3 *db)
{
	const struct restore *restore = CONTAINER_OF(change, struct restore, change);
	struct mg_id_text id = mg_id_format(&restore->tenant->id);
	const char *staged = restore->stage.directory.text;
	struct mg_error *error = &change->error;
	struct record record = { 0 };
	bool ok = catalog_exec(db, error, "REPLACE INTO restores VALUES(%Q, %Q, %Q, %lld)", id.text,
		      staged, restore->kept.text, (long long)restore->kept_epoch) &&
	    catalog_each(db, record_read, &record, error,
		"SELECT " RECORD_COLUMNS " FROM tenants WHERE id = %Q", id.text) &&
	    record_write_label(&record, staged, true, error) &&
	    folder_sync(MG_DIR_STAGING, error) && folder_sync(".", error);

	json_decref(record.settings);
	return ok;
}

static void
decide(struct upkeep_job *job)
{
	struct restore *restore = CONTAINER_OF(job, struct restore, stage.job);

	if (job->error.code != MG_OK) {
		give_up(restore, &job->error);
		return;
	}
	restore->kept = trash_for_replaced(restore->tenant->name);
	restore->change = (struct change){ .apply = insert_row, .done = swap };
	catalog_submit(server_of(restore->tenant)->catalog, &restore->change);
}

static void
advance_epoch(struct upkeep_job *job)
{
	struct restore *restore = CONTAINER_OF(job, struct restore, stage.job);

	if (job->error.code != MG_OK || job->facts.last_epoch < (uint64_t)mg_unix_us()) {
		decide(job);
		return;
	}
	job->upkeep = (struct mg_upkeep){ MG_UPKEEP_ADVANCE, .epoch = job->facts.last_epoch };
	job->done = decide;
	upkeep_run_in(job, restore->tenant->name, restore->stage.directory.text);
}

static void
retire_old(void *arg, const struct mg_error *error)
{
	struct restore *restore = arg;
	struct upkeep_job *job = &restore->stage.job;
	const struct tenant *tenant = restore->tenant;

	restore->closed = true;
	if (error != NULL) {
		give_up(restore, error);
	} else if (!folder_exists(tenant->directory)) {
		decide(job);
	} else {
		job->upkeep = (struct mg_upkeep){ .action = MG_UPKEEP_RETIRE };
		job->done = advance_epoch;
		upkeep_run_in(job, tenant->name, tenant->directory);
	}
}

static void
close_tenant(struct upkeep_job *job)
{
	struct restore *restore = CONTAINER_OF(job, struct restore, stage.job);

	restore->kept_epoch = job->facts.last_epoch;
	restore->needs_strings = job->facts.needs_strings;
	if (job->error.code != MG_OK ||
	    !tenant_may(restore->tenant, TENANT_MAY_CHANGE, &job->error) ||
	    !admin_close(restore->tenant, retire_old, restore, &job->error))
		give_up(restore, &job->error);
}

void
admin_restore(struct request *request, struct tenant *tenant)
{
	struct restore *restore = malloc(sizeof *restore);

	if (restore == NULL) {
		reply_json(request, 500, NULL);
		return;
	}
	*restore = (struct restore){ .stage.job = { .request = request, .done = close_tenant },
		.tenant = tenant_ref(tenant) };
	restore->stage.job.upkeep.refuse_empty = true;
	stage_upload(&restore->stage, tenant->name);
}
