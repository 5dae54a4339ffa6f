/* /admin/tenants: who may do what. */
#include "supervisor/net/routes.h"

#include "supervisor/service/tenants/admin.h"
#include "supervisor/store/catalog/move.h"

enum right {
	OWN_ADMIN, /* the tenant's own admin too */
	OWN_ADMIN_IF_ACTIVE, /* the same, but it would keep a worker busy */
	SERVER_ADMIN,
};

/* A tenant with a move can be looked at, copied while it is still here, and dropped once it has
 * gone. */
static bool
move_allows(const struct tenant *tenant, void (*handle)(struct request *, struct tenant *))
{
	return handle == admin_show ||
	    (handle == admin_backup && tenant_move_state(tenant) == MOVE_LEAVING) ||
	    (handle == admin_drop && tenant_move_state(tenant) == MOVE_MOVED);
}

static void
dispatch(
    struct request *request, enum right right, void (*handle)(struct request *, struct tenant *))
{
	bool own = !principal_runs_server(&request->caller);
	struct mg_error error;
	struct tenant *tenant = audit_tenant(request, request->params[0], &error);

	if (tenant == NULL ||
	    (!move_allows(tenant, handle) && !tenant_may(tenant, TENANT_MAY_CHANGE, &error)))
		audit_refuse(request, &error);
	else if (own && right == SERVER_ADMIN)
		reply_problem(request, 403, "only an admin of all tenants can do that");
	else if (own && right == OWN_ADMIN_IF_ACTIVE && tenant->suspended)
		reply_problem(request, mg_codes[MG_TENANT_SUSPENDED].http,
		    "tenant \"%s\" is suspended", tenant->name);
	else
		handle(request, tenant);
}

/* The handler, the method, what follows the tenant's name in the path, who may. */
#define TENANT_ACTIONS(X) \
	X(show, "GET", "", OWN_ADMIN) \
	X(set, "PATCH", "", SERVER_ADMIN) \
	X(drop, "DELETE", "", SERVER_ADMIN) \
	X(suspend, "POST", "/suspend", SERVER_ADMIN) \
	X(resume, "POST", "/resume", SERVER_ADMIN) \
	X(backup, "GET", "/backup", OWN_ADMIN_IF_ACTIVE) \
	X(vacuum, "POST", "/vacuum", OWN_ADMIN_IF_ACTIVE) \
	X(check, "POST", "/check", OWN_ADMIN_IF_ACTIVE)

#define AS_HANDLER(name, method, path, right) \
	static void handle_##name(struct request *request) \
	{ \
		dispatch(request, right, admin_##name); \
	}
TENANT_ACTIONS(AS_HANDLER)
AS_HANDLER(restore, , , SERVER_ADMIN)

#define AS_ROUTE(name, method, path, right) \
	{ method, "/admin/tenants/{name}" path, ACCESS_TENANT_ADMIN, handle_##name, 0 },

/* An upload is refused by its route's access, before any of it reaches the disk. */
const struct route tenant_routes[] = {
	{ "GET", "/admin/tenants", ACCESS_TENANT_ADMIN, admin_list, 0 },
	{ "POST", "/admin/tenants", ACCESS_SERVER_ADMIN, admin_create, 0 },
	{ "POST", "/admin/tenants/{name}/import", ACCESS_SERVER_ADMIN, admin_import, ROUTE_UPLOAD },
	{ "POST", "/admin/tenants/{name}/restore", ACCESS_SERVER_ADMIN, handle_restore,
	    ROUTE_UPLOAD },
	TENANT_ACTIONS(AS_ROUTE){ 0 },
};
