#include "supervisor/service/tenants/upkeep.h"

#include <stdio.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "protocol/system/datadir.h"
#include "protocol/system/file.h"
#include "supervisor/base/log.h"
#include "supervisor/service/admission.h"
#include "supervisor/service/spool.h"
#include "supervisor/service/tenants/jobs.h"

#define CHUNK_SIZE (INT64_C(1) << 20)

static bool
take_warnings(struct admin_job *job, const struct query_result *result, struct mg_error *error)
{
	json_t *warning;
	size_t i;

	job->warnings = mg_json_parse(
	    result->bytes + sizeof job->facts, result->size - sizeof job->facts, error);
	json_array_foreach(job->warnings, i, warning) {
		if (!json_is_string(warning))
			return false;
		log_event("tenant-warning", "tenant=%s %s", job->name, json_string_value(warning));
	}
	return json_is_array(job->warnings);
}

/* The result is a worker's claim, so its shape is checked. */
static bool
take_result(void *arg, struct query_result *result, struct mg_error *error)
{
	struct admin_job *job = arg;
	enum mg_upkeep_action action = job->upkeep.action;
	bool ok = (result->fd != -1) == (action == MG_UPKEEP_BACKUP);

	if (ok && (action == MG_UPKEEP_CHECK || action == MG_UPKEEP_VACUUM)) {
		job->report = mg_json_parse(result->bytes, result->size, error);
		ok = json_is_object(job->report);
	} else if (ok && action != MG_UPKEEP_BACKUP) {
		ok = result->size >= sizeof job->facts;
		if (ok)
			memcpy(&job->facts, result->bytes, sizeof job->facts);
		mg_flag_clean(&job->facts.needs_strings);
		ok = ok && (action != MG_UPKEEP_ADMIT || take_warnings(job, result, error));
	}
	return ok || mg_fail(error, MG_WORKER_CRASHED, "the worker's answer is malformed");
}

static void
query_ended(void *arg, struct query_result *result)
{
	enum mg_code code = result->envelope.status.code;
	struct admin_job *job = arg;

	job->query = NULL;
	if (code == MG_DEADLINE_EXCEEDED) {
		mg_fail(&job->error, code, "it took longer than max_migration_timeout allows");
	} else if (code != MG_OK) {
		mg_fail(&job->error, code, "%s", result->envelope.message);
	} else if (job->upkeep.action == MG_UPKEEP_BACKUP) {
		job->backup = spool_of_backup(job->tenant, result, &job->error);
	}
	(job->scratch != NULL ? job_close_scratch : job_continue)(job, job->next);
}

void
upkeep_describe(struct query_spec *spec, const struct mg_upkeep *upkeep)
{
	spec->job =
	    (struct mg_job){ .op = MG_OP_UPKEEP, .max_rows = INT64_MAX, .max_bytes = INT64_MAX };
	mg_items_add_text(
	    &spec->payload.items, MG_ITEM_ARGUMENT, (const char *)upkeep, sizeof *upkeep);
}

static void
run(struct admin_job *job, struct tenant *tenant, job_step *next)
{
	struct query_spec spec = { .tenant = tenant,
		.id = mg_id_random(),
		.unopened = tenant->scratch,
		.accept = take_result,
		.done = query_ended,
		.arg = job };
	struct scope scope = { job->admin->engine, job->admin->auth, &job->caller, tenant, false };
	struct mg_error refusal;
	struct query *query;

	job->next = next;
	upkeep_describe(&spec, &job->upkeep);
	if ((job->abandoned && !mg_fail(&refusal, MG_QUERY_FAILED, "the client has gone")) ||
	    !payload_seal(&spec.payload, &refusal))
		spec.refusal = &refusal;
	if ((query = admit(&scope, &(struct terms){ .server_timeout = true }, &spec)) != NULL)
		job->query = query;
}

void
upkeep_run(struct admin_job *job, job_step *next)
{
	run(job, job->tenant, next);
}

void
upkeep_run_in(struct admin_job *job, const char *directory, job_step *next)
{
	job->scratch = tenant_scratch(job->admin->engine, job->name, directory, NULL, &job->error);
	if (job->scratch != NULL)
		run(job, job->scratch, next);
	else
		job_end(job);
}

/* From the end backwards, giving up each part of the backup as it is copied, so that the two never
 * take much more space than one. */
static bool
move_bytes(struct admin_job *job, int to)
{
	for (off_t end = job->size, start; end > 0 && !job->abandoned; end = start) {
		off_t at = start = MAX(end - CHUNK_SIZE, 0);

		if (lseek(to, start, SEEK_SET) == -1)
			return false;
		while (at < end)
			if (sendfile(to, job->backup->fd, &at, (size_t)(end - at)) <= 0)
				return false;
		if (ftruncate(job->backup->fd, start) == -1)
			return false;
	}
	return true;
}

void
upkeep_move_backup(struct admin_job *job)
{
	MG_AUTO_FD to = job_make_database(job);

	if (to != -1 && !move_bytes(job, to))
		mg_fail_errno(&job->error, "could not copy the tenant");
}

static void
move_file(struct admin_job *job)
{
	if (job_make_staged(job) &&
	    rename(job->file, path_join(job->staged.text, MG_FILE_DATABASE).text) == -1)
		mg_fail_errno(&job->error, "could not move %s", job->file);
}

static void
check_staged(struct admin_job *job)
{
	upkeep_run_in(job, job->staged.text, job->after_staging);
}

void
upkeep_stage(
    struct admin_job *job, const char *name, const struct database_file *file, job_step *next)
{
	job->name = name;
	job->file = file->path;
	job->upkeep.action = MG_UPKEEP_ADMIT;
	job->upkeep.wal_size = file->wal_size;
	job->upkeep.journal_size = file->journal_size;
	job->after_staging = next;
	job_offload(job, move_file, check_staged);
}

static void
finish(struct admin_job *job)
{
	static const char *const events[] = { [MG_UPKEEP_BACKUP] = "tenant-backed-up",
		[MG_UPKEEP_CHECK] = "tenant-checked",
		[MG_UPKEEP_VACUUM] = "tenant-vacuumed" };

	audit(&job->caller, events[job->upkeep.action], "tenant=%s", job->tenant->name);
	job_end(job);
}

static void
run_on_tenant(struct admin_job *job, enum mg_upkeep_action action, enum tenant_right needs)
{
	if (!principal_runs_server(&job->caller))
		needs |= TENANT_MAY_ASK_UPKEEP;
	job->upkeep.action = action;
	if (job_permit(job, ACCESS_TENANT_ADMIN, needs))
		run(job, job->tenant, finish);
}

void
admin_backup(struct admin_job *job)
{
	run_on_tenant(job, MG_UPKEEP_BACKUP, TENANT_MAY_UPKEEP);
}

void
admin_vacuum(struct admin_job *job)
{
	run_on_tenant(job, MG_UPKEEP_VACUUM, TENANT_MAY_CHANGE);
}

void
admin_check(struct admin_job *job)
{
	run_on_tenant(job, MG_UPKEEP_CHECK, TENANT_MAY_CHANGE);
}
