/* supervisor/engine/principal.h: who is calling, and what they may see. */
#pragma once
#include "protocol/api/id.h"
#include "shm/index.h"

enum role {
	ROLE_READ,
	ROLE_WRITE,
	ROLE_ADMIN
};

/* Who may use a route, or submit a kind of job. */
enum access {
	ACCESS_PUBLIC,
	ACCESS_CALLER, /* anyone with a credential; for ROLE_READ, the job is made read-only */
	ACCESS_TENANT_ADMIN,
	ACCESS_SERVER_ADMIN,
};

/* A plain value: queries and sessions keep copies. */
struct principal {
	struct mg_id owner; /* of queries, sessions and cursors; the same after a restart */
	struct mg_id credential; /* what revoking ends; zero for a caller on the Unix socket */
	struct mg_id tenant; /* zero for all tenants */
	char name[MG_NAME_SIZE]; /* for logs and mgctl */
	enum role role;
	/* 0 for no budget of its own. */
	int64_t max_timeout_ms, max_output_rows, max_output_bytes, max_running;
};

static inline bool
principal_reaches(const struct principal *caller, const struct mg_id *tenant)
{
	return mg_id_is_zero(&caller->tenant) || mg_id_equal(&caller->tenant, tenant);
}

static inline bool
principal_runs_server(const struct principal *caller)
{
	return caller->role == ROLE_ADMIN && mg_id_is_zero(&caller->tenant);
}

/* Whether the caller may see and cancel a query of this owner on this tenant. */
static inline bool
principal_oversees(
    const struct principal *caller, const struct mg_id *owner, const struct mg_id *tenant)
{
	return mg_id_equal(&caller->owner, owner) ||
	    (caller->role == ROLE_ADMIN && principal_reaches(caller, tenant));
}
