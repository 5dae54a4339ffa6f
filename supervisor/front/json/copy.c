#include "supervisor/front/json/copy.h"

#include <stdlib.h>

#include "supervisor/engine/query/session.h"
#include "supervisor/front/json/call.h"
#include "supervisor/service/tenants/jobs.h"
#include "supervisor/service/tenants/upkeep.h"

struct copy {
	struct call call;
	struct session *session;
	struct mg_status status; /* of the backup */
};

static void
destroy(struct call *call)
{
	struct copy *copy = (struct copy *)call;

	if (copy->session != NULL)
		session_unref(copy->session);
	free(copy);
}

static void
reply_copied(struct admin_job *job)
{
	struct copy *copy = job->arg;
	struct call *call = &copy->call;
	struct mg_envelope failure = {
		.body = MG_BODY_ERROR, .status = copy->status, .message = job->error.message
	};

	if (job->error.code == MG_OK) {
		typed_prefix(&call->prefix, &copy->status);
		mg_buffer_printf(&call->prefix, "\"size\":%lld", (long long)job->size);
		typed_suffix(&call->prefix, &copy->status);
		reply_bytes(call->request, 200, format_types[MG_FORMAT_TYPED], call->prefix.data,
		    call->prefix.length);
	} else {
		mg_status_end(&failure.status,
		    job->error.code < MG_NCODES ? job->error.code : MG_QUERY_FAILED);
		reply_json(
		    call->request, mg_envelope_http_status(&failure), mg_envelope_build(&failure));
	}
	call_drop(call);
}

static bool
accept_backup(struct call *call, struct query_result *result, struct mg_error *error)
{
	(void)call;
	return (result->fd != -1 && result->size <= INT64_MAX) ||
	    mg_fail(error, MG_WORKER_CRASHED, "the worker's answer is malformed");
}

static void
take_backup(struct call *call, struct query_result *result)
{
	struct copy *copy = (struct copy *)call;
	struct request *request = call->request;
	struct admin_job *job =
	    admin_job_new(request->service->admin, &request->caller, NULL, reply_copied, copy);

	if (job == NULL) {
		session_close(copy->session, MG_REASON_SESSION_CLOSED);
		reply_json(request, 500, NULL);
		return;
	}
	call_hold(call);
	copy->status = result->envelope.status;
	request->on_hangup = admin_job_abandon;
	request->arg = job;
	if (call->hung_up)
		admin_job_abandon(job);
	admin_copy(job, copy->session, result);
}

static void
observe_backup(struct call *call, const struct query_result *result)
{
	struct copy *copy = (struct copy *)call;

	if (result->envelope.status.code != MG_OK && copy->session != NULL)
		session_close(copy->session, MG_REASON_SESSION_CLOSED);
}

static void
read_body(void *arg, const json_t *body)
{
	struct call *call = arg;

	call->accept = accept_backup;
	call->answer = take_backup;
	call->observe = observe_backup;
	call->destroy = destroy;
	options_read(&call->options, call->request, body, "query_id");
	upkeep_describe(&call->spec, &(struct mg_upkeep){ .action = MG_UPKEEP_BACKUP });
	call_seal(call);
}

/* The backup is no request of the session, whose worker must never open the tenant itself. But its
 * client asks for its status, and cancels it, in the session's name. */
static void
submit(struct call *call, struct session *session)
{
	if (session != NULL) {
		((struct copy *)call)->session = session_ref(session);
		call->spec.tenant = session_tenant(session);
		call->spec.for_session = *session_id(session);
	}
	if (!session_is_new(session))
		options_flaw(&call->options, FLAW_REFUSED, MG_INVALID_QUERY_OPTIONS,
		    "a copy must be the first request of a session");
	else
		session_keep_open(session); /* however long the copy takes */
	call_submit(call, NULL);
}

void
copy_start(struct request *request)
{
	call_start(request, sizeof(struct copy), read_body, submit);
}
