#include "supervisor/service/job.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "protocol/api/admin.h"
#include "protocol/api/json.h"
#include "protocol/system/datadir.h"
#include "supervisor/engine/history/cause.h"
#include "supervisor/engine/query/submit.h"
#include "supervisor/engine/tenant/absent.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/service/archive/rebuild.h"
#include "supervisor/service/cursor.h"
#include "supervisor/service/spool.h"

struct admin_job *
admin_job_new(const struct admin *admin, const struct principal *caller, struct tenant *tenant,
    job_step *done, void *arg)
{
	struct admin_job *job = malloc(sizeof *job);

	if (job != NULL)
		*job = (struct admin_job){ admin, *caller,
			tenant != NULL ? tenant_ref(tenant) : NULL, done, arg, .backup = NULL };
	return job;
}

void
admin_job_abandon(void *arg)
{
	struct admin_job *job = arg;

	job->abandoned = true;
	rebuild_stop(job->rebuild);
	if (job->query != NULL)
		query_cancel(job->query, MG_REASON_DISCONNECT);
}

void
job_answer(struct admin_job *job)
{
	if (job->done != NULL)
		job->done(job);
	job->done = NULL;
}

static void
remove_staged(struct task *task)
{
	struct admin_job *job = CONTAINER_OF(task, struct admin_job, task);

	if (folder_exists(job->staged.text))
		folder_discard(job->staged.text);
	free(job);
}

static void
on_stored(struct replicate_waiter *waiter, const struct mg_error *error)
{
	struct admin_job *job = CONTAINER_OF(waiter, struct admin_job, stored);

	if (error != NULL)
		mg_fail(&job->error, MG_UNAVAILABLE, MG_DONE_UNSTORED ": %s",
		    archive_cause(&job->caller, error->message, ARCHIVE_UNWRITABLE));
	job_end(job);
}

/* The job may have brought its tenant's database, or removed admin.token. */
static void
await_archive(struct admin_job *job)
{
	struct engine *engine = job->admin->engine;
	struct tenant *tenant = job->tenant;
	bool arrived = tenant != NULL && remote_is_unstored(engine->remote, &tenant->id) &&
	    !tenant->absent && absent_lives_here(engine, &tenant->id);

	job->changed = false;
	job->stored.done = on_stored;
	remote_note_token(engine->remote);
	replicate_wait(engine, arrived ? tenant : NULL, &job->stored);
}

void
job_end(struct admin_job *job)
{
	if (job->changed && job->error.code == MG_OK && job->admin->engine->remote != NULL) {
		await_archive(job);
		return;
	}
	if (job->reopen)
		tenant_reopen(job->tenant);
	job_answer(job);
	if (job->release != NULL)
		job->release(job);
	rebuild_free(job->rebuild);
	spool_unref(job->backup);
	free(job->state);
	json_decref(job->report);
	json_decref(job->warnings);
	tenant_unref(job->tenant);
	job->task = (struct task){ .work = remove_staged };
	if (job->staged.text[0] != '\0')
		catalog_sweep(job->admin->catalog, &job->task);
	else
		free(job);
}

void
admin_store_token(struct admin_job *job)
{
	job->changed = true;
	job_end(job);
}

void
job_continue(struct admin_job *job, job_step *next)
{
	(job->error.code == MG_OK ? next : job_end)(job);
}

bool
job_fail(struct admin_job *job, enum mg_code code, const char *format, ...)
{
	va_list args;

	job->error.code = code;
	va_start(args, format);
	vsnprintf(job->error.message, sizeof job->error.message, format, args);
	va_end(args);
	job_end(job);
	return false;
}

bool
job_permit(struct admin_job *job, enum access access, enum tenant_right needs)
{
	const struct principal *caller = &job->caller;
	const struct scope scope = { .auth = job->admin->auth, .caller = caller };
	const struct tenant *tenant = job->tenant;

	if (tenant != NULL && !principal_reaches(caller, &tenant->id))
		return job_fail(job, MG_FORBIDDEN, "the credential is for another tenant");
	if (admit_caller(&scope, access, &job->error) &&
	    (needs == 0 || tenant_may(tenant, needs, &job->error)))
		return true;
	job_end(job);
	return false;
}

void *
job_state(struct admin_job *job, size_t size, job_step *release)
{
	if ((job->state = calloc(1, size)) == NULL) {
		job_fail(job, MG_OUT_OF_MEMORY, "out of memory");
		return NULL;
	}
	job->release = release;
	return job->state;
}

static void
do_work(struct task *task)
{
	struct admin_job *job = CONTAINER_OF(task, struct admin_job, task);

	job->work(job);
}

static void
work_done(struct task *task)
{
	struct admin_job *job = CONTAINER_OF(task, struct admin_job, task);

	job_continue(job, job->next);
}

void
job_offload(struct admin_job *job, job_step *work, job_step *next)
{
	job->work = work;
	job->next = next;
	job->task = (struct task){ .work = do_work, .done = work_done };
	catalog_sweep(job->admin->catalog, &job->task);
}

static void
committed(struct change *change)
{
	struct admin_job *job = job_of(change);

	job->error = change->error;
	job->changed = true;
	job_continue(job, job->next);
}

void
job_commit(struct admin_job *job, bool (*apply)(struct change *, sqlite3 *), job_step *next)
{
	job->next = next;
	job->change = (struct change){ .apply = apply, .done = committed, .fills = job->fills };
	catalog_submit(job->admin->catalog, &job->change);
}

static void
closed(void *arg, const struct mg_error *error)
{
	struct admin_job *job = arg;

	if (error != NULL && job->error.code == MG_OK)
		job->error = *error;
	tenant_unref(job->scratch);
	job->scratch = NULL;
	job_continue(job, job->next);
}

static void
close_for_job(struct admin_job *job, struct tenant *tenant, job_step *next)
{
	struct mg_error error = { MG_OUT_OF_MEMORY, "out of memory" };

	job->next = next;
	cursors_drop(job->admin->cursors, tenant);
	if (tenant_close(tenant, closed, job)) {
		job->reopen |= tenant == job->tenant;
		return;
	}
	if (tenant->closed)
		mg_fail(&error, MG_BUSY, "tenant \"%s\" is being restored, moved or dropped",
		    tenant->name);
	closed(job, &error);
}

void
job_close_tenant(struct admin_job *job, job_step *next)
{
	close_for_job(job, job->tenant, next);
}

void
job_close_scratch(struct admin_job *job, job_step *next)
{
	close_for_job(job, job->scratch, next);
}

bool
job_make_staged(struct admin_job *job)
{
	struct mg_id name = mg_id_random();

	job->staged = path_join(MG_DIR_STAGING, mg_id_format(&name).text);
	return folder_make(job->staged.text, &job->error);
}

int
job_make_database(struct admin_job *job)
{
	int fd = -1;

	if (job_make_staged(job) &&
	    (fd = open(path_join(job->staged.text, MG_FILE_DATABASE).text,
		 O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) == -1)
		mg_fail_errno(&job->error, "could not copy the tenant");
	return fd;
}

void
job_discard_kept(struct admin_job *job)
{
	job->staged = job->kept;
	job->kept.text[0] = '\0';
}

void
job_audit_settings(const struct admin_job *job, const char *event, const struct tenant *tenant)
{
	char *own = mg_json_dump(tenant->overrides, 0);

	audit(&job->caller, event, "tenant=%s settings=%s", tenant->name, own != NULL ? own : "{}");
	free(own);
}
