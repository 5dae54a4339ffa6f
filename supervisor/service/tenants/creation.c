#include "supervisor/service/tenants/creation.h"

#include <bsd/string.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "protocol/system/fault.h"
#include "supervisor/base/log.h"
#include "supervisor/server.h"

static bool
fail_exists(const char *name, struct mg_error *error)
{
	return mg_fail(error, MG_CONSTRAINT_FAILED, "tenant \"%s\" exists already", name);
}

bool
creation_plan(struct creation *creation, struct server *server, const char *name, json_t *settings,
    struct mg_error *error)
{
	struct record *record = &creation->record;
	const char *key;
	json_t *value;

	if (name == NULL || !mg_tenant_name_valid(name))
		return mg_fail(
		    error, MG_INVALID_QUERY_OPTIONS, "a tenant's name is " MG_TENANT_NAME_RULE);
	if (!settings_for_tenant(&server->config.settings, settings, &creation->settings, error))
		return false;
	if (tenant_find(&server->engine, name) != NULL)
		return fail_exists(name, error);
	creation->server = server;
	record->id = mg_id_random();
	strlcpy(record->name, name, sizeof record->name);
	if ((record->settings = json_object()) == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	json_object_foreach(settings, key, value)
		if (!json_is_null(value) && json_object_set(record->settings, key, value) == -1)
			return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	return true;
}

static void
remove_folder(struct change *change)
{
	const struct creation *creation = CONTAINER_OF(change, struct creation, change);
	struct path folder = folder_of(creation->record.name);

	/* Emptied where it is, a crash could leave an import's label without its database. */
	if (creation->staged == NULL)
		folder_remove(folder.text);
	else if (rename(folder.text, creation->staged) == -1)
		log_event("move-failed", "from=%s to=%s %s", folder.text, creation->staged,
		    strerror(errno));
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
write_origin(const struct creation *creation, struct mg_error *error)
{
	return folder_write(creation->staged, ORIGIN_FILE, creation->origin, false, error) &&
	    folder_sync(path_join(creation->staged, ORIGIN_FILE).text, error);
}

/* The folder must be whole on the disk before it moves, since a start adopts one that has no row.
 * Writing the label syncs the names of all its files. */
static bool
move_folder(struct creation *creation, const char *folder, struct mg_error *error)
{
	const char *staged = creation->staged;

	if ((creation->origin != NULL && !write_origin(creation, error)) ||
	    !record_write_label(&creation->record, staged, true, error))
		return false;
	mg_fault("import-before-move");
	return folder_rename(staged, folder, error);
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
	return (creation->staged != NULL ? move_folder : make_folder)(creation, folder.text, error);
}

static void
tenant_added(struct change *change)
{
	struct creation *creation = CONTAINER_OF(change, struct creation, change);

	creation->done(creation,
	    change->error.code == MG_OK
		? record_list(&creation->record, creation->server, &change->error)
		: NULL);
}

void
creation_submit(struct creation *creation)
{
	creation->change = (struct change){ .apply = add_tenant,
		.undo = remove_folder,
		.done = tenant_added,
		.adds_folder = true,
		.from_staging = creation->staged != NULL };
	catalog_submit(creation->server->catalog, &creation->change);
}
