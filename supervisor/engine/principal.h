/* supervisor/engine/principal.h: who is calling, and what they may see. */
#pragma once
#include "protocol/api/id.h"
#include "shm/index.h"

enum role {
	ROLE_READ,
	ROLE_WRITE,
	ROLE_ADMIN,
	ROLE_DATA,
	ROLE_MONITOR,
	ROLE_PROVISION,
	NROLES
};

/* Who may use a route, or submit a kind of job. service/admission.c has the roles of each. */
enum access {
	ACCESS_PUBLIC,
	ACCESS_ANY, /* anyone with a credential */
	ACCESS_CALLER, /* may run SQL, as far as its role and its rules let it */
	ACCESS_SESSION, /* may run SQL or migrate */
	ACCESS_LIST, /* may see the tenants that it reaches, and their figures */
	ACCESS_MONITOR, /* may see what they do, but neither their data nor their SQL */
	ACCESS_SERVER_MONITOR,
	ACCESS_PROVISION, /* may migrate them, and make their tokens */
	ACCESS_SERVER_PROVISION,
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
	bool has_rules; /* for tables and columns; its grant has them */
	/* 0 for no budget of its own. */
	int64_t max_timeout_ms, max_output_rows, max_output_bytes, max_running;
};

static inline bool
principal_reaches_all(const struct principal *caller)
{
	return mg_id_is_zero(&caller->tenant);
}

static inline bool
principal_reaches(const struct principal *caller, const struct mg_id *tenant)
{
	return principal_reaches_all(caller) || mg_id_equal(&caller->tenant, tenant);
}

static inline bool
principal_runs_server(const struct principal *caller)
{
	return caller->role == ROLE_ADMIN && principal_reaches_all(caller);
}

/* Whether the caller may see and cancel a query of this owner on this tenant. */
static inline bool
principal_oversees(
    const struct principal *caller, const struct mg_id *owner, const struct mg_id *tenant)
{
	return mg_id_equal(&caller->owner, owner) ||
	    (caller->role == ROLE_ADMIN && principal_reaches(caller, tenant));
}

/* Whether it may see such a query in a list. */
static inline bool
principal_watches(
    const struct principal *caller, const struct mg_id *owner, const struct mg_id *tenant)
{
	return principal_oversees(caller, owner, tenant) ||
	    (caller->role == ROLE_MONITOR && principal_reaches(caller, tenant));
}
