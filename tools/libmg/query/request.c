#include "tools/libmg/query/request.h"

#include <inttypes.h>

#include "protocol/api/json.h"
#include "tools/libmg/clock.h"
#include "tools/libmg/outcome.h"
#include "tools/libmg/query/schema.h"
#include "tools/libmg/query/statement.h"

#define DEFAULT_PAGE_ROWS 1000
#define NAME_START "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

struct builder {
	struct request *out;
	const struct mgc_request *in;
	const struct mgc_db *db;
	json_t *body;
	struct mgc_outcome *outcome;
};

static bool
set_number(struct builder *b, json_t *object, const char *key, int64_t value)
{
	return value == 0 ||
	    member_set(object, key, json_integer(timeout_min(value, MG_JSON_MAX_SAFE)), b->outcome);
}

static bool
set_flag(struct builder *b, const char *key, bool value)
{
	return !value || member_set(b->body, key, json_true(), b->outcome);
}

static bool
set_format(struct builder *b)
{
	static const char *const names[] = { [MGC_ROWS] = "typed",
		[MGC_JSON] = "json",
		[MGC_ARROW] = "arrow",
		[MGC_ARROW_STREAM] = "arrow-stream" };

	return member_set_text(b->body, "format", names[b->in->format], b->outcome);
}

static bool
wants_pages(const struct mgc_request *in)
{
	return in->page_rows != 0 || in->page_bytes != 0 || in->page_tokens != 0 ||
	    in->projection_count != 0;
}

static bool
set_pagination(struct builder *b)
{
	const struct mgc_request *in = b->in;
	json_t *options = json_object();

	b->out->shape = SHAPE_PAGE;
	b->out->first_page = true;
	return member_set(b->body, "pagination", options, b->outcome) &&
	    set_number(b, options, "page_size_rows",
		in->page_rows != 0 ? in->page_rows : DEFAULT_PAGE_ROWS) &&
	    set_number(b, options, "max_page_bytes", in->page_bytes) &&
	    set_number(b, options, "max_page_tokens", in->page_tokens) &&
	    (in->projection_count == 0 ||
		member_set_texts(
		    options, "projection", in->projection, in->projection_count, b->outcome));
}

/* All of a /sql request but its statements. */
static bool
set_sql_options(struct builder *b, bool atomic)
{
	const struct mgc_request *in = b->in;

	mg_buffer_puts(&b->out->path, "/sql");
	b->out->batch_count = json_array_size(json_object_get(b->body, "batch"));
	b->out->read_only = in->read_only;
	if (in->idempotency_key != NULL) {
		b->out->shape = SHAPE_RECEIPT;
		if (!member_set_text(b->body, "idempotency_key", in->idempotency_key, b->outcome))
			return false;
	}
	return set_format(b) && set_flag(b, "atomic", atomic || in->atomic) &&
	    set_flag(b, "read_only", in->read_only) &&
	    set_number(b, b->body, "max_output_rows", in->max_rows) &&
	    set_number(b, b->body, "max_output_bytes", in->max_bytes) &&
	    (!wants_pages(in) || set_pagination(b));
}

static bool
set_statements(struct builder *b)
{
	const struct mgc_request *in = b->in;

	if (in->batch_count == 0 && in->batch != NULL && in->statement.sql == NULL)
		return outcome_usage(b->outcome, "the batch is empty");
	if (in->batch_count == 0)
		return statement_set_sql(b->body, &in->statement, b->outcome) &&
		    (in->statement.param_count == 0 ||
			statement_set_params(b->body, &in->statement, b->outcome));
	if (in->statement.sql != NULL || in->statement.param_count != 0)
		return outcome_usage(b->outcome, "give a statement or a batch, but not both");
	return statement_set_batch(b->body, in->batch, in->batch_count, b->outcome);
}

/* Ignoring one of these would do what the caller asked not to be done. */
static bool
refuse_sql_options(struct builder *b)
{
	const struct mgc_request *in = b->in;

	return !(in->read_only || in->atomic || in->idempotency_key != NULL || in->max_rows != 0 ||
		   in->batch_count != 0 || wants_pages(in)) ||
	    outcome_usage(b->outcome,
		"this kind of request takes no read_only, atomic, idempotency key, row limit, batch "
		"or page options");
}

static bool
is_name(const char *name)
{
	return name != NULL && strspn(name, NAME_START) > 0 &&
	    name[strspn(name, NAME_START "0123456789")] == '\0';
}

static bool
set_step(struct builder *b)
{
	const struct mgc_request *in = b->in;

	if (*b->db->session_id == '\0')
		return outcome_usage(b->outcome, "a transaction needs a session");
	if (in->statement.sql != NULL || in->statement.param_count != 0 || in->format != MGC_ROWS)
		return outcome_usage(
		    b->outcome, "a step of a transaction takes no statement and no format");
	if (in->name != NULL && (!is_name(in->name) || strlen(in->name) >= BLOCK_NAME_SIZE))
		return outcome_usage(b->outcome,
		    "a transaction's name is up to %d letters, digits and _, with no digit first",
		    BLOCK_NAME_SIZE - 1);
	b->out->step = in->action;
	TEXT_SET(b->out->block, in->name != NULL ? in->name : "");
	return true;
}

static bool
set_prepared(struct builder *b)
{
	const struct mgc_request *in = b->in;
	struct request *out = b->out;

	if (*b->db->session_id == '\0')
		return outcome_usage(b->outcome, "prepared statements need a session");
	if (!is_name(in->name))
		return outcome_usage(b->outcome,
		    "a prepared statement's name is letters, digits and _, with no digit first");
	mg_buffer_printf(&out->path, "/sessions/%s/", b->db->session_id);
	if (in->action == MGC_DEALLOCATE) {
		out->method = "DELETE";
		out->shape = SHAPE_DEALLOCATED;
		mg_buffer_printf(&out->path, "statements/%s", in->name);
		return true;
	}
	if (!member_set_text(b->body, "name", in->name, b->outcome))
		return false;
	if (in->action == MGC_EXECUTE) {
		mg_buffer_puts(&out->path, "execute");
		return set_format(b) && statement_set_params(b->body, &in->statement, b->outcome);
	}
	out->shape = SHAPE_PREPARED;
	mg_buffer_puts(&out->path, "prepare");
	return statement_set_sql(b->body, &in->statement, b->outcome) &&
	    (in->argument_count == 0 ||
		member_set_texts(
		    b->body, "param_types", in->arguments, in->argument_count, b->outcome));
}

static bool
set_next_page(struct builder *b)
{
	b->out->shape = SHAPE_PAGE;
	b->out->id_key = "operation_id";
	mg_buffer_puts(&b->out->path, "/sql/continue");
	return member_set_text(b->body, "cursor", b->in->cursor, b->outcome);
}

static bool
set_post(struct builder *b)
{
	const struct mgc_statement *given = &b->in->statement;

	if (!path_check(b->in->name, b->outcome))
		return false;
	b->out->shape = SHAPE_DOCUMENT;
	mg_buffer_puts(&b->out->path, b->in->name);
	if (given->sql == NULL)
		return true;
	json_decref(b->body);
	b->body = json_loadb(
	    given->sql, statement_length(given), JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
	return (json_is_object(b->body) && json_object_get(b->body, "query_id") == NULL &&
		   json_object_get(b->body, "timeout_ms") == NULL) ||
	    outcome_usage(
		b->outcome, "the body must be a JSON object without query_id or timeout_ms");
}

static bool
set_action(struct builder *b)
{
	switch (b->in->action) {
	case MGC_RUN:
	case MGC_RUN_SCRIPT:
		return set_statements(b) && set_sql_options(b, b->in->action == MGC_RUN_SCRIPT);
	case MGC_CREATE_VIEW:
	case MGC_REPLACE_VIEW:
	case MGC_DROP_VIEW:
	case MGC_CREATE_VIRTUAL_TABLE:
	case MGC_DROP_VIRTUAL_TABLE:
		return schema_set_batch(b->body, b->in, b->outcome) &&
		    set_sql_options(b, b->in->action == MGC_REPLACE_VIEW);
	case MGC_NEXT_PAGE:
		return refuse_sql_options(b) && set_next_page(b);
	case MGC_PREPARE:
	case MGC_EXECUTE:
	case MGC_DEALLOCATE:
		return refuse_sql_options(b) && set_prepared(b);
	case MGC_POST:
		return refuse_sql_options(b) && set_post(b);
	case MGC_BEGIN:
	case MGC_BEGIN_IMMEDIATE:
	case MGC_BEGIN_DEFERRED:
	case MGC_COMMIT:
	case MGC_ROLLBACK:
		return refuse_sql_options(b) && set_step(b);
	default:
		return outcome_usage(b->outcome, "the request has no known action");
	}
}

static bool
dump_members(struct builder *b)
{
	struct mg_buffer *text = &b->out->body;

	mg_buffer_puts(text, "{");
	mg_json_append(text, b->body, JSON_EMBED);
	mg_buffer_puts(text, json_object_size(b->body) > 0 ? "," : "");
	b->out->members_end = text->length;
	return !text->failed;
}

bool
request_build(struct request *out, const struct mgc_request *in, const struct mgc_db *db,
    struct mgc_outcome *outcome)
{
	struct builder b = { out, in, db, NULL, outcome };
	bool ok;

	if (in->timeout_ms < 0 || in->transport_timeout_ms < 0 || in->max_rows < 0 ||
	    in->max_bytes < 0 || in->page_rows < 0 || in->page_bytes < 0 || in->page_tokens < 0)
		return outcome_usage(outcome, "a timeout or a limit must not be negative");
	if ((unsigned)in->format > MGC_ARROW_STREAM)
		return outcome_usage(outcome, "the request has no known format");
	*out = (struct request){ .method = "POST",
		.id_key = "query_id",
		.format = in->format,
		.timeout_ms = in->timeout_ms,
		.transport_timeout_ms = in->transport_timeout_ms,
		.max_bytes = in->max_bytes };
	b.body = json_object();
	ok = set_action(&b);
	if (ok && (out->path.failed || (out->shape != SHAPE_DEALLOCATED && !dump_members(&b))))
		ok = outcome_no_memory(outcome);
	json_decref(b.body);
	return ok;
}

bool
request_address(struct request *request, const char *query_id, int64_t timeout_ms)
{
	struct mg_buffer *body = &request->body;

	if (body->data == NULL)
		return true;
	body->length = request->members_end;
	mg_buffer_printf(body, "\"%s\":\"%s\"", request->id_key, query_id);
	if (timeout_ms != 0)
		mg_buffer_printf(body, ",\"timeout_ms\":%" PRId64, timeout_ms);
	return mg_buffer_puts(body, "}");
}

void
request_free(struct request *request)
{
	mg_buffer_free(&request->path);
	mg_buffer_free(&request->body);
}
