#include "supervisor/front/admin/common.h"

#include <bsd/stdlib.h>
#include <inttypes.h>

struct tenant *
request_named_tenant(struct request *request)
{
	struct mg_error error;
	struct tenant *tenant = admin_find_tenant(
	    request->service->admin, &request->caller, request->params[0], &error);

	if (tenant == NULL)
		reply_error(request, &error);
	return tenant;
}

struct admin_job *
request_job(struct request *request, struct tenant *tenant, job_step *done)
{
	struct admin_job *job =
	    admin_job_new(request->service->admin, &request->caller, tenant, done, request);

	if (job == NULL) {
		reply_json(request, 500, NULL);
		return NULL;
	}
	request->on_hangup = admin_job_abandon;
	request->arg = job;
	return job;
}

struct admin_job *
request_tenant_job(struct request *request, job_step *done)
{
	struct tenant *tenant = request_named_tenant(request);

	return tenant != NULL ? request_job(request, tenant, done) : NULL;
}

bool
job_succeeded(struct admin_job *job)
{
	enum mg_code code = job->error.code;

	if (code != MG_OK)
		reply_problem(job->arg, code == MG_OUT_OF_MEMORY ? 500 : http_status(code), "%s",
		    job->error.message);
	return code == MG_OK;
}

bool
request_number(struct request *request, const char *name, int64_t least, int64_t most, int64_t *out)
{
	const char *text = request_argument(request, name), *problem = NULL;

	if (text != NULL)
		*out = strtonum(text, least, most, &problem);
	if (problem != NULL)
		reply_problem(request, 400,
		    "%s must be a whole number from %" PRId64 " to %" PRId64, name, least, most);
	return problem == NULL;
}

bool
request_database_file(struct request *request, struct database_file *file)
{
	*file = (struct database_file){ .path = request->upload };
	return request_number(request, "wal_size", 0, INT64_MAX, &file->wal_size) &&
	    request_number(request, "journal_size", 0, INT64_MAX, &file->journal_size);
}

json_t *
json_merged(json_t *object, json_t *more)
{
	if (json_object_update_new(object, more) == 0)
		return object;
	json_decref(object);
	return NULL;
}

json_t *
json_appended(json_t *array, json_t *item)
{
	if (json_array_append_new(array, item) == 0)
		return array;
	json_decref(array);
	return NULL;
}
