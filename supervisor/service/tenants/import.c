/* Making a tenant from an uploaded file. */
#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/api/json.h"
#include "protocol/text/units.h"
#include "supervisor/service/tenants/creation.h"
#include "supervisor/service/tenants/job.h"

struct import {
	struct stage stage;
	struct creation creation;
	char origin[ORIGIN_SIZE];
};

static void
import_end(struct import *import, const struct mg_error *error)
{
	struct request *request = import->stage.job.request;

	if (error != NULL) {
		stage_discard(&import->stage, request->server);
		audit_refuse(request, error);
	}
	json_decref(import->creation.record.settings);
	json_decref(import->stage.job.report);
	free(import);
}

static void
tenant_made(struct creation *creation, const struct tenant *tenant)
{
	struct import *import = CONTAINER_OF(creation, struct import, creation);
	struct request *request = import->stage.job.request;

	if (tenant != NULL) {
		admin_audit_settings(request, "tenant-imported", tenant);
		reply_json(
		    request, 201, stage_add_warnings(&import->stage, admin_describe(tenant)));
	}
	import_end(import, tenant != NULL ? NULL : &creation->change.error);
}

static void
upload_admitted(struct upkeep_job *job)
{
	struct import *import = CONTAINER_OF(job, struct import, stage.job);
	json_t *settings = import->creation.record.settings;
	int64_t limit = import->creation.settings.max_db_size;

	if (job->error.code == MG_OK && limit != 0 && job->facts.size > limit)
		mg_fail(&job->error, MG_STORAGE_LIMIT_EXCEEDED,
		    "the database has %lld bytes, and max_db_size is %s",
		    (long long)job->facts.size, mg_size_format(limit).text);
	if (job->error.code == MG_OK && job->facts.needs_strings &&
	    json_object_get(settings, STRINGS_SETTING) == NULL) {
		json_array_append_new(job->report, json_string(STRINGS_KEPT));
		if (json_object_set_new(settings, STRINGS_SETTING, json_string("on")) == -1)
			mg_fail(&job->error, MG_QUERY_FAILED, "out of memory");
	}
	if (job->error.code == MG_OK)
		creation_submit(&import->creation);
	else
		import_end(import, &job->error);
}

/* The body is the file, so all else comes in the query string. */
static bool
plan(struct import *import, struct request *request, struct mg_error *error)
{
	const char *text = request_argument(request, "settings");
	const char *keys = request_argument(request, "foreign_keys");
	const char *suspended = request_argument(request, "suspended");
	const char *origin = request_argument(request, "origin");
	struct creation *creation = &import->creation;
	json_t *settings;
	bool ok;

	if (origin != NULL) {
		strlcpy(import->origin, origin, sizeof import->origin);
		creation->origin = import->origin;
	}
	creation->record.suspended = suspended != NULL && strcmp(suspended, "true") == 0;
	if (suspended != NULL && !creation->record.suspended && strcmp(suspended, "false") != 0)
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "suspended must be true or false");
	if (text == NULL)
		text = "{}";
	if ((settings = mg_json_parse(text, strlen(text), error)) == NULL)
		return false;
	if (keys != NULL)
		json_object_set_new(settings, "foreign_keys", mg_json_text(keys));
	ok = creation_plan(creation, request->server, request->params[0], settings, error);
	json_decref(settings);
	return ok;
}

void
admin_import(struct request *request)
{
	struct import *import = malloc(sizeof *import);
	struct mg_error error;

	if (import == NULL) {
		reply_json(request, 500, NULL);
		return;
	}
	*import = (struct import){ .stage.job = { .request = request, .done = upload_admitted },
		.creation = { .staged = import->stage.directory.text, .done = tenant_made } };
	if (!plan(import, request, &error)) {
		import_end(import, &error);
		return;
	}
	import->stage.job.upkeep.refuse_foreign_keys =
	    json_object_get(import->creation.record.settings, "foreign_keys") == NULL;
	import->stage.job.upkeep.new_tenant = true;
	stage_upload(&import->stage, import->creation.record.name);
}
