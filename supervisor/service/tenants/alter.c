/* Setting a tenant's limits, suspending it and resuming it. */
#include <stdlib.h>

#include "protocol/api/json.h"
#include "supervisor/base/log.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/process/pool.h"
#include "supervisor/service/cursor.h"
#include "supervisor/service/job.h"
#include "supervisor/service/tenants/jobs.h"
#include "supervisor/store/catalog/move.h"
#include "supervisor/store/catalog/row.h"

/* The new row is worked out from the stored one, so that changes that overlap all count. */
struct alteration {
	const char *event;
	char *patch; /* a JSON merge patch for its settings, or NULL */
	bool suspend; /* without a patch */
	bool keep_own; /* a setting that the tenant has already wins over the patch */
	struct tenant_row row;
};

static bool
update_row(struct change *change, sqlite3 *db)
{
	struct alteration *alteration = job_of(change)->state;
	const struct tenant *tenant = job_of(change)->tenant;
	struct tenant_row *row = &alteration->row;
	struct mg_error ignored;

	if (!move_check_row(&tenant->id, db, &change->error) ||
	    !catalog_each(db, row_read, row, &change->error,
		"WITH given(patch) AS (SELECT coalesce(%Q, '{}')) UPDATE tenants SET settings ="
		" (SELECT iif(%d, json_patch(patch, settings), json_patch(settings, patch)) FROM given),"
		" suspended = iif(%d, %d, suspended) WHERE id = %Q RETURNING " ROW_COLUMNS,
		alteration->patch, alteration->keep_own, alteration->patch == NULL,
		alteration->suspend, mg_id_format(&tenant->id).text))
		return false;
	if (row->settings == NULL)
		return mg_fail(&change->error, MG_NOT_FOUND, "no such tenant: %s", tenant->name);
	/* The label is only a spare copy, so a full disk does not fail the change. */
	row_write_label(row, tenant->directory, false, &ignored);
	return true;
}

static void
release(struct admin_job *job)
{
	struct alteration *alteration = job->state;

	json_decref(alteration->row.settings);
	free(alteration->patch);
}

/* The patch is NULL to suspend or resume. */
static void
alter(struct admin_job *job, const struct alteration *wanted, const json_t *patch, job_step *next)
{
	struct alteration *alteration = job_state(job, sizeof *alteration, release);

	if (alteration == NULL)
		return;
	*alteration = *wanted;
	if (patch != NULL && (alteration->patch = mg_json_dump(patch, 0)) == NULL)
		job_fail(job, MG_OUT_OF_MEMORY, "out of memory");
	else
		job_commit(job, update_row, next);
}

static bool
has_strings_setting(const struct tenant *tenant)
{
	return json_object_get(tenant->overrides, STRINGS_SETTING) != NULL;
}

static void
row_updated(struct admin_job *job)
{
	const struct alteration *alteration = job->state;
	struct tenant *tenant = job->tenant;
	bool had_strings_setting = has_strings_setting(tenant);

	if (tenant_configure(tenant, alteration->row.settings, &job->error)) {
		/* Workers act on whether it is the tenant's own, even if the value is the same. */
		if (had_strings_setting != has_strings_setting(tenant))
			workers_retire(tenant->workers);
		if (tenant->suspended != alteration->row.suspended)
			tenant_suspend(tenant, alteration->row.suspended);
		if (tenant->suspended)
			cursors_drop(job->admin->cursors, tenant);
		job_audit_settings(job, alteration->event, tenant);
	}
	job_end(job);
}

void
admin_suspend(struct admin_job *job, bool suspended)
{
	const char *event = suspended ? "tenant-suspended" : "tenant-resumed";

	if (job_permit(job, ACCESS_SERVER_ADMIN, TENANT_MAY_CHANGE))
		alter(job, &(struct alteration){ event, .suspend = suspended }, NULL, row_updated);
}

/* A null unsets, and is checked as a setting too: a misspelt name must not pass for done. */
static bool
check_patch(const struct tenant *tenant, json_t *patch, struct mg_error *error)
{
	json_auto_t *values = settings_describe_tenant(&tenant->settings);
	json_t *value;
	json_auto_t *trial = json_object();
	struct settings result;
	const char *name;
	bool ok =
	    json_is_object(patch) || mg_fail(error, MG_INVALID, "settings must be a JSON object");

	json_object_foreach(patch, name, value) {
		if (json_is_null(value) && (value = json_object_get(values, name)) == NULL)
			value = json_false();
		if (json_object_set(trial, name, value) == -1)
			ok = mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	}
	return ok && settings_for_tenant(tenant->engine->settings, trial, &result, error);
}

void
admin_set(struct admin_job *job, json_t *patch)
{
	if (!job_permit(job, ACCESS_SERVER_ADMIN, TENANT_MAY_CHANGE))
		return;
	if (check_patch(job->tenant, patch, &job->error))
		alter(job, &(struct alteration){ .event = "tenant-set" }, patch, row_updated);
	else
		job_end(job);
}

static void
strings_kept(struct admin_job *job)
{
	const struct alteration *alteration = job->state;

	if (!has_strings_setting(job->tenant) &&
	    tenant_configure(job->tenant, alteration->row.settings, &job->error))
		log_event("tenant-warning", "tenant=%s " STRINGS_KEPT, job->tenant->name);
	job_end(job);
}

bool
admin_keep_strings(const struct admin *admin, struct tenant *tenant)
{
	json_auto_t *patch = json_pack("{s:s}", STRINGS_SETTING, "on");
	struct admin_job *job = NULL;

	if (patch != NULL && !tenant->scratch && !has_strings_setting(tenant) &&
	    (job = admin_job_new(admin, &server_itself, tenant, NULL, NULL)) != NULL)
		alter(job, &(struct alteration){ .keep_own = true }, patch, strings_kept);
	return job != NULL;
}
