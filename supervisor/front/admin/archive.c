/* /admin/archive, and the routes that go back in a tenant's history. */
#include "protocol/api/json.h"
#include "protocol/text/moment.h"
#include "supervisor/front/admin/common.h"
#include "supervisor/front/admin/show.h"
#include "supervisor/service/archive/jobs.h"

#define TENANT_PATH "/admin/tenants/{name}"
#define LONGEST_LIFE_MS (INT64_C(3650) * 24 * 60 * 60 * 1000)

static bool
read_epoch(const json_t *at, uint64_t *out)
{
	const char *text = mg_json_cstring(at);
	int64_t epoch = json_is_integer(at) ? json_integer_value(at) : -1;
	bool ok = text != NULL ? mg_moment_parse_epoch(text, &epoch) : epoch >= 0;

	*out = (uint64_t)epoch;
	return ok;
}

/* Replies with the error if it fails. */
static bool
read_moment(struct request *request, const json_t *body, bool required, struct moment *out)
{
	const json_t *at = mg_json_get(body, "at"), *before = mg_json_get(body, "before");
	const char *id = mg_json_cstring(before);

	out->kind = at != NULL ? MOMENT_AT : before != NULL ? MOMENT_BEFORE : MOMENT_NOW;
	if ((at != NULL && before != NULL) || (required && out->kind == MOMENT_NOW))
		reply_problem(request, 400, "give either at or before");
	else if (at != NULL && !read_epoch(at, &out->epoch))
		reply_problem(request, 400, "at must be " MG_MOMENT_FORMS);
	else if (before != NULL && (id == NULL || !mg_id_parse(id, strlen(id), &out->query)))
		reply_problem(request, 400, "before must be a query id, which is 32 hex digits");
	else
		return true;
	return false;
}

static void
rewind_tenant(struct request *request)
{
	struct tenant *tenant = request_named_tenant(request);
	json_auto_t *body = tenant != NULL ? request_json(request) : NULL;
	struct moment moment = { 0 };
	struct admin_job *job;

	if (body != NULL && read_moment(request, body, true, &moment) &&
	    (job = request_job(request, tenant, reply_restored)) != NULL)
		admin_rewind(job, &moment);
}

static void
reply_cloned(struct admin_job *job)
{
	if (job_succeeded(job))
		reply_json(job->arg, 201,
		    json_merged(json_merged(describe_tenant(job->tenant), describe_kept_epoch(job)),
			json_pack("{s:s*}", "token", job->token)));
}

static void
clone_tenant(struct request *request)
{
	struct tenant *tenant = request_named_tenant(request);
	json_auto_t *body = tenant != NULL ? request_json(request) : NULL;
	const json_t *life = mg_json_get(body, "expires_in_ms");
	int64_t life_ms = json_integer_value(life);
	struct moment moment = { 0 };
	struct admin_job *job;

	if (body == NULL || !read_moment(request, body, false, &moment))
		return;
	if (life != NULL && (life_ms < 1 || life_ms > LONGEST_LIFE_MS))
		reply_problem(
		    request, 400, "expires_in_ms must be a whole number, from 1 to ten years");
	else if ((job = request_job(request, tenant, reply_cloned)) != NULL)
		admin_clone(job, mg_json_cstring(mg_json_get(body, "name")), &moment, life_ms);
}

static void
reply_verified(struct admin_job *job)
{
	if (job_succeeded(job))
		reply_json(job->arg, 200,
		    json_merged(json_pack("{s:s, s:I}", "name", job->tenant->name, "size_bytes",
				    (json_int_t)job->size),
			describe_kept_epoch(job)));
}

static void
verify(struct request *request)
{
	struct admin_job *job = request_tenant_job(request, reply_verified);

	if (job != NULL)
		admin_archive_verify(job);
}

static void
reply_node_verified(struct admin_job *job)
{
	if (job_succeeded(job))
		reply_json(job->arg, 200,
		    json_pack("{s:b}", "remote", job->admin->engine->remote != NULL));
}

static void
verify_node(struct request *request)
{
	struct admin_job *job = request_job(request, NULL, reply_node_verified);

	if (job != NULL)
		admin_archive_verify_node(job);
}

static json_t *
describe_remote(struct engine *engine)
{
	struct remote_state state = archive_remote_state(engine);

	return json_pack("{s:I, s:b, s:i, s:i}", "lag_ms", (json_int_t)state.figures.log.lag_ms,
	    "failing", state.figures.log.failing, "tenants_unstored", state.tenants.unstored,
	    "tenants_absent", state.tenants.absent);
}

/* Where it lies, and how the store does, is the operator's affair. */
static void
reply_status(struct admin_job *job)
{
	const struct service *service = ((struct request *)job->arg)->service;
	bool enabled = *service->config->archive != '\0';
	bool whole = enabled && principal_reaches_all(&job->caller);

	if (job_succeeded(job))
		reply_json(job->arg, 200,
		    json_pack("{s:b, s:o*, s:o*, s:O}", "enabled", enabled, "location",
			whole ? mg_json_text(service->config->archive) : NULL, "remote",
			whole && service->engine->remote != NULL ? describe_remote(service->engine)
								 : NULL,
			"tenants", job->report));
}

static void
status(struct request *request)
{
	struct tenant *tenant = request->tenant_in_path ? request->tenant : NULL;
	struct admin_job *job;

	if ((request->params[0] = request_argument(request, "tenant")) != NULL &&
	    (tenant = request_named_tenant(request)) == NULL)
		return;
	if ((job = request_job(request, tenant, reply_status)) != NULL)
		admin_archive_status(job);
}

const struct route archive_routes[] = {
	{ "GET", "/admin/archive", ACCESS_MONITOR, status, .arguments = NAMES("tenant") },
	{ "POST", "/admin/verify", ACCESS_SERVER_ADMIN, .handle = verify_node },
	{ "POST", TENANT_PATH "/verify", ACCESS_TENANT_ADMIN, .handle = verify },
	{ "POST", TENANT_PATH "/rewind", ACCESS_TENANT_ADMIN, rewind_tenant,
	    .keys = NAMES("at", "before") },
	{ "POST", TENANT_PATH "/clone", ACCESS_TENANT_ADMIN, clone_tenant,
	    .keys = NAMES("name", "at", "before", "expires_in_ms") },
	{ 0 },
};
