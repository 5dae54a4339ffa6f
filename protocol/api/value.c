#include "protocol/api/value.h"

#include <errno.h>
#include <math.h>
#include <sodium.h>
#include <stdlib.h>

#include "protocol/api/json.h"

bool
mg_value_parse_integer(const char *text, struct mg_value *out, struct mg_error *error)
{
	const char *digits = text + (*text == '-');

	if (*digits == '\0' || digits[strspn(digits, "0123456789")] != '\0')
		return mg_fail(error, MG_SQL_ERROR, "\"int\" takes decimal digits");
	errno = 0;
	*out = (struct mg_value){ .type = MG_INTEGER, .integer = strtoll(text, NULL, 10) };
	return errno == 0 || mg_fail(error, MG_SQL_ERROR, "the integer does not fit in 64 bits");
}

static bool
parse_real(const char *text, struct mg_value *out, struct mg_error *error)
{
	bool negative = *text == '-', valid;
	json_t *number;

	*out = (struct mg_value){ .type = MG_REAL, .real = negative ? -INFINITY : INFINITY };
	if (strcmp(text + negative, "Infinity") == 0)
		return true;
	number = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
	valid = json_is_real(number);
	out->real = json_real_value(number);
	json_decref(number);
	return valid ||
	    mg_fail(error, MG_SQL_ERROR, "\"real\" takes a number, Infinity or -Infinity");
}

static bool
parse_hex(const char *text, enum mg_type type, struct mg_value *out, struct mg_buffer *scratch,
    struct mg_error *error)
{
	size_t digits = strlen(text);
	char *bytes = mg_buffer_reserve(scratch, digits / 2);

	if (bytes == NULL)
		return mg_fail(error, MG_MEMORY_LIMIT_EXCEEDED, "out of memory");
	*out = (struct mg_value){ .type = type, .bytes = bytes, .length = digits / 2 };
	return sodium_hex2bin((unsigned char *)bytes, digits / 2, text, digits, NULL, NULL, NULL) ==
	    0 ||
	    mg_fail(error, MG_SQL_ERROR, "\"blob\" and \"text\" take pairs of hex digits");
}

bool
mg_value_from_json(
    const json_t *json, struct mg_value *out, struct mg_buffer *scratch, struct mg_error *error)
{
	void *member = json_object_size(json) == 1 ? json_object_iter((json_t *)json) : NULL;
	const char *text = mg_json_cstring(json_object_iter_value(member));
	const char *tag = text != NULL ? json_object_iter_key(member) : "";

	if (json_is_null(json))
		*out = (struct mg_value){ .type = MG_NULL };
	else if (json_is_boolean(json))
		*out = (struct mg_value){ .type = MG_INTEGER, .integer = json_is_true(json) };
	else if (json_is_integer(json))
		*out = (struct mg_value){ .type = MG_INTEGER, .integer = json_integer_value(json) };
	else if (json_is_real(json))
		*out = (struct mg_value){ .type = MG_REAL, .real = json_real_value(json) };
	else if (json_is_string(json))
		*out = (struct mg_value){ .type = MG_TEXT,
			.bytes = json_string_value(json),
			.length = json_string_length(json) };
	else if (strcmp(tag, "int") == 0)
		return mg_value_parse_integer(text, out, error);
	else if (strcmp(tag, "real") == 0)
		return parse_real(text, out, error);
	else if (strcmp(tag, "blob") == 0 || strcmp(tag, "text") == 0)
		return parse_hex(text, *tag == 'b' ? MG_BLOB : MG_TEXT, out, scratch, error);
	else
		return mg_fail(error, MG_SQL_ERROR,
		    "a value is null, a boolean, a number, a string, or an object with one string "
		    "member: \"int\", \"real\", \"blob\" or \"text\"");
	return true;
}
