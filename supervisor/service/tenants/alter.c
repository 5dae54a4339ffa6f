/* Setting a tenant's limits, suspending it and resuming it. */
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/base/log.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/process/pool.h"
#include "supervisor/server.h"
#include "supervisor/service/cursor.h"
#include "supervisor/service/tenants/admin.h"
#include "supervisor/store/catalog/move.h"
#include "supervisor/store/catalog/record.h"

/* The new row is worked out from the stored one, so that changes that overlap all count. */
struct alteration {
	struct change change;
	struct request *request;
	struct tenant *tenant;
	const char *event;
	char *patch; /* a JSON merge patch for its settings, or NULL */
	bool suspend; /* without a patch */
	bool weak; /* the patch gives way to the settings that the tenant has */
	struct record record;
};

void
admin_audit_settings(const struct request *request, const char *event, const struct tenant *tenant)
{
	char *own = mg_json_dump(tenant->overrides, 0);

	audit(request, event, "tenant=%s settings=%s", tenant->name, own != NULL ? own : "{}");
	free(own);
}

static bool
update_row(struct change *change, sqlite3 *db)
{
	struct alteration *alteration = CONTAINER_OF(change, struct alteration, change);
	const struct tenant *tenant = alteration->tenant;
	struct record *record = &alteration->record;
	struct mg_error ignored;

	if (!move_check_row(&tenant->id, db, &change->error) ||
	    !catalog_each(db, record_read, record, &change->error,
		"WITH given(patch) AS (SELECT coalesce(%Q, '{}')) UPDATE tenants SET settings ="
		" (SELECT iif(%d, json_patch(patch, settings), json_patch(settings, patch)) FROM given),"
		" suspended = iif(%d, %d, suspended) WHERE id = %Q RETURNING " RECORD_COLUMNS,
		alteration->patch, alteration->weak, alteration->patch == NULL, alteration->suspend,
		mg_id_format(&tenant->id).text))
		return false;
	if (record->settings == NULL)
		return mg_fail(
		    &change->error, MG_QUERY_NOT_FOUND, "no such tenant: %s", tenant->name);
	/* The label is only a spare copy, and a full disk must not keep a tenant from being curbed.
	 */
	record_write_label(record, tenant->directory, false, &ignored);
	return true;
}

static void
alteration_free(struct alteration *alteration)
{
	json_decref(alteration->record.settings);
	free(alteration->patch);
	tenant_unref(alteration->tenant);
	free(alteration);
}

static bool
has_strings_setting(const struct tenant *tenant)
{
	return json_object_get(tenant->overrides, STRINGS_SETTING) != NULL;
}

static void
row_updated(struct change *change)
{
	struct alteration *alteration = CONTAINER_OF(change, struct alteration, change);
	struct request *request = alteration->request;
	struct tenant *tenant = alteration->tenant;
	bool had_strings_setting = has_strings_setting(tenant);

	if (change->error.code != MG_OK ||
	    !tenant_configure(tenant, alteration->record.settings, &change->error)) {
		audit_refuse(request, &change->error);
	} else {
		/* Workers act on whether it is the tenant's own, even if the value is the same. */
		if (had_strings_setting != has_strings_setting(tenant))
			workers_retire(tenant->workers);
		if (tenant->suspended != alteration->record.suspended)
			tenant_suspend(tenant, alteration->record.suspended);
		if (tenant->suspended)
			cursors_drop(request->server, tenant);
		admin_audit_settings(request, alteration->event, tenant);
		reply_json(request, 200, admin_describe(tenant));
	}
	alteration_free(alteration);
}

static void
strings_kept(struct change *change)
{
	struct alteration *alteration = CONTAINER_OF(change, struct alteration, change);
	struct tenant *tenant = alteration->tenant;

	if (change->error.code == MG_OK && !has_strings_setting(tenant) &&
	    tenant_configure(tenant, alteration->record.settings, &change->error))
		log_event("tenant-warning", "tenant=%s " STRINGS_KEPT, tenant->name);
	alteration_free(alteration);
}

bool
admin_keep_strings(struct tenant *tenant)
{
	struct alteration *alteration;

	if (tenant->scratch || has_strings_setting(tenant) ||
	    (alteration = malloc(sizeof *alteration)) == NULL)
		return false;
	*alteration = (struct alteration){ .change = { .apply = update_row, .done = strings_kept },
		.tenant = tenant_ref(tenant),
		.patch = strdup("{\"" STRINGS_SETTING "\":\"on\"}"),
		.weak = true };
	if (alteration->patch == NULL) {
		alteration_free(alteration);
		return false;
	}
	catalog_submit(server_of(tenant)->catalog, &alteration->change);
	return true;
}

/* Takes over the patch. */
static void
alter(struct request *request, struct tenant *tenant, const char *event, char *patch, bool suspend)
{
	struct alteration *alteration = malloc(sizeof *alteration);

	if (alteration == NULL) {
		free(patch);
		reply_json(request, 500, NULL);
		return;
	}
	*alteration = (struct alteration){ .change = { .apply = update_row, .done = row_updated },
		.request = request,
		.tenant = tenant_ref(tenant),
		.event = event,
		.patch = patch,
		.suspend = suspend };
	catalog_submit(request->server->catalog, &alteration->change);
}

void
admin_suspend(struct request *request, struct tenant *tenant)
{
	alter(request, tenant, "tenant-suspended", NULL, true);
}

void
admin_resume(struct request *request, struct tenant *tenant)
{
	alter(request, tenant, "tenant-resumed", NULL, false);
}

/* A null unsets, and is checked as a setting too: a misspelt name must not pass for done. */
static bool
check_patch(const struct tenant *tenant, json_t *patch, struct mg_error *error)
{
	json_t *values = settings_describe_tenant(&tenant->settings), *value;
	json_t *trial = json_object();
	struct settings result;
	const char *name;
	bool ok = json_is_object(patch) ||
	    mg_fail(error, MG_INVALID_QUERY_OPTIONS, "settings must be a JSON object");

	json_object_foreach(patch, name, value) {
		if (json_is_null(value) && (value = json_object_get(values, name)) == NULL)
			value = json_false();
		if (json_object_set(trial, name, value) == -1)
			ok = mg_fail(error, MG_QUERY_FAILED, "out of memory");
	}
	ok = ok && settings_for_tenant(&server_of(tenant)->config.settings, trial, &result, error);
	json_decref(values);
	json_decref(trial);
	return ok;
}

void
admin_set(struct request *request, struct tenant *tenant)
{
	json_t *body = request_json(request), *patch = mg_json_get(body, "settings");
	struct mg_error error;
	char *text;

	if (body == NULL)
		return;
	if (!check_patch(tenant, patch, &error))
		audit_refuse(request, &error);
	else if ((text = mg_json_dump(patch, 0)) == NULL)
		reply_json(request, 500, NULL);
	else
		alter(request, tenant, "tenant-set", text, false);
	json_decref(body);
}
