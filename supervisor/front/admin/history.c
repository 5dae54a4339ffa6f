/* /admin/archive/ID: the files of a tenant's history, which mgctl carries over in a move. */
#include "supervisor/service/move/history.h"
#include "supervisor/front/admin/common.h"

#define HISTORY_PATH "/admin/archive/{id}"

struct history_route {
	void (*start)(struct admin_job *, const struct history_args *);
	job_step *reply;
	bool names_file;
};

static void
reply_report(struct admin_job *job)
{
	if (job_succeeded(job))
		reply_json(
		    job->arg, 200, job->report != NULL ? json_incref(job->report) : json_object());
}

static void
reply_with_file(struct admin_job *job)
{
	if (job_succeeded(job))
		reply_file(job->arg,
		    &(struct file_body){ .type = "application/octet-stream",
			.fd = job->fd,
			.size = (uint64_t)job->size });
}

static void
handle(struct request *request)
{
	const struct history_route *route = request->route->data;
	struct history_args args = { .file = route->names_file ? request->params[1] : NULL,
		.upload = request->upload };
	struct admin_job *job;

	if (!mg_id_parse(request->params[0], strlen(request->params[0]), &args.tenant))
		reply_problem(request, 400, "a tenant's id is 32 hex digits");
	else if ((job = request_job(request, NULL, route->reply)) != NULL)
		route->start(job, &args);
}

#define JOB(verb, reply, names_file) \
	ACCESS_SERVER_ADMIN, handle, .data = &(const struct history_route) \
	{ \
		move_##verb##_history, reply, names_file \
	}

const struct route history_routes[] = {
	{ "GET", HISTORY_PATH, JOB(list, reply_report, false) },
	{ "POST", HISTORY_PATH, JOB(adopt, reply_report, false) },
	{ "DELETE", HISTORY_PATH, JOB(discard, reply_report, false) },
	{ "GET", HISTORY_PATH "/{file}", JOB(send, reply_with_file, true) },
	{ "POST", HISTORY_PATH "/{file}", JOB(receive, reply_report, true), .flags = ROUTE_UPLOAD },
	{ 0 },
};
