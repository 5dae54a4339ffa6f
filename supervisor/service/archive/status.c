/* What the archive holds of each tenant, and whether that can be restored. */
#include <bsd/string.h>
#include <inttypes.h>

#include "protocol/api/json.h"
#include "supervisor/engine/history/cause.h"
#include "supervisor/engine/history/history.h"
#include "supervisor/service/archive/rebuild.h"
#include "supervisor/service/job.h"
#include "supervisor/store/archive/reach.h"

struct row {
	struct history_waiter waiter;
	struct admin_job *job;
	char name[MG_NAME_SIZE];
	int64_t retention_ms;
	struct archive_source source;
	json_t *problem;
};

struct survey {
	size_t count, pending;
	struct row rows[];
};

static void
release(struct admin_job *job)
{
	struct survey *survey = job->state;

	for (size_t i = 0; i < survey->count; i++)
		json_decref(survey->rows[i].problem);
}

static json_t *
describe_epoch(const struct archive_reach *reach, uint64_t epoch)
{
	return reach->bases > 0 ? json_integer((json_int_t)epoch) : json_null();
}

static json_t *
describe_problem(const struct row *row, const struct mg_error *error)
{
	return mg_json_text(
	    archive_cause(&row->job->caller, error->message, "the archive is failing"));
}

static json_t *
describe_row(const struct row *row)
{
	struct archive_reach reach = { 0 };
	json_t *gaps = json_array(), *problem = json_incref(row->problem);
	struct mg_error error;

	if (!archive_reach(&row->source, &reach, &error) && problem == NULL)
		problem = describe_problem(row, &error);
	for (int i = 0; i < reach.gap_count; i++)
		json_array_append_new(gaps,
		    json_pack("{s:I, s:I}", "after_epoch", (json_int_t)reach.gaps[i].after,
			"before_epoch", (json_int_t)reach.gaps[i].before));
	return json_pack("{s:s, s:o, s:o, s:I, s:I, s:i, s:o, s:o?}", "name", row->name,
	    "oldest_epoch", describe_epoch(&reach, reach.oldest), "newest_epoch",
	    describe_epoch(&reach, reach.newest), "retention_ms", (json_int_t)row->retention_ms,
	    "size_bytes", (json_int_t)reach.bytes, "base_copies", reach.bases, "gaps", gaps,
	    "problem", problem);
}

static void
describe_all(struct admin_job *job)
{
	const struct survey *survey = job->state;
	bool ok = (job->report = json_array()) != NULL;

	for (size_t i = 0; ok && i < survey->count && !job->abandoned; i++)
		ok = json_array_append_new(job->report, describe_row(&survey->rows[i])) == 0;
	if (!ok)
		mg_fail(&job->error, MG_OUT_OF_MEMORY, "out of memory");
}

static void
count_down(struct admin_job *job)
{
	if (--((struct survey *)job->state)->pending == 0)
		job_offload(job, describe_all, job_end);
}

static void
flushed(struct history_waiter *waiter, const struct mg_error *error)
{
	struct row *row = CONTAINER_OF(waiter, struct row, waiter);

	if (error != NULL)
		row->problem = describe_problem(row, error);
	count_down(row->job);
}

static void
add_row(struct admin_job *job, struct tenant *tenant)
{
	struct survey *survey = job->state;
	struct row *row = &survey->rows[survey->count++];

	*row = (struct row){ .waiter = { .need = HISTORY_COMMITS, .done = flushed },
		.job = job,
		.retention_ms = tenant->settings.archive_retention,
		.source = rebuild_source(tenant) };
	strlcpy(row->name, tenant->name, sizeof row->name);
	if (tenant->absent) { /* a flush would fetch it out of turn */
		row->problem = json_string("it is still to be fetched from the remote archive");
		return;
	}
	survey->pending++;
	history_flush(tenant, &row->waiter);
}

void
admin_archive_status(struct admin_job *job)
{
	struct engine *engine = job->admin->engine;
	bool all = job->tenant == NULL && principal_reaches_all(&job->caller);
	size_t most = all ? (size_t)tenants_count(engine) : 1;
	struct tenant *tenant = NULL;
	struct survey *survey;

	if (!job_permit(job, ACCESS_MONITOR, 0) ||
	    (survey = job_state(job, sizeof *survey + most * sizeof *survey->rows, release)) ==
		NULL)
		return;
	survey->pending = 1;
	if (history_root(engine) != NULL && job->tenant != NULL)
		add_row(job, job->tenant);
	else if (history_root(engine) != NULL)
		while ((tenant = admin_next_tenant(job->admin, &job->caller, tenant)) != NULL)
			if (tenant_may(tenant, TENANT_MAY_BE_LISTED, NULL))
				add_row(job, tenant);
	count_down(job);
}

static void
verified(struct admin_job *job)
{
	if (history_take_loss(job->tenant)) {
		job_fail(job, MG_QUERY_FAILED,
		    "another program removed or changed files of the history, which the log names at "
		    "archive-damaged; what is there now is sound");
		return;
	}
	job->kept_epoch = job->facts.last_epoch;
	audit(&job->caller, "archive-verified", "tenant=%s last_epoch=%" PRIu64, job->tenant->name,
	    job->kept_epoch);
	job_end(job);
}

void
admin_archive_verify(struct admin_job *job)
{
	rebuild_trial(job, verified);
}

struct node_check {
	struct remote_check check;
	struct admin_job *job;
};

static void
node_checked(struct remote_check *check, const struct mg_error *error)
{
	struct admin_job *job = CONTAINER_OF(check, struct node_check, check)->job;

	if (error != NULL) {
		job_fail(job, MG_QUERY_FAILED, "a recovery would fail: %s", error->message);
		return;
	}
	audit(&job->caller, "archive-verified", "part=node");
	job_end(job);
}

void
admin_archive_verify_node(struct admin_job *job)
{
	struct remote *remote = job->admin->engine->remote;
	struct node_check *own;

	if (!job_permit(job, ACCESS_SERVER_ADMIN, 0))
		return;
	if (remote == NULL) {
		job_end(job);
	} else if ((own = job_state(job, sizeof *own, NULL)) != NULL) {
		*own = (struct node_check){ { .done = node_checked }, job };
		remote_check(remote, &own->check);
	}
}

struct remote_state
archive_remote_state(struct engine *engine)
{
	if (engine->remote == NULL)
		return (struct remote_state){ 0 };
	return (struct remote_state){ remote_figures(engine->remote), absent_counts(engine) };
}
