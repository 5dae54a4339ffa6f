/* Making tenants, empty or from a file. See store/catalog/recover.h for the order of steps. */
#include "supervisor/service/tenants/creation.h"

#include <bsd/string.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "protocol/system/fault.h"
#include "protocol/text/units.h"
#include "supervisor/base/log.h"
#include "supervisor/service/tenants/figures.h"
#include "supervisor/service/tenants/jobs.h"
#include "supervisor/service/tenants/upkeep.h"

/* The state of the job. Its changes are submitted together, so that they share their syncs. */
struct creations {
	bool skip_existing;
	int64_t max_db_size;
	char origin[ORIGIN_SIZE];
	size_t count, pending;
	struct creation each[];
};

/* A tenant's size is otherwise known only once it is used, and an idle clone counts too. */
static void
charge_files(struct tenant *tenant)
{
	struct figures figures = figures_copy(tenant);

	if (tenant->disk.known)
		return;
	figures_measure(&figures);
	disk_set_database(tenant,
	    (struct mg_database_size){
		.file = figures.size_bytes - figures.wal_bytes, .wal = figures.wal_bytes });
}

bool
tenant_add_row(
    void *engine, const struct tenant_row *row, const struct move *move, struct mg_error *error)
{
	json_t *own = json_object_size(row->settings) > 0 ? row->settings : NULL;
	struct tenant *tenant = tenant_add(engine, &row->id, row->name, own, error);

	if (tenant == NULL)
		return false;
	tenant->suspended = row->suspended;
	tenant->expires_at_ms = row->expires_at_ms;
	tenant_set_parent(tenant, &row->parent);
	if (tenant_parent(tenant) != NULL) {
		charge_files(tenant);
		charge_files(tenant_parent(tenant));
	}
	if (move == NULL)
		return true;
	if ((tenant->move = malloc(sizeof *move)) == NULL)
		return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	*tenant->move = *move;
	return true;
}

static bool
fail_exists(const char *name, struct mg_error *error)
{
	return mg_fail(error, MG_EXISTS, "tenant \"%s\" exists already", name);
}

static void
remove_folder(struct change *change)
{
	const struct creation *creation = CONTAINER_OF(change, struct creation, change);
	struct path folder = folder_of(creation->row.name);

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
	if (row_write_label(&creation->row, folder, false, error) &&
	    folder_add_database(folder, error))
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
	    !row_write_label(&creation->row, staged, true, error))
		return false;
	mg_fault("import-before-move");
	return folder_rename(staged, folder, error);
}

static bool
add_tenant(struct change *change, sqlite3 *db)
{
	struct creation *creation = CONTAINER_OF(change, struct creation, change);
	struct path folder = folder_of(creation->row.name);
	struct mg_error *error = &change->error;

	if (!row_insert(&creation->row, db, error))
		return error->code == MG_CONSTRAINT_FAILED &&
		    fail_exists(creation->row.name, error);
	if (folder_exists(folder.text))
		return mg_fail(error, MG_EXISTS,
		    "%s is there already; the next start of mgd makes a tenant of it", folder.text);
	return (creation->staged != NULL ? move_folder : make_folder)(creation, folder.text, error);
}

static void
report_name(struct admin_job *job, const char *list, const char *name)
{
	if (json_array_append_new(json_object_get(job->report, list), json_string(name)) == -1)
		mg_fail(&job->error, MG_OUT_OF_MEMORY, "out of memory");
}

static void
count_down(struct admin_job *job)
{
	struct creations *all = job->state;

	if (--all->pending == 0)
		job_end(job);
}

/* A clone that another tenant's admin has given the name must not pass for the one that is wanted.
 */
static bool
may_skip(const struct tenant *existing)
{
	return existing != NULL && !tenant_has_parent(existing);
}

static void
tenant_added(struct change *change)
{
	struct creation *creation = CONTAINER_OF(change, struct creation, change);
	struct admin_job *job = creation->job;
	const struct creations *all = job->state;
	struct engine *engine = job->admin->engine;
	const char *name = creation->row.name;

	if (change->error.code == MG_OK &&
	    tenant_add_row(engine, &creation->row, NULL, &change->error)) {
		tenant_unref(job->tenant);
		job->tenant = tenant_ref(tenant_find(engine, name));
		job_audit_settings(job,
		    creation->staged != NULL ? "tenant-imported" : "tenant-created", job->tenant);
		report_name(job, "created", name);
	} else if (all->skip_existing && change->error.code == MG_EXISTS &&
	    may_skip(tenant_find(engine, name))) {
		report_name(job, "existing", name);
	} else {
		job->error = change->error;
	}
	count_down(job);
}

void
creation_submit(struct creation *creation, void (*done)(struct change *))
{
	creation->change = (struct change){ .apply = add_tenant,
		.undo = remove_folder,
		.done = done,
		.adds_folder = true,
		.from_staging = creation->staged != NULL,
		.fills = creation->staged != NULL ? &creation->row.id : NULL };
	creation->job->changed = true;
	catalog_submit(creation->job->admin->catalog, &creation->change);
}

static void
submit_all(struct admin_job *job)
{
	struct creations *all = job->state;

	all->pending = all->count + 1;
	for (struct creation *one = all->each; one < all->each + all->count; one++)
		creation_submit(one, tenant_added);
	count_down(job);
}

static bool
plan_one(struct admin_job *job, const struct new_tenants *wanted, const char *name)
{
	struct creations *all = job->state;
	struct creation *creation = &all->each[all->count];
	struct mg_error *error = &job->error;
	struct settings settings;
	const char *key;
	json_t *value;

	if (name == NULL || !mg_tenant_name_valid(name))
		return mg_fail(error, MG_INVALID, "a tenant's name is " MG_TENANT_NAME_RULE);
	if (!settings_for_tenant(job->admin->engine->settings, wanted->settings, &settings, error))
		return false;
	if (tenant_find(job->admin->engine, name) != NULL) {
		report_name(job, "existing", name);
		return (wanted->skip_existing && may_skip(tenant_find(job->admin->engine, name))) ||
		    fail_exists(name, error);
	}
	all->max_db_size = settings.max_db_size;
	all->count++;
	creation->job = job;
	creation->row = (struct tenant_row){
		.id = mg_id_random(), .suspended = wanted->suspended, .settings = json_object()
	};
	strlcpy(creation->row.name, name, sizeof creation->row.name);
	if (creation->row.settings == NULL)
		return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	json_object_foreach(wanted->settings, key, value)
		if (!json_is_null(value) &&
		    json_object_set(creation->row.settings, key, value) == -1)
			return mg_fail(error, MG_OUT_OF_MEMORY, "out of memory");
	return true;
}

static void
release(struct admin_job *job)
{
	struct creations *all = job->state;

	for (size_t i = 0; i < all->count; i++)
		json_decref(all->each[i].row.settings);
}

/* Returns NULL once it has ended the job. */
static struct creations *
plan(struct admin_job *job, enum access access, const struct new_tenants *wanted)
{
	struct creations *all;

	if (!job_permit(job, access, 0) ||
	    (all = job_state(job, sizeof *all + wanted->count * sizeof *all->each, release)) ==
		NULL)
		return NULL;
	all->skip_existing = wanted->skip_existing;
	job->report = json_pack("{s:[], s:[]}", "created", "existing");
	for (size_t i = 0; i < wanted->count; i++)
		if (!plan_one(job, wanted, wanted->names[i]))
			break;
	if (job->error.code == MG_OK)
		return all;
	job_end(job);
	return NULL;
}

void
admin_create(struct admin_job *job, const struct new_tenants *wanted)
{
	if (plan(job, ACCESS_SERVER_PROVISION, wanted) != NULL)
		submit_all(job);
}

static void
import_staged(struct admin_job *job)
{
	struct creations *all = job->state;
	json_t *settings = all->each->row.settings;

	if (all->max_db_size != 0 && job->facts.size > all->max_db_size) {
		mg_fail(&job->error, MG_STORAGE_LIMIT_EXCEEDED,
		    "the database has %lld bytes, and max_db_size is %s",
		    (long long)job->facts.size, mg_size_format(all->max_db_size).text);
	} else if (job->facts.needs_strings && json_object_get(settings, STRINGS_SETTING) == NULL) {
		json_array_append_new(job->warnings, json_string(STRINGS_KEPT));
		if (json_object_set_new(settings, STRINGS_SETTING, json_string("on")) == -1)
			mg_fail(&job->error, MG_OUT_OF_MEMORY, "out of memory");
	}
	job_continue(job, submit_all);
}

void
admin_import(struct admin_job *job, const struct new_tenants *wanted,
    const struct database_file *file, const char *origin)
{
	struct creations *all = plan(job, ACCESS_SERVER_ADMIN,
	    &(struct new_tenants){
		wanted->names, 1, wanted->settings, wanted->suspended, .skip_existing = false });

	if (all == NULL)
		return;
	if (origin != NULL) {
		strlcpy(all->origin, origin, sizeof all->origin);
		all->each->origin = all->origin;
	}
	all->each->staged = job->staged.text;
	job->upkeep.new_tenant = true;
	job->upkeep.refuse_foreign_keys =
	    json_object_get(all->each->row.settings, "foreign_keys") == NULL;
	upkeep_stage(job, all->each->row.name, file, import_staged);
}
