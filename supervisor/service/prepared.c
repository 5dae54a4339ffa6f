#include "supervisor/service/prepared.h"

#include "protocol/api/json.h"
#include "protocol/count.h"

/* The loop copies the text for each execution, however small that request is. */
#define MAX_SQL_BYTES (256 << 10)
#define MAX_TENANT_BYTES (INT64_C(32) << 20)
#define ENTRY_BYTES 512 /* roughly what jansson takes for an entry, beside its text */

/* A declared type is kept as its row here, one byte for each parameter. */
static const struct {
	const char *name;
	enum mg_type type;
} types[] = { { "NULL", MG_NULL }, { "BOOL", MG_INTEGER }, { "INT64", MG_INTEGER },
	{ "FLOAT64", MG_REAL }, { "TEXT", MG_TEXT }, { "BYTES", MG_BLOB } };
#define TYPE_BOOL 1

bool
prepared_declare(struct mg_buffer *declared, const char *type)
{
	for (uint8_t row = 0; type != NULL && row < MG_COUNT(types); row++) {
		if (strcmp(type, types[row].name) == 0) {
			mg_buffer_add(declared, &row, 1);
			return true;
		}
	}
	return false;
}

static int64_t
entry_bytes(const json_t *entry)
{
	return entry == NULL
	    ? 0
	    : (int64_t)(ENTRY_BYTES + json_string_length(json_array_get(entry, 0)) +
		  json_string_length(json_array_get(entry, 1)));
}

/* An entry is [sql, declared types]; NULL removes it. */
static bool
store(struct session *session, const char *name, json_t *entry)
{
	struct statements *own = session_statements(session);
	int64_t more = entry_bytes(entry) - entry_bytes(json_object_get(own->by_name, name));

	if (own->by_name == NULL)
		own->by_name = json_object();
	if ((entry != NULL ? json_object_set_new(own->by_name, name, entry)
			   : json_object_del(own->by_name, name)) != 0)
		return false;
	own->bytes += more;
	session_tenant(session)->holds.prepared_bytes += more;
	session_recount(session);
	return true;
}

bool
prepared_fits(const json_t *sql, struct mg_error *error)
{
	return json_string_length(sql) <= MAX_SQL_BYTES ||
	    mg_fail(error, MG_SQL_ERROR,
		"a prepared statement is at most 256KiB; pass long values as parameters");
}

/* The worker's result is the number of parameters. */
int64_t
prepared_keep(struct session *session, const char *name, json_t *sql,
    const struct mg_buffer *declared, const struct query_result *result, struct mg_error *error)
{
	const char *list = declared->length > 0 ? declared->data : "";
	int64_t held = session_tenant(session)->holds.prepared_bytes;
	size_t count = 0;
	json_t *entry;

	if (!prepared_fits(sql, error))
		return 0;
	for (size_t i = 0; result->fd == -1 && i < result->size; i++)
		count = count * 10 + (size_t)(result->bytes[i] - '0');
	if (declared->length > 0 && declared->length != count)
		return mg_fail(error, MG_PREPARED_PARAMETER_MISMATCH,
		    "the statement has %zu parameters, but \"param_types\" lists %zu", count,
		    declared->length);
	if (held + (int64_t)json_string_length(sql) > MAX_TENANT_BYTES)
		return mg_fail(error, MG_MEMORY_LIMIT_EXCEEDED,
		    "the tenant's prepared statements take over 32MiB; deallocate some");
	if (!session_make_room(session, (int64_t)json_string_length(sql), error)) {
		error->code = MG_MEMORY_LIMIT_EXCEEDED;
		return 0;
	}
	if (declared->failed || (entry = json_pack("[Os%]", sql, list, declared->length)) == NULL ||
	    !store(session, name, entry))
		return mg_fail(error, MG_MEMORY_LIMIT_EXCEEDED, "the server is out of memory");
	return ++session_statements(session)->last_id;
}

bool
prepared_exists(struct session *session, const char *name)
{
	return json_object_get(session_statements(session)->by_name, name) != NULL;
}

void
prepared_forget(struct session *session, const char *name)
{
	store(session, name, NULL);
}

/* A whole number is welcome as a FLOAT64, since JavaScript cannot write 1.0. */
static bool
fits(struct mg_value *value, bool boolean, uint8_t declared)
{
	if (types[declared].type == MG_REAL && value->type == MG_INTEGER && !boolean &&
	    value->integer >= -MG_JSON_MAX_SAFE && value->integer <= MG_JSON_MAX_SAFE)
		*value = (struct mg_value){ .type = MG_REAL, .real = (double)value->integer };
	return value->type == MG_NULL ||
	    (value->type == types[declared].type && boolean == (declared == TYPE_BOOL));
}

bool
prepared_bind(struct session *session, const char *name, struct mg_buffer *items,
    const struct mg_buffer *booleans, struct mg_error *error)
{
	const json_t *entry = json_object_get(session_statements(session)->by_name, name);
	const json_t *sql = json_array_get(entry, 0), *list = json_array_get(entry, 1);
	const uint8_t *declared = (const uint8_t *)json_string_value(list);
	size_t count = json_string_length(list);
	struct mg_buffer values = *items;
	struct mg_items rest = { values.data,
		values.length > 0 ? values.data + values.length : NULL };
	struct mg_value value;
	bool ok = true;

	if (count > 0 && booleans->length != count)
		return mg_fail(error, MG_PREPARED_PARAMETER_MISMATCH,
		    "the statement takes an array of %zu parameters", count);
	*items = (struct mg_buffer){ .failed = values.failed || booleans->failed };
	mg_items_add_text(items, MG_ITEM_SQL, json_string_value(sql), json_string_length(sql));
	if (count == 0)
		mg_buffer_add(items, values.data, values.length);
	for (size_t i = 0; ok && i < count && mg_items_take(&rest, MG_ITEM_PARAM, &value); i++) {
		ok = fits(&value, booleans->data[i], declared[i]) ||
		    mg_fail(error, MG_PREPARED_PARAMETER_MISMATCH,
			"parameter %zu is not of its declared type, %s", i + 1,
			types[declared[i]].name);
		mg_items_add(items, MG_ITEM_PARAM, &value);
	}
	mg_buffer_free(&values);
	return ok;
}
