/* Dropping a tenant. See catalog/recover.h for the order of steps. */
#include <stdlib.h>

#include "protocol/system/datadir.h"
#include "protocol/system/fault.h"
#include "shm/clock.h"
#include "supervisor/base/log.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/server.h"
#include "supervisor/service/cursor.h"
#include "supervisor/service/tenants/admin.h"
#include "supervisor/store/catalog/record.h"
#include "supervisor/store/catalog/trash.h"

struct drop {
	struct change change;
	struct request *request;
	struct tenant *tenant;
	struct path kept;
};

bool
admin_close(struct tenant *tenant, void (*done)(void *, const struct mg_error *), void *arg,
    struct mg_error *error)
{
	cursors_drop(server_of(tenant), tenant);
	if (tenant_close(tenant, done, arg))
		return true;
	if (tenant->closed)
		mg_fail(error, MG_CONSTRAINT_FAILED,
		    "tenant \"%s\" is being restored, moved or dropped", tenant->name);
	else
		mg_fail(error, MG_QUERY_FAILED, "out of memory");
	return false;
}

json_t *
admin_describe_kept(const char *tenant_name, const char *kept)
{
	return json_pack("{s:s, s:s, s:I}", "name", tenant_name, "kept",
	    path_join(kept, MG_FILE_DATABASE).text, "kept_until_ms",
	    (json_int_t)mg_unix_ms() + TRASH_KEEP_MS);
}

static void
drop_end(struct drop *drop, const struct mg_error *error)
{
	if (error != NULL)
		audit_refuse(drop->request, error);
	tenant_unref(drop->tenant);
	free(drop);
}

static bool
remove_tenant(struct change *change, sqlite3 *db)
{
	const struct drop *drop = CONTAINER_OF(change, struct drop, change);

	mg_fault("drop-before-move");
	return record_delete(&drop->tenant->id, db, &change->error) &&
	    trash_put(drop->tenant->name, drop->kept.text, &change->error);
}

static void
put_back(struct change *change)
{
	const struct drop *drop = CONTAINER_OF(change, struct drop, change);
	struct mg_error error;

	if (!folder_move(drop->kept.text, drop->tenant->directory, &error))
		log_event("move-failed", "%s; the next start finishes the drop", error.message);
}

static void
tenant_removed(struct change *change)
{
	struct drop *drop = CONTAINER_OF(change, struct drop, change);
	struct request *request = drop->request;
	struct tenant *tenant = drop->tenant;

	if (change->error.code != MG_OK) {
		struct mg_error cause = change->error;

		if (!folder_exists(tenant->directory))
			mg_fail(&change->error, cause.code,
			    "%s; the tenant's folder is gone already, so drop it again",
			    cause.message);
		tenant_reopen(tenant);
		drop_end(drop, &change->error);
		return;
	}
	tenant_unlist(tenant);
	auth_revoke_tenant(request->server, &tenant->id);
	audit(request, "tenant-dropped", "tenant=%s kept=%s", tenant->name, drop->kept.text);
	reply_json(request, 200, admin_describe_kept(tenant->name, drop->kept.text));
	drop_end(drop, NULL);
}

static void
tenant_closed(void *arg, const struct mg_error *error)
{
	struct drop *drop = arg;

	if (error != NULL) {
		tenant_reopen(drop->tenant);
		drop_end(drop, error);
		return;
	}
	drop->kept = trash_for_dropped(drop->tenant->name, &drop->tenant->id);
	catalog_submit(drop->request->server->catalog, &drop->change);
}

void
admin_drop(struct request *request, struct tenant *tenant)
{
	struct drop *drop = malloc(sizeof *drop);
	struct mg_error error;

	if (drop == NULL) {
		reply_json(request, 500, NULL);
		return;
	}
	*drop = (struct drop){
		.change = { .apply = remove_tenant, .undo = put_back, .done = tenant_removed },
		.request = request,
		.tenant = tenant_ref(tenant)
	};
	if (!admin_close(tenant, tenant_closed, drop, &error))
		drop_end(drop, &error);
}
