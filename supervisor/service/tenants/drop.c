/* Dropping a tenant. See store/catalog/recover.h for the order of steps. */
#include <unistd.h>

#include "protocol/system/fault.h"
#include "supervisor/base/log.h"
#include "supervisor/service/credentials/auth.h"
#include "supervisor/service/job.h"
#include "supervisor/service/tenants/expiry.h"
#include "supervisor/service/tenants/jobs.h"
#include "supervisor/store/archive/prune.h"
#include "supervisor/store/catalog/row.h"
#include "supervisor/store/catalog/trash.h"

static bool
remove_tenant(struct change *change, sqlite3 *db)
{
	const struct admin_job *job = job_of(change);

	mg_fault("drop-before-move");
	if (!row_delete(&job->tenant->id, db, &change->error) ||
	    !trash_put(job->tenant->name, job->kept.text, &change->error))
		return false;
	archive_to_trash(&job->tenant->id, job->kept.text);
	return true;
}

static void
put_back(struct change *change)
{
	const struct admin_job *job = job_of(change);
	struct mg_error error;

	archive_from_trash(&job->tenant->id, job->kept.text);
	/* An empty one stood for a folder that was gone already. */
	if (rmdir(job->kept.text) == -1 &&
	    !folder_move(job->kept.text, job->tenant->directory, &error))
		log_event("move-failed", "%s; the next start finishes the drop", error.message);
}

static void
tenant_removed(struct change *change)
{
	struct admin_job *job = job_of(change);
	struct tenant *tenant = job->tenant;

	if (change->error.code != MG_OK) {
		job_fail(job, change->error.code, "%s%s", change->error.message,
		    folder_exists(tenant->directory)
			? ""
			: "; the tenant's folder is gone already, so drop it again");
		return;
	}
	job->reopen = false;
	job->changed = true;
	tenant_unlist(tenant);
	auth_revoke_tenant(job->admin->auth, &tenant->id);
	if (tenant_expired(tenant) || !principal_runs_server(&job->caller))
		job_discard_kept(job);
	audit(&job->caller, "tenant-dropped", "tenant=%s kept=%s", tenant->name,
	    job->kept.text[0] != '\0' ? job->kept.text : "none");
	if (tenant_next_clone(tenant, NULL) != NULL)
		clone_expiry_check(job->admin);
	job_end(job);
}

static void
tenant_closed(struct admin_job *job)
{
	job->kept = trash_for_dropped(job->tenant->name, &job->tenant->id);
	job->change =
	    (struct change){ .apply = remove_tenant, .undo = put_back, .done = tenant_removed };
	catalog_submit(job->admin->catalog, &job->change);
}

static bool
is_callers_clone(const struct tenant *tenant, const struct principal *caller)
{
	return tenant_has_parent(tenant) && mg_id_equal(&tenant->parent, &caller->tenant);
}

struct tenant *
admin_find_to_drop(const struct admin *admin, const struct principal *caller, const char *name,
    struct mg_error *error)
{
	struct tenant *tenant = tenant_find(admin->engine, name);

	return tenant != NULL && is_callers_clone(tenant, caller)
	    ? tenant
	    : admin_find_tenant(admin, caller, name, error);
}

void
admin_drop(struct admin_job *job)
{
	if (is_callers_clone(job->tenant, &job->caller))
		job->caller.tenant = job->tenant->id;
	if (job_permit(job,
		tenant_has_parent(job->tenant) ? ACCESS_TENANT_ADMIN : ACCESS_SERVER_ADMIN,
		TENANT_MAY_DROP))
		job_close_tenant(job, tenant_closed);
}
