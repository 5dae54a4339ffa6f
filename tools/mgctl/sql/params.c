#include "tools/mgctl/sql/params.h"

#include <ctype.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/api/value.h"
#include "protocol/count.h"
#include "protocol/text/lexer.h"
#include "protocol/text/script.h"
#include "tools/mgctl/frame/report.h"

#define TEXT_PREFIX "text:"

static bool
has_named_parameter(const char *sql, size_t length)
{
	struct mg_lexer lexer = { sql, sql + length };

	for (struct mg_token token; (token = mg_lexer_next(&lexer)).kind != MG_TOKEN_END;)
		if (token.kind == MG_TOKEN_PARAMETER && *token.text != '?' &&
		    !(*token.text == '$' && isdigit((unsigned char)token.text[1])) &&
		    !mg_script_timeout_line(token.text, &(int64_t){ 0 }))
			return true;
	return false;
}

/* The typed value that the text spells, or NULL if it is plain text. */
static json_t *
typed_value(const char *text)
{
	static const char *const types[] = { "int", "real", "blob" };
	size_t length = strcspn(text, ":");

	for (size_t i = 0; i < MG_COUNT(types); i++)
		if (text[length] == ':' && length == strlen(types[i]) &&
		    !strncmp(text, types[i], length))
			return must(json_pack("{so}", types[i], mg_json_text(text + length + 1)));
	if (text[strcspn(text, "\"[{ \t\r\n")] != '\0')
		return NULL;
	return mg_json_parse(text, strlen(text), &(struct mg_error){ 0 });
}

/* The value owns its bytes. */
static struct mgc_value
copy_value(const struct mg_value *value)
{
	struct mgc_value copy = { value->type == MG_TEXT ? MGC_TEXT : MGC_BLOB,
		.length = (uint32_t)value->length };

	if (value->type == MG_NULL)
		return (struct mgc_value){ .type = MGC_NULL };
	if (value->type == MG_INTEGER)
		return (struct mgc_value){ .type = MGC_INTEGER, .integer = value->integer };
	if (value->type == MG_REAL)
		return (struct mgc_value){ .type = MGC_REAL, .real = value->real };
	copy.bytes = memcpy(must(malloc(value->length + 1)), value->bytes, value->length);
	return copy;
}

static bool
parse_value(const char *text, struct mgc_value *out, struct mg_error *error)
{
	bool forced = strncmp(text, TEXT_PREFIX, strlen(TEXT_PREFIX)) == 0;
	const char *bytes = forced ? text + strlen(TEXT_PREFIX) : text;
	struct mg_value value = { MG_TEXT, .bytes = bytes, .length = strlen(bytes) };
	json_auto_t *typed = forced ? NULL : typed_value(text);
	MG_AUTO_BUFFER scratch = { 0 };
	bool ok = typed == NULL || mg_value_from_json(typed, &value, &scratch, error);

	if (ok)
		*out = copy_value(&value);
	return ok;
}

int
params_parse(struct params *params, const struct call *call, const char *sql, size_t length)
{
	struct mg_error error;
	size_t cursor = 0;

	*params = (struct params){ 0 };
	if (!call_has(call, "param"))
		return EXIT_OK;
	params->values = must(calloc(call->ngiven, sizeof *params->values));
	if (has_named_parameter(sql, length))
		params->names = must(calloc(call->ngiven, sizeof *params->names));
	for (const char *text; (text = call_next(call, "param", &cursor)) != NULL;) {
		const char *name = text + (*text != '\0' && strchr(":@$", *text) != NULL);
		const char *equals = strchr(name, '=');
		size_t i = params->count++;

		if (params->names != NULL && (equals == NULL || equals == name))
			return call_misuse(call,
			    "the SQL has named parameters, so --param takes NAME=VALUE, not \"%s\"",
			    text);
		if (params->names != NULL)
			params->names[i] = must(strndup(name, (size_t)(equals - name)));
		if (!parse_value(
			params->names != NULL ? equals + 1 : text, &params->values[i], &error))
			return call_misuse(call, "--param %s: %s", text, error.message);
	}
	return EXIT_OK;
}

void
params_free(struct params *params)
{
	for (size_t i = 0; i < params->count; i++) {
		if (params->values[i].type == MGC_TEXT || params->values[i].type == MGC_BLOB)
			free((char *)params->values[i].bytes);
		if (params->names != NULL)
			free(params->names[i]);
	}
	free(params->values);
	free(params->names);
}
