/* tools/libmg/query/page.c: checking a page against its own account of itself. */
#include <string.h>

#include "tools/libmg/query/run.h"

#define MAX_CURSOR 2048
#define BYTES_PER_TOKEN 4

struct page {
	const char *status, *snapshot, *token_estimate;
	json_t *cursor, *projection;
	json_int_t offset, rows, total_rows, bytes, tokens, expires_at_ms;
	json_int_t max_rows, max_bytes, max_tokens;
};

static bool
unpack(json_t *control, struct page *p)
{
	return json_unpack(control, "{ss so s{sI sI sI sI sI s{sI sI sI} so sI ss ss}}", "status",
		   &p->status, "next_cursor", &p->cursor, "page", "offset", &p->offset, "row_count",
		   &p->rows, "total_rows", &p->total_rows, "byte_count", &p->bytes,
		   "estimated_tokens", &p->tokens, "limits", "rows", &p->max_rows, "bytes",
		   &p->max_bytes, "tokens", &p->max_tokens, "projection", &p->projection,
		   "expires_at_ms", &p->expires_at_ms, "snapshot", &p->snapshot, "token_estimate",
		   &p->token_estimate) == 0;
}

static bool
is_consistent(const struct page *p)
{
	size_t cursor_length = json_string_length(p->cursor);

	if (strcmp(p->status, "completed") != 0 || strcmp(p->snapshot, "retained_result") != 0 ||
	    strcmp(p->token_estimate, "ceil(projected_json_bytes/4)") != 0)
		return false;
	if (p->offset < 0 || p->rows < 0 || p->total_rows < p->offset ||
	    p->rows > p->total_rows - p->offset || p->expires_at_ms <= 0)
		return false;
	if (p->bytes < 1 || p->tokens != (p->bytes - 1) / BYTES_PER_TOKEN + 1 ||
	    p->rows > p->max_rows ||
	    (p->rows > 0 && (p->bytes > p->max_bytes || p->tokens > p->max_tokens)))
		return false;
	if (p->offset + p->rows == p->total_rows)
		return json_is_null(p->cursor);
	return p->rows > 0 && cursor_length > 0 && cursor_length <= MAX_CURSOR;
}

bool
page_read(struct mgc_query *query)
{
	struct mgc_result *result = &query->result;
	const struct rows *rows = &query->rows;
	bool typed = result->table_count == 1;
	struct page p;

	if (!unpack(query->control, &p) || !is_consistent(&p) || (!typed && rows->raw == NULL) ||
	    (size_t)p.rows != (typed ? result->tables->row_count : rows->raw_count) ||
	    (query->request.first_page && p.offset != 0) ||
	    !(json_is_array(p.projection) || (typed && json_is_null(p.projection))))
		return false;
	result->body = rows->raw;
	result->body_length = rows->raw_length;
	result->next_cursor = json_string_value(p.cursor);
	result->page_offset = p.offset;
	result->total_rows = p.total_rows;
	result->expires_at_ms = p.expires_at_ms;
	return true;
}
