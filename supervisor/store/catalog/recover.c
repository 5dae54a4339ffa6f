#include "supervisor/store/catalog/recover.h"

#include <bsd/string.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "supervisor/base/log.h"
#include "supervisor/store/archive/prune.h"
#include "supervisor/store/archive/rebuild.h"
#include "supervisor/store/catalog/private.h"
#include "supervisor/store/catalog/trash.h"
#include "supervisor/store/receipts/receipts.h"
#include "supervisor/store/remote/remote.h"

struct recovery {
	struct catalog *catalog;
	sqlite3 *db;
	json_t *unseen; /* name to id, of the rows whose folder has not turned up */
	size_t adopted;
	bool is_new, writing;
};

struct restore_end {
	struct change change;
	struct catalog *catalog;
	struct mg_id tenant;
	void (*done)(void *arg, const struct mg_error *);
	void *arg;
};

static void
finish_ending(struct restore_end *ending, const struct mg_error *error)
{
	if (error != NULL)
		log_event("restore-unfinished", "tenant_id=%s %s",
		    mg_id_format(&ending->tenant).text, error->message);
	if (ending->done != NULL)
		ending->done(ending->arg, error);
	free(ending);
}

static bool
delete_restore(const struct mg_id *tenant, sqlite3 *db, struct mg_error *error)
{
	return catalog_exec(
	    db, error, "DELETE FROM restores WHERE tenant = %Q", mg_id_format(tenant).text);
}

static bool
forget_restore(struct change *change, sqlite3 *db)
{
	const struct restore_end *ending = CONTAINER_OF(change, struct restore_end, change);

	return delete_restore(&ending->tenant, db, &change->error);
}

static void
restore_forgotten(struct change *change)
{
	finish_ending(CONTAINER_OF(change, struct restore_end, change),
	    change->error.code == MG_OK ? NULL : &change->error);
}

static void
restore_noted(void *arg, const struct mg_error *error)
{
	struct restore_end *ending = arg;

	mg_fault("restore-after-note");
	if (error != NULL)
		finish_ending(ending, error);
	else
		catalog_submit(ending->catalog, &ending->change);
}

void
recover_end_restore(struct catalog *catalog, const struct mg_id *tenant, uint64_t kept_epoch,
    void (*done)(void *, const struct mg_error *), void *arg)
{
	struct restore_end *ending = malloc(sizeof *ending);

	if (ending == NULL) {
		if (done != NULL)
			done(arg, &(struct mg_error){ MG_QUERY_FAILED, "out of memory" });
		return;
	}
	*ending =
	    (struct restore_end){ .change = { .apply = forget_restore, .done = restore_forgotten },
		    .catalog = catalog,
		    .tenant = *tenant,
		    .done = done,
		    .arg = arg };
	receipts_note_restore(catalog->uses.receipts, tenant, kept_epoch, restore_noted, ending);
}

/* What a killed mgd did to the folders may not be on the disk yet, and the rows must not get there
 * first. The transaction is begun only when there is something to put right. */
static bool
begin_writing(struct recovery *recovery, struct mg_error *error)
{
	if (recovery->writing)
		return true;
	recovery->writing = true;
	return folder_sync(MG_DIR_TENANTS, error) && catalog_exec(recovery->db, error, "BEGIN");
}

static bool
finish_restore(void *arg, sqlite3_stmt *row, struct mg_error *error)
{
	const char *name = catalog_text(row, 1), *kept = catalog_text(row, 3);
	struct recovery *recovery = arg;
	struct mg_id tenant = catalog_id(row, 0);

	/* Neither folder is there if its commit had seemed to fail, and it was given up. */
	if (!folder_exists(catalog_text(row, 2)) && !folder_exists(kept))
		return begin_writing(recovery, error) &&
		    delete_restore(&tenant, recovery->db, error);
	if (!trash_replace(name, catalog_text(row, 2), kept, error) ||
	    !folder_sync(TRASH_DIRECTORY, error) || !folder_sync(MG_DIR_TENANTS, error))
		return false;
	if (recovery->catalog->uses.remote != NULL)
		return true;
	log_event("tenant-recovered", "tenant=%s finished=restore kept=%s", name, kept);
	recover_end_restore(recovery->catalog, &tenant, sqlite3_column_int64(row, 4), NULL, NULL);
	return true;
}

static bool
insert_adopted(struct recovery *recovery, struct tenant_row *row, struct mg_error *error)
{
	if (!begin_writing(recovery, error))
		return false;
	recovery->adopted++;
	if (row_insert(row, recovery->db, error))
		return true;
	if (error->code != MG_CONSTRAINT_FAILED)
		return false;
	/* The folder is a copy of another tenant's, label and all. */
	row->id = mg_id_random();
	return row_insert(row, recovery->db, error) &&
	    row_write_label(row, folder_of(row->name).text, false, error);
}

static bool
adopt_folder(struct recovery *recovery, const char *name, struct mg_error *error)
{
	struct tenant_row row = { .id = mg_id_random(), .settings = json_object() };
	struct path folder = folder_of(name);
	bool labelled = row_read_label(&row, folder.text, recovery->catalog->uses.settings);
	bool ok = true;

	strlcpy(row.name, name, sizeof row.name);
	if (!labelled)
		unlink(path_join(folder.text, ROW_LABEL).text);
	if (!labelled && folder_lacks_database(folder.text))
		unlink(path_join(folder.text, MG_FILE_DATABASE).text);
	if (!labelled && !recovery->is_new && rmdir(folder.text) == 0) {
		log_event("tenant-recovered", "tenant=%s undone=create", name);
	} else {
		ok = (labelled || row_write_label(&row, folder.text, false, error)) &&
		    folder_add_database(folder.text, error) &&
		    insert_adopted(recovery, &row, error);
		log_event("tenant-adopted", "tenant=%s settings=%s", name,
		    labelled ? ROW_LABEL : "defaults");
	}
	json_decref(row.settings);
	return ok;
}

/* Whether its WAL or its history shows that the tenant had data. The id is NULL without a row. */
static bool
had_data(struct remote *remote, const char *name, const char *id_text)
{
	struct archive_source source;
	struct mg_id id;
	int64_t size;

	if (folder_exists(path_join(folder_of(name).text, MG_FILE_DATABASE "-wal").text))
		return true;
	if (id_text == NULL || !mg_id_parse(id_text, strlen(id_text), &id))
		return false;
	if (remote != NULL && remote_has_files(remote, &id))
		return true;
	source = archive_in_folder(MG_DIR_ARCHIVE, &id);
	return archive_rebuild_size(&source, ARCHIVE_LATEST, &size, &(struct mg_error){ 0 }) &&
	    size > EMPTY_DATABASE_BYTES;
}

/* An empty database would hide the loss. Without its folder, the tenant is missing. */
static bool
set_aside(const char *name, struct mg_error *error)
{
	struct path kept = trash_for_replaced(name);

	log_event("tenant-missing", "tenant=%s kept=%s its " MG_FILE_DATABASE " is gone or empty",
	    name, kept.text);
	return trash_put(name, kept.text, error);
}

static bool
match_folder(void *arg, const char *name, struct mg_error *error)
{
	struct recovery *recovery = arg;
	const char *id = json_string_value(json_object_get(recovery->unseen, name));
	struct path folder = folder_of(name);
	struct mg_error failure;
	bool lacks;

	if (id == NULL &&
	    (!mg_tenant_name_valid(name) || access(path_join(folder.text, ".").text, W_OK) == -1)) {
		log_event(
		    "folder-ignored", "path=" MG_DIR_TENANTS "/%s is not a tenant's folder", name);
		return true;
	}
	if ((lacks = folder_lacks_database(folder.text)) &&
	    had_data(recovery->catalog->uses.remote, name, id))
		return set_aside(name, error);
	if (id == NULL)
		return adopt_folder(recovery, name, error);
	json_object_del(recovery->unseen, name);
	if (lacks && !folder_add_database(folder.text, &failure))
		log_event(
		    "tenant-missing", "tenant=%s until the next start: %s", name, failure.message);
	return true;
}

static bool
create_default(struct recovery *recovery, struct mg_error *error)
{
	struct tenant_row row = {
		.id = mg_id_random(), .name = MG_DEFAULT_TENANT, .settings = json_object()
	};
	struct path folder = folder_of(MG_DEFAULT_TENANT);
	bool ok = folder_make(folder.text, error) &&
	    row_write_label(&row, folder.text, false, error) &&
	    folder_add_database(folder.text, error) && insert_adopted(recovery, &row, error);

	json_decref(row.settings);
	return ok;
}

static bool
expect_folder(void *arg, sqlite3_stmt *row, struct mg_error *error)
{
	return json_object_set_new_nocheck(
		   arg, catalog_text(row, 1), json_string_nocheck(catalog_text(row, 0))) == 0 ||
	    mg_fail(error, MG_QUERY_FAILED, "out of memory");
}

static bool
expect_no_folder(void *unseen, sqlite3_stmt *row, struct mg_error *error)
{
	(void)error;
	json_object_del(unseen, catalog_text(row, 0));
	return true;
}

static bool
finish_drop(void *arg, const char *entry, struct mg_error *error)
{
	struct recovery *recovery = arg;
	char name[MG_NAME_SIZE];
	const char *unseen_id;
	struct mg_id id;

	if (!trash_is_dropped(entry, name, &id))
		return true;
	unseen_id = json_string_value(json_object_get(recovery->unseen, name));
	if (unseen_id == NULL || strcmp(unseen_id, mg_id_format(&id).text) != 0)
		return true;
	json_object_del(recovery->unseen, name);
	log_event(
	    "tenant-recovered", "tenant=%s finished=drop kept=" TRASH_DIRECTORY "/%s", name, entry);
	archive_to_trash(&id, path_join(TRASH_DIRECTORY, entry).text);
	return folder_sync(TRASH_DIRECTORY, error) && begin_writing(recovery, error) &&
	    row_delete(&id, recovery->db, error);
}

static bool
match_rows(struct recovery *recovery, struct mg_error *error)
{
	const char *name;
	json_t *id;

	if (!catalog_each(recovery->db, expect_folder, recovery->unseen, error,
		"SELECT id, name FROM tenants") ||
	    !folder_each(MG_DIR_TENANTS, match_folder, recovery, error) ||
	    !catalog_each(recovery->db, expect_no_folder, recovery->unseen, error,
		"SELECT name FROM moves JOIN tenants ON id = tenant WHERE state <> 'leaving'"))
		return false;
	if (json_object_size(recovery->unseen) > 0 &&
	    !folder_each(TRASH_DIRECTORY, finish_drop, recovery, error))
		return false;
	/* An empty database in its place would hide the loss. A remote archive makes it good. */
	if (recovery->catalog->uses.remote == NULL)
		json_object_foreach(recovery->unseen, name, id)
			log_event("tenant-missing",
			    "tenant=%s has no folder; restore it or drop it", name);
	return !recovery->is_new || recovery->adopted > 0 || create_default(recovery, error);
}

bool
recover_catalog(struct catalog *catalog, sqlite3 *db, bool is_new, struct mg_error *error)
{
	struct recovery recovery = { catalog, db, json_object(), .is_new = is_new };
	bool ok = catalog_each(db, finish_restore, &recovery, error,
		      "SELECT id, name, staged, kept, kept_epoch"
		      " FROM restores JOIN tenants ON id = tenant") &&
	    match_rows(&recovery, error) &&
	    (!recovery.writing || catalog_exec(db, error, "COMMIT"));

	json_decref(recovery.unseen);
	return ok;
}
