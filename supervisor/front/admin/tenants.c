/* /admin/tenants. */
#include "protocol/api/json.h"
#include "supervisor/front/admin/common.h"
#include "supervisor/front/admin/show.h"
#include "supervisor/service/spool.h"
#include "supervisor/service/tenants/figures.h"
#include "supervisor/service/tenants/jobs.h"

#define MOST_NAMES 1000
#define TENANT_PATH "/admin/tenants/{name}"

static void
reply_made(struct admin_job *job)
{
	if (job_succeeded(job))
		reply_json(job->arg, 201, with_warnings(job, describe_tenant(job->tenant)));
}

static void
reply_changed(struct admin_job *job)
{
	if (job_succeeded(job))
		reply_json(job->arg, 200, describe_tenant(job->tenant));
}

static void
reply_report(struct admin_job *job)
{
	if (job_succeeded(job))
		reply_json(job->arg, 200, json_incref(job->report));
}

static void
reply_dropped(struct admin_job *job)
{
	if (job_succeeded(job))
		reply_json(job->arg, 200, describe_kept(job));
}

static void
reply_backup(struct admin_job *job)
{
	if (!job_succeeded(job))
		return;
	reply_header(job->arg, "Content-Disposition", "attachment; filename=\"%s.sqlite\"",
	    job->tenant->name);
	reply_file(job->arg,
	    &(struct file_body){ .type = "application/vnd.sqlite3",
		.fd = job->backup->fd,
		.size = job->backup->size,
		.release = spool_unref,
		.arg = spool_ref(job->backup) });
}

static void
create(struct request *request)
{
	json_t *body = request_json(request), *many = mg_json_get(body, "names");
	const json_t *one = mg_json_get(body, "name"), *suspended = mg_json_get(body, "suspended");
	const char *names[MOST_NAMES] = { mg_json_cstring(one) };
	struct new_tenants wanted = { .names = names,
		.count = many != NULL ? json_array_size(many) : 1,
		.settings = mg_json_get(body, "settings"),
		.suspended = json_is_true(suspended),
		.skip_existing = many != NULL };
	struct admin_job *job;

	if (body == NULL)
		return;
	if (suspended != NULL && !json_is_boolean(suspended)) {
		reply_problem(request, 400, "suspended must be a boolean");
	} else if (many != NULL &&
	    (!json_is_array(many) || wanted.count > MOST_NAMES || one != NULL)) {
		reply_problem(request, 400,
		    "names stands in place of name, and is an array of at most %d", MOST_NAMES);
	} else if ((job = request_job(request, NULL, many != NULL ? reply_report : reply_made)) !=
	    NULL) {
		for (size_t i = 0; i < json_array_size(many); i++)
			names[i] = mg_json_cstring(json_array_get(many, i));
		admin_create(job, &wanted);
	}
	json_decref(body);
}

/* The body is the file, so all else comes in the query string. */
static void
import(struct request *request)
{
	const char *text = request_argument(request, "settings");
	const char *keys = request_argument(request, "foreign_keys");
	struct new_tenants wanted = { .names = request->params, .count = 1 };
	struct database_file file;
	struct admin_job *job;
	struct mg_error error;

	if (!request_flag(request, "suspended", &wanted.suspended) ||
	    !request_database_file(request, &file))
		return;
	if (text == NULL)
		text = "{}";
	if ((wanted.settings = mg_json_parse(text, strlen(text), &error)) == NULL) {
		reply_error(request, &error);
		return;
	}
	if (keys != NULL)
		json_object_set_new(wanted.settings, "foreign_keys", mg_json_text(keys));
	if ((job = request_job(request, NULL, reply_made)) != NULL)
		admin_import(job, &wanted, &file, request_argument(request, "origin"));
	json_decref(wanted.settings);
}

static void
restore(struct request *request)
{
	struct database_file file;
	struct admin_job *job;

	if (request_database_file(request, &file) &&
	    (job = request_tenant_job(request, reply_restored)) != NULL)
		admin_restore(job, &file);
}

static void
set(struct request *request)
{
	struct tenant *tenant = request_named_tenant(request);
	json_t *body = tenant != NULL ? request_json(request) : NULL;
	struct admin_job *job;

	if (body != NULL && (job = request_job(request, tenant, reply_changed)) != NULL)
		admin_set(job, mg_json_get(body, "settings"));
	json_decref(body);
}

static void
drop(struct request *request)
{
	struct mg_error error;
	struct tenant *tenant = admin_find_to_drop(
	    request->service->admin, &request->caller, request->params[0], &error);
	struct admin_job *job;

	if (tenant == NULL)
		reply_error(request, &error);
	else if ((job = request_job(request, tenant, reply_dropped)) != NULL)
		admin_drop(job);
}

static void
suspend(struct admin_job *job)
{
	admin_suspend(job, true);
}

static void
resume(struct admin_job *job)
{
	admin_suspend(job, false);
}

/* The data of a route whose job needs nothing but the tenant. */
struct plain_job {
	job_step *start, *reply;
};

static void
start_plain_job(struct request *request)
{
	const struct plain_job *plain = request->route->data;
	struct admin_job *job = request_tenant_job(request, plain->reply);

	if (job != NULL)
		plain->start(job);
}

#define JOB(start, reply) JOB_FOR(ACCESS_TENANT_ADMIN, start, reply)
#define JOB_FOR(access, start, reply) \
	access, start_plain_job, .data = &(const struct plain_job) \
	{ \
		start, reply \
	}

/* An upload is refused by its route's access, before any of it reaches the disk. */
const struct route tenant_routes[] = {
	{ "GET", "/admin/tenants", ACCESS_LIST, list_tenants,
	    .arguments = NAMES("sort", "limit", "elsewhere", "expiring") },
	{ "POST", "/admin/tenants", ACCESS_SERVER_PROVISION, create,
	    .keys = NAMES("name", "names", "settings", "suspended") },
	{ "POST", TENANT_PATH "/import", ACCESS_SERVER_ADMIN, import, ROUTE_UPLOAD,
	    .arguments = NAMES("settings", "foreign_keys", "suspended", "origin", FILE_ARGUMENTS) },
	{ "POST", TENANT_PATH "/restore", ACCESS_SERVER_ADMIN, restore, ROUTE_UPLOAD,
	    .arguments = NAMES(FILE_ARGUMENTS) },
	{ "GET", TENANT_PATH, JOB_FOR(ACCESS_LIST, admin_measure, reply_shown) },
	{ "PATCH", TENANT_PATH, ACCESS_TENANT_ADMIN, set, .keys = NAMES("settings") },
	{ "DELETE", TENANT_PATH, ACCESS_TENANT_ADMIN, .handle = drop },
	{ "POST", TENANT_PATH "/suspend", JOB(suspend, reply_changed) },
	{ "POST", TENANT_PATH "/resume", JOB(resume, reply_changed) },
	{ "GET", TENANT_PATH "/backup", JOB(admin_backup, reply_backup) },
	{ "POST", TENANT_PATH "/vacuum", JOB(admin_vacuum, reply_report) },
	{ "POST", TENANT_PATH "/check", JOB(admin_check, reply_report) },
	{ 0 },
};
