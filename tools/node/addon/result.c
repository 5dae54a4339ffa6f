/* tools/node/addon/result.c: handing over a query's result.
 *
 * A Node-API call for each value would take longer than the query. So values cross in runs: a tag
 * and a double for each, in arrays that src/query/rows.ts lends, and one string that holds all the
 * short texts end to end. Only the rest are made one by one. */
#include <string.h>

#include "protocol/api/json.h"
#include "protocol/text/text.h"
#include "tools/node/addon/bridge/box.h"
#include "tools/node/addon/bridge/environment.h"
#include "tools/node/addon/bridge/outcome.h"
#include "tools/node/addon/bridge/read.h"
#include "tools/node/addon/exports.h"

/* V8 keeps a whole string alive for any slice of it, so the joined one stays small. */
#define JOINED_SIZE 16384
#define MAX_JOINED_TEXT 512
#define MAX_MADE 1024
/* Arguments of the makers, before those that repeat. */
#define RUN_PARTS 2
#define TABLE_PARTS 3

/* Also in src/query/rows.ts. */
enum tag {
	TAG_NULL,
	TAG_INTEGER,
	TAG_REAL,
	TAG_JOINED, /* the number is its length in UTF-16 units */
	TAG_MADE, /* the next of the made values */
	TAG_RAW_TEXT, /* the same, a Buffer */
};

struct run {
	size_t made_count, joined_length;
	napi_value parts[RUN_PARTS + MAX_MADE];
	char joined[JOINED_SIZE];
};

static bool
is_safe(int64_t integer)
{
	return integer >= -MG_JSON_MAX_SAFE && integer <= MG_JSON_MAX_SAFE;
}

/* -1 if it is not UTF-8. */
static long
utf16_length(const char *bytes, size_t length)
{
	unsigned char bits = 0;
	long units = 0;

	for (size_t i = 0; i < length; i++) {
		unsigned char byte = bytes[i];

		bits |= byte;
		units += ((byte & 0xc0) != 0x80) + (byte >= 0xf0);
	}
	return bits < 0x80 || mg_utf8_valid(bytes, length) ? units : -1;
}

static enum tag
add_made(struct run *run, napi_value value, enum tag tag)
{
	run->parts[RUN_PARTS + run->made_count++] = value;
	return tag;
}

static enum tag
add_text(napi_env env, struct run *run, const struct mgc_value *value, double *number)
{
	long units = utf16_length(value->bytes, value->length);

	if (units < 0)
		return add_made(run, js_buffer(env, value->bytes, value->length), TAG_RAW_TEXT);
	if (value->length > MAX_JOINED_TEXT)
		return add_made(run, js_string(env, value->bytes, value->length), TAG_MADE);
	memcpy(run->joined + run->joined_length, value->bytes, value->length);
	run->joined_length += value->length;
	*number = (double)units;
	return TAG_JOINED;
}

static enum tag
add_value(napi_env env, struct run *run, const struct mgc_value *value, double *number)
{
	switch (value->type) {
	case MGC_INTEGER:
		*number = (double)value->integer;
		return is_safe(value->integer)
		    ? TAG_INTEGER
		    : add_made(run, js_bigint(env, value->integer), TAG_MADE);
	case MGC_REAL:
		*number = value->real;
		return TAG_REAL;
	case MGC_TEXT:
		return add_text(env, run, value, number);
	case MGC_BLOB:
		return add_made(run, js_buffer(env, value->bytes, value->length), TAG_MADE);
	default:
		return TAG_NULL;
	}
}

static bool
has_room(const struct run *run)
{
	return run->made_count < MAX_MADE && run->joined_length <= JOINED_SIZE - MAX_JOINED_TEXT;
}

/* (query, table, first, tags, numbers), where the last two have one length. */
static napi_value
query_values(napi_env env, struct method_call *call)
{
	const struct mgc_result *result = mgc_query_wait(call->box->pointer, 0);
	const struct mgc_table *table;
	size_t room, count = 0, total;
	void *tags, *numbers;
	uint32_t index;
	int64_t first;
	struct run run;

	if (result == NULL || napi_get_value_uint32(env, call->at[1], &index) != napi_ok ||
	    index >= result->table_count ||
	    napi_get_value_int64(env, call->at[2], &first) != napi_ok ||
	    napi_get_typedarray_info(env, call->at[3], NULL, NULL, &tags, NULL, NULL) != napi_ok ||
	    napi_get_typedarray_info(env, call->at[4], NULL, &room, &numbers, NULL, NULL) !=
		napi_ok)
		return NULL;
	table = &result->tables[index];
	total = table->row_count * table->column_count;
	run.made_count = run.joined_length = 0;
	for (size_t at = first; at < total && count < room && has_room(&run); at++, count++)
		((uint8_t *)tags)[count] =
		    add_value(env, &run, &table->values[at], (double *)numbers + count);
	run.parts[0] = js_number(env, (double)count);
	run.parts[1] = js_string(env, run.joined, run.joined_length);
	return environment_make(env, MAKE_RUN, run.parts, RUN_PARTS + run.made_count);
}

static napi_value
describe_table(napi_env env, const struct mgc_table *table)
{
	size_t count = TABLE_PARTS + 2 * table->column_count;
	struct arena arena = { 0 };
	napi_value *parts = arena_alloc(env, &arena, count, sizeof(napi_value)), out;

	if (parts == NULL)
		return NULL;
	parts[0] = js_number(env, (double)table->row_count);
	parts[1] = js_number(env, (double)table->rows_changed);
	parts[2] = table->inserted ? js_bigint(env, table->last_insert_rowid) : js_null(env);
	for (size_t i = 0; i < table->column_count; i++) {
		parts[TABLE_PARTS + 2 * i] = js_text(env, table->columns[i].name);
		parts[TABLE_PARTS + 2 * i + 1] = js_text(env, table->columns[i].type);
	}
	out = environment_make(env, MAKE_TABLE, parts, count);
	arena_free(&arena);
	return out;
}

/* (query, index): undefined past the last one. */
static napi_value
query_table(napi_env env, struct method_call *call)
{
	const struct mgc_result *result = mgc_query_wait(call->box->pointer, 0);
	uint32_t index;

	if (result == NULL || napi_get_value_uint32(env, call->at[1], &index) != napi_ok ||
	    index >= result->table_count)
		return NULL;
	return describe_table(env, &result->tables[index]);
}

/* Null while the result is still wanted. */
static napi_value
query_check_wanted(napi_env env, struct method_call *call)
{
	struct mgc_outcome outcome;

	return mgc_query_wanted(call->box->pointer, &outcome) ? js_null(env)
							      : js_outcome(env, &outcome);
}

/* (query, why): the failure to report in place of its result. */
static napi_value
query_give_up(napi_env env, struct method_call *call)
{
	char why[MGC_MESSAGE_SIZE] = "";
	struct mgc_outcome outcome;

	napi_get_value_string_utf8(env, call->at[1], why, sizeof why, NULL);
	mgc_query_give_up(call->box->pointer, why, &outcome);
	return js_outcome(env, &outcome);
}

static napi_value
query_body(napi_env env, struct method_call *call)
{
	const struct mgc_result *result = mgc_query_wait(call->box->pointer, 0);

	return result != NULL ? js_buffer(env, result->body, result->body_length) : NULL;
}

static napi_value
query_details(napi_env env, struct method_call *call)
{
	const struct mgc_result *result = mgc_query_wait(call->box->pointer, 0);
	napi_value out = js_object(env);

	if (result == NULL)
		return NULL;
	js_set(env, out, "nextCursor", js_text(env, result->next_cursor));
	js_set(env, out, "offset", js_number(env, (double)result->page_offset));
	js_set(env, out, "totalRows", js_number(env, (double)result->total_rows));
	js_set(env, out, "expiresAtMs", js_number(env, (double)result->expires_at_ms));
	js_set(env, out, "replayed", js_boolean(env, result->replayed));
	js_set(env, out, "originalQueryId", js_text(env, result->original_query_id));
	return out;
}

const struct export result_exports[] = {
	{ "queryTable", .method = query_table },
	{ "queryValues", .method = query_values },
	{ "queryCheckWanted", .method = query_check_wanted },
	{ "queryGiveUp", .method = query_give_up },
	{ "queryBody", .method = query_body },
	{ "queryDetails", .method = query_details },
	{ 0 },
};
