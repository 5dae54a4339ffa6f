/* POST /mcp */
#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

#include "protocol/count.h"
#include "supervisor/base/recycle.h"
#include "supervisor/front/mcp/mcp.h"
#include "supervisor/service/cursor.h"

static LIST_HEAD(, mcp_call) running;

static struct mcp_call *
mcp_of(struct call *call)
{
	return CONTAINER_OF(call, struct mcp_call, call);
}

static void
destroy(struct call *call)
{
	struct mcp_call *mcp = mcp_of(call);

	if (!mg_id_is_zero(&mcp->name))
		LIST_REMOVE(mcp, link);
	mg_buffer_free(&mcp->id);
	mg_buffer_free(&mcp->answer);
	mg_buffer_free(&mcp->page);
	recycle_give(mcp);
}

static void
send_answer(struct mcp_call *mcp)
{
	if (mcp->answer.failed || mcp->id.failed)
		reply_json(mcp->call.request, 0, NULL);
	else
		reply_bytes(mcp->call.request, mcp->status, format_types[MG_FORMAT_JSON],
		    mcp->answer.data, mcp->answer.length);
}

static bool
read_page(void *arg, const struct page *page, struct mg_error *error)
{
	struct mcp_call *mcp = arg;
	struct mg_buffer *out = &mcp->page;
	char *rows = NULL;

	mcp->call.spec.tenant = page->spool->tenant;
	mcp->call.spool = spool_ref(page->spool);
	mg_buffer_printf(out, "{\"columns\":%s,\"rows\":", page->columns);
	if (page->size <= MCP_MOST_TOKENS * BYTES_PER_TOKEN)
		rows = mg_buffer_reserve(out, page->size);
	if (rows == NULL ||
	    pread(page->spool->fd, rows, page->size, (off_t)page->offset) != (ssize_t)page->size)
		return mg_fail(error, MG_SERIALIZATION_FAILED, "the page could not be read");
	out->length += page->size;
	mg_buffer_printf(out, ",\"total_rows\":%" PRIu64, page->total_rows);
	if (page->next != NULL)
		mg_buffer_printf(out, ",\"next_cursor\":\"%s\"", page->next);
	mg_buffer_puts(out, "}");
	return true;
}

static bool
on_accept(struct call *call, struct query_result *result, struct mg_error *error)
{
	return call->spec.job.page_rows == 0 ||
	    cursors_first(call->request->service->cursors, &call->spec, result, NULL, read_page,
		mcp_of(call), error);
}

static void
on_success(struct call *call, struct query_result *result)
{
	struct mcp_call *mcp = mcp_of(call);

	if (call->spec.job.effects)
		mcp_change_result(mcp, result);
	else
		mcp_tool_result(mcp, &mcp->page, false);
	send_answer(mcp);
}

static void
on_failure(struct call *call, const struct query_result *result)
{
	const struct mg_envelope *envelope = &result->envelope;

	mcp_tool_failure(mcp_of(call), envelope->status.code, envelope->message,
	    envelope->unregistered ? NULL : &envelope->status);
	send_answer(mcp_of(call));
}

/* Every client counts its requests from 0, so those that share a token differ only in session. */
static struct mg_id
name_of(const struct mcp_call *mcp)
{
	struct request *request = mcp->call.request;
	const char *session = request_header(request, MCP_SESSION_HEADER);
	struct mg_id parts[4] = { mcp->owner, request->tenant->id };

	parts[2] = mg_id_hash(mcp->id.data, mcp->id.length);
	if (session != NULL)
		parts[3] = mg_id_hash(session, strlen(session));
	return mg_id_hash(parts, sizeof parts);
}

static void
cancel(const struct mcp_call *notice)
{
	const struct mg_id name = name_of(notice);
	struct mcp_call *mcp;

	LIST_FOREACH(mcp, &running, link)
		if (mg_id_equal(&mcp->name, &name) && mcp->call.query != NULL) {
			query_cancel(mcp->call.query, MG_REASON_REQUEST);
			return;
		}
}

/* Returns false if the call has its answer already. */
static bool
run(struct mcp_call *mcp)
{
	struct call *call = &mcp->call;
	struct request *request = call->request;
	struct mg_error *error = &call->options.error;

	call->spec.workerless = *mcp->cursor != '\0';
	if (call->options.flaw != FLAW_NONE ||
	    (call->spec.workerless &&
		!cursors_next(request->service->cursors, mcp->cursor, &request->caller,
		    request->tenant, read_page, mcp, error))) {
		mcp_tool_failure(mcp,
		    error->code < MG_NCODES ? error->code : MG_QUERY_REGISTRY_FULL, error->message,
		    NULL);
		return false;
	}
	if (!mcp->stateless && !mcp->relayed) {
		mcp->name = name_of(mcp);
		LIST_INSERT_HEAD(&running, mcp, link);
		/* In this revision a lost connection is no cancel. But only a write is of any use
		 * once nobody can get its answer. */
		if (!call->spec.job.read_only && !call->spec.job.rehearsal) {
			request->on_hangup = NULL;
			call->hung_up = false;
		}
	}
	call_submit(call, NULL);
	return true;
}

static void
act(void *arg, bool parsed)
{
	struct mcp_call *mcp = arg;
	struct request *request = mcp->call.request;

	if (parsed && mcp->action == MCP_RUN && run(mcp))
		return;
	if (parsed && mcp->action == MCP_CANCEL)
		cancel(mcp);
	if (parsed && mcp->action == MCP_START) {
		struct mg_id session = mg_id_random();

		reply_header(request, MCP_SESSION_HEADER, "%s", mg_id_format(&session).text);
	}
	if (parsed && (mcp->action == MCP_CANCEL || mcp->action == MCP_ACCEPT))
		reply_bytes(request, 202, NULL, NULL, 0);
	else if (parsed)
		send_answer(mcp);
	call_drop(&mcp->call);
}

static void
read_body(void *mcp, const json_t *body)
{
	mcp_read(mcp, body);
}

static void
on_late(void *arg)
{
	struct mcp_call *mcp = arg;
	json_auto_t *members = request_members(mcp->call.request);

	mcp_read_id(mcp, json_object_get(members, "id"));
	mcp->stateless = mcp->method_header != NULL || mcp->relayed;
	mcp_tool_failure(
	    mcp, MG_DEADLINE_EXCEEDED, "the deadline passed before the call was read", NULL);
	send_answer(mcp);
	call_drop(&mcp->call);
}

/* mgd serves no web pages, and the Host header proves nothing under DNS rebinding. */
static bool
is_local_origin(const char *origin)
{
	static const char *const hosts[] = { "://localhost", "://127.0.0.1", "://[::1]" };
	const char *host = origin + strcspn(origin, ":");

	for (size_t i = 0; i < MG_COUNT(hosts); i++)
		if (strncasecmp(host, hosts[i], strlen(hosts[i])) == 0 &&
		    strchr(":", host[strlen(hosts[i])]) != NULL)
			return true;
	return false;
}

static void
post_mcp(struct request *request)
{
	const char *origin = request_header(request, "Origin");
	struct scope scope = request_scope(request);
	struct mcp_call *mcp;
	struct call *call;
	bool relayed;

	if (origin != NULL && !is_local_origin(origin)) {
		reply_text(request, 403, "MCP is not served to web pages of other machines");
		return;
	}
	if (!request_flag(request, "stdio", &relayed) ||
	    (call = call_new(request, sizeof *mcp)) == NULL)
		return;
	mcp = mcp_of(call);
	mcp->relayed = relayed;
	mcp->owner = request->caller.owner;
	mcp->version_header = request_header(request, "MCP-Protocol-Version");
	mcp->method_header = request_header(request, "Mcp-Method");
	mcp->name_header = request_header(request, "Mcp-Name");
	call->accept = on_accept;
	call->answer = on_success;
	call->fail = on_failure;
	call->destroy = destroy;
	call_read(call, NULL, "query_id");
	request_parse_within(request, read_body, act, mcp,
	    admit_timeout_ms(&scope, NULL, &call->options.terms), on_late);
}

const struct route mcp_routes[] = {
	{ "POST", "/mcp", ACCESS_CALLER, post_mcp, ROUTE_TENANT | ROUTE_ANY_KEYS,
	    .arguments = NAMES("stdio"), .refusal = mcp_refusal },
	{ 0 },
};
