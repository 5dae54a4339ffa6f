#include "supervisor/engine/tenant/rights.h"

#include "protocol/count.h"
#include "supervisor/engine/tenant/tenant.h"

#define WORK (TENANT_MAY_QUERY | TENANT_MAY_UPKEEP | TENANT_MAY_CHECKPOINT | TENANT_MAY_KEEP_SPARES)
#define AT_HOME (TENANT_MAY_CHANGE | TENANT_MAY_PRE_CANCEL | TENANT_MAY_BAR_FAILED_ID)

bool
tenant_may(const struct tenant *tenant, enum tenant_right right, struct mg_error *error)
{
	enum move_state move = tenant_move_state(tenant);
	const struct tenant *parent = tenant_parent(tenant);
	/* A tenant can be in several states at once. The first that forbids it is named. */
	const struct {
		bool applies;
		unsigned forbids;
		const char *phrase; /* NULL for that of its move */
	} states[] = {
		/* Another node may be taking its writes. */
		{ move > MOVE_LEAVING, WORK | AT_HOME | TENANT_MAY_DENY | TENANT_MAY_BE_LISTED,
		    NULL },
		{ move == MOVE_LEAVING, TENANT_MAY_QUERY | AT_HOME, NULL },
		{ move != MOVE_NONE && move != MOVE_MOVED, TENANT_MAY_DROP, NULL },
		{ tenant->closed, WORK | TENANT_MAY_BAR_FAILED_ID,
		    "is being restored, moved or dropped" },
		{ tenant->suspended, TENANT_MAY_QUERY | TENANT_MAY_ASK_UPKEEP, "is suspended" },
		{ parent != NULL && parent->suspended, TENANT_MAY_QUERY | TENANT_MAY_ASK_UPKEEP,
		    "is a clone of a tenant that is suspended" },
		{ tenant->scratch,
		    TENANT_MAY_CHECKPOINT | TENANT_MAY_KEEP_SPARES | TENANT_MAY_BAR_FAILED_ID,
		    "is a temporary copy" },
	};

	for (size_t i = 0; i < MG_COUNT(states); i++) {
		if (!states[i].applies || !(states[i].forbids & right))
			continue;
		if (error != NULL && states[i].phrase == NULL)
			move_refuse(tenant->move, tenant->name, error);
		else if (error != NULL)
			mg_fail(error, MG_TENANT_SUSPENDED, "tenant \"%s\" %s", tenant->name,
			    states[i].phrase);
		return false;
	}
	return true;
}
