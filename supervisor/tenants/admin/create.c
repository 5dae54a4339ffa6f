/* Creating a tenant, empty or from an uploaded file. See catalog/recover.h for the order of steps.
 */
#include <bsd/string.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "protocol/api/json.h"
#include "protocol/ipc/fault.h"
#include "protocol/text/units.h"
#include "supervisor/tenants/admin/job.h"
#include "supervisor/tenants/catalog/record.h"

struct creation {
	struct stage stage; /* only its request, unless this is an import */
	struct change change;
	struct record record;
	struct settings settings;
	bool importing;
	char origin[ORIGIN_SIZE];
};

static void
creation_end(struct creation *creation, const struct mg_error *error)
{
	struct request *request = creation->stage.job.request;

	if (error != NULL) {
		stage_discard(&creation->stage, request->server);
		audit_refuse(request, error);
	}
	json_decref(creation->record.settings);
	free(creation);
}

static bool
fail_exists(const char *name, struct mg_error *error)
{
	return mg_fail(error, MG_CONSTRAINT_FAILED, "tenant \"%s\" exists already", name);
}

static void
remove_folder(struct change *change)
{
	folder_remove(folder_of(CONTAINER_OF(change, struct creation, change)->record.name).text);
}

static bool
make_folder(struct creation *creation, const char *folder, struct mg_error *error)
{
	if (mkdir(folder, 0700) == -1)
		return mg_fail_errno(error, "could not make the folder %s", folder);
	mg_fault("create-before-label");
	if (record_write_label(&creation->record, folder, false, error))
		return true;
	remove_folder(&creation->change);
	return false;
}

static bool
move_folder(struct creation *creation, const char *folder, struct mg_error *error)
{
	const char *staged = creation->stage.directory.text;

	if ((creation->origin[0] != '\0' &&
		!folder_write(staged, ORIGIN_FILE, creation->origin, true, error)) ||
	    !record_write_label(&creation->record, staged, true, error))
		return false;
	mg_fault("import-before-move");
	return folder_move(staged, folder, error);
}

static bool
add_tenant(struct change *change, sqlite3 *db)
{
	struct creation *creation = CONTAINER_OF(change, struct creation, change);
	struct path folder = folder_of(creation->record.name);
	struct mg_error *error = &change->error;

	if (!record_insert(&creation->record, db, error))
		return error->code == MG_CONSTRAINT_FAILED &&
		    fail_exists(creation->record.name, error);
	if (folder_exists(folder.text))
		return mg_fail(error, MG_CONSTRAINT_FAILED,
		    "%s is there already; the next start of mgd makes a tenant of it", folder.text);
	return (creation->importing ? move_folder : make_folder)(creation, folder.text, error);
}

static void
tenant_added(struct change *change)
{
	struct creation *creation = CONTAINER_OF(change, struct creation, change);
	struct request *request = creation->stage.job.request;
	const struct tenant *tenant;

	if (change->error.code != MG_OK ||
	    (tenant = record_list(&creation->record, request->server, &change->error)) == NULL) {
		creation_end(creation, &change->error);
		return;
	}
	admin_audit_settings(
	    request, creation->importing ? "tenant-imported" : "tenant-created", tenant);
	reply_json(request, 201, admin_describe(tenant));
	creation_end(creation, NULL);
}

/* Replies if it returns NULL. */
static struct creation *
creation_new(struct request *request, bool importing)
{
	struct creation *creation = malloc(sizeof *creation);

	if (creation == NULL)
		reply_json(request, 500, NULL);
	else
		*creation = (struct creation){ .stage.job.request = request,
			.change = { .apply = add_tenant,
			    .undo = remove_folder,
			    .done = tenant_added,
			    .adds_folder = !importing },
			.record.id = mg_id_random(),
			.importing = importing };
	return creation;
}

/* The settings may be NULL. */
static bool
plan(struct creation *creation, const char *name, json_t *settings, struct mg_error *error)
{
	struct server *server = creation->stage.job.request->server;
	struct record *record = &creation->record;
	const char *key;
	json_t *value;

	if (name == NULL || !mg_tenant_name_valid(name))
		return mg_fail(
		    error, MG_INVALID_QUERY_OPTIONS, "a tenant's name is " MG_TENANT_NAME_RULE);
	if (!settings_for_tenant(&server->config.settings, settings, &creation->settings, error))
		return false;
	if (tenant_find(server, name) != NULL)
		return fail_exists(name, error);
	strlcpy(record->name, name, sizeof record->name);
	if ((record->settings = json_object()) == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	json_object_foreach(settings, key, value)
		if (!json_is_null(value) && json_object_set(record->settings, key, value) == -1)
			return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	return true;
}

static bool
plan_create(struct creation *creation, json_t *body, struct mg_error *error)
{
	const json_t *suspended = mg_json_get(body, "suspended");

	creation->record.suspended = json_is_true(suspended);
	if (suspended != NULL && !json_is_boolean(suspended))
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "suspended must be a boolean");
	return audit_keys(
		   body, (const char *const[]){ "name", "settings", "suspended", NULL }, error) &&
	    plan(creation, mg_json_cstring(mg_json_get(body, "name")),
		mg_json_get(body, "settings"), error);
}

void
admin_create(struct request *request)
{
	json_t *body = request_json(request);
	struct creation *creation;
	struct mg_error error;
	bool ok;

	if (body == NULL || (creation = creation_new(request, false)) == NULL) {
		json_decref(body);
		return;
	}
	ok = plan_create(creation, body, &error);
	json_decref(body);
	if (ok)
		catalog_submit(request->server->catalog, &creation->change);
	else
		creation_end(creation, &error);
}

static void
upload_admitted(struct upkeep_job *job)
{
	struct creation *creation = CONTAINER_OF(job, struct creation, stage.job);
	int64_t limit = creation->settings.max_db_size;

	if (job->error.code == MG_OK && limit != 0 && job->facts.size > limit)
		mg_fail(&job->error, MG_STORAGE_LIMIT_EXCEEDED,
		    "the database has %lld bytes, and max_db_size is %s",
		    (long long)job->facts.size, mg_size_format(limit).text);
	if (job->error.code == MG_OK)
		catalog_submit(job->request->server->catalog, &creation->change);
	else
		creation_end(creation, &job->error);
}

/* The body is the file, so all else comes in the query string. */
static bool
plan_import(struct creation *creation, struct request *request, struct mg_error *error)
{
	const char *text = request_argument(request, "settings");
	const char *keys = request_argument(request, "foreign_keys");
	const char *suspended = request_argument(request, "suspended");
	const char *origin = request_argument(request, "origin");
	json_t *settings;
	bool ok;

	strlcpy(creation->origin, origin != NULL ? origin : "", sizeof creation->origin);
	creation->record.suspended = suspended != NULL && strcmp(suspended, "true") == 0;
	if (suspended != NULL && !creation->record.suspended && strcmp(suspended, "false") != 0)
		return mg_fail(error, MG_INVALID_QUERY_OPTIONS, "suspended must be true or false");
	if (text == NULL)
		text = "{}";
	if ((settings = mg_json_parse(text, strlen(text), error)) == NULL)
		return false;
	if (keys != NULL)
		json_object_set_new(settings, "foreign_keys", mg_json_text(keys));
	ok = plan(creation, request->params[0], settings, error);
	json_decref(settings);
	return ok;
}

void
admin_import(struct request *request)
{
	struct creation *creation = creation_new(request, true);
	struct mg_error error;

	if (creation == NULL)
		return;
	if (!plan_import(creation, request, &error)) {
		creation_end(creation, &error);
		return;
	}
	creation->stage.job.upkeep.refuse_foreign_keys =
	    json_object_get(creation->record.settings, "foreign_keys") == NULL;
	creation->stage.job.done = upload_admitted;
	stage_upload(&creation->stage, creation->record.name);
}
