/* Paged results: their options, the body of a page, and POST /sql/continue. */
#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/front/json/call.h"
#include "supervisor/service/cursor.h"

#define DEFAULT_PAGE_BYTES (1 << 20)
#define MAX_COLUMNS 128
#define MAX_NAME_BYTES 256
#define MAX_PROJECTION_BYTES 16384

static const char *
projection_flaw(const json_t *projection)
{
	size_t index, total = 0;
	json_t *column;

	if (json_array_size(projection) == 0 || json_array_size(projection) > MAX_COLUMNS)
		return "must list 1 to 128 result columns";
	json_array_foreach(projection, index, column) {
		const char *name = mg_json_cstring(column);

		if (name == NULL || strlen(name) > MAX_NAME_BYTES ||
		    name[strspn(name, " \t\r\n")] == '\0' || strcmp(name, "*") == 0)
			return "takes column names of 1 to 256 bytes, not blank or \"*\"";
		for (size_t earlier = 0; earlier < index; earlier++)
			if (json_equal(column, json_array_get(projection, earlier)))
				return "names a column twice";
		total += strlen(name);
	}
	return total > MAX_PROJECTION_BYTES ? "is over 16KiB" : NULL;
}

static void
read_projection(struct call *call, const json_t *pagination)
{
	const json_t *projection =
	    options_member(&call->options, pagination, "projection", JSON_ARRAY);
	const char *flaw = projection_flaw(projection);
	json_t *column;
	size_t index;

	if (projection == NULL && call->spec.job.format == MG_FORMAT_TYPED)
		return;
	if (flaw != NULL) {
		options_flaw(&call->options, FLAW_REFUSED, MG_INVALID_SQL_PROJECTION,
		    "\"projection\" %s", flaw);
		return;
	}
	call->projection = json_deep_copy(projection);
	call->spec.payload.items.failed |= call->projection == NULL;
	json_array_foreach(projection, index, column)
		mg_items_add_text(&call->spec.payload.items, MG_ITEM_COLUMN,
		    json_string_value(column), json_string_length(column));
}

void
pages_read(struct call *call, const json_t *pagination)
{
	const enum mg_code bad = MG_INVALID_PAGINATION_OPTIONS;
	struct options *options = &call->options;
	struct mg_job *job = &call->spec.job;

	if (job->format != MG_FORMAT_JSON && job->format != MG_FORMAT_TYPED)
		options_flaw(options, FLAW_REFUSED, MG_PAGINATION_REQUIRES_JSON,
		    "pagination needs the format json or typed");
	job->page_rows = options_count(options, pagination, "page_size_rows", 0, bad);
	if (job->page_rows == 0)
		options_flaw(options, FLAW_REFUSED, bad, "pagination needs \"page_size_rows\"");
	call->options.terms.page_bytes =
	    options_count(options, pagination, "max_page_bytes", DEFAULT_PAGE_BYTES, bad);
	call->options.terms.page_tokens =
	    options_count(options, pagination, "max_page_tokens", 0, bad);
	read_projection(call, pagination);
}

/* A page is its part of the spool, between the call's prefix and suffix. */
static bool
frame_page(void *arg, const struct page *page, struct mg_error *error)
{
	struct call *call = arg;
	json_t *rest = json_pack("{ss? s{sI sI sI sI sI sO sO sI ss ss}}", "next_cursor",
	    page->next, "page", "offset", (json_int_t)page->first_row, "row_count",
	    (json_int_t)page->rows, "byte_count", (json_int_t)page->size, "estimated_tokens",
	    (json_int_t)tokens_in((int64_t)page->size), "total_rows", (json_int_t)page->total_rows,
	    "limits", json_array_get(page->notes, 0), "projection", json_array_get(page->notes, 1),
	    "expires_at_ms", (json_int_t)page->expires_at_ms, "snapshot", "retained_result",
	    "token_estimate", "ceil(projected_json_bytes/4)");

	call->spool = spool_ref(page->spool);
	call->spool_offset = page->offset;
	call->spool_size = page->size;
	mg_buffer_puts(&call->prefix, "{\"status\":\"completed\",");
	if (page->columns[0] != '\0')
		mg_buffer_printf(&call->prefix, "\"columns\":%s,", page->columns);
	mg_buffer_puts(&call->prefix, "\"rows\":");
	call->suffix.failed = rest == NULL;
	mg_buffer_puts(&call->suffix, ",");
	mg_json_append(&call->suffix, rest, JSON_EMBED);
	mg_buffer_puts(&call->suffix, "}");
	json_decref(rest);
	return (!call->prefix.failed && !call->suffix.failed) ||
	    mg_fail(error, MG_SERIALIZATION_FAILED, "the server is out of memory");
}

bool
pages_accept(struct call *call, struct query_result *result, struct mg_error *error)
{
	json_auto_t *notes =
	    json_pack("[{sI sI sI} O?]", "rows", (json_int_t)call->spec.job.page_rows, "bytes",
		(json_int_t)call->options.terms.page_bytes, "tokens",
		(json_int_t)call->options.terms.page_tokens, call->projection);

	return cursors_first(
	    call->request->service->cursors, &call->spec, result, notes, frame_page, call, error);
}

struct continuation {
	struct call call;
	char cursor[CURSOR_TEXT_SIZE + 1]; /* so that a longer one stays wrong */
};

static void
read_continuation(void *arg, const json_t *body)
{
	struct continuation *continuation = arg;
	struct options *options = &continuation->call.options;
	const json_t *cursor = options_member(options, body, "cursor", JSON_STRING);

	continuation->call.session_id = NULL;
	call_read(&continuation->call, body, "operation_id");
	if (cursor == NULL)
		options_flaw(
		    options, FLAW_MALFORMED, MG_INVALID_QUERY_OPTIONS, "\"cursor\" is missing");
	else if (mg_json_cstring(cursor) != NULL)
		strlcpy(
		    continuation->cursor, json_string_value(cursor), sizeof continuation->cursor);
}

static void
run_continuation(struct call *call, struct session *none)
{
	const struct continuation *continuation = (struct continuation *)call;
	struct request *request = call->request;
	struct mg_error error;

	if (!cursors_next(request->service->cursors, continuation->cursor, &request->caller,
		request->tenant_in_path ? request->tenant : NULL, frame_page, call, &error))
		options_flaw(&call->options, FLAW_REFUSED, error.code, "%s", error.message);
	else
		call->spec.tenant = call->spool->tenant;
	call->spec.workerless = true;
	call->answer = result_reply;
	call_submit(call, none);
}

static void
post_continue(struct request *request)
{
	call_start(request, sizeof(struct continuation), read_continuation, run_continuation);
}

const struct route page_routes[] = {
	{ "POST", "/sql/continue", ACCESS_CALLER, post_continue, ROUTE_TENANT,
	    .keys = NAMES("cursor", "operation_id", "timeout_ms") },
	{ 0 },
};
