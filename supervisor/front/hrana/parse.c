#include "supervisor/front/hrana/parse.h"

#include <sodium.h>

#include "protocol/api/json.h"
#include "protocol/count.h"

struct parser {
	struct mg_buffer *items;
	struct mg_buffer scratch;
	struct mg_error *error;
};

static bool
expected(struct parser *parser, const char *key, const char *what)
{
	return mg_fail(parser->error, MG_INVALID, "\"%s\" must be %s", key, what);
}

static void
add_integer(struct parser *parser, enum mg_item_kind kind, int64_t integer)
{
	mg_items_add(
	    parser->items, kind, &(struct mg_value){ .type = MG_INTEGER, .integer = integer });
}

/* The position of the object's "type" among the names, or -1. */
static int
read_type(struct parser *parser, const json_t *object, const char *of, const char *const *names,
    size_t count)
{
	const char *type = mg_json_cstring(json_object_get(object, "type"));

	for (size_t i = 0; type != NULL && i < count; i++)
		if (strcmp(type, names[i]) == 0)
			return (int)i;
	if (type == NULL)
		mg_fail(parser->error, MG_INVALID, "a %s must be an object with a \"type\"", of);
	else
		mg_fail(parser->error, MG_INVALID, "unknown type of %s: \"%.64s\"", of, type);
	return -1;
}

static bool
read_integer(struct parser *parser, const json_t *json, struct mg_value *out)
{
	const char *text = mg_json_cstring(json);

	return (text != NULL && mg_value_parse_integer(text, out, parser->error)) ||
	    expected(parser, "value", "a string of decimal digits that fit in 64 bits");
}

static bool
read_float(struct parser *parser, const json_t *json, struct mg_value *out)
{
	return mg_json_number(json, &out->real) || expected(parser, "value", "a number");
}

static bool
read_blob(struct parser *parser, const json_t *json, struct mg_value *out)
{
	const char *text = json_string_value(json);
	size_t length = json_string_length(json);
	char *bytes = mg_buffer_reserve(&parser->scratch, length);

	if (bytes == NULL)
		return mg_fail(parser->error, MG_OUT_OF_MEMORY, "the server is out of memory");
	while (length > 0 && text[length - 1] == '=')
		length--;
	out->bytes = bytes;
	return (text != NULL &&
		   sodium_base642bin((unsigned char *)bytes, length, text, length, NULL,
		       &out->length, NULL, sodium_base64_VARIANT_ORIGINAL_NO_PADDING) == 0) ||
	    expected(parser, "base64", "a string in base64");
}

static bool
add_value(struct parser *parser, const json_t *json)
{
	static const char *const types[] = { [MG_NULL] = "null",
		[MG_INTEGER] = "integer",
		[MG_REAL] = "float",
		[MG_TEXT] = "text",
		[MG_BLOB] = "blob" };
	int type = read_type(parser, json, "value", types, MG_COUNT(types));
	const json_t *member = json_object_get(json, type == MG_BLOB ? "base64" : "value");
	struct mg_value value = { .type = type == -1 ? MG_NULL : (enum mg_type)type };
	bool ok = type != -1;

	if (type == MG_INTEGER) {
		ok = read_integer(parser, member, &value);
	} else if (type == MG_REAL) {
		ok = read_float(parser, member, &value);
	} else if (type == MG_BLOB) {
		ok = read_blob(parser, member, &value);
	} else if (type == MG_TEXT) {
		value.bytes = json_string_value(member);
		value.length = json_string_length(member);
		ok = value.bytes != NULL || expected(parser, "value", "a string");
	}
	if (ok)
		mg_items_add(parser->items, MG_ITEM_PARAM, &value);
	return ok;
}

static bool
add_string(struct parser *parser, const json_t *object, const char *key, enum mg_item_kind kind)
{
	const char *text = mg_json_cstring(json_object_get(object, key));

	if (text == NULL)
		return expected(parser, key, "a string without NUL");
	mg_items_add_text(parser->items, kind, text, strlen(text));
	return true;
}

static bool
add_sql_id(struct parser *parser, const json_t *object)
{
	const json_t *id = json_object_get(object, "sql_id");

	add_integer(parser, MG_ITEM_SQL_ID, json_integer_value(id));
	return json_is_integer(id) || expected(parser, "sql_id", "an integer");
}

static bool
add_text(struct parser *parser, const json_t *object)
{
	bool by_id = mg_json_get(object, "sql_id") != NULL;

	if (by_id == (mg_json_get(object, "sql") != NULL))
		return mg_fail(parser->error, MG_INVALID, "give one of \"sql\" and \"sql_id\"");
	return by_id ? add_sql_id(parser, object) : add_string(parser, object, "sql", MG_ITEM_SQL);
}

static bool
add_arguments(struct parser *parser, const json_t *statement, const char *key, bool named)
{
	const json_t *list = mg_json_get(statement, key);
	json_t *item;
	size_t index;

	if (list != NULL && !json_is_array(list))
		return expected(parser, key, "an array");
	json_array_foreach(list, index, item)
		if ((named && !add_string(parser, item, "name", MG_ITEM_NAME)) ||
		    !add_value(parser, named ? json_object_get(item, "value") : item))
			return false;
	return true;
}

static bool
add_statement(struct parser *parser, const json_t *parent)
{
	const json_t *statement = json_object_get(parent, "stmt");
	const json_t *want_rows = mg_json_get(statement, "want_rows");

	if (!json_is_object(statement))
		return expected(parser, "stmt", "an object");
	if (want_rows != NULL && !json_is_boolean(want_rows))
		return expected(parser, "want_rows", "true or false");
	add_integer(parser, MG_ITEM_STEP, !json_is_false(want_rows));
	return add_text(parser, statement) && add_arguments(parser, statement, "args", false) &&
	    add_arguments(parser, statement, "named_args", true);
}

/* For the step with this index. The JSON parser has bounded the depth. */
static bool
add_condition(struct parser *parser, const json_t *condition, size_t index)
{
	static const char *const types[] = { [MG_IF_OK] = "ok",
		[MG_IF_ERROR] = "error",
		[MG_IF_NOT] = "not",
		[MG_IF_AND] = "and",
		[MG_IF_OR] = "or",
		[MG_IF_AUTOCOMMIT] = "is_autocommit" };
	int type = read_type(parser, condition, "condition", types, MG_COUNT(types));
	const json_t *operands = NULL;
	int64_t number = type == MG_IF_NOT;

	if (type == -1)
		return false;
	if (type == MG_IF_OK || type == MG_IF_ERROR) {
		const json_t *step = json_object_get(condition, "step");

		number = json_integer_value(step);
		if (!json_is_integer(step) || (uint64_t)number >= index)
			return expected(parser, "step", "the index of an earlier step");
	} else if (type == MG_IF_AND || type == MG_IF_OR) {
		if (!json_is_array(operands = json_object_get(condition, "conds")))
			return expected(parser, "conds", "an array");
		number = (int64_t)json_array_size(operands);
	}
	add_integer(parser, MG_ITEM_CONDITION, type + MG_NCONDITIONS * number);
	for (size_t i = 0; i < json_array_size(operands); i++)
		if (!add_condition(parser, json_array_get(operands, i), index))
			return false;
	return type != MG_IF_NOT ||
	    add_condition(parser, json_object_get(condition, "cond"), index);
}

/* Says where the error is. */
static bool
fail_in(struct parser *parser, const char *part, size_t index)
{
	struct mg_error inner = *parser->error;

	return mg_fail(parser->error, inner.code, "%s %zu: %.900s", part, index, inner.message);
}

static bool
add_batch(struct parser *parser, const json_t *parent)
{
	const json_t *steps = json_object_get(json_object_get(parent, "batch"), "steps");
	json_t *step;
	size_t index;

	if (!json_is_array(steps))
		return expected(parser, "batch", "an object with an array \"steps\"");
	json_array_foreach(steps, index, step) {
		const json_t *condition = mg_json_get(step, "condition");

		if ((condition != NULL && !add_condition(parser, condition, index)) ||
		    !add_statement(parser, step))
			return fail_in(parser, "step", index);
	}
	return true;
}

static bool
add_request(struct parser *parser, const json_t *request, struct pipeline_shape *shape)
{
	static const char *const types[] = { MG_HRANA_REQUESTS(MG_AS_HRANA_NAME) };
	int type = read_type(parser, request, "request", types, MG_COUNT(types));

	if (shape->closes)
		return mg_fail(parser->error, MG_INVALID, "no request may follow a close");
	shape->closes = type == MG_HRANA_CLOSE;
	add_integer(parser, MG_ITEM_REQUEST, type);
	switch (type) {
	case MG_HRANA_EXECUTE:
		return add_statement(parser, request);
	case MG_HRANA_BATCH:
		return add_batch(parser, request);
	case MG_HRANA_SEQUENCE:
	case MG_HRANA_DESCRIBE:
		return add_text(parser, request);
	case MG_HRANA_STORE_SQL:
		return add_sql_id(parser, request) &&
		    add_string(parser, request, "sql", MG_ITEM_SQL);
	case MG_HRANA_CLOSE_SQL:
		return add_sql_id(parser, request);
	default:
		return type != -1;
	}
}

bool
hrana_parse_pipeline(
    const json_t *body, struct mg_buffer *items, struct pipeline_shape *out, struct mg_error *error)
{
	struct parser parser = { .items = items, .error = error };
	const json_t *requests = json_object_get(body, "requests");
	bool ok = json_is_array(requests) || expected(&parser, "requests", "an array");

	*out = (struct pipeline_shape){ .requests = json_array_size(requests) };
	for (size_t i = 0; ok && i < out->requests; i++)
		ok = add_request(&parser, json_array_get(requests, i), out) ||
		    fail_in(&parser, "request", i);
	mg_buffer_free(&parser.scratch);
	return ok;
}

bool
hrana_parse_cursor(const json_t *body, struct mg_buffer *items, struct mg_error *error)
{
	struct parser parser = { .items = items, .error = error };
	bool ok;

	add_integer(&parser, MG_ITEM_REQUEST, MG_HRANA_BATCH);
	ok = add_batch(&parser, body);
	mg_buffer_free(&parser.scratch);
	return ok;
}
