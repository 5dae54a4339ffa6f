#include "supervisor/front/json/call.h"

#include <inttypes.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/base/recycle.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/service/spool.h"

#define AS_FORMAT_NAME(id, name, type) [id] = (name),
#define AS_FORMAT_TYPE(id, name, type) [id] = (type),
static const char *const format_names[MG_NFORMATS] = { MG_FORMATS(AS_FORMAT_NAME) };
const char *const format_types[MG_NFORMATS] = { MG_FORMATS(AS_FORMAT_TYPE) };

static void
on_hangup(void *arg)
{
	struct call *call = arg;

	call->hung_up = true;
	if (call->query != NULL)
		query_cancel(call->query, MG_REASON_DISCONNECT);
}

struct call *
call_new(struct request *request, size_t size)
{
	struct call *call = recycle_take_zeroed(size);

	if (call == NULL) {
		reply_json(request, 0, NULL);
		return NULL;
	}
	call->request = request;
	call->holds = 1;
	call->spec.received_ns = request->received_ns;
	request->on_hangup = on_hangup;
	request->arg = call;
	return call;
}

void
call_hold(struct call *call)
{
	call->holds++;
}

void
call_drop(struct call *call)
{
	if (--call->holds > 0)
		return;
	payload_free(&call->spec.payload);
	json_decref(call->projection);
	mg_buffer_free(&call->prefix);
	mg_buffer_free(&call->suffix);
	spool_unref(call->spool);
	free(call->stream);
	if (call->destroy != NULL)
		call->destroy(call);
	else
		recycle_give(call);
}

static enum mg_format
read_format(struct options *options, const json_t *body)
{
	const json_t *member = options_member(options, body, "format", JSON_STRING);
	const char *name = mg_json_cstring(member);

	for (int format = 0; name != NULL && format < MG_NFORMATS; format++)
		if (strcmp(name, format_names[format]) == 0)
			return format;
	if (member != NULL)
		options_flaw(options, FLAW_REFUSED, MG_INVALID_QUERY_OPTIONS,
		    "\"format\" must be json, typed, arrow or arrow-stream");
	return MG_FORMAT_JSON;
}

void
call_read(struct call *call, const json_t *body, const char *id_key)
{
	struct options *options = &call->options;
	struct mg_job *job = &call->spec.job;

	options_read(options, call->request, body, id_key);
	job->max_rows =
	    options_count(options, body, "max_output_rows", INT64_MAX, MG_INVALID_QUERY_OPTIONS);
	job->max_bytes =
	    options_count(options, body, "max_output_bytes", INT64_MAX, MG_INVALID_QUERY_OPTIONS);
	job->format = read_format(options, body);
}

void
call_seal(struct call *call)
{
	struct mg_error error;

	if (call->options.flaw == FLAW_NONE && !payload_seal(&call->spec.payload, &error))
		options_flaw(&call->options, FLAW_REFUSED, error.code, "%s", error.message);
}

static void
common_headers(struct call *call, const struct mg_status *status)
{
	static const char *const transactions[] = { "none", "open", "aborted", NULL };
	const struct session *session = call->spec.session;
	const char *transaction =
	    session != NULL ? transactions[session_transaction(session)] : NULL;

	reply_header(call->request, MG_HEADER_EFFECTIVE_TIMEOUT, "%" PRId64, call->spec.timeout_ms);
	if (status != NULL && mg_status_committed(status))
		reply_header(call->request, MG_HEADER_EPOCH, "%" PRIu64, status->receipt.epoch);
	if (status != NULL && transaction != NULL)
		reply_header(call->request, MG_HEADER_TRANSACTION, "%s", transaction);
}

void
call_headers(struct call *call, const struct mg_status *status)
{
	reply_header(call->request, MG_HEADER_QUERY_ID, "%s", mg_id_format(&call->spec.id).text);
	common_headers(call, status);
}

static void
on_done(void *arg, struct query_result *result)
{
	struct call *call = arg;
	const struct mg_status *status = &result->envelope.status;

	call->query = NULL;
	if (call->observe != NULL)
		call->observe(call, result);
	if (call->stream != NULL) {
		stream_finish(call, status->code == MG_OK);
	} else if (result->cause == MG_UNAUTHENTICATED || result->cause == MG_FORBIDDEN ||
	    result->cause == MG_NOT_FOUND) {
		struct mg_error denial;

		mg_fail(&denial, result->cause, "%s", result->envelope.message);
		reply_denied(call->request, &denial);
	} else if (status->code != MG_OK) {
		common_headers(call, status);
		if (call->fail != NULL)
			call->fail(call, result);
		else
			reply_envelope(call->request, &result->envelope);
	} else {
		call->request->on_hangup = NULL;
		call_headers(call, status);
		(call->answer != NULL ? call->answer : result_reply)(call, result);
	}
	call_drop(call);
}

static bool
on_accept(void *arg, struct query_result *result, struct mg_error *error)
{
	struct call *call = arg;

	if (call->accept != NULL)
		return call->accept(call, result, error);
	return call->answer != NULL || call->stream != NULL || result_accept(call, result, error);
}

static void
on_stream(void *arg, int pipe)
{
	stream_begin(arg, pipe);
}

void
call_submit(struct call *call, struct session *session)
{
	struct query_spec *spec = &call->spec;
	struct request *request = call->request;
	struct scope scope = request_scope(request);
	struct query *query;

	spec->session = session;
	spec->id = call->options.id;
	spec->id_given = call->options.id_given;
	spec->refusal = call->options.flaw != FLAW_NONE ? &call->options.error : NULL;
	spec->done = on_done;
	spec->accept = on_accept;
	spec->stream = spec->job.format == MG_FORMAT_ARROW_STREAM || call->lines ? on_stream : NULL;
	spec->arg = call;
	if ((query = admit(&scope, &call->options.terms, spec)) == NULL)
		return;
	call->query = query;
	if (call->hung_up)
		query_cancel(query, MG_REASON_DISCONNECT);
}

static void
on_parsed(void *arg, bool parsed)
{
	struct call *call = arg;
	struct session *session;

	if (parsed && options_admit(&call->options, call->request, call->session_id, &session))
		call->run(call, session);
	else
		call_drop(call);
}

/* Its id and timeouts, as far as the outline of its large body has them. */
static bool
read_outline(struct call *call, struct options *options)
{
	json_t *members = request_members(call->request);

	if (members != NULL)
		options_read(options, call->request, members, "query_id");
	json_decref(members);
	return members != NULL;
}

static int64_t
foresee_timeout_ms(struct call *call)
{
	struct scope scope = request_scope(call->request);
	struct options options = { 0 };
	struct session *session = NULL;

	/* Only an admin's jobs have other limits on their time. */
	if (call->request->route->access != ACCESS_CALLER || !read_outline(call, &options))
		return 0;
	if (call->session_id != NULL)
		session = admit_session(&scope, call->session_id, &options.error);
	return admit_timeout_ms(&scope, session, &options.terms);
}

/* It is submitted with nothing to run and no time left, and so ends as any late query does. */
static void
on_late(void *arg)
{
	struct call *call = arg;
	struct session *session;

	if (!read_outline(call, &call->options)) {
		reply_json(call->request, 0, NULL);
	} else if (options_admit(&call->options, call->request, call->session_id, &session)) {
		call->options.terms.tighten_ms = (double)call->spec.timeout_ms;
		call_submit(call, session);
		return;
	}
	call_drop(call);
}

void
call_start(struct request *request, size_t size, void (*read)(void *, const json_t *),
    void (*run)(struct call *, struct session *))
{
	struct call *call = call_new(request, size);

	if (call == NULL)
		return;
	call->session_id = request->params[0] != NULL ? request->params[0]
						      : request_header(request, MG_HEADER_SESSION);
	call->run = run;
	if (request->body.length > SMALL_JSON)
		call->spec.timeout_ms = foresee_timeout_ms(call);
	request_parse_within(request, read, on_parsed, call, call->spec.timeout_ms, on_late);
}
