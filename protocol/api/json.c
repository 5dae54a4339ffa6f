#include "protocol/api/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "protocol/text/text.h"

#define LOAD_FLAGS (JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY)

static _Thread_local bool starved;

void *
mg_json_allocate(size_t size)
{
	void *memory = starved ? NULL : malloc(size);

	starved = memory == NULL;
	return memory;
}

static bool
was_starved(void)
{
	bool was = starved;

	starved = false;
	return was;
}

/* Copies the number at text, or its typed spelling if it is out of range. Returns its length. */
static size_t
respell_number(struct mg_buffer *out, const char *text)
{
	size_t length = strspn(text, "+-.eE0123456789");
	bool integer = strspn(text + 1, "0123456789") == length - 1, huge;
	char *end;

	errno = 0;
	if (integer)
		huge = strtoll(text, &end, 10) != 0 && errno == ERANGE;
	else
		huge = isinf(strtod(text, &end));
	if (!huge || end != text + length)
		mg_buffer_add(out, text, length);
	else if (integer)
		mg_buffer_printf(out, "{\"int\":\"%.*s\"}", (int)length, text);
	else
		mg_buffer_printf(out, "{\"real\":\"%sInfinity\"}", *text == '-' ? "-" : "");
	return length;
}

/* One pass over a document that ends in a NUL. */
static void
respell_numbers(struct mg_buffer *out, const char *text, size_t length)
{
	bool quoted = false;

	for (size_t at = 0; at < length;) {
		char c = text[at];
		size_t run = quoted && c == '\\' && at + 1 < length ? 2 : 1;

		if (!quoted && (c == '-' || (c >= '0' && c <= '9'))) {
			at += respell_number(out, text + at);
			continue;
		}
		quoted ^= c == '"';
		mg_buffer_add(out, text + at, run);
		at += run;
	}
}

json_t *
mg_json_parse(const char *text, size_t length, struct mg_error *error)
{
	json_error_t problem;
	json_t *value = json_loadb(length > 0 ? text : "", length, LOAD_FLAGS, &problem);

	if (value == NULL && json_error_code(&problem) == json_error_numeric_overflow) {
		struct mg_buffer copy = { 0 }, respelled = { 0 };

		if (mg_buffer_add(&copy, text, length))
			respell_numbers(&respelled, copy.data, copy.length);
		if (!copy.failed && !respelled.failed)
			value = json_loadb(respelled.data, respelled.length, LOAD_FLAGS, &problem);
		mg_buffer_free(&copy);
		mg_buffer_free(&respelled);
	}
	if (was_starved()) {
		json_decref(value);
		mg_fail(error, MG_MEMORY_LIMIT_EXCEEDED, "no memory to read the JSON");
		return NULL;
	}
	if (value == NULL)
		mg_fail(error, MG_INVALID_QUERY_OPTIONS, "invalid JSON at line %d, column %d: %s",
		    problem.line, problem.column, problem.text);
	return value;
}

json_t *
mg_json_get(const json_t *object, const char *key)
{
	json_t *value = json_object_get(object, key);

	return json_is_null(value) ? NULL : value;
}

bool
mg_json_number(const json_t *value, double *out)
{
	const char *spelled = json_string_value(json_object_get(value, "int"));

	if (spelled == NULL)
		spelled = json_string_value(json_object_get(value, "real"));
	*out = spelled != NULL ? strtod(spelled, NULL) : json_number_value(value);
	return spelled != NULL || json_is_number(value);
}

const char *
mg_json_cstring(const json_t *value)
{
	const char *text = json_string_value(value);

	return text != NULL && strlen(text) == json_string_length(value) ? text : NULL;
}

json_t *
mg_json_text(const char *text)
{
	struct mg_buffer clean = { 0 };
	json_t *value;

	mg_text_repair(&clean, text, strlen(text));
	value =
	    clean.failed ? NULL : json_stringn(clean.length > 0 ? clean.data : "", clean.length);
	mg_buffer_free(&clean);
	return value;
}

json_t *
mg_json_id(const struct mg_id *id)
{
	return json_string_nocheck(mg_id_format(id).text);
}

static int
append(const char *bytes, size_t length, void *buffer)
{
	return mg_buffer_add(buffer, bytes, length) ? 0 : -1;
}

void
mg_json_append(struct mg_buffer *buffer, const json_t *value, size_t flags)
{
	int result =
	    json_dump_callback(value, append, buffer, flags | JSON_COMPACT | JSON_ENCODE_ANY);

	if (was_starved() || result != 0)
		buffer->failed = true;
}

char *
mg_json_dump(const json_t *value, size_t flags)
{
	struct mg_buffer text = { 0 };

	mg_json_append(&text, value, flags);
	if (!mg_buffer_puts(&text, ""))
		mg_buffer_free(&text);
	return text.data;
}
