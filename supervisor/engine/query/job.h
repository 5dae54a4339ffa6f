/* supervisor/engine/query/job.h: what each kind of job needs, and how it is treated. */
#pragma once
#include "protocol/ipc/job.h"
#include "supervisor/engine/tenant/rights.h"

struct job_kind {
	enum tenant_right needs;
	bool long_running; /* max_migration_timeout replaces the other maximums */
	bool timed_by_statement; /* its worker may move the deadline, within the job's own */
	bool batch; /* it gives way to other work */
	bool wants_spares; /* more of its kind will probably follow */
};

static const struct job_kind job_kinds[] = {
	[MG_OP_SQL] = { TENANT_MAY_QUERY, .wants_spares = true },
	[MG_OP_PREPARE] = { TENANT_MAY_QUERY },
	[MG_OP_MIGRATE] = { TENANT_MAY_QUERY, .long_running = true, .timed_by_statement = true,
	    .batch = true },
	[MG_OP_UPKEEP] = { TENANT_MAY_UPKEEP, .long_running = true },
	[MG_OP_CHECKPOINT] = { TENANT_MAY_CHECKPOINT },
	[MG_OP_RECONCILE] = { TENANT_MAY_RECONCILE },
};
