/* supervisor/engine/tenant/rights.h: what a tenant may do in each of its states. The table is in
 * rights.c, and nothing else combines a tenant's flags. */
#pragma once
#include "protocol/api/error.h"

struct tenant;

enum tenant_right {
	TENANT_MAY_QUERY = 1 << 0, /* run callers' SQL and migrations, and have sessions */
	TENANT_MAY_UPKEEP = 1 << 1, /* be backed up, checked or vacuumed */
	TENANT_MAY_CHECKPOINT = 1 << 2,
	TENANT_MAY_RECONCILE = 1 << 3,
	TENANT_MAY_KEEP_SPARES = 1 << 4,
	TENANT_MAY_CHANGE = 1 << 5, /* get new settings, credentials or data from an admin */
	TENANT_MAY_PRE_CANCEL = 1 << 6, /* promise that an id which it has not seen will not run */
	TENANT_MAY_DENY = 1 << 7, /* answer that a query which has ended here did not commit */
	TENANT_MAY_ASK_UPKEEP = 1 << 8, /* have its own admin ask for a backup, check or vacuum */
	TENANT_MAY_DROP = 1 << 9,
	TENANT_MAY_BE_LISTED = 1 << 10, /* as one of this node's tenants */
	TENANT_MAY_BAR_FAILED_ID = 1 << 11, /* keep a request that has failed from running again */
};

/* Otherwise the error, which may be NULL, is TENANT_SUSPENDED and names the state. */
bool tenant_may(const struct tenant *, enum tenant_right, struct mg_error *);
