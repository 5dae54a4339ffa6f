#include "tools/node/addon/bridge/read.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/api/json.h"

#define MAX_KEY_SIZE 64

struct arena_block {
	struct arena_block *next;
	max_align_t room[];
};

const struct field text_item = { .type = FIELD_TEXT };

void *
arena_alloc(napi_env env, struct arena *arena, size_t count, size_t size)
{
	struct arena_block *block = calloc(1, sizeof *block + count * size);

	if (block == NULL) {
		js_no_memory(env);
		return NULL;
	}
	block->next = arena->blocks;
	arena->blocks = block;
	return block->room;
}

void
arena_free(struct arena *arena)
{
	for (struct arena_block *block; (block = arena->blocks) != NULL; free(block))
		arena->blocks = block->next;
}

static napi_valuetype
type_of(napi_env env, napi_value value)
{
	napi_valuetype type = napi_undefined;

	napi_typeof(env, value, &type);
	return type;
}

static const char *
copy_string(napi_env env, struct arena *arena, napi_value value, const char *name, size_t *length)
{
	char *copy;

	if (napi_get_value_string_utf8(env, value, NULL, 0, length) != napi_ok) {
		js_usage(env, "%s must be a string", name);
		return NULL;
	}
	if ((copy = arena_alloc(env, arena, *length + 1, 1)) != NULL)
		napi_get_value_string_utf8(env, value, copy, *length + 1, length);
	return copy;
}

bool
read_text(napi_env env, struct arena *arena, napi_value value, const char *name, const char **out)
{
	size_t length;

	return (*out = copy_string(env, arena, value, name, &length)) != NULL &&
	    (strlen(*out) == length || js_usage(env, "%s must not hold a NUL", name));
}

bool
read_positive(napi_env env, napi_value value, const char *name, int64_t *out)
{
	double number;

	if (napi_get_value_double(env, value, &number) != napi_ok || !(number > 0))
		return js_usage(env, "%s must be a number above 0", name);
	*out = (int64_t)fmin(ceil(number), MG_JSON_MAX_SAFE);
	return true;
}

static bool
read_choice(napi_env env, napi_value value, const char *name, const char *const *choices, int *out)
{
	char word[MAX_KEY_SIZE] = "";

	napi_get_value_string_utf8(env, value, word, sizeof word, NULL);
	for (*out = 0; choices[*out] != NULL; ++*out)
		if (strcmp(choices[*out], word) == 0)
			return true;
	return js_usage(env, "%s cannot be \"%s\"", name, word);
}

/* The bytes stay JavaScript's, so they must be used before the call returns. */
static bool
borrow_bytes(napi_env env, napi_value value, enum mgc_type type, struct mgc_value *out)
{
	napi_typedarray_type element;
	size_t length;
	void *bytes;

	if (napi_get_typedarray_info(env, value, &element, &length, &bytes, NULL, NULL) !=
		napi_ok ||
	    element != napi_uint8_array || length > UINT32_MAX)
		return false;
	*out = (struct mgc_value){ .type = type, .length = length, .bytes = bytes };
	return true;
}

/* A Uint8Array, or a Real or RawText of src/values.ts. */
static bool
read_wrapped(napi_env env, napi_value value, struct mgc_value *out)
{
	napi_value inner = NULL;

	if (borrow_bytes(env, value, MGC_BLOB, out))
		return true;
	out->type = MGC_REAL;
	napi_get_named_property(env, value, "real", &inner);
	if (napi_get_value_double(env, inner, &out->real) == napi_ok)
		return true;
	napi_get_named_property(env, value, "bytes", &inner);
	return borrow_bytes(env, inner, MGC_TEXT, out);
}

static struct mgc_value
number_value(double number)
{
	bool whole = fabs(number) <= MG_JSON_MAX_SAFE && number == trunc(number);

	return whole ? (struct mgc_value){ .type = MGC_INTEGER, .integer = (int64_t)number }
		     : (struct mgc_value){ .type = MGC_REAL, .real = number };
}

static bool
read_parameter(napi_env env, struct arena *arena, napi_value value, struct mgc_value *out)
{
	napi_valuetype type = type_of(env, value);
	size_t length = 0;
	double number = 0;
	bool flag = false;

	switch (type) {
	case napi_null:
		return true;
	case napi_boolean:
		napi_get_value_bool(env, value, &flag);
		*out = number_value(flag);
		return true;
	case napi_number:
		napi_get_value_double(env, value, &number);
		*out = number_value(number);
		return true;
	case napi_bigint:
		out->type = MGC_INTEGER;
		napi_get_value_bigint_int64(env, value, &out->integer, &flag);
		return flag || js_usage(env, "a bigint parameter must fit in 64 signed bits");
	case napi_string:
		out->type = MGC_TEXT;
		out->bytes = copy_string(env, arena, value, "a parameter", &length);
		out->length = length;
		return out->bytes != NULL;
	default:
		return (type == napi_object && read_wrapped(env, value, out)) ||
		    js_usage(env,
			"a parameter %s; give null, a boolean, a number, a bigint, a string or a "
			"Uint8Array",
			type == napi_undefined ? "is undefined" : "has a type that SQLite lacks");
	}
}

static bool read_field(
    napi_env, struct arena *, napi_value, const char *name, const struct field *, char *base);

static bool
read_list(napi_env env, struct arena *arena, napi_value list, const struct field *field, char *base)
{
	uint32_t count;
	napi_value item;
	char *items;

	if (napi_get_array_length(env, list, &count) != napi_ok)
		return js_usage(env, "%s must be an array", field->name);
	if ((items = arena_alloc(env, arena, count, field->item_size)) == NULL)
		return false;
	memcpy(base + field->offset, &items, sizeof items);
	*(size_t *)(base + field->count_offset) = count;
	for (uint32_t i = 0; i < count; i++, items += field->item_size)
		if (napi_get_element(env, list, i, &item) != napi_ok ||
		    !read_field(env, arena, item, field->name, field->inner, items))
			return false;
	return true;
}

static bool
read_field(napi_env env, struct arena *arena, napi_value value, const char *name,
    const struct field *field, char *base)
{
	void *out = base + field->offset;

	switch (field->type) {
	case FIELD_TEXT:
		return read_text(env, arena, value, name, out);
	case FIELD_POSITIVE:
		return read_positive(env, value, name, out);
	case FIELD_FLAG:
		return napi_get_value_bool(env, value, out) == napi_ok ||
		    js_usage(env, "%s must be true or false", name);
	case FIELD_DESCRIPTOR:
		return napi_get_value_int32(env, value, out) == napi_ok ||
		    js_usage(env, "%s must be a file descriptor", name);
	case FIELD_CHOICE:
		return read_choice(env, value, name, field->choices, out);
	case FIELD_PARAMETER:
		return read_parameter(env, arena, value, out);
	case FIELD_OBJECT:
		return read_object(env, arena, value, field->inner, out);
	default:
		return read_list(env, arena, value, field, base);
	}
}

bool
read_values(napi_env env, struct arena *arena, const napi_value *values, const struct field *table,
    void *out)
{
	for (; table->name != NULL; table++, values++)
		if (type_of(env, *values) != napi_undefined &&
		    !read_field(env, arena, *values, table->name, table, out))
			return false;
	return true;
}

bool
read_object(
    napi_env env, struct arena *arena, napi_value object, const struct field *table, void *out)
{
	napi_value keys, key, value;
	uint32_t count;

	if (type_of(env, object) == napi_undefined)
		return true;
	if (napi_get_all_property_names(env, object, napi_key_own_only,
		napi_key_enumerable | napi_key_skip_symbols, napi_key_numbers_to_strings,
		&keys) != napi_ok ||
	    napi_get_array_length(env, keys, &count) != napi_ok)
		return js_usage(env, "options must be an object");
	for (uint32_t i = 0; i < count; i++) {
		const struct field *field = table;
		char name[MAX_KEY_SIZE] = "";

		if (napi_get_element(env, keys, i, &key) != napi_ok ||
		    napi_get_property(env, object, key, &value) != napi_ok)
			return false;
		if (type_of(env, value) == napi_undefined)
			continue;
		napi_get_value_string_utf8(env, key, name, sizeof name, NULL);
		while (field->name != NULL && strcmp(field->name, name) != 0)
			field++;
		if (field->name == NULL)
			return js_usage(env, "there is no option \"%s\"", name);
		if (!read_field(env, arena, value, name, field, out))
			return false;
	}
	return true;
}
