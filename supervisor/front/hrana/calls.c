/* A stream's requests. One that does not close the stream runs in a session, since only its worker
 * can tell whether it leaves state behind. If it leaves none, the session ends with it. */
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/base/recycle.h"
#include "supervisor/engine/query/session.h"
#include "supervisor/front/hrana/hrana.h"

static struct hrana_call *
hrana_of(struct call *call)
{
	return CONTAINER_OF(call, struct hrana_call, call);
}

static bool
resumes(const struct hrana_call *hrana)
{
	return hrana->call.spec.job.hrana.resumes;
}

/* Whether the stream still needs its session, once the query has ended with this code. */
static bool
keeps_session(const struct hrana_call *hrana, enum mg_code code)
{
	if (hrana->session == NULL || hrana->shape.closes || hrana->call.hung_up)
		return false;
	if (code == MG_OK && !hrana->call.spec.workerless)
		return !session_stream(hrana->session)->stateless;
	return resumes(hrana) && code != MG_SESSION_LOST;
}

/* Returns out, or NULL if the stream is closed. */
static const struct baton *
next_baton(const struct hrana_call *hrana, enum mg_code code, struct baton *out)
{
	struct session *session = hrana->session;

	*out = (struct baton){ .counters = hrana->baton.counters,
		.in_transaction = hrana->baton.in_transaction };
	if (session != NULL && code == MG_OK && !hrana->call.spec.workerless) {
		out->counters = session_stream(session)->counters;
		out->in_transaction = session_transaction(session) != TRANSACTION_NONE;
	}
	if (session != NULL && keeps_session(hrana, code)) {
		out->session = *session_id(session);
		out->requests = hrana->baton.requests + 1;
		out->in_transaction |= session_transaction(session) != TRANSACTION_NONE;
	}
	return hrana->shape.closes ? NULL : out;
}

static bool
on_accept(struct call *call, struct query_result *result, struct mg_error *error)
{
	struct hrana_call *hrana = hrana_of(call);
	struct baton next;

	if (call->stream != NULL)
		return true;
	hrana_frame(hrana, next_baton(hrana, MG_OK, &next), &result->envelope.status);
	return result_keep(call, result, error);
}

static void
on_failure(struct call *call, const struct query_result *result)
{
	struct hrana_call *hrana = hrana_of(call);
	struct baton next;

	hrana_reply_failed(hrana, next_baton(hrana, result->envelope.status.code, &next), result);
}

/* After a failure the client cannot tell which statements ran, so its transaction is aborted. A
 * request that was turned away leaves the stream as it was. */
static void
on_end(struct call *call, const struct query_result *result)
{
	struct hrana_call *hrana = hrana_of(call);
	enum mg_code code = result->envelope.status.code;

	if (call->stream != NULL && code != MG_OK)
		hrana_end_cursor(hrana, result);
	if (hrana->session == NULL || (result->envelope.unregistered && resumes(hrana)))
		return;
	if (call->stream != NULL || !keeps_session(hrana, code)) {
		session_close(hrana->session, MG_REASON_SESSION_CLOSED);
		return;
	}
	session_stream(hrana->session)->requests = hrana->baton.requests + 1;
	if (code != MG_OK)
		session_ask_abort(hrana->session);
}

static void
destroy(struct call *call)
{
	struct hrana_call *hrana = hrana_of(call);

	if (hrana->session != NULL)
		session_unref(hrana->session);
	recycle_give(hrana);
}

/* A baton that comes twice shows that a reply was lost, whose statements the client takes for
 * failed. So the stream ends there, as if it had expired. */
static struct session *
find_session(struct hrana_call *hrana, const struct scope *scope)
{
	struct mg_error ignored;
	struct session *session =
	    admit_session(scope, mg_id_format(&hrana->baton.session).text, &ignored);

	if (session != NULL && !session_busy(session) &&
	    session_stream(session)->requests == hrana->baton.requests)
		return session;
	if (session != NULL)
		session_close(session, MG_REASON_SESSION_CLOSED);
	options_flaw(&hrana->call.options, FLAW_REFUSED, MG_SESSION_LOST,
	    "the stream has expired: it was idle for too long, a reply was lost, or the server has "
	    "restarted; %s",
	    hrana->baton.in_transaction
		? "its transaction, unless an earlier request committed it, was rolled back"
		: "its temporary tables, pragmas and stored SQL are gone");
	return NULL;
}

static void
submit(void *arg, bool parsed)
{
	struct hrana_call *hrana = arg;
	struct call *call = &hrana->call;
	struct session *session = NULL;
	struct mg_error error;
	struct scope scope;

	if (!parsed) {
		call_drop(call);
		return;
	}
	if (call->options.flaw > FLAW_REFUSED) {
		hrana_refuse(call, &call->options.error);
		return;
	}
	scope = request_scope(call->request);
	if (!mg_id_is_zero(&hrana->baton.session)) {
		session = find_session(hrana, &scope);
		call->spec.job.hrana.resumes = session != NULL;
	} else if (!hrana->shape.closes && !call->spec.workerless &&
	    (session = admit_new_session(&scope, &error)) == NULL) {
		hrana_refuse(call, &error);
		return;
	}
	hrana->session = session != NULL ? session_ref(session) : NULL;
	call->spec.job.hrana.counters = hrana->baton.counters;
	call->spec.job.hrana.aborted = hrana->baton.in_transaction != 0;
	/* What streams only reads, and has no state to keep, so its first line is known already. */
	call->lines = call->spec.job.hrana.cursor && !resumes(hrana);
	if (call->lines)
		hrana_frame(hrana, &hrana->baton, NULL);
	call_submit(call, session);
}

static void
read_headers(struct call *call, enum mg_op op)
{
	call_read(call, NULL, "query_id");
	call->spec.job.op = op;
	if (request_header(call->request, MG_HEADER_SESSION) != NULL)
		options_flaw(&call->options, FLAW_MALFORMED, MG_INVALID,
		    "this route takes no " MG_HEADER_SESSION);
}

static void
read_body(void *arg, const json_t *body)
{
	struct hrana_call *hrana = arg;
	struct call *call = &hrana->call;
	struct mg_buffer *items = &call->spec.payload.items;
	const char *key = request_header(call->request, MG_HEADER_KEY);
	const json_t *member = mg_json_get(body, "baton");
	const char *baton = mg_json_cstring(member);
	bool cursor = call->spec.job.hrana.cursor;
	struct mg_error error;

	if (key != NULL)
		call_add_key(call, key, strlen(key));
	/* Go's driver has an empty one at first. */
	if (member != NULL &&
	    (baton == NULL ||
		(*baton != '\0' &&
		    !baton_parse(baton, &call->request->caller.owner, &hrana->baton))))
		options_flaw(&call->options, FLAW_MALFORMED, MG_INVALID,
		    "the baton is not one that this server gave to this caller");
	else if (!(cursor ? hrana_parse_cursor(body, items, &error)
			  : hrana_parse_pipeline(body, items, &hrana->shape, &error)))
		options_flaw(&call->options, FLAW_MALFORMED, error.code, "%s", error.message);
	call->spec.workerless = !cursor && hrana->shape.requests == hrana->shape.closes;
	call_seal(call);
}

/* The deadline passed while the body waited for its parser. Nothing is known of the stream, which
 * stays as it was. The query is submitted with nothing to run and no time left. */
static void
on_late(void *arg)
{
	struct call *call = arg;

	call->fail = hrana_reply_error;
	call->options.terms.tighten_ms = (double)call->spec.timeout_ms;
	if (call->options.flaw > FLAW_REFUSED)
		hrana_refuse(call, &call->options.error);
	else
		call_submit(call, NULL);
}

static void
start(struct request *request, bool cursor)
{
	struct scope scope = request_scope(request);
	struct call *call = call_new(request, sizeof(struct hrana_call));

	if (call == NULL)
		return;
	call->spec.job.hrana.cursor = cursor;
	call->type = cursor ? HRANA_TEXT_TYPE : format_types[MG_FORMAT_JSON];
	call->accept = on_accept;
	call->observe = on_end;
	call->fail = on_failure;
	call->destroy = destroy;
	read_headers(call, MG_OP_HRANA);
	if (request->body.length > SMALL_JSON)
		call->spec.timeout_ms = admit_timeout_ms(&scope, NULL, &call->options.terms);
	request_parse_within(request, read_body, submit, call, call->spec.timeout_ms, on_late);
}

void
hrana_post_pipeline(struct request *request)
{
	start(request, false);
}

void
hrana_post_cursor(struct request *request)
{
	start(request, true);
}

void
hrana_get_dump(struct request *request)
{
	struct call *call = call_new(request, sizeof *call);

	if (call == NULL)
		return;
	read_headers(call, MG_OP_DUMP);
	call->spec.job.read_only = true;
	call->type = HRANA_TEXT_TYPE;
	call->accept = result_keep;
	call->fail = hrana_reply_error;
	if (call->options.flaw > FLAW_REFUSED)
		hrana_refuse(call, &call->options.error);
	else
		call_submit(call, NULL);
}
