/* /admin/tenants/NAME/move: the steps of a move, which mgctl takes on two nodes in turn. */
#include "supervisor/net/routes.h"

#include "supervisor/service/move/step.h"

#define MOVE_PATH "/admin/tenants/{name}/move"

static void
dispatch(struct request *request, void (*handle)(struct request *, struct tenant *))
{
	struct mg_error error;
	struct tenant *tenant = audit_tenant(request, request->params[0], &error);

	if (tenant != NULL || handle == move_expect)
		handle(request, tenant);
	else
		audit_refuse(request, &error);
}

static void
move_show(struct request *request, struct tenant *tenant)
{
	reply_json(request, 200, move_describe(tenant));
}

#define STEPS(X) \
	X(leave, 0) \
	X(commit, 0) \
	X(finish, 0) \
	X(expect, 0) \
	X(load, ROUTE_UPLOAD) \
	X(start, 0) \
	X(abort, 0)

#define AS_HANDLER(name, flags) \
	static void handle_##name(struct request *request) \
	{ \
		dispatch(request, move_##name); \
	}
STEPS(AS_HANDLER)
AS_HANDLER(show, 0)

#define AS_ROUTE(name, flags) \
	{ "POST", MOVE_PATH "/" #name, ACCESS_SERVER_ADMIN, handle_##name, flags },

const struct route move_routes[] = {
	{ "GET", MOVE_PATH, ACCESS_SERVER_ADMIN, handle_show, 0 },
	STEPS(AS_ROUTE){ 0 },
};
