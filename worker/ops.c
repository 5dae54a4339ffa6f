/* worker/ops.c: what a worker can be asked to do. A new op is one new row. */
#include "protocol/system/fault.h"
#include "worker/db/connection.h"
#include "worker/db/sql.h"
#include "worker/db/upgrade.h"
#include "worker/hrana/dump.h"
#include "worker/hrana/pipeline.h"
#include "worker/migrate/migrate.h"
#include "worker/run/reconcile.h"
#include "worker/run/script.h"
#include "worker/upkeep/upkeep.h"
#include "worker/worker.h"

/* mgd starts one when a worker is stopped with the turn, and gives it far more time than a query
 * has. So it finishes an upgrade that no caller can wait for. */
static bool
checkpoint_run(struct worker *worker)
{
	if (!upgrade_run(worker) && (worker->spent || !sql_forgive(worker, true)))
		return false;
	mg_fault("before-checkpoint");
	return connection_checkpoint(worker, worker->job.wait_ms, worker->job.truncate);
}

static bool (*const ops[])(struct worker *) = {
	[MG_OP_SQL] = script_run,
	[MG_OP_PREPARE] = script_prepare,
	[MG_OP_CHECKPOINT] = checkpoint_run,
	[MG_OP_RECONCILE] = reconcile_run,
	[MG_OP_MIGRATE] = migrate_run,
	[MG_OP_UPKEEP] = upkeep_run,
	[MG_OP_HRANA] = pipeline_run,
	[MG_OP_DUMP] = dump_run,
};

bool
ops_run(struct worker *worker)
{
	size_t op = worker->job.op;

	if (op >= sizeof ops / sizeof *ops || ops[op] == NULL)
		return mg_fail(&worker->error, MG_QUERY_FAILED, "this worker has no op %zu", op);
	/* The others show no caller the schema, and a backup or check must not need to write. */
	if ((op == MG_OP_SQL || op == MG_OP_PREPARE || op == MG_OP_MIGRATE || op == MG_OP_HRANA ||
		op == MG_OP_DUMP) &&
	    !upgrade_run(worker))
		return false;
	return ops[op](worker);
}
