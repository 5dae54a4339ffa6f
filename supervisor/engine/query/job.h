/* supervisor/engine/query/job.h: what each kind of job needs, and how it is treated. */
#pragma once
#include "protocol/ipc/job.h"
#include "supervisor/engine/principal.h"
#include "supervisor/engine/tenant/rights.h"

struct job_kind {
	enum access access;
	enum tenant_right needs;
	bool unlimited; /* its result is not output, so the limits on output do not apply */
	bool long_running; /* max_migration_timeout replaces max_timeout */
	bool timed_by_statement; /* its worker may move the deadline, within the job's own */
	bool wants_spares; /* more of its kind will probably follow */
};

static const struct job_kind job_kinds[] = {
	[MG_OP_SQL] = { ACCESS_CALLER, TENANT_MAY_QUERY, .wants_spares = true },
	[MG_OP_HRANA] = { ACCESS_CALLER, TENANT_MAY_QUERY, .wants_spares = true },
	[MG_OP_DUMP] = { ACCESS_CALLER, .needs = TENANT_MAY_QUERY },
	[MG_OP_PREPARE] = { ACCESS_CALLER, .needs = TENANT_MAY_QUERY },
	[MG_OP_MIGRATE] = { ACCESS_PROVISION, TENANT_MAY_QUERY, .long_running = true,
	    .timed_by_statement = true },
	/* A dry run begins with a backup, which its caller does not get. */
	[MG_OP_UPKEEP] = { ACCESS_PROVISION, TENANT_MAY_UPKEEP, .unlimited = true,
	    .long_running = true },
	[MG_OP_CHECKPOINT] = { ACCESS_SERVER_ADMIN, .needs = TENANT_MAY_CHECKPOINT },
	[MG_OP_RECONCILE] = { ACCESS_SERVER_ADMIN, .needs = TENANT_MAY_RECONCILE },
};
