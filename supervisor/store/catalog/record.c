#include "supervisor/store/catalog/record.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/engine/tenant/tenant.h"
#include "supervisor/server.h"

#define LABEL_MAX 4096

bool
record_read(void *arg, sqlite3_stmt *row, struct mg_error *error)
{
	const char *name = catalog_text(row, 1);
	struct record *record = arg;

	json_decref(record->settings);
	*record = (struct record){ .id = catalog_id(row, 0),
		.suspended = sqlite3_column_int(row, 2) != 0,
		.settings = json_loads(catalog_text(row, 3), 0, NULL) };
	strlcpy(record->name, name, sizeof record->name);
	if (mg_id_is_zero(&record->id) || !mg_tenant_name_valid(name) ||
	    !json_is_object(record->settings))
		return mg_fail(error, MG_QUERY_FAILED,
		    "the row of tenant \"%s\" in " CATALOG_FILE " is damaged", name);
	return true;
}

bool
record_insert(const struct record *record, sqlite3 *db, struct mg_error *error)
{
	char *settings = mg_json_dump(record->settings, 0);
	bool ok = settings != NULL
	    ? catalog_exec(db, error,
		  "INSERT INTO tenants(" RECORD_COLUMNS ") VALUES(%Q, %Q, %d, %Q)",
		  mg_id_format(&record->id).text, record->name, record->suspended, settings)
	    : mg_fail(error, MG_QUERY_FAILED, "out of memory");

	free(settings);
	return ok;
}

bool
record_delete(const struct mg_id *id, sqlite3 *db, struct mg_error *error)
{
	return catalog_exec(db, error, "DELETE FROM tenants WHERE id = %Q", mg_id_format(id).text);
}

bool
record_write_label(
    const struct record *record, const char *directory, bool sync, struct mg_error *error)
{
	json_t *label = json_pack("{s:o, s:b, s:O}", "id", mg_json_id(&record->id), "suspended",
	    record->suspended, "settings", record->settings);
	char *text = mg_json_dump(label, 0);
	bool ok = text != NULL ? folder_write(directory, RECORD_LABEL, text, sync, error)
			       : mg_fail(error, MG_QUERY_FAILED, "out of memory");

	free(text);
	json_decref(label);
	return ok;
}

static json_t *
load_label(const char *directory)
{
	char text[LABEL_MAX];

	folder_read(directory, RECORD_LABEL, text, sizeof text);
	return json_loads(text, 0, NULL);
}

bool
record_read_label(struct record *record, const char *directory, const struct settings *server)
{
	json_t *label = load_label(directory), *settings;
	struct settings checked;
	struct mg_error ignored;
	const char *id_text;
	struct mg_id id;
	int suspended;
	bool ok = json_unpack(label, "{s:s, s:b, s:o}", "id", &id_text, "suspended", &suspended,
		      "settings", &settings) == 0 &&
	    mg_id_parse(id_text, strlen(id_text), &id) && !mg_id_is_zero(&id) &&
	    json_is_object(settings) && settings_for_tenant(server, settings, &checked, &ignored);

	if (ok) {
		json_decref(record->settings);
		record->id = id;
		record->suspended = suspended;
		record->settings = json_incref(settings);
	}
	json_decref(label);
	return ok;
}

struct tenant *
record_list(const struct record *record, struct server *server, struct mg_error *error)
{
	json_t *own = json_object_size(record->settings) > 0 ? record->settings : NULL;
	struct tenant *tenant = tenant_add(&server->engine, &record->id, record->name, own, error);

	if (tenant != NULL)
		tenant->suspended = record->suspended;
	return tenant;
}
