/* From a request's SQL and parameters to a job's items. */
#include "supervisor/front/json/call.h"

#define MAX_KEY_BYTES 256

void
call_add_key(struct call *call, const char *key, size_t length)
{
	if (length == 0 || length > MAX_KEY_BYTES)
		options_flaw(&call->options, FLAW_REFUSED, MG_INVALID_IDEMPOTENCY_KEY,
		    "an idempotency key is 1 to 256 bytes");
	call->spec.key = mg_id_hash(key, length);
	mg_items_add_text(&call->spec.payload.items, MG_ITEM_KEY, key, length);
}

char *
call_add_sql(struct call *call, const json_t *text)
{
	struct mg_buffer *items = &call->spec.payload.items;
	const char *sql = json_string_value(text);
	size_t length = json_string_length(text);

	if (strlen(sql) != length) {
		options_flaw(&call->options, FLAW_REFUSED, MG_SQL_ERROR,
		    "the SQL holds a NUL at byte %zu; pass such text as a parameter", strlen(sql));
		return NULL;
	}
	mg_items_add_text(items, MG_ITEM_SQL, sql, length);
	return items->failed ? NULL : items->data + items->length - length - 1;
}

static bool
add_value(struct call *call, const json_t *json, struct mg_buffer *scratch, struct mg_error *error)
{
	struct mg_value value;

	if (!mg_value_from_json(json, &value, scratch, error))
		return false;
	mg_items_add(&call->spec.payload.items, MG_ITEM_PARAM, &value);
	return true;
}

void
call_add_params(struct call *call, const json_t *params)
{
	struct options *options = &call->options;
	struct mg_buffer scratch = { 0 };
	struct mg_error error;
	const char *name;
	size_t index;
	json_t *value;

	if (params != NULL && !json_is_array(params) && !json_is_object(params))
		options_flaw(options, FLAW_MALFORMED, MG_INVALID_QUERY_OPTIONS,
		    "\"params\" must be an array or an object");
	json_array_foreach(params, index, value)
		if (options->flaw == FLAW_NONE && !add_value(call, value, &scratch, &error))
			options_flaw(options, FLAW_REFUSED, error.code, "parameter %zu: %s",
			    index + 1, error.message);
	json_object_foreach((json_t *)params, name, value) {
		const char *bare = name + (name[0] != '\0' && strchr(":@$", name[0]) != NULL);

		mg_items_add_text(&call->spec.payload.items, MG_ITEM_NAME, bare, strlen(bare));
		if (options->flaw == FLAW_NONE && !add_value(call, value, &scratch, &error))
			options_flaw(options, FLAW_REFUSED, error.code, "parameter \"%.100s\": %s",
			    name, error.message);
	}
	mg_buffer_free(&scratch);
}
