/* The functions below are the steps, last first:
 *   1. the receipts say where a query's first commit is
 *   2. the latest commits go to the archive
 *   3. a thread learns the size, the space is leased, and the thread writes the file
 *   4. a worker opens it
 * If 3 meets damage and there is a remote archive, it is repeated with the store's copy.
 * For the present state, a backup takes the place of 1 to 3, so that needs no archive. */
#include "supervisor/service/archive/rebuild.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "protocol/system/file.h"
#include "supervisor/base/log.h"
#include "supervisor/engine/history/cause.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/engine/query/answer.h"
#include "supervisor/engine/query/query.h"
#include "supervisor/service/spool.h"
#include "supervisor/service/tenants/upkeep.h"
#include "supervisor/store/archive/reach.h"
#include "supervisor/store/archive/rebuild.h"

/* So that one large rebuild does not hold up all others. */
#define THREADS 2
#define NICENESS 5

struct rebuilds {
	struct offload *threads[THREADS]; /* each is started when it is first needed */
	int waiting[THREADS];
	TAILQ_HEAD(, rebuild) all;
	bool closed;
};

struct rebuild {
	struct admin_job *job;
	struct tenant *tenant; /* the job's may change */
	job_step *next;
	bool trial;
	bool unused; /* the tenant has no database yet, so there is nothing to try */
	bool from_store, store_damaged;
	struct mg_error damage; /* to the local files, for which it has turned to the store */
	int thread;
	struct history_waiter waiter;
	struct replicate_waiter stored;
	struct path downloaded; /* the root of what it has read from the store */
	struct mg_error unflushed; /* why the latest commits are not in the archive */
	uint64_t flushed_us;
	struct archive_source source;
	struct archive_rebuild archive;
	struct mg_space_claim claim;
	TAILQ_ENTRY(rebuild) link;
};

struct rebuilds *
rebuilds_new(void)
{
	struct rebuilds *rebuilds = calloc(1, sizeof *rebuilds);

	if (rebuilds != NULL)
		TAILQ_INIT(&rebuilds->all);
	return rebuilds;
}

void
rebuilds_close(struct rebuilds *rebuilds)
{
	struct rebuild *rebuild;

	if (rebuilds == NULL)
		return;
	rebuilds->closed = true;
	TAILQ_FOREACH(rebuild, &rebuilds->all, link)
		rebuild->archive.stop = rebuild->job->abandoned = true;
	for (int i = 0; i < THREADS; i++)
		offload_free(rebuilds->threads[i]);
}

void
rebuild_stop(struct rebuild *rebuild)
{
	if (rebuild != NULL)
		rebuild->archive.stop = true;
}

static void
release_space(struct rebuild *rebuild)
{
	disk_settle(rebuild->tenant->engine, rebuild->tenant->account, &rebuild->claim, 0, 0);
}

void
rebuild_free(struct rebuild *rebuild)
{
	if (rebuild == NULL)
		return;
	TAILQ_REMOVE(&rebuild->job->admin->rebuilds->all, rebuild, link);
	release_space(rebuild);
	tenant_unref(rebuild->tenant);
	free(rebuild);
}

bool
rebuild_progress(
    const struct admin *admin, const struct tenant *tenant, int64_t *done, int64_t *total)
{
	const struct rebuild *rebuild;

	TAILQ_FOREACH(rebuild, &admin->rebuilds->all, link) {
		const struct query *query = rebuild->job->query;

		if (rebuild->tenant != tenant)
			continue;
		*done = rebuild->archive.done_bytes;
		*total = rebuild->archive.total_bytes;
		if (query != NULL && query->block != NULL && query->spec.tenant == tenant) {
			*done = (int64_t)(query->block->progress.bytes & INT64_MAX);
			*total = tenant->disk.database.file + tenant->disk.database.owed;
		}
		return true;
	}
	return false;
}

bool
rebuild_possible(const struct engine *engine, struct mg_error *error)
{
	return history_root(engine) != NULL ||
	    mg_fail(
		error, MG_CONSTRAINT_FAILED, "this server keeps no history: its archive is off");
}

struct archive_source
rebuild_source(const struct tenant *tenant)
{
	return archive_in_folder(history_root(tenant->engine), &tenant->id);
}

static bool
still_wanted(struct admin_job *job)
{
	return (!job->abandoned && !job->admin->rebuilds->closed) ||
	    job_fail(job, MG_QUERY_CANCELLED, "the client has gone, or the server is stopping");
}

static void
thread_works(struct task *task)
{
	struct admin_job *job = CONTAINER_OF(task, struct admin_job, task);

	job->work(job);
}

/* For a failure of the archive, and not of the moment that was asked for. */
static void
fail_in_archive(struct admin_job *job, struct mg_error cause)
{
	job_fail(job, cause.code, "%s",
	    archive_cause(&job->caller, cause.message,
		"the archive failed to give that state, and nothing was changed"));
}

static void turn_to_store(struct admin_job *);

static void
thread_done(struct task *task)
{
	struct admin_job *job = CONTAINER_OF(task, struct admin_job, task);
	struct rebuild *rebuild = job->rebuild;
	struct remote *remote = job->admin->engine->remote;
	enum mg_code code = job->error.code;
	bool second = rebuild->damage.code != MG_OK;
	bool damaged = code == MG_QUERY_FAILED && !second && rebuild->unflushed.code == MG_OK;

	job->admin->rebuilds->waiting[rebuild->thread]--;
	if (!still_wanted(job))
		return;
	if (code == MG_OK || (code == MG_INVALID_QUERY_OPTIONS && !second) ||
	    rebuild->source.list == NULL) {
		job_continue(job, job->next);
		return;
	}
	log_event(damaged || rebuild->store_damaged ? "archive-damaged" : "rebuild-failed",
	    "tenant=%s %s", job->tenant->name, job->error.message);
	if (rebuild->store_damaged)
		remote_mend(remote, &job->tenant->id);
	/* The local files may be unfit to mend it. */
	if (damaged || rebuild->store_damaged)
		history_renew(job->tenant);
	if (damaged && remote != NULL && !rebuild->from_store)
		turn_to_store(job);
	else
		fail_in_archive(job, second ? rebuild->damage : job->error);
}

/* As job_offload(), on a thread of this file's. */
static void
on_thread(struct admin_job *job, job_step *work, job_step *next)
{
	struct rebuilds *rebuilds = job->admin->rebuilds;
	int best = 0;

	if (!still_wanted(job))
		return;
	for (int i = 1; i < THREADS; i++)
		if (rebuilds->waiting[i] < rebuilds->waiting[best])
			best = i;
	if (rebuilds->threads[best] == NULL &&
	    (rebuilds->threads[best] =
		    offload_new(job->admin->engine->base, "mgd-rebuild", NICENESS)) == NULL) {
		job_fail(job, MG_UNAVAILABLE, "could not start a thread");
		return;
	}
	rebuilds->waiting[job->rebuild->thread = best]++;
	job->work = work;
	job->next = next;
	job->task = (struct task){ .work = thread_works, .done = thread_done, .charged = true };
	offload_submit(rebuilds->threads[best], &job->task);
}

static void
open_staged(struct admin_job *job)
{
	struct rebuild *rebuild = job->rebuild;

	spool_unref(job->backup);
	job->backup = NULL;
	disk_settle(
	    rebuild->tenant->engine, rebuild->tenant->account, &rebuild->claim, 0, job->size);
	job->name = rebuild->tenant->name;
	job->upkeep = (struct mg_upkeep){ .action = MG_UPKEEP_ADVANCE };
	upkeep_run_in(job, job->staged.text, rebuild->next);
}

/* The archive answers any later epoch with its last state, which is right only if it has them all
 * and no more can come. */
static bool
check_epoch(struct rebuild *rebuild, struct mg_error *error)
{
	uint64_t epoch = rebuild->archive.epoch;
	bool flushed = rebuild->unflushed.code == MG_OK;
	struct archive_reach reach;

	if (flushed && epoch <= rebuild->flushed_us)
		return archive_check_time(&rebuild->source, epoch, error);
	if (!archive_reach(&rebuild->source, &reach, error))
		return false;
	rebuild->unused = flushed && rebuild->trial && reach.bases + reach.segments == 0;
	if (epoch <= reach.newest || (flushed && rebuild->trial))
		return true;
	if (flushed)
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "that moment is still to come");
	if (reach.bases == 0)
		return mg_fail(error, rebuild->unflushed.code, "%s", rebuild->unflushed.message);
	return mg_fail(error, rebuild->unflushed.code,
	    "the archive ends at epoch %" PRIu64 ", and cannot take later commits: %s",
	    reach.newest, rebuild->unflushed.message);
}

static bool
download(struct admin_job *job)
{
	struct rebuild *rebuild = job->rebuild;

	rebuild->downloaded = path_join(job->staged.text, MG_DIR_ARCHIVE);
	rebuild->source = archive_in_folder(rebuild->downloaded.text, &rebuild->tenant->id);
	if (!folder_make(rebuild->downloaded.text, &job->error))
		return false;
	if (remote_download(job->admin->engine->remote, &rebuild->tenant->id,
		rebuild->downloaded.text, &rebuild->archive.stop, &job->error))
		return true;
	rebuild->store_damaged = object_is_lost(&job->error);
	return false;
}

static void
write_file(struct admin_job *job)
{
	struct rebuild *rebuild = job->rebuild;
	MG_AUTO_FD fd = -1;

	if (folder_exists(job->staged.text)) /* from the attempt with the local files */
		folder_remove(job->staged.text);
	fd = rebuild->archive.fd = job_make_database(job);
	mg_fault("rebuild-before-file");
	if (fd == -1 || (rebuild->from_store && !download(job)) ||
	    (rebuild->damage.code != MG_OK && !check_epoch(rebuild, &job->error)) ||
	    (rebuild->trial && !archive_check(&rebuild->source, &rebuild->archive, &job->error)) ||
	    !archive_rebuild(&rebuild->source, &rebuild->archive, &job->error))
		return;
	job->size = rebuild->archive.size;
	if (rebuild->from_store)
		folder_remove(rebuild->downloaded.text);
	if (!rebuild->trial && fsync(fd) == -1)
		mg_fail_errno(&job->error, "could not sync the new database");
}

static void
lease_space(struct admin_job *job)
{
	struct rebuild *rebuild = job->rebuild;
	struct engine *engine = job->admin->engine;
	struct mg_lease lease;

	if (rebuild->unused) {
		rebuild->next(job);
		return;
	}
	if (rebuild->from_store)
		job->size += remote_history_bytes(engine->remote, &rebuild->tenant->id);
	lease =
	    disk_lease(engine, rebuild->tenant->account, &rebuild->claim, MG_SPACE_COPY, job->size);
	if (lease.bytes >= job->size) {
		on_thread(job, write_file, open_staged);
		return;
	}
	mg_space_refuse(&job->error, MG_SPACE_COPY, lease.held, engine->settings->min_free_space);
	job_end(job);
}

static void
learn_size(struct admin_job *job)
{
	struct rebuild *rebuild = job->rebuild;

	if (check_epoch(rebuild, &job->error) && !rebuild->unused)
		archive_rebuild_size(
		    &rebuild->source, rebuild->archive.epoch, &job->size, &job->error);
}

static void
stored(struct replicate_waiter *waiter, const struct mg_error *error)
{
	struct admin_job *job = CONTAINER_OF(waiter, struct rebuild, stored)->job;

	if (error != NULL)
		fail_in_archive(job, *error);
	else if (job->rebuild->damage.code != MG_OK)
		lease_space(job);
	else
		on_thread(job, learn_size, lease_space);
}

/* The damage may have hidden the size of that state, and then the present one stands for it. */
static void
turn_to_store(struct admin_job *job)
{
	struct rebuild *rebuild = job->rebuild;

	rebuild->from_store = true;
	rebuild->damage = job->error;
	job->error = (struct mg_error){ 0 };
	if (job->size == 0)
		job->size = rebuild->tenant->disk.database.file;
	release_space(rebuild);
	replicate_wait(rebuild->tenant->engine, rebuild->tenant, &rebuild->stored);
}

/* A damaged database cannot be archived, and is a reason to go back. */
static void
flushed(struct history_waiter *waiter, const struct mg_error *error)
{
	struct rebuild *rebuild = CONTAINER_OF(waiter, struct rebuild, waiter);

	if (error != NULL)
		rebuild->unflushed = *error;
	rebuild->source = rebuild_source(rebuild->tenant);
	rebuild->stored.done = stored;
	rebuild->from_store = rebuild->trial && rebuild->tenant->engine->remote != NULL;
	if (rebuild->from_store && error == NULL)
		replicate_wait(rebuild->tenant->engine, rebuild->tenant, &rebuild->stored);
	else
		stored(&rebuild->stored, NULL);
}

static void
rebuild_at(struct admin_job *job, uint64_t epoch)
{
	struct rebuild *rebuild = job->rebuild;

	rebuild->archive.epoch = epoch;
	rebuild->flushed_us = (uint64_t)mg_unix_us();
	rebuild->waiter = (struct history_waiter){ .need = HISTORY_WHOLE, .done = flushed };
	history_flush(rebuild->tenant, &rebuild->waiter);
}

static void
receipt_found(void *arg, const struct receipt_page *page, const struct mg_error *error)
{
	struct admin_job *job = arg;
	const struct mg_status *status =
	    page != NULL && page->count > 0 ? &page->rows->record.status : NULL;

	if (page == NULL)
		job_fail(job, error->code, "%s", error->message);
	else if (page->unsettled_count > 0)
		job_fail(job, MG_BUSY, "that query has not ended yet");
	else if (status == NULL)
		job_fail(job, MG_NOT_FOUND,
		    "tenant \"%s\" has no receipt of a write with that query id",
		    job->tenant->name);
	else if (!mg_status_committed(status))
		job_fail(job, MG_CONSTRAINT_FAILED, "that query committed nothing");
	else if (status->receipt.committed_statements == 1)
		rebuild_at(job, status->receipt.epoch - 1);
	else if (status->first_epoch != 0)
		rebuild_at(job, status->first_epoch - 1);
	else
		job_fail(job, MG_CONSTRAINT_FAILED,
		    "that query committed several times, and its receipt names only the last; go back to"
		    " the epoch of the write before it");
}

static void
rebuild_before(struct admin_job *job, const struct mg_id *query)
{
	struct receipt_filter filter = { .tenant = job->tenant->id,
		.query_id = *query,
		.by_query_id = true,
		.before = INT64_MAX,
		.limit = 1 };

	answer_list(job->admin->engine, &filter, receipt_found, job);
}

static void
move_backup(struct admin_job *job)
{
	upkeep_move_backup(job);
	if (job->error.code == MG_OK)
		folder_sync(path_join(job->staged.text, MG_FILE_DATABASE).text, &job->error);
}

static void
backed_up(struct admin_job *job)
{
	job->size = (int64_t)job->backup->size;
	job->rebuild->archive.done_bytes = job->rebuild->archive.total_bytes = job->size;
	on_thread(job, move_backup, open_staged);
}

static bool
begin(struct admin_job *job, bool from_archive, job_step *next)
{
	struct rebuilds *rebuilds = job->admin->rebuilds;
	bool own_admin = !principal_runs_server(&job->caller);
	struct rebuild *rebuild;

	if (!job_permit(job, ACCESS_TENANT_ADMIN,
		TENANT_MAY_CHANGE | TENANT_MAY_UPKEEP | (own_admin ? TENANT_MAY_ASK_UPKEEP : 0)))
		return false;
	if (!admit_work(job->admin->engine, &job->error) ||
	    (from_archive && !rebuild_possible(job->admin->engine, &job->error))) {
		job_end(job);
		return false;
	}
	TAILQ_FOREACH(rebuild, &rebuilds->all, link)
		if (own_admin && rebuild->tenant->account == job->tenant->account)
			return job_fail(job, MG_BUSY,
			    "another clone, restore or verification of this tenant is under way");
	if ((rebuild = job->rebuild = calloc(1, sizeof *rebuild)) == NULL)
		return job_fail(job, MG_OUT_OF_MEMORY, "out of memory");
	rebuild->job = job;
	rebuild->tenant = tenant_ref(job->tenant);
	rebuild->next = next;
	TAILQ_INSERT_TAIL(&rebuilds->all, rebuild, link);
	return true;
}

void
rebuild_stage(struct admin_job *job, const struct moment *moment, job_step *next)
{
	if (!begin(job, moment->kind != MOMENT_NOW, next))
		return;
	if (moment->kind == MOMENT_AT) {
		rebuild_at(job, moment->epoch);
	} else if (moment->kind == MOMENT_BEFORE) {
		rebuild_before(job, &moment->query);
	} else {
		job->upkeep = (struct mg_upkeep){ .action = MG_UPKEEP_BACKUP };
		upkeep_run(job, backed_up);
	}
}

void
rebuild_trial(struct admin_job *job, job_step *next)
{
	if (!begin(job, true, next))
		return;
	job->rebuild->trial = true;
	rebuild_at(job, ARCHIVE_LATEST);
}
