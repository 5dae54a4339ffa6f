/* Paged results: their options, the body of a page, and POST /sql/continue. */
#include <bsd/string.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "supervisor/front/json/call.h"
#include "supervisor/net/routes.h"
#include "supervisor/service/cursor.h"

#define DEFAULT_PAGE_BYTES (1 << 20)
#define MAX_PAGE_BYTES (64 << 20)
#define MAX_COLUMNS 128
#define MAX_NAME_BYTES 256
#define MAX_PROJECTION_BYTES 16384
#define MAX_COLUMNS_TEXT (1 << 20)
#define BYTES_PER_TOKEN 4

static int64_t
tokens(int64_t bytes)
{
	return (bytes + BYTES_PER_TOKEN - 1) / BYTES_PER_TOKEN;
}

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
	call->projection = json_incref((json_t *)projection);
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
	call->page_bytes =
	    options_count(options, pagination, "max_page_bytes", DEFAULT_PAGE_BYTES, bad);
	call->page_tokens = options_count(options, pagination, "max_page_tokens", 0, bad);
	read_projection(call, pagination);
}

void
pages_limit(struct call *call)
{
	struct mg_job *job = &call->spec.job;

	job->page_rows = MIN(job->page_rows, job->max_rows);
	call->page_bytes = MIN(MIN(call->page_bytes, job->max_bytes), MAX_PAGE_BYTES);
	if (call->page_tokens == 0)
		call->page_tokens = tokens(call->page_bytes);
	call->page_tokens = MIN(call->page_tokens, tokens(job->max_bytes));
	job->page_bytes = MIN(call->page_bytes, BYTES_PER_TOKEN * call->page_tokens);
}

/* A chunk that lies wholly inside the spool. */
static bool
read_chunk(const struct spool *spool, uint64_t at, struct mg_chunk *chunk, struct mg_error *error)
{
	return (pread(spool->fd, chunk, sizeof *chunk, (off_t)at) == sizeof *chunk &&
		   at + sizeof *chunk + chunk->bytes <= spool->size) ||
	    mg_fail(error, MG_SERIALIZATION_FAILED, "the retained result could not be read");
}

/* A page is the spool's chunk at this position, between the call's prefix and suffix. */
static bool
frame_page(
    struct call *call, const struct retained *retained, struct position at, struct mg_error *error)
{
	struct mg_chunk chunk;
	struct position next;
	json_t *rest;

	if (!read_chunk(retained->spool, at.byte, &chunk, error))
		return false;
	call->spool = spool_ref(retained->spool);
	call->spool_offset = at.byte + sizeof chunk;
	call->spool_size = chunk.bytes;
	next = (struct position){ call->spool_offset + chunk.bytes, at.row + chunk.rows };
	mg_buffer_puts(&call->prefix, "{\"status\":\"completed\",");
	if (retained->columns.length > 0)
		mg_buffer_printf(&call->prefix, "\"columns\":%s,", retained->columns.data);
	mg_buffer_puts(&call->prefix, "\"rows\":");
	rest = json_pack("{ss? s{sI sI sI sI}}", "next_cursor",
	    next.row < retained->total_rows ? cursor_make(retained, next).text : NULL, "page",
	    "offset", (json_int_t)at.row, "row_count", (json_int_t)chunk.rows, "byte_count",
	    (json_int_t)chunk.bytes, "estimated_tokens", (json_int_t)tokens(chunk.bytes));
	call->suffix.failed =
	    json_object_update(json_object_get(rest, "page"), retained->page) != 0;
	mg_buffer_puts(&call->suffix, ",");
	mg_json_append(&call->suffix, rest, JSON_EMBED);
	mg_buffer_puts(&call->suffix, "}");
	json_decref(rest);
	return (!call->prefix.failed && !call->suffix.failed) ||
	    mg_fail(error, MG_SERIALIZATION_FAILED, "the server is out of memory");
}

static void
describe(struct retained *retained, const struct call *call, uint64_t rows)
{
	const struct tenant *tenant = call->spec.tenant;

	retained->owner = call->spec.caller->owner;
	retained->total_rows = rows;
	retained->schema_changes = tenant->schema_changes;
	retained->expires_at_ms = mg_unix_ms() + tenant->settings.cursor_ttl;
	retained->page = json_pack("{sI s{sI sI sI} sO? sI ss ss}", "total_rows", (json_int_t)rows,
	    "limits", "rows", (json_int_t)call->spec.job.page_rows, "bytes",
	    (json_int_t)call->page_bytes, "tokens", (json_int_t)call->page_tokens, "projection",
	    call->projection, "expires_at_ms", (json_int_t)retained->expires_at_ms, "snapshot",
	    "retained_result", "token_estimate", "ceil(projected_json_bytes/4)");
}

/* Reads the spool's first chunk, and gives the position of the first page. */
static bool
read_columns(struct retained *retained, struct position *first, struct mg_error *error)
{
	struct mg_chunk chunk;
	char *text;

	if (!read_chunk(retained->spool, 0, &chunk, error))
		return false;
	*first = (struct position){ sizeof chunk + chunk.bytes, 0 };
	text = chunk.bytes <= MAX_COLUMNS_TEXT ? mg_buffer_reserve(&retained->columns, chunk.bytes)
					       : NULL;
	if (text == NULL ||
	    pread(retained->spool->fd, text, chunk.bytes, sizeof chunk) != chunk.bytes)
		return mg_fail(error, MG_RESULT_LIMIT_EXCEEDED, "the column names are over 1MiB");
	text[retained->columns.length = chunk.bytes] = '\0';
	return true;
}

bool
pages_accept(struct call *call, struct query_result *result, struct mg_error *error)
{
	struct retained *retained = calloc(1, sizeof *retained);
	struct position first = { 0 };
	struct mg_chunk page;
	bool ok;

	if (retained == NULL)
		return mg_fail(error, MG_SQL_PAGE_STORE_FULL, "the server is out of memory");
	describe(retained, call, result->rows);
	if ((retained->spool = spool_new(call->spec.tenant, result, error)) == NULL)
		error->code = MG_SQL_PAGE_STORE_FULL;
	ok = retained->spool != NULL && read_columns(retained, &first, error) &&
	    read_chunk(retained->spool, first.byte, &page, error) &&
	    (page.rows >= retained->total_rows || retained_keep(retained, error)) &&
	    frame_page(call, retained, first, error);
	if (!ok || !retained->kept)
		retained_free(retained);
	return ok;
}

struct continuation {
	struct call call;
	char cursor[sizeof(struct cursor_text) + 1]; /* so that a longer one stays wrong */
};

static void
read_continuation(void *arg, const json_t *body)
{
	struct continuation *continuation = arg;
	struct options *options = &continuation->call.options;
	const json_t *cursor = options_member(options, body, "cursor", JSON_STRING);

	call_read(&continuation->call, body, "operation_id");
	if (cursor == NULL)
		options_flaw(
		    options, FLAW_MALFORMED, MG_INVALID_QUERY_OPTIONS, "\"cursor\" is missing");
	else if (mg_json_cstring(cursor) != NULL)
		strlcpy(
		    continuation->cursor, json_string_value(cursor), sizeof continuation->cursor);
}

static void
run_continuation(void *arg, bool parsed)
{
	struct continuation *continuation = arg;
	struct call *call = &continuation->call;
	struct request *request = call->request;
	struct retained *retained;
	struct session *none;
	struct mg_error error;
	struct position at;

	if (!parsed || !options_admit(&call->options, request, NULL, &none)) {
		call_drop(call);
		return;
	}
	retained = cursor_follow(request->server, continuation->cursor, &request->caller,
	    request->tenant_in_path ? request->tenant : NULL, &at, &error);
	if (retained == NULL || !frame_page(call, retained, at, &error))
		options_flaw(&call->options, FLAW_REFUSED, error.code, "%s", error.message);
	else
		call->spec.tenant = retained->spool->tenant;
	call->spec.workerless = true;
	call->answer = result_reply;
	call_submit(call, NULL);
}

static void
post_continue(struct request *request)
{
	struct call *call = call_new(request, sizeof(struct continuation));

	if (call != NULL)
		request_parse(request, read_continuation, run_continuation, call);
}

const struct route page_routes[] = {
	{ "POST", "/sql/continue", ACCESS_CALLER, post_continue, ROUTE_TENANT },
	{ 0 },
};
