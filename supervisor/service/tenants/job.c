#include "supervisor/service/tenants/job.h"

#include <bsd/stdlib.h>
#include <stdio.h>

#include "protocol/api/json.h"
#include "protocol/system/datadir.h"
#include "supervisor/base/log.h"
#include "supervisor/server.h"
#include "supervisor/store/catalog/change.h"

struct removal {
	struct task task;
	struct path directory;
};

static void
abandon(void *arg)
{
	struct upkeep_job *job = arg;

	job->abandoned = true;
	if (job->query != NULL)
		query_cancel(job->query, MG_REASON_DISCONNECT);
}

static void
watch_client(struct upkeep_job *job)
{
	job->request->on_hangup = abandon;
	job->request->arg = job;
}

static bool
take_warnings(struct upkeep_job *job, const struct query_result *result, struct mg_error *error)
{
	json_t *warning;
	size_t i;

	job->report = mg_json_parse(
	    result->bytes + sizeof job->facts, result->size - sizeof job->facts, error);
	json_array_foreach(job->report, i, warning) {
		if (!json_is_string(warning))
			return false;
		log_event("tenant-warning", "tenant=%s %s", job->scratch->name,
		    json_string_value(warning));
	}
	return json_is_array(job->report);
}

/* The result is a worker's claim, so its shape is checked. */
static bool
take_result(void *arg, struct query_result *result, struct mg_error *error)
{
	struct upkeep_job *job = arg;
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
scratch_closed(void *arg, const struct mg_error *error)
{
	struct upkeep_job *job = arg;

	if (error != NULL && job->error.code == MG_OK)
		job->error = *error;
	tenant_unref(job->scratch);
	job->scratch = NULL;
	job->done(job);
}

static void
query_ended(void *arg, struct query_result *result)
{
	enum mg_code code = result->envelope.status.code;
	struct upkeep_job *job = arg;
	struct mg_error error;

	job->query = NULL;
	if (code == MG_DEADLINE_EXCEEDED) {
		mg_fail(&job->error, code, "it took longer than max_migration_timeout allows");
	} else if (code != MG_OK) {
		mg_fail(&job->error, code, "%s", result->envelope.message);
	} else if (job->upkeep.action == MG_UPKEEP_BACKUP) {
		job->fd = result->fd;
		job->size = result->size;
		result->fd = -1;
	}
	if (job->scratch == NULL)
		job->done(job);
	else if (!admin_close(job->scratch, scratch_closed, job, &error))
		scratch_closed(job, &error);
}

void
upkeep_run(struct upkeep_job *job, struct tenant *tenant)
{
	struct query_spec spec = { .tenant = tenant,
		.caller = &job->request->caller,
		.id = mg_id_random(),
		.timeout_ms = server_of(tenant)->config.settings.max_migration_timeout,
		.job = { .op = MG_OP_UPKEEP, .max_rows = INT64_MAX, .max_bytes = INT64_MAX },
		.unopened = tenant->scratch,
		.accept = take_result,
		.done = query_ended,
		.arg = job };
	struct mg_error refusal;
	struct query *query;

	job->error.code = MG_OK;
	watch_client(job);
	mg_items_add_text(
	    &spec.payload.items, MG_ITEM_ARGUMENT, (const char *)&job->upkeep, sizeof job->upkeep);
	if ((job->abandoned && !mg_fail(&refusal, MG_QUERY_FAILED, "the client has gone")) ||
	    !payload_seal(&spec.payload, &refusal))
		spec.refusal = &refusal;
	if ((query = query_submit(&spec)) != NULL)
		job->query = query;
}

void
upkeep_run_in(struct upkeep_job *job, const char *name, const char *directory)
{
	job->scratch =
	    tenant_scratch(&job->request->server->engine, name, directory, NULL, &job->error);
	if (job->scratch != NULL)
		upkeep_run(job, job->scratch);
	else
		job->done(job);
}

static bool
read_size(struct request *request, const char *name, int64_t *out, struct mg_error *error)
{
	const char *text = request_argument(request, name), *problem = NULL;

	*out = text != NULL ? strtonum(text, 0, INT64_MAX, &problem) : 0;
	return problem == NULL ||
	    mg_fail(error, MG_INVALID_QUERY_OPTIONS, "%s must be a number of bytes", name);
}

static void
move_upload(struct task *task)
{
	struct stage *stage = CONTAINER_OF(task, struct stage, task);
	const char *upload = stage->job.request->upload;

	if (folder_make(stage->directory.text, &stage->job.error) &&
	    rename(upload, path_join(stage->directory.text, MG_FILE_DATABASE).text) == -1)
		mg_fail_errno(&stage->job.error, "could not move %s", upload);
}

static void
upload_moved(struct task *task)
{
	struct stage *stage = CONTAINER_OF(task, struct stage, task);

	if (stage->job.error.code == MG_OK)
		upkeep_run_in(&stage->job, stage->name, stage->directory.text);
	else
		stage->job.done(&stage->job);
}

void
stage_upload(struct stage *stage, const char *name)
{
	struct upkeep_job *job = &stage->job;
	struct mg_id id = mg_id_random();

	job->upkeep.action = MG_UPKEEP_ADMIT;
	if (!read_size(job->request, "wal_size", &job->upkeep.wal_size, &job->error) ||
	    !read_size(job->request, "journal_size", &job->upkeep.journal_size, &job->error)) {
		job->done(job);
		return;
	}
	watch_client(job);
	stage->name = name;
	stage->directory = path_join(MG_DIR_STAGING, mg_id_format(&id).text);
	stage->task = (struct task){ .work = move_upload, .done = upload_moved };
	catalog_sweep(job->request->server->catalog, &stage->task);
}

json_t *
stage_add_warnings(const struct stage *stage, json_t *answer)
{
	if (json_object_set(answer, "warnings", stage->job.report) == 0)
		return answer;
	json_decref(answer);
	return NULL;
}

static void
remove_folder(struct task *task)
{
	struct removal *removal = CONTAINER_OF(task, struct removal, task);

	folder_discard(removal->directory.text);
	free(removal);
}

void
stage_discard(const struct stage *stage, struct server *server)
{
	struct removal *removal;

	/* Without memory, it waits for the next start. */
	if (stage->directory.text[0] == '\0' || (removal = malloc(sizeof *removal)) == NULL)
		return;
	*removal = (struct removal){ .task.work = remove_folder, .directory = stage->directory };
	catalog_sweep(server->catalog, &removal->task);
}
