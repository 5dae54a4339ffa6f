#include "supervisor/store/catalog/row.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/api/json.h"

#define LABEL_MAX 4096

bool
row_read(void *arg, sqlite3_stmt *statement, struct mg_error *error)
{
	const char *name = catalog_text(statement, 1);
	struct tenant_row *row = arg;

	json_decref(row->settings);
	*row = (struct tenant_row){ .id = catalog_id(statement, 0),
		.suspended = sqlite3_column_int(statement, 2) != 0,
		.settings = json_loads(catalog_text(statement, 3), 0, NULL),
		.expires_at_ms = sqlite3_column_int64(statement, 4),
		.parent = catalog_id(statement, 5) };
	strlcpy(row->name, name, sizeof row->name);
	if (mg_id_is_zero(&row->id) || !mg_tenant_name_valid(name) ||
	    !json_is_object(row->settings))
		return mg_fail(error, MG_QUERY_FAILED,
		    "the row of tenant \"%s\" in " CATALOG_FILE " is damaged", name);
	return true;
}

bool
row_insert(const struct tenant_row *row, sqlite3 *db, struct mg_error *error)
{
	char *settings = mg_json_dump(row->settings, 0);
	bool ok = settings != NULL
	    ? catalog_exec(db, error,
		  "INSERT INTO tenants(" ROW_COLUMNS ") VALUES(%Q, %Q, %d, %Q, %lld, %Q)",
		  mg_id_format(&row->id).text, row->name, row->suspended, settings,
		  (long long)row->expires_at_ms,
		  mg_id_is_zero(&row->parent) ? NULL : mg_id_format(&row->parent).text)
	    : mg_fail(error, MG_QUERY_FAILED, "out of memory");

	free(settings);
	return ok;
}

bool
row_delete(const struct mg_id *id, sqlite3 *db, struct mg_error *error)
{
	return catalog_exec(db, error, "DELETE FROM tenants WHERE id = %Q", mg_id_format(id).text);
}

bool
row_write_label(
    const struct tenant_row *row, const char *directory, bool sync, struct mg_error *error)
{
	json_auto_t *label = json_pack("{s:o, s:b, s:O}", "id", mg_json_id(&row->id), "suspended",
	    row->suspended, "settings", row->settings);
	char *text;
	bool ok;

	if (row->expires_at_ms != 0)
		json_object_set_new(label, "expires_at_ms", json_integer(row->expires_at_ms));
	if (!mg_id_is_zero(&row->parent))
		json_object_set_new(label, "parent", mg_json_id(&row->parent));
	text = mg_json_dump(label, 0);
	ok = text != NULL ? folder_write(directory, ROW_LABEL, text, sync, error)
			  : mg_fail(error, MG_QUERY_FAILED, "out of memory");
	free(text);
	return ok;
}

bool
row_copy_to_label(const struct mg_id *id, const char *directory, bool suspend, sqlite3 *db,
    struct mg_error *error)
{
	struct tenant_row row = { 0 };
	bool ok = catalog_each(db, row_read, &row, error,
	    "SELECT " ROW_COLUMNS " FROM tenants WHERE id = %Q", mg_id_format(id).text);

	row.suspended |= suspend;
	ok = ok && row_write_label(&row, directory, true, error);
	json_decref(row.settings);
	return ok;
}

static json_t *
load_label(const char *directory)
{
	char text[LABEL_MAX];

	folder_read(directory, ROW_LABEL, text, sizeof text);
	return json_loads(text, 0, NULL);
}

bool
row_read_label(struct tenant_row *row, const char *directory, const struct settings *server)
{
	json_t *label = load_label(directory), *settings;
	struct settings checked;
	struct mg_error ignored;
	const char *id_text, *parent = "";
	json_int_t expires_at_ms = 0;
	struct mg_id id;
	int suspended;
	bool ok =
	    json_unpack(label, "{s:s, s:b, s:o, s?I, s?s}", "id", &id_text, "suspended", &suspended,
		"settings", &settings, "expires_at_ms", &expires_at_ms, "parent", &parent) == 0 &&
	    mg_id_parse(id_text, strlen(id_text), &id) && !mg_id_is_zero(&id) &&
	    json_is_object(settings) && settings_for_tenant(server, settings, &checked, &ignored);

	if (ok) {
		json_decref(row->settings);
		row->id = id;
		row->suspended = suspended;
		row->settings = json_incref(settings);
		row->expires_at_ms = expires_at_ms;
		mg_id_parse(parent, strlen(parent), &row->parent);
	}
	json_decref(label);
	return ok;
}
